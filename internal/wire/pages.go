package wire

import (
	"encoding/json"
	"errors"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The faults of a list.
var (
	ErrNotAList    = errors.New("the result is not such a list")
	ErrEndlessList = errors.New("a page leads back to an earlier one")
)

// Pages follows the cursors of one list.
//
// An empty nextCursor is a cursor (MCP, "Pagination"). But some servers send one on their last page, and answer it
// as a wrong one or with their first page. Then the list has ended.
type Pages struct {
	Listing
	// Cursor asks for the next page. It is nil for the first.
	Cursor *string
	// Ended says that there is no next page.
	Ended bool

	cursors, ids map[string]bool
}

// A Listed is one entry of a page. Its ID is empty if it has none.
type Listed struct {
	ID         string
	Definition json.RawMessage
}

// lenient keeps half a surrogate pair in one entry from spoiling the others.
var lenient = jsontext.AllowInvalidUTF8(true)

func (p *Pages) isAtEmptyCursor() bool { return p.Cursor != nil && *p.Cursor == "" }

// EndsWith reports whether a JSON-RPC error for Cursor only says that the list had ended.
func (p *Pages) EndsWith(code int64) bool {
	const invalidRequest, invalidParams = -32600, -32602
	p.Ended = p.isAtEmptyCursor() && (code == invalidParams || code == invalidRequest)
	return p.Ended
}

// Take reads the result for Cursor, and moves on.
func (p *Pages) Take(result []byte) ([]Listed, error) {
	var members map[string]jsontext.Value
	var definitions []jsontext.Value
	if strictjson.Unmarshal(result, &members, lenient) != nil ||
		strictjson.Unmarshal(members[p.Member], &definitions, lenient) != nil || definitions == nil {
		return nil, ErrNotAList
	}
	entries := make([]Listed, len(definitions))
	for i, definition := range definitions {
		entries[i] = Listed{ID: TextIn(definition, p.NameKey), Definition: json.RawMessage(definition)}
		if p.isAtEmptyCursor() && p.ids[entries[i].ID] {
			p.Ended = true
			return nil, nil
		}
	}
	return entries, p.advance(entries, members["nextCursor"])
}

func (p *Pages) advance(entries []Listed, next jsontext.Value) error {
	if p.Cursor == nil {
		p.cursors, p.ids = map[string]bool{}, map[string]bool{}
		for _, entry := range entries { // It is the first page that would come again.
			p.ids[entry.ID] = true
		}
	}
	var cursor string
	isText := next.Kind() == '"' && strictjson.Unmarshal(next, &cursor) == nil
	switch p.Ended = true; {
	case !isText, cursor == "" && p.cursors[cursor]:
		return nil
	case p.cursors[cursor]:
		return ErrEndlessList
	}
	p.cursors[cursor] = true
	p.Cursor, p.Ended = &cursor, false
	return nil
}

// TextIn is "" for a member that is no string.
func TextIn(object []byte, key string) (text string) {
	var members map[string]jsontext.Value
	if strictjson.Unmarshal(object, &members, lenient) != nil || strictjson.Unmarshal(members[key], &text) != nil {
		return ""
	}
	return text
}
