package replay_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy/replay"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func denying(who, server, scope string) string {
	return fmt.Sprintf(
		`rules: [{name: proposal, effect: deny, who: [%q], servers: [%q], scopes: [%q]}]`,
		who,
		server,
		scope,
	)
}

func unjudged(r replay.Report) map[replay.Cause]int {
	counts := map[replay.Cause]int{}
	for _, u := range r.Unjudged {
		counts[u.Cause] = u.Count
	}
	return counts
}

func TestAReplayForetellsWhatTheServerThenDecides(t *testing.T) {
	t.Parallel()
	o := startReplayWorld(t)
	send := o.traffic()
	before := send()
	r := replayed(o.World, "", "")
	if r.Examined < len(before) || r.Proposed.Decisions+r.Earlier.Decisions+len(r.Unjudged) > 0 {
		t.Fatalf("with no change: got %+v", r)
	}
	notes := fmt.Sprintf(
		`servers: [{name: notes, url: %q, client: notes-server, scopes: [notes.read, notes.write], `,
		o.notes.URL,
	)
	// Each is applied in turn, on top of those before.
	for _, change := range []string{
		denying("workload:helper", "tickets", "*"),
		denying("client:tickets-server", "wiki", "*"),
		denying("user:ada@example.com", "tickets", "tickets.read"),
		denying("group:support", "notes", "notes.write"),
		denying("group:sales", "wiki", "*"),
		`rules: [{name: all, effect: allow, who: ["user:*", "workload:helper"], servers: ["*"], scopes: ["*"]}]`,
		`servers: [{name: payroll, url: "https://mcp.example.com/payroll", approved: true, scopes: [payroll.read]}]`,
		`servers: [{name: tickets, url: "https://mcp.example.com/tickets", client: tickets-server, ` +
			`scopes: [tickets.read, tickets.write], default_scopes: [tickets.write]}]`,
		`upstreams: [{name: search, kind: jwt, url: "https://search.example.com", ` +
			`access: [{server: tickets, scopes: {search: tickets.read}}]}]`,
		`clients: [{id: editor, secret: (stored), grants: [id_jag, token_exchange], ` +
			`idp_client_ids: {corp: editor-at-corp}, may_delegate_to: ["workload:outsider"]}]`,
		notes + `tools: [{name: search, risk: read, scope: notes.read, when: 'args.text == "secret"', log_args: [text]},
			{name: summarize, risk: read, scope: notes.read}, {name: comment, risk: destructive, scope: notes.read},
			  {name: purge, risk: write, scope: notes.write}]}]`,
	} {
		report := replayed(o.World, "", change)
		o.Admin(http.MethodPost, "/apply", "{version: 1, "+change+"}").OK()
		after, turned := send(), 0
		for name, was := range before {
			foretold := was.Outcome
			if i := slices.IndexFunc(
				report.Changed,
				func(c replay.Change) bool { return c.Receipt == was.ID },
			); i >= 0 {
				foretold, turned = report.Changed[i].Would, turned+1
				assert.DeepEqual(t, name+", its reason", report.Changed[i].Reason, after[name].Reason)
			}
			if foretold != after[name].Outcome {
				t.Errorf("%s: %s was foretold as %s, and got %+v", change, name, foretold, after[name])
			}
		}
		if turned == 0 || unjudged(report)[replay.NotReproduced] > 0 {
			t.Errorf("%s: got %+v", change, report)
		}
		before = after
	}
}

