package connect

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/authz/authz/internal/platform/sse"
)

const (
	chunkBytes    = 32 << 10
	shortestRetry = 100 * time.Millisecond
	defaultRetry  = time.Second
	longestRetry  = time.Minute
)

var errTooLarge = errors.New("the server sent a message of more than 32 MiB")

// A stream is one of the server's, over all the connections that carry it.
type stream struct {
	relay *relay
	via   *session
	// awaited is the request that it answers. It is not valid for a session's own stream.
	awaited jsonrpc.ID
	lastID  string
	retry   time.Duration
	// wasOpen says that the server has served it by GET.
	wasOpen bool
}

// read passes on messages up to the awaited response. If the connection ends first, the error is errCutOff.
func (s *stream) read(ctx context.Context, reply *http.Response) (*jsonrpc.Response, error) {
	defer reply.Body.Close()
	var events sse.Reader
	for chunk := make([]byte, chunkBytes); ; {
		n, err := reply.Body.Read(chunk)
		for _, event := range events.Feed(chunk[:n]) {
			if response := s.take(ctx, event); response != nil {
				return response, nil
			}
		}
		if events.Held() > MaxMessageBytes {
			return nil, errTooLarge
		}
		if err != nil {
			return nil, errCutOff
		}
	}
}

// take drops what is no message, and a response to any other request.
func (s *stream) take(ctx context.Context, event sse.Event) *jsonrpc.Response {
	for _, field := range event.Fields {
		name, value, _ := bytes.Cut(field, []byte(":"))
		text := string(bytes.TrimPrefix(value, []byte(" ")))
		if string(name) == "id" {
			s.lastID = text
		}
		if ms, err := strconv.ParseUint(text, 10, 32); err == nil && string(name) == "retry" {
			s.retry = min(max(time.Duration(ms)*time.Millisecond, shortestRetry), longestRetry)
		}
	}
	if !event.IsMessage() {
		return nil
	}
	message, _ := jsonrpc.DecodeMessage(event.Data)
	switch message := message.(type) {
	case *jsonrpc.Request:
		s.relay.passToClient(ctx, s.via, message)
	case *jsonrpc.Response:
		if message.ID == s.awaited && isWhole(message) {
			return message
		}
	}
	return nil
}

func (s *stream) retryAfter() time.Duration {
	if s.retry == 0 {
		return defaultRetry
	}
	return s.retry
}

// get opens the stream, or goes on after its last event (Streamable HTTP, "Resumability and Redelivery").
func (s *stream) get(ctx context.Context) (*http.Response, error) {
	header := s.via.header()
	header.Set("Accept", sse.MediaType)
	if s.lastID != "" {
		header.Set(lastEventHeader, s.lastID)
	}
	return s.relay.send(ctx, http.MethodGet, header, nil)
}

// resume fails only as errCutOff would: the request has been sent, and no failure may cause it to be sent again.
func (s *stream) resume(ctx context.Context) (*jsonrpc.Response, error) {
	reply, err := s.get(ctx)
	if err != nil {
		return nil, errCutOff
	}
	if reply.StatusCode == http.StatusOK && sse.IsStream(reply.Header) {
		return s.read(ctx, reply)
	}
	_ = reply.Body.Close()
	if !mayPass(reply.StatusCode) {
		s.lastID = ""
	}
	return nil, errCutOff
}

// mayPass reports whether a failure could be gone at the next try. 409 is for a stream that the server thinks open.
func mayPass(status int) bool {
	return status >= http.StatusInternalServerError ||
		status == http.StatusTooManyRequests ||
		status == http.StatusConflict
}

// pause is false if the context ended first.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
