package workload_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testdb"
	"github.com/authz/authz/internal/wire"
)

const (
	delegAll       = "tickets.read tickets.write"
	delegToAnyone  = `may_delegate_to: ["workload:a", "workload:b", "workload:c"]`
	delegIDEGrants = "grants: [authorization_code, refresh_token, token_exchange]"
)

var delegAna = testbed.Person("ana", "support")

func delegInvalid(reason wire.Reason, says string) testbed.Refusal {
	return testbed.Refusal{Code: wire.InvalidRequest, Reason: reason, Says: says}
}

// delegWorld is the company with the workloads a, b and c. They, and the clients
// editor and ide, may delegate to any of them. Nobody may delegate to outsider.
type delegWorld struct {
	*testbed.World
	cluster *testbed.Cluster
}

func delegSetUp(world *testbed.World) delegWorld {
	w := delegWorld{world.WithSignIn(), world.Cluster("a", "b", "c", "outsider")}
	for _, name := range []string{"a", "b", "c"} {
		w.cluster.List(name, delegToAnyone)
	}
	w.putEditor(delegToAnyone)
	w.Put(
		"/clients/ide",
		fmt.Sprintf(
			"{secret: (stored), redirect_uris: [%q], %s, %s}",
			testbed.IDECallback,
			delegIDEGrants,
			delegToAnyone,
		),
	)
	return w
}

func (w delegWorld) putEditor(fields string) {
	w.Put(
		"/clients/editor",
		"{secret: (stored), grants: [id_jag, token_exchange], idp_client_ids: {corp: editor-at-corp}, "+fields+"}",
	)
}

func (w delegWorld) at(other *testbed.World) delegWorld { return delegWorld{other, w.cluster} }

// as are the parameters that authenticate a client, or a workload that is written workload:NAME.
func (w delegWorld) as(caller string) []string {
	if name, ok := strings.CutPrefix(caller, "workload:"); ok {
		return testbed.AsWorkload(w.cluster.Token(name))
	}
	return []string{"client_id", caller}
}

func (w delegWorld) give(caller, token, to string, params ...string) testbed.Answer {
	return w.Delegate(caller, token, to, append(w.as(caller), params...)...)
}

func (w delegWorld) take(handle, name string, params ...string) testbed.Answer {
	return w.Take(handle, w.cluster.Token(name), params...)
}

// delegLink is one delegation, and a token that was taken from it.
type delegLink struct{ workload, handle, token string }

// pass hands a token down a line of workloads.
func (w delegWorld) pass(holder, token string, workloads ...string) (links []delegLink) {
	for _, name := range workloads {
		handle := w.give(holder, token, name).Granted().AccessToken
		holder, token = "workload:"+name, w.take(handle, name).Granted().AccessToken
		links = append(links, delegLink{name, handle, token})
	}
	return links
}

func (w delegWorld) works(links ...delegLink) {
	for _, link := range links {
		w.take(link.handle, link.workload).Granted()
		w.Exchange(link.token).Granted()
		w.Introspect(link.token).Active()
	}
}

func (w delegWorld) refuses(want testbed.Refusal, links ...delegLink) {
	for _, link := range links {
		w.take(link.handle, link.workload).RefusedWith(want)
		w.Exchange(link.token).RefusedWith(want)
		w.give("workload:"+link.workload, link.token, "c").RefusedWith(want)
		w.Introspect(link.token).Inactive()
	}
}

