// Package redirect says where a browser may be sent with an authorization code.
package redirect

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/wire"
)

// Kind is what receives a redirect.
type Kind int

// The kinds (RFC 8252 §7).
const (
	// Web is an https site.
	Web Kind = iota + 1
	// Loopback is whichever program listens on the person's own machine.
	Loopback
	// App is whichever program has claimed a private scheme.
	App
)

// URI is a redirect URI that may be used.
type URI struct {
	raw  string
	url  url.URL
	Kind Kind
}

// A browser or the system handles these itself: they run script, read files or
// send the code over the network unprotected.
var notPrivate = []string{
	"about",
	"afp",
	"blob",
	"chrome",
	"chrome-extension",
	"content",
	"data",
	"file",
	"filesystem",
	"ftp",
	"ftps",
	"gopher",
	"intent",
	"jar",
	"javascript",
	"ldap",
	"ldaps",
	"mailto",
	"microsoft-edge",
	"nfs",
	"search-ms",
	"sftp",
	"smb",
	"sms",
	"ssh",
	"tel",
	"telnet",
	"urn",
	"vbscript",
	"view-source",
	"ws",
	"wss",
}

// These open a site in a browser, or are the system's own.
var leadsToTheWeb = regexp.MustCompile(
	`^(ms-|web\+|googlechrome|microsoft-edge|(firefox|opera|brave|vivaldi)($|-))|[+.-]https?$`,
)

// The response adds these, and a client could read the wrong one of two.
var responseParameters = []string{"code", "state", "iss", "error", "error_description"}

// Parse checks a redirect URI (OAuth 2.1 §2.3). The error completes a sentence
// that begins with the URI's name, and never repeats it.
func Parse(raw string) (URI, error) {
	if len(raw) > wire.MaxURLLength {
		return URI{}, errors.New("is longer than 2048 bytes")
	}
	// A browser reads a backslash as a slash, and so could find another host.
	if strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
		return URI{}, errors.New("has a space, a backslash or a character outside ASCII")
	}
	parsed, err := url.Parse(raw)
	switch {
	case err != nil || parsed.Scheme == "":
		return URI{}, errors.New("is not an absolute URI")
	case strings.Contains(raw, "#"):
		return URI{}, errors.New("has a fragment")
	case parsed.User != nil:
		return URI{}, errors.New("has a user name or password")
	case strings.ContainsFunc(parsed.Host, func(r rune) bool { return r == '*' || r > '~' }):
		return URI{}, errors.New("has a host with a wildcard or a character outside ASCII")
	case slices.ContainsFunc(responseParameters, parsed.Query().Has):
		return URI{}, errors.New("has a parameter that the response itself sets, such as code or state")
	}
	kind, err := kindOf(parsed)
	return URI{raw: raw, url: *parsed, Kind: kind}, err
}

// IsPage reports whether a person may be sent to another server's authorization endpoint. It may be on loopback
// only while we are.
func IsPage(raw string, onLoopback bool) bool {
	page, err := Parse(raw)
	return err == nil && (page.Kind == Web || page.Kind == Loopback && onLoopback)
}

func kindOf(u *url.URL) (Kind, error) {
	switch isHTTP := u.Scheme == "http" || u.Scheme == "https"; {
	case isHTTP && wire.IsLoopback(u.Hostname()):
		return Loopback, nil
	case u.Scheme == "https" && u.Hostname() != "":
		return Web, nil
	case isHTTP:
		return 0, errors.New("must use https, unless its host is localhost or a loopback address")
	case slices.Contains(notPrivate, u.Scheme) || leadsToTheWeb.MatchString(u.Scheme) || u.Opaque != "":
		return 0, errors.New("has a scheme that is not an application's own")
	default:
		return App, nil
	}
}

// String is the URI as it was written.
func (u URI) String() string { return u.raw }

// Host is who receives the redirect, as a person should see it.
func (u URI) Host() string {
	if u.Kind == App {
		return u.url.Scheme + "://" + u.url.Host
	}
	return strings.ToLower(u.url.Hostname())
}

// Matches compares exactly, but for the port of a loopback URI, which a native
// client picks as it starts (RFC 8252 §7.3).
func (u URI) Matches(registered string) bool {
	if u.Kind != Loopback {
		return u.raw == registered
	}
	other, err := Parse(registered)
	return err == nil && u.withoutPort() == other.withoutPort()
}

func (u URI) withoutPort() string {
	return strings.Replace(u.raw, "//"+u.url.Host, "//"+strings.TrimSuffix(u.url.Host, ":"+u.url.Port()), 1)
}

// With adds a response's parameters, and keeps the URI's own query as it is.
func (u URI) With(parameters url.Values) string {
	separator := "?"
	if strings.Contains(u.raw, "?") {
		separator = "&"
	}
	// Some clients only percent-decode, and would show each space as a +. Encode has escaped any real +.
	return u.raw + separator + strings.ReplaceAll(parameters.Encode(), "+", "%20")
}
