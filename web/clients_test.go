package web_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

const claudeCode = "https://claude.ai/oauth/claude-code-client-metadata"

func TestAWaitingClientIsApprovedWithOneClick(t *testing.T) {
	w := withStaff(testbed.New(t))
	id, b := w.Site.Publish("/agent.json"), w.Browser(olivia)
	queue(w, id)
	page := reads(t, b.Open("/admin/clients"), "Waiting for review", "Example Agent", id,
		"Opened in the browser of ada@example.com", "http://localhost/callback", "public client")
	lacks(t, reads(t, b.Submit(page, id, "verdict", "approve"), "You approved client "+id, "As its document says").
		Answer, "Waiting for review")
	w.Browser(ada).Authorize(id).Decide("allow").Redeem().Granted()
	b.Submit(page, id, "verdict", "approve").Is(http.StatusNotFound, "decided already")
}

func TestADismissedClientStaysOut(t *testing.T) {
	w := withStaff(testbed.New(t))
	id, b := register(w, "Claude Code", testbed.CLICallback), w.Browser(olivia)
	queue(w, id)
	page := reads(t, b.Open("/admin/clients"), "It registered itself")
	lacks(t, page.Answer, "The published ID")
	reads(t, b.Submit(page, id, "verdict", "dismiss"), "You dismissed the review of "+id)
	w.Browser(ada).Authorize(id).Is(http.StatusForbidden, "This app is not approved")
	lacks(t, b.Open("/admin/clients").OK(), "Waiting for review")
}

// changeDocument republishes an approved client's document, and has the server see it.
func changeDocument(w *testbed.World, path string, change claims) {
	id := w.Site.Publish(path, change)
	w.Clock.Advance(time.Hour)
	w.Browser(ada).Authorize(id)
}

func TestAChangedDocumentIsShownAgainstWhatIsInForce(t *testing.T) {
	w := withOwners(testbed.New(t))
	id, b := w.Site.Publish("/agent.json"), w.Browser(owen)
	queue(w, id)
	b.Submit(b.Open("/admin/clients"), id, "verdict", "approve").OK()

	changeDocument(w, "/agent.json", claims{
		"token_endpoint_auth_method": "private_key_jwt",
		"jwks_uri":                   w.Site.URL + "/keys",
	})
	stale := reads(t, b.Open("/admin/clients"), "Its document has changed",
		"Signs with the keys at "+w.Site.URL+"/keys New", "In force: None")
	changeDocument(w, "/agent.json", claims{"redirect_uris": []string{agentCallback}})
	b.Submit(stale, id, "verdict", "approve").Is(http.StatusConflict, "Look at the client again")
	w.Browser(ada).Authorize(id, "redirect_uri", agentCallback).Is(http.StatusBadRequest)

	page := reads(t, b.Open("/admin/clients"), agentCallback+" New", "http://localhost/callback Removed")
	reads(t, w.Browser(olivia).Open("/admin/clients"), "An owner can approve it")
	reads(t, b.Submit(page, id, "verdict", "approve"), "You approved a change to the document of "+id)
	w.Browser(ada).Authorize(id, "redirect_uri", agentCallback).Decide("allow").Code()
}

func TestEachKnownClientCanBeApprovedOnce(t *testing.T) {
	w := withStaff(testbed.New(t))
	b := w.Browser(olivia)
	page := b.Open("/admin/clients")
	for _, id := range []string{
		claudeCode, "https://claude.ai/oauth/mcp-oauth-client-metadata",
		"https://claude.ai/oauth/mcp-oauth-client-metadata/confidential_client",
		"https://chatgpt.com/oauth/client.json", "https://chatgpt.com/oauth/codex/client.json",
		"https://chatgpt.com/oauth/*/client.json",
		"https://vscode.dev/oauth/client-metadata.json", "https://github.com/copilot/cli/client-metadata.json",
		"https://cursor.com/oauth/mcp-client.json",
		"https://zed.dev/oauth/client-metadata.json", "https://goose-docs.ai/oauth/client-metadata.json",
		"app:opencode", "app:gemini-cli", "app:mcporter", "app:mcpc", "app:mcp-remote", "app:mcp-inspector",
		"authz-connect",
	} {
		page = reads(t, b.Submit(page, `value="`+id+`"`, "client", id), "You added client "+id)
	}
	lacks(t, page.Answer, "Known clients")
	lacks(t, b.Post("/admin/clients/add-known", testbed.Form("client", claudeCode)).OK(), `role="status"`)
	b.Post("/admin/clients/add-known", testbed.Form("client", "https://other.example/client.json")).
		Is(http.StatusBadRequest)
}

func TestAuthzConnectGetsTheDeviceGrantOnlyIfAnOwnerTicksIt(t *testing.T) {
	const button, entry = `value="authz-connect"`, "/clients/authz-connect"
	w := withStaff(testbed.New(t))
	w.Put("/admins/owner", `{who: ["client:ops", "user:ada@example.com"]}`)
	owner, approver := w.Browser(ada), w.Browser(olivia)

	page := reads(t, approver.Open("/admin/clients"), "An owner can also allow")
	lacks(t, page.Answer, `name="device"`)
	approver.Submit(page, button, "client", "authz-connect", "device", "true").Is(http.StatusForbidden)
	reads(t, approver.Submit(page, button, "client", "authz-connect"), "You added client authz-connect")
	added := w.Admin(http.MethodGet, entry, "").OK().Body
	assert.Contains(t, added, `["authorization_code","refresh_token","id_jag"]`, `"require_dpop":true`)
	w.Admin(http.MethodDelete, entry, "")

	page = owner.Open("/admin/clients")
	assert.Contains(t, page.Body, `<input type="checkbox" name="device" value="true" form="approve-ours">`)
	owner.Submit(page, button, "client", "authz-connect", "device", "true").OK()
	assert.Contains(t, w.Admin(http.MethodGet, entry, "").OK().Body, `"device_code"`)

	owner.Post("/admin/clients/add-known", testbed.Form("client", claudeCode, "device", "true")).OK()
	assert.Lacks(t, w.Admin(http.MethodGet, "/clients/"+url.PathEscape(claudeCode), "").OK().Body, "device_code")
}

func TestAnAuditorSeesTheQueueAndCannotDecide(t *testing.T) {
	w := withStaff(testbed.New(t))
	id, b := w.Site.Publish("/agent.json"), w.Browser(audrey)
	queue(w, id)
	lacks(t, b.Open("/admin/clients").Is(http.StatusOK, "Waiting for review", id), `action="/admin/clients/`)
	approvers := w.Browser(olivia).Open("/admin/clients")
	for _, verdict := range []string{"approve", "dismiss"} {
		b.Submit(approvers, id, "verdict", verdict).Is(http.StatusForbidden, "you are an auditor")
	}
	b.Submit(approvers, claudeCode, "client", claudeCode).Is(http.StatusForbidden, "you are an auditor")
	b.Open("/admin/clients").Is(http.StatusOK, "Waiting for review")
}

func TestClientsAreSearchedByNameAndID(t *testing.T) {
	o := signIn(t, testbed.New(t).WithSignIn())
	lacks(t, o.get("/clients?q=example+ide").Is(http.StatusOK, "Example IDE", "client?id=ide"), "Example CLI")
	lacks(t, o.get("/clients?q=NIGHT").Is(http.StatusOK, "nightly"), "Example IDE")
	o.get("/clients?q=nothing").Is(http.StatusOK, "No client matches")
}
