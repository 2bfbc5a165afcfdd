package workload_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/grant/commit"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/identity/personal"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/jose/keys"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testdb"
	"github.com/authz/authz/internal/wire"
)

const (
	delegDay        = 24 * time.Hour
	delegForSupport = delegToAnyone + `, acts_for: ["group:support"]`
)

var delegGone = delegInvalid("", "was not made here, has expired, or has been ended")

// delegPerson does what a person's own page does, on the server's database.
type delegPerson struct {
	t       *testing.T
	w       delegWorld
	own     *personal.Service
	tenant  *tenant.Tenant
	session *signin.Session
}

// delegStanding lets a and b act for the group support.
func delegStanding(world *testbed.World) delegWorld {
	w := delegSetUp(world)
	w.cluster.List("a", delegForSupport)
	w.cluster.List("b", delegForSupport)
	return w
}

func (w delegWorld) signIn(t *testing.T, who testbed.Claims) delegPerson {
	id := w.Claims(wire.TypIDToken, w.Browser(who).AuthorizeAtIDP("cli").Confirmed().Redeem().Granted().IDToken).Subject
	db := testdb.Open(t, w.Storage.Location)
	commits, people := commit.Start(db), directory.New(db)
	t.Cleanup(commits.Close)
	tenants := tenant.NewRegistry(
		db,
		assert.Must(keys.ParseMaster(w.Storage.MasterKey)),
		assert.Must(tenant.ParseRoot(w.Issuer)),
	)
	own := personal.New(db, grant.NewStep(db, commits, people, w.Clock.Now), toolcall.EndApprovals, w.Clock.Now)
	return delegPerson{
		t: t, w: w, own: own, tenant: assert.Must(tenants.Get(t.Context(), "default")),
		session: &signin.Session{Person: assert.Must(people.Current(t.Context(), "default", id)), Provider: "corp"},
	}
}

func (p delegPerson) try(workload, server, scope string, lasting time.Duration) (receipt string, err error) {
	return p.own.Delegate(p.t.Context(), p.tenant, p.session, personal.Standing{
		Workload: workload, Server: server, Scopes: strings.Fields(scope), Until: p.w.Clock.Now().Add(lasting),
	})
}

// lets gives a workload scopes of tickets, and returns the handle that the workload then finds.
func (p delegPerson) lets(workload, scope string, lasting time.Duration) string {
	return p.letsOn("tickets", workload, scope, lasting)
}

func (p delegPerson) letsOn(server, workload, scope string, lasting time.Duration) string {
	assert.Must(p.try(workload, server, scope, lasting))
	items := testbed.Decode[delegPage](p.w.list(workload)).Items
	return items[len(items)-1].Handle
}

func (p delegPerson) given() []personal.Standing {
	return assert.Must(p.own.Standing(p.t.Context(), p.tenant, p.tenant.Catalog.Cached(), p.session))
}

func (p delegPerson) ends(id string) bool {
	return assert.Must(p.own.EndStanding(p.t.Context(), p.tenant, p.session, id)) != ""
}

type delegItem struct {
	Handle, Sub, Email, Resource, Scope string
	Exp                                 int64
}

type delegPage struct {
	Items []delegItem
	Next  string
}

func (w delegWorld) list(workload string, params ...string) testbed.Answer {
	return w.PostAs("", "/delegations", append(w.as("workload:"+workload), params...)...)
}

