package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/wire"
)

var (
	allScopes = []string{"read", "write", "purge"}
	// guarded has a client that a server can ask by, which puts that server at the one address.
	guarded = strings.Replace(company, "clients: [", `clients: [{id: guard, jwks_uri: "https://t.example/keys"},`, 1)
	today   = time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC)
)

// redraw draws a key anew, now and then, so that many edits change few keys and some of those narrow.
func redraw[T any](t *rapid.T, always bool, key *T, from *rapid.Generator[T]) {
	if always || rapid.IntRange(0, 5).Draw(t, "redraws") == 5 {
		*key = from.Draw(t, "value")
	}
}

func oneOf[T any](values ...T) *rapid.Generator[T] { return rapid.SampledFrom(values) }

func drawRule(t *rapid.T, rule catalog.Rule, anew bool) *catalog.Rule {
	other := anyRule.Draw(t, "rule")
	redraw(t, anew, &rule.Effect, rapid.Just(other.Effect))
	redraw(t, anew, &rule.Who, rapid.Just(other.Who))
	redraw(t, anew, &rule.Clients, rapid.Just(other.Clients))
	redraw(t, anew, &rule.Servers, rapid.Just(other.Servers))
	redraw(t, anew, &rule.Scopes, rapid.Just(other.Scopes))
	redraw(t, anew, &rule.When, rapid.Just(other.When))
	return &rule
}

func drawServer(t *rapid.T, server catalog.Server, anew bool) *catalog.Server {
	tool := catalog.Tool{Name: "run"}
	hadTool := len(server.Tools) > 0
	if hadTool {
		tool = server.Tools[0]
	}
	redraw(t, !hadTool, &tool.Risk, oneOf(catalog.Read, catalog.Write, catalog.Destructive))
	redraw(t, !hadTool, &tool.Scope, oneOf("read", "write"))
	redraw(t, !hadTool, &tool.When, oneOf("", "true", "false"))
	redraw(
		t,
		!hadTool,
		&tool.Approval,
		oneOf(
			nil,
			&catalog.CallApproval{},
			&catalog.CallApproval{When: "false"},
			&catalog.CallApproval{Required: new(false)},
		),
	)
	if hadTool {
		server.Tools = []catalog.Tool{tool}
	}
	redraw(t, anew, &server.Tools, oneOf([]catalog.Tool{tool}, nil))
	redraw(t, anew, &server.Approved, oneOf(new(true), new(true), new(false)))
	redraw(
		t,
		anew,
		&server.ApprovedUntil,
		oneOf(catalog.Moment{}, catalog.MomentOf(today.Add(time.Hour)), catalog.MomentOf(today.Add(-time.Hour))),
	)
	redraw(t, anew, &server.Client, oneOf("guard", "guard", "guard", ""))
	redraw(t, anew, &server.Scopes, oneOf(allScopes, allScopes[:2]))
	redraw(t, anew, &server.DefaultScopes, oneOf(nil, allScopes[:1], allScopes[1:2]))
	wide := catalog.Resource{
		Prefix: "docs://",
		Scope:  "read",
	}
	inner := catalog.Resource{
		Prefix: "docs://pay/",
		Scope:  "write",
	}
	redraw(t, anew, &server.Resources, oneOf([]catalog.Resource{wide, inner}, []catalog.Resource{wide}, nil))
	return &server
}

func drawUpstream(t *rapid.T, upstream catalog.Upstream) *catalog.Upstream {
	scopes := rapid.MapOfN(oneOf("crm.read", "crm.write"), oneOf("read", "write"), 1, 2).Draw(t, "backing")
	upstream.Access = oneOf([]catalog.Access{{Server: "tickets", Scopes: scopes}}, nil).Draw(t, "access")
	return &upstream
}

func drawClient(t *rapid.T, client catalog.Client) *catalog.Client {
	grants := oneOf(catalog.GrantDeviceCode, catalog.GrantIDJAG, catalog.GrantRefreshToken)
	client.Grants = rapid.SliceOfNDistinct(grants, 0, 3, rapid.ID).Draw(t, "grants")
	return &client
}

