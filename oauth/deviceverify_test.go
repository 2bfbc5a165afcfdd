package oauth_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const wrongCode = "/device?user_code=BBBBB-BBBBB"

func TestTheDevicePageAlwaysAsks(t *testing.T) {
	w := newDeviceWorld(t)
	w.Put("/clients/terminal", "{name: <b>Shell</b>, grants: [device_code], skip_consent: true}")
	b := w.Browser(ana)
	for range 2 {
		d := w.BeginDevice("terminal")
		page := b.OpenDevice(d)
		page.Is(http.StatusOK, d.UserCode, testbed.Tickets, "tickets.read", "ana@example.com", "127.0.0.1",
			"If someone sent you this code")
		assert.Lacks(t, page.Body, "<b>Shell", d.DeviceCode)

		// Neither a link nor another site's form can answer.
		action, fields := page.FormWith(consentForm)
		fields.Set("decision", "allow")
		b.Load(action+"?"+fields.Encode(), nil).Is(http.StatusOK, consentForm)
		b.Load(action, fields, "Sec-Fetch-Site", "cross-site").Is(http.StatusForbidden)
		told(t, d.Poll(), wire.AuthorizationPending)

		for range 2 { // A double click.
			b.Load(action, fields).Is(http.StatusOK, "You allowed the device")
		}
		d.Poll().Granted()
	}
	assert.Equal(t, "the grants", countRows(t, w, "grants"), 2)
}

func TestAYesToADeviceIsForWhatWasShown(t *testing.T) {
	w := newDeviceWorld(t)
	w.Put("/clients/terminal", "{grants: [device_code], default_server: tickets}")
	b, d := w.Browser(ana), w.BeginDevice("terminal", "resource", "")
	page := b.OpenDevice(d)
	askedAgain := func(b *testbed.Browser, params ...string) {
		t.Helper()
		b.Submit(page, consentForm, append(params, "decision", "allow")...).Is(http.StatusOK, consentForm)
	}
	askedAgain(b, "user_code", w.BeginDevice("terminal").UserCode)
	askedAgain(b, "token", "wrong")
	elsewhere := w.Browser(ana)
	elsewhere.OpenDevice(d).OK()
	askedAgain(elsewhere)
	w.Put("/clients/terminal", "{grants: [device_code], default_server: wiki}")
	askedAgain(b)
	assert.Equal(t, "the grants", countRows(t, w, "grants"), 0)
}

func TestAllowingADeviceTakesAFreshSignIn(t *testing.T) {
	w := newDeviceWorld(t)
	b := w.Browser(ana)
	b.Open("/me").OK()
	w.Clock.Advance(5*time.Minute + 2*time.Second)
	authenticates := func(page testbed.Page) {
		t.Helper()
		assert.Equal(t, "the status", page.Status, http.StatusSeeOther)
		assert.Equal(t, "the provider's prompt", page.Left.Query().Get("prompt"), "login")
	}
	d, unwanted := w.BeginDevice("terminal"), w.BeginDevice("terminal")
	authenticates(b.Load(d.VerificationURIComplete, nil))
	authenticates(w.Browser(ana).Load(d.VerificationURIComplete, nil))
	authenticates(w.Browser(ana).Load(w.Issuer+wrongCode, nil)) // A stranger cannot tell the two apart.

	action, fields := b.OpenDevice(d).FormWith(consentForm)
	toDeny := b.OpenDevice(unwanted)
	w.Clock.Advance(5*time.Minute + 2*time.Second)
	b.Submit(toDeny, consentForm, "decision", "deny").Is(http.StatusOK, "given nothing")
	fields.Set("decision", "allow")
	late := b.Load(action, fields)
	authenticates(late)
	b.Follow(late).Is(http.StatusOK, consentForm)
	told(t, d.Poll(), wire.AuthorizationPending)
}

func TestAUserCodeMayBeTypedLoosely(t *testing.T) {
	w := newDeviceWorld(t)
	b, d := w.Browser(ana), w.BeginDevice("terminal")
	b.Open("/device").Is(http.StatusOK, `name="user_code"`)
	for _, dash := range []string{"", " ", " - ", "\u2013", "\u00a0"} {
		typed := " " + strings.ToLower(strings.ReplaceAll(d.UserCode, "-", dash))
		b.Open("/device?user_code="+url.QueryEscape(typed)).Is(http.StatusOK, d.UserCode, consentForm)
	}
	for _, typed := range []string{
		"", d.UserCode[1:], d.UserCode + "B", d.UserCode + "\x00", "AAAAA-AAAAA", "BBBBB-BBBB\u017f", "\xff",
		d.UserCode + strings.Repeat("-", 64),
	} {
		b.Open("/device?user_code="+url.QueryEscape(typed)).Is(http.StatusUnprocessableEntity, "ten letters")
	}
}

