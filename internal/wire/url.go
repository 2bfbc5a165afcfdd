package wire

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
)

// MaxURLLength bounds a resource, issuer or other URL, in bytes.
const MaxURLLength = 2048

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// CanonicalResource returns the spelling under which resource indicators are
// compared: scheme and host in lower case, no default port, and no slash after
// a bare host (RFC 3986 §6.2.3). The path and query stay as they are. The error
// completes a sentence that begins with the URL's name, and never repeats it.
func CanonicalResource(raw string) (string, error) {
	if len(raw) > MaxURLLength {
		return "", errors.New("is longer than 2048 bytes")
	}
	if strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("has a space or a character outside ASCII")
	}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == "" {
		return "", errors.New("is not an absolute http or https URL")
	}
	if u.User != nil {
		return "", errors.New("has a user name or password")
	}
	if strings.Contains(raw, "#") { // RFC 8707 §2
		return "", errors.New("has a fragment")
	}
	u.Host = strings.ToLower(u.Host)
	if port := u.Port(); port == "" || port == defaultPorts[u.Scheme] {
		u.Host = strings.TrimSuffix(u.Host, ":"+port)
	}
	if u.EscapedPath() == "/" {
		u.Path = ""
	}
	return u.String(), nil
}

// IsLoopback reports whether a URL's host name, without its port, names this machine.
func IsLoopback(hostname string) bool {
	addr, err := netip.ParseAddr(hostname)
	return strings.EqualFold(hostname, "localhost") || err == nil && addr.IsLoopback()
}

// SameButForSlash reports whether two paths or URLs differ at most by a final slash, which clients add and drop.
func SameButForSlash(a, b string) bool {
	return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/")
}

// OtherSlash adds a final slash, or takes it away.
func OtherSlash(path string) string {
	if other, hasSlash := strings.CutSuffix(path, "/"); hasSlash {
		return other
	}
	return path + "/"
}