// allowances lists all that a catalog lets a question's subject do.
func allowances(c *catalog.Snapshot, q policy.Question) (allowed []string) {
	q.Now = today
	held := policy.Decide(c, policy.Suppose(c, q)).Scopes
	allowed = slices.Clone(held)
	for _, use := range usesOf(c, atOneAddress(c, q, false)) {
		allowed = append(allowed, use+" at the one address")
	}
	for _, via := range []policy.Via{policy.ViaDevice, policy.ViaDeviceSignIn} {
		onDevice := q
		onDevice.Grant = policy.Grant{Via: via, Provider: "people"}
		for _, scope := range policy.Decide(c, policy.Suppose(c, onDevice)).Scopes {
			allowed = append(allowed, scope+" by "+string(via))
		}
	}
	q.Scopes, q.Limit = nil, limit(held...)
	return slices.Concat(allowed, callsOf(c, q), policy.DecideUpstream(c, c.Upstream("crm"), q).Scopes)
}

// callsOf lists the calls that the token of a question is allowed.
func callsOf(c *catalog.Snapshot, q policy.Question) (allowed []string) {
	decide := func(call *policy.Call) policy.Decision {
		q.Call = call
		return policy.Decide(c, policy.Suppose(c, q))
	}
	for _, uri := range []string{"docs://handbook", "docs://pay/june"} {
		if decide(&policy.Call{Kind: wire.OfResource, Name: uri}).Allowed() {
			allowed = append(allowed, uri)
		}
	}
	for name, approval := range map[string]policy.Approval{"run": policy.Given, "run unasked": policy.NotRequested} {
		if decide(&policy.Call{Kind: wire.OfTool, Name: "run", Facts: plainCall(approval)}).Allowed() {
			allowed = append(allowed, name)
		}
	}
	return allowed
}

// usesOf lists the scopes that the token of a question holds, its calls, and what its server gets for it upstream.
func usesOf(c *catalog.Snapshot, q policy.Question) []string {
	behind := q
	behind.Upstream = "crm"
	scopesOf := func(q policy.Question) []string { return policy.Decide(c, policy.Suppose(c, q)).Scopes }
	return slices.Concat(scopesOf(q), callsOf(c, q), scopesOf(behind))
}

func atOneAddress(c *catalog.Snapshot, q policy.Question, turnedOff bool) policy.Question {
	return q.At(c.Server(q.Server), turnedOff)
}

// plainCall has no arguments, and is of a tool that is as approved.
type plainCall policy.Approval

func (plainCall) Definition(*catalog.CompiledTool) (policy.Definition, error) {
	return policy.AsApproved, nil
}

func (plainCall) Arguments() policy.Arguments {
	return policy.Arguments{Values: func() condition.Arguments { return nil }}
}

func (plainCall) Usage() (policy.Usage, error)         { return policy.Usage{}, nil }
func (c plainCall) Approval() (policy.Approval, error) { return policy.Approval(c), nil }