func TestASubAgentGetsPartOfItsParentsToken(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	token := w.AccessTokenFor(delegAna)
	parent := w.Claims(wire.TypAccessToken, token)
	w.Clock.Advance(time.Minute)
	given := w.give("editor", token, "a", "scope", "tickets.read wiki.read").Granted()
	if want := (wire.TokenResponse{
		AccessToken:     given.AccessToken,
		TokenType:       "N_A",
		IssuedTokenType: wire.TokenTypeDelegation,
		ExpiresIn:       540,
		Scope:           "tickets.read",
		Resource:        testbed.Tickets,
	}); given != want {
		t.Errorf("the delegation is %+v, want %+v", given, want)
	}

	answer := w.at(w.Replica()).take(given.AccessToken, "a", "scope", delegAll)
	taken, got, want := answer.BoundTo(nil), w.Issued(answer), parent
	want.ID = got.ID
	want.IssuedAt = w.Clock.Unix(0)
	want.Scope = "tickets.read"
	want.Parents = got.Parents
	want.Actor = &wire.Actor{Subject: "workload:a"}
	if parents := strings.Fields(got.Parents); len(parents) != 2 || parents[0] != parent.ID {
		t.Errorf("the parents are %q, want the token and then the handle", parents)
	}
	if !reflect.DeepEqual(got, want) || got.ID == parent.ID || taken.IssuedTokenType != wire.TokenTypeAccessToken ||
		taken.RefreshToken != "" {
		t.Errorf("got %+v in %+v, want %+v with a new jti", got, taken, want)
	}
	w.Exchange(taken.AccessToken).Gives("crm.read")
	w.give("workload:a", taken.AccessToken, "b", "scope", delegAll).Gives("tickets.read")

	whole := w.give("editor", token, "a").Gives(delegAll).AccessToken
	w.take(whole, "a", "scope", "tickets.write", "audience", testbed.Tickets).Gives("tickets.write")
	w.take(whole, "a").Gives(delegAll)
}

func TestRefusalsOfGiving(t *testing.T) {
	w := delegSetUp(testbed.New(t, testbed.Company("acme")))
	w.Put("/clients/ops", "{secret: (stored), grants: [client_credentials, token_exchange], "+delegToAnyone+"}")
	w.Put("/clients/tickets-server", "{secret: (stored), grants: [token_exchange], "+delegToAnyone+"}")
	expired := w.AccessTokenFor(delegAna)
	w.Clock.Advance(10 * time.Minute)
	token := w.AccessTokenFor(delegAna, testbed.Claims{"scope": "tickets.read"})
	link, notHolder := w.pass("editor", token, "a")[0], delegInvalid(wire.NotPermitted, "Only a token's holder")
	noWorkload := testbed.Refusal{
		Code:   wire.InvalidTarget,
		Reason: wire.NotPermitted,
		Says:   "not a workload that is listed",
	}
	for _, test := range []struct {
		name, caller, token string
		params              []string
		want                testbed.Refusal
	}{
		{
			"a wrong secret",
			"editor",
			token,
			[]string{"client_secret", "wrong"},
			testbed.Refusal{Code: wire.InvalidClient},
		},
		{
			"a client without the grant",
			"nightly",
			w.ClientCredentials("nightly").Granted().AccessToken,
			nil,
			testbed.Refusal{Code: wire.UnauthorizedClient},
		},
		{"another client", "ide", token, nil, notHolder},
		{"the server that it was sent to", "tickets-server", token, nil, notHolder},
		{"a workload with its parent's token", "workload:a", token, nil, notHolder},
		{"the client with its sub-agent's", "editor", link.token, nil, notHolder},
		{"a workload with another's", "workload:b", link.token, nil, notHolder},
		{"no token", "editor", "", nil, delegInvalid("", "subject_token parameter is missing")},
		{"an expired token", "editor", expired, nil, delegInvalid("", "has expired")},
		{
			"another tenant's",
			"editor",
			w.Tenant("acme").AccessTokenFor(delegAna),
			nil,
			delegInvalid("", "not issued here"),
		},
		{"an ID-JAG", "editor", w.OwnIDJAG(delegAna), nil, delegInvalid("", "The subject_token")},
		{"a handle", "workload:a", link.handle, nil, delegInvalid("", "The subject_token")},
		{
			"another type of token",
			"editor",
			token,
			[]string{"subject_token_type", wire.TokenTypeIDToken},
			delegInvalid("", "subject_token_type must be"),
		},
		{
			"an actor_token",
			"editor",
			token,
			[]string{"actor_token", w.cluster.Token("a")},
			delegInvalid("", "takes no actor_token"),
		},
		{"an upstream's token", "tickets-server", w.Exchange(token).Granted().AccessToken, nil, notHolder},
		{
			"an admin token",
			"ops",
			w.ClientCredentials("ops", "resource", w.Issuer+"/admin/api").Granted().AccessToken,
			nil,
			testbed.Refusal{Code: wire.InvalidTarget, Reason: wire.NotPermitted, Says: "acting for itself"},
		},
		{
			"no audience",
			"editor",
			token,
			[]string{"audience", ""},
			testbed.Refusal{Code: wire.InvalidTarget, Says: "Send one audience"},
		},
		{"an unknown workload", "editor", token, []string{"audience", "workload:nobody"}, noWorkload},
		{"a client as audience", "editor", token, []string{"audience", "client:ide"}, noWorkload},
		{
			"a workload that the client does not list",
			"editor",
			token,
			[]string{"audience", "workload:outsider"},
			delegInvalid(wire.NotPermitted, "may_delegate_to of editor"),
		},
		{
			"one that the workload does not list",
			"workload:a",
			link.token,
			[]string{"audience", "workload:outsider"},
			delegInvalid(wire.NotPermitted, "may_delegate_to of workload:a"),
		},
		{
			"another server",
			"editor",
			token,
			[]string{"resource", testbed.Wiki},
			testbed.Refusal{Code: wire.InvalidTarget, Says: "not one that the token names"},
		},
		{
			"a scope that the token lacks",
			"editor",
			token,
			[]string{"scope", "tickets.write"},
			testbed.Refusal{Code: wire.InvalidScope, Reason: wire.NotPermitted},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w.at(w.For(t)).give(test.caller, test.token, "b", test.params...).RefusedWith(test.want)
		})
	}

	form := testbed.Form(
		"grant_type",
		wire.GrantTokenExchange,
		"client_id",
		"editor",
		"client_secret",
		testbed.Secret("editor"),
		"subject_token",
		token,
		"subject_token_type",
		wire.TokenTypeAccessToken,
		"requested_token_type",
		wire.TokenTypeDelegation,
	)
	form["audience"] = []string{"workload:a", "workload:b"}
	w.Post("/token", form).Refused(wire.InvalidTarget, "", "Send one audience")
}

