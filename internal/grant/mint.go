package grant

import (
	"errors"
	"strings"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// Decision is the permission to issue one token. Only Attempt.Decide makes one.
type Decision struct {
	attempt  *Attempt
	request  *Request
	question policy.Question

	// sign is nil unless the request's purpose is to Issue.
	sign           func(typ string, claims *wire.Claims) (string, error)
	typ            string
	claims         wire.Claims
	idToken        *wire.Claims
	answer         wire.TokenResponse
	server         *catalog.Server
	upstream       *catalog.Upstream
	scopes, backed []string
}

// Scopes are those granted.
func (d *Decision) Scopes() []string { return d.scopes }

// Question is what the policy was asked.
func (d *Decision) Question() policy.Question { return d.question }

// Server is the one that was decided on, or nil.
func (d *Decision) Server() *catalog.Server { return d.server }

// Resource is the URL that the token is for.
func (d *Decision) Resource() string { return d.answer.Resource }

// horizon is when the token, and all that it can buy, will have expired.
func (d *Decision) horizon() time.Time {
	expiry := time.Unix(d.claims.Expiry, 0)
	switch {
	case d.typ != wire.TypIDJAG:
		return expiry
	case d.server == nil:
		return expiry.Add(catalog.MaxTokenLifetime)
	default:
		return expiry.Add(d.server.Lifetime())
	}
}

func (a *Attempt) newDecision(r *Request, t *target, q policy.Question, allowed policy.Decision) *Decision {
	expiry := a.Now.Add(t.lifetime)
	if !r.Grant.Ends.IsZero() && r.Grant.Ends.Before(expiry) {
		expiry = r.Grant.Ends
	}
	role := tenant.AuthorizationServer
	if r.Wants == policy.IDJAG || r.Wants == policy.Identity {
		role = tenant.IdentityProvider
	}
	d := &Decision{
		attempt:  a,
		request:  r,
		question: q,
		typ:      wire.TypAccessToken,
		server:   t.server,
		scopes:   allowed.Scopes,
		backed:   allowed.Backed,
		claims: wire.Claims{
			Issuer:   a.Tenant.Issuer(role),
			Subject:  r.Subject.ID,
			Email:    r.Subject.Email,
			Actor:    r.actor(),
			Audience: t.audience,
			ClientID: t.clientID,
			Scope:    strings.Join(allowed.Scopes, " "),
			ID:       receipt.NewID(),
			IssuedAt: a.Now.Unix(),
			Expiry:   expiry.Unix(),
			GrantID:  r.Grant.ID,
		},
	}
	if r.Purpose == Issue {
		d.sign = role.Ring(a.rings).Sign
	}
	if a.key != "" {
		d.claims.Confirmation = &wire.Confirmation{Thumbprint: a.key}
	}
	d.answer = wire.TokenResponse{
		TokenType: d.claims.TokenType(),
		ExpiresIn: d.claims.Expiry - d.claims.IssuedAt,
		Scope:     d.claims.Scope,
		Resource:  t.resource,
	}

	// How the grant began is told only in tokens that come back to us.
	comesBack := t.onward != nil || t.upstream == nil && (t.server == nil || t.server.AuthorizationServer == nil)
	if comesBack {
		d.claims.GrantVia = string(r.Grant.Via)
		d.claims.Provider = r.Grant.Provider
		d.claims.Registration = q.Registration
		d.claims.Epoch = a.Epoch()
	}
	if t.isOneAddress && a.Tenant.IsOneAddress(r.Grant.parties.Resource) {
		// A refresh must not bring back a server at which all access has been ended since the grant began.
		d.claims.TenantEpoch = r.Grant.epoch.TenantEpoch
	}
	switch r.Wants {
	case policy.IDJAG:
		d.answer.TokenType, d.answer.IssuedTokenType = "N_A", wire.TokenTypeIDJAG // RFC 8693 §2.2.1
		d.typ, d.claims.Resource = wire.TypIDJAG, t.resource
		if comesBack && !r.Grant.Ends.IsZero() {
			d.claims.GrantExpiry = r.Grant.Ends.Unix()
		}
	case policy.UpstreamToken:
		a.forUpstream(d, r, t)
	case policy.Identity:
		d.addIDToken(r)
	case policy.Inspection: // The receipt names the administrator. The server learns nothing of them.
		d.claims.Subject, d.claims.Email = wire.Inspector, ""
	case policy.Delegation:
		d.answer.TokenType = "N_A"
		d.answer.IssuedTokenType = wire.TokenTypeDelegation
		d.claims.Parents = strings.Join(r.Grant.tokens, " ")
		d.claims.Through = r.Presented.Through
		d.sign = func(_ string, claims *wire.Claims) (string, error) { return sealDelegation(a.Tenant, claims) }
	case policy.AccessToken, policy.AdminToken, policy.AllServers:
		if r.Presented != nil {
			d.claims.Parents = strings.Join(r.Grant.tokens, " ")
			d.claims.Through = r.Presented.Through
		}
		if d.claims.Actor != nil { // It was asked for by token exchange.
			d.answer.IssuedTokenType = wire.TokenTypeAccessToken
		}
	}
	return d
}

// Mint signs the token. It must not leave before Step.Run has returned nil.
func (d *Decision) Mint() (answer wire.TokenResponse, err error) {
	if d == nil || d.sign == nil {
		return answer, errors.New("nothing is signed without a decision")
	}
	answer = d.answer
	if answer.AccessToken, err = d.sign(d.typ, &d.claims); err == nil && d.idToken != nil {
		answer.IDToken, err = d.sign(wire.TypIDToken, d.idToken)
	}
	return answer, err
}

func (d *Decision) record(recorded *receipt.Receipt) {
	recorded.Outcome, recorded.Scopes = receipt.Allow, d.Scopes()
	if d.sign != nil {
		recorded.JTI, recorded.Expires = d.claims.ID, time.Unix(d.claims.Expiry, 0).UTC()
	}
}
