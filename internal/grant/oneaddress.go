package grant

import (
	"context"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// A token for the one address is decided on anew for each server at which it is used. [Narrow] gives
// the claims that hold there, and all else treats those as it does a token for that server.

func (a *Attempt) resolveOneAddress(r *Request) (*target, error) {
	a.receipt.Server = OneAddress
	t := &target{
		isOneAddress: true,
		resource:     a.Tenant.OneAddress(),
		audience:     a.Tenant.OneAddress(),
		clientID:     r.holder(a.Catalog),
		lifetime:     shortLifetime,
	}
	switch {
	case r.Wants == policy.IDJAG:
		if t.audience = a.Tenant.Issuer(tenant.AuthorizationServer); canonical(t.audience) != r.Audience {
			const format = "The audience is not the authorization server of the one address, which is %s."
			return nil, Refuse(wire.InvalidTarget, format, t.audience).Because(wire.NotPermitted)
		}
	case r.Wants == policy.Delegation, r.actor() != nil:
		return nil, Refuse(wire.InvalidTarget, "A delegation is for one server.").Because(wire.NotPermitted)
	}
	return t, nil
}

// shortestLifetime is that of the servers which a token for the one address reaches now.
func (a *Attempt) shortestLifetime(q policy.Question) time.Duration {
	lifetime := time.Duration(0)
	for _, server := range catalog.All[*catalog.Server](a.Catalog) {
		isShorter := lifetime == 0 || server.Lifetime() < lifetime
		if isShorter && policy.Decide(a.Catalog, q.At(server, a.Choices().TurnsOff(server.Name))).Allowed() {
			lifetime = server.Lifetime()
		}
	}
	if lifetime == 0 { // The client stays connected, and hears of the first server that is given.
		return new(catalog.Server).Lifetime()
	}
	return lifetime
}

// Choices are those of the operation's person. A client or a workload has none.
func (op *Operation) Choices() directory.Choices {
	if op.person == nil {
		return directory.Choices{}
	}
	return op.person.Choices
}

// Narrow returns the claims of a token for the one address as they hold at a server. It has all of the server's
// scopes, of which the rules then give some. It lasts no longer than the server's own tokens do.
func Narrow(claims *wire.Claims, server *catalog.Server) *wire.Claims {
	narrowed := *claims
	narrowed.IsNarrowed = true
	narrowed.Audience = server.URL
	narrowed.Scope = strings.Join(server.Scopes, " ")
	narrowed.Expiry = min(claims.Expiry, claims.IssuedAt+int64(server.Lifetime().Seconds()))
	return &narrowed
}

// ClaimsFor narrows a token for the one address to the served server that a client stands for.
// It leaves any other as it is, so nobody outside this process can use one.
func (op *Operation) ClaimsFor(asker *Client, claims *wire.Claims) *wire.Claims {
	name, isServed := strings.CutPrefix(asker.ID, catalog.ServedPath)
	if server := op.Catalog.Server(name); isServed && server.IsServed() && op.Tenant.IsOneAddress(claims.Audience) {
		return Narrow(claims, server)
	}
	return claims
}

// DecideOnward decides on a token for one server in place of one for the one address, with the same subject,
// client and end. If that is bound to a key, this is bound to ours, which has the thumbprint.
func (a *Attempt) DecideOnward(
	ctx context.Context, asker *Client, claims *wire.Claims, server *catalog.Server, thumbprint string,
) (*Decision, error) {
	if a.key = ""; claims.BoundKey() != "" {
		a.key = thumbprint
	}
	r := &Request{Purpose: Issue, Client: asker, Resource: server.CanonicalURL(), NeedsKey: claims.BoundKey() != ""}
	return a.Confirm(ctx, Narrow(claims, server), r)
}

// placeBlame calls a token for the one address invalid only if it is so at every server. A client that
// is told so drops it, and one server's refusal would take all the others with it.
func (a *Attempt) placeBlame(r *Request, server *catalog.Server, refusal *RefusalError) {
	if refusal.Code != wire.InvalidToken && r.Purpose != Issue {
		return
	}
	whole := *r.Presented
	whole.IsNarrowed = false
	whole.Audience = a.Tenant.OneAddress()
	asked := &Request{Purpose: Call, Client: r.Client, Subject: r.Subject, Presented: &whole, Grant: FromClaims(&whole)}
	if !policy.Decide(a.Catalog, a.question(asked, &target{isOneAddress: true, resource: whole.Audience})).Allowed() {
		refusal.Code = wire.InvalidToken
		return
	}
	refusal.Code = wire.AccessDenied
	if refusal.Reason == "" {
		refusal.Reason = wire.NotPermitted
		refusal.Description = "Server " + server.Name + " does not take this sign-in. " + refusal.Description
	}
}
