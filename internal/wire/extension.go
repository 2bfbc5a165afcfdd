package wire

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// IsPage reports whether a URI is that of an App's page (MCP Apps, "UI Resource Format").
func IsPage(uri string) bool { return strings.HasPrefix(uri, "ui://") && len(uri) <= MaxURLLength }

// PageOf returns the page that a tool's definition, or its text, names. The flat key is the extension's earlier one.
func PageOf(definition json.RawMessage) string {
	var tool struct {
		Meta json.RawMessage `json:"_meta"`
	}
	var meta struct {
		UI json.RawMessage `json:"ui"`
	}
	if strictjson.Unmarshal(definition, &tool) != nil || strictjson.Unmarshal(tool.Meta, &meta) != nil {
		return ""
	}
	if uri := cmp.Or(TextIn(meta.UI, "resourceUri"), TextIn(tool.Meta, "ui/resourceUri")); IsPage(uri) {
		return uri
	}
	return ""
}

// SkillFile is the last segment of a skill's URI (Skills, "Resource Mapping").
const SkillFile = "SKILL.md"

// sortFiles keeps the order of a skill's files from counting as a change.
func sortFiles(skill map[string]jsontext.Value) {
	var files []jsontext.Value
	if strictjson.Unmarshal(skill["resources"], &files) != nil || len(files) < 2 {
		return
	}
	byURI := make(map[string][]jsontext.Value, len(files))
	for _, file := range files {
		uri := TextIn(file, "uri")
		byURI[uri] = append(byURI[uri], file)
	}
	files = files[:0]
	for _, uri := range slices.Sorted(maps.Keys(byURI)) {
		files = append(files, byURI[uri]...)
	}
	skill["resources"], _ = strictjson.Marshal(files) // They have just been read.
}

// SkillDigests gives the digest of each file that a skill's entry, or its text, lists. It is nil if the skill is
// dynamic, and empty if the entry cannot be read.
func SkillDigests(definition json.RawMessage) map[string]string {
	if TextIn(definition, "resources") == "dynamic" {
		return nil
	}
	var skill struct {
		Resources []struct {
			URI    string `json:"uri"`
			Digest string `json:"digest"`
		} `json:"resources"`
	}
	digests := map[string]string{}
	if strictjson.Unmarshal(definition, &skill) != nil {
		return digests
	}
	if skill.Resources == nil { // Earlier drafts left the member out where it is now "dynamic".
		return nil
	}
	for _, file := range skill.Resources {
		digests[file.URI] = file.Digest
	}
	return digests
}
