package admin

import (
	"context"

	"github.com/authz/authz/workload"
)

// ExamineToken tells a caller with any role what a request with a platform's token
// would find. It records nothing: a receipt could only be about the token.
func (s *Service) ExamineToken(ctx context.Context, c Caller, token string) (workload.Sample, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return workload.Sample{}, err
	}
	return s.workloads.Examine(ctx, c.tenant, current, token, s.now()), nil
}
