package catalog_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/test/assert"
)

const moreServers = `
servers:
- {name: wiki, url: "https://wiki.example", scopes: [pages]}
- {name: chat, url: "https://chat.example", scopes: [chat], authorization_server: {issuer: "https://auth.chat.example"}}
`

var appKey = sync.OnceValues(func() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
})

// upstreamWith lays fields over a sound upstream of one sort. "-key" leaves a key out.
func upstreamWith(t *testing.T, sort, fields string) string {
	t.Helper()
	der, err := appKey()
	assert.NoError(t, err)
	const url, client = `url: "https://api.example", `, `token_url: "https://login.example/token", ` +
		`client_id: us, client_secret: hush`
	sound := map[string]string{
		"jwt":            url + "kind: jwt",
		"server":         "kind: jwt, server: wiki",
		"service":        url + "kind: service, " + client,
		"token_exchange": url + `kind: token_exchange, token_url: "https://login.example/token"`,
		"id_jag":         url + `kind: id_jag, issuer: "https://login.example", ` + client,
		"account":        url + `kind: account, authorization_url: "https://login.example/authorize", ` + client,
		"preset":         url + "kind: account, provider: google, client_id: us, client_secret: hush",
		"mcp":            url + "kind: account, provider: mcp",
		"public account": url + `kind: account, authorization_url: "https://login.example/authorize", ` +
			`token_url: "https://login.example/token", client_id: us`,
		"named mcp": url + `kind: account, provider: mcp, ` +
			`issuer: "https://login.example", client_id: us, client_secret: hush`,
		"secret": url + "kind: secret, secret: hush",
		"github_app": url + fmt.Sprintf(
			`kind: github_app, app_id: "1", installation_id: "2", repositories: [docs], private_key: %q`,
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
		),
	}
	if key, leftOut := strings.CutPrefix(fields, "-"); leftOut {
		fields = ""
		sound[sort] = regexp.MustCompile(", "+key+": [^,]*").ReplaceAllString(sound[sort], "")
	} else if fields != "" {
		fields += ", "
	}
	return "upstreams:\n- {" + fields + "<<: {name: api, " + sound[sort] + "}}"
}

