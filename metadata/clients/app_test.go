package clients_test

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/appname"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy/replay"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	onLoopback = `redirect_uris: ["http://localhost/callback"], ` + interactive
	terminal   = "registers_as: {name: Terminal}, " + onLoopback
	anyTerm    = "registers_as: {name_prefix: Term}, " + onLoopback
	denyAll    = `effect: deny, who: ["user:*"], servers: ["*"], scopes: ["*"]`
)

// install registers a public client, as a program does at each sign-in.
func install(w *testbed.World, name string, changes ...members) string {
	metadata := members{
		"client_name":                name,
		"redirect_uris":              []string{"http://localhost:50001/callback"},
		"grant_types":                []string{"authorization_code", "refresh_token"},
		"token_endpoint_auth_method": "none",
	}.With(changes...)
	return testbed.Decode[struct {
		ID string `json:"client_id"`
	}](w.Register(metadata)).ID
}

func signIn(w *testbed.World, id string) wire.TokenResponse {
	return w.Browser(alice).Authorize(id).Decide("allow").Redeem().Granted()
}

func waits(w *testbed.World, id string, params ...string) {
	w.Browser(alice).Authorize(id, params...).Is(http.StatusForbidden, "has not approved it")
}

func suspend(w *testbed.World, client string) (path string) {
	made := w.Admin(http.MethodPost, "/suspensions", fmt.Sprintf(`{target: "client:%s", reason: test}`, client))
	return "/suspensions/" + testbed.Decode[struct{ ID string }](made).ID
}

func approveWith(w *testbed.World, prefix string) testbed.Answer {
	review := reviews(w)[0]
	body := fmt.Sprintf(`{"fingerprint": %q, "name_prefix": %q}`, review.Fingerprint, prefix)
	return w.AdminAs("approver", http.MethodPost, "/client_reviews/"+url.PathEscape(review.ID)+"/approve", body)
}

func grantsOf(w *testbed.World, client string) []*grant.Live {
	return testbed.Decode[grant.LivePage](w.Admin(http.MethodGet, "/grants?client="+url.QueryEscape(client), "")).Items
}

func TestAnApprovalCoversLaterRegistrationsOfTheApp(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.WithSignIn()
		first, second := install(w, "Terminal"), install(w, "Terminal", redirects("http://localhost:2/callback"))
		waits(w, first)
		waits(w, second)
		decide(w, "approve", wantQueue(t, w, first)[0]).OK()
		wantQueue(t, w)
		entry := testbed.Decode[catalog.Client](w.Admin(http.MethodGet, clientPath("app:terminal"), ""))
		assert.DeepEqual(t, "the entry", entry, catalog.Client{
			ID:           "app:terminal",
			Name:         "Terminal",
			RegistersAs:  &appname.Pattern{Name: "Terminal"},
			Grants:       []catalog.Grant{catalog.GrantAuthorizationCode, catalog.GrantRefreshToken},
			RedirectURIs: []string{"http://localhost/callback"},
		})

		for _, id := range []string{first, second, install(w, "Terminal", redirects("http://localhost/callback"))} {
			refreshed := w.Refresh(id, signIn(w, id).RefreshToken)
			claims, recorded := w.Issued(refreshed), w.Receipt(refreshed)
			assert.DeepEqual(t, "the token's client", claims.ClientID, "app:terminal")
			assert.DeepEqual(t, "the receipt's client", recorded.Client, "app:terminal")
			assert.DeepEqual(t, "the receipt's registration", recorded.Registration.ClientID, id)
			exchanged := w.Receipt(w.Exchange(refreshed.Granted().AccessToken).OK())
			assert.DeepEqual(t, "the agent of an exchange", exchanged.Agent, "app:terminal")
		}
		assert.DeepEqual(t, "its grants", len(grantsOf(w, "app:terminal")), 3)
	})
}

