package toolcall

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/audit/webhook"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// A prefix can cover any number of entries, so a server has at most so many pins of each of these kinds.
	maxResourcePins, maxTemplatePins, maxSkillPins = 10_000, 1000, 1000
	// When there is no room, the pins that have not been seen for so long make way.
	unseenPinLife    = 30 * 24 * time.Hour
	rowsPerStatement = 500

	// TextsPath is the console's page, below a server's, on which its texts are reviewed.
	TextsPath = "/texts"
)

// textObservation is the pins of some of a server's texts, after one subject has been shown them.
type textObservation struct {
	*Service
	op       *grant.Operation
	server   *catalog.Server
	reviewed map[catalog.TextKey][]string
	// named are those that always have room.
	named func() map[catalog.TextKey]bool
	// stored are the pins as they were read. A text for which there is no room is in neither.
	stored, pins map[catalog.TextKey]*textPin
}

// isOffered reports whether the catalog may let anybody be shown an entry. An App's page may come with its tool.
func isOffered(current *catalog.Snapshot, server *catalog.Server, kind wire.ResourceType, id string) bool {
	isPage := kind == wire.OfResource && wire.IsPage(id) && len(server.Tools) > 0
	return isPage || kind == wire.OfServer && wire.IsIntroduction(id) ||
		len(policy.ScopesFor(current, server, kind, id)) > 0
}

// observeTexts brings the pins in line with what a server shows a subject.
// The receipt names those that wait from now on.
func (s *Service) observeTexts(
	ctx context.Context, op *grant.Operation, server *catalog.Server, subject string, texts []wire.Text,
) (*textObservation, error) {
	o, err := s.readTextPins(ctx, op, server, texts)
	if err != nil {
		return nil, err
	}
	waited := map[catalog.TextKey]bool{}
	for key, p := range o.pins {
		waited[key] = p.Waiting != "" && !p.approves(o.reviewed[key], p.Waiting)
	}
	changed := map[catalog.TextKey]bool{}
	for _, text := range texts {
		key := catalog.KeyOf(text)
		if p := o.pins[key]; p != nil && !changed[key] { // Of two with one name, the one that is not approved counts.
			p.see(o.reviewed[key], subject, text, op.Now)
			changed[key] = !p.approves(o.reviewed[key], text.Fingerprint)
		}
	}
	o.announce(slices.DeleteFunc(o.sorted(), func(p *textPin) bool { return !changed[p.key()] || waited[p.key()] }))
	o.save()
	return o, nil
}

// PinTexts pins those of an inspection's texts that have no pin, as they were when their server was approved on it.
func (s *Service) PinTexts(ctx context.Context, t *tenant.Tenant, url string, texts []wire.Text) error {
	_, err := s.step.Record(ctx, t, receipt.ToolObserve, func(ctx context.Context, op *grant.Operation) error {
		op.SkipReceipt()
		server := op.Catalog.ServerAt(url)
		if server == nil {
			return nil
		}
		o, err := s.readTextPins(ctx, op, server, texts)
		if err != nil {
			return err
		}
		for _, text := range texts {
			if key := catalog.KeyOf(text); o.pins[key] != nil && o.stored[key] == nil {
				o.pins[key].see(o.reviewed[key], wire.Inspector, text, op.Now)
			}
		}
		o.save()
		return nil
	})
	return err
}

