package testbed

import (
	"fmt"
	"slices"

	"github.com/authz/authz/internal/wire"
)

// WithDevices lists two clients with the grants device_code, refresh_token and id_jag: terminal, which is public,
// and kiosk, which has a secret. People must be able to sign in already.
func (w *World) WithDevices() *World {
	w.tb.Helper()
	const grants = "grants: [device_code, refresh_token, id_jag]"
	w.Put("/clients/terminal", fmt.Sprintf("{name: Example Terminal, %s}", grants))
	w.Put("/clients/kiosk", fmt.Sprintf("{name: Example Kiosk, secret: %s, %s}", Secret("kiosk"), grants))
	return w
}

// Device is a client that waits for a person's answer.
type Device struct {
	wire.DeviceAuthorization
	world        *World
	role, client string
}

// BeginDevice asks for a device code for tickets, and fails the test without one. params are as for Form.
func (w *World) BeginDevice(client string, params ...string) *Device {
	w.tb.Helper()
	return w.beginDevice("", client, slices.Concat([]string{"resource", Tickets}, params))
}

// BeginDeviceAtIDP is BeginDevice for a sign-in at /idp.
func (w *World) BeginDeviceAtIDP(client string, params ...string) *Device {
	w.tb.Helper()
	return w.beginDevice("/idp", client, slices.Concat([]string{"scope", "openid email"}, params))
}

func (w *World) beginDevice(role, client string, params []string) *Device {
	w.tb.Helper()
	answer := w.PostAs(client, role+"/device_authorization", params...).OK()
	return &Device{DeviceAuthorization: Decode[wire.DeviceAuthorization](answer), world: w, role: role, client: client}
}

// At is the same device, reaching another replica or proving a key.
func (d *Device) At(w *World) *Device {
	other := *d
	other.world = w
	return &other
}

// Poll asks for the token. params are as for Form.
func (d *Device) Poll(params ...string) Answer {
	d.world.tb.Helper()
	form := []string{"grant_type", wire.GrantDeviceCode, "device_code", d.DeviceCode}
	return d.world.PostAs(d.client, d.role+"/token", slices.Concat(form, params)...)
}

// OpenDevice follows a device's link.
func (b *Browser) OpenDevice(d *Device) Page {
	b.World.tb.Helper()
	return b.Follow(b.Load(d.VerificationURIComplete, nil))
}

// AnswerDevice follows a device's link, and answers with "allow" or "deny". It fails the test if it is not asked.
func (b *Browser) AnswerDevice(d *Device, decision string) Page {
	b.World.tb.Helper()
	return b.Submit(b.OpenDevice(d), `name="decision"`, "decision", decision)
}
