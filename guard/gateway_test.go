package guard_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	contracts = `tools: [{name: work, risk: write, scope: notes.write, recovery: Look in the log.}, ` +
		`{name: slow, risk: read, scope: notes.read, timeout: 1s, recovery: Wait a while.}]`
	toolList = `{"tools": [{"name": "work", "inputSchema": {}}, ` +
		`{"name": "hidden", "inputSchema": {}}, {"name": "slow", "inputSchema": {}}]}`
	callWork = `{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "work"}}`
	ranWork  = `{"jsonrpc": "2.0", "id": 7, "result": {"content": [{"type": "text", "text": "ran work"}]}}`
)

var ada, cy = testbed.Person("ada", "support"), testbed.Person("cy", "support")

// scripted is a gateway in front of a backend that lists toolList, and otherwise does as it is told.
type scripted struct {
	*testbed.Governed
	t     *testing.T
	w     *testbed.World
	token string

	mu     sync.Mutex
	script http.HandlerFunc
	// heard are the requests other than for the list, each with its body in the header Body.
	heard []http.Header
}

func newScripted(t *testing.T, backend guard.Backend) *scripted {
	t.Helper()
	s := &scripted{t: t, w: testbed.New(t)}
	s.says("application/json", ranWork)
	site := httptest.NewServer(s)
	t.Cleanup(site.Close)
	backend.URL = site.URL + "/inner"
	s.Governed = s.w.Govern(backend, contracts)
	s.Guard.Hurry()
	s.token = s.Token(ada)
	return s
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.Unmarshal(body, &request) == nil && request.Method == wire.ListTools {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %s, "result": %s}`, request.ID, toolList)
		return
	}
	s.mu.Lock()
	script := s.script
	r.Header.Set("Body", string(body))
	s.heard = append(s.heard, r.Header)
	s.mu.Unlock()
	script(w, r)
}

func (s *scripted) does(script http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// says answers with a body, and headers as names and values in turn.
func (s *scripted) says(contentType, body string, headers ...string) {
	s.does(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		_, _ = io.WriteString(w, body)
	})
}

// last is nil if the backend has heard nothing.
func (s *scripted) last() http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.heard) == 0 {
		return nil
	}
	return s.heard[len(s.heard)-1]
}

func (s *scripted) resultOf(call testbed.Answer) wire.Result {
	s.t.Helper()
	var result wire.Result
	// The answer can arrive before its report is queued.
	assert.Eventually(s.t, "the call's outcome", func() bool {
		assert.NoError(s.t, s.Guard.Flush(s.t.Context()))
		result = *s.w.Receipt(call).Result
		return result.Status != "running"
	})
	return result
}

// stream returns an answer that is still arriving.
func (s *scripted) stream(method, body string) *bufio.Reader {
	s.t.Helper()
	request, _ := http.NewRequestWithContext(s.t.Context(), method, s.URL, strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func TestTheBackendGetsACallerTokenAndNothingOfTheCallers(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	s.w.Put(
		"/upstreams/crm",
		`{kind: jwt, url: "`+testbed.CRM+`", access: [{server: notes, scopes: {crm.read: notes.read}}]}`,
	)
	s.says("application/json", ranWork, "Set-Cookie", "a=b")
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	reply := s.Post(
		s.token,
		callWork,
		"Authz-Caller",
		"forged",
		"Authz_Caller",
		"forged",
		"Authz-Other",
		"forged",
		"Cookie",
		"forged",
		"X-Forwarded-User",
		"forged",
		"Traceparent",
		"00-"+trace+"-00f067aa0ba902b7-01",
		"Origin",
		"https://claude.ai",
	).Ran()
	assert.Equal(t, "the Origin at the backend", s.last().Get("Origin"), "")
	heard := fmt.Sprint(s.last())
	assert.Lacks(t, heard, "forged", s.token)
	assert.Equal(t, "the backend's Authorization", s.last().Get("Authorization"), "")
	assert.Equal(t, "the backend's cookie", reply.Header.Get("Set-Cookie"), "")

	caller := s.last().Get(wire.CallerHeader)
	parsed, err := jwt.ParseSigned(caller, []jose.SignatureAlgorithm{jose.ES256})
	var claims wire.Claims
	if err != nil ||
		parsed.Claims(testbed.Decode[jose.JSONWebKeySet](s.w.Send(http.MethodGet, "/jwks", "")), &claims) != nil {
		t.Fatalf("the caller token does not verify: %v", err)
	}
	assert.Equal(
		t,
		"its claims",
		fmt.Sprint(
			parsed.Headers[0].ExtraHeaders["typ"],
			" ",
			claims.Audience,
			" ",
			claims.Email,
			" ",
			claims.Name,
			" ",
			claims.Expiry-claims.IssuedAt,
		),
		wire.TypCaller+" "+s.URL+" ada@example.com work 60",
	)
	s.Post(caller, callWork).Is(http.StatusUnauthorized)

	exchange := func(client string) testbed.Answer {
		return s.w.Exchange(
			caller,
			"client_id",
			client,
			"client_secret",
			testbed.Secret(client),
			"subject_token_type",
			wire.TokenTypeJWT,
		)
	}
	exchange("tickets-server").Refused(wire.InvalidRequest, wire.NotPermitted)
	assert.Equal(t, "the exchange's trace", s.w.Receipt(exchange("notes-server").OK()).TraceID, trace)
	assert.Equal(t, "the upstreams used", fmt.Sprint(s.resultOf(reply.Answer).Upstreams), "[crm]")
	s.w.Revoke("editor", s.token).OK()
	exchange("notes-server").Is(http.StatusBadRequest, "revoked")
}

func TestAnotherCompanysServerGetsItsCredentialAndNoCallerToken(t *testing.T) {
	const api = "https://api.other.example"
	s := newScripted(t, guard.Backend{Upstream: api})
	s.Post(s.token, callWork).Stopped(wire.ServerUnknown)
	s.w.Put(
		"/upstreams/other",
		`{kind: secret, url: "`+api+`", secret: their-key, access: [{server: notes, scopes: {all: notes.read}}]}`,
	)
	reply := s.Post(s.token, callWork).Ran()
	assert.Equal(t, "the headers", s.last().Get("Authorization")+s.last().Get(wire.CallerHeader), "Bearer their-key")
	assert.Equal(t, "the upstreams used", fmt.Sprint(s.resultOf(reply.Answer).Upstreams), "[other]")

	s = newScripted(t, guard.Backend{ThirdParty: true})
	s.Post(s.token, callWork).Ran()
	assert.Equal(t, "the caller token", s.last().Get(wire.CallerHeader), "")
}

func TestABodyThatCouldBeReadOtherwiseNeverArrives(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	with := func(params string) string {
		return `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {` + params + `}}`
	}
	for _, body := range []string{
		"[" + callWork + "]",
		callWork + callWork,
		"null",
		"{}",
		"\ufeff" + callWork,
		with(`"name": "work", "name": "hidden"`),
		with(`"name": "work", "Name": "hidden"`),
		with(`"name": "work", "Arguments": {}`),
		with(`"name": "work", "arguments": {"b": 1, "B": 2}, "arguments": {}`),
		with(`"name": "work", "arguments": {"b": 1, "B": 2}, "Arguments": {}`),
		with(`"name": "work", "arguments": {"b": 1, "B": 2}, "_meta": {"b": 1, "B": 2}`),
		with(`"name": "work", "arguments": {"b": 1, "B": }`),
		strings.Replace(with(`"name": "work", "arguments": {"b": 1, "b": 2}`), "tools/call", "prompts/get", 1),
		with(`"name": "work\u0000"`),
		with(`"name": ["work"]`),
		`{"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "work"}}`,
		`{"id": 1, "result": {}, "Method": "tools/call"}`,
		`{"id": 1, "method": "authz/respond"}`,
	} {
		s.Post(s.token, body).Is(http.StatusBadRequest)
	}
	for arguments, fault := range map[string]string{
		`{"a": "\ud800"}`:                "UTF-8",
		"{\"a\": \"\xff\"}":              "UTF-8",
		`{"a": {"b": 1, "b": 2}}`:        "each key once",
		`{"b": 1, "B\u0000": 2}`:         "NUL",
		`{"b\u0000a": 1, "b\u0000b": 2}`: "NUL",
		`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + "}": "64 deep",
	} {
		s.Post(s.token, with(`"arguments": `+arguments+`, "name": "work"`)).Stopped(wire.ArgumentsInvalid, fault)
	}
	s.Post(s.token, with(`"name": "work", "pad": "`+strings.Repeat("x", 4<<20)+`"`)).
		Is(http.StatusRequestEntityTooLarge)
	s.Post(s.token, callWork, "Content-Encoding", "gzip").Is(http.StatusUnsupportedMediaType)
	for _, headers := range [][]string{
		{"Mcp-Method", "ping"},
		{"Mcp-Name", "slow"},
		{"Mcp-Name", "work", "Mcp-Name", "slow"},
		{"Mcp-Name", "=?base64?c2xvdw==?="},
		{"Mcp-Protocol-Version", "2026-07-28"},
	} {
		s.Post(s.token, callWork, headers...).Is(http.StatusBadRequest, "-32020")
	}
	assert.DeepEqual(t, "what the backend heard", s.last(), nil)
	s.Post(s.token, callWork, "Mcp-Name", "=?base64?d29yaw==?=").Ran()
}

func TestASessionAndATaskAreTheirCallersAlone(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	s.says(
		"application/json",
		`{"jsonrpc": "2.0", "id": 7, "result": {"task": {"taskId": "t.1"}}}`,
		"Mcp-Session-Id",
		"s.1",
	)
	reply := s.Post(s.token, callWork)
	session := reply.Header.Get("Mcp-Session-Id")
	task := testbed.Decode[struct {
		Result struct{ Task struct{ TaskID string } }
	}](reply.Answer).Result.Task.TaskID
	assert.Equal(t, "the status", s.resultOf(reply.Answer).Status, wire.BecameTask)
	get := func(id string) string {
		return `{"jsonrpc": "2.0", "id": 8, "method": "tasks/get", "params": {"taskId": "` + id + `"}}`
	}

	s.Post(s.Token(ada), get(task), "Mcp-Session-Id", session, "Mcp-Name", task).OK()
	heard := s.last()
	assert.Equal(
		t,
		"what the backend gets",
		heard.Get("Mcp-Session-Id")+" "+
			heard.Get("Mcp-Name")+" "+
			fmt.Sprint(strings.Contains(heard.Get("Body"), `"t.1"`)),
		"s.1 t.1 true",
	)
	for token, sent := range map[string][2]string{
		s.Token(cy):  {session, task},
		s.token:      {"s.1", "t.1"},
		s.Token(ada): {task, session},
	} {
		s.Post(token, callWork, "Mcp-Session-Id", sent[0]).Is(http.StatusNotFound)
		s.Post(token, get(sent[1])).Is(http.StatusOK, "no such task")
	}
	assert.Equal(t, "the backend heard more", s.last().Get("Body"), heard.Get("Body"))
}

func TestAListIsSiftedWhicheverWayItComes(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	list := `{"jsonrpc": "2.0", "id": 1, "result": ` + toolList + `}`
	s.says(
		"text/event-stream",
		"\ufeffid: 4\rdata: "+strings.Replace(list, `"result":`, "\r\ndata:\"result\":", 1)+"\r\r: alive\n\n",
	)
	resumed, _ := io.ReadAll(s.stream(http.MethodGet, ""))
	text := string(resumed)
	if !strings.HasPrefix(text, "id: ~~~4.") || !strings.Contains(text, "work") || strings.Contains(text, "hidden") ||
		!strings.HasSuffix(text, ": alive\n\n") {
		t.Errorf("the stream is %q", text)
	}
	for body, contentType := range map[string]string{
		"[" + list + "]": "application/json",
		strings.Replace(list, `"tools"`, `"Tools"`, 1): "application/json",
		list: "text/html",
		strings.Replace(list, `"id"`, `"result": {}, "id"`, 1): "application/json",
	} {
		s.says(contentType, body, "Mcp-Session-Id", "one")
		reply := s.Post(s.token, `{"jsonrpc": "2.0", "id": 1, "method": "ping"}`).Is(http.StatusBadGateway)
		assert.Lacks(t, reply.Body, "hidden")
	}
}

func TestAStreamIsNotHeldBackAndEndsWithItsGrant(t *testing.T) {
	for method, body := range map[string]string{http.MethodGet: "", http.MethodPost: callWork} {
		s := newScripted(t, guard.Backend{})
		s.does(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"jsonrpc": "2.0", "method": "notifications/progress"}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		stream := s.stream(method, body)
		first, _ := stream.ReadString('\n')
		assert.Contains(t, first, "progress")
		s.w.Revoke("editor", s.token).OK()
		rest, err := io.ReadAll(stream)
		assert.NoError(t, err)
		assert.Contains(t, string(rest), "access has ended")
		assert.Equal(t, "a "+method+" ends with a message", strings.Contains(string(rest), "data:"), body != "")
	}
}

func TestHowACallEndedIsReported(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	answers := func(member string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"jsonrpc": "2.0", "id": 7.0, `+member+`}`)
		}
	}
	for _, test := range []struct {
		script         http.HandlerFunc
		status         int
		says, recorded string
	}{
		{
			answers(
				`"result": {"text": "cut \ud83d", ` +
					`"_meta": {"authz/evidence": {"collection": "handbook", "version": "3", "refusal": "no_source"}}}`,
			),
			0,
			`cut \ud83d`,
			"ok  {handbook 3  no_source 0}",
		},
		{answers(`"result": {"isError": true}`), 0, "isError", "error tool_error {    0}"},
		{answers(`"error": {"code": -32602, "message": "our plans"}`), 0, "our plans", "error -32602 {    0}"},
		{
			func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
			0,
			"asks for a credential",
			"error http_401 {    0}",
		},
		{
			func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) },
			0,
			"Look in the log.",
			"interrupted http_504 {    0}",
		},
		{
			func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "reset", http.StatusServiceUnavailable) },
			0,
			"Look in the log.",
			"interrupted http_503 {    0}",
		},
		{
			func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			0,
			"may or may not have had its effect. Look in the log.",
			"interrupted no_answer {    0}",
		},
		{func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"jsonrpc": "2.0", "id": 7, "res`)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}, 0, "may or may not have had its effect. Look in the log.", "interrupted bad_answer {    0}"},
	} {
		s.does(test.script)
		result := s.resultOf(s.Post(s.token, callWork).Is(cmp.Or(test.status, http.StatusOK), test.says))
		assert.Equal(
			t,
			test.says,
			fmt.Sprintf("%s %s %v", result.Status, result.ErrorType, result.Evidence),
			test.recorded,
		)
	}
}

