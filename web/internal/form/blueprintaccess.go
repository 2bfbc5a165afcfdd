package form

import "github.com/authz/authz/internal/catalog"

const whoHelp = "One on each line: a group as your provider spells it, user:EMAIL, client:ID or workload:NAME."

var (
	requireDPoP = Entry{
		Key:     "require_dpop",
		Label:   "Require DPoP",
		Control: switchControl,
		Help:    "Its tokens must be bound to a key, so a stolen one is useless. A request without a proof is refused.",
	}
	defaultServer = Entry{
		Key:       "default_server",
		Control:   selectControl,
		OptionsIn: serverOptions,
		Help:      "For requests that name none.",
	}
	mayDelegateTo = Entry{
		Key:      "may_delegate_to",
		Control:  wordsControl,
		Optional: true,
		Example:  "workload:summarizer",
		Help:     "The sub-agents that it can hand part of its access to, each as workload:NAME.",
	}
	publicKeys = Entry{
		Key:      "jwks",
		Label:    "Its public keys",
		Control:  jsonControl,
		Optional: true,
		Help:     `A JWK Set: {"keys": [...]}. Paste it again when the keys rotate.`,
	}
)

// ServerDetails are asked for when a server is approved, too.
var ServerDetails = []Entry{
	{
		Key:      "owners",
		Control:  whoControl,
		Optional: true,
		Help:     "Who answers for it, and is told before its approval expires. One group or user:EMAIL on each line.",
	},
	{
		Key:      "author",
		Optional: true,
		Help:     "The team or the company that makes it.",
	},
	{
		Key:      "data",
		Label:    "Data that it handles",
		Control:  paragraphControl,
		Optional: true,
		Help:     "Such as customers' names and addresses.",
	},
	{
		Key:     "separates_tenants",
		Label:   "Keeps its customers' data apart",
		Control: selectControl,
		Help:    "Whether one tenant of the server can never see another's data.",
		Options: yesOrNo("Not known"),
	},
}