func TestAServerThatIsAWorkloadCannotDelegateWhatItWasSentOrItsUpstreamsToken(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	w.Put(
		"/servers/tickets",
		`{url: "`+testbed.Tickets+`", approved: true, client: "workload:a", scopes: [tickets.read, tickets.write]}`,
	)
	token := w.AccessTokenFor(delegAna)
	w.give("workload:a", token, "b").RefusedWith(delegInvalid(wire.NotPermitted, "Only a token's holder"))
	upstream := w.Exchange(token, w.as("workload:a")...).Granted().AccessToken
	w.give("workload:a", upstream, "b").RefusedWith(delegInvalid(wire.NotPermitted, "is for an upstream"))
}

func TestRefusalsOfTaking(t *testing.T) {
	w := delegSetUp(testbed.New(t, testbed.Company("acme")))
	token, acme := w.AccessTokenFor(delegAna), delegSetUp(w.Tenant("acme"))
	handle := w.give("editor", token, "a", "scope", "tickets.read").Granted().AccessToken
	alone, notOurs := delegInvalid("", "opens nothing alone"), delegInvalid("", "not a delegation from this issuer")
	badJWT := delegInvalid("", "The workload's JWT")
	for _, test := range []struct {
		name   string
		params []string
		want   testbed.Refusal
	}{
		{"the handle alone", []string{"actor_token", "", "actor_token_type", ""}, alone},
		{"another type of actor", []string{"actor_token_type", wire.TokenTypeAccessToken}, alone},
		{
			"a client in place of the workload",
			[]string{"actor_token", "", "client_id", "editor", "client_secret", testbed.Secret("editor")},
			delegInvalid("", "takes no client credentials"),
		},
		{
			"another workload",
			[]string{"actor_token", w.cluster.Token("b")},
			delegInvalid(wire.NotPermitted, "made for another workload"),
		},
		{"an unlisted one", []string{"actor_token", w.cluster.Token("nobody")}, badJWT},
		{
			"an expired JWT",
			[]string{"actor_token", w.cluster.Token("a", testbed.Claims{"exp": w.Clock.Unix(-time.Hour)})},
			badJWT,
		},
		{
			"another cluster's JWT",
			[]string{"actor_token", acme.cluster.Token("a", testbed.Claims{"aud": w.Issuer})},
			badJWT,
		},
		{"our own token as the actor", []string{"actor_token", w.take(handle, "a").Granted().AccessToken}, badJWT},
		{"no handle", []string{"subject_token", ""}, notOurs},
		{"the parent token", []string{"subject_token", token}, notOurs},
		{"a shortened handle", []string{"subject_token", handle[:len(handle)-4]}, notOurs},
		{
			"another tenant's",
			[]string{"subject_token", acme.pass("editor", acme.AccessTokenFor(delegAna), "a")[0].handle},
			notOurs,
		},
		{
			"another handle in return",
			[]string{"requested_token_type", wire.TokenTypeDelegation},
			delegInvalid("", "gives only an access token"),
		},
		{
			"another server",
			[]string{"resource", testbed.Wiki},
			testbed.Refusal{Code: wire.InvalidTarget, Says: "not one that the delegation names"},
		},
		{
			"an upstream",
			[]string{"audience", testbed.CRM},
			testbed.Refusal{Code: wire.InvalidTarget, Says: "not one that the delegation names"},
		},
		{
			"a scope that only the parent has",
			[]string{"scope", "tickets.write"},
			testbed.Refusal{Code: wire.InvalidScope, Reason: wire.NotPermitted},
		},
	} {
		t.Run(test.name, func(t *testing.T) { w.at(w.For(t)).take(handle, "a", test.params...).RefusedWith(test.want) })
	}
}

