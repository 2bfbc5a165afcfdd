package ema_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

type (
	claims  = testbed.Claims
	refusal = testbed.Refusal
)

const allOfTickets = "tickets.read tickets.write"

var (
	ana        = testbed.Person("ana", "support")
	contractor = testbed.Person("bo", "support", "contractors")
	outsider   = testbed.Person("cy", "sales")
)

func badGrant(says string) refusal   { return refusal{Code: wire.InvalidGrant, Says: says} }
func badRequest(says string) refusal { return refusal{Code: wire.InvalidRequest, Says: says} }

func because(code wire.ErrorCode, reason wire.Reason, says string) refusal {
	return refusal{Code: code, Reason: reason, Says: says}
}

// putCorp replaces the company's provider.
func putCorp(w *testbed.World, settings string) {
	w.Put(
		"/identity_providers/corp",
		`{issuer: "`+w.Provider.Issuer+`", groups_claim: groups, email_domains: [example.com], `+settings+`}`,
	)
}

// withHeader replaces a JWT's header.
func withHeader(token, header string) string {
	_, rest, _ := strings.Cut(token, ".")
	return base64.RawURLEncoding.EncodeToString([]byte(header)) + "." + rest
}

func TestAnIDJAGBuysAnAccessToken(t *testing.T) {
	w := testbed.New(t)
	answer := w.Redeem(w.IDJAG(ana))
	granted, got := answer.Granted(), w.Issued(answer)
	want := (wire.TokenResponse{
		AccessToken: granted.AccessToken,
		TokenType:   "Bearer",
		ExpiresIn:   600,
		Scope:       allOfTickets,
		Resource:    testbed.Tickets,
	})
	if granted != want || strings.Contains(answer.Body, "refresh_token") {
		t.Errorf("the answer is %s, want %+v", answer.Body, want)
	}
	if want := (wire.Claims{
		Issuer:   w.Issuer,
		Subject:  got.Subject,
		Email:    "ana@example.com",
		Audience: testbed.Tickets,
		ClientID: "editor",
		Scope:    allOfTickets,
		IssuedAt: w.Clock.Unix(0),
		Expiry:   w.Clock.Unix(10 * time.Minute),
		ID:       got.ID,
		GrantID:  got.GrantID,
		GrantVia: "id_jag",
		Provider: "corp",
	}); got != want {
		t.Errorf("the claims are %+v, want %+v", got, want)
	}
	if got.Subject == "" || strings.Contains(got.Subject, "ana") {
		t.Errorf("sub is %q, want an opaque ID", got.Subject)
	}
}

