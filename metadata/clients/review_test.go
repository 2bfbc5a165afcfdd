package clients_test

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// What the page says to the person.
const queued, notQueued = "Your request is now in", "Your request was not queued"

func TestAnUnlistedClientIsQueuedAfterSignInAndWorksOnceApproved(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.WithSignIn().Replica()
		for _, id := range []string{w.Site.Publish("/client.json"), register(w, nil).ID} {
			recognised(mention(w, id))
			w.Browser(alice).Authorize(id, "prompt", "none").Failed(wire.LoginRequired, "")
			wantQueue(t, w)

			page := w.Browser(alice).Authorize(id).Is(http.StatusForbidden, queued)
			if receipt := w.Receipt(page); receipt.Reason != wire.ClientNotApproved || receipt.Client != id {
				t.Errorf("got %+v", receipt)
			}
			other.Browser(testbed.Person("bob")).Authorize(id).Is(http.StatusForbidden, queued)
			review := wantQueue(t, w, id)[0]
			if review.Email != "alice@example.com" || review.Proposed.Name != "Example Agent" ||
				review.Approved != nil ||
				!review.Since.Equal(w.Clock.Now()) {
				t.Errorf("got %+v", review)
			}

			decide(w, "approve", review).OK()
			wantQueue(t, w)
			other.Refresh(id, allowed(other, id).Redeem().Granted().RefreshToken).Granted()
		}
	})
}

func TestWhatIsApprovedIsWhatWasQueued(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	id := w.Site.Publish("/client.json")
	w.Browser(alice).Authorize(id).Is(http.StatusForbidden, queued)
	review := wantQueue(t, w, id)[0]
	republish(w, "/client.json", redirects(webCallback))
	decide(w, "approve", review).OK()
	wrongRedirect(w, id, webCallback)

	republish(w, "/client.json", redirects(webCallback))
	wantQueue(t, w, id)
}

func TestADismissedClientComesBackOnlyChangedOrAfterAMonth(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		id := w.WithSignIn().Site.Publish("/client.json")
		try := func(says string) { w.Browser(alice).Authorize(id).Is(http.StatusForbidden, says) }
		try(queued)
		decide(w, "dismiss", wantQueue(t, w, id)[0]).OK()
		try(notQueued)

		republish(w, "/client.json", redirects(testbed.CLICallback, webCallback))
		try(queued)
		w.Clock.Advance(day)
		decide(w, "dismiss", wantQueue(t, w, id)[0]).OK()
		w.Clock.Advance(30 * day)
		sweep(t, w)
		try(notQueued)
		w.Clock.Advance(time.Second)
		sweep(t, w)
		try(queued)

		w.Clock.Advance(30*day + time.Second) // Nobody takes it up.
		sweep(t, w)
		wantQueue(t, w)
	})
}

func TestListingAClientTakesItOffTheQueue(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	first, second := w.Site.Publish("/b/client.json"), w.Site.Publish("/a")
	for _, id := range []string{first, second} {
		w.Browser(alice).Authorize(id).Is(http.StatusForbidden, queued)
		w.Clock.Advance(time.Second)
	}
	wantQueue(t, w, first, second)
	list(w, w.Site.URL+"/*/client.json", interactive)
	wantQueue(t, w, second)
}

func TestTurningReviewOnStopsUnlistedClientsTokens(t *testing.T) {
	w := byConsent(testbed.New(t))
	id := w.Site.Publish("/client.json")
	token := allowed(w, id).Redeem().Granted().RefreshToken
	w.Put("/settings", "{unknown_clients: review}")
	w.Refresh(id, token).Refused(wire.InvalidGrant, wire.ClientNotApproved)
	wantQueue(t, w)
}

// raceToQueue tries new clients at once on two replicas, and counts those that were queued.
func raceToQueue(w *testbed.World, requests int, person func(n string) members) (count int) {
	var next atomic.Int64
	_, refused := testbed.RaceRequests(
		requests,
		[]*testbed.World{w, w.Replica()},
		func(w *testbed.World) testbed.Answer {
			n := strconv.FormatInt(next.Add(1), 10)
			return w.Browser(person(n)).Authorize(w.Site.Publish("/" + n)).Answer
		},
	)
	for _, page := range refused {
		if strings.Contains(page.Is(http.StatusForbidden).Body, queued) {
			count++
		}
	}
	return count
}

func TestOnePersonQueuesTenClientsAtMost(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		told := raceToQueue(w.WithSignIn(), 16, func(string) members { return alice })
		queue := reviews(w)
		if told != 10 || len(queue) != 10 {
			t.Fatalf("%d were said to be queued, and %d are; want 10", told, len(queue))
		}
		late := w.Site.Publish("/late")
		decide(w, "dismiss", queue[0]).OK()
		w.Browser(alice).Authorize(late).Is(http.StatusForbidden, queued)
		later := w.Site.Publish("/later")
		w.Browser(alice).Authorize(later).Is(http.StatusForbidden, notQueued)
		decide(w, "approve", queue[1]).OK()
		w.Browser(alice).Authorize(later).Is(http.StatusForbidden, queued)
		w.Browser(testbed.Person("bob")).Authorize(w.Site.Publish("/bobs")).Is(http.StatusForbidden, queued)
	})
}

func TestATenantQueuesTwoHundredClientsAtMost(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w = w.Replica(testbed.Company("acme")).WithSignIn()
		w.Fill("client_reviews", 197, `'default', 'dcr_' || n, '{}', 'person' || n, '', false, 0, 9000000000000, ''`)
		told := raceToQueue(w, 8, func(n string) members { return testbed.Person("p" + n) })
		if got := len(reviews(w)); told != 3 || got != 200 {
			t.Fatalf("%d were said to be queued, and %d wait; want 3 and 200", told, got)
		}
		acme, late := w.Tenant("acme").WithSignIn(), w.Site.Publish("/late")
		acme.Browser(alice).Authorize(late).Is(http.StatusForbidden, queued)
		decide(w, "approve", wantQueue(t, acme, late)[0]).Is(http.StatusNotFound)

		// A change to a listed client is not crowded out, and takes nobody's place.
		inUse(w, "/listed")
		republish(w, "/listed", redirects(webCallback))
		queue := reviews(w)
		if len(queue) != 201 {
			t.Fatalf("%d wait, want 201", len(queue))
		}
		w.Browser(alice).Authorize(late).Is(http.StatusForbidden, notQueued)
		decide(w, "dismiss", queue[0]).OK()
		w.Browser(alice).Authorize(late).Is(http.StatusForbidden, queued)
	})
}
