package upstream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	resourceDocument = "/.well-known/oauth-protected-resource"
	serverDocument   = "/.well-known/oauth-authorization-server"
)

// partner is another company's MCP server and its authorization server, and Ana who wants to use them.
type partner struct {
	w                *testbed.World
	browser          *testbed.Browser
	url, issuer      string
	token, registrar *tokenEndpoint
}

func newPartner(w *testbed.World) *partner { return partnerIn(w.WithSignIn()) }

// partnerIn needs nobody to be able to sign in.
func partnerIn(w *testbed.World) *partner {
	p := &partner{
		w: w, browser: w.Browser(ana), url: w.Site.URL + "/mcp", issuer: w.Site.URL + "/auth",
		token: serveEndpoint(w, "/auth/token"), registrar: serveEndpoint(w, "/auth/register"),
	}
	p.registrar.answer(http.StatusCreated, claims{"client_id": "registered", "client_secret": "its-secret"})
	p.describeResource(resourceDocument+"/mcp", nil)
	p.describeServer(serverDocument+"/auth", nil)
	p.put("")
	return p
}

func (p *partner) put(fields string) {
	p.w.Put(
		"/upstreams/partner",
		fmt.Sprintf("{kind: account, provider: mcp, url: %q, %s, %s}", p.url, crmAccess, fields),
	)
}

func (p *partner) describeResource(path string, changes claims) {
	p.w.Site.Serve(
		p.w.Site.URL+path,
		testbed.JSON(claims{"resource": p.url, "authorization_servers": []string{p.issuer}}.With(changes)),
	)
}

func (p *partner) describeServer(path string, changes claims) {
	p.w.Site.Serve(p.w.Site.URL+path, testbed.JSON(claims{
		"issuer":                           p.issuer,
		"authorization_endpoint":           p.w.Site.URL + "/auth/authorize",
		"token_endpoint":                   p.token.url,
		"registration_endpoint":            p.registrar.url,
		"code_challenge_methods_supported": []string{"S256"},
		"authorization_response_iss_parameter_supported": true,
	}.With(changes), "Content-Type", "application/json"))
}

func (p *partner) exchange() testbed.Answer {
	return p.w.Exchange(p.w.AccessTokenFor(ana, readOnly), "resource", p.url)
}

// begin opens the link of a refused exchange, and agrees.
func (p *partner) begin(t *testing.T) testbed.Page {
	t.Helper()
	var refusal wire.ErrorResponse
	err := json.Unmarshal([]byte(p.exchange().Refused(wire.InvalidTarget, wire.ConnectionRequired).Body), &refusal)
	if err != nil {
		t.Fatal(err)
	}
	return p.browser.Submit(p.browser.Follow(p.browser.Load(refusal.URL, nil)), `name="decision"`, "decision", "allow")
}

// authorization is the request that the browser is sent on with.
func (p *partner) authorization(t *testing.T) url.Values {
	t.Helper()
	page := p.begin(t)
	if page.Left == nil || !strings.HasPrefix(page.Left.String(), p.w.Site.URL+"/auth/authorize?") {
		t.Fatalf("the browser was not sent to the authorization endpoint: %d %v %s", page.Status, page.Left, page.Body)
	}
	return page.Left.Query()
}

func (p *partner) finish(request url.Values, issuer string) testbed.Page {
	return p.browser.Load(
		request.Get("redirect_uri")+"?"+
			testbed.Form("code", "the-code", "state", request.Get("state"), "iss", issuer).Encode(),
		nil,
	)
}