func TestAnAppCoversNothingElse(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:terminal", terminal)
	key := testbed.NewKey(t)
	for name, change := range map[string]members{
		"a longer name":        {"client_name": "Terminal 2"},
		"another case":         {"client_name": "terminal"},
		"no name":              {"client_name": nil},
		"one more redirect":    redirects(testbed.CLICallback, webCallback),
		"another path too":     redirects(testbed.CLICallback, "http://localhost/callback/"),
		"another host too":     redirects(testbed.CLICallback, "http://127.0.0.1/callback"),
		"a secret":             {"token_endpoint_auth_method": "client_secret_basic"},
		"keys":                 inlineKeys(key),
		"keys that it may use": inlineKeys(key).With(keysOptional),
	} {
		t.Run(name, func(t *testing.T) { waits(w.For(t), install(w.For(t), "Terminal", change)) })
	}
	waits(w, w.Site.Publish("/agent.json", members{"client_name": "Terminal"}))

	list(w, "app:site", `registers_as: {name: Site}, redirect_uris: ["`+webCallback+`"], `+interactive)
	const otherPort = "https://agent.example:8443/callback"
	waits(w, install(w, "Site", redirects(otherPort)), "redirect_uri", otherPort)

	w.Browser(alice).Authorize("app:terminal").Is(http.StatusBadRequest, "No client has this client_id")
	token := signIn(w, install(w, "Terminal")).RefreshToken
	w.Refresh("app:terminal", token, "client_secret", "").Refused(wire.InvalidClient, "")
}

func TestOnlyAPublicRegistrationWithANameIsApprovedAsAnApp(t *testing.T) {
	for name, change := range map[string]members{
		"a secret": {"token_endpoint_auth_method": "client_secret_basic"},
		"no name":  {"client_name": nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := testbed.New(t).WithSignIn()
			id := install(w, "Terminal", change)
			waits(w, id)
			approveWith(w, "Term").Is(http.StatusUnprocessableEntity, "only for a public registration")
			decide(w, "approve", wantQueue(t, w, id)[0]).OK()
			allowed(w, id).Code()
			waits(w, install(w, "Terminal", change))
			waits(w, install(w, "Terminal"))
		})
	}
}

func TestAnEntryForOneRegistrationIsNotWidened(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	id := list(w, install(w, "Terminal"), "name: Terminal, "+interactive)
	tokens := signIn(w, id)
	waits(w, install(w, "Terminal"))

	// It stays a client of its own beside the app, whose deny rules reach it.
	list(w, "app:terminal", terminal)
	refreshed := w.Refresh(id, tokens.RefreshToken)
	assert.DeepEqual(t, "its client", w.Issued(refreshed).ClientID, id)
	w.Put("/rules/no", `{clients: ["app:terminal"], `+denyAll+`}`)
	w.Refresh(id, refreshed.Granted().RefreshToken).Refused(wire.InvalidGrant, wire.DeniedByRule)
}

func TestAPrefixCoversEveryNameThatBeginsSo(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	one, two := install(w, "porter (one)"), install(w, "porter (two)")
	waits(w, one)
	waits(w, two)
	for _, prefix := range []string{"", " ", "Porter", "orter", "porter (one) "} {
		approveWith(w, prefix).Is(http.StatusUnprocessableEntity, "name_prefix")
	}
	assert.DeepEqual(t, "the reviews", len(reviews(w)), 2)
	approveWith(w, "porter (").OK()
	wantQueue(t, w)
	for _, id := range []string{one, two, install(w, "porter (three)")} {
		assert.DeepEqual(
			t,
			"the client",
			w.Claims(wire.TypAccessToken, signIn(w, id).AccessToken).ClientID,
			"app:porter",
		)
	}
	waits(w, install(w, "porter"))
	waits(w, install(w, "my porter (one)"))
}

func TestAppsOfOneNameGetTheirOwnIDs(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:terminal", terminal)
	other := install(w, "Terminal", redirects(webCallback))
	waits(w, other, "redirect_uri", webCallback)
	approved := w.Receipt(decide(w, "approve", wantQueue(t, w, other)[0]).OK())
	want := []receipt.Change{{Kind: "clients", Name: "app:terminal-2", Operation: "create"}}
	assert.DeepEqual(t, "the changes", approved.Changes, want)
	signIn(w, install(w, "Terminal"))
}

