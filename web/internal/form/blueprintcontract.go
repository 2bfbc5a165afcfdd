package form

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
)

// RiskOptions are in rising order.
var RiskOptions = []Option{
	option(catalog.Read, "Read").hinted("It changes nothing"),
	option(catalog.Write, "Write").hinted("What it does can be undone"),
	option(catalog.Destructive, "Destructive").hinted("What it does may be final"),
}

// ScopesFollowRisks reports whether a server has the scopes that a contract takes if it names none.
func ScopesFollowRisks(server *catalog.Server) bool {
	return slices.Contains(server.Scopes, catalog.ScopeRead) && slices.Contains(server.Scopes, catalog.ScopeWrite)
}

// ScopeOptions begin with the one that names no scope.
func ScopeOptions(server *catalog.Server) []Option {
	none := Option{Label: "Choose a scope"}
	if ScopesFollowRisks(server) {
		none.Label = "By its risk"
	}
	return append([]Option{none}, OptionsOf(server.Scopes)...)
}

// Contract is the form of one tool's contract.
func Contract(server *catalog.Server) Blueprint {
	return Blueprint{Parts: []Part{
		{Entries: []Entry{
			{Key: "name", Example: "search", Help: "Spell it as the server does."},
			{Key: "risk", Control: radioControl, Options: RiskOptions},
			{
				Key:     "scope",
				Control: selectControl,
				Options: ScopeOptions(server),
				Help:    "A caller's token must have it.",
			},
		}},
		{Title: "Limits", Entries: []Entry{
			{
				Key:      "when",
				Label:    "Allow only when",
				Control:  codeControl,
				Optional: true,
				Example:  `args.environment == "staging"`,
				Help: "A CEL condition, which can read args. One that cannot be evaluated refuses, so test an " +
					"optional argument with has(args.x).",
			},
			{
				Key:      "rate",
				Optional: true,
				Example:  "60/m",
				Help:     "Calls for each caller, in s, m, h or d.",
			},
			{
				Key:      "idempotency_key",
				Optional: true,
				Example:  "request_id",
				Help:     "An argument that each call must have. Its value cannot come again with other arguments.",
			},
		}},
		{Title: "Human approval", Entries: []Entry{
			{Key: "approval.required", Label: "A person must allow each call", Control: radioControl, Options: []Option{
				{Label: "By its risk", Hint: "If it is destructive, or you fill in either field below"},
				{Value: "true", Label: "Yes", Hint: "Whatever its risk"},
				{Value: "false", Label: "No", Hint: "Even if it is destructive"},
			}},
			{
				Key:      "approval.by",
				Label:    "Approvers",
				Control:  whoControl,
				Optional: true,
				Help: "One group or user:EMAIL on each line. The caller then cannot approve. If empty, a person " +
					"approves their own call, and the server's owners a workload's.",
			},
			{
				Key:      "approval.when",
				Label:    "Ask only when",
				Control:  codeControl,
				Optional: true,
				Example:  "args.amount > 1000",
				Help:     "A condition. If it cannot be evaluated, a person is asked.",
			},
		}},
		{Title: "Receipts and recovery", Entries: []Entry{
			{
				Key:      "log_args",
				Label:    "Arguments to log",
				Control:  linesControl,
				Optional: true,
				Help:     "One name on each line. Receipts hold these in clear, and only a digest of the rest.",
			},
			{
				Key:      "timeout",
				Optional: true,
				Example:  "2m",
				Help:     "Up to 1h. The call is then cancelled.",
			},
			{
				Key:      "recovery",
				Label:    "Recovery note",
				Control:  paragraphControl,
				Optional: true,
				Help:     "What to do about a call whose end is not known. The caller and its receipt show it.",
			},
		}},
		{Title: "Fingerprints", Folded: true, Entries: []Entry{
			{
				Key:     "wording_varies",
				Label:   "Its wording varies by caller",
				Control: switchControl,
				Help: "Its title and description are then not pinned: the server can change them, and so instruct " +
					"a model, and nobody is told. Its schemas and annotations stay pinned.",
			},
			{
				Key:      "fingerprints",
				Label:    "Reviewed forms of the tool",
				Control:  linesControl,
				Optional: true,
				Help: "Up to 8, one on each line. Add the next one before a deploy. If empty, the stored ones " +
					"stay, and with none stored the tool is pinned as it is first seen.",
			},
		}},
	}}
}
