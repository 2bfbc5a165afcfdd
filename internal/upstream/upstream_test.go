package upstream_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

type claims = testbed.Claims

var ana = testbed.Person("ana", "support")

func as(client string) []string {
	return []string{"client_id", client, "client_secret", testbed.Secret(client)}
}

func TestAServerTradesItsCallersToken(t *testing.T) {
	w := testbed.New(t)
	for name, token := range map[string]string{
		"from a provider's ID-JAG": w.AccessTokenFor(ana),
		"through /idp":             w.Redeem(w.OwnIDJAG(ana)).Granted().AccessToken,
		"of a client for itself":   w.ClientCredentials("nightly").Granted().AccessToken,
	} {
		t.Run(name, func(t *testing.T) {
			w := w.For(t)
			answer := w.Exchange(token, "scope", "crm.read")
			granted, got, parent := answer.Granted(), w.Issued(answer), w.Claims(wire.TypAccessToken, token)
			want := (wire.TokenResponse{
				AccessToken:     granted.AccessToken,
				TokenType:       "Bearer",
				IssuedTokenType: wire.TokenTypeAccessToken,
				ExpiresIn:       300,
				Scope:           "crm.read",
				Resource:        testbed.CRM,
			})
			if granted != want {
				t.Errorf("the answer is %+v, want %+v", granted, want)
			}
			if want := (wire.Claims{
				Issuer:   w.Issuer,
				Subject:  parent.Subject,
				Email:    parent.Email,
				Audience: testbed.CRM,
				ClientID: "tickets-server",
				Scope:    "crm.read",
				Actor:    &wire.Actor{Subject: "client:tickets-server"},
				IssuedAt: w.Clock.Unix(0),
				Expiry:   w.Clock.Unix(5 * time.Minute),
				ID:       got.ID,
				GrantID:  parent.GrantID,
			}); !reflect.DeepEqual(got, want) || got.ID == parent.ID {
				t.Errorf("the claims are %+v, want %+v with a new jti", got, want)
			}
		})
	}
}

func TestScopesAreThoseThatTheCallersTokenBacks(t *testing.T) {
	w := testbed.New(t)
	for _, test := range []struct {
		name, held string
		params     []string
		want       string
	}{
		{"none asked: all", "tickets.read tickets.write", nil, "crm.read crm.write"},
		{"none asked: all that is backed", "tickets.write", nil, "crm.write"},
		{"fewer", "tickets.read tickets.write", []string{"scope", "crm.write"}, "crm.write"},
		{"more", "tickets.read", []string{"scope", "crm.read crm.write crm.admin"}, "crm.read"},
		{"the upstream as audience", "tickets.read", []string{"resource", "", "audience", testbed.CRM}, "crm.read"},
		{"as both, spelt differently", "tickets.read", []string{"audience", "HTTPS://API.example.com/crm"}, "crm.read"},
		{
			"an access token requested",
			"tickets.read",
			[]string{"requested_token_type", wire.TokenTypeAccessToken},
			"crm.read",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			w.Exchange(w.AccessTokenFor(ana, claims{"scope": test.held}), test.params...).Gives(test.want)
		})
	}
}

