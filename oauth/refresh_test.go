package oauth_test

import (
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// signIn gives a client all of tickets, from a new browser.
func signIn(w *testbed.World, client string) wire.TokenResponse {
	return w.Browser(ana).Authorize(client, "scope", allOfTickets).Confirmed().Redeem().Granted()
}

func TestARefreshGivesNewTokensOfTheSameGrant(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	first := signIn(w, "cli")
	w.Clock.Advance(time.Hour)
	second := w.Refresh("cli", first.RefreshToken).Granted()

	got, want := w.Claims(wire.TypAccessToken, second.AccessToken), w.Claims(wire.TypAccessToken, first.AccessToken)
	if second.RefreshToken == first.RefreshToken || got.ID == want.ID || second.TokenType != "Bearer" ||
		second.ExpiresIn != 600 {
		t.Errorf("got %+v after %+v, want new Bearer tokens for ten minutes", second, first)
	}
	want.ID = got.ID
	want.IssuedAt = w.Clock.Unix(0)
	want.Expiry = w.Clock.Unix(10 * time.Minute)
	if got != want {
		t.Errorf("the claims are %+v, want %+v", got, want)
	}
}

func TestARefreshMayAskForLessWithoutLosingTheRest(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	less := w.Refresh("ide", signIn(w, "ide").RefreshToken, "scope", "tickets.write")
	less.Gives("tickets.write")
	w.Refresh("ide", less.Granted().RefreshToken).Gives(allOfTickets)
}

func TestARefusedRefreshNeitherSpendsTheTokenNorEndsTheGrant(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", `{refresh_grace: 0s}`)
	replaced := signIn(w, "cli").RefreshToken
	tokens := w.Refresh("cli", replaced).Granted()
	asIDE := []string{"client_id", "ide", "client_secret", testbed.Secret("ide")}
	for _, test := range []struct {
		name, token string
		params      []string
		want        refusal
	}{
		{"no token", "", nil, badRequest("refresh_token parameter is missing")},
		{"an access token", tokens.AccessToken, nil, unknownHandle},
		{"a replaced token made the newest", strings.Replace(replaced, "_1_", "_2_", 1), nil, unknownHandle},
		{"the newest made a replaced one", strings.Replace(tokens.RefreshToken, "_2_", "_1_", 1), nil, unknownHandle},
		{"a replaced token with another end", replaced + "A", nil, unknownHandle},
		{"another client", tokens.RefreshToken, asIDE, badGrant("issued to another client")},
		{"another client with a replaced token", replaced, asIDE, badGrant("issued to another client")},
		{
			"another server",
			tokens.RefreshToken,
			[]string{"resource", testbed.Wiki},
			badTarget("", "not one that the grant names"),
		},
		{
			"another server's scope",
			tokens.RefreshToken,
			[]string{"scope", "wiki.read"},
			refusal{Code: wire.InvalidScope, Reason: wire.NotPermitted},
		},
		{
			"a blank scope",
			tokens.RefreshToken,
			[]string{"scope", " "},
			refusal{Code: wire.InvalidScope, Says: "is blank"},
		},
	} {
		t.Run(
			test.name,
			func(t *testing.T) { w.For(t).Refresh("cli", test.token, test.params...).RefusedWith(test.want) },
		)
	}
	w.Refresh("cli", tokens.RefreshToken).Granted()
}

func TestEachReplacedTokenHasItsOwnGraceAndLaterEndsTheGrant(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		first := signIn(w.WithSignIn(), "cli").RefreshToken
		second := w.Refresh("cli", first).Granted().RefreshToken
		w.Clock.Advance(time.Minute)
		newest := w.Refresh("cli", second).Granted()

		w.Clock.Advance(time.Minute - time.Second)
		if got := w.Refresh("cli", first).Granted().RefreshToken; got != newest.RefreshToken {
			t.Errorf("a slow process was given %s, want the newest token", got)
		}
		w.Clock.Advance(time.Second)
		inGrace := w.Refresh("cli", second).Granted()
		w.Introspect(inGrace.AccessToken).Active()

		w.Refresh("cli", first).RefusedWith(reusedHandle)
		w.Refresh("cli", newest.RefreshToken).RefusedWith(unknownHandle)
		w.Introspect(newest.AccessToken).Inactive()
		w.Introspect(inGrace.AccessToken).Inactive()
	})
}

func TestReuseIsNoticedHoweverManyRefreshesAgo(t *testing.T) {
	for name, test := range map[string]struct {
		refreshes int
		apart     time.Duration
	}{
		"over hours":                    {3, time.Hour},
		"more than a grace can be kept": {101, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := testbed.New(t).WithSignIn()
			first := signIn(w, "cli").RefreshToken
			newest := first
			for range test.refreshes {
				w.Clock.Advance(test.apart)
				newest = w.Refresh("cli", newest).Granted().RefreshToken
			}
			w.Refresh("cli", first).RefusedWith(reusedHandle)
			w.Refresh("cli", newest).RefusedWith(unknownHandle)
		})
	}
}