func TestAHandleIsNoOtherKindOfToken(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	handle := w.give("editor", w.AccessTokenFor(delegAna), "a").Granted().AccessToken
	w.Introspect(handle).Inactive()
	w.Exchange(handle).Refused(wire.InvalidRequest, "")
	w.Refresh("ide", handle).Refused(wire.InvalidGrant, "")
	w.Redeem(handle).Refused(wire.InvalidGrant, "")
	w.Federate(handle).Refused(wire.InvalidGrant, "")
	w.RequestIDJAG(handle, "subject_token_type", wire.TokenTypeDelegation).Refused(wire.InvalidRequest, "")
	w.UserInfo(handle).Is(http.StatusUnauthorized)
	w.Send(http.MethodGet, "/admin/api/v1/servers", "", "Authorization", "Bearer "+handle).Is(http.StatusUnauthorized)
}

func TestAHandleDoesNotFollowItsTenantToAnotherIssuer(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	handle := w.give("editor", w.AccessTokenFor(delegAna), "a").Granted().AccessToken
	moved := *w.World
	moved.Issuer = ""
	other := moved.Replica()
	other.Take(handle, w.cluster.Token("a", testbed.Claims{"aud": other.Issuer})).
		RefusedWith(delegInvalid("", "not a delegation from this issuer"))
}

func TestAChainNestsInActAndEndsAtFive(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	last := w.pass("editor", w.AccessTokenFor(delegAna), "a", "b", "c", "b", "c")[4]
	want := []string{"workload:c", "workload:b", "workload:c", "workload:b", "workload:a"}
	got := testbed.Decode[wire.Claims](w.Introspect(last.token).Active())
	if !slices.Equal(got.Actor.Chain(), want) || got.ClientID != "editor" {
		t.Errorf("the actors are %v for %s, want %v for editor", got.Actor.Chain(), got.ClientID, want)
	}
	w.give("workload:c", last.token, "a").RefusedWith(delegInvalid(wire.NotPermitted, "at most 5 deep"))
	want = slices.Insert(want, 0, "client:tickets-server")
	if got := w.Issued(w.Exchange(last.token)).Actor.Chain(); !slices.Equal(got, want) {
		t.Errorf("the upstream is told of %v, want %v", got, want)
	}
}