func TestThePersonConfirmsEachSignInOfAnApp(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:site", `registers_as: {name: Site}, redirect_uris: ["`+webCallback+`"], `+interactive)
	b, first := w.Browser(alice), install(w, "Site", redirects(webCallback))
	asked := b.Authorize(first, "redirect_uri", webCallback)
	asked.Decide("allow").Redeem().Granted()

	for _, id := range []string{first, install(w, "Site", redirects(webCallback))} {
		b.Authorize(id, "redirect_uri", webCallback, "prompt", "none").Failed(wire.ConsentRequired, "must confirm")
		again := b.Authorize(id, "redirect_uri", webCallback)
		_, answered := asked.FormWith(`name="decision"`)
		b.Submit(again.Page, `name="decision"`, "decision", "allow", "token", answered.Get("token")).
			Is(http.StatusOK, `name="decision"`)
	}
}

func TestOneRegistrationCannotUseWhatAnotherWasGiven(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:terminal", terminal)
	mine, other := install(w, "Terminal"), install(w, "Terminal")
	flow := allowed(w, mine)
	flow.Redeem("client_id", other).Refused(wire.InvalidGrant, "", "issued to another client")
	tokens := flow.Redeem().Granted()
	w.Refresh(other, tokens.RefreshToken).Refused(wire.InvalidGrant, "", "issued to another client")
	for _, token := range []string{tokens.AccessToken, tokens.RefreshToken} {
		w.Revoke(other, token).Refused(wire.InvalidGrant, "", "issued to another client")
	}
	w.Introspect(tokens.AccessToken).Active()
	w.Revoke(mine, tokens.AccessToken).OK()
	w.Introspect(tokens.AccessToken).Inactive()
	w.Refresh(mine, tokens.RefreshToken).Granted()
}

func TestAnAppHasOnlyTheCodeAndRefreshGrants(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:terminal", terminal)
	greedy := members{"grant_types": []string{"authorization_code", "client_credentials", wire.GrantJWTBearer}}
	id := install(w, "Terminal", greedy)
	assert.DeepEqual(t, "a refresh token that it did not ask for", signIn(w, id).RefreshToken, "")
	w.PostAs(id, "/token", "grant_type", "client_credentials").Refused(wire.UnauthorizedClient, "")
	w.RedeemAs(id, w.IDJAG(alice, members{"client_id": id})).Refused(wire.UnauthorizedClient, "")
	w.Browser(alice).AuthorizeAtIDP(id).Failed(wire.UnauthorizedClient, "id_jag")
}

func TestAnAppsEntryIsChecked(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	const redirect = `registers_as: {name: T}, redirect_uris: ["http://localhost/callback"], `
	for fields, fault := range map[string]string{
		`registers_as: {name_prefix: ""}, ` + onLoopback:          "not empty",
		`registers_as: {}, ` + onLoopback:                         "not empty",
		`registers_as: {name: T, name_prefix: T}, ` + onLoopback:  "either a name or",
		`registers_as: {name_prefix: " T"}, ` + onLoopback:        "could match no registration",
		`registers_as: {name: "T\n"}, ` + onLoopback:              "could match no registration",
		`registers_as: {name: T}, ` + interactive:                 "redirect_uris",
		redirect + "grants: [refresh_token]":                      "lacks authorization_code",
		redirect + "grants: [authorization_code, id_jag]":         "only the code and refresh grants",
		redirect + "grants: [authorization_code, token_exchange]": "only the code and refresh grants",
		terminal + ", skip_consent: true":                         "is not for an app",
		terminal + ", pinned: true":                               "is not for an app",
		terminal + ", secret: " + testbed.Secret("app"):           "is not for an app",
		terminal + `, jwks_uri: "https://agent.example/keys"`:     "is not for an app",
		terminal + ", idp_client_ids: {corp: x}":                  "is not for an app",
	} {
		w.Admin(http.MethodPut, clientPath("app:t"), "{"+fields+"}").Is(http.StatusUnprocessableEntity, fault)
	}
	for _, id := range []string{"dcr_ONE", "https://agent.example/client.json"} {
		w.Admin(http.MethodPut, clientPath(id), "{"+terminal+"}").Is(http.StatusUnprocessableEntity, "a single client")
	}
}

