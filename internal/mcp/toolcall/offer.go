package toolcall

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// maxOfferBytes is shared by the definitions in one offer.
// A tool whose own is larger than its share is offered by name.
const maxOfferBytes = 4 << 20

// A ProtocolFinder returns the version of MCP that a server was last seen to speak, or "".
type ProtocolFinder func(context.Context, *tenant.Tenant, *catalog.Server) (string, error)

// offer is what the caller may use of the server, from what is stored.
func (q *question) offer(ctx context.Context) (_ *wire.Offer, err error) {
	offer, within := &wire.Offer{HasResources: len(q.server.Resources) > 0}, q.withinReach()
	if offer.Protocol, err = q.FindProtocol(ctx, q.Tenant, q.server); err != nil {
		return nil, err
	}
	for _, prompt := range q.server.Prompts {
		if q.whyUnusable(&policy.Call{Kind: wire.OfPrompt, Name: prompt.Name}, within) == "" {
			offer.Prompts = append(offer.Prompts, prompt.Name)
		}
	}
	if offer.Instructions, err = q.approvedInstructions(ctx); err != nil {
		return nil, err
	}
	definitions, err := q.approvedDefinitions(ctx)
	if err != nil {
		return nil, err
	}
	for _, tool := range q.server.Tools {
		if q.whyUnusable(&policy.Call{Kind: wire.OfTool, Name: tool.Name}, within) != "" {
			continue
		}
		definition, isStored := definitions[tool.Name]
		if !isStored {
			definition = byNameAlone(tool.Name)
		}
		offer.Tools = append(offer.Tools, definition)
	}
	return offer, nil
}

// approvedInstructions are empty unless the inspector was shown them, since a person's may hold their own data.
func (q *question) approvedInstructions(ctx context.Context) (string, error) {
	key := catalog.TextKey{Kind: wire.OfServer, Name: wire.Instructions}
	p, err := findText(q.db.Read(ctx), q.Tenant.Name, q.server.Name, key)
	if p == nil || p.ApprovedFor != wire.Inspector {
		return "", err
	}
	var text struct {
		Instructions string `json:"instructions"`
	}
	_ = json.Unmarshal(p.approvedCopy(q.server.ReviewedTexts()[key]), &text) // Without a copy, there are none.
	return text.Instructions, nil
}

// approvedDefinitions are those that are stored and may be shown to anyone, by name, without their other text.
func (q *question) approvedDefinitions(ctx context.Context) (map[string]json.RawMessage, error) {
	forms, isPersonal, err := q.sharedForms(ctx)
	if err != nil || len(forms) == 0 {
		return nil, err
	}
	var rows []definitionRow
	const stored = "tenant = ? AND fingerprint IN ? AND octet_length(definition) <= ?"
	if err := q.db.Read(
		ctx,
	).Where(
		stored,
		q.Tenant.Name,
		forms,
		maxOfferBytes/len(forms),
	).Find(
		&rows,
	).Error; err != nil {
		return nil, err
	}
	definitions := map[string]json.RawMessage{}
	for _, row := range rows {
		seen, _ := readSighting(json.RawMessage(row.Definition))
		definition := seen.sent
		if isPersonal[seen.name] {
			definition = wire.WithoutWording(definition)
		}
		entry, err := wire.ReadEntry(wire.OfTool, seen.name, definition)
		if err != nil || !seen.form.Has(row.Fingerprint) { // It was too large, and is kept by name.
			continue
		}
		if definitions[seen.name], err = entry.Bare(nil, false); err != nil {
			return nil, err
		}
	}
	return definitions, nil
}

// sharedForms has a fingerprint for each tool that was reviewed, or that the inspector saw as everyone does.
// A form that only some person was shown may hold their own data. So may the wording of the tools in isPersonal.
func (q *question) sharedForms(ctx context.Context) (forms []string, isPersonal map[string]bool, err error) {
	ofServer := func() *gorm.DB {
		return q.db.Read(ctx).Where("tenant = ? AND server = ?", q.Tenant.Name, q.server.Name)
	}
	var pins []pin
	var inspected []string
	const byInspector = "kind = ? AND approved_for = ?"
	if err := errors.Join(
		ofServer().Omit("definition").Find(&pins).Error,
		ofServer().Model(&textPin{}).Where(byInspector, wire.OfTool, wire.Inspector).Pluck("name", &inspected).Error,
	); err != nil {
		return nil, nil, err
	}
	isPersonal = map[string]bool{}
	slices.Sort(inspected)
	byName := map[string]pin{}
	for _, p := range pins {
		byName[p.Name] = p
	}
	for _, tool := range q.server.Tools {
		p := byName[tool.Name]
		isPersonal[tool.Name] = tool.WordingVaries || p.varies(q.Now)
		_, wasInspected := slices.BinarySearch(inspected, tool.Name)
		if len(tool.Fingerprints) > 0 {
			forms = append(forms, p.approvedBefore(q.Catalog.Tool(q.server.Name, tool.Name)))
		} else if wasInspected && p.Pinned == p.Shown && !p.varies(q.Now) {
			forms = append(forms, p.Pinned)
		}
	}
	return forms, isPersonal, nil
}

func byNameAlone(name string) json.RawMessage {
	definition, _ := json.Marshal(struct { // Text can always be encoded.
		Name        string          `json:"name"`
		InputSchema json.RawMessage `json:"inputSchema"`
	}{name, json.RawMessage(`{"type":"object"}`)})
	return definition
}
