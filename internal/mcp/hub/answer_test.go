package hub

import (
	"errors"
	"testing"

	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/test/assert"
)

func TestAnAnswerHoldsOnlyWhatItHasRoomFor(t *testing.T) {
	t.Parallel()
	const notice, response = "data: {\"method\": \"x\"}\n\n", "data: {\"id\": 1, \"result\": {}}\n\n"
	held, errFull := 0, errors.New("no room")
	a := newAnswer(encode(1), nil)
	a.header.Set("Content-Type", sse.MediaType)
	a.hangUp = func() {}
	a.reserve = func(size int) error {
		if size > len(response) {
			return errFull
		}
		held = size
		return nil
	}
	assert.Must(a.Write([]byte(notice)))
	assert.Equal(t, "what a notice leaves held", held, 0)
	_, err := a.Write([]byte(notice + response))
	assert.ErrorIs(t, err, errFull)
	assert.Must(a.Write([]byte(response)))
	assert.Must(a.Write([]byte(notice)))
	assert.Equal(t, "what the response leaves held", held, len(response))
}
