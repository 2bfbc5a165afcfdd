package oauth_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	devicePath = "/device_authorization"
)

func newDeviceWorld(t *testing.T) *testbed.World {
	t.Helper()
	return testbed.New(t).WithSignIn().WithDevices()
}

// allowed has ana allow a device.
func allowed(w *testbed.World, d *testbed.Device) *testbed.Device {
	w.Browser(ana).AnswerDevice(d, "allow").Is(http.StatusOK, "You allowed the device")
	return d
}

// told wants an answer that reports how a request stands, and so has no receipt.
func told(t *testing.T, answer testbed.Answer, code wire.ErrorCode) {
	t.Helper()
	answer.Is(http.StatusBadRequest, fmt.Sprintf(`"error":%q`, code))
	assert.Equal(t, "the receipt", answer.Header.Get(wire.ReceiptHeader), "")
}

func countRows(t *testing.T, w *testbed.World, table string) (count int64) {
	t.Helper()
	assert.NoError(t, w.Database().Read(t.Context()).Table(table).Count(&count).Error)
	return count
}

func TestADeviceGetsATokenOnceThePersonAllowsIt(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.WithSignIn().WithDevices().Replica()
		for _, client := range []string{"terminal", "kiosk"} {
			d := w.BeginDevice(client, "scope", "tickets.read")
			assert.Equal(t, "the page", d.VerificationURI, w.Issuer+"/device")
			assert.Equal(t, "the link", d.VerificationURIComplete, w.Issuer+"/device?user_code="+d.UserCode)
			assert.Equal(t, "the times", [2]int64{d.ExpiresIn, d.Interval}, [2]int64{600, 5})
			told(t, d.Poll(), wire.AuthorizationPending)

			yes := w.Receipt(other.Browser(ana).AnswerDevice(d, "allow").OK())
			assert.Equal(t, "the action", yes.Action, receipt.CodeIssue)
			assert.Equal(t, "the consent", yes.Consent, "given")

			d.Poll("resource", "https://wiki.example.com").RefusedWith(badTarget("", "not one that the grant names"))
			first := d.Poll("scope", allOfTickets)
			tokens, claims := first.Gives("tickets.read"), w.Issued(first)
			assert.Equal(t, "the person", claims.Email, "ana@example.com")
			assert.Equal(t, "the audience", claims.Audience, testbed.Tickets)
			assert.Equal(t, "the grant", [2]string{claims.GrantID, claims.GrantVia}, [2]string{yes.ID, "device_code"})
			next := other.Refresh(client, tokens.RefreshToken).Gives("tickets.read")

			d.At(other).Poll().RefusedWith(badGrant("used before"))
			w.Introspect(next.AccessToken).Inactive()
			w.Refresh(client, next.RefreshToken).RefusedWith(badGrant("been ended"))

			recorded := w.Admin(http.MethodGet, "/receipts", "").OK().Body + w.Log.String()
			assert.Lacks(t, recorded, d.DeviceCode, d.UserCode, strings.ReplaceAll(d.UserCode, "-", ""))
		}
	})
}

func TestADeviceCodeWorksOnceInARace(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		replicas := []*testbed.World{w.WithSignIn().WithDevices(), w.Replica()}
		d := w.BeginDevice("terminal")
		poll := func(at *testbed.World) testbed.Answer { return d.At(at).Poll() }

		_, waiting := testbed.RaceRequests(8, replicas, poll)
		assert.Equal(t, "the polls that were in time", mentioning(waiting, "authorization_pending"), 1)
		assert.Equal(t, "the polls that were too soon", mentioning(waiting, "slow_down"), 7)

		allowed(w, d)
		granted, refused := testbed.RaceRequests(8, replicas, poll)
		assert.Equal(t, "the tokens", len(granted), 1)
		assert.Equal(t, "the refusals", mentioning(refused, "invalid_grant"), 7)
	})
}

func mentioning(answers []testbed.Answer, phrase string) (count int) {
	for _, answer := range answers {
		if strings.Contains(answer.Body, phrase) {
			count++
		}
	}
	return count
}

