package registry

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/tenant"
)

const (
	schema = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
	// version never changes, so that a client's check of what it installed outlasts an edit to the catalog.
	version = "1.0.0"
	// maxNamespace keeps a name within the schema's 200 characters.
	maxNamespace = 110
)

// entry is the API's ServerResponse.
type entry struct {
	Server document `json:"server"`
	Meta   struct {
		Official lifecycle `json:"io.modelcontextprotocol.registry/official"`
	} `json:"_meta"`
}

// document is a server.json.
type document struct {
	Schema      string   `json:"$schema"`
	Name        string   `json:"name"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Version     string   `json:"version"`
	Remotes     []remote `json:"remotes"`
}

type remote struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

type lifecycle struct {
	Status      string    `json:"status"`
	PublishedAt time.Time `json:"publishedAt"`
	UpdatedAt   time.Time `json:"updatedAt"`
	IsLatest    bool      `json:"isLatest"`
}

func isOurVersion(asked string) bool { return asked == version || asked == "latest" }

func serverEntry(namespace string, server *catalog.Server, changed time.Time) entry {
	const description = "An MCP server that your company has approved. It needs a sign-in."
	return newEntry(namespace, fleet.EntryOf(server), description, changed)
}

// oneAddressEntry has a namespace of its own, so that no server has its name and it sorts before them all.
func oneAddressEntry(namespace string, t *tenant.Tenant, changed time.Time) entry {
	const description = "One address and one sign-in for your company's MCP servers."
	return newEntry(namespace+".all", fleet.OneAddress(t), description, changed)
}

func newEntry(namespace string, server fleet.Entry, description string, changed time.Time) entry {
	// A remote's URL is a template, in which braces name a variable.
	literal := strings.ReplaceAll(fleet.Literal(server.URL), "{", "%7B")
	scheme, rest, _ := strings.Cut(literal, ":")
	made := entry{Server: document{
		Schema:      schema,
		Name:        namespace + "/" + server.Name,
		Title:       server.Name,
		Description: description,
		Version:     version,
		Remotes:     []remote{{Type: "streamable-http", URL: strings.ToLower(scheme) + ":" + rest}},
	}}
	made.Meta.Official = lifecycle{Status: "active", PublishedAt: changed, UpdatedAt: changed, IsLatest: true}
	return made
}

var notInNamespace = regexp.MustCompile(`[^a-zA-Z0-9.-]+`)

// namespaceOf is the issuer's host in reverse, and then its path, which tells tenants apart.
func namespaceOf(issuer string) string {
	parsed, _ := url.Parse(issuer) // It was checked at start.
	labels := strings.Split(parsed.Hostname(), ".")
	slices.Reverse(labels)
	dotted := strings.Join(labels, ".") + strings.ReplaceAll(parsed.Path, "/", ".")
	namespace := notInNamespace.ReplaceAllString(dotted, "-")
	return namespace[max(0, len(namespace)-maxNamespace):]
}
