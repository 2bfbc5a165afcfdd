package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// testFile is a file of expected decisions.
type testFile struct {
	Version manifest.JSON `json:"version"`
	Tests   []testCase    `json:"tests"`
}

// testCase asks for a token, unless it names an upstream or a call.
type testCase struct {
	Name string `json:"name"`
	// Receipt is the one that it was saved from.
	Receipt string         `json:"receipt,omitempty"`
	Time    catalog.Moment `json:"time,omitzero"`

	Subject       string   `json:"subject"`
	Email         string   `json:"email,omitempty"`
	FormerEmails  []string `json:"former_emails,omitempty"`
	Groups        []string `json:"groups,omitempty"`
	DenyGroups    []string `json:"deny_groups,omitempty"`
	GroupsUnknown []string `json:"groups_unknown,omitempty"`

	Client string `json:"client,omitempty"`
	// Registration is saved with a client that is a single registration, which apps may cover too.
	Registration wire.Registration `json:"registration,omitzero"`

	Actors  []string `json:"actors,omitempty"`
	Through []string `json:"through,omitempty"`
	Server  string   `json:"server"`
	// Holds is the scope of what the caller presents. An empty list gives nothing.
	Holds  []string `json:"holds,omitzero"`
	Scopes []string `json:"scopes,omitempty"`

	Upstream  string        `json:"upstream,omitempty"`
	Tool      string        `json:"tool,omitempty"`
	Prompt    string        `json:"prompt,omitempty"`
	Resource  string        `json:"resource,omitempty"`
	PageOf    []string      `json:"page_of,omitempty"`
	Event     string        `json:"event,omitempty"`
	Arguments manifest.JSON `json:"arguments,omitempty"`
	Approved  bool          `json:"approved,omitempty"`

	Expect expectation `json:"expect"`
}

type expectation struct {
	Outcome receipt.Outcome `json:"outcome"`
	Reason  wire.Reason     `json:"reason,omitempty"`
	// Scopes is nil for any.
	Scopes []string `json:"scopes,omitempty"`
}

func (e expectation) isMetBy(v Verdict) bool {
	return e.Outcome == v.Outcome && e.Reason == v.Reason &&
		(e.Scopes == nil || !differ(Verdict{Outcome: e.Outcome, Scopes: e.Scopes}, v))
}

var policyReasons = []string{
	string(wire.NotPermitted),
	string(wire.DeniedByRule),
	string(wire.ServerUnknown),
	string(wire.ServerNotApproved),
	string(wire.ClientNotApproved),
	string(wire.ToolNotApproved),
	string(wire.ArgumentsNotPermitted),
	string(wire.ApprovalRequired),
}

// caseReader turns a case into facts, and reports what is wrong with it.
type caseReader struct {
	*testCase
	catalog *catalog.Snapshot
	fault   func(field, problem, hint string)
}

func (r caseReader) facts(now time.Time) *facts {
	if !r.Time.IsZero() {
		now = r.Time.Time()
	}
	f := &facts{Call: r.call(), Question: policy.Question{
		Subject:      r.subject(),
		Client:       r.Client,
		Registration: r.Registration,
		Actors:       r.Actors,
		Through:      r.Through,
		Server:       r.Server,
		Upstream:     r.Upstream,
		Scopes:       r.Scopes,
		Now:          now,
	}}
	r.checkCaller(f.Question.Subject)
	server := r.catalog.Server(r.Server)
	if r.Server == "" {
		r.fault("server", "is required", "Write the server's name.")
	}
	if r.Holds != nil {
		f.Question.Limit = &policy.Limit{Scopes: r.Holds}
	}
	if server != nil && r.Receipt == "" { // A real caller may ask for what does not exist.
		r.checkScopes(server)
	}
	r.checkExpectation(f)
	return f
}

func (r caseReader) subject() policy.Subject {
	subject := policy.Subject{IsPerson: true, GroupsUnknown: r.GroupsUnknown}
	who := r.Subject
	if !strings.Contains(who, ":") && strings.Contains(who, "@") {
		who = "user:" + who
	}
	email := r.Email
	switch principal := r.catalog.Principals([]string{who})[0]; principal.Kind {
	case catalog.ClientItself, catalog.WorkloadItself:
		if r.Email != "" || len(r.FormerEmails)+len(r.Groups)+len(r.DenyGroups)+len(r.GroupsUnknown) > 0 {
			r.fault("subject", "is no person, but has an address or groups", "Remove those.")
		}
		return policy.Subject{ID: who}
	case catalog.PersonByID:
		subject.ID = principal.Value
	case catalog.PersonByEmail:
		email = principal.Value
		if r.Email != "" {
			r.fault("email", "is given by the subject already", "Remove it, or write the subject as user:id:SUB.")
		}
	case catalog.GroupMember:
		subject.Groups = []policy.Group{r.group("subject", strings.TrimPrefix(who, "group:"))}
	case catalog.AnyPerson:
	default:
		r.fault(
			"subject",
			"is missing, or in no known form",
			"Write user:EMAIL, user:id:SUB, user:*, group:NAME, client:ID or workload:NAME.",
		)
	}
	if email != "" {
		subject.Email = r.address("email", email)
		subject.Addresses = []string{subject.Email}
	}
	for i, former := range r.FormerEmails {
		subject.Addresses = append(subject.Addresses, r.address(indexed("former_emails", i), former))
	}
	for i, name := range r.Groups {
		subject.Groups = append(subject.Groups, r.group(indexed("groups", i), name))
	}
	for i, name := range r.DenyGroups {
		subject.DenyGroups = append(subject.DenyGroups, r.group(indexed("deny_groups", i), name))
	}
	for i, name := range r.GroupsUnknown {
		r.checkAmong(indexed("groups_unknown", i), name, r.groupProviders(), "a provider that gives groups")
	}
	return subject
}

