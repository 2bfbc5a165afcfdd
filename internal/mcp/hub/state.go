package hub

import (
	"context"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm/clause"

	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
)

const (
	noteLifetime, mailLifetime = 24 * time.Hour, 10 * time.Minute
	// maxNotes bounds the servers and the subscriptions of one session.
	maxNotes = 1000
	// maxMailLooked bounds what one look finds.
	maxMailLooked = 10_000

	mailInterval, stateTimeout = 200 * time.Millisecond, 10 * time.Second
)

// A row is a note of a session's, or with no owner a piece of mail.
type row struct {
	Tenant    string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Owner     string
	Sealed    []byte
	ExpiresMS int64 `gorm:"column:expires_ms"`
}

func (row) TableName() string { return "hub_state" }

// A note is a session at a server, or else a subscription to one of its resources.
type note struct {
	Server string `json:"server"`
	Link   *link  `json:"link,omitzero"`
	URI    string `json:"uri,omitzero"`
}

// state is what any replica needs to go on with a client.
type state struct {
	db  *store.DB
	now func() time.Time

	mu        sync.Mutex
	waiting   map[string]*letterbox
	isLooking bool
}

func newState(db *store.DB, now func() time.Time) *state {
	return &state{db: db, now: now, waiting: map[string]*letterbox{}}
}

func (s *state) rowOf(t *tenant.Tenant, id, owner string, plain []byte, lifetime time.Duration) *row {
	sealed := t.Key().Seal(plain, row{}.TableName(), id)
	return &row{Tenant: t.Name, ID: id, Owner: owner, Sealed: sealed, ExpiresMS: s.now().Add(lifetime).UnixMilli()}
}

func (r *row) open(t *tenant.Tenant) ([]byte, error) {
	return t.Key().Open(r.Sealed, r.TableName(), r.ID)
}

func (s *state) insert(ctx context.Context, r *row) error {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	return s.db.Exec(ctx).Clauses(clause.OnConflict{DoNothing: true}).Create(r).Error
}

func (s *state) find(ctx context.Context, where *row) (found []row, err error) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	return found, s.db.Read(ctx).Where(where).Order("id").Limit(maxNotes).Find(&found).Error
}

func (s *state) remove(ctx context.Context, where *row) (removed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	result := s.db.Exec(ctx).Where(where).Delete(new(row))
	return result.RowsAffected > 0, result.Error
}

// keep stores a note, unless there is one under its ID.
func (s *state) keep(ctx context.Context, t *tenant.Tenant, id, owner string, kept note) error {
	return s.insert(ctx, s.rowOf(t, id, owner, encode(kept), noteLifetime))
}

func (s *state) notes(ctx context.Context, t *tenant.Tenant, where *row) ([]note, error) {
	rows, err := s.find(ctx, where)
	if err != nil {
		return nil, err
	}
	notes := make([]note, len(rows))
	for i := range rows {
		plain, err := rows[i].open(t)
		if err != nil {
			return nil, err
		}
		notes[i] = decode[note](plain)
	}
	return notes, s.renew(ctx, where, rows)
}

// renew keeps what is in use, with at most one write in half a lifetime.
func (s *state) renew(ctx context.Context, where *row, rows []row) error {
	isOld := func(r row) bool { return r.ExpiresMS < s.now().Add(noteLifetime/2).UnixMilli() }
	if !slices.ContainsFunc(rows, isOld) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	return s.db.Exec(ctx).Model(new(row)).Where(where).Update("expires_ms", s.now().Add(noteLifetime).UnixMilli()).Error
}

func (s *state) notesOf(ctx context.Context, t *tenant.Tenant, owner string) ([]note, error) {
	return s.notes(ctx, t, &row{Tenant: t.Name, Owner: owner})
}

// linkAt is nil if there is none.
func (s *state) linkAt(ctx context.Context, t *tenant.Tenant, id string) (*link, error) {
	notes, err := s.notes(ctx, t, &row{Tenant: t.Name, ID: id})
	if len(notes) == 0 {
		return nil, err
	}
	return notes[0].Link, err
}

func (s *state) drop(ctx context.Context, t *tenant.Tenant, id string) error {
	_, err := s.remove(ctx, &row{Tenant: t.Name, ID: id})
	return err
}

func (s *state) dropAll(ctx context.Context, t *tenant.Tenant, owner string) error {
	_, err := s.remove(ctx, &row{Tenant: t.Name, Owner: owner})
	return err
}