func TestRacingRefreshes(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		replicas := []*testbed.World{w.WithSignIn(), w.Replica()}
		race := func(token string) (granted, refused []testbed.Answer) {
			return testbed.RaceRequests(
				12,
				replicas,
				func(w *testbed.World) testbed.Answer { return w.Refresh("cli", token) },
			)
		}

		token := signIn(w, "cli").RefreshToken
		for range 3 {
			granted, refused := race(token)
			if len(refused) > 0 {
				t.Fatalf("within the grace, %d were refused: %s", len(refused), refused[0].Body)
			}
			token = granted[0].Granted().RefreshToken
			for _, answer := range granted {
				if w.Introspect(answer.Granted().AccessToken).Active(); answer.Granted().RefreshToken != token {
					t.Fatal("the racers were given different refresh tokens")
				}
			}
			w.Clock.Advance(time.Hour)
		}

		w.Put("/settings", `{refresh_grace: 0s}`)
		granted, refused := race(token)
		if len(granted) != 1 {
			t.Fatalf("with no grace, %d were granted, want 1", len(granted))
		}
		for _, answer := range refused {
			answer.Refused(wire.InvalidGrant, "")
		}
		w.Refresh("cli", granted[0].Granted().RefreshToken).RefusedWith(unknownHandle)
	})
}

func TestARefreshTokenEndsWhenIdle(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", `{refresh_idle: 1h}`)
	token := signIn(w, "ide").RefreshToken
	for range 2 {
		w.Clock.Advance(time.Hour - time.Second)
		token = w.Refresh("ide", token).Granted().RefreshToken
	}
	w.Clock.Advance(time.Hour)
	w.Refresh("ide", token).RefusedWith(badGrant("within refresh_idle"))

	w.Put("/settings", `{refresh_idle: 2h}`)
	w.Refresh("ide", token).RefusedWith(badGrant("within refresh_idle"))
}

func TestNoRefreshCarriesAGrantPastItsLifetime(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", `{refresh_lifetime: 1h}`)
	token := signIn(w, "ide").RefreshToken
	w.Clock.Advance(30 * time.Minute)
	token = w.Refresh("ide", token).Granted().RefreshToken
	w.Clock.Advance(29 * time.Minute)
	last := w.Refresh("ide", token).Granted()
	if upstream := w.Exchange(last.AccessToken).Granted(); last.ExpiresIn != 60 || upstream.ExpiresIn != 60 {
		t.Errorf(
			"the last token lasts %d s and its exchange %d s, want the 60 that are left",
			last.ExpiresIn,
			upstream.ExpiresIn,
		)
	}
	w.Clock.Advance(time.Minute)
	w.Refresh("ide", last.RefreshToken).RefusedWith(badGrant("older than refresh_lifetime"))
}

func TestShorterSettingsApplyToGrantsThatExist(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	token := signIn(w, "ide").RefreshToken
	w.Clock.Advance(2 * time.Hour)
	for _, setting := range []string{"refresh_idle", "refresh_lifetime", "identity_max_age"} {
		w.Put("/settings", "{"+setting+": 1h}")
		w.Refresh("ide", token).RefusedWith(badGrant(setting))
		w.Put("/settings", "{"+setting+": default}")
	}
}

func TestARefreshNeedsARecentWordFromTheProvider(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	token := signIn(w, "ide").RefreshToken
	w.Clock.Advance(24 * time.Hour)
	last := w.Refresh("ide", token).Granted()
	w.Clock.Advance(time.Second)
	w.Refresh("ide", last.RefreshToken).RefusedWith(badGrant("within identity_max_age"))
	w.Introspect(last.AccessToken).Inactive() // It rests on her groups.

	w.Browser(contractor).Authorize("ide").Code()
	w.Refresh("ide", last.RefreshToken).RefusedWith(badGrant("within identity_max_age"))
	signIn(w, "cli")
	w.Refresh("ide", last.RefreshToken).Granted()
}

func TestARefreshSeesThePersonsLatestGroupsOnAnyReplica(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		other, token := w.Replica(), signIn(w.WithSignIn(), "ide").RefreshToken
		refreshIn := func(groups ...string) testbed.Answer {
			w.Clock.Advance(time.Second)
			w.Browser(testbed.Person("ana", groups...)).AuthorizeAtIDP("ide").Code()
			return other.Refresh("ide", token)
		}
		refreshIn("support").Gives(allOfTickets)
		refreshIn("support", "contractors").Gives("tickets.read")
		refreshIn().Refused(wire.InvalidGrant, wire.NotPermitted, "No rule lets ana@example.com")
		refreshIn("support").Gives(allOfTickets)
	})
}

func TestAGrantDoesNotGrowWhenItsRulesDo(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	flow := w.Browser(contractor).Authorize("ide", "scope", allOfTickets)
	remove(w, "/rules/contractors-only-read")
	redeemed := flow.Redeem()
	redeemed.Gives("tickets.read")
	w.Refresh("ide", redeemed.Granted().RefreshToken, "scope", allOfTickets).Gives("tickets.read")

	w.Put(
		"/servers/tickets",
		`{url: "`+testbed.Tickets+`", approved: true, scopes: [tickets.read, tickets.write, tickets.delete]}`,
	)
	w.Refresh("ide", redeemed.Granted().RefreshToken).Gives("tickets.read")
}
