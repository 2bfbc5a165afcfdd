package clients

import (
	"cmp"
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/webhook"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
)

// Only a signed-in person queues an unlisted client, and none can fill the queue alone.
const (
	maxQueued         = 200
	maxQueuedByPerson = 10
	maxReviewsListed  = 1000
	reviewLifetime    = 30 * 24 * time.Hour
)

type reviewRow struct {
	Tenant      string      `gorm:"primaryKey"`
	ID          string      `gorm:"primaryKey"`
	Description Description `gorm:"serializer:json"`
	// App, unless empty, lets later registrations of the same app share the review.
	App string
	// AskedBy is empty for a change to a listed client.
	AskedBy, Email string
	// Dismissed keeps the same description from coming back until the row expires.
	Dismissed bool
	CreatedMS int64 `gorm:"column:created_ms"`
	ExpiresMS int64 `gorm:"column:expires_ms"`
}

func (reviewRow) TableName() string { return "client_reviews" }

func newReviewRow(tenant, id string, d Description, now time.Time) *reviewRow {
	return &reviewRow{
		Tenant:      tenant,
		ID:          id,
		Description: d,
		App:         appKey(d.registration(id)),
		CreatedMS:   now.UnixMilli(),
		ExpiresMS:   now.Add(reviewLifetime).UnixMilli(),
	}
}

func reviewOf(db *gorm.DB, tenant, id string) *gorm.DB {
	return db.Model(&reviewRow{}).Where("tenant = ? AND id = ?", tenant, id)
}

// reviewFor finds a client's own review, or its app's. One that waits comes before one that was dismissed.
func reviewFor(db *gorm.DB, tenant, id, app string) (*reviewRow, error) {
	const itsOwnOrItsApps = "tenant = ? AND (id = ? OR app <> '' AND app = ?)"
	return store.Find[reviewRow](db.Where(itsOwnOrItsApps, tenant, id, app).Order("dismissed"))
}

// isAbout reports whether a stored review is about what another would ask. It takes nil for none.
func (row *reviewRow) isAbout(other *reviewRow) bool {
	return row != nil && (row.ID != other.ID || row.Description.Fingerprint() == other.Description.Fingerprint())
}

func waitingReviews(db *gorm.DB, tenant string) *gorm.DB {
	return db.Model(&reviewRow{}).Where("tenant = ? AND NOT dismissed", tenant)
}

// enqueue replaces a client's review, unless that is about the same description.
func enqueue(tx *gorm.DB, attempt *grant.Attempt, row *reviewRow) error {
	queued, err := reviewFor(tx, row.Tenant, row.ID, row.App)
	if err != nil || queued.isAbout(row) {
		return err
	}
	// A client that waits already cannot flood a channel by changing its document.
	if queued == nil || queued.Dismissed {
		if err := webhook.Enqueue(tx, row.Tenant, attempt.Catalog, row.event(attempt)); err != nil {
			return err
		}
	}
	return store.Upsert(tx, row)
}

// event leaves out the client's name, which is whatever it likes to claim.
func (row *reviewRow) event(attempt *grant.Attempt) webhook.Event {
	text := "A change to a client's document waits for review: " + row.ID
	if row.AskedBy != "" {
		text = cmp.Or(row.Email, row.AskedBy) + " tried a client that now waits for review: " + row.ID
	}
	return webhook.Event{
		Type:    catalog.EventReviewRequested,
		Time:    attempt.Now,
		Text:    text,
		Link:    attempt.Tenant.URL + tenant.ConsolePath + "/clients",
		Subject: row.AskedBy,
		Email:   row.Email,
		Client:  row.ID,
	}
}

// AskForReview puts an unlisted client before an administrator, and reports whether it now waits for one.
func (c *Registry) AskForReview(
	ctx context.Context,
	attempt *grant.Attempt,
	id string,
	asker policy.Subject,
) (bool, error) {
	found, err := c.find(ctx, attempt, id)
	if err != nil || found == nil {
		return false, err
	}
	row := newReviewRow(attempt.Tenant.Name, id, found.Description, attempt.Now)
	row.AskedBy, row.Email = asker.ID, asker.Email

	queued, err := reviewFor(c.db.Read(ctx), row.Tenant, id, row.App)
	if err != nil {
		return false, err
	}
	if queued.isAbout(row) {
		return !queued.Dismissed, nil
	}
	if room, err := row.hasRoom(c.db.Read(ctx)); err != nil || !room {
		return false, err
	}
	attempt.Write(func(tx *gorm.DB) error {
		// The lock makes racing requests count each other.
		if _, err := attempt.Tenant.Catalog.Lock(tx); err != nil {
			return err
		}
		if room, err := row.hasRoom(tx); err != nil {
			return err
		} else if !room {
			return store.ErrStale
		}
		return enqueue(tx, attempt, row)
	})
	if found.keep != nil {
		attempt.Write(found.keep)
	}
	return true, nil
}

