package serving

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/authz/authz/internal/wire"
)

// stallTimeout bounds one write. A bound on the whole answer would cut streams.
const stallTimeout = time.Minute

// Streams runs MCP requests, whose answers may take any time.
type Streams struct {
	// answering is held for reading by each request, since a server's Close waits for none.
	answering sync.RWMutex
}

// Serve runs one request. If it would never end, it ends with stopping.
func (s *Streams) Serve(stopping context.Context, handler http.Handler, w http.ResponseWriter, r *http.Request) {
	s.answering.RLock()
	defer s.answering.RUnlock()
	paced := &pacedWriter{ResponseWriter: w, controller: http.NewResponseController(w)}
	paced.rest()
	defer paced.hurry() // The server has the answer's end still to write.
	ServeUntil(stopping, handler, paced, r)
}

// ServeUntil runs one request, and ends it with stopping only if it would never end.
func ServeUntil(stopping context.Context, handler http.Handler, w http.ResponseWriter, r *http.Request) {
	if isEndless(r) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(stopping, cancel)()
		r = r.WithContext(ctx)
	}
	handler.ServeHTTP(w, r)
}

// Wait returns when no request is under way.
func (s *Streams) Wait() {
	s.answering.Lock()
	defer s.answering.Unlock()
}

// isEndless can go by the header, since an enforcer refuses one that disagrees with the body.
func isEndless(r *http.Request) bool {
	return r.Method == http.MethodGet || wire.Listens(r.Header.Get("Mcp-Method"))
}

// A pacedWriter gives up on a client that has stopped reading. It has a deadline only while it writes,
// since HTTP/2 ends even a silent stream at that.
type pacedWriter struct {
	http.ResponseWriter
	controller *http.ResponseController
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) Write(chunk []byte) (int, error) {
	w.hurry()
	defer w.rest()
	return w.ResponseWriter.Write(chunk)
}

// FlushError is what http.ResponseController calls.
func (w *pacedWriter) FlushError() error {
	w.hurry()
	defer w.rest()
	return w.controller.Flush()
}

// If these fail, so does the write.
func (w *pacedWriter) hurry() { _ = w.controller.SetWriteDeadline(time.Now().Add(stallTimeout)) }
func (w *pacedWriter) rest()  { _ = w.controller.SetWriteDeadline(time.Time{}) }
