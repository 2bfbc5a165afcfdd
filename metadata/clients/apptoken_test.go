package clients_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestATokenFromBeforeItsAppStillLeadsToAConnection(t *testing.T) {
	w := byConsent(testbed.New(t))
	files := w.Accounts("files", catalog.PlainAccounts)
	token := signIn(w, install(w, "Terminal")).AccessToken
	list(w, "app:terminal", terminal)
	w.Put("/settings", "{unknown_clients: review}")

	b, link := w.Browser(alice), w.Exchange(token, "resource", files.API).ConnectionLink()
	b.Follow(b.Load(link, nil)).Is(http.StatusOK)
	b.Load(files.Begin(b, link), nil).Is(http.StatusOK, "account is connected")
	w.Exchange(token, "resource", files.API).Granted()
}

func TestListeningPastATokenTakesTheRefreshGrantOfItsPresentApp(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	notes := w.Govern(guard.Backend{URL: w.MCPServer(testbed.MCPOptions{}).URL}, testbed.NotesContracts)
	notes.Lifetime = "10m"
	notes.Set(testbed.NotesContracts)
	list(w, "app:any", anyTerm)
	token := allowed(w, install(w, "Terminal"), "resource", notes.URL).Redeem().Granted().AccessToken
	evaluation := fmt.Sprintf(
		`{"subject": {"type": "identity", "id": %q, "properties": {"token": %q}}, `+
			`"action": {"name": %q}, "resource": {"type": "server", "id": %q}}`,
		w.Claims(wire.TypAccessToken, token).Subject, token, wire.KeepListening, notes.URL,
	)
	mayListen := func() bool {
		answer := w.Send(http.MethodPost, wire.EvaluationPath, evaluation, "Content-Type", "application/json",
			"Authorization", testbed.Basic("notes-server", testbed.Secret("notes-server")))
		return testbed.Decode[wire.Verdict](answer).Decision
	}
	w.Clock.Advance(11 * time.Minute)
	assert.Equal(t, "while it may refresh", mayListen(), true)
	list(w, "app:terminal",
		`registers_as: {name: Terminal}, redirect_uris: ["http://localhost/callback"], grants: [authorization_code]`)
	assert.Equal(t, "once it may not", mayListen(), false)
}
