package wire

import (
	"cmp"
	"strings"
)

// Claims are the claims of a JWT that authz signs: an access token (RFC 9068
// §2.2), an ID-JAG or an ID token. The audience is always one string.
type Claims struct {
	Issuer   string `json:"iss"`
	Subject  string `json:"sub"`
	Audience string `json:"aud"`
	ClientID string `json:"client_id,omitempty"`
	Scope    string `json:"scope,omitempty"`
	ID       string `json:"jti"`
	IssuedAt int64  `json:"iat"`
	Expiry   int64  `json:"exp"`
	Email    string `json:"email,omitempty"`
	Actor    *Actor `json:"act,omitempty"`
	// Confirmation is set if the token is bound to a key.
	Confirmation *Confirmation `json:"cnf,omitempty"`
	// Resource is the MCP server that an ID-JAG is for.
	Resource string `json:"resource,omitempty"`

	// These are an ID token's (OpenID Connect Core §2, §5.1).
	Nonce         string `json:"nonce,omitempty"`
	AuthTime      int64  `json:"auth_time,omitempty"`
	EmailVerified bool   `json:"email_verified,omitempty"`

	// These are a caller token's: the message that was allowed, and the receipt of that.
	Method  string `json:"mcp_method,omitempty"`
	Name    string `json:"mcp_name,omitempty"`
	Receipt string `json:"receipt,omitempty"`
	TraceID string `json:"trace_id,omitempty"`

	// GrantID names the grant that the token descends from.
	GrantID string `json:"grant_id"`
	// GrantVia and Provider say how that grant began, so that it ends when that
	// way in is closed.
	GrantVia string `json:"grant_via,omitempty"`
	Provider string `json:"idp,omitempty"`
	// GrantExpiry, in an ID-JAG, is when the grant behind it ends.
	GrantExpiry int64 `json:"grant_exp,omitempty"`
	// Parents are the IDs of the tokens and handles that it came from, with spaces between. It ends with each.
	Parents string `json:"grant_parents,omitempty"`
	// Through names the servers of ours that exchanged it on its way here, the earliest first, with spaces between.
	Through string `json:"grant_through,omitempty"`
	// Registration is that of a client that registered itself. ClientID is then its app's, if one covers it.
	Registration Registration `json:"grant_registration,omitzero"`
	Epoch

	// IsNarrowed says that these are the claims of a token for the one address, as they hold at one server.
	IsNarrowed bool `json:"-"`
}

// Epoch holds the revocation epochs that were current when a token was made. Advancing one ends all earlier tokens.
type Epoch struct {
	TenantEpoch int64 `json:"grant_era,omitempty" gorm:"column:tenant_era"`
	PersonEpoch int64 `json:"grant_person_era,omitempty" gorm:"column:person_era"`
}

// Confirmation is the "cnf" claim (RFC 9449 §6.1).
type Confirmation struct {
	Thumbprint string `json:"jkt"`
}

// BoundKey is the thumbprint of the key that the token is bound to, or "".
func (c *Claims) BoundKey() string {
	if c.Confirmation == nil {
		return ""
	}
	return c.Confirmation.Thumbprint
}

// TokenType is how an access token must be presented.
func (c *Claims) TokenType() string {
	if c.Confirmation == nil {
		return "Bearer"
	}
	return "DPoP"
}

// IssuedTo is the client_id with which the token's client makes its requests.
func (c *Claims) IssuedTo() string { return cmp.Or(c.Registration.ClientID, c.ClientID) }

// Holder is who may use the token: its latest actor, or else the client that it was issued to.
func (c *Claims) Holder() string {
	if c.Actor != nil {
		return c.Actor.Subject
	}
	return c.IssuedTo()
}

// Actor is the "act" claim: who acts for the subject, the latest actor
// outermost (RFC 8693 §4.1).
type Actor struct {
	Subject string `json:"sub"`
	Actor   *Actor `json:"act,omitempty"`
}

// Chain lists the actors, the latest first. A nil Actor has none.
func (a *Actor) Chain() []string {
	var chain []string
	for ; a != nil; a = a.Actor {
		chain = append(chain, a.Subject)
	}
	return chain
}

// Scopes splits a scope parameter or claim (RFC 6749 §3.3).
func Scopes(scope string) []string {
	return strings.FieldsFunc(scope, func(r rune) bool { return r == ' ' })
}

// MediaType reduces a "typ" header to the form that is compared (RFC 7515 §4.1.9).
func MediaType(typ string) string {
	return strings.TrimPrefix(strings.ToLower(typ), "application/")
}

// Clone returns a copy that shares nothing.
func (c *Claims) Clone() *Claims {
	clone := *c
	if c.Confirmation != nil {
		clone.Confirmation = new(*c.Confirmation)
	}
	for actor := &clone.Actor; *actor != nil; actor = &(*actor).Actor {
		*actor = new(**actor)
	}
	return &clone
}