func TestADevicesPollsLeaveNoReceipts(t *testing.T) {
	w := newDeviceWorld(t)
	denied := w.BeginDevice("kiosk")
	no := w.Receipt(w.Browser(ana).AnswerDevice(denied, "deny").Is(http.StatusOK, "given nothing"))
	assert.Equal(t, "the refusal", no.Error, wire.AccessDenied)
	late := allowed(w, w.BeginDevice("kiosk"))
	before := countRows(t, w, "receipts")

	d := w.BeginDevice("kiosk")
	told(t, d.Poll(), wire.AuthorizationPending)
	w.Clock.Advance(3 * time.Second)
	told(t, d.Poll(), wire.SlowDown)
	w.Clock.Advance(2 * time.Second)
	told(t, d.Poll(), wire.AuthorizationPending)
	told(t, denied.Poll().Is(http.StatusBadRequest, no.ID), wire.AccessDenied)

	w.Clock.Advance(2 * time.Minute)
	told(t, late.Poll(), wire.ExpiredToken)
	told(t, d.Poll(), wire.AuthorizationPending)
	w.Clock.Advance(8 * time.Minute)
	told(t, d.Poll(), wire.ExpiredToken)
	assert.Equal(t, "the receipts", countRows(t, w, "receipts"), before)

	w.Browser(ana).OpenDevice(d).Is(http.StatusNotFound, "may have expired")
	assert.NoError(t, w.App.Sweep(t.Context()))
	told(t, d.Poll(), wire.ExpiredToken)
}

func TestADeviceCodeIsOnlyItsClientsAtItsIssuer(t *testing.T) {
	w := newDeviceWorld(t)
	d := allowed(w, w.BeginDevice("kiosk"))
	form := []string{"grant_type", wire.GrantDeviceCode, "device_code", d.DeviceCode}
	w.PostAs("terminal", "/token", form...).RefusedWith(badGrant("another client"))
	w.PostAs("kiosk", "/idp/token", form...).RefusedWith(badGrant("not issued here"))
	w.PostAs("ide", "/token", form...).Refused(wire.UnauthorizedClient, "")
	w.PostAs("kiosk", "/token?device_code=x", form...).RefusedWith(badRequest("never in the URL"))
	w.Refresh("kiosk", d.DeviceCode).RefusedWith(badGrant("not issued here"))
	d.Poll("client_secret", "").Refused(wire.InvalidClient, "")
	d.Poll("device_code", "").RefusedWith(badRequest("device_code parameter is missing"))
	for _, wrong := range []string{d.UserCode, d.DeviceCode + "x", "authzv_0_\x00_x", "authzc" + d.DeviceCode[6:]} {
		d.Poll("device_code", wrong).RefusedWith(badGrant("not issued here"))
	}
	d.Poll().Granted()
}

func TestOnlyAnEntryInTheCatalogGivesTheDeviceGrant(t *testing.T) {
	w := newDeviceWorld(t)
	asksForIt := testbed.Claims{
		"grant_types":                []string{"authorization_code", "device_code", wire.GrantDeviceCode},
		"redirect_uris":              []string{"http://localhost/callback"},
		"token_endpoint_auth_method": "none",
	}
	register := func(name string) string {
		asksForIt["client_name"] = name
		return testbed.Decode[struct {
			ID string `json:"client_id"`
		}](w.Register(asksForIt).OK()).ID
	}
	refused := func(clients ...string) {
		t.Helper()
		for _, client := range clients {
			w.PostAs(client, devicePath, "resource", testbed.Tickets).Refused(wire.UnauthorizedClient, "", "An owner")
		}
	}
	document, registered := w.Site.Publish("/client.json", asksForIt), register("Some App")
	refused("ide", "cli", document, registered)

	for _, client := range []string{document, registered} {
		w.Browser(ana).Authorize(client).Is(http.StatusForbidden)
	}
	type review struct{ ID, Fingerprint string }
	for _, r := range testbed.Decode[struct{ Items []review }](w.Admin(http.MethodGet, "/client_reviews", "")).Items {
		path := "/client_reviews/" + url.PathEscape(r.ID) + "/approve"
		w.Admin(http.MethodPost, path, fmt.Sprintf(`{"fingerprint": %q}`, r.Fingerprint)).OK()
	}
	for _, client := range []string{document, registered} {
		w.Browser(ana).Authorize(client).Confirmed().Code()
	}
	refused(document, registered, register("Some App"))

	pattern := "/clients/" + url.PathEscape(w.Site.URL+"/*/client.json")
	w.Put(pattern, "{grants: [authorization_code]}")
	refused(w.Site.Publish("/one/client.json", asksForIt))
	w.Admin(http.MethodPut, pattern, "{grants: [device_code]}").Is(http.StatusUnprocessableEntity, "whole ID")
	const app = `{registers_as: {name: X}, redirect_uris: ["http://localhost/x"], grants: [authorization_code, %s]}`
	w.Admin(http.MethodPut, "/clients/app:x", fmt.Sprintf(app, "device_code")).
		Is(http.StatusUnprocessableEntity, "is not for an app")

	w.Put("/settings", "unknown_clients: consent")
	refused(w.Site.Publish("/unlisted.json", asksForIt), register("Another App"))

	w.Put("/clients/"+url.PathEscape(document), "{grants: [device_code]}")
	assert.Equal(t, "the refresh token", allowed(w, w.BeginDevice(document)).Poll().Granted().RefreshToken, "")
}