func explain(w *testbed.World, client string) wire.Reason {
	body := fmt.Sprintf(`{subject: "user:alice@example.com", client: %q, server: tickets}`, client)
	return testbed.Decode[struct{ Reason wire.Reason }](w.Admin(http.MethodPost, "/explain", body)).Reason
}

func TestTheDenyRulesOfEveryMatchingAppApply(t *testing.T) {
	for name, limit := range map[string]string{
		"by clients":     `clients: ["app:any"]`,
		"by a condition": `when: 'client.id == "app:any"'`,
	} {
		t.Run(name, func(t *testing.T) {
			w := testbed.New(t).WithSignIn()
			list(w, "app:terminal", terminal)
			id := install(w, "Terminal")
			tokens := signIn(w, id)

			// It is approved after the token was issued, and is not the closest.
			list(w, "app:any", anyTerm)
			w.Introspect(tokens.AccessToken).Active()
			w.Put("/rules/no", "{"+limit+", "+denyAll+"}")
			w.Introspect(tokens.AccessToken).Inactive()
			w.Exchange(tokens.AccessToken).Refused(wire.InvalidRequest, wire.DeniedByRule)
			w.Refresh(id, tokens.RefreshToken).Refused(wire.InvalidGrant, wire.DeniedByRule)
			w.Browser(alice).Authorize(install(w, "Terminal")).Failed(wire.AccessDenied, "Rule no denies")
			for _, client := range []string{id, "app:terminal", "app:any"} {
				assert.DeepEqual(t, "the explanation for "+client, explain(w, client), wire.DeniedByRule)
			}
			allowed(w, "cli").Code()
		})
	}
}

func TestOnlyTheClosestAppsAllowRulesApply(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:any", anyTerm)
	list(w, "app:longer", "registers_as: {name_prefix: Termi}, "+onLoopback)
	list(w, "app:terminal", terminal)
	for name, app := range map[string]string{"Terminal": "app:terminal", "Termite": "app:longer", "Term": "app:any"} {
		for _, admitted := range []string{"app:terminal", "app:longer", "app:any"} {
			const rule = `{effect: allow, who: ["group:support"], clients: [%q], servers: [tickets], scopes: ["*"]}`
			w.Put("/rules/support", fmt.Sprintf(rule, admitted))
			id := install(w, name)
			assert.DeepEqual(t, name+" as "+admitted, w.Browser(alice).Authorize(id).Asks(), app == admitted)
			assert.DeepEqual(t, "the explanation", explain(w, id) == "", app == admitted)
		}
	}
}

func TestAReplayFindsTheAppsOfTheDraft(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:terminal", terminal)
	signIn(w, install(w, "Terminal"))
	const draft = `version: 1
clients: [{id: "app:any", ` + anyTerm + `}]
rules: [{name: "no", clients: ["app:any"], ` + denyAll + `}]`
	report := testbed.Decode[replay.Report](w.Admin(http.MethodPost, "/replay", draft))
	assert.DeepEqual(t, "the decisions that are lost", report.Proposed.Lost, 2)
	assert.DeepEqual(t, "whose they are", report.Proposed.Effects[0].Client, "app:terminal")
}

// A receipt is saved only if its test then passes.
func TestASavedTestKeepsTheAppsOfASingleRegistration(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:any", anyTerm)
	w.Put("/rules/no", `{clients: ["app:any"], `+denyAll+`}`)
	for _, id := range []string{install(w, "Terminal"), list(w, install(w, "Term ${HOME}"), interactive)} {
		refused := w.Browser(alice).Authorize(id).Failed(wire.AccessDenied, "Rule no denies")
		saved := w.Admin(http.MethodGet, "/receipts/"+w.Receipt(refused.Answer).ID+"/test", "")
		saved.Is(http.StatusOK, "denied_by_rule")
	}
}

