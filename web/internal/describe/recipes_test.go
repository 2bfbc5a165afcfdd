package describe

import (
	"testing"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/test/assert"
)

func TestNoSetUpLineHasAVariableThatItsClientWouldExpand(t *testing.T) {
	server := fleet.Entry{Name: "a", URL: "https://mcp.example/a?k=${TOKEN}&u=$USER&e={env:KEY}&f={file:~/key}"}
	expanded := map[string][]string{
		"claude-code": {"${"},
		"vscode":      {"${"},
		"cursor":      {"${"},
		"copilot":     {"${", "$USER"},
		"gemini":      {"${", "$USER"},
		"mcporter":    {"${", "$USER"},
		"opencode":    {"{env:", "{file:"},
	}
	for _, recipe := range recipes {
		t.Run(recipe.ID, func(t *testing.T) {
			if variables, expands := expanded[recipe.ID]; expands {
				assert.Lacks(t, recipe.LineFor(server), variables...)
			} else {
				assert.Contains(t, recipe.LineFor(server), server.URL)
			}
		})
	}
}
