package workload_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// The steps of a chain. Each is named for what it does with the token before it.
const (
	delegRefresh  = "refresh"
	delegGive     = "give"
	delegTake     = "take"
	delegExchange = "exchange"

	delegGrantLifetime = 15 * time.Minute
)

var delegScopes = []string{"s1", "s2", "s3", "s4"}

// delegHeld is a token, and the most that may come of it.
type delegHeld struct {
	token, holder string
	// next are the steps that take it, and actors how many delegations led to it.
	next   []string
	actors int
	scopes []string
	expiry int64
	key    *testbed.Key
	// isForAll says that it is for the one address, and so stands for each scope of a server.
	isForAll bool
}

// delegChains walks random chains on one server.
type delegChains struct {
	delegWorld
	browser *testbed.Browser
	keys    []*testbed.Key
	// seen counts what the chains reached, since a chain of refusals would show nothing.
	seen map[string]int
}

// delegSeed makes every run try the same cases, unless rapid's flags ask for others.
func delegSeed(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue && f.Value.Set(value) == nil {
			t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
		}
	}
}

func TestScopeLifetimeAndKeyBindingNeverGrowAlongAChain(t *testing.T) {
	delegSeed(t)
	w := delegSetUp(testbed.New(t))
	w.Put("/settings", fmt.Sprintf("{refresh_lifetime: %s}", delegGrantLifetime))
	const grants = "grants: [authorization_code, device_code, refresh_token, token_exchange], " + delegToAnyone
	w.Put("/clients/cli", `{redirect_uris: ["http://localhost/callback"], `+grants+"}")
	w.Put("/clients/ide", `{secret: (stored), redirect_uris: ["`+testbed.IDECallback+`"], `+grants+"}")
	w.Put("/servers/tickets", `{url: "`+testbed.Tickets+`", approved: true, client: tickets-server, token_lifetime: 10m,
		scopes: [s1, s2, s3, s4, tickets.read, tickets.write]}`)
	// The upstream's scopes are named as those that back them, so that they can be compared.
	w.Put(
		"/upstreams/crm",
		`{kind: jwt, url: "`+testbed.CRM+`", access: [{server: tickets, scopes: {s1: s1, s2: s2, s3: s3, s4: s4}}]}`,
	)
	c := delegChains{
		w,
		w.Browser(delegAna),
		[]*testbed.Key{nil, testbed.NewKey(t), testbed.NewKey(t)},
		map[string]int{},
	}

	rapid.Check(t, func(t *rapid.T) {
		held := c.begin(t)
		for range 30 {
			c.Clock.Advance(
				rapid.SampledFrom(
					[]time.Duration{
						0,
						0,
						time.Second,
						time.Second,
						20 * time.Second,
						4 * time.Minute,
						time.Minute,
						5 * time.Second,
					},
				).Draw(t, "wait"),
			)
			// Mostly the newest, or no chain would be long.
			from := held[len(held)-1]
			if delegRarely(t, "go back") {
				from = rapid.SampledFrom(held).Draw(t, "from")
			}
			held = append(held, c.step(t, from)...)
			// One try at an expired token is enough.
			if from.expiry <= c.Clock.Unix(0) {
				if held = slices.DeleteFunc(held, func(h delegHeld) bool { return h.expiry <= c.Clock.Unix(0) }); len(
					held,
				) == 0 {
					return
				}
			}
		}
	})

	t.Log(c.seen)
	wanted := []string{"5 actors", "5 actors, bound", "refused: expired"}
	wanted = append(wanted, "device, asking for more", "device, refused: not its key")
	wanted = append(wanted, delegRefresh+", from a device", delegTake+", from a device")
	wanted = append(wanted, "give from the one address", "give from the one address, bound")
	for _, what := range []string{"refresh by cli", "refresh by ide", "give by workload", "take by workload"} {
		wanted = append(wanted, what+", refused: no key")
	}
	for _, step := range []string{delegRefresh, delegGive, delegTake, delegExchange} {
		wanted = append(wanted, step+", bound", step+", asking for more", step+", cut short")
	}
	for _, what := range wanted {
		if c.seen[what] == 0 {
			t.Errorf("no chain reached %q", what)
		}
	}
}

