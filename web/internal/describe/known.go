package describe

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/appname"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/metadata/clients"
)

// KnownClient is a widely used client: by the metadata document that its maker publishes, or else by how it registers.
type KnownClient struct {
	Name, ID    string
	RegistersAs *appname.Pattern
	Redirect    string
	// IsOurs marks `authz connect`, which has neither, and is listed whole.
	IsOurs bool
}

func published(name, id string) KnownClient { return KnownClient{Name: name, ID: id} }

func registering(name string, as appname.Pattern, redirect string) KnownClient {
	return KnownClient{Name: name, ID: catalog.Empty().NewAppID(name), RegistersAs: &as, Redirect: redirect}
}

var knownClients = []KnownClient{
	{Name: "authz connect", ID: wire.ConnectClientID, Redirect: wire.ConnectRedirect, IsOurs: true},
	published("Claude Code", "https://claude.ai/oauth/claude-code-client-metadata"),
	published("Claude", "https://claude.ai/oauth/mcp-oauth-client-metadata"),
	published("Claude (confidential)", "https://claude.ai/oauth/mcp-oauth-client-metadata/confidential_client"),
	published("ChatGPT", "https://chatgpt.com/oauth/client.json"),
	published("ChatGPT connectors", "https://chatgpt.com/oauth/*/client.json"),
	published("Codex", "https://chatgpt.com/oauth/codex/client.json"),
	published("VS Code", "https://vscode.dev/oauth/client-metadata.json"),
	published("Copilot CLI", "https://github.com/copilot/cli/client-metadata.json"),
	published("Cursor", "https://cursor.com/oauth/mcp-client.json"),
	published("Zed", "https://zed.dev/oauth/client-metadata.json"),
	published("goose", "https://goose-docs.ai/oauth/client-metadata.json"),
	registering("opencode", appname.Pattern{Name: "OpenCode"}, "http://127.0.0.1/mcp/oauth/callback"),
	registering("Gemini CLI", appname.Pattern{Name: "Gemini CLI MCP Client"}, "http://localhost/oauth/callback"),
	registering("mcporter", appname.Pattern{NamePrefix: "mcporter ("}, "http://127.0.0.1/callback"),
	registering("mcpc", appname.Pattern{Name: "mcpc"}, "http://localhost/callback"),
	registering("mcp-remote", appname.Pattern{Name: "MCP CLI Proxy"}, "http://localhost/oauth/callback"),
	registering("MCP Inspector", appname.Pattern{Name: "MCP Inspector"}, "http://127.0.0.1/oauth/callback"),
}

func findKnown(is func(KnownClient) bool) KnownClient {
	if i := slices.IndexFunc(knownClients, is); i >= 0 {
		return knownClients[i]
	}
	return KnownClient{}
}

// FindKnownClient gives the zero value for an ID that is not known.
func FindKnownClient(id string) KnownClient {
	return findKnown(func(k KnownClient) bool { return k.ID == id })
}

// KnownAppLike gives the app that would cover what waits, or the zero value.
func KnownAppLike(review clients.Review) KnownClient {
	redirects := redirect.Portable(review.Proposed.RedirectURIs)
	return findKnown(func(k KnownClient) bool {
		return review.IsApp && k.RegistersAs != nil &&
			slices.Equal(redirects, []string{k.Redirect}) && k.RegistersAs.Covers(review.Proposed.Name)
	})
}

// UnapprovedKnownClients are those that nothing in the catalog covers.
func UnapprovedKnownClients(current *catalog.Snapshot) []KnownClient {
	return slices.DeleteFunc(slices.Clone(knownClients), func(k KnownClient) bool {
		return k.HasEntry(current) || k.RegistersAs == nil && current.Listing(k.ID) != nil
	})
}

// HasEntry finds an app by what it covers, since another that gave the same name may have its ID.
func (k KnownClient) HasEntry(current *catalog.Snapshot) bool {
	if k.RegistersAs == nil {
		return current.Client(k.ID) != nil
	}
	return len(current.AppsOf(k.Entry(current).Example())) > 0
}

// Entry is what approves it.
func (k KnownClient) Entry(current *catalog.Snapshot) *catalog.Client {
	entry := &catalog.Client{
		ID:     k.ID,
		Name:   k.Name,
		Grants: []catalog.Grant{catalog.GrantAuthorizationCode, catalog.GrantRefreshToken},
	}
	if k.RegistersAs != nil {
		entry.ID = current.NewAppID(k.Name)
		entry.RegistersAs = new(*k.RegistersAs)
		entry.RedirectURIs = []string{k.Redirect}
	}
	if k.IsOurs {
		entry.Grants = append(entry.Grants, catalog.GrantIDJAG)
		entry.RedirectURIs = []string{k.Redirect}
		entry.RequireDPoP = true
	}
	return entry
}
