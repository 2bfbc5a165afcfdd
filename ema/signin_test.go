package ema_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	asIDToken      = wire.TokenTypeIDToken
	asRefreshToken = wire.TokenTypeRefreshToken
)

func signIn(w *testbed.World, person claims, client string) wire.TokenResponse {
	return w.Browser(person).AuthorizeAtIDP(client).Confirmed().Redeem().Granted()
}

// subjectTokens are those of a sign-in that buy an ID-JAG, by type.
func subjectTokens(tokens wire.TokenResponse) map[string]string {
	return map[string]string{asIDToken: tokens.IDToken, asRefreshToken: tokens.RefreshToken}
}

func TestOneSignInAtIDPOpensEveryServerThatThePersonMayUse(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", `{refresh_grace: 0s}`)
	for _, client := range []string{"ide", "cli"} {
		tokens := signIn(w, ana, client)
		id := w.Claims(wire.TypIDToken, tokens.IDToken)
		for tokenType, token := range subjectTokens(tokens) {
			for resource, scope := range map[string]string{
				testbed.Tickets: "tickets.read",
				testbed.Wiki:    "wiki.read wiki.write",
			} {
				answer := w.RequestIDJAGAs(client, tokenType, token, "resource", resource)
				redeemed := w.RedeemAs(client, answer.Gives(scope).AccessToken)
				got := w.Issued(redeemed)
				if got.Subject != id.Subject || got.GrantID != id.GrantID || got.Audience != resource ||
					got.ClientID != client {
					t.Errorf(
						"%s with its %s got %+v, want a token for %s from the grant of %+v",
						client,
						tokenType,
						got,
						resource,
						id,
					)
				}
				bodies := answer.Body + redeemed.Body
				if strings.Contains(bodies, "refresh_token") || strings.Contains(bodies, "id_token") {
					t.Errorf("the answers have more than one token each: %s", bodies)
				}
			}
		}
		w.RefreshAtIDP(client, tokens.RefreshToken).Granted()
	}
}

func TestThePolicyIsAskedAboutEachIDJAGOfASignIn(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	for tokenType, token := range subjectTokens(signIn(w, outsider, "ide")) {
		w.RequestIDJAGAs("ide", tokenType, token).
			Refused(wire.AccessDenied, wire.NotPermitted, "No rule lets cy@example.com")
	}
	for tokenType, token := range subjectTokens(signIn(w, contractor, "ide")) {
		w.RequestIDJAGAs("ide", tokenType, token, "scope", allOfTickets).Gives("tickets.read")
		w.RequestIDJAGAs("ide", tokenType, token, "resource", testbed.Payroll).
			Refused(wire.InvalidTarget, wire.ServerNotApproved)
	}
}

func TestASignInsTokensAreNotInterchangeable(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme")).WithSignIn()
	b := w.Browser(ana)
	tokens, forServer := signIn(w, ana, "ide"), b.Authorize("ide").Redeem().Granted()
	others, atAcme := signIn(w, ana, "cli"), signIn(w.Tenant("acme").WithSignIn(), ana, "ide")
	idJAG := w.RequestIDJAGAs("ide", asIDToken, tokens.IDToken).Granted().AccessToken
	forged := testbed.NewKey(t).
		Sign(wire.TypIDToken, claims{"iss": w.Issuer + "/idp", "aud": "ide", "exp": w.Clock.Unix(time.Hour)})
	unknown, otherKind := badGrant("was not issued here"), badGrant("typ of another kind")
	for _, test := range []struct {
		name, tokenType, token string
		want                   refusal
	}{
		{"the access token as an ID token", asIDToken, tokens.AccessToken, otherKind},
		{"an ID-JAG as an ID token", asIDToken, idJAG, otherKind},
		{"the refresh token as an ID token", asIDToken, tokens.RefreshToken, badGrant("not a signed JWT")},
		{
			"the access token as itself",
			wire.TokenTypeAccessToken,
			tokens.AccessToken,
			badRequest("subject_token_type must be"),
		},
		{"the ID token as a refresh token", asRefreshToken, tokens.IDToken, unknown},
		{"a code as a refresh token", asRefreshToken, b.AuthorizeAtIDP("ide").Code(), unknown},
		{"one server's refresh token", asRefreshToken, forServer.RefreshToken, unknown},
		{"another client's ID token", asIDToken, others.IDToken, badGrant("issued to another client")},
		{"another client's refresh token", asRefreshToken, others.RefreshToken, badGrant("issued to another client")},
		{"another tenant's ID token", asIDToken, atAcme.IDToken, badGrant("not the issuer of any")},
		{"another tenant's refresh token", asRefreshToken, atAcme.RefreshToken, unknown},
		{"another key's ID token", asIDToken, forged, badGrant("not issued here")},
	} {
		t.Run(
			test.name,
			func(t *testing.T) { w.For(t).RequestIDJAGAs("ide", test.tokenType, test.token).RefusedWith(test.want) },
		)
	}
	for _, token := range []string{tokens.IDToken, tokens.AccessToken} {
		w.RedeemAs("ide", token).RefusedWith(badGrant("typ is not"))
		w.Exchange(token).Refused(wire.InvalidRequest, "")
	}
	w.RedeemAs("cli", idJAG).RefusedWith(badGrant("as its client_id"))
}