func (row *reviewRow) hasRoom(db *gorm.DB) (bool, error) {
	var count struct{ Waiting, Own int }
	err := waitingReviews(db, row.Tenant).Where("id <> ? AND asked_by <> ''", row.ID).
		Select("count(*) AS waiting, count(*) FILTER (WHERE asked_by = ?) AS own", row.AskedBy).Scan(&count).Error
	return count.Waiting < maxQueued && count.Own < maxQueuedByPerson, err
}

// Review is an unlisted client, or a change to a listed client's document, that waits for an administrator.
type Review struct {
	ID string `json:"id"`
	// Fingerprint names what is proposed, so that what is approved is what was looked at.
	Fingerprint string      `json:"fingerprint"`
	Proposed    Description `json:"proposed"`
	// IsApp says that an approval covers every public registration with this name and these redirects.
	IsApp bool `json:"app"`
	// Approved is what is in force meanwhile, for a change.
	Approved *Description `json:"approved,omitempty"`
	// AskedBy and Email name the person who first tried an unlisted client.
	AskedBy string    `json:"asked_by,omitempty"`
	Email   string    `json:"email,omitempty"`
	Since   time.Time `json:"since"`

	tenant string
}

func (row *reviewRow) review() Review {
	return Review{
		ID: row.ID, Fingerprint: row.Description.Fingerprint(), Proposed: row.Description,
		IsApp:   !row.Description.registration(row.ID).IsZero(),
		AskedBy: row.AskedBy, Email: row.Email, Since: time.UnixMilli(row.CreatedMS).UTC(), tenant: row.Tenant,
	}
}

// Reviews lists what waits, the oldest first.
func Reviews(db *gorm.DB, tenant string) ([]Review, error) {
	var rows []reviewRow
	if err := waitingReviews(db, tenant).Order("created_ms, id").Limit(maxReviewsListed).Find(&rows).Error; err != nil {
		return nil, err
	}
	var copies []approvedRow
	err := db.Where("tenant = ? AND id IN (?)", tenant, waitingReviews(db, tenant).Select("id")).Find(&copies).Error
	approved := map[string]*Description{}
	for _, row := range copies {
		approved[row.ID] = &row.Description
	}
	reviews := make([]Review, len(rows))
	for i, row := range rows {
		reviews[i] = row.review()
		reviews[i].Approved = approved[row.ID]
	}
	return reviews, err
}

// FindReview returns nil if nothing about the client waits.
func FindReview(tx *gorm.DB, tenant, id string) (*Review, error) {
	if !store.CanHold(id) {
		return nil, nil
	}
	row, err := store.Find[reviewRow](reviewOf(tx, tenant, id).Where("NOT dismissed"))
	if err != nil || row == nil {
		return nil, err
	}
	review := row.review()
	inForce, err := store.Find[approvedRow](approvedCopyOf(tx, tenant, id))
	if inForce != nil {
		review.Approved = &inForce.Description
	}
	return &review, err
}

// Approve puts what is proposed in force. The caller lists the client, in the same transaction.
func (r *Review) Approve(tx *gorm.DB, now time.Time) error {
	if catalog.IsDocumentID(r.ID) {
		row := &approvedRow{Tenant: r.tenant, ID: r.ID, Description: r.Proposed, FetchedMS: now.UnixMilli()}
		if err := store.Upsert(tx, row); err != nil {
			return err
		}
	}
	return reviewOf(tx, r.tenant, r.ID).Delete(&reviewRow{}).Error
}

// Dismiss takes it off the queue, and leaves everything else as it is.
func (r *Review) Dismiss(tx *gorm.DB, now time.Time) error {
	dismissed := &reviewRow{Dismissed: true, ExpiresMS: now.Add(reviewLifetime).UnixMilli()}
	return reviewOf(tx, r.tenant, r.ID).Updates(dismissed).Error
}

// Reconcile follows a change to a catalog's clients. A client that is no longer listed
// loses its approved copy, and one that now is leaves the queue.
func Reconcile(tx *gorm.DB, tenant string, next *catalog.Snapshot) error {
	var copies []string
	var reviews []reviewRow
	if err := tx.Model(&approvedRow{}).Where("tenant = ?", tenant).Pluck("id", &copies).Error; err != nil {
		return err
	}
	if err := tx.Select("id", "asked_by", "description").Where("tenant = ?", tenant).Find(&reviews).Error; err != nil {
		return err
	}
	if err := keepListedRegistrations(tx, tenant, next); err != nil {
		return err
	}
	readsDocument := func(id string) bool {
		listing := next.Listing(id)
		return listing != nil && listing.DescribesItself()
	}
	for _, id := range copies {
		if next.Listing(id) != nil {
			continue
		}
		if err := approvedCopyOf(tx, tenant, id).Delete(&approvedRow{}).Error; err != nil {
			return err
		}
	}
	for _, row := range reviews {
		isChange := row.AskedBy == ""
		listing := next.Listing(next.IDOf(row.ID, row.Description.registration(row.ID)))
		if isChange && readsDocument(row.ID) || !isChange && listing == nil {
			continue
		}
		if err := reviewOf(tx, tenant, row.ID).Delete(&reviewRow{}).Error; err != nil {
			return err
		}
	}
	return nil
}
