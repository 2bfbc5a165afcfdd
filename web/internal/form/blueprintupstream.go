package form

import (
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Upstream shows only the entries that the chosen kind takes.
var Upstream = Blueprint{
	Lead: "An API that your servers call. Each gets this API's own credential, for no more than its caller may do.",
	Parts: withUpstreamKinds([]Part{
		{Entries: []Entry{
			{Key: "name", Example: "crm"},
			{Key: "kind", Label: "Credential", Control: radioControl, Options: upstreamKindOptions()},
			{
				Key:     "url",
				Label:   "URL",
				Example: "https://api.example.com/crm",
				Help:    "A credential is sent to this address and below, and nowhere else. Upstreams may share one.",
			},
			{
				Key:       "server",
				Label:     "Or one of your servers",
				Control:   selectControl,
				OptionsIn: serverOptions,
				Help:      "Leave the URL empty then.",
			},
			{
				Key:     "provider",
				Control: selectControl,
				Help:    "A named one needs no URLs below.",
				Options: accountProviderOptions,
			},
			{Key: "authorization_url", Label: "Authorization URL"},
			{Key: "token_url", Label: "Token URL"},
			{
				Key:  "issuer",
				Help: "The provider's authorization server. An account can do without.",
			},
			{Key: "client_id", Label: "Client ID"},
			{Key: "client_secret", Control: secretControl},
			{Key: "app_id", Label: "App ID"},
			{Key: "installation_id", Label: "Installation ID"},
			{Key: "private_key", Control: keyControl, Help: "The whole PEM file."},
			{
				Key:     "repositories",
				Control: wordsControl,
				Help:    "Their names, without the owner.",
			},
			{Key: "secret", Label: "API key", Control: secretControl},
			{
				Key:      "header",
				Optional: true,
				Example:  "X-Api-Key",
				Help:     "If empty, the key is sent as a Bearer token.",
			},
			{
				Key:     "access",
				Label:   "Servers that may reach it",
				Control: accessControl,
				Example: "tickets crm.read = tickets.read",
				Help: "One on each line: the server, a scope of this API, =, and the scope that the server's " +
					"caller must hold for it.",
			},
		}},
		{Title: "More", Folded: true, Entries: []Entry{
			{
				Key:      "audience",
				Optional: true,
				Help:     "As the provider expects it.",
			},
			{
				Key:     "algorithm",
				Label:   "Algorithm of our JWT",
				Control: selectControl,
				Options: []Option{
					{Label: "Default: ES256"},
					option("ES256", "ES256"),
					option("RS256", "RS256"),
				},
			},
			{Key: "revocation_url", Label: "Revocation URL", Optional: true},
			{Key: "client_auth", Label: "The client secret goes", Control: selectControl, Options: []Option{
				{Label: "Where the provider usually wants it"},
				option(wire.AuthSecretBasic, "In a header"),
				option(wire.AuthSecretPost, "In the body"),
			}},
			{
				Key:      "extra_scopes",
				Label:    "Scopes that are always asked for",
				Control:  wordsControl,
				Optional: true,
				Help:     "A caller needs nothing for these.",
			},
			{
				Key:      "authorization_parameters",
				Label:    "More parameters for sign-in",
				Control:  pairsControl,
				Optional: true,
				Help:     "One on each line: NAME = VALUE.",
			},
			{
				Key:     "pkce",
				Label:   "Use PKCE",
				Control: selectControl,
				Options: yesOrNo("Yes, except with Slack"),
				Help:    "Slack takes it only from an app that has enabled it, which makes the app public.",
			},
			{
				Key:     "send_resource",
				Label:   "Send the URL as resource",
				Control: switchControl,
				Help:    "Some providers need it, and others refuse it.",
			},
			{
				Key:     "fixed_scopes",
				Label:   "Its tokens cannot be narrowed",
				Control: switchControl,
				Help:    "A caller must then hold every scope above.",
			},
			{
				Key:     "no_scopes",
				Label:   "Its provider has no scopes",
				Control: switchControl,
				Help: "The scopes above are then names of your own, and are not sent. " +
					"A token can do all that its account can.",
			},
		}},
	}),
}

func withUpstreamKinds(parts []Part) []Part {
	for _, part := range parts {
		for i := range part.Entries {
			e := &part.Entries[i]
			for _, kind := range catalog.UpstreamKinds() {
				if kind.Takes(e.Key) {
					e.Kinds = append(e.Kinds, string(kind))
				}
			}
			if len(e.Kinds) == len(catalog.UpstreamKinds()) {
				e.Kinds = nil
			}
		}
	}
	return parts
}

func upstreamKindOptions() (options []Option) {
	for _, kind := range catalog.UpstreamKinds() {
		words := UpstreamKinds[kind]
		options = append(options, option(kind, words.Label).hinted(words.How))
	}
	return options
}

var accountProviderOptions = []Option{
	{Label: "Default: any OAuth provider"},
	option(catalog.PlainAccounts, "Any OAuth provider"),
	option(catalog.GitHubAccounts, "GitHub"),
	option(catalog.SlackAccounts, "Slack"),
	option(catalog.GoogleAccounts, "Google"),
	option(catalog.MicrosoftAccounts, "Microsoft"),
	option(catalog.AtlassianAccounts, "Atlassian"),
	option(catalog.MCPAccounts, "Another company's MCP server"),
}

// UpstreamKinds needs an entry for each that the catalog has.
var UpstreamKinds = map[catalog.UpstreamKind]UpstreamKind{
	catalog.UpstreamJWT: {Label: "Our own token", How: "The API trusts a JWT from authz that names the caller."},
	catalog.UpstreamAccount: {
		"Each person's account",
		"Each person connects their own account once. Its refresh token stays here.",
		outlivesCaller,
	},
	catalog.UpstreamService: {
		"Service account",
		"The provider gives one token for all callers, and does not learn who calls.",
		outlivesCaller,
	},
	catalog.UpstreamTokenExchange: {
		"Token exchange",
		"The provider trades a JWT from authz for a token of its own.",
		outlivesCaller,
	},
	catalog.UpstreamIDJAG: {
		"ID-JAG",
		"The provider takes our word for who the person is, so nobody connects anything.",
		outlivesCaller,
	},
	catalog.UpstreamGitHubApp: {
		"GitHub App",
		"An installation token, narrowed to the listed repositories and the granted permissions.",
		outlivesCaller,
	},
	catalog.UpstreamSecret: {
		"Stored API key",
		"Every server that may reach this API is given the same key.",
		"This is a last resort. The key cannot be narrowed and never ends: a server that has had it can use it until " +
			"you replace it at the provider.",
	},
}

// UpstreamKind is a kind in an administrator's words. Lifetime says how long its credential works.
type UpstreamKind struct{ Label, How, Lifetime string }

const outlivesCaller = "The provider decides how long its token works, and that can be longer than the " +
	"caller's token. Taking access away stops new exchanges, but not a token that a server already holds."