func TestAReplaySaysWhoLosesWhatAndTellsEarlierChangesApart(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.Exchange(w.AccessTokenFor(ada)).Granted()
		w.AccessTokenFor(ada)
		his := w.Receipt(w.Redeem(w.IDJAG(bo)))
		w.ClientCredentials("nightly").Granted()
		w.Put("/rules/stop", `{effect: deny, who: ["client:nightly"], servers: [tickets], scopes: ["*"]}`)

		r := replayed(
			w,
			"",
			`rules: [{name: a, effect: deny, who: ["group:support"], servers: [tickets], scopes: [tickets.read]}]`,
		)
		assert.DeepEqual(t, "the counts", r.Proposed.Counts, replay.Counts{Lost: 1, Narrowed: 3})
		assert.DeepEqual(
			t,
			"the receipts",
			r.Changed,
			[]replay.Change{
				{Receipt: his.ID, Was: "allow", Would: "deny", Recorded: "allow", Reason: wire.DeniedByRule},
			},
		)
		hers := r.Proposed.Effects[0]
		assert.DeepEqual(t, "her loss", []any{hers.Who(), hers.Client, hers.Server, hers.Loses.Names(), hers.Rules},
			[]any{"ada@example.com", "editor", "tickets", []string{"tickets.read", "crm.read at crm"}, []string{"a"}})
		assert.DeepEqual(
			t,
			"the earlier change",
			[]any{r.Earlier.Counts, r.Earlier.Effects[0].Subject},
			[]any{replay.Counts{Lost: 1}, "client:nightly"},
		)
		assert.DeepEqual(
			t,
			"the summary",
			r.Summary(),
			"Of the 5 decisions judged from the last 7 days, 4 would change: 1 refused, 3 with fewer scopes.",
		)

		undone := replayed(
			w,
			"",
			`rules: [{name: stop, effect: deny, who: ["client:ops"], servers: [tickets], scopes: ["*"]}]`,
		).Changed[0]
		assert.DeepEqual(
			t,
			"undoing it",
			[]receipt.Outcome{undone.Recorded, undone.Was, undone.Would},
			[]receipt.Outcome{"allow", "deny", "allow"},
		)
		assert.DeepEqual(t, "pruning", replayed(w, "?prune=true", "").Proposed.Lost, 4)
		w.Redeem(w.IDJAG(bo)).Granted()
		w.Admin(http.MethodGet, "/rules/a", "").Is(http.StatusNotFound)
	})
}

func TestAReplayUsesTheFactsOfTheTime(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	w.AccessTokenFor(bo)
	w.Clock.Advance(48 * time.Hour)
	between := w.Clock.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
	w.AccessTokenFor(bo)
	w.Clock.Advance(time.Hour)
	w.AccessTokenFor(bo, testbed.Claims{"groups": []string{"support"}, "email": "robert@example.com"})

	for change, want := range map[string]int{
		denying("group:contractors", "tickets", "*"):       2,
		denying("user:bo@example.com", "tickets", "*"):     3,
		denying("user:robert@example.com", "tickets", "*"): 1,
		`rules: [{name: a, effect: deny, who: ["user:*"], servers: ["*"], ` +
			`scopes: ["*"], when: 'now < timestamp("` + between + `")'}]`: 1,
		`servers: [{name: tickets, url: "` + testbed.Tickets + `", scopes: [tickets.read, tickets.write], ` +
			`approved: true, approved_until: "` + between + `"}]`: 2,
		`clients: [{id: editor, secret: (stored), grants: [token_exchange]}]`: 3,
	} {
		assert.DeepEqual(t, change, replayed(w, "", change).Proposed.Lost, want)
	}
	assert.DeepEqual(t, "one day", replayed(w, "?days=1", "").Examined, 2)
	assert.DeepEqual(t, "a limit that is just met", replayed(w, "?limit=3", "").Stopped, "")
	r := replayed(w, "?limit=2", "")
	if r.Stopped != replay.AtLimit || !strings.Contains(r.Shortfall(), "latest 2 receipts") {
		t.Errorf("past the limit: got %+v", r)
	}
}

func TestAReplaySaysWhatItCouldNotJudge(t *testing.T) {
	t.Parallel()
	o := startReplayWorld(t)
	o.notes.Set(
		`tools: [{name: search, risk: read, scope: notes.read, when: 'args.text != "secret"'}, ` +
			`{name: comment, risk: write, scope: notes.write, rate: 2/m, log_args: [text]}]`,
	)
	token := o.notes.Token(ada)
	o.notes.Call(token, "search", hello).Ran()
	o.notes.Call(token, "comment", hello).Ran()
	o.notes.Call(token, "comment", `{"text": "`+strings.Repeat("x", 2000)+`"}`).Ran()
	o.notes.Call(token, "comment", hello).Stopped(wire.RateLimited)
	o.ClientCredentials("nightly", "client_secret", "wrong")
	o.ClientCredentials("nightly", "resource", "https://nowhere.example")
	others := map[replay.Cause]int{replay.OtherRefusal: 2, replay.ServerNotKnown: 1}

	r := replayed(o.World, "", denying("group:support", "notes", "notes.read"))
	assert.DeepEqual(
		t,
		"by a rule, under a condition that stays",
		[]any{r.Proposed.Effects[0].Loses.Calls, unjudged(r)},
		[]any{[]string{"search"}, others},
	)
	for when, lacking := range map[string]int{
		`args.text == "a"`: 2,
		`size(args) == 0`:  3,
		`args.other == 1`:  3,
		`client.id == "a"`: 0,
	} {
		tool := `risk: read, scope: notes.read, when: '` + when + `'}`
		r := replayed(
			o.World,
			"",
			fmt.Sprintf(
				`servers: [{name: notes, url: %q, scopes: [notes.read, notes.write], `+
					`tools: [{name: search, %s, {name: comment, %[2]s]}]`,
				o.notes.URL,
				tool,
			),
		)
		assert.DeepEqual(
			t,
			when,
			[]int{unjudged(r)[replay.ArgumentsNotKept], r.Proposed.Lost},
			[]int{lacking, 3 - lacking},
		)
	}
}

