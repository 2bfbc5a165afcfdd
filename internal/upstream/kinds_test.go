package upstream_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	crmAccess  = `access: [{server: tickets, scopes: {crm.read: tickets.read, crm.write: tickets.write}}]`
	crmClient  = `client_id: authz-at-crm, client_secret: first-secret`
	crmIssuer  = "https://login.crm.example"
	googlePool = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/agents/providers/authz"
)

var readOnly = claims{"scope": "tickets.read"}

// heardCall is a request that a provider heard.
type heardCall struct {
	header http.Header
	body   string
	form   url.Values
}

// tokenEndpoint is a provider's endpoint. It numbers its tokens, until it is told to answer otherwise.
type tokenEndpoint struct {
	url string

	mu      sync.Mutex
	calls   []heardCall
	status  int
	changes claims
}

func serveEndpoint(w *testbed.World, path string) *tokenEndpoint {
	e := &tokenEndpoint{url: w.Site.URL + path, status: http.StatusOK}
	w.Site.Serve(e.url, func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		form, _ := url.ParseQuery(string(body))
		e.mu.Lock()
		defer e.mu.Unlock()
		e.calls = append(e.calls, heardCall{header: r.Header, body: string(body), form: form})
		token := fmt.Sprint("token-", len(e.calls))
		out.Header().Set("Content-Type", "application/json")
		out.WriteHeader(e.status)
		_ = json.NewEncoder(out).Encode(claims{
			"access_token": token, "token_type": "Bearer", "expires_in": 3600,
			"token": token, "expires_at": w.Clock.Now().Add(time.Hour), // As GitHub spells them.
		}.With(e.changes))
	})
	return e
}

func (e *tokenEndpoint) answer(status int, changes claims) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.status, e.changes = status, changes
}

// heard fails the test unless there were so many requests, and returns the last.
func (e *tokenEndpoint) heard(t *testing.T, want int) (last heardCall) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.calls) != want {
		t.Fatalf("%s was asked %d times, want %d", e.url, len(e.calls), want)
	}
	if want > 0 {
		last = e.calls[want-1]
	}
	return last
}

// put makes the CRM an upstream whose token endpoint this is.
func (e *tokenEndpoint) put(w *testbed.World, fields string) {
	w.Put("/upstreams/crm", fmt.Sprintf("{url: %q, token_url: %q, %s, %s}", testbed.CRM, e.url, crmAccess, fields))
}

func startWithEndpoint(t *testing.T, fields string) (*testbed.World, *tokenEndpoint) {
	t.Helper()
	w := testbed.New(t)
	provider := serveEndpoint(w, "/token")
	provider.put(w, fields)
	return w, provider
}

func gives(t *testing.T, answer testbed.Answer, token, scope string) {
	t.Helper()
	assert.DeepEqual(t, "the token", answer.Gives(scope).AccessToken, token)
}

// verifyAsProvider checks a JWT as a provider would, with the keys that the authorization server publishes.
func verifyAsProvider(
	t *testing.T,
	w *testbed.World,
	algorithm jose.SignatureAlgorithm,
	typ, token string,
) (got wire.Claims) {
	t.Helper()
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{algorithm})
	if err == nil {
		err = parsed.Claims(testbed.Decode[jose.JSONWebKeySet](w.Send(http.MethodGet, "/jwks", "")), &got)
	}
	if err != nil {
		t.Fatal(err)
	}
	assert.DeepEqual[any](t, "typ", parsed.Headers[0].ExtraHeaders[jose.HeaderType], typ)
	return got
}

