package describe

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
)

// TellChange says what an administrator did, or tried to do.
func TellChange(r *receipt.Receipt, who string) Sentence {
	actor := Say("{} ", who)
	if who == "" {
		actor = Say("An unknown caller ")
	}
	words, isAboutAccess := accessWordings[r.Action]
	switch {
	case r.Proposal != nil:
		return append(actor, tellProposal(r)...)
	case isAboutAccess:
		return actor.And(words.of(r), cmp.Or(r.Target, "a target"))
	case r.Outcome != receipt.Allow:
		failure := cmp.Or(failures[r.Action], failure{"could not make a change", " to {}"})
		if failure.server == "" {
			return actor.And(failure.words)
		}
		return actor.And(failure.words).With(failure.server, r.Server)
	case plainChanges[r.Action] != "":
		return actor.And(plainChanges[r.Action])
	default:
		return append(actor, tellDone(r)...)
	}
}

// accessWordings are how an administrator takes access away, or gives it back.
var accessWordings = map[receipt.Action]wording{
	receipt.SuspensionCreate: {"suspended {}", "could not suspend {}"},
	receipt.SuspensionLift:   {"lifted the suspension of {}", "could not lift the suspension of {}"},
	receipt.AddressRelease:   {"released the address of {}", "could not release the address of {}"},
	receipt.GrantEndOne:      {"ended a grant of {}", "could not end a grant of {}"},
	receipt.GrantEndAll:      {"ended all grants of {}", "could not end the grants of {}"},
}

// failure is what was refused, and the clause that names its server if it can have one.
type failure struct{ words, server string }

var failures = map[receipt.Action]failure{
	receipt.ConsoleSignIn:  {"tried a sign-in link that was not valid", ""},
	receipt.AdminAccess:    {"was refused administrative access", ""},
	receipt.ServerApprove:  {"could not give an approval", " to {}"},
	receipt.UpstreamTest:   {"could not test an upstream", ""},
	receipt.LoanCreate:     {"could not lend their account to inspections", " of {}"},
	receipt.LoanEnd:        {"could not end the loan of an account to inspections", " of {}"},
	receipt.ServerWithdraw: {"could not withdraw an approval", " from {}"},
	receipt.ClientApprove:  {"could not decide about a client", ""},
	receipt.ClientDismiss:  {"could not decide about a client", ""},
	receipt.ServerPropose:  {"could not propose an approval", " of {}"},
	receipt.ServerInspect:  {"could not inspect a server", ", {}"},
	receipt.ServerRequest:  {"could not ask for a server", ""},
	receipt.ServerDecline:  {"could not decline a request", " for {}"},
	receipt.ToolAccept:     {"could not accept a tool or a text", " of {}"},
	receipt.SecretRotate:   {"could not replace a client's secret", ""},
	receipt.ProviderTest:   {"could not test an identity provider", ""},
	receipt.WebhookTest:    {"could not test a webhook", ""},
}

// plainChanges are those whose words name nothing.
var plainChanges = map[receipt.Action]string{
	receipt.ConsoleLink:     "made a sign-in link",
	receipt.ConsoleSignIn:   "signed in to the console",
	receipt.ConsoleSignOut:  "signed out of the console",
	receipt.TenantCreate:    "created this tenant",
	receipt.DatabaseRestore: "restored the database from a backup",
	receipt.DatabaseMove:    "moved the database to PostgreSQL",
	receipt.AdminAccess:     "had administrative access",
	receipt.ChangePropose:   "proposed a change",
	receipt.ChangeDecline:   "declined a proposed change",
	receipt.ServerRequest:   "asked for a server",
	receipt.KeySchedule:     "changed signing keys, on schedule",
	receipt.KeyRotate:       "rotated the signing keys",
	receipt.MasterKeyRotate: "rotated the master key",
}

