package wire

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// sortSets copies a canonical schema with its required, enum, type and dependentRequired lists sorted by their bytes.
// They are sets (JSON Schema Validation §6.1.1, §6.1.2, §6.5.3, §6.5.4), which many servers write in any order.
// A list in a value, such as a default, keeps its order.
func sortSets(schema jsontext.Value) jsontext.Value {
	s := setSorter{decoder: Decoder(schema), sent: schema, sorted: schema.Clone()}
	defer Release(s.decoder)
	s.schemas()
	return s.sorted
}

// A setSorter reads JSON that is known to be sound, once. A sorted list is as long as it was, so nothing else moves.
type setSorter struct {
	decoder      *jsontext.Decoder
	sent, sorted []byte
}

// A set is a list that has been read: its items, and where the first begins.
type set struct {
	start int64
	items [][]byte
}

// schemas reads one, or a list of them.
func (s setSorter) schemas() {
	if s.decoder.PeekKind() == '[' {
		s.within('[', s.schemas)
		return
	}
	var enum set
	var isLabelled bool
	s.members(func(keyword string) {
		switch keyword {
		case "required", "type":
			s.sort(s.set())
		case "enum":
			enum = s.set()
		case "dependentRequired":
			s.members(func(string) { s.sort(s.set()) })
		case "dependencies":
			s.members(func(string) { s.setOrSchema() })
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			s.members(func(string) { s.schemas() })
		case "allOf", "anyOf", "oneOf", "not", "if", "then", "else",
			"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
			"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema":
			s.schemas()
		default:
			// A list such as enumNames goes with enum by position, so their order has a meaning.
			isLabelled = isLabelled || s.decoder.PeekKind() == '[' && strings.Contains(strings.ToLower(keyword), "enum")
			_ = s.decoder.SkipValue()
		}
	})
	if !isLabelled {
		s.sort(enum)
	}
}

func (s setSorter) setOrSchema() {
	if s.decoder.PeekKind() == '[' {
		s.sort(s.set())
		return
	}
	s.schemas()
}

// within calls read until a list or an object has ended. It skips a value of any other kind.
func (s setSorter) within(opening jsontext.Kind, read func()) {
	if s.decoder.PeekKind() != opening {
		_ = s.decoder.SkipValue()
		return
	}
	_, _ = s.decoder.ReadToken()
	for !slices.Contains([]jsontext.Kind{']', '}', 0}, s.decoder.PeekKind()) {
		read()
	}
	_, _ = s.decoder.ReadToken()
}

func (s setSorter) members(readValue func(key string)) {
	s.within('{', func() {
		if key, err := s.decoder.ReadToken(); err == nil {
			readValue(key.String())
		}
	})
}

func (s setSorter) set() (list set) {
	s.within('[', func() {
		item, _ := s.decoder.ReadValue()
		end := s.decoder.InputOffset()
		start := end - int64(len(item))
		if list.items == nil {
			list.start = start
		}
		list.items = append(list.items, s.sent[start:end])
	})
	return list
}

func (s setSorter) sort(list set) {
	slices.SortFunc(list.items, bytes.Compare)
	copy(s.sorted[list.start:], bytes.Join(list.items, []byte(",")))
}
