package hub

import (
	"context"
	"time"

	"github.com/authz/authz/internal/tenant"
)

// Mail takes a message from the replica that got it to the one that waits for it. On one replica it is
// handed over. Otherwise it lies in the database, where a replica with anyone waiting looks five times a second.

// A letterbox takes the mail for one key, which is derived from a tenant's and so is unique over all.
type letterbox struct {
	state   *state
	tenant  *tenant.Tenant
	key     string
	deliver func([]byte)
}

// expect calls deliver, which must not block, for each piece of mail until the box is closed.
func (s *state) expect(t *tenant.Tenant, key string, deliver func([]byte)) *letterbox {
	box := &letterbox{state: s, tenant: t, key: key, deliver: deliver}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting[key] = box
	if !s.isLooking {
		s.isLooking = true
		time.AfterFunc(mailInterval, s.look)
	}
	return box
}

// await is expect for one piece.
func (s *state) await(t *tenant.Tenant, key string) (<-chan []byte, *letterbox) {
	arrived := make(chan []byte, 1)
	return arrived, s.expect(t, key, func(mail []byte) {
		select {
		case arrived <- mail:
		default:
		}
	})
}

func (b *letterbox) close() {
	b.state.mu.Lock()
	defer b.state.mu.Unlock()
	if b.state.waiting[b.key] == b {
		delete(b.state.waiting, b.key)
	}
}

func (s *state) boxFor(key string) *letterbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[key]
}

func (s *state) post(ctx context.Context, t *tenant.Tenant, key string, mail []byte) error {
	if box := s.boxFor(key); box != nil {
		box.deliver(mail)
		return nil
	}
	return s.insert(ctx, s.rowOf(t, key, "", mail, mailLifetime))
}

// look leaves a failure to the next look.
func (s *state) look() {
	ctx, cancel := context.WithTimeout(context.Background(), stateTimeout)
	defer cancel()
	var keys []string
	if s.goesOnLooking() {
		defer time.AfterFunc(mailInterval, s.look)
		newest := s.db.Read(ctx).Model(new(row)).Where("owner = ''").Order("expires_ms DESC")
		_ = newest.Limit(maxMailLooked).Pluck("id", &keys).Error
	}
	for _, key := range keys {
		if box := s.boxFor(key); box != nil {
			box.collect(ctx)
		}
	}
}

func (s *state) goesOnLooking() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isLooking = len(s.waiting) > 0
	return s.isLooking
}

// collect delivers only what it was the one to remove.
func (b *letterbox) collect(ctx context.Context) {
	where := &row{Tenant: b.tenant.Name, ID: b.key}
	rows, err := b.state.find(ctx, where)
	if err != nil || len(rows) == 0 {
		return
	}
	mail, err := rows[0].open(b.tenant)
	if removed, _ := b.state.remove(ctx, where); removed && err == nil {
		b.deliver(mail)
	}
}