func TestAReplayRefusesBadInput(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	w.Admin(http.MethodPost, "/replay", "version: 1\n"+denying("user:*", "tikets", "*")).
		Is(http.StatusUnprocessableEntity, `"line":2`, "tickets")
	w.Admin(http.MethodPost, "/replay", "{version: 1, tenant: other}").
		Is(http.StatusUnprocessableEntity, "tenant is other")
	for _, query := range []string{"days=0", "days=91", "limit=250001", "day=1"} {
		w.Admin(http.MethodPost, "/replay?"+query, "{version: 1}").Is(http.StatusUnprocessableEntity)
	}
	secret := strings.Repeat("s3cr3t.", 6)
	assert.DeepEqual(
		t,
		"what is kept of unknown scopes",
		w.Receipt(w.ClientCredentials("nightly", "scope", "tickets.read new "+secret)).Asked.Scopes,
		[]string{"tickets.read", "new", "(other scopes)"},
	)
}

func TestAReportIsBoundedAndItsCountsAreNot(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	model := w.Receipt(w.Redeem(w.IDJAG(ada)))
	var rows []*receipt.Row
	for i := range 1100 {
		r := model
		r.ID, r.Subject = receipt.New(t.Context(), r.Action, r.Time).ID, fmt.Sprint("person-", i)
		row, _ := r.Row("default")
		rows = append(rows, row)
	}
	if err := w.Database().Exec(t.Context()).CreateInBatches(rows, 100).Error; err != nil {
		t.Fatal(err)
	}
	r := replayed(w, "", denying("user:*", "*", "*"))
	assert.DeepEqual(
		t,
		"the sizes",
		[]int{r.Examined, r.Proposed.Lost, len(r.Changed), len(r.Proposed.Effects), r.Proposed.Unlisted},
		[]int{1101, 1101, 1000, 1000, 101},
	)

	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	source := replay.Source{Receipts: receipt.Decided(w.Database().Read(late), "default", time.Time{})}
	if r, err := replay.Run(late, source, catalog.Empty(), catalog.Empty(), 10); err != nil ||
		r.Stopped != replay.OutOfTime {
		t.Errorf("past its deadline: got %+v, %v", r, err)
	}
}

func TestGroupsThatCanOnlyDenyAreReplayedAndSaved(t *testing.T) {
	t.Parallel()
	w := testbed.New(t).WithSCIM("")
	w.ProvisionGroup("support", w.Provision("bo"))
	w.AccessTokenFor(bo)
	lockout := denying("group:contractors", "tickets", "*")
	assert.DeepEqual(t, "lost", replayed(w, "", lockout).Proposed.Lost, 1)

	w.Admin(http.MethodPost, "/apply", "{version: 1, "+lockout+"}").OK()
	refused := w.Receipt(w.Redeem(w.IDJAG(bo)).Refused(wire.AccessDenied, wire.DeniedByRule))
	r := replayed(w, "", denying("group:sales", "tickets", "*"))
	assert.DeepEqual(t, "gained, and not judged", []int{r.Proposed.Gained, len(r.Unjudged)}, []int{2, 0})
	assert.DeepEqual(t, "the saved test passes", run(t, exported(t, w), saved(w, refused.ID).File)[0].Passed, true)
}

func TestAReplayShowsWhatAProposalWouldDoOnceApproved(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	w.WithTwoPeople()
	w.AccessTokenFor(ada)
	w.Redeem(w.IDJAG(ada, testbed.Claims{"resource": testbed.Payroll, "scope": "payroll.read"}))
	r := replayed(
		w,
		"",
		`rules: [{name: pay, effect: allow, who: ["user:*"], servers: [payroll], scopes: ["*"]}], servers: [
		{name: tickets, url: "https://moved.example", approved: true, client: tickets-server,
		  scopes: [tickets.read, tickets.write]},
		{name: payroll, url: "`+testbed.Payroll+`", approved: true, scopes: [payroll.read, payroll.write]}]`,
	)
	assert.DeepEqual(t, "the counts", r.Proposed.Counts, replay.Counts{Gained: 1})
}
