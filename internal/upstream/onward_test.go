package upstream_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// serverChain lets tickets reach the wiki, and the wiki reach a search API and tickets.
const serverChain = `
version: 1
upstreams:
  - {name: wiki, kind: jwt, server: wiki,
     access: [{server: tickets, scopes: {wiki.read: tickets.read, wiki.write: tickets.write}}]}
  - {name: tickets, kind: jwt, server: tickets, access: [{server: wiki, scopes: {tickets.read: wiki.read}}]}
  - {name: search, kind: jwt, url: "https://search.example.com", access: [{server: wiki, scopes: {search: wiki.read}}]}
`

const searchAPI = "https://search.example.com"

func exchangeForWiki(w *testbed.World, token string) testbed.Answer {
	return w.Exchange(token, "resource", testbed.Wiki)
}

func exchangeAtWiki(w *testbed.World, token, resource string) testbed.Answer {
	return w.Exchange(token, append(as("wiki-server"), "resource", resource)...)
}

func introspectAtWiki(w *testbed.World, token string) testbed.Answer {
	return w.Introspect(token, as("wiki-server")...)
}

func TestOneServerIsAnothersUpstream(t *testing.T) {
	t.Parallel()
	w := testbed.New(t, serverChain)
	token := w.AccessTokenFor(ana, readOnly)
	w.Clock.Advance(time.Minute)
	answer := exchangeForWiki(w, token)
	onward, got, parent := answer.Gives("wiki.read").AccessToken, w.Issued(answer), w.Claims(wire.TypAccessToken, token)
	want := parent
	want.Audience = testbed.Wiki
	want.Scope = "wiki.read"
	want.ID = got.ID
	want.IssuedAt = w.Clock.Unix(0)
	want.Actor = &wire.Actor{Subject: "client:tickets-server"}
	want.Parents = parent.ID
	want.Through = "tickets"
	assert.DeepEqual(t, "the claims", got, want)
	assert.DeepEqual(t, "the introspection", testbed.Decode[wire.Claims](introspectAtWiki(w, onward).Active()), want)
	w.Introspect(onward).Inactive()

	last := exchangeAtWiki(w, onward, searchAPI)
	assert.DeepEqual(
		t,
		"the actors",
		w.Issued(last).Actor.Chain(),
		[]string{"client:wiki-server", "client:tickets-server"},
	)
	assert.DeepEqual(
		t,
		"the recorded actors",
		w.Receipt(last).Actors,
		[]string{"client:wiki-server", "client:tickets-server"},
	)
	assert.DeepEqual(t, "the end", w.Issued(last).Expiry, w.Clock.Unix(5*time.Minute))

	exchangeAtWiki(w, onward, testbed.Tickets).
		Refused(wire.InvalidTarget, wire.NotPermitted, "came through server tickets")
	exchangeAtWiki(w, onward, testbed.Wiki).Refused(wire.InvalidTarget, wire.NotPermitted, "no access entry")
	exchangeAtWiki(w, w.AccessTokenFor(ana, claims{"resource": testbed.Wiki, "scope": "wiki.read"}), testbed.Tickets).
		Gives("tickets.read")
}

func TestAnOnwardTokenNeedsBothServersRules(t *testing.T) {
	t.Parallel()
	w := testbed.New(t, serverChain)
	exchangeForWiki(w, w.ClientCredentials("nightly").Granted().AccessToken).
		Refused(wire.InvalidRequest, wire.NotPermitted, "No rule lets client:nightly", "on server wiki")
	token := w.AccessTokenFor(ana)
	exchangeForWiki(w, token).Gives("wiki.read wiki.write")
	for _, rule := range []string{
		`who: ["user:*"], servers: [tickets], scopes: [tickets.write]`,
		`who: ["user:*"], servers: [wiki], scopes: [wiki.write]`,
		`who: ["user:*"], clients: [editor], servers: [wiki], scopes: [wiki.write]`,
		`who: ["client:tickets-server"], servers: [wiki], scopes: [wiki.write]`,
	} {
		w.Put("/rules/freeze", "{effect: deny, "+rule+"}")
		if rules := w.Receipt(exchangeForWiki(w, token)).Rules; !slices.Contains(rules, "freeze") {
			t.Errorf("with %s, the receipt names %v", rule, rules)
		}
		exchangeForWiki(w, token).Gives("wiki.read")
		w.Exchange(token, "resource", testbed.Wiki, "scope", "wiki.write").
			Refused(wire.InvalidRequest, wire.DeniedByRule, "Rule freeze")
	}
	w.Admin(http.MethodDelete, "/rules/freeze", "").OK()
	onward := exchangeForWiki(w, token).Granted().AccessToken
	w.Admin(http.MethodPost, "/servers/tickets/withdraw", "").OK()
	introspectAtWiki(w, onward).Inactive()
	exchangeAtWiki(w, onward, searchAPI).Refused(wire.InvalidTarget, wire.ServerNotApproved, "Server tickets")
	w.Admin(http.MethodPost, "/servers/tickets/approve", "").OK()
	w.Put(
		"/servers/wiki",
		`{url: "`+testbed.Wiki+`", approved: false, client: wiki-server, scopes: [wiki.read, wiki.write]}`,
	)
	exchangeForWiki(w, token).Refused(wire.InvalidTarget, wire.ServerNotApproved, "Server wiki")
}

