package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// pinnedMembers are those of a tool that an approval covers.
var pinnedMembers = []string{"name", "title", "description", "inputSchema", "outputSchema", "annotations"}

var errNotATool = errors.New("is not a JSON object in UTF-8 with each key once")

// A ToolForm has the hashes of one definition of a tool. Each is a SHA-256, in hex, of pinned members in the form of
// RFC 8785, except that numbers keep their spelling, which §3.2.2.3 would round.
type ToolForm struct {
	// Fingerprint is made with the sets in its schemas sorted.
	Fingerprint string
	// AsSent is made with them in the server's order. Contracts from earlier releases have such fingerprints.
	AsSent string
	// Unworded is the Fingerprint of the tool WithoutWording.
	Unworded string
}

// Has reports whether a fingerprint is that of this very definition.
func (f ToolForm) Has(fingerprint string) bool {
	return fingerprint != "" && (fingerprint == f.Fingerprint || fingerprint == f.AsSent)
}

// Pinned is the hash of all that a contract pins. Two definitions with the same are one form to it.
func (f ToolForm) Pinned(wordingVaries bool) string {
	if wordingVaries {
		return f.Unworded
	}
	return f.Fingerprint
}

// ReadToolForm returns an error that completes a sentence that begins with "the tool", and quotes nothing of it.
func ReadToolForm(tool json.RawMessage) (form ToolForm, err error) {
	var members map[string]jsontext.Value
	if strictjson.Unmarshal(tool, &members) != nil || members == nil {
		return form, errNotATool
	}
	pinned := make(map[string]jsontext.Value, len(pinnedMembers))
	for key, value := range members {
		for _, name := range pinnedMembers {
			if key == name {
				pinned[name], err = canonical(value)
			} else if strings.EqualFold(key, name) { // Some clients would read it, and it would not be pinned.
				return form, fmt.Errorf("spells the key %s in another case", name)
			}
		}
		if err != nil {
			return form, errNotATool
		}
	}
	form.AsSent = fingerprintOf(joinPinned(pinned))
	for _, name := range []string{"inputSchema", "outputSchema"} {
		if schema, has := pinned[name]; has {
			pinned[name] = sortSets(schema)
		}
	}
	form.Fingerprint = fingerprintOf(joinPinned(pinned))
	maps.DeleteFunc(pinned, isWording)
	form.Unworded = fingerprintOf(joinPinned(pinned))
	return form, nil
}

// ToolFingerprint is the Fingerprint of ReadToolForm.
func ToolFingerprint(tool json.RawMessage) (string, error) {
	form, err := ReadToolForm(tool)
	return form.Fingerprint, err
}

// isWording reports whether a member of a tool is one that a contract can let vary by caller.
func isWording(key string, value jsontext.Value) bool {
	return (key == "title" || key == "description") && (value.Kind() == '"' || value.Kind() == 'n')
}

// WithoutWording returns a tool without its title and its description, or nil for what is no tool.
func WithoutWording(tool json.RawMessage) json.RawMessage {
	var members map[string]jsontext.Value
	if strictjson.Unmarshal(tool, &members) != nil || members == nil {
		return nil
	}
	maps.DeleteFunc(members, isWording)
	rest, _ := strictjson.Marshal(members, strictjson.Deterministic(true)) // It has just been read.
	return rest
}

// joinPinned makes a canonical object of canonical values, whose keys are plain ASCII.
func joinPinned(members map[string]jsontext.Value) []byte {
	joined := []byte("{")
	for _, name := range slices.Sorted(maps.Keys(members)) {
		joined = fmt.Appendf(joined, "%q:%s,", name, []byte(members[name]))
	}
	return append(bytes.TrimSuffix(joined, []byte(",")), '}')
}

func canonicalize(members map[string]jsontext.Value) (jsontext.Value, error) {
	encoded, err := strictjson.Marshal(members)
	if err != nil {
		return nil, err
	}
	return canonical(encoded)
}

// canonical may write over its value.
func canonical(value jsontext.Value) (jsontext.Value, error) {
	err := value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	return value, err
}

func fingerprintOf(canonical []byte) string {
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}