func TestAWorkloadFindsAndTakesWhatAPersonGaveIt(t *testing.T) {
	testbed.Each(t, func(t *testing.T, world *testbed.World) {
		w := delegStanding(world)
		ana := w.signIn(t, delegAna)
		handle, id := ana.lets("a", "tickets.read", delegDay), ana.session.Person.ID
		listed := w.list("a")
		want := delegItem{handle, id, "ana@example.com", testbed.Tickets, "tickets.read", w.Clock.Unix(delegDay)}
		got := testbed.Decode[delegPage](listed)
		if !slices.Equal(got.Items, []delegItem{want}) || got.Next != "" ||
			listed.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("the list is %+v with %v, want only %+v, uncached", got, listed.Header, want)
		}
		w.list("b").Is(http.StatusOK, `"items":[]`)

		w.take(handle, "a", "scope", "tickets.write").Refused(wire.InvalidScope, wire.NotPermitted)
		if used := ana.given()[0].LastUsed; !used.IsZero() {
			t.Errorf("it was last used at %v, though it was only listed and refused", used)
		}
		w.Clock.Advance(time.Hour)
		taken := w.take(handle, "a", "scope", delegAll)
		if got := w.Issued(taken); got.Subject != id || got.ClientID != "workload:a" ||
			!slices.Equal(got.Actor.Chain(), []string{"workload:a"}) ||
			got.Scope != "tickets.read" || got.Audience != testbed.Tickets ||
			got.Expiry != w.Clock.Unix(10*time.Minute) {
			t.Errorf("got %+v, want a reading for ana for ten minutes", got)
		}
		given := ana.given()[0]
		if !given.LastUsed.Equal(w.Clock.Now()) || given.Until.Unix() != want.Exp {
			t.Errorf("ana sees %+v, want it used just now, and no later end", given)
		}

		if got := w.Receipt(listed); got.Action != receipt.DelegationList || got.Outcome != receipt.Allow ||
			got.Client != "workload:a" {
			t.Errorf("the list's receipt is %+v", got)
		}
		if got := w.Receipt(
			taken,
		); got.Action != receipt.DelegationTake || got.Subject != id || got.GrantID != given.ID ||
			got.GrantVia != "standing" {
			t.Errorf("the token's receipt is %+v, want it to name ana and %s", got, given.ID)
		}
		mac := handle[len(handle)-24:]
		if strings.Contains(
			w.Admin(http.MethodGet, "/receipts", "").Is(http.StatusOK, given.ID).Body+w.Log.String(),
			mac,
		) {
			t.Error("a receipt or the log has the handle")
		}
	})
}

func TestAPersonGivesOnlyWhatTheyHaveToAWorkloadThatActsForThem(t *testing.T) {
	w := delegStanding(testbed.New(t))
	w.cluster.List("c", `acts_for: ["user:cy@example.com"]`)
	ana := w.signIn(t, delegAna)
	bo := w.signIn(t, testbed.Person("bo", "support", "contractors"))
	cy := w.signIn(t, testbed.Person("cy", "sales"))
	for _, test := range []struct {
		name                    string
		who                     delegPerson
		workload, server, scope string
		lasting                 time.Duration
		says                    string
	}{
		{"a workload without acts_for", ana, "outsider", "tickets", delegAll, delegDay, "not among the acts_for"},
		{"one that acts for another", ana, "c", "tickets", delegAll, delegDay, "not among the acts_for"},
		{"a person outside the group", cy, "a", "tickets", delegAll, delegDay, "not among the acts_for"},
		{"a person without a rule", cy, "c", "tickets", delegAll, delegDay, "No rule lets"},
		{"a scope that is denied", bo, "a", "tickets", "tickets.write", delegDay, "contractors-only-read denies"},
		{"no scope", ana, "a", "tickets", "", delegDay, "at least one scope"},
		{"an unknown workload", ana, "nobody", "tickets", delegAll, delegDay, "no such workload"},
		{"a pending server", ana, "a", "payroll", "payroll.read", delegDay, "not approved"},
		{"another company's server", ana, "a", "chat", "chat.read", delegDay, "takes tokens from"},
		{"no time", ana, "a", "tickets", delegAll, 0, "90 days"},
		{"more than 90 days", ana, "a", "tickets", delegAll, 90*delegDay + time.Second, "90 days"},
	} {
		_, err := test.who.try(test.workload, test.server, test.scope, test.lasting)
		refusal, ok := errors.AsType[*grant.RefusalError](err)
		if !ok || !strings.Contains(refusal.Description, test.says) || len(test.who.given()) > 0 {
			t.Errorf("%s: got %v, want a refusal about %q, and nothing stored", test.name, err, test.says)
		}
	}

	// What was denied when it was given does not come later.
	handle := bo.lets("a", delegAll, delegDay)
	w.Admin(http.MethodDelete, "/rules/contractors-only-read", "").OK()
	w.take(handle, "a", "scope", delegAll).Gives("tickets.read")
}

