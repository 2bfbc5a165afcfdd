package toolcall

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/wire"
)

const (
	maxLoggedBytes = 1024
	// These bound the memory of one call's decoded arguments.
	maxArgumentBytes, maxObjects = 4 << 20, 300_000
)

// usualNumber leaves out those that are costly to compare exactly, or that overflow in some parsers.
var usualNumber = regexp.MustCompile(`^-?\d{1,40}(\.\d{1,40})?([eE][+-]?([0-2]?\d?\d))?$`)

// arguments are those of one call.
type arguments struct {
	// canonical is RFC 8785's form, except that numbers keep their spelling. If any keys differ only in case, all
	// keep their order too, since a server that ignores case takes the last.
	canonical jsontext.Value
	sum       string
	// values has each number as a json.Number.
	values map[string]any
}

// readArguments returns an error that completes a sentence, and quotes nothing.
func readArguments(raw json.RawMessage) (*arguments, error) {
	if len(raw) == 0 || string(raw) == "null" {
		raw = json.RawMessage("{}")
	}
	if len(raw) > maxArgumentBytes {
		return nil, errors.New("is larger than 4 MiB")
	}
	for _, refusal := range []error{wire.ErrNotJSON, wire.ErrKeysAlike, wire.ErrNestedDeeply} {
		if raw[0] == '"' && bytes.Equal(raw, wire.InPlaceOfArguments(refusal)) {
			return nil, refusal
		}
	}
	err := wire.CheckJSON(raw)
	hasKeysAlike := errors.Is(err, wire.ErrKeysAlike)
	if hasKeysAlike {
		err = wire.CheckArguments(raw)
	}
	if err != nil {
		return nil, err
	}
	if err := checkValues(raw); err != nil {
		return nil, err
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	values, isObject := parsed.(map[string]any)
	canonical := jsontext.Value(bytes.Clone(raw))
	if err != nil || !isObject || canonical.Canonicalize(
		jsontext.CanonicalizeRawInts(false),
		jsontext.CanonicalizeRawFloats(false),
		jsontext.ReorderRawObjects(!hasKeysAlike),
	) != nil {
		return nil, errors.New("is not a JSON object")
	}
	sum := sha256.Sum256(canonical)
	return &arguments{canonical: canonical, sum: hex.EncodeToString(sum[:]), values: values}, nil
}

// checkValues looks at well-formed JSON before it is decoded.
func checkValues(raw []byte) error {
	decoder := wire.Decoder(raw, jsontext.AllowDuplicateNames(true)) // They have been refused.
	defer wire.Release(decoder)
	for objects := 0; objects <= maxObjects; {
		switch decoder.PeekKind() {
		case 0:
			return nil
		case '0':
			if number, _ := decoder.ReadValue(); !usualNumber.Match(number) {
				return errors.New("has a number of more than 40 digits, or with an exponent beyond 299")
			}
			continue
		case '{':
			objects++
		default:
		}
		if _, err := decoder.ReadToken(); err != nil {
			return wire.ErrNotJSON
		}
	}
	return errors.New("has more than 300,000 objects in it")
}

// forConditions turns the numbers into Go's in place, since a copy would double the memory. It comes after the schema's
// check.
func (a *arguments) forConditions() condition.Arguments {
	convertNumbers(a.values)
	return a.values
}

func convertNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		fraction, _ := value.Float64() // One that is out of range is infinite, and so beyond any bound.
		return fraction
	case []any:
		for i, item := range value {
			value[i] = convertNumbers(item)
		}
	case map[string]any:
		for key, member := range value {
			value[key] = convertNumbers(member)
		}
	}
	return value
}

// ConditionArguments reads a call's arguments as its conditions would. The error completes a sentence.
func ConditionArguments(raw json.RawMessage) (condition.Arguments, error) {
	args, err := readArguments(raw)
	if err != nil {
		return nil, err
	}
	return args.forConditions(), nil
}

var onlyLength = regexp.MustCompile(`^"\(\d+ bytes\)"$`)

// IsOnlyLength reports whether a receipt has an argument's length in place of its value.
func IsOnlyLength(logged json.RawMessage) bool { return onlyLength.Match(logged) }

// logged are the named arguments that are there. Of a long one it gives the length.
func (a *arguments) logged(names []string) map[string]json.RawMessage {
	logged := map[string]json.RawMessage{}
	for _, name := range names {
		if value, given := a.values[name]; given {
			if logged[name], _ = json.Marshal(value); len(logged[name]) > maxLoggedBytes { // It was JSON before.
				logged[name] = fmt.Appendf(nil, `"(%d bytes)"`, len(logged[name]))
			}
		}
	}
	return logged
}
