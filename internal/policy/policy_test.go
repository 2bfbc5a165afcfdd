package policy_test

import (
	"strings"
	"testing"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/policy"
)

const (
	company = `version: 1
clients: [
  {id: editor, grants: [authorization_code], redirect_uris: ["https://e.example"]},
  {id: nightly, grants: [authorization_code], redirect_uris: ["https://n.example"]}]
servers:
- {name: tickets, url: "https://t.example", approved: true, scopes: [read, write, purge], default_scopes: [read]}
- {name: wiki, url: "https://w.example", approved: true, scopes: [read, write]}
- {name: pending, url: "https://p.example", scopes: [read]}
upstreams:
- name: crm
  kind: jwt
  url: "https://c.example"
  access: [{server: tickets, scopes: {crm.read: read, crm.list: read, crm.write: write}}]
identity_providers:
- {name: corp, issuer: "https://corp.example", groups_claim: groups}
`
	partner = "- {name: partner, issuer: \"https://partner.example\", groups_claim: groups}\n"

	// usual gives each rule the fields that it leaves out.
	usual    = `<<: {who: ["user:*"], servers: ["*"], scopes: ["*"]}`
	allowAll = "name: all, effect: allow"
)

var site = catalog.Site{Root: "https://authz.example"}

func build(t *testing.T, text string, ruleFields ...string) *catalog.Snapshot {
	t.Helper()
	lines := []string{text + "rules:"}
	for _, fields := range ruleFields {
		lines = append(lines, "- {"+fields+", "+usual+"}")
	}
	document := manifest.Read("", []byte(strings.Join(lines, "\n")), nil)
	draft, faults := catalog.Empty().With(catalog.Edit{Put: document.Objects}, site)
	if err := manifest.Refusal(faults, document); err != nil {
		t.Fatal(err)
	}
	return draft.Next
}

// person is alice, in groups written PROVIDER/NAME. PROVIDER/? means that they are not known there.
func person(groups ...string) policy.Subject {
	alice := policy.Subject{
		ID:        "p1",
		IsPerson:  true,
		Email:     "alice@example.com",
		Addresses: []string{"alice@example.com", "maiden@example.com"},
	}
	for _, group := range groups {
		if provider, name, _ := strings.Cut(group, "/"); name == "?" {
			alice.GroupsUnknown = append(alice.GroupsUnknown, provider)
		} else {
			alice.Groups = append(alice.Groups, policy.Group{Provider: provider, Name: name})
		}
	}
	return alice
}

func limit(scopes ...string) *policy.Limit { return &policy.Limit{Scopes: scopes} }

// outcome is the scopes granted, or the reason.
func outcome(d policy.Decision) string { return strings.Join(d.Scopes, " ") + string(d.Reason) }