func (r caseReader) address(field, text string) string {
	address, ok := catalog.NormalizeEmail(text)
	if !ok {
		r.fault(field, "is not an address", "Write it as ana@example.com.")
	}
	return address
}

func (r caseReader) groupProviders() (names []string) {
	for _, provider := range r.catalog.GroupProviders() {
		names = append(names, provider.Name)
	}
	return names
}

func (r caseReader) group(field, text string) policy.Group {
	providers := r.groupProviders()
	provider, name, qualified := strings.Cut(text, "/")
	switch {
	case qualified && slices.Contains(providers, provider):
		return policy.Group{Provider: provider, Name: name}
	case strings.HasPrefix(text, "group:"):
		r.fault(field, "begins with group:", "Write the name alone.")
	case len(providers) == 1:
		return policy.Group{Provider: providers[0], Name: text}
	case len(providers) == 0:
		r.fault(
			field,
			"is a group, and no identity provider gives groups",
			"Give the manifest that has the provider, with its groups_claim.",
		)
	default:
		r.fault(
			field,
			"does not say whose group it is",
			"Write PROVIDER/NAME, with one of: "+strings.Join(providers, ", ")+".",
		)
	}
	return policy.Group{}
}

func (r caseReader) checkCaller(subject policy.Subject) {
	if own, _ := catalog.ClientOf(subject.ID); !subject.IsPerson && r.Client != "" && r.Client != own {
		const hint = "A client or a workload that acts for itself is its own client. Leave this out."
		r.fault("client", "is not the subject", hint)
	}
	if !r.Registration.IsZero() && (r.Registration.ClientID != r.Client || !policy.MayDescribeItself(r.Client)) {
		r.fault("registration", "is not the client's", "Leave it as it was saved, or remove it.")
	}
	if subject.IsPerson && r.Client == "" && len(r.Actors) > 0 {
		r.fault("client", "is required beside actors", "Name the client that delegated to them.")
	}
	for i, actor := range r.Actors {
		kind := r.catalog.Principals([]string{actor})[0].Kind
		if kind != catalog.ClientItself && kind != catalog.WorkloadItself {
			r.fault(indexed("actors", i), "is in no known form", "Write workload:NAME or client:ID.")
		}
	}
}

func (r caseReader) call() (k *call) {
	for _, named := range []call{
		{Kind: wire.OfTool, Name: r.Tool},
		{Kind: wire.OfPrompt, Name: r.Prompt},
		{Kind: wire.OfResource, Name: r.Resource, PageOf: r.PageOf},
		{Kind: wire.OfEvent, Name: r.Event},
	} {
		if named.Name == "" {
			continue
		}
		if k != nil || r.Upstream != "" {
			r.fault(
				string(named.Kind),
				"is a second thing to ask about",
				"Keep one of upstream, tool, prompt, resource and event in a test.",
			)
		}
		k = &named
		k.Arguments, k.Approved = json.RawMessage(r.Arguments), r.Approved
	}
	switch {
	case r.Tool == "" && r.Arguments != nil:
		r.fault("arguments", "are only for a tool", "Name the tool, or remove them.")
	case r.Tool == "" && r.Approved:
		r.fault("approved", "is only for a tool", "Name the tool, or remove it.")
	case r.Arguments != nil && r.Arguments[0] != '{':
		r.fault("arguments", "must have keys and values", "Write {name: value}.")
	case k != nil && r.Scopes != nil:
		r.fault("scopes", "are not asked for in a call", "For the scopes of the caller's token, write holds.")
	}
	return k
}

// checkScopes keeps a misspelt scope from passing for one that is refused.
func (r caseReader) checkScopes(server *catalog.Server) {
	offered, owner := server.Scopes, "server "+server.Name
	for i, scope := range r.Holds {
		r.checkAmong(indexed("holds", i), scope, offered, "a scope of "+owner)
	}
	if upstream := r.catalog.Upstream(r.Upstream); upstream != nil {
		offered, owner = upstream.Scopes(), "upstream "+upstream.Name
	} else if r.Upstream != "" {
		return
	}
	for i, scope := range r.Scopes {
		r.checkAmong(indexed("scopes", i), scope, offered, "a scope of "+owner)
	}
}

func (r caseReader) checkExpectation(f *facts) {
	switch e := r.Expect; {
	case e.Outcome == receipt.Allow && e.Reason != "":
		r.fault("expect.reason", "is only for a refusal", "Remove it, or expect deny.")
	case e.Scopes != nil && (e.Outcome == receipt.Deny || f.Call != nil || len(e.Scopes) == 0):
		r.fault(
			"expect.scopes",
			"must be those of a token or an exchange that is allowed",
			"Name them, or remove the key.",
		)
	case e.Outcome == receipt.Deny && e.Reason == "":
		r.fault("expect.reason", "is required for a refusal", "Write one of: "+strings.Join(policyReasons, ", ")+".")
	case e.Outcome == receipt.Deny:
		r.checkAmong("expect.reason", string(e.Reason), policyReasons, "a reason that the policy gives")
	case e.Outcome != receipt.Allow:
		r.fault(
			"expect.outcome",
			"must be allow or deny",
			"Write expect: {outcome: allow}, or {outcome: deny, reason: not_permitted}.",
		)
	}
}

func (r caseReader) checkAmong(field, name string, known []string, what string) {
	if !slices.Contains(known, name) {
		r.fault(
			field,
			"is not "+what,
			catalog.Suggest(name, known, "There are: "+cmp.Or(strings.Join(known, ", "), "none")+"."),
		)
	}
}

func indexed(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
