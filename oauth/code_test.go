package oauth_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func badGrant(says string) refusal { return refusal{Code: wire.InvalidGrant, Says: says} }

var (
	unknownHandle = badGrant("was not issued here, or its grant has expired or been ended")
	reusedHandle  = badGrant("was used before")
)

func TestACodeBuysAnAccessTokenAndARefreshToken(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	answer := w.Browser(ana).Authorize("ide").Redeem()
	tokens := answer.Granted()
	want := (wire.TokenResponse{
		AccessToken:  tokens.AccessToken,
		TokenType:    "Bearer",
		ExpiresIn:    600,
		Scope:        "tickets.read",
		Resource:     testbed.Tickets,
		RefreshToken: tokens.RefreshToken,
	})
	if tokens != want || tokens.RefreshToken == "" || answer.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("the answer is %+v with %v, want %+v, a refresh token and no-store", tokens, answer.Header, want)
	}
	got := w.Issued(answer)
	if want := (wire.Claims{
		Issuer:   w.Issuer,
		Subject:  w.Issued(w.Redeem(w.IDJAG(ana))).Subject,
		Email:    "ana@example.com",
		Audience: testbed.Tickets,
		ClientID: "ide",
		Scope:    "tickets.read",
		IssuedAt: w.Clock.Unix(0),
		Expiry:   w.Clock.Unix(10 * time.Minute),
		ID:       got.ID,
		GrantID:  got.GrantID,
		GrantVia: "authorization_code",
		Provider: "corp",
	}); got != want {
		t.Errorf("the claims are %+v, want %+v", got, want)
	}
}

func TestOnlyAClientWithTheGrantGetsOrUsesARefreshToken(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	b := w.Browser(ana)
	earlier := b.Authorize("ide").Redeem().Granted()
	putIDE(w, "grants: [authorization_code]")
	if got := b.Authorize("ide", "scope", "offline_access").Redeem().Granted(); got.RefreshToken != "" {
		t.Errorf("got %+v, want no refresh token", got)
	}
	w.Refresh("ide", earlier.RefreshToken).Refused(wire.UnauthorizedClient, "", "Add refresh_token to its grants")
}

func TestScopesAuthorized(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	for _, test := range []struct {
		name                  string
		person                claims
		resource, scope, want string
	}{
		{"none asked for gives the default", ana, testbed.Tickets, "", "tickets.read"},
		{"none asked for and no default gives all", ana, testbed.Wiki, "", "wiki.read wiki.write"},
		{
			"OpenID's alone give the default",
			ana,
			testbed.Tickets,
			"openid profile email offline_access",
			"tickets.read",
		},
		{
			"Codex asks for every advertised one",
			ana,
			testbed.Tickets,
			"openid wiki.read tickets.write tickets.read admin",
			allOfTickets,
		},
		{"a denied one is left out", contractor, testbed.Tickets, allOfTickets, "tickets.read"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			answer := w.Browser(test.person).Authorize("ide", "resource", test.resource, "scope", test.scope).Redeem()
			if answer.Gives(test.want); w.Issued(answer).Scope != test.want {
				t.Errorf("the token has the scope %q, want %q", w.Issued(answer).Scope, test.want)
			}
		})
	}
}

func TestAClientStepsUpByAskingAgainAndNoOtherWay(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	b := w.Browser(ana)
	first := b.Authorize("cli").Decide("allow").Redeem("scope", allOfTickets)
	first.Gives("tickets.read")
	b.Authorize("cli", "scope", allOfTickets).Redeem().Gives(allOfTickets)

	refresh := first.Granted().RefreshToken
	w.Refresh("cli", refresh, "scope", "tickets.write").
		Refused(wire.InvalidScope, wire.NotPermitted, "both the grant's")
	w.Refresh("cli", refresh, "scope", allOfTickets).Gives("tickets.read")
	w.Refresh("cli", refresh).Gives("tickets.read")
}

func TestEachStepReadsTheResourceInAnySpellingOrNone(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	putIDE(w, "grants: [authorization_code, refresh_token], default_server: wiki")
	b := w.Browser(ana)
	for _, test := range []struct{ name, authorize, redeem, refresh, want string }{
		{"a slash on a bare host", testbed.Wiki + "/", testbed.Wiki, testbed.Wiki + "/", testbed.Wiki},
		{
			"upper case",
			"HTTPS://MCP.example.com/tickets",
			"https://mcp.EXAMPLE.com/tickets",
			"Https://mcp.example.com/tickets",
			testbed.Tickets,
		},
		{"only at first, so the grant's and not the default", testbed.Tickets, "", "", testbed.Tickets},
		{"never, so the default", "", "", "", testbed.Wiki},
		{"only later", "", testbed.Wiki, testbed.Wiki, testbed.Wiki},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			redeemed := b.For(t).Authorize("ide", "resource", test.authorize).Redeem("resource", test.redeem)
			for _, answer := range []testbed.Answer{
				redeemed,
				w.Refresh("ide", redeemed.Granted().RefreshToken, "resource", test.refresh),
			} {
				if got := w.Issued(answer).Audience; got != test.want {
					t.Errorf("the audience is %s, want %s", got, test.want)
				}
			}
		})
	}
	with(b, b.Authorize("ide", "resource", testbed.Wiki), "&resource="+testbed.Wiki+"/").
		Redeem().Gives("wiki.read wiki.write")
}