func TestGivingTheDeviceGrantTakesAnOwnerAndASecondPerson(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	const with, without = "{grants: [id_jag, device_code]}", "{grants: [id_jag]}"
	for _, path := range []string{"/clients/terminal", "/clients/new"} {
		w.AdminAs("approver", http.MethodPut, path, with).Is(http.StatusForbidden, "owner to give a client the device")
	}
	proposed := w.WithTwoPeople().Admin(http.MethodPut, "/clients/terminal", with)
	w.AdminAs("approver", http.MethodPost, proposed.Waits()+"/approve", "").Is(http.StatusForbidden)
	w.PostAs("terminal", devicePath).Refused(wire.UnauthorizedClient, "")
	w.Second(proposed)
	token := allowed(w, w.BeginDevice("terminal")).Poll().Granted().AccessToken
	pending, unredeemed := w.BeginDevice("terminal"), allowed(w, w.BeginDevice("terminal"))

	w.AdminAs("approver", http.MethodPut, "/clients/terminal", without).Is(http.StatusOK)
	w.Introspect(token).Inactive()
	unredeemed.Poll().Refused(wire.UnauthorizedClient, "")
	w.Browser(ana).OpenDevice(pending).Is(http.StatusBadRequest, "may not use the device grant")
}

func TestADevicesRequestIsChecked(t *testing.T) {
	testbed.New(t).WithDevices().PostAs("terminal", devicePath).Refused(wire.AccessDenied, "", "Nobody can sign in")

	w := newDeviceWorld(t)
	w.PostAs("kiosk", devicePath, "client_secret", "").Refused(wire.InvalidClient, "")
	w.PostAs("kiosk", devicePath, "resource", "tickets").Refused(wire.InvalidTarget, "")
	w.PostAs("kiosk", devicePath, "scope", strings.Repeat("x", 4097)).RefusedWith(badRequest("4 KiB"))
	w.PostAs("kiosk", devicePath, "scope", "a\x00").RefusedWith(badRequest("must be text"))
	w.PostAs("kiosk", devicePath, "dpop_jkt", "short").RefusedWith(badRequest("dpop_jkt must be"))
	w.Send(http.MethodGet, devicePath, "").Is(http.StatusMethodNotAllowed)
	assert.Equal(t, "the requests", countRows(t, w, "device_requests"), 0)
}

func TestPendingDeviceCodesAreBoundedAcrossReplicas(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		replicas := []*testbed.World{w.WithSignIn().WithDevices(), w.Replica()}
		for client, filled := range map[string]struct {
			rows    int
			address string
		}{"terminal": {97, "127.0.0.1/32"}, "kiosk": {4997, "192.0.2.1/32"}} {
			const columns = "'default', ? || n, ? || n, '', ?, '', '', '', ?, 'pending', '', '', 0, 0, ?"
			expires := w.Clock.Now().Add(grant.DeviceLifetime).UnixMilli()
			w.Fill("device_requests", filled.rows, columns, client, client, client, filled.address, expires)
			begun, refused := testbed.RaceRequests(10, replicas, func(at *testbed.World) testbed.Answer {
				return at.PostAs(client, devicePath)
			})
			assert.Equal(t, "the codes of "+client, len(begun), 3)
			assert.Equal(t, "the refusals", mentioning(refused, "Too many of this client's device codes"), 7)
		}
		elsewhere := testbed.Form("client_id", "terminal")
		w.BehindProxy().Post(devicePath, elsewhere, "X-Forwarded-For", "192.0.2.2").OK()
		w.Clock.Advance(grant.DeviceLifetime)
		w.BeginDevice("terminal")
		w.BeginDevice("kiosk")
	})
}

func TestADeviceCodeAndItsTokensAreBoundToAKey(t *testing.T) {
	w, key, other := newDeviceWorld(t), testbed.NewKey(t), testbed.NewKey(t)
	holding := w.Holding(key)
	holding.PostAs("terminal", devicePath, "dpop_jkt", other.Thumbprint()).RefusedWith(badProof("not that of"))
	for _, d := range []*testbed.Device{
		holding.BeginDevice("terminal"),
		w.BeginDevice("terminal", "dpop_jkt", key.Thumbprint()),
	} {
		allowed(w, d).At(w).Poll().RefusedWith(needsThatKey)
		token := d.At(holding).Poll().BoundTo(key).RefreshToken
		d.At(w.Holding(other)).Poll().RefusedWith(needsThatKey) // It does not end the grant.
		w.Refresh("terminal", token).RefusedWith(needsThatKey)
		holding.Refresh("terminal", token).BoundTo(key)
	}

	w.Put("/clients/terminal", "{grants: [device_code, refresh_token], require_dpop: true}")
	w.Put("/settings", "dpop_nonce: true")
	d := allowed(w, w.BeginDevice("terminal"))
	d.Poll().RefusedWith(badGrant("must send a DPoP proof"))
	nonce := challenged(d.At(holding).Poll())
	token := d.At(w.Holding(key, nonce)).Poll().BoundTo(key).RefreshToken
	w.Holding(other, nonce).Refresh("terminal", token).RefusedWith(needsThatKey)
}

