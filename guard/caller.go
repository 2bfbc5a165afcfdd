package guard

import (
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/mcp/enforcer"
)

// A Caller is who made one request, as its verified token says. It is safe to
// print, log or marshal: the token cannot be read from it.
type Caller struct {
	// Subject is a stable opaque ID for a person, "client:ID" for a client that
	// acts for itself, or "workload:NAME". In a list request it may be "authz:inspector".
	Subject string
	// Email is a person's address, or empty. It can change; key records by Subject.
	Email string
	// ClientID is the client that obtained the token.
	ClientID string
	// Scopes are the scopes that the token holds.
	Scopes []string
	// Actors are those who act for the subject, the latest first.
	Actors []string
	// Expiry is when the token ends.
	Expiry time.Time

	verified *enforcer.Caller
}

// CallerOf returns the caller of a tool, prompt, resource or other request. It
// fails when the request did not pass through [Guard.Protect].
//
// It takes the request and not a context, because in a session a handler's
// context can descend from an earlier request, which had another token.
func CallerOf(req mcp.Request) (*Caller, error) {
	c, err := enforcer.CallerOf(req)
	if err != nil {
		return nil, err
	}
	return &Caller{
		Subject:  c.Subject,
		Email:    c.Email,
		ClientID: c.ClientID,
		Scopes:   c.Scopes,
		Actors:   c.Actors,
		Expiry:   c.Expiry,
		verified: c,
	}, nil
}

// HasScope reports whether the caller holds exactly that scope.
func (c *Caller) HasScope(scope string) bool { return slices.Contains(c.Scopes, scope) }

// Client returns a client for the upstream API that is registered with that URL.
// It exchanges the caller's token for the upstream's credential when a request
// needs one, and adds the credential to the request: a token in Authorization, an
// API key in the header that authz names. Without scopes it asks for all that the
// caller's token backs.
//
// Where the server may reach several upstreams with that URL, write it as
// URL#NAME, or ask for scopes that only one of them has. Otherwise the exchange is refused.
//
// The client makes requests only to upstreamURL and the paths under it, also
// after a redirect; any other request fails. So does every request once the
// caller's token has expired. A refused exchange is an [*ExchangeError]; for one
// that needs the person to connect an account, see [Guard.AskToConnect].
//
// Credentials are cached in the Guard, so make a client for each call. When the
// upstream answers 401, authz is asked for a new credential, and the request is
// sent once more, unless it has a body without GetBody.
// With Config.DPoPKey, a request that is asked for a nonce is first sent once more.
func (c *Caller) Client(upstreamURL string, scopes ...string) *http.Client {
	if c == nil {
		c = new(Caller) // Its requests fail, as those of any Caller that is not from CallerOf.
	}
	return c.verified.Client(upstreamURL, scopes...)
}

// An ExchangeError is authz's refusal to give a credential for an upstream. Find
// it with [errors.As] in the error of a request made with [Caller.Client].
//
// It has the Upstream's URL, the StatusCode and the OAuth error Code. Where authz gave them, it also has the
// policy's Reason, a Description, the Receipt's ID, and a URL at which the person can do what Reason asks for.
type ExchangeError = enforcer.ExchangeError
