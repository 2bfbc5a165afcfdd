package enforcer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// plainBackend spells its JSON with spaces, and takes any arguments.
func plainBackend(w http.ResponseWriter, r *http.Request) {
	var message struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(r.Body).Decode(&message) != nil || message.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	result := `{"content": [{"type": "text", "text": "ran it"}]}`
	switch message.Method {
	case wire.Initialize:
		w.Header().Set("Mcp-Session-Id", "one")
		result = `{"serverInfo": {"name": "notes"}, "instructions": "Be <brief>."}`
	case wire.ListTools:
		result = `{"tools": [{"name": "search", "inputSchema": { }}, {"name": "summarize", "inputSchema": { }},
			{"name": "comment", "inputSchema": { }}, {"name": "purge", "inputSchema": { }}, {"name": "unlisted"}]}`
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %s, "result": %s}`, message.ID, result)
}

// enforced is the server "notes", behind an enforcer that the test can replace.
type enforced struct {
	testbed.Governed
	t        *testing.T
	w        *testbed.World
	catalog  *testbed.Governed
	backend  string
	enforcer *enforcer.Enforcer
}

func newEnforced(t *testing.T, w *testbed.World) *enforced {
	backend := httptest.NewServer(http.HandlerFunc(plainBackend))
	t.Cleanup(backend.Close)
	governed := w.Govern(guard.Backend{URL: backend.URL}, testbed.NotesContracts)
	return &enforced{Governed: *governed, t: t, w: w, catalog: governed, backend: backend.URL}
}

// start serves with a new enforcer. Without a decider it asks over HTTP.
func (e *enforced) start(decider enforcer.Authority) {
	e.t.Helper()
	config := enforcer.Config{Issuer: e.w.Issuer, Resource: e.catalog.URL, Logger: slog.New(slog.DiscardHandler)}
	var err error
	if decider == nil {
		config.ClientID, config.ClientSecret = "notes-server", testbed.Secret("notes-server")
		e.enforcer, err = enforcer.New(config)
	} else {
		e.enforcer, err = enforcer.NewLocal(config, decider, time.Now)
	}
	if err != nil {
		e.t.Fatal(err)
	}
	if decider != nil { // As for a served server. Over HTTP, the enforcer asks for them.
		e.enforcer = e.enforcer.Advertising([]string{"notes.read", "notes.write"}, false)
	}
	handler, err := e.enforcer.Gateway(enforcer.Backend{URL: e.backend}, nil)
	if err != nil {
		e.t.Fatal(err)
	}
	// The answer is held until the handler has returned, and so has queued the call's outcome.
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	e.t.Cleanup(site.Close)
	e.URL = site.URL
}

func (e *enforced) flush() {
	e.t.Helper()
	if err := e.enforcer.Flush(e.t.Context()); err != nil {
		e.t.Fatal(err)
	}
}

func directAs(t *testing.T, w *testbed.World, client string) enforcer.Authority {
	t.Helper()
	decider, err := w.App.Authority(t.Context(), tenant.Default, client)
	if err != nil {
		t.Fatal(err)
	}
	return decider
}

// generated matches what differs between two worlds: IDs, ports and MACs.
var generated = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|127\.0\.0\.1:\d+|one\.[\w-]{22}`)

