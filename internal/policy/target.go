package policy

import (
	"cmp"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// ExternalIssuer is the canonical URL of a server's authorization server, if that is not ours.
func ExternalIssuer(server *catalog.Server) (issuer string) {
	if server != nil {
		issuer, _ = wire.CanonicalResource(server.ExternalIssuer())
	}
	return issuer
}

// checkTarget refuses a kind of token that the server does not take.
func (e *evaluation) checkTarget() {
	switch wants := e.q.Wants; {
	case wants == Identity || wants == Inspection || wants == AdminToken || wants == AllServers:
	case e.server == nil:
		e.stop(serverUnknown, "There is no server %s.", e.q.Server)
	case wants == UpstreamToken:
		e.checkExchange()
	case wants == IDJAG:
		e.checkAudience()
	case e.server.AuthorizationServer != nil:
		const format = "Server %s takes tokens from %s. " +
			"Ask %s/idp for an ID-JAG with that audience, and redeem it there."
		e.stop(serverExternal, format, e.server.Name, e.server.ExternalIssuer(), e.q.Issuer)
	}
}

func (e *evaluation) checkAudience() {
	issuer := cmp.Or(e.server.ExternalIssuer(), e.q.Issuer)
	audience, _ := wire.CanonicalResource(issuer)
	switch {
	// The EMA extension binds the two as a pair, or one server's ID-JAG could open another.
	case e.q.Audience != audience:
		e.stop(wrongTarget, "The audience is not the authorization server of %s, which is %s.", e.server.Name, issuer)
	case e.q.Client != "" && ClientIDAt(e.server, e.q.Client) == "":
		const format = "Client %s has no ID at %s. Add it to the authorization_server.client_ids of server %s."
		e.stop(serverExternal, format, e.q.Client, issuer, e.server.Name)
	}
}

// ClientIDAt is a client's ID at a server's authorization server, or empty if it has none there.
// ID-JAG draft §5: a client has its own ID at another company, unless its ID is a URL.
func ClientIDAt(server *catalog.Server, client string) string {
	external := server.AuthorizationServer
	if external == nil || external.ClientIDs[client] == "" && strings.HasPrefix(client, "https://") {
		return client
	}
	return external.ClientIDs[client]
}

func (e *evaluation) checkApproved(server *catalog.Server) {
	switch {
	case server == nil:
	case !server.IsApproved():
		e.stop(serverPending, "Server %s is not approved. An administrator can approve it in the console.", server.Name)
	case !server.IsApprovedAt(e.q.Now):
		const format = "The approval of server %s expired on %s. An administrator can renew it in the console."
		e.stop(serverExpired, format, server.Name, server.ApprovedUntil)
	}
}
