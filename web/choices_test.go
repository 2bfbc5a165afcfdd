package web_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

const (
	ticketsOn  = "Turn off tickets"
	ticketsOff = "Turn on tickets"
	fullList   = "Your apps get every tool"
	shortList  = "Your apps get the short list"
)

func sendChoice(b *testbed.Browser, params ...string) testbed.Page {
	return b.Post("/me/choices", testbed.Form(params...))
}

func TestAPersonsPageLeadsWithTheOneAddress(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/servers/authz", `{url: "https://offline.example/mcp", approved: true}`)
	w.Put("/rules/offline", `{effect: allow, who: ["user:*"], servers: [authz], scopes: ["*"]}`)
	page := reads(t, w.Browser(ada).Open("/me?app=codex"),
		"2 servers turned on", "2 servers still need their own lines", "authz Needs its own line",
		string(fleet.Offline), "chat Needs its own line", string(fleet.OtherIssuer), ticketsOn)
	assert.Lacks(t, words(page.Body), "Turn off chat", "Turn off authz", "tickets Needs its own line")
	assert.DeepEqual(t, "the first lines", setUpLines(page)[:2], []string{
		"codex mcp add authz --url " + w.Issuer + "/mcp", "codex mcp add authz-2 --url https://offline.example/mcp",
	})

	// The one address has nothing for someone whose only server it leaves out.
	lacks(t, w.Browser(testbed.Person("lin")).Open("/me").OK(), w.Issuer+"/mcp", "short list")
}

func TestAServerWithAnAppStillNeedsItsOwnLine(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		notes, backend := govern(withStaff(w), withAnyTexts)
		b, approver := w.Browser(ada), w.Browser(olivia)
		needsItsOwn := func(when string, want bool) {
			t.Helper()
			page := words(reads(t, b.Open("/me"), "Turn off notes").Body)
			assert.Equal(t, "on the page, "+when, strings.Contains(page, string(fleet.Extensions)), want)
			file := w.Admin(http.MethodGet, "/fleet/vscode?address=mixed", "").OK().Body
			assert.Equal(t, "in the file, "+when, strings.Contains(file, notes.URL), want)
		}
		inspectNotes(w)
		needsItsOwn("before a tool names a page", false)
		reword(w, backend, "Sorts a note.", "Our plan.", "ui://notes/search")
		needsItsOwn("while that waits for review", false)
		approver.Submit(approver.Open(notesTexts+"?q=search"), "Accept the change").OK()
		needsItsOwn("once it is accepted", true)
		notes.Set(`tools: [{name: comment, risk: write, scope: notes.write}]`)
		needsItsOwn("once the tool is not approved", false)
	})
}

func TestAPersonsChoicesAreTheirOwnAndHoldOnEveryReplica(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.WithSignIn().Put("/servers/tickets", `{url: "`+testbed.Tickets+`", client: tickets-server, `+
			`scopes: [tickets.read, tickets.write], token_lifetime: 1m}`)
		replica, b := w.Replica(), w.Browser(ada)
		// A token for the one address lasts as long as the briefest server that it reaches.
		reachesTickets := func() bool {
			one := w.Issuer + "/mcp"
			flow := b.Authorize("ide", "resource", one, "scope", "mcp")
			return flow.RedeemAt(replica, "resource", one).Granted().ExpiresIn <= 60
		}
		assert.Equal(t, "reaches tickets at first", reachesTickets(), true)

		reads(t, sendChoice(b, "off", "tickets"), ticketsOff, "Turn off wiki", "1 server turned on", fullList)
		assert.Equal(t, "reaches tickets while it is off", reachesTickets(), false)
		b.Authorize("ide").Redeem().Granted() // Its own address is not affected.
		reads(t, sendChoice(b, "list", "short"), ticketsOff, shortList)
		reads(t, sendChoice(b, "off", "wiki"), ticketsOff, "Turn on wiki", shortList, w.Issuer+"/mcp")
		reads(t, w.Browser(testbed.Person("lin", "support")).Open("/me"), ticketsOn, fullList)

		reads(t, sendChoice(b, "on", "tickets"), ticketsOn, "Turn on wiki", shortList)
		assert.Equal(t, "reaches tickets again", reachesTickets(), true)
		reads(t, sendChoice(b, "list", "full"), fullList)
	})
}

func TestChoicesThatAreMadeAtOnceAreAllKept(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.WithSignIn()
		var browsers []*testbed.Browser
		for range 3 {
			b := w.Browser(ada)
			b.Open("/me").OK()
			browsers = append(browsers, b)
		}
		var sending sync.WaitGroup
		for i, form := range [][]string{{"off", "tickets"}, {"off", "wiki"}, {"list", "short"}} {
			sending.Go(func() { sendChoice(browsers[i], form...) })
		}
		sending.Wait()
		reads(t, browsers[0].Open("/me"), ticketsOff, "Turn on wiki", shortList)
	})
}

func TestAChoiceThatIsNotThePersonsOrNotAChoiceChangesNothing(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	b := w.Browser(ada)
	b.Open("/me").OK()
	sendChoice(b, "list", "short")
	b.Post("/me/choices", testbed.Form("off", "tickets"), "Origin", "https://other.example").Is(http.StatusForbidden)
	for _, form := range [][]string{{"list", "other"}, {"off", markup}, {"on", "payroll"}, {"app", markup}} {
		page := reads(t, sendChoice(b, form...), ticketsOn, shortList)
		lacks(t, page.Answer, "payroll")
		assert.Equal(t, "the query", page.URL.RawQuery, "")
	}
}

func TestInABrowserAPersonTurnsAServerOffAndShortensTheirList(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	w.Put("/settings", "public_registry: true")
	b := signInAs(t, w, ada, "/me?app=codex")
	b.Follow(`[name=off][value=tickets]`)
	b.Shows("#servers", "Off at the one address")
	b.Follow(`[name=list]`)
	b.Shows("#one-address", shortList, "codex mcp add authz")
	b.Check("me-choices", "Your access")

	b = signInAs(t, w, audrey, "/admin/fleet")
	b.Check("fleet-one-address", "Export")
	b.Open(w.Issuer + "/admin/servers")
	b.Check("servers-one-address", "Servers")
	b.Open(w.Issuer + "/admin/servers/tickets")
	b.Check("server-one-address", "tickets")
}
