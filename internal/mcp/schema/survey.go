package schema

import (
	"encoding/json"
	"regexp"
	"strconv"
)

// The compiler's time and memory grow faster than any of these, and it cannot be stopped.
const (
	maxSchemaParts  = 5000
	maxPointerBytes = 1024
	maxAnchors      = 16
	// maxListItems is more than a definition has room for, unless references repeat them.
	maxListItems = MaxDefinitionBytes / 2
)

// schemaNumber has room for the largest float, which some generators give as a bound.
var schemaNumber = regexp.MustCompile(`^[-.\d]{1,400}([eE][+-]?\d{1,3})?$`)

var (
	errManyParts     = &UnusableError{Keyword: wholeSchema, Problem: "has more than 5,000 objects and booleans"}
	errRepeatedLists = &UnusableError{Keyword: "$ref", Problem: "leads to the same long lists too many times"}
)

// survey looks a schema over before it is translated.
type survey struct{ parts int }

// check holds the value at a JSON pointer to the limits. key is the last on the way there.
func (s *survey) check(pointer, key string, value any) *UnusableError {
	if len(pointer) > maxPointerBytes {
		return &UnusableError{Keyword: wholeSchema, Pointer: pointer, Problem: "has a path of more than 1,024 bytes"}
	}
	switch value := value.(type) {
	case json.Number:
		if !schemaNumber.MatchString(string(value)) {
			const problem = "has a number of more than 400 characters, or with an exponent beyond 999"
			return &UnusableError{Keyword: knownOrWhole(key), Pointer: pointer, Problem: problem}
		}
	case bool:
		s.parts++
	case []any:
		for i, item := range value {
			if fault := s.check(below(pointer, strconv.Itoa(i)), key, item); fault != nil {
				return fault
			}
		}
	case object:
		s.parts++
		for _, key := range sortedKeys(value) {
			if fault := s.check(below(pointer, key), key, value[key]); fault != nil {
				return fault
			}
		}
	}
	if s.parts > maxSchemaParts {
		return errManyParts
	}
	return nil
}

// knownOrWhole keeps a server's own text out of a fault's keyword.
func knownOrWhole(key string) string {
	if _, isKnown := keywords[key]; isKnown {
		return key
	}
	return wholeSchema
}
