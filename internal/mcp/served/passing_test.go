package served_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

var apiKey, newKey = testbed.Secret("an-api-key"), testbed.Secret("the-new-key")

// withKey gives the backend an API key, and more keys in JSON. The server's other keys stay.
func withKey(w *testbed.World, more string) {
	w.Put("/upstreams/keyed", `{kind: secret, url: "https://api.example.com/notes", secret: `+apiKey+
		`, access: [{server: notes, scopes: {use: notes.read}}]}`)
	stored := w.Admin(http.MethodGet, "/servers/notes", "").OK().Body
	w.Put("/servers/notes", strings.Replace(stored, `"backend":{`, `"backend":{"upstream":"keyed",`+more, 1))
}

func replaceKey(w *testbed.World) {
	w.Put("/upstreams/keyed", `{kind: secret, url: "https://api.example.com/notes", secret: `+newKey+
		`, access: [{server: notes, scopes: {use: notes.read}}]}`)
}

func TestABackendGetsItsOwnHeadersAndNoneOfABrowsers(t *testing.T) {
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), contracts)
	withKey(w, `"headers":{"X-Toolsets":"issues"},`)
	sent := []string{"Cookie", "session=hers", "X-Toolsets", "all", "X-Other", "a", wire.CallerHeader, "forged"}
	g.Post(g.Token(ada), callBody, sent...).Ran()

	heard := b.calls()[0]
	assert.Equal(t, "the credential", heard.Get("Authorization"), "Bearer "+apiKey)
	assert.DeepEqual(t, "the backend's header", heard.Values("X-Toolsets"), []string{"issues"})
	assert.Equal(t, "the caller's headers", heard.Get("Cookie")+heard.Get("X-Other"), "")
	caller := w.Claims(wire.TypCaller, heard.Get(wire.CallerHeader))
	assert.DeepEqual(t, "the caller token", []string{caller.Audience, caller.Email, caller.Method, caller.Name},
		[]string{g.URL, "ada@example.com", wire.CallTool, "search"})
}

func TestABackendLosesItsCredentialWithItsAccess(t *testing.T) {
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), contracts)
	withKey(w, "")
	token := g.Token(ada)
	b.does(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		const format = `{"jsonrpc": "2.0", "id": 7, "result": {"content": [{"text": %q}]}}`
		_, _ = fmt.Fprintf(w, format, fmt.Sprint(r.Header)) //nolint:gosec // This backend repeats on purpose.
	})
	assert.Lacks(t, g.Post(token, callBody).OK().Body, apiKey, b.calls()[0].Get(wire.CallerHeader))

	w.Put("/upstreams/keyed", `{kind: secret, url: "https://api.example.com/notes", secret: `+apiKey+`}`)
	g.Post(token, callBody).Stopped(wire.NotPermitted)
	assert.Equal(t, "the calls", len(b.calls()), 1)
}

func TestABackendThatRefusesAKeyGetsItsSuccessor(t *testing.T) {
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), contracts)
	withKey(w, "")
	b.does(func(answer http.ResponseWriter, _ *http.Request) {
		b.does(nil)
		replaceKey(w)
		answer.WriteHeader(http.StatusUnauthorized)
	})
	g.Post(g.Token(ada), callBody).Ran()
	assert.Equal(t, "the credential", b.calls()[1].Get("Authorization"), "Bearer "+newKey)
}

func TestAFormerBackendCannotGetTheNewKeyByRefusingTheOld(t *testing.T) {
	w, former := testbed.New(t), newBackend(t)
	g := w.Serve(former.entry(), contracts)
	withKey(w, "")
	token := g.Token(ada)
	g.Post(token, callBody).Ran()
	former.does(func(answer http.ResponseWriter, _ *http.Request) {
		former.does(nil)
		g.SetBackend(strings.Replace(newBackend(t).entry(), "}", ", upstream: keyed}", 1), contracts)
		replaceKey(w)
		answer.WriteHeader(http.StatusUnauthorized)
	})
	reply := g.Post(token, callBody)
	assert.Lacks(t, fmt.Sprint(former.calls()), newKey)
	reply.Is(http.StatusOK, "Server notes", `"isError":true`)
}

