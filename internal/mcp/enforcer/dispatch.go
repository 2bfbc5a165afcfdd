package enforcer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/mcp/redact"
	"github.com/authz/authz/internal/wire"
)

// A dispatch is one request to the server, as a proxy needs to know it.
type dispatch struct {
	*request
	// terms are those of the decision that allows this request, which need not be the caller's own.
	terms *wire.DecisionContext
	// failure is set by a proxy that has no answer to pass on.
	failure *sendFailure
}

type dispatchKey struct{}

// A sendFailure is what the caller is told in the server's place, and how the call is recorded.
type sendFailure struct {
	result wire.Result
	status int
	body   jsontext.Value
	// farewell, unless empty, is why a stream that a client listens on is ended in good order.
	farewell string
	// session is set by an answer that begins one.
	session string
}

func notSent(cause string) wire.Result { return wire.Result{Status: wire.NotSent, ErrorType: cause} }

func interrupted(cause string) wire.Result {
	return wire.Result{Status: wire.Interrupted, ErrorType: cause}
}

// serverName begins a sentence.
func serverName(terms *wire.DecisionContext) string {
	if terms.Server == "" {
		return "The server"
	}
	return "Server " + terms.Server
}

// failed words a failure. A tool's call gets status 200 and a result, so that the model reads it.
func (req *request) failed(result wire.Result, status int, text string) *sendFailure {
	if req.msg.method != wire.CallTool {
		return &sendFailure{result: result, status: status, body: req.msg.toolError(text, nil)}
	}
	if result.DidNotRun() {
		text += " The call was not made."
	} else if result.Status == wire.Interrupted || result.Status == wire.TimedOut {
		text += " The call may or may not have had its effect. " + req.decision.Recovery
	}
	return &sendFailure{result: result, status: http.StatusOK, body: req.msg.toolError(text, nil)}
}

func (req *request) cancelledUnsent() *sendFailure {
	return req.failed(notSent(wire.CallerGone), http.StatusServiceUnavailable, "The request was cancelled.")
}

// A sendState settles whether a message is sent or given up, whichever comes first. A nil one is always sent.
type sendState struct {
	settle sync.Once
	isSent bool
}

// begin reports whether the message may be sent.
func (d *sendState) begin() bool {
	if d == nil {
		return true
	}
	d.settle.Do(func() { d.isSent = true })
	return d.isSent
}

// prevent reports whether the message has not been sent, and now never will be.
func (d *sendState) prevent() bool {
	d.settle.Do(func() {})
	return !d.isSent
}

// cutOff is failed for a message that may still have been waiting, as for its credential.
func (req *request) cutOff(result wire.Result, text string) *sendFailure {
	if req.sendState.prevent() {
		result = notSent(cmp.Or(result.ErrorType, string(result.Status)))
	}
	return req.failed(result, http.StatusOK, text)
}

// send gives next a request on the terms of a decision. It returns once next has, however that ends.
func (req *request) send(
	ctx context.Context, w http.ResponseWriter, header http.Header, body []byte, decision *wire.DecisionContext,
) *sendFailure {
	if ctx.Err() != nil || req.forwarding == nil && !req.sendState.begin() {
		return req.cancelledUnsent()
	}
	sent := &dispatch{request: req, terms: decision}
	r := req.incoming.WithContext(context.WithValue(ctx, dispatchKey{}, sent))
	r.Header = header
	r.ContentLength = int64(len(body))
	r.TransferEncoding = nil
	r.GetBody = func() (io.ReadCloser, error) { return bodyOf(body), nil }
	r.Body = bodyOf(body)
	header.Del("Content-Length")
	header.Del("Accept-Encoding") // The answer is read here.
	if req.caller.traceparent != "" {
		header.Set(wire.Traceparent, req.caller.traceparent)
	}
	answer := &redact.Writer{ResponseWriter: w, Patterns: req.caller.sent.patterns}
	req.serveNext(answer, r)
	answer.Finish()
	return sent.failure
}

func bodyOf(body []byte) io.ReadCloser {
	if len(body) == 0 {
		return http.NoBody
	}
	return io.NopCloser(bytes.NewReader(body))
}

func (req *request) serveNext(w http.ResponseWriter, r *http.Request) {
	defer func() {
		// A handler panics so to break off its answer. The caller is told, in MCP's terms.
		if failure := recover(); failure != nil {
			if err, _ := failure.(error); !errors.Is(err, http.ErrAbortHandler) {
				panic(failure)
			}
		}
	}()
	if req.forwarding != nil { // A proxy passes on only the headers that it lists.
		req.next.ServeHTTP(w, r)
		return
	}
	serveAs(req.caller, req.next, w, r)
}