func TestAWorkloadDelegatesItsOwnTokenUnderItsOwnRules(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	w.Put("/rules/a-reads", `{effect: allow, who: ["workload:a"], servers: [tickets], scopes: [tickets.read]}`)
	w.Put("/rules/b-writes", `{effect: allow, who: ["workload:b"], servers: [tickets], scopes: ["*"]}`)
	link := w.pass("workload:a", w.Federate(w.cluster.Token("a")).Granted().AccessToken, "b")[0]
	got := w.Claims(wire.TypAccessToken, link.token)
	if got.Subject != "workload:a" || got.Holder() != "workload:b" || got.Scope != "tickets.read" {
		t.Errorf("got %+v, want b reading for a", got)
	}
	w.Admin(http.MethodDelete, "/rules/a-reads", "").OK()
	w.refuses(delegInvalid(wire.NotPermitted, "No rule lets workload:a"), link)
}

func TestAHandleCanBeTakenUntilItsParentExpires(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	links := w.pass("editor", w.AccessTokenFor(delegAna), "a", "b")
	w.Clock.Advance(10*time.Minute - time.Second)
	for _, link := range links {
		if got := w.take(link.handle, link.workload).Granted().ExpiresIn; got != 1 {
			t.Errorf("%s got %d s, want the one that is left", link.workload, got)
		}
	}
	w.Clock.Advance(time.Second)
	for _, link := range links {
		w.take(link.handle, link.workload).RefusedWith(delegInvalid("", "has ended with the token that it came from"))
	}
}

func TestEveryUseOfAChainAsksTheCatalogAgain(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	other, links := w.at(w.Replica()), w.pass("editor", w.AccessTokenFor(delegAna), "a", "b", "c")
	const support = `{effect: allow, who: ["group:support"], servers: [tickets], scopes: ["*"]`
	for _, test := range []struct {
		name         string
		change, undo func()
		survivors    int
		want         testbed.Refusal
	}{
		{
			"the client's may_delegate_to", func() { w.putEditor("") }, func() { w.putEditor(delegToAnyone) },
			0, delegInvalid(wire.NotPermitted, "workload:a is not among the may_delegate_to of editor"),
		},
		{
			"a workload's may_delegate_to",
			func() { w.cluster.List("a", "") },
			func() { w.cluster.List("a", delegToAnyone) },
			1,
			delegInvalid(wire.NotPermitted, "workload:b is not among the may_delegate_to of workload:a"),
		},
		{
			"a deny rule on an actor",
			func() { w.Put("/rules/no-b", `{effect: deny, who: ["workload:b"], servers: ["*"], scopes: ["*"]}`) },
			func() { w.Admin(http.MethodDelete, "/rules/no-b", "").OK() },
			1,
			delegInvalid(wire.DeniedByRule, "no-b"),
		},
		{
			"the rule that let the client",
			func() { w.Put("/rules/support", support+", clients: [ide]}") },
			func() { w.Put("/rules/support", support+"}") },
			0,
			delegInvalid(wire.NotPermitted, "No rule lets ana@example.com"),
		},
		{
			"the client's grant",
			func() { w.Put("/clients/editor", "{secret: (stored), grants: [token_exchange], "+delegToAnyone+"}") },
			func() { w.putEditor(delegToAnyone) },
			0,
			delegInvalid(wire.NotPermitted, "may no longer be used this way"),
		},
	} {
		other.works(links...)
		test.change()
		t.Run(test.name, func(t *testing.T) {
			other := w.at(other.For(t))
			other.refuses(test.want, links[test.survivors:]...)
			other.works(links[:test.survivors]...)
		})
		test.undo()
	}

	w.Put("/rules/b-reads", `{effect: deny, who: ["workload:b"], servers: ["*"], scopes: [tickets.write]}`)
	other.take(links[0].handle, "a").Gives(delegAll)
	other.take(links[2].handle, "c").Gives("tickets.read")
	other.Exchange(links[2].token).Gives("crm.read")
	other.Introspect(links[2].token).Is(http.StatusOK, `"scope":"tickets.read"`)
}