func TestASessionsCookieCountsForNothing(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Serve(newBackend(t).entry(), contracts)
	browser := w.Browser(ada)
	browser.Open("/me").OK()
	browser.Open("/mcp/notes").Is(http.StatusUnauthorized)
}

func TestNothingOfABackendCanActOnTheIssuersOrigin(t *testing.T) {
	const page = `<script>steal()</script>`
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), contracts)
	token := g.Token(ada)
	for _, status := range []int{200, 202, 302, 400, 401, 403, 404, 500} {
		for _, contentType := range []string{"text/html", "image/svg+xml", ""} {
			b.does(func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Content-Type"] = []string{contentType}
				for _, name := range []string{
					"Set-Cookie", "Location", "Refresh", "Clear-Site-Data", "WWW-Authenticate",
					"Access-Control-Allow-Origin", "Content-Security-Policy", "Link", "Service-Worker-Allowed",
				} {
					w.Header().Set(name, "steal")
				}
				w.WriteHeader(status)
				_, _ = io.WriteString(w, page)
			})
			notice := `{"jsonrpc": "2.0", "method": "notifications/initialized"}`
			for _, answer := range []testbed.Answer{
				g.Post(token, callBody).Answer,
				g.Post(token, notice).Answer,
				w.Send(http.MethodGet, "/mcp/notes", "", "Authorization", "Bearer "+token),
			} {
				assert.Lacks(t, fmt.Sprint(answer.Header, answer.Body), "steal", "html", "svg")
				assert.Equal(t, "the sniffing", answer.Header.Get("X-Content-Type-Options"), "nosniff")
				assert.Contains(t, answer.Header.Get("Content-Security-Policy"), "sandbox;")
				assert.NotEqual(t, "the status", answer.Status, http.StatusUnauthorized)
			}
		}
	}
}

func TestABackendsTypeCannotBeReadInTwoWays(t *testing.T) {
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), contracts)
	token := g.Token(ada)
	for _, types := range [][]string{
		{"application/json", "text/html"}, // A browser takes the last.
		{"application/json; a=b, text/html"},
		{"application/json; charset=utf-7"},
	} {
		b.does(func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = types
			_, _ = io.WriteString(w, `{"jsonrpc": "2.0", "id": 7, "result": {"content": []}}`)
		})
		assert.DeepEqual(
			t,
			"the type",
			g.Post(token, callBody).OK().Header["Content-Type"],
			[]string{"application/json"},
		)
	}
}

func TestJSONThatIsNoMCPIsNamedAndWithheld(t *testing.T) {
	const ping = `{"jsonrpc": "2.0", "id": 7, "method": "ping"}`
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), contracts)
	token := g.Token(ada)
	answers := func(status int, body string) {
		b.does(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	for _, status := range []int{200, 403, 404, 500} {
		for _, body := range []string{`{"detail": "internal"}`, `{"error": "internal"}`} {
			answers(status, body)
			assert.Lacks(t, g.Post(token, ping).Is(http.StatusBadGateway, "Server notes").Body, "internal")
			g.Post(token, callBody).Is(http.StatusOK, "Server notes", `"isError":true`)
			assert.Lacks(t, w.Send(http.MethodGet, "/mcp/notes", "", "Authorization", "Bearer "+token).Body, "internal")
		}
	}
	for _, size := range []int{1, 100_000} {
		text := strings.Repeat("a", size)
		answers(400, `{"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "`+text+`"}}`)
		g.Post(token, ping).Is(http.StatusBadRequest, `"`+text+`"}}`)
	}
}

func TestAGetGivesOnlyAStream(t *testing.T) {
	w, b := testbed.New(t), newBackend(t)
	token := w.Serve(b.entry(), contracts).Token(ada)
	b.does(testbed.JSON(testbed.Claims{"internal": "document"}))
	answer := w.Send(http.MethodGet, "/mcp/notes", "", "Authorization", "Bearer "+token).Is(http.StatusMethodNotAllowed)
	assert.Equal(t, "the body", answer.Body, "")
}

func TestABackendThatIsDownOrWrongIsNamedWithTheCause(t *testing.T) {
	w := testbed.New(t)
	down, wrong := newBackend(t), httptest.NewServer(http.NotFoundHandler())
	defer wrong.Close()
	down.Close()
	g := w.Serve(down.entry(), contracts)
	token := g.Token(ada)
	for backend, cause := range map[string]string{
		down.entry():                     "nothing listens",
		"{url: " + wrong.URL + "}":       "status 404",
		"{url: https://nowhere.example}": "has no address",
	} {
		g.SetBackend(backend, contracts)
		g.Post(token, callBody).Is(http.StatusOK, "Server notes", cause, `"isError":true`, "was not made")
		g.Post(token, listBody).Is(http.StatusBadGateway, "Server notes", cause)
	}
}

// elsewhere gives one name an address, and takes what is dialled there to a server on loopback.
type elsewhere struct {
	addr   string
	server *httptest.Server
}

func (e elsewhere) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(e.addr)}, nil
}