func TestAChangeThatIsClassedAsNarrowingNeverWidensADecision(t *testing.T) {
	const people = `- {name: people, issuer: "https://people.example", sso: {client_id: authz}}`
	base := build(t, guarded+people+"\n")
	var byDevice int
	narrowed := map[catalog.Kind]int{}
	rapid.Check(t, func(t *rapid.T) {
		start := []catalog.Object{drawServer(t, *base.Server("tickets"), true), drawUpstream(t, *base.Upstream("crm"))}
		start = append(start, drawClient(t, *base.Client("editor")))
		for i := range 3 {
			start = append(start, drawRule(t, catalog.Rule{Name: fmt.Sprint("r", i)}, true))
		}
		start = append(
			start,
			&catalog.Rule{
				Name:    "usual",
				Effect:  catalog.Allow,
				Who:     []string{"group:a"},
				Servers: []string{"*"},
				Scopes:  []string{"*"},
			},
		)
		first, faults := base.With(catalog.Edit{Put: start}, site)
		if len(faults) > 0 {
			t.Fatal(faults)
		}
		before, questions := first.Next, rapid.SliceOfN(anyQuestion, 12, 12).Draw(t, "questions")
		for _, edit := range []catalog.Edit{
			{Put: []catalog.Object{drawRule(t, *before.Rule("r0"), false)}},
			{Put: []catalog.Object{drawRule(t, *before.Rule("r1"), false), drawRule(t, *before.Rule("r2"), false)}},
			{Put: []catalog.Object{drawRule(t, catalog.Rule{Name: "new"}, true)}},
			{Delete: []catalog.Key{before.Rule("r0").Key()}},
			{Put: []catalog.Object{drawServer(t, *before.Server("tickets"), false)}},
			{Put: []catalog.Object{drawServer(t, *before.Server("tickets"), false)}},
			{Put: []catalog.Object{drawUpstream(t, *before.Upstream("crm"))}},
			{Put: []catalog.Object{drawClient(t, *before.Client("editor"))}},
		} {
			draft, faults := before.With(edit, site)
			if len(faults) > 0 || len(draft.Changes) == 0 || !draft.OnlyNarrows() {
				continue
			}
			narrowed[draft.Changes[0].Key.Kind]++
			for _, q := range questions {
				if had := widensNothing(t, draft, q); slices.Contains(had, "read by "+string(policy.ViaDeviceSignIn)) {
					byDevice++
				}
			}
		}
	})
	assert.AtLeast(t, "the questions that a device was allowed", byDevice, 50)
	for _, kind := range []catalog.Kind{catalog.Rules, catalog.Servers, catalog.Upstreams, catalog.Clients} {
		if narrowed[kind] < 50 {
			t.Errorf("only %d changes to %s were classed as narrowing", narrowed[kind], kind)
		}
	}
}

// widensNothing returns what the question's subject could do before the draft.
func widensNothing(t *rapid.T, draft *catalog.Draft, q policy.Question) []string {
	had := allowances(draft.Before, q)
	for _, allowed := range allowances(draft.Next, q) {
		if !slices.Contains(had, allowed) {
			t.Fatalf("%v gives %s to %+v", draft.Changes[0].Differences(), allowed, q)
		}
	}
	return had
}

func TestATokenForTheOneAddressIsAllowedNoMoreThanOneForTheServer(t *testing.T) {
	base := build(t, guarded, allowAll)
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		server := drawServer(t, *base.Server("tickets"), true)
		server.RequireDPoP = rapid.Bool().Draw(t, "requires a key")
		objects := []catalog.Object{server, drawUpstream(t, *base.Upstream("crm"))}
		for i := range 2 {
			objects = append(objects, drawRule(t, catalog.Rule{Name: fmt.Sprint("r", i)}, true))
		}
		draft, faults := base.With(catalog.Edit{Put: objects}, site)
		if len(faults) > 0 {
			t.Fatal(faults)
		}
		c := draft.Next
		for _, q := range rapid.SliceOfN(anyQuestion, 12, 12).Draw(t, "questions") {
			q.Server, q.Now = server.Name, today
			q.Client = oneOf("editor", "editor", "nightly", "https://unlisted.example/client.json").Draw(t, "client")
			q.Key = &policy.Key{UnboundToken: rapid.Bool().Draw(t, "is unbound")}
			turnedOff := rapid.IntRange(0, 5).Draw(t, "is turned off") == 5
			atOne := usesOf(c, atOneAddress(c, q, turnedOff))
			if len(atOne) > 0 && (turnedOff || server.Client == "" || c.Caller(q.Client) == nil) {
				t.Fatalf("the one address gives %v to %+v at a server that it does not reach", atOne, q)
			}

			q.Scopes, q.Limit = server.Scopes, nil
			issued := policy.Decide(c, policy.Suppose(c, q)).Scopes
			q.Scopes, q.Limit = nil, limit(issued...)
			if more := policy.Without(atOne, usesOf(c, q)); len(more) > 0 {
				t.Fatalf("only the one address gives %v to %+v", more, q)
			}
			for _, use := range atOne {
				seen[use]++
			}
		}
	})
	for _, use := range []string{"read", "write", "run", "run unasked", "docs://pay/june", "crm.read"} {
		assert.AtLeast(t, "the questions that were allowed "+use, seen[use], 1)
	}
}
