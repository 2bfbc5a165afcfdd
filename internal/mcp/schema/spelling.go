package schema

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/authz/authz/internal/wire"
)

// checkSpelling refuses a key that differs only in case from one that a schema names, unless it is named too.
// The schema would overlook it, and a server that ignores case would not.
func (c *compiledSchema) checkSpelling(schemas []*jsonschema.Schema, value any) error {
	if len(schemas) == 0 {
		return nil
	}
	c.spend(0) // Only its time counts.
	switch value := value.(type) {
	case map[string]any:
		return c.checkKeys(reachable(schemas, c.branches), value)
	case []any:
		var below []*jsonschema.Schema
		for _, schema := range reachable(schemas, c.branches) {
			below = append(below, ofItems(schema)...)
		}
		for _, item := range value {
			if err := c.checkSpelling(below, item); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *compiledSchema) checkKeys(schemas []*jsonschema.Schema, object map[string]any) error {
	spellings := map[string][]string{}
	for _, schema := range schemas {
		for _, name := range c.namedKeys(schema) {
			spellings[wire.FoldKey(name)] = append(spellings[wire.FoldKey(name)], name)
		}
	}
	for key, member := range object {
		if names := spellings[wire.LaxKey(key)]; names != nil && !slices.Contains(names, key) {
			return fmt.Errorf("%s is spelt in another case", names[0])
		}
		if err := c.checkSpelling(ofMember(schemas, key), member); err != nil {
			return err
		}
	}
	return nil
}

// namedKeys are those of an object that s describes, requires, depends on or bars.
func (c *compiledSchema) namedKeys(s *jsonschema.Schema) []string {
	names := requiredNames(s)
	for _, keys := range []iter.Seq[string]{
		maps.Keys(s.Properties),
		maps.Keys(s.DependentRequired),
		maps.Keys(s.DependentSchemas),
		maps.Keys(s.Dependencies),
	} {
		names = slices.AppendSeq(names, keys)
	}
	if s.PropertyNames != nil {
		for _, ofName := range reachable([]*jsonschema.Schema{s.PropertyNames}, c.branches) {
			names = append(names, c.constants[ofName]...)
		}
	}
	return names
}

// ofMember returns the schemas that an object's schemas have for its member.
func ofMember(schemas []*jsonschema.Schema, key string) (all []*jsonschema.Schema) {
	var unevaluated []*jsonschema.Schema
	for _, s := range schemas {
		before := len(all)
		if property := s.Properties[key]; property != nil {
			all = append(all, property)
		}
		for pattern, property := range s.PatternProperties {
			if pattern.MatchString(key) {
				all = append(all, property)
			}
		}
		if len(all) == before {
			all = append(all, schemasIn(s.AdditionalProperties)...)
			unevaluated = append(unevaluated, s.UnevaluatedProperties)
		}
	}
	return append(all, unevaluated...)
}

// Declares reports whether the schema has a property for each of some keys, in the object at a path of properties.
// A server that declares keys which differ only in case tells them apart.
func (s *Input) Declares(path []string, keys ...string) (all bool) {
	_ = s.with(func(c *compiledSchema) error { // What cannot be looked at declares nothing.
		schemas := []*jsonschema.Schema{c.root}
		for _, key := range path {
			schemas = c.ofProperty(schemas, key)
		}
		all = !slices.ContainsFunc(keys, func(key string) bool { return c.ofProperty(schemas, key) == nil })
		return nil
	})
	return all
}

func (c *compiledSchema) ofProperty(schemas []*jsonschema.Schema, key string) (all []*jsonschema.Schema) {
	for _, s := range reachable(schemas, c.branches) {
		if property := s.Properties[key]; property != nil {
			all = append(all, property)
		}
	}
	return all
}
