package account

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const usualGrants = "authorization_code, refresh_token, id_jag"

var ana = testbed.Person("ana", "support")

// A machine has no keyring unless a test gives it the library's mock, and its browser is the test.
type machine struct {
	*testbed.World
	t      *testing.T
	config Config
	links  chan string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{World: testbed.New(t).WithSignIn().WithConnect(usualGrants), t: t, links: make(chan string, 1)}
	m.config = Config{
		Server:      m.Scripted(http.NotFoundHandler()),
		ClientID:    wire.ConnectClientID,
		Dir:         filepath.Join(t.TempDir(), "connect"),
		OpenBrowser: func(link string) error { m.links <- link; return nil },
	}
	return m
}

// process is one more copy of the command.
func (m *machine) process() *Account { return assert.Must(New(m.config)) }

func (m *machine) beginSignIn(show func(string)) <-chan error {
	done, process := make(chan error, 1), m.process()
	go func() {
		_, err := process.SignIn(m.t.Context(), show)
		done <- err
	}()
	return done
}

func (m *machine) callback(decision string) *url.URL {
	return m.Browser(ana).AnswerClient(<-m.links, decision).Left
}

func (m *machine) open(address *url.URL) string {
	m.t.Helper()
	request := assert.Must(http.NewRequestWithContext(m.t.Context(), http.MethodGet, address.String(), nil))
	page, err := http.DefaultClient.Do(request)
	assert.NoError(m.t, err)
	defer page.Body.Close()
	return string(assert.Must(io.ReadAll(page.Body)))
}

func (m *machine) signIn() *machine {
	m.t.Helper()
	done := m.beginSignIn(func(string) {})
	assert.Contains(m.t, m.open(m.callback("allow")), "You are signed in")
	assert.NoError(m.t, <-done)
	return m
}

func (m *machine) store() *store { return assert.Must(m.process().issuer(m.t.Context())).store }

func (m *machine) file() string { return string(assert.Must(os.ReadFile(m.store().base + recordFile))) }

func (m *machine) tokenError() error {
	_, err := m.process().Token(m.t.Context())
	return err
}

func (m *machine) makeRefreshDue() {
	stored := assert.Must(m.store().peek())
	stored.RefreshAt = time.Time{}
	assert.NoError(m.t, writePrivate(m.store().base+recordFile, stored))
}

func with(address *url.URL, name string, values ...string) *url.URL {
	changed, query := *address, address.Query()
	query[name] = values
	changed.RawQuery = query.Encode()
	return &changed
}

func TestACallbackWithAnotherStateChangesNothing(t *testing.T) {
	m := newMachine(t)
	done := m.beginSignIn(func(string) {})
	callback := m.callback("allow")
	assert.Contains(t, m.open(with(callback, "state", "other")), "not the sign-in")
	assert.Contains(t, m.open(with(callback, "state")), "not the sign-in")
	assert.Contains(t, m.open(callback), "You are signed in")
	assert.NoError(t, <-done)
}

func TestACallbackMustNameTheIssuerThatWasAsked(t *testing.T) {
	m := newMachine(t)
	idp := m.Issuer + "/idp"
	for _, issuers := range [][]string{nil, {m.Issuer}, {idp + "/"}, {idp, m.Issuer}} {
		done := m.beginSignIn(func(string) {})
		assert.Contains(t, m.open(with(m.callback("allow"), "iss", issuers...)), "could not sign you in")
		assert.ErrorContains(t, <-done, "as its iss")
		assert.ErrorIs(t, m.tokenError(), ErrSignedOut)
	}
}

func TestASignInThatCannotWorkSaysWhy(t *testing.T) {
	m := newMachine(t)
	for _, c := range []struct{ grants, decision, cause string }{
		{usualGrants, "deny", "access_denied"},
		{"authorization_code, refresh_token", "allow", "id_jag"},
		{"authorization_code, id_jag", "allow", "add refresh_token"},
	} {
		m.WithConnect(c.grants)
		done := m.beginSignIn(func(string) {})
		assert.Contains(t, m.open(m.callback(c.decision)), c.cause)
		assert.ErrorContains(t, <-done, c.cause)
		assert.ErrorContains(t, assert.Must(m.process().Status(t.Context())).Err(), c.cause)
	}
}

