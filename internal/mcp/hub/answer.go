package hub

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// An answer takes what an enforcer writes, message by message.
type answer struct {
	// id is that of the request, if it was one.
	id jsontext.Value
	// hear, unless nil, gets each request and notification, and opened the start of a stream.
	hear   func(envelope object)
	opened func()
	hangUp func()
	// reserve, unless nil, waits until so many bytes may be held.
	reserve func(size int) error

	header   http.Header
	status   int
	events   sse.Reader
	body     []byte
	response object
	// lastEvent is the ID after which the stream can be resumed, or empty.
	lastEvent string
}

func newAnswer(id jsontext.Value, hear func(object)) *answer {
	return &answer{id: id, hear: hear, header: http.Header{}}
}

func (a *answer) Header() http.Header { return a.header }
func (a *answer) Flush()              {}

func (a *answer) WriteHeader(status int) {
	if a.status == 0 && status == http.StatusOK && a.opened != nil {
		a.opened()
	}
	a.status = cmp.Or(a.status, status)
}

func (a *answer) Write(chunk []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	if a.response != nil {
		return len(chunk), nil
	}
	if err := a.hold(len(a.body) + a.events.Held() + len(chunk)); err != nil {
		return 0, err
	}
	if !sse.IsStream(a.header) {
		a.body = append(a.body, chunk...)
		return len(chunk), nil
	}
	for _, e := range a.events.Feed(chunk) {
		for _, field := range e.Fields {
			if id, ok := bytes.CutPrefix(field, []byte("id:")); ok {
				a.lastEvent = string(bytes.TrimSpace(id))
			}
		}
		if e.IsMessage() && a.response == nil {
			a.take(e.Data)
		}
	}
	if a.response != nil { // The server may leave its stream open.
		a.hangUp()
		return len(chunk), nil
	}
	return len(chunk), a.hold(a.events.Held())
}

func (a *answer) hold(size int) error {
	if size > maxMessage {
		return errTooLong
	} else if a.reserve == nil {
		return nil
	}
	return a.reserve(size)
}

func (a *answer) finish() {
	if len(a.body) > 0 {
		a.take(a.body)
	}
}

// take knows a response by its ID, which is plain text of ours. An error about the whole request may have none.
func (a *answer) take(text []byte) {
	envelope, _ := enforcer.ReadObject(text)
	switch id := envelope["id"]; {
	case envelope["method"] != nil:
		if a.hear != nil {
			a.hear(envelope)
		}
	case envelope["error"].Kind() == '{' && (id == nil || id.Kind() == 'n'), a.id != nil && bytes.Equal(id, a.id):
		a.response = envelope
	}
}

// code is that of the response's error, or zero.
func (a *answer) code() int { return decode[int](a.response.Within("error")["code"]) }

// refusal is an OAuth error in the body, if it is one.
func (a *answer) refusal() wire.ErrorResponse { return decode[wire.ErrorResponse](a.body) }
