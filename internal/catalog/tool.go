package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/wire"
)

// Limits of a server's contracts.
const (
	MaxContracts    = 1000
	MaxFingerprints = 8
	MaxToolName     = 200
	maxLoggedArgs   = 20
	maxCallTimeout  = time.Hour
	maxRecovery     = 1000
)

var fingerprintPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Risk is how much harm a tool's call can do.
type Risk string

// The risks.
const (
	Read        Risk = "read"
	Write       Risk = "write"
	Destructive Risk = "destructive"
)

// Tool is the contract of one tool. A tool without one is not approved.
type Tool struct {
	Name string `json:"name"`
	Risk Risk   `json:"risk"`
	// Scope is empty for the one that follows the risk.
	Scope string `json:"scope,omitempty"`
	When  string `json:"when,omitempty"`
	Rate  Rate   `json:"rate,omitzero"`
	// Approval is nil for what the risk implies.
	Approval *CallApproval `json:"approval,omitempty"`
	// IdempotencyKey names an argument that may not come again with other arguments.
	IdempotencyKey string   `json:"idempotency_key,omitempty"`
	LogArgs        []string `json:"log_args,omitempty"`
	Timeout        Duration `json:"timeout,omitzero"`
	Recovery       string   `json:"recovery,omitempty"`
	// WordingVaries leaves its title and its description unpinned, for a server that words them for each caller.
	WordingVaries bool `json:"wording_varies,omitempty"`
	// Fingerprints are the reviewed forms of the tool. With none, it is pinned as it is first seen.
	Fingerprints []string `json:"fingerprints,omitempty"`
}

// CallApproval says when a call waits for a person, and for whom.
type CallApproval struct {
	// Required is true unless it is given.
	Required *bool `json:"required,omitempty"`
	// By is nil for the person themself or, if the caller is no person, the server's owners.
	By   []string `json:"by,omitempty"`
	When string   `json:"when,omitempty"`
}

// NeededScope is the scope that a call takes.
func (t *Tool) NeededScope() string {
	if t.Risk == Read {
		return cmp.Or(t.Scope, ScopeRead)
	}
	return cmp.Or(t.Scope, ScopeWrite)
}

// MayNeedApproval reports whether any call of the tool can.
func (t *Tool) MayNeedApproval() bool {
	if t.Approval == nil {
		return t.Risk == Destructive
	}
	return t.Approval.Required == nil || *t.Approval.Required
}

// CompiledTool is a contract made ready for the policy.
type CompiledTool struct {
	*Tool
	// A condition is nil if there is none, or if a stored one no longer compiles.
	Condition, ApprovalCondition *condition.Condition
	Approvers                    []Principal
}

type toolKey struct{ server, name string }

// Tool finds a contract.
func (s *Snapshot) Tool(server, name string) *CompiledTool { return s.tools[toolKey{server, name}] }

func (s *Snapshot) indexTools(server *Server, earlier *Snapshot) {
	for i := range server.Tools {
		tool := &CompiledTool{Tool: &server.Tools[i]}
		tool.Condition = s.compile(source{text: tool.When, onCall: true}, earlier)
		if approval := tool.Approval; approval != nil {
			tool.ApprovalCondition = s.compile(source{text: approval.When, onCall: true}, earlier)
			tool.Approvers = s.Principals(approval.By)
		}
		s.tools[toolKey{server.Name, tool.Name}] = tool
	}
}

// HasContracts reports whether any tool, prompt, resource or event is approved.
func (s *Server) HasContracts() bool { return s.Contracts() > 0 }

