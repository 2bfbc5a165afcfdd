package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
)

var dialects = []string{
	"",
	"http://json-schema.org/draft-04/schema#",
	"http://json-schema.org/draft-06/schema#",
	"https://json-schema.org/draft-07/schema",
	"https://json-schema.org/draft/2019-09/schema",
	"https://json-schema.org/draft/2020-12/schema",
}

// A reading is a schema of the argument a, with values that it takes and refuses, between spaces.
type reading struct{ schema, takes, refuses string }

func (r reading) check(t *testing.T, dialect string) {
	t.Helper()
	whole := fmt.Sprintf(`{"$schema": %q, "properties": {"a": %s}, "definitions": {"word": {"type": "string"}},
		"components": {"count": {"type": "integer", "nullable": true}}}`, dialect, r.schema)
	for value := range strings.FieldsSeq(r.takes) {
		if err := checked(t, whole, `{"a": `+value+"}"); err != nil {
			t.Errorf("%s in %q refuses %s: %v", r.schema, dialect, value, err)
		}
	}
	for value := range strings.FieldsSeq(r.refuses) {
		if err := checked(t, whole, `{"a": `+value+"}"); err == nil || isUnusable(err) {
			t.Errorf("%s in %q has %v for %s", r.schema, dialect, err, value)
		}
	}
}

func TestWhatIsPlainlyMeantIsEnforcedInEveryDialect(t *testing.T) {
	const pair = `[{"type": "string"}, {"type": "integer"}]`
	for _, r := range []reading{
		{`{"minimum": 0, "exclusiveMinimum": true}`, "0.1 3", "0 -1"},
		{`{"maximum": 5, "exclusiveMaximum": true}`, "4.9", "5 6"},
		{`{"minimum": 0, "exclusiveMinimum": false, "exclusiveMaximum": false}`, "0 9", "-1"},
		{`{"exclusiveMinimum": 0, "exclusiveMaximum": 2}`, "1", "0 2"},

		{`{"items": ` + pair + "}", `[] ["x",1] ["x",1,null]`, `[1] ["x","y"]`},
		{`{"items": ` + pair + `, "additionalItems": false}`, `["x",1]`, `["x",1,2]`},
		{`{"items": ` + pair + `, "additionalItems": {"type": "null"}}`, `["x",1,null]`, `["x",1,2]`},
		{`{"items": ` + pair + `, "unevaluatedItems": false}`, `["x",1]`, `["x",1,2]`},
		{`{"prefixItems": ` + pair + `, "items": false}`, `["x",1]`, `[1] ["x",1,2]`},
		{`{"prefixItems": ` + pair + `, "additionalItems": false}`, `["x",1]`, `["x",1,2]`},
		{`{"items": {"type": "integer"}, "additionalItems": false}`, "[1,2]", `["x"]`},
		{`{"items": [], "additionalItems": false}`, "[]", "[1]"},
		{`{"items": [{"type": "string"}, {"$ref": "#/properties/a/items/0"}]}`, `["x","y"]`, `["x",1]`},
		{`{"items": [{"$ref": "#/properties/a/additionalItems"}], "additionalItems": {"const": 1}}`, "[1,1]", "[2]"},

		{`{"type": "object", "required": null, "properties": null, "additionalProperties": null}`, `{} {"b":1}`, "1"},
		{`{"type": null, "enum": null, "items": null, "anyOf": null, "$ref": null, "maximum": 1}`, "null [1] 1", "2"},
		{`{"const": null}`, "null", "1"},
		{`{"properties": {"b": null}, "additionalProperties": false}`, `{"b":1}`, `{"c":1}`},
		{`{"type": "object", "properties": [], "required": {}, "allOf": []}`, "{}", "1"},
		{`{"required": ["b", "b"]}`, `{"b":1}`, "{}"},
		{`{"required": ["d"], "properties": {"b": {"required": true}, "c": {"required": false}}}`,
			`{"b":1,"d":1}`, `{"b":1} {"d":1}`},
		{`{"type": ["STRING", null, "string"]}`, `"x" null`, "1"},
		{`{"type": "any", "maxLength": 18446744073709551615, "minLength": 1.0}`, `"x" 1`, `""`},
		{`{"title": 1, "description": [], "examples": "x", "deprecated": "no", "id": {}, "const": 1}`, "1", "2"},
		{`{"dependentRequired": {"b": ["c"]}, "dependencies": {"d": ["c"]}}`, `{"b":1,"c":1}`, `{"b":1} {"d":1}`},
		{`{"items": [{"$id": "same", "const": 1}, {"$id": "same", "const": 1}]}`, "[1,1]", "[1,2]"},

		{`{"type": "string", "nullable": true, "minLength": 1}`, `null "x"`, `7 ""`},
		{`{"type": "string", "nullable": false}`, `"x"`, "null"},
		{`{"type": "string", "enum": ["x"], "nullable": true}`, `null "x"`, `"y"`},
		{`{"type": "string", "nullable": "yes"}`, `"x"`, "null"},
		{`{"oneOf": [{"type": "string", "nullable": true}, {"type": "null"}]}`, `null "x"`, "1"},
		{`{"oneOf": [{"const": 1, "nullable": true}, {"enum": [1, 2], "nullable": true}]}`, "null 2", "1 3"},
		{`{"type": "string", "oneOf": [{"const": "x", "nullable": true}]}`, `"x"`, "null"},
		{`{"const": 1, "nullable": true}`, "null 1", "2"},
		{`{"$ref": "#/definitions/word", "nullable": true}`, `null "x"`, "7"},
		{`{"allOf": [{"$ref": "#/definitions/word"}], "nullable": true}`, `null "x"`, "7"},
		{`{"anyOf": ` + pair + `, "nullable": true}`, `null "x" 7`, "true"},
		{`{"oneOf": [{"minimum": 1}, {"maximum": 3}], "nullable": true}`, "null 0 4", "2"},
		{`{"if": {"type": "string"}, "else": {"const": 1}, "nullable": true}`, `null "x" 1`, "2"},
		{`{"items": {"type": "string"}, "nullable": true}`, `null ["x"]`, "[null]"},
		{`{"anyOf": [{"const": 1}, {"type": "array", "items": {"$ref": "#/properties/a/anyOf/0"}}], "nullable": true}`,
			"null [1]", "[null] [2]"},
		{`{"allOf": [{"properties": {"b": {}}}], "unevaluatedProperties": false, "nullable": true}`,
			`null {"b":1}`, `{"c":1}`},
		{`{"$ref": "#/components/count"}`, "null 1", `"x"`},

		{`{"type": "string", "format": "email"}`, `"x"`, "1"},
		{`{"not": {"format": "date-time"}}`, "", `"x"`},
		{`{"format": "regex", "contentEncoding": "base64", "contentMediaType": "application/json"}`, `"("`, ""},
		{`{"$ref": "http://json-schema.org/draft-07/schema#"}`, `{"pattern":"("}`, `{"type":1}`},

		// Neither a property's name nor a value is a keyword.
		{`{"properties": {"nullable": {"type": "string"}, "required": {"const": 1}, "format": false}}`,
			`{"nullable":"x","required":1}`, `{"nullable":true} {"required":2} {"format":1}`},
		{`{"enum": [{"required": null, "items": [1]}]}`, `{"required":null,"items":[1]}`, `{"items":[1]}`},

		{`{"patternProperties": {"^\\p{Lu}": {"const": 1}}}`, `{"Ä":1} {"p":2}`, `{"Ä":2}`},
		{`{"propertyNames": {"pattern": "^(?P<n>[^\\p{N}\\:]+)$"}}`, `{"pé":1}`, `{"٣":1} {":":1}`},
	} {
		for _, dialect := range dialects {
			r.check(t, dialect)
		}
	}
}