func TestARefusedRedemptionLeavesTheCodeToItsClient(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	b := w.Browser(ana)
	flow, other := b.Authorize("cli").Decide("allow"), b.Authorize("cli")
	code := flow.Code()
	notAuthorized := badTarget("", "not one that the grant names")
	for _, test := range []struct {
		name   string
		params []string
		want   refusal
	}{
		{"no code", []string{"code", ""}, badRequest("code parameter is missing")},
		{"a shortened code", []string{"code", code[:len(code)-1]}, unknownHandle},
		{
			"the code as a refresh token",
			[]string{"grant_type", wire.GrantRefreshToken, "refresh_token", code},
			unknownHandle,
		},
		{"a wrong verifier", []string{"code_verifier", oauth2.GenerateVerifier()}, badGrant("did not match")},
		{"no verifier, after a wrong one", []string{"code_verifier", ""}, badGrant("code verifier must be")},
		{
			"the challenge as the verifier",
			[]string{"code_verifier", flow.Request.Get("code_challenge")},
			badGrant("did not match"),
		},
		{"another code's verifier", []string{"code_verifier", other.Verifier}, badGrant("did not match")},
		{"another port", []string{"redirect_uri", "http://localhost:1/callback"}, badGrant("redirect_uri")},
		{
			"another client",
			[]string{"client_id", "ide", "client_secret", testbed.Secret("ide")},
			badGrant("issued to another client"),
		},
		{"another server that the person may use", []string{"resource", testbed.Wiki}, notAuthorized},
		{"a path below the server", []string{"resource", testbed.Tickets + "/x"}, notAuthorized},
		{"the admin API", []string{"resource", w.Issuer + "/admin/api"}, notAuthorized},
	} {
		t.Run(test.name, func(t *testing.T) { flow.RedeemAt(w.For(t), test.params...).RefusedWith(test.want) })
	}
	flow.Redeem("redirect_uri", "").Granted()
}

func TestAConfidentialClientNeedsBothItsSecretAndItsVerifier(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	flow := w.Browser(ana).Authorize("ide")
	flow.Redeem("client_secret", "").RefusedWith(badClient(wrongCredentials))
	flow.Redeem("code_verifier", "").RefusedWith(badGrant("code verifier"))
	refresh := flow.Redeem().Granted().RefreshToken
	w.Refresh("ide", refresh, "client_secret", "").RefusedWith(badClient(wrongCredentials))
}

func TestACodeLastsTwoMinutes(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	b := w.Browser(ana)
	inTime, late := b.Authorize("ide"), b.Authorize("ide")
	w.Clock.Advance(2*time.Minute - time.Second)
	inTime.Redeem().Granted()
	w.Clock.Advance(time.Second)
	late.Redeem().RefusedWith(badGrant("code has expired"))
}

func TestOnlyItsOwnClientsReuseOfACodeEndsTheGrant(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		b := w.WithSignIn().Browser(ana)
		flow := b.Authorize("cli").Decide("allow")
		tokens, unrelated := flow.Redeem().Granted(), b.Authorize("cli").Redeem().Granted()

		flow.Redeem("code_verifier", oauth2.GenerateVerifier()).RefusedWith(badGrant("did not match"))
		flow.Redeem("client_id", "ide", "client_secret", testbed.Secret("ide")).RefusedWith(badGrant("another client"))
		w.Introspect(tokens.AccessToken).Active()

		w.Clock.Advance(3 * time.Minute)
		flow.Redeem().RefusedWith(reusedHandle)
		w.Introspect(tokens.AccessToken).Inactive()
		w.Exchange(tokens.AccessToken).RefusedWith(badRequest("has been ended"))
		w.Refresh("cli", tokens.RefreshToken).RefusedWith(unknownHandle)
		w.Refresh("cli", unrelated.RefreshToken).Granted()
	})
}

func TestOfRacingRedemptionsOfACodeOneWins(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		b, replicas := w.WithSignIn().Browser(ana), []*testbed.World{w, w.Replica()}
		for range 3 {
			flow := b.Authorize("ide")
			granted, refused := testbed.RaceRequests(
				12,
				replicas,
				func(w *testbed.World) testbed.Answer { return flow.RedeemAt(w) },
			)
			if len(granted) != 1 {
				t.Fatalf("%d requests were granted, want 1", len(granted))
			}
			for _, answer := range refused {
				answer.Refused(wire.InvalidGrant, "")
			}
			w.Introspect(granted[0].Granted().AccessToken).Inactive()
		}
	})
}

func TestCodesAndRefreshTokensWorkOnlyAtTheirOwnIssuer(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme")).WithSignIn()
	acme, b := w.Tenant("acme").WithSignIn(), w.Browser(ana)
	flow, atIDP := b.Authorize("ide"), b.AuthorizeAtIDP("ide")

	flow.RedeemAt(acme).RefusedWith(unknownHandle)
	flow.Redeem("code", atIDP.Code(), "code_verifier", atIDP.Verifier).RefusedWith(unknownHandle)
	atIDP.Redeem("code", flow.Code(), "code_verifier", flow.Verifier).RefusedWith(unknownHandle)

	refresh, refreshAtIDP := flow.Redeem().Granted().RefreshToken, atIDP.Redeem().Granted().RefreshToken
	acme.Refresh("ide", refresh).RefusedWith(unknownHandle)
	w.Refresh("ide", refreshAtIDP).RefusedWith(unknownHandle)
	w.RefreshAtIDP("ide", refresh).RefusedWith(unknownHandle)
	acme.Revoke("ide", refresh).Is(http.StatusOK)
	w.Refresh("ide", refresh).Granted()

	b.World = acme
	b.Authorize("ide", "prompt", "none").Failed(wire.LoginRequired, "must sign in")
	if got := acme.Issued(b.Authorize("ide").Redeem()).Issuer; !strings.HasSuffix(got, "/t/acme") {
		t.Errorf("the other tenant's token is from %s", got)
	}
}
