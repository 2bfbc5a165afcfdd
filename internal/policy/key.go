package policy

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Key is what a request shows of DPoP keys.
type Key struct {
	// Proved is the thumbprint of the key that the caller holds, and Bound of the one that it must hold.
	Proved, Bound string
	// ByGrant and ByClient say who demands some key, whichever it is.
	ByGrant, ByClient bool
	// Issues says that a token is to be signed.
	Issues bool
	// UnboundToken says that a token of ours is presented, and is bound to no key.
	UnboundToken bool
}

// checkKey keeps a key binding from being lost, and demands one where the catalog does.
func (e *evaluation) checkKey() {
	const serverNeedsKey = "Server %s takes only tokens that are bound to a key. Send a DPoP proof."
	key := e.q.Key
	if key == nil {
		return
	}
	var onward *catalog.Server
	if e.upstream != nil {
		onward = e.c.Server(e.upstream.Server)
	}
	switch who := e.requiresBoundToken(); {
	case who != "":
		e.stop(grantOver, "The token is not bound to a key, and %s now requires DPoP. Get a new one.", who)
	case !key.Issues:
	case key.Bound != "" && key.Bound != key.Proved:
		e.stop(noProof, "What was presented is bound to a key. Send a DPoP proof that is signed with that key.")
	case key.Proved != "":
	case key.ByGrant:
		e.stop(noProof, "This request needs a DPoP proof: "+
			"its grant type asks for one, or what it continues was bound to a key.")
	case key.ByClient, e.q.Asker == e.q.Client && e.c.RequiringDPoP(e.q.Client, e.q.Registration) != nil:
		e.stop(noProof, "Client %s must send a DPoP proof with every token request.", e.q.Asker)
	case onward != nil && onward.RequireDPoP:
		e.stop(noProof, serverNeedsKey, onward.Name)
	// An upstream's credential is the server's. An ID-JAG for a server of ours is checked when it is redeemed.
	case e.server != nil && e.server.RequireDPoP && (e.q.Wants == AccessToken || e.server.AuthorizationServer != nil):
		e.stop(noProof, serverNeedsKey, e.server.Name)
	}
}

// requiresBoundToken names the server, client or sub-agent for which an unbound token is refused, if any.
func (e *evaluation) requiresBoundToken() string {
	q := &e.q
	if !q.Key.UnboundToken {
		return ""
	}
	if e.server != nil && e.server.RequireDPoP {
		return "server " + e.server.Name
	}
	// A binding is never lost, so each of these has held an unbound token.
	holders := append(slices.Clone(q.Actors), q.Client)
	if q.Key.Issues &&
		len(q.Actors) > 0 { // The latest actor is the one who asks for the token, or is to get it, and has not yet.
		holders = holders[1:]
	}
	if len(q.Through) > 0 { // It began anew with the last server's own key.
		if last := e.c.Server(q.Through[len(q.Through)-1]); last != nil {
			at := slices.Index(holders, subjectOf(last.Client))
			holders = append(holders[:max(0, at)], last.Client) // The catalog knows it by its ID, not as an actor.
		}
	}
	for _, holder := range holders {
		var registration wire.Registration
		if holder == q.Client {
			registration = q.Registration
		}
		if entry := e.c.RequiringDPoP(holder, registration); entry != nil {
			return entry.ID
		}
	}
	return ""
}