func TestGuessingUserCodesIsBoundedAcrossReplicas(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		replicas := []*testbed.World{w.WithSignIn().WithDevices(), w.Replica()}
		b, d := w.Browser(ana), w.BeginDevice("terminal")
		for range 12 { // A right code costs nothing.
			b.OpenDevice(d).Is(http.StatusOK, consentForm)
		}
		before := countRows(t, w, "receipts")
		_, refused := testbed.RaceRequests(24, replicas, func(at *testbed.World) testbed.Answer {
			there := *b
			there.World = at
			return there.Open(wrongCode).Answer
		})
		assert.Equal(t, "the guesses that were looked at", mentioning(refused, "No device is waiting"), 10)
		assert.Equal(t, "the others", mentioning(refused, "too many wrong codes"), 14)
		assert.Equal(t, "the receipts", countRows(t, w, "receipts"), before+10)

		b.OpenDevice(d).Is(http.StatusTooManyRequests)
		b.Post("/device", testbed.Form("user_code", d.UserCode, "token", "x")).Is(http.StatusTooManyRequests)
		w.Browser(ana).OpenDevice(d).Is(http.StatusTooManyRequests)
		w.Browser(contractor).OpenDevice(d).Is(http.StatusOK, consentForm)

		w.Clock.Advance(time.Minute)
		b.OpenDevice(d).Is(http.StatusOK, consentForm)
		b.Open(wrongCode).Is(http.StatusNotFound)
		b.Open(wrongCode).Is(http.StatusTooManyRequests)
	})
}

func TestARightUserCodeDoesNotOvertakeWrongOnes(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		b, d := w.WithSignIn().WithDevices().Browser(ana), w.BeginDevice("terminal")
		b.Open(wrongCode).Is(http.StatusNotFound)
		answer := make(chan testbed.Page, 1)
		// Another replica is about to commit her last guess, when the right code finds that she has some left.
		err := w.Database().Write(t.Context(), func(tx *gorm.DB) error {
			spent := tx.Exec("UPDATE device_guesses SET expires_ms = expires_ms + ?", (9 * time.Minute).Milliseconds())
			go func() { answer <- b.OpenDevice(d) }()
			time.Sleep(300 * time.Millisecond)
			return spent.Error
		})
		assert.NoError(t, err)
		(<-answer).Is(http.StatusTooManyRequests)
	})
}

func TestOnePersonAnswersADevice(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.WithSignIn().WithDevices().Replica()
		d := w.BeginDevice("terminal")
		browsers := []*testbed.Browser{w.Browser(ana), other.Browser(contractor)}
		pages := []testbed.Page{browsers[0].OpenDevice(d), browsers[1].OpenDevice(d)}
		var turn atomic.Int32
		counted, late := testbed.RaceRequests(2, []*testbed.World{w}, func(*testbed.World) testbed.Answer {
			i := turn.Add(1) - 1
			return browsers[i].Submit(pages[i], consentForm, "decision", "allow").Answer
		})
		assert.Equal(t, "the answers that count", len(counted), 1)
		late[0].Is(http.StatusNotFound, "No device is waiting")
		assert.Equal(t, "the grants", countRows(t, w, "grants"), 1)
		assert.Equal(t, "the person", w.Issued(d.Poll()).Subject, w.Receipt(counted[0]).Subject)
	})
}

func TestARefusalIsShownToThePersonAndNotToTheDevice(t *testing.T) {
	w := newDeviceWorld(t)
	outsider := testbed.Person("otto")
	for resource, person := range map[string]testbed.Claims{
		testbed.Tickets:                   outsider,
		"https://mcp.example.com/payroll": ana,
		"https://unknown.example.com":     ana,
		w.Issuer + "/admin/api":           ana,
	} {
		d := w.BeginDevice("terminal", "resource", resource)
		page := w.Browser(person).OpenDevice(d)
		assert.Contains(t, page.Body, "The device was given nothing")
		assert.Lacks(t, page.Body, consentForm)

		answer := d.Poll()
		told(t, answer, wire.AccessDenied)
		assert.Contains(t, answer.Body, `:"The request was refused. Receipt `+w.Receipt(page.Answer).ID+`."}`)
	}
}

func TestADevicesGrantIsShownAndEnded(t *testing.T) {
	w := newDeviceWorld(t)
	b := w.Browser(ana)
	own := allowed(w, w.BeginDeviceAtIDP("terminal")).Poll().Granted()
	me := b.Open("/me")
	me.Is(http.StatusOK, "Example Terminal", "Can ask for any of your servers", "a code that you confirmed")
	unredeemed := allowed(w, w.BeginDevice("terminal"))
	b.Submit(me, `value="terminal"`).OK()
	w.RefreshAtIDP("terminal", own.RefreshToken).RefusedWith(badGrant("been ended"))
	unredeemed.Poll().RefusedWith(badGrant("been ended"))

	answer := allowed(w, w.BeginDevice("kiosk")).Poll()
	id := w.Issued(answer).GrantID
	w.Admin(http.MethodGet, "/grants?client=kiosk", "").Is(http.StatusOK, id, `"via":"device_code"`)
	w.Put("/admins/owner", `who: ["client:ops", "user:ana@example.com"]`)
	b.Open("/admin/receipts/"+id).Is(http.StatusOK, "sign-in for")
	page := b.Open("/admin/grants/" + id)
	page.Is(http.StatusOK, "A sign-in for a device")
	b.Submit(page, "End").OK()
	w.Introspect(answer.Granted().AccessToken).Inactive()
}
