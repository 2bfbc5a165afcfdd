package bench

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/demo/sample"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testdb"
)

const (
	// The provider's keys are inline, so nothing connects to it, or to any other of these URLs.
	staffProvider = "https://idp.example.com"
	serverURLs    = "https://mcp.example.com/s%d"
	upstreamURLs  = "https://api.example.com/u%d"

	rulesPerServer, serversPerUpstream = 10, 10
	// Each person has one receipt for each of so many days.
	daysOfHistory = 20
	agentKeys     = 300
)

// companySize also sets the numbers of clients, upstreams, rules and receipts.
type companySize struct{ servers, people int }

var (
	usualSize = companySize{servers: 100, people: 10_000}
	largeSize = companySize{servers: 1000, people: 100_000}
)

// company is what the benchmarks' catalogs and requests are made from. Each person is in the team of one server.
type company struct {
	companySize
	tb       testing.TB
	provider *testbed.Key
	// secret is every client's.
	secret string
	keys   [agentKeys]*dpop.Key
	// backend, unless empty, is that of two more servers, whose tools are called.
	backend string
	// listed is how many more are served, with twenty tools each.
	listed int
}

func newCompany(tb testing.TB, size companySize) *company {
	tb.Helper()
	c := &company{companySize: size, tb: tb, provider: testbed.NewKey(tb), secret: sample.NewSecret()}
	for i := range c.keys {
		c.keys[i] = rig.NewDPoPKey(tb)
	}
	return c
}

func (c *company) manifest() string {
	var clients, servers, rules, upstreams strings.Builder
	for n := range c.servers {
		fmt.Fprintf(&clients, "  - {id: s%d, secret: '${SECRET}', grants: [token_exchange]}\n", n)
		fmt.Fprintf(
			&servers,
			"  - {name: s%d, url: '"+serverURLs+"', approved: true, client: s%d, scopes: [read, write], "+
				"tools: [{name: search, risk: read, scope: read}]}\n",
			n,
			n,
			n,
		)
		writeRules(&rules, n)
		if n%serversPerUpstream == 0 {
			fmt.Fprintf(
				&upstreams,
				"  - name: u%d\n    kind: jwt\n    url: "+upstreamURLs+"\n    access:\n",
				n/serversPerUpstream,
				n/serversPerUpstream,
			)
		}
		fmt.Fprintf(&upstreams, "      - {server: s%d, scopes: {api.read: read}}\n", n)
	}
	moreServers, moreRules := c.withCalls()
	servers.WriteString(moreServers)
	rules.WriteString(moreRules)
	return fmt.Sprintf(`version: 1
identity_providers:
  - {name: corp, issuer: '%s', jwks: %s, groups_claim: groups, email_domains: [example.com],
     id_jag: {accept: true, reusable: false}}
clients:
  - {id: nightly, secret: '${SECRET}', grants: [client_credentials]}
  - {id: editor, secret: '${SECRET}', grants: [id_jag]}
%sservers:
%srules:
%supstreams:
%s`, staffProvider, c.provider.JWKS(), &clients, &servers, &rules, &upstreams)
}

// writeRules gives each request a condition to evaluate. One rule in a hundred is for every server.
func writeRules(w *strings.Builder, server int) {
	rule := func(n int, effect, who, servers, more string) {
		fmt.Fprintf(
			w,
			"  - {name: s%d-%d, effect: %s, who: [%s], servers: [%s], scopes: ['*']%s}\n",
			server,
			n,
			effect,
			who,
			servers,
			more,
		)
	}
	own := fmt.Sprint("s", server)
	rule(0, "allow", fmt.Sprintf("'group:team-%d'", server), own, "")
	rule(1, "allow", "'client:nightly'", own, "")
	rule(2, "deny", "'user:*', 'client:nightly'", own, `, when: '"contractors" in subject.groups'`)
	for n := 3; n < rulesPerServer; n++ {
		servers := own
		if n == 3 && server%10 == 0 {
			servers = "'*'"
		}
		rule(n, "allow", fmt.Sprintf("'group:project-%d-%d'", server, n), servers, "")
	}
}

// installation is a company's authz, with everyone known and their history stored.
type installation struct {
	*rig.Server
	company *company
	db      *store.DB
	// link signs in to the console.
	link string
	// granted counts the answers that must each have a receipt.
	granted int
}

