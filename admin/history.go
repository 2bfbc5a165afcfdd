package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/wire"
)

// Edit is what happened to one object.
type Edit struct {
	receipt.Change
	Differences []catalog.Difference `json:"differences"`
}

// Event is an Edit with its author.
type Event struct {
	Edit
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	Receipt  string    `json:"receipt"`
	Author   string    `json:"author"`
	Email    string    `json:"email,omitempty"`
}

func editOf(change catalog.Change) Edit {
	return Edit{Change: describe(change), Differences: change.Differences()}
}

// History lists an object's changes before a revision, or with 0 the latest, newest first. A removed object has one
// too.
func (s *Service) History(
	ctx context.Context,
	c Caller,
	key catalog.Key,
	before int64,
	limit int,
) (page Page[Event], err error) {
	current, err := s.Catalog(ctx, c)
	if err != nil || !store.CanHold(key.Name) {
		return Page[Event]{Items: []Event{}}, err
	}
	before = cmp.Or(before, current.Revision()+1)
	if limit, err = c.tenant.Catalog.FitHistory(ctx, key, before, limit); err != nil {
		return page, err
	}
	found, err := c.tenant.Catalog.History(ctx, key, before, limit+1)
	if err != nil {
		return page, err
	}
	events := make([]Event, len(found))
	for i, event := range found {
		events[i] = Event{
			Edit:     editOf(event.Change),
			Revision: event.Revision.Revision,
			Time:     event.Time,
			Receipt:  event.Receipt,
			Author:   event.Author,
		}
		if person, err := s.people.Person(ctx, c.tenant.Name, event.Author); err == nil {
			events[i].Email = person.Email(current)
		} else if !errors.Is(err, directory.ErrUnknown) {
			return page, err
		}
	}
	return PageOf(events, limit, func(e Event) string { return strconv.FormatInt(e.Revision, 10) }), nil
}

// Drift lists what has been changed since a start-up manifest gave it. A restart undoes none of it.
func (s *Service) Drift(ctx context.Context, c Caller) ([]Edit, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	changes, err := c.tenant.Catalog.Drift(ctx, current)
	return EditsOf(changes), err
}

// Basis is what a receipt was decided on, or what its change made, as it was at its revision.
type Basis struct {
	Revision   int64             `json:"revision"`
	Rules      []*catalog.Rule   `json:"rules" doc:"Those that the receipt names."`
	OtherRules []*catalog.Rule   `json:"other_rules" doc:"The others about its server, if the rules were asked."`
	Server     *catalog.Server   `json:"server,omitempty"`
	Upstream   *catalog.Upstream `json:"upstream,omitempty"`
	Contract   *catalog.Tool     `json:"contract,omitempty"`
	Definition json.RawMessage   `json:"definition,omitempty" doc:"The tool as its server listed it, if that form was ever approved."`

	Catalog *catalog.Snapshot `json:"-"`
	receipt *receipt.Receipt
}

// BasisOf answers a caller with any role.
func (s *Service) BasisOf(ctx context.Context, c Caller, id string) (*Basis, error) {
	r, err := s.Receipt(ctx, c, id)
	if err != nil {
		return nil, err
	}
	then, err := s.CatalogAt(ctx, c, r.Revision)
	if err != nil {
		return nil, err
	}
	b := &Basis{
		Revision: r.Revision, Rules: []*catalog.Rule{}, OtherRules: []*catalog.Rule{},
		Server: then.Server(r.Server), Upstream: then.Upstream(r.Upstream), Catalog: then, receipt: r,
	}
	b.addRules()
	if r.Call == nil {
		return b, nil
	}
	tool := then.Tool(r.Server, r.Call.Name)
	if tool != nil && (r.Call.Method == wire.CallTool || r.Call.Fingerprint != "") {
		b.Contract = tool.Tool
	}
	if r.Call.Fingerprint != "" {
		b.Definition, err = s.calls.Definition(ctx, c.tenant, r.Call.Fingerprint)
	}
	if tool != nil && tool.WordingVaries { // What is stored need not be what this caller was shown.
		b.Definition = wire.WithoutWording(b.Definition)
	}
	return b, err
}

func (b *Basis) addRules() {
	names := slices.Concat(b.receipt.Rules, b.receipt.FailedRules)
	for _, change := range b.receipt.Changes {
		if change.Kind == string(catalog.Rules) {
			names = append(names, change.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(slices.Clone(names)) {
		if rule := b.Catalog.Rule(name); rule != nil {
			b.Rules = append(b.Rules, rule)
		}
	}
	if b.receipt.Asked == nil || b.Server == nil {
		return
	}
	for rule := range b.Catalog.RulesFor(b.Server.Name) {
		if !slices.Contains(names, rule.Name) {
			b.OtherRules = append(b.OtherRules, rule.Rule)
		}
	}
}
