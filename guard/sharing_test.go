package guard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// shareAPI gives the server notes two upstreams at one URL: reader has a key, and writer takes our JWTs.
func shareAPI(w *testbed.World, api string) {
	const format = `{%s, url: %q, access: [{server: notes, scopes: {%s}}]}`
	w.Put("/upstreams/reader", fmt.Sprintf(format, "kind: secret, secret: the-readers-key", api, "read: notes.read"))
	w.Put("/upstreams/writer", fmt.Sprintf(format, "kind: jwt", api, "write: notes.write"))
}

// sourceOf tells which of shareAPI's upstreams gave a request its credential.
func sourceOf(header http.Header) string {
	switch sent := header.Get("Authorization"); {
	case sent == "Bearer the-readers-key":
		return "reader"
	case strings.HasPrefix(sent, "Bearer ey"):
		return "writer"
	default:
		return "neither"
	}
}

func TestAGatewayNamesOneOfTheUpstreamsAtAURL(t *testing.T) {
	for name, isOurs := range map[string]bool{"reader": false, "writer": true} {
		s := newScripted(t, guard.Backend{Upstream: filesAPI + "#" + name})
		shareAPI(s.w, filesAPI)
		call := s.Post(s.token, callWork).Ran()
		assert.Equal(t, "the credential's upstream", sourceOf(s.last()), name)
		assert.Equal(t, name+" is told the caller", s.last().Get(wire.CallerHeader) != "", isOurs)
		assert.Equal(t, "the upstreams used", fmt.Sprint(s.resultOf(call.Answer).Upstreams), "["+name+"]")
	}
}

func TestAGatewayThatCouldMeanTwoUpstreamsSendsNothing(t *testing.T) {
	s := newScripted(t, guard.Backend{Upstream: filesAPI})
	shareAPI(s.w, filesAPI)
	s.Post(s.token, callWork).Stopped(wire.NotPermitted, "reader, writer", "URL#NAME")
	assert.Equal(t, "the backend was reached", s.last() != nil, false)

	for _, upstream := range []string{filesAPI + "#", filesAPI + "#a#b", filesAPI + "#a b", "#reader"} {
		_, err := s.Guard.Gateway(guard.Backend{URL: "https://backend.example", Upstream: upstream})
		assert.Contains(t, fmt.Sprint(err), "Backend.Upstream")
	}
}

func TestAServedServerGetsTheUpstreamThatItsBackendNames(t *testing.T) {
	s := &scripted{t: t, w: testbed.New(t)}
	s.says("application/json", ranWork)
	site := httptest.NewServer(s)
	t.Cleanup(site.Close)
	served := s.w.Serve(fmt.Sprintf("{url: %q}", site.URL), contracts)
	shareAPI(s.w, filesAPI)
	token := served.Token(ada)
	for _, name := range []string{"writer", "reader", "writer"} {
		served.SetBackend(fmt.Sprintf("{url: %q, upstream: %s}", site.URL, name), contracts)
		call := served.Post(token, callWork).Ran()
		assert.Equal(t, "the credential's upstream", sourceOf(s.last()), name)
		assert.Eventually(t, "the outcome names "+name, func() bool {
			result := s.w.Receipt(call.Answer).Result
			return result.Status == "ok" && fmt.Sprint(result.Upstreams) == "["+name+"]"
		})
	}
}

func TestACallerChoosesAmongUpstreamsByNameOrByScope(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, sourceOf(r.Header))
	}))
	t.Cleanup(api.Close)
	type choice struct {
		Suffix string   `json:"suffix,omitempty"`
		Scopes []string `json:"scopes,omitempty"`
	}
	work := func(ctx context.Context, r *mcp.CallToolRequest, in choice) (*mcp.CallToolResult, any, error) {
		caller, err := guard.CallerOf(r)
		if err != nil {
			return nil, nil, err
		}
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, api.URL+"/files", nil)
		response, err := caller.Client(api.URL+in.Suffix, in.Scopes...).Do(request)
		if refused, ok := errors.AsType[*guard.ExchangeError](err); ok {
			return nil, nil, fmt.Errorf("%s at (%s)", refused.Reason, refused.Upstream)
		} else if err != nil {
			return nil, nil, err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "work"}, work)
	options := &mcp.StreamableHTTPOptions{Stateless: true}
	s := &scripted{t: t, w: testbed.New(t)}
	s.Governed = s.w.GovernInProcess(
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options),
		contracts,
	)
	shareAPI(s.w, api.URL)
	token := s.Token(ada)

	// The second round is served from the cache, so only the outcome can tell which upstream it used.
	for range 2 {
		for arguments, want := range map[string]string{
			`{"suffix": "#reader"}`: "reader",
			`{"suffix": "#writer"}`: "writer",
			`{"scopes": ["read"]}`:  "reader",
			`{"scopes": ["write"]}`: "writer",
		} {
			call := s.Call(token, "work", arguments)
			assert.Equal(t, arguments, call.Result.Content[0].Text, want)
			assert.Equal(t, "the upstreams used", fmt.Sprint(s.resultOf(call.Answer).Upstreams), "["+want+"]")
		}
	}
	assert.Equal(t, "exchanges", s.exchanges(), 4)
	s.Call(token, "work", `{}`).Is(http.StatusOK, "not_permitted at ("+api.URL+")")
	s.Call(token, "work", `{"suffix": "#crm"}`).Is(http.StatusOK, "server_unknown at ("+api.URL+")")
	s.Call(token, "work", `{"suffix": "#"}`).Is(http.StatusOK, "not an upstream's name")
}
