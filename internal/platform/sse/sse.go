// Package sse reads and writes server-sent events (HTML §9.2), as they arrive and without copying large data.
package sse

import (
	"bufio"
	"bytes"
	"io"
	"mime"
	"net/http"
)

// MediaType is that of a stream.
const MediaType = "text/event-stream"

const (
	bufferBytes = 1024
	// maxFields is for one event. Those beyond it are left out.
	maxFields = 64
)

// IsStream reports whether a header is that of a stream.
func IsStream(header http.Header) bool {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return mediaType == MediaType
}

// An Event is one of a stream. Fields are its other lines that a client would read.
type Event struct {
	Fields  [][]byte
	Data    []byte
	HasData bool
	// isOther says that its type is not "message".
	isOther bool
}

// Message is an event of the usual type.
func Message(data []byte) *Event { return &Event{Data: data, HasData: true} }

// IsMessage reports whether the event has the usual type, and data that could be JSON-RPC. Servers send others to
// keep a connection open, such as "event: ping" or "data: [DONE]".
func (e *Event) IsMessage() bool {
	data, _ := bytes.CutPrefix(bytes.TrimSpace(e.Data), []byte("[")) // A batch is one, for its reader to refuse.
	return !e.isOther && bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
}

// Empty leaves what keeps a connection open and resumable: a comment, and any id and retry.
func (e *Event) Empty() {
	kept := [][]byte{[]byte(":")}
	for _, field := range e.Fields {
		if bytes.HasPrefix(field, []byte("id:")) || bytes.HasPrefix(field, []byte("retry:")) {
			kept = append(kept, field)
		}
	}
	*e = Event{Fields: kept}
}

// Write writes it in the one form that every client reads alike.
func (e *Event) Write(w io.Writer) error {
	text := bufio.NewWriterSize(w, bufferBytes) // It keeps the first error for Flush.
	for _, field := range e.Fields {
		_, _ = text.Write(field)
		_ = text.WriteByte('\n')
	}
	if e.HasData {
		for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
			_, _ = text.WriteString("data: ")
			_, _ = text.Write(line)
			_ = text.WriteByte('\n')
		}
	}
	_ = text.WriteByte('\n')
	return text.Flush()
}

// A Reader splits a stream (HTML §9.2.6).
type Reader struct {
	line    []byte
	next    Event
	afterCR bool
	held    int
}

// Held counts the bytes of the event that has not ended.
func (r *Reader) Held() int { return r.held }

// Feed returns the events that a chunk completes.
func (r *Reader) Feed(chunk []byte) (events []Event) {
	for len(chunk) > 0 {
		if r.afterCR {
			chunk, r.afterCR = bytes.TrimPrefix(chunk, []byte("\n")), false
		}
		end := bytes.IndexAny(chunk, "\r\n")
		if end < 0 {
			r.line, r.held = append(r.line, chunk...), r.held+len(chunk)
			break
		}
		line := append(r.line, chunk[:end]...) //nolint:gocritic // It takes the buffer over.
		r.line, r.held, r.afterCR, chunk = nil, r.held+end+1, chunk[end] == '\r', chunk[end+1:]
		if len(line) > 0 {
			r.next.add(line)
			continue
		}
		if r.next.HasData || len(r.next.Fields) > 0 {
			events = append(events, r.next)
		}
		r.next, r.held = Event{}, 0
	}
	return events
}

func (e *Event) add(line []byte) {
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "data":
		if e.HasData {
			value = append(append(e.Data, '\n'), value...)
		}
		e.Data, e.HasData = value, true
	case "event":
		kind := string(bytes.TrimSpace(value))
		e.isOther = kind != "" && kind != "message"
		fallthrough
	case "", "id", "retry":
		if len(line) > 0 && len(e.Fields) < maxFields {
			e.Fields = append(e.Fields, line)
		}
	}
}
