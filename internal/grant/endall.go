package grant

import (
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/tenant"
)

// It is the new epoch that ends tokens, and any record that a racing request adds. Records are
// deleted so that no list shows them.

// EndPerson ends all of a person's grants and sessions for good.
func EndPerson(tx *gorm.DB, tenant, person string, now time.Time) error {
	if err := directory.NextEpoch(tx, tenant, person, now); err != nil {
		return err
	}
	return tx.Where("tenant = ? AND person = ?", tenant, person).Delete(&Record{}).Error
}

// EndAll ends for good all that one of the targets has a hand in.
func EndAll(tx *gorm.DB, t *tenant.Tenant, c *catalog.Snapshot, targets []suspension.Target) error {
	if err := t.Suspensions.Cut(tx, targets); err != nil {
		return err
	}
	isTarget := func(other suspension.Target) bool {
		return slices.ContainsFunc(targets, func(target suspension.Target) bool { return target.Covers(other) })
	}
	for _, server := range catalog.All[*catalog.Server](c) {
		if !isTarget(suspension.Server(server.Name)) {
			continue
		}
		err := tx.Where("tenant = ? AND resource = ?", t.Name, server.CanonicalURL()).Delete(&Record{}).Error
		if err != nil {
			return err
		}
	}
	holders, err := holdersIn(tx, t.Name)
	if err != nil {
		return err
	}
	isSpared := func(h holder) bool {
		return !slices.ContainsFunc(suspension.OfClient(c, h.Client, h.Registration), isTarget)
	}
	return dropRecordsOf(tx, t.Name, slices.DeleteFunc(holders, isSpared))
}
