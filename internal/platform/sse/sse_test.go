package sse_test

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/test/assert"
)

func FuzzReader(f *testing.F) {
	f.Add([]byte("\ufeffid: 1\r\ndata: a\rdata:b\n\r\n: x\n\nother: y\n\ndata\n\n"), uint8(9))
	f.Fuzz(func(t *testing.T, stream []byte, at uint8) {
		whole, cut, pieces := new(sse.Reader).Feed(stream), min(int(at), len(stream)), new(sse.Reader)
		if split := append(pieces.Feed(stream[:cut]), pieces.Feed(stream[cut:])...); !reflect.DeepEqual(split, whole) {
			t.Errorf("%q has %v whole, and %v in pieces", stream, whole, split)
		}
		for _, e := range whole {
			var written bytes.Buffer
			if err := e.Write(&written); err != nil {
				t.Fatal(err)
			}
			if again := new(sse.Reader).Feed(written.Bytes()); len(again) != 1 || !bytes.Equal(again[0].Data, e.Data) {
				t.Errorf("%q is read again as %v", written.Bytes(), again)
			}
		}
	})
}

func TestOnlyAnObjectInAnEventOfTheUsualTypeIsAMessage(t *testing.T) {
	for stream, want := range map[string]bool{
		"data: {}":                               true,
		"event: message\ndata:  {\ndata: }":      true,
		"event: ping\nevent:message\ndata: [{}]": true,
		"event: ping\ndata: {}":                  false,
		"data: ping":                             false,
		"data: [DONE]":                           false,
		"id: 1\ndata:":                           false,
	} {
		assert.Equal(t, stream, new(sse.Reader).Feed([]byte(stream + "\n\n"))[0].IsMessage(), want)
	}
}

func TestAnAnswerIsReadUpToItsResponse(t *testing.T) {
	const response = `data: {"id":1,"result":{}}` + "\n\n"
	const before = "event: ping\ndata: {\"id\":1}\n\n" + `data: {"id":1,"method":"ping"}` + "\n\n" +
		`data: {"id":2,"result":{}}` + "\n\n"
	stream := io.MultiReader(strings.NewReader(before+response), iotest.ErrReader(io.ErrNoProgress))
	answer := &http.Response{Header: http.Header{"Content-Type": {sse.MediaType}}, Body: io.NopCloser(stream)}
	request := assert.Must(
		http.NewRequestWithContext(t.Context(), http.MethodPost, "", strings.NewReader(`{"id":1.0}`)),
	)
	read, err := sse.ReadAnswer(request, answer, 1000)
	assert.NoError(t, err)
	assert.Equal(t, "the answer", string(read), response)
}