func TestAnotherCompanysServerIsDiscoveredAndRegisteredWithOnce(t *testing.T) {
	t.Parallel()
	p := newPartner(testbed.New(t))
	p.describeServer(serverDocument+"/auth", claims{"scopes_supported": []string{"offline_access"}})
	p.token.answer(http.StatusOK, claims{"refresh_token": "refresh"})
	p.finish(p.authorization(t), "https://other.example").Is(http.StatusForbidden, "is not the issuer")
	p.token.heard(t, 0)

	request, callback := p.authorization(t), p.w.Issuer+"/connect/partner/callback"
	var registered claims
	if err := json.Unmarshal([]byte(p.registrar.heard(t, 1).body), &registered); err != nil {
		t.Fatal(err)
	}
	assert.DeepEqual(t, "the registration", registered, claims{
		"client_name":                "authz",
		"client_uri":                 p.w.Issuer,
		"redirect_uris":              []any{callback},
		"token_endpoint_auth_method": "client_secret_basic",
		"grant_types": []any{
			"authorization_code",
			"refresh_token",
		},
		"response_types":   []any{"code"},
		"application_type": "native",
		"scope":            "crm.read crm.write offline_access",
	})
	p.finish(request, p.issuer).OK()
	call := p.token.heard(t, 1)
	verifier := call.form.Get("code_verifier")
	assert.DeepEqual(t, "the authorization request", request, testbed.Form(
		"response_type",
		"code",
		"client_id",
		"registered",
		"redirect_uri",
		callback,
		"state",
		request.Get("state"),
		"resource",
		p.url,
		"scope",
		"crm.read offline_access",
		"code_challenge",
		oauth2.S256ChallengeFromVerifier(verifier),
		"code_challenge_method",
		"S256",
	))
	assert.DeepEqual(
		t,
		"the token request",
		call.form,
		testbed.Form(
			"grant_type",
			"authorization_code",
			"code",
			"the-code",
			"code_verifier",
			verifier,
			"redirect_uri",
			callback,
			"resource",
			p.url,
		),
	)
	assert.DeepEqual(t, "the client", call.header.Get("Authorization"), testbed.Basic("registered", "its-secret"))
	gives(t, p.exchange(), "token-1", "crm.read")

	p.w.Clock.Advance(time.Hour)
	gives(t, p.exchange(), "token-2", "crm.read")
	assert.DeepEqual(
		t,
		"the refresh",
		p.token.heard(t, 2).form,
		testbed.Form("grant_type", "refresh_token", "refresh_token", "refresh", "resource", p.url),
	)

	// A server that has forgotten us is registered with again.
	p.w.Clock.Advance(time.Hour)
	p.token.answer(http.StatusUnauthorized, claims{"error": "invalid_client"})
	p.registrar.answer(http.StatusCreated, claims{"client_id": "registered-again"})
	assert.DeepEqual(t, "the new client", p.authorization(t).Get("client_id"), "registered-again")
}

func TestOurMetadataDocumentServesAsOurClient(t *testing.T) {
	t.Parallel()
	p := newPartner(withIssuerAt(t, ""))
	p.describeServer(serverDocument+"/auth", onlyDocuments)
	request, id := p.authorization(t), p.w.Issuer+"/connect/partner/client.json"
	assert.DeepEqual(t, "the client ID", request.Get("client_id"), id)
	document := testbed.Decode[claims](p.w.Send(http.MethodGet, "/connect/partner/client.json", ""))
	assert.DeepEqual[any](t, "its methods", document["token_endpoint_auth_methods_supported"], []any{wire.AuthNone})
	assert.DeepEqual(
		t,
		"the document",
		[]any{
			document["client_id"],
			document["redirect_uris"],
			document["token_endpoint_auth_method"],
			document["application_type"],
		},
		[]any{id, []any{request.Get("redirect_uri")}, "none", "web"},
	)
	p.w.Send(http.MethodGet, "/connect/crm/client.json", "").Is(http.StatusNotFound)

	p.finish(request, p.issuer).OK()
	call := p.token.heard(t, 1)
	assert.DeepEqual(
		t,
		"the client",
		[]string{call.form.Get("client_id"), call.header.Get("Authorization")},
		[]string{id, ""},
	)
	gives(t, p.exchange(), "token-1", "crm.read")

	p.put(fmt.Sprintf("issuer: %q, %s", p.issuer, crmClient))
	assert.DeepEqual(t, "a client that was given", p.authorization(t).Get("client_id"), "authz-at-crm")
	p.registrar.heard(t, 0)
}

func TestDiscoveryLooksInEachPlace(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(p *partner, site string){
		"the challenge names the document": func(p *partner, site string) {
			p.describeResource("/elsewhere", nil)
			p.w.Site.Serve(p.url, func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+site+`/elsewhere"`)
				out.WriteHeader(http.StatusUnauthorized)
			})
		},
		"the document is at the root": func(p *partner, site string) {
			p.describeResource(resourceDocument, claims{"resource": site})
		},
		"OpenID discovery": func(p *partner, site string) {
			p.issuer = site + "/openid"
			p.describeResource(resourceDocument, nil)
			p.describeServer("/openid/.well-known/openid-configuration", nil)
		},
		"the issuer ends with a slash": func(p *partner, site string) {
			p.issuer = site + "/"
			p.describeResource(resourceDocument, nil)
			p.describeServer(serverDocument, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPartner(testbed.New(t))
			p.w.Site.Serve(p.w.Site.URL+resourceDocument+"/mcp", http.NotFound)
			arrange(p, p.w.Site.URL)
			p.finish(p.authorization(t), p.issuer).OK()
			gives(t, p.exchange(), "token-1", "crm.read")
		})
	}
}

