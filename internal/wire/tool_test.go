package wire_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/wire"
)

func TestAFingerprintCoversWhatWasSentAndNotItsLayout(t *testing.T) {
	const canonical = `{"annotations":{"x":null},"description":"é<",` +
		`"inputSchema":{"maximum":9007199254740993,"minimum":0.10000000000000001},` +
		`"name":"a","outputSchema":{},"title":"A"}`
	sum := sha256.Sum256([]byte(canonical))
	want := hex.EncodeToString(sum[:])
	got, err := wire.ToolFingerprint(
		[]byte(`{"name": "a", "title": "A", "description": "\u00e9\u003c", "_meta": {"at": 1}, "outputSchema": {},
		"inputSchema": {"minimum": 0.10000000000000001, "maximum": 9007199254740993}, "annotations": {"x": null}}`),
	)
	if err != nil || got != want {
		t.Errorf("the fingerprint is %s, %v", got, err)
	}
	for _, ambiguous := range []string{
		`null`,
		`[]`,
		`{"name":"a","name":"b"}`,
		`{"name":"a","deſcription":"b"}`,
		`{"name":"\ud800"}`,
		strings.Replace(canonical, "minimum", "maximum", 1),
	} {
		if _, err := wire.ToolFingerprint([]byte(ambiguous)); err == nil {
			t.Errorf("%s has a fingerprint", ambiguous)
		}
	}
}

func formOf(members string) wire.ToolForm {
	return assert.Must(wire.ReadToolForm([]byte(`{"name": "a", ` + members + "}")))
}

func TestTheOrderOfASetIsNoChangeAndAnyOtherOrderIs(t *testing.T) {
	for schema, isSet := range map[string]bool{
		`{"required": %s}`:                                     true,
		`{"type": %s}`:                                         true,
		`{"enum": %s, "enumLabel": "x"}`:                       true,
		`{"dependentRequired": {"x": %s}}`:                     true,
		`{"dependencies": {"x": %[1]s, "y": {"enum": %[1]s}}}`: true,
		`{"properties": {"default": {"items": [{"anyOf": [true, {"enum": %s}]}]}}}`: true,
		`{"$defs": {"const": {"additionalProperties": {"required": %s}}}}`:          true,

		`{"default": %s}`:                          false,
		`{"default": {"required": %s}}`:            false,
		`{"const": {"enum": %s}}`:                  false,
		`{"enum": [%s]}`:                           false,
		`{"enum": [{"enum": %s}]}`:                 false,
		`{"examples": [{"type": %s}]}`:             false,
		`{"prefixItems": %s}`:                      false,
		`{"properties": {"enum": %s}}`:             false,
		`{"enum": %s, "enumNames": ["On", "Off"]}`: false,
		`{"enum": %s, "x-enum-descriptions": []}`:  false,
	} {
		for _, member := range []string{"inputSchema", "outputSchema", "annotations"} {
			with := func(list string) wire.ToolForm { return formOf(`"` + member + `": ` + fmt.Sprintf(schema, list)) }
			one, other := with(`["b", "long, ]", 1]`), with(`[1, "\u0062", "long, ]"]`)
			assert.Equal(t, member+schema, one.Fingerprint == other.Fingerprint, isSet && member != "annotations")
			assert.Equal(t, "as they were sent", one.AsSent == other.AsSent, false)
			assert.Equal(t, "with one less", one.Fingerprint == with(`["b", 1]`).Fingerprint, false)
		}
	}
}

func TestAToolsHashesAreOfTheDocumentedBytes(t *testing.T) {
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	const tool = `{"description":"A.","inputSchema":{"enum":[],"required":["to","from"]},"name":"a","title":null}`
	assert.Equal(t, "its form", assert.Must(wire.ReadToolForm([]byte(tool))), wire.ToolForm{
		AsSent:      sum(tool),
		Fingerprint: sum(strings.Replace(tool, `"to","from"`, `"from","to"`, 1)),
		Unworded:    sum(`{"inputSchema":{"enum":[],"required":["from","to"]},"name":"a"}`),
	})
}

func TestWordingIsOnlyATitleAndADescriptionThatAreText(t *testing.T) {
	for members, isWording := range map[string]bool{
		`"title": "%s"`:                        true,
		`"description": "%s"`:                  true,
		`"description": {"text": "%s"}`:        false,
		`"annotations": {"title": "%s"}`:       false,
		`"inputSchema": {"description": "%s"}`: false,
	} {
		one, other := fmt.Sprintf(members, "Ada"), fmt.Sprintf(members, "Bo")
		assert.Equal(t, members, formOf(one).Unworded == formOf(other).Unworded, isWording)
		unworded := wire.WithoutWording([]byte(`{"name": "a", ` + one + "}"))
		assert.Equal(t, "what is left", assert.Must(wire.ToolFingerprint(unworded)), formOf(one).Unworded)
	}
}
