package oauth_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestRevokingAnyOfAGrantsRefreshTokensEndsAllOfIt(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		other, unrelated := w.Replica(), signIn(w.WithSignIn(), "cli")
		for which := range 2 {
			first := signIn(w, "cli")
			both := []wire.TokenResponse{first, w.Refresh("cli", first.RefreshToken).Granted()}
			for range 2 {
				w.Revoke("cli", both[which].RefreshToken, "token_type_hint", "access_token").Is(http.StatusOK)
			}
			for _, tokens := range both {
				other.Refresh("cli", tokens.RefreshToken).RefusedWith(unknownHandle)
				other.Introspect(tokens.AccessToken).Inactive()
				other.Exchange(tokens.AccessToken).RefusedWith(badRequest("has been ended"))
			}
		}
		other.Refresh("cli", unrelated.RefreshToken).Granted()
	})
}

func TestRevokingAnAccessTokenEndsOnlyThatToken(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	tokens := signIn(w, "ide")
	for client, token := range map[string]string{
		"ide":     tokens.AccessToken,
		"editor":  w.AccessTokenFor(ana),
		"nightly": w.ClientCredentials("nightly").Granted().AccessToken,
	} {
		w.Introspect(token).Active()
		for range 2 {
			w.Revoke(client, token, "token_type_hint", "refresh_token").Is(http.StatusOK)
		}
		w.Introspect(token).Inactive()
		w.Exchange(token).RefusedWith(badRequest("has been revoked"))
	}
	w.Introspect(w.Refresh("ide", tokens.RefreshToken).Granted().AccessToken).Active()
}

func TestARevokedTokenNoLongerOpensTheAdminAPI(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		token := w.ClientCredentials("ops", "resource", w.Issuer+"/admin/api").Granted().AccessToken
		other := w.Replica()
		list := func() testbed.Answer {
			return other.Send(http.MethodGet, "/admin/api/v1/servers", "", "Authorization", "Bearer "+token)
		}
		list().OK()
		w.Revoke("ops", token).Is(http.StatusOK)
		list().Is(http.StatusUnauthorized, "has been revoked")
		other.Admin(http.MethodGet, "/servers", "").OK()
	})
}

func TestOnlyItsClientRevokesAToken(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	tokens := signIn(w, "ide")
	for _, token := range []string{tokens.AccessToken, tokens.RefreshToken} {
		w.Revoke("cli", token).RefusedWith(badGrant("issued to another client"))
		w.Revoke("tickets-server", token).RefusedWith(badGrant("issued to another client"))
		w.Revoke("ide", token, "client_secret", "").RefusedWith(badClient(wrongCredentials))
		w.Post("/revoke", testbed.Form("token", token)).RefusedWith(badClient("names no client"))
	}
	w.Introspect(tokens.AccessToken).Active()
}

func TestRevokingWhatIsNoLiveTokenIsNoError(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	tokens := signIn(w, "ide")
	w.Clock.Advance(10 * time.Minute)
	for _, token := range []string{"text", tokens.AccessToken, tokens.RefreshToken + "A"} {
		w.Revoke("ide", token).Is(http.StatusOK)
	}
	w.Refresh("ide", tokens.RefreshToken).Granted()
}

func TestARevocationThatRacesWithRefreshesLeavesNothingAlive(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		other, token := w.Replica(), signIn(w.WithSignIn(), "cli").RefreshToken
		answered, refused := testbed.RaceRequests(
			12,
			[]*testbed.World{w, w, other},
			func(at *testbed.World) testbed.Answer {
				if at == other {
					return at.Revoke("cli", token)
				}
				return at.Refresh("cli", token)
			},
		)
		for _, answer := range refused {
			answer.Refused(wire.InvalidGrant, "")
		}
		for _, answer := range answered {
			if answer.Body != "" {
				w.Introspect(answer.Granted().AccessToken).Inactive()
				w.Refresh("cli", answer.Granted().RefreshToken).RefusedWith(unknownHandle)
			}
		}
		w.Refresh("cli", token).RefusedWith(unknownHandle)
	})
}

func TestMalformedRequestsAboutAToken(t *testing.T) {
	w := testbed.New(t)
	for _, endpoint := range []string{"/revoke", "/idp/revoke", "/introspect"} {
		w.Send(http.MethodGet, endpoint, "").Is(http.StatusMethodNotAllowed, "Use POST")
		w.PostAs("tickets-server", endpoint).RefusedWith(badRequest("token parameter is missing"))
		w.PostAs("tickets-server", endpoint+"?token=x").RefusedWith(badRequest("never in the URL"))
	}
}

func TestWebPagesMayRevokeAndReadUserInfoButNotIntrospect(t *testing.T) {
	w := testbed.New(t)
	for endpoint, want := range map[string]string{
		"/revoke":       "*",
		"/idp/revoke":   "*",
		"/idp/userinfo": "*",
		"/introspect":   "",
		"/authorize":    "",
	} {
		got := w.Send(
			http.MethodOptions,
			endpoint,
			"",
			"Origin",
			"https://inspector.example",
			"Access-Control-Request-Method",
			"POST",
		).Header
		if got.Get("Access-Control-Allow-Origin") != want ||
			strings.Contains(got.Get("Access-Control-Allow-Credentials"), "true") {
			t.Errorf("%s has the headers %v, want the origin %q and no credentials", endpoint, got, want)
		}
	}
}