func TestAServiceTokenIsSharedForEachSetOfScopesUntilNearItsEnd(t *testing.T) {
	t.Parallel()
	w, provider := startWithEndpoint(
		t,
		"kind: service, audience: crm-api, send_resource: true, extra_scopes: [basic], "+crmClient,
	)
	provider.answer(http.StatusOK, claims{"refresh_token": "never-used"})
	assert.DeepEqual(
		t,
		"the answer",
		w.Holding(testbed.NewKey(t)).Exchange(w.AccessTokenFor(ana), "scope", "crm.read").Granted(),
		wire.TokenResponse{
			AccessToken:     "token-1",
			TokenType:       "Bearer",
			IssuedTokenType: wire.TokenTypeAccessToken,
			ExpiresIn:       300,
			Scope:           "crm.read",
			Resource:        testbed.CRM,
		},
	)
	call := provider.heard(t, 1)
	assert.DeepEqual(
		t,
		"the form",
		call.form,
		testbed.Form(
			"grant_type",
			"client_credentials",
			"scope",
			"basic crm.read",
			"audience",
			"crm-api",
			"resource",
			testbed.CRM,
		),
	)
	assert.DeepEqual(t, "the client", call.header.Get("Authorization"), testbed.Basic("authz-at-crm", "first-secret"))

	gives(t, w.Exchange(w.AccessTokenFor(ana)), "token-2", "crm.read crm.write")
	gives(t, w.Replica().Exchange(w.ClientCredentials("nightly").Granted().AccessToken), "token-1", "crm.read")

	w.Clock.Advance(58 * time.Minute)
	late := w.Exchange(w.AccessTokenFor(ana, readOnly))
	gives(t, late, "token-1", "crm.read")
	assert.DeepEqual(t, "its remaining life", late.Granted().ExpiresIn, 120)
	w.Clock.Advance(time.Minute)
	gives(t, w.Exchange(w.AccessTokenFor(ana, readOnly)), "token-3", "crm.read")
	assert.DeepEqual(t, "the renewal", provider.heard(t, 3).form, call.form)
}

func TestATokenThatIsWiderThanTheCallerBacksIsWithheld(t *testing.T) {
	t.Parallel()
	w, provider := startWithEndpoint(t, "kind: service, "+crmClient)
	reader, writer := w.AccessTokenFor(ana, readOnly), w.AccessTokenFor(ana)
	provider.answer(http.StatusOK, claims{"scope": "crm.read crm.write"})
	w.Exchange(reader).Refused(wire.InvalidScope, wire.NotPermitted, "has crm.write", "backs all of it")
	wider := w.Exchange(writer, "scope", "crm.read")
	gives(t, wider, "token-1", "crm.read crm.write")
	assert.DeepEqual(t, "the recorded scopes", w.Receipt(wider).Scopes, []string{"crm.read", "crm.write"})
	w.Exchange(reader).Refused(wire.InvalidScope, wire.NotPermitted, "has crm.write")

	provider.answer(http.StatusOK, claims{"scope": "crm.read crm.write crm.admin"})
	w.Exchange(writer).Refused(wire.InvalidScope, wire.NotPermitted, "has crm.admin", "extra_scopes")

	provider.put(w, "kind: service, audience: another, "+crmClient)
	provider.answer(http.StatusOK, claims{"expires_in": "", "scope": claims{"crm.admin": true}})
	w.Exchange(writer).Refused(wire.InvalidScope, wire.NotPermitted, "unreadable")

	provider.put(w, "kind: service, fixed_scopes: true, "+crmClient)
	w.Exchange(reader).Refused(wire.InvalidScope, wire.NotPermitted, "cannot be narrowed")
	provider.heard(t, 3)
}

func TestAProvidersOutageIsRecordedAfterTheDecision(t *testing.T) {
	t.Parallel()
	w, provider := startWithEndpoint(t, "kind: service, "+crmClient)
	token := w.AccessTokenFor(ana, readOnly)
	provider.answer(http.StatusBadGateway, nil)
	second := w.Receipt(w.Exchange(token).Refused(wire.TemporarilyUnavailable, "", "answered 502"))
	first := testbed.Decode[receipt.Receipt](w.Admin(http.MethodGet, "/receipts/"+second.Follows, ""))
	if first.Outcome != receipt.Allow || first.Upstream != "crm" || !slices.Equal(first.Scopes, []string{"crm.read"}) {
		t.Errorf("the decision's receipt is %+v", first)
	}
	if second.Outcome != receipt.Deny || second.Error != wire.TemporarilyUnavailable ||
		second.Subject != first.Subject ||
		second.Upstream != "crm" ||
		second.Scopes != nil {
		t.Errorf("the outage's receipt is %+v", second)
	}

	provider.answer(http.StatusOK, claims{"expires_in": 200})
	gives(t, w.Exchange(token), "token-2", "crm.read")

	// A token that is due for renewal still serves while the provider is down.
	provider.answer(http.StatusServiceUnavailable, nil)
	w.Clock.Advance(170 * time.Second)
	gives(t, w.Exchange(token), "token-2", "crm.read")
	w.Clock.Advance(30 * time.Second)
	w.Exchange(token).Refused(wire.TemporarilyUnavailable, "", "answered 503")
}

