package admin

import (
	"context"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/tenant"
)

// Fleet has the servers whose status lets them be exported. It refuses while one has not had its first check.
func (s *Service) Fleet(ctx context.Context, c Caller) (*fleet.Fleet, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	facts, err := s.factsForHandout(ctx, c.tenant, current)
	if err != nil {
		return nil, err
	}
	// A file without them would take them off every laptop.
	if waiting := unprobed(current, facts); len(waiting) > 0 {
		return nil, Refuse(NotReady,
			"Server %s has not been checked yet, so it may answer without a token. Try again shortly.", waiting[0].Name)
	}
	gapOf, err := s.Gaps(ctx, c.tenant, current)
	if err != nil {
		return nil, err
	}
	handed := &fleet.Fleet{One: fleet.OneAddress(c.tenant)}
	for _, server := range exported(catalog.All[*catalog.Server](current), facts) {
		handed.Members = append(handed.Members, fleet.Member{Entry: fleet.EntryOf(server), Gap: gapOf(server)})
	}
	return handed, nil
}

// Gaps returns a function that says why a server still needs its own address. It takes no role.
func (s *Service) Gaps(
	ctx context.Context, t *tenant.Tenant, current *catalog.Snapshot,
) (func(*catalog.Server) fleet.Gap, error) {
	hasApps, err := s.calls.ServersWithApps(ctx, t.Name, current)
	return func(server *catalog.Server) fleet.Gap { return fleet.GapOf(server, hasApps[server.Name]) }, err
}

// FleetFile returns a client's configuration file, and its format.
func (s *Service) FleetFile(
	ctx context.Context, c Caller, id string, address fleet.Address,
) (fleet.Format, []byte, error) {
	handed, err := s.Fleet(ctx, c)
	if err != nil {
		return fleet.Format{}, nil, err
	}
	format, ok := fleet.Find(id)
	if !ok {
		return format, nil, Refuse(NotFound,
			"There is no such format. Ask for one of %s.", strings.Join(fleet.IDs(), ", "))
	}
	text, err := format.Write(handed.Entries(format, address))
	return format, text, err
}