// Server leaves a server's approval, contracts and texts to their own pages.
var Server = Blueprint{
	Lead: "A new server is pending until you approve it on its page. So is one whose address changes.",
	Parts: []Part{
		{Entries: []Entry{
			{
				Key:     "name",
				Example: "tickets",
				Help:    "Rules and receipts call the server by this name.",
			},
			{
				Key:      "backend.url",
				Label:    "Backend URL",
				Optional: true,
				Example:  "http://tickets.internal:3001/mcp",
				Help:     "Where the server itself answers. With this, authz serves it, at an address of its own.",
			},
			{
				Key:      "url",
				Label:    "Its own URL",
				Optional: true,
				Example:  "https://mcp.example.com/tickets",
				Help:     "In place of a backend, for a server with guard or its own gateway. Agents connect there.",
			},
			{
				Key:      "scopes",
				Control:  wordsControl,
				Optional: true,
				Example:  "read write",
				Help:     "Everything that a token can allow. If empty, they are read and write.",
			},
			// If it were kept, the approval would outlast a change of the URL.
			{Key: "approved", Control: omittedControl},
			{Key: "approved_until", Control: keptControl},
			{Key: "tools", Control: keptControl},
			{Key: "texts", Control: keptControl},
		}},
		{Title: "What the backend is sent", Folded: true, Entries: []Entry{
			{
				Key:       "backend.upstream",
				Label:     "Credential",
				Control:   selectControl,
				OptionsIn: upstreamOptions,
				Help:      "The upstream whose credential it gets. It never gets a caller's token.",
			},
			{
				Key:      "backend.headers",
				Label:    "Headers",
				Control:  pairsControl,
				Optional: true,
				Example:  "X-Toolsets = issues",
				Help: "One on each line: NAME = VALUE. " +
					"Any administrator can read them, so put a key in an upstream.",
			},
			{
				Key:     "backend.caller_header",
				Label:   "Tell it who calls",
				Control: selectControl,
				Options: yesOrNo("Only at a loopback or private address"),
				Help:    "In the header Authz-Caller, which is a signed JWT.",
			},
		}},
		{
			Title:  "Prompts, resources and events",
			Lead:   "Only those listed here can be used. Each tool has a page of its own.",
			Folded: true,
			Entries: []Entry{
				{
					Key:      "prompts",
					Control:  namesControl,
					Optional: true,
					Example:  "triage",
					Help:     "One on each line: NAME, or NAME = SCOPE if it takes another scope than read.",
				},
				{
					Key:      "resources",
					Control:  resourcesControl,
					Optional: true,
					Example:  "prefix docs://handbook/",
					Help:     "One on each line: URI, or prefix URI for all below it. Add = SCOPE unless it is read.",
				},
				{
					Key:      "events",
					Control:  namesControl,
					Optional: true,
					Example:  "incident.created",
					Help:     "One on each line, as a prompt is. Clients can poll for them, or stream them.",
				},
			},
		},
		{Title: "Who answers for it", Folded: true, Entries: ServerDetails},
		{Title: "Tokens", Folded: true, Entries: []Entry{
			{
				Key:       "client",
				Label:     "The server's own client",
				Control:   selectControl,
				OptionsIn: confidentialCallers,
				Help:      "Its guard or its own gateway signs in as this. A server that authz serves needs none.",
			},
			{
				Key:      "default_scopes",
				Control:  wordsControl,
				Optional: true,
				Help:     "What a request that names no scope asks for. If empty, it asks for all of them.",
			},
			{
				Key:      "token_lifetime",
				Optional: true,
				Example:  "10m",
				Help:     "Such as 90s, 5m or 1h, up to 24h. A token works until it expires, so keep it short.",
			},
			requireDPoP,
			{
				Key:     "roots",
				Label:   "Let clients' roots through",
				Control: switchControl,
				Help: "Roots tell a server which folders to work in. Leave this off for a server that callers " +
					"share: any of them could move it to other folders.",
			},
		}},
		{
			Title:  "Another company's server",
			Lead:   "It gets ID-JAGs from authz, and issues its own access tokens.",
			Folded: true,
			Entries: []Entry{
				{
					Key:      "authorization_server.issuer",
					Label:    "Its authorization server",
					Optional: true,
					Example:  "https://auth.chat.example",
					Help:     "The issuer that its metadata names.",
				},
				{
					Key:      "authorization_server.client_ids",
					Label:    "Your clients' IDs there",
					Control:  pairsControl,
					Optional: true,
					Help:     "One on each line: ID HERE = ID THERE.",
				},
			},
		},
	},
}

func upstreamOptions(current *catalog.Snapshot) []Option {
	options := []Option{{Label: "None"}}
	for _, upstream := range catalog.All[*catalog.Upstream](current) {
		options = append(options, option(upstream.Name, upstream.Name))
	}
	return options
}

func confidentialCallers(current *catalog.Snapshot) []Option {
	options := []Option{{Label: "None"}}
	for _, client := range catalog.All[*catalog.Client](current) {
		if !client.IsPublic() {
			options = append(options, option(client.ID, client.ID))
		}
	}
	for _, workload := range catalog.All[*catalog.Workload](current) {
		options = append(options, option(workload.Subject(), workload.Subject()))
	}
	return options
}

// Rule is the form of a rule.
var Rule = Blueprint{
	Lead: "Nothing is allowed without a rule, and a rule that denies always wins.",
	Parts: []Part{
		{Entries: []Entry{
			{
				Key:     "name",
				Example: "support-works-tickets",
				Help:    "Receipts name the rules that decided.",
			},
			{Key: "effect", Control: radioControl, Options: []Option{
				option(catalog.Allow, "Allow").hinted("Gives these scopes"),
				option(catalog.Deny, "Deny").hinted("Takes them away, whatever allows them"),
			}},
			{Key: "who", Control: whoControl, Help: whoHelp + " For every person, write user:*."},
			{
				Key:     "servers",
				Control: wordsControl,
				Example: "tickets wiki",
				Help:    "Their names, or * for all.",
			},
			{
				Key:     "scopes",
				Control: wordsControl,
				Example: "tickets.read",
				Help:    "Those servers' scopes, or * for all.",
			},
		}},
		{Title: "Limits", Folded: true, Entries: []Entry{
			{
				Key:      "clients",
				Label:    "Only through these clients",
				Control:  linesControl,
				Optional: true,
				Help:     "One ID or workload:NAME on each line. If empty, the rule covers any client.",
			},
			{
				Key:      "when",
				Label:    "Only when",
				Control:  codeControl,
				Optional: true,
				Example:  `"contractors" in subject.groups`,
				Help:     "A CEL condition on subject, client, server and the time.",
			},
		}},
	},
}