// transcript sends messages of each kind, and returns their answers, their receipts and the tools on record.
func (e *enforced) transcript() (lines []string) {
	t, w := e.t, e.w
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	member := e.catalog.Token(testbed.Person("ada", "support"))
	contractor := e.catalog.Token(testbed.Person("cy", "support", "contractors"))
	readOnly := testbed.Claims{"resource": e.catalog.URL, "scope": "notes.read"}
	reader := w.Redeem(w.IDJAG(testbed.Person("ada", "support"), readOnly)).Granted().AccessToken
	note := func(reply testbed.Reply) testbed.Reply {
		e.flush()
		header := reply.Header.Clone()
		header.Del("Date")
		header.Del("Content-Length")
		lines = append(lines, fmt.Sprint(reply.Status, header, reply.Body))
		return reply
	}

	session := note(e.Post(member, `{"jsonrpc": "2.0", "id": 1, "method": "initialize"}`)).Header.Get("Mcp-Session-Id")
	const initialized = `{"jsonrpc": "2.0", "method": "notifications/initialized"}`
	note(e.Post(member, initialized, "Mcp-Session-Id", session)).Is(http.StatusAccepted)
	note(e.Post(contractor, initialized, "Mcp-Session-Id", session)).Is(http.StatusNotFound)
	note(e.Call(member, "search", `{ "text" : "a" }`)).Ran()
	if got := len(note(e.Request(contractor, wire.ListTools, "", "", "")).Result.Tools); got != 2 {
		t.Errorf("a contractor is shown %d tools, want 2", got)
	}
	const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "comment"}}`
	traced := note(e.Post(member, call, "Traceparent", "00-"+trace+"-00f067aa0ba902b7-01")).Ran()
	if got := w.Receipt(traced.Answer); got.TraceID != trace || got.Result.Status != wire.Succeeded {
		t.Errorf("the receipt has the trace %s and the result %+v", got.TraceID, got.Result)
	}
	note(e.Call(member, "search", `null`)).Ran()
	note(e.Call(member, "search", `{"http_proxy": "a", "HTTP_PROXY": "a"}`)).Ran()
	for _, arguments := range []string{`[]`, `""`, `[1]`, `{"a": 1, "a": 2}`} {
		note(e.Call(member, "search", arguments)).Stopped(wire.ArgumentsInvalid)
	}
	note(e.Call(member, "unlisted", `{}`)).Stopped(wire.ToolNotApproved)
	note(e.Call(reader, "comment", `{}`)).Is(http.StatusForbidden, string(wire.InsufficientScope))
	note(e.Call(member, "purge", `{"text": "all"}`)).Stopped(wire.ApprovalRequired)
	for range 3 {
		note(e.Call(member, "summarize", `{}`)).Ran()
	}
	note(e.Call(member, "summarize", `{}`)).Stopped(wire.RateLimited)
	note(e.Request(member, "unknown/method", "", "", "")).Is(http.StatusNotFound)
	w.Clock.Advance(25 * time.Hour)
	note(e.Call(member, "search", `{}`)).Is(http.StatusUnauthorized, string(wire.InvalidToken))

	var receipts []string
	page := testbed.Decode[admin.Page[receipt.Receipt]](w.Admin(http.MethodGet, "/receipts?limit=200", ""))
	for _, r := range page.Items {
		if r.Client == "notes-server" {
			receipts = append(receipts, withoutGenerated(t, r))
		}
	}
	if len(receipts) < len(lines) {
		t.Errorf("%d messages left %d receipts", len(lines), len(receipts))
	}
	slices.Sort(receipts)
	var definitions []string
	err := w.Database().Read(t.Context()).Table("tool_states").Order("name").Pluck("definition", &definitions).Error
	if err != nil || len(definitions) == 0 {
		t.Errorf("the tools on record: %v, %v", definitions, err)
	}
	for i, line := range lines {
		lines[i] = generated.ReplaceAllString(line, "*")
	}
	return slices.Concat(lines, receipts, definitions)
}

// withoutGenerated keeps of times and random values only whether they are there.
func withoutGenerated(t *testing.T, r receipt.Receipt) string {
	t.Helper()
	encoded, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	varying := regexp.MustCompile(`"(time|due|expires|trace_id|subject|jti|grant_id|parents|` +
		`arguments_digest|duration_ms)":("[^"]*"|\d+|\[[^\]]*\])`)
	return generated.ReplaceAllString(varying.ReplaceAllString(string(encoded), "$1"), "*")
}

func TestMessagesGetTheSameAnswersAndReceiptsOverHTTPAndByACall(t *testing.T) {
	overHTTP := newEnforced(t, testbed.New(t))
	overHTTP.start(nil)
	want := overHTTP.transcript()
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		direct := newEnforced(t, w)
		direct.start(directAs(t, w, "notes-server"))
		got := direct.transcript()
		if len(got) != len(want) {
			t.Fatalf("by a call:\n%s\nover HTTP:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Errorf("by a call: %s\nover HTTP: %s", got[i], want[i])
			}
		}
	})
}

func TestADirectCallIsOnlyForTheServersOwnClient(t *testing.T) {
	w := testbed.New(t)
	e := newEnforced(t, w)
	token := e.catalog.Token(testbed.Person("ada", "support"))
	for _, client := range []string{"nightly", "terminal", "unlisted", ""} {
		e.start(directAs(t, w, client))
		e.Call(token, "search", `{}`).Is(http.StatusServiceUnavailable, string(wire.TemporarilyUnavailable))
	}
}

func TestADirectCallFollowsTheCatalogAndItsEnforcerCanBeReplaced(t *testing.T) {
	w := testbed.New(t)
	decider := directAs(t, w, "notes-server") // Neither the client nor its server is listed yet.
	e := newEnforced(t, w)
	e.start(decider)
	token := e.catalog.Token(testbed.Person("ada", "support"))
	session := e.Post(token, `{"jsonrpc": "2.0", "id": 1, "method": "initialize"}`).Header.Get("Mcp-Session-Id")
	const call = `{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "search"}}`
	e.Post(token, call, "Mcp-Session-Id", session).Ran()
	e.flush()

	e.start(decider)
	e.Post(token, call, "Mcp-Session-Id", session).Ran()
	e.flush()
	e.catalog.Set(`tools: [{name: comment, risk: write, scope: notes.write}]`)
	e.Post(token, call, "Mcp-Session-Id", session).Stopped(wire.ToolNotApproved)
}

func TestADirectCallHasTheSizeLimitOfARequest(t *testing.T) {
	w := testbed.New(t)
	e := newEnforced(t, w)
	question := &wire.Evaluation{
		Subject:  &wire.Subject{Type: "identity", ID: "ada"},
		Action:   &wire.Action{Name: wire.ListTools},
		Resource: &wire.Resource{Type: wire.OfTool, ID: "search"},
	}
	question.Subject.Properties.Token = e.catalog.Token(testbed.Person("ada", "support"))
	question.Resource.Properties.Definition = json.RawMessage(`"` + strings.Repeat("a", 8<<20) + `"`)
	_, err := directAs(t, w, "notes-server").Evaluate(t.Context(), "", question)
	refusal, refused := errors.AsType[*grant.RefusalError](err)
	if !refused || refusal.Code != wire.InvalidRequest {
		t.Errorf("got %v, want invalid_request", err)
	}
}
