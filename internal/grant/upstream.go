package grant

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

func (a *Attempt) resolveUpstream(r *Request) (*target, error) {
	t := &target{
		server:   a.Catalog.ServerAt(canonical(r.Presented.Audience)),
		onward:   a.Catalog.ServerAt(r.Resource),
		clientID: r.Client.ID,
		lifetime: shortLifetime,
	}
	if t.server != nil {
		a.receipt.Server = t.server.Name
	}
	meant := a.UpstreamsMeant(r)
	if len(meant) == 1 {
		t.upstream = meant[0]
		a.receipt.Upstream = t.upstream.Name
	}
	switch {
	case !t.server.HasOwnClient(r.Client.ID): // RFC 8693 §2.2.2. Nobody else learns which upstreams there are.
		const format = "The subject_token is for %s. " +
			"Only the client named on a server may exchange that server's tokens, and %s is not."
		return nil, Refuse(wire.InvalidRequest, format, r.Presented.Audience, r.Client.ID).Because(wire.NotPermitted)
	case len(meant) > 1:
		const format = "Server %s may reach several upstreams at %s: %s. Name one as the audience parameter, " +
			"or for guard and the gateway as URL#NAME."
		return nil, Refuse(
			wire.InvalidTarget,
			format,
			t.server.Name,
			ShowURL(r.Resource),
			catalog.UpstreamNames(meant),
		).
			Because(
				wire.NotPermitted,
			)
	case t.upstream == nil && r.UpstreamName != "":
		const format = "No upstream at %s has the name that was asked for."
		return nil, Refuse(wire.InvalidTarget, format, ShowURL(r.Resource)).Because(wire.ServerUnknown)
	case t.upstream == nil && len(a.Catalog.UpstreamsAt(r.Resource)) > 0:
		const format = "No upstream at %s has an access entry for server %s."
		return nil, Refuse(wire.InvalidTarget, format, ShowURL(r.Resource), t.server.Name).Because(wire.NotPermitted)
	case t.upstream == nil && (t.onward != nil || r.Resource == a.Tenant.AdminResource()):
		return nil, Refuse(wire.InvalidTarget, "%s is not an upstream.", ShowURL(r.Resource)).Because(wire.NotPermitted)
	case t.upstream == nil:
		const format = "No upstream is registered at %s. The URL must match whole, including any final slash."
		return nil, Refuse(wire.InvalidTarget, format, ShowURL(r.Resource)).Because(wire.ServerUnknown)
	}
	t.resource, t.audience = t.upstream.URL, cmp.Or(t.upstream.Audience, t.upstream.URL)
	if t.onward != nil { // The token stays the agent's, so that the rules for that client hold there too.
		t.resource = t.onward.URL
		t.audience = t.onward.URL
		t.clientID = r.holder(a.Catalog)
		t.lifetime = t.onward.Lifetime()
	}
	return t, nil
}

// UpstreamsMeant lists the upstreams that an exchange could be for. It is refused unless there is one.
func (a *Attempt) UpstreamsMeant(r *Request) []*catalog.Upstream {
	var asking string
	if server := a.Catalog.ServerAt(canonical(r.Presented.Audience)); server != nil {
		asking = server.Name
	}
	return a.Catalog.UpstreamsMeant(wire.UpstreamRef{URL: r.Resource, Name: r.UpstreamName}, asking, r.Scopes)
}

// NeedRSA makes the tenant's RSA key if it has none. That begins an epoch, so the request is then decided again.
func (a *Attempt) NeedRSA(ctx context.Context) error {
	if a.rings.RSA != nil {
		return nil
	}
	rings, err := a.Tenant.Keys.WithRSA(ctx, a.Now)
	if err == nil {
		a.rings = rings
	}
	return err
}

// forUpstream makes a decision's token what the upstream's kind needs.
func (a *Attempt) forUpstream(d *Decision, r *Request, t *target) {
	u := t.upstream
	d.upstream, d.answer.IssuedTokenType = u, wire.TokenTypeAccessToken
	if len(a.Catalog.UpstreamsAt(r.Resource)) > 1 {
		d.answer.Upstream = u.Name
	}
	if u.NeedsRSA() {
		d.sign = nil
		if ring := a.rings.RSA; ring != nil {
			d.sign = ring.Sign
		}
	}
	if t.onward != nil {
		d.claims.Parents = strings.Join(r.Grant.tokens, " ")
		d.claims.Through = strings.TrimSpace(r.Presented.Through + " " + t.server.Name)
	}
	if u.Kind == catalog.UpstreamJWT {
		return
	}

	// We present these JWTs ourselves, so the server's key has no part in them.
	d.claims.Confirmation, d.answer.TokenType = nil, "Bearer"
	switch u.Kind {
	case catalog.UpstreamTokenExchange:
		d.typ, d.claims.Audience = wire.TypJWT, cmp.Or(u.Audience, u.TokenURL)
	case catalog.UpstreamIDJAG:
		d.typ, d.sign = wire.TypIDJAG, a.rings.IDP.Sign
		d.claims.Issuer, d.claims.Audience = a.Tenant.Issuer(tenant.IdentityProvider), u.Issuer
		d.claims.ClientID, d.claims.Resource = u.ClientID, u.URL
		d.claims.Scope = strings.Join(slices.Concat(d.scopes, u.ExtraScopes), " ")
	default:
		d.sign = nil
	}
}

// Upstream is the one that was decided on, or nil.
func (d *Decision) Upstream() *catalog.Upstream { return d.upstream }

// Backed are all of the upstream's scopes that the caller could have asked for. No
// credential from a provider may have another.
func (d *Decision) Backed() []string { return d.backed }

// Widen gives more of the backed scopes, where the credential at hand has them.
func (d *Decision) Widen(scopes []string) { d.scopes = policy.Among(d.backed, scopes) }

// Terms is the answer without its token.
func (d *Decision) Terms() wire.TokenResponse { return d.answer }

// Follow records what became of an exchange after its receipt was committed.
func (op *Operation) Follow(first receipt.Receipt) {
	first.Follows = first.ID
	first.ID = op.receipt.ID
	first.Time = op.receipt.Time
	first.Outcome = receipt.Deny
	first.Scopes = nil
	first.JTI = ""
	first.Expires = time.Time{}
	*op.receipt, op.callerKnown = first, true
}

// NeedsConnection refuses an exchange until the person has been to a URL.
func NeedsConnection(upstream, url string) *RefusalError {
	refusal := Refuse(
		wire.InvalidTarget,
		"The person must connect their account at upstream %s first. Send them to the url.",
		upstream,
	).Because(wire.ConnectionRequired)
	refusal.URL = url
	return refusal
}
