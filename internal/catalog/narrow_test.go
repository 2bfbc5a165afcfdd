package catalog_test

import (
	"strings"
	"testing"

	"github.com/authz/authz/internal/catalog"
)

func TestOnlyWhatIsListedCountsAsNarrowing(t *testing.T) {
	const secret = "0123456789abcdef0123456789abcdef"
	pinA, pinB := `"`+strings.Repeat("a", 64)+`"`, `"`+strings.Repeat("b", 64)+`"`
	stored := `
settings: {unknown_clients: consent, refresh_idle: 2d, receipt_retention: 400d}
admins: [{role: owner, who: ["client:a", "client:b"]}, {role: approver, who: ["client:a", "client:b"]}]
identity_providers: [{name: corp, issuer: "https://idp.example", email_domains: [a.example, b.example]}]
clients:
- {id: a, secret: ` + secret + `,
   grants: [client_credentials, id_jag], previous_secret: old` + secret + `, previous_secret_until: 2030-01-02}
- {id: b, name: Bee, skip_consent: true, redirect_uris: ["https://b.example/1", "https://b.example/2"]}
- {id: plain}
- {id: "https://agent.example/client.json", redirect_uris: ["https://agent.example/cb"]}
workload_issuers: [{name: gh, kind: github}]
workloads:
- {name: one, issuer: gh, match: {/repository_id: "1"}, acts_for: ["user:x@a.example", "user:y@a.example"]}
- {name: two, issuer: gh, match: {/repository_id: "2"}}
- {name: two-main, issuer: gh, match: {/repository_id: "2", /ref: main}}
servers:
- {name: s, url: "https://s.example", approved: true, approved_until: 2031-01-01,
   owners: ["client:a"], scopes: [r, w], token_lifetime: 10m,
   tools: [{name: t, risk: write, scope: w, rate: 60/m, log_args: [id], fingerprints: [` + pinA + `, ` + pinB + `]},
     {name: u, risk: read, scope: r, wording_varies: true}]}
upstreams:
- {name: key, kind: secret, url: "https://key.example", secret: k, access: [{server: s, scopes: {x: r, y: w}}]}
- {name: api, kind: jwt, url: "https://api.example", access: [{server: s, scopes: {p: r, q: w}}]}
webhooks: [{name: chat, url: "https://chat.example", secret: ` + secret + `, events: [tool.changed, review.decided]}]
`
	before := apply(t, catalog.Empty(), stored)
	for _, edit := range []struct {
		old, edited string
		narrows     bool
	}{
		{"consent,", "review,", true},
		{"refresh_idle: 2d", "refresh_idle: 1d", true},
		{"refresh_idle: 2d", "dpop_nonce: true", false}, // The default is longer.
		{"400d", "399d", false},
		{`approver, who: ["client:a", `, "approver, who: [", true},
		{`owner, who: ["client:a", `, "owner, who: [", false},
		{"a.example, b.example", "a.example", false},

		{"client_credentials, id_jag", "id_jag", true},
		{"client_credentials, id_jag", "token_exchange", false},
		{"2030-01-02", "2030-01-01", true},
		{"2030-01-02", "2030-01-03", false},
		{", previous_secret: old" + secret + ", previous_secret_until: 2030-01-02", "", true},
		{"previous_secret: old", "previous_secret: new", false},
		{"a, secret: 0", "a, secret: 1", false},
		{"skip_consent: true", "require_dpop: true", true},
		{"name: Bee", "name: Payroll", false},
		{`"https://b.example/1", `, "", true},
		{`, redirect_uris: ["https://agent.example/cb"]`, "", false},

		{`"user:x@a.example", `, "", true},
		{`/repository_id: "1"`, `/repository_id: "3"`, false},

		{"2031-01-01", "2030-01-01", true},
		{"approved_until: 2031-01-01,", "", false},
		{`owners: ["client:a"]`, "author: Us", true},
		{`owners: ["client:a"]`, `owners: ["client:b"]`, false},
		{"10m", "9m, require_dpop: true", true},
		{"10m", "11m", false},
		{"10m", "10m, client: a", false},
		{"scopes: [r, w]", "scopes: [r, w, more]", false},
		{`s.example", approved: true`, `moved.example", approved: true`, false},
		{`s.example", approved: true`, `moved.example", approved: false`, true},
		{"risk: write", "risk: destructive, when: 'false'", true},
		{"risk: write", "risk: read", false},
		{"scope: w,", "scope: r,", false},
		{"60/m", "1/s", true},
		{"60/m", "100/h", false}, // Its burst is larger.
		{"log_args: [id],", "", false},
		{"log_args: [id],", "log_args: [id], wording_varies: true,", false},
		{", wording_varies: true", "", true},
		{pinA + ", ", "", true},
		{pinA, strings.ReplaceAll(pinA, "a", "c"), false},

		{"p: r, q: w", "p: r", true},
		{"p: r, q: w", "p: r, q: r", false},
		{"x: r, y: w", "x: r", false}, // The key can still do y, and would go to those who hold r alone.
		{"tool.changed, ", "", false},
	} {
		draft, faults := try(before, strings.Replace(stored, edit.old, edit.edited, 1))
		if len(faults) > 0 || len(draft.Changes) != 1 || draft.OnlyNarrows() != edit.narrows {
			t.Errorf(
				"%q to %q: %d changes, %v, want narrowing to be %t",
				edit.old,
				edit.edited,
				len(draft.Changes),
				faults,
				edit.narrows,
			)
		}
	}
	for key, narrows := range map[catalog.Key]bool{
		{Kind: catalog.Clients, Name: "plain"}:                             true,
		{Kind: catalog.Clients, Name: "https://agent.example/client.json"}: false, // People could then consent to it.
		{Kind: catalog.Workloads, Name: "one"}:                             true,
		// Its tokens would pass as those of two.
		{Kind: catalog.Workloads, Name: "two-main"}: false,
		{Kind: catalog.Upstreams, Name: "key"}:      true,
		{Kind: catalog.Admins, Name: "approver"}:    true,
		{Kind: catalog.Providers, Name: "corp"}:     false,
		{Kind: catalog.Webhooks, Name: "chat"}:      false,
		{Kind: catalog.TenantSettings}:              false,
	} {
		draft, faults := before.With(catalog.Edit{Delete: []catalog.Key{key}}, site)
		if len(faults) > 0 || draft.OnlyNarrows() != narrows {
			t.Errorf("removing %s: %v, want narrowing to be %t", key, faults, narrows)
		}
	}
	unknown := (&catalog.Draft{Changes: []catalog.Change{{Key: catalog.Key{Kind: "later"}}}})
	if unknown.OnlyNarrows() {
		t.Error("a kind that is not listed narrows")
	}
}

