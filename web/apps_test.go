package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testbrowser"
	"github.com/authz/authz/internal/wire"
)

func countRows(t *testing.T, w *testbed.World, table, where string) (rows int64) {
	t.Helper()
	assert.NoError(t, w.Database().Read(t.Context()).Table(table).Where(where).Count(&rows).Error)
	return rows
}

func TestAnAppIsApprovedByNameOrByPrefix(t *testing.T) {
	w := withStaff(testbed.New(t))
	b := w.Browser(olivia)
	queue(w, register(w, "Terminal", testbed.CLICallback))
	page := reads(t, b.Open("/admin/clients"), "An approval covers every public registration")
	reads(t, b.Submit(page, `value="dismiss"`, "verdict", "approve"),
		"You approved client app:terminal", "Public, and registers itself")
	w.Browser(ada).Authorize(register(w, "Terminal", testbed.CLICallback)).Decide("allow").Code()

	const callback = "http://127.0.0.1:50001/callback"
	queue(w, register(w, "mcporter (one)", callback), "redirect_uri", callback)
	page = reads(t, b.Open("/admin/clients"), "mcporter registers like this, and so can any other program")
	b.Submit(page, `name="name_prefix"`, "name_prefix", "").Is(http.StatusUnprocessableEntity, "is empty")
	page = reads(
		t,
		b.Submit(page, `name="name_prefix"`, "name_prefix", "mcporter ("),
		"You approved client app:mcporter",
	)
	lacks(t, page.Answer, `value="app:mcporter"`)
	w.Browser(ada).Authorize(register(w, "mcporter (two)", callback), "redirect_uri", callback).Decide("allow").Code()
}

func TestAnAppsNameIsLoosenedInItsForm(t *testing.T) {
	w := withStaff(testbed.New(t))
	w.Put("/clients/app:porter", `{registers_as: {name: "porter (one)"},
		redirect_uris: ["http://localhost/callback"], grants: [authorization_code]}`)
	o, later := signIn(t, w), register(w, "porter (two)", testbed.CLICallback)
	w.Browser(ada).Authorize(later).Is(http.StatusForbidden, "has not approved it")

	const path = "/client/edit?id=app:porter"
	form := o.get(path)
	o.send(path, testbed.FilledIn(form, "registers_as.name_prefix", "porter (")).
		Is(http.StatusUnprocessableEntity, "either a name or")
	o.send(path, testbed.FilledIn(form, "registers_as.name", "", "registers_as.name_prefix", "porter (")).
		Is(http.StatusSeeOther)
	w.Browser(ada).Authorize(later).Decide("allow").Code()
	assert.DeepEqual(t, "the reviews", countRows(t, w, "client_reviews", "TRUE"), 0)
}

// These are the registrations that the real programs send.
func TestEachKnownAppCoversItsRegistrations(t *testing.T) {
	w := withStaff(testbed.New(t))
	b := w.Browser(olivia)
	page := b.Open("/admin/clients")
	for _, app := range []struct{ id, name, callback string }{
		{"app:opencode", "OpenCode", "http://127.0.0.1:19876/mcp/oauth/callback"},
		{"app:gemini-cli", "Gemini CLI MCP Client", "http://localhost:38595/oauth/callback"},
		{"app:mcporter", "mcporter (tickets)", "http://127.0.0.1:42269/callback"},
		{"app:mcpc", "mcpc", "http://localhost:8000/callback"},
		{"app:mcp-remote", "MCP CLI Proxy", "http://localhost:14116/oauth/callback"},
		{"app:mcp-inspector", "MCP Inspector", "http://127.0.0.1:6276/oauth/callback"},
	} {
		reads(t, b.Submit(page, `value="`+app.id+`"`, "client", app.id), "You added client "+app.id)
		lacks(t, b.Submit(page, `value="`+app.id+`"`, "client", app.id).OK(), `role="status"`)
		flow := w.Browser(ada).Authorize(register(w, app.name, app.callback), "redirect_uri", app.callback)
		assert.DeepEqual(t, "the client", w.Issued(flow.Decide("allow").Redeem()).ClientID, app.id)
	}
}

func TestANamesakeDoesNotHideAKnownApp(t *testing.T) {
	w := withStaff(testbed.New(t))
	w.Put("/clients/app:opencode",
		`{registers_as: {name: OpenCode}, redirect_uris: ["`+agentCallback+`"], grants: [authorization_code]}`)
	b := w.Browser(olivia)
	added := b.Submit(b.Open("/admin/clients"), `value="app:opencode"`, "client", "app:opencode")
	reads(t, added, "You added client app:opencode-2")
}

