package served_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// A stage is one kind of enforcer, before a server that answers each method as it is told.
type stage struct {
	*testbed.Governed
	t     *testing.T
	w     *testbed.World
	token string

	mu      sync.Mutex
	answers map[string]func(*turn)
	heard   []*turn
}

// A turn is one request to that server. A GET has the method wire.OpenStream, and a response wire.Respond.
type turn struct {
	http.ResponseWriter `json:"-"`

	request *http.Request
	body    string
	ID      json.RawMessage
	Method  string
	Params  struct {
		Cursor *string
		URI    string
	}
}

// eachEnforcer runs a test with guard in the server's process, with a gateway, and with a served server.
func eachEnforcer(t *testing.T, contracts string, test func(*testing.T, *stage)) {
	t.Helper()
	for _, kind := range []string{"guard", "gateway", "served"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := &stage{t: t, w: testbed.New(t), answers: map[string]func(*turn){}}
			s.gives(wire.ListTools, `{"tools": [{"name": "search", "inputSchema": {}}]}`)
			s.gives(wire.CallTool, `{"content": [{"type": "text", "text": "ran it"}]}`)
			site := httptest.NewServer(s)
			t.Cleanup(func() {
				site.CloseClientConnections()
				site.Close()
			})
			switch kind {
			case "guard":
				s.Governed = s.w.GovernInProcess(s, contracts)
			case "gateway":
				s.Governed = s.w.Govern(guard.Backend{URL: site.URL}, contracts)
			default:
				s.Governed = s.w.Serve("{url: "+site.URL+"}", contracts)
			}
			s.token = s.Token(ada)
			test(t, s)
		})
	}
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	next := &turn{ResponseWriter: w, request: r, body: string(body), Method: wire.OpenStream}
	if r.Method == http.MethodPost {
		next.Method = wire.Respond
		_ = json.Unmarshal(body, next) // The enforcer has read it.
	}
	s.mu.Lock()
	answer := s.answers[next.Method]
	if r.UserAgent() == "authz" { // The inspector comes by itself, at any time, and would pin what it saw.
		answer = func(*turn) { w.WriteHeader(http.StatusNotFound) }
	}
	s.heard = append(s.heard, next)
	s.mu.Unlock()
	if answer == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	answer(next)
}

func (s *stage) on(method string, answer func(*turn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[method] = answer
}

func (s *stage) gives(method, result string) { s.on(method, func(next *turn) { next.give(result) }) }

// sent are the bodies of the requests with a method that reached the server.
func (s *stage) sent(method string) (bodies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range s.heard {
		if one.Method == method {
			bodies = append(bodies, one.body)
		}
	}
	return bodies
}

func (n *turn) response(result string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, "result": %s}`, n.ID, result)
}

func (n *turn) give(result string) {
	n.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(n, n.response(result))
}

// stream sends events. One that begins with a brace is a message.
func (n *turn) stream(events ...string) {
	n.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		if strings.HasPrefix(e, "{") {
			e = "data: " + e
		}
		_, _ = io.WriteString(n, e+"\n\n")
	}
	_ = http.NewResponseController(n.ResponseWriter).Flush()
}

// relays streams what a channel is given, until the request ends.
func (n *turn) relays(events <-chan string) {
	for n.stream(": open"); ; {
		select {
		case e := <-events:
			n.stream(e)
		case <-n.request.Context().Done():
			return
		}
	}
}

func message(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": 7, "method": %q, "params": {%s}}`, method, params)
}

func notification(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "method": "notifications/%s", "params": {%s}}`, method, params)
}

func (s *stage) ask(method, params string, headers ...string) testbed.Reply {
	s.t.Helper()
	return s.Post(s.token, message(method, params), headers...)
}

// A listener reads a stream as it arrives.
type listener struct {
	t     *testing.T
	lines *bufio.Scanner
}

// listen sends a POST, or without a body a GET. headers are names and values in turn.
func (s *stage) listen(token, body string, headers ...string) listener {
	s.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	request := assert.Must(http.NewRequestWithContext(ctx, method, s.URL, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	answer, err := http.DefaultClient.Do(request)
	assert.NoError(s.t, err)
	s.t.Cleanup(func() { _ = answer.Body.Close() })
	assert.Equal(s.t, "the status", answer.StatusCode, http.StatusOK)
	return listener{s.t, bufio.NewScanner(answer.Body)}
}

// until returns all up to the line that has a phrase, and fails the test if the stream ends first.
func (l listener) until(phrase string) string {
	l.t.Helper()
	var read strings.Builder
	for l.lines.Scan() {
		read.WriteString(l.lines.Text() + "\n")
		if strings.Contains(l.lines.Text(), phrase) {
			return read.String()
		}
	}
	l.t.Fatalf("the stream ended without %q: %s", phrase, read.String())
	return ""
}

// rest returns all up to the stream's end.
func (l listener) rest() string {
	var read strings.Builder
	for l.lines.Scan() {
		read.WriteString(l.lines.Text() + "\n")
	}
	assert.NoError(l.t, l.lines.Err())
	return read.String()
}