func TestFaultsOfUpstreams(t *testing.T) {
	before := apply(t, apply(t, catalog.Empty(), company), moreServers)
	for sort, tests := range map[string][]struct{ fields, message, hint string }{
		"jwt": {
			{`algorithm: HS256`, `"HS256" is not known`, "ES256, RS256"},
			{`audience: "https://MCP.example/tickets"`, "audience is the url of a server", "to it alone"},
			{`audience: "https://authz.example/admin/api"`, "of authz itself", "to it alone"},
			{`client_id: us`, "is not for the kind jwt", "server, algorithm, audience"},
		},
		"server": {
			{`url: "https://api.example"`, "is given beside a url", "usual tokens"},
			{`algorithm: RS256`, "is given beside a url", "usual tokens"},
			{`server: wikki`, "does not exist", `"wiki"`},
			{`server: chat`, "is another company's", "id_jag or account"},
			{`access: [{server: wiki, scopes: {pages: pages}}]`, "is the upstream itself", "its own"},
			{`access: [{server: tickets, scopes: {admin: read}}]`, "is not a scope of server wiki", ""},
		},
		"service": {
			{`-token_url`, "token_url is required", "full URL"},
			{`token_url: "http://login.example/token"`, "must use https", "loopback"},
			{`-client_id`, "client_id is required", "Register authz"},
			{`-client_secret`, "client_secret is required", "Copy the secret"},
			{`pkce: false`, "is not for the kind service", "token_url"},
			{`client_auth: none`, `"none" is not known`, "client_secret_basic"},
			{
				`extra_scopes: [a], access: [{server: tickets, scopes: {a: read}}]`,
				"is also in an access entry",
				"one place",
			},
			{
				`fixed_scopes: true, ` +
					`access: [{server: tickets, scopes: {a: read, b: write}}, {server: wiki, scopes: {a: pages}}]`,
				"lacks a scope",
				"cannot be narrowed",
			},
		},
		"token_exchange": {
			{`client_secret: hush`, "client_id is required", "Register authz"},
			{`audience: "https://wiki.example"`, "audience is the url of a server", "to it alone"},
			{`token_url: "https://wiki.example"`, "token_url is the url of a server", "to it alone"},
		},
		"id_jag": {
			{`-issuer`, "issuer is required", "full URL"},
			{`issuer: "https://authz.example"`, "is authz's own issuer", "another party"},
			{`algorithm: RS256`, "is not for the kind id_jag", "issuer"},
		},
		"account": {
			{`provider: gitlab`, `"gitlab" is not known`, "github"},
			{`-authorization_url`, "authorization_url is required", "full URL"},
			{`revocation_url: "https://other.example/revoke"`, "is on another host", "stored tokens"},
			{`authorization_parameters: {redirect_uri: a}`, "is set by authz", "Remove it"},
		},
		"public account": {{`pkce: false`, "cannot be off without a client_secret", "Remove the key"}},
		"preset":         {{`-client_secret`, "client_secret is required", "Copy the secret"}},
		"mcp": {
			{`token_url: "https://login.example/token"`, "discovers its endpoints", "oauth2"},
			{`pkce: false`, "cannot be off for an MCP server", "Remove the key"},
			{`client_id: us`, "issuer is required with a client_id", "no other is sent its secret"},
		},
		"github_app": {
			{`-app_id`, "app_id is required", "App ID"},
			{`installation_id: "2/../3"`, "must be a number", "settings page"},
			{`private_key: hush`, "is not an RSA private key", "whole file"},
			{`repositories: []`, "repositories is required", "List the repositories"},
			{`repositories: [example/docs]`, "is not a repository's name", "without its owner"},
			{`access: [{server: tickets, scopes: {repo: read}}]`, "is not a permission", "contents:read"},
		},
		"secret": {
			{`-secret`, "secret is required", "API key"},
			{`secret: "two\nlines"`, "no header can carry", "one line"},
			{`header: Host`, "is not a header that can carry a key", "X-Api-Key"},
			{`header: "X-Key: a"`, "is not a header that can carry a key", "X-Api-Key"},
		},
	} {
		apply(t, before, upstreamWith(t, sort, ""))
		for _, test := range tests {
			t.Run(sort+" "+test.message, func(t *testing.T) {
				_, faults := try(before, upstreamWith(t, sort, test.fields))
				wantFault(t, faults, test.message, test.hint)
			})
		}
	}
}

func TestALaterObjectCannotTakeWhatAnUpstreamHas(t *testing.T) {
	before := apply(t, apply(t, catalog.Empty(), company), moreServers)
	_, faults := try(
		apply(t, before, upstreamWith(t, "jwt", `audience: "https://new.example"`)),
		`servers: [{name: new, url: "https://new.example", scopes: [a]}]`,
	)
	wantFault(t, faults, "is the url of a server", "to it alone")
	_, faults = try(apply(t, before, upstreamWith(t, "server", "")), upstreamWith(t, "server", "name: second"))
	wantFault(t, faults, "is also that of upstream", "several access entries")
}

func TestAnUpstreamsSecretIsKeptOnlyForTheSameReceiver(t *testing.T) {
	const otherURL = `token_url: "https://login.example/other"`
	for _, test := range []struct {
		sort, field, harmless string
		changes               []string
	}{
		{"service", "client_secret", "extra_scopes: [a]", []string{otherURL, "client_id: other"}},
		{"id_jag", "client_secret", "extra_scopes: [a]", []string{otherURL, `issuer: "https://other.example"`}},
		{"preset", "client_secret", "extra_scopes: [a]", []string{otherURL, "provider: slack"}},
		{"named mcp", "client_secret", "extra_scopes: [a]", []string{`issuer: "https://other.example"`}},
		{
			"github_app",
			"private_key",
			"repositories: [website]",
			[]string{otherURL, `url: "https://other.example"`, `app_id: "3"`},
		},
		{"secret", "secret", "header: X-Api-Key", []string{`url: "https://other.example"`}},
	} {
		t.Run(test.sort, func(t *testing.T) {
			secrets := func(s *catalog.Snapshot) string {
				u := s.Upstream("api")
				return u.ClientSecret.Reveal() + u.PrivateKey.Reveal() + u.Secret.Reveal()
			}
			before := apply(t, catalog.Empty(), upstreamWith(t, test.sort, ""))
			kept := test.field + ": " + catalog.StoredMarker + ", "
			got := secrets(apply(t, before, upstreamWith(t, test.sort, kept+test.harmless)))
			if got == "" || got != secrets(before) {
				t.Errorf("the secret became %q", got)
			}
			for _, change := range test.changes {
				_, faults := try(before, upstreamWith(t, test.sort, kept+change))
				wantFault(t, faults, "none is stored for this URL", "the secret itself")
			}
		})
	}
}

