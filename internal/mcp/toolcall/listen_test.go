package toolcall_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// listening is the server notes with tokens of ten minutes, and a client that can refresh and delegate.
func listening(w *testbed.World) (o *notesWorld, signIn func() wire.TokenResponse) {
	o = startNotes(w.WithSignIn(), testbed.NotesContracts)
	o.Lifetime = "10m"
	o.Set(testbed.NotesContracts)
	return o, func() wire.TokenResponse {
		browser := w.Browser(testbed.Person("ada", "support"))
		return browser.Authorize("ide", "resource", o.URL).Confirmed().Redeem().Granted()
	}
}

func (o *notesWorld) mayListenOn(token string) bool {
	o.token = token
	const format = `{%s, "action": {"name": %q}, "resource": {"type": "server", "id": %q}}`
	return testbed.Decode[wire.Verdict](
		evaluate(o.w, fmt.Sprintf(format, o.subject(), wire.KeepListening, o.URL)),
	).Decision
}

func putIDE(w *testbed.World, keys string) {
	w.Put("/clients/ide", fmt.Sprintf("{secret: (stored), redirect_uris: [%q], %s}", testbed.IDECallback, keys))
}

func TestListeningLastsAnHourPastTheLastRefresh(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		o, signIn := listening(w)
		granted := signIn()
		w.Clock.Advance(59 * time.Minute)
		assert.Equal(t, "within the first hour", o.mayListenOn(granted.AccessToken), true)
		w.Refresh("ide", granted.RefreshToken).Granted()
		w.Clock.Advance(59 * time.Minute)
		assert.Equal(t, "within an hour of the refresh", o.mayListenOn(granted.AccessToken), true)
		w.Clock.Advance(time.Minute)
		assert.Equal(t, "after that", o.mayListenOn(granted.AccessToken), false)
	})
}

func TestListeningPastATokenTakesALiveRefreshTokenOfItsHolder(t *testing.T) {
	const refreshes = "grants: [authorization_code, refresh_token, token_exchange]"
	for name, tokenOf := range map[string]func(*notesWorld, func() wire.TokenResponse) string{
		"a client that never had one": func(o *notesWorld, signIn func() wire.TokenResponse) string {
			putIDE(o.w, "grants: [authorization_code]")
			token := signIn().AccessToken
			putIDE(o.w, refreshes)
			return token
		},
		"a client that may no longer use it": func(o *notesWorld, signIn func() wire.TokenResponse) string {
			token := signIn().AccessToken
			putIDE(o.w, "grants: [authorization_code]")
			return token
		},
		"one that has been idle": func(o *notesWorld, signIn func() wire.TokenResponse) string {
			token := signIn().AccessToken
			o.w.Put("/settings", "{refresh_idle: 10m}")
			return token
		},
		"a revoked token": func(o *notesWorld, signIn func() wire.TokenResponse) string {
			token := signIn().AccessToken
			o.w.Revoke("ide", token).OK()
			return token
		},
		"a person whom the rules now refuse": func(o *notesWorld, signIn func() wire.TokenResponse) string {
			token := signIn().AccessToken
			o.w.Put("/rules/none", `{effect: deny, who: ["user:*"], servers: [notes], scopes: ["*"]}`)
			return token
		},
		"a sub-agent": func(o *notesWorld, signIn func() wire.TokenResponse) string {
			cluster := o.w.Cluster("helper")
			putIDE(o.w, refreshes+`, may_delegate_to: ["workload:helper"]`)
			handle := o.w.Delegate("ide", signIn().AccessToken, "helper").Granted().AccessToken
			return o.w.Take(handle, cluster.Token("helper")).Granted().AccessToken
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, signIn := listening(testbed.New(t))
			token := tokenOf(o, signIn)
			o.w.Clock.Advance(11 * time.Minute)
			assert.Equal(t, "the decision", o.mayListenOn(token), false)
		})
	}
}