func TestDiscoveryRefusesWhatDoesNotMatch(t *testing.T) {
	t.Parallel()
	p := newPartner(testbed.New(t))
	for _, test := range []struct {
		resource, server claims
		fields, says     string
	}{
		{resource: claims{"resource": "https://other.example/mcp"}, says: "no protected resource metadata"},
		{resource: claims{"resource": p.url + "-other"}, says: "no protected resource metadata"},
		{resource: claims{"authorization_servers": nil}, says: "no protected resource metadata"},
		{resource: claims{"authorization_servers": []string{p.w.Issuer}}, says: "is this one"},
		{fields: `issuer: "` + crmIssuer + `"`, says: "does not name the configured issuer"},
		{server: claims{"issuer": p.issuer + "-other"}, says: "names another issuer"},
		{server: claims{"code_challenge_methods_supported": []string{"plain"}}, says: "PKCE with S256"},
		{server: claims{"authorization_endpoint": "javascript:alert(1)"}, says: "could not be connected"},
		{server: claims{"token_endpoint": nil}, says: "token_endpoint"},
		// Our issuer is http here, so it has no document.
		{
			server: claims{"registration_endpoint": nil, "client_id_metadata_document_supported": true},
			says:   "neither our metadata document nor a registration",
		},
	} {
		p.describeResource(resourceDocument+"/mcp", test.resource)
		p.describeServer(serverDocument+"/auth", test.server)
		p.put(test.fields)
		p.begin(t).Is(http.StatusServiceUnavailable, test.says)
	}
	p.registrar.heard(t, 0)

	p.describeServer(serverDocument+"/auth", nil)
	p.registrar.answer(http.StatusBadRequest, claims{"error": "invalid_client_metadata"})
	p.begin(t).Is(http.StatusServiceUnavailable, "did not accept our registration")
}

// intranet resolves every name to a private address, and connects whatever is dialled there to the test's site.
type intranet struct {
	loopback fetch.Dialer
	site     string
	dials    atomic.Int64
}

func (*intranet) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
}

func (n *intranet) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if address == "10.0.0.7:443" {
		n.dials.Add(1)
		address = n.site
	}
	return n.loopback.DialContext(ctx, network, address)
}

func TestDiscoveryReachesAPrivateAddressOnlyAtANamedIssuer(t *testing.T) {
	t.Parallel()
	const inside = "https://example.com" // The site's certificate has this name.
	w := testbed.New(t)
	intranet := &intranet{site: strings.TrimPrefix(w.Site.URL, "https://")}
	w.Outbound = func(o *fetch.Options) {
		intranet.loopback = o.Dialer
		o.Resolver = intranet
		o.Dialer = intranet
		o.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	}
	p := newPartner(w.Replica())
	w.Site.Serve(p.url, func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+inside+resourceDocument+`/mcp"`)
		out.WriteHeader(http.StatusUnauthorized)
	})

	p.describeServer(serverDocument+"/auth", claims{"registration_endpoint": inside + "/auth/register"})
	p.begin(t).Is(http.StatusServiceUnavailable, "did not accept our registration")
	p.describeServer(serverDocument+"/auth", claims{"token_endpoint": inside + "/auth/token"})
	p.finish(p.authorization(t), p.issuer).Is(http.StatusServiceUnavailable, "no public address")

	p.issuer = inside + "/auth"
	p.describeResource(resourceDocument+"/mcp", nil)
	p.describeServer(serverDocument+"/auth", claims{"token_endpoint": inside + "/auth/token"})
	p.begin(t).Is(http.StatusServiceUnavailable, "could not be fetched")
	assert.DeepEqual(t, "private connections", intranet.dials.Load(), 0)

	p.put(fmt.Sprintf("issuer: %q", p.issuer))
	p.finish(p.authorization(t), p.issuer).OK()
	gives(t, p.exchange(), "token-1", "crm.read")
}

func TestAnotherCompanyCannotRedirectStoredTokens(t *testing.T) {
	t.Parallel()
	p := newPartner(testbed.New(t))
	p.token.answer(http.StatusOK, claims{"refresh_token": "refresh"})
	p.finish(p.authorization(t), p.issuer).OK()

	// It now names another issuer, with the same token endpoint and its own place for revocation.
	revocation := serveEndpoint(p.w, "/other/revoke")
	p.issuer = p.w.Site.URL + "/other"
	p.describeResource(resourceDocument+"/mcp", nil)
	p.describeServer(serverDocument+"/other", claims{"revocation_endpoint": revocation.url})
	p.w.Admin(http.MethodPost, "/upstreams/partner/test", "").OK()
	p.exchange().ConnectionLink()
	p.browser.Submit(p.browser.Open("/me"), `name="upstream"`).OK()
	revocation.heard(t, 0)
}
