// Package describe puts receipts, rules and definitions into the words that pages show.
package describe

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/web/internal/ui"
)

const scopesPerSentence = 3

// Sentence keeps names apart from our own words, so that a name cannot pass for them.
type Sentence []ui.Phrase

// Say puts one name at each {} of a pattern.
func Say(pattern string, names ...string) Sentence {
	var s Sentence
	for _, name := range names {
		words, rest, _ := strings.Cut(pattern, "{}")
		s, pattern = append(s, ui.Phrase{Text: words}, ui.Phrase{Text: name, IsName: true}), rest
	}
	return append(s, ui.Phrase{Text: pattern})
}

// And adds words, with a name at each {}.
func (s Sentence) And(pattern string, names ...string) Sentence {
	return append(s, Say(pattern, names...)...)
}

// With adds a clause, unless its name is empty.
func (s Sentence) With(pattern, name string) Sentence {
	if name == "" {
		return s
	}
	return s.And(pattern, name)
}

// Tell says what a receipt records.
func Tell(r *receipt.Receipt) Sentence {
	switch r.Action {
	case receipt.TokenIssue, receipt.IDJAGIssue, receipt.TokenExchange, receipt.CodeIssue, receipt.TokenRefresh:
		return tellDecision(r)
	case receipt.DelegationGive, receipt.DelegationTake:
		return tellDelegation(r)
	case receipt.PersonSignIn, receipt.PersonSignOut, receipt.GrantEnd:
		return tellSession(r)
	case receipt.TokenRevoke, receipt.TokenIntrospect, receipt.UserInfo, receipt.ClientRegister, receipt.DelegationList:
		return tellClientRequest(r)
	case receipt.ConnectionCreate, receipt.ConnectionRemove:
		return tellConnection(r)
	case receipt.CallDecide, receipt.CallList, receipt.MessageDecide:
		return tellCall(r)
	case receipt.SCIMUser, receipt.SCIMGroup, receipt.SCIMAccess:
		return tellProvisioning(r)
	case receipt.SignalReceive:
		return tellSignal(r)
	case receipt.CallFinish, receipt.CallIncomplete:
		return tellResult(r)
	case receipt.CallApprove:
		return tellAnswer(r)
	case receipt.ToolObserve:
		return tellObservation(r)
	default:
		return TellChange(r, subjectName(r))
	}
}

// either chooses words by a receipt's outcome.
func either(r *receipt.Receipt, allowed, refused string) string {
	if r.Outcome == receipt.Allow {
		return allowed
	}
	return refused
}

// wording is what someone did, and what they could not do.
type wording struct{ did, failed string }

func (w wording) of(r *receipt.Receipt) string { return either(r, w.did, w.failed) }

func subjectName(r *receipt.Receipt) string {
	if id, ok := catalog.ClientOf(r.Subject); ok {
		return id
	}
	if r.Subject == admin.Operator {
		return "The operator"
	}
	return cmp.Or(r.Email, r.Subject)
}

// callerOf names who sent a request, as far as that was established.
func callerOf(r *receipt.Receipt) Sentence {
	switch {
	case r.Client == "" && r.WorkloadIssuer != "":
		return Say("A caller known to {} as {}", r.WorkloadIssuer, r.WorkloadSubject)
	case r.Client == "":
		return Say("An unknown caller")
	case r.Error == wire.InvalidClient:
		return Say("A caller who claimed to be {}", r.Client)
	case catalog.IsServedClient(r.Client):
		return Say("authz, which serves {},", strings.TrimPrefix(r.Client, catalog.ServedPath))
	default:
		return Say("{}", r.Client)
	}
}

// issued names what an action gives, where that is not a first access token.
var issued = map[receipt.Action]string{
	receipt.IDJAGIssue:   "an ID-JAG",
	receipt.CodeIssue:    "a code",
	receipt.TokenRefresh: "a refreshed token",
}