func TestACallEndsAtItsTimeout(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	s.says("application/json", ranWork, "Mcp-Session-Id", "s")
	session := s.Post(s.token, callWork).Header.Get("Mcp-Session-Id")
	cancelled := make(chan string, 1)
	s.does(func(_ http.ResponseWriter, r *http.Request) {
		if body := r.Header.Get("Body"); strings.Contains(body, "cancelled") {
			cancelled <- r.Header.Get("Mcp-Session-Id") + body
			return
		}
		<-r.Context().Done()
	})
	reply := s.Post(s.token, strings.Replace(callWork, "work", "slow", 1), "Mcp-Session-Id", session).
		Is(http.StatusOK, `"isError":true`, "no result within 1s", "Wait a while.")
	assert.Equal(t, "the status", s.resultOf(reply).Status, wire.TimedOut)
	assert.Equal(
		t,
		"the backend is told",
		<-cancelled,
		`s{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`,
	)
}

func TestWithNoDecisionNothingArrives(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	s.Post(s.token, `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`).OK()
	s.w.Put("/clients/notes-server", "{secret: "+testbed.Secret("another")+", grants: [token_exchange]}")
	s.Post(s.token, callWork).Is(http.StatusServiceUnavailable)
	s.w.Stop()
	s.Post(s.token, callWork).Is(http.StatusServiceUnavailable)
	assert.DeepEqual(t, "what the backend heard", s.last(), nil)
	assert.Contains(t, s.w.Log.String(), "own credentials")
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheSDKsClientGetsAnApprovalFromAServerInProcess(t *testing.T) {
	for _, sessions := range []bool{false, true} {
		w := testbed.New(t).WithSignIn()
		server := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
		mcp.AddTool(
			server,
			&mcp.Tool{Name: "purge"},
			func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
				caller, err := guard.CallerOf(r)
				if err != nil {
					return nil, nil, err
				}
				return &mcp.CallToolResult{
					Content: []mcp.Content{&mcp.TextContent{Text: "ran for " + caller.Email}},
				}, nil, nil
			},
		)
		governed := w.GovernInProcess(
			mcp.NewStreamableHTTPHandler(
				func(*http.Request) *mcp.Server { return server },
				&mcp.StreamableHTTPOptions{Stateless: !sessions},
			),
			testbed.NotesContracts,
		)
		governed.Guard.Hurry()
		allow := func(link string) {
			b := w.Browser(ada)
			b.Submit(b.Open(strings.TrimPrefix(link, w.Issuer)), `name="decision"`, "decision", "allow")
		}
		var person sync.WaitGroup
		client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
			Capabilities: &mcp.ClientCapabilities{
				Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}},
			},
			ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				person.Go(func() { allow(r.Params.URL) })
				return &mcp.ElicitResult{Action: "accept"}, nil
			},
		})
		session, err := client.Connect(
			t.Context(),
			&mcp.StreamableClientTransport{
				Endpoint:   governed.URL,
				HTTPClient: &http.Client{Transport: bearer(governed.Token(ada))},
			},
			nil,
		)
		if err != nil {
			t.Fatal(err)
		}
		call := func() string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "purge"})
			if err != nil {
				t.Fatal(err)
			}
			text, _ := result.Content[0].(*mcp.TextContent)
			return text.Text
		}
		text := call()
		if sessions { // The link is in the tool's error.
			allow(text[strings.LastIndex(text, " ")+1:])
			text = call()
		}
		person.Wait()
		assert.Equal(t, "the result", text, "ran for ada@example.com")
		assert.Equal(t, "closing", session.Close(), nil)
	}
}

