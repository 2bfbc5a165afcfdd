package testbed

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/authz/authz/internal/wire"
)

// WithConnect lists `authz connect` with some grants. People must be able to sign in already.
func (w *World) WithConnect(grants string) *World {
	w.tb.Helper()
	entry := fmt.Sprintf("{grants: [%s], redirect_uris: [%q], require_dpop: true}", grants, wire.ConnectRedirect)
	w.Put("/clients/"+wire.ConnectClientID, entry)
	return w
}

// Scripted lists the server "scripted", with the scopes read and write, and returns its URL. The group support may
// read. Its metadata names only that scope, and all else is the handler's, which checks no token unless it wants to.
func (w *World) Scripted(handler http.Handler) string {
	w.tb.Helper()
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	w.tb.Cleanup(site.Close)
	resource := site.URL + "/mcp"
	mux.Handle("/mcp", handler)
	mux.HandleFunc("/.well-known/oauth-protected-resource/mcp", func(out http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(out).Encode(Claims{
			"resource":              resource,
			"authorization_servers": []string{w.Issuer},
			"scopes_supported":      []string{"read"},
		})
	})
	w.Put("/servers/scripted", fmt.Sprintf("{url: %q, approved: true, scopes: [read, write]}", resource))
	w.Put("/rules/scripted", `{effect: allow, who: ["group:support"], servers: [scripted], scopes: [read]}`)
	return resource
}

// AnswerClient opens a client's own authorization request, and returns where the decision sends the browser.
func (b *Browser) AnswerClient(link, decision string) Page {
	b.World.tb.Helper()
	flow := &Flow{Page: b.Follow(b.Load(link, nil)), browser: b}
	if flow.Asks() {
		return b.Submit(flow.Page, `name="decision"`, "decision", decision)
	}
	return flow.Page
}