func TestAStandingHandleOpensNothingWithoutItsWorkload(t *testing.T) {
	w := delegStanding(testbed.New(t, testbed.Company("acme")))
	handle := w.signIn(t, delegAna).lets("a", delegAll, delegDay)
	refreshToken := w.Browser(delegAna).Authorize("ide").Redeem().Granted().RefreshToken
	w.Take(handle, "").RefusedWith(delegInvalid("", "opens nothing alone"))
	w.take(handle, "b").RefusedWith(delegInvalid("", "issued to another client"))
	w.take(handle, "a", "resource", testbed.Wiki).Refused(wire.InvalidTarget, "", "not one that the delegation names")
	w.take(handle+"A", "a").RefusedWith(delegGone)
	w.take(strings.Replace(refreshToken, "authzr_1", "authzd_0", 1), "a").RefusedWith(delegGone)
	delegStanding(w.Tenant("acme")).take(handle, "a").RefusedWith(delegGone)
	w.Introspect(handle).Inactive()
	w.Refresh("ide", handle).Refused(wire.InvalidGrant, "")
	w.Refresh("", handle, w.as("workload:a")...).Refused(wire.UnauthorizedClient, "")

	w.PostAs("ide", "/delegations").Refused(wire.UnauthorizedClient, "", "Only a workload")
	w.list("nobody").Refused(wire.InvalidClient, "")
	w.list("a", "client_assertion", "", "client_assertion_type", "", "client_id", "workload:a").
		Refused(wire.InvalidClient, "")
	w.take(handle, "a").Granted()
}

func TestAStandingDelegationLastsUntilItsDateWhileTheProviderVouches(t *testing.T) {
	w := delegStanding(testbed.New(t))
	handle := w.signIn(t, delegAna).lets("a", delegAll, 90*delegDay)
	w.Clock.Advance(delegDay)
	last := w.take(handle, "a").Granted().AccessToken
	w.Clock.Advance(time.Second)
	w.take(handle, "a").RefusedWith(delegInvalid("", "within identity_max_age"))
	w.Introspect(last).Inactive() // It rests on her groups.

	// Neither refresh_idle nor refresh_lifetime applies to it.
	w.Put("/settings", `{refresh_idle: 1h, refresh_lifetime: 1h}`)
	w.Clock.Advance(89*delegDay - time.Minute - time.Second)
	ana := w.signIn(t, delegAna)
	if got := w.take(handle, "a").Granted().ExpiresIn; got != 60 {
		t.Errorf("the last token lasts %d s, want the 60 that are left", got)
	}
	w.Clock.Advance(time.Minute)
	w.take(handle, "a").RefusedWith(delegInvalid("", "has expired"))
	if w.list("a").Is(http.StatusOK, `"items":[]`); len(ana.given()) > 0 {
		t.Errorf("ana still sees %+v", ana.given())
	}
}

func TestAStandingDelegationIsPassedOnWithinFiveAndWhileActsForHolds(t *testing.T) {
	w, key := delegStanding(testbed.New(t)), testbed.NewKey(t)
	handle := w.signIn(t, delegAna).lets("a", delegAll, delegDay)
	first := delegLink{"a", handle, w.take(handle, "a").Granted().AccessToken}
	links := append([]delegLink{first}, w.pass("workload:a", first.token, "c", "b", "c", "b")...)
	w.give("workload:b", links[4].token, "c").RefusedWith(delegInvalid(wire.NotPermitted, "at most 5 deep"))
	w.give("workload:a", first.token, "outsider").
		RefusedWith(delegInvalid(wire.NotPermitted, "may_delegate_to of workload:a"))
	w.at(w.Holding(key)).take(handle, "a").BoundTo(key)
	links, notActingFor := links[:4], delegInvalid(wire.NotPermitted, "not among the acts_for of workload:a")

	w.cluster.List("a", delegToAnyone)
	w.refuses(notActingFor, links...)
	w.cluster.List("a", delegForSupport)
	w.works(links...)

	w.Clock.Advance(time.Second)
	w.signIn(t, testbed.Person("ana", "sales"))
	w.refuses(notActingFor, links...)
}

