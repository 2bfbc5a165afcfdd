package web_test

import (
	"net/http"
	"testing"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

func TestTheConsoleOffersTheFilesThatTheAPIGives(t *testing.T) {
	w := withStaff(testbed.New(t))
	b := w.Browser(audrey)
	page := b.Open("/admin/fleet").OK().Body
	for _, format := range fleet.Formats() {
		assert.Contains(t, page, "/admin/fleet/"+format.ID)
		file := b.Open("/admin/fleet/" + format.ID).OK()
		assert.Equal(t, format.ID, file.Body, w.Admin(http.MethodGet, "/fleet/"+format.ID, "").Body)
		assert.Equal(t, "its name", file.Header.Get("Content-Disposition"), "attachment; filename="+format.File)
	}
	b.Open("/admin/fleet/emacs").Is(http.StatusNotFound)
	w.Browser(ada).Open("/admin/fleet/codex").Is(http.StatusForbidden)
}

func TestTheConsoleGivesTheRegistrysURLOnlyWhileItIsOn(t *testing.T) {
	w := withStaff(testbed.New(t))
	b := w.Browser(audrey)
	page := b.Open("/admin/fleet").OK().Body
	assert.Lacks(t, page, w.Issuer+"/registry")
	assert.Contains(t, page, `href="/admin/settings">the settings`)
	w.Put("/settings", "public_registry: true")
	assert.Contains(t, b.Open("/admin/fleet").OK().Body, w.Issuer+"/registry<")
}

func TestTheConsoleLeadsWithTheOneAddressWhereItHasTheServer(t *testing.T) {
	w := withStaff(testbed.New(t))
	b, one := w.Browser(audrey), w.Issuer+"/mcp"
	assert.DeepEqual(t, "on the list", setUpLines(b.Open("/admin/servers")), []string{one})
	assert.DeepEqual(t, "for a guarded server", setUpLines(b.Open("/admin/servers/tickets?app=codex"))[:4], []string{
		one, testbed.Tickets, "codex mcp add authz --url " + one, "codex mcp add tickets --url " + testbed.Tickets,
	})
	external := reads(t, b.Open("/admin/servers/chat"), string(fleet.OtherIssuer))
	assert.Lacks(t, external.Body, one+"<")

	export := reads(t, b.Open("/admin/fleet"), "chat "+string(fleet.OtherIssuer))
	assert.Lacks(t, export.Body, `href="/admin/servers/tickets"`)
	file := click(t, b, export, "Download config.toml").Is(http.StatusOK, `"`+one+`"`, testbed.Chat)
	assert.Lacks(t, file.Body, testbed.Tickets)
	file = click(t, b, click(t, b, export, "Each server"), "Download config.toml").Is(http.StatusOK, testbed.Tickets)
	assert.Lacks(t, file.Body, one)
}
