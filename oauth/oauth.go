// Package oauth is the OAuth endpoints of an issuer, on fosite.
//
// A token request is read and bounded (form.go), and then runs inside the shared
// step (token.go). There fosite authenticates the client with our strategy
// (clientauth.go) and picks the handler of the grant type (granttype.go), which
// identifies the caller and has the step decide. The answer leaves once the
// receipt is committed. Grant types register here, and this package knows only
// client credentials, codes and refresh tokens (redeem.go), and device codes (device.go).
//
// An authorization request (authorize.go) ends in an Outcome, which package web
// shows to the browser. So does the page on which a person answers a device (deviceverify.go).
//
// This is not a supported Go API.
package oauth

import (
	"log/slog"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/ory/fosite"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// Parts are what both issuers are made from.
type Parts struct {
	Step      *grant.Step
	SignIn    *signin.Service
	Clients   Clients
	Workloads Workloads
	// Verifier fetches the keys that an administrator pointed to, and UntrustedVerifier
	// those that a client did.
	Verifier, UntrustedVerifier *trust.Verifier
	Log                         *slog.Logger
}

// Issuer is the endpoints of one role, for every tenant.
type Issuer struct {
	Parts
	role     tenant.Role
	grants   []*GrantType
	provider fosite.OAuth2Provider
}

// NewIssuer builds an issuer with codes, refresh tokens, device codes and the given grant types. The first
// of those names the action on the receipt of a request that has none that it knows.
func NewIssuer(role tenant.Role, parts Parts, grants ...GrantType) *Issuer {
	i := &Issuer{Parts: parts, role: role}
	config := &fosite.Config{
		ClientAuthenticationStrategy: i.authenticateForFosite,
		EnforcePKCE:                  true,
		// With nil, a refresh token would need offline_access.
		RefreshTokenScopes: []string{},
		// Their getters would write a default on first use, from racing requests.
		ScopeStrategy: fosite.ExactScopeStrategy, AudienceMatchingStrategy: fosite.ExactAudienceMatchingStrategy,
	}
	// fosite's compose would drop all but the first handler of one Go type.
	for _, grantType := range grants {
		i.grants = append(i.grants, &grantType)
		config.TokenEndpointHandlers = append(config.TokenEndpointHandlers, handler{&grantType})
	}
	for _, redeemer := range redeemers(role, config) {
		i.grants = append(i.grants, redeemer.GrantType)
		config.TokenEndpointHandlers = append(config.TokenEndpointHandlers, redeemer)
	}
	devices := newDeviceRedeemer(role)
	i.grants = append(i.grants, devices.GrantType)
	config.TokenEndpointHandlers = append(config.TokenEndpointHandlers, devices)
	// The provider gets no storage: clients and grants come from the attempt.
	i.provider = fosite.NewOAuth2Provider(nil, config)
	return i
}

// Role says which of a tenant's issuers this is.
func (i *Issuer) Role() tenant.Role { return i.role }

// GrantTypes lists the grant_type values that the token endpoint takes.
func (i *Issuer) GrantTypes() (names []string) {
	for _, grantType := range i.grants {
		if !slices.Contains(names, grantType.Name) {
			names = append(names, grantType.Name)
		}
	}
	return names
}

// Mount adds the endpoints that answer with JSON, at their paths below a tenant.
func (i *Issuer) Mount(e *echo.Echo) {
	base := string(i.role)
	e.Any(base+tenant.TokenPath, i.token, AnyOrigin(http.MethodPost))
	e.Any(base+tenant.RevokePath, i.revoke, AnyOrigin(http.MethodPost))
	e.Any(base+tenant.DeviceAuthorizationPath, i.beginDevice, AnyOrigin(http.MethodPost))
	if i.role == tenant.IdentityProvider {
		e.Match(
			[]string{http.MethodGet, http.MethodPost, http.MethodOptions},
			base+tenant.UserInfoPath,
			i.userInfo,
			AnyOrigin(http.MethodGet, http.MethodPost),
		)
	} else {
		e.Any(base+tenant.IntrospectPath, i.introspect)
	}
}

// AnyOrigin lets web pages call an endpoint, without their cookies.
func AnyOrigin(methods ...string) echo.MiddlewareFunc {
	const day = 86400
	return middleware.CORSWithConfig(middleware.CORSConfig{
		AllowOrigins: []string{"*"},
		AllowMethods: methods,
		ExposeHeaders: []string{
			wire.ReceiptHeader,
			dpop.NonceHeader,
			echo.HeaderWWWAuthenticate,
			echo.HeaderRetryAfter,
		},
		MaxAge: day,
	})
}
