package describe

import (
	"regexp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/web/internal/ui"
)

// Recipe is how one kind of client is given a server.
type Recipe struct {
	ID, Client, How string
	// line has the placeholders that LineFor fills in.
	line string
}

var recipes = []Recipe{
	{
		"claude-code",
		"Claude Code",
		"Run the line in a terminal. Then run /mcp in Claude Code to sign in.",
		"claude mcp add --transport http --scope user {name} {shell url}",
	},
	{
		"vscode",
		"VS Code",
		"Run the line in a terminal. VS Code asks you to sign in when it starts the server.",
		"code --add-mcp {shell entry}",
	},
	{"cursor", "Cursor", `Add the line inside "mcpServers" in ~/.cursor/mcp.json.`, `{json name}: {"url": {json url}}`},
	{
		"codex",
		"Codex",
		"Run the line in a terminal. If no browser opens, run codex mcp login with the server's name.",
		"codex mcp add {name} --url {shell url}",
	},
	{
		"copilot",
		"Copilot CLI",
		"Run the line in a terminal, and start Copilot. If no browser opens, run /mcp auth with the server's name.",
		"copilot mcp add --transport http {name} {shell url}",
	},
	{
		"gemini",
		"Gemini CLI",
		"Run the line in a terminal. Then run /mcp auth with the server's name in Gemini CLI to sign in.",
		"gemini mcp add --scope user --transport http {name} {shell url}",
	},
	{
		"opencode",
		"opencode",
		"Run the line in a terminal. It adds the server, and signs you in.",
		"opencode mcp add {name} --url {shell url} && opencode mcp auth {name}",
	},
	{
		"mcporter",
		"mcporter",
		"Run the line in a terminal. It adds the server, and signs you in.",
		"mcporter config add {name} {shell url} --scope home && mcporter auth {name}",
	},
	{
		"mcpc",
		"mcpc",
		"Run the line in a terminal. It signs you in, and opens a session under the server's name.",
		"mcpc login {shell url} && mcpc connect {shell url} @{name}",
	},
	{
		"mcp-remote",
		"mcp-remote",
		"Give the line to an app that takes only local servers, as the command that starts one.",
		"mcp-remote {shell url}",
	},
	{
		"inspector",
		"Inspector",
		"Run the line in a terminal. It signs you in, and lists the server's tools.",
		"mcp-inspector --cli --server-url {shell url} --transport http --method tools/list",
	},
	{
		"url",
		"Claude, ChatGPT, others",
		"Add a custom connector or app in its settings, and paste the URL. That may take developer mode, or your " +
			"workspace's owner. Leave any client ID and secret empty.",
		"{url}",
	},
}

const recipeParam = "app"

// ChooseRecipe gives the one that the visitor picked, or the first, and a tab on the page for each.
func ChooseRecipe(v *ui.Visit, page string) (chosen Recipe, tabs []ui.Tab) {
	chosen = recipes[max(slices.IndexFunc(recipes, func(s Recipe) bool { return s.ID == v.Query(recipeParam) }), 0)]
	for _, each := range recipes {
		link := ui.WithParam(page, recipeParam, each.ID)
		tabs = append(tabs, ui.Tab{Label: each.Client, Link: link, Current: each.ID == chosen.ID})
	}
	return chosen, tabs
}

// WithRecipe is the link to a page with a recipe chosen. An unknown ID chooses none.
func WithRecipe(page, id string) string {
	if !slices.ContainsFunc(recipes, func(s Recipe) bool { return s.ID == id }) {
		return page
	}
	return ui.WithParam(page, recipeParam, id)
}

// LineFor takes an entry from fleet.PlainNames, since Claude Code and Codex refuse a dot in a name.
func (s Recipe) LineFor(server fleet.Entry) string {
	name, url := server.Name, fleet.URLFor(s.ID, server.URL)
	entry := `{"name":` + jsonString(name) + `,"type":"http","url":` + jsonString(url) + `}`
	return strings.NewReplacer(
		"{name}", name,
		"{url}", url,
		"{json name}", jsonString(name),
		"{json url}", jsonString(url),
		"{shell url}", ShellWord(url),
		"{shell entry}", ShellWord(entry),
	).Replace(s.line)
}

var plainWord = regexp.MustCompile(`^[\w./:%+=@-]+$`)

// ShellWord quotes text for a POSIX shell.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func jsonString(text string) string { return string(ui.Encode(text)) }