func tellDone(r *receipt.Receipt) Sentence {
	switch r.Action {
	case receipt.UpstreamTest:
		return Say("tested upstream {}", r.Upstream)
	case receipt.LoanCreate:
		return Say("lent an account at {} to the inspections of {}", r.Upstream, r.Server)
	case receipt.LoanEnd:
		return Say("ended the loan of an account to the inspections of {}", r.Server)
	case receipt.KeyRetire:
		return tellRetirement(r.SigningKeys)
	case receipt.CatalogApply:
		return Say("applied a manifest that changed " + CountObjects(len(r.Changes)))
	case receipt.ServerWithdraw:
		return Say("withdrew the approval of {}", r.Server)
	case receipt.ServerApprove:
		return tellApproval(r)
	case receipt.ClientApprove, receipt.ClientDismiss:
		return tellReview(r)
	case receipt.CatalogPut, receipt.CatalogDelete:
		return tellEdit(r)
	case receipt.ServerPropose:
		return Say("proposed the approval").With(" of {}", r.Server)
	case receipt.ServerInspect:
		return tellInspection(r)
	case receipt.ToolAccept:
		return tellAcceptance(r)
	case receipt.ServerDecline:
		if r.Follows != "" {
			return Say("declined a request for a server")
		}
		return Say("declined the proposed approval").With(" of {}", r.Server)
	case receipt.SecretRotate:
		if len(r.Changes) == 0 {
			return Say("replaced a client's secret")
		}
		return Say("replaced the secret of {}", r.Changes[0].Name)
	case receipt.ProviderTest:
		return Say("tested identity provider {}", r.Provider)
	case receipt.WebhookTest:
		return Say("tested webhook {}", r.Description)
	default:
		return Say("did {}", string(r.Action))
	}
}

// tellProposal is a step of a proposal. Any action but proposing and declining is its approval.
func tellProposal(r *receipt.Receipt) Sentence {
	did, tried := "approved", "could not approve"
	switch r.Action {
	case receipt.ChangePropose, receipt.ServerPropose:
		return Say("proposed to {}, which needs a second person", r.Proposal.Summary)
	case receipt.ChangeDecline, receipt.ServerDecline:
		did, tried = "declined", "could not decline"
	default:
	}
	proposer := cmp.Or(r.Proposal.Email, r.Proposal.Proposer)
	return Say(either(r, did, tried)+" the proposal of {} to {}", proposer, r.Proposal.Summary)
}

// tellInspection tells an inspection from the token that a protected server is then sent.
func tellInspection(r *receipt.Receipt) Sentence {
	switch {
	case r.Upstream != "":
		return Say("used the credential of upstream {} to inspect {}", r.Upstream, r.Server)
	case r.JTI != "":
		return Say("got a token that can only list tools").With(", for {}", r.Server)
	case r.Server == "":
		return Say("inspected a server that was not yet added")
	default:
		return Say("inspected {}", r.Server)
	}
}

func tellRetirement(changes []receipt.KeyChange) Sentence {
	var retired []string
	for _, key := range changes {
		if key.Operation == "retire" {
			retired = append(retired, key.ID)
		}
	}
	if len(retired) == 1 {
		return Say("retired signing key {}", retired[0])
	}
	return Say("retired " + strconv.Itoa(len(retired)) + " signing keys")
}

func tellApproval(r *receipt.Receipt) Sentence {
	isOfServer := func(change receipt.Change) bool { return change.Kind == string(catalog.Servers) }
	switch {
	case len(r.Changes) == 0:
		return Say("confirmed the approval of {}, with no change", r.Server)
	case slices.ContainsFunc(r.Changes, isOfServer):
		return Say("approved {}", r.Server)
	default:
		return Say("changed who has access to {}", r.Server)
	}
}

func tellReview(r *receipt.Receipt) Sentence {
	switch {
	case r.Action == receipt.ClientDismiss:
		return Say("dismissed the review of {}", r.Review.Client)
	case len(r.Changes) == 0:
		return Say("approved a change to the document of {}", r.Review.Client)
	default:
		return Say("approved client {}", r.Changes[0].Name)
	}
}

func tellEdit(r *receipt.Receipt) Sentence {
	if len(r.Changes) == 0 {
		return Say("saved an object, with no change")
	}
	if call := r.Call; call != nil && call.Risk == "" {
		return Say("removed the contract of {} on {}", call.Name, r.Server)
	} else if call != nil {
		return Say("saved the contract of {} on {}", call.Name, r.Server)
	}
	first := NewChangeView(r.Changes[0])
	s := Say(first.Verb+" "+first.Noun).With(" {}", first.Name)
	if len(r.Changes) > 1 {
		s = s.And(", and with it " + CountObjects(len(r.Changes)-1))
	}
	return s
}

// CountObjects reads "1 object" or "2 objects".
func CountObjects(n int) string {
	if n == 1 {
		return "1 object"
	}
	return strconv.Itoa(n) + " objects"
}
