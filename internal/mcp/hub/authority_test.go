package hub_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testidp"
	"github.com/authz/authz/internal/wire"
)

func eachEnforcer(t *testing.T, test func(t *testing.T, s *stage, one *testbed.Governed)) {
	t.Helper()
	for _, enforcer := range []string{"served", "gateway"} {
		t.Run(enforcer, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, enforcer, stateless)
			test(t, s, s.w.OneAddress())
		})
	}
}

func (s *stage) suspend(target string) (lift func()) {
	order := s.w.Admin(http.MethodPost, "/suspensions", fmt.Sprintf(`{"target": %q, "reason": "drill"}`, target)).OK()
	id := testbed.Decode[struct{ ID string }](order).ID
	return func() { s.w.Admin(http.MethodDelete, "/suspensions/"+id, "").OK() }
}

func (s *stage) choose(token string, choices directory.Choices) {
	person := s.w.Claims(wire.TypAccessToken, token).Subject
	assert.NoError(s.t, s.w.Database().Write(s.t.Context(), func(tx *gorm.DB) error {
		return directory.Choose(tx, "default", person, choices)
	}))
}

func TestACallIsDecidedAsAtItsServersOwnAddress(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, func(t *testing.T, s *stage, one *testbed.Governed) {
		token := s.token(ada)
		recorded := s.w.Receipt(one.Call(token, "notes__edit", `{}`).Ran().Answer)
		assert.Equal(t, "the receipt", recorded.Server+" "+recorded.Agent+" "+recorded.Call.Name, "notes editor edit")
		s.notes.Call(s.notes.Token(ada), "edit", `{}`).Ran()
		one.Call(token, "notes__edit", `{}`).Stopped(wire.RateLimited)

		waiting := one.Call(token, "notes__purge", `{}`).Stopped(wire.ApprovalRequired)
		atOwn := s.notes.Call(s.notes.Token(ada), "purge", `{}`).Stopped(wire.ApprovalRequired)
		assert.Equal(t, "the approval", atOwn.URL, waiting.URL)

		denied := one.Call(s.token(cy), "notes__purge", `{}`)
		denied.OK()
		assert.NotEqual(t, "the reason", denied.Result.Meta.Refusal.Reason, "")
		one.Call(s.token(testbed.Person("eve", "sales")), "notes__echo", `{}`).Stopped(wire.NotPermitted, "No rule")
		assert.Equal(t, "the calls that ran", s.calls.Load(), 2)
	})
}

func TestOneServersRefusalLeavesTheTokenAndARefreshDoesNotUndoIt(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, func(t *testing.T, s *stage, one *testbed.Governed) {
		w := s.w.WithSignIn()
		signIn := func() wire.TokenResponse {
			return w.Browser(ada).Authorize("ide", "resource", one.URL, "scope", "").Confirmed().Redeem().Gives("mcp")
		}
		first := signIn()
		one.Call(first.AccessToken, "notes__echo", `{}`).Ran()
		lift := s.suspend("server:notes")
		one.Call(first.AccessToken, "notes__echo", `{}`).Stopped(wire.Suspended)
		lift()
		refreshed := w.Refresh("ide", first.RefreshToken).Granted()
		one.Call(refreshed.AccessToken, "notes__echo", `{}`).Stopped(wire.NotPermitted, "does not take this sign-in")
		w.Refresh("ide", refreshed.RefreshToken, "resource", s.notes.URL).Is(http.StatusBadRequest, "invalid_target")

		again := signIn()
		one.Call(again.AccessToken, "notes__echo", `{}`).Ran()
		w.Revoke("ide", again.AccessToken).OK()
		refused := one.Call(again.AccessToken, "notes__echo", `{}`).Is(http.StatusUnauthorized)
		assert.Contains(t, refused.Header.Get("WWW-Authenticate"), `oauth-protected-resource/mcp"`)
		assert.Equal(t, "the calls that ran", s.calls.Load(), 2)
	})
}