func (e elsewhere) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		address = e.server.Listener.Addr().String()
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func TestABackendIsDialledThroughTheChecksOfAddresses(t *testing.T) {
	const private, public = "10.1.2.3", "93.184.216.34"
	for name, test := range map[string]struct {
		addr, opened, more, refusal string
		isTold                      bool
	}{
		"a closed network":      {addr: private, refusal: "--allow-network 10.1.2.3/32"},
		"a cloud's metadata":    {addr: "169.254.169.254", opened: "10.0.0.0/8", refusal: "--allow-network"},
		"a name for loopback":   {addr: "127.0.0.1", refusal: "--allow-network"},
		"http in public":        {addr: public, refusal: "must use https"},
		"an opened network":     {addr: private, opened: "10.0.0.0/8", isTold: true},
		"told not to tell":      {addr: private, opened: "10.0.0.0/8", more: ", caller_header: false"},
		"an opened public one":  {addr: public, opened: public + "/32"},
		"told to tell anywhere": {addr: public, opened: public + "/32", more: ", caller_header: true", isTold: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, b := testbed.New(t), newBackend(t)
			w.Outbound = func(o *fetch.Options) {
				o.Resolver, o.Dialer = elsewhere{test.addr, b.Server}, elsewhere{test.addr, b.Server}
				if test.opened != "" {
					o.AllowNetworks = []netip.Prefix{netip.MustParsePrefix(test.opened)}
				}
			}
			g := w.Serve(`{url: "http://notes.example/mcp"`+test.more+"}", contracts)
			reply := g.At(w.Replica()).Post(g.Token(ada), callBody)
			if test.refusal != "" {
				reply.Is(http.StatusOK, "Server notes", test.refusal)
				assert.Equal(t, "the calls", len(b.calls()), 0)
				return
			}
			reply.Ran()
			assert.Equal(t, "the caller token's presence", b.calls()[0].Get(wire.CallerHeader) != "", test.isTold)
		})
	}
}

func TestAtTheOneAddressABackendGetsItsCredentialAndLosesItWithItsAccess(t *testing.T) {
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), "tools: [{name: search, risk: read, scope: notes.read}]")
	withKey(w, "")
	one, token := w.OneAddress(), w.RedeemForAll(ada).Granted().AccessToken
	one.Call(token, "notes__search", `{}`).Ran()
	heard := b.calls()[0]
	assert.Equal(t, "the credential", heard.Get("Authorization"), "Bearer "+apiKey)
	assert.Equal(t, "the audience", w.Claims(wire.TypCaller, heard.Get(wire.CallerHeader)).Audience, g.URL)

	w.Put("/upstreams/keyed", `{kind: secret, url: "https://api.example.com/notes", secret: `+apiKey+`}`)
	one.Call(token, "notes__search", `{}`).Stopped(wire.NotPermitted)
	assert.Equal(t, "the calls", len(b.calls()), 1)
}
