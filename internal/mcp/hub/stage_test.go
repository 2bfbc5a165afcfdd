package hub_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

const (
	stateless, withSessions = "2026-07-28", "2025-11-25"

	page = "notes://page/1"

	contracts = `tools: [
		{name: echo, risk: read, scope: notes.read}, {name: ask, risk: read, scope: notes.read},
		{name: slow, risk: read, scope: notes.read}, {name: a.link, risk: read, scope: notes.read},
		{name: edit, risk: write, scope: notes.write, rate: 2/m},
		{name: purge, risk: destructive, scope: notes.write}],
	prompts: [{name: greet, scope: notes.read}], resources: [{prefix: "notes://page/", scope: notes.read}]`
)

var (
	ada = testbed.Person("ada", "support")
	cy  = testbed.Person("cy", "support", "contractors")
)

// A stage is the one address before one server of the official SDK, which speaks one generation.
type stage struct {
	t      *testing.T
	w      *testbed.World
	notes  *testbed.Governed
	server *mcp.Server
	// handler can be replaced, as by a restart that loses the sessions.
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	speaks  string
	// scripts answer in the SDK's place, by method.
	scripts sync.Map

	lists, calls, cancellations atomic.Int64
	authorization               atomic.Pointer[string]
}

func newStage(t *testing.T, enforcer, speaks string) *stage {
	t.Helper()
	s := &stage{t: t, w: testbed.New(t), speaks: speaks}
	s.server = s.newServer()
	s.restart()
	site := httptest.NewServer(s)
	t.Cleanup(func() {
		site.CloseClientConnections()
		site.Close()
	})
	switch enforcer {
	case "guard":
		s.notes = s.w.GovernInProcess(s, contracts)
	case "gateway":
		s.notes = s.w.Govern(guard.Backend{URL: site.URL}, contracts)
	default:
		s.notes = s.w.Serve("{url: "+site.URL+"}", contracts)
	}
	return s
}

// eachPairing runs a test with each generation on each side, and each kind of enforcer between them.
func eachPairing(t *testing.T, test func(t *testing.T, s *stage, client string)) {
	t.Helper()
	for _, pairing := range [][3]string{
		{withSessions, "served", withSessions}, {withSessions, "served", stateless},
		{stateless, "served", withSessions}, {stateless, "served", stateless},
		{withSessions, "gateway", stateless}, {stateless, "gateway", withSessions},
		{withSessions, "guard", withSessions}, {stateless, "guard", stateless},
	} {
		t.Run(strings.Join(pairing[:], " to "), func(t *testing.T) {
			t.Parallel()
			test(t, newStage(t, pairing[1], pairing[2]), pairing[0])
		})
	}
}

func (s *stage) restart() {
	options := &mcp.StreamableHTTPOptions{Stateless: s.speaks == stateless, PropagateRequestCancellation: true}
	s.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.server }, options))
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if (r.Header.Get("Mcp-Protocol-Version") == stateless) != (s.speaks == stateless) {
		http.Error(w, "not this version", http.StatusBadRequest)
		return
	}
	if bytes.Contains(body, []byte(`"tools/list"`)) && r.UserAgent() != "authz" {
		s.lists.Add(1)
	}
	s.authorization.Store(new(r.Header.Get("Authorization")))
	if !s.runScript(w, r, body) {
		s.handler.Load().ServeHTTP(w, r)
	}
}

func said(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func (s *stage) newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{
				Completion: mcp.CompletionResultDetails{Values: []string{r.Params.Ref.Name}},
			}, nil
		},
	})
	schema := map[string]any{
		"type":       "object",
		"properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}},
	}
	add := func(name, description string, handler mcp.ToolHandler) {
		server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: schema}, handler)
	}
	for _, name := range []string{"echo", "edit", "purge", "unlisted"} {
		add(name, "Does the "+name+".", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			s.calls.Add(1)
			return said(fmt.Sprintf("ran %s %s", r.Params.Name, r.Params.Arguments)), nil
		})
	}
	add("a.link", "Finds a page.", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ResourceLink{Name: "page", URI: page}}}, nil
	})
	add("ask", "Asks twice.", s.askTwice)
	add("slow", "Waits.", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken()})
		select {
		case <-ctx.Done():
			s.cancellations.Add(1)
		case <-time.After(time.Minute):
		}
		return said("waited"), nil
	})
	server.AddPrompt(
		&mcp.Prompt{Name: "greet"},
		func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{
				Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "hi"}}},
			}, nil
		},
	)
	server.AddResource(&mcp.Resource{Name: "first", URI: page},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: page, Text: "a page"}}}, nil
		})
	return server
}

// askTwice is written for 2026-07-28. In a session, the SDK turns each round into a request.
func (s *stage) askTwice(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	question := func(text string) *mcp.ElicitParams {
		return &mcp.ElicitParams{Message: text, RequestedSchema: map[string]any{
			"type": "object", "properties": map[string]any{"word": map[string]any{"type": "string"}},
		}}
	}
	if s.speaks == withSessions {
		var words []any
		for _, text := range []string{"first", "second"} {
			answer, err := r.Session.Elicit(ctx, question(text))
			if err != nil {
				return nil, err
			}
			words = append(words, answer.Content["word"])
		}
		return said(fmt.Sprintf("%s %s", words...)), nil
	}
	answer, _ := r.Params.InputResponses["word"].(*mcp.ElicitResult)
	switch {
	case answer == nil:
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"word": question("first")}}, nil
	case r.Params.RequestState == "":
		state := fmt.Sprint(answer.Content["word"])
		return &mcp.CallToolResult{
			InputRequests: mcp.InputRequestMap{"word": question("second")},
			RequestState:  state,
		}, nil
	default:
		return said(fmt.Sprintf("%s %s", r.Params.RequestState, answer.Content["word"])), nil
	}
}

// A balancer sends each request to the next replica, with a token.
type balancer struct {
	token    string
	replicas []*testbed.World
	turn     atomic.Int64
}

func (b *balancer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL = assert.Must(url.Parse(b.replicas[int(b.turn.Add(1))%len(b.replicas)].Base + "/mcp"))
	r.Header.Set("Authorization", "Bearer "+b.token)
	return http.DefaultTransport.RoundTrip(r)
}

func (s *stage) token(person testbed.Claims) string {
	return s.w.RedeemForAll(person).Granted().AccessToken
}

func (s *stage) connect(token, version string, options *mcp.ClientOptions, more ...*testbed.World) *mcp.ClientSession {
	s.t.Helper()
	through := &http.Client{Transport: &balancer{token: token, replicas: append(more, s.w)}}
	transport := &mcp.StreamableClientTransport{Endpoint: s.w.Issuer + "/mcp", HTTPClient: through}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(s.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	assert.NoError(s.t, err)
	s.t.Cleanup(func() { _ = session.Close() })
	assert.Equal(s.t, "the version", session.InitializeResult().ProtocolVersion, version)
	return session
}

func toolNames(t *testing.T, session *mcp.ClientSession) (names []string) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		assert.NoError(t, err)
		names = append(names, tool.Name)
	}
	return names
}

func call(t *testing.T, session *mcp.ClientSession, tool string, arguments map[string]any) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	assert.NoError(t, err)
	text, _ := result.Content[0].(*mcp.TextContent)
	return text.Text
}
