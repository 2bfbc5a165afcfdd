package oauth_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

type introspection struct {
	Active    bool   `json:"active"`
	TokenType string `json:"token_type"`
	wire.Claims
}

func TestAServerNeedsNoGrantToIntrospectItsOwnTokens(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/clients/tickets-server", `{secret: (stored)}`)
	for _, token := range []string{
		signIn(w, "cli").AccessToken,
		w.AccessTokenFor(ana),
		w.ClientCredentials("nightly").Granted().AccessToken,
	} {
		answer := w.Introspect(token, "token_type_hint", "refresh_token")
		got := testbed.Decode[introspection](answer)
		want := introspection{true, "Bearer", w.Claims(wire.TypAccessToken, token)}
		if got != want || answer.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("got %+v with %v, want %+v and no-store", got, answer.Header, want)
		}
	}
}

func TestOnlyTheReceiptSaysWhyATokenIsInactive(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme")).WithSignIn()
	expired := w.AccessTokenFor(ana)
	w.Clock.Advance(10 * time.Minute)
	tokens, atIDP, acme := signIn(w, "ide"), w.Browser(ana).AuthorizeAtIDP("ide").Redeem().Granted(), w.Tenant("acme")
	const notItsOwn = "is not the client of a server there"
	for _, test := range []struct{ name, asker, token, says string }{
		{"another server's token", "wiki-server", tokens.AccessToken, notItsOwn},
		{"a client's own token", "ide", tokens.AccessToken, notItsOwn},
		{"an upstream's token", "tickets-server", w.Exchange(tokens.AccessToken).Granted().AccessToken, notItsOwn},
		{
			"a token for the admin API",
			"ops",
			w.ClientCredentials("ops", "resource", w.Issuer+"/admin/api").Granted().AccessToken,
			notItsOwn,
		},
		{"an expired token", "tickets-server", expired, "has expired"},
		{"another tenant's token", "tickets-server", acme.AccessTokenFor(ana), "not issued here"},
		{
			"another key's token",
			"tickets-server",
			testbed.NewKey(t).Sign(wire.TypAccessToken, claims{"iss": w.Issuer, "aud": testbed.Tickets}),
			"not issued here",
		},
		{"an access token from /idp", "tickets-server", atIDP.AccessToken, "not issued here"},
		{"an ID token", "tickets-server", atIDP.IDToken, "The token "},
		{"an ID-JAG", "tickets-server", w.OwnIDJAG(ana), "The token "},
		{"a refresh token", "tickets-server", tokens.RefreshToken, "The token "},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			got := w.Receipt(w.PostAs(test.asker, "/introspect", "token", test.token).Inactive())
			if got.Outcome != "deny" || got.Client != test.asker || !strings.Contains(got.Description, test.says) {
				t.Errorf("the receipt is %+v, want a refusal of %s about %q", got, test.asker, test.says)
			}
		})
	}
}

func TestIntrospectionNeedsAClientsCredentials(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	token := signIn(w, "cli").AccessToken
	w.PostAs("cli", "/introspect", "token", token).RefusedWith(badClient("Only an MCP server's own client"))
	w.Introspect(token, "client_secret", testbed.Secret("wiki-server")).RefusedWith(badClient(wrongCredentials))
	w.Post("/introspect", testbed.Form("token", token)).RefusedWith(badClient("names no client"))
	w.Post("/introspect", testbed.Form("token", token), "Authorization", "Bearer "+token).
		RefusedWith(badClient("one valid Basic"))
	w.PostAs("tickets-server", "/idp/introspect", "token", token).Is(http.StatusNotFound)
}

func TestIntrospectionGivesTheScopesThatStillHold(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	all := signIn(w, "ide").AccessToken
	writes := w.Browser(ana).Authorize("ide", "scope", "tickets.write").Redeem().Granted().AccessToken
	w.Introspect(writes).Is(http.StatusOK, `"scope":"tickets.write"`)

	w.Put("/rules/freeze", `{effect: deny, who: ["user:*"], servers: [tickets], scopes: [tickets.write]}`)
	w.Introspect(all).Is(http.StatusOK, `"scope":"tickets.read"`)
	w.Introspect(writes).Inactive()

	remove(w, "/rules/freeze")
	w.Introspect(all).Is(http.StatusOK, `"scope":"`+allOfTickets+`"`)
}