func TestAPersonSeesAndEndsAnAppAsOneClient(t *testing.T) {
	w := withStaff(testbed.New(t))
	w.Put("/clients/app:porter", `{name: Porter, registers_as: {name_prefix: porter},
		redirect_uris: ["http://localhost/callback"], grants: [authorization_code, refresh_token]}`)
	b, tokens := w.Browser(ada), map[string]wire.TokenResponse{}
	for _, name := range []string{"porter one", "porter is safe"} {
		id := register(w, name, testbed.CLICallback)
		flow := b.Authorize(id)
		lacks(t, reads(t, flow.Page, "Let Porter use tickets as you?", "It registered itself", "asked each time").
			Answer, name)
		tokens[id] = flow.Decide("allow").Redeem().Granted()
	}
	page := reads(t, b.Open("/me"), "Porter")
	lacks(t, page.Answer, "dcr_")
	reads(t, b.Submit(page, `value="app:porter"`), "No app is signed in as you")
	for _, given := range tokens {
		w.Introspect(given.AccessToken).Inactive()
	}
}

func TestAClientsPageShowsTheSuspensionOfAnAppThatCoversIt(t *testing.T) {
	w := withStaff(testbed.New(t))
	const app = `{registers_as: {%s}, redirect_uris: ["http://localhost/callback"], grants: [authorization_code]}`
	w.Put("/clients/app:any", fmt.Sprintf(app, "name_prefix: Term"))
	w.Put("/clients/app:terminal", fmt.Sprintf(app, "name: Terminal"))
	w.Put("/clients/app:editor", fmt.Sprintf(app, "name: Editor"))
	single := register(w, "Termite", testbed.CLICallback)
	w.Put("/clients/"+single, "{grants: [authorization_code]}")
	w.Admin(http.MethodPost, "/suspensions", `{target: "client:app:any", reason: It leaks}`).OK()

	b := w.Browser(olivia)
	for _, id := range []string{"app:any", "app:terminal", single} {
		reads(t, b.Open("/admin/client?id="+id), "Suspended by", "It leaks")
	}
	lacks(t, b.Open("/admin/client?id=app:editor").OK(), "Suspended by")
}

func TestAskingAfterAReviewRecordsNothing(t *testing.T) {
	w := withStaff(testbed.New(t))
	id, b := register(w, "Terminal", testbed.CLICallback), w.Browser(ada)
	b.Authorize(id).Is(http.StatusForbidden, `data-polls="/authorize/waiting?client_id=`+id)
	receipts, unknown := countRows(t, w, "receipts", "TRUE"), w.Site.Publish("/agent.json")

	b.Open("/authorize/waiting?client_id="+id).Is(http.StatusOK, "in the administrators", "data-polls")
	for _, other := range []string{unknown, "dcr_NONE", "", "\x00"} {
		b.Open("/authorize/waiting?client_id="+url.QueryEscape(other)).Is(http.StatusOK, "was not queued")
	}
	w.Send(http.MethodGet, "/authorize/waiting?client_id="+id, "").Is(http.StatusForbidden, "not signed in")
	assert.DeepEqual(t, "the receipts", countRows(t, w, "receipts", "TRUE"), receipts)
	assert.DeepEqual(t, "the reviews", countRows(t, w, "client_reviews", "TRUE"), 1)
	assert.DeepEqual(t, "the fetches", w.Site.Fetches(unknown), 0)

	askingPeople(w)
	lacks(t, b.Open("/authorize/waiting?client_id="+id).Is(http.StatusOK, "data-follows"), "data-polls")
}

func TestInABrowserTheWaitingPageGoesOnByItself(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	codes := make(chan string, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("/callback", func(rw http.ResponseWriter, r *http.Request) {
		codes <- r.URL.Query().Get("code")
		fmt.Fprint(rw, "<h1>Connected</h1>")
	})
	app := httptest.NewServer(mux)
	t.Cleanup(app.Close)
	callback := app.URL + "/callback"
	id, approver := register(w, "Terminal", callback), w.Browser(olivia)
	approver.Open("/me").OK()
	w.Provider.Adopt(testbed.Habits{Person: ada})
	b := testbrowser.Start(t)

	b.Open(requestURL(w, id, callback))
	b.Shows("main", "needs an administrator's approval", "goes on by itself")
	approver.Submit(approver.Open("/admin/clients"), `value="dismiss"`, "verdict", "dismiss").OK()
	b.WaitFor("#not-queued")
	b.Shows("h1", "This app is not approved")

	w.Put("/clients/app:terminal",
		`{registers_as: {name: Terminal}, redirect_uris: ["`+callback+`"], grants: [authorization_code]}`)
	b.WaitFor("[value=allow]")
	assert.DeepEqual(t, "the receipts of the wait", countRows(t, w, "receipts", "action = 'code.issue'"), 1)
	b.Check("consent-app", "Let Terminal use tickets")
	b.Follow("[value=allow]")
	b.Shows("h1", "Connected")
	w.PostAs(id, "/token", "grant_type", wire.GrantAuthorizationCode, "code", <-codes, "code_verifier", verifier).
		Granted()
}
