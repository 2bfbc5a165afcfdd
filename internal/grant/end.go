package grant

import (
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant/commit"
	"github.com/authz/authz/internal/wire"
)

// An ended grant and a revoked token are replay records. A request that depends
// on one checks it in the same commit as its receipt.

// endedFor outlasts every token that the grant can have issued.
const endedFor = catalog.MaxTokenLifetime + time.Hour

func endedGrant(id string) commit.Digest    { return commit.NewDigest("ended grant", "", id) }
func revokedToken(jti string) commit.Digest { return commit.NewDigest("revoked token", "", jti) }

// EndRecords are the replay records of which any one means that the grant, or its token, has been ended.
func (g Grant) EndRecords() []commit.Digest {
	if g.isNew {
		return nil
	}
	records := []commit.Digest{endedGrant(g.ID)}
	for _, id := range g.tokens {
		records = append(records, revokedToken(id))
	}
	return records
}

func (op *Operation) hasEnded(g Grant) bool {
	for _, digest := range g.EndRecords() {
		if !op.take(&op.records, commit.ReplayRecord{Digest: digest, CheckOnly: true}) {
			return true
		}
	}
	return false
}

// End ends grants and all that descends from them, however the request ends.
func (op *Operation) End(ids ...string) {
	// Every request takes the rows' locks in one order.
	ids = slices.Sorted(slices.Values(ids))
	for _, id := range ids {
		op.take(&op.records, commit.ReplayRecord{Digest: endedGrant(id), Expires: op.Now.Add(endedFor)})
	}
	op.receipt.Ended = append(op.receipt.Ended, ids...)
	op.Write(func(tx *gorm.DB) error {
		return tx.Where("tenant = ? AND id IN ?", op.Tenant.Name, ids).Delete(&Record{}).Error
	})
}

// Revoke ends one access token and what was delegated from it, and leaves its grant.
func (a *Attempt) Revoke(claims *wire.Claims) {
	until := time.Unix(claims.Expiry, 0).Add(listensFor) // An answer that outlasts its token must meet the record.
	a.take(&a.records, commit.ReplayRecord{Digest: revokedToken(claims.ID), Expires: until})
	a.receipt.GrantID, a.receipt.Ended = claims.GrantID, append(a.receipt.Ended, claims.ID)
	a.noteServer(canonical(claims.Audience))
}

// EndOne is End for an administrator, in the transaction of their receipt.
func EndOne(tx *gorm.DB, tenant, id string, now time.Time) error {
	// The row comes before the replay record, as in a request.
	if err := tx.Where("tenant = ? AND id = ?", tenant, id).Delete(&Record{}).Error; err != nil {
		return err
	}
	_, err := commit.SpendIn(tx, tenant, commit.ReplayRecord{Digest: endedGrant(id), Expires: now.Add(endedFor)})
	return err
}
