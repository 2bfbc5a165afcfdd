package directory_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const expired = "longer ago than identity_max_age"

func TestGroupsThatAreNotRestatedBecomeUnknown(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.Replica()
		w.Redeem(w.IDJAG(ana)).Granted()
		w.Clock.Advance(24 * time.Hour)
		other.Redeem(w.IDJAG(ana, unstated)).Gives(readAndWrite)

		w.Clock.Advance(time.Second)
		refusal := other.Redeem(w.IDJAG(ana, unstated))
		refusal.Refused(wire.AccessDenied, wire.NotPermitted, "groups at corp are not known", expired, "by SCIM")
		if r := w.Receipt(refusal); len(r.Groups) > 0 || !slices.Equal(r.GroupsUnknown, []string{"corp"}) {
			t.Errorf("the receipt has the groups %v, and %v unknown", r.Groups, r.GroupsUnknown)
		}
		w.RequestIDJAG(w.IDToken(ana, unstated)).Refused(wire.AccessDenied, wire.NotPermitted, expired)

		// The link in the refusal mends it.
		link := "/sign-in/corp"
		w.WithSignIn().Redeem(w.IDJAG(ana, unstated)).Refused(wire.AccessDenied, wire.NotPermitted, w.Issuer+link)
		w.Browser(ana).Open(link).OK()
		other.Redeem(w.IDJAG(ana, unstated)).Gives(readAndWrite)
	})
}

func TestExpiredGroupsArmEveryDenyRule(t *testing.T) {
	w := admitAnyone(testbed.New(t))
	w.Redeem(w.IDJAG(ana)).Gives(readAndWrite)
	w.Clock.Advance(25 * time.Hour)
	w.Redeem(w.IDJAG(ana, unstated)).Gives(readOnly)
	w.Redeem(w.IDJAG(ana, unstated), "scope", "tickets.write").Refused(wire.AccessDenied, wire.DeniedByRule, expired)
}

func TestARestatementCountsUnderAShortMaxAge(t *testing.T) {
	w := testbed.New(t)
	w.Put("/settings", "{identity_max_age: 3s}")
	for range 3 {
		w.Redeem(w.IDJAG(ana)).Granted()
		w.Clock.Advance(2 * time.Second)
		w.Redeem(w.IDJAG(ana, unstated)).Granted()
	}
}

func TestExpiredGroupsCloseEveryPath(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", "{identity_max_age: 100s}")
	cluster := w.Cluster("helper")
	cluster.List("triage", `acts_for: ["group:support"], may_delegate_to: ["workload:helper"]`)
	asTriage := testbed.AsWorkload(cluster.Token("triage"))
	notes := w.Govern(guard.Backend{URL: w.MCPServer(testbed.MCPOptions{}).URL}, testbed.NotesContracts)

	b := w.Browser(ana)
	tokens, atIDP := b.Authorize("ide").Redeem().Granted(), b.AuthorizeAtIDP("ide").Redeem().Granted()
	until := w.Clock.Now().UTC().AddDate(0, 0, 7).Format(time.DateOnly)
	b.Post("/me/delegate", testbed.Form("workload", "triage", "server", "tickets", "scope", readOnly, "until", until)).
		OK()
	type delegations struct{ Items []struct{ Handle string } }
	standing := testbed.Decode[delegations](w.Post("/delegations", testbed.Form(asTriage...))).Items[0].Handle
	ofTriage := w.Take(standing, cluster.Token("triage")).Granted().AccessToken
	handle := w.Delegate("", ofTriage, "helper", asTriage...).Granted().AccessToken
	forNotes, ownIDJAG := notes.Token(ana), w.OwnIDJAG(ana)

	// The provider goes on vouching for her, and says nothing of her groups.
	w.Clock.Advance(101 * time.Second)
	w.Redeem(w.IDJAG(ana, unstated))
	for name, answer := range map[string]testbed.Answer{
		"a refresh":             w.Refresh("ide", tokens.RefreshToken),
		"an exchange":           w.Exchange(tokens.AccessToken),
		"an introspection":      w.Introspect(tokens.AccessToken),
		"an ID-JAG from /idp":   w.RequestIDJAGAs("ide", wire.TokenTypeRefreshToken, atIDP.RefreshToken),
		"redeeming one":         w.Redeem(ownIDJAG),
		"a standing delegation": w.Take(standing, cluster.Token("triage")),
		"delegating further":    w.Delegate("", ofTriage, "helper", asTriage...),
		"taking that":           w.Take(handle, cluster.Token("helper")),
	} {
		if r := w.Receipt(answer); r.Reason != wire.NotPermitted || !strings.Contains(r.Description, expired) {
			t.Errorf("%s has the reason %q: %s", name, r.Reason, r.Description)
		}
	}
	// Signing in again would mend the first, and a new ID-JAG would not mend the second.
	w.RequestIDJAGAs(
		"ide",
		wire.TokenTypeRefreshToken,
		atIDP.RefreshToken,
	).Refused(
		wire.InvalidGrant,
		wire.NotPermitted,
	)
	w.Redeem(w.IDJAG(ana, unstated)).Refused(wire.AccessDenied, wire.NotPermitted)
	if call := notes.Call(forNotes, "search", `{"text": "x"}`); !strings.Contains(call.Body, expired) {
		t.Errorf("a call got %s", call.Body)
	}
}