func TestAJWTsAudienceStaysItsUpstreamsAlone(t *testing.T) {
	before := apply(
		t,
		apply(t, catalog.Empty(), company),
		`upstreams: [{name: aws, kind: jwt, url: "https://aws.example", audience: "https://sts.example"}]`,
	)
	for _, intruder := range []string{
		`servers: [{name: mine, url: "https://STS.example", scopes: [read]}]`,
		`upstreams: [{name: other, kind: jwt, url: "https://other.example", audience: "https://sts.example"}]`,
		`upstreams: [{name: other, kind: token_exchange, ` +
			`url: "https://other.example", token_url: "https://sts.example"}]`,
	} {
		if _, faults := try(before, intruder); len(faults) != 1 || !strings.Contains(faults[0].Hint, "to it alone") {
			t.Errorf("%s has the faults %v", intruder, faults)
		}
	}
}

func TestUpstreamsShareAnAPIButNoJWTThatOneHandsOut(t *testing.T) {
	before := apply(t, apply(t, catalog.Empty(), company), moreServers)
	const ownURL, sts = `audience: "https://API.example/"`, "audience: sts"
	const elsewhere = `, url: "https://else.example"`
	type entry struct{ sort, fields string }
	for _, test := range []struct {
		first, second entry
		fault         string
	}{
		{first: entry{"account", ""}, second: entry{"account", ""}},
		{first: entry{"secret", ""}, second: entry{"jwt", ""}},
		{first: entry{"jwt", ""}, second: entry{"jwt", ownURL}},
		{first: entry{"jwt", sts}, second: entry{"jwt", sts}},
		{first: entry{"account", ""}, second: entry{"token_exchange", ownURL}},
		{first: entry{"jwt", sts}, second: entry{"token_exchange", ownURL}},
		// A server could take the JWT that it is handed to the other's provider.
		{entry{"jwt", ""}, entry{"token_exchange", ownURL}, "is also the audience of upstream api"},
		{entry{"token_exchange", ownURL}, entry{"jwt", ""}, "is also the audience of upstream second"},
		{entry{"jwt", sts}, entry{"token_exchange", sts}, "is also the audience of upstream api"},
		{entry{"jwt", sts}, entry{"jwt", sts + elsewhere}, "is also the audience of upstream api"},
		{entry{"secret", ""}, entry{"jwt", ownURL + elsewhere}, "of another upstream"},
	} {
		t.Run(fmt.Sprint(test.first, test.second), func(t *testing.T) {
			one := apply(t, before, upstreamWith(t, test.first.sort, test.first.fields))
			second := upstreamWith(t, test.second.sort, strings.TrimSuffix("name: second, "+test.second.fields, ", "))
			if test.fault != "" {
				_, faults := try(one, second)
				wantFault(t, faults, test.fault, "to it alone")
				return
			}
			both := apply(t, one, second)
			assert.Equal(t, "at the URL", catalog.UpstreamNames(both.UpstreamsAt("https://api.example")), "api, second")
			_, faults := try(both, `servers: [{name: new, url: "https://api.example", scopes: [a]}]`)
			wantFault(t, faults, "is also the url of upstream api", "of its own")
		})
	}
}