func TestADevicesGrantNeedsARecentWordFromTheProvider(t *testing.T) {
	w := newDeviceWorld(t)
	token := allowed(w, w.BeginDevice("terminal")).Poll().Granted().RefreshToken
	w.Clock.Advance(24*time.Hour + time.Second)
	w.Refresh("terminal", token).RefusedWith(badGrant("within identity_max_age"))
}

func TestASuspensionStopsADeviceAtEveryStage(t *testing.T) {
	for _, target := range []string{"user:ana@example.com", "client:terminal", "server:tickets"} {
		t.Run(target, func(t *testing.T) {
			w := newDeviceWorld(t)
			tokens := allowed(w, w.BeginDevice("terminal")).Poll().Granted()
			unredeemed, asked := allowed(w, w.BeginDevice("terminal")), w.BeginDevice("terminal")
			b := w.Browser(ana)
			page := b.OpenDevice(asked)

			suspended := w.Admin(http.MethodPost, "/suspensions", fmt.Sprintf(`{"target": %q, "reason": "x"}`, target))
			b.Submit(page, `name="decision"`, "decision", "allow").Is(http.StatusForbidden, "suspended")
			w.Admin(http.MethodDelete, "/suspensions/"+testbed.Decode[struct{ ID string }](suspended).ID, "").OK()

			asked.Poll().Is(http.StatusBadRequest)
			unredeemed.Poll().Refused(wire.InvalidGrant, "")
			w.Refresh("terminal", tokens.RefreshToken).Refused(wire.InvalidGrant, "")
			w.Introspect(tokens.AccessToken).Inactive()
		})
	}
}

func TestOneDeviceSignInAtIDPGetsIDJAGs(t *testing.T) {
	w := newDeviceWorld(t)
	d := w.BeginDeviceAtIDP("terminal")
	w.Browser(ana).OpenDevice(d).Is(http.StatusOK, "Every server that you may use")
	tokens := allowed(w, d).Poll().Gives("openid email")
	w.UserInfo(tokens.AccessToken).Is(http.StatusOK, "ana@example.com")
	w.Introspect(tokens.AccessToken).Inactive()
	w.Refresh("terminal", tokens.RefreshToken).RefusedWith(badGrant("not issued here"))
	tokens = w.RefreshAtIDP("terminal", tokens.RefreshToken).Granted()

	var access string
	for kind, token := range map[string]string{
		wire.TokenTypeIDToken:      tokens.IDToken,
		wire.TokenTypeRefreshToken: tokens.RefreshToken,
	} {
		redeemed := w.RedeemAs("terminal", w.RequestIDJAGAs("terminal", kind, token).Granted().AccessToken)
		assert.Equal(t, "the grant", w.Issued(redeemed).GrantVia, string(policy.ViaDeviceSignIn))
		access = redeemed.Granted().AccessToken
	}
	w.Introspect(access).Active()
	w.Browser(ana).OpenDevice(w.BeginDeviceAtIDP("terminal", "scope", "email")).Is(http.StatusBadRequest, "openid")

	w.Put("/clients/terminal", "{grants: [device_code, refresh_token]}")
	w.Introspect(access).Inactive()
	w.PostAs("terminal", "/idp"+devicePath, "scope", "openid").Refused(wire.UnauthorizedClient, "", "id_jag")
}

func TestADeviceSignsInAtTheOneAddress(t *testing.T) {
	w := newDeviceWorld(t)
	d := w.BeginDevice("terminal", "resource", w.Issuer+"/mcp")
	w.Browser(ana).OpenDevice(d).Is(http.StatusOK, "Every server that you may use")
	allowed(w, d).Poll("resource", testbed.Tickets).RefusedWith(badTarget("", "not one that the grant names"))
	refreshed := w.Refresh("terminal", d.Poll().Gives("mcp").RefreshToken)
	assert.Equal(t, "the audience", w.Issued(refreshed).Audience, w.Issuer+"/mcp")
}
