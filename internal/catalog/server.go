package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/wire"
)

const (
	// VS Code and Gemini CLI refresh a token five minutes before its end, so one of five is never used twice.
	defaultTokenLifetime = 10 * time.Minute
	// MaxTokenLifetime bounds every token.
	MaxTokenLifetime = 24 * time.Hour
	maxScopes        = 200
	maxDataNote      = 2000
)

// The scopes of a server that names none.
const (
	ScopeRead  = "read"
	ScopeWrite = "write"
)

// Server is an MCP server.
type Server struct {
	Name string `json:"name"`
	// URL is the RFC 8707 resource, and the audience of the server's tokens. With a Backend it follows from the name.
	URL string `json:"url,omitempty"`
	// Backend is set for a server that authz serves.
	Backend *Backend `json:"backend,omitempty"`
	// Approved is nil only in an edit, where it means "as it is".
	Approved *bool `json:"approved,omitempty"`
	// ApprovedUntil is zero for an approval that does not expire.
	ApprovedUntil Moment `json:"approved_until,omitzero"`
	// Owners answer for the server. Author made it, and Data is what it handles.
	Owners []string `json:"owners,omitempty"`
	Author string   `json:"author,omitempty"`
	Data   string   `json:"data,omitempty"`
	// SeparatesTenants is nil if nobody has said whether it keeps its customers' data apart.
	SeparatesTenants *bool `json:"separates_tenants,omitempty"`
	// Client is who the server itself signs in as: a client ID, or workload:NAME.
	Client        string   `json:"client,omitempty"`
	Scopes        []string `json:"scopes,omitempty"`
	DefaultScopes []string `json:"default_scopes,omitempty"`
	TokenLifetime Duration `json:"token_lifetime,omitzero"`
	RequireDPoP   bool     `json:"require_dpop,omitempty"`
	// Roots lets clients' roots through. One caller's would otherwise move a shared server's bounds for all.
	Roots bool `json:"roots,omitempty"`
	// AuthorizationServer is set for another company's server, which gets
	// ID-JAGs from us and never access tokens.
	AuthorizationServer *AuthorizationServer `json:"authorization_server,omitempty"`

	Tools     []Tool     `json:"tools,omitempty"`
	Prompts   []Named    `json:"prompts,omitempty"`
	Resources []Resource `json:"resources,omitempty"`
	Events    []Named    `json:"events,omitempty"`
	// Texts are nil in an edit that keeps the stored ones.
	Texts []Text `json:"texts,omitempty"`
}

// AuthorizationServer is the issuer of another company's access tokens.
type AuthorizationServer struct {
	Issuer string `json:"issuer"`
	// ClientIDs maps our clients to their IDs there.
	ClientIDs map[string]string `json:"client_ids,omitempty"`
}

// Key names the server.
func (s *Server) Key() Key { return Key{Servers, s.Name} }

// ExpiryNotice is how long before its end an approval is shown as expiring.
const ExpiryNotice = 30 * day

// IsApprovedAt reports whether the server may get tokens.
func (s *Server) IsApprovedAt(now time.Time) bool {
	return s.IsApproved() && !s.ApprovedUntil.HasPassed(now)
}

// ExpiresSoon reports whether the approval is in force, and ends within ExpiryNotice.
func (s *Server) ExpiresSoon(now time.Time) bool {
	return s.IsApprovedAt(now) && !s.IsApprovedAt(now.Add(ExpiryNotice))
}

// IsApproved reports whether the server has an approval, which may have expired.
func (s *Server) IsApproved() bool { return s.Approved != nil && *s.Approved }

// Lifetime is how long the server's tokens last.
func (s *Server) Lifetime() time.Duration {
	return cmp.Or(time.Duration(s.TokenLifetime), defaultTokenLifetime)
}

// ExternalIssuer is empty for a server whose tokens we issue.
func (s *Server) ExternalIssuer() string {
	if s.AuthorizationServer == nil {
		return ""
	}
	return s.AuthorizationServer.Issuer
}

// HasOwnClient reports whether a client may introspect, exchange and ask about the server's tokens.
func (s *Server) HasOwnClient(id string) bool {
	if s == nil || id == "" || s.AuthorizationServer != nil {
		return false
	}
	return id == s.Client || s.IsServed() && id == ServedClient(s.Name)
}

