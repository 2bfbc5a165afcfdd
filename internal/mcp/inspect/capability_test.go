package inspect_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/test/assert"
)

// appServer has a tool for each page, whose content is given by URI. Reading any other resource fails the test.
func appServer(t *testing.T, pages map[string]*mcp.ResourceContents) http.Handler {
	t.Helper()
	server := mcp.NewServer(&mcp.Implementation{Name: "app"}, nil)
	read := func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		if !strings.HasPrefix(r.Params.URI, "ui://") {
			t.Errorf("%s was read", r.Params.URI)
		}
		content := *pages[r.Params.URI]
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{&content}}, nil
	}
	for uri, content := range pages {
		tool := &mcp.Tool{
			Name:        "show-" + uri[strings.LastIndex(uri, "/")+1:],
			InputSchema: json.RawMessage(`{"type":"object"}`),
		}
		tool.Meta = mcp.Meta{"ui": map[string]string{"resourceUri": uri}}
		server.AddTool(tool, nil)
		if content != nil {
			server.AddResource(&mcp.Resource{URI: uri, Name: "page"}, read)
		}
	}
	server.AddPrompt(&mcp.Prompt{Name: "greet", Description: "Greets."}, nil)
	server.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "notes://team/n{id}", Name: "note"}, read)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, DisableLocalhostProtection: true,
	})
}

// These are never dialled.
const private, public = "10.0.0.5", "93.184.216.34"

// network gives every name one address, and leads every connection to one site on loopback.
type network struct {
	address string
	site    *httptest.Server
}

func (n network) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(n.address)}, nil
}

func (n network) DialContext(ctx context.Context, kind, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, kind, n.site.Listener.Addr().String())
}

func inspectBackend(t *testing.T, handler http.Handler, address string, backend *inspect.Backend) *inspect.Report {
	t.Helper()
	site := httptest.NewTLSServer(handler)
	defer site.Close()
	n := network{address, site}
	roots := site.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	options := fetch.Options{
		AllowNetworks: []netip.Prefix{netip.MustParsePrefix(private + "/32")},
		Resolver:      n,
		Dialer:        n,
		Roots:         roots,
	}
	streamer, fetcher := fetch.NewStreamer(options), fetch.New(options)
	defer streamer.Close()
	defer fetcher.Close()
	inspector := inspect.New(inspect.Fetchers{Configured: fetcher, Discovered: fetcher}, streamer, time.Now)
	return assert.Must(
		inspector.Inspect(t.Context(), inspect.Request{URL: "https://example.com/mcp", Backend: backend}),
	)
}

func TestOffersAndAnAppsPagesAreRead(t *testing.T) {
	report := inspectBackend(t, appServer(t, map[string]*mcp.ResourceContents{
		"ui://app/blob":   {Blob: []byte("<b>\xff</b>")},
		"ui://app/giant":  {Text: strings.Repeat("a", 5<<20)},
		"ui://app/long":   {Text: strings.Repeat("é", 200<<10)},
		"ui://app/none":   nil,
		"ui://app/text":   {Text: "<script>1</script>"},
		"file:///secrets": {Text: "no page"},
	}), private, &inspect.Backend{})
	var pages []string
	for _, page := range report.Pages {
		pages = append(pages, fmt.Sprintf("%s %d %t %t", page.Tools, len(page.Text), page.Cut, page.Unread != ""))
	}
	assert.DeepEqual(t, "the pages", pages, []string{
		"[show-blob] 7 false false", "[show-giant] 0 false true", "[show-long] 262144 true false",
		"[show-none] 0 false true", "[show-text] 18 false false",
	})
	assert.DeepEqual(t, "the prompts", report.Prompts, []inspect.Named{{Name: "greet", Description: "Greets."}})
	assert.Equal(t, "the resources", len(report.Resources), 5)
	assert.Equal(t, "the template's prefix", report.Templates[0].Prefix, "notes://team/")
	assert.Equal(t, "the failure and the notes", report.Failure+strings.Join(report.Notes, ""), "")
}

