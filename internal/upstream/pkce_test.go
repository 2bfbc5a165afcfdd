package upstream_test

import (
	"net/http"
	"testing"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

func TestPKCEIsUsedAsTheProviderTakesIt(t *testing.T) {
	t.Parallel()
	enabled, lacking := testbed.AccountHabits{EnablesPKCE: true}, testbed.AccountHabits{LacksPKCE: true}
	for name, test := range map[string]struct {
		shape  catalog.AccountProvider
		habits testbed.AccountHabits
		keys   claims
		uses   bool
	}{
		"Slack as it comes":            {shape: catalog.SlackAccounts},
		"Slack, enabled and not asked": {shape: catalog.SlackAccounts, habits: enabled},
		"Slack, enabled and asked":     {catalog.SlackAccounts, enabled, claims{"pkce": true}, true},
		"any other":                    {shape: catalog.PlainAccounts, uses: true},
		"one that lacks it":            {catalog.PlainAccounts, lacking, claims{"pkce": false}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testbed.New(t).WithSignIn()
			files := w.Accounts("files", test.shape)
			files.Adopt(test.habits)
			files.List(test.keys)
			files.Connect(w.Browser(ana))
			assert.Equal(t, "it sent a challenge", files.Heard().Authorization.Has("code_challenge"), test.uses)
			assert.Equal(t, "it sent a verifier", files.Heard().Token.Has("code_verifier"), test.uses)

			w.Clock.Advance(testbed.AccountTokenLife) // The provider refreshes only with the secret.
			opens(t, files, files.Exchange(ana), "ana@example.com: files.read files.write")
			assert.Equal(t, "refreshes", files.Heard().Refreshes, 1)
			w.Admin(http.MethodPost, "/upstreams/files/test", "").Is(http.StatusOK, "did not object")
		})
	}
}

func TestPKCEAtASlackAppWithoutItIsTheAdministratorsToMend(t *testing.T) {
	t.Parallel()
	w := testbed.New(t).WithSignIn()
	files, b := w.Accounts("files", catalog.SlackAccounts), w.Browser(ana)
	files.List(claims{"pkce": true})
	assert.Contains(t, b.Load(files.Begin(b, files.Exchange(ana).ConnectionLink()), nil).Body, "pkce_not_allowed")
	trial := w.Admin(http.MethodPost, "/upstreams/files/test", "")
	trial.Is(http.StatusOK, `"passed":false`, "pkce_not_allowed", "turn off the upstream's pkce")
}

func TestAChangeOfPKCEKeepsConnectionsAndThoseUnderWay(t *testing.T) {
	t.Parallel()
	w := testbed.New(t).WithSignIn()
	files, b := w.Accounts("files", catalog.PlainAccounts), w.Browser(ana)
	callback := files.Begin(b, files.Exchange(ana).ConnectionLink())
	files.List(claims{"pkce": false})
	b.Load(callback, nil).Is(http.StatusOK, "account is connected")
	files.List(claims{"pkce": true})
	opens(t, files, files.Exchange(ana), "ana@example.com: files.read files.write")
}
