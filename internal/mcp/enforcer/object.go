package enforcer

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/wire"
)

// asSent keeps half a surrogate pair, which JavaScript leaves where it cuts a text short.
var asSent = strictjson.JoinOptions(
	jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true), strictjson.Deterministic(true))

// maxObjectMembers bounds the objects that are taken apart, which are MCP's own and never a tool's.
const maxObjectMembers = 10_000

// An Object is a JSON object whose members stay as they were sent.
type Object map[string]jsontext.Value

// ReadObject refuses a repeated key, and any other spelling of the keys that decide. It reads an absent value as empty.
func ReadObject(raw []byte, deciding ...string) (Object, error) {
	members, err := splitObject(raw)
	if err != nil {
		return nil, err
	}
	for key := range members {
		if slices.Contains(deciding, key) {
			continue
		}
		folded := wire.FoldKey(key)
		isAlike := func(known string) bool { return wire.FoldKey(known) == folded }
		if !isPlainText(key) || slices.ContainsFunc(deciding, isAlike) {
			return nil, errAmbiguousKey
		}
	}
	return members, nil
}

// splitObject copies no value, since one can have many megabytes.
func splitObject(raw []byte) (Object, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	decoder := wire.Decoder(raw, asSent)
	defer wire.Release(decoder)
	var members Object
	opening, err := decoder.ReadToken()
	if err == nil && opening.Kind() == '{' {
		members, err = readMembers(decoder, raw)
	} else if opening.Kind() != 'n' {
		err = errNotObject
	}
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errNotObject
	}
	return members, nil
}

func readMembers(decoder *jsontext.Decoder, raw []byte) (Object, error) {
	members := Object{}
	for len(members) <= maxObjectMembers {
		name, err := decoder.ReadToken()
		if err != nil {
			return nil, errNotObject
		}
		if name.Kind() == '}' {
			return members, nil
		}
		key := name.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, errNotObject
		}
		end := int(decoder.InputOffset())
		members[key] = raw[end-len(value) : end : end]
	}
	return nil, errTooManyMembers
}

// checkBody refuses a message that parsers could read in different ways, unless that lies in a tool's arguments.
// Those are the decision point's to refuse, as a tool error that the model can act on. If no tool could take them,
// the body that is returned has something else in their place, so they can never be forwarded.
func checkBody(body []byte) ([]byte, error) {
	refusal := wire.CheckJSON(body)
	if refusal == nil {
		return body, nil
	}
	start, end := findArguments(body)
	if start == end {
		return nil, refusal
	}
	with := func(arguments []byte) []byte { return slices.Concat(body[:start], arguments, body[end:]) }
	rest := with([]byte("{}"))
	if envelope, _ := ReadObject(rest); wire.CheckJSON(rest) != nil || envelope.Text("method") != wire.CallTool {
		return nil, refusal
	}
	if refusal := wire.CheckArguments(body[start:end]); refusal != nil {
		return with(wire.InPlaceOfArguments(refusal)), nil
	}
	return body, nil
}

// findArguments returns where the first params.arguments lies in a message, or an empty range.
func findArguments(body []byte) (start, end int) {
	decoder := wire.Decoder(body, asSent, jsontext.AllowDuplicateNames(true))
	defer wire.Release(decoder)
	if !enterMember(decoder, "params") || !enterMember(decoder, "arguments") {
		return 0, 0
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return 0, 0
	}
	end = int(decoder.InputOffset())
	return end - len(value), end
}

// enterMember reads an object up to the value of a member, and reports whether it has one.
func enterMember(decoder *jsontext.Decoder, name string) bool {
	if opening, err := decoder.ReadToken(); err != nil || opening.Kind() != '{' {
		return false
	}
	for {
		key, err := decoder.ReadToken()
		if err != nil || key.Kind() != '"' {
			return false
		}
		if key.String() == name {
			return true
		}
		if decoder.SkipValue() != nil {
			return false
		}
	}
}

// remove deletes the member at a path, in whatever case its keys are, and reports whether there was one.
func (o Object) remove(name string, below ...string) bool {
	for key := range o {
		if wire.FoldKey(key) != wire.FoldKey(name) {
			continue
		}
		if len(below) == 0 {
			delete(o, key)
			return true
		}
		if inner := o.Within(key); inner.remove(below[0], below[1:]...) {
			o[key] = Encode(inner)
			return true
		}
	}
	return false
}

// Text is "" for a member that is not a string of plain text.
func (o Object) Text(key string) string {
	if o[key].Kind() != '"' {
		return ""
	}
	if text, ok := plainString(json.RawMessage(o[key])); ok {
		return text
	}
	return ""
}

// Within is empty for a member that is no object. Nothing may be allowed on what it reads.
func (o Object) Within(key string) Object {
	members, _ := ReadObject(o[key])
	return members
}

// Encode writes a value as JSON, with what was sent left as it was.
func Encode[T any](value T) jsontext.Value {
	encoded, _ := strictjson.Marshal(value, asSent) // It is given only what can be encoded.
	return encoded
}
