package catalog

import (
	"net/url"
	"strings"

	"github.com/authz/authz/internal/wire"
)

// Site is where a catalog is served, which limits the URLs that it may hold.
type Site struct {
	// Root is the issuer of the default tenant. Every tenant lies under it.
	Root string
	// Issuers are the tenant's own.
	Issuers []string
	// Loopback allows http to loopback addresses.
	Loopback bool
	// Dirs are where it may name files.
	Dirs []string
}

// Contains reports whether a canonical URL lies under the root.
func (s Site) Contains(canonical string) bool {
	rest, ok := strings.CutPrefix(canonical, canonicalOrEmpty(s.Root))
	return canonical != "" && ok && (rest == "" || rest[0] == '/' || rest[0] == '?')
}

// CheckServerURL returns the canonical form of a URL that a server could have, or its faults.
func (s Site) CheckServerURL(raw string) (canonical string, faults []Fault) {
	c := &checker{catalog: Empty(), site: s}
	c.resourceURL(raw)
	return canonicalOrEmpty(raw), c.faults
}

// url checks a URL, and returns its canonical form if it is sound. A fault does
// not repeat the URL, which may hold a password.
func (c *checker) url(field, raw string) (canonical string) {
	const example = "Write a full URL, such as https://mcp.example.com/tickets."
	if raw == "" {
		c.fault(field, "is required", example)
		return ""
	}
	canonical, err := wire.CanonicalResource(raw)
	if err != nil {
		c.fault(field, err.Error(), example)
		return ""
	}
	parsed, err := url.Parse(canonical)
	if err != nil || parsed.Scheme != "https" && (!c.site.Loopback || !wire.IsLoopback(parsed.Hostname())) {
		c.fault(
			field,
			"must use https",
			"Only a loopback address may use http, and only while the issuer is on loopback too.",
		)
		return ""
	}
	return canonical
}

// resourceURL checks the audience of a server's or an upstream's tokens.
func (c *checker) resourceURL(raw string) {
	canonical := c.url("url", raw)
	if canonical == "" {
		return
	}
	if c.site.Contains(canonical) {
		c.fault(
			"url",
			"lies under the issuer",
			"Those URLs are authz's own. Give the address at which clients reach it.",
		)
	}
	other := c.catalog.byResource[canonical]
	sharesAPI := as[*Upstream](other) != nil && as[*Upstream](c.object) != nil
	if other != nil && other.Key() != c.object.Key() && !sharesAPI {
		c.fault(
			"url",
			"is also the url of "+other.Key().String(),
			"A token has one audience, so each server needs a URL of its own. To reach one of our "+
				"servers, name it as the upstream's server.",
		)
	}
}

// outsideIssuer checks another party's issuer identifier (RFC 8414 §2).
func (c *checker) outsideIssuer(field, raw string) {
	canonical := c.url(field, raw)
	if canonical == "" {
		return
	}
	if strings.Contains(raw, "?") {
		c.fault(field, "has a query", `Copy the "issuer" of its discovery document.`)
	}
	if strings.Contains(raw, "/.well-known/") {
		c.fault(field, "is the address of a discovery document", `Copy the "issuer" from inside that document.`)
	}
	for _, own := range c.site.Issuers {
		if canonical == canonicalOrEmpty(own) {
			c.fault(field, "is authz's own issuer", "Name another party here; our own issuers need no entry.")
		}
	}
}

func canonicalOrEmpty(raw string) string {
	canonical, _ := wire.CanonicalResource(raw)
	return canonical
}

// SameOrigin reports whether two URLs are sound, and share their scheme, host and port.
func SameOrigin(a, b string) bool {
	return canonicalOrEmpty(a) != "" && originOf(a) == originOf(b)
}
