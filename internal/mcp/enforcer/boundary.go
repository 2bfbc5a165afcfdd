package enforcer

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/authz/authz/internal/wire"
)

// A boundary is a URL and those under it, such as all to which an upstream's
// credential may be sent.
type boundary struct {
	origin string // In canonical form.
	path   string // Escaped.
}

func boundaryOf(root *url.URL) boundary {
	return boundary{origin: originOf(root), path: root.EscapedPath()}
}

func (b boundary) contains(req *http.Request) bool {
	target := req.URL
	if target.Opaque != "" || target.User != nil || !b.isOrigin(target.Scheme, target.Host) {
		return false
	}
	if req.Host != "" && !b.isOrigin(target.Scheme, req.Host) { // It would choose another site at that address.
		return false
	}
	return b.containsPath(target.EscapedPath())
}

func (b boundary) containsURL(raw string) bool {
	target, err := parseSecureURL(raw)
	return err == nil && originOf(target) == b.origin && b.containsPath(target.EscapedPath())
}

func (b boundary) containsPath(path string) bool {
	under := path == b.path || strings.HasPrefix(path, strings.TrimSuffix(b.path, "/")+"/")
	return under && !wire.MayClimb(path)
}

// isBelow reports whether a path may lead to something under the boundary's own URL.
func (b boundary) isBelow(path string) bool {
	return wire.MayClimb(path) ||
		b.containsPath(path) && !wire.SameButForSlash(path, b.path)
}

func (b boundary) isOrigin(scheme, host string) bool {
	origin, err := wire.CanonicalResource(originOf(&url.URL{Scheme: scheme, Host: host}))
	return err == nil && origin == b.origin
}

// parseSecureURL returns the canonical form of a URL to which a token may be sent.
// The error completes a sentence that begins with the URL's name.
func parseSecureURL(raw string) (*url.URL, error) {
	canonical, err := wire.CanonicalResource(raw)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(canonical)
	if err != nil {
		return nil, errors.New("is not a URL")
	}
	if u.Scheme != "https" && !wire.IsLoopback(u.Hostname()) {
		return nil, errors.New("must use https, except on loopback")
	}
	return u, nil
}

// originOf returns a URL's scheme, host and port.
func originOf(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host}).String()
}
