package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	strictjson "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Prompts and resources can be very many, and their server is no less fit for that. So a list of them
// ends early, with a note, at so many entries or once all of them have taken so long.
const maxOffers, offersTime = 1000, 5 * time.Second

// Text is one that a model reads, with its Name in a server's texts.
type Text struct {
	wire.Text
	Name string `json:"name"`
	// Forms are the others that clients with capabilities are shown.
	Forms []wire.Text `json:"forms,omitempty"`
}

func (t Text) isOfTool() bool { return t.Kind == wire.OfTool }

// Fingerprints are those of all its forms.
func (t Text) Fingerprints() []string {
	fingerprints := []string{t.Fingerprint}
	for _, form := range t.Forms {
		fingerprints = append(fingerprints, form.Fingerprint)
	}
	return fingerprints
}

// addText takes only what has been found to be unambiguous JSON, and passes over what is no object.
func (r *Report) addText(kind wire.ResourceType, id string, definition json.RawMessage) {
	entry, err := wire.ReadEntry(kind, id, definition)
	if err == nil && id != "" {
		r.Texts = append(r.Texts, Text{Text: entry.Text, Name: catalog.KeyOf(entry.Text).Name})
	}
}

// addIntroduction reads the result of initialize or of server/discover.
func (r *Report) addIntroduction(result json.RawMessage) {
	var hello struct {
		ServerInfo json.RawMessage            `json:"serverInfo"`
		Meta       map[string]json.RawMessage `json:"_meta"`
	}
	var alone struct {
		Instructions json.RawMessage `json:"instructions,omitzero"`
	}
	if strictjson.Unmarshal(result, &hello) != nil || strictjson.Unmarshal(result, &alone) != nil {
		return
	}
	instructions, _ := strictjson.Marshal(alone) // It has just been read.
	r.addText(wire.OfServer, wire.Instructions, instructions)
	r.addText(wire.OfServer, wire.ServerInfo, hello.ServerInfo)
	r.addText(wire.OfServer, wire.ServerInfo, hello.Meta[mcp.MetaKeyServerInfo])
}

// An offerList is any but that of tools.
type offerList struct {
	wire.Listing
	noun      string
	isOffered bool
}

// readOffers returns an error only for an answer that repeats the token.
func (v *visit) readOffers(
	ctx context.Context,
	session *mcp.ClientSession,
	offers *mcp.ServerCapabilities,
	report *Report,
) error {
	until := time.Now().Add(offersTime)
	for _, list := range []offerList{
		{wire.PromptListing, "prompts", offers.Prompts != nil},
		{wire.TemplateListing, "resource templates", offers.Resources != nil},
		{wire.SkillListing, "skills", offers.Extensions[wire.SkillsExtension] != nil},
		{wire.EventListing, "events", offers.Extensions[wire.EventsExtension] != nil || v.offersEvents},
		{wire.ResourceListing, "resources", offers.Resources != nil},
	} {
		if !list.isOffered || v.readOfferPages(ctx, session, list.Listing, until, report) {
			continue
		}
		if err := v.secrets.quotation(); err != nil {
			return err
		}
		report.note(
			"Not all of its %s could be read. The text of the others is pinned when a client first lists them.",
			list.noun,
		)
	}
	return nil
}

// readOfferPages reports whether it came to the list's end.
func (v *visit) readOfferPages(
	ctx context.Context, session *mcp.ClientSession, list wire.Listing, until time.Time, report *Report,
) bool {
	pages, room := &wire.Pages{Listing: list}, maxOffers
	for read := 0; read < maxPages && time.Now().Before(until); read++ {
		entries, err := v.nextPage(ctx, session, pages)
		if err != nil {
			refusal, refused := errors.AsType[*jsonrpc.Error](err)
			return refused && refusal.Code == jsonrpc.CodeMethodNotFound
		}
		for _, entry := range entries[:min(len(entries), room)] {
			report.addOffer(wire.ListedBy(list.Method), entry.ID, entry.Definition)
		}
		if room -= len(entries); room <= 0 || pages.Ended {
			return room >= 0 && pages.Ended
		}
	}
	return false
}