// readTextPins has a pin for each text that is offered and has room: the stored one, or a new one.
func (s *Service) readTextPins(
	ctx context.Context, op *grant.Operation, server *catalog.Server, texts []wire.Text,
) (*textObservation, error) {
	o := &textObservation{
		Service: s, op: op, server: server, reviewed: server.ReviewedTexts(),
		named:  sync.OnceValue(func() map[catalog.TextKey]bool { return namedIn(server) }),
		stored: map[catalog.TextKey]*textPin{}, pins: map[catalog.TextKey]*textPin{},
	}
	byKind := map[wire.ResourceType][]string{}
	for _, text := range texts {
		if isOffered(op.Catalog, server, text.Kind, text.ID) {
			byKind[text.Kind] = append(byKind[text.Kind], catalog.KeyOf(text).Name)
		}
	}
	for kind, names := range byKind {
		if err := o.read(ctx, kind, names); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *textObservation) ofKind(db *gorm.DB, kind wire.ResourceType) *gorm.DB {
	return db.Model(&textPin{}).
		Where("tenant = ? AND server = ? AND kind = ?", o.op.Tenant.Name, o.server.Name, kind)
}

func (o *textObservation) read(ctx context.Context, kind wire.ResourceType, names []string) error {
	for some := range slices.Chunk(names, rowsPerStatement) {
		var rows []textPin
		if err := o.ofKind(o.db.Read(ctx), kind).Where("name IN ?", some).Find(&rows).Error; err != nil {
			return err
		}
		for _, row := range rows {
			o.stored[row.key()], o.pins[row.key()] = &row, new(row)
		}
	}
	names = slices.DeleteFunc(
		names,
		func(name string) bool { return o.pins[catalog.TextKey{Kind: kind, Name: name}] != nil },
	)
	if len(names) == 0 {
		return nil
	}
	room, err := o.roomFor(ctx, kind, len(names))
	if err != nil {
		return err
	}
	for i, name := range names {
		p := &textPin{Tenant: o.op.Tenant.Name, Server: o.server.Name, Kind: kind, Name: name}
		if i < room || o.named()[p.key()] {
			o.pins[p.key()] = p
		}
	}
	if kind == wire.OfTool {
		return o.startFromDefinitions(ctx, names)
	}
	return nil
}

// namedIn are the texts that a server's entry names, and does not only cover by a prefix.
func namedIn(server *catalog.Server) map[catalog.TextKey]bool {
	named := map[catalog.TextKey]bool{}
	for key := range server.ReviewedTexts() {
		named[key] = true
	}
	for _, resource := range server.Resources {
		named[catalog.KeyOf(wire.Text{Kind: wire.OfResource, ID: resource.URI})] = true
		named[catalog.KeyOf(wire.Text{Kind: wire.OfSkill, ID: resource.URI})] = true
	}
	return named
}

// roomFor says how many new pins there can be. If that is too few, it makes room for the next list.
func (o *textObservation) roomFor(ctx context.Context, kind wire.ResourceType, wanted int) (int, error) {
	limits := map[wire.ResourceType]int{
		wire.OfResource: maxResourcePins, wire.OfTemplate: maxTemplatePins, wire.OfSkill: maxSkillPins,
	}
	limit, isLimited := limits[kind]
	if !isLimited {
		return wanted, nil
	}
	var count int64
	if err := o.ofKind(o.db.Read(ctx), kind).Count(&count).Error; err != nil || int(count)+wanted <= limit {
		return wanted, err
	}
	var unseen []string
	before := o.op.Now.Add(-unseenPinLife).UnixMilli()
	err := o.ofKind(o.db.Read(ctx), kind).
		Where("seen_ms < ?", before).
		Order("seen_ms").
		Limit(rowsPerStatement).
		Pluck("name", &unseen).
		Error
	unseen = slices.DeleteFunc(unseen, func(name string) bool {
		key := catalog.TextKey{Kind: kind, Name: name}
		return o.stored[key] != nil || o.named()[key]
	})
	if len(unseen) > 0 {
		o.op.Write(
			func(tx *gorm.DB) error { return o.ofKind(tx, kind).Where("name IN ?", unseen).Delete(&textPin{}).Error },
		)
	}
	return limit - int(count), err
}

// startFromDefinitions pins a tool's text as it was in the definition on record, which is the one that was looked at.
func (o *textObservation) startFromDefinitions(ctx context.Context, names []string) error {
	var tools []pin
	query := o.db.Read(ctx).
		Where("tenant = ? AND server = ? AND name IN ?", o.op.Tenant.Name, o.server.Name, names)
	if err := query.Find(&tools).Error; err != nil {
		return err
	}
	for _, tool := range tools {
		definition, form, err := o.onRecord(ctx, &tool)
		if err != nil {
			return err
		}
		whole, _ := wire.ReadToolForm(definition) // It differs if only the name was kept.
		entry, err := wire.ReadEntry(wire.OfTool, tool.Name, definition)
		if err != nil || !whole.Has(form) {
			continue
		}
		// The copy is for nobody. ShownTo is the last to see the fingerprint, and not whose metadata was kept.
		if key := catalog.KeyOf(entry.Text); len(o.reviewed[key]) == 0 {
			o.pins[key].see(nil, "", entry.Text, o.op.Now)
		}
	}
	return nil
}

// onRecord gives a tool's definition and its fingerprint. Of a tool that has changed, they are the approved ones.
func (o *textObservation) onRecord(ctx context.Context, p *pin) (json.RawMessage, string, error) {
	contract := o.op.Catalog.Tool(o.server.Name, p.Name)
	if p.stateFor(contract) != Changed {
		return json.RawMessage(p.Definition), p.Shown, nil
	}
	form := p.approvedBefore(contract)
	definition, err := o.Definition(ctx, o.op.Tenant, form)
	return definition, form, err
}

// sorted is the order in which every request takes the rows' locks.
func (o *textObservation) sorted() []*textPin {
	return slices.SortedFunc(maps.Values(o.pins), func(a, b *textPin) int { return compareKeys(a.key(), b.key()) })
}

func compareKeys(a, b catalog.TextKey) int {
	return cmp.Or(
		cmp.Compare(slices.Index(catalog.TextKinds, a.Kind), slices.Index(catalog.TextKinds, b.Kind)),
		cmp.Compare(a.Name, b.Name),
	)
}

// save lets only one of racing requests pin a text. Of later writes the last one wins, since no decision rests on them.
func (o *textObservation) save() {
	var added, altered []*textPin
	for _, p := range o.sorted() {
		if old := o.stored[p.key()]; old == nil {
			added = append(added, p)
		} else if *old != *p {
			altered = append(altered, p)
		}
	}
	for rows := range slices.Chunk(added, rowsPerStatement) {
		o.op.Write(func(tx *gorm.DB) error {
			done := tx.Clauses(clause.OnConflict{DoNothing: true}).Create(rows)
			if done.Error == nil && done.RowsAffected != int64(len(rows)) {
				return store.ErrStale
			}
			return done.Error
		})
	}
	for rows := range slices.Chunk(altered, rowsPerStatement) {
		o.op.Write(
			func(tx *gorm.DB) error { return tx.Clauses(clause.OnConflict{UpdateAll: true}).Create(rows).Error },
		)
	}
}

// announce tells of texts that have begun to wait.
func (o *textObservation) announce(changed []*textPin) {
	if len(changed) == 0 {
		return
	}
	a, first := o.op, changed[0]
	var names []string
	for _, p := range changed[:min(len(changed), maxWithheld)] {
		names = append(names, p.key().String())
		noteWithheld(a.Receipt().Call, p.key())
	}
	// Of the requests that find the same pin changed at once, one tells.
	if old := o.stored[first.key()]; old != nil {
		if !a.Supersede(
			fmt.Sprintf("text %q %q %s %s %d", first.Server, first.key(), old.Approved, old.Waiting, old.ChangedMS),
		) {
			return
		}
	}
	event := webhook.Event{
		Text: fmt.Sprintf(
			"Server %s has changed text that a model reads, which is withheld: %s",
			o.server.Name,
			strings.Join(names, ", "),
		),
	}
	if first.Kind == wire.OfTool {
		event.Tool = first.Name
	}
	enqueueChange(a, o.server, event, TextsPath)
}

func noteWithheld(recorded *receipt.Call, key catalog.TextKey) {
	if len(recorded.WithheldText) < maxWithheld && !slices.Contains(recorded.WithheldText, key.String()) {
		recorded.WithheldText = append(recorded.WithheldText, key.String())
	}
}