func TestAClientThatSignsPeopleInIsToldToDoSoAgain(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", "{identity_max_age: 20s}")
	notes := w.Govern(guard.Backend{URL: w.MCPServer(testbed.MCPOptions{}).URL}, testbed.NotesContracts)
	b := w.Browser(ana)
	signIn := func() string {
		return b.Authorize("ide", "resource", notes.URL, "scope", "notes.read").Redeem().Granted().AccessToken
	}
	const arguments = `{"text": "x"}`
	token, fromIDJAG := signIn(), notes.Token(ana)
	w.Clock.Advance(21 * time.Second)
	notes.Call(token, "search", arguments).Is(http.StatusUnauthorized, "invalid_token")
	notes.Call(fromIDJAG, "search", arguments).Stopped(wire.NotPermitted)
	notes.Call(signIn(), "search", arguments).Ran()
}

func TestACallSaysThatExpiredGroupsKeptAScopeFromItsToken(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", "{identity_max_age: 20s}")
	notes := w.Govern(guard.Backend{URL: w.MCPServer(testbed.MCPOptions{}).URL}, testbed.NotesContracts)
	w.Put("/rules/anyone-reads", `{effect: allow, who: ["user:*"], servers: [notes], scopes: [notes.read]}`)
	const arguments = `{"text": "x"}`
	reads := w.Browser(ana).Authorize("ide", "resource", notes.URL, "scope", "notes.read").Redeem().Granted()
	notes.Call(reads.AccessToken, "comment", arguments).Is(http.StatusForbidden, "insufficient_scope")

	w.Clock.Advance(21 * time.Second)
	thin := w.IDJAG(ana, unstated, claims{"resource": notes.URL, "scope": "notes.read notes.write"})
	narrowed := w.Redeem(thin).Granted().AccessToken
	notes.Call(narrowed, "comment", arguments).Stopped(wire.NotPermitted, "notes.write", expired)
	// Stepping up in a browser has her groups stated again.
	notes.Call(reads.AccessToken, "comment", arguments).Is(http.StatusForbidden, "insufficient_scope")
}

func TestExplainAndReachAgreeThatGroupsHaveExpired(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/admins/auditor", `{who: ["user:audrey@example.com"]}`)
	w.Put("/settings", "{standing_max_age: 4d}")
	w.Cluster().List("triage", `acts_for: ["group:support"]`)
	explain := func(client string) testbed.Answer {
		question := `{"subject": "ana@example.com", "server": "tickets", "client": "` + client + `"}`
		return w.Admin(http.MethodPost, "/explain", question)
	}
	w.Redeem(w.IDJAG(ana)).Granted()
	explain("editor").Is(http.StatusOK, `"allowed":true`)

	w.Clock.Advance(25 * time.Hour)
	explain("editor").Is(http.StatusOK, `"allowed":false`, `"known":false`, `"expired":true`, expired, "/sign-in/corp")
	explain("workload:triage").Is(http.StatusOK, `"allowed":true`, `"known":true`)
	b := w.Browser(testbed.Person("audrey"))
	b.Open("/admin/why?subject=ana@example.com&server=tickets").
		Is(http.StatusOK, expired, "which is too long ago", "Have them sign in", "in its tokens or by SCIM")
	reach := w.Admin(http.MethodGet, "/reach?subject=ana@example.com", "")
	reach.Is(http.StatusOK, `"items":[]`, expired)

	w.Clock.Advance(3 * 24 * time.Hour)
	explain("workload:triage").Is(http.StatusOK, `"allowed":false`, `"expired":true`)
}

func TestARoleEndsWithTheGroupsOfALinkedProvider(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/rules/support", `{effect: allow, who: ["group:corp/support"], servers: [tickets], scopes: ["*"]}`)
	partner := addProvider(t, w, "partner", "groups_claim: groups, "+linking)
	w.Put("/admins/auditor", `{who: ["group:partner/audit"]}`)
	w.Redeem(partner(testbed.Person("ana", "audit")))
	w.Clock.Advance(23 * time.Hour)
	b := w.Browser(ana)
	b.Open("/admin").OK()
	w.Clock.Advance(2 * time.Hour)
	b.Open("/admin").Is(http.StatusForbidden)
}

func TestAnApprovalEndsWithItsApproversGroups(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/settings", "{identity_max_age: 20s}")
	notes := w.Govern(guard.Backend{URL: w.MCPServer(testbed.MCPOptions{}).URL},
		`tools: [{name: purge, risk: destructive, scope: notes.write, approval: {by: ["group:leads"]}}]`)
	const arguments = `{"text": "x"}`
	path := strings.TrimPrefix(
		notes.Call(notes.Token(ana), "purge", arguments).Stopped(wire.ApprovalRequired).URL,
		w.Issuer,
	)
	lead := w.Browser(testbed.Person("lena", "leads"))
	lead.Open(path).OK()
	lead.Post(path, testbed.Form("decision", "allow")).Is(http.StatusOK, "Allowed by")
	w.Clock.Advance(21 * time.Second)
	notes.Call(notes.Token(ana), "purge", arguments).Stopped(wire.ApprovalRequired)
}

func TestGroupsFromSCIMDoNotExpire(t *testing.T) {
	w := testbed.New(t).WithSCIM(catalog.LinkExternalID)
	w.ProvisionGroup("support", w.Provision("ana"))
	w.Redeem(w.IDJAG(ana)).Granted()
	w.Clock.Advance(400 * time.Hour)
	w.Redeem(w.IDJAG(ana, unstated)).Gives(readAndWrite)
}
