package hub

import (
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// A reply is the answer to a client: one JSON body, unless something comes before the response.
// It is safe for concurrent use, and takes nothing once it is closed.
type reply struct {
	w         http.ResponseWriter
	mayStream bool

	mu                  sync.Mutex
	isStream, hasClosed bool
}

func newReply(w http.ResponseWriter, r *http.Request) *reply {
	accept := strings.Join(r.Header.Values("Accept"), ",")
	return &reply{
		w:         w,
		mayStream: accept == "" || strings.Contains(accept, sse.MediaType) || strings.Contains(accept, "*/*"),
	}
}

func (r *reply) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hasClosed = true
}

func (r *reply) setHeader(name, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value != "" && !r.isStream && !r.hasClosed {
		r.w.Header().Set(name, value)
	}
}

func (r *reply) nameReceipt(id string) { r.setHeader(wire.ReceiptHeader, id) }

// instead has the whole answer written by another, and reports whether it was still in time.
func (r *reply) instead(write func(http.ResponseWriter)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isStream {
		return false
	}
	if !r.hasClosed {
		write(r.w)
	}
	r.hasClosed = true
	return true
}

func (r *reply) status(status int) { r.instead(func(w http.ResponseWriter) { w.WriteHeader(status) }) }

// open begins a stream.
func (r *reply) open() { r.event(nil) }

// send streams a message that comes before the response.
func (r *reply) send(envelope object) { r.event(sse.Message(encode(envelope))) }

func (r *reply) comment(text string) { r.event(&sse.Event{Fields: [][]byte{[]byte(": " + text)}}) }

func (r *reply) event(e *sse.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasClosed || !r.mayStream {
		return
	}
	if !r.isStream {
		r.isStream = true
		r.w.Header().Set("Content-Type", sse.MediaType)
		r.w.Header().Set("Cache-Control", "no-store")
		r.w.Header().Set("X-Accel-Buffering", "no")
		r.w.WriteHeader(http.StatusOK)
	}
	// These fail only when the client has gone, which ends the request's context.
	if e != nil {
		_ = e.Write(r.w)
	}
	_ = http.NewResponseController(r.w).Flush()
}

func (r *reply) finish(status int, response jsontext.Value) {
	asJSON := func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(response)))
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_, _ = w.Write(response) //nolint:gosec // It is JSON. This fails only when the client has gone.
	}
	if !r.instead(asJSON) {
		r.event(sse.Message(response))
		r.close()
	}
}
