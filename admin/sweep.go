package admin

import (
	"context"
	"time"
)

// Sweep deletes the links, sessions, inspections and requests that have expired.
func (s *Service) Sweep(ctx context.Context, now time.Time) error {
	for _, table := range []string{inspectionRow{}.TableName(), ServerRequest{}.TableName()} {
		if err := s.db.Sweep(ctx, table, "tenant, id", now); err != nil {
			return err
		}
	}
	return s.db.Sweep(ctx, ticketRow{}.TableName(), "tenant, digest", now)
}
