package schema

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"math/big"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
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

// count works through a subschema's format, the one hook that runs before the validator descends.
// The keywords that would be checked before it move behind it, so that their failures count too.
func (m *meter) count(s *jsonschema.Schema) {
	early, required := &jsonschema.Schema{Location: s.Location}, len(requiredNames(s))
	unique := s.UniqueItems
	s.UniqueItems = false
	early.Bool, s.Bool = s.Bool, nil
	early.Types, s.Types = s.Types, nil
	early.Const, s.Const = s.Const, nil
	early.Enum, s.Enum = s.Enum, nil
	// Only a metaschema still has a format, which is an annotation there too.
	s.Format = &jsonschema.Format{Name: "meter", Validate: func(value any) error {
		object, _ := value.(map[string]any)
		m.spend(1 + (required+len(object))/namesPerStep)
		if err := early.Validate(value); err != nil || !unique {
			return err
		}
		return m.checkUnique(s, value)
	}}
}

// checkUnique stands in for the library's check, which compares each pair of items whose hashes collide, in one step.
func (m *meter) checkUnique(s *jsonschema.Schema, value any) error {
	items, _ := value.([]any)
	seen := map[[sha256.Size]byte]bool{}
	for _, item := range items {
		m.spend(0)
		text, _ := json.Marshal(mapNumbers(item, func(n json.Number) any { // It was JSON before.
			m.spend(1)
			// Each fraction gets one spelling, which is of no other value.
			exact, _ := new(big.Rat).SetString(string(n))
			return json.Number(exact.Num().String() + "e" + exact.Denom().String())
		}))
		sum := sha256.Sum256(text)
		if seen[sum] {
			return &jsonschema.ValidationError{SchemaURL: s.Location, ErrorKind: &kind.UniqueItems{}}
		}
		seen[sum] = true
	}
	return nil
}

// mapNumbers copies a JSON value with its numbers replaced.
func mapNumbers(value any, replace func(json.Number) any) any {
	switch value := value.(type) {
	case json.Number:
		return replace(value)
	case []any:
		mapped := make([]any, len(value))
		for i, item := range value {
			mapped[i] = mapNumbers(item, replace)
		}
		return mapped
	case map[string]any:
		mapped := make(map[string]any, len(value))
		for key, member := range value {
			mapped[key] = mapNumbers(member, replace)
		}
		return mapped
	default:
		return value
	}
}
