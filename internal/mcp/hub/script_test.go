package hub_test

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/authz/authz/internal/test/testbed"
)

// A turn is one message to a server that does what the SDK would not.
type turn struct {
	http.ResponseWriter `json:"-"`
	ID                  json.RawMessage
	Method              string
	Params              json.RawMessage

	ended <-chan struct{}
}

// on has a script answer a method. That of a response is empty.
func (s *stage) on(method string, script func(*turn)) { s.scripts.Store(method, script) }

func (s *stage) runScript(w http.ResponseWriter, r *http.Request, body []byte) bool {
	n := &turn{ResponseWriter: w, ended: r.Context().Done()}
	if json.Unmarshal(body, n) != nil {
		return false
	}
	found, _ := s.scripts.Load(n.Method)
	script, ok := found.(func(*turn))
	if ok {
		script(n)
	}
	return ok
}

func (n *turn) response(member string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, %s}`, n.ID, member)
}

func (n *turn) answer(status int, member string) {
	n.Header().Set("Content-Type", "application/json")
	n.WriteHeader(status)
	_, _ = fmt.Fprint(n, n.response(member))
}

func (n *turn) give(result string) { n.answer(http.StatusOK, `"result": `+result) }

func (n *turn) stream(message string) {
	n.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(n, "data: %s\n\n", message)
	_ = http.NewResponseController(n.ResponseWriter).Flush()
}

// begin returns a way to send requests in a new session.
func (s *stage) begin(token string) func(method, params string, headers ...string) testbed.Reply {
	const request = `{"jsonrpc": "2.0", "id": 1, "method": %q, "params": {%s}}`
	one := s.w.OneAddress()
	hello := `"protocolVersion": "` + withSessions + `", "capabilities": {}, ` +
		`"clientInfo": {"name": "t", "version": "1"}`
	id := one.Post(token, fmt.Sprintf(request, "initialize", hello)).OK().Header.Get("Mcp-Session-Id")
	return func(method, params string, headers ...string) testbed.Reply {
		return one.Post(token, fmt.Sprintf(request, method, params), append(headers, "Mcp-Session-Id", id)...)
	}
}
