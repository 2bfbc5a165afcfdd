package connect

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/client/account"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	patience      = time.Minute
	statelessMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
)

// A script plays both the client and the server of a relay, which gets its tokens from a real authz.
type script struct {
	*testbed.World
	t        *testing.T
	server   string
	stdin    io.WriteCloser
	lines    chan string
	requests chan *exchange
	gets     chan *exchange
	ended    chan error
}

// An exchange is a request that the server holds until the test ends it.
type exchange struct {
	*http.Request
	body string
	out  http.ResponseWriter
	// steps run in the handler, which returns when this is closed.
	steps chan func()
}

func newScript(t *testing.T) *script {
	t.Helper()
	s := &script{
		World:    testbed.New(t).WithSignIn().WithConnect("authorization_code, refresh_token, id_jag"),
		t:        t,
		lines:    make(chan string, maxOpen),
		requests: make(chan *exchange, maxOpen),
		gets:     make(chan *exchange, maxOpen),
		ended:    make(chan error, 1),
	}
	s.server = s.Scripted(http.HandlerFunc(s.hold))
	person := s.signIn()
	var stdin io.ReadCloser
	stdin, s.stdin = io.Pipe()
	printed, stdout := io.Pipe()
	go func() {
		for lines := bufio.NewScanner(printed); lines.Scan(); {
			s.lines <- lines.Text()
		}
	}()
	config := Config{Account: person, Log: func(string) {}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.ended <- Serve(t.Context(), &mcp.IOTransport{Reader: stdin, Writer: stdout}, config)
		person.Close()
	}()
	t.Cleanup(func() { <-done })
	return s
}

func (s *script) signIn() *account.Account {
	links, done := make(chan string, 1), make(chan error, 1)
	person := assert.Must(account.New(account.Config{
		Server:      s.server,
		ClientID:    wire.ConnectClientID,
		Dir:         filepath.Join(s.t.TempDir(), "connect"),
		OpenBrowser: func(link string) error { links <- link; return nil },
	}))
	go func() {
		_, err := person.SignIn(context.WithoutCancel(s.t.Context()), func(string) {})
		done <- err
	}()
	callback := s.Browser(testbed.Person("ana", "support")).AnswerClient(next(s.t, links), "allow").Left
	request := assert.Must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, callback.String(), nil))
	page, err := http.DefaultClient.Do(request)
	assert.NoError(s.t, err)
	assert.NoError(s.t, page.Body.Close())
	assert.NoError(s.t, next(s.t, done))
	return person
}

func (s *script) hold(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("DPoP") == "" { // authz checks on its servers too.
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	e := &exchange{Request: r, body: string(assert.Must(io.ReadAll(r.Body))), out: w, steps: make(chan func(), 10)}
	if r.Method == http.MethodGet {
		s.gets <- e
	} else {
		s.requests <- e
	}
	for {
		select {
		case step, more := <-e.steps:
			if !more {
				return
			}
			step()
		case <-s.t.Context().Done():
			return
		}
	}
}

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// say writes the members of a message as the client.
func (s *script) say(format string, values ...any) {
	_, err := fmt.Fprintf(s.stdin, `{"jsonrpc":"2.0",`+format+"}\n", values...)
	assert.NoError(s.t, err)
}

func (s *script) hears(phrases ...string) {
	s.t.Helper()
	assert.Contains(s.t, next(s.t, s.lines), phrases...)
}

func (s *script) sent(phrases ...string) *exchange {
	s.t.Helper()
	e := next(s.t, s.requests)
	assert.Contains(s.t, e.body, phrases...)
	return e
}

// shakeHands answers the handshake of a session.
func (s *script) shakeHands(session string) {
	s.t.Helper()
	s.sent(`"initialize"`, `"name":"agent"`).with(sessionHeader, session).
		result(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}}}`)
	s.sent(initialized).reply(http.StatusAccepted, "")
}

func (s *script) inSession() *script {
	s.say(`"id":0,"method":"initialize","params":{"clientInfo":{"name":"agent"}}`)
	s.say(`"method":%q`, initialized)
	s.shakeHands("first")
	s.hears(`"id":0`)
	return s
}

func (e *exchange) with(name, value string) *exchange {
	e.steps <- func() { e.out.Header().Set(name, value) }
	return e
}

func (e *exchange) reply(status int, body string) {
	e.steps <- func() {
		e.out.WriteHeader(status)
		_, _ = io.WriteString(e.out, body)
	}
	e.end()
}

func (e *exchange) result(result string) {
	id := objectIn([]byte(e.body))["id"]
	e.reply(http.StatusOK, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result))
}

// event sends fields, each with its end of line, and the members of a message.
func (e *exchange) event(fields, members string) *exchange {
	e.steps <- func() {
		e.out.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(e.out, "%sdata: {\"jsonrpc\":\"2.0\",%s}\n\n", fields, members)
		_ = http.NewResponseController(e.out).Flush()
	}
	return e
}

func (e *exchange) end() { close(e.steps) }
