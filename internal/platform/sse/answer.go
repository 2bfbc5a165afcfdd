package sse

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// header is what tells JSON-RPC's messages apart.
type header struct {
	Method, ID json.RawMessage
}

// canonicalID takes 1 for 1.0. It is empty if there is none.
func (h header) canonicalID() string {
	id := jsontext.Value(h.ID)
	if id.Canonicalize() != nil {
		return ""
	}
	return string(id)
}

// ReadAnswer reads up to so many bytes of an answer. Of a stream that answers a JSON-RPC request, it returns only
// the response, as an event, and at once: a server may leave the stream open after that.
func ReadAnswer(request *http.Request, answer *http.Response, most int64) ([]byte, error) {
	body := io.LimitReader(answer.Body, most)
	if !IsStream(answer.Header) || request.GetBody == nil {
		return io.ReadAll(body)
	}
	sent, err := request.GetBody()
	if err != nil {
		return nil, err
	}
	var asked header
	if json.NewDecoder(sent).Decode(&asked) != nil {
		return io.ReadAll(body)
	} else if asked.ID == nil { // A notification has no response to wait for.
		return nil, nil
	}
	return readResponse(body, asked.canonicalID())
}

// readResponse returns all that came if the stream ends without one.
func readResponse(stream io.Reader, id string) ([]byte, error) {
	var all bytes.Buffer
	var events Reader
	for chunk := make([]byte, 32<<10); ; {
		n, err := stream.Read(chunk)
		all.Write(chunk[:n])
		for _, e := range events.Feed(chunk[:n]) {
			var got header
			if e.IsMessage() && json.Unmarshal(e.Data, &got) == nil && got.Method == nil && got.canonicalID() == id {
				all.Reset()
				err := Message(e.Data).Write(&all)
				return all.Bytes(), err
			}
		}
		if errors.Is(err, io.EOF) {
			return all.Bytes(), nil
		} else if err != nil {
			return nil, err
		}
	}
}
