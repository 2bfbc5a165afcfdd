package scim_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/identity/scim"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func vaulted(t *testing.T, w *testbed.World) (count int64) {
	t.Helper()
	if err := w.Database().Read(t.Context()).Table("credentials").Count(&count).Error; err != nil {
		t.Fatal(err)
	}
	return count
}

func TestDeactivationAndDeletionEndEverythingForGood(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other, files := w.WithSCIM("").Replica(), w.Accounts("files", catalog.GitHubAccounts)
		group := "/Groups/" + w.ProvisionGroup("support", w.Provision("stays"))
		files.Connect(w.Browser(testbed.Person("stays")))

		for _, name := range []string{"deactivated", "deleted"} {
			id, browser := w.Provision(name), w.Browser(testbed.Person(name))
			w.Patch(group, members("add", id)).OK()
			files.Connect(browser)
			tokens := browser.Authorize("ide").Confirmed().Redeem().Granted()
			code, assertion := browser.Authorize("ide").Confirmed(), w.IDJAG(browser.Person)
			other.Introspect(tokens.AccessToken).Active()
			w.Clock.Advance(time.Second)

			var ended testbed.Answer
			if name == "deleted" {
				ended = w.SCIM(http.MethodDelete, "/Users/"+id, "").Is(http.StatusNoContent)
				w.SCIM(http.MethodGet, "/Users/"+id, "").Is(http.StatusNotFound)
			} else {
				ended = w.Patch("/Users/"+id, deactivate).OK()
				w.SCIM(http.MethodPut, "/Users/"+id, `{"userName": "deactivated@example.com"}`).
					Is(http.StatusOK, `"active":false`)
			}
			receipt := w.Receipt(ended)
			if !slices.Equal(receipt.SCIM.People, []string{w.Claims(wire.TypAccessToken, tokens.AccessToken).Subject}) {
				t.Errorf("%s: the receipt has %+v", name, receipt.SCIM)
			}
			other.Introspect(tokens.AccessToken).Inactive()
			asks(other, name, "support").Refused(wire.AccessDenied, wire.Suspended)
			other.RequestIDJAG(w.IDToken(browser.Person)).Is(http.StatusBadRequest, `"suspended"`)
			other.Exchange(tokens.AccessToken).Is(http.StatusBadRequest)
			w.Admin(
				http.MethodPost,
				"/explain",
				`{"subject": "user:`+name+`@example.com", "client": "editor", "server": "tickets"}`,
			).Is(http.StatusOK, `"reason":"suspended"`)
			browser.Open("/me").Is(http.StatusForbidden, "deactivated")
			if left := vaulted(t, w); left != 1 {
				t.Errorf("%s: the vault has %d entries, want only that of the person who stays", name, left)
			}

			if name == "deleted" {
				w.Patch(group, members("add", w.Provision(name))).OK()
			} else {
				w.Patch("/Users/"+id, reactivate).OK()
			}
			asks(other, name).Gives(both)
			other.Introspect(tokens.AccessToken).Inactive()
			other.Refresh("ide", tokens.RefreshToken).Is(http.StatusBadRequest, "invalid_grant")
			code.RedeemAt(other).Is(http.StatusBadRequest, "invalid_grant")
			other.Redeem(assertion).Is(http.StatusBadRequest, "access was ended")
			files.Exchange(browser.Person).ConnectionLink()
		}
		files.Exchange(testbed.Person("stays")).Granted()
	})
}

func TestAConnectionUnderWayIsNotKeptAfterADeactivation(t *testing.T) {
	w := testbed.New(t).WithSCIM("")
	ana := w.Provision("ana")
	files := w.Accounts("files", catalog.GitHubAccounts)
	browser := w.Browser(testbed.Person("ana"))
	w.ProvisionGroup("support", ana)
	callback := files.Begin(browser, files.Exchange(browser.Person).ConnectionLink())
	files.Adopt(testbed.AccountHabits{Before: func(http.ResponseWriter, *http.Request) bool {
		w.Patch("/Users/"+ana, deactivate)
		return false
	}})
	browser.Load(callback, nil)
	if redeemed, kept := files.Heard().Redemptions, vaulted(t, w); redeemed != 1 || kept != 0 {
		t.Errorf("%d codes were redeemed, and %d connections kept", redeemed, kept)
	}
}