func TestOnlyWhatWasIssuedForTheOneAddressBuysItsToken(t *testing.T) {
	t.Parallel()
	w := testbed.New(t).WithSignIn()
	one := w.Issuer + "/mcp"
	ask := func(claims testbed.Claims) testbed.Answer { return w.Redeem(w.IDJAG(ada, claims), "resource", one) }
	ask(testbed.Claims{"resource": nil, "scope": nil}).Gives("mcp")
	ask(testbed.Claims{"resource": nil, "scope": "tickets.read"}).Is(http.StatusBadRequest, "lacks the scope mcp")
	ask(testbed.Claims{"scope": "mcp"}).Is(http.StatusBadRequest, "invalid_target")
	ask(testbed.Claims{"resource": []string{one, testbed.Tickets}, "scope": "mcp"}).Is(http.StatusBadRequest)
	w.Redeem(w.IDJAG(ada, testbed.Claims{"resource": one, "scope": nil}), "resource", testbed.Tickets).
		Is(http.StatusBadRequest, "invalid_target")
	forTickets := w.Browser(ada).Authorize("ide").Confirmed().Redeem().Granted()
	w.Refresh("ide", forTickets.RefreshToken, "resource", one).Is(http.StatusBadRequest, "invalid_target")

	own := w.RequestIDJAG(w.IDToken(ada), "resource", one, "scope", "mcp").Granted().AccessToken
	token := w.Redeem(own).Gives("mcp").AccessToken
	w.Exchange(token).Is(http.StatusBadRequest)
	w.Introspect(token).Inactive()

	w.Put("/settings", "{unknown_clients: consent}")
	w.Browser(ada).Authorize(w.Site.Publish("/unlisted.json"), "resource", one, "scope", "mcp").
		Is(http.StatusForbidden)
}

func TestItLastsNoLongerThanAnyServersOwnTokens(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", stateless)
	earlier := s.w.RedeemForAll(ada).Granted()
	assert.Equal(t, "the lifetime", earlier.ExpiresIn, 600)
	s.notes.Lifetime = "1m"
	s.notes.Set(contracts)
	assert.Equal(t, "the lifetime", s.w.RedeemForAll(ada).Granted().ExpiresIn, 60)
	s.w.OneAddress().Call(earlier.AccessToken, "notes__echo", `{}`).Ran()
	s.w.Clock.Advance(61 * time.Second)
	s.w.OneAddress().Call(earlier.AccessToken, "notes__echo", `{}`).Is(http.StatusUnauthorized)
}

func TestItIsDelegatedOnlyAsOneServerWithNamedScopes(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", stateless)
	w := s.w
	cluster := w.Cluster("helper")
	w.Put("/clients/editor", fmt.Sprintf(
		`{secret: %q, grants: [id_jag, token_exchange], may_delegate_to: ["workload:helper"]}`,
		testbed.Secret("editor"),
	))
	token := s.token(cy)
	w.Delegate("editor", token, "helper").Is(http.StatusBadRequest, "invalid_target")
	w.Delegate("editor", token, "helper", "resource", w.Issuer+"/mcp", "scope", "mcp").Is(http.StatusBadRequest)
	w.Delegate("editor", token, "helper", "resource", s.notes.URL).Is(http.StatusBadRequest, "invalid_scope")
	w.Delegate("editor", token, "helper", "resource", s.notes.URL, "scope", "notes.write").Is(http.StatusBadRequest)
	handle := w.Delegate(
		"editor",
		token,
		"helper",
		"resource",
		s.notes.URL,
		"scope",
		"notes.read",
	).Granted().AccessToken
	w.Take(handle, cluster.Token("helper"), "resource", w.Issuer+"/mcp").Is(http.StatusBadRequest)
	taken := w.Take(handle, cluster.Token("helper")).Gives("notes.read").AccessToken
	s.notes.Call(taken, "echo", `{}`).Ran()
	w.OneAddress().Call(taken, "notes__echo", `{}`).Is(http.StatusUnauthorized)
	w.Revoke("editor", token).OK()
	s.notes.Call(taken, "echo", `{}`).Is(http.StatusUnauthorized)
}

