package account

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/authz/authz/internal/test/assert"
)

func TestMetadataThatCouldMisdirectATokenIsRefused(t *testing.T) {
	const (
		server = resourceMetadataPath + "/mcp"
		own    = "/.well-known/oauth-authorization-server"
		idp    = own + "/idp"
	)
	var documents map[string]map[string]any
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(documents[r.URL.Path])
	}))
	defer site.Close()
	issuerAt := func(id string) map[string]any {
		return map[string]any{
			"issuer":                           id,
			"authorization_endpoint":           id + "/authorize",
			"token_endpoint":                   id + "/token",
			"revocation_endpoint":              id + "/revoke",
			"code_challenge_methods_supported": []string{"S256"},
		}
	}
	account := assert.Must(New(Config{Server: site.URL + "/mcp"}))
	for _, c := range []struct {
		path, member string
		value        any
		refusal      string
	}{
		{server, "resource", site.URL + "/mcp/other", "not the URL that was given"},
		{server, "resource", site.URL, "not the URL that was given"},
		{server, "authorization_servers", nil, "names no issuer"},
		{server, "authorization_servers", []string{"file:///issuer"}, "https://"},
		{own, "issuer", site.URL + "/", "issuer"},
		{own, "token_endpoint", site.URL + "0/token", "which is not at"},
		{idp, "issuer", site.URL, "must be an authz"},
		{idp, "authorization_endpoint", "file:///page", "which is not at"},
		{idp, "device_authorization_endpoint", site.URL + "0/device", "which is not at"},
		{idp, "code_challenge_methods_supported", []string{"plain"}, "S256"},
		{idp, "unknown", true, ""},
	} {
		documents = map[string]map[string]any{
			server: {"resource": site.URL + "/mcp", "authorization_servers": []string{site.URL}},
			own:    issuerAt(site.URL),
			idp:    issuerAt(site.URL + "/idp"),
		}
		documents[c.path][c.member] = c.value
		_, err := account.discover(t.Context())
		assert.ErrorOrNil(t, c.path+" "+c.member, err, c.refusal)
	}

	account.server = &url.URL{Host: "mcp.example.com"} // Only its name is looked at.
	_, err := account.discover(t.Context())
	assert.ErrorContains(t, err, "names an issuer on this one")
}