func delegRarely(t *rapid.T, label string) bool {
	return rapid.SampledFrom([]bool{false, false, false, true}).Draw(t, label)
}

func delegSomeScopes(t *rapid.T) []string {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(delegScopes), 2, 4, rapid.ID).Draw(t, "scopes")
}

func (c delegChains) begin(t *rapid.T) []delegHeld {
	client, scopes := rapid.SampledFrom([]string{"cli", "ide"}).Draw(t, "client"), delegSomeScopes(t)
	key := c.keys[rapid.IntRange(0, 2).Draw(t, "key")]
	if delegRarely(t, "for the one address") {
		return c.signInForAll(client, key)
	}
	var tokens wire.TokenResponse
	if rapid.Bool().Draw(t, "on a device") {
		tokens = c.signInDevice(t, client, scopes, key)
	} else {
		tokens = c.browser.Authorize(client, "scope", strings.Join(scopes, " ")).
			Confirmed().RedeemAt(c.Holding(key)).BoundTo(key)
	}
	return []delegHeld{
		{
			token:  tokens.RefreshToken,
			holder: client,
			next:   []string{delegRefresh},
			scopes: scopes,
			expiry: c.Clock.Unix(delegGrantLifetime),
			key:    key,
		},
	}
}

func (c delegChains) signInForAll(client string, key *testbed.Key) []delegHeld {
	tokens := c.browser.Authorize(client, "resource", c.Issuer+"/mcp", "scope", "mcp").
		Confirmed().RedeemAt(c.Holding(key)).BoundTo(key)
	return []delegHeld{{
		token:    tokens.AccessToken,
		holder:   client,
		next:     []string{delegGive},
		scopes:   delegScopes,
		expiry:   c.Clock.Unix(0) + tokens.ExpiresIn,
		key:      key,
		isForAll: true,
	}}
}

// signInDevice checks the first link, from what the person allowed to what a poll gets.
func (c delegChains) signInDevice(t *rapid.T, client string, scopes []string, key *testbed.Key) wire.TokenResponse {
	device := c.Holding(key).BeginDevice(client, "scope", strings.Join(scopes, " "))
	c.browser.AnswerDevice(device, "allow").OK()
	if other := c.keys[rapid.IntRange(0, 2).Draw(t, "other key")]; key != nil && other != key {
		device.At(c.Holding(other)).Poll().Refused(wire.InvalidGrant, "")
		c.count("device, refused: not its key", true)
	}
	tokens := device.Poll("scope", strings.Join(delegScopes, " ")).BoundTo(key)
	if got := wire.Scopes(tokens.Scope); !slices.Equal(got, slices.Sorted(slices.Values(scopes))) {
		t.Fatalf("a poll made the scopes %v of %v", got, scopes)
	}
	c.count("device, asking for more", len(scopes) < len(delegScopes))
	return tokens
}

