package oauth

import (
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/wire"
)

// Visit is a browser at the authorization endpoint.
type Visit struct {
	// Query is the authorization request, encoded.
	Query string
	// Session is the secret that the browser holds, if any.
	Session string
	// After a Prompt, Token is the prompt's and Allow is the person's answer.
	Token string
	Allow bool
}

// Outcome is what the browser is to do next. Exactly one of the first four is set.
type Outcome struct {
	// Redirect is the authorization response, a success or an error.
	Redirect string
	SignIn   *SignIn
	Prompt   *Prompt
	Stop     *Stop
	Receipt  string
}

// SignIn has the person sign in, and come back with Query.
type SignIn struct {
	Query string
	// Afresh makes their provider authenticate them again.
	Afresh bool
}

// Prompt asks the person whether they mean to let a client in.
type Prompt struct {
	Client   *grant.Client
	Redirect redirect.URI
	// Person is an address, or else an ID.
	Person  string
	Session *signin.Session
	// Server is nil at /idp. For a listed client that is no app, the answer covers other servers too.
	Server *catalog.Server
	Scopes []string
	// Token binds the answer to this session, and to what was shown.
	Token string
}

// Stop is a refusal that the person is shown, and no client.
type Stop struct {
	wire.ErrorResponse
	// Return, unless empty, takes the refusal to the client at ReturnHost.
	Return, ReturnHost string
	// Client is the request's client_id, if there is a Return.
	Client string
	// Queued says that the client now waits for an administrator.
	Queued bool
}
