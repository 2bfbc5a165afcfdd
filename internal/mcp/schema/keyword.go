package schema

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// A keywordKind says what a keyword holds.
type keywordKind int

const (
	anyValue keywordKind = iota
	boolean
	number
	count
	exclusiveBound
	values
	typeNames
	requiredKeys
	regex
	oneSchema
	schemaList
	itemSchemas
	extraItems
	schemasByName
	definitions
	dependencies
	link
)

// keywords are all that a value is checked by, in any draft. Each counts in every draft, since a generator
// often names one and writes another.
var keywords = map[string]struct {
	kind keywordKind
	// meetsNull says that it applies to a value of any type.
	meetsNull bool
}{
	"$ref":          {link, true},
	"$dynamicRef":   {link, true},
	"$recursiveRef": {link, true},
	"$defs":         {kind: definitions},
	"definitions":   {kind: definitions},

	"type":  {typeNames, true},
	"const": {anyValue, true},
	"enum":  {values, true},
	"allOf": {schemaList, true},
	"anyOf": {schemaList, true},
	"oneOf": {schemaList, true},
	"not":   {oneSchema, true},
	"if":    {oneSchema, true},
	"then":  {oneSchema, true},
	"else":  {oneSchema, true},

	"multipleOf":       {kind: number},
	"minimum":          {kind: number},
	"maximum":          {kind: number},
	"exclusiveMinimum": {kind: exclusiveBound},
	"exclusiveMaximum": {kind: exclusiveBound},

	"minLength": {kind: count},
	"maxLength": {kind: count},
	"pattern":   {kind: regex},

	"items":            {kind: itemSchemas},
	"prefixItems":      {kind: schemaList},
	"additionalItems":  {kind: extraItems},
	"unevaluatedItems": {kind: oneSchema},
	"contains":         {kind: oneSchema},
	"minContains":      {kind: count},
	"maxContains":      {kind: count},
	"minItems":         {kind: count},
	"maxItems":         {kind: count},
	"uniqueItems":      {kind: boolean},

	"properties":            {kind: schemasByName},
	"patternProperties":     {kind: schemasByName},
	"additionalProperties":  {kind: oneSchema},
	"unevaluatedProperties": {kind: oneSchema},
	"propertyNames":         {kind: oneSchema},
	"required":              {kind: requiredKeys},
	"dependencies":          {kind: dependencies},
	"dependentRequired":     {kind: dependencies},
	"dependentSchemas":      {kind: schemasByName},
	"minProperties":         {kind: count},
	"maxProperties":         {kind: count},
}

const (
	notBoolean = "is not true or false"
	notNumber  = "is not a number"
	notNames   = "is not a list of names"
	notObject  = "is not an object"
	notText    = "is not text"
)

var jsonTypes = []string{"null", "boolean", "object", "array", "number", "string", "integer"}

// keyword translates one that is known, and not null.
func (t *translator) keyword(n *node, name string, value any) (fault *UnusableError) {
	if fault := t.countItems(value); fault != nil {
		return fault
	}
	switch keywords[name].kind {
	case oneSchema:
		n.plain[name], fault = t.subschema(n, name, value, below(n.from, name), below(n.to, name))
		return fault
	case schemaList:
		return t.list(n, name, name, value)
	case itemSchemas:
		return t.items(n, value)
	case extraItems:
		return t.additionalItems(n, value)
	case schemasByName, definitions, dependencies:
		return t.byName(n, name, value)
	case link:
		return t.refer(n, name, value)
	case regex:
		source, isText := value.(string)
		if !isText {
			return n.fault(name, notText)
		}
		n.plain[name] = source
		return t.addPattern(n, name, source)
	default:
		if problem := n.assert(name, value); problem != "" {
			return n.fault(name, problem)
		}
		return nil
	}
}

// assert translates a keyword that holds no schema, or says what is wrong with it.
func (n *node) assert(name string, value any) (problem string) {
	switch keywords[name].kind {
	case boolean:
		if _, isBoolean := value.(bool); !isBoolean {
			return notBoolean
		}
	case number:
		if exact := exactly(value); exact == nil {
			return notNumber
		} else if name == "multipleOf" && exact.Sign() <= 0 {
			return "is not above zero"
		}
	case values:
		if _, isList := value.([]any); !isList {
			return "is not a list"
		}
	case count:
		return n.setCount(name, value)
	case exclusiveBound:
		return n.setExclusive(name, value)
	case typeNames:
		return n.setTypes(value)
	case requiredKeys:
		return n.setRequired(value)
	default:
	}
	n.plain[name] = value
	return ""
}

// exactly is nil for what is no number.
func exactly(value any) *big.Rat {
	written, _ := value.(json.Number)
	exact, _ := new(big.Rat).SetString(string(written))
	return exact
}

func (n *node) setCount(name string, value any) (problem string) {
	exact := exactly(value)
	if exact == nil || !exact.IsInt() || exact.Sign() < 0 {
		return "is not a whole number, from zero up"
	}
	if exact.Cmp(big.NewRat(math.MaxInt32, 1)) > 0 { // The library would overflow, and no argument is that long.
		value = json.Number(strconv.Itoa(math.MaxInt32))
	}
	n.plain[name] = value
	return ""
}

