package enforcer

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

const (
	lookupTimeout = 20 * time.Second
	maxListPages  = 100
)

// A lookupError ends a call whose tool could not be read from the server.
type lookupError struct {
	status int
	body   []byte
}

func (*lookupError) Error() string { return "guard: the server did not list its tools" }

func (e *lookupError) answer(w http.ResponseWriter) { writeJSON(w, e.status, e.body) }

// lookUp fills in a tool's definition from the server's list, which it reads as the caller. It returns
// the decision on that.
func (req *request) lookUp(tool *wire.Resource) (wire.Verdict, error) {
	ctx, cancel := context.WithTimeout(req.incoming.Context(), lookupTimeout)
	defer cancel()
	verdict, err := req.ask(ctx, req.question(wire.ListTools))
	if err != nil || !verdict.Decision {
		return verdict, err
	}
	header := req.incoming.Header.Clone()
	if !binder(verdict.Context.BindingKey).openSession(header) {
		return verdict, &lookupError{http.StatusNotFound, req.msg.failure(codeInvalidRequest, unknownSession, nil)}
	}
	for name := range header {
		if name == nameHeader || name == lastEventHeader || strings.HasPrefix(name, paramPrefix) {
			header.Del(name)
		}
	}
	if header.Get(methodHeader) != "" {
		header.Set(methodHeader, wire.ListTools)
	}
	if !verdict.Context.Roots {
		req.msg.withholdRoots()
	}
	found, err := req.findIn(ctx, header, &verdict.Context, tool.ID)
	if tool.Properties.Absent = len(found) != 1; !tool.Properties.Absent {
		tool.Properties.Definition = found[0]
	}
	return verdict, err
}

func (req *request) findIn(
	ctx context.Context, header http.Header, decision *wire.DecisionContext, name string,
) (found []json.RawMessage, err error) {
	params := Object{}
	if meta := req.msg.params.Within("_meta"); req.msg.isStateless() {
		own := Object{}
		for _, key := range []string{mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo} {
			if meta[key] != nil {
				own[key] = meta[key]
			}
		}
		params["_meta"] = Encode(own)
	}
	pages := &wire.Pages{Listing: wire.ToolListing}
	for range maxListPages {
		tools, err := req.listPage(ctx, header, decision, params, pages)
		if err != nil {
			return nil, err
		}
		for _, tool := range tools {
			if tool.ID == name && jsontext.Value(tool.Definition).IsValid() {
				found = append(found, tool.Definition)
			}
		}
		if pages.Ended {
			return found, nil
		}
		params["cursor"] = Encode(pages.Cursor)
	}
	return nil, req.lookupFailure(decision, http.StatusBadGateway)
}

func (req *request) listPage(
	ctx context.Context, header http.Header, decision *wire.DecisionContext, params Object, pages *wire.Pages,
) ([]wire.Listed, error) {
	id := Encode("authz-" + rand.Text())
	list := Object{"jsonrpc": Encode("2.0"), "id": id, "method": Encode(wire.ListTools), "params": Encode(params)}
	answer, failure := req.record(ctx, header.Clone(), list, decision)
	defer answer.memory.Release()
	if failure != nil && failure.body != nil { // It names the cause, or what the person can do.
		return nil, &lookupError{failure.status, failure.body}
	}
	status, response := answer.read()
	if code, _ := strconv.ParseInt(string(response.Within("error")["code"]), 10, 64); pages.EndsWith(code) {
		return nil, nil
	}
	tools, err := pages.Take(response["result"])
	switch {
	case err == nil:
		return tools, nil
	case status == http.StatusServiceUnavailable: // As the runner's, which names the cause.
		text := fmt.Sprintf(
			"%s is not available: %.300s",
			serverName(decision),
			response.Within("error").Text("message"),
		)
		failure = req.failed(notSent(wire.Unreachable), http.StatusBadGateway, text)
		return nil, &lookupError{failure.status, failure.body}
	default:
		return nil, req.lookupFailure(decision, status)
	}
}

func (req *request) lookupFailure(decision *wire.DecisionContext, status int) error {
	text := serverName(decision) + " did not list its tools, so this one could not be checked, and was not called."
	// A client begins anew, or tries another version, on these.
	if status == http.StatusNotFound || status == http.StatusBadRequest {
		return &lookupError{status, req.msg.failure(codeInvalidRequest, text, nil)}
	}
	return &lookupError{http.StatusBadGateway, req.msg.failure(codeInternal, text, nil)}
}

// record sends a message of our own, and returns once it has the response, though the server may leave its
// stream open. The recorder's memory must be released.
func (req *request) record(
	ctx context.Context, header http.Header, message Object, decision *wire.DecisionContext,
) (*recorder, *sendFailure) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	memory := answerMemory.Lease(req.caller.Subject)
	answer := &recorder{id: message["id"], header: http.Header{}, memory: memory, hangUp: hangUp}
	answer.hold = func(bytes int64) error { return memory.Await(ctx, bytes) }
	return answer, req.send(ctx, answer, header, Encode(message), decision)
}

// A recorder takes the answer to a message of our own.
type recorder struct {
	id     jsontext.Value
	header http.Header
	memory *budget.Lease
	// hold waits for room while the request lasts.
	hold   func(bytes int64) error
	hangUp func()

	mu     sync.Mutex
	status int
	size   int
	events sse.Reader
	// body is the whole answer, or a stream's response.
	body []byte
}

func (r *recorder) Header() http.Header { return r.header }
func (r *recorder) Flush()              {}

func (r *recorder) WriteHeader(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

func (r *recorder) Write(chunk []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size += len(chunk); r.size > maxAnswerMessage {
		return 0, errTooLong
	}
	if err := r.hold(answerCopies * int64(r.size)); err != nil {
		return 0, err
	}
	if !sse.IsStream(r.header) {
		r.body = append(r.body, chunk...)
		return len(chunk), nil
	}
	for _, e := range r.events.Feed(chunk) {
		if r.body == nil && e.IsMessage() && r.asResponse(e.Data) != nil {
			r.body = e.Data
			r.hangUp()
		}
	}
	return len(chunk), nil
}

// read returns a nil response if the answer has none.
func (r *recorder) read() (status int, response Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status, r.asResponse(r.body)
}

func (r *recorder) asResponse(message []byte) Object {
	if envelope, _ := ReadObject(message); envelope["method"] == nil && sameID(envelope["id"], r.id) {
		return envelope
	}
	return nil
}
