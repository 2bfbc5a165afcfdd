package admin

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/health"
	"github.com/authz/authz/internal/tenant"
)

const (
	// firstProbeTime is how long a request waits for the probes of servers that have just been approved.
	firstProbeTime = 3 * time.Second
	// maxNamedInQuery is how many servers' records are read by name. For more, all are read.
	maxNamedInQuery = 100
)

// Exports returns the test of whether a server's URL may be handed to clients. It takes no role.
func (s *Service) Exports(ctx context.Context, t *tenant.Tenant) (func(*catalog.Server) bool, error) {
	current, err := t.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := s.factsForHandout(ctx, t, current)
	return func(server *catalog.Server) bool { return facts(server).Status().Exported }, err
}

// KnownExports keeps the servers whose URLs may be handed to clients. It takes no role, and it probes nothing,
// so a server is left out until its first check.
func (s *Service) KnownExports(
	ctx context.Context, t *tenant.Tenant, among []*catalog.Server,
) ([]*catalog.Server, error) {
	var only []*catalog.Server
	if len(among) <= maxNamedInQuery {
		only = among
	}
	facts, err := s.factsOf(ctx, t, only...)
	if err != nil {
		return nil, err
	}
	return exported(among, facts), nil
}

func exported(among []*catalog.Server, factsOf func(*catalog.Server) health.Facts) (servers []*catalog.Server) {
	for _, server := range among {
		if factsOf(server).Status().Exported {
			servers = append(servers, server)
		}
	}
	return servers
}

// factsForHandout first probes the servers that CheckDue has not come to, so that an open one is never handed out,
// and a sound one is from the moment of its approval.
func (s *Service) factsForHandout(
	ctx context.Context, t *tenant.Tenant, current *catalog.Snapshot,
) (func(*catalog.Server) health.Facts, error) {
	facts, err := s.factsOf(ctx, t)
	if err != nil {
		return nil, err
	}
	servers := unprobed(current, facts)
	if len(servers) == 0 {
		return facts, nil
	}
	probing, cancel := context.WithTimeout(ctx, firstProbeTime)
	defer cancel()
	var round errgroup.Group
	round.SetLimit(inspectionsAtOnce)
	for _, server := range servers[:min(len(servers), checksPerRound)] {
		round.Go(func() error {
			_, err := s.read(probing, Caller{tenant: t, subject: Operator}, current, server, asStranger)
			return err
		})
	}
	if err := round.Wait(); err != nil && probing.Err() == nil { // One that is slow stays unprobed.
		return nil, err
	}
	return s.factsOf(ctx, t)
}

func unprobed(current *catalog.Snapshot, factsOf func(*catalog.Server) health.Facts) (servers []*catalog.Server) {
	for _, server := range catalog.All[*catalog.Server](current) {
		if facts := factsOf(server); facts.IsLive() && facts.MayBeOpen() {
			servers = append(servers, server)
		}
	}
	return servers
}