func TestAnAppNarrowsOnlyIfWhatItLetsGoHasNoOtherWayIn(t *testing.T) {
	const (
		rest  = `redirect_uris: ["http://localhost/a", "http://localhost/b"], grants: [authorization_code]}` + "\n"
		app   = "clients:\n- {id: app, registers_as: {name_prefix: Term}, " + rest
		apart = "- {id: other, registers_as: {name: Editor}, " + rest
	)
	for stored, isAlone := range map[string]bool{
		app:         true,
		app + apart: true,
		app + "- {id: other, registers_as: {name: Termite}, " + rest:  false,
		app + "- {id: other, registers_as: {name_prefix: T}, " + rest: false,
		app + "- {id: dcr_ONE, grants: [authorization_code]}\n":       false,
		app + "settings: {unknown_clients: consent}\n":                false,
	} {
		before := apply(t, catalog.Empty(), stored)
		for _, edit := range []struct {
			old, edited string
			narrows     bool
		}{
			{"name_prefix: Term", "name_prefix: Termi", isAlone},
			{"name_prefix: Term", "name: Term", isAlone},
			{"name_prefix: Term", "name_prefix: Ter", false},
			{"name_prefix: Term", "name: Other", false},
			{"registers_as: {name_prefix: Term},", "", false},
			{`"http://localhost/a", `, "", false}, // It would cover other registrations.
			{"localhost/a", "localhost:8/a", true},
			{"id: app,", "id: app, require_dpop: true,", true},
		} {
			draft, faults := try(before, strings.Replace(stored, edit.old, edit.edited, 1))
			if len(faults) > 0 || draft.OnlyNarrows() != edit.narrows {
				t.Errorf("%q in %s: %v, want narrowing to be %t", edit.edited, stored, faults, edit.narrows)
			}
		}
		removal := catalog.Edit{Delete: []catalog.Key{{Kind: catalog.Clients, Name: "app"}}}
		if draft, faults := before.With(removal, site); len(faults) > 0 || draft.OnlyNarrows() != isAlone {
			t.Errorf("the removal from %s: %v, want narrowing to be %t", stored, faults, isAlone)
		}
	}
}
