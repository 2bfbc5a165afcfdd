package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func decoded(text string) map[string]any {
	parsed, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
	members, _ := parsed.(object)
	return members
}

func read(schema string) (*Input, *UnusableError) {
	return Read([]byte(`{"inputSchema": ` + schema + "}"))
}

func checked(t *testing.T, schema, arguments string) error {
	t.Helper()
	input, unusable := read(schema)
	if unusable != nil {
		return unusable
	}
	if decoded(arguments) == nil {
		t.Fatalf("%.100s is no object", arguments)
	}
	return input.Check(decoded(arguments))
}

func isUnusable(err error) bool {
	_, is := errors.AsType[*UnusableError](err)
	return is
}

func listOf(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func nestedIn(n int, opening, core, closing string) string {
	return strings.Repeat(opening, n) + core + strings.Repeat(closing, n)
}

// ofA is a schema for the argument a.
func ofA(schema string) string { return `{"properties": {"a": ` + schema + "}}" }

// dynamicUnion doubles its steps with each level, in a subschema that only its anchor leads to.
const dynamicUnion = `{"$id": "https://tool.example/outer", "$ref": "inner", "$defs": {
	"a b/c%": {"$dynamicAnchor": "node",
	  "anyOf": [{"required": ["b"], "properties": {"a": {"$dynamicRef": "#node"}}},
	  {"properties": {"a": {"$dynamicRef": "#node"}}}]},
	"inner": {"$id": "inner", "$dynamicRef": "#node", "$defs": {"any": {"$dynamicAnchor": "node"}}}}}`

func TestEveryKindOfWorkOnArgumentsIsBounded(t *testing.T) {
	names := make([]string, 3200)
	for i := range names {
		names[i] = fmt.Sprintf(`"%d"`, i)
	}
	ones := listOf(maxSteps, "1")
	for name, test := range map[string]struct{ schema, small, large string }{
		"a dynamic anchor":        {dynamicUnion, "1", nestedIn(16, `{"a":`, "1", "}")},
		"items of the wrong type": {ofA(`{"items": {"type": "string"}}`), "[1]", ones},
		"items outside an enum":   {ofA(`{"items": {"enum": ["x"]}}`), "[1]", ones},
		"items that are barred":   {ofA(`{"items": false}`), "[1]", ones},
		"many missing names": {
			ofA(`{"items": {"required": [` + strings.Join(names, ",") + "]}}"),
			"[{}]",
			listOf(1000, "{}"),
		},
		"numbers in unique items": {ofA(`{"uniqueItems": true}`), "[[1]]", "[" + ones + "]"},
		"backtracking": {
			ofA(`{"not": {"pattern": "^(\\p{L}+\\s?)+(?<!a)$"}}`),
			`"a"`,
			`"` + strings.Repeat("a", 60) + `"`,
		},
	} {
		small := checked(t, test.schema, `{"a": `+test.small+"}")
		large := checked(t, test.schema, `{"a": `+test.large+"}")
		if errors.Is(small, errTooCostly) || isUnusable(small) || !errors.Is(large, errTooCostly) {
			t.Errorf("%s: got %.100v for a small argument, and %.100v for a large one", name, small, large)
		}
	}
}

func TestACheckEndsWhenItsTimeIsUp(t *testing.T) {
	defer func() {
		if failure, _ := recover().(error); !errors.Is(failure, errTooCostly) {
			t.Errorf("got %v", failure)
		}
	}()
	_ = (&compiledSchema{meter: meter{began: time.Now().Add(-5*time.Second - 1)}}).checkSpelling(
		[]*jsonschema.Schema{{}},
		map[string]any{},
	)
}

func TestASchemaIsBoundedBeforeItIsCompiled(t *testing.T) {
	for name, test := range map[string]struct {
		schema func(int) string
		limit  int
	}{
		"parts": {func(n int) string { return `{"examples": ` + listOf(n-1, "{}") + "}" }, 5000},
		"a path": {
			func(n int) string { return `{"$defs": {"` + strings.Repeat("a", n-len("/$defs/")) + `": {}}}` },
			1024,
		},
		"an ID": {
			func(n int) string { return `{"$id": "urn:` + strings.Repeat("a", n-len("urn:")) + `"}` },
			1024,
		},
		"digits":      {func(n int) string { return `{"maximum": ` + strings.Repeat("9", n) + "}" }, 400},
		"an exponent": {func(n int) string { return fmt.Sprintf(`{"maximum": 1e%d}`, n) }, 999},
		"anchors": {
			func(n int) string {
				anchors := make([]string, n)
				for i := range anchors {
					anchors[i] = fmt.Sprintf(`{"$dynamicAnchor": "a%d"}`, i)
				}
				return `{"allOf": [` + strings.Join(anchors, ",") + "]}"
			},
			16,
		},
		"groups":     {func(n int) string { return `{"pattern": "` + strings.Repeat("(a)", n) + `"}` }, 200},
		"a pattern":  {func(n int) string { return `{"pattern": "` + strings.Repeat("a", n) + `"}` }, 16 << 10},
		"properties": {func(n int) string { return `{"pattern": "` + strings.Repeat(`\\p{L}`, n) + `"}` }, 1000},
		"wide sets without case": {
			func(n int) string { return `{"pattern": "(?i)` + strings.Repeat(`[a-é]`, n-2) + `[^\\W]\\.."}` },
			50,
		},
		"the definition": {
			func(n int) string {
				return `{"title":"` + strings.Repeat("a", n-len(`{"inputSchema":{"title":""}}`)) + `"}`
			},
			256 << 10,
		},
	} {
		fits, beyond := checked(t, test.schema(test.limit), "{}"), checked(t, test.schema(test.limit+1), "{}")
		if fits != nil || !isUnusable(beyond) {
			t.Errorf("%s: got %v at the limit, and %v beyond it", name, fits, beyond)
		}
	}
}

// Each reference leads further out, to what holds all that the ones before it led to.
func TestReferencesCannotMultiplyALongList(t *testing.T) {
	list := listOf(50_000, `""`)
	for _, long := range []string{`{"enum": %s}`, `{"required": %s}`, `{"dependentRequired": {"a": %s}}`} {
		for depth, isRefused := range map[int]bool{1: false, 20: true} {
			var references []string
			for d := depth; d >= 0; d-- {
				references = append(references, `{"$ref": "#/x`+strings.Repeat("/if", d)+`"}`)
			}
			_, unusable := read(`{"allOf": [` + strings.Join(references, ",") + `], "x": ` +
				nestedIn(depth, `{"if":`, fmt.Sprintf(long, list), "}") + "}")
			if isRefused != (unusable != nil) {
				t.Errorf("%s, %d deep: got %v", long, depth, unusable)
			}
		}
	}
}

func TestAKeyHasOneSpellingUnderEveryKeyword(t *testing.T) {
	const safe = `{"properties": {"mode": {"const": "safe"}}}`
	for schema, around := range map[string]string{
		`{"not": {"properties": {"mode": {"const": "wipe"}}, "required": ["mode"]}}`:   "%s",
		`{"$dynamicRef": "#/properties/a/$defs/s", "$defs": {"s": ` + safe + "}}":      "%s",
		`{"patternProperties": {"^(.*)$": ` + safe + "}}":                              `{"b": %s}`,
		`{"unevaluatedProperties": ` + safe + "}":                                      `{"b": %s}`,
		`{"properties": {"b": {}}, "patternProperties": {"^b$": ` + safe + "}}":        `{"b": %s}`,
		`{"properties": {"b": {}}, "allOf": [{"additionalProperties": ` + safe + "}]}": `{"b": %s}`,
		`{"dependencies": {"x": ` + safe + "}}":                                        "%s",
		`{"not": {"required": ["mode", "x"]}}`:                                         "%s",
		`{"dependentRequired": {"mode": []}}`:                                          "%s",
		`{"propertyNames": {"anyOf": [{"const": "mode"}, {}]}}`:                        "%s",
		`{"$id": "urn:outer", "$ref": "urn:inner", "$defs": {"s": {"$dynamicAnchor": "n", "allOf": [` + safe + `]},
			"inner": {"$id": "urn:inner", "$dynamicRef": "#n", "$defs": {"any": {"$dynamicAnchor": "n"}}}}}`: "%s",
		`{"contains": ` + safe + "}":         "[%s]",
		`{"unevaluatedItems": ` + safe + "}": "[%s]",
	} {
		with := func(object string) error { return checked(t, ofA(schema), `{"a": `+fmt.Sprintf(around, object)+"}") }
		plain, respelt := with(`{"mode": "safe"}`), with(`{"MODE": "wipe"}`)
		if plain != nil || !strings.Contains(fmt.Sprint(respelt), "another case") {
			t.Errorf("%s: got %v, and %v for another case", schema, plain, respelt)
		}
	}
}

func TestAPatternSaysNothingOfAKeyThatItDoesNotMatch(t *testing.T) {
	err := checked(t, `{"patternProperties": {"^x-": {"properties": {"mode": {}}}}}`, `{"other": {"Mode": 1}}`)
	if err != nil {
		t.Error(err)
	}
}

// The library's hash leaves out signs, so it would compare each of these with every other.
func TestItemsThatDifferOnlyInSignAreUnique(t *testing.T) {
	items := make([]string, 1<<12)
	for i := range items {
		items[i] = "[" + strings.NewReplacer("0", "-1,", "1", "1,").Replace(fmt.Sprintf("%012b", i)) + "0]"
	}
	unique := ofA(`{"uniqueItems": true}`)
	if err := checked(t, unique, `{"a": [`+strings.Join(items, ",")+"]}"); err != nil {
		t.Error(err)
	}
	for list, repeats := range map[string]bool{
		`[1, 1.0]`: true,
		`[0, -0]`:  true,
		`[{"a": 5e-1, "b": "A"}, {"b": "\u0041", "a": 0.50}]`: true,
		`[0.5, 1e2, "1e2", "1/2"]`:                            false,
		`[9007199254740992, 9007199254740993]`:                false,
		`[[], {}, null, false, 0, ""]`:                        false,
	} {
		err := checked(t, unique, `{"a": `+list+"}")
		if repeats != (err != nil) || repeats && err.Error() != "a fails its schema uniqueItems" {
			t.Errorf("%s: got %v", list, err)
		}
	}
}

func TestASchemaThatIsItsOwnBranchIsUnusable(t *testing.T) {
	for schema, want := range map[string]bool{
		`{"anyOf": [{}, {"$ref": "#"}]}`: true,
		`{"$defs": {"s": {}}, "allOf": [{"$ref": "#/$defs/s"}, {"$ref": "#/$defs/s"}], "items": {"$ref": "#"}}`: false,
	} {
		if err := checked(t, schema, "{}"); (err != nil) != want || isUnusable(err) != want {
			t.Errorf("%s: got %v", schema, err)
		}
	}
}

// The meter rewrites a compiled schema, and must change no verdict of the library's.
func FuzzSchema(f *testing.F) {
	for _, schema := range []string{
		ofA(`{"not": {"uniqueItems": true}}`),
		dynamicUnion,
		"false",
		`{"$ref": "#"}`,
		`{"$ref": "file:///schema.json"}`,
		ofA(`{"not": {"type": "integer", "enum": [1, 2.0]}}`),
		ofA(`{"oneOf": [true, {"const": "x"}, {"pattern": "^(?!y)"}]}`),
		`{"if": {"required": ["a"]}, "then": ` + ofA("{}") + `, "unevaluatedProperties": false}`,
		`{"$schema": "http://json-schema.org/draft-07/schema#", "dependencies": {"a": ["b"]}, ` +
			`"properties": {"a": {"items": [{}], "format": "date"}}}`,
	} {
		for _, arguments := range []string{
			`{"a": 2}`, `{"a": "x", "b": null}`, `{"a": [{"a": {}}]}`, `{"a": [1, -1, 1.0]}`,
		} {
			f.Add(schema, arguments)
		}
	}
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		ours, unusable := read(schema)
		values := decoded(arguments)
		if unusable != nil || values == nil || new(survey).check("", "", values) != nil {
			return
		}
		refusal := ours.Check(values)
		if errors.Is(refusal, errTooCostly) {
			return
		}
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{})
		compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) {
			compiled, err := compilePattern(source)
			return pattern{compiled, new(meter)}, err
		})
		if err := compiler.AddResource(location, ours.plain.root); err != nil {
			t.Fatal(err)
		}
		theirs := compiler.MustCompile(location).Validate(values)
		if fits := refusal == nil || strings.HasSuffix(refusal.Error(), "another case"); fits != (theirs == nil) {
			t.Errorf("got %v, and from the library %v", refusal, theirs)
		}
	})
}