func TestRefusedExchanges(t *testing.T) {
	w := testbed.New(t)
	token := w.AccessTokenFor(ana, claims{"scope": "tickets.read"})
	forWiki := w.AccessTokenFor(ana, claims{"resource": testbed.Wiki, "scope": "wiki.read"})
	forAdmin := w.ClientCredentials("ops", "resource", w.Issuer+"/admin/api").Granted().AccessToken
	forCRM := w.Exchange(token).Granted().AccessToken
	altered := token[:strings.LastIndex(token, ".")] + forWiki[strings.LastIndex(forWiki, "."):]
	w.Put("/clients/terminal", `{grants: [token_exchange]}`)
	w.Put(
		"/clients/editor",
		`{secret: (stored), grants: [id_jag, token_exchange], idp_client_ids: {corp: editor-at-corp}}`,
	)
	of := func(token string) []string { return []string{"subject_token", token} }

	for _, test := range []struct {
		name   string
		params []string
		code   wire.ErrorCode
		reason wire.Reason
		says   string
	}{
		{"a client without the grant", as("nightly"), wire.UnauthorizedClient, "", "Add token_exchange"},
		{
			"a public client",
			[]string{"client_id", "terminal", "client_secret", ""},
			wire.UnauthorizedClient,
			"",
			"is public",
		},
		{"another server", as("wiki-server"), wire.InvalidRequest, wire.NotPermitted, "wiki-server is not"},
		{"the agent itself", as("editor"), wire.InvalidRequest, wire.NotPermitted, "editor is not"},

		{"no subject_token", of(""), wire.InvalidRequest, "", "subject_token parameter is missing"},
		{
			"no subject_token_type",
			[]string{"subject_token_type", ""},
			wire.InvalidRequest,
			"",
			"must be " + wire.TokenTypeAccessToken,
		},
		{"an actor", []string{"actor_token", token}, wire.InvalidRequest, "", "no actor_token"},
		{
			"an ID-JAG requested",
			[]string{"requested_token_type", wire.TokenTypeIDJAG},
			wire.InvalidRequest,
			"",
			"issued by " + w.Issuer + "/idp",
		},
		{
			"an ID token requested",
			[]string{"requested_token_type", wire.TokenTypeIDToken},
			wire.InvalidRequest,
			"",
			"or left out",
		},

		{"not a JWT", of("text"), wire.InvalidRequest, "", "not issued here"},
		{"another token's signature", of(altered), wire.InvalidRequest, "", "not issued here"},
		{
			"the provider's access token",
			of(w.Provider.Sign(wire.TypAccessToken, ana, claims{"iss": w.Issuer, "aud": testbed.Tickets})),
			wire.InvalidRequest,
			"",
			"not issued here",
		},
		{"an ID-JAG of ours", of(w.OwnIDJAG(ana)), wire.InvalidRequest, "", "not issued here"},
		{"another server's token", of(forWiki), wire.InvalidRequest, wire.NotPermitted, "is for " + testbed.Wiki},
		{
			"a token for the admin API",
			of(forAdmin),
			wire.InvalidRequest,
			wire.NotPermitted,
			"is for " + w.Issuer + "/admin/api",
		},
		{"an upstream's token", of(forCRM), wire.InvalidRequest, wire.NotPermitted, "is for " + testbed.CRM},

		{"no target", []string{"resource", ""}, wire.InvalidTarget, "", "Send the upstream's URL"},
		{
			"two targets",
			[]string{"audience", testbed.Wiki},
			wire.InvalidTarget,
			"",
			"more than one resource or audience",
		},
		{
			"a path below the upstream",
			[]string{"resource", testbed.CRM + "/admin"},
			wire.InvalidTarget,
			wire.ServerUnknown,
			"",
		},
		{
			"the server itself",
			[]string{"resource", testbed.Tickets},
			wire.InvalidTarget,
			wire.NotPermitted,
			"not an upstream",
		},
		{
			"the admin API",
			[]string{"resource", w.Issuer + "/admin/api"},
			wire.InvalidTarget,
			wire.NotPermitted,
			"not an upstream",
		},
		{
			"no access entry",
			append(as("wiki-server"), of(forWiki)...),
			wire.InvalidTarget,
			wire.NotPermitted,
			"no access entry for server wiki",
		},

		{
			"a scope that is not backed",
			[]string{"scope", "crm.write"},
			wire.InvalidScope,
			wire.NotPermitted,
			"back none of the scopes",
		},
		{
			"the server's own scope",
			[]string{"scope", "tickets.read"},
			wire.InvalidScope,
			wire.NotPermitted,
			"back none of the scopes",
		},
		{"a blank scope", []string{"scope", " "}, wire.InvalidScope, "", "is blank"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w.For(t).Exchange(token, test.params...).Refused(test.code, test.reason, test.says)
		})
	}
}

func TestExchangeNeverExtendsLife(t *testing.T) {
	w := testbed.New(t)
	w.Put(
		"/servers/tickets",
		`{url: "`+testbed.Tickets+`", client: tickets-server, `+
			`scopes: [tickets.read, tickets.write], token_lifetime: 10m}`,
	)
	token := w.AccessTokenFor(ana)
	for _, step := range []struct {
		after time.Duration
		life  int64
	}{{0, 300}, {8 * time.Minute, 120}, {119 * time.Second, 1}} {
		w.Clock.Advance(step.after)
		if got := w.Issued(w.Exchange(token)); got.Expiry-got.IssuedAt != step.life {
			t.Errorf("the upstream's token lasts %d s, want %d", got.Expiry-got.IssuedAt, step.life)
		}
	}
	w.Clock.Advance(time.Second)
	w.Exchange(token).Refused(wire.InvalidRequest, "", "subject_token has expired")
}

func TestALiveTokenIsJudgedByTodaysCatalog(t *testing.T) {
	for _, test := range []struct {
		name, path, body string
		code             wire.ErrorCode
		reason           wire.Reason
		says             string
	}{
		{
			"the server is denied as an actor",
			"/rules/freeze",
			`{effect: deny, who: ["client:tickets-server"], servers: ["*"], scopes: ["*"]}`,
			wire.InvalidRequest,
			wire.DeniedByRule,
			"freeze",
		},
		{
			"the agent is denied",
			"/rules/freeze",
			`{effect: deny, who: ["user:*"], clients: [editor], servers: ["*"], scopes: ["*"]}`,
			wire.InvalidRequest,
			wire.DeniedByRule,
			"freeze",
		},
		{
			"the access entry is gone", "/upstreams/crm", `{kind: jwt, url: "` + testbed.CRM + `"}`,
			wire.InvalidTarget, wire.NotPermitted, "no access entry",
		},
		{
			"the server has a new client",
			"/servers/tickets",
			`{url: "` + testbed.Tickets + `", client: wiki-server, scopes: [tickets.read, tickets.write]}`,
			wire.InvalidRequest,
			wire.NotPermitted,
			"tickets-server is not",
		},
		{
			"the server has moved",
			"/servers/tickets",
			`{url: "https://new.example.com", approved: true, ` +
				`client: tickets-server, scopes: [tickets.read, tickets.write]}`,
			wire.InvalidRequest,
			wire.NotPermitted,
			"is for " + testbed.Tickets,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := testbed.New(t)
			token := w.AccessTokenFor(ana)
			w.Put(test.path, test.body)
			w.Exchange(token).Refused(test.code, test.reason, test.says)
		})
	}
}
