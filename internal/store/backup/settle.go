package backup

import (
	"context"
	"database/sql"
	"fmt"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/store"
)

// Grants says what becomes of the access that a restored database holds. It cannot know what was ended since.
type Grants bool

// The choices.
const (
	EndGrants  Grants = false
	KeepGrants Grants = true
)

// Tokens from after the backup may carry later revocation epochs than it knows, and a cutoff ends only those of
// earlier epochs. So an epoch is set to the time in milliseconds, which no counter has reached.
const advanceEpoch = "era = CASE WHEN era < @now THEN @now ELSE era + 1 END"

var (
	// The rows of spendable work once, and may have been used since the backup.
	spendable = []string{"call_approvals", "console_tickets", "device_requests", "hub_state", "sign_ins"}
	// Those of granted give access, which may have been ended since.
	granted = []string{"grants", "sessions", "consents", "credentials", "account_loans"}
)

// Settle does for a database that other tools restored what Restore does last.
func (j Job) Settle(ctx context.Context, db *store.DB, grants Grants) error {
	return db.Write(ctx, func(tx *gorm.DB) error {
		if err := liftTimeouts(tx); err != nil {
			return err
		}
		return j.settle(db, tx, grants, "By other tools.")
	})
}

func (j Job) settle(db *store.DB, tx *gorm.DB, grants Grants, origin string) error {
	if _, err := j.Master.Lock(tx); err != nil {
		return err
	}
	now := sql.Named("now", j.Now().UnixMilli())
	if err := tx.Exec("UPDATE tenants SET restored_ms = @now, "+advanceEpoch, now).Error; err != nil {
		return err
	}
	if err := empty(tx, spendable); err != nil {
		return err
	}
	if grants == KeepGrants {
		return j.record(tx, receipt.DatabaseRestore, func(_ string, receipt *receipt.Receipt) error {
			receipt.Description = origin + " Grants and sessions were kept."
			return nil
		})
	}
	// ended_ms also refuses what providers issued earlier, such as an ID token.
	err := tx.Exec("UPDATE people SET version = version + 1, ended_ms = @now, "+advanceEpoch, now).Error
	if err != nil {
		return err
	}
	if err := empty(tx, granted); err != nil {
		return err
	}
	return j.record(tx, receipt.DatabaseRestore, func(tenant string, receipt *receipt.Receipt) (err error) {
		receipt.Description = origin + " All earlier access was ended."
		// Any of them may have leaked and been retired since, and would sign tokens of any epoch.
		receipt.SigningKeys, err = j.Master.RetireAll(tx, tenant, j.Now())
		if err != nil {
			return err
		}
		return suspension.NewStore(db, tenant).Cut(tx, []suspension.Target{suspension.Everyone})
	})
}

func empty(tx *gorm.DB, tables []string) error {
	for _, name := range tables {
		if err := tx.Exec("DELETE FROM " + name).Error; err != nil {
			return err
		}
	}
	return nil
}

type tenantRow struct {
	Name     string
	Revision int64 `gorm:"column:catalog_revision"`
}

// tenantStep does its part in one tenant, and says so in the receipt.
type tenantStep func(tenant string, receipt *receipt.Receipt) error

// record gives every tenant a receipt of a step, and fails unless the master key opens its keys.
func (j Job) record(tx *gorm.DB, action receipt.Action, step tenantStep) error {
	var tenants []tenantRow
	if err := tx.Table("tenants").Find(&tenants).Error; err != nil {
		return err
	}
	for _, t := range tenants {
		if _, err := j.Master.Load(tx, t.Name); err != nil {
			return fmt.Errorf("the keys of tenant %s: %w", t.Name, err)
		}
		recorded := receipt.New(tx.Statement.Context, action, j.Now())
		recorded.Outcome = receipt.Allow
		recorded.Subject = j.Author
		recorded.Revision = t.Revision
		if err := step(t.Name, recorded); err != nil {
			return err
		}
		if err := receipt.Insert(tx, t.Name, recorded); err != nil {
			return err
		}
	}
	return nil
}
