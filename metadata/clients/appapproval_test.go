package clients_test

import (
	"strings"
	"testing"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestOneRegistrationCannotSpendAnothersApproval(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	notes := w.Govern(guard.Backend{URL: w.MCPServer(testbed.MCPOptions{}).URL}, testbed.NotesContracts)
	list(w, "app:any", anyTerm)
	tokenOf := func(name string) string {
		return allowed(w, install(w, name), "resource", notes.URL).Redeem().Granted().AccessToken
	}
	mine, other := tokenOf("Terminal"), tokenOf("Termite")
	link := notes.Call(mine, "purge", `{"text": "hello"}`).Stopped(wire.ApprovalRequired).URL
	b, path := w.Browser(alice), strings.TrimPrefix(link, w.Issuer)
	b.Open(path)
	b.Post(path, testbed.Form("decision", "allow"))
	notes.Call(other, "purge", `{"text": "hello"}`).Stopped(wire.ApprovalRequired)
	notes.Call(mine, "purge", `{"text": "hello"}`).Ran()
}
