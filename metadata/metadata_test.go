package metadata_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

type document struct {
	Issuer                string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	KeysURI               string   `json:"jwks_uri"`
	ResponseTypes         []string `json:"response_types_supported"`
	CodeChallengeMethods  []string `json:"code_challenge_methods_supported"`
	GrantTypes            []string `json:"grant_types_supported"`
	AuthMethods           []string `json:"token_endpoint_auth_methods_supported"`
	AuthAlgorithms        []string `json:"token_endpoint_auth_signing_alg_values_supported"`
	SubjectTypes          []string `json:"subject_types_supported"`
	IDTokenAlgorithms     []string `json:"id_token_signing_alg_values_supported"`
	GrantProfiles         []string `json:"authorization_grant_profiles_supported"`
	ChainingTokenTypes    []string `json:"identity_chaining_requested_token_types_supported"`
}

const (
	rfc8414   = "/.well-known/oauth-authorization-server"
	discovery = "/.well-known/openid-configuration"
)

var issuerPaths = []string{"", "/idp", "/t/acme", "/t/acme/idp"}

func get(w *testbed.World, path string) testbed.Answer { return w.Send(http.MethodGet, path, "") }

func TestEachIssuerIsDescribedAtAllFourURLs(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme"))
	for _, issuer := range issuerPaths {
		for _, path := range []string{rfc8414 + issuer, discovery + issuer, issuer + rfc8414, issuer + discovery} {
			t.Run(path, func(t *testing.T) {
				w := w.For(t)
				d := testbed.Decode[document](get(w, path))
				if d.Issuer != w.Issuer+issuer {
					t.Fatalf("the issuer is %s, want %s", d.Issuer, w.Issuer+issuer)
				}
				below := func(endpoint string) string { return issuer + strings.TrimPrefix(endpoint, d.Issuer) }
				get(w, below(d.KeysURI)).Is(http.StatusOK, `"keys"`)
				get(w, below(d.AuthorizationEndpoint)).Is(http.StatusBadRequest, "must have one client_id")
				w.Post(below(d.TokenEndpoint), nil).Refused(wire.InvalidRequest, "", "grant_type")
			})
		}
	}
}

func TestDocumentsSayWhatEachRoleDoes(t *testing.T) {
	w := testbed.New(t)
	server, idp := testbed.Decode[document](get(w, rfc8414)), testbed.Decode[document](get(w, "/idp"+discovery))
	expect := func(member string, got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%s are %q, want %q", member, got, want)
		}
	}
	expect(
		"the server's grant types",
		server.GrantTypes,
		wire.GrantClientCredentials,
		wire.GrantJWTBearer,
		wire.GrantJWTDPoP,
		wire.GrantTokenExchange,
		wire.GrantAuthorizationCode,
		wire.GrantRefreshToken,
		wire.GrantDeviceCode,
	)
	expect("the server's profiles", server.GrantProfiles, "urn:ietf:params:oauth:grant-profile:id-jag")
	expect("the server's chaining types", server.ChainingTokenTypes)
	expect(
		"/idp's grant types",
		idp.GrantTypes,
		wire.GrantTokenExchange,
		wire.GrantAuthorizationCode,
		wire.GrantRefreshToken,
		wire.GrantDeviceCode,
	)
	expect("/idp's profiles", idp.GrantProfiles)
	expect("/idp's chaining types", idp.ChainingTokenTypes, wire.TokenTypeIDJAG)

	for _, d := range []document{server, idp} {
		expect("response types", d.ResponseTypes, "code")
		expect("challenge methods", d.CodeChallengeMethods, "S256")
		expect("subject types", d.SubjectTypes, "public")
		expect("ID token algorithms", d.IDTokenAlgorithms, "ES256")
		expect(
			"authentication methods",
			d.AuthMethods,
			"client_secret_basic",
			"client_secret_post",
			"private_key_jwt",
			"none",
		)
		if !slices.Contains(d.AuthAlgorithms, "RS256") || slices.Contains(d.AuthAlgorithms, "none") {
			t.Errorf("assertion algorithms are %q, want RS256 and never none", d.AuthAlgorithms)
		}
	}
}

