package admin

import (
	"context"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/fleet"
)

// Fleet is what may be handed to clients.
type Fleet struct {
	// Servers are those whose status lets them be exported, by name.
	Servers []*catalog.Server
}

// Fleet refuses while an approved server has not had its first check.
func (s *Service) Fleet(ctx context.Context, c Caller) (*Fleet, error) {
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
	return &Fleet{Servers: exported(catalog.All[*catalog.Server](current), facts)}, nil
}

// Entries lists what a file holds.
func (f *Fleet) Entries() []fleet.Entry {
	entries := make([]fleet.Entry, len(f.Servers))
	for i, server := range f.Servers {
		entries[i] = fleet.Entry{Name: server.Name, URL: server.URL}
	}
	return entries
}

// FleetFile returns a client's configuration file, and its format.
func (s *Service) FleetFile(ctx context.Context, c Caller, id string) (fleet.Format, []byte, error) {
	handed, err := s.Fleet(ctx, c)
	if err != nil {
		return fleet.Format{}, nil, err
	}
	format, ok := fleet.Find(id)
	if !ok {
		return format, nil, Refuse(NotFound,
			"There is no such format. Ask for one of %s.", strings.Join(fleet.IDs(), ", "))
	}
	text, err := format.Write(handed.Entries())
	return format, text, err
}
