package enforcer

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

// callerKey is the caller's place in the SDK's TokenInfo.Extra.
const callerKey = "authz/caller"

var errNoCaller = errors.New("guard: the request has no caller; " +
	"serve it with the Streamable HTTP handler behind Guard.Protect")

// A Caller is who made one request. guard.Caller describes each field.
type Caller struct {
	Subject  string
	Email    string
	ClientID string
	Scopes   []string
	Actors   []string
	Expiry   time.Time

	enforcer    *Enforcer
	token       *verifiedToken
	traceparent string
	sent        *sentCredentials
	// proof is the request's, if its token is bound to a key.
	proof *wire.Proof
}

// CallerOf returns the caller of a request that has passed through Protect.
func CallerOf(req mcp.Request) (*Caller, error) {
	if isNil(req) {
		return nil, errNoCaller
	}
	extra := req.GetExtra()
	if extra == nil || extra.TokenInfo == nil {
		return nil, errNoCaller
	}
	admitted, ok := extra.TokenInfo.Extra[callerKey].(*Caller)
	if !ok || admitted.token == nil {
		return nil, errNoCaller
	}
	caller := newCaller(admitted.enforcer, admitted.token) // One handler's edits reach no other.
	caller.traceparent, caller.sent = traceparentOf(req), admitted.sent
	return caller, nil
}

func traceparentOf(req mcp.Request) string {
	var inMeta string
	if params := req.GetParams(); !isNil(params) {
		inMeta, _ = params.GetMeta()[wire.Traceparent].(string)
	}
	return wire.TraceparentIn(inMeta, req.GetExtra().Header)
}

// HasScope reports whether the caller holds exactly that scope.
func (c *Caller) HasScope(scope string) bool {
	return slices.Contains(c.Scopes, scope)
}

func newCaller(e *Enforcer, token *verifiedToken) *Caller {
	return &Caller{
		Subject:  token.claims.Subject,
		Email:    token.claims.Email,
		ClientID: token.claims.ClientID,
		Scopes:   wire.Scopes(token.claims.Scope),
		Actors:   token.claims.Actor.Chain(),
		Expiry:   token.expiry(),
		enforcer: e,
		token:    token,
		sent:     &sentCredentials{token: token, recent: e.recent},
	}
}

func (c *Caller) tokenInfo() *auth.TokenInfo {
	// The SDK ties a session to this. A renewed token keeps the session; the
	// same person's other client or sub-agent does not get into it.
	user := fmt.Sprintf("%q %q %q", c.Subject, c.token.claims.IssuedTo(), c.Actors)
	if c.token.claims.Inspects() { // Nor does another inspection.
		user += " " + c.token.claims.ID
	}
	return &auth.TokenInfo{
		Scopes: slices.Clone(c.Scopes), Expiration: c.Expiry, UserID: user, Extra: map[string]any{callerKey: c},
	}
}

// isNil also sees the nil pointer in an interface, which is how the SDK passes
// parameters that were left out.
func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