func TestADeviceSignInNeedsItsGrantAndThePersonsYes(t *testing.T) {
	m := newMachine(t)
	m.config.Device = true
	assert.ErrorContains(t, <-m.beginSignIn(func(string) {}), "ask an owner", "device_code")

	m.WithConnect(usualGrants + ", device_code")
	done := m.beginSignIn(func(told string) { m.links <- regexp.MustCompile(`http\S+`).FindString(told) })
	m.Browser(ana).AnswerClient(<-m.links, "deny").OK()
	assert.ErrorContains(t, <-done, "access_denied")

	m.config.ClientID = "unlisted"
	assert.ErrorContains(t, <-m.beginSignIn(func(string) {}), "not approved yet")
}

func TestAKeyringKeepsTheSecretsOutOfTheFile(t *testing.T) {
	keyring.MockInit()
	m := newMachine(t)
	m.config.Keyring = systemKeyring{}
	m.signIn().makeRefreshDue()
	assert.NoError(t, m.tokenError())
	assert.Lacks(t, m.file(), "authzr_", `"key"`)
	assert.Contains(t, assert.Must(m.config.Keyring.Get(m.store().base)), "authzr_2_", `"key"`)

	// A process that cannot see the keyring must not begin a second sign-in.
	m.config.Keyring = nil
	assert.ErrorContains(t, m.tokenError(), "cannot be read", "--no-keyring")
	assert.Equal(t, "whether it is signed out", errors.Is(m.tokenError(), ErrSignedOut), false)

	m.config.Keyring = systemKeyring{}
	assert.NoError(t, m.process().SignOut(t.Context()))
	_, err := m.config.Keyring.Get(m.store().base)
	assert.ErrorIs(t, err, keyring.ErrNotFound)

	assert.NoError(t, m.signIn().config.Keyring.Delete(m.store().base))
	assert.ErrorIs(t, m.tokenError(), ErrSignedOut)
}

func TestWithoutAWorkingKeyringTheFileIsPrivateAndStaysTheStore(t *testing.T) {
	keyring.MockInitWithError(errors.New("no such service"))
	m := newMachine(t)
	m.config.Keyring = systemKeyring{}
	assert.Contains(t, m.signIn().file(), "authzr_1_")

	keyring.MockInit()
	m.makeRefreshDue()
	assert.NoError(t, m.tokenError())
	assert.Contains(t, m.file(), "authzr_2_")

	for path, mode := range map[string]os.FileMode{m.config.Dir: 0o700, m.store().base + recordFile: 0o600} {
		assert.Equal(t, path, assert.Must(os.Stat(path)).Mode().Perm(), mode)
		assert.NoError(t, os.Chmod(path, mode|0o040))
		assert.ErrorContains(t, m.tokenError(), "other users have access")
		assert.NoError(t, os.Chmod(path, mode))
	}
}

func TestAStolenRefreshTokenIsUselessWithoutItsKey(t *testing.T) {
	m := newMachine(t).signIn()
	stolen := assert.Must(m.store().load()).Secrets.RefreshToken
	thief := assert.Must(assert.Must(newSecrets()).key())
	form := url.Values{"grant_type": {wire.GrantRefreshToken}, "refresh_token": {stolen}}
	_, err := m.process().ask(t.Context(), thief, m.Issuer+"/idp/token", form, stolen)
	assert.ErrorContains(t, err, "invalid_grant")
	assert.NoError(t, m.tokenError())
}

func TestOnlyAnEndedGrantIsForgotten(t *testing.T) {
	m := newMachine(t).signIn()
	m.Put("/rules/no", `{effect: deny, who: ["user:*"], servers: [scripted], scopes: ["*"]}`)
	assert.ErrorContains(t, m.tokenError(), "denied_by_rule")
	m.Admin(http.MethodDelete, "/rules/no", "")
	assert.NoError(t, m.tokenError())

	for _, refreshes := range []bool{false, true} {
		m.Admin(http.MethodPost, "/grants/end", `{"target": "user:ana@example.com", "reason": "test"}`).OK()
		if refreshes {
			m.makeRefreshDue()
		}
		assert.ErrorIs(t, m.tokenError(), ErrSignedOut)
		m.signIn()
	}
}

func TestSigningOutRemovesTheSignInEvenIfTheIssuerIsDown(t *testing.T) {
	m := newMachine(t).signIn()
	process := m.process()
	assert.Must(process.Token(t.Context()))
	m.Stop()
	// The command is a new process, which has found nothing yet.
	assert.ErrorContains(t, m.process().SignOut(t.Context()), "the issuer was not told", "/me")
	assert.Equal(t, "the sign-in", assert.Must(process.Status(t.Context())).ID, "")
}

func TestAWaitForAnotherProcessEndsWithItsCaller(t *testing.T) {
	m := newMachine(t).signIn()
	defer assert.Must(lock(t.Context(), m.store().base+useLock))()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := m.process().Token(ctx)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
