package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

const maxPongs = 4

var errCancelled = errors.New("the client has cancelled the request")

// statelessKeys are those of _meta that a session has no use for.
var statelessKeys = []string{
	mcp.MetaKeyProtocolVersion,
	mcp.MetaKeyClientCapabilities,
	mcp.MetaKeyClientInfo,
	"io.modelcontextprotocol/logLevel",
}

// ask has the server answer a request. hear gets the link, and each message that comes before the response.
// If the server has lost the session, and so has not taken the request, another is begun.
func (w *way) ask(ctx context.Context, method string, params object, hear func(*link, object)) (*answer, error) {
	var lost *link
	for {
		l, err := w.linked(ctx, lost)
		if err != nil {
			return nil, err
		}
		id := newID()
		got, err := w.request(ctx, l, id, method, params, func(envelope object) { w.hearFrom(ctx, l, envelope, hear) })
		if ctx.Err() != nil {
			w.cancelAt(ctx, l, id)
			return nil, context.Cause(ctx)
		}
		if lost != nil || !w.hasLost(ctx, l, got) {
			return got, err
		}
		lost = l
	}
}

// hasLost reports whether the server no longer knows the link. One that has run a call can fail with the same
// status, so only a plain 404 is believed unless a ping fails likewise.
func (w *way) hasLost(ctx context.Context, l *link, got *answer) bool {
	if isLost := l.isLostBy(got); !isLost || l.isStateless() {
		return isLost
	}
	isAboutRequest := bytes.Equal(got.response["id"], got.id) && got.code() != codeInvalidRequest
	if got.status == http.StatusNotFound && !isAboutRequest {
		return true
	}
	pong, _ := w.request(ctx, l, newID(), ping, nil, nil) // Its answer tells how it failed.
	return l.isLostBy(pong)
}

// isLostBy reports whether an answer says that the server no longer knows the link. Many say that with a 400.
func (l *link) isLostBy(got *answer) bool {
	code := got.code()
	if l.isStateless() {
		return got.status == http.StatusBadRequest && code == codeUnsupportedVersion
	}
	isOurs := code == codeHeaderMismatch || code == codeInvalidParams
	return l.Session != "" && (got.status == http.StatusNotFound || got.status == http.StatusBadRequest && !isOurs)
}

// hearFrom answers a server's ping itself, unless it floods us with them.
func (w *way) hearFrom(ctx context.Context, l *link, envelope object, hear func(*link, object)) {
	switch {
	case envelope.Text("method") == ping && envelope["id"] != nil:
		if w.pongs.Add(1) > maxPongs {
			w.pongs.Add(-1)
			return
		}
		pong := object{"jsonrpc": encode("2.0"), "id": envelope["id"].Clone(), "result": encode(object{})}
		w.held.Go(func() {
			defer w.pongs.Add(-1)
			_ = w.tell(ctx, l, pong) // A server that gets none ends the session, which is noticed.
		})
	case hear != nil:
		hear(l, envelope)
	}
}

// cancelAt is needed because in a session a server does not take hanging up for cancelling.
func (w *way) cancelAt(ctx context.Context, l *link, id jsontext.Value) {
	if l.Session == "" || !w.IsStateless && errors.Is(context.Cause(ctx), context.Canceled) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hangUpTime)
	defer cancel()
	_ = w.tell(ctx, l, message(nil, cancelled, object{"requestId": id})) // Nobody is left to be told.
}

// request sends one in the link's generation. It always returns an answer, which has a response unless it fails.
func (w *way) request(
	ctx context.Context, l *link, id jsontext.Value, method string, params object, hear func(object),
) (*answer, error) {
	header := l.header()
	params = w.paramsFor(l, params)
	if l.isStateless() {
		w.setRouting(header, method, params)
	}
	got := newAnswer(id, hear)
	err := w.send(ctx, http.MethodPost, header, encode(message(id, method, params)), got)
	// 2025-11-25 lets a server close its stream early, and have the rest fetched.
	for tries := 0; err == nil && got.response == nil && got.lastEvent != "" && tries < maxResumptions; tries++ {
		select {
		case <-time.After(resumePause):
		case <-ctx.Done():
			return got, ctx.Err()
		}
		rest := newAnswer(id, hear)
		header = l.header()
		header.Set("Last-Event-Id", got.lastEvent)
		err = w.send(ctx, http.MethodGet, header, nil, rest)
		got.response, got.lastEvent = rest.response, cmp.Or(rest.lastEvent, got.lastEvent)
	}
	if err == nil && got.response == nil {
		err = w.failed(got.status, "ended its answer with no result. The request may or may not have had its effect")
	}
	return got, err
}

func (w *way) paramsFor(l *link, params object) object {
	params = copyOf(params)
	meta := copyOf(params.Within("_meta"))
	for _, key := range statelessKeys {
		delete(meta, key)
	}
	if l.isStateless() {
		meta[mcp.MetaKeyProtocolVersion] = encode(statelessVersion)
		meta[mcp.MetaKeyClientCapabilities] = encode(w.client.Capabilities)
		meta[mcp.MetaKeyClientInfo] = encode(w.client.Info)
	}
	if l.isStateless() || w.IsStateless { // Only a client with a session asks for a task so.
		delete(params, "task")
	}
	setMeta(params, meta)
	w.unnameTask(params)
	return params
}

func (w *way) setRouting(header http.Header, method string, params object) {
	header.Set("Mcp-Method", method)
	switch {
	case method == wire.ReadResource:
		header.Set("Mcp-Name", wire.EncodeHeader(params.Text("uri")))
	case wire.IsCall(method):
		header.Set("Mcp-Name", wire.EncodeHeader(params.Text("name")))
		maps.Copy(header, w.mirrors)
	case strings.HasPrefix(method, "tasks/"):
		header.Set("Mcp-Name", wire.EncodeHeader(params.Text("taskId")))
	}
}
