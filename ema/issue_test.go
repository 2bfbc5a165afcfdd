package ema_test

import (
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

var forChat = []string{"audience", testbed.ChatIssuer, "resource", testbed.Chat}

func TestAnIDTokenBuysAnIDJAGForOurServer(t *testing.T) {
	w := testbed.New(t)
	granted := w.RequestIDJAG(w.IDToken(ana, claims{"exp": w.Clock.Unix(time.Hour)}), "scope", "tickets.write openid").
		Granted()
	want := (wire.TokenResponse{
		AccessToken:     granted.AccessToken,
		TokenType:       "N_A",
		IssuedTokenType: wire.TokenTypeIDJAG,
		ExpiresIn:       300,
		Scope:           "tickets.write",
		Resource:        testbed.Tickets,
	})
	if granted != want {
		t.Errorf("the answer is %+v, want %+v", granted, want)
	}
	got := w.Claims(wire.TypIDJAG, granted.AccessToken)
	if want := (wire.Claims{
		Issuer:      w.Issuer + "/idp",
		Subject:     got.Subject,
		Email:       "ana@example.com",
		Audience:    w.Issuer,
		ClientID:    "editor",
		Resource:    testbed.Tickets,
		Scope:       "tickets.write",
		IssuedAt:    w.Clock.Unix(0),
		Expiry:      w.Clock.Unix(5 * time.Minute),
		ID:          got.ID,
		GrantID:     got.GrantID,
		GrantVia:    "id_token",
		Provider:    "corp",
		GrantExpiry: w.Clock.Unix(time.Hour),
	}); got != want {
		t.Errorf("the claims are %+v, want %+v", got, want)
	}

	token := w.Issued(w.Redeem(granted.AccessToken, "scope", allOfTickets))
	if token.Subject != got.Subject || token.GrantID != got.GrantID || token.Scope != "tickets.write" {
		t.Errorf("the access token is %+v, want the subject, grant and scope of %+v", token, got)
	}
}

func TestAnIDTokenBuysAnIDJAGForAnotherCompanysServer(t *testing.T) {
	w := testbed.New(t)
	for name, params := range map[string][]string{
		"as registered":       forChat,
		"without the slashes": {"audience", "https://auth.chat.example", "resource", "https://mcp.chat.example"},
		"by audience alone":   {"audience", testbed.ChatIssuer, "resource", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := w.For(t)
			idJAG := w.RequestIDJAG(w.IDToken(ana), params...).Gives("chat.read").AccessToken
			got := w.Claims(wire.TypIDJAG, idJAG)
			want := (wire.Claims{
				Issuer:   w.Issuer + "/idp",
				Subject:  got.Subject,
				Email:    "ana@example.com",
				Audience: testbed.ChatIssuer,
				ClientID: "editor-at-chat",
				Resource: testbed.Chat,
				Scope:    "chat.read",
				IssuedAt: w.Clock.Unix(0),
				Expiry:   w.Clock.Unix(5 * time.Minute),
				ID:       got.ID,
				GrantID:  got.GrantID,
			})
			if got != want {
				t.Errorf("the claims are %+v, want %+v", got, want)
			}
			w.Redeem(idJAG).RefusedWith(badGrant("only aud"))
		})
	}
}

func TestAClientNeedsAnIDAtTheOtherCompanyUnlessItsOwnIsAURL(t *testing.T) {
	const url = "https://agent.example.com/client.json"
	w := testbed.New(t, `
version: 1
clients:
  - {id: second, secret: "${editor}", grants: [id_jag], idp_client_ids: {corp: editor-at-corp}}
  - {id: "`+url+`", secret: "${editor}", grants: [id_jag], idp_client_ids: {corp: editor-at-corp}}
`)
	as := func(id string) testbed.Answer {
		return w.RequestIDJAG(w.IDToken(ana), append([]string{"client_id", id}, forChat...)...)
	}
	as("second").Refused(wire.AccessDenied, wire.NotPermitted, "authorization_server.client_ids of server chat")
	if got := w.Claims(wire.TypIDJAG, as(url).Granted().AccessToken).ClientID; got != url {
		t.Errorf("client_id is %s, want %s", got, url)
	}
}

