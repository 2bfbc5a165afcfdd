package ema_test

import (
	"crypto/rand"
	"crypto/rsa"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

var rsaKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// useRS256 gives the provider an RSA key that, like Entra's, has no alg.
func useRS256(t *testing.T, w *testbed.World) {
	t.Helper()
	private, err := rsaKey()
	if err != nil {
		t.Fatal(err)
	}
	w.Provider.Key.Store(testbed.KeyOf(t, jose.RS256, private))
}

func TestGoSDKSendsAnEmptyCodeAndNeitherResourceNorScope(t *testing.T) {
	w := testbed.New(t)
	answer := w.Redeem(w.IDJAG(ana, claims{"resource": testbed.Wiki + "/", "scope": "wiki.write"}), "code", "")
	if got := answer.Gives("wiki.write").Resource; got != testbed.Wiki {
		t.Errorf("the resource is %s, want %s", got, testbed.Wiki)
	}
}

func TestOkta(t *testing.T) {
	w := testbed.New(t)
	useRS256(t, w)
	okta := ana.With(
		claims{
			"sub_id": claims{"format": "email", "email": "ana@example.com"},
			"act":    claims{"sub": "wlp123"},
			"groups": nil,
		},
	)

	w.Redeem(w.IDJAG(okta)).Refused(wire.AccessDenied, wire.NotPermitted, "groups at corp are not known")
	sub := w.Claims(wire.TypIDJAG, w.OwnIDJAG(ana)).Subject

	got := w.Issued(w.Redeem(w.IDJAG(okta, claims{"resource": nil}), "resource", testbed.Tickets))
	if got.Subject != sub || got.Scope != allOfTickets || got.Actor != nil {
		t.Errorf("got %+v, want %s with the groups last known, and no act", got, sub)
	}

	putCorp(w, "id_jag: {accept: true, reusable: true}")
	again := w.IDJAG(okta)
	w.Redeem(again).Granted()
	w.Clock.Advance(4 * time.Minute)
	w.Redeem(again).Granted()
	w.Clock.Advance(2 * time.Minute)
	w.Redeem(again).RefusedWith(badGrant("expired"))

	own := w.OwnIDJAG(ana)
	w.Redeem(own).Granted()
	w.Redeem(own).RefusedWith(badGrant("used before"))
}

func TestClaude(t *testing.T) {
	w := testbed.New(t)
	claude := testbed.NewProvider(t, w.Clock)
	w.Put(
		"/identity_providers/claude",
		`{issuer: "`+claude.Issuer+`", email_domains: [example.com], id_jag: {accept: true, link_by_email: true}}`,
	)
	sub := w.Claims(wire.TypIDJAG, w.OwnIDJAG(ana)).Subject

	idJAG := claude.Sign(wire.TypIDJAG, claims{
		"sub": "user_01AB", "email": "Ana@Example.com", "aud": []string{w.Issuer}, "client_id": "editor",
		"resource": testbed.Tickets, "exp": w.Clock.Unix(55 * time.Second),
	})
	answer := w.Redeem(idJAG)
	got := w.Issued(answer)
	if got.Subject != sub || got.Email != "ana@example.com" || got.Expiry != w.Clock.Unix(10*time.Minute) {
		t.Errorf("got %+v, want ten minutes for %s", got, sub)
	}
	if strings.Contains(answer.Body, "refresh_token") {
		t.Errorf("the answer has a refresh token: %s", answer.Body)
	}
	w.Redeem(idJAG).RefusedWith(badGrant("used before"))
}

func TestEntra(t *testing.T) {
	w := testbed.New(t)
	useRS256(t, w)
	putCorp(w, "subject_claim: oid")
	const group = "6f1c2b9e-0d5a-4c3e-9a57-1b2c3d4e5f60"
	w.Put(
		"/rules/support",
		`{effect: allow, who: ["group:`+group+`", "user:ana@example.com"], servers: [tickets], scopes: ["*"]}`,
	)
	entra := claims{"sub": "for-one-app", "oid": "object-1", "email": "ana@example.com", "groups": []string{group}}

	first := w.Claims(wire.TypIDJAG, w.OwnIDJAG(entra)).Subject
	if second := w.Claims(wire.TypIDJAG, w.OwnIDJAG(entra, claims{"sub": "for-another-app"})).Subject; second != first {
		t.Errorf("one oid has the subs %s and %s", first, second)
	}
	w.RequestIDJAG(w.IDToken(entra, claims{"oid": nil})).RefusedWith(badGrant("no oid claim"))
	w.Redeem(w.IDJAG(entra)).RefusedWith(badGrant("Set its id_jag.accept"))

	for _, overage := range []claims{{"_claim_names": claims{"groups": "src1"}}, {"hasgroups": true}} {
		w.RequestIDJAG(w.IDToken(entra), "scope", "tickets.write").Granted()
		w.RequestIDJAG(w.IDToken(entra, claims{"groups": nil}, overage), "scope", "tickets.write").
			Refused(wire.AccessDenied, wire.DeniedByRule, "groups at corp are not known")
	}
}

func TestAuth0sIssuerEndsInASlash(t *testing.T) {
	w := testbed.New(t)
	issuer := w.Provider.Issuer + "/"
	w.Put(
		"/identity_providers/corp",
		`{issuer: "`+issuer+`", jwks_uri: "`+issuer+`keys", groups_claim: "https://example.com/groups"}`,
	)
	auth0 := claims{"sub": "auth0|123", "https://example.com/groups": []string{"support"}}
	w.RequestIDJAG(w.IDToken(auth0, claims{"iss": issuer})).Granted()
	w.RequestIDJAG(w.IDToken(auth0)).RefusedWith(badGrant("compared exactly"))
}

func TestKeycloaksGroupsArePaths(t *testing.T) {
	w := testbed.New(t)
	w.Put("/rules/support", `{effect: allow, who: ["group:/staff/support"], servers: [tickets], scopes: ["*"]}`)
	w.RequestIDJAG(w.IDToken(testbed.Person("ana", "/staff/support"))).Granted()
	w.RequestIDJAG(
		w.IDToken(
			testbed.Person(
				"bo",
				"/staff",
				"/staff/support/interns",
				"/support",
				"support",
				"staff/support",
				"/Staff/Support",
			),
		),
	).
		Refused(wire.AccessDenied, wire.NotPermitted, "No rule lets")
}

func TestKeyRotation(t *testing.T) {
	w := testbed.New(t)
	byOldKey := w.IDJAG(ana)
	w.Redeem(w.IDJAG(ana)).Granted()
	w.RequestIDJAG(w.IDToken(ana)).Granted()
	if fetches := w.Provider.KeyFetches.Load(); fetches != 1 {
		t.Errorf("the keys were fetched %d times, want once", fetches)
	}

	w.Provider.Key.Store(testbed.NewKey(t))
	w.Redeem(w.IDJAG(ana)).Granted()
	for range 20 {
		w.Redeem(byOldKey).RefusedWith(badGrant("not signed by any"))
	}
	if fetches := w.Provider.KeyFetches.Load(); fetches > 3 {
		t.Errorf("an unknown kid caused %d fetches in all, want 3 at most", fetches)
	}

	w.Provider.Key.Store(testbed.NewKey(t))
	w.Clock.Advance(10 * time.Second)
	w.RequestIDJAG(w.IDToken(ana)).Granted()
}

func TestProviderOutage(t *testing.T) {
	w := testbed.New(t)
	unavailable := because(wire.TemporarilyUnavailable, "", "keys of identity provider corp")
	w.Provider.Down.Store(true)
	idJAG := w.IDJAG(ana)
	if w.Redeem(idJAG).RefusedWith(unavailable).Header.Get("Retry-After") == "" {
		t.Error("the 503 has no Retry-After")
	}
	w.RequestIDJAG(w.IDToken(ana)).RefusedWith(unavailable)

	w.Provider.Down.Store(false)
	w.Redeem(idJAG).Granted()

	w.Provider.Down.Store(true)
	w.Clock.Advance(20 * time.Minute)
	w.Redeem(w.IDJAG(ana)).Granted()
	w.Clock.Advance(time.Hour)
	w.Redeem(w.IDJAG(ana)).RefusedWith(unavailable)
}
