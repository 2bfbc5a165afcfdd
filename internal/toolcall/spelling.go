package toolcall

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/authz/authz/internal/condition"
	"github.com/authz/authz/internal/wire"
)

// checkSpelling refuses a key that differs from a declared one only in case. The schema and a
// condition would overlook it, and a server that ignores case would not.
func checkSpelling(m *meter, schemas []*jsonschema.Schema, value any) error {
	if !slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return s != nil }) {
		return nil
	}
	m.spend(0) // Only its time counts.
	switch value := value.(type) {
	case map[string]any:
		return checkKeys(m, withBranches(schemas), value)
	case []any:
		var ofItems []*jsonschema.Schema
		for _, schema := range withBranches(schemas) {
			each, _ := schema.Items.(*jsonschema.Schema)
			tuple, _ := schema.Items.([]*jsonschema.Schema)
			rest, _ := schema.AdditionalItems.(*jsonschema.Schema)
			ofItems = slices.Concat(ofItems, []*jsonschema.Schema{each, rest, schema.Items2020, schema.Contains, schema.UnevaluatedItems}, tuple, schema.PrefixItems)
		}
		for _, item := range value {
			if err := checkSpelling(m, ofItems, item); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkKeys(m *meter, schemas []*jsonschema.Schema, object map[string]any) error {
	declared, spellings := map[string][]*jsonschema.Schema{}, map[string]string{}
	var ofOthers []*jsonschema.Schema
	for _, schema := range schemas {
		for name, property := range schema.Properties {
			declared[name], spellings[wire.FoldKey(name)] = append(declared[name], property), name
		}
		other, _ := schema.AdditionalProperties.(*jsonschema.Schema)
		ofOthers = slices.AppendSeq(append(ofOthers, other, schema.UnevaluatedProperties), maps.Values(schema.PatternProperties))
	}
	for key, member := range object {
		below := declared[key]
		if name, alike := spellings[laxKey(key)]; below == nil && alike {
			return fmt.Errorf("%s is spelt in another case", name)
		} else if below == nil {
			below = ofOthers
		}
		if err := checkSpelling(m, below, member); err != nil {
			return err
		}
	}
	return nil
}

// withBranches adds each schema that applies to the same value.
func withBranches(schemas []*jsonschema.Schema) (all []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s], all = true, append(all, s)
			queue = append(append(append(append(queue, s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else), s.AllOf...), s.AnyOf...), s.OneOf...)
			queue = slices.AppendSeq(queue, maps.Values(s.DependentSchemas))
			if s.DynamicRef != nil {
				queue = append(queue, s.DynamicRef.Ref)
			}
		}
	}
	return all
}

// laxKey is a key as the least careful parser reads it.
func laxKey(key string) string { return wire.FoldKey(strings.SplitN(key, "\x00", 2)[0]) }

// checkReadKeys is checkSpelling for the keys that a condition reads, which an open schema need not declare.
func checkReadKeys(read condition.Keys, value any, nested bool) error {
	switch value := value.(type) {
	case map[string]any:
		names := read.Top
		if nested {
			names = read.Nested
		}
		for key, member := range value {
			if i := slices.IndexFunc(names, func(name string) bool { return laxKey(name) == laxKey(key) }); i >= 0 && !slices.Contains(names, key) {
				return fmt.Errorf("%s is spelt in another case", names[i])
			}
			if err := checkReadKeys(read, member, true); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range value {
			if err := checkReadKeys(read, item, true); err != nil {
				return err
			}
		}
	}
	return nil
}
