package toolcall

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// ToolState is how a tool compares with its contract.
type ToolState string

// The states. Calls are let through in the first two.
const (
	Reviewed   ToolState = "reviewed"
	Unreviewed ToolState = "unreviewed"
	Changed    ToolState = "changed"
	// Unlisted has no contract, and Unseen has one but has not been shown by the server.
	Unlisted ToolState = "unlisted"
	Unseen   ToolState = "unseen"
)

// ToolStatus is one tool of a server.
type ToolStatus struct {
	Name     string        `json:"name"`
	State    ToolState     `json:"state"`
	Contract *catalog.Tool `json:"contract,omitempty"`
	// Fingerprint and Definition are what the server last showed, since ChangedAt.
	Fingerprint string          `json:"fingerprint,omitempty"`
	Definition  json.RawMessage `json:"definition,omitempty"`
	ChangedAt   time.Time       `json:"changed_at,omitzero"`
	SeenAt      time.Time       `json:"seen_at,omitzero"`
	// Varies says that the server has lately wavered between forms, so that each caller's is checked by itself.
	Varies bool `json:"varies,omitempty"`
	// Approved is the form that a changed tool had before, if that was ever seen.
	Approved json.RawMessage `json:"approved_definition,omitempty"`
	// OnlyWording says that a changed tool differs from Approved in nothing but its title or its description.
	OnlyWording bool `json:"only_wording_changed,omitempty"`
}

// DropPersonalWording leaves out of its definitions what may be one caller's.
func (t *ToolStatus) DropPersonalWording() {
	if t.Contract != nil && t.Contract.WordingVaries {
		t.Definition, t.Approved = wire.WithoutWording(t.Definition), wire.WithoutWording(t.Approved)
	}
}

// differInWordingAlone is false if only the name of either was kept.
func differInWordingAlone(shown *pin, approved json.RawMessage, approvedAs string) bool {
	now, _ := wire.ReadToolForm(json.RawMessage(shown.Definition))
	before, _ := wire.ReadToolForm(approved)
	return now.Has(shown.Shown) && before.Has(approvedAs) && now.Unworded == before.Unworded &&
		now.Fingerprint != before.Fingerprint
}

