package replay

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// Cause is why a receipt cannot be judged.
type Cause string

// The causes.
const (
	NotByRules       Cause = "not_by_rules"
	OtherRefusal     Cause = "other_refusal"
	ServerNotKnown   Cause = "server_not_known"
	NameNotKept      Cause = "name_not_kept"
	ArgumentsNotKept Cause = "arguments_not_kept"
	NotReproduced    Cause = "not_reproduced"
)

var causes = map[Cause]string{
	NotByRules: "No rule decides this. Rules decide on tokens for servers, ID-JAGs, exchanges, delegations and " +
		"calls.",
	OtherRefusal: "Something other than the policy refused, such as a bad credential, a suspension, a rate, a " +
		"changed tool or a person.",
	ServerNotKnown: "The request named a URL at which no server or upstream was registered.",
	NameNotKept:    "Receipts do not keep the whole of a long name or a resource's URI.",
	ArgumentsNotKept: "A condition reads arguments that the receipt does not keep. Only those in the tool's log_args " +
		"are kept, up to 1,024 bytes each.",
	NotReproduced: "The recorded facts do not give the recorded answer.",
}

// Sentence says it in words.
func (c Cause) Sentence() string { return causes[c] }

var (
	calledBy = map[string]wire.ResourceType{
		wire.CallTool:      wire.OfTool,
		wire.GetPrompt:     wire.OfPrompt,
		wire.ReadResource:  wire.OfResource,
		wire.ReadDirectory: wire.OfResource,
		wire.GetSkill:      wire.OfResource, // A skill is approved as one.
		wire.PollEvents:    wire.OfEvent,
		wire.StreamEvents:  wire.OfEvent,
	}
	contractReasons = []wire.Reason{wire.ToolNotApproved, wire.ArgumentsNotPermitted, wire.ApprovalRequired}
)

// causeAgainst is empty for a receipt that has the policy's answer.
func causeAgainst(r *receipt.Receipt) Cause {
	byContract := r.Call != nil && (slices.Contains(contractReasons, r.Reason) || r.Error == wire.InsufficientScope)
	switch {
	case !r.Action.IsDecided() || r.Server == grant.AdminAPI || r.Server == grant.OneAddress ||
		r.Asked == nil && r.Outcome == receipt.Allow:
		return NotByRules
	case r.Asked == nil && r.Reason == wire.ServerUnknown:
		return ServerNotKnown
	case r.Asked == nil || r.Outcome == receipt.Deny && !r.Asked.Refused && !byContract:
		return OtherRefusal
	case r.Call != nil && (strings.Contains(r.Call.Name, "…") || len(r.Call.Name) > catalog.MaxToolName):
		return NameNotKept
	// Its query may be why.
	case r.Call != nil && r.Call.Method == wire.ReadResource && r.Reason == wire.ToolNotApproved:
		return NameNotKept
	default:
		return ""
	}
}

// subjectOf is the one place where a receipt becomes the policy's subject.
func subjectOf(r *receipt.Receipt) policy.Subject {
	_, isClient := catalog.ClientOf(r.Subject)
	_, isWorkload := catalog.WorkloadOf(r.Subject)
	subject := policy.Subject{
		ID: r.Subject, IsPerson: !isClient && !isWorkload, Email: r.Email, Addresses: r.Asked.FormerEmails,
		Groups: groupsOf(r.Groups), DenyGroups: groupsOf(r.DenyGroups), GroupsUnknown: r.GroupsUnknown,
	}
	if r.Email != "" {
		subject.Addresses = append([]string{r.Email}, subject.Addresses...)
	}
	return subject
}

func groupsOf(qualified []string) (groups []policy.Group) {
	for _, group := range qualified {
		provider, name, _ := strings.Cut(group, "/")
		groups = append(groups, policy.Group{Provider: provider, Name: name})
	}
	return groups
}

// factsOf takes a receipt with no cause against it. It knows no arguments until addKept.
func factsOf(r *receipt.Receipt) *facts {
	f := &facts{Question: policy.Question{
		Subject:      subjectOf(r),
		Actors:       r.Actors,
		Client:       cmp.Or(r.Agent, r.Client),
		Registration: r.Registration,
		Grant:        policy.Grant{Via: policy.Via(r.GrantVia), Provider: r.Provider},
		Server:       r.Server,
		Upstream:     r.Upstream,
		Through:      r.Through,
		Scopes:       r.Asked.Scopes,
		Now:          r.Time,
	}}
	q := &f.Question
	if r.Action == receipt.IDJAGIssue {
		q.Wants = policy.IDJAG
	}
	if r.Asked.Limit != nil {
		q.Limit = &policy.Limit{Scopes: r.Asked.Limit}
	}
	if r.Upstream != "" && len(q.Actors) > 0 {
		q.Actors = q.Actors[1:]
	}
	if r.Call != nil {
		q.Scopes = nil // Any that are recorded were asked about only to word a refusal.
		f.Call = &call{
			Kind:     calledBy[r.Call.Method],
			Name:     r.Call.Name,
			PageOf:   r.Call.PageOf,
			Approved: r.Outcome == receipt.Allow && r.Call.Approver != "",
			Partial:  new(partial),
		}
	}
	return f
}

// addKept adds what a receipt shows of a call's arguments, given the contract as it was then.
func (k *call) addKept(r *receipt.Receipt, then *catalog.CompiledTool) {
	if then == nil || r.Call.Digest == "" { // They were never read.
		return
	}
	kept := maps.Clone(r.Call.Arguments)
	maps.DeleteFunc(kept, func(_ string, value json.RawMessage) bool { return toolcall.IsOnlyLength(value) })
	if len(kept) > 0 {
		k.Arguments, _ = json.Marshal(kept) // They were JSON before.
	}
	k.Partial = &partial{Held: map[string]bool{then.When: r.Reason != wire.ArgumentsNotPermitted}}
	for _, name := range then.LogArgs {
		if !toolcall.IsOnlyLength(r.Call.Arguments[name]) {
			k.Partial.Kept = append(k.Partial.Kept, name)
		}
	}
	if then.Approval != nil && then.Approval.When != "" && r.Reason != wire.ArgumentsNotPermitted {
		k.Partial.Held[then.Approval.When] = k.Approved || r.Reason == wire.ApprovalRequired
	}
}

// recorded leaves out the scopes that came with a credential which cannot be narrowed.
func recorded(r *receipt.Receipt) Verdict {
	v := Verdict{Outcome: r.Outcome, Reason: r.Reason, rules: r.Rules}
	if r.Call == nil {
		v.Scopes = policy.Among(r.Scopes, r.Requested)
	}
	return v
}
