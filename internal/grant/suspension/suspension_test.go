package suspension_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func order(target string) string { return fmt.Sprintf(`{"target": %q, "reason": "drill"}`, target) }

func suspend(w *testbed.World, target string) (lift func()) {
	made := testbed.Decode[suspension.Suspension](w.Admin(http.MethodPost, "/suspensions", order(target)))
	return func() { w.Admin(http.MethodDelete, "/suspensions/"+made.ID, "").OK() }
}

func TestNoWaySucceedsAfterASuspensionAndLiftingItRevivesNothing(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		c, other := newCompany(w), w.Replica()
		for _, way := range allWays() {
			for _, target := range slices.Concat(way.made, way.present, of(bystander)) {
				use := way.prepare(c)
				works(other.Introspect(c.token())) // The other replica now has all in its caches.
				w.Clock.Advance(time.Second)
				lift := suspend(w, target)
				if worked := use(other); worked != (target == bystander) {
					t.Errorf("%s, with %s suspended: it works is %v", way.name, target, worked)
				}
				lift()
				if target == bystander {
					continue
				}
				if worked := use(other); worked == slices.Contains(way.made, target) {
					t.Errorf("%s, once %s is no longer suspended: it works is %v", way.name, target, worked)
				}
			}
		}
	})
}

func TestRequestsThatRaceASuspensionLeaveNothingAlive(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		c, other := newCompany(w), w.Replica()
		for _, target := range of(person, ide, tickets) {
			var acknowledged atomic.Bool
			var racing, warm sync.WaitGroup
			last := make([]wire.TokenResponse, 4)
			for i := range last {
				last[i] = c.Browser(ada).Authorize("ide").Redeem().Granted()
				warm.Add(1)
				racing.Go(func() { refreshUntilRefused(t, other, &last[i], &acknowledged, sync.OnceFunc(warm.Done)) })
			}
			warm.Wait()
			lift := suspend(w, target)
			acknowledged.Store(true)
			racing.Wait()
			lift()
			for _, granted := range last {
				other.Introspect(granted.AccessToken).Inactive()
				other.Refresh("ide", granted.RefreshToken).Refused(wire.InvalidGrant, "")
			}
		}
	})
}

func refreshUntilRefused(
	t *testing.T,
	w *testbed.World,
	last *wire.TokenResponse,
	acknowledged *atomic.Bool,
	began func(),
) {
	defer began()
	for ; ; began() {
		tooLate := acknowledged.Load()
		answer := w.Refresh("ide", last.RefreshToken)
		if !works(answer) {
			return
		} else if tooLate {
			t.Error("a refresh succeeded after the acknowledgement")
			return
		}
		*last = answer.Granted()
	}
}

func TestASuspensionFollowsItsTarget(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	refused := func(a testbed.Answer) { t.Helper(); a.Refused(wire.AccessDenied, wire.Suspended) }
	renamed := testbed.Claims{"email": "ada.king@example.com"}

	lift := suspend(w, " Ada@Example.com") // She has not been seen yet.
	refused(w.Redeem(w.IDJAG(ada)))
	refused(w.Redeem(w.IDJAG(ada, renamed)))
	w.Admin(http.MethodPost, "/explain", `{subject: "user:ada.king@example.com", client: editor, server: tickets}`).
		Is(http.StatusOK, `"reason":"suspended"`)
	lift()
	w.Redeem(w.IDJAG(ada, renamed)).Granted()

	lift = suspend(w, person) // By her former address.
	refused(w.Redeem(w.IDJAG(ada, testbed.Claims{"email": "countess@example.com"})))
	lift()

	suspend(w, wiki)
	w.Put("/rules/support", `{effect: allow, who: ["group:support"], servers: ["*"], scopes: ["*"]}`)
	for _, server := range []struct{ name, url string }{
		{"pages", testbed.Wiki},
		{"wiki", "https://moved.example.com"},
	} {
		w.Admin(http.MethodDelete, "/servers/wiki", "")
		w.Put("/servers/"+server.name, fmt.Sprintf(`{url: %q, approved: true, scopes: [wiki.read]}`, server.url))
		refused(w.Redeem(w.IDJAG(ada, testbed.Claims{"resource": server.url, "scope": "wiki.read"})))
	}
}

