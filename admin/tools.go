package admin

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// ToolReport is a tool, with its recent use.
type ToolReport struct {
	toolcall.ToolStatus
	Use      toolcall.Use `json:"use"`
	UseSince time.Time    `json:"use_since"`
}

// Owns reports whether the caller is among a server's owners.
func (c Caller) Owns(current *catalog.Snapshot, server string) bool {
	listed := current.Server(server)
	return listed != nil && policy.Owns(current, c.asSubject(current), listed)
}

// MayAccept reports whether the caller can accept a change to a tool. A server's owners can, if its risk is read.
func (c Caller) MayAccept(current *catalog.Snapshot, server, name string) bool {
	tool := current.Tool(server, name)
	return c.MayChange(current, catalog.Servers) || tool != nil && tool.Risk == catalog.Read && c.Owns(current, server)
}

// catalogWith is for an administrator, or for an owner of the server that it has.
func (s *Service) catalogWith(ctx context.Context, c Caller, server string) (*catalog.Snapshot, error) {
	current, err := c.tenant.Catalog.Current(ctx)
	if err == nil && !c.Owns(current, server) {
		current, err = s.Catalog(ctx, c)
	}
	if err == nil && current.Server(server) == nil {
		return nil, NoSuch(catalog.Servers)
	}
	return current, err
}

// Tools lists a server's, to an administrator or to one of its owners.
func (s *Service) Tools(ctx context.Context, c Caller, name string) ([]ToolReport, error) {
	current, err := s.catalogWith(ctx, c, name)
	if err != nil {
		return nil, err
	}
	statuses, err := s.statuses(ctx, c, current, current.Server(name))
	if err != nil {
		return nil, err
	}
	uses, since, err := s.calls.Uses(ctx, c.tenant, name)
	reports := make([]ToolReport, len(statuses))
	for i, standing := range statuses {
		standing.DropPersonalWording()
		reports[i] = ToolReport{ToolStatus: standing, UseSince: since}
		if uses[standing.Name] != nil {
			reports[i].Use = *uses[standing.Name]
		}
	}
	return reports, err
}

// statuses include what a server showed before it was in the catalog, which no pin holds.
func (s *Service) statuses(
	ctx context.Context,
	c Caller,
	current *catalog.Snapshot,
	server *catalog.Server,
) ([]toolcall.ToolStatus, error) {
	statuses, err := s.calls.ToolStatuses(ctx, c.tenant, current, server)
	if err != nil {
		return nil, err
	}
	report, err := s.lastInspection(ctx, c.tenant, server)
	if report == nil {
		return statuses, err
	}
	if slices.ContainsFunc(statuses, func(s toolcall.ToolStatus) bool { return s.State == toolcall.Unseen }) {
		if err := s.markApproved(ctx, c.tenant, server, report); err != nil {
			return nil, err
		}
	}
	for _, tool := range report.Tools {
		seen := toolcall.ToolStatus{
			Name:        tool.Name,
			State:       toolcall.Unlisted,
			Fingerprint: tool.Fingerprint,
			Definition:  tool.Definition,
			ChangedAt:   report.Time,
			SeenAt:      report.Time,
		}
		i, found := slices.BinarySearchFunc(
			statuses,
			tool.Name,
			func(s toolcall.ToolStatus, name string) int { return strings.Compare(s.Name, name) },
		)
		switch {
		case tool.Name == "":
		case !found:
			statuses = slices.Insert(statuses, i, seen)
		case statuses[i].State == toolcall.Unseen && tool.ApprovedAs != "":
			seen.Fingerprint = tool.ApprovedAs
			seen.State, seen.Contract = toolcall.Reviewed, statuses[i].Contract
			statuses[i] = seen
		}
	}
	return statuses, nil
}

// OwnedServer is one that the caller answers for, with the number of its approved tools that have changed.
type OwnedServer struct {
	*catalog.Server
	Changed int
}

// OwnedServers takes no role.
func (s *Service) OwnedServers(ctx context.Context, c Caller) (owned []OwnedServer, err error) {
	current, err := c.tenant.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	subject := c.asSubject(current)
	servers := slices.DeleteFunc(
		catalog.All[*catalog.Server](current),
		func(server *catalog.Server) bool { return !policy.Owns(current, subject, server) },
	)
	if len(servers) == 0 {
		return nil, nil
	}
	changed, err := s.calls.Withheld(ctx, c.tenant, current)
	for _, server := range servers {
		owned = append(owned, OwnedServer{Server: server, Changed: changed[server.Name]})
	}
	return owned, err
}

// acceptance is of forms that a server shows, of a tool or of texts.
type acceptance struct {
	// may admits a caller who lacks the role.
	may func(current *catalog.Snapshot) bool
	// apply checks that the server shows them, and returns it with their fingerprints.
	apply func(tx *gorm.DB, server *catalog.Server, receipt *receipt.Receipt) (*catalog.Server, error)
}

// accept is the one way in which what a server shows comes to be approved.
func (s *Service) accept(ctx context.Context, c Caller, server string, a acceptance) (*Result, error) {
	var next *catalog.Server
	return s.change(ctx, c, changeRequest{
		action: receipt.ToolAccept, target: ServerKey(server),
		mayToo: a.may,
		beside: func(tx *gorm.DB, current *catalog.Snapshot, receipt *receipt.Receipt) (err error) {
			if current.Server(server) == nil {
				return NoSuch(catalog.Servers)
			}
			next, err = a.apply(tx, current.Server(server), receipt)
			return err
		},
		plan: func(*catalog.Snapshot) (catalog.Edit, error) { return putting(next), nil },
	})
}

