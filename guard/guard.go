package guard

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/mcp/enforcer"
)

// A Guard protects one MCP server. It is safe for concurrent use.
type Guard struct{ enforcer *enforcer.Enforcer }

// New checks the configuration and returns its Guard. It does no network I/O,
// so an MCP server can start before authz does.
func New(config Config) (*Guard, error) {
	e, err := enforcer.New(enforcer.Config(config))
	if err != nil {
		return nil, err
	}
	return &Guard{enforcer: e}, nil
}

// Protect returns a handler that passes to next, an MCP server's Streamable HTTP handler, only
// the messages that authz allows. Next never sees the token, nor its DPoP proof.
//
// The handler also serves [Guard.Metadata] at [Guard.MetadataPath], and a server card at
// [Guard.CardPath], so it can be the whole server's handler.
func (g *Guard) Protect(next http.Handler) http.Handler { return g.enforcer.Protect(next) }

// Gateway returns a handler like that of [Guard.Protect], in front of a server in another process.
// In place of the caller's token the backend gets Authz-Caller, a JWT that names the caller for a minute.
func (g *Guard) Gateway(backend Backend) (http.Handler, error) {
	return g.enforcer.Gateway(enforcer.Backend(backend), nil)
}

// AskToConnect is an [mcp.Middleware] for servers that use people's own accounts:
//
//	server.AddReceivingMiddleware(g.AskToConnect)
//
// When a tool, prompt or resource handler returns an error from [Caller.Client],
// wrapped or not, which says that the person must connect an account first, it sends
// authz's link as a URL elicitation. To a client that does not support those, a tool
// answers with an error that has the link.
//
// The handler then runs again from its start, so it should change nothing before
// its first request to each upstream.
func (g *Guard) AskToConnect(next mcp.MethodHandler) mcp.MethodHandler {
	return g.enforcer.AskToConnect(next)
}

// Metadata returns the handler of the server's RFC 9728 document, for a mux of
// your own. Mount it at [Guard.MetadataPath]. It needs no token, and any origin
// may read it.
func (g *Guard) Metadata() http.Handler { return g.enforcer.Metadata() }

// MetadataPath returns the path at which clients look for the server's metadata.
// For the resource https://mcp.example.com/tickets it is
// /.well-known/oauth-protected-resource/tickets.
func (g *Guard) MetadataPath() string { return g.enforcer.MetadataPath() }

// CardPath returns the path at which clients look for the server's card: the resource's, followed by
// /server-card. In a mux of your own, mount the handler of [Guard.Protect] there too.
func (g *Guard) CardPath() string { return g.enforcer.CardPath() }

// Ready reports whether the issuer's keys have ever been fetched, and tries to fetch them if not.
// It is for a readiness probe. It stays true in an outage, which no other replica would be spared.
func (g *Guard) Ready(ctx context.Context) bool { return g.enforcer.Ready(ctx) }

// Flush tells authz at once how the latest calls ended, which otherwise takes a moment. Call it before
// the program exits, or authz shows those calls as incomplete. It tries until ctx ends, for 15 seconds at most.
func (g *Guard) Flush(ctx context.Context) error { return g.enforcer.Flush(ctx) }

// Unreported is how many calls have ended whose outcomes authz does not have yet. A crash would lose them.
func (g *Guard) Unreported() int { return g.enforcer.Unreported() }
