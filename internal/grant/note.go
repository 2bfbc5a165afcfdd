package grant

import (
	"slices"
	"strings"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/policy"
)

const (
	// otherScope stands for those that a receipt leaves out. No scope has a space.
	otherScope       = "(other scopes)"
	maxUnknownScopes = 10
)

// noteRequest records the facts that the decision rests on.
func (a *Attempt) noteRequest(r *Request) {
	a.receipt.Subject = r.Subject.ID
	a.receipt.Email = r.Subject.Email
	a.receipt.Groups = qualified(r.Subject.Groups)
	a.receipt.DenyGroups = qualified(r.Subject.DenyGroups)
	a.receipt.GroupsUnknown = r.Subject.GroupsUnknown
	a.receipt.Actors = r.actor().Chain()
	a.receipt.GrantID = r.Grant.ID
	a.receipt.GrantVia = string(r.Grant.Via)
	a.receipt.Provider = r.Grant.Provider
	a.receipt.Epoch = a.Epoch()
	a.receipt.Registration = r.registration()
	if r.Presented != nil {
		a.receipt.Agent = r.holder(a.Catalog)
		a.receipt.Parents = r.Grant.tokens
		a.receipt.Through = strings.Fields(r.Presented.Through)
	}
}

func qualified(groups []policy.Group) (names []string) {
	for _, group := range groups {
		names = append(names, group.String())
	}
	return names
}

// noteDecision records the answer, and what else a replay needs in order to ask again.
func (a *Attempt) noteDecision(r *Request, t *target, d policy.Decision) {
	a.receipt.Requested = d.Considered
	a.receipt.Rules = d.Rules
	a.receipt.FailedRules = d.Failed
	a.receipt.Role = string(d.Role)
	if r.Call != nil {
		a.receipt.Call.Needs = d.Needs
	}
	if t.server == nil {
		return
	}
	offered := t.server.Scopes
	if t.upstream != nil {
		offered = t.upstream.Scopes()
	}
	a.receipt.Asked = &receipt.Asked{
		Scopes:       recordableScopes(r.Scopes, offered),
		FormerEmails: policy.Without(r.Subject.Addresses, []string{r.Subject.Email}),
		Refused:      !d.Allowed() && d.IsReplayable(),
	}
	if r.Limit != nil {
		a.receipt.Asked.Limit = recordableScopes(r.Limit.Scopes, t.server.Scopes)
	}
}

// recordableScopes keeps the known ones, and a few others that are too short to be a secret. It never returns nil.
func recordableScopes(scopes, known []string) []string {
	kept, unknown := make([]string, 0, len(scopes)), 0
	for _, scope := range scopes {
		if !slices.Contains(known, scope) {
			if unknown++; unknown > maxUnknownScopes || len(scope) >= shortestSecret {
				scope = otherScope
			}
		}
		if !slices.Contains(kept, scope) {
			kept = append(kept, scope)
		}
	}
	return kept
}