func TestScopeSelection(t *testing.T) {
	c := build(t, company, allowAll)
	for name, test := range map[string]struct {
		server, asked string
		limit         *policy.Limit
		want          string
	}{
		"those asked for":         {"tickets", "write read write", nil, "read write"},
		"else the assertion's":    {"tickets", "", limit("write"), "write"},
		"else the default":        {"tickets", "", nil, "read"},
		"else all":                {"wiki", "", nil, "read write"},
		"less those it lacks":     {"wiki", "read purge", nil, "read"},
		"never past the limit":    {"tickets", "read write", limit("write", "purge"), "write"},
		"an empty limit":          {"tickets", "read", limit(), "not_permitted"},
		"no default for a typo":   {"tickets", "READ", nil, "not_permitted"},
		"a star is not a request": {"tickets", "*", nil, "not_permitted"},
		"a pending server":        {"pending", "", nil, "server_not_approved"},
		"an unknown server":       {"*", "", nil, "server_unknown"},
	} {
		d := policy.DecideServer(
			c,
			policy.Question{
				Subject: person(),
				Server:  test.server,
				Scopes:  strings.Fields(test.asked),
				Limit:   test.limit,
			},
		)
		if got := outcome(d); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestADecisionNamesItsRules(t *testing.T) {
	c := build(t, company,
		"name: readers, effect: allow, scopes: [read]",
		"name: writers, effect: allow, scopes: [write], servers: [tickets]",
		"name: freeze, effect: deny, scopes: [write]",
		"name: no-purge, effect: deny, scopes: [purge]",
		"name: wiki-only, effect: allow, servers: [wiki]",
		"name: broken, effect: allow, scopes: [purge], when: 1 / 0 == 1",
	)
	for asked, want := range map[string][4]string{ // The outcome, Rules, DeniedBy and Failed.
		"read":       {"read", "readers", "", ""},
		"read write": {"read", "freeze readers writers", "freeze", ""},
		"write":      {"denied_by_rule", "freeze writers", "freeze", ""},
		"purge":      {"not_permitted", "", "", "broken"},
	} {
		d := policy.DecideServer(
			c,
			policy.Question{Subject: person(), Server: "tickets", Scopes: strings.Fields(asked)},
		)
		got := [4]string{
			outcome(d),
			strings.Join(d.Rules, " "),
			strings.Join(d.DeniedBy, " "),
			strings.Join(d.Failed, " "),
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", asked, got, want)
		}
	}
}

func TestWhomARuleReaches(t *testing.T) {
	// What is in doubt is denied by a deny rule, and not allowed by an allow rule.
	type reach struct{ allows, denies bool }
	yes, no, doubt := reach{true, true}, reach{false, false}, reach{false, true}
	nightly := policy.Subject{ID: "client:nightly"}

	for name, test := range map[string]struct {
		providers, fields string
		subject           policy.Subject
		actors            []string
		want              reach
	}{
		"an address":            {fields: `who: ["user:Alice@EXAMPLE.com"]`, subject: person(), want: yes},
		"a former address":      {fields: `who: ["user:maiden@example.com"]`, subject: person(), want: yes},
		"another's address":     {fields: `who: ["user:bob@example.com"]`, subject: person(), want: no},
		"an ID":                 {fields: `who: ["user:id:p1"]`, subject: person(), want: yes},
		"a client itself":       {fields: `who: ["client:nightly"]`, subject: nightly, want: yes},
		"a client is no person": {fields: `who: ["user:*", "user:id:client:nightly"]`, subject: nightly, want: no},
		"a person is no client": {fields: `who: ["client:editor"]`, subject: person(), want: no},
		"the client used":       {fields: `clients: [editor]`, subject: person(), want: yes},
		"another client":        {fields: `clients: [nightly]`, subject: person(), want: no},
		"an earlier actor": {
			fields:  `who: ["client:nightly"]`,
			subject: person(),
			actors:  []string{"client:editor", "client:nightly"},
			want:    doubt,
		},
		"a group":        {fields: `who: ["group:a"]`, subject: person("corp/a"), want: yes},
		"a group's case": {fields: `who: ["group:a"]`, subject: person("corp/A"), want: no},
		"a group's path": {fields: `who: ["group:/a/b"]`, subject: person("corp//a/b"), want: yes},
		"unknown groups": {fields: `who: ["group:a"]`, subject: person("corp/?"), want: doubt},
		"a true condition": {
			fields:  `when: '"a" in subject.groups && client.id == "editor"'`,
			subject: person("corp/a"),
			want:    yes,
		},
		"a false condition":   {fields: `when: subject.kind == "client"`, subject: person(), want: no},
		"a failing condition": {fields: `when: int(subject.email) > 0`, subject: person(), want: doubt},
		"failing for someone else": {
			fields:  `who: ["group:a"], when: int(subject.email) > 0`,
			subject: person(),
			want:    no,
		},
		"a condition on unknowns": {fields: `when: '!("a" in subject.groups)'`, subject: person("corp/?"), want: doubt},
		"a provider named early":  {fields: `when: '"corp/a" in subject.groups'`, subject: person("corp/a"), want: yes},

		"one provider's group":      {partner, `who: ["group:corp/a"]`, person("corp/a", "partner/?"), nil, yes},
		"the other's namesake":      {partner, `who: ["group:corp/a"]`, person("partner/a", "partner/corp/a"), nil, no},
		"unknown at the other":      {partner, `who: ["group:corp/a"]`, person("partner/?"), nil, no},
		"a qualified condition":     {partner, `when: '"corp/a" in subject.groups'`, person("corp/a"), nil, yes},
		"a namesake in a condition": {partner, `when: '"corp/a" in subject.groups'`, person("partner/a"), nil, no},
		"a lookalike in a condition": {
			partner,
			`when: '"corp/a" in subject.groups'`,
			person("partner/corp/a"),
			nil,
			doubt,
		},
		"a bare name in a condition": {partner, `when: '"a" in subject.groups'`, person("partner/a"), nil, doubt},
		"a bare name negated":        {partner, `when: '!("a" in subject.groups)'`, person("corp/a"), nil, doubt},
	} {
		q := policy.Question{Subject: test.subject, Actors: test.actors, Client: "editor", Server: "tickets"}
		allowing := build(t, company+test.providers, "name: r, effect: allow, "+test.fields)
		denying := build(
			t,
			company+test.providers,
			"name: r, effect: deny, "+test.fields,
			allowAll+`, who: ["user:*", "client:nightly"]`,
		)
		got := (reach{policy.DecideServer(allowing, q).Allowed(), !policy.DecideServer(denying, q).Allowed()})
		if got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestUpstreamScopesNeedBacking(t *testing.T) {
	c := build(t, company, allowAll, `name: temps, effect: deny, who: ["group:temps"], scopes: [write]`)
	both := limit("read", "write")
	for name, test := range map[string]struct {
		subject       policy.Subject
		server, asked string
		held          *policy.Limit
		want          string
	}{
		"all that is backed":  {person(), "tickets", "", limit("read"), "crm.list crm.read"},
		"those asked for":     {person(), "tickets", "crm.read crm.write crm.other", both, "crm.read crm.write"},
		"not backed":          {person(), "tickets", "crm.write", limit("read"), "not_permitted"},
		"the server's scope":  {person(), "tickets", "read", both, "not_permitted"},
		"no token":            {person(), "tickets", "", nil, "not_permitted"},
		"no access":           {person(), "wiki", "", both, "not_permitted"},
		"partly denied since": {person("corp/temps"), "tickets", "", both, "crm.list crm.read"},
		"wholly denied since": {person("corp/temps"), "tickets", "crm.write", both, "denied_by_rule"},
	} {
		q := policy.Question{
			Subject: test.subject,
			Server:  test.server,
			Scopes:  strings.Fields(test.asked),
			Limit:   test.held,
		}
		if got := outcome(policy.DecideUpstream(c, c.UpstreamsAt("https://c.example")[0], q)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestRoleIsTheHighestThatIsCertain(t *testing.T) {
	c := build(t, company+`admins:
- {role: owner, who: ["group:it"]}
- {role: approver, who: ["group:security", "client:nightly"]}
- {role: auditor, who: ["user:*"]}
`, allowAll+`, who: ["client:editor"]`)
	for _, test := range []struct {
		subject policy.Subject
		want    catalog.Role
	}{
		{person("corp/security", "corp/it"), catalog.Owner},
		{person("corp/security"), catalog.Approver},
		{person("corp/?"), catalog.Auditor},
		{policy.ClientSubject(c.Client("nightly")), catalog.Approver},
		{policy.ClientSubject(c.Client("editor")), ""},
	} {
		if got := policy.Role(c, test.subject); got != test.want {
			t.Errorf("%+v: got %q, want %q", test.subject, got, test.want)
		}
	}
}