// setExclusive also reads the boolean form, which makes the bound beside it exclusive (draft-04 Validation §5.1.2).
func (n *node) setExclusive(name string, value any) (problem string) {
	bound := strings.ToLower(strings.TrimPrefix(name, "exclusive"))
	switch {
	case value == false:
		return ""
	case value == true && n.sent[bound] == nil:
		return "is true without a " + bound
	case value == true:
		value = n.sent[bound]
	}
	if exactly(value) == nil {
		return notNumber
	}
	n.plain[name] = value
	return ""
}

func (n *node) setTypes(value any) (problem string) {
	if value == "" || value == "any" { // Go's text that is not set, and draft-03's word.
		return ""
	}
	names, isList := value.([]any)
	if !isList {
		names = []any{value}
	}
	var types []any
	for _, written := range names {
		name, _ := written.(string)
		if name = strings.ToLower(name); written == nil { // YAML makes that of an unquoted null.
			name = "null"
		}
		if !slices.Contains(jsonTypes, name) {
			return "names a type that JSON Schema does not have"
		}
		if !slices.Contains(types, any(name)) {
			types = append(types, name)
		}
	}
	if types == nil {
		return "is empty"
	}
	n.plain["type"] = types
	return ""
}

func (n *node) setRequired(value any) (problem string) {
	if _, isBoolean := value.(bool); isBoolean { // It is about the property itself, and its parent has read it.
		return ""
	}
	names, areNames := distinctNames(value)
	if !areNames {
		return notNames
	}
	n.require(names)
	return ""
}

func (n *node) require(names []any) {
	if earlier, _ := n.plain["required"].([]any); len(names) > 0 {
		n.plain["required"], _ = distinctNames(slices.Concat(earlier, names))
	}
}

func distinctNames(value any) (names []any, areNames bool) {
	list, isList := value.([]any)
	seen := map[string]bool{}
	names = []any{}
	for _, item := range list {
		name, isText := item.(string)
		if !isText {
			return nil, false
		}
		if !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names, isList || isEmpty(value)
}

// list translates a keyword that holds a list of schemas, under the name that 2020-12 has for it.
func (t *translator) list(n *node, name, plainName string, value any) *UnusableError {
	sent, isList := value.([]any)
	switch {
	case !isList:
		return n.fault(name, "is not a list of schemas")
	case len(sent) == 0 && (name == "anyOf" || name == "oneOf"): // It could mean anything, or nothing.
		return n.fault(name, "is empty")
	case len(sent) == 0:
		return nil
	}
	plain := make([]any, len(sent))
	for i, item := range sent {
		from, to := below(n.from, name, strconv.Itoa(i)), below(n.to, plainName, strconv.Itoa(i))
		var fault *UnusableError
		if plain[i], fault = t.subschema(n, name, item, from, to); fault != nil {
			return fault
		}
	}
	n.plain[plainName] = plain
	return nil
}

// items also reads a list, which is a tuple (draft-07 Validation §6.4.1).
func (t *translator) items(n *node, value any) (fault *UnusableError) {
	if _, isTuple := value.([]any); !isTuple {
		n.plain["items"], fault = t.subschema(n, "items", value, below(n.from, "items"), below(n.to, "items"))
		return fault
	}
	if n.sent["prefixItems"] != nil {
		return n.fault("items", "is a list beside prefixItems")
	}
	return t.list(n, "items", "prefixItems", value)
}

// additionalItems counts only after a tuple (draft-07 Validation §6.4.2).
func (t *translator) additionalItems(n *node, value any) (fault *UnusableError) {
	const name = "additionalItems"
	_, isTuple := n.sent["items"].([]any)
	if isTuple || n.sent["items"] == nil && n.sent["prefixItems"] != nil {
		n.plain["items"], fault = t.subschema(n, name, value, below(n.from, name), below(n.to, "items"))
	}
	return fault
}

// byName translates a keyword that holds an object.
func (t *translator) byName(n *node, name string, value any) *UnusableError {
	sent, isObject := value.(object)
	if !isObject && !isEmpty(value) {
		return n.fault(name, notObject)
	}
	plain := object{}
	var required []any
	for _, key := range sortedKeys(sent) {
		var fault *UnusableError
		if plain[key], fault = t.member(n, name, key, sent[key]); fault != nil {
			return fault
		}
		if property, _ := sent[key].(object); name == "properties" && property["required"] == true { // draft-03 §5.7
			required = append(required, key)
		}
	}
	n.plain[name] = plain
	n.require(required)
	return nil
}

func (t *translator) member(n *node, name, key string, value any) (any, *UnusableError) {
	if fault := t.countItems(value); fault != nil {
		return nil, fault
	}
	if name == "patternProperties" {
		if fault := t.addPattern(n, name, key); fault != nil {
			return nil, fault
		}
	}
	if value == nil {
		value = object{}
	}
	if _, isList := value.([]any); name == "dependentRequired" || name == "dependencies" && isList {
		names, areNames := distinctNames(value)
		if !areNames {
			return nil, n.fault(name, "holds something that "+notNames)
		}
		return names, nil
	}
	return t.subschema(n, name, value, below(n.from, name, key), below(n.to, name, key))
}
