package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// TOML is the media type of Codex's file. The others are JSON.
const TOML = "application/toml"

const (
	codexFile = "config.toml"

	claudeFolders = `Put it in /Library/Application Support/ClaudeCode on macOS, /etc/claude-code on Linux, ` +
		`or C:\Program Files\ClaudeCode on Windows.`
)

var formats = []Format{
	{
		ID:     "claude-code",
		Client: "Claude Code",
		File:   "managed-mcp.json",
		Where:  claudeFolders + " It stops people from adding any other server.",
		write:  writeClaudeCode,
	},
	{
		ID:     "vscode",
		Client: "VS Code",
		File:   "mcp.json",
		Where:  "Put it in the folder of each person's VS Code profile, or in a repository's .vscode folder.",
		write:  writeVSCode,
	},
	{
		ID:     "copilot",
		Client: "Copilot",
		File:   "mcp-config.json",
		Where:  "Put it in each person's ~/.copilot folder. Copilot CLI reads it, and so does Copilot in VS Code.",
		write:  writeCopilot,
	},
	{
		ID:     "cursor",
		Client: "Cursor",
		File:   "mcp.json",
		Where:  "Put it in each person's ~/.cursor folder, or in a repository's .cursor folder.",
		write:  writeCursor,
	},
	{
		ID:     "codex",
		Client: "Codex",
		File:   codexFile,
		Where:  `Put it in /etc/codex on macOS and Linux, or C:\ProgramData\OpenAI\Codex on Windows.`,
		write:  writeCodex,
	},
	{
		ID:     "gemini",
		Client: "Gemini CLI",
		File:   "settings.json",
		Where: `Put it in /Library/Application Support/GeminiCli on macOS, /etc/gemini-cli on Linux, ` +
			`or C:\ProgramData\gemini-cli on Windows.`,
		write: writeGemini,
	},
	{
		ID:          "claude-code-allowlist",
		Client:      "Claude Code",
		File:        "managed-settings.json",
		Where:       claudeFolders,
		IsAllowlist: true,
		write:       writeClaudeCodeAllowlist,
	},
	{
		ID:     "copilot-allowlist",
		Client: "Copilot and VS Code",
		File:   "managed-settings.json",
		Where: `Put it in /Library/Application Support/GitHubCopilot on macOS, /etc/github-copilot on Linux, ` +
			`or C:\Program Files\GitHubCopilot on Windows.`,
		IsAllowlist: true,
		write:       writeCopilotAllowlist,
	},
}

// ClientConfig is any of the JSON formats. Each has only the keys that its client reads.
type ClientConfig struct {
	Servers     map[string]ConfiguredServer `json:"servers,omitzero"`
	MCPServers  map[string]ConfiguredServer `json:"mcpServers,omitzero"`
	Allowed     []AllowedServer             `json:"allowedMcpServers,omitzero"`
	OnlyManaged bool                        `json:"allowManagedMcpServersOnly,omitzero"`
}

// ConfiguredServer is an entry in a ClientConfig.
type ConfiguredServer struct {
	Type    string   `json:"type,omitzero"`
	URL     string   `json:"url,omitzero"`
	HTTPURL string   `json:"httpUrl,omitzero"`
	Tools   []string `json:"tools,omitzero"`
}

// AllowedServer names a server by its URL. Its name would prove nothing, since people choose that.
type AllowedServer struct {
	ServerURL string `json:"serverUrl"`
}

func (f ClientConfig) encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(f)
	return text.Bytes(), err
}

func byName(entries []Entry, server func(url string) ConfiguredServer) map[string]ConfiguredServer {
	servers := make(map[string]ConfiguredServer, len(entries))
	for _, entry := range entries {
		servers[entry.Name] = server(entry.URL)
	}
	return servers
}

func overHTTP(url string) ConfiguredServer {
	return ConfiguredServer{Type: "http", URL: withoutBraces(url)}
}

func writeClaudeCode(entries []Entry) ([]byte, error) {
	return ClientConfig{MCPServers: byName(distinct(entries, asItIs), overHTTP)}.encode()
}

func writeVSCode(entries []Entry) ([]byte, error) {
	return ClientConfig{Servers: byName(distinct(entries, asItIs), overHTTP)}.encode()
}

func writeCopilot(entries []Entry) ([]byte, error) {
	return ClientConfig{MCPServers: byName(PlainNames(entries), func(url string) ConfiguredServer {
		return ConfiguredServer{Type: "http", URL: Literal(url), Tools: []string{"*"}}
	})}.encode()
}

func writeCursor(entries []Entry) ([]byte, error) {
	server := func(url string) ConfiguredServer { return ConfiguredServer{URL: withoutBraces(url)} }
	return ClientConfig{MCPServers: byName(PlainNames(entries), server)}.encode()
}

// writeGemini uses httpUrl, since its documents keep url for the older transport.
func writeGemini(entries []Entry) ([]byte, error) {
	server := func(url string) ConfiguredServer { return ConfiguredServer{HTTPURL: Literal(url)} }
	return ClientConfig{MCPServers: byName(PlainNames(entries), server)}.encode()
}

func writeCodex(entries []Entry) ([]byte, error) {
	text := []byte("[mcp_servers]\n")
	for _, entry := range PlainNames(entries) {
		// The catalog holds only printable ASCII in a URL, which Go and TOML quote alike.
		text = fmt.Appendf(text, "\n[mcp_servers.%s]\nurl = %q\n", entry.Name, entry.URL)
	}
	return text, nil
}

// writeClaudeCodeAllowlist sets OnlyManaged, or a person's own settings could add to the list.
func writeClaudeCodeAllowlist(entries []Entry) ([]byte, error) {
	return ClientConfig{Allowed: patterns(entries), OnlyManaged: true}.encode()
}

func writeCopilotAllowlist(entries []Entry) ([]byte, error) {
	return ClientConfig{Allowed: patterns(entries)}.encode()
}

// patterns is never nil: an empty list allows nothing, but a missing one allows everything.
func patterns(entries []Entry) []AllowedServer {
	allowed := []AllowedServer{}
	for _, entry := range entries {
		if pattern, ok := exactPattern(entry.URL); ok {
			allowed = append(allowed, AllowedServer{pattern})
		}
	}
	return allowed
}
