package oauth_test

import (
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const nightlyReadsAll = `
version: 1
rules:
  - {name: nightly-all, effect: allow, who: ["client:nightly"], servers: ["*"], scopes: ["*"]}
`

func TestClientCredentialsGiveAnRFC9068Token(t *testing.T) {
	w := testbed.New(t)
	answer := w.ClientCredentials("nightly")
	granted, got := answer.Granted(), w.Issued(answer)
	want := (wire.TokenResponse{
		AccessToken: granted.AccessToken,
		TokenType:   "Bearer",
		ExpiresIn:   600,
		Scope:       "tickets.read",
		Resource:    testbed.Tickets,
	})
	if granted != want {
		t.Errorf("the answer is %+v, want %+v", granted, want)
	}
	if want := (wire.Claims{
		Issuer:   w.Issuer,
		Subject:  "client:nightly",
		Audience: testbed.Tickets,
		ClientID: "nightly",
		Scope:    "tickets.read",
		IssuedAt: w.Clock.Unix(0),
		Expiry:   w.Clock.Unix(10 * time.Minute),
		ID:       got.ID,
		GrantID:  got.GrantID,
		GrantVia: "client_credentials",
	}); got != want {
		t.Errorf("the claims are %+v, want %+v", got, want)
	}
	if next := w.Issued(w.ClientCredentials("nightly")); next.ID == got.ID || next.GrantID == got.GrantID {
		t.Errorf("two tokens share a jti or a grant: %+v and %+v", got, next)
	}
	if cache := answer.Header.Get("Cache-Control"); cache != "no-store" {
		t.Errorf("Cache-Control is %q, want no-store", cache)
	}
}

func askFor(w *testbed.World, resources ...string) testbed.Answer {
	form := testbed.Form("grant_type", wire.GrantClientCredentials)
	form["resource"] = resources
	return w.Post("/token", form, "Authorization", testbed.Basic("nightly", testbed.Secret("nightly")))
}

func TestResourceSpellings(t *testing.T) {
	w := testbed.New(t, nightlyReadsAll)
	for _, test := range []struct {
		name      string
		resources []string
		want      string
	}{
		{"missing", nil, testbed.Tickets},
		{"empty", []string{""}, testbed.Tickets},
		{"a slash on a bare host", []string{testbed.Wiki + "/"}, testbed.Wiki},
		{"upper-case scheme and host", []string{"HTTPS://MCP.Example.COM/tickets"}, testbed.Tickets},
		{"the default port", []string{"https://wiki.example.com:443"}, testbed.Wiki},
		{"twice", []string{testbed.Wiki, testbed.Wiki}, testbed.Wiki},
		{"twice, spelt differently", []string{testbed.Wiki + "/", "", testbed.Wiki}, testbed.Wiki},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			answer := askFor(w, test.resources...)
			resource, audience := answer.Granted().Resource, w.Issued(answer).Audience
			if resource != test.want || audience != test.want {
				t.Errorf("resource is %s and aud is %s, want %s", resource, audience, test.want)
			}
		})
	}
}

func TestRefusedResources(t *testing.T) {
	w := testbed.New(t, nightlyReadsAll)
	for _, test := range []struct {
		name, resource string
		reason         wire.Reason
		says           string
	}{
		{
			"a longer path",
			testbed.Tickets + "/admin",
			wire.ServerUnknown,
			"registered at " + testbed.Tickets + "/admin.",
		},
		{"a longer name", testbed.Tickets + "2", wire.ServerUnknown, "must match whole"},
		{"a shorter path", "https://mcp.example.com", wire.ServerUnknown, "must match whole"},
		{"a slash after a path", testbed.Tickets + "/", wire.ServerUnknown, "final slash"},
		{"a path in another case", "https://mcp.example.com/Tickets", wire.ServerUnknown, "must match whole"},
		{"a longer host", testbed.Wiki + ".other.example", wire.ServerUnknown, "must match whole"},
		{"another scheme", "http://wiki.example.com", wire.ServerUnknown, "must match whole"},
		{"a query", testbed.Tickets + "?a=b", wire.ServerUnknown, "must match whole"},
		{"a fragment", testbed.Tickets + "#a", "", "has a fragment"},
		{"a user name", "https://ana@wiki.example.com", "", "user name"},
		{"a name", "tickets", "", "not an absolute http or https URL"},
		{"a pending server", testbed.Payroll, wire.ServerNotApproved, "payroll"},
		{"an upstream", testbed.CRM, wire.NotPermitted, "crm is an upstream"},
		{"another company's server", testbed.Chat, wire.NotPermitted, "takes tokens from " + testbed.ChatIssuer},
		{"the admin API", w.Issuer + "/admin/api", wire.NotPermitted, "listed under admins"},
	} {
		t.Run(test.name, func(t *testing.T) {
			askFor(w.For(t), test.resource).Refused(wire.InvalidTarget, test.reason, test.says)
		})
	}
	askFor(w, testbed.Tickets, testbed.Wiki).Refused(wire.InvalidTarget, "", "more than one resource")
	w.ClientCredentials("ops").Refused(wire.InvalidTarget, "", "give client ops a default_server")
}

func TestScopesGranted(t *testing.T) {
	w := testbed.New(t, nightlyReadsAll)
	for _, test := range []struct{ name, resource, asked, want string }{
		{"none: the server's default", testbed.Tickets, "", "tickets.read"},
		{"none, and no default: all of the server's", testbed.Wiki, "", "wiki.read wiki.write"},
		{"more than the default", testbed.Tickets, "tickets.write", "tickets.write"},
		{
			"everything advertised anywhere",
			testbed.Tickets,
			"openid offline_access wiki.read tickets.read admin",
			"tickets.read",
		},
		{
			"repeated, with stray spaces",
			testbed.Tickets,
			" tickets.write  tickets.read tickets.write",
			"tickets.read tickets.write",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			answer := w.ClientCredentials("nightly", "resource", test.resource, "scope", test.asked)
			if got := w.Issued(answer).Scope; got != answer.Gives(test.want).Scope {
				t.Errorf("the token's scope is %q, want %q", got, test.want)
			}
		})
	}
}

func TestRefusedScopes(t *testing.T) {
	w := testbed.New(t)
	const noneOfTheServers = "It has: tickets.read tickets.write"
	for _, test := range []struct {
		name, scope string
		reason      wire.Reason
		says        string
	}{
		{"blank", " ", "", "is blank"},
		{"a wildcard", "*", wire.NotPermitted, noneOfTheServers},
		{"a prefix", "tickets", wire.NotPermitted, noneOfTheServers},
		{"another case", "Tickets.Read", wire.NotPermitted, noneOfTheServers},
		{"another server's", "wiki.read", wire.NotPermitted, noneOfTheServers},
		{
			"one that no rule allows",
			"tickets.write",
			wire.NotPermitted,
			"No rule lets client:nightly have tickets.write",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w.For(t).
				ClientCredentials("nightly", "scope", test.scope).Refused(wire.InvalidScope, test.reason, test.says)
		})
	}
	w.ClientCredentials("nightly", "authorization_details", `[{"type":"x"}]`).
		Refused(wire.InvalidAuthorizationDetails, "", "Use scope")
	w.ClientCredentials("ops", "resource", w.Issuer+"/admin/api", "scope", "tickets.read").
		Refused(wire.InvalidScope, wire.NotPermitted, "one scope: admin")
}
