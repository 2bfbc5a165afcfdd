package guard

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A recorder takes the answer to a request of our own.
type recorder struct {
	header http.Header
	own    *lookupError

	mu     sync.Mutex
	status int
	body   bytes.Buffer
}

func newRecorder() *recorder { return &recorder{header: http.Header{}} }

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
	if r.body.Len()+len(chunk) > maxAnswerMessage {
		return 0, errTooLong
	}
	return r.body.Write(chunk)
}

// resultOf is nil if the answer has none for a request.
func (r *recorder) resultOf(id jsontext.Value) object {
	r.mu.Lock()
	defer r.mu.Unlock()
	events := []event{{data: r.body.Bytes()}}
	if mediaTypeOf(r.header) == eventStream {
		events = new(eventReader).feed(r.body.Bytes())
	}
	for _, e := range events {
		if envelope, _ := readObject(e.data); sameID(envelope["id"], id) {
			return envelope.within("result")
		}
	}
	return nil
}