func TestSuspendingAnAppStopsEveryRegistrationThatItCovers(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		byConsent(w)
		id, bystander := install(w, "Terminal"), install(w, "Editor")
		early, others := signIn(w, id), signIn(w, bystander)
		list(w, "app:terminal", terminal)
		list(w, "app:any", anyTerm)
		tokens := signIn(w, id)

		lift := suspend(w, "app:any")
		w.Introspect(early.AccessToken).Inactive()
		w.Introspect(tokens.AccessToken).Inactive()
		assert.DeepEqual(t, "the grants", len(grantsOf(w, "app:terminal")), 0)
		assert.DeepEqual(t, "the explanation", explain(w, "app:terminal"), wire.Suspended)
		w.Browser(alice).Authorize(install(w, "Terminal")).Failed(wire.AccessDenied, "suspended client:app:any")
		w.Refresh(bystander, others.RefreshToken).Granted()

		// Removing the entry lifts nothing, and lifting brings nothing back.
		w.Admin(http.MethodDelete, clientPath("app:any"), "").OK()
		w.Browser(alice).Authorize(install(w, "Termite")).Failed(wire.AccessDenied, "suspended")
		w.Admin(http.MethodDelete, lift, "").OK()
		w.Introspect(tokens.AccessToken).Inactive()
		w.Refresh(id, tokens.RefreshToken).Refused(wire.InvalidGrant, "")
		signIn(w, id)
	})
}

func TestOneRegistrationCanBeSuspendedAlone(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:terminal", terminal)
	stolen, other := install(w, "Terminal"), install(w, "Terminal")
	lost, kept := signIn(w, stolen), signIn(w, other)
	suspend(w, stolen)
	w.Introspect(lost.AccessToken).Inactive()
	w.Browser(alice).Authorize(stolen).Failed(wire.AccessDenied, "suspended")
	w.Refresh(other, kept.RefreshToken).Granted()
	assert.DeepEqual(t, "the grants", len(grantsOf(w, "app:terminal")), 1)
}

func TestAnyMatchingAppCanRequireDPoP(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	list(w, "app:terminal", terminal)
	id := install(w, "Terminal")
	tokens := signIn(w, id)
	list(w, "app:any", anyTerm+", require_dpop: true")
	w.Introspect(tokens.AccessToken).Inactive()
	w.Refresh(id, tokens.RefreshToken).Refused(wire.InvalidGrant, "", "must send a DPoP proof")
	w.Holding(testbed.NewKey(t)).Refresh(id, tokens.RefreshToken).Granted()
}

func TestGrantsFollowTheirRegistrationsApp(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		byConsent(w)
		id := install(w, "Terminal")
		tokens := signIn(w, id)
		list(w, "app:any", anyTerm)
		w.Put("/settings", "{unknown_clients: review}")
		w.Introspect(tokens.AccessToken).Active()
		assert.DeepEqual(t, "the grants of the prefix", len(grantsOf(w, "app:any")), 1)

		list(w, "app:terminal", terminal)
		w.Admin(http.MethodDelete, clientPath("app:any"), "").OK()
		assert.DeepEqual(t, "the grants of the name", len(grantsOf(w, "app:terminal")), 1)
		tokens = w.Refresh(id, tokens.RefreshToken).Granted()

		list(w, "app:terminal", "registers_as: {name: Other}, "+onLoopback)
		w.Introspect(tokens.AccessToken).Inactive()
		list(w, "app:terminal", terminal)
		w.Refresh(id, tokens.RefreshToken).Refused(wire.InvalidGrant, "", "has expired or been ended")
	})
}

