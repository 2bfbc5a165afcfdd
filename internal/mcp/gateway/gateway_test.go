package gateway

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/testidp"
)

// unreached is for URLs that get no request, since no test here sends a token.
const unreached = "http://127.0.0.1:1"

func gatewayOf(issuer string, resources ...string) (*Gateway, error) {
	var routes []Route
	for _, resource := range resources {
		routes = append(routes, Route{Issuer: issuer, Resource: resource, Backend: unreached, TokenFile: "token"})
	}
	return New(routes, slog.New(slog.DiscardHandler))
}

func get(t *testing.T, g *Gateway, target string) *httptest.ResponseRecorder {
	t.Helper()
	answer := httptest.NewRecorder()
	g.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
	return answer
}

func TestRequestsGoByPathAndThenByHost(t *testing.T) {
	g, err := gatewayOf(
		unreached,
		"https://a.example/mcp",
		"https://b.example/mcp",
		"https://a.example/only",
		"https://c.example",
	)
	if err != nil {
		t.Fatal(err)
	}
	const metadata = "/.well-known/oauth-protected-resource"
	for target, want := range map[string]string{
		"http://a.example/mcp":     "https://a.example" + metadata + "/mcp",
		"http://B.example:443/mcp": "https://b.example" + metadata + "/mcp",
		"http://rewritten/only":    "https://a.example" + metadata + "/only",
		"http://a.example/only/":   "https://a.example" + metadata + "/only",
		"http://c.example/":        "https://c.example" + metadata,
	} {
		if got := get(t, g, target).Header().Get("WWW-Authenticate"); !strings.Contains(got, `"`+want+`"`) {
			t.Errorf("%s: got the challenge %q, want %s", target, got, want)
		}
	}
	got := get(t, g, "http://b.example"+metadata+"/mcp").Body.String()
	if !strings.Contains(got, `"https://b.example/mcp"`) {
		t.Errorf("got the metadata %s", got)
	}
	for _, path := range []string{
		"/mcp", "/only//", "/only/below", "//only", "/x/../only", "/%6Fnly", "/Only", metadata + "/other",
	} {
		if got := get(t, g, "http://other.example"+path).Code; got != http.StatusNotFound {
			t.Errorf("%s: got %d, want 404", path, got)
		}
	}
}

func TestRoutesThatCannotBeToldApartAreRefused(t *testing.T) {
	for _, second := range []string{
		"https://A.example:443/mcp", "https://a.example/mcp?other", "https://a.example/readyz",
	} {
		_, err := gatewayOf(unreached, "https://a.example/mcp", second)
		if err == nil || !strings.HasPrefix(err.Error(), "route 2: ") {
			t.Errorf("%s: got %v", second, err)
		}
	}
}

func TestAGatewayIsReadyOnceItHasReachedItsIssuer(t *testing.T) {
	issuer := testidp.New(t, new(testidp.Clock))
	issuer.Put("/.well-known/oauth-authorization-server", testidp.Claims{
		"issuer":         issuer.Issuer,
		"jwks_uri":       issuer.Issuer + testidp.KeysPath,
		"token_endpoint": issuer.Issuer + "/token",
	})
	g, err := gatewayOf(issuer.Issuer, "https://a.example/mcp")
	if err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		up   bool
		want int
	}{{false, http.StatusServiceUnavailable}, {true, http.StatusOK}, {false, http.StatusOK}} {
		issuer.Down.Store(!step.up)
		ready := get(t, g, readyPath).Code
		healthy := get(t, g, healthPath).Code
		if ready != step.want || healthy != http.StatusOK {
			t.Errorf("step %d: got %d for readiness and %d for health", i, ready, healthy)
		}
	}
}
