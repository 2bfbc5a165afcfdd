package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/wire"
)

const (
	handshakeTime, hangUpTime = 50 * time.Second, 5 * time.Second
	maxResumptions            = 100
	resumePause               = 500 * time.Millisecond
)

// A link is what a handshake with a server agreed on. A caller has one for each server that it has used.
type link struct {
	Version string `json:"version"`
	// Session is empty for a server that keeps none. The enforcer has tied it to the caller.
	Session string `json:"session,omitzero"`
}

func (l *link) isStateless() bool { return l.Version == statelessVersion }

// A linkSlot has room for the one request that may shake hands, or read the link.
type linkSlot struct {
	turn chan struct{}
	link *link
}

func (w *way) linkKey() string {
	return w.key(
		"link",
		w.server.Name,
		w.server.Address(),
		w.scope,
		w.client.Version,
		string(encode(w.client.Capabilities)),
	)
}

// linked returns the caller's link, and makes one if there is none but lost, which may be nil.
func (w *way) linked(ctx context.Context, lost *link) (_ *link, err error) {
	key := w.linkKey()
	slot := w.links.GetOrMake(key, func() *linkSlot { return &linkSlot{turn: make(chan struct{}, 1)} })
	select {
	case slot.turn <- struct{}{}:
		defer func() { <-slot.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	isUsable := func(l *link) bool { return l != nil && (lost == nil || *l != *lost) }
	if isUsable(slot.link) {
		return slot.link, nil
	}
	slot.link = nil
	stored, err := w.state.linkAt(ctx, w.tenant, key)
	if err == nil && stored != nil && !isUsable(stored) {
		stored, err = nil, w.state.drop(ctx, w.tenant, key)
	}
	if err == nil && stored == nil {
		stored, err = w.newLink(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	slot.link = stored
	return stored, nil
}

// newLink keeps a session where other replicas find it. Of those that race, all go on with the first.
func (w *way) newLink(ctx context.Context, key string) (*link, error) {
	made, err := w.shakeHands(ctx)
	if err != nil || made.Session == "" || w.scope != "" {
		return made, err
	}
	if err := w.state.keep(ctx, w.tenant, key, w.key(), note{Server: w.server.Name, Link: made}); err != nil {
		return nil, err
	}
	first, err := w.state.linkAt(ctx, w.tenant, key)
	if first != nil && *first != *made {
		w.hangUp(ctx, made)
	}
	return cmp.Or(first, made), cmp.Or(err, w.wakeStream(ctx))
}

// shakeHands tries the client's own generation first, since nothing is then translated.
func (w *way) shakeHands(ctx context.Context) (*link, error) {
	timely, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	first, second := w.initialize, w.discover
	if w.IsStateless {
		first, second = second, first
	}
	made, err := first(timely)
	if failure, ok := errors.AsType[*serverError](err); ok && failure.status != 0 && timely.Err() == nil {
		var other error
		if made, other = second(timely); other == nil || w.IsStateless {
			err = other
		}
	}
	if err != nil && ctx.Err() == nil && timely.Err() != nil {
		return nil, w.failed(0, "did not answer within 50 seconds")
	}
	return made, err
}

func (w *way) discover(ctx context.Context) (*link, error) {
	made := &link{Version: statelessVersion}
	result, _, err := w.greet(ctx, made, wire.Discover, object{})
	if err == nil && !slices.Contains(decode[[]string](result["supportedVersions"]), statelessVersion) {
		err = w.failed(http.StatusOK, "speaks no version of MCP that authz does")
	}
	return made, err
}

func (w *way) initialize(ctx context.Context) (*link, error) {
	capabilities := copyOf(w.client.Capabilities)
	delete(capabilities, "extensions")
	result, header, err := w.greet(ctx, new(link), wire.Initialize, object{
		"protocolVersion": encode(min(w.client.Version, sessionVersion)),
		"capabilities":    encode(capabilities),
		"clientInfo":      encode(w.client.Info),
	})
	if err != nil {
		return nil, err
	}
	made := &link{Version: result.Text("protocolVersion"), Session: header.Get(sessionHeader)}
	if !slices.Contains(sessionVersions, made.Version) {
		return nil, w.failed(http.StatusOK, "speaks no version of MCP that authz does")
	}
	return made, w.tell(ctx, made, message(nil, initialized, nil))
}

func (w *way) greet(ctx context.Context, l *link, method string, params object) (object, http.Header, error) {
	got, err := w.request(ctx, l, newID(), method, params, nil)
	if err != nil {
		return nil, nil, err
	}
	if refusal := refusalIn(got.response); refusal != nil {
		return nil, nil, refusal
	}
	result := got.response.Within("result")
	switch said := got.response.Within("error").Text("message"); {
	case result == nil && w.server.IsServed() && got.status >= http.StatusInternalServerError && said != "":
		return nil, nil, &serverError{
			text:   said,
			status: got.status,
		} // The enforcer has named the server and the cause.
	case result == nil:
		return nil, nil, w.failed(got.status, "did not complete a handshake")
	case got.header.Get(wire.ReceiptHeader) == "": // No call may go where nothing would decide it.
		return nil, nil, w.failed(
			0,
			"does not ask authz for decisions, so it is not at the one address. Use "+w.server.URL,
		)
	default:
		return result, got.header, nil
	}
}

func newID() jsontext.Value { return encode("authz-" + rand.Text()) }

func (l *link) header() http.Header {
	header := http.Header{}
	if l.Version != "" {
		header.Set(versionHeader, l.Version)
	}
	if l.Session != "" {
		header.Set(sessionHeader, l.Session)
	}
	return header
}

// tell sends a notification or a response.
func (w *way) tell(ctx context.Context, l *link, envelope object) error {
	got := newAnswer(nil, nil)
	if err := w.send(ctx, http.MethodPost, l.header(), encode(envelope), got); err != nil || got.response == nil {
		return err
	}
	return cmp.Or(refusalIn(got.response), error(w.failed(got.status, "did not take the message")))
}

// hangUp ends a session, if the server answers in time.
func (w *way) hangUp(ctx context.Context, l *link) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hangUpTime)
	defer cancel()
	w.links.Forget(w.linkKey())
	if l.Session != "" {
		_ = w.send(ctx, http.MethodDelete, l.header(), nil, newAnswer(nil, nil))
	}
}
