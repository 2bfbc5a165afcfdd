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