// Asker is the client that asks about the server's messages, and makes its exchanges. It may be empty.
func (s *Server) Asker() string {
	if s.IsServed() {
		return ServedClient(s.Name)
	}
	return s.Client
}

// IsEnforced reports whether anything can ask for decisions on the server's calls. If not, no contract holds.
func (s *Server) IsEnforced() bool { return s.Asker() != "" && s.AuthorizationServer == nil }

// CanonicalURL is the form in which the URL is compared.
func (s *Server) CanonicalURL() string { return canonicalOrEmpty(s.URL) }

func (s *Server) succeed(previous Object) { s.Inherit(as[*Server](previous)) }

// FillDefaults gives an entry the scopes and the URL that it may leave out.
func (s *Server) FillDefaults(site Site) {
	if s.Scopes == nil {
		s.Scopes = []string{ScopeRead, ScopeWrite}
	}
	if s.IsServed() && s.URL == "" {
		s.URL = site.ServedURL(s.Name)
	}
}

// Inherit fills in an approval that an edit leaves out. It holds for the address that was approved, and no other,
// and keeps its end.
func (s *Server) Inherit(old *Server) {
	s.inheritFingerprints(old)
	if s.Approved != nil {
		return
	}
	s.Approved = new(old != nil && old.IsApproved() && !s.MovedFrom(old))
	if *s.Approved && s.ApprovedUntil.IsZero() {
		s.ApprovedUntil = old.ApprovedUntil
	}
}

func (s *Server) check(c *checker) {
	c.name(s.Name)
	switch {
	case s.IsServed():
		s.checkBackend(c)
	case s.URL == "":
		c.fault("url", "is required", "Give the URL at which clients reach it, or a backend to have authz serve it.")
	default:
		c.resourceURL(s.URL)
	}
	if s.Client != "" && c.reference("client", callerKey(s.Client)) && callerKey(s.Client).Kind == Clients &&
		c.catalog.Client(s.Client).IsPublic() {
		c.fault("client", "names a public client, so anyone could act as this server", giveCredentials)
	}
	s.checkScopes(c)
	s.checkContracts(c)
	s.checkTexts(c)
	if len(s.Owners) > 0 {
		c.principals("owners", s.Owners)
	}
	c.displayName("author", s.Author)
	if len(s.Data) > maxDataNote {
		c.fault("data", "is longer than 2,000 bytes", "Shorten it.")
	}
	if s.Lifetime() > MaxTokenLifetime {
		c.fault(
			"token_lifetime",
			"is longer than 24h",
			"Tokens are verified offline, so keep them short: 10m is the default.",
		)
	}
	if external := s.AuthorizationServer; external != nil {
		c.outsideIssuer("authorization_server.issuer", external.Issuer)
		for _, id := range slices.Sorted(maps.Keys(external.ClientIDs)) {
			c.reference("authorization_server.client_ids."+id, Key{Clients, id})
		}
	}
}

func (s *Server) checkScopes(c *checker) {
	c.required(
		"scopes",
		len(s.Scopes),
		"List what the server's tokens can allow, or remove the key for [read, write].",
	)
	if len(s.Scopes) > maxScopes {
		c.fault("scopes", "has more than 200 entries", "Use fewer, broader scopes.")
		return
	}
	for i, scope := range s.Scopes {
		if c.scope(item("scopes", i), scope) && strings.HasPrefix(scope, wire.ReservedPrefix) {
			c.fault(
				item("scopes", i),
				quote(scope)+" begins with "+wire.ReservedPrefix+", which is reserved",
				"Name it after the server, such as tickets.read.",
			)
		}
		if slices.Index(s.Scopes, scope) < i {
			c.fault(item("scopes", i), quote(scope)+" is listed twice", "Remove one.")
		}
	}
	if s.DefaultScopes != nil && len(s.DefaultScopes) == 0 {
		c.fault("default_scopes", "is empty", "Name some, or remove the key to make all of the scopes the default.")
	}
	for i, scope := range s.DefaultScopes {
		c.scopeAmong(item("default_scopes", i), scope, s.Scopes, "this server")
	}
}