func TestRefusedIDJAGs(t *testing.T) {
	w := testbed.New(t)
	with := func(change claims) string { return w.IDJAG(ana, change) }
	good := ana.With(
		claims{
			"iss":       w.Provider.Issuer,
			"aud":       w.Issuer,
			"client_id": "editor",
			"jti":       "1",
			"iat":       w.Clock.Unix(0),
			"exp":       w.Clock.Unix(time.Minute),
		},
	)
	details := []claims{{"type": "ticket"}}
	for _, test := range []struct{ name, assertion, says string }{
		{"not a JWT", "text", "not a signed JWT"},
		{"alg none", withHeader(with(nil), `{"alg":"none","typ":"oauth-id-jag+jwt"}`), "accepted algorithms"},
		{"HMAC", withHeader(with(nil), `{"alg":"HS256","typ":"oauth-id-jag+jwt"}`), "accepted algorithms"},
		{"no typ", w.Provider.Sign("", good), "typ is not oauth-id-jag+jwt"},
		{"an ID token", w.IDToken(ana), "exchange it for an ID-JAG at " + w.Issuer + "/idp"},
		{"an access token of ours", w.AccessTokenFor(ana), "typ is not"},
		{"another key", testbed.NewKey(t).Sign(wire.TypIDJAG, good), "not signed by any of its issuer's keys"},
		{"no iss", with(claims{"iss": nil}), "not the issuer of any"},
		{
			"an issuer below the provider's",
			with(claims{"iss": w.Provider.Issuer + "/other"}),
			"is from " + w.Provider.Issuer + "/other",
		},
		{"a slash after the issuer", with(claims{"iss": w.Provider.Issuer + "/"}), "compared exactly"},
		{"posing as /idp", with(claims{"iss": w.Issuer + "/idp"}), "not issued here"},
		{"posing as us", with(claims{"iss": w.Issuer}), "not the issuer of any"},
		{"no aud", with(claims{"aud": nil}), "only aud"},
		{"the token endpoint as aud", with(claims{"aud": w.Issuer + "/token"}), "only aud"},
		{"the MCP server as aud", with(claims{"aud": testbed.Tickets}), "only aud"},
		{"a second aud", with(claims{"aud": []string{w.Issuer, testbed.ChatIssuer}}), "only aud"},
		{"no client_id", with(claims{"client_id": nil}), "editor, the client that presents it"},
		{"another client_id", with(claims{"client_id": "terminal"}), "editor, the client that presents it"},
		{"a numeric client_id", with(claims{"client_id": 7}), "client_id, that is not a string"},
		{"no sub", with(claims{"sub": nil}), "no sub"},
		{"no jti", with(claims{"jti": nil}), "no jti"},
		{"no iat", with(claims{"iat": nil}), "no iat"},
		{"no exp", with(claims{"exp": nil}), "no exp"},
		{"expired", with(claims{"exp": w.Clock.Unix(-time.Minute)}), "expired 1m0s ago"},
		{"issued in the future", with(claims{"iat": w.Clock.Unix(61 * time.Second)}), "in the future"},
		{"not yet valid", with(claims{"nbf": w.Clock.Unix(61 * time.Second)}), "not valid for another"},
		{"good for a day", with(claims{"exp": w.Clock.Unix(24 * time.Hour)}), "more than an hour"},
		{"bound to a key", with(claims{"cnf": claims{"jkt": "abc"}}), "not a single jkt"},
		{"an empty resource", with(claims{"resource": ""}), "not an absolute"},
		{"an empty list of resources", with(claims{"resource": []string{}}), "empty list of resources"},
		{"a numeric resource", with(claims{"resource": 7}), "resource, that is not a string"},
		{"scope as an array", with(claims{"scope": []string{"tickets.read"}}), "scope, that is not a string"},
		{
			"authorization_details alone",
			with(claims{"scope": nil, "authorization_details": details}),
			"give it a scope",
		},
		{"authorization_details as text", with(claims{"authorization_details": "all"}), "not an array of objects"},
	} {
		t.Run(test.name, func(t *testing.T) { w.For(t).Redeem(test.assertion).RefusedWith(badGrant(test.says)) })
	}
	w.Redeem("").RefusedWith(badRequest("assertion parameter is missing"))
}

func TestClocksMayDifferByHalfAMinute(t *testing.T) {
	w := testbed.New(t)
	w.Redeem(w.IDJAG(ana, claims{"iat": w.Clock.Unix(-time.Minute), "exp": w.Clock.Unix(-30 * time.Second)})).Granted()
	w.Redeem(w.IDJAG(ana, claims{"iat": w.Clock.Unix(30 * time.Second), "nbf": w.Clock.Unix(30 * time.Second)})).
		Granted()
}

