package schema

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// An object is one of JSON's, decoded.
type object = map[string]any

// A draft is a dialect of JSON Schema, as far as dialects give one keyword different meanings.
type draft int

const (
	// draft4 spells $id as id, and is otherwise read as draft7.
	draft4 draft = iota
	// draft7 ignores what stands beside a $ref (draft-07 Core §8.3).
	draft7
	current
)

var drafts = map[string]draft{
	"json-schema.org/draft-04/schema":      draft4,
	"json-schema.org/draft-06/schema":      draft7,
	"json-schema.org/draft-07/schema":      draft7,
	"json-schema.org/draft/2019-09/schema": current,
	"json-schema.org/draft/2020-12/schema": current,
	"json-schema.org/schema":               current,
}

// A translation is a schema in plain 2020-12, with nothing in it but what a value is checked by.
type translation struct {
	root any
	// origins has, by the JSON pointer to each of its subschemas, the pointer in the schema as it was sent.
	origins map[string]string
	// dynamicAnchors lead to the subschemas that have one. A check can reach them though no keyword leads there.
	dynamicAnchors []string
	patterns       patterns
	// stray is the first reference that was not seen to lead anywhere.
	stray *reference
}

type translator struct {
	*translation
	document any
	// places is origins in reverse.
	places map[string]string
	// resources are by their URLs, and anchors has each URL with an anchor.
	resources  map[string]*resource
	anchors    map[string]bool
	references []*reference
	// identified are the subschemas that have an ID or an anchor.
	identified  []object
	patternCost patternCost
	listItems   int
}

// A node is one subschema that is being translated.
type node struct {
	// from and to are its pointers, as it was sent and in the translation.
	from, to    string
	sent, plain object
	resource    *resource
}

func (n *node) fault(keyword, problem string) *UnusableError {
	return &UnusableError{Keyword: keyword, Pointer: n.from, Problem: problem}
}

func translate(document any) (*translation, *UnusableError) {
	t := &translator{
		translation: &translation{origins: map[string]string{}, patterns: patterns{}},
		document:    document,
		places:      map[string]string{},
		resources:   map[string]*resource{},
		anchors:     map[string]bool{},
	}
	if _, isObject := document.(object); !isObject && document != true {
		return nil, &UnusableError{Keyword: wholeSchema, Problem: "takes no object"}
	}
	base, _ := url.Parse(location) // It is a URL.
	outside := &node{resource: &resource{url: base, draft: current}}
	var fault *UnusableError
	if t.root, fault = t.subschema(outside, wholeSchema, document, "", ""); fault != nil {
		return nil, fault
	}
	if fault := t.link(); fault != nil {
		return nil, fault
	}
	root, _ := t.root.(object)
	if types, isTyped := root["type"].([]any); isTyped && !slices.Contains(types, "object") {
		return nil, &UnusableError{Keyword: "type", Problem: "is not object, which arguments always are"}
	}
	return t.translation, nil
}

// subschema translates the value at a pointer, which a keyword of the parent holds.
func (t *translator) subschema(parent *node, keyword string, value any, from, to string) (any, *UnusableError) {
	if len(t.origins) > 2*maxSchemaParts { // References can lead to the same parts many times over.
		return nil, errManyParts
	}
	t.places[from], t.origins[to] = to, from
	if _, isBoolean := value.(bool); isBoolean {
		return value, nil
	}
	sent, isObject := value.(object)
	if !isObject && !isEmpty(value) {
		return nil, parent.fault(keyword, "holds something that is not a schema")
	}
	n := &node{from: from, to: to, sent: sent, plain: object{}, resource: parent.resource}
	if fault := t.identify(n); fault != nil {
		return nil, fault
	}
	if sent["required"] == true && keyword != "properties" {
		return nil, n.fault("required", notNames)
	}
	return n.plain, t.fill(n, sent["nullable"] == true || isNullableChoice(sent))
}

// isNullableChoice reports whether null meets only a oneOf, of which a branch is nullable. Null is then meant to fit,
// though it may fit two branches.
func isNullableChoice(sent object) bool {
	for name, value := range sent {
		if keywords[name].meetsNull && name != "oneOf" && (value != nil || name == "const") {
			return false
		}
	}
	branches, _ := sent["oneOf"].([]any)
	return slices.ContainsFunc(branches, func(branch any) bool {
		members, _ := branch.(object)
		return members["nullable"] == true
	})
}

// countItems bounds the lists that are translated again, since references lead to what holds them.
func (t *translator) countItems(value any) *UnusableError {
	list, _ := value.([]any)
	if t.listItems += len(list); t.listItems > maxListItems {
		return errRepeatedLists
	}
	return nil
}

// fill translates a node's keywords.
func (t *translator) fill(n *node, isNullable bool) *UnusableError {
	// OpenAPI's nullable is meant to let null past all else. So the keywords that null could fail go under an else.
	unlessNull := n
	if isNullable {
		unlessNull = &node{from: n.from, to: below(n.to, "else"), sent: n.sent, plain: object{}, resource: n.resource}
		t.origins[unlessNull.to] = n.from
		n.plain["if"], n.plain["else"] = object{"type": "null"}, unlessNull.plain
	}
	isOnlyReference := n.resource.draft < current && n.sent["$ref"] != nil
	for _, name := range sortedKeys(n.sent) {
		keyword, isKnown := keywords[name]
		value := n.sent[name]
		switch {
		case !isKnown: // It is an annotation, as format is (2020-12 Validation §7.2.1).
			continue
		case value == nil && name != "const": // Generators write null for a keyword that is not set.
			continue
		case isOnlyReference && name != "$ref" && keyword.kind != definitions:
			continue
		}
		holder := n
		if keyword.meetsNull {
			holder = unlessNull
		}
		if fault := t.keyword(holder, name, value); fault != nil {
			return fault
		}
	}
	// The usual case takes a check one step in place of three.
	if types, isTyped := unlessNull.plain["type"].([]any); isNullable && isTyped && len(unlessNull.plain) == 1 {
		delete(n.plain, "if")
		delete(n.plain, "else")
		n.setTypes(append(types, "null"))
	}
	return nil
}

// isEmpty takes [] and {} for each other, since PHP and Lua have one value for both.
func isEmpty(value any) bool {
	list, isList := value.([]any)
	members, isObject := value.(object)
	return isList && len(list) == 0 || isObject && len(members) == 0
}

// sortedKeys has the same fault named each time.
func sortedKeys(members object) []string { return slices.Sorted(maps.Keys(members)) }

// RFC 6901 §3, §4
var (
	pointerEscaper   = strings.NewReplacer("~", "~0", "/", "~1")
	pointerUnescaper = strings.NewReplacer("~0", "~", "~1", "/")
)

func below(pointer string, keys ...string) string {
	for _, key := range keys {
		pointer += "/" + pointerEscaper.Replace(key)
	}
	return pointer
}

func fragment(pointer string) string { return "#" + (&url.URL{Fragment: pointer}).EscapedFragment() }

// placeOf gives the pointer that the schema's author knows, for the location of a compiled subschema.
func (t *translation) placeOf(compiled string) string {
	document, escaped, _ := strings.Cut(compiled, "#")
	pointer, _ := url.PathUnescape(escaped) // The library has escaped it.
	if origin, isKnown := t.origins[pointer]; isKnown && document == location {
		return origin
	}
	return pointer
}