func TestEndingASignInEndsAllThatDescendsFromIt(t *testing.T) {
	type signedIn struct {
		browser *testbed.Browser
		flow    *testbed.Flow
		wire.TokenResponse
	}
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", `{refresh_grace: 0s}`)
	unrelated := signIn(w, contractor, "ide")
	for name, end := range map[string]func(*testbed.World, signedIn){
		"by revocation": func(w *testbed.World, s signedIn) {
			w.PostAs("ide", "/idp/revoke", "token", s.RefreshToken).OK()
		},
		"by the person": func(_ *testbed.World, s signedIn) {
			s.browser.Submit(s.browser.Open("/me"), `name="client"`).OK()
		},
		"by reuse of its code": func(_ *testbed.World, s signedIn) {
			s.flow.Redeem().RefusedWith(badGrant("used before"))
		},
		"by reuse of a refresh token for an ID-JAG": func(w *testbed.World, s signedIn) {
			w.RefreshAtIDP("ide", s.RefreshToken).Granted()
			w.RequestIDJAGAs("ide", asRefreshToken, s.RefreshToken).RefusedWith(badGrant("used before"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := w.For(t)
			s := signedIn{browser: w.Browser(ana)}
			s.flow = s.browser.AuthorizeAtIDP("ide")
			s.TokenResponse = s.flow.Redeem().Granted()
			var idJAGs, accessTokens []string
			for tokenType, token := range subjectTokens(s.TokenResponse) {
				idJAG := func() string { return w.RequestIDJAGAs("ide", tokenType, token).Granted().AccessToken }
				idJAGs = append(idJAGs, idJAG())
				accessTokens = append(accessTokens, w.RedeemAs("ide", idJAG()).Granted().AccessToken)
			}

			end(w, s)
			for tokenType, token := range subjectTokens(s.TokenResponse) {
				w.RequestIDJAGAs("ide", tokenType, token).RefusedWith(badGrant("been ended"))
			}
			for n, token := range accessTokens {
				w.RedeemAs("ide", idJAGs[n]).RefusedWith(badGrant("been ended"))
				w.Introspect(token).Inactive()
				w.Exchange(token).RefusedWith(badRequest("been ended"))
			}
			w.UserInfo(s.AccessToken).Is(http.StatusUnauthorized, "been ended")
			w.RequestIDJAGAs("ide", asIDToken, unrelated.IDToken).Granted()
		})
	}
}

func TestNothingOutlivesTheTokenOfASignInThatBoughtIt(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", `{refresh_lifetime: 90m}`)
	w.Put(
		"/servers/tickets",
		`{url: "`+testbed.Tickets+`", approved: true, scopes: [tickets.read, tickets.write], token_lifetime: 2h}`,
	)
	tokens := signIn(w, ana, "ide")
	w.Clock.Advance(59 * time.Minute)
	for tokenType, left := range map[string]int64{asIDToken: 60, asRefreshToken: 31 * 60} {
		idJAG := w.RequestIDJAGAs("ide", tokenType, subjectTokens(tokens)[tokenType]).Granted().AccessToken
		if got := w.RedeemAs("ide", idJAG).Granted().ExpiresIn; got != left {
			t.Errorf("the token from the %s lasts %d s, want %d", tokenType, got, left)
		}
	}
	w.Clock.Advance(time.Minute)
	w.RequestIDJAGAs("ide", asIDToken, tokens.IDToken).RefusedWith(badGrant("has expired"))
	w.Clock.Advance(30 * time.Minute)
	w.RequestIDJAGAs("ide", asRefreshToken, tokens.RefreshToken).RefusedWith(badGrant("refresh_lifetime"))
}

func TestOnlyAnIDJAGThatIsGrantedKeepsItsRefreshTokenFromIdling(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", `{refresh_idle: 1h}`)
	token := signIn(w, ana, "cli").RefreshToken
	for range 2 {
		w.Clock.Advance(59 * time.Minute)
		w.RequestIDJAGAs("cli", asRefreshToken, token).Granted()
	}
	w.Clock.Advance(59 * time.Minute)
	w.RequestIDJAGAs("cli", asRefreshToken, token, "resource", testbed.Payroll).
		Refused(wire.InvalidTarget, wire.ServerNotApproved)
	w.Clock.Advance(time.Minute)
	w.RequestIDJAGAs("cli", asRefreshToken, token).RefusedWith(badGrant("refresh_idle"))
}
