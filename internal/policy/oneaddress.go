package policy

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// OneScope is the one scope of the one address. The rules are asked about each server, at each use.
const OneScope = "mcp"

// AtOneAddress are the facts of a token for the one address that is used at one server.
type AtOneAddress struct {
	// TurnedOff says that the person has turned the server off.
	TurnedOff bool
}

// checkOneAddress keeps a token for every server from a client that nobody has reviewed, and from a server
// that would take it without asking for a decision.
func (e *evaluation) checkOneAddress() {
	at, refusal := e.q.AtOneAddress, notPermitted.answered(wire.AccessDenied)
	switch {
	case e.q.Wants != AllServers && at == nil:
	case e.c.Caller(e.q.Client) == nil:
		e.stop(clientUnlisted, "The one address is only for clients that an administrator has approved. "+
			"Use each server's own address.")
	case at == nil || e.server == nil:
	case !e.server.IsApproved(), !e.server.IsApprovedAt(e.q.Now): // That is refused, and nobody is sent to its URL.
	case !e.server.IsEnforced():
		e.stop(refusal, "Server %s is not at the one address. Use its own, which is %s.", e.server.Name, e.server.URL)
	case at.TurnedOff:
		e.stop(refusal, "The user has turned server %s off. They can turn it on at %s/me.", e.server.Name, e.q.Issuer)
	}
}

func (e *evaluation) scopesOfOneAddress() {
	asked := Without(e.q.Scopes, OpenIDScopes())
	switch {
	case len(asked) > 0 && !slices.Contains(asked, OneScope):
		e.stop(wrongScope, "The one address has one scope: %s.", OneScope)
	case e.q.Limit != nil && !slices.Contains(e.q.Limit.Scopes, OneScope):
		e.stop(notPermitted, "What was presented lacks the scope %s, so it does not open the one address.", OneScope)
	default:
		e.give(OneScope)
	}
}

// At turns a question about the one address into one about all the scopes of a server.
func (q *Question) At(server *catalog.Server, turnedOff bool) Question {
	at := *q
	at.Wants = AccessToken
	at.Server = server.Name
	at.Resource = server.URL
	at.Scopes = nil
	at.Limit = &Limit{Scopes: server.Scopes}
	at.AtOneAddress = &AtOneAddress{TurnedOff: turnedOff}
	return at
}
