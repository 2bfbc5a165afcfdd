// Package tenant says where each tenant is served, and holds its keys and catalog.
package tenant

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/jose/keys"
	"github.com/authz/authz/internal/wire"
)

// Default is the tenant that is served at the root issuer.
const Default = manifest.DefaultTenant

// Paths below a tenant, or below one of its issuers.
const (
	NamedPrefix   = "/t/"
	ConsolePath   = "/admin"
	SignInPath    = "/sign-in"
	ConnectPath   = "/connect"
	DevicePath    = "/device"
	ApprovalsPath = "/me/approvals"
	AdminPath     = "/admin/api"

	AuthorizePath   = "/authorize"
	TokenPath       = "/token"
	KeysPath        = "/jwks"
	RegisterPath    = "/register"
	RevokePath      = "/revoke"
	IntrospectPath  = "/introspect"
	DelegationsPath = "/delegations"
	UserInfoPath    = "/userinfo"

	DeviceAuthorizationPath = "/device_authorization"
)

// Root is the --issuer: the default tenant's, and the base of all others.
type Root struct {
	url url.URL
	// Dirs are where the operator lets a catalog name files.
	Dirs []string
}

var rootPathPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// ParseRoot checks an issuer (RFC 8414 §2). It has one spelling from then on,
// because clients abort when an issuer differs by a slash.
func ParseRoot(raw string) (Root, error) {
	canonical, err := wire.CanonicalResource(strings.TrimRight(strings.TrimSpace(raw), "/"))
	if err != nil {
		return Root{}, fmt.Errorf("the issuer %w", err)
	}
	parsed, err := url.Parse(canonical)
	switch {
	case err != nil || strings.Contains(canonical, "?") || !rootPathPattern.MatchString(parsed.EscapedPath()):
		return Root{}, errors.New("the issuer may have a plain path, such as https://example.com/authz, and no query")
	case parsed.Scheme != "https" && !wire.IsLoopback(parsed.Hostname()):
		return Root{}, fmt.Errorf("the issuer %s must use https unless it is on loopback; "+
			"give the public URL with --issuer", canonical)
	}
	return Root{url: *parsed}, nil
}

func (r Root) String() string { return r.url.String() }

// Path is empty, or starts with a slash.
func (r Root) Path() string { return r.url.Path }

// OnLoopback reports whether this is a server for one machine.
func (r Root) OnLoopback() bool { return wire.IsLoopback(r.url.Hostname()) }

// Role is one of a tenant's two issuers, as its path below the tenant.
type Role string

// The roles.
const (
	// AuthorizationServer issues access tokens.
	AuthorizationServer Role = ""
	// IdentityProvider issues ID tokens and ID-JAGs.
	IdentityProvider Role = "/idp"
)

// Ring is this issuer's, among a tenant's.
func (r Role) Ring(rings *keys.Rings) *keys.Ring {
	if r == IdentityProvider {
		return rings.IDP
	}
	return rings.Access
}

// Tenant is one company, or one part of it, that shares nothing with the others.
type Tenant struct {
	Name string
	// URL is its authorization server's issuer, and Path that URL's path.
	URL, Path   string
	Catalog     *catalog.Store
	Suspensions *suspension.Store
	Keys        *keys.Store

	root Root
	key  *keys.TenantKey
	log  *keys.LogKey
}

// Issuer is an issuer identifier.
func (t *Tenant) Issuer(role Role) string { return t.URL + string(role) }

// Key encrypts and derives the tenant's secrets.
func (t *Tenant) Key() *keys.TenantKey { return t.key }

// LogKey signs the checkpoints of the audit log.
func (t *Tenant) LogKey() *keys.LogKey { return t.log }

// AdminResource is the audience of tokens for the admin API.
func (t *Tenant) AdminResource() string { return t.URL + AdminPath }

// OneAddress is the URL at which a caller reaches all of their servers.
func (t *Tenant) OneAddress() string { return t.URL + OnePath }

// IsOneAddress compares a URL with that, whole.
func (t *Tenant) IsOneAddress(url string) bool {
	path, ok := strings.CutPrefix(url, t.URL)
	return ok && path == OnePath
}

// Site is what the catalog's URLs are checked against.
func (t *Tenant) Site() catalog.Site { return t.root.Site(t.Name) }

// Site is that of a tenant, which need not exist.
func (r Root) Site(name string) catalog.Site {
	issuer := r.String() + pathOf(name)
	return catalog.Site{
		Root:     r.String(),
		Issuers:  []string{issuer + string(AuthorizationServer), issuer + string(IdentityProvider)},
		Loopback: r.OnLoopback(),
		Dirs:     r.dirs(name),
	}
}

// pathOf is where a tenant lies below the root.
func pathOf(name string) string {
	if name == Default {
		return ""
	}
	return NamedPrefix + name
}

// ParseIssuer splits any tenant's issuer into the root and the tenant's name.
func ParseIssuer(raw string) (root Root, name string, err error) {
	raw, name = strings.TrimRight(raw, "/"), Default
	if i := strings.LastIndex(raw, NamedPrefix); i >= 0 && manifest.ValidTenant(raw[i+len(NamedPrefix):]) {
		raw, name = raw[:i], raw[i+len(NamedPrefix):]
	}
	root, err = ParseRoot(raw)
	return root, name, err
}

// dirs gives a named tenant only its own folder in each, since an owner can have a file sent to a URL of theirs.
func (r Root) dirs(name string) []string {
	if name == Default {
		return r.Dirs
	}
	own := make([]string, len(r.Dirs))
	for i, dir := range r.Dirs {
		own[i] = filepath.Join(dir, name)
	}
	return own
}

type contextKey struct{}

// NewContext marks a request as this tenant's.
func NewContext(ctx context.Context, t *Tenant) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// From returns the tenant of a request. Every route but the health checks has one.
func From(ctx context.Context) *Tenant {
	t, _ := ctx.Value(contextKey{}).(*Tenant)
	return t
}

// OnePath is that of the one address, below a tenant.
const OnePath = "/mcp"