func TestAGrantFromBeforeAppsIsReachedByThem(t *testing.T) {
	w := byConsent(testbed.New(t))
	kept, ended := install(w, "Terminal"), install(w, "Editor")
	keptTokens, endedTokens := signIn(w, kept), signIn(w, ended)
	const asInSchema1 = "UPDATE grants SET registration_client_id = '', registration_name = '', " +
		"registration_redirects = ''"
	assert.NoError(t, w.Database().Exec(t.Context()).Exec(asInSchema1).Error)
	list(w, "app:terminal", terminal)
	list(w, "app:editor", "registers_as: {name: Editor}, "+onLoopback)

	w.Refresh(ended, keptTokens.RefreshToken).Refused(wire.InvalidGrant, "", "issued to another client")
	w.Refresh(kept, keptTokens.RefreshToken).Granted()
	assert.DeepEqual(t, "the grant's client", grantsOf(w, "app:terminal")[0].Client, "app:terminal")

	w.Admin(http.MethodDelete, suspend(w, "app:editor"), "").OK()
	w.Refresh(ended, endedTokens.RefreshToken).Refused(wire.InvalidGrant, "", "has been ended")
}

func TestRacingRegistrationsOfAnAppShareOneReview(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.WithSignIn()
		var racing sync.WaitGroup
		for i := range 12 {
			b, id := w.Browser(testbed.Person(fmt.Sprint("person", i), "support")), install(w, "Terminal")
			b.Open("/me").OK()
			racing.Go(func() { b.Authorize(id).Is(http.StatusForbidden, "in the administrators") })
		}
		racing.Wait()
		queue := reviews(w)
		assert.DeepEqual(t, "the reviews", len(queue), 1)

		decide(w, "dismiss", queue[0]).OK()
		w.Browser(alice).Authorize(install(w, "Terminal")).Is(http.StatusForbidden, "was not queued")
		wantQueue(t, w)
	})
}

func TestARegistrationOfAnAppIsKeptOnlyOnceAPersonAllowsIt(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	first, second := install(w, "Terminal"), install(w, "Terminal")
	waits(w, first)
	waits(w, second)
	decide(w, "approve", wantQueue(t, w, first)[0]).OK()
	shown, used := install(w, "Terminal"), install(w, "Terminal")
	w.Browser(alice).Authorize(shown).Decide("deny")
	signIn(w, used)

	w.Clock.Advance(31 * day)
	sweep(t, w)
	recognised(mention(w, first))
	recognised(mention(w, used))
	mention(w, second).Refused(wire.InvalidClient, "")
	mention(w, shown).Refused(wire.InvalidClient, "")
}

func TestChangingWhatAnAppCoversTakesAnOwner(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	const two = `redirect_uris: ["http://localhost/callback", "http://localhost/2"], ` + interactive
	path := clientPath("app:terminal")
	w.AdminAs("approver", http.MethodPut, path, "{registers_as: {name: Terminal}, "+two+"}").OK()
	for _, fields := range []string{"registers_as: {name_prefix: T}, " + two, terminal, two} {
		w.AdminAs("approver", http.MethodPut, path, "{"+fields+"}").Is(http.StatusForbidden, "It takes an owner")
	}
	w.AdminAs("approver", http.MethodPut, path, "{name: Ours, registers_as: {name: Terminal}, "+two+"}").OK()
	w.Put(path, "{"+anyTerm+"}")
	w.AdminAs("approver", http.MethodDelete, path, "").OK()
}

func TestAnAppWaitsForASecondPerson(t *testing.T) {
	w := testbed.New(t).WithSignIn().WithTwoPeople()
	id := install(w, "porter (one)")
	waits(w, id)
	proposed := approveWith(w, "porter (")
	shown := w.Admin(http.MethodGet, proposed.Waits(), "").Is(http.StatusOK, "registers_as.name_prefix")
	assert.DeepEqual(t, "the summary", testbed.Decode[admin.Proposal](shown).Summary, "approve client app:porter")
	waits(w, id)
	w.Second(proposed)
	signIn(w, install(w, "porter (two)"))
	wantQueue(t, w)

	path := clientPath("app:porter")
	w.Admin(http.MethodPut, path, "{name: porter, registers_as: {name_prefix: p}, "+onLoopback+"}").Waits()
	w.Admin(http.MethodPut, path, `{name: porter, registers_as: {name: "porter (one)"}, `+onLoopback+"}").
		Is(http.StatusOK)
	waits(w, install(w, "porter (two)"))
}
