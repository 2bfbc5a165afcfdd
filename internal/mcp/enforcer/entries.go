package enforcer

import (
	"encoding/json"
	"slices"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

// A long list is asked about in parts of this size, and an entry that is larger by itself is left out.
// Tools go together, since two with one name must be seen as such.
const entriesPerBatch, bytesPerBatch = 1000, 2 << 20

// A listEntry is one thing that a server offers, as it describes it.
type listEntry struct {
	id         string
	definition jsontext.Value
}

// filterMember filters a result's list, and reports whether it has one.
func (r *relay) filterMember(result Object, list wire.Listing) (changed bool, err error) {
	if result.hasOtherSpelling(list.Member) {
		return false, errUnreadable
	} else if !result.has(list.Member) {
		return false, nil
	}
	result[list.Member], err = r.filter(list, result[list.Member])
	return true, err
}

// filter keeps, in their order, the entries that the caller could be granted, with the text that is approved.
func (r *relay) filter(list wire.Listing, raw jsontext.Value) (jsontext.Value, error) {
	var definitions []jsontext.Value
	if strictjson.Unmarshal(raw, &definitions, asSent) != nil {
		return nil, errUnreadable
	}
	entries := make([]listEntry, len(definitions))
	for i, definition := range definitions {
		members, _ := ReadObject(definition, list.NameKey)
		entries[i] = listEntry{id: members.Text(list.NameKey), definition: definition}
		if list == wire.EventListing {
			entries[i].definition = withoutWebhook(members)
		}
	}
	shown, err := r.decideEntries(list.Method, entries)
	return Encode(slices.DeleteFunc(shown, func(entry jsontext.Value) bool { return entry == nil })), err
}

// decideEntries returns each entry as its caller may see it, or nil in its place.
func (r *relay) decideEntries(method string, entries []listEntry) ([]jsontext.Value, error) {
	shown := make([]jsontext.Value, len(entries))
	inParts := method != wire.ListTools
	var batch []int
	var size int
	for i, entry := range entries {
		if entry.id == "" || !entry.definition.IsValid() || inParts && len(entry.definition) > bytesPerBatch {
			continue
		}
		if inParts && (len(batch) == entriesPerBatch || size+len(entry.definition) > bytesPerBatch) {
			if err := r.decideBatch(method, entries, batch, shown); err != nil {
				return nil, err
			}
			batch, size = nil, 0
		}
		batch, size = append(batch, i), size+len(entry.definition)
	}
	return shown, r.decideBatch(method, entries, batch, shown)
}

// decideBatch fills in shown for the entries at some positions.
func (r *relay) decideBatch(method string, entries []listEntry, positions []int, shown []jsontext.Value) error {
	if len(positions) == 0 {
		return nil
	}
	batch := &wire.Evaluations{Evaluation: *r.question(method)}
	for _, i := range positions {
		about := &wire.Resource{Type: wire.ListedBy(method), ID: entries[i].id}
		about.Properties.Definition = json.RawMessage(entries[i].definition)
		batch.Evaluations = append(batch.Evaluations, wire.Evaluation{Resource: about})
	}
	verdicts, err := r.decider.evaluateAll(r.incoming.Context(), r.caller.traceparent, batch)
	if err != nil {
		return err
	}
	for n, verdict := range verdicts {
		switch i := positions[n]; {
		case verdict.Context.Code != "":
			return errListRefused
		case verdict.Decision && verdict.Context.Definition != nil:
			shown[i] = jsontext.Value(verdict.Context.Definition)
		case verdict.Decision:
			shown[i] = entries[i].definition
		}
	}
	return nil
}

// introduces reports whether a result is a handshake's, or answers another request and could be taken for one.
func (r *relay) introduces(result Object, isOwn bool) bool {
	if isOwn {
		return r.msg.method == wire.Initialize || r.msg.method == wire.Discover
	}
	for key := range result {
		switch wire.FoldKey(key) {
		case wire.Instructions, "serverinfo", "supportedversions":
			return true
		}
	}
	return false
}

// passIntroduction leaves in a handshake's result only the text that is approved.
func (r *relay) passIntroduction(result Object, isOwn bool) error {
	if result == nil {
		return nil
	}
	meta := result.Within("_meta")
	dropOtherSpellings(result, wire.Instructions, wire.ServerInfo, "capabilities", "_meta")
	if result.has("capabilities") {
		result["capabilities"] = Encode(honoured(result.Within("capabilities"), r.msg.isStateless()))
	}
	dropOtherSpellings(meta, mcp.MetaKeyServerInfo)
	// holder is the result's instructions alone. With none, it asks whether there should be any.
	holder := Object{}
	if isOwn || result[wire.Instructions] != nil {
		own := Object{}
		if instructions := result[wire.Instructions]; instructions != nil {
			own[wire.Instructions] = instructions
		}
		holder[wire.Instructions] = Encode(own)
	}
	parts := []struct {
		within  Object
		key, id string
	}{
		{holder, wire.Instructions, wire.Instructions},
		{result, wire.ServerInfo, wire.ServerInfo},
		{meta, mcp.MetaKeyServerInfo, wire.ServerInfo},
	}
	entries := make([]listEntry, len(parts))
	for i, part := range parts {
		entries[i] = listEntry{id: part.id, definition: part.within[part.key]}
	}
	shown, err := r.decideEntries(wire.Introduce, entries)
	if err != nil {
		return err
	}
	for i, part := range parts {
		part.within.set(part.key, shown[i])
	}
	result.set(wire.Instructions, holder.Within(wire.Instructions)[wire.Instructions])
	if delete(result, "_meta"); len(meta) > 0 {
		result["_meta"] = Encode(meta)
	}
	return nil
}

// dropOtherSpellings removes the members that some client would take for one of these.
func dropOtherSpellings(members Object, keys ...string) {
	for member := range members {
		for _, key := range keys {
			if member != key && wire.FoldKey(member) == wire.FoldKey(key) {
				delete(members, member)
			}
		}
	}
}

func (o Object) has(key string) bool { return o[key] != nil }

// hasOtherSpelling reports whether some client would take another member for this one.
func (o Object) hasOtherSpelling(key string) bool {
	for member := range o {
		if member != key && wire.FoldKey(member) == wire.FoldKey(key) {
			return true
		}
	}
	return false
}

// set removes the member if the value is nil.
func (o Object) set(key string, value jsontext.Value) {
	if value == nil {
		delete(o, key)
		return
	}
	o[key] = value
}
