package served_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	contracts = `tools: [{name: search, risk: read, scope: notes.read}, ` +
		`{name: comment, risk: write, scope: notes.write}]`
	callBody = `{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "search"}}`
	listBody = `{"jsonrpc": "2.0", "id": 7, "method": "tools/list"}`
)

var ada = testbed.Person("ada", "support")

// A backend lists the tools search and comment, and answers anything else as its script says.
type backend struct {
	*httptest.Server

	mu     sync.Mutex
	script http.HandlerFunc
	heard  []http.Header
}

func newBackend(t *testing.T) *backend {
	b := new(backend)
	b.Server = httptest.NewServer(b)
	t.Cleanup(func() {
		b.CloseClientConnections()
		b.Close()
	})
	return b
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID     json.RawMessage
		Method string
	}
	_ = json.NewDecoder(r.Body).Decode(&message) // A GET has none.
	answer := func(result string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %s, "result": %s}`, message.ID, result)
	}
	b.mu.Lock()
	script := b.script
	if message.Method == wire.CallTool {
		b.heard = append(b.heard, r.Header)
	}
	b.mu.Unlock()
	switch {
	case message.Method == wire.ListTools:
		answer(`{"tools": [{"name": "search", "inputSchema": {}}, {"name": "comment", "inputSchema": {}}]}`)
	case script == nil && message.Method == wire.Discover && r.UserAgent() != "authz":
		answer(`{"supportedVersions": ["2026-07-28"]}`)
	case script != nil && r.UserAgent() != "authz": // The inspector comes by itself, at any time.
		script(w, r)
	default:
		answer(`{"content": [{"type": "text", "text": "ran it"}]}`)
	}
}

func (b *backend) does(script http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.script = script
}

// calls are the headers of each tool's call.
func (b *backend) calls() []http.Header {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.heard)
}

func (b *backend) entry() string { return "{url: " + b.URL + "/mcp}" }

// holds has the backend begin a stream for each request, and end it with a result once release is closed.
func (b *backend) holds(release <-chan struct{}) {
	b.does(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-release:
			_, _ = fmt.Fprint(w, `data: {"jsonrpc":"2.0","id":7,"result":{"content":[{"text":"ran late"}]}}`+"\n\n")
		case <-r.Context().Done():
		}
	})
}

// begin sends a request, and returns once its answer has begun.
func begin(t *testing.T, method, url, token, body string) *http.Response {
	t.Helper()
	request := assert.Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	answer, err := http.DefaultClient.Do(request)
	assert.NoError(t, err)
	return answer
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// connect is the official client's handshake.
func connect(t *testing.T, url, token string) *mcp.ClientSession {
	t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}
	client := mcp.NewClient(&mcp.Implementation{Name: "editor", Version: "1"}, nil)
	session, err := client.Connect(context.WithoutCancel(t.Context()), transport, nil)
	assert.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() }) // The server may have stopped.
	return session
}

func toolsOf(t *testing.T, session *mcp.ClientSession) (tools []*mcp.Tool) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		assert.NoError(t, err)
		tools = append(tools, tool)
	}
	return tools
}

func namesOf(tools []*mcp.Tool) (names []string) {
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names
}

// call returns the text of a tool's result.
func call(t *testing.T, session *mcp.ClientSession, tool string) string {
	t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(`{"text": "a"}`)}
	result, err := session.CallTool(t.Context(), params)
	assert.NoError(t, err)
	text, _ := result.Content[0].(*mcp.TextContent)
	return text.Text
}
