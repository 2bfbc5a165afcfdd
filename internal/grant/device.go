package grant

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// A device's request (RFC 8628) gives nothing. A person finds it by its user code (deviceguess.go), and their yes
// makes the Record that an authorization request would. The device code then stands for that record's code
// (devicepoll.go), so from there on the two are one kind of grant.

const (
	// DeviceLifetime is how long a person has to answer.
	DeviceLifetime = 10 * time.Minute
	deviceInterval = 5 * time.Second

	// Anyone can name a public client, so these bound its unanswered requests.
	maxPendingPerClient  = 5000
	maxPendingPerAddress = 100

	deviceCode HandleKind = "authzv"
)

var errTooManyDevices = Refuse(
	wire.TemporarilyUnavailable,
	"Too many of this client's device codes are waiting for an answer. Try again in a few minutes.",
)

// DeviceStatus is how far a device's request has come.
type DeviceStatus string

// The statuses.
const (
	DevicePending DeviceStatus = "pending"
	DeviceAllowed DeviceStatus = "allowed"
	DeviceDenied  DeviceStatus = "denied"
)

// DeviceRequest is what a device has asked for, and what has become of it.
type DeviceRequest struct {
	Tenant string `gorm:"primaryKey"`
	ID     string `gorm:"primaryKey"`
	// UserCode is derived from the code.
	UserCode string

	Role   tenant.Role
	Client string
	// Resource is canonical. It and Scope are as asked for, and may be empty.
	Resource, Scope string
	// BoundKey, unless empty, is the key that each poll must prove.
	BoundKey string
	// Address is the network that the request came from.
	Address string

	Status DeviceStatus
	// Person has answered, with Receipt. After a yes that is the grant's ID.
	Person, Receipt string

	CreatedMS int64 `gorm:"column:created_ms"`
	PolledMS  int64 `gorm:"column:polled_ms"`
	ExpiresMS int64 `gorm:"column:expires_ms"`
}

// TableName is for GORM.
func (DeviceRequest) TableName() string { return "device_requests" }

// BeginDevice stores a request that has the fields from Role to Address, and returns its codes (RFC 8628 §3.2).
// Nothing is decided yet, so it leaves no receipt.
func (a *Attempt) BeginDevice(ctx context.Context, d *DeviceRequest) (*wire.DeviceAuthorization, error) {
	code := newUserCode()
	d.Tenant = a.Tenant.Name
	d.ID = receipt.NewID()
	d.UserCode = code.digest(a.Tenant)
	d.Status = DevicePending
	d.CreatedMS = a.Now.UnixMilli()
	d.ExpiresMS = a.Now.Add(DeviceLifetime).UnixMilli()
	if room, err := d.hasRoom(a.step.db.Read(ctx)); err != nil {
		return nil, err
	} else if !room {
		return nil, errTooManyDevices
	}
	a.Write(d.insert)
	a.SkipReceipt()

	page := a.Tenant.URL + tenant.DevicePath
	return &wire.DeviceAuthorization{
		DeviceCode:              deviceCode.sign(a.Tenant, d.Role, "0", d.ID),
		UserCode:                code.String(),
		VerificationURI:         page,
		VerificationURIComplete: page + "?user_code=" + code.String(),
		ExpiresIn:               int64(DeviceLifetime.Seconds()),
		Interval:                int64(deviceInterval.Seconds()),
	}, nil
}

func (d *DeviceRequest) hasRoom(db *gorm.DB) (bool, error) {
	var pending struct{ OfClient, OfAddress int }
	err := db.Model(&DeviceRequest{}).
		Select("count(*) AS of_client, count(*) FILTER (WHERE address = ?) AS of_address", d.Address).
		Where("tenant = ? AND client = ? AND status = ?", d.Tenant, d.Client, DevicePending).
		Where("expires_ms > ?", d.CreatedMS).
		Scan(&pending).Error
	return pending.OfClient < maxPendingPerClient && pending.OfAddress < maxPendingPerAddress, err
}

// insert counts again under a lock, so that racing replicas never pass the bounds.
func (d *DeviceRequest) insert(tx *gorm.DB) error {
	if tx.Name() == string(store.Postgres) { // On SQLite, one transaction writes at a time.
		sum := sha256.Sum256([]byte("authz devices " + d.Tenant + " " + d.Client))
		lock := int64(binary.BigEndian.Uint32(sum[:])) << 31
		if err := tx.Exec("SELECT pg_advisory_xact_lock(?)", lock).Error; err != nil {
			return err
		}
	}
	if room, err := d.hasRoom(tx); err != nil {
		return err
	} else if !room {
		return store.ErrStale
	}
	// If the user code is taken, the next attempt draws another.
	return store.OneRow(tx.Clauses(clause.OnConflict{DoNothing: true}).Create(d))
}

// AllowDevice makes the grant that a decision to Authorize allowed. As with a code, the device has two minutes
// to fetch it.
func (d *Decision) AllowDevice(device *DeviceRequest) {
	a := d.attempt
	a.WriteIfGranted(a.answerDevice(device, DeviceAllowed, min(device.ExpiresMS, d.NewRecord().ExpiresMS)))
}

// DenyDevice ends a request for good, in the name of the loaded person, however the operation ends.
func (op *Operation) DenyDevice(device *DeviceRequest) {
	op.Write(op.answerDevice(device, DeviceDenied, device.ExpiresMS))
}

// answerDevice lets one of several racing answers count. The others are decided again.
func (op *Operation) answerDevice(device *DeviceRequest, status DeviceStatus, expiresMS int64) func(*gorm.DB) error {
	answer := &DeviceRequest{Status: status, Person: op.person.ID, Receipt: op.receipt.ID, ExpiresMS: expiresMS}
	return func(tx *gorm.DB) error { return store.OneRow(device.whilePending(tx).Updates(answer)) }
}

func (d *DeviceRequest) whilePending(tx *gorm.DB) *gorm.DB {
	return tx.Model(&DeviceRequest{}).Where("tenant = ? AND id = ? AND status = ?", d.Tenant, d.ID, DevicePending)
}

func (op *Operation) liveDevices(ctx context.Context) *gorm.DB {
	return op.step.db.Read(ctx).Where("tenant = ? AND expires_ms > ?", op.Tenant.Name, op.Now.UnixMilli())
}