func TestWhoMaySuspendAndLift(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	w.Cluster("a")
	post := func(as, body string) testbed.Answer { return w.AdminAs(as, http.MethodPost, "/suspensions", body) }
	for _, target := range of(person, agent, "client:ops", "client:auditor") {
		post("approver", order(target)).Is(http.StatusForbidden, "owner")
		w.AdminAs("approver", http.MethodPost, "/grants/end", order(target)).Is(http.StatusForbidden, "owner")
	}
	post("auditor", order(tickets)).Is(http.StatusForbidden)
	post("ops", order("client:ops")).Is(http.StatusConflict, "yourself")
	for _, target := range of(
		"", "tickets", "server:ticket", "client:nobody", "workload:b",
		"user:ada@example.org", "user:id:nobody", "user:*", "group:support",
	) {
		post("ops", order(target)).Is(http.StatusUnprocessableEntity, `"target"`)
	}
	post("ops", `{"target": "server:tickets", "reason": " "}`).Is(http.StatusUnprocessableEntity, `"reason"`)
	w.Admin(http.MethodGet, "/suspensions", "").Is(http.StatusOK, `"items":[]`)

	answer := post("approver", order(tickets))
	first := testbed.Decode[suspension.Suspension](answer)
	receipt := w.Receipt(answer)
	if receipt.ID != first.ID || receipt.Target != tickets || receipt.Description != "drill" ||
		receipt.Subject != "client:approver" {
		t.Errorf("got %+v", receipt)
	}
	if again := testbed.Decode[suspension.Suspension](post("ops", order(tickets))); again.ID != first.ID {
		t.Errorf("a second suspension was made: %+v", again)
	}
	w.AdminAs("approver", http.MethodDelete, "/suspensions/"+first.ID, "").Is(http.StatusForbidden, "owner")
	w.Admin(http.MethodDelete, "/suspensions/"+first.ID, "").OK()
	w.Admin(http.MethodDelete, "/suspensions/"+first.ID, "").Is(http.StatusNotFound)
}

func TestASuspensionStaysInItsTenantAndIsAnnounced(t *testing.T) {
	t.Parallel()
	w := testbed.New(t, testbed.Company("other"))
	w.Put(
		"/webhooks/chat",
		`{url: "https://chat.example/hook", secret: `+
			testbed.Secret("chat")+`, events: [suspension.created, suspension.lifted]}`,
	)
	lift := suspend(w, nightly)
	w.ClientCredentials("nightly").Refused(wire.InvalidScope, wire.Suspended, nightly)
	w.Tenant("other").ClientCredentials("nightly").Granted()
	lift()
	w.Admin(http.MethodGet, "/webhooks/chat/status", "").Is(http.StatusOK, `"waiting":2`)
}

func TestAReleasedAddressPassesToItsNextHolder(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other, newcomer := w.Replica(), testbed.Claims{"sub": "another-ada"}
		emailOf := func(token string) string { return w.Claims(wire.TypAccessToken, token).Email }
		release := func(target string) testbed.Answer {
			return w.Admin(http.MethodPost, "/addresses/release", order(target))
		}

		release(person).Is(http.StatusUnprocessableEntity, "no address that someone holds")
		lift := suspend(w, person)
		other.Redeem(w.IDJAG(ada)).Refused(wire.AccessDenied, wire.Suspended)
		release(person).Is(http.StatusConflict, "would pass to the next holder")
		lift()
		former := other.Redeem(w.IDJAG(ada)).Granted().AccessToken
		if got := emailOf(other.Redeem(w.IDJAG(ada, newcomer)).Granted().AccessToken); got != "" {
			t.Errorf("before the release, the newcomer is %q", got)
		}
		release(tickets).Is(http.StatusUnprocessableEntity, "no address")
		w.AdminAs("approver", http.MethodPost, "/addresses/release", order(person)).Is(http.StatusForbidden, "owner")
		release(person).OK()
		other.Introspect(former).Inactive()

		w.Clock.Advance(time.Second)
		if got := emailOf(other.Redeem(w.IDJAG(ada, newcomer)).Granted().AccessToken); got != "ada@example.com" {
			t.Errorf("after the release, the newcomer is %q", got)
		}
		if got := emailOf(other.Redeem(w.IDJAG(ada)).Granted().AccessToken); got != "" {
			t.Errorf("the former holder is still %q", got)
		}
	})
}

