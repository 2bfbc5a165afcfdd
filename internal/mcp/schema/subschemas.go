package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// reachable returns some schemas and all that next leads to from them, each once.
func reachable(
	from []*jsonschema.Schema,
	next func(*jsonschema.Schema) []*jsonschema.Schema,
) (all []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s] = true
			all = append(all, s)
			queue = append(queue, next(s)...)
		}
	}
	return all
}

// schemasIn reads keywords that hold one schema, a list of them, or something else.
func schemasIn(keywords ...any) (all []*jsonschema.Schema) {
	for _, held := range keywords {
		switch held := held.(type) {
		case *jsonschema.Schema:
			all = append(all, held)
		case []*jsonschema.Schema:
			all = append(all, held...)
		}
	}
	return all
}

// branches apply to the same value as s.
func (c *compiledSchema) branches(s *jsonschema.Schema) []*jsonschema.Schema {
	all := schemasIn(s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.AllOf, s.AnyOf, s.OneOf)
	all = append(
		slices.AppendSeq(all, maps.Values(s.DependentSchemas)),
		schemasIn(slices.Collect(maps.Values(s.Dependencies))...)...)
	if s.DynamicRef != nil {
		all = append(append(all, s.DynamicRef.Ref), c.dynamicAnchors[s.DynamicRef.Anchor]...)
	}
	return all
}

func ofItems(s *jsonschema.Schema) []*jsonschema.Schema {
	return schemasIn(s.Items, s.AdditionalItems, s.Items2020, s.PrefixItems, s.Contains, s.UnevaluatedItems)
}

func (c *compiledSchema) subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(
		c.branches(s),
		ofItems(s),
		schemasIn(s.PropertyNames, s.AdditionalProperties, s.UnevaluatedProperties),
		slices.Collect(maps.Values(s.Properties)),
		slices.Collect(maps.Values(s.PatternProperties)),
	)
}

// firstLoop returns a schema that is its own branch, or nil. JSON Schema Core §9.4.1 leaves that undefined,
// and the library's error for it takes time that no meter sees.
func (c *compiledSchema) firstLoop(schemas []*jsonschema.Schema) (looping *jsonschema.Schema) {
	entered, left := map[*jsonschema.Schema]bool{}, map[*jsonschema.Schema]bool{nil: true}
	var leadsBack func(*jsonschema.Schema) bool
	leadsBack = func(s *jsonschema.Schema) bool {
		if left[s] || entered[s] {
			looping = s
			return !left[s]
		}
		entered[s] = true
		left[s] = !slices.ContainsFunc(c.branches(s), leadsBack)
		return !left[s]
	}
	if !slices.ContainsFunc(schemas, leadsBack) {
		return nil
	}
	return looping
}

// requiredNames are the keys that s requires, always or beside another.
func requiredNames(s *jsonschema.Schema) []string {
	names := slices.Clone(s.Required)
	for _, others := range s.DependentRequired {
		names = append(names, others...)
	}
	for _, dependency := range s.Dependencies {
		others, _ := dependency.([]string)
		names = append(names, others...)
	}
	return names
}

func constantTexts(s *jsonschema.Schema) (texts []string) {
	var values []any
	if s.Const != nil {
		values = append(values, *s.Const)
	}
	if s.Enum != nil {
		values = append(values, s.Enum.Values...)
	}
	for _, value := range values {
		if text, ok := value.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
