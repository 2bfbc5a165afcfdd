package toolcall

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
)

// A mirrored header passes only if it says what its argument does.
func FuzzMirror(f *testing.F) {
	for value, header := range map[string]string{
		`"eu"`:   "eu",
		`"EU"`:   "eu",
		"42.0":   "42",
		"1e2":    "100",
		"0.5":    "1/2",
		"true":   "true",
		"null":   "<nil>",
		`["eu"]`: "[eu]",
	} {
		f.Add(value, "the_zone", header)
	}
	var schema any
	assert.NoError(f, json.Unmarshal(
		[]byte(`{"properties": {"a": {"properties": {"zone": {"x-mcp-header": "The-Zone"}}}}}`), &schema))
	f.Fuzz(func(t *testing.T, value, name, header string) {
		args, err := readArguments([]byte(`{"a": {"zone": ` + value + "}}"))
		isMirror := strings.ToLower(strings.ReplaceAll(name, "_", "-")) == "the-zone"
		if err != nil || !json.Valid([]byte(value)) || !isMirror ||
			checkMirrors(schema, args.values, map[string]string{name: header}) != nil {
			return
		}
		value = strings.TrimSpace(value)
		var text string
		agrees := (value == "true" || value == "false") && header == value ||
			value[0] == '"' && json.Unmarshal([]byte(value), &text) == nil && header == text
		if number, ok := new(big.Rat).SetString(value); ok && json.Valid([]byte(header)) {
			sent, ok := new(big.Rat).SetString(header)
			agrees = ok && sent.Cmp(number) == 0
		}
		if !agrees {
			t.Errorf("the header %q passes for %s", header, value)
		}
	})
}