func TestAConnectionWaitsForADeactivationThatHasNotCommitted(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		db := w.Database()
		if db.Dialect() != store.Postgres {
			t.Skip("SQLite has one writer at a time")
		}
		ana := w.WithSCIM("").Provision("ana")
		files := w.Accounts("files", catalog.GitHubAccounts)
		browser := w.Browser(testbed.Person("ana"))
		w.ProvisionGroup("support", ana)
		callback := files.Begin(browser, files.Exchange(browser.Person).ConnectionLink())

		var connection sync.WaitGroup
		var answered atomic.Bool
		// This is a deactivation that has emptied the vault, and commits once the connection is over or waits for it.
		err := db.Write(t.Context(), func(tx *gorm.DB) error {
			err := errors.Join(
				tx.Exec("UPDATE scim_users SET active = false").Error,
				directory.Supersede(tx, "default", ana),
			)
			connection.Go(func() {
				defer answered.Store(true)
				browser.Load(callback, nil)
			})
			const blocks = "SELECT EXISTS (SELECT 1 FROM pg_locks " +
				"WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))"
			var waits bool
			assert.Eventually(t, "the connection to wait or to end", func() bool {
				if err == nil {
					err = tx.Raw(blocks).Scan(&waits).Error
				}
				return err != nil || waits || answered.Load()
			})
			return err
		})
		connection.Wait()
		if redeemed, kept := files.Heard().Redemptions, vaulted(t, w); err != nil || redeemed != 1 || kept != 0 {
			t.Errorf("%d codes were redeemed, and %d connections kept: %v", redeemed, kept, err)
		}
	})
}

