package grant

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/wire"
)

// A person gets at most 20 tries within a code's life, and so hits it with a chance below 2^-38 (RFC 8628 §5.1).
const (
	guessBurst    = 10
	guessInterval = time.Minute
)

// The refusals of FindDevice.
var (
	ErrUnknownUserCode = Refuse(wire.InvalidGrant, "No device is waiting with this code. It may have expired.")
	ErrTooManyGuesses  = Refuse(wire.SlowDown, "You have entered too many wrong codes. Try again in a minute.")
)

// guessRow is a person's token bucket for wrong codes. It expires when it is full again.
type guessRow struct {
	ExpiresMS int64 `gorm:"column:expires_ms"`
}

func (guessRow) TableName() string { return "device_guesses" }

// takeGuess checks again under the row's lock, so that racing replicas never overdraw.
const takeGuess = `INSERT INTO device_guesses (tenant, id, expires_ms) VALUES (@Tenant, @Person, @First)
ON CONFLICT (tenant, id) DO UPDATE SET expires_ms =
	CASE WHEN device_guesses.expires_ms > @Now THEN device_guesses.expires_ms + @Cost ELSE excluded.expires_ms END
WHERE device_guesses.expires_ms <= @Latest`

type guess struct {
	Tenant, Person           string
	Now, Cost, First, Latest int64
}

// FindDevice returns the request with a user code, if it is pending or the loaded person has answered it.
// Only a person who is signed in can try a code, and each wrong one counts against them.
func (op *Operation) FindDevice(ctx context.Context, code UserCode) (*DeviceRequest, error) {
	g := guess{
		Tenant: op.Tenant.Name,
		Person: op.person.ID,
		Now:    op.Now.UnixMilli(),
		Latest: op.Now.Add((guessBurst - 1) * guessInterval).UnixMilli(),
	}
	bucket, err := store.Find[guessRow](op.step.db.Read(ctx).Where("tenant = ? AND id = ?", g.Tenant, g.Person))
	if err != nil {
		return nil, err
	}
	if bucket != nil && bucket.ExpiresMS > g.Latest {
		return nil, ErrTooManyGuesses
	}
	device, err := store.Find[DeviceRequest](op.liveDevices(ctx).Where("user_code = ?", code.digest(op.Tenant)))
	if err != nil {
		return nil, err
	}
	isWrong := device == nil || device.Status != DevicePending && device.Person != g.Person
	if isWrong {
		g.Cost = guessInterval.Milliseconds()
	}
	g.First = g.Now + g.Cost
	// A right code costs nothing, but takes its turn: or it would pass among any number that are sent at once.
	op.Write(func(tx *gorm.DB) error { return store.OneRow(tx.Exec(takeGuess, g)) })
	if isWrong {
		return nil, ErrUnknownUserCode
	}
	return device, nil
}