func TestEndingATokenOrItsGrantEndsWhatDescendsFromItAndNothingElse(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, world *testbed.World) {
		w, ended := delegSetUp(world), delegInvalid("", "has been revoked, or the grant behind it has been ended")
		other, b := w.at(w.Replica()), w.Browser(delegAna)
		first := b.Authorize("ide").Redeem().Granted()
		second := w.Refresh("ide", first.RefreshToken).Granted()
		line, sibling := w.pass("ide", first.AccessToken, "a", "b", "c", "a"), w.pass("ide", first.AccessToken, "b")
		refreshed := w.pass("ide", second.AccessToken, "a", "b")
		unrelated := w.pass("ide", b.Authorize("ide").Redeem().Granted().AccessToken, "a")

		w.Revoke("", line[1].token, w.as("workload:c")...).Refused(wire.InvalidGrant, "", "another client")
		w.Revoke("", line[1].token, w.as("workload:b")...).OK()
		other.Introspect(line[1].token).Inactive()
		other.refuses(ended, line[2:]...)
		other.works(line[0], sibling[0])
		other.take(line[1].handle, "b").Granted()

		w.Revoke("ide", first.AccessToken).OK()
		other.refuses(ended, line[0], sibling[0])
		other.works(refreshed...)

		w.Revoke("ide", second.RefreshToken).OK()
		other.refuses(ended, refreshed...)
		other.works(unrelated...)
	})
}

func TestABoundTokenIsGivenWithItsKeyAndTakenWithTheSubAgentsOwn(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	holder, key := "editor", testbed.NewKey(t)
	token := w.Holding(key).AccessTokenFor(delegAna)
	for _, name := range []string{"a", "b"} {
		own := testbed.NewKey(t)
		w.give(holder, token, name).Refused(wire.InvalidDPoPProof, "", "signed with that key")
		w.at(w.Holding(own)).give(holder, token, name).Refused(wire.InvalidDPoPProof, "", "signed with that key")
		handle := w.at(w.Holding(key)).give(holder, token, name).Granted().AccessToken
		w.take(handle, name).Refused(wire.InvalidDPoPProof, "", "needs a DPoP proof")
		holder = "workload:" + name
		key = own
		token = w.at(w.Holding(own)).take(handle, name).BoundTo(own).AccessToken
	}
}

func TestRequiringDPoPReachesDelegationsThatWereMade(t *testing.T) {
	w, key := delegSetUp(testbed.New(t)), testbed.NewKey(t)
	links := w.pass("editor", w.AccessTokenFor(delegAna), "a", "b")
	holding, link := w.at(w.Holding(key)), links[0]

	w.cluster.List("a", delegToAnyone+", require_dpop: true")
	w.take(link.handle, "a").Refused(wire.InvalidDPoPProof, "", "workload:a must send a DPoP proof")
	w.Introspect(link.token).Inactive()
	holding.give("workload:a", link.token, "b").RefusedWith(delegInvalid("", "workload:a now requires DPoP"))
	w.refuses(delegInvalid("", "workload:a now requires DPoP"), links[1])
	w.Introspect(holding.take(link.handle, "a").BoundTo(key).AccessToken).Active()

	w.putEditor(delegToAnyone + ", require_dpop: true")
	holding.take(link.handle, "a").RefusedWith(delegInvalid("", "editor now requires DPoP"))
}