func TestWebhooksTellOfDeactivationAndReactivation(t *testing.T) {
	t.Parallel()
	w := testbed.New(t).WithSCIM("")
	heard := make(chan string, 10)
	w.Site.Serve(w.Site.URL+"/hook", func(_ http.ResponseWriter, r *http.Request) {
		var event struct {
			Type string
			Data struct{ Target string }
		}
		_ = json.NewDecoder(r.Body).Decode(&event)
		heard <- event.Type + " " + event.Data.Target
	})
	w.Put(
		"/webhooks/chat",
		fmt.Sprintf(
			"{url: %s/hook, secret: %s, events: [suspension.created, suspension.lifted]}",
			w.Site.URL,
			testbed.Secret("chat"),
		),
	)
	asks(w, "ana", "support").Granted()
	ana := "/Users/" + w.Provision("ana")
	w.Patch(ana, deactivate).OK()
	w.Patch(ana, deactivate).OK()
	w.Patch(ana, reactivate).OK()
	w.SCIM(http.MethodDelete, "/Users/"+w.Provision("bo"), "").OK()

	want := []string{
		"suspension.created user:ana@example.com",
		"suspension.created user:bo@example.com",
		"suspension.lifted user:ana@example.com",
	}
	var got []string
	for range want {
		select {
		case event := <-heard:
			got = append(got, event)
		case <-time.After(time.Minute):
			t.Fatalf("only %q came", got)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachLinkFindsItsPerson(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		for link, user := range map[catalog.Link]string{
			catalog.LinkExternalID: `{"userName": "%s", "externalId": "id-of-%[1]s"}`,
			catalog.LinkUserName:   `{"userName": "%s@EXAMPLE.com", "externalId": "%[1]s"}`,
			catalog.LinkEmail: `{"userName": "%s", ` +
				`"emails": [{"value": "x@home.example"}, {"value": "%[1]s@example.com", "primary": true}]}`,
		} {
			name := map[catalog.Link]string{
				catalog.LinkExternalID: "ana",
				catalog.LinkUserName:   "bo",
				catalog.LinkEmail:      "cy",
			}[link]
			id := w.WithSCIM(link).Push("/Users", fmt.Sprintf(user, name))
			unmatched := func() bool {
				listed := testbed.Decode[struct{ Items []scim.User }](
					w.Admin(http.MethodGet, "/identity_providers/corp/scim/unmatched?q="+name, ""),
				)
				return slices.ContainsFunc(listed.Items, func(u scim.User) bool { return u.ID == id })
			}
			before := unmatched()
			w.ProvisionGroup("of-"+name, id)
			w.Put("/rules/of-"+name, `{effect: allow, who: ["group:of-`+name+`"], servers: [tickets], scopes: ["*"]}`)
			asks(w, name).Gives(both)
			if !before || unmatched() {
				t.Errorf("%s: the user must be unmatched until the person is seen, and no longer", link)
			}
			// Entra renames a user as it deactivates them.
			w.Patch(
				"/Users/"+id,
				`{"op": "Replace", "path": "userName", "value": "0f3a`+name+`@example.com"}`,
				`{"op": "Remove", "path": "emails"}`,
				deactivate,
			).OK()
			asks(w, name).Refused(wire.AccessDenied, wire.Suspended)
		}
		w.Admin(http.MethodGet, "/identity_providers/corp/scim", "").
			Is(http.StatusOK, `"users":3`, `"deactivated":3`, `"groups":3`)
	})
}

func TestAPersonKnownByAddressAloneIsDeactivatedToo(t *testing.T) {
	w := testbed.New(t).WithSCIM("")
	agents := testbed.NewProvider(t, w.Clock)
	w.Put(
		"/identity_providers/agents",
		fmt.Sprintf(
			"{issuer: %q, email_domains: [example.com], id_jag: {accept: true, link_by_email: true}}",
			agents.Issuer,
		),
	)
	redeem := func() testbed.Answer {
		return w.Redeem(agents.Sign(wire.TypIDJAG, testbed.Claims{
			"aud":       w.Issuer,
			"client_id": "editor",
			"resource":  testbed.Tickets,
			"scope":     both,
			"sub":       "its-own",
			"email":     "ana@example.com",
		}))
	}
	ana := w.Provision("ana")
	w.ProvisionGroup("support", ana)
	redeem().Gives(both)
	w.Patch("/Users/"+ana, deactivate).OK()
	redeem().Refused(wire.AccessDenied, wire.Suspended)
}

func TestOnlyManagedPeopleOutlastIdentityMaxAge(t *testing.T) {
	w := testbed.New(t).WithSCIM("")
	w.ProvisionGroup("support", w.Provision("ana"))
	managed := w.Browser(testbed.Person("ana")).Authorize("ide").Confirmed().Redeem().Granted()
	unmanaged := w.Browser(testbed.Person("bo", "support")).Authorize("ide").Confirmed().Redeem().Granted()
	w.Clock.Advance(25 * time.Hour)
	managed = w.Refresh("ide", managed.RefreshToken).Granted()
	w.Refresh("ide", unmanaged.RefreshToken).Is(http.StatusBadRequest, "identity_max_age")
	w.WithSignIn().Refresh("ide", managed.RefreshToken).Is(http.StatusBadRequest, "identity_max_age")
}

func TestRacesWithProvisioning(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.WithSCIM("").Replica()
		group := "/Groups/" + w.ProvisionGroup("support")
		for round := range 8 {
			// A person's first request, or a later one, races their deactivation.
			name := fmt.Sprint("p", round)
			id := w.Provision(name)
			w.Patch(group, members("add", id)).OK()
			if round%2 == 1 {
				asks(other, name).Granted()
			}
			var deactivation sync.WaitGroup
			var ended testbed.Answer
			deactivation.Go(func() { ended = w.Patch("/Users/"+id, deactivate) })
			granted, refused := testbed.RaceRequests(
				4,
				[]*testbed.World{w, other},
				func(at *testbed.World) testbed.Answer { return asks(at, name) },
			)
			deactivation.Wait()
			ended.OK()
			for _, answer := range append(refused, asks(w, name), asks(other, name)) {
				answer.Refused(wire.AccessDenied, wire.Suspended)
			}
			w.Patch("/Users/"+id, reactivate).OK()
			for _, answer := range granted {
				other.Introspect(answer.Granted().AccessToken).Inactive()
			}
		}

		_, answers := testbed.RaceRequests(6, []*testbed.World{w, other}, func(at *testbed.World) testbed.Answer {
			return at.SCIM(http.MethodPost, "/Users", `{"userName": "twin"}`)
		})
		var statuses []int
		for _, answer := range answers {
			statuses = append(statuses, answer.Status)
		}
		if slices.Sort(statuses); !slices.Equal(statuses, []int{201, 409, 409, 409, 409, 409}) {
			t.Errorf("creating one user six times gave %v", statuses)
		}
	})
}