func TestDocumentsNameWhatBrowserClientsLookFor(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme"))
	for _, issuer := range issuerPaths {
		url := w.Issuer + issuer
		want := map[string]any{
			"client_id_metadata_document_supported":          true,
			"authorization_response_iss_parameter_supported": true,
			"request_uri_parameter_supported":                false,
			"revocation_endpoint":                            url + "/revoke",
			"device_authorization_endpoint":                  url + "/device_authorization",
			"registration_endpoint":                          url + "/register",
			"introspection_endpoint":                         url + "/introspect",
			"userinfo_endpoint":                              nil,
			"scopes_supported":                               nil, // Codex would ask for them all.
		}
		if strings.HasSuffix(issuer, "/idp") {
			want["registration_endpoint"], want["introspection_endpoint"], want["userinfo_endpoint"] = nil, nil, url+
				"/userinfo"
			delete(want, "scopes_supported")
		}
		answer := get(w, rfc8414+issuer)
		got := testbed.Decode[map[string]any](answer)
		for member, value := range want {
			if got[member] != value {
				t.Errorf("%q: %s is %v, want %v", issuer, member, got[member], value)
			}
		}
		if strings.Contains(answer.Body, "null") || strings.Contains(answer.Body, `""`) {
			t.Errorf("%q has an empty member: %s", issuer, answer.Body)
		}
	}
}

func TestTheIssuerDoesNotComeFromTheRequest(t *testing.T) {
	w := testbed.New(t)
	answer := w.Replica().
		Send(http.MethodGet, rfc8414, "", "X-Forwarded-Host", "other.example", "X-Forwarded-Proto", "https")
	if d := testbed.Decode[document](answer); d.Issuer != w.Issuer || d.TokenEndpoint != w.Issuer+"/token" {
		t.Errorf("got %+v, want the issuer %s", d, w.Issuer)
	}
}

func TestNoOtherIssuerIsDescribed(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme"))
	for _, issuer := range []string{"/t/nobody", "/t/default", "/t/acm", "/t/ACME", "/idpx", "/idp/idp", "/t/%00"} {
		t.Run(issuer, func(t *testing.T) {
			get(w.For(t), rfc8414+issuer).Is(http.StatusNotFound)
			get(w.For(t), issuer+discovery).Is(http.StatusNotFound)
		})
	}
}

func TestEachIssuerPublishesPublicKeysOfItsOwn(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme"))
	owners := map[string]string{}
	for _, issuer := range issuerPaths {
		keys := testbed.Decode[jose.JSONWebKeySet](get(w, issuer+"/jwks")).Keys
		if len(keys) != 1 {
			t.Fatalf("%q has %d keys, want 1", issuer, len(keys))
		}
		key := keys[0]
		if !key.IsPublic() || key.KeyID == "" || key.Algorithm != "ES256" || key.Use != "sig" {
			t.Errorf("%q publishes %+v, want a public ES256 signing key with a kid", issuer, key)
		}
		if other, shared := owners[key.KeyID]; shared {
			t.Errorf("%q and %q share a key", issuer, other)
		}
		owners[key.KeyID] = issuer
	}
}

func TestWebPagesMayReadWithoutCredentials(t *testing.T) {
	w := testbed.New(t)
	for _, path := range []string{rfc8414, discovery, rfc8414 + "/idp", "/jwks", "/idp/jwks"} {
		for _, method := range []string{http.MethodGet, http.MethodOptions} {
			header := w.Send(
				method,
				path,
				"",
				"Origin",
				"https://inspector.example",
				"Access-Control-Request-Method",
				http.MethodGet,
			).OK().Header
			if header.Get("Access-Control-Allow-Origin") != "*" ||
				header.Get("Access-Control-Allow-Credentials") != "" {
				t.Errorf("%s %s has the headers %v, want any origin and no credentials", method, path, header)
			}
		}
	}
}
