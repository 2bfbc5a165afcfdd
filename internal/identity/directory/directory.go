// Package directory knows who people are: their identities at providers, their
// addresses and their groups.
//
// A provider's token becomes a Statement. Resolve finds the Person whom it is
// about, and returns them as they are once it is applied, with the write that
// makes it so. People are cached; the commit checks a person's version before
// anything that was decided about them is answered.
package directory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/platform/cache"
	"github.com/authz/authz/internal/store"
)

const cachedPeople = 200_000

// ErrUnknown reports that no person has an ID.
var ErrUnknown = errors.New("no such person")

// ErrLinkBroken reports a statement by an identity that no longer has the address
// by which it was joined to a person, or whose provider no longer links.
var ErrLinkBroken = errors.New("the link by email no longer holds")

// Directory holds the people of every tenant.
type Directory struct {
	db     *store.DB
	people *cache.Cache[personKey, *Person]
	// An identity never moves to another person, so this cache is never stale.
	owners *cache.Cache[ownerKey, string]
}

type personKey struct{ tenant, id string }

// ownerKey is a digest, which is a third of the size of what it stands for.
type ownerKey [sha256.Size]byte

func newOwnerKey(tenant string, key identityKey) ownerKey {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", tenant, key.Issuer, key.IssuerTenant, key.Subject))
}

type personRow struct {
	Tenant    string
	ID        string
	Version   int64
	Epoch     int64   `gorm:"column:era"`
	EndedMS   int64   `gorm:"column:ended_ms"`
	CreatedMS int64   `gorm:"column:created_ms"`
	Choices   Choices `gorm:"serializer:json;<-:false"`
}

func (personRow) TableName() string { return "people" }

func (r personRow) person() *Person {
	return &Person{ID: r.ID, Version: r.Version, Epoch: r.Epoch, endedMS: r.EndedMS, Choices: r.Choices}
}

type addressRow struct {
	Tenant string
	Email  string
	Person string
}

func (addressRow) TableName() string { return "addresses" }

// New reads nothing yet.
func New(db *store.DB) *Directory {
	return &Directory{
		db:     db,
		people: cache.New[personKey, *Person](cachedPeople, 0),
		owners: cache.New[ownerKey, string](cachedPeople, 0),
	}
}

// Person returns a person as last seen, or ErrUnknown.
func (d *Directory) Person(ctx context.Context, tenant, id string) (*Person, error) {
	if person, ok := d.people.Get(personKey{tenant, id}); ok {
		return person, nil
	}
	return d.Current(ctx, tenant, id)
}

// Current returns a person with every change acknowledged before the call, for a
// request that does not go through the commit.
func (d *Directory) Current(ctx context.Context, tenant, id string) (*Person, error) {
	person, err := readPerson(d.db.Read(ctx), tenant, id)
	if err != nil {
		return nil, err
	}
	person.shrink(tenant)
	d.Keep(tenant, person)
	return person, nil
}

// Forget drops a person from the cache, after a change or a stale decision.
func (d *Directory) Forget(tenant, id string) { d.people.Forget(personKey{tenant, id}) }

// Keep caches a person whose update was committed.
func (d *Directory) Keep(tenant string, person *Person) {
	d.people.Set(personKey{tenant, person.ID}, person)
}

// shrink drops what would be most of the cache: the room that GORM leaves for twenty rows in each slice, and second
// copies of strings.
func (p *Person) shrink(tenant string) {
	p.identities = slices.Clone(p.identities)
	p.addresses = slices.Clone(p.addresses)
	p.accounts = slices.Clone(p.accounts)
	for n := range p.identities {
		i := &p.identities[n]
		i.Tenant, i.Person = tenant, p.ID
		if at := slices.Index(p.addresses, i.Email); at >= 0 {
			i.Email = p.addresses[at]
		}
	}
}

// readPerson reads the version first. If the person changes while the rest is read,
// the version is old, and the commit refuses what is decided on it.
func readPerson(db *gorm.DB, tenant, id string) (*Person, error) {
	row, err := store.Find[personRow](db.Where("tenant = ? AND id = ?", tenant, id))
	if row == nil {
		return nil, cmp.Or(err, ErrUnknown)
	}
	person := row.person()
	const theirs = "tenant = ? AND person = ?"
	if err := db.Where(theirs, tenant, id).Order("issuer, subject").Find(&person.identities).Error; err != nil {
		return nil, err
	}
	if err := db.Model(&addressRow{}).Where(theirs, tenant, id).Pluck("email", &person.addresses).Error; err != nil {
		return nil, err
	}
	return person, readAccounts(db, tenant, person)
}

// owner returns the ID of the person with an identity, or "".
func (d *Directory) owner(ctx context.Context, tenant string, key identityKey) (string, error) {
	cached := newOwnerKey(tenant, key)
	if id, ok := d.owners.Get(cached); ok {
		return id, nil
	}
	var id string
	err := d.db.Read(ctx).Model(&identity{}).Select("person").
		Where(
			"tenant = ? AND issuer = ? AND issuer_tenant = ? AND subject = ?",
			tenant,
			key.Issuer,
			key.IssuerTenant,
			key.Subject,
		).
		Scan(&id).Error
	if err == nil && id != "" {
		d.owners.Set(cached, id)
	}
	return id, err
}

// ownerButForTenant finds the person whose provider names its tenant in some
// tokens and not in others. Two tenants that are both named stay apart.
func (d *Directory) ownerButForTenant(ctx context.Context, tenant string, key identityKey) (string, error) {
	var same []identity
	const bySubject = "tenant = ? AND issuer = ? AND subject = ?"
	err := d.db.Read(ctx).Where(bySubject, tenant, key.Issuer, key.Subject).Limit(2).Find(&same).Error
	if err != nil || len(same) != 1 || same[0].Key.IssuerTenant != "" && key.IssuerTenant != "" {
		return "", err
	}
	return same[0].Person, nil
}

// holder returns the ID of the person who holds an address, or "".
func (d *Directory) holder(ctx context.Context, tenant, email string) (id string, err error) {
	err = d.db.Read(ctx).Model(&addressRow{}).Select("person").
		Where("tenant = ? AND email = ?", tenant, email).Scan(&id).Error
	return id, err
}