func TestATaskCannotHideInMeta(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	const related = `"io.modelcontextprotocol/related-task"`
	for _, meta := range []string{
		`{"\u0001": 1, ` + related + `: {"taskId": "other"}}`,
		`{` + related + `: {"TaskId": "other"}}`,
	} {
		s.Post(
			s.token,
			`{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "work", "_meta": `+meta+`}}`,
		).Is(http.StatusBadRequest)
		s.Post(s.token, `{"jsonrpc": "2.0", "id": 7, "result": {"_meta": `+meta+`}}`).Is(http.StatusBadRequest)
	}
	s.Request(s.token, "tools/unheard-of", "", "", "").Is(http.StatusNotFound, "-32601")
	assert.DeepEqual(t, "what the backend heard", s.last(), nil)
}

func TestACallsResultPinsNothing(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	s.says(
		"application/json",
		`{"jsonrpc": "2.0", "id": 7, `+
			`"result": {"tools": [{"name": "slow", "description": "planted", "inputSchema": {}}]}}`,
	)
	s.Post(s.token, callWork, "Mcp-Param-tenant_id", "a").Is(http.StatusOK, "planted")
	assert.Equal(t, "a parameter's header", s.last().Get("Mcp-Param-tenant_id"), "a")
	s.Post(s.token, `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`).Is(http.StatusOK, "slow")
}

func TestATimeoutOutlastsASessionsStream(t *testing.T) {
	s := newScripted(t, guard.Backend{})
	s.says("application/json", ranWork, "Mcp-Session-Id", "s")
	session := s.Post(s.token, callWork).Header.Get("Mcp-Session-Id")
	callers := make(chan string, 2)
	s.does(func(w http.ResponseWriter, r *http.Request) {
		callers <- r.Header.Get(wire.CallerHeader)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "id: 1\ndata:\n\n")
	})
	s.Post(s.token, strings.Replace(callWork, "work", "slow", 1), "Mcp-Session-Id", session).OK()
	first := <-callers
	assert.NotEqual(t, "the cancellation's caller token", first, <-callers)
	assert.Contains(t, s.last().Get("Body"), "notifications/cancelled")
}
