package replay_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/policy/replay"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const bothScopes = "tickets.read tickets.write"

// ticketsManifest varies all that decides about the server tickets. Each of choose's first choices allows the most.
func ticketsManifest(choose func(usual string, others ...string) string) string {
	rule := func(name, effect, who, server string) string {
		return fmt.Sprintf(
			`{name: %s, effect: %s, who: [%s], servers: [%s], scopes: [%q]%s}`,
			name,
			effect,
			who,
			server,
			choose("*", server+".read", server+".write"),
			choose("", ", clients: [editor]", ", clients: [ide]"),
		)
	}
	rules := []string{
		rule("support", "allow", choose(`"group:support"`, `"group:sales"`), "tickets"),
		rule("wiki", "allow", choose(`"user:*"`, `"group:sales"`), "wiki"),
		rule("nightly-reads", "allow", choose(`"client:nightly", "workload:helper"`, `"client:nightly"`), "tickets"),
		rule("never", "deny", choose(`"group:sales"`, `"workload:helper"`, `"client:tickets-server"`), "tickets"),
	}
	return fmt.Sprintf(`rules: [%s],
		clients: [
			{id: editor, secret: (stored), grants: [%s], may_delegate_to: [%s]},
			{id: nightly, secret: (stored), grants: [%s], default_server: tickets},
			{id: terminal, grants: [%s]},
			{id: ide, secret: %s, redirect_uris: [%q], grants: [%s]}],
		servers: [
			{name: tickets, url: %q, approved: %s, client: tickets-server, scopes: [tickets.read, tickets.write]},
			{name: wiki, url: %q, approved: %s, client: wiki-server, scopes: [wiki.read, wiki.write]}],
		upstreams: [
			{name: crm, kind: jwt, url: "https://api.example.com/crm", access: [%s]},
			{name: wiki, kind: jwt, server: wiki, access: [{server: tickets, scopes: {wiki.read: %s}}]}]`,
		strings.Join(rules, ", "),
		choose("id_jag, token_exchange", "client_credentials, token_exchange"), choose(`"workload:helper"`, ""),
		choose("client_credentials", "id_jag"),
		choose("device_code, refresh_token", "refresh_token"),
		testbed.Secret("ide"), testbed.IDECallback, choose("authorization_code, refresh_token", "client_credentials"),
		testbed.Tickets, choose("true", "false"), testbed.Wiki, choose("true", "false"),
		choose("{server: tickets, scopes: {crm.read: tickets.read, crm.write: tickets.write}}", ""),
		choose("tickets.read", "tickets.write"))
}

// way is one kind of request, and the same as a policy test asks it.
type way struct {
	name, question string
	// explains says that explain takes the question too.
	explains bool
	ask      func() testbed.Answer
}

// waysFor gets the credentials that the requests need, under a catalog that allows them all.
func waysFor(w *testbed.World, cluster *testbed.Cluster) []way {
	const hers = "subject: ada@example.com, "
	usual := func(usual string, _ ...string) string { return usual }
	w.Admin(http.MethodPost, "/apply", "{version: 1, "+ticketsManifest(usual)+"}").OK()
	token := w.Redeem(w.IDJAG(ada, testbed.Claims{"scope": bothScopes})).Granted().AccessToken
	refresh := w.Browser(ada).Authorize("ide", "scope", bothScopes).Confirmed().Redeem().Granted().RefreshToken
	return []way{
		{"client credentials", "subject: client:nightly", true, func() testbed.Answer {
			return w.ClientCredentials("nightly")
		}},
		{"a workload", "subject: workload:helper", true, func() testbed.Answer {
			return w.Federate(cluster.Token("helper"))
		}},
		{"a refresh", hers + "client: ide", true, func() testbed.Answer {
			answer := w.Refresh("ide", refresh)
			if answer.Status == http.StatusOK {
				refresh = answer.Granted().RefreshToken
			}
			return answer
		}},
		{"a device's sign-in", hers + "client: terminal", true, func() testbed.Answer {
			begun := w.PostAs("terminal", "/device_authorization", "resource", testbed.Tickets, "scope", bothScopes)
			if begun.Status != http.StatusOK {
				return begun
			}
			b, device := w.Browser(ada), testbed.Decode[wire.DeviceAuthorization](begun)
			page := b.Follow(b.Load(device.VerificationURIComplete, nil))
			if page.Status != http.StatusOK {
				return page.Answer
			}
			return b.Submit(page, `name="decision"`, "decision", "allow").Answer
		}},
		{"an exchange", hers + "client: editor, upstream: crm", false, func() testbed.Answer {
			return w.Exchange(token)
		}},
		{"an exchange for our server", hers + "client: editor, upstream: wiki", false, func() testbed.Answer {
			return w.Exchange(token, "resource", testbed.Wiki)
		}},
		{"a delegation", hers + "client: editor, actors: [workload:helper]", false, func() testbed.Answer {
			return w.Delegate("editor", token, "helper")
		}},
	}
}

func TestEveryWayOfAskingIsReplayedTestedAndExplainedAsItIsDecided(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := testbed.New(t).WithSignIn()
			cluster := w.Cluster("helper")
			c := chance{rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // A failure must be repeatable.
			mostlyUsual := func(usual string, others ...string) string {
				return c.pick(usual, usual, usual, usual, usual, c.pick(others...))
			}
			seen := map[string]bool{}
			for range 25 {
				ways := waysFor(w, cluster)
				agreeOnWays(t, w, ways, ticketsManifest(mostlyUsual), ticketsManifest(mostlyUsual), seen)
			}
			assert.Equal(t, "the ways that were both lost and gained in a replay", len(seen), 14)
		})
	}
}

func agreeOnWays(t *testing.T, w *testbed.World, ways []way, first, second string, seen map[string]bool) {
	w.Admin(http.MethodPost, "/apply", "{version: 1, "+first+"}").OK()
	before := make([]receipt.Receipt, len(ways))
	for i, way := range ways {
		before[i] = w.Receipt(way.ask())
	}
	report := replayed(w, "?limit=50", second)
	w.Admin(http.MethodPost, "/apply", "{version: 1, "+second+"}").OK()
	catalog := exported(t, w)
	for i, way := range ways {
		live, what := w.Receipt(way.ask()), way.name+" under "+second
		if before[i].Asked != nil {
			foretold := before[i].Outcome
			isIt := func(c replay.Change) bool { return c.Receipt == before[i].ID }
			if at := slices.IndexFunc(report.Changed, isIt); at >= 0 {
				foretold = report.Changed[at].Would
				seen[way.name+string(foretold)] = true
			}
			assert.Equal(t, "replay of "+what, foretold, live.Outcome)
		}

		question := way.question + ", server: tickets"
		if way.explains {
			explained := testbed.Decode[admin.Explanation](w.Admin(http.MethodPost, "/explain", "{"+question+"}").OK())
			assert.Equal(t, "explanation of "+what, strings.Join(explained.Scopes, " "), strings.Join(live.Scopes, " "))
		}
		if strings.Contains(question, "@") {
			question += ", groups: [support]"
		}
		tested := run(t, catalog, "{version: 1, tests: [{name: a, "+question+", expect: {outcome: allow}}]}")[0].Got
		assert.DeepEqual(t, "test of "+what, tested.Scopes, live.Scopes)
		if live.Reason != "" {
			assert.Equal(t, "reason in the test of "+what, tested.Reason, live.Reason)
		}
	}
}
