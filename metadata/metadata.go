// Package metadata publishes our discovery documents: each issuer's RFC 8414 and OpenID
// documents and its keys, and the decision point's AuthZEN document.
//
// This is not a supported Go API.
package metadata

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/labstack/echo/v4"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/jose/keys"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
)

// WellKnownPaths are where the document lies: after an issuer's path (OpenID
// Connect Discovery §4), and before it (RFC 8414 §3.1). Clients try all four.
func WellKnownPaths() []string {
	return []string{"/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"}
}

// DecisionPointPath is the same for AuthZEN's document, which only the authorization server has.
const DecisionPointPath = "/.well-known/authzen-configuration"

type decisionPoint struct {
	Identifier          string `json:"policy_decision_point"`
	EvaluationEndpoint  string `json:"access_evaluation_endpoint"`
	EvaluationsEndpoint string `json:"access_evaluations_endpoint"`
	OutcomesEndpoint    string `json:"authz_outcomes_endpoint"`
}

const keySetTimeout = 12 * time.Second

const idJAGProfile = "urn:ietf:params:oauth:grant-profile:id-jag"

type algorithms = []jose.SignatureAlgorithm

// document serves as both RFC 8414 metadata and OpenID discovery.
type document struct {
	Issuer                string     `json:"issuer"`
	AuthorizationEndpoint string     `json:"authorization_endpoint"`
	TokenEndpoint         string     `json:"token_endpoint"`
	DeviceEndpoint        string     `json:"device_authorization_endpoint"`
	KeysURI               string     `json:"jwks_uri"`
	ResponseTypes         []string   `json:"response_types_supported"`
	CodeChallengeMethods  []string   `json:"code_challenge_methods_supported"`
	GrantTypes            []string   `json:"grant_types_supported"`
	AuthMethods           []string   `json:"token_endpoint_auth_methods_supported"`
	AuthAlgorithms        algorithms `json:"token_endpoint_auth_signing_alg_values_supported"`
	SubjectTypes          []string   `json:"subject_types_supported"`
	IDTokenAlgorithms     algorithms `json:"id_token_signing_alg_values_supported"`
	ResponseModes         []string   `json:"response_modes_supported"`
	SendsIssuer           bool       `json:"authorization_response_iss_parameter_supported"`
	TakesDocuments        bool       `json:"client_id_metadata_document_supported"`
	ProofAlgorithms       []string   `json:"dpop_signing_alg_values_supported"`
	// OpenID discovery takes this for true where it is left out.
	TakesRequestURI bool `json:"request_uri_parameter_supported"`

	RevocationEndpoint   string     `json:"revocation_endpoint"`
	RevocationMethods    []string   `json:"revocation_endpoint_auth_methods_supported"`
	RevocationAlgorithms algorithms `json:"revocation_endpoint_auth_signing_alg_values_supported"`

	// These are the authorization server's.
	RegistrationEndpoint    string     `json:"registration_endpoint,omitempty"`
	DelegationsEndpoint     string     `json:"authz_delegations_endpoint,omitempty"`
	IntrospectionEndpoint   string     `json:"introspection_endpoint,omitempty"`
	IntrospectionMethods    []string   `json:"introspection_endpoint_auth_methods_supported,omitempty"`
	IntrospectionAlgorithms algorithms `json:"introspection_endpoint_auth_signing_alg_values_supported,omitempty"`

	// These are the identity provider's. An MCP server's scopes are in its own metadata.
	UserInfoEndpoint string   `json:"userinfo_endpoint,omitempty"`
	Scopes           []string `json:"scopes_supported,omitempty"`
	Claims           []string `json:"claims_supported,omitempty"`

	// The ID-JAG draft, §7.
	GrantProfiles      []string `json:"authorization_grant_profiles_supported,omitempty"`
	ChainingTokenTypes []string `json:"identity_chaining_requested_token_types_supported,omitempty"`
}

// Mount adds an issuer's documents, at their paths below a tenant.
func Mount(e *echo.Echo, issuer *oauth.Issuer, now func() time.Time) {
	role := issuer.Role()
	for _, path := range WellKnownPaths() {
		publish(e, string(role)+path, func(ctx context.Context, t *tenant.Tenant) (document, error) {
			return describe(t, issuer, latestCatalog(ctx, t)), nil
		})
	}
	if role == tenant.AuthorizationServer {
		publish(e, DecisionPointPath, func(_ context.Context, t *tenant.Tenant) (decisionPoint, error) {
			return decisionPoint{
				t.URL,
				t.URL + wire.EvaluationPath,
				t.URL + wire.EvaluationsPath,
				t.URL + wire.OutcomesPath,
			}, nil
		})
	}
	publish(e, string(role)+tenant.KeysPath, func(ctx context.Context, t *tenant.Tenant) (jose.JSONWebKeySet, error) {
		return keySet(ctx, t, role, now())
	})
}

