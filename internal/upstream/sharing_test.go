package upstream_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const sharedAPI = "https://api.example.com/shared"

// listSharedKey lists an upstream whose key is its name with "key-of-" before it.
func listSharedKey(w *testbed.World, name, server, scopes string) {
	const format = `{kind: secret, url: %q, secret: key-of-%s, access: [{server: %s, scopes: {%s}}]}`
	w.Put("/upstreams/"+name, fmt.Sprintf(format, sharedAPI, name, server, scopes))
}

func TestAnExchangeAtASharedURLGetsTheOneUpstreamThatItCanMean(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	token := w.AccessTokenFor(ana)
	exchange := func(params ...string) testbed.Answer {
		return w.Exchange(token, append([]string{"resource", sharedAPI}, params...)...)
	}
	comesFrom := func(name string, params ...string) {
		t.Helper()
		answer := exchange(params...)
		assert.Equal(t, "the key", answer.Granted().AccessToken, "key-of-"+name)
		assert.Equal(t, "the answer's upstream", answer.Granted().Upstream, name)
		assert.Equal(t, "the receipt's upstream", w.Receipt(answer).Upstream, name)
	}

	listSharedKey(w, "a-wiki", "wiki", "read: wiki.read")
	listSharedKey(w, "b-wiki", "wiki", "read: wiki.read")
	exchange().Refused(
		wire.InvalidTarget,
		wire.NotPermitted,
	).Is(
		http.StatusBadRequest,
		"access entry for server tickets",
	)

	listSharedKey(w, "reader", "tickets", "read: tickets.read")
	comesFrom("reader")
	exchange("audience", "a-wiki").Refused(wire.InvalidTarget, wire.NotPermitted).
		Is(http.StatusBadRequest, "no access entry")

	listSharedKey(w, "writer", "tickets", "read: tickets.read, write: tickets.write")
	comesFrom("reader", "audience", "reader")
	comesFrom("writer", "audience", "writer", "scope", "read")
	comesFrom("writer", "scope", "write")
	for _, scope := range []string{"", "read", "unknown"} {
		refused := exchange("scope", scope).Refused(wire.InvalidTarget, wire.NotPermitted)
		refused.Is(http.StatusBadRequest, ": reader, writer.", "audience")
		assert.Equal(t, "the receipt's upstream", w.Receipt(refused).Upstream, "")
	}
	exchange("audience", "reader", "scope", "write").Is(http.StatusBadRequest, "invalid_scope")
	for _, other := range []string{"crm", "Reader", "read"} {
		exchange("audience", other).Refused(wire.InvalidTarget, wire.ServerUnknown)
	}
	exchange("resource", "", "audience", "reader").Is(http.StatusBadRequest, "URL as the resource")
	exchange("resource", sharedAPI+"#reader").Is(http.StatusBadRequest, "has a fragment")
	w.Post("/token", url.Values{
		"client_id":          {"tickets-server"},
		"client_secret":      {testbed.Secret("tickets-server")},
		"grant_type":         {wire.GrantTokenExchange},
		"subject_token":      {token},
		"subject_token_type": {wire.TokenTypeAccessToken},
		"resource":           {sharedAPI},
		"audience":           {"reader", "writer"},
	}).Is(http.StatusBadRequest, "more than one upstream")

	// Another server's client learns no names.
	foreign := exchange("client_id", "wiki-server", "client_secret", testbed.Secret("wiki-server"))
	foreign.Refused(wire.InvalidRequest, wire.NotPermitted).Is(http.StatusBadRequest, "Only the client named")

	// What the caller holds chooses nothing, and one's refusal does not lead to the other.
	token = w.AccessTokenFor(ana.With(readOnly))
	exchange().Refused(wire.InvalidTarget, wire.NotPermitted)
	exchange("audience", "writer", "scope", "read").Is(http.StatusBadRequest, "cannot be narrowed")
	comesFrom("reader", "audience", "reader")
}

func TestTwoApplicationsAtOneAPIKeepReadingApartFromWriting(t *testing.T) {
	t.Parallel()
	w := testbed.New(t).WithSignIn()
	application := func(name, scope, backing string) *testbed.Accounts {
		a := w.Accounts(name, catalog.SlackAccounts)
		a.API = sharedAPI
		a.List(claims{"access": []claims{{"server": "tickets", "scopes": claims{scope: backing}}}})
		return a
	}
	reading := application("reading", "files.read", "tickets.read")
	writing := application("writing", "files.write", "tickets.write")
	b := w.Browser(ana)

	reading.Connect(b, "audience", "reading")
	assert.Contains(t, writing.Exchange(ana, "audience", "writing").ConnectionLink(), "/connect/writing")
	writing.Connect(b, "scope", "files.write")

	opens(t, writing, writing.Exchange(ana, "audience", "writing"), "ana@example.com: files.write")
	opens(t, reading, reading.Exchange(ana.With(readOnly), "scope", "files.read"), "ana@example.com: files.read")
	writing.Exchange(ana.With(readOnly), "audience", "writing").Is(http.StatusBadRequest, "invalid_scope")
}

func TestTheRSAKeyIsMadeForTheUpstreamThatIsMeant(t *testing.T) {
	t.Parallel()
	w := testbed.New(t)
	w.Put("/upstreams/rsa", `{kind: jwt, algorithm: RS256, audience: sts, url: "`+testbed.CRM+
		`", access: [{server: tickets, scopes: {assume: tickets.read}}]}`)
	w.Exchange(w.AccessTokenFor(ana), "scope", "assume").Gives("assume")
}
