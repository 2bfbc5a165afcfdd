package clients_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

// wantWays asks both ways round how alice reaches tickets.
func wantWays(t *testing.T, w *testbed.World, want []policy.Way) {
	t.Helper()
	var ofAlice, ofTickets []policy.Way
	reach := testbed.Decode[admin.Reach](w.Admin(http.MethodGet, "/reach?subject=user:alice@example.com&q=tickets", ""))
	for _, item := range reach.Items {
		ofAlice = item.Ways
	}
	page := testbed.Decode[admin.Page[admin.Reacher]](w.Admin(http.MethodGet, "/servers/tickets/reach?q=alice", ""))
	for _, item := range page.Items {
		ofTickets = item.Ways
	}
	assert.DeepEqual(t, "what she reaches", ofAlice, want)
	assert.DeepEqual(t, "who reaches it", ofTickets, want)
}

func TestReachNamesEveryClientThatAnAppsDenyRuleCovers(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.WithSignIn()
		covered := list(w, install(w, "Termite"), interactive)
		signIn(w, list(w, install(w, "Editor"), interactive))
		list(w, "app:any", anyTerm)
		list(w, "app:terminal", terminal)
		w.Put("/rules/no", `{clients: ["app:any"], `+denyAll+`}`)
		wantWays(t, w, []policy.Way{
			{Scopes: []string{"tickets.read", "tickets.write"}},
			{Clients: []string{"app:any", "app:terminal", covered}, Scopes: []string{}},
		})
	})
}

func TestReachGivesNothingThroughARegistrationWhoseAppIsStopped(t *testing.T) {
	for name, stop := range map[string]func(*testbed.World){
		"by a rule": func(w *testbed.World) { w.Put("/rules/no", `{clients: ["app:any"], `+denyAll+`}`) },
		"by a condition": func(w *testbed.World) {
			w.Put("/rules/no", `{when: 'client.id == "app:any"', `+denyAll+`}`)
		},
		"by a suspension": func(w *testbed.World) { suspend(w, "app:any") },
	} {
		t.Run(name, func(t *testing.T) {
			w := testbed.New(t).WithSignIn()
			id := list(w, install(w, "Terminal"), interactive)
			const only = `{effect: allow, who: ["group:support"], clients: [%q], servers: [tickets], scopes: ["*"]}`
			w.Put("/rules/support", fmt.Sprintf(only, id))
			list(w, "app:any", anyTerm)
			b := w.Browser(alice)
			b.Open("/me").Is(http.StatusOK, testbed.Tickets)
			wantWays(t, w, []policy.Way{{Clients: []string{id}, Scopes: []string{"tickets.read", "tickets.write"}}})

			stop(w)
			wantWays(t, w, nil)
			assert.Lacks(t, b.Open("/me").OK().Body, testbed.Tickets)
		})
	}
}