func TestAnAddressThatOnlySCIMKnowsFindsItsPerson(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		user := w.WithSCIM("").Push("/Users", `{"userName": "ada@example.com", "externalId": "ada"}`)
		w.ProvisionGroup("support", user)
		token := w.AccessTokenFor(ada)
		w.Patch("/Users/"+user, `{"op": "replace", "path": "userName", "value": "Ada.King@example.com"}`).OK()
		w.Admin(http.MethodPost, "/grants/end", order("ada.king@example.com")).OK()
		w.Introspect(token).Inactive()

		lift := suspend(w, "ada.king@example.com")
		w.Redeem(w.IDJAG(ada)).Refused(wire.AccessDenied, wire.Suspended)
		all := testbed.Decode[struct{ Items []suspension.Suspension }](
			w.Admin(http.MethodGet, "/suspensions", ""),
		).Items
		if all[0].Unmatched {
			t.Errorf("got %+v", all)
		}
		lift()
		w.Admin(http.MethodPost, "/addresses/release", order("ada.king@example.com")).
			Is(http.StatusUnprocessableEntity, "no address that someone holds")

		w.ProvisionGroup(
			"leads",
			w.Push(
				"/Users",
				`{"userName": "new", "externalId": "another-ada", "emails": [{"value": "ada@example.com"}]}`,
			),
		)
		w.Redeem(w.IDJAG(ada, testbed.Claims{"sub": "another-ada"}))
		for _, path := range of("/suspensions", "/grants/end") {
			w.Admin(http.MethodPost, path, order(person)).Is(
				http.StatusUnprocessableEntity,
				"several people",
				"user:id:"+w.Claims(wire.TypAccessToken, token).Subject,
			)
		}

		w.Admin(http.MethodPost, "/grants/end", order("nobody@example.com")).
			Is(http.StatusUnprocessableEntity, "no grants to end")
		made := testbed.Decode[suspension.Suspension](
			w.Admin(http.MethodPost, "/suspensions", order("nobody@example.com")),
		)
		if !made.Unmatched {
			t.Errorf("got %+v", made)
		}
	})
}

func TestNoManifestTakesAClientFromUnderASuspendedPattern(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	const pattern, id = "https://vendor.example/*", "https://vendor.example/agent"
	secret := testbed.Secret("vendor")
	w.Put("/clients/"+url.PathEscape(id), `{secret: `+secret+`, grants: [client_credentials]}`)
	w.Put("/rules/vendor", `{effect: allow, who: ["client:`+id+`"], servers: [tickets], scopes: ["*"]}`)
	ask := func() testbed.Answer {
		return w.Post(
			"/token",
			testbed.Form(
				"grant_type",
				"client_credentials",
				"client_id",
				id,
				"client_secret",
				secret,
				"resource",
				testbed.Tickets,
			),
		)
	}
	token := ask().Granted().AccessToken

	lift := suspend(w, "client:"+pattern)
	ask().Refused(wire.InvalidScope, wire.Suspended)
	suspend(w, "client:"+id)() // Its own suspension is another, and lifting that leaves the pattern's.
	ask().Refused(wire.InvalidScope, wire.Suspended)
	lift()
	w.Introspect(token).Inactive()

	token = ask().Granted().AccessToken
	w.Admin(http.MethodPost, "/grants/end", order("client:"+pattern+"/deeper")).OK()
	w.Introspect(token).Active()
	w.Admin(http.MethodPost, "/grants/end", order("client:"+pattern)).OK()
	w.Introspect(token).Inactive()

	w.Put("/admins/auditor", `{who: ["client:`+id+`"]}`)
	w.AdminAs("approver", http.MethodPost, "/suspensions", order("client:"+pattern)).Is(http.StatusForbidden, "owner")
}