// ToolStatuses lists, by name, each tool that a server has a contract for or has shown.
func (s *Service) ToolStatuses(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
	server *catalog.Server,
) (all []ToolStatus, err error) {
	if err := s.needDefinitions(ctx, t, server.Name); err != nil {
		return nil, err
	}
	var pins []pin
	if err := s.db.Read(ctx).Where("tenant = ? AND server = ?", t.Name, server.Name).Find(&pins).Error; err != nil {
		return nil, err
	}
	shown := map[string]bool{}
	for _, p := range pins {
		tool := current.Tool(server.Name, p.Name)
		standing := ToolStatus{
			Name:        p.Name,
			State:       p.stateFor(tool),
			Fingerprint: p.Shown,
			Definition:  json.RawMessage(p.Definition),
			ChangedAt:   time.UnixMilli(p.ChangedMS).UTC(),
			SeenAt:      time.UnixMilli(p.SeenMS).UTC(),
			Varies:      p.varies(s.now()),
		}
		if tool != nil {
			standing.Contract = tool.Tool
		}
		if standing.State == Changed {
			if standing.Approved, err = s.Definition(ctx, t, p.approvedBefore(tool)); err != nil {
				return nil, err
			}
			standing.OnlyWording = differInWordingAlone(&p, standing.Approved, p.approvedBefore(tool))
		}
		all, shown[p.Name] = append(all, standing), true
	}
	for i, tool := range server.Tools {
		if !shown[tool.Name] {
			all = append(all, ToolStatus{Name: tool.Name, State: Unseen, Contract: &server.Tools[i]})
		}
	}
	slices.SortFunc(all, func(a, b ToolStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// needDefinitions waits for room to hold a server's definitions, their approved forms and the page that shows both.
func (s *Service) needDefinitions(ctx context.Context, t *tenant.Tenant, server string) error {
	const memoryPerByte = 8
	if !budget.OnlyReads(ctx) {
		return nil
	}
	var size int64
	pins := s.db.Read(ctx).Model(&pin{}).Where("tenant = ? AND server = ?", t.Name, server)
	if err := pins.Select("coalesce(sum(octet_length(definition)), 0)").Row().Scan(&size); err != nil {
		return err
	}
	return budget.Need(ctx, "definitions", memoryPerByte*size)
}

func (p *pin) stateFor(tool *catalog.CompiledTool) ToolState {
	switch {
	case tool == nil:
		return Unlisted
	case len(tool.Fingerprints) == 0 && (p.Pinned == "" || p.Pinned == p.Shown):
		return Unreviewed
	case p.approves(tool, p.Shown):
		return Reviewed
	default:
		return Changed
	}
}

func (p *pin) approvedBefore(tool *catalog.CompiledTool) string {
	if len(tool.Fingerprints) == 0 || p.approves(tool, p.LastApproved) {
		return p.LastApproved
	}
	return tool.Fingerprints[len(tool.Fingerprints)-1]
}

// Withheld counts, by server, the approved tools that have changed.
func (s *Service) Withheld(ctx context.Context, t *tenant.Tenant, current *catalog.Snapshot) (map[string]int, error) {
	var pins []pin
	err := s.db.Read(ctx).Omit("definition").Where("tenant = ? AND shown <> last_approved", t.Name).Find(&pins).Error
	counts := map[string]int{}
	for _, p := range pins {
		if p.stateFor(current.Tool(p.Server, p.Name)) == Changed {
			counts[p.Server]++
		}
	}
	return counts, err
}

// Definition returns a tool as it was when it was approved with a fingerprint, or nil.
func (s *Service) Definition(ctx context.Context, t *tenant.Tenant, fingerprint string) (json.RawMessage, error) {
	return findDefinition(s.db.Read(ctx), t.Name, fingerprint)
}

// Keep stores those of an inspection's tools that a server's contracts approve, so that a later change can be compared
// with them.
func (s *Service) Keep(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
	server string,
	definitions []json.RawMessage,
) error {
	for _, definition := range definitions {
		seen, _ := readSighting(definition) // One that cannot be read has no name, and so no contract.
		tool := current.Tool(server, seen.name)
		if tool == nil {
			continue
		}
		unworded := seen.withoutWording()
		for _, fingerprint := range tool.Fingerprints {
			var err error
			if seen.form.Has(fingerprint) {
				err = keepDefinition(s.db.Exec(ctx), t.Name, fingerprint, seen.definition)
			} else if fingerprint == unworded.fingerprint {
				err = keepDefinition(s.db.Exec(ctx), t.Name, fingerprint, unworded.definition)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Acceptable is what a server shows of something that can be accepted. It is zero for what it has not shown.
type Acceptable struct {
	// Forms are the fingerprints that can be accepted.
	Forms []string
	// Pinned, unless empty, is a form that nobody has reviewed and that callers rely on. It stays approved.
	Pinned string
}

// AcceptableTool is read in the transaction that accepts it.
func AcceptableTool(tx *gorm.DB, tenant, server, name string, now time.Time) (Acceptable, error) {
	p, err := store.Find[pin](
		tx.Omit("definition").Where("tenant = ? AND server = ? AND name = ?", tenant, server, name),
	)
	if p == nil {
		return Acceptable{}, err
	}
	shown := Acceptable{Forms: []string{p.Shown}}
	if p.varies(now) {
		shown.Pinned = p.Pinned
	}
	return shown, nil
}

// Accept returns the reviewed fingerprints with one more, less the oldest if there are too many.
func (a Acceptable) Accept(reviewed []string, fingerprint string) []string {
	if len(reviewed) == 0 && a.Pinned != "" {
		reviewed = []string{a.Pinned}
	}
	return catalog.WithFingerprint(reviewed, fingerprint)
}