func TestAProvidersFailuresAreToldInOurOwnWords(t *testing.T) {
	t.Parallel()
	w, provider := startWithEndpoint(t, "kind: service, "+crmClient)
	token := w.AccessTokenFor(ana)
	unavailable := func(says string) testbed.Refusal {
		return testbed.Refusal{Code: wire.TemporarilyUnavailable, Says: says}
	}
	for _, test := range []struct {
		status int
		body   claims
		want   testbed.Refusal
	}{
		{
			http.StatusUnauthorized,
			claims{"error": "invalid_client", "error_description": "first-secret is wrong"},
			unavailable("check client_id and client_secret"),
		},
		{http.StatusBadRequest, claims{"error": "first-secret"}, unavailable("answered 400")},
		{http.StatusTooManyRequests, claims{"error": "too_many"}, unavailable("answered 429")},
		{http.StatusOK, claims{"access_token": nil}, unavailable("no bearer token")},
		{http.StatusOK, claims{"access_token": "two\r\nlines"}, unavailable("no bearer token")},
		{http.StatusOK, claims{"token_type": "DPoP"}, unavailable("no bearer token")},
		{
			http.StatusBadRequest,
			claims{"error": "invalid_scope"},
			testbed.Refusal{Code: wire.InvalidTarget, Reason: wire.NotPermitted, Says: "refused with invalid_scope"},
		},
	} {
		provider.answer(test.status, test.body)
		told := w.Exchange(token).RefusedWith(test.want).Body + w.Log.String()
		if strings.Contains(told, "first-secret") {
			t.Errorf("the secret is in %s", told)
		}
	}
}

func TestAChangedClientDropsItsTokens(t *testing.T) {
	t.Parallel()
	w, provider := startWithEndpoint(t, "kind: service, "+crmClient)
	token := w.AccessTokenFor(ana, readOnly)
	gives(t, w.Exchange(token), "token-1", "crm.read")
	provider.put(w, "kind: service, client_id: authz-at-crm, client_secret: (stored)")
	gives(t, w.Exchange(token), "token-1", "crm.read")

	// Not even an outage brings back a token that may have leaked with the old secret.
	provider.put(w, "kind: service, client_id: authz-at-crm, client_secret: second-secret")
	provider.answer(http.StatusBadGateway, nil)
	w.Exchange(token).Refused(wire.TemporarilyUnavailable, "")
	provider.answer(http.StatusOK, nil)
	gives(t, w.Exchange(token), "token-3", "crm.read")
	assert.DeepEqual(
		t,
		"the client",
		provider.heard(t, 3).header.Get("Authorization"),
		testbed.Basic("authz-at-crm", "second-secret"),
	)

	provider.put(w, "kind: service, client_id: authz-at-crm, client_secret: (stored), client_auth: client_secret_post")
	w.Exchange(token).Granted()
	call := provider.heard(t, 4)
	assert.DeepEqual(
		t,
		"the secret's place",
		[]string{call.header.Get("Authorization"), call.form.Get("client_secret")},
		[]string{"", "second-secret"},
	)
}

