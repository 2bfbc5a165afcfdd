package grant

import (
	"strings"

	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// Decide is the part of the shared step that every grant type ends in. It finds the request's target, puts the
// facts to policy.Decide, and records the answer. It returns a *RefusalError, or a decision that can be minted.
func (a *Attempt) Decide(r *Request) (*Decision, error) {
	if r.Grant.Via == policy.ViaStanding {
		r.Subject = r.Subject.ForStandingDelegation(a.Catalog, a.Now)
	}
	a.noteRequest(r)
	t, err := a.resolve(r)
	if err != nil {
		return nil, err
	}
	q := a.question(r, t)
	d := policy.Decide(a.Catalog, q)
	a.noteDecision(r, t, d)
	switch {
	case d.Err != nil:
		return nil, d.Err
	case !d.Allowed():
		refusal := a.refusalFor(r, t, &q, d)
		if r.TellsDenial && q.IsDenial(d) {
			refusal.Code = wire.AccessDenied
		}
		if q.AtOneAddress != nil && r.Wants == policy.AccessToken {
			a.placeBlame(r, t.server, refusal)
		}
		return nil, refusal
	}
	if t.isOneAddress && r.Purpose == Issue && r.Wants != policy.IDJAG {
		t.lifetime = a.shortestLifetime(q)
	}
	a.decision = a.newDecision(r, t, q, d)
	return a.decision, nil
}

func (a *Attempt) question(r *Request, t *target) policy.Question {
	q := policy.Question{
		Wants:        r.Wants,
		Subject:      r.Subject,
		Actors:       r.actor().Chain(),
		Client:       r.holder(a.Catalog),
		Registration: r.registration(),
		Asker:        r.Client.ID,
		Grant:        a.factsOfGrant(r),
		Resource:     t.resource,
		Issuer:       a.Tenant.Issuer(tenant.AuthorizationServer),
		Audience:     r.Audience,
		Scopes:       r.Scopes,
		Limit:        r.Limit,
		Call:         r.Call,
		Now:          a.Now,
		Suspensions:  a.Suspensions,
		Key: &policy.Key{
			Proved:   a.key,
			Bound:    r.BoundKey,
			ByGrant:  r.NeedsKey,
			ByClient: r.Client.RequireDPoP,
			Issues:   r.Purpose == Issue,
		},
	}
	q.Subject.Suspended = a.personIsSuspended()
	if r.Presented != nil {
		q.Through = strings.Fields(r.Presented.Through)
		q.Key.UnboundToken = r.Presented.BoundKey() == ""
	}
	if r.Presented != nil && r.Presented.IsNarrowed && t.server != nil {
		q.AtOneAddress = &policy.AtOneAddress{TurnedOff: a.Choices().TurnsOff(t.server.Name)}
	}
	if t.isOneAddress {
		q.Wants = policy.AllServers
	}
	if t.server != nil {
		q.Server = t.server.Name
	}
	if t.upstream != nil {
		q.Upstream = t.upstream.Name
	}
	if t.isAdminAPI {
		q.Wants = policy.AdminToken
	}
	return q
}

func (a *Attempt) factsOfGrant(r *Request) policy.Grant {
	g := policy.Grant{
		Via:      r.Grant.Via,
		Provider: r.Grant.Provider,
		Ends:     r.Grant.Ends,
		Ended:    r.Grant.IsCutOff(a.Catalog, a.Suspensions, a.person) || a.hasEnded(r.Grant),
		Outdated: a.statementIsOld,
	}
	if a.person == nil {
		return g
	}
	provider := a.Catalog.Provider(g.Provider)
	g.Unlinked = provider == nil || !a.person.KnownTo(provider)
	if !g.Unlinked && r.Presented == nil && !a.person.IsManagedBy(provider) {
		g.Silence = a.Now.Sub(a.person.LastHeard(provider))
	}
	return g
}
