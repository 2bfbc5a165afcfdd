package guard

import (
	"bytes"
	"errors"
	"maps"
	"mime"
	"net/http"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/wire"
)

const (
	// maxAnswerMessage bounds one message of a server's. A stream may hold any number.
	maxAnswerMessage = 32 << 20

	eventStream = "text/event-stream"
)

var errRelayEnded = errors.New("guard: the answer has been ended")

// A relay takes a server's answer to its caller, message by message. A stream's are sent as they come.
type relay struct {
	*passage
	out    http.ResponseWriter
	header http.Header

	mu     sync.Mutex
	status int
	// events is nil unless the answer is a stream. Any other is gathered in whole.
	events *eventReader
	whole  bytes.Buffer
	ended  bool
	// result is nil until the request has its response.
	result *wire.Result
}

func newRelay(p *passage, out http.ResponseWriter) *relay {
	return &relay{passage: p, out: out, header: http.Header{}}
}

func (r *relay) Header() http.Header { return r.header }

func (r *relay) WriteHeader(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begin(status)
}

func (r *relay) begin(status int) {
	if r.status != 0 || r.ended || status < http.StatusOK {
		return
	}
	r.status = status
	if coding := r.header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		r.fail(errUnreadable)
	} else if mediaTypeOf(r.header) == eventStream {
		r.events = new(eventReader)
		r.sendHeader()
		r.out.WriteHeader(status)
	}
}

func mediaTypeOf(header http.Header) string {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return mediaType
}

func (r *relay) sendHeader() {
	header := r.out.Header()
	maps.Copy(header, r.header)
	header.Del("Content-Length")
	header.Del("ETag")
	header.Set("Cache-Control", "no-store, no-transform")
	header.Set(wire.ReceiptHeader, r.grounds.Receipt)
	if id := header.Get(sessionHeader); id != "" {
		header.Set(sessionHeader, binder(r.grounds.BindingKey).tie("session", id))
	}
	if r.events != nil {
		header.Set("Content-Type", eventStream)
		header.Set("X-Accel-Buffering", "no")
	}
}

func (r *relay) Write(chunk []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.begin(http.StatusOK); {
	case r.ended:
		return 0, errRelayEnded
	case r.events == nil && r.whole.Len()+len(chunk) <= maxAnswerMessage:
		return r.whole.Write(chunk)
	case r.events == nil || r.events.held+len(chunk) > maxAnswerMessage:
		r.fail(errTooLong)
		return 0, errRelayEnded
	}
	for _, e := range r.events.feed(chunk) {
		var err error
		if len(bytes.TrimSpace(e.data)) > 0 {
			if e.data, err = r.pass(e.data); err != nil {
				r.fail(err)
				return 0, errRelayEnded
			}
		}
		if _, err := r.out.Write(e.encode()); err != nil {
			return 0, err
		}
	}
	r.flush()
	return len(chunk), nil
}

func (r *relay) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begin(http.StatusOK); r.events != nil && !r.ended {
		r.flush()
	}
}

func (r *relay) flush() { _ = http.NewResponseController(r.out).Flush() } // The next write fails if this does.

// finish is called once the server has said all that it will.
func (r *relay) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begin(http.StatusOK)
	body, isJSON := r.whole.Bytes(), mediaTypeOf(r.header) == "application/json"
	var err error
	switch {
	case r.ended:
		return
	case r.events != nil && r.result == nil && r.msg.id() != nil && r.msg.method != wire.Listen && !r.canResume():
		err = errBrokenOff
	case r.events != nil:
	case isJSON && len(body) > 0:
		body, err = r.pass(body)
	case r.status == http.StatusOK && r.msg.id() != nil:
		err = errUnreadable
	case r.status < http.StatusBadRequest: // It acknowledges, and has nothing to say.
		body = nil
	default:
		r.header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	if err != nil {
		r.fail(err)
		return
	}
	if r.ended = true; r.events != nil {
		return
	}
	if r.result == nil && r.status >= http.StatusBadRequest {
		r.result = &wire.Result{Status: wire.Failed, ErrorType: "http_" + strconv.Itoa(r.status)}
	}
	r.sendHeader()
	r.out.WriteHeader(r.status)
	_, _ = r.out.Write(body) // Fails only when the client has gone.
}

// canResume reports whether the client can fetch the rest of a session's stream, which a server may close at any time.
func (r *relay) canResume() bool { return r.events.hasID && !r.msg.isStateless() }

// An answerError is a fault of the server's answer, as the caller is told it.
type answerError string

func (e answerError) Error() string { return string(e) }

const (
	errUnreadable answerError = "The server's answer is not MCP that can be read in only one way, so it was withheld."
	errTooLong    answerError = "The server's answer has a message of more than 32 MiB, so it was withheld."
	errBrokenOff  answerError = "The server's answer broke off before its result."
)

func (r *relay) fail(err error) {
	text, status := "No decision could be had from the authorization server. Try again.", http.StatusServiceUnavailable
	if fault, ok := errors.AsType[answerError](err); ok {
		text, status = fault.Error(), http.StatusBadGateway
	} else {
		r.undecided(err)
	}
	if r.msg.method == wire.CallTool {
		text, status = text+" The call may or may not have had its effect. "+r.grounds.Recovery, http.StatusOK
	}
	r.endLocked(wire.Result{Status: wire.Interrupted, ErrorType: "bad_answer"}, status, r.msg.toolError(text, nil))
}

// end gives the caller a last message in the server's place, and reports whether the request still lacked its response.
func (r *relay) end(result wire.Result, status int, last jsontext.Value) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.endLocked(result, status, last)
}

func (r *relay) endLocked(result wire.Result, status int, last jsontext.Value) bool {
	if r.ended {
		return false
	}
	if r.ended = true; r.result != nil {
		return false
	}
	switch r.result = &result; {
	case r.events == nil && last == nil:
		r.denyAs(r.out, invalidToken("the token has expired"))
	case r.events == nil:
		writeJSON(r.out, status, last)
	case r.msg.id() != nil && last != nil:
		_, _ = r.out.Write((&event{data: last, hasData: true}).encode()) // Fails only when the client has gone.
	}
	r.flush()
	return true
}

func (r *relay) hasResult() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result != nil
}

func (r *relay) outcome() wire.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.result == nil {
		return wire.Result{Status: wire.Interrupted}
	}
	return *r.result
}