func tellDecision(r *receipt.Receipt) Sentence {
	verb, scopes, thing := " got ", r.Scopes, "a token"
	if r.Outcome != receipt.Allow {
		verb, scopes = " was refused ", r.Requested
	}
	special, isSpecial := issued[r.Action]
	thing = cmp.Or(special, thing)
	if r.Action == receipt.CodeIssue && policy.Via(r.GrantVia).IsForDevice() {
		thing = "a device's sign-in"
	}
	who, target := subjectName(r), r.Server
	var onBehalfOf, through string
	switch _, isClient := catalog.ClientOf(r.Subject); {
	case r.Client == "" && who == "" || r.Error == wire.InvalidClient:
		return callerOf(r).And(verb + thing)
	case r.Action == receipt.TokenExchange && catalog.IsServedClient(r.Client):
		return callerOf(r).And(verb+"a credential").With(" for {}", r.Upstream).With(" on behalf of {}", who)
	case r.Action == receipt.TokenExchange:
		who, onBehalfOf, target = r.Client, who, r.Upstream
	case who == "":
		who = r.Client
	case !isClient && r.Subject != r.Client:
		through = r.Client
	}

	var s Sentence
	switch {
	case target == "" && policy.Via(r.GrantVia).IsAtIDP() && r.Action != receipt.IDJAGIssue:
		s = Say("{}"+verb+thing+" at /idp", who)
	case target == grant.OneAddress:
		s = Say("{}"+verb+thing+" for the one address", who)
	case target == "" && r.Role != "":
		s = Say("{}"+verb+"a token for the admin API", who)
	case target == "" || len(scopes) == 0:
		s = Say("{}"+verb+thing, who).With(" for {}", target)
	case isSpecial:
		s = Say("{}"+verb+thing+" for {} on {}", who, ListScopes(scopes), target)
	default:
		s = Say("{}"+verb+"{} on {}", who, ListScopes(scopes), target)
	}
	return s.With(" on behalf of {}", onBehalfOf).With(" through {}", through)
}

// ListScopes gives only their number if they would crowd a sentence.
func ListScopes(scopes []string) string {
	if len(scopes) > scopesPerSentence {
		return strconv.Itoa(len(scopes)) + " scopes"
	}
	return strings.Join(scopes, ", ")
}

// tellSession says what a person did in their browser.
func tellSession(r *receipt.Receipt) Sentence {
	switch who := subjectName(r); {
	case r.Outcome != receipt.Allow && who == "":
		return Say("A sign-in failed").With(" at {}", r.Provider)
	case r.Outcome != receipt.Allow:
		return Say("{} could not sign in", who).With(" at {}", r.Provider)
	case r.Action == receipt.PersonSignIn:
		return Say("{} signed in with {}", who, r.Provider)
	case r.Action == receipt.PersonSignOut:
		return Say("{} signed out", who)
	default:
		return Say("{} ended the access of {}", who, r.Client).With(" to {}", r.Server)
	}
}

func tellConnection(r *receipt.Receipt) Sentence {
	switch who := subjectName(r); {
	case r.Outcome != receipt.Allow:
		return Say("{} could not connect their account", who).With(" at {}", r.Upstream)
	case r.Action == receipt.ConnectionRemove:
		return Say("{} disconnected their account at {}", who, r.Upstream)
	default:
		return Say("{} connected their account at {}", who, r.Upstream).With(" for {}", r.Server)
	}
}

var clientWordings = map[receipt.Action]wording{
	receipt.TokenRevoke:     {"revoked a token", "could not revoke a token"},
	receipt.TokenIntrospect: {"confirmed a token", "could not confirm a token"},
	receipt.UserInfo:        {"read the identity", "could not read the identity"},
	receipt.ClientRegister:  {"registered itself", "could not register itself"},
	receipt.DelegationList:  {"listed its delegations", "could not list its delegations"},
}

func tellClientRequest(r *receipt.Receipt) Sentence {
	s := callerOf(r).And(" " + clientWordings[r.Action].of(r))
	if r.Client == "" || r.Error == wire.InvalidClient || r.Action == receipt.DelegationList {
		return s
	}
	return s.With(" of {}", subjectName(r)).With(" for {}", r.Server)
}
