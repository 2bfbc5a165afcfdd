package grant

import (
	"context"
	"errors"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// MaxListed bounds how many of a person's grants are read at once.
const MaxListed = 2000

// Record is a grant that began with an authorization code or a device code, or a standing delegation.
type Record struct {
	Tenant string `gorm:"primaryKey"`
	ID     string `gorm:"primaryKey"`

	Person, Client, ClientName string
	Via                        policy.Via
	Provider                   string
	// Registration, unless zero, alone may use the grant. Client then follows the catalog: see FollowClients.
	Registration wire.Registration `gorm:"embedded;embeddedPrefix:registration_"`
	// Resource is canonical, and empty for a sign-in at /idp.
	Resource, Scope string

	RedirectURI, Challenge, Nonce string
	AuthTime                      int64

	// BoundKey is from dpop_jkt, or else from the latest proof.
	BoundKey string
	wire.Epoch

	// Generation is 0 until the code is redeemed, and then that of the newest refresh token.
	Generation int64
	// Rotations are the times at which the latest refresh tokens were replaced, the newest last.
	Rotations []int64 `gorm:"serializer:json"`

	CreatedMS int64 `gorm:"column:created_ms"`
	UsedMS    int64 `gorm:"column:used_ms"`
	// ExpiresMS is when nothing that was issued works any more.
	ExpiresMS int64 `gorm:"column:expires_ms"`
}

// TableName is for GORM.
func (Record) TableName() string { return "grants" }

// NewRecord describes what a decision to Authorize allowed. It is stored with the
// receipt, as it is by then.
func (d *Decision) NewRecord() *Record {
	a, r := d.attempt, d.request
	record := &Record{
		Tenant:       a.Tenant.Name,
		ID:           r.Grant.ID,
		Person:       r.Subject.ID,
		Client:       r.Client.ID,
		ClientName:   r.Client.Name,
		Registration: r.Client.Registration,
		Via:          r.Grant.Via,
		Provider:     r.Grant.Provider,
		Resource:     canonical(d.answer.Resource),
		Scope:        d.claims.Scope,
		BoundKey:     r.BoundKey,
		Nonce:        r.Nonce,
		AuthTime:     r.AuthTime,
		Rotations:    []int64{},
		Epoch:        a.Epoch(),
		CreatedMS:    a.Now.UnixMilli(),
		UsedMS:       a.Now.UnixMilli(),
		ExpiresMS:    a.Now.Add(codeLifetime).UnixMilli(),
	}
	a.WriteIfGranted(func(tx *gorm.DB) error { return tx.Create(record).Error })
	return record
}

func (r *Record) grant(settings *catalog.Settings) Grant {
	return Grant{
		ID:       r.ID,
		Via:      r.Via,
		Provider: r.Provider,
		Ends:     r.ends(settings),
		epoch:    r.Epoch,
		parties:  policy.Parties{Client: r.Client, Registration: r.Registration, Resource: r.Resource},
	}
}

// ends is the absolute end of the grant.
func (r *Record) ends(settings *catalog.Settings) time.Time {
	if r.Via == policy.ViaStanding {
		return time.UnixMilli(r.ExpiresMS)
	}
	return time.UnixMilli(r.CreatedMS).Add(time.Duration(settings.RefreshLifetime))
}

func (r *Record) role() tenant.Role {
	if r.Via.IsAtIDP() {
		return tenant.IdentityProvider
	}
	return tenant.AuthorizationServer
}

// RecordsOf lists a person's live grants, the latest used first. A client narrows the list.
func (s *Step) RecordsOf(ctx context.Context, t *tenant.Tenant, person, client string) (records []Record, err error) {
	err = s.db.Read(ctx).
		Where(&Record{Tenant: t.Name, Client: client}).
		Where("person = ? AND expires_ms > ?", person, s.now().UnixMilli()).
		Order("used_ms DESC").Limit(MaxListed).Find(&records).Error
	return records, err
}

// HasGrant reports whether some person's grant to a client has not expired.
func (s *Step) HasGrant(ctx context.Context, tenant, client string, now time.Time) (bool, error) {
	live := s.db.Read(ctx).Where("tenant = ? AND client = ? AND expires_ms > ?", tenant, client, now.UnixMilli())
	record, err := store.Find[Record](live.Select("id"))
	return record != nil, err
}

// Sweep deletes the records of grants, and what is kept about devices, once they have expired.
func (s *Step) Sweep(ctx context.Context, now time.Time) error {
	return errors.Join(
		s.db.Sweep(ctx, Record{}.TableName(), "tenant, id", now),
		s.db.Sweep(ctx, DeviceRequest{}.TableName(), "tenant, id", now),
		s.db.Sweep(ctx, guessRow{}.TableName(), "tenant, id", now),
	)
}