// step presents a token, checks what comes back against it, and returns what can be presented next.
func (c delegChains) step(t *rapid.T, from delegHeld) []delegHeld {
	step := rapid.SampledFrom(from.next).Draw(t, "step")
	key := from.key
	to := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "to")
	if delegRarely(t, "change key") {
		key = c.keys[rapid.IntRange(0, 2).Draw(t, "key")]
	}
	var asked []string
	if from.isForAll || delegRarely(t, "ask") {
		asked = delegSomeScopes(t)
	}
	answer := c.send(step, from, key, to, "scope", strings.Join(asked, " "))
	switch {
	case answer.Status == http.StatusOK:
	case answer.Status != http.StatusBadRequest:
		t.Fatalf("%s got %d %s", step, answer.Status, answer.Body)
	default:
		c.count("refused: expired", from.expiry <= c.Clock.Unix(0))
		holder, _, _ := strings.Cut(from.holder, ":")
		c.count(
			step+" by "+holder+", refused: no key",
			from.key != nil && key == nil && strings.Contains(answer.Body, "DPoP proof"),
		)
		return nil
	}

	granted := answer.Granted()
	got := delegHeld{
		token:  granted.AccessToken,
		holder: from.holder,
		next:   []string{delegGive, delegGive, delegGive, delegExchange},
		actors: from.actors,
		scopes: wire.Scopes(granted.Scope),
		expiry: c.Clock.Unix(0) + granted.ExpiresIn,
		key:    key,
	}
	if step != delegGive { // A handle is opaque: taking it shows what it holds.
		claims := c.Issued(answer)
		c.count(step+", from a device", claims.GrantVia == "device_code")
		if claims.Scope != granted.Scope || claims.Expiry != got.expiry || claims.BoundKey() != delegThumbprint(key) {
			t.Fatalf("%s gave %+v in %+v, to the holder of %q", step, claims, granted, delegThumbprint(key))
		}
	}
	c.compare(t, step, from, got, asked)

	switch step {
	case delegRefresh:
		from.token, from.key = granted.RefreshToken, key
		if rapid.Bool().Draw(t, "refresh again") {
			return []delegHeld{got, from}
		}
		return []delegHeld{from, got}
	case delegGive:
		got.holder = "workload:" + to
		got.next = []string{delegTake}
		got.actors = from.actors + 1
	case delegExchange:
		return nil
	}
	return []delegHeld{got}
}

func (c delegChains) send(step string, from delegHeld, key *testbed.Key, to string, params ...string) testbed.Answer {
	w := c.at(c.Holding(key))
	switch step {
	case delegRefresh:
		return w.Refresh(from.holder, from.token, params...)
	case delegGive:
		if from.isForAll {
			params = append(params, "resource", testbed.Tickets)
		}
		return w.give(from.holder, from.token, to, params...)
	case delegTake:
		return w.take(from.token, strings.TrimPrefix(from.holder, "workload:"), params...)
	default:
		return w.Exchange(from.token, params...)
	}
}

// compare is the property.
func (c delegChains) compare(t *rapid.T, step string, from, got delegHeld, asked []string) {
	within := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(scope string) bool { return !slices.Contains(all, scope) })
	}
	// A confidential client and a sub-agent may prove another key. An upstream's credential
	// is the one exception to binding: it has the server's key, if any.
	needsSameKey := step == delegGive || step == delegRefresh && from.holder == "cli"
	switch {
	case !within(got.scopes, from.scopes) || asked != nil && !within(got.scopes, asked):
		t.Fatalf("%s made the scopes %v of %v, when asked for %v", step, got.scopes, from.scopes, asked)
	case got.expiry > from.expiry:
		t.Fatalf("%s added %d s", step, got.expiry-from.expiry)
	case from.key != nil && got.key == nil && step != delegExchange:
		t.Fatalf("%s lost the key", step)
	case from.key != nil && got.key != from.key && needsSameKey:
		t.Fatalf("%s took another key", step)
	}
	c.count(step+", bound", from.key != nil)
	c.count(step+" from the one address", from.isForAll)
	c.count(step+" from the one address, bound", from.isForAll && from.key != nil)
	c.count(step+", asking for more", !within(asked, from.scopes))
	c.count(step+", cut short", got.expiry == from.expiry && got.expiry < c.Clock.Unix(5*time.Minute))
	c.count("5 actors", step == delegTake && got.actors == 5)
	c.count("5 actors, bound", step == delegTake && got.actors == 5 && from.key != nil)
}

func (c delegChains) count(what string, happened bool) {
	if happened {
		c.seen[what]++
	}
}

func delegThumbprint(key *testbed.Key) string {
	if key == nil {
		return ""
	}
	return key.Thumbprint()
}
