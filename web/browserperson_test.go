package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testbrowser"
	"github.com/authz/authz/internal/wire"
)

var verifier = oauth2.GenerateVerifier()

func requestURL(w *testbed.World, client, redirect string) string {
	return w.Issuer + "/authorize?" + testbed.Form("response_type", "code", "client_id", client, "redirect_uri",
		redirect, "resource", testbed.Tickets, "scope", "tickets.read tickets.write", "code_challenge",
		oauth2.S256ChallengeFromVerifier(verifier), "code_challenge_method", "S256").Encode()
}

func TestInABrowserAnAppIsApprovedAllowedAndEnded(t *testing.T) {
	w := withStaff(testbed.New(t))
	w.Provider.Adopt(testbed.Habits{Person: olivia})
	codes := make(chan string, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("/callback", func(rw http.ResponseWriter, r *http.Request) {
		codes <- r.URL.Query().Get("code")
		fmt.Fprint(rw, "<h1>Connected</h1>")
	})
	app := httptest.NewServer(mux)
	t.Cleanup(app.Close)
	callback := app.URL + "/callback"
	id := w.Site.Publish("/agent.json", claims{"redirect_uris": []string{callback}})
	b := testbrowser.Start(t)

	b.Open(requestURL(w, id, callback))
	b.Shows("h1", "needs an administrator's approval")
	b.Open(w.Issuer + "/admin/clients")
	b.Follow("[value=approve]")
	b.Shows("[role=status]", "You approved client")

	// The redirect after this form leaves our origin, which form-action would stop.
	b.Open(requestURL(w, id, callback))
	b.Follow("[value=allow]")
	b.Shows("h1", "Connected")
	tokens := w.PostAs(id, "/token", "grant_type", wire.GrantAuthorizationCode, "code", <-codes, "code_verifier",
		verifier, "redirect_uri", callback).Granted()

	b.Open(w.Issuer)
	b.Follow(`[action$="/end-client"] button`)
	b.Shows("main", "has been signed out", "No app is signed in as you")
	w.Refresh(id, tokens.RefreshToken).Refused(wire.InvalidGrant, "")

	b.Follow(".account button")
	b.Shows("h1", "You have signed out")
	b.Follow(".provider")
	b.Shows("h1", "Your access")
}

func TestEveryPageOfAPersonFitsEveryScreen(t *testing.T) {
	w := withStaff(testbed.New(t))
	long := strings.Repeat("w", 60)
	longCallback := "https://login.example.com." + long + ".example.net/" + long
	agent := w.Site.Publish("/agent.json", claims{
		"redirect_uris": []string{agentCallback, "http://localhost/callback"},
	})
	hostile := w.Site.Publish("/"+long+".json", claims{
		"client_name":   "Z" + strings.Repeat("\u030d", 8) + markup + " Approved \u202e" + strings.ToUpper(long),
		"redirect_uris": []string{longCallback},
	})
	changed := w.Site.Publish("/notes.json", claims{"client_name": "Example Notes"})
	approver := w.Browser(olivia)
	queue(w, changed)
	approver.Submit(approver.Open("/admin/clients"), changed, "verdict", "approve").OK()
	changeDocument(w, "/notes.json", claims{
		"client_name":   "Example Notes",
		"redirect_uris": []string{"https://notes.example.net/callback"},
	})
	queue(w, hostile, "redirect_uri", longCallback)
	queue(w, register(w, markup+long, testbed.CLICallback))

	b := testbrowser.Start(t)
	visit := func(name, url, heading string) {
		t.Helper()
		b.Open(url)
		b.Check(name, heading)
	}
	w.Provider.Adopt(testbed.Habits{Person: testbed.Person(long), IDToken: claims{"nonce": nil}})
	visit("sign-in-failed", w.Issuer+"/me", "could not be signed in")
	w.Provider.Adopt(testbed.Habits{Person: testbed.Person(long)})
	visit("me-empty", w.Issuer+"/me", "Your access")
	visit("no-role", w.Issuer+"/admin", "do not have access")
	w.Provider.Adopt(testbed.Habits{Person: olivia})
	b.Open(w.Issuer + "/sign-in/corp")
	visit("queued", requestURL(w, agent, agentCallback), "approval")
	visit("bad-request", requestURL(w, "cli", agentCallback), "cannot be used")
	b.Open(w.Issuer + "/admin/clients")
	b.Click(".loosen summary")
	b.Check("clients", "Clients")

	askingPeople(w)
	visit("consent-listed", requestURL(w, "cli", testbed.CLICallback), "Example CLI")
	visit("consent-unlisted", requestURL(w, agent, agentCallback), "Example Agent")
	visit("consent-hostile", requestURL(w, hostile, longCallback), markup)

	approver.Authorize("ide").Redeem().Granted()
	approver.AuthorizeAtIDP("cli").Decide("allow").Redeem().Granted()
	approver.Authorize(hostile, "redirect_uri", longCallback).Decide("allow").Redeem().Granted()
	visit("me", w.Issuer+"/me", "Your access")

	addProvider(t, w, "acquired", "", "preset: okta, email_domains: [acquired.example]")
	addProvider(t, w, "partner", markup+long, "email_domains: [partner.example, "+long+".example]")
	visit("chooser", w.Issuer+"/sign-in", "Sign in")
	visit("console-sign-in", w.Issuer+"/admin/sign-in", "Sign in")
	visit("signed-out", w.Issuer+"/sign-in?signed-out", "signed out")
}
