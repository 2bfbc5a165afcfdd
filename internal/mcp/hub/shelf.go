package hub

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const appNote = "This tool's interactive page is shown only at its server's own address."

// A listing is one of the lists that the one address has.
type listing struct {
	wire.Listing
	kind wire.ResourceType
	// changed is the notice of a change to it, and filter what a stateless client calls that.
	changed, filter string
}

var listings = []*listing{
	{wire.ToolListing, wire.OfTool, "notifications/tools/list_changed", "toolsListChanged"},
	{wire.PromptListing, wire.OfPrompt, "notifications/prompts/list_changed", "promptsListChanged"},
	{wire.ResourceListing, wire.OfResource, "notifications/resources/list_changed", "resourcesListChanged"},
	{wire.TemplateListing, wire.OfTemplate, "notifications/resources/list_changed", "resourcesListChanged"},
}

func listingOf(method string) *listing {
	for _, l := range listings {
		if l.Method == method {
			return l
		}
	}
	return nil
}

// An entry is one of a list, as the one address shows it.
type entry struct {
	// own is its server's name for it.
	own string
	// definition is nil for what works only within an App.
	definition jsontext.Value
	// name and about are a tool's words, in lower case, for a search.
	name, about string
	// mirrored are a tool's arguments that go into headers.
	mirrored wire.Mirrors
}

func (l *listing) entryOf(server string, listed wire.Listed, hasPage bool) *entry {
	e := &entry{own: listed.ID}
	definition, _ := enforcer.ReadObject(listed.Definition)
	visibility := definition.Within("_meta").Within("ui")["visibility"]
	isForApp := visibility != nil && !slices.Contains(decode[[]string](visibility), "model")
	if definition == nil || isForApp || l.kind != wire.OfTool && wire.IsPage(listed.ID) {
		return e
	}
	id := idAt(l.kind, server, listed.ID)
	definition[l.NameKey] = encode(id)
	if l.kind == wire.OfTool {
		description := decode[string](definition["description"])
		e.name = strings.ToLower(server + " " + listed.ID + " " + decode[string](definition["title"]))
		e.about = strings.ToLower(description)
		if delete(definition, "_meta"); hasPage {
			definition["description"] = encode(strings.TrimSpace(description + "\n\n" + appNote))
		}
		if bytes.Contains(definition["inputSchema"], []byte("x-mcp-header")) {
			e.mirrored = wire.MirrorsIn(definition["inputSchema"])
		}
	}
	e.definition = encode(definition)
	return e
}

type shelfKey struct {
	tenant   *tenant.Tenant
	revision int64
}

type place struct {
	server string
	kind   wire.ResourceType
}

// A shelf has the stored definitions of all a tenant's servers, ready to be listed. It says nothing of who may
// see them. It is read again for each revision, and each minute for what has been seen meanwhile.
type shelf struct{ entries map[place][]*entry }

func (v *visit) shelfFor(ctx context.Context, current *catalog.Snapshot) (*shelf, error) {
	key := shelfKey{v.tenant, current.Revision()}
	found, err := v.shelves.GetOrMake(key, func() func() (*shelf, error) {
		return sync.OnceValues(func() (*shelf, error) { return v.readShelf(context.WithoutCancel(ctx), key, current) })
	})()
	if err != nil {
		v.shelves.Forget(key)
	}
	return found, err
}

func (h *Hub) readShelf(ctx context.Context, key shelfKey, current *catalog.Snapshot) (*shelf, error) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	stored, err := h.Calls.AllStored(ctx, key.tenant, current)
	s := &shelf{entries: map[place][]*entry{}}
	for _, one := range stored {
		l := listings[slices.IndexFunc(listings, func(l *listing) bool { return l.kind == one.Kind })]
		at := place{one.Server, one.Kind}
		s.entries[at] = append(s.entries[at], l.entryOf(one.Server, one.Listed, one.HasPage))
	}
	for _, entries := range s.entries {
		slices.SortFunc(entries, func(a, b *entry) int { return strings.Compare(a.own, b.own) })
	}
	return s, err
}

func find(sorted []*entry, own string) *entry {
	at, found := slices.BinarySearchFunc(
		sorted,
		own,
		func(e *entry, own string) int { return strings.Compare(e.own, own) },
	)
	if !found {
		return nil
	}
	return sorted[at]
}

// lacks reports whether the caller may use something of a server that is not stored.
func (s *shelf) lacks(reach *toolcall.Reach, kind wire.ResourceType) bool {
	server := reach.Server
	if kind == wire.OfResource || kind == wire.OfTemplate { // A contract names no single one.
		stored := len(
			s.entries[place{server.Name, wire.OfResource}],
		) + len(
			s.entries[place{server.Name, wire.OfTemplate}],
		)
		return len(server.Resources) > 0 && stored == 0
	}
	stored := s.entries[place{server.Name, kind}]
	isLacking := func(own string) bool { return find(stored, own) == nil && reach.MayUse(kind, own) }
	return slices.ContainsFunc(contractsOf(server, kind), isLacking)
}

// mirrorsOf is nil unless a tool has arguments that go into headers.
func (w *way) mirrorsOf(ctx context.Context, tool string) wire.Mirrors {
	current := w.tenant.Catalog.Cached()
	s, err := w.shelfFor(ctx, current)
	if err != nil || current.Tool(w.server.Name, tool) == nil {
		return nil // The decision refuses the call, or the server says which header it misses.
	}
	if e := find(s.entries[place{w.server.Name, wire.OfTool}], tool); e != nil {
		return e.mirrored
	}
	apart := w.wayTo(w.server) // The reading may outlast the call, and its memory.
	for _, e := range apart.readOnce(ctx, listingOf(wire.ListTools), strconv.FormatInt(current.Revision(), 10)) {
		if e.own == tool {
			return e.mirrored
		}
	}
	return nil
}
