package upstream

import (
	"context"
	"errors"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
)

// errNoProvider means that only an upstream's API can say whether its credential works.
var errNoProvider = errors.New("this kind of upstream has no provider to ask")

// Trial is what a test showed. It holds no token.
type Trial struct {
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// Test tries an upstream's provider as far as that can be done without a person, and keeps
// no token. The caller has committed its receipt.
func (s *Service) Test(ctx context.Context, t *tenant.Tenant, u *catalog.Upstream) (Trial, error) {
	kind, ok := s.kinds[u.Kind].(provided)
	if !ok {
		return Trial{}, errNoProvider
	}
	detail, err := kind.test(ctx, t, u)
	if failure, ok := errors.AsType[*providerError](err); ok {
		s.noteFailure(ctx, t, u.Name, failure)
		return Trial{Detail: "It failed: " + failure.cause + "."}, nil
	}
	return Trial{Passed: err == nil, Detail: detail}, err
}
