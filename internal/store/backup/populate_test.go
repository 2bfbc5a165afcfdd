package backup_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/app"
	"github.com/authz/authz/internal/audit/log"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testdb"
	"github.com/authz/authz/internal/wire"
)

// heldValues are what a world's users held when it stopped. All are throwaway values of the tests.
type heldValues struct {
	MasterKey, Issuer string
	Now               time.Time

	AccessToken, RefreshToken, RevokedToken, WorkloadJWT string
	FilesAPI, FilesToken                                 string
	Suspension, SCIMUser, Receipt                        string
	LogKey, Checkpoint                                   string
}

var ana = testbed.Person("ana", "support")

// populate gives every table a row by using the product, and stops the server. A new table needs a flow here.
func populate(t *testing.T, at store.Location) (app.Storage, heldValues) {
	t.Helper()
	w := testbed.Start(t, at).WithSCIM("")
	k := heldValues{MasterKey: w.Storage.MasterKey, Issuer: w.Issuer}
	// The site answers 404 here, so events stay in the outbox.
	w.Put(
		"/webhooks/chat",
		fmt.Sprintf(
			`{url: %q, secret: "whsec_YSB0ZXN0IGtleSwgbG9uZyBlbm91Z2ggdG8gc2lnbg==", events: [suspension.created]}`,
			w.Site.URL+"/hook",
		),
	)
	k.SCIMUser = w.Push(
		"/Users",
		`{"userName": "ana@example.com", "externalId": "id-of-ana", "active": true, `+
			`"emails": [{"type": "work", "value": "ana@example.com"}]}`,
	)
	w.ProvisionGroup("support", k.SCIMUser)
	w.ClientCredentials("nightly").Granted()
	w.Send(http.MethodGet, "/readyz", "").OK()
	// As a later sweep would. The clock stays, since the gateway's is the system's.
	db := testdb.Open(t, at)
	assert.NoError(t, errors.Join(receipt.RollUp(t.Context(), db, w.Clock.Now().Add(time.Hour)), db.Close()))

	browser := w.Browser(ana)
	useClients(w, browser, &k)
	useUpstreams(w, browser, &k)
	lendAnAccount(w)
	useTools(w)
	govern(w, browser, &k)
	assert.Eventually(t, "the webhook's delivery to fail", func() bool {
		return strings.Contains(w.Admin(http.MethodGet, "/webhooks/chat/status", "").OK().Body, "answered 404")
	})
	k.LogKey = testbed.Decode[log.State](w.Admin(http.MethodGet, "/log", "")).Key
	k.Checkpoint = w.Admin(http.MethodGet, "/log/checkpoint", "").OK().Body
	k.Now = w.Clock.Now()
	w.Stop()

	// With no server running, its receipts stay unsealed.
	_, _, err := app.Operator{Storage: w.Storage}.CreateTenant(t.Context(), "acme")
	assert.NoError(t, err)
	return w.Storage, k
}

func useClients(w *testbed.World, browser *testbed.Browser, k *heldValues) {
	first := browser.Authorize("ide").Confirmed().Redeem()
	tokens := w.Refresh("ide", first.Granted().RefreshToken).Granted()
	k.AccessToken = tokens.AccessToken
	k.RefreshToken = tokens.RefreshToken
	k.Receipt = w.Receipt(first).ID
	k.RevokedToken = w.AccessTokenFor(ana)
	w.Revoke("editor", k.RevokedToken).OK()

	listed := w.Site.Publish("/listed.json")
	w.Put("/clients/"+url.PathEscape(listed), "{grants: [authorization_code, refresh_token]}")
	browser.Authorize(listed).Confirmed().Code()
	browser.Authorize(w.Site.Publish("/unlisted.json")).Is(http.StatusForbidden)
	w.Register(
		testbed.Claims{"redirect_uris": []string{"http://localhost/callback"}, "token_endpoint_auth_method": "none"},
	).OK()
	w.Browser(ana).Load(w.Issuer+"/me", nil) // A sign-in that is never finished.
	w.WithDevices().BeginDevice("terminal")
	browser.Open("/device?user_code=BBBBB-BBBBB").Is(http.StatusNotFound)

	k.WorkloadJWT = w.Cluster("triage").Token("triage")
	w.Put("/rules/triage", `{effect: allow, who: ["workload:triage"], servers: [tickets], scopes: [tickets.read]}`)
}