// ToolNames are those that have contracts.
func (s *Server) ToolNames() (names []string) {
	for _, tool := range s.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// SuggestScope is empty unless one of the server's scopes is the obvious one for a risk.
func (s *Server) SuggestScope(risk Risk) string {
	usual := (&Tool{Risk: risk}).NeededScope()
	endsIn := func(scope, word string) bool { return strings.HasSuffix(strings.ToLower(scope), word) }
	fitting := slices.DeleteFunc(slices.Clone(s.Scopes), func(scope string) bool { return !endsIn(scope, usual) })
	switch {
	case slices.Contains(s.Scopes, usual):
		return usual
	case len(fitting) == 1:
		return fitting[0]
	case len(s.Scopes) == 1 && !endsIn(s.Scopes[0], ScopeRead):
		return s.Scopes[0]
	default:
		return ""
	}
}

// WithFingerprint returns the reviewed fingerprints with one more, less the oldest if there are too many.
func WithFingerprint(reviewed []string, fingerprint string) []string {
	if slices.Contains(reviewed, fingerprint) {
		return reviewed
	}
	kept := reviewed[max(0, len(reviewed)+1-MaxFingerprints):]
	return append(slices.Clone(kept), fingerprint)
}

// inheritFingerprints keeps what has been reviewed when a manifest does not say.
func (s *Server) inheritFingerprints(old *Server) {
	if old == nil || s.MovedFrom(old) {
		return
	}
	if s.Texts == nil {
		s.Texts = old.Texts
	}
	reviewed := map[string][]string{}
	for _, tool := range old.Tools {
		reviewed[tool.Name] = tool.Fingerprints
	}
	s.Tools = slices.Clone(s.Tools)
	for i, tool := range s.Tools {
		if tool.Fingerprints == nil {
			s.Tools[i].Fingerprints = reviewed[tool.Name]
		}
	}
}

func (s *Server) checkContracts(c *checker) {
	if s.Contracts() > MaxContracts {
		c.fault("tools", "are more than 1,000, with the prompts, resources and events", "Split the server.")
		return
	}
	named := map[string]bool{}
	for i := range s.Tools {
		field := item("tools", i)
		c.contractName(field+".name", s.Tools[i].Name, named)
		c.contractScope(field, s.Tools[i].Scope, s.Tools[i].NeededScope(), s)
		s.Tools[i].check(c, field)
	}
	s.checkOffers(c)
}

// IsContractName reports whether a contract can name a tool, a prompt or an event so.
func IsContractName(name string) bool {
	return name != "" && len(name) <= MaxToolName && !strings.ContainsFunc(name, unicode.IsControl)
}

func (c *checker) contractName(field, name string, named map[string]bool) {
	switch {
	case !IsContractName(name):
		c.fault(field, "must have 1 to 200 bytes of plain text", "Spell it as the server does.")
	case named[name]:
		c.fault(field, quote(name)+" is listed twice", "Keep one.")
	}
	named[name] = true
}

func (c *checker) contractScope(field, given, needed string, server *Server) {
	if given == "" && !slices.Contains(server.Scopes, needed) {
		c.fault(field+".scope", "is required, since the server has no scope "+needed,
			"Name the scope of this server that it takes.")
		return
	}
	c.scopeAmong(field+".scope", needed, server.Scopes, "this server")
}

func (t *Tool) check(c *checker, field string) {
	oneOf(c, field+".risk", t.Risk, []Risk{Read, Write, Destructive})
	c.callCondition(field+".when", t.When)
	if t.Approval != nil {
		t.Approval.check(c, field+".approval")
	}
	if len(t.LogArgs) > maxLoggedArgs {
		c.fault(field+".log_args", "has more than 20 entries", "Name only those that an auditor needs.")
	}
	if time.Duration(t.Timeout) > maxCallTimeout {
		c.fault(field+".timeout", "is longer than 1h", "Have the server answer with a task.")
	}
	if len(t.Recovery) > maxRecovery {
		c.fault(field+".recovery", "is longer than 1,000 bytes", "Link to a runbook.")
	}
	if len(t.Fingerprints) > MaxFingerprints || t.Fingerprints != nil && len(t.Fingerprints) == 0 {
		c.fault(
			field+".fingerprints",
			"must hold 1 to 8",
			"List those in use, or remove the key to keep the stored ones.",
		)
	}
	c.fingerprints(field+".fingerprints", t.Fingerprints)
}

func (c *checker) fingerprints(field string, fingerprints []string) {
	for i, fingerprint := range fingerprints {
		if !fingerprintPattern.MatchString(fingerprint) {
			c.fault(
				item(field, i),
				"is not 64 hexadecimal digits in lower case",
				"Copy it from an inspection of the server.",
			)
		}
	}
}

func (a *CallApproval) check(c *checker, field string) {
	if a.Required != nil && !*a.Required && (a.By != nil || a.When != "") {
		c.fault(field+".required", "is false beside by or when", "Keep one or the other.")
	}
	c.callCondition(field+".when", a.When)
	if a.By == nil {
		return
	}
	c.principals(field+".by", a.By)
	for i, principal := range c.catalog.Principals(a.By) {
		if principal.Kind == ClientItself || principal.Kind == WorkloadItself {
			c.fault(item(field+".by", i), "is not a person", "Name people or a group.")
		}
	}
}

func (c *checker) callCondition(field, text string) {
	if err := c.catalog.conditions[source{text: text, onCall: true}].err; err != nil {
		c.fault(
			field,
			"is not a valid condition: "+wire.Conceal(err.Error()),
			"Write a boolean CEL expression over args, "+condition.Variables+".",
		)
	}
}