func TestAnExchangeServiceIsSentAJWTForItAlone(t *testing.T) {
	t.Parallel()
	w, provider := startWithEndpoint(t, `kind: token_exchange, audience: "`+googlePool+`"`)
	token := w.AccessTokenFor(ana, readOnly)
	answer := w.Holding(testbed.NewKey(t)).Exchange(token)
	gives(t, answer, "token-1", "crm.read")

	// Google Cloud's takes just these, and no client.
	call := provider.heard(t, 1)
	ours := call.form.Get("subject_token")
	assert.DeepEqual(t, "the form", call.form, testbed.Form(
		"grant_type",
		wire.GrantTokenExchange,
		"audience",
		googlePool,
		"scope",
		"crm.read",
		"requested_token_type",
		wire.TokenTypeAccessToken,
		"subject_token",
		ours,
		"subject_token_type",
		wire.TokenTypeJWT,
	))
	assert.DeepEqual(t, "the client", call.header.Get("Authorization"), "")
	parent := w.Claims(wire.TypAccessToken, token)
	assert.DeepEqual(t, "the claims", verifyAsProvider(t, w, jose.ES256, wire.TypJWT, ours), wire.Claims{
		Issuer:   w.Issuer,
		Subject:  parent.Subject,
		Email:    parent.Email,
		Audience: googlePool,
		ClientID: "tickets-server",
		Scope:    "crm.read",
		Actor: &wire.Actor{
			Subject: "client:tickets-server",
		},
		IssuedAt: w.Clock.Unix(0),
		Expiry:   w.Clock.Unix(5 * time.Minute),
		ID:       w.Receipt(answer).JTI,
		GrantID:  parent.GrantID,
	})

	w.Exchange(ours).Refused(wire.InvalidRequest, "", "subject_token")
	w.Introspect(ours).Inactive()
	w.Send(http.MethodGet, "/admin/api/v1/servers", "", "Authorization", "Bearer "+ours).Is(http.StatusUnauthorized)

	provider.put(w, "kind: token_exchange")
	w.Exchange(token).Granted()
	assert.DeepEqual(
		t,
		"the default audience",
		verifyAsProvider(t, w, jose.ES256, wire.TypJWT, provider.heard(t, 2).form.Get("subject_token")).Audience,
		provider.url,
	)
}

func TestATokenForOneSubjectIsNeverGivenToAnother(t *testing.T) {
	t.Parallel()
	for _, fields := range []string{"kind: token_exchange", `kind: id_jag, issuer: "` + crmIssuer + `", ` + crmClient} {
		w, provider := startWithEndpoint(t, fields)
		ben := testbed.Person("ben", "support")
		for range 2 {
			gives(t, w.Exchange(w.AccessTokenFor(ana, readOnly)), "token-1", "crm.read")
			gives(t, w.Exchange(w.AccessTokenFor(ben, readOnly)), "token-2", "crm.read")
			gives(t, w.Exchange(w.AccessTokenFor(ana)), "token-3", "crm.read crm.write")
		}
		provider.answer(http.StatusBadRequest, claims{"error": "invalid_grant"})
		w.Exchange(w.AccessTokenFor(testbed.Person("cy", "support"), readOnly)).
			Refused(wire.InvalidTarget, wire.NotPermitted, "refused with invalid_grant")
	}
}

func TestAnIDJAGIsRedeemedForThePerson(t *testing.T) {
	t.Parallel()
	w, provider := startWithEndpoint(t, `kind: id_jag, issuer: "`+crmIssuer+`", extra_scopes: [basic], `+crmClient)
	w.Exchange(w.ClientCredentials("nightly").Granted().AccessToken).
		Refused(wire.InvalidTarget, wire.NotPermitted, "client:nightly is not a person")
	provider.heard(t, 0)

	token := w.AccessTokenFor(ana, readOnly)
	answer := w.Holding(testbed.NewKey(t)).Exchange(token)
	gives(t, answer, "token-1", "crm.read")
	call, parent := provider.heard(t, 1), w.Claims(wire.TypAccessToken, token)
	assertion := call.form.Get("assertion")
	assert.DeepEqual(
		t,
		"the form",
		call.form,
		testbed.Form("grant_type", wire.GrantJWTBearer, "assertion", assertion, "scope", "basic crm.read"),
	)
	assert.DeepEqual(t, "the client", call.header.Get("Authorization"), testbed.Basic("authz-at-crm", "first-secret"))
	assert.DeepEqual(t, "the claims", w.Claims(wire.TypIDJAG, assertion), wire.Claims{
		Issuer:   w.Issuer + "/idp",
		Subject:  parent.Subject,
		Email:    parent.Email,
		Audience: crmIssuer,
		ClientID: "authz-at-crm",
		Resource: testbed.CRM,
		Scope:    "crm.read basic",
		Actor: &wire.Actor{
			Subject: "client:tickets-server",
		},
		IssuedAt: w.Clock.Unix(0),
		Expiry:   w.Clock.Unix(5 * time.Minute),
		ID:       w.Receipt(answer).JTI,
		GrantID:  parent.GrantID,
	})
	w.Redeem(assertion).Is(http.StatusBadRequest, string(wire.InvalidGrant))
}