func TestAnOnwardTokenEndsWithWhatItCameFrom(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(w *testbed.World, parent string){
		"its parent is revoked": func(w *testbed.World, parent string) { w.Revoke("editor", parent).OK() },
		"its parent expires":    func(w *testbed.World, _ string) { w.Clock.Advance(9 * time.Minute) },
		"the access entry goes": func(w *testbed.World, _ string) {
			w.Put("/upstreams/wiki", "{kind: jwt, server: wiki}")
		},
		"the upstream is removed": func(w *testbed.World, _ string) {
			w.Admin(http.MethodDelete, "/upstreams/wiki", "").OK()
		},
		"the agent loses its grant type": func(w *testbed.World, _ string) {
			w.Put("/clients/editor", "{secret: (stored), grants: [client_credentials]}")
		},
		"the first server has a new client": func(w *testbed.World, _ string) {
			w.Put(
				"/servers/tickets",
				`{url: "`+testbed.Tickets+`", client: nightly, scopes: [tickets.read, tickets.write]}`,
			)
		},
		"the person is denied at the first server": func(w *testbed.World, _ string) {
			w.Put("/rules/freeze", `{effect: deny, who: ["user:*"], servers: [tickets], scopes: ["*"]}`)
		},
		"the first server's client is denied": func(w *testbed.World, _ string) {
			w.Put("/rules/freeze", `{effect: deny, who: ["client:tickets-server"], servers: ["*"], scopes: ["*"]}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testbed.New(t, serverChain)
			parent := w.AccessTokenFor(ana)
			w.Clock.Advance(time.Minute)
			onward := exchangeForWiki(w, parent).Granted().AccessToken
			introspectAtWiki(w, onward).Active()
			end(w, parent)
			introspectAtWiki(w, onward).Inactive()
			exchangeAtWiki(w, onward, searchAPI).Is(http.StatusBadRequest, string(wire.InvalidRequest))
		})
	}
}

func TestAnOnwardTokenIsBoundToTheFirstServersKey(t *testing.T) {
	t.Parallel()
	w, agentKey, serverKey := testbed.New(t, serverChain), testbed.NewKey(t), testbed.NewKey(t)
	w.Put(
		"/clients/editor",
		`{secret: (stored), grants: [id_jag], idp_client_ids: {corp: editor-at-corp}, require_dpop: true}`,
	)
	w.Put(
		"/servers/tickets",
		`{url: "`+testbed.Tickets+`", client: tickets-server, `+
			`scopes: [tickets.read, tickets.write], require_dpop: true}`,
	)
	token := w.Holding(agentKey).AccessTokenFor(ana)

	// The agent never holds these, so what is required of it does not apply.
	unbound := exchangeForWiki(w, token).BoundTo(nil).AccessToken
	bound := exchangeForWiki(w.Holding(serverKey), token).BoundTo(serverKey).AccessToken
	introspectAtWiki(w, unbound).Active()
	exchangeAtWiki(w, unbound, searchAPI).BoundTo(nil)

	onlyBound := func(says string) {
		t.Helper()
		exchangeForWiki(w, token).Refused(wire.InvalidDPoPProof, "", says)
		exchangeForWiki(w.Holding(serverKey), token).BoundTo(serverKey)
		introspectAtWiki(w, unbound).Inactive()
		exchangeAtWiki(w, unbound, searchAPI).Refused(wire.InvalidRequest, "", "now requires DPoP")
		introspectAtWiki(w, bound).Active().Is(http.StatusOK, serverKey.Thumbprint())
	}
	w.Put("/clients/tickets-server", `{secret: (stored), grants: [token_exchange], require_dpop: true}`)
	onlyBound("Client tickets-server must send")
	w.Put("/clients/tickets-server", `{secret: (stored), grants: [token_exchange]}`)
	w.Put(
		"/servers/wiki",
		`{url: "`+testbed.Wiki+`", client: wiki-server, scopes: [wiki.read, wiki.write], require_dpop: true}`,
	)
	onlyBound("Server wiki takes only")
}