func TestAKeyBindingHoldsAllTheWay(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, func(t *testing.T, s *stage, one *testbed.Governed) {
		s.notes.Set(contracts + ", require_dpop: true")
		one.Call(s.token(ada), "notes__echo", `{}`).OK()
		assert.Equal(t, "the calls that ran", s.calls.Load(), 0)

		key := testidp.NewKey(t)
		token := s.w.Holding(key).RedeemForAll(ada).BoundTo(key).AccessToken
		const body = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "notes__echo"}}`
		proved := []string{
			"Content-Type", "application/json",
			"Authorization", "DPoP " + token,
			"DPoP", s.w.ProofWith(key, http.MethodPost, "/mcp", token),
		}
		one.Post(token, body).Is(http.StatusUnauthorized)
		s.w.Send(http.MethodPost, "/mcp", body, proved...).Is(http.StatusOK, "ran echo")
		s.w.Send(http.MethodPost, "/mcp", body, proved...).Is(http.StatusUnauthorized, "has been used")
		assert.Equal(t, "the calls that ran", s.calls.Load(), 1)
	})
}

func TestAServerThatVerifiesOfflineIsSentNoCall(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", stateless)
	site := httptest.NewUnstartedServer(nil)
	url := "http://" + site.Listener.Addr().String() + "/mcp"
	site.Config.Handler = assert.Must(
		guard.New(guard.Config{Issuer: s.w.Issuer, Resource: url, Offline: true}),
	).Protect(
		s,
	)
	site.Start()
	t.Cleanup(site.Close)
	s.w.Put("/rules/lone", `{effect: allow, who: ["group:support"], servers: [notes], scopes: ["*"]}`)
	phrases := map[string]string{"": "not at the one address", "client: wiki-server,": "does not ask"}
	for client, phrase := range phrases {
		s.w.Put("/servers/notes", fmt.Sprintf(`{url: %q, %s approved: true, scopes: [notes.read, notes.write], %s}`,
			url, client, contracts))
		assert.Contains(t, s.w.OneAddress().Call(s.token(ada), "notes__echo", `{}`).Body, phrase, url)
	}
	assert.Equal(t, "the calls that ran", s.calls.Load(), 0)
}

func TestAPersonTurnsAServerOffOrChoosesTheEntryList(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, func(t *testing.T, s *stage, one *testbed.Governed) {
		s.w.Admin(http.MethodPost, "/servers/notes/inspect", "").OK()
		token := s.token(cy)
		session := s.connect(token, withSessions, nil)
		s.choose(token, directory.Choices{EntryList: true})
		assert.DeepEqual(t, "the tools", toolNames(t, session), []string{"search_tools", "call_tool"})
		found := call(t, session, "search_tools", map[string]any{"query": "Does the echo, or purge", "limit": 1})
		assert.Contains(t, found, "notes__echo", "inputSchema")
		assert.Lacks(t, call(t, session, "search_tools", map[string]any{"query": "purge"}), "notes__purge")
		wrapped := map[string]any{"name": "notes__echo", "arguments": map[string]any{"region": "eu"}}
		assert.Equal(t, "the result", call(t, session, "call_tool", wrapped), `ran echo {"region":"eu"}`)
		call(t, session, "call_tool", map[string]any{"name": "notes__purge"})
		assert.Contains(t, call(t, session, "call_tool", map[string]any{"name": "call_tool"}), "no such tool")

		s.choose(token, directory.Choices{Off: []string{"notes"}})
		assert.Equal(t, "the tools", len(toolNames(t, session)), 0)
		one.Call(token, "notes__echo", `{}`).Stopped(wire.NotPermitted, "turned server notes off")
		assert.Equal(t, "the calls that ran", s.calls.Load(), 1)
		s.notes.Call(s.notes.Token(ada), "echo", `{}`).Ran()
	})
}
