package toolcall

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	strictjson "github.com/go-json-experiment/json"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/audit/webhook"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/mcp/schema"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// maxPins is for one server. Beyond it, tools that have no contract are withheld without being kept.
	maxPins     = 2000
	maxWithheld = 20
)

// sighting is one entry of a server's tools/list.
type sighting struct {
	// fingerprint and definition are what a pin keeps of it.
	name, fingerprint, definition string
	// sent and form are zero for one that cannot be read.
	sent json.RawMessage
	form wire.ToolForm
}

func readSighting(definition json.RawMessage) (sighting, bool) {
	var named struct {
		Name string `json:"name"`
	}
	form, err := wire.ReadToolForm(definition)
	if err != nil || strictjson.Unmarshal(definition, &named) != nil || named.Name == "" ||
		len(named.Name) > catalog.MaxToolName ||
		strings.ContainsFunc(named.Name, unicode.IsControl) {
		return sighting{}, false
	}
	kept := compact(definition)
	if len(kept) > schema.MaxDefinitionBytes { // It is kept by name, and no call fits it.
		kept, _ = json.Marshal(named)
	}
	return sighting{
		name:        named.Name,
		fingerprint: form.Fingerprint,
		definition:  string(kept),
		sent:        definition,
		form:        form,
	}, true
}

func (s sighting) withoutWording() sighting {
	unworded, _ := readSighting(wire.WithoutWording(s.sent)) // It has been read with more.
	return unworded
}

// unreadable stands for a definition that has no fingerprint. It is a change like any other, and no call fits it.
func unreadable(name string, definition json.RawMessage) sighting {
	named, _ := json.Marshal(map[string]string{"name": name}) // Text can always be encoded.
	return sighting{
		name:        name,
		fingerprint: fmt.Sprintf("%x", sha256.Sum256(append([]byte("unreadable "), definition...))),
		definition:  string(named),
	}
}

type definitionRow struct{ Tenant, Fingerprint, Definition string }

func (definitionRow) TableName() string { return "tool_definitions" }

func keepDefinition(tx *gorm.DB, tenant, fingerprint, definition string) error {
	return tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&definitionRow{tenant, fingerprint, definition}).Error
}

func findDefinition(db *gorm.DB, tenant, fingerprint string) (json.RawMessage, error) {
	row, err := store.Find[definitionRow](db.Where("tenant = ? AND fingerprint = ?", tenant, fingerprint))
	if row == nil {
		return nil, err
	}
	return json.RawMessage(row.Definition), nil
}

// Observe takes the tools and the texts that an inspection found, as if lists had shown them.
func (s *Service) Observe(
	ctx context.Context, t *tenant.Tenant, inspected *catalog.Server, definitions []json.RawMessage, texts []wire.Text,
) error {
	var sightings []sighting
	for _, definition := range definitions {
		if seen, ok := readSighting(definition); ok {
			sightings = append(sightings, seen)
		}
	}
	_, err := s.step.Record(ctx, t, receipt.ToolObserve, func(ctx context.Context, op *grant.Operation) error {
		op.SkipReceipt()
		server := op.Catalog.ServerAt(inspected.CanonicalURL())
		if server == nil || server.IsServed() && server.MovedFrom(inspected) {
			return nil
		}
		recorded := &receipt.Call{Method: wire.ListTools}
		op.Receipt().Subject, op.Receipt().Server, op.Receipt().Call = wire.Inspector, server.Name, recorded
		if _, err := s.observe(ctx, op, server, wire.Inspector, sightings); err != nil {
			return err
		}
		_, err := s.observeTexts(ctx, op, server, wire.Inspector, texts)
		if len(recorded.Withheld)+len(recorded.WithheldText) > 0 {
			op.Accept()
		}
		return err
	})
	return err
}

// observation is a pin after one caller has been shown its tool.
type observation struct {
	*pin
	// seen is that caller's form, which need not be the pin's.
	seen sighting
	// approved is said of seen, and rewritten of the pin.
	approved, rewritten bool
}

// observe brings the pins in line with what a server shows a caller, and returns them by name.
// The receipt names the tools that wait for review from now on.
func (s *Service) observe(
	ctx context.Context, op *grant.Operation, server *catalog.Server, caller string, sightings []sighting,
) (map[string]*observation, error) {
	stored, err := pinsOf(s.db.Read(ctx), op.Tenant.Name, server.Name)
	if err != nil {
		return nil, err
	}
	known := s.recognizer(s.db.Read(ctx), op.Tenant.Name, server, stored)
	if sightings, err = known.recognize(sightings); err != nil {
		return nil, err
	}
	before, after := known.pins, map[string]*observation{}
	for _, seen := range sightings {
		tool := op.Catalog.Tool(server.Name, seen.name)
		last := cmp.Or(before[seen.name], &pin{Tenant: op.Tenant.Name, Server: server.Name, Name: seen.name})
		if twin := after[seen.name]; twin != nil {
			if !twin.approved { // Of two with one name, the one that is not approved counts.
				continue
			}
			last = twin.pin
		}
		next := last.successor(tool, caller, seen, op.Now)
		after[seen.name] = &observation{pin: next, seen: seen, approved: next.approves(tool, seen.fingerprint)}
	}
	var withheld []string
	room := maxPins - len(stored)
	for _, name := range slices.Sorted(maps.Keys(after)) { // Every request takes the rows' locks in one order.
		tool, old, next := op.Catalog.Tool(server.Name, name), before[name], after[name]
		if old == nil && tool == nil {
			if room--; room < 0 {
				continue
			}
		}
		save(op, old, next)
		wasFine := old == nil && (tool != nil || len(stored) > 0) || old != nil && old.approves(tool, old.Shown)
		if wasFine && !next.approved && len(withheld) < maxWithheld {
			withheld = append(withheld, name)
		}
	}
	announce(op, server, withheld)
	return after, nil
}