func TestAStoredKeyGoesOnlyToACallerThatBacksAllOfIt(t *testing.T) {
	t.Parallel()
	const key = "the-api-key-of-the-crm"
	w := testbed.New(t)
	put := func(fields string) testbed.Answer {
		return w.Admin(
			http.MethodPut,
			"/upstreams/crm",
			fmt.Sprintf("{kind: secret, url: %q, %s, %s}", testbed.CRM, crmAccess, fields),
		).OK()
	}
	var shown strings.Builder
	shown.WriteString(put("secret: " + key).Body)
	token := w.AccessTokenFor(ana)
	want := wire.TokenResponse{
		AccessToken:     key,
		TokenType:       "Bearer",
		IssuedTokenType: wire.TokenTypeAccessToken,
		ExpiresIn:       300,
		Scope:           "crm.read crm.write",
		Resource:        testbed.CRM,
	}
	answer := w.Exchange(token, "scope", "crm.read")
	assert.DeepEqual(t, "the answer", answer.Granted(), want)
	assert.DeepEqual(t, "the recorded scopes", w.Receipt(answer).Scopes, []string{"crm.read", "crm.write"})

	shown.WriteString(put("secret: (stored), header: X-Api-Key").Body)
	want.TokenType, want.Header = "N_A", "X-Api-Key"
	assert.DeepEqual(t, "the answer with a header", w.Exchange(token).Granted(), want)

	w.Exchange(w.AccessTokenFor(ana, readOnly)).
		Refused(wire.InvalidScope, wire.NotPermitted, "cannot be narrowed, and has crm.write")
	w.Put("/rules/freeze", `{effect: deny, who: ["user:*"], servers: [tickets], scopes: [tickets.write]}`)
	w.Exchange(token, "scope", "crm.read").Refused(wire.InvalidScope, wire.NotPermitted, "cannot be narrowed")

	for _, path := range []string{"/upstreams/crm", "/upstreams", "/revisions", "/receipts"} {
		shown.WriteString(w.Admin(http.MethodGet, path, "").OK().Body)
	}
	if all := shown.String() + w.Log.String(); strings.Contains(all, key) || !strings.Contains(all, "(stored)") {
		t.Errorf("an administrator sees %s", all)
	}
}

