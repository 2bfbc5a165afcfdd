package toolcall

import (
	"context"
	"encoding/json"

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
	stored, err := storedOf(q.db.Read(ctx), q.Tenant.Name, q.Catalog, []*catalog.Server{q.server}, maxOfferBytes, q.Now)
	definitions := map[string]json.RawMessage{}
	for _, entry := range stored {
		if entry.Kind == wire.OfTool {
			definitions[entry.ID] = entry.Definition
		}
	}
	return definitions, err
}

func byNameAlone(name string) json.RawMessage {
	definition, _ := json.Marshal(struct { // Text can always be encoded.
		Name        string          `json:"name"`
		InputSchema json.RawMessage `json:"inputSchema"`
	}{name, json.RawMessage(`{"type":"object"}`)})
	return definition
}
