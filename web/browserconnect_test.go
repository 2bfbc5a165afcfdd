package web_test

import (
	"net/http"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testbrowser"
)

// The box lies outside its form, so only a browser shows that it is sent.
func TestInABrowserAnOwnerTicksTheDeviceGrantOfAuthzConnect(t *testing.T) {
	w := withStaff(testbed.New(t))
	w.Put("/admins/owner", `{who: ["client:ops", "user:ada@example.com"]}`)
	w.Provider.Adopt(testbed.Habits{Person: ada})
	b := testbrowser.Start(t)
	b.Open(w.Issuer + "/sign-in/corp")
	b.Open(w.Issuer + "/admin/clients")
	b.Check("known-clients", "Clients")

	b.Click("[name=device]")
	b.Follow("[value=authz-connect]")
	b.Shows("[role=status]", "You added client authz-connect")
	assert.Contains(t, w.Admin(http.MethodGet, "/clients/authz-connect", "").OK().Body, `"device_code"`)
}
