package catalog

import (
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/authz/authz/internal/wire"
)

const (
	// ServedPath lies below a tenant, and is followed by the name of a server that authz serves.
	ServedPath = "/mcp/"

	maxBackendHeaders, maxHeaderValue = 20, 2048
)

// Backend is where authz sends the messages of a server that it serves.
type Backend struct {
	URL string `json:"url"`
	// Upstream names the one whose credential the backend gets.
	Upstream string            `json:"upstream,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
	// CallerHeader is nil to send Authz-Caller only to a loopback or private address.
	CallerHeader *bool `json:"caller_header,omitempty"`
}

// MayTellCaller reports whether Authz-Caller goes to at least a private address.
func (b *Backend) MayTellCaller() bool { return b.CallerHeader == nil || *b.CallerHeader }

// TellsAnyAddress reports whether it goes to a public one too.
func (b *Backend) TellsAnyAddress() bool { return b.CallerHeader != nil && *b.CallerHeader }

// IsServed reports whether authz itself answers at the server's URL.
func (s *Server) IsServed() bool { return s != nil && s.Backend != nil }

// Address is where the server's own program answers. An approval and a review hold for one address.
func (s *Server) Address() string {
	if s.IsServed() {
		return s.Backend.URL
	}
	return s.URL
}

// MovedFrom reports whether another program may be answering than under an earlier entry.
func (s *Server) MovedFrom(old *Server) bool {
	return s.IsServed() != old.IsServed() || s.Address() != old.Address()
}

// HasBackendOf reports whether two entries agree in every key of their backend.
func (s *Server) HasBackendOf(other *Server) bool { return encodesAlike(s.Backend, other.Backend) }

// ServedClient is the client ID under which authz asks for a server that it serves.
// No other client's begins with a slash.
func ServedClient(server string) string { return ServedPath + server }

// IsServedClient reports whether an ID is one of ServedClient's.
func IsServedClient(id string) bool { return strings.HasPrefix(id, ServedPath) }

// Portable returns the entry without the URL that depends on the issuer.
func (s *Server) Portable() *Server {
	portable := *s
	if s.IsServed() {
		portable.URL = ""
	}
	return &portable
}

// ServedURL is where clients reach a server that authz serves.
func (s Site) ServedURL(server string) string {
	var issuer string
	if len(s.Issuers) > 0 {
		issuer = s.Issuers[0]
	}
	return issuer + ServedPath + server
}

// ResourceOf is the URL by which a token exchange names an upstream. It is empty if there is no such upstream.
func (s *Snapshot) ResourceOf(upstream string) string {
	u := s.Upstream(upstream)
	switch {
	case u == nil:
		return ""
	case u.Server != "" && s.Server(u.Server) != nil:
		return s.Server(u.Server).CanonicalURL()
	default:
		return canonicalOrEmpty(u.URL)
	}
}

// RefTo names an upstream so that no other at its URL is taken for it. It is empty if there is no such upstream.
func (s *Snapshot) RefTo(upstream string) string {
	if s.Upstream(upstream) == nil {
		return ""
	}
	return wire.UpstreamRef{URL: s.ResourceOf(upstream), Name: upstream}.String()
}

// IsAt reports whether a canonical URL is the server's, or its backend's.
func (s *Server) IsAt(canonical string) bool {
	return canonical != "" && (s.CanonicalURL() == canonical || canonicalOrEmpty(s.Address()) == canonical)
}

// ServerKnownAt is ServerAt, but also finds a server by its backend's URL.
func (s *Snapshot) ServerKnownAt(canonical string) *Server {
	for _, server := range All[*Server](s) {
		if server.IsAt(canonical) {
			return server
		}
	}
	return nil
}

// SharesBackend returns another server that leads to the same program, or nil.
func (s *Snapshot) SharesBackend(server *Server) *Server {
	place := placeOf(server.Address())
	for _, other := range All[*Server](s) {
		if other.Name != server.Name && (server.IsServed() || other.IsServed()) && placeOf(other.Address()) == place {
			return other
		}
	}
	return nil
}

// placeOf is the same for URLs that a lax server would take for one.
func placeOf(raw string) string {
	u, err := url.Parse(canonicalOrEmpty(raw))
	if err != nil {
		return raw
	}
	host := strings.TrimSuffix(u.Hostname(), ".")
	if wire.IsLoopback(host) {
		host = "localhost"
	} else if addr, err := netip.ParseAddr(host); err == nil {
		host = addr.String()
	}
	port := strings.TrimLeft(u.Port(), "0")
	if port == "80" || port == "443" {
		port = ""
	}
	return host + ":" + port + strings.ToLower(path.Clean("/"+u.Path))
}

// CheckBackendURL returns the faults of a URL as a backend's.
func (s Site) CheckBackendURL(raw string) []Fault {
	c := &checker{catalog: Empty(), site: s}
	c.backendURL(raw)
	return c.faults
}

// backendURL leaves http to the dialler, which alone knows where a name leads.
func (c *checker) backendURL(raw string) {
	const (
		field   = "backend.url"
		example = "Write the URL at which the server itself answers, such as http://tickets.internal:3001/mcp."
	)
	canonical, err := wire.CanonicalResource(raw)
	switch {
	case raw == "":
		c.fault(field, "is required", example)
	case err != nil:
		c.fault(field, err.Error(), example)
	case c.site.Contains(canonical):
		c.fault(field, "lies under the issuer", example)
	}
}

func (s *Server) checkBackend(c *checker) {
	if served := c.site.ServedURL(s.Name); s.URL != served {
		c.fault("url", "is given beside a backend", "Remove it. authz serves this server at "+served+".")
	}
	if s.AuthorizationServer != nil {
		c.fault("authorization_server", "is given beside a backend",
			"A served server takes our tokens. Give its backend an upstream for the other company's.")
	}
	c.backendURL(s.Backend.URL)
	var keyHeader string
	if name := s.Backend.Upstream; name != "" && c.reference("backend.upstream", Key{Upstreams, name}) {
		keyHeader = c.catalog.Upstream(name).Header
		if isEnforcersHeader(keyHeader) && !strings.EqualFold(keyHeader, "Authorization") {
			c.fault("backend.upstream", "sends its key in a header that authz sets", "Change the upstream's header.")
		}
		// MCP lets a client send a token only to the server that it was issued for.
		if u := c.catalog.Upstream(name); u.Provider == MCPAccounts && !u.IsFor(s.Backend.URL) {
			c.fault("backend.upstream", "has people's accounts at another MCP server",
				"Give the backend the url of upstream "+name+", or another upstream.")
		}
	}
	s.Backend.checkHeaders(c, keyHeader)
}

// checkMove keeps a credential that was given for a backend from following the server to another address.
func (s *Server) checkMove(c *checker, previous *Snapshot) {
	old := previous.Server(s.Name)
	if !s.IsServed() || !old.IsServed() || s.Backend.Upstream != old.Backend.Upstream {
		return
	}
	before, after := previous.Upstream(s.Backend.Upstream), c.catalog.Upstream(s.Backend.Upstream)
	if after != nil && after.Provider != MCPAccounts && before.IsFor(old.Address()) && !after.IsFor(s.Address()) {
		c.fault("backend.upstream", "has the credential that was given for the backend's earlier url",
			"Remove it, or give upstream "+after.Name+" the new url in the same manifest.")
	}
}

// IsFor reports whether an address is the upstream's URL, or lies below it.
func (u *Upstream) IsFor(address string) bool {
	if u == nil {
		return false
	}
	own, ownErr := url.Parse(canonicalOrEmpty(u.URL))
	other, otherErr := url.Parse(canonicalOrEmpty(address))
	if ownErr != nil || otherErr != nil || own.Host == "" || own.Host != other.Host {
		return false
	}
	// A key's URL must be https, and a backend on a private network need not be.
	if own.Scheme != other.Scheme && u.Kind != UpstreamSecret {
		return false
	}
	folder := func(of *url.URL) string { return strings.TrimSuffix(path.Clean("/"+of.Path), "/") + "/" }
	return strings.HasPrefix(folder(other), folder(own))
}

// The enforcer sets these, or they would steer the connection.
var enforcersHeaders = []string{
	"authorization", "proxy-authorization", "cookie", "accept", "accept-encoding", "content-type", "content-encoding",
	"last-event-id", "upgrade", "te", "trailer", "expect", "keep-alive",
}

func isEnforcersHeader(name string) bool {
	name = foldHeader(name)
	return slices.Contains(enforcersHeaders, name) || slices.Contains(ownHeaders, name) ||
		strings.HasPrefix(name, "mcp-") || strings.HasPrefix(name, "authz-")
}

// foldHeader takes _ for -, as CGI does.
func foldHeader(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func (b *Backend) checkHeaders(c *checker, keyHeader string) {
	if len(b.Headers) > maxBackendHeaders {
		c.fault("backend.headers", "are more than 20", "Use fewer.")
		return
	}
	named := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(b.Headers)) {
		field, value := "backend.headers."+clip(name), b.Headers[name]
		switch {
		case !headerPattern.MatchString(name):
			c.fault(field, "is not a header's name", "Write it as in X-Toolsets.")
		case isEnforcersHeader(name), foldHeader(name) == foldHeader(keyHeader):
			c.fault(
				field,
				"is set by authz",
				"Remove it. A credential belongs in an upstream, which backend.upstream names.",
			)
		case named[foldHeader(name)]:
			c.fault(field, "is given twice", "Keep one spelling.")
		case len(value) > maxHeaderValue || !isHeaderText(value):
			c.fault(field, "has a value that no header can carry", "Use up to 2,048 ASCII characters, on one line.")
		}
		named[foldHeader(name)] = true
	}
}

func isHeaderText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