func TestADialectDecidesWhereDialectsDisagree(t *testing.T) {
	const beside = `{"$ref": "#/definitions/word", "maxLength": 1}`
	reading{beside, `"xy"`, "1"}.check(t, "http://json-schema.org/draft-07/schema#")
	reading{beside, `"x"`, `1 "xy"`}.check(t, "")
	reading{`{"items": [{"id": "#one", "const": 1}, {"$ref": "#one"}]}`, "[1,1]", "[1,2]"}.
		check(t, "http://json-schema.org/draft-04/schema#")
	const tree = `{"$id": "urn:strict", "$recursiveAnchor": true, "$ref": "urn:tree", "maxItems": 1,
		"$defs": {"t": {"$id": "urn:tree", "$recursiveAnchor": true, "items": {"$recursiveRef": "#"}}}}`
	reading{tree, "[[[]]]", "[[[],[]]]"}.check(t, "https://json-schema.org/draft/2019-09/schema")
}

func TestAToolWithoutASchemaTakesAnyObject(t *testing.T) {
	for _, definition := range []string{`{"name": "a"}`, `{"inputSchema": null}`, `{"inputSchema": {"type": ""}}`} {
		input, unusable := Read([]byte(definition))
		if unusable != nil {
			t.Fatalf("%s: %v", definition, unusable)
		}
		assert.NoError(t, input.Check(decoded(`{"b": 1}`)))
	}
}

