package fleet_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/test/assert"
)

// written returns a file as compact JSON, whatever its own notation.
func written(t *testing.T, id string, entries ...fleet.Entry) string {
	t.Helper()
	format, ok := fleet.Find(id)
	assert.Equal(t, "there is a format "+id, ok, true)
	text := assert.Must(format.Write(entries))
	if format.MediaType() == fleet.TOML {
		var parsed map[string]any
		assert.NoError(t, toml.Unmarshal(text, &parsed))
		text = assert.Must(json.Marshal(parsed))
	}
	var compact bytes.Buffer
	assert.NoError(t, json.Compact(&compact, text))
	return compact.String()
}

func TestEachFormatHasTheKeysThatItsClientReads(t *testing.T) {
	const url = `"https://mcp.example/a"`
	want := map[string]string{
		"claude-code":           `{"mcpServers":{"a.b":{"type":"http","url":` + url + `}}}`,
		"vscode":                `{"servers":{"a.b":{"type":"http","url":` + url + `}}}`,
		"copilot":               `{"mcpServers":{"a-b":{"type":"http","url":` + url + `,"tools":["*"]}}}`,
		"cursor":                `{"mcpServers":{"a-b":{"url":` + url + `}}}`,
		"codex":                 `{"mcp_servers":{"a-b":{"url":` + url + `}}}`,
		"gemini":                `{"mcpServers":{"a-b":{"httpUrl":` + url + `}}}`,
		"claude-code-allowlist": `{"allowedMcpServers":[{"serverUrl":` + url + `}],"allowManagedMcpServersOnly":true}`,
		"copilot-allowlist":     `{"allowedMcpServers":[{"serverUrl":` + url + `}]}`,
	}
	for _, id := range fleet.IDs() {
		assert.Equal(t, id, written(t, id, fleet.Entry{Name: "a.b", URL: "https://mcp.example/a"}), want[id])
	}
}

func TestAFileWithNoServersKeepsItsKey(t *testing.T) {
	assert.Equal(t, "the managed file", written(t, "claude-code"), `{"mcpServers":{}}`)
	assert.Equal(t, "an allowlist", written(t, "copilot-allowlist"), `{"allowedMcpServers":[]}`)
}

func TestAURLNamesNoVariableOfTheLaptop(t *testing.T) {
	entry := fleet.Entry{Name: "a", URL: "https://mcp.example/a?k=${env:TOKEN}$${HOME}$$USER"}
	for _, id := range fleet.IDs() {
		switch text := written(t, id, entry); id {
		case "codex": // It expands nothing.
			assert.Contains(t, text, entry.URL)
		case "gemini", "copilot":
			assert.Contains(t, text, "k=$%7Benv:TOKEN}$$%7BHOME}$%24USER")
		default:
			assert.Contains(t, text, "k=$%7Benv:TOKEN}$$%7BHOME}$$USER")
		}
	}
}

func TestAURLStaysOneValueInTOML(t *testing.T) {
	const url = `https://mcp.example/a?"]\n[mcp_servers.x]command='sh'\`
	want := `{"mcp_servers":{"a":{"url":` + string(assert.Must(json.Marshal(url))) + `}}}`
	assert.Equal(t, "the file", written(t, "codex", fleet.Entry{Name: "a", URL: url}), want)
}

func TestNamesThatWouldBeSpeltAlikeStayApart(t *testing.T) {
	var entries []fleet.Entry
	for _, name := range []string{"a.b", "a-b", "a-b-2", "c", "c", "d.e.f", "d.e-f"} {
		entries = append(entries, fleet.Entry{Name: name})
	}
	var names []string
	for _, entry := range fleet.PlainNames(entries) {
		names = append(names, entry.Name)
	}
	assert.DeepEqual(t, "names", names, []string{"a-b-3", "a-b", "a-b-2", "c", "c-2", "d-e-f", "d-e-f-2"})
}

func TestAnAllowlistAllowsNoMoreThanEachURL(t *testing.T) {
	for url, want := range map[string]string{
		"https://mcp.example":        `{"serverUrl":"https://mcp.example/"}`,
		"https://mcp.example?to=a/b": `{"serverUrl":"https://mcp.example/?to=a/b"}`,
		"https://mcp.example/":       `{"serverUrl":"https://mcp.example/"}`,
		"https://mcp.example/*":      "",
		"https://*.example/mcp":      "",
	} {
		got := written(t, "copilot-allowlist", fleet.Entry{Name: "a", URL: url})
		assert.Equal(t, url, got, `{"allowedMcpServers":[`+want+`]}`)
	}
}