// Client makes a client's secret, so that nobody chooses a weak one.
var Client = Blueprint{
	Lead: "A client that is listed here is approved. Rules decide what it gets.",
	Parts: []Part{
		{Entries: []Entry{
			{
				Key:     "id",
				Label:   "ID",
				Example: "nightly-report",
				Help:    "Any name, or the URL of the client's metadata document, which then supplies the rest.",
			},
			{
				Key:      "name",
				Optional: true,
				Help:     "What people see when it asks them.",
			},
			{Key: "grants", Label: "What it may do", Control: ticksControl, Options: []Option{
				option(catalog.GrantAuthorizationCode, "Sign people in").hinted("authorization_code"),
				option(catalog.GrantDeviceCode, "Sign people in from another device").hinted("device_code"),
				option(catalog.GrantRefreshToken, "Stay signed in").hinted("refresh_token"),
				option(catalog.GrantIDJAG, "Use company sign-in").hinted("id_jag"),
				option(catalog.GrantClientCredentials, "Act for itself").hinted("client_credentials"),
				option(catalog.GrantTokenExchange, "Exchange tokens").hinted("token_exchange"),
			}},
			{
				Key:      "redirect_uris",
				Label:    "Redirect URIs",
				Control:  linesControl,
				Optional: true,
				Help:     "Where it receives a person after sign-in, one on each line.",
			},
			{
				Key:     "secret",
				Control: madeSecretControl,
				Help:    "It is shown once, on the next page. A client with no secret and no keys is public.",
			},
			{Key: "previous_secret", Control: madeSecretControl, Beside: "secret"},
			{Key: "previous_secret_until", Control: keptControl, Beside: "previous_secret"},
		}},
		{
			Title: "An app that registers itself",
			Lead: "Give one of these to approve every public registration with such a name and just the redirect " +
				"URIs above, on any loopback port. People confirm each sign-in.",
			Folded: true,
			Entries: []Entry{
				{Key: "registers_as.name", Label: "Registers as", Optional: true, Example: "OpenCode"},
				{
					Key:      "registers_as.name_prefix",
					Label:    "Registers with a name that begins",
					Optional: true,
					Example:  "mcporter (",
				},
			},
		},
		{Title: "Keys, in place of a secret", Folded: true, Entries: []Entry{
			{Key: "jwks_uri", Label: "URL of its public keys", Optional: true},
			publicKeys,
			{
				Key:     "token_endpoint_audience",
				Label:   "Accept older assertions",
				Control: switchControl,
				Help:    "Those addressed to the token endpoint, and not to the issuer.",
			},
		}},
		{Title: "More", Folded: true, Entries: []Entry{
			defaultServer,
			{
				Key:      "idp_client_ids",
				Label:    "Its IDs at your identity providers",
				Control:  pairsControl,
				Optional: true,
				Help:     "One on each line: PROVIDER = ID. It may bring ID tokens for that ID to /idp.",
			},
			mayDelegateTo,
			{
				Key:     "skip_consent",
				Label:   "Ask nobody to confirm",
				Control: switchControl,
				Help:    "For its https redirects only.",
			},
			{
				Key:     "pinned",
				Label:   "Do not read its metadata document",
				Control: switchControl,
				Help:    "This entry is then the whole client.",
			},
			requireDPoP,
		}},
	},
}