func TestTheDefaultServerStandsInForAResourceAtItsOwnAudience(t *testing.T) {
	w := testbed.New(t)
	w.Put(
		"/clients/editor",
		`{secret: (stored), grants: [id_jag], idp_client_ids: {corp: editor-at-corp}, default_server: wiki}`,
	)
	w.RequestIDJAG(w.IDToken(ana), "resource", "").Gives("wiki.read wiki.write")
	w.RequestIDJAG(w.IDToken(ana), "resource", "", "audience", testbed.ChatIssuer).Gives("chat.read")

	w.Put(
		"/servers/files",
		`{url: "https://files.chat.example", scopes: [files.read], `+
			`authorization_server: {issuer: "`+testbed.ChatIssuer+`"}}`,
	)
	w.RequestIDJAG(w.IDToken(ana), "resource", "", "audience", testbed.ChatIssuer).
		Refused(wire.InvalidTarget, "", "does not name one server")
}

func TestRefusedIDJAGRequests(t *testing.T) {
	w := testbed.New(t)
	w.Put("/clients/unmapped", `{secret: "`+testbed.Secret("editor")+`", grants: [id_jag]}`)
	target := func(reason wire.Reason, says string) refusal { return because(wire.InvalidTarget, reason, says) }
	for _, test := range []struct {
		name   string
		params []string
		want   refusal
	}{
		{
			"a public client",
			[]string{"client_id", "terminal", "client_secret", ""},
			because(wire.UnauthorizedClient, "", "terminal is public"),
		},
		{"a client with no ID at the provider", []string{"client_id", "unmapped"}, badGrant("idp_client_ids")},
		{"no requested_token_type", []string{"requested_token_type", ""}, badRequest("requested_token_type must be")},
		{
			"an access token requested",
			[]string{"requested_token_type", wire.TokenTypeAccessToken},
			badRequest("requested_token_type must be"),
		},
		{"no subject_token", []string{"subject_token", ""}, badRequest("subject_token parameter is missing")},
		{
			"another subject_token_type",
			[]string{"subject_token_type", wire.TokenTypeJWT},
			badRequest("must be " + wire.TokenTypeIDToken),
		},
		{"an actor", []string{"actor_token", "x"}, badRequest("no actor_token")},
		{"no audience", []string{"audience", ""}, badRequest("audience parameter is missing")},
		{"an audience that is no URL", []string{"audience", "chat"}, target("", "audience is not an absolute")},
		{
			"the server as audience",
			[]string{"audience", testbed.Tickets},
			target(wire.NotPermitted, "which is "+w.Issuer),
		},
		{
			"our server at their audience",
			[]string{"audience", testbed.ChatIssuer},
			target(wire.NotPermitted, "which is "+w.Issuer),
		},
		{
			"their server at our audience",
			[]string{"resource", testbed.Chat},
			target(wire.NotPermitted, "which is "+testbed.ChatIssuer),
		},
		{
			"a path below their audience",
			[]string{"resource", testbed.Chat, "audience", testbed.ChatIssuer + "x"},
			target(wire.NotPermitted, "which is"),
		},
		{"no resource", []string{"resource", ""}, target("", "does not name one server")},
		{"an unknown server", []string{"resource", testbed.Tickets + "/admin"}, target(wire.ServerUnknown, "")},
		{"the admin API", []string{"resource", w.Issuer + "/admin/api"}, target(wire.ServerUnknown, "")},
		{"a pending server", []string{"resource", testbed.Payroll}, target(wire.ServerNotApproved, "")},
		{"an upstream", []string{"resource", testbed.CRM}, target(wire.NotPermitted, "is an upstream")},
		{"a blank scope", []string{"scope", " "}, because(wire.InvalidScope, "", "is blank")},
		{"another server's scope", []string{"scope", "chat.read"}, because(wire.InvalidScope, wire.NotPermitted, "")},
		{
			"someone with no rule",
			[]string{"subject_token", w.IDToken(outsider)},
			because(wire.AccessDenied, wire.NotPermitted, "No rule lets cy@example.com"),
		},
		{
			"a denied scope",
			[]string{"subject_token", w.IDToken(contractor), "scope", "tickets.write"},
			because(wire.AccessDenied, wire.DeniedByRule, "contractors-only-read"),
		},
	} {
		t.Run(
			test.name,
			func(t *testing.T) { w.For(t).RequestIDJAG(w.IDToken(ana), test.params...).RefusedWith(test.want) },
		)
	}
}

