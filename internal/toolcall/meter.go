package toolcall

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxSteps counts each subschema that meets a value. A recursive union doubles them with each level of nesting.
	maxSteps = 100_000
	// namesPerStep is for the keys that a subschema requires or meets, each of which its error may list.
	namesPerStep = 32
	// checkTime is for the steps that are slow by themselves, such as comparing large values.
	checkTime = 5 * time.Second
	// patternTime is for all of a call's patterns together.
	patternTime = 500 * time.Millisecond
	// These are for one pattern. Compiling nested groups takes memory that grows with their square.
	maxPatternBytes, maxGroups = 16 << 10, 200
)

var errTooCostly = errors.New("checking them takes too long. Send less, or nest it less deeply")

// meter ends a validation that costs too much. It panics, since under "not" a failure would allow.
type meter struct {
	began    time.Time
	steps    int
	patterns time.Duration
}

func (m *meter) spend(steps int) {
	if m.steps += steps; m.steps > maxSteps || time.Since(m.began) > checkTime {
		panic(errTooCostly)
	}
}

func (m *meter) spendOnPattern(since time.Time) {
	if m.patterns += time.Since(since); m.patterns > patternTime {
		panic(errTooCostly)
	}
}

// attachTo meters some schemas, and all that they lead to.
func (m *meter) attachTo(queue []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for ; len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s], queue = true, append(queue, subschemas(s)...)
			m.count(s)
		}
	}
}

// count works through a subschema's format, the one hook that runs before the validator descends.
// The keywords that would be checked before it move behind it, so that their failures count too.
func (m *meter) count(s *jsonschema.Schema) {
	early, required := &jsonschema.Schema{Location: s.Location}, requiredNames(s)
	early.Bool, s.Bool = s.Bool, nil
	early.Types, s.Types = s.Types, nil
	early.Const, s.Const = s.Const, nil
	early.Enum, s.Enum = s.Enum, nil
	early.Format, s.Format = s.Format, &jsonschema.Format{Name: "meter", Validate: func(value any) error {
		object, _ := value.(map[string]any)
		m.spend(1 + (required+len(object))/namesPerStep)
		return early.Validate(value)
	}}
}

func requiredNames(s *jsonschema.Schema) int {
	count := len(s.Required)
	for _, names := range s.DependentRequired {
		count += len(names)
	}
	for _, dependency := range s.Dependencies {
		names, _ := dependency.([]string)
		count += len(names)
	}
	return count
}

func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(
		[]*jsonschema.Schema{
			s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames, s.UnevaluatedProperties, s.Contains, s.Items2020, s.UnevaluatedItems,
		},
		s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems,
		slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)), slices.Collect(maps.Values(s.DependentSchemas)),
	)
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	for _, held := range append(slices.Collect(maps.Values(s.Dependencies)), s.AdditionalProperties, s.Items, s.AdditionalItems) {
		one, _ := held.(*jsonschema.Schema)
		several, _ := held.([]*jsonschema.Schema)
		all = append(append(all, one), several...)
	}
	return all
}

// pattern is ECMA-262's, as JSON Schema says. Schemas from TypeScript servers have lookaheads, which Go's lack.
type pattern struct {
	*regexp2.Regexp
	meter *meter
}

// compilePattern is also given an argument whose format is regex.
func (m *meter) compilePattern(source string) (jsonschema.Regexp, error) {
	if len(source) > maxPatternBytes || strings.Count(source, "(") > maxGroups {
		panic(errTooCostly)
	}
	defer m.spendOnPattern(time.Now())
	compiled, err := regexp2.Compile(source, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = patternTime
	return pattern{compiled, m}, nil
}

func (p pattern) MatchString(text string) bool {
	defer p.meter.spendOnPattern(time.Now())
	matches, err := p.Regexp.MatchString(text)
	if err != nil {
		panic(errTooCostly)
	}
	return matches
}