func TestWhatAnIDJAGIsRedeemedFor(t *testing.T) {
	w := testbed.New(t)
	w.Put("/clients/editor", `{secret: (stored), grants: [id_jag], default_server: wiki}`)
	both := claims{"resource": []string{testbed.Tickets, testbed.Wiki}, "scope": "tickets.read wiki.read"}
	bare := claims{"resource": nil, "scope": nil}
	for _, test := range []struct {
		name            string
		claims          claims
		params          []string
		resource, scope string
	}{
		{"the claim before the default", nil, nil, testbed.Tickets, allOfTickets},
		{
			"claim and request, spelt differently",
			claims{"resource": "HTTPS://MCP.example.com/tickets"},
			[]string{"resource", testbed.Tickets},
			testbed.Tickets,
			allOfTickets,
		},
		{"no claim: the request's", bare, []string{"resource", testbed.Tickets}, testbed.Tickets, "tickets.read"},
		{"neither: the client's default", bare, nil, testbed.Wiki, "wiki.read wiki.write"},
		{"one of several, by request", both, []string{"resource", testbed.Tickets}, testbed.Tickets, "tickets.read"},
		{"one of several, by default", both, nil, testbed.Wiki, "wiki.read"},
		{"a request narrows", nil, []string{"scope", "tickets.write"}, testbed.Tickets, "tickets.write"},
		{
			"a request does not widen",
			claims{"scope": "tickets.read"},
			[]string{"scope", allOfTickets},
			testbed.Tickets,
			"tickets.read",
		},
		{
			"no scope claim: the request's",
			claims{"scope": nil},
			[]string{"scope", "tickets.write"},
			testbed.Tickets,
			"tickets.write",
		},
		{"a deny rule narrows", contractor, nil, testbed.Tickets, "tickets.read"},
		{
			"authorization_details are dropped",
			claims{"authorization_details": []claims{{"type": "ticket"}}},
			nil,
			testbed.Tickets,
			allOfTickets,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			answer := w.Redeem(w.IDJAG(ana, test.claims), test.params...)
			named, got := answer.Gives(test.scope).Resource, w.Issued(answer)
			if named != test.resource || got.Audience != test.resource || got.Scope != test.scope {
				t.Errorf("got %+v, named as %s, want %s at %s", got, named, test.scope, test.resource)
			}
		})
	}
}

func TestWhatAnIDJAGIsNotRedeemedFor(t *testing.T) {
	w := testbed.New(t)
	at := func(resource any) claims { return claims{"resource": resource} }
	asking := func(resource string) []string { return []string{"resource", resource} }
	noScope := because(wire.InvalidGrant, wire.NotPermitted, "no scope of server tickets")
	for _, test := range []struct {
		name   string
		claims claims
		params []string
		want   refusal
	}{
		{
			"another approved server",
			nil,
			asking(testbed.Wiki),
			because(wire.InvalidTarget, "", "not one that the assertion names"),
		},
		{"no server at all", at(nil), nil, because(wire.InvalidTarget, "", "default_server")},
		{
			"several servers",
			at([]string{testbed.Tickets, testbed.Wiki}),
			nil,
			because(wire.InvalidTarget, "", "one MCP server"),
		},
		{
			"an unknown server, by claim",
			at(testbed.Tickets + "/admin"),
			nil,
			because(wire.InvalidGrant, wire.ServerUnknown, ""),
		},
		{
			"an unknown server, by request",
			at(nil),
			asking(testbed.Tickets + "/admin"),
			because(wire.InvalidTarget, wire.ServerUnknown, ""),
		},
		{
			"a pending server, by claim",
			at(testbed.Payroll),
			nil,
			because(wire.AccessDenied, wire.ServerNotApproved, "approve it in the console"),
		},
		{
			"a pending server, by request",
			at(nil),
			asking(testbed.Payroll),
			because(wire.AccessDenied, wire.ServerNotApproved, "approve it in the console"),
		},
		{
			"another company's server",
			at(testbed.Chat),
			nil,
			because(wire.InvalidGrant, wire.NotPermitted, "redeem it there"),
		},
		{"an upstream", at(testbed.CRM), nil, because(wire.InvalidGrant, wire.NotPermitted, "is an upstream")},
		{"an empty scope", claims{"scope": ""}, nil, noScope},
		{"an empty scope, and a request", claims{"scope": ""}, []string{"scope", "tickets.read"}, noScope},
		{"a wildcard scope", claims{"scope": "*"}, nil, noScope},
		{"another server's scope", claims{"scope": "wiki.read"}, nil, noScope},
		{
			"a scope that it lacks",
			claims{"scope": "tickets.read"},
			[]string{"scope", "tickets.write"},
			because(wire.InvalidScope, wire.NotPermitted, "both the assertion's"),
		},
		{
			"someone with no rule",
			outsider,
			nil,
			because(wire.AccessDenied, wire.NotPermitted, "No rule lets cy@example.com"),
		},
		{
			"a denied scope",
			contractor,
			[]string{"scope", "tickets.write"},
			because(wire.AccessDenied, wire.DeniedByRule, "contractors-only-read"),
		},
	} {
		t.Run(
			test.name,
			func(t *testing.T) { w.For(t).Redeem(w.IDJAG(ana, test.claims), test.params...).RefusedWith(test.want) },
		)
	}
}