// AcceptTool adds a fingerprint to a tool's contract. It must be the one that the server shows.
func (s *Service) AcceptTool(ctx context.Context, c Caller, server, name, fingerprint string) (*Result, error) {
	return s.accept(ctx, c, server, acceptance{
		may: func(current *catalog.Snapshot) bool { return c.MayAccept(current, server, name) },
		apply: func(tx *gorm.DB, listed *catalog.Server, recorded *receipt.Receipt) (*catalog.Server, error) {
			i := slices.IndexFunc(listed.Tools, func(tool catalog.Tool) bool { return tool.Name == name })
			if i < 0 {
				return nil, Refuse(
					NotFound,
					"That server has no contract for that tool. A new tool needs one, with its risk and its scope.",
				)
			}
			recorded.Call = &receipt.Call{Method: wire.ListTools, Name: name}
			shown, err := toolcall.AcceptableTool(tx, c.tenant.Name, server, name, s.now())
			if err != nil {
				return nil, err
			}
			if !slices.Contains(shown.Forms, fingerprint) {
				return nil, Refuse(
					Conflict,
					"That is not the fingerprint that the server shows now. Look at the tool again.",
				)
			}
			tool := listed.Tools[i]
			recorded.Call.Fingerprint = fingerprint
			tool.Fingerprints = shown.Accept(tool.Fingerprints, fingerprint)
			return WithTool(listed, name, &tool), nil
		},
	})
}

// WithheldTools counts, by server, the approved tools that have changed.
func (s *Service) WithheldTools(ctx context.Context, c Caller) (map[string]int, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	return s.calls.Withheld(ctx, c.tenant, current)
}

// WaitingCalls lists those that need a person. An administrator sees no arguments, and cannot decide for being one.
func (s *Service) WaitingCalls(ctx context.Context, c Caller) ([]toolcall.Approval, error) {
	if _, err := s.Catalog(ctx, c); err != nil {
		return nil, err
	}
	return s.calls.Waiting(ctx, c.tenant)
}

// ResultOf says how the call that a receipt allowed has ended. It is nil for any other receipt.
func (s *Service) ResultOf(ctx context.Context, c Caller, recorded *receipt.Receipt) (*wire.Result, error) {
	if _, err := s.Catalog(ctx, c); err != nil {
		return nil, err
	}
	return receipt.ResultOf(s.db.Read(ctx), c.tenant.Name, recorded, s.now())
}

// SetContract saves one tool's contract, or with nil removes it, if the server still has the Version that the caller
// saw.
func (s *Service) SetContract(
	ctx context.Context,
	c Caller,
	server, name string,
	tool *catalog.Tool,
	seen string,
) (*Result, error) {
	key := ServerKey(server)
	result, err := s.change(ctx, c, changeRequest{
		action: receipt.CatalogPut, target: key,
		beside: func(_ *gorm.DB, _ *catalog.Snapshot, recorded *receipt.Receipt) error {
			if len(name) > catalog.MaxToolName {
				return nil // The plan is refused.
			}
			recorded.Call = &receipt.Call{Method: wire.ListTools, Name: name}
			if tool != nil {
				recorded.Call.Risk = string(tool.Risk)
			}
			return nil
		},
		plan: func(current *catalog.Snapshot) (catalog.Edit, error) {
			switch {
			case current.Server(server) == nil:
				return catalog.Edit{}, NoSuch(catalog.Servers)
			case current.Version(key) != seen:
				return catalog.Edit{}, errChanged(key)
			case tool == nil && current.Tool(server, name) == nil:
				return catalog.Edit{}, Refuse(NotFound, "That server has no contract for that tool.")
			}
			return putting(WithTool(current.Server(server), name, tool)), nil
		},
	})
	if err != nil || tool == nil {
		return result, err
	}
	return result, s.keepShown(ctx, c, result.Catalog, server, name)
}

// keepShown stores the form of a tool that has just been approved, so that a change can be compared with it.
func (s *Service) keepShown(ctx context.Context, c Caller, current *catalog.Snapshot, server, name string) error {
	statuses, err := s.statuses(ctx, c, current, current.Server(server))
	for _, standing := range statuses {
		if standing.Name == name {
			return s.calls.Keep(ctx, c.tenant, current, server, []json.RawMessage{standing.Definition})
		}
	}
	return err
}

// WithTool copies a server with one contract replaced or added, or with nil removed.
func WithTool(server *catalog.Server, name string, tool *catalog.Tool) *catalog.Server {
	next := *server
	next.Tools = slices.Clone(server.Tools)
	switch i := slices.IndexFunc(next.Tools, func(t catalog.Tool) bool { return t.Name == name }); {
	case tool == nil && i >= 0:
		next.Tools = slices.Delete(next.Tools, i, i+1)
	case i >= 0:
		next.Tools[i] = *tool
	case tool != nil:
		next.Tools = append(next.Tools, *tool)
	}
	return &next
}
