package oauth

import (
	"context"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// Clients knows the clients that describe themselves, by a metadata document or a registration.
type Clients interface {
	// Describe returns such a client, or nil if there is none with the ID.
	Describe(ctx context.Context, attempt *grant.Attempt, id string) (*grant.Client, error)
	// AskForReview puts an unlisted client before an administrator, and reports
	// whether it now waits for one.
	AskForReview(ctx context.Context, attempt *grant.Attempt, id string, asker policy.Subject) (bool, error)
	// ReviewOf says what has become of a client that was not approved. It writes and fetches nothing.
	ReviewOf(ctx context.Context, t *tenant.Tenant, current *catalog.Snapshot, id string) (ReviewState, error)
}

// ReviewState is how far a client is from being let in.
type ReviewState int

// The states.
const (
	// NotQueued was dismissed, or found no room.
	NotQueued ReviewState = iota
	Queued
	// Admitted is listed, or needs only the person's consent.
	Admitted
)

// Workloads knows the callers that a platform vouches for.
type Workloads interface {
	// Authenticate returns the workload whose JWT this is, or a refusal with the given code.
	Authenticate(ctx context.Context, attempt *grant.Attempt, token string, code wire.ErrorCode) (*grant.Client, error)
}

// findClient returns nil for an ID that is no client's.
func (i *Issuer) findClient(ctx context.Context, attempt *grant.Attempt, id string) (*grant.Client, error) {
	listing := attempt.Catalog.Listing(id)
	switch {
	case listing.IsApp(): // Only its registrations are clients, each with codes and tokens of its own.
		return nil, nil
	case listing == nil || listing.DescribesItself():
		return i.Clients.Describe(ctx, attempt, id)
	case listing.IsPattern():
		covered := *listing
		covered.ID = id
		return &grant.Client{Client: &covered, Listing: listing}, nil
	default:
		return &grant.Client{Client: listing, Listing: listing}, nil
	}
}