func TestReceiptsTellWhoGaveAndWhoTookButHoldNoToken(t *testing.T) {
	w := delegSetUp(testbed.New(t))
	token := w.AccessTokenFor(delegAna)
	parent, first, jwt := w.Claims(wire.TypAccessToken, token), w.pass("editor", token, "a")[0], w.cluster.Token("b")
	given := w.give("workload:a", first.token, "b", "scope", "tickets.read")
	handle := given.Granted().AccessToken
	taken := w.Take(handle, jwt)
	for _, test := range []struct {
		answer testbed.Answer
		action receipt.Action
		client string
	}{{given, receipt.DelegationGive, "workload:a"}, {taken, receipt.DelegationTake, "workload:b"}} {
		got := w.Receipt(test.answer)
		if got.Action != test.action || got.Outcome != receipt.Allow || got.Client != test.client ||
			got.Agent != "editor" ||
			got.Subject != parent.Subject ||
			got.Server != "tickets" ||
			got.GrantID != parent.GrantID ||
			!slices.Equal(got.Scopes, []string{"tickets.read"}) ||
			!slices.Equal(got.Actors, []string{"workload:b", "workload:a"}) {
			t.Errorf("the receipt is %+v, want %s by %s", got, test.action, test.client)
		}
	}
	got := w.Receipt(w.take(handle, "c"))
	if got.Outcome != receipt.Deny || got.Reason != wire.NotPermitted || got.Client != "workload:c" {
		t.Errorf("the receipt is %+v, want c refused", got)
	}

	secrets := []string{token, handle, jwt, taken.Granted().AccessToken}
	for _, secret := range secrets {
		for _, name := range []string{
			"subject_token", "actor_token", "audience", "resource", "scope", "requested_token_type",
		} {
			w.give("editor", token, "a", name, secret)
			w.take(handle, "b", name, secret)
		}
	}
	var receipts []string
	err := testdb.Open(t, w.Storage.Location).Read(t.Context()).Raw("SELECT body FROM receipts").Scan(&receipts).Error
	if err != nil || len(receipts) < 48 {
		t.Fatalf("there are %d receipts: %v", len(receipts), err)
	}
	for _, secret := range secrets {
		if strings.Contains(strings.Join(receipts, "")+w.Log.String(), secret[len(secret)-24:]) {
			t.Errorf("a receipt or the log has %s", secret)
		}
	}
}

func TestGarbageInADelegationIsNeverOurFailure(t *testing.T) {
	garbage := []string{
		"a\x00b", "\xff\"\\\r\n", "https://a.example/%00%ff", "e30.e30.e30", "workload:\x00\xff",
		"authzh_", "authzh_AAAA", "authzh_\xff", "authzd_", "authzd_0_\x00\xff_x", "authzd_99999999999999999999_a_b",
	}
	testbed.Each(t, func(t *testing.T, world *testbed.World) {
		w := delegSetUp(world)
		token := w.AccessTokenFor(delegAna)
		handle := w.give("editor", token, "a").Granted().AccessToken
		for kind, test := range map[string]struct {
			parameters []string
			send       func(params ...string) testbed.Answer
		}{
			"giving": {[]string{"subject_token", "audience", "resource", "scope"}, func(p ...string) testbed.Answer {
				return w.give("editor", token, "a", p...)
			}},
			"taking": {
				[]string{"subject_token", "actor_token", "requested_token_type", "audience", "scope", "client_id"},
				func(p ...string) testbed.Answer {
					return w.take(handle, "a", p...)
				},
			},
			"listing": {[]string{"cursor", "client_assertion"}, func(p ...string) testbed.Answer {
				return w.list("a", p...)
			}},
		} {
			for _, name := range test.parameters {
				for _, value := range garbage {
					if answer := test.send(name, value); answer.Status >= 500 {
						t.Errorf("%s with %s=%q got %d %s", kind, name, value, answer.Status, answer.Body)
					}
				}
			}
		}
	})
}
