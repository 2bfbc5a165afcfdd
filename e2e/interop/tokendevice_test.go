package interop

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

var devicePrompt = regexp.MustCompile(`open (\S+) in any browser, and enter the code (\S+)\n`)

func TestTokenSignsAPersonInByADeviceCode(t *testing.T) {
	w := testbed.New(t).WithSignIn().WithDevices()
	w.Put("/settings", "dpop_nonce: true")
	start := func(variables rig.Env, flags ...string) *rig.Process {
		usual := rig.Env{"AUTHZ_ISSUER": w.Issuer, "AUTHZ_RESOURCE": testbed.Tickets}
		return rig.Authz(t, usual.With(variables), append([]string{"token", "--device"}, flags...)...)
	}
	answered := func(p *rig.Process, decision string) *rig.Process {
		shown, b := p.Await(devicePrompt), w.Browser(testbed.Person("ana", "support"))
		page := b.Follow(b.Load(shown[1]+"?user_code="+shown[2], nil))
		b.Submit(page, `name="decision"`, "decision", decision).Is(http.StatusOK)
		return p
	}
	secret, key := testbed.Secret("kiosk"), filepath.Join(t.TempDir(), "key.pem")
	public := answered(start(nil, "--client-id", "terminal", "--scope", "tickets.write"), "allow")
	bound := answered(start(rig.Env{"AUTHZ_CLIENT_SECRET": secret}, "--client-id", "kiosk", "--dpop-key", key), "allow")
	denied := answered(start(nil, "--client-id", "terminal"), "deny")

	claims := printedClaims(public)
	assert.Equal(t, "the token", claims.Email+" "+claims.Scope, "ana@example.com tickets.write")
	assert.Equal(t, "the lines of standard output", strings.Count(public.Stdout.String(), "\n"), 1)
	assert.Equal(t, "the bound token's type", printedClaims(bound).TokenType(), "DPoP")
	assert.Lacks(t, bound.Printed(), secret, "authzv_")
	denied.Fails("error: access_denied")

	start(nil, "--client-id", "cli").Fails("error: unauthorized_client")
	start(nil).Fails("--device needs --client-id")
	start(nil, "--client-id", "terminal", "--token-file", key).Fails("leave out --token-file")
	start(rig.Env{"AUTHZ_RESOURCE": ""}, "--client-id", "terminal", "--admin").Fails("--admin and --device")
}
