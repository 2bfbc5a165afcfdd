// Package clients is the registry of clients that describe themselves.
//
// A client gives a Description of itself (description.go) in a metadata document that
// we fetch (document.go), or by registering (register.go). Registry joins that with the
// catalog (registry.go). An unlisted client, and a change to a listed one's document,
// wait for an administrator (review.go). One approval covers all of an app's registrations (app.go).
//
// This is not a supported Go API.
package clients

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/wire"
)

// Registry knows the clients that describe themselves, for every tenant.
type Registry struct {
	db        *store.DB
	step      *grant.Step
	documents *documents
	// Registrations are limited by address, and by tenant.
	byAddress, byTenant *admission.Rates
	now                 func() time.Time
	log                 *slog.Logger
}

// New wires the service.
func New(db *store.DB, step *grant.Step, fetcher Fetcher, now func() time.Time, log *slog.Logger) *Registry {
	return &Registry{
		db:        db,
		step:      step,
		documents: newDocuments(fetcher, now, log),
		now:       now,
		log:       log,
		byAddress: admission.NewRates(registerBurst, registerPerSecond),
		byTenant:  admission.NewRates(tenantBurst, tenantPerSecond),
	}
}

// approvedRow is the copy of a listed client's document that is in force.
type approvedRow struct {
	Tenant      string      `gorm:"primaryKey"`
	ID          string      `gorm:"primaryKey"`
	Description Description `gorm:"serializer:json"`
	// Latest is the document as it was last fetched, or nil if none has been since the approval.
	Latest    *Description `gorm:"serializer:json"`
	FetchedMS int64        `gorm:"column:fetched_ms"`
}

func (approvedRow) TableName() string { return "client_documents" }

func approvedCopyOf(db *gorm.DB, tenant, id string) *gorm.DB {
	return db.Model(&approvedRow{}).Where("tenant = ? AND id = ?", tenant, id)
}

// described is a description, and the write that makes it last if it is not stored for good yet.
type described struct {
	Description
	keep func(*gorm.DB) error
}

// Describe returns a client that describes itself, or nil if there is none with the ID.
func (c *Registry) Describe(ctx context.Context, attempt *grant.Attempt, id string) (*grant.Client, error) {
	found, err := c.find(ctx, attempt, id)
	if err != nil || found == nil {
		return nil, err
	}
	registration := found.registration(id)
	listing := attempt.Catalog.Listing(attempt.Catalog.IDOf(id, registration))
	if listing.IsApp() {
		return found.asApp(listing, registration), nil
	}
	entry := catalog.Client{Grants: found.Grants}
	if listing != nil {
		entry = *listing
	}
	client := &grant.Client{Client: &entry, Listing: listing, Registration: registration, Keep: found.keep}

	// What an administrator wrote comes before what the client says.
	entry.ID, entry.Name = id, cmp.Or(entry.Name, found.Name)
	entry.RequireDPoP = entry.RequireDPoP || found.BindsTokens
	if len(entry.RedirectURIs) == 0 {
		entry.RedirectURIs = found.RedirectURIs
	}
	switch {
	case entry.HasKeys():
	case found.hasSecret():
		entry.Secret = new(catalog.Secret)
		err = entry.Secret.UnmarshalText([]byte(secretOf(attempt.Tenant, id)))
	case found.lacksKeys():
		return nil, errKeysWithdrawn
	default:
		entry.JWKS, entry.JWKSURI = found.JWKS, found.JWKSURI
		client.OwnKeys, client.KeysOptional = true, found.AuthMethod == wire.AuthNone
	}
	return client, err
}

func (c *Registry) find(ctx context.Context, attempt *grant.Attempt, id string) (*described, error) {
	switch {
	case strings.HasPrefix(id, catalog.RegisteredPrefix):
		return c.registered(ctx, attempt.Tenant, id)
	case !catalog.IsDocumentID(id):
		return nil, nil
	}
	if err := catalog.CheckDocumentID(id); err != nil {
		return nil, grant.Refuse(wire.InvalidClient, "The client_id %v, so it cannot name a metadata document.", err)
	}
	if err := checkChosenID(attempt, id); err != nil {
		return nil, err
	}
	if attempt.Catalog.Listing(id) != nil {
		return c.approved(ctx, attempt, id)
	}
	live, err := c.documents.get(ctx, c.want(attempt, id))
	if err != nil {
		return nil, err
	}
	return &described{Description: live.Description}, nil
}

func (c *Registry) want(attempt *grant.Attempt, id string) wanted {
	tenant, now := attempt.Tenant.Name, attempt.Now
	return wanted{tenant: tenant, url: id, inUse: func(ctx context.Context) bool {
		held, err := c.step.HasGrant(ctx, tenant, id, now)
		return err == nil && held
	}}
}

// approved returns the copy that was approved, or else first used. A document that
// differs from it adds nothing until an administrator says so.
func (c *Registry) approved(ctx context.Context, attempt *grant.Attempt, id string) (*described, error) {
	tenant := attempt.Tenant.Name
	row, err := store.Find[approvedRow](approvedCopyOf(c.db.Read(ctx), tenant, id))
	if err != nil {
		return nil, err
	}
	w := c.want(attempt, id)
	w.listed = row != nil || !attempt.Catalog.Listing(id).IsPattern() // Anyone can make up an ID that a * covers.
	if row != nil {
		w.stored = &goodCopy{Description: row.Description, fetched: time.UnixMilli(row.FetchedMS)}
	}
	live, err := c.documents.get(ctx, w)
	if err != nil {
		return nil, err
	}
	if row == nil {
		first := &approvedRow{
			Tenant:      tenant,
			ID:          id,
			Description: live.Description,
			FetchedMS:   live.fetched.UnixMilli(),
		}
		return &described{Description: live.Description, keep: func(tx *gorm.DB) error {
			return store.OneRow(tx.Clauses(clause.OnConflict{DoNothing: true}).Create(first))
		}}, nil
	}
	// Another replica's cache may hold a copy that is older than the approved one.
	latest := row.Latest
	if live.fetched.UnixMilli() > row.FetchedMS {
		latest = &live.Description
		attempt.Write(func(tx *gorm.DB) error { return row.noteFetch(tx, attempt, live) })
	}
	return &described{Description: row.Description.withoutWithdrawn(latest)}, nil
}

func (row *approvedRow) noteFetch(tx *gorm.DB, attempt *grant.Attempt, live *goodCopy) error {
	noted := approvedCopyOf(tx, row.Tenant, row.ID).Where("fetched_ms = ?", row.FetchedMS).
		Updates(&approvedRow{Latest: &live.Description, FetchedMS: live.fetched.UnixMilli()})
	if noted.Error != nil || noted.RowsAffected == 0 { // Another request has noted it, or an administrator has decided.
		return noted.Error
	}
	if live.Fingerprint() == row.Description.Fingerprint() {
		return reviewOf(tx, row.Tenant, row.ID).Delete(&reviewRow{}).Error
	}
	return enqueue(tx, attempt, newReviewRow(row.Tenant, row.ID, live.Description, live.fetched))
}

// Sweep deletes the registrations that were never used, and the reviews that nobody took up.
func (c *Registry) Sweep(ctx context.Context, now time.Time) error {
	return errors.Join(
		c.db.Sweep(ctx, registrationRow{}.TableName(), "tenant, id", now),
		c.db.Sweep(ctx, reviewRow{}.TableName(), "tenant, id", now),
	)
}