func TestTheAdminAPIIsNotReachedThroughAnIDJAG(t *testing.T) {
	w := testbed.New(t)
	w.Put("/admins/auditor", `{who: ["user:ana@example.com", "client:editor"]}`)
	w.Redeem(w.IDJAG(ana, claims{"resource": w.Issuer + "/admin/api", "scope": "admin"})).
		Refused(wire.InvalidGrant, wire.NotPermitted, "acting for itself")
}

func TestAnIDJAGWorksOnce(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.Replica()
		for name, assertion := range map[string]string{
			"from /idp":                    w.OwnIDJAG(ana),
			"about someone known":          w.IDJAG(ana),
			"about someone not yet known":  w.IDJAG(testbed.Person("dee", "support")),
			"that only the leeway lets in": w.IDJAG(ana, claims{"exp": w.Clock.Unix(-10 * time.Second)}),
		} {
			t.Run(name, func(t *testing.T) {
				granted, refused := testbed.RaceRequests(
					20,
					[]*testbed.World{w.For(t), other.For(t)},
					func(w *testbed.World) testbed.Answer {
						return w.Redeem(assertion)
					},
				)
				if len(granted) != 1 {
					t.Errorf("%d requests got a token, want 1", len(granted))
				}
				for _, answer := range refused {
					answer.RefusedWith(badGrant("used before"))
				}
			})
		}
		t.Run("and a refusal does not spend it", func(t *testing.T) {
			w := w.For(t)
			for _, assertion := range []string{w.IDJAG(contractor), w.OwnIDJAG(contractor)} {
				w.Redeem(assertion, "client_id", "terminal", "client_secret", "").RefusedWith(badGrant("client_id"))
				w.Redeem(assertion, "resource", testbed.Wiki).Refused(wire.InvalidTarget, "")
				w.Redeem(assertion).Gives("tickets.read")
				w.Redeem(assertion, "resource", testbed.Wiki).RefusedWith(badGrant("used before"))
			}
		})
	})
}

func TestOneProviderCannotSpendAnothersJTI(t *testing.T) {
	w := testbed.New(t)
	partner := testbed.NewProvider(t, w.Clock)
	w.Put("/identity_providers/partner", `{issuer: "`+partner.Issuer+`", id_jag: {accept: true}}`)
	w.Put("/rules/anyone", `{effect: allow, who: ["user:*"], servers: [tickets], scopes: [tickets.read]}`)
	w.Redeem(
		partner.Sign(
			wire.TypIDJAG,
			claims{"jti": "1", "sub": "x", "aud": w.Issuer, "client_id": "editor", "resource": testbed.Tickets},
		),
	).Granted()
	w.Redeem(w.IDJAG(ana, claims{"jti": "1"})).Granted()
	w.Redeem(w.IDJAG(contractor, claims{"jti": "1"})).RefusedWith(badGrant("used before"))
}