func TestARecycledAddressReactivatesNobody(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		const newcomer = `{"userName": "ana@example.com", "externalId": "another-ana"}`
		first := w.WithSCIM(catalog.LinkUserName).Provision("ana")
		asks(w, "ana")
		w.SCIM(http.MethodDelete, "/Users/"+first, "").OK()
		again := w.Provision("ana")
		w.ProvisionGroup("support", again)
		asks(w, "ana").Gives(both)

		w.SCIM(http.MethodDelete, "/Users/"+again, "").OK()
		w.SCIM(http.MethodPost, "/Users", newcomer).Is(http.StatusConflict, "release")
		asks(w, "ana").Refused(wire.AccessDenied, wire.Suspended)

		w.Admin(http.MethodPost, "/addresses/release", `{"target": "user:ana@example.com", "reason": "left"}`).OK()
		arrives := func() testbed.Answer {
			return w.Redeem(w.IDJAG(testbed.Person("ana", "support"), testbed.Claims{"sub": "another-ana"}))
		}
		arrives().Gives(both)
		w.Patch("/Users/"+w.Push("/Users", newcomer), deactivate).OK()
		arrives().Refused(wire.AccessDenied, wire.Suspended)
	})
}

func TestAUserOnlyCountsAgainstSomeoneOfATenantThatIsNotPinned(t *testing.T) {
	w := testbed.New(t).WithSCIM("")
	ana := w.Provision("ana")
	w.ProvisionGroup("support", ana)
	in := func(tenant string) testbed.Answer {
		return w.Redeem(w.IDJAG(testbed.Person("ana"), testbed.Claims{"tenant": tenant}))
	}
	in("ours").Refused(wire.AccessDenied, wire.NotPermitted)
	in("theirs").Refused(wire.AccessDenied, wire.NotPermitted)
	w.Admin(http.MethodGet, "/identity_providers/corp/scim", "").Is(http.StatusOK, `"unmatched":1`)
	w.Patch("/Users/"+ana, deactivate).OK()
	in("ours").Refused(wire.AccessDenied, wire.Suspended)
	w.Patch("/Users/"+ana, reactivate).OK()

	w.Put(
		"/identity_providers/corp",
		fmt.Sprintf(
			"{issuer: %q, issuer_tenant: ours, id_jag: {accept: true}, scim: {token: %s}}",
			w.Provider.Issuer,
			testbed.Secret("scim"),
		),
	)
	in("ours").Gives(both)
	w.Admin(http.MethodGet, "/identity_providers/corp/scim", "").Is(http.StatusOK, `"unmatched":0`)
}

func TestADeactivationByAChangeOfLinkIsForGood(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		browser := w.WithSCIM("").Browser(testbed.Person("ana", "support"))
		w.Accounts("files", catalog.GitHubAccounts).Connect(browser)
		tokens := browser.Authorize("ide").Confirmed().Redeem().Granted()
		his := w.AccessTokenFor(testbed.Person("bo", "support"))
		w.Push("/Users", `{"userName": "ana@example.com", "externalId": "nickname", "active": false}`)
		w.Introspect(tokens.AccessToken).Active()

		relink := func(link catalog.Link) {
			w.Put(
				"/identity_providers/corp",
				fmt.Sprintf(
					"{issuer: %q, groups_claim: groups, email_domains: [example.com], id_jag: {accept: true}, scim: "+
						"{token: %s, link: %s}}",
					w.Provider.Issuer,
					testbed.Secret("scim"),
					link,
				),
			)
		}
		relink(catalog.LinkUserName)
		if left := vaulted(t, w); left != 0 {
			t.Errorf("the vault has %d entries", left)
		}
		relink(catalog.LinkExternalID)
		w.Introspect(tokens.AccessToken).Inactive()
		w.Refresh("ide", tokens.RefreshToken).Is(http.StatusBadRequest, "invalid_grant")
		w.Introspect(his).Active()
	})
}
