package grant

import (
	"cmp"
	"strings"

	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// refusalFor puts a decision in the terms of the request's protocol.
func (a *Attempt) refusalFor(r *Request, t *target, q *policy.Question, d policy.Decision) *RefusalError {
	var groups string
	if len(q.Subject.GroupsUnknown) > 0 {
		groups = " " + ExplainUnknownGroups(a.Tenant, a.Catalog, q.Subject)
	}
	if d.Obstacles == nil {
		refusal := a.wordRules(r, t, d, groups).Because(d.Reason)
		// A client that is told that its token is invalid signs the person in again.
		if r.Purpose == Call && !q.MendsBySigningIn(d) {
			refusal.Code = wire.AccessDenied
		}
		return refusal
	}
	first := d.Obstacles[0]
	if !first.AboutGroups {
		groups = ""
	}
	refusal := Refuse(r.codeFor(first), "%s%s", first.Description, groups).Because(d.Reason)
	refusal.Missing = d.Missing
	return refusal
}

func (r *Request) codeFor(obstacle policy.Obstacle) wire.ErrorCode {
	usual := r.refusalCode()
	switch {
	case obstacle.Error == wire.InvalidTarget:
		return r.targetCode()
	case obstacle.Error == wire.InvalidDPoPProof && usual == wire.InvalidGrant: // The ID-JAG draft prescribes that.
		return usual
	default:
		return cmp.Or(obstacle.Error, usual)
	}
}

// targetCode is the error for a target that is refused.
func (r *Request) targetCode() wire.ErrorCode {
	switch {
	case r.Purpose == Call:
		return wire.AccessDenied
	case r.Wants == policy.AccessToken && r.Resources != nil && r.refusalCode() == wire.InvalidGrant:
		return wire.InvalidGrant // The fault is the assertion's, says the EMA extension.
	default:
		return wire.InvalidTarget
	}
}

// wordRules says why the rules gave no scope.
func (a *Attempt) wordRules(r *Request, t *target, d policy.Decision, groups string) *RefusalError {
	if len(d.Failed) == 0 {
		groups = ""
	}
	code, who := r.refusalCode(), cmp.Or(r.Subject.Email, r.Subject.ID)
	scopes, offered := strings.Join(d.Considered, " or "), strings.Join(t.server.Scopes, " ")
	switch {
	case d.Reason == wire.DeniedByRule:
		rules := strings.Join(d.DeniedBy, " and ")
		return Refuse(code, "Rule %s denies %s on server %s to %s.%s", rules, scopes, d.Server, who, groups)
	case len(d.Considered) > 0:
		const format = "No rule lets %s have %s on server %s through client %s.%s"
		return Refuse(code, format, who, scopes, d.Server, r.holder(a.Catalog), groups)
	case t.upstream != nil:
		const format = "The subject_token's scopes back none of the scopes asked of upstream %s. " +
			"See its access entry for server %s."
		return Refuse(wire.InvalidScope, format, t.upstream.Name, d.Server)
	case r.Limit == nil:
		return Refuse(wire.InvalidScope, "Server %s has none of the scopes asked for. It has: %s.", d.Server, offered)
	case len(r.Scopes) > 0 && len(policy.Among(r.Limit.Scopes, t.server.Scopes)) > 0:
		const format = "None of the scopes asked for is both the %s's and one of server %s."
		return Refuse(wire.InvalidScope, format, r.source(), d.Server)
	default:
		return Refuse(code, "The %s has no scope of server %s, which has: %s.", r.source(), d.Server, offered)
	}
}
