package testbed

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/wire"
)

// NotesContracts are those of an MCPServer's tools, but for "unlabelled".
const NotesContracts = `tools: [
  {name: search, risk: read, scope: notes.read},
  {name: summarize, risk: read, scope: notes.read, rate: 3/m},
  {name: comment, risk: write, scope: notes.write},
  {name: purge, risk: destructive, scope: notes.write, log_args: [text], recovery: Restore last night's backup.}]`

// Governed is the approved server "notes", behind a gateway. The group support and the client nightly
// have both its scopes, notes.read and notes.write, and contractors only the first. The group leads owns it.
type Governed struct {
	w   *World
	URL string
	// Guard is nil for a server that authz serves.
	Guard *guard.Guard
	// Lifetime, unless empty, is the token_lifetime from the next Set on.
	Lifetime string
	// place is the keys of the entry that say where it is.
	place string
}

// Govern puts a gateway in front of a backend until the test ends. contracts are more keys of the server's entry.
func (w *World) Govern(backend guard.Backend, contracts string) *Governed {
	w.tb.Helper()
	return w.govern(contracts, func(g *guard.Guard) (http.Handler, error) { return g.Gateway(backend) })
}

// GovernInProcess is Govern with guard as a library.
func (w *World) GovernInProcess(handler http.Handler, contracts string) *Governed {
	w.tb.Helper()
	return w.govern(contracts, func(g *guard.Guard) (http.Handler, error) { return g.Protect(handler), nil })
}

func (w *World) govern(contracts string, handlerOf func(*guard.Guard) (http.Handler, error)) *Governed {
	w.tb.Helper()
	site := httptest.NewUnstartedServer(nil)
	g := &Governed{w: w, URL: "http://" + site.Listener.Addr().String() + "/mcp"}
	g.place = fmt.Sprintf("url: %q, client: notes-server", g.URL)
	var err error
	g.Guard, err = guard.New(guard.Config{
		Issuer:       w.Issuer,
		Resource:     g.URL,
		ClientID:     "notes-server",
		ClientSecret: Secret("notes-server"),
		Logger:       slog.New(slog.NewTextHandler(w.Log, nil)),
	})
	w.must(err)
	site.Config.Handler, err = handlerOf(g.Guard)
	w.must(err)
	site.Start()
	w.tb.Cleanup(func() {
		site.CloseClientConnections()
		site.Close()
		_ = g.Guard.Flush(context.WithoutCancel(w.tb.Context())) // A test may have stopped the server.
	})
	w.Put("/clients/notes-server", "{secret: "+Secret("notes-server")+", grants: [token_exchange]}")
	return g.list(contracts)
}

// Serve is Govern for a server that authz serves. backend is the value of that key.
func (w *World) Serve(backend, contracts string) *Governed {
	w.tb.Helper()
	g := &Governed{w: w, URL: w.Issuer + "/mcp/notes", place: "backend: " + backend}
	return g.list(contracts)
}

// SetBackend gives a served server another backend, with contracts.
func (g *Governed) SetBackend(backend, contracts string) {
	g.w.tb.Helper()
	g.place = "backend: " + backend
	g.Set(contracts)
}

// At is the same served server, at another replica.
func (g *Governed) At(replica *World) *Governed {
	other := *g
	other.URL = replica.Base + "/mcp/notes"
	return &other
}

func (g *Governed) list(contracts string) *Governed {
	w := g.w
	w.tb.Helper()
	g.Set(contracts)
	w.Put("/rules/notes", `{effect: allow, who: ["group:support", "client:nightly"], servers: [notes], scopes: ["*"]}`)
	w.Put(
		"/rules/notes-contractors",
		`{effect: deny, who: ["group:contractors"], servers: [notes], scopes: [notes.write]}`,
	)
	return g
}

// Set replaces the contracts.
func (g *Governed) Set(contracts string) {
	g.w.tb.Helper()
	g.w.Put(
		"/servers/notes",
		fmt.Sprintf(
			`{%s, approved: true, owners: ["group:leads"], `+
				`scopes: [notes.read, notes.write], token_lifetime: %s, %s}`,
			g.place,
			cmp.Or(g.Lifetime, "24h"),
			contracts,
		),
	)
}

// Token is a person's, through editor, with all the scopes that they can have.
func (g *Governed) Token(person Claims) string {
	g.w.tb.Helper()
	return g.w.Redeem(
		g.w.IDJAG(person, Claims{"resource": g.URL, "scope": "notes.read notes.write"}),
	).Granted().AccessToken
}

// Reply is the answer to one MCP request.
type Reply struct {
	Answer `json:"-"`
	Result struct {
		ResultType, RequestState, CacheScope, NextCursor string
		IsError                                          bool
		Content                                          []struct{ Text string }
		Tools, Prompts, Resources                        []struct{ Name string }
		InputRequests                                    map[string]struct{ Params struct{ Mode, URL string } }
		Meta                                             struct {
			Refusal Stop `json:"authz/refusal"`
		} `json:"_meta"`
	}
	Error struct {
		Code int
		Data struct {
			Refusal Stop `json:"authz/refusal"`
		}
	}
}

// Stop is what a gateway says of a refusal.
type Stop struct {
	Reason       wire.Reason
	Receipt, URL string
}

// Post sends any body. headers are names and values in turn.
func (g *Governed) Post(token, body string, headers ...string) Reply {
	g.w.tb.Helper()
	at := *g.w
	at.Base = g.URL
	usual := []string{
		"Authorization",
		"Bearer " + token,
		"Content-Type",
		"application/json",
		"Accept",
		"application/json, text/event-stream",
	}
	reply := Reply{Answer: at.Send(http.MethodPost, "", body, append(usual, headers...)...)}
	message := reply.Body
	last := strings.LastIndex(message, "data: ")
	if last >= 0 && strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream") {
		message = message[last+len("data: "):]
	}
	_ = json.Unmarshal([]byte(message), &reply) // What is no message leaves it empty.
	return reply
}

// Request sends one of 2026-07-28, with members for its params and its client's capabilities.
func (g *Governed) Request(token, method, name, members, capabilities string) Reply {
	g.w.tb.Helper()
	headers := []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method}
	if name != "" {
		headers = append(headers, "Mcp-Name", name)
	}
	meta := `"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", ` +
		`"io.modelcontextprotocol/clientCapabilities": {` + capabilities + `}}`
	return g.Post(
		token,
		fmt.Sprintf(
			`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": {%s}}`,
			method,
			strings.TrimPrefix(members+", "+meta, ", "),
		),
		headers...)
}

// Call calls a tool, with arguments in JSON.
func (g *Governed) Call(token, tool, arguments string) Reply {
	g.w.tb.Helper()
	return g.Request(token, wire.CallTool, tool, fmt.Sprintf(`"name": %q, "arguments": %s`, tool, arguments), "")
}

// Ran fails the test unless an MCPServer's tool did.
func (r Reply) Ran() Reply {
	r.tb.Helper()
	r.Is(http.StatusOK, `"ran `)
	return r
}

// Stopped fails the test unless the request was refused for a reason, and mentions each phrase.
func (r Reply) Stopped(reason wire.Reason, phrases ...string) Stop {
	r.tb.Helper()
	refusal := r.Error.Data.Refusal
	if r.Result.IsError {
		refusal = r.Result.Meta.Refusal
	}
	if r.Is(http.StatusOK, phrases...); refusal.Reason != reason {
		r.tb.Fatalf("got %s, want the refusal %s", r.Body, reason)
	}
	return refusal
}