func TestEndingAStandingDelegationEndsWhatCameFromItAndNothingElse(t *testing.T) {
	testbed.Each(t, func(t *testing.T, world *testbed.World) {
		w := delegStanding(world)
		ana, bo := w.signIn(t, delegAna), w.signIn(t, testbed.Person("bo", "support"))
		handle := ana.lets("a", delegAll, delegDay)
		id, token := ana.given()[0].ID, w.take(handle, "a").Granted().AccessToken
		onward := w.pass("workload:a", token, "b", "c")
		kept := []string{
			ana.letsOn("wiki", "a", "wiki.read", delegDay),
			bo.lets("a", delegAll, delegDay),
		}

		if bo.ends(id) {
			t.Fatal("bo ended ana's delegation")
		}
		w.works(onward...)
		if !ana.ends(id) {
			t.Fatal("ana could not end her own")
		}
		w.take(handle, "a").RefusedWith(delegGone)
		w.Introspect(token).Inactive()
		w.refuses(delegInvalid("", "has been ended"), onward...)
		got := testbed.Decode[delegPage](w.list("a")).Items
		if !slices.EqualFunc(got, kept, func(item delegItem, handle string) bool { return item.Handle == handle }) {
			t.Errorf("the list is %+v, want %v", got, kept)
		}
		for _, handle := range kept {
			w.take(handle, "a").Granted()
		}
	})
}

func TestRemovingAWorkloadEndsItsStandingDelegationsForGood(t *testing.T) {
	w := delegStanding(testbed.New(t))
	w.cluster.List("digest", delegForSupport)
	ana := w.signIn(t, delegAna)
	handle, kept := ana.lets("digest", delegAll, delegDay), ana.lets("a", delegAll, delegDay)
	token := w.take(handle, "digest").Granted().AccessToken
	w.Admin(http.MethodDelete, "/workloads/digest", "").OK()
	w.Introspect(token).Inactive()

	w.cluster.List("digest", delegForSupport)
	w.take(handle, "digest").RefusedWith(delegGone)
	w.list("digest").Is(http.StatusOK, `"items":[]`)
	w.take(kept, "a").Granted()
}

func TestAWorkloadPagesThroughItsDelegations(t *testing.T) {
	testbed.Each(t, func(t *testing.T, world *testbed.World) {
		w := delegStanding(world)
		ana := w.signIn(t, delegAna)
		assert.Must(ana.try("a", "tickets", delegAll, delegDay))
		w.CopyDelegation(99, func(record *grant.Record) { record.Resource += "/" + record.ID })
		assert.Must(ana.try("a", "tickets", "tickets.read", delegDay)) // It takes the place of one.
		_, err := ana.try("b", "tickets", delegAll, delegDay)
		if err == nil || !strings.Contains(err.Error(), "which is the most") {
			t.Errorf("ana's 101st got %v, want a refusal", err)
		}
		if full := testbed.Decode[delegPage](w.list("a")); len(full.Items) != 100 || full.Next != "" {
			t.Errorf("got %d and the cursor %q, want one full page", len(full.Items), full.Next)
		}

		assert.Must(w.signIn(t, testbed.Person("bo", "support")).try("a", "wiki", "wiki.read", delegDay))
		first := testbed.Decode[delegPage](w.list("a"))
		second := testbed.Decode[delegPage](w.list("a", "cursor", first.Next))
		if len(first.Items) != 100 || len(second.Items) != 1 || second.Next != "" ||
			second.Items[0].Email != "bo@example.com" ||
			second.Items[0].Resource != testbed.Wiki {
			t.Errorf("got %d and then %+v, want 100 and then bo's", len(first.Items), second)
		}
	})
}