// keySet fails while the database does: the keys in memory may have been retired.
func keySet(ctx context.Context, t *tenant.Tenant, role tenant.Role, now time.Time) (jose.JSONWebKeySet, error) {
	needsRSA := latestCatalog(ctx, t).NeedsRSA()
	ctx, cancel := context.WithTimeout(ctx, keySetTimeout)
	defer cancel()
	rings, err := t.Keys.Current(ctx)
	if err == nil && needsRSA && rings.RSA == nil {
		rings, err = t.Keys.WithRSA(ctx, now)
	}
	if err != nil {
		return jose.JSONWebKeySet{}, err
	}
	set := role.Ring(rings).Public()
	if role == tenant.AuthorizationServer && rings.RSA != nil {
		set.Keys = slices.Concat(set.Keys, rings.RSA.Public().Keys)
	}
	return set, nil
}

func publish[T any](e *echo.Echo, path string, content func(context.Context, *tenant.Tenant) (T, error)) {
	e.Match([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, path, func(c echo.Context) error {
		ctx := c.Request().Context()
		body, err := content(ctx, tenant.From(ctx))
		if err != nil {
			return c.NoContent(http.StatusServiceUnavailable)
		}
		c.Response().Header().Set(echo.HeaderCacheControl, "public, max-age=300")
		return c.JSON(http.StatusOK, body)
	}, oauth.AnyOrigin(http.MethodGet))
}

// latestCatalog lets discovery and keys outlast the database. Nothing is decided on it.
func latestCatalog(ctx context.Context, t *tenant.Tenant) *catalog.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if current, err := t.Catalog.Current(ctx); err == nil {
		return current
	}
	return t.Catalog.Cached()
}

func describe(t *tenant.Tenant, issuer *oauth.Issuer, current *catalog.Snapshot) document {
	url := t.Issuer(issuer.Role())
	d := document{
		Issuer:                url,
		AuthorizationEndpoint: url + tenant.AuthorizePath,
		TokenEndpoint:         url + tenant.TokenPath,
		DeviceEndpoint:        url + tenant.DeviceAuthorizationPath,
		KeysURI:               url + tenant.KeysPath,
		ResponseTypes:         []string{"code"},
		ResponseModes:         []string{"query"},
		CodeChallengeMethods:  []string{"S256"},
		SendsIssuer:           true,
		TakesDocuments:        true,
		ProofAlgorithms:       dpop.Algorithms(),
		GrantTypes:            issuer.GrantTypes(),
		AuthMethods:           oauth.AuthMethods(),
		AuthAlgorithms:        trust.Algorithms(),
		RevocationEndpoint:    url + tenant.RevokePath,
		RevocationMethods:     oauth.AuthMethods(),
		RevocationAlgorithms:  trust.Algorithms(),
		SubjectTypes:          []string{"public"},
		IDTokenAlgorithms:     algorithms{keys.Algorithm},
	}
	if issuer.Role() == tenant.IdentityProvider {
		d.UserInfoEndpoint, d.Scopes = url+tenant.UserInfoPath, policy.OpenIDScopes()
		d.Claims = []string{"sub", "email", "email_verified", "auth_time"}
		d.ChainingTokenTypes = []string{wire.TokenTypeIDJAG}
		return d
	}
	d.IntrospectionEndpoint = url + tenant.IntrospectPath
	d.IntrospectionAlgorithms = trust.Algorithms()
	d.IntrospectionMethods = slices.DeleteFunc(oauth.AuthMethods(), func(method string) bool {
		return method == wire.AuthNone
	})
	d.GrantProfiles = []string{idJAGProfile}
	d.DelegationsEndpoint = url + tenant.DelegationsPath
	if current.NeedsRSA() { // Those who federate with OpenID read this.
		d.IDTokenAlgorithms = append(d.IDTokenAlgorithms, jose.RS256)
	}
	if *current.Settings().DynamicRegistration {
		d.RegistrationEndpoint = url + tenant.RegisterPath
	}
	return d
}
