package grant

import (
	"context"
	"crypto/hmac"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// pollSlack allows for a poll that was delayed, and for the replicas' clocks.
const pollSlack = time.Second

// DeviceStatusError tells a device that it has no grant to fetch (RFC 8628 §3.5). It reports, and decides
// nothing, so it needs no receipt.
type DeviceStatusError struct{ Answer *RefusalError }

func (e *DeviceStatusError) Error() string { return e.Answer.Error() }

func deviceStatus(code wire.ErrorCode, format string, args ...any) error {
	return &DeviceStatusError{Refuse(code, format, args...)}
}

// HoldDevice is Hold for a device code, once a person has allowed its request. Until then the error
// is a *DeviceStatusError.
func (a *Attempt) HoldDevice(ctx context.Context, role tenant.Role, code string, client *Client) (*Held, error) {
	parts := strings.SplitN(code, "_", 4)
	if len(parts) < 4 || !hmac.Equal([]byte(code), []byte(deviceCode.sign(a.Tenant, role, "0", parts[2]))) {
		return nil, Refuse(wire.InvalidGrant, "The device code was not issued here.")
	}
	device, err := store.Find[DeviceRequest](a.liveDevices(ctx).Where("id = ?", parts[2]))
	switch {
	case err != nil:
		return nil, err
	case device == nil:
		return nil, deviceStatus(wire.ExpiredToken, "The device code has expired. Ask for a new one.")
	case device.Client != client.OwnID():
		return nil, Refuse(wire.InvalidGrant, "The device code was issued to another client.")
	case !a.Holds(device.BoundKey): // It comes before reuse, or whoever saw a used code could end its grant.
		return nil, Refuse(
			wire.InvalidGrant,
			"The device code is bound to a key. Send a DPoP proof that is signed with that key.",
		)
	case device.Status == DevicePending:
		return nil, a.notePoll(device)
	case device.Status != DeviceAllowed: // The device may be a stranger's, so it is told neither who nor why.
		return nil, deviceStatus(wire.AccessDenied, "The request was refused. Receipt %s.", device.Receipt)
	}

	held, err := a.Hold(ctx, role, Code, Code.sign(a.Tenant, role, "0", device.Receipt), client)
	switch {
	case err != nil:
		return nil, err
	case held == nil:
		return nil, Code.Unknown()
	case held.Reused():
		return nil, held.EndForReuse()
	}
	return held, nil
}

// notePoll writes nothing for a poll that comes too soon, so polling cannot load the database with writes.
func (a *Attempt) notePoll(device *DeviceRequest) error {
	if a.Now.Sub(time.UnixMilli(device.PolledMS)) < deviceInterval-pollSlack {
		return deviceStatus(wire.SlowDown, "The poll came too soon. Wait five seconds longer between polls.")
	}
	a.Write(func(tx *gorm.DB) error {
		unchanged := device.whilePending(tx).Where("polled_ms = ?", device.PolledMS)
		return store.OneRow(unchanged.Update("polled_ms", a.Now.UnixMilli()))
	})
	return deviceStatus(wire.AuthorizationPending, "The person has not answered yet.")
}
