package web_test

import (
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testbrowser"
	"github.com/authz/authz/internal/wire"
)

func TestInABrowserADeviceIsAllowedDeniedAndEnded(t *testing.T) {
	w := withStaff(testbed.New(t)).WithDevices()
	w.Provider.Adopt(testbed.Habits{Person: olivia})
	b := testbrowser.Start(t)
	device := w.BeginDevice("terminal", "scope", "tickets.read tickets.write")

	b.Open(device.VerificationURI)
	b.Check("device-code", "Connect a device")
	// The redirect after this form leads to the provider, which form-action would stop.
	b.Type("#user_code", "bbbbb bbbbb")
	b.Follow("form button")
	b.Shows(".faults", "No device is waiting")
	b.Check("device-code-wrong", "Connect a device")
	b.Set("#user_code", strings.ToLower(device.UserCode))
	b.Follow("form button")
	b.Shows("main", device.UserCode, testbed.Tickets, "If someone sent you this code")
	b.Check("device-consent", "Example Terminal")

	// So does the one after an answer that comes too late.
	w.Clock.Advance(6 * time.Minute)
	b.Follow("[value=allow]")
	device.Poll().Refused(wire.AuthorizationPending, "")
	b.Follow("[value=allow]")
	b.Check("device-allowed", "You allowed the device")
	tokens := device.Poll().Granted()

	b.Follow("main .button")
	b.Shows(".apps", "Example Terminal", "Through a code that you confirmed for a device")
	b.Follow(`[action$="/end-client"] button`)
	w.Refresh("terminal", tokens.RefreshToken).Refused(wire.InvalidGrant, "")

	unwanted := w.BeginDeviceAtIDP("kiosk")
	b.Open(unwanted.VerificationURIComplete)
	b.Check("device-consent-idp", "your MCP servers")
	b.Follow("[value=deny]")
	b.Check("device-denied", "The device was given nothing")
	unwanted.Poll().Refused(wire.AccessDenied, "")
}

func TestInABrowserAnOwnerGivesAClientTheDeviceGrant(t *testing.T) {
	w := withStaff(testbed.New(t))
	w.Put("/admins/owner", `who: ["client:ops", "user:olivia@example.com"]`)
	w.PostAs("terminal", "/device_authorization").Refused(wire.UnauthorizedClient, "")
	b := signInAs(t, w, olivia, "/admin/client/edit?id=terminal")
	b.Click("[value=device_code]")
	b.Follow("main form .primary")
	b.Shows("[role=status]", "terminal")
	w.PostAs("terminal", "/device_authorization").OK()
}