func TestWhatIsNotUnderstoodNamesItsKeyword(t *testing.T) {
	for schema, keyword := range map[string]string{
		`{"type": "int"}`:                                  "type",
		`{"type": []}`:                                     "type",
		`{"exclusiveMinimum": true}`:                       "exclusiveMinimum",
		`{"exclusiveMaximum": "1"}`:                        "exclusiveMaximum",
		`{"minimum": "1"}`:                                 "minimum",
		`{"multipleOf": 0}`:                                "multipleOf",
		`{"maxLength": -1}`:                                "maxLength",
		`{"minItems": 1.5}`:                                "minItems",
		`{"uniqueItems": "yes"}`:                           "uniqueItems",
		`{"enum": "x"}`:                                    "enum",
		`{"required": "b"}`:                                "required",
		`{"required": [1]}`:                                "required",
		`{"dependentRequired": {"b": "c"}}`:                "dependentRequired",
		`{"anyOf": []}`:                                    "anyOf",
		`{"allOf": [null]}`:                                "allOf",
		`{"oneOf": {"type": "string"}}`:                    "oneOf",
		`{"items": "string"}`:                              "items",
		`{"items": [{}], "prefixItems": [{}]}`:             "items",
		`{"properties": {"b": "string"}}`:                  "properties",
		`{"properties": ["b"]}`:                            "properties",
		`{"pattern": "("}`:                                 "pattern",
		`{"pattern": 1}`:                                   "pattern",
		`{"patternProperties": {"\\h": {}}}`:               "patternProperties",
		`{"$ref": 1}`:                                      "$ref",
		`{"$ref": "#/$defs/gone"}`:                         "$ref",
		`{"$ref": "#/properties/a/if", "nullable": true}`:  "$ref",
		`{"$ref": "#gone"}`:                                "$ref",
		`{"$ref": "https://tool.example/schema.json"}`:     "$ref",
		`{"$ref": "file:///schema.json"}`:                  "$ref",
		`{"$ref": "other.json"}`:                           "$ref",
		`{"$ref": "#/properties/a"}`:                       "$ref",
		`{"$dynamicRef": "#gone"}`:                         "$dynamicRef",
		`{"$recursiveRef": "#/$defs"}`:                     "$recursiveRef",
		`{"$anchor": "a b"}`:                               "$anchor",
		`{"$id": 1}`:                                       "$id",
		`{"$id": "urn:a", "$schema": "urn:other-dialect"}`: "$schema",
	} {
		_, unusable := read(ofA(schema))
		if unusable == nil || unusable.Keyword != keyword || unusable.Pointer != "/properties/a" {
			t.Errorf("%s: got %+v, want a fault of %s", schema, unusable, keyword)
		}
	}
	for schema, cause := range map[string]string{
		"false":                  "inputSchema takes no object",
		`"{}"`:                   "inputSchema takes no object",
		`{"type": "string"}`:     "type is not object",
		`{"required": true}`:     "required is not a list of names",
		`{"$schema": "draft-3"}`: "$schema names a dialect",
		`{"properties": {"a\u202e\n": {"type": 1}}}`: `type at "/properties/a\u202e\n" names a type`,

		`{"$ref": "urn:a", "$defs": {"a": {"$id": "urn:a"}, "b": {"$id": "urn:a"}}}`: "$id at",
	} {
		assert.Contains(t, fmt.Sprint(checked(t, schema, "{}")), cause)
	}
}

func TestADefinitionThatNothingUsesMayLeadNowhere(t *testing.T) {
	assert.NoError(t, checked(t, `{"$defs": {"a": {"$ref": "#/$defs/gone"}}}`, "{}"))
}

func TestARefusalNamesThePlaceAsItWasWritten(t *testing.T) {
	for schema, want := range map[string]string{
		`{"items": [{"type": "string"}]}`:                         "a/items/0 must be of type string",
		`{"type": "string", "nullable": true}`:                    "a must be of type null or string",
		`{"enum": ["x"], "nullable": true}`:                       "a fails its schema enum",
		`{"items": {"minimum": 1, "exclusiveMinimum": true}}`:     "a/items fails its schema exclusiveMinimum",
		`{"allOf": [{"items": {"const": 2}}], "nullable": true }`: "a/allOf/0/items fails its schema const",
	} {
		assert.Equal(t, schema, fmt.Sprint(checked(t, ofA(schema), `{"a": [1]}`)), want)
	}
}

func TestKeysMayDifferInCaseWhereTheSchemaNamesBothOrNeither(t *testing.T) {
	for _, r := range []reading{
		{`{"properties": {"-c": {"type": "boolean"}, "-C": {"type": "integer"}}}`, `{"-c":true,"-C":3}`, `{"-C":true}`},
		{`{"additionalProperties": {"type": "string"}}`, `{"http_proxy":"x","HTTP_PROXY":"x"}`, `{"b":"x","B":1}`},
		{`{"properties": {"mode": {"const": 1}}}`, `{"mode":1,"b":1,"B":2}`, `{"mode":1,"MODE":2}`},
		{`{"properties": {"mode": {}, "Mode": {}}}`, `{"mode":1,"Mode":2}`, `{"mode":1,"MODE":2}`},
		{`{"allOf": [{"properties": {"mode": {"const": 1}}}], "nullable": true}`, `{"mode":1}`, `{"MODE":2}`},
		{`{"items": [{"properties": {"mode": {"const": 1}}}]}`, `[{"mode":1}]`, `[{"MODE":2}]`},
	} {
		r.check(t, "")
	}
}