func useUpstreams(w *testbed.World, browser *testbed.Browser, k *heldValues) {
	files := w.Accounts("files", catalog.PlainAccounts)
	browser.Load(files.Begin(browser, w.Exchange(k.AccessToken, "resource", files.API).ConnectionLink()), nil).OK()
	k.FilesAPI, k.FilesToken = files.API, w.Exchange(k.AccessToken, "resource", files.API).Granted().AccessToken

	// Another company's MCP server, at which authz registers.
	site := w.Site.URL
	for path, document := range map[string]testbed.Claims{
		"/.well-known/oauth-protected-resource/mcp": {
			"resource":              site + "/mcp",
			"authorization_servers": []string{site},
		},
		"/.well-known/oauth-authorization-server": {
			"issuer":                           site,
			"authorization_endpoint":           site + "/authorize",
			"token_endpoint":                   site + "/token",
			"registration_endpoint":            site + "/register",
			"code_challenge_methods_supported": []string{"S256"},
			"authorization_response_iss_parameter_supported": true,
		},
		"/register": {"client_id": "registered", "client_secret": "its-secret"},
	} {
		w.Site.Serve(site+path, testbed.JSON(document, "Content-Type", "application/json"))
	}
	for name, address := range map[string]string{"partner": site + "/mcp", "gone": w.Provider.Issuer + "/mcp"} {
		w.Put(
			"/upstreams/"+name,
			fmt.Sprintf(
				"{kind: account, provider: mcp, url: %q, access: [{server: tickets, scopes: {read: tickets.read}}]}",
				address,
			),
		)
		link := w.Exchange(k.AccessToken, "resource", address).ConnectionLink()
		browser.Submit(browser.Follow(browser.Load(link, nil)), `name="decision"`, "decision", "allow")
	}
}

func lendAnAccount(w *testbed.World) {
	w.Put("/admins/owner", `who: ["client:ops", "user:olga@example.com"]`)
	// The loan lasts while she has a role, and the owners change later.
	w.Put("/admins/approver", `who: ["client:approver", "user:olga@example.com"]`)
	w.CompanyServer("pages", testbed.CompanyOptions{}).SetUpAccounts(w.Browser(testbed.Person("olga")), "lend", "true")
}

func useTools(w *testbed.World) {
	backend := w.MCPServer(testbed.MCPOptions{})
	notes := w.Govern(guard.Backend{URL: backend.URL}, `tools: [
		{name: summarize, risk: read, scope: notes.read, rate: 3/m},
		{name: comment, risk: write, scope: notes.write, idempotency_key: id},
		{name: purge, risk: destructive, scope: notes.write}]`)
	token := notes.Token(ana)
	notes.Call(token, "summarize", `{"text": "hello"}`).Ran()
	notes.Call(token, "comment", `{"id": "a", "text": "hello"}`).Ran()
	notes.Call(token, "purge", `{"text": "hello"}`).Stopped(wire.ApprovalRequired)
	one, forAll := w.OneAddress(), w.RedeemForAll(ana).Granted().AccessToken
	session := one.Post(forAll, `{"jsonrpc": "2.0", "id": 1, "method": "initialize"}`).Header.Get("Mcp-Session-Id")
	const cancellation = `{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}}`
	one.Post(forAll, cancellation, "Mcp-Session-Id", session).Is(http.StatusAccepted)
	w.Put("/servers/drafts", fmt.Sprintf("{url: %q, scopes: [drafts.read]}", backend.URL))
	w.Admin(http.MethodPost, "/servers/drafts/inspect", "").OK()
}

func govern(w *testbed.World, browser *testbed.Browser, k *heldValues) {
	browser.Submit(
		browser.Open("/me/ask"),
		"Send request",
		"url",
		"https://maps.example.com/mcp",
		"reason",
		"Für die Routen 🗺",
	).OK()
	w.WithTwoPeople()
	w.Admin(http.MethodPost, "/servers/payroll/approve", "").Is(http.StatusAccepted)
	k.Suspension = testbed.Decode[struct{ ID string }](
		w.Admin(http.MethodPost, "/suspensions", `{"target": "client:nightly", "reason": "Its secret leaked."}`),
	).ID
}
