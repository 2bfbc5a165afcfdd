package doctor_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/authz/authz/internal/mcp/doctor"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/test/testbed"
)

// intranet resolves every name to a private address, and dials only loopback.
type intranet struct{ t *testing.T }

func (intranet) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
}

func (n intranet) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.0.0.1:") {
		n.t.Errorf("%s was dialled", address)
		return nil, errors.New("not loopback")
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func check(t *testing.T, url, issuer string) (doctor.Steps, string) {
	t.Helper()
	steps, err := doctor.Check(
		t.Context(),
		doctor.Request{URL: url, Issuer: issuer, Network: fetch.Options{Resolver: intranet{t}, Dialer: intranet{t}}},
	)
	var text strings.Builder
	if err = errors.Join(err, steps.Print(&text)); err != nil {
		t.Fatal(err)
	}
	return steps, text.String()
}

func TestGuardAndAuthzPassEveryStep(t *testing.T) {
	w := testbed.New(t)
	live := w.MCPServer(testbed.MCPOptions{Guarded: true})
	if steps, text := check(t, live.URL, w.Issuer); len(steps) != 11 || steps.Count(doctor.Passed) != len(steps) {
		t.Error(text)
	}
	for url, want := range map[string]string{
		live.URL:                              "does not name the issuer",
		w.MCPServer(testbed.MCPOptions{}).URL: "not 401, so clients do not sign in",
	} {
		steps, text := check(t, url, w.Issuer+"/")
		if steps.Count(doctor.Failed) == 0 || !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

// A sound chain, by path. "@" stands for the site's origin.
var sound = map[string]string{
	"/mcp": `Bearer resource_metadata="@/.well-known/oauth-protected-resource/mcp"`,
	"/.well-known/oauth-protected-resource/mcp": `{"resource": "@/mcp", ` +
		`"authorization_servers": ["@/as"], "scopes_supported": ["read"]}`,
	"/named": `{"resource": "@/mcp", "authorization_servers": ["@/as"], "scopes_supported": ["read"]}`,
	"/as/.well-known/openid-configuration": `{"issuer": "@/as", "authorization_endpoint": "@/authorize",
		"token_endpoint": "@/token", "jwks_uri": "@/keys",
		"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported": true, "token_endpoint_auth_methods_supported": ["none"]}`,
	"/keys": `{"keys": [{"kty": "new"}, ` +
		`{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}`,
}

func TestEachFaultIsNamed(t *testing.T) {
	for _, c := range []struct {
		from, to string
		outcome  doctor.Outcome
		says     string
	}{
		{"Bearer", "Basic", doctor.Failed, "no Bearer challenge"},
		{"Bearer", "DPoP", doctor.Warning, "only DPoP"},
		{"resource_metadata", "realm", doctor.Warning, "must guess"},
		{`="@/.well-known/oauth-protected-resource/mcp`, `="@/gone`, doctor.Failed, "it answered 404"},
		{`="@/.well-known/oauth-protected-resource/mcp`, `="@/named`, doctor.Passed, "also at the well-known"},
		{`"@/mcp"`, `"@/mcp/\u001b[2J\u202e"`, doctor.Failed, `/mcp/\x1b[2J\u202e", which is not the URL`},
		{`["read"]`, `[]`, doctor.Warning, "no scopes"},
		{"Bearer", `Bearer scope="other",`, doctor.Warning, "leaves out 1 of its scopes"},
		{`["@/as"]`, `[]`, doctor.Failed, "no authorization server"},
		{`["@/as"]`, `["@/as/"]`, doctor.Failed, "and the MCP server names"},
		{`["@/as"]`, `["http://as.example"]`, doctor.Failed, "not an issuer identifier"},
		{`["@/as"]`, `["https://as.example"]`, doctor.Failed, "10.0.0.7 is not public"},
		{"@/token", "http://as.example/token", doctor.Failed, "code flow over https"},
		{"S256", "plain", doctor.Failed, "PKCE"},
		{"authorization_response_iss", "other", doctor.Warning, "RFC 9207"},
		{"client_id_metadata", "other", doctor.Warning, "neither metadata documents"},
		{`["none"]`, `[]`, doctor.Warning, "not from public clients"},
		{"jwks_uri", "other", doctor.Warning, "no jwks_uri"},
		{`"OKP"`, `"new"`, doctor.Failed, "no signing key"},
		{`"new"`, `"oct", "k": "c2VjcmV0"`, doctor.Failed, "gives away"},
	} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			text := strings.ReplaceAll(strings.ReplaceAll(sound[r.URL.Path], c.from, c.to), "@", "http://"+r.Host)
			switch {
			case text == "":
				http.NotFound(w, r)
			case r.URL.Path == "/mcp":
				w.Header().Set("WWW-Authenticate", text)
				w.WriteHeader(http.StatusUnauthorized)
			default:
				_, _ = strings.NewReader(text).WriteTo(w)
			}
		}))
		steps, text := check(t, site.URL+"/mcp", "")
		site.Close()
		named := false
		for _, step := range steps {
			if step.Outcome == c.outcome && strings.Contains(step.Finding, c.says) {
				named = true
			} else if step.Outcome != doctor.Passed {
				t.Errorf("with %s for %s there is also %+v", c.to, c.from, step)
			}
		}
		if !named || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
			t.Errorf("with %s for %s it says:\n%q", c.to, c.from, text)
		}
	}
}
