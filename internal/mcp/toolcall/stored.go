package toolcall

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// maxStoredBytes is shared by the definitions of all a tenant's tools. One past its share counts as not stored.
	maxStoredBytes = 256 << 20
	formsPerRead   = 10_000
)

// A Stored is an approved definition that anyone may be shown.
type Stored struct {
	Server string
	Kind   wire.ResourceType
	wire.Listed
	// HasPage says that the tool is an App's.
	HasPage bool
}

// AllStored reads those of all a tenant's servers, in three statements for up to 10,000 tools.
func (s *Service) AllStored(ctx context.Context, t *tenant.Tenant, current *catalog.Snapshot) ([]Stored, error) {
	return storedOf(s.db.Read(ctx), t.Name, current, catalog.All[*catalog.Server](current), maxStoredBytes, s.now())
}

func storedOf(
	db *gorm.DB, tenant string, c *catalog.Snapshot, servers []*catalog.Server, room int, now time.Time,
) ([]Stored, error) {
	ofServers := db.Where("tenant = ?", tenant)
	if len(servers) == 1 {
		ofServers = ofServers.Where("server = ?", servers[0].Name)
	}
	ofServers = ofServers.Session(new(gorm.Session))
	var pins []pin
	var texts []textPin
	// A form that only some person was shown may hold their own data.
	if err := errors.Join(
		ofServers.Omit("definition").Find(&pins).Error,
		ofServers.Omit("waiting_text").Where("approved_for = ?", wire.Inspector).Find(&texts).Error,
	); err != nil {
		return nil, err
	}
	forms := sharedForms(c, servers, pins, texts, now)
	tools, err := storedTools(db, tenant, forms, room)
	return append(tools, storedTexts(servers, texts)...), err
}

type toolKey struct{ server, name string }

// A sharedForm is of a tool that was reviewed, or that the inspector saw as everyone does.
type sharedForm struct {
	toolKey
	fingerprint string
	// isPersonal says that its wording may hold someone's own data.
	isPersonal bool
}

func sharedForms(
	c *catalog.Snapshot, servers []*catalog.Server, pins []pin, texts []textPin, now time.Time,
) (forms []sharedForm) {
	pinOf, wasInspected := map[toolKey]pin{}, map[toolKey]bool{}
	for _, p := range pins {
		pinOf[toolKey{p.Server, p.Name}] = p
	}
	for _, text := range texts {
		if text.Kind == wire.OfTool {
			wasInspected[toolKey{text.Server, text.Name}] = true
		}
	}
	for _, server := range servers {
		for _, tool := range server.Tools {
			key := toolKey{server.Name, tool.Name}
			p := pinOf[key]
			form := sharedForm{toolKey: key, isPersonal: tool.WordingVaries || p.varies(now)}
			if len(tool.Fingerprints) > 0 {
				form.fingerprint = p.approvedBefore(c.Tool(server.Name, tool.Name))
			} else if wasInspected[key] && p.Pinned == p.Shown && !p.varies(now) {
				form.fingerprint = p.Pinned
			}
			if form.fingerprint != "" {
				forms = append(forms, form)
			}
		}
	}
	return forms
}

func storedTools(db *gorm.DB, tenant string, forms []sharedForm, room int) (tools []Stored, err error) {
	for some := range slices.Chunk(forms, formsPerRead) {
		fingerprints := make([]string, len(some))
		for i, form := range some {
			fingerprints[i] = form.fingerprint
		}
		var rows []definitionRow
		const stored = "tenant = ? AND fingerprint IN ? AND octet_length(definition) <= ?"
		if err := db.Where(stored, tenant, fingerprints, room/len(forms)).Find(&rows).Error; err != nil {
			return nil, err
		}
		definitions := map[string]string{}
		for _, row := range rows {
			definitions[row.Fingerprint] = row.Definition
		}
		for _, form := range some {
			if tool, ok := form.toolIn(json.RawMessage(definitions[form.fingerprint])); ok {
				tools = append(tools, tool)
			}
		}
	}
	return tools, nil
}

// toolIn leaves out the tool's other text. It fails for a definition that was too large, and is kept by name.
func (f *sharedForm) toolIn(stored json.RawMessage) (_ Stored, ok bool) {
	seen, ok := readSighting(stored)
	if !ok || !seen.form.Has(f.fingerprint) {
		return Stored{}, false
	}
	definition := seen.sent
	if f.isPersonal {
		definition = wire.WithoutWording(definition)
	}
	entry, err := wire.ReadEntry(wire.OfTool, f.name, definition)
	if err != nil {
		return Stored{}, false
	}
	tool := Stored{Server: f.server, Kind: wire.OfTool, HasPage: wire.PageOf(seen.sent) != ""}
	tool.ID = f.name
	tool.Definition, err = entry.Bare(nil, false)
	return tool, err == nil
}

// storedTexts are the prompts, resources and templates whose approved text is at hand.
func storedTexts(servers []*catalog.Server, texts []textPin) (entries []Stored) {
	reviewed := map[string]map[catalog.TextKey][]string{}
	for _, server := range servers {
		reviewed[server.Name] = server.ReviewedTexts()
	}
	nameKeys := map[wire.ResourceType]string{
		wire.OfPrompt:   wire.PromptListing.NameKey,
		wire.OfResource: wire.ResourceListing.NameKey,
		wire.OfTemplate: wire.TemplateListing.NameKey,
	}
	for _, p := range texts {
		approved := p.approvedCopy(reviewed[p.Server][p.key()])
		if nameKeys[p.Kind] == "" || approved == nil || p.key().IsShortened() {
			continue
		}
		named, _ := json.Marshal(map[string]string{nameKeys[p.Kind]: p.Name}) // Text can always be encoded.
		entry, err := wire.ReadEntry(p.Kind, p.Name, named)
		if err != nil {
			continue
		}
		if whole, err := entry.With(approved); err == nil {
			entries = append(
				entries,
				Stored{Server: p.Server, Kind: p.Kind, Listed: wire.Listed{ID: p.Name, Definition: whole}},
			)
		}
	}
	return entries
}