func TestAToolNeedsOnlyTheCapabilitiesWithoutWhichItWasMissed(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "app"}, nil)
	server.AddTool(&mcp.Tool{Name: "ask", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method != "tools/list" {
				return next(ctx, method, request)
			}
			switch client := request.GetSession().(*mcp.ServerSession).InitializeParams().Capabilities; {
			case client.Sampling == nil: //nolint:staticcheck // Clients still declare it.
				return &mcp.ListToolsResult{Tools: []*mcp.Tool{}}, nil
			case client.Elicitation == nil:
				return nil, errors.New("it is busy")
			default:
				return next(ctx, method, request)
			}
		}
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{DisableLocalhostProtection: true})
	report := inspectBackend(t, handler, private, &inspect.Backend{})
	assert.DeepEqual(t, "what it needs", report.Tools[0].Needs, []inspect.Capability{inspect.Sampling})
	assert.Contains(t, strings.Join(report.Notes, ""), "Not all that it shows")
}

func TestAPageThatRepeatsTheCredentialIsNotKept(t *testing.T) {
	const key = "the-backends-key"
	for _, content := range []*mcp.ResourceContents{{Text: "<p>" + key}, {Blob: []byte("<p>" + key)}} {
		handler := appServer(t, map[string]*mcp.ResourceContents{"ui://app/page": content})
		report := inspectBackend(t, handler, private, &inspect.Backend{Credential: &inspect.Credential{Token: key}})
		assert.Contains(t, report.Failure, "repeats the token")
		assert.Lacks(t, string(assert.Must(json.Marshal(report))), key)
	}
}

func TestTheInspectorsTokenReadsNoPage(t *testing.T) {
	report := inspectListing(t, `"result": {"tools": [{"name": "a", "_meta": {"ui/resourceUri": "ui://a"}}]}`)
	assert.Equal(t, "the page", report.Pages[0].URI, "ui://a")
	assert.Contains(t, report.Pages[0].Unread, "can only list")
}

func TestAnOpenBackendOnAPublicAddressIsNoted(t *testing.T) {
	open := appServer(t, nil)
	closed := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	})
	withKey := &inspect.Backend{Credential: &inspect.Credential{Token: "the-backends-key"}}
	for name, c := range map[string]struct {
		handler http.Handler
		address string
		backend *inspect.Backend
		isNoted bool
	}{
		"open":             {open, public, &inspect.Backend{}, true},
		"ignoring its key": {open, public, withKey, true},
		"checking its key": {closed, public, withKey, false},
		"on a private one": {open, private, &inspect.Backend{}, false},
	} {
		found := inspectBackend(t, c.handler, c.address, c.backend).Listing
		assert.Equal(t, name, found.Outcome, inspect.Sound)
		assert.Equal(t, name+", noted", found.Note != "", c.isNoted)
	}
}

func TestABackendThatLeavesItsStreamsOpenAndHasAnEmptyCursorIsRead(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			ID     json.RawMessage
			Method string
			Params struct{ Cursor *string }
		}
		_ = json.NewDecoder(r.Body).Decode(&asked) // Anything else has no method.
		result := `"tools": [{"name": "first"}], "nextCursor": ""`
		switch {
		case asked.Method == "server/discover":
			result = `"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}`
		case asked.Params.Cursor != nil:
			result = `"tools": [{"name": "second"}]`
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: ping\ndata: ping\n\n"+`data: {"jsonrpc": "2.0", "id": %s, "result": {%s}}`+"\n\n",
			asked.ID, result)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	report := inspectBackend(t, handler, private, &inspect.Backend{})
	assert.Equal(t, "the failure", report.Failure, "")
	assert.DeepEqual(t, "the tools", report.ToolNames(), []string{"first", "second"})
}

func TestABackendsRedirectIsNamed(t *testing.T) {
	moved := http.RedirectHandler("/mcp/?key=secret", http.StatusTemporaryRedirect)
	report := inspectBackend(t, moved, private, &inspect.Backend{})
	assert.Contains(t, report.Failure, "redirects to https://example.com/mcp/,")
}