func TestReplicasShareOneRSAKey(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.Replica()
		published := func(at *testbed.World) []jose.JSONWebKey {
			return testbed.Decode[jose.JSONWebKeySet](at.Send(http.MethodGet, "/jwks", "")).Keys
		}
		before, token := len(published(w)), w.AccessTokenFor(ana)
		w.Put(
			"/upstreams/crm",
			fmt.Sprintf(
				"{kind: jwt, algorithm: RS256, audience: sts.amazonaws.com, url: %q, %s}",
				testbed.CRM,
				crmAccess,
			),
		)

		granted, refused := testbed.RaceRequests(
			2,
			[]*testbed.World{w, other},
			func(at *testbed.World) testbed.Answer { return at.Exchange(token) },
		)
		if len(refused) > 0 {
			t.Fatal(refused[0].Body)
		}
		for _, at := range []*testbed.World{w, other, w.Replica()} {
			for _, answer := range granted {
				assert.DeepEqual(
					t,
					"aud",
					verifyAsProvider(t, at, jose.RS256, wire.TypAccessToken, answer.Granted().AccessToken).Audience,
					"sts.amazonaws.com",
				)
			}
			if keys := published(at); len(keys) != before+1 || !keys[before].IsPublic() {
				t.Errorf("the keys are %+v, want one more that is public", keys)
			}
		}
		described := testbed.Decode[claims](other.Send(http.MethodGet, "/.well-known/openid-configuration", ""))
		assert.DeepEqual[any](
			t,
			"the algorithms",
			described["id_token_signing_alg_values_supported"],
			[]any{"ES256", "RS256"},
		)
		w.Exchange(granted[0].Granted().AccessToken).Refused(wire.InvalidRequest, "", "not issued here")

		provider := serveEndpoint(w, "/token")
		provider.put(w, "kind: token_exchange, algorithm: RS256")
		other.Exchange(token).Granted()
		verifyAsProvider(t, w, jose.RS256, wire.TypJWT, provider.heard(t, 1).form.Get("subject_token"))
	})
}

func TestEveryKindIsBehindTheSharedStep(t *testing.T) {
	t.Parallel()
	for kind, fields := range map[string]string{
		"jwt":            "",
		"secret":         "secret: key",
		"service":        "token_url: TOKEN, " + crmClient,
		"token_exchange": "token_url: TOKEN",
		"id_jag":         `token_url: TOKEN, issuer: "` + crmIssuer + `", ` + crmClient,
		"github_app":     "token_url: TOKEN, " + gitHubAppFields(t),
		"account":        "token_url: TOKEN, authorization_url: TOKEN, " + crmClient,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := testbed.New(t)
			provider := serveEndpoint(w, "/token")
			put := func(access string) {
				w.Put(
					"/upstreams/crm",
					fmt.Sprintf(
						"{kind: %s, url: %q, access: [%s], %s}",
						kind,
						testbed.CRM,
						access,
						strings.ReplaceAll(fields, "TOKEN", `"`+provider.url+`"`),
					),
				)
			}
			const entry = `{server: tickets, scopes: {"issues:read": tickets.read}}`
			put(entry)
			refusals := func() {
				token := w.AccessTokenFor(ana)
				w.Put("/rules/freeze", `{effect: deny, who: ["user:*"], servers: [tickets], scopes: ["*"]}`)
				w.Exchange(token).Refused(wire.InvalidRequest, wire.DeniedByRule, "freeze")
				w.Admin(http.MethodDelete, "/rules/freeze", "").OK()
				put("")
				w.Exchange(token).Refused(wire.InvalidTarget, wire.NotPermitted, "no access entry")
				put(entry)
				w.Revoke("editor", token).OK()
				w.Exchange(token).Refused(wire.InvalidRequest, "", "has been ended")
			}
			refusals()
			provider.heard(t, 0)

			// A credential that is at hand changes nothing.
			if answer := w.Exchange(w.AccessTokenFor(ana)); kind == "account" {
				answer.Refused(wire.InvalidTarget, wire.ConnectionRequired)
			} else {
				answer.Gives("issues:read")
			}
			calls := w.Site.Fetches(provider.url)
			refusals()
			provider.heard(t, calls)
		})
	}
}

func TestAProvidersAnswerIsBounded(t *testing.T) {
	w, provider := startWithEndpoint(t, "kind: token_exchange")
	token, longest := w.AccessTokenFor(ana, readOnly), strings.Repeat("a", 32<<10)
	for _, beyond := range []claims{{"access_token": longest + "a"}, {"padding": strings.Repeat("a", 4<<20)}} {
		provider.answer(http.StatusOK, beyond)
		w.Exchange(token).Refused(wire.TemporarilyUnavailable, "", "gave no credential")
	}
	provider.answer(http.StatusOK, claims{"access_token": longest, "padding": strings.Repeat("a", 3<<20)})
	assert.DeepEqual(t, "the token's length", len(w.Exchange(token).Granted().AccessToken), len(longest))
}