func (c *company) install(at store.Location) *installation {
	c.tb.Helper()
	variables := rig.StoredAt(at).
		With(rig.Env{"AUTHZ_MANIFEST": rig.ManifestFile(c.tb, c.manifest()), "SECRET": c.secret})
	inHaste := variables
	if at.URL != "" {
		requireDurableCommits(c.tb, at)
		inHaste = variables.With(
			rig.Env{"PGOPTIONS": "-c synchronous_commit=off"},
		) // Only for the server that fills the database.
	}
	first := &installation{Server: rig.Serve(c.tb, inHaste), company: c}
	first.meetEveryone()
	first.Stop()

	in := &installation{company: c, db: testdb.Open(c.tb, at), granted: c.people * daysOfHistory}
	assert.NoError(c.tb, addHistory(c.tb, in.db))
	in.Server = rig.Serve(c.tb, variables)
	in.link = rig.LinkPattern.FindString(rig.Authz(c.tb, variables, "admin", "link").Succeeds())
	return in
}

func requireDurableCommits(tb testing.TB, at store.Location) {
	tb.Helper()
	db := testdb.Open(tb, at)
	defer db.Close()
	for _, setting := range []string{"fsync", "synchronous_commit"} {
		var value string
		assert.NoError(tb, db.Read(tb.Context()).Raw("SELECT current_setting(?)", setting).Scan(&value).Error)
		if value == "off" {
			tb.Fatalf("PostgreSQL has %s off, so its commits are not durable", setting)
		}
	}
}

// meetEveryone gets one token for each person. It goes in parts, so that no ID-JAG expires while it waits.
func (in *installation) meetEveryone() {
	in.TB.Helper()
	const part = 10_000
	requests := in.company.idJAGs(in.Server, withoutProofs)
	for range in.company.people / part {
		m, err := load(in.TB.Context(), in.Address(), requests(part), connections, 5*time.Minute)
		assert.NoError(in.TB, err)
		in.granted += m.answers
	}
}

// addHistory copies today's receipts to earlier days, counts them, and lets the database settle.
func addHistory(tb testing.TB, db *store.DB) error {
	tb.Helper()
	ctx, now := tb.Context(), time.Now()
	today := receipt.New(ctx, receipt.TokenIssue, now.Add(-time.Hour)).ID
	for day := daysOfHistory - 1; day > 0; day-- {
		then := now.AddDate(0, 0, -day)
		timeOfID := receipt.New(ctx, receipt.TokenIssue, then).ID[:13]
		err := db.Exec(ctx).Exec(
			`INSERT INTO receipts (tenant, id, time_ms, action, outcome, reason,
			  subject, client, server, trace_id, body)
			SELECT tenant, ? || substr(id, 14), ?, action, outcome, reason, subject, client,
			  server, trace_id, replace(body, id, ? || substr(id, 14))
			FROM receipts WHERE tenant = 'default' AND id > ? AND action = ?`,
			timeOfID,
			then.UnixMilli(),
			timeOfID,
			today,
			receipt.TokenIssue,
		).Error
		if err != nil {
			return err
		}
	}
	err := errors.Join(
		db.Exec(ctx).Exec("DELETE FROM tallies").Error,
		db.Exec(ctx).Exec("DELETE FROM tally_progress").Error,
	)
	for range 3 { // A roll-up counts a million at most.
		if err == nil {
			err = receipt.RollUp(ctx, db, now.Add(time.Hour))
		}
	}
	if err == nil && db.Dialect() == store.Postgres {
		if err = db.Exec(ctx).Exec("VACUUM ANALYZE").Error; err == nil {
			err = db.Exec(ctx).Exec("CHECKPOINT").Error
		}
	}
	return err
}

// hasEveryReceipt also shows that each call's decision was an allowance, which its status does not.
func (in *installation) hasEveryReceipt() {
	in.TB.Helper()
	in.Stop()
	var receipts int64
	actions := []receipt.Action{receipt.TokenIssue, receipt.TokenExchange, receipt.CallDecide}
	assert.NoError(
		in.TB,
		in.db.Read(in.TB.Context()).
			Model(&receipt.Row{}).Where("action IN ? AND outcome = ?", actions, receipt.Allow).Count(&receipts).Error,
	)
	assert.Equal(in.TB, "receipts", int(receipts), in.granted)
}