// successor is the pin once a caller has seen a form. Its Definition is empty if Shown is not that form,
// or if that has none.
func (p *pin) successor(tool *catalog.CompiledTool, caller string, seen sighting, now time.Time) *pin {
	next := *p
	if tool != nil && len(tool.Fingerprints) == 0 && next.Pinned == "" {
		next.Pinned = seen.fingerprint
	}
	approved := next.approves(tool, seen.fingerprint)
	// A pin from an earlier release has the same form under another fingerprint.
	isOtherForm := p.Shown != seen.fingerprint && !seen.form.Has(p.Shown)
	if p.Shown != "" && isOtherForm {
		waits, isOthers := !next.approves(tool, p.Shown), p.ShownTo != "" && p.ShownTo != caller
		if waits || since(now, p.ChangedMS) < reviewFor {
			next.VariedMS = now.UnixMilli()
		}
		switch age := since(now, p.SeenMS); {
		case isOthers && waits && approved && age < reviewFor: // The other caller's form stays up for review.
			if p.PassedMS == 0 {
				next.PassedMS, next.LastApproved = now.UnixMilli(), seen.fingerprint
			}
			return &next
		case isOthers && waits != approved && p.varies(now) && p.PassedMS == 0 && age < changedFor:
			return &next // Callers who each have their own form would otherwise contend for the row.
		}
	}
	if isOtherForm {
		next.ChangedMS = now.UnixMilli()
	}
	next.Shown = seen.fingerprint
	next.Definition = seen.definition
	next.ShownTo = caller
	next.SeenMS, next.PassedMS = now.UnixMilli(), 0
	if approved {
		next.LastApproved = seen.fingerprint
	}
	return &next
}

// decidesAs reports whether what was cached of another pin holds for this one.
func (p *pin) decidesAs(other *pin) bool {
	return p.Shown == other.Shown && p.Pinned == other.Pinned && p.LastApproved == other.LastApproved &&
		p.PassedMS == other.PassedMS && p.ChangedMS == other.ChangedMS
}

func save(op *grant.Operation, old *pin, next *observation) {
	if old != nil && next.decidesAs(old) {
		lasts := changedFor
		if next.LastApproved == next.Shown {
			lasts = approvedFor
		}
		if time.Duration(next.SeenMS-old.SeenMS)*time.Millisecond >= lasts/2 { // Most lists write nothing.
			op.Write(func(tx *gorm.DB) error {
				return tx.Where("version = ?", old.Version).Select("seen_ms", "shown_to").Updates(next.pin).Error
			})
		}
		return
	}
	next.Version, next.rewritten = receipt.NewID(), true
	if old != nil {
		op.Supersede(old.Version) // If another request has, the write below finds that too.
	}
	op.Write(func(tx *gorm.DB) error {
		if err := next.keepApproved(tx); err != nil {
			return err
		}
		if old == nil {
			return insertNew(tx, next.pin)
		}
		row := tx.Where("version = ?", old.Version).Select("*")
		if next.Definition == "" {
			row = row.Omit("definition")
		}
		return store.OneRow(row.Updates(next.pin))
	})
}

// keepApproved stores an approved definition, or gives the pin the one that is stored.
func (o *observation) keepApproved(tx *gorm.DB) error {
	switch {
	case !o.approved:
		return nil
	case o.seen.definition != "":
		return keepDefinition(tx, o.Tenant, o.seen.fingerprint, o.seen.definition)
	case o.Shown != o.seen.fingerprint:
		return nil
	}
	copied, err := withCopy(tx, o.Tenant, o.seen)
	o.Definition = copied.definition
	return err
}

func announce(op *grant.Operation, server *catalog.Server, withheld []string) {
	op.Receipt().Call.Withheld = withheld
	if len(withheld) == 0 {
		return
	}
	text := fmt.Sprintf(
		"Server %s shows new or changed tools, which are withheld: %s",
		server.Name,
		strings.Join(withheld, ", "),
	)
	enqueueChange(op, server, webhook.Event{Tool: withheld[0], Text: text}, "")
}

// enqueueChange completes an event, whose link is to a page below the server's.
func enqueueChange(op *grant.Operation, server *catalog.Server, event webhook.Event, page string) {
	event.Type = catalog.EventToolChanged
	event.Time = op.Now
	event.Server = server.Name
	event.Receipt = op.Receipt().ID
	event.Link = op.Tenant.URL + tenant.ConsolePath + "/servers/" + server.Name + page
	op.Write(func(tx *gorm.DB) error { return webhook.Enqueue(tx, op.Tenant.Name, op.Catalog, event) })
}

// Forget drops what a server has shown, when it is removed or moves. It belongs in the transaction of that revision.
func Forget(tx *gorm.DB, tenant, server string) error {
	if err := tx.Where("tenant = ? AND server = ?", tenant, server).Delete(&pin{}).Error; err != nil {
		return err
	}
	return tx.Where("tenant = ? AND server = ?", tenant, server).Delete(&textPin{}).Error
}