func TestRefusedIDTokens(t *testing.T) {
	w := testbed.New(t)
	with := func(change claims) string { return w.IDToken(ana, change) }
	ours := claims{"aud": "editor-at-corp"}
	two := []string{"editor-at-corp", "other"}
	for _, test := range []struct{ name, token, says string }{
		{"not a JWT", "text", "not a signed JWT"},
		{"alg none", withHeader(with(nil), `{"alg":"none"}`), "accepted algorithms"},
		{
			"another key",
			testbed.NewKey(t).Sign("JWT", ana.With(ours, claims{"iss": w.Provider.Issuer})),
			"not signed by any",
		},
		{"an ID-JAG", w.IDJAG(ana, ours), "typ of another kind"},
		{"an ID-JAG of ours", w.OwnIDJAG(ana), "typ of another kind"},
		{"an access token", w.Provider.Sign(wire.TypAccessToken, ana, ours), "typ of another kind"},
		{"a logout token", with(claims{"events": claims{}}), "logout"},
		{"an unknown issuer", with(claims{"iss": w.Provider.Issuer + "/other"}), "not the issuer of any"},
		{"another application's", with(claims{"aud": "editor-at-corp-2"}), "must have editor-at-corp"},
		{"our ID for the client as aud", with(claims{"aud": "editor"}), "must have editor-at-corp"},
		{"two audiences and no azp", with(claims{"aud": two}), "azp must be"},
		{"another azp", with(claims{"azp": "other"}), "azp must be"},
		{"no sub", with(claims{"sub": nil}), "no sub"},
		{"no iat", with(claims{"iat": nil}), "no iat"},
		{"no exp", with(claims{"exp": nil}), "no exp"},
		{"expired", with(claims{"exp": w.Clock.Unix(-time.Minute)}), "expired 1m0s ago"},
		{"bound to a key", with(claims{"cnf": claims{"jkt": "abc"}}), "not a single jkt"},
	} {
		t.Run(test.name, func(t *testing.T) { w.For(t).RequestIDJAG(test.token).RefusedWith(badGrant(test.says)) })
	}
	w.RequestIDJAG(with(claims{"aud": two, "azp": "editor-at-corp"})).Granted()
}

func TestAnIDTokensEndCapsAllThatComesFromIt(t *testing.T) {
	w := testbed.New(t)
	end := w.Clock.Unix(2 * time.Minute)
	idToken := w.IDToken(ana, claims{"exp": end})
	for range 3 {
		idJAG := w.RequestIDJAG(idToken).Granted().AccessToken
		w.Clock.Advance(30 * time.Second)
		answer := w.Redeem(idJAG)
		upstream := w.Exchange(answer.Granted().AccessToken)
		for _, got := range []wire.Claims{w.Claims(wire.TypIDJAG, idJAG), w.Issued(answer), w.Issued(upstream)} {
			if got.Expiry != end {
				t.Errorf("the token for %s ends %d s after the ID token", got.Audience, got.Expiry-end)
			}
		}
	}
	idJAG := w.RequestIDJAG(idToken).Granted().AccessToken
	w.Clock.Advance(30 * time.Second)
	w.Redeem(idJAG).RefusedWith(badGrant("has expired"))

	w.Clock.Advance(30 * time.Second)
	if left := w.RequestIDJAG(idToken).Granted().ExpiresIn; left != 15 {
		t.Errorf("an ID-JAG within the leeway lasts %d s, want the 15 that are left of it", left)
	}
}

func TestATokenMayOutliveOurIDJAGButNotItsGrant(t *testing.T) {
	w := testbed.New(t)
	w.Put("/servers/tickets", `{url: "`+testbed.Tickets+`", scopes: [tickets.read, tickets.write], token_lifetime: 1h}`)
	life := w.Redeem(w.OwnIDJAG(ana, claims{"exp": w.Clock.Unix(20 * time.Minute)})).Granted().ExpiresIn
	if life != 1200 {
		t.Errorf("the token lasts %d s, want 1200", life)
	}
}
