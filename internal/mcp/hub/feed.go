package hub

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// feedPause lies between the tries to listen to a server that has failed.
const feedPause = time.Minute

// An interest is what is subscribed to at one server, by its own names.
type interest struct {
	URIs  []string `json:"resourceSubscriptions,omitempty"`
	Tasks []string `json:"taskIds,omitempty"`
}

func (i *interest) with(kind wire.ResourceType, own string) *interest {
	if i = cmp.Or(i, new(interest)); kind == ofTask {
		i.Tasks = append(i.Tasks, own)
	} else {
		i.URIs = append(i.URIs, own)
	}
	return i
}

// A feed listens to one server for a client's stream.
type feed struct {
	server *catalog.Server
	// scope gives it a session of its own, since a session has only one such stream.
	scope   string
	session string
	asked   interest
	// released, unless nil, is closed once the client may be told what the feed hears.
	released <-chan struct{}

	stop    func()
	granted chan interest
	// ended is closed once err and endedAt are set.
	ended   chan struct{}
	err     error
	endedAt time.Time
}

func (l *listener) start(ctx context.Context, f *feed) {
	ctx, f.stop = context.WithCancel(ctx)
	f.granted, f.ended = make(chan interest, 1), make(chan struct{})
	w := l.wayTo(f.server)
	w.scope = f.scope
	stop, ended := f.stop, f.ended
	l.running.Go(func() {
		defer close(ended)
		defer stop()
		f.err = w.run(ctx, f)
		f.endedAt = time.Now()
	})
}

// revive starts again a feed that has ended. It fails if that takes a new token, so that the client listens anew.
func (l *listener) revive(ctx context.Context, f *feed) error {
	select {
	case <-f.ended:
	default:
		return nil
	}
	failure, _ := errors.AsType[*serverError](f.err)
	switch {
	case isInvalidToken(f.err):
		return f.err
	case failure != nil && failure.status == http.StatusMethodNotAllowed: // It has no such stream.
	case f.err == nil || time.Since(f.endedAt) >= feedPause:
		l.start(ctx, f)
	}
	return nil
}

// await returns what the server has agreed to, which is nothing if it fails or is late.
func (f *feed) await(ctx context.Context) (granted interest) {
	select {
	case granted = <-f.granted:
	case <-f.ended:
	case <-ctx.Done():
	}
	return granted
}

func (f *feed) grant(granted interest) {
	select {
	case f.granted <- granted:
	default:
	}
}

// run returns when the server's stream ends.
func (w *way) run(ctx context.Context, f *feed) error {
	l, err := w.linked(ctx, nil)
	if err != nil {
		return err
	}
	hear := func(l *link, envelope object) {
		if envelope.Text("method") == acknowledged {
			f.grant(decode[interest](envelope.Within("params")["notifications"]))
			return
		}
		if f.released != nil {
			<-f.released
		}
		w.passOn(l, envelope)
	}
	if l.isStateless() {
		got, err := w.ask(ctx, wire.Listen, object{"notifications": encode(f.asked)}, hear)
		return cmp.Or(err, w.failureIn(got))
	}
	if f.scope != "" {
		defer w.hangUp(ctx, l)
	}
	var granted interest
	for _, uri := range f.asked.URIs {
		if got, err := w.ask(ctx, subscribe, object{"uri": encode(uri)}, nil); err != nil {
			return err
		} else if w.failureIn(got) == nil {
			granted.URIs = append(granted.URIs, uri)
		}
	}
	if l, err = w.linked(ctx, nil); err != nil {
		return err
	}
	got := newAnswer(nil, func(envelope object) { w.hearFrom(ctx, l, envelope, hear) })
	got.opened = func() { f.grant(granted) }
	return cmp.Or(w.send(ctx, http.MethodGet, l.header(), nil, got), w.failureIn(got))
}

// failureIn is nil unless there is an answer, and its response is an error.
func (w *way) failureIn(got *answer) error {
	if got == nil || got.response["error"] == nil {
		return nil
	}
	return cmp.Or(refusalIn(got.response), error(w.failed(got.status, "refused the subscription")))
}

// changeSubscription has the server agree, and then notes the subscription for the session's stream.
func (w *way) changeSubscription(ctx context.Context, uri string) error {
	if w.client.Session == "" {
		return &rpcError{codeInvalidRequest, "A subscription needs a session."}
	}
	l, err := w.linked(ctx, nil)
	if err != nil {
		return err
	}
	switch {
	case !l.isStateless():
		var got *answer
		got, err = w.ask(ctx, w.Method, object{"uri": encode(uri)}, nil)
		err = cmp.Or(err, w.failureIn(got))
	case w.Method == subscribe:
		err = w.trySubscription(ctx, uri)
	default:
		_, err = w.confirm(ctx)
	}
	if err != nil {
		return err
	}
	if err := w.noteSubscription(ctx, uri); err != nil {
		return err
	}
	if err := w.wakeStream(ctx); err != nil {
		return err
	}
	return w.give(object{})
}

// trySubscription listens to a stateless server just until it has agreed.
func (w *way) trySubscription(ctx context.Context, uri string) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	var isGranted bool
	got, err := w.ask(ctx, wire.Listen, object{"notifications": encode(interest{URIs: []string{uri}})},
		func(_ *link, envelope object) {
			if envelope.Text("method") == acknowledged {
				isGranted = slices.Contains(decode[interest](envelope.Within("params")["notifications"]).URIs, uri)
				cancel()
			}
		})
	if isGranted {
		return nil
	} else if ctx.Err() != nil {
		err = nil
	}
	return cmp.Or(err, w.failureIn(got), error(w.failed(0, "did not take the subscription")))
}

func (w *way) noteSubscription(ctx context.Context, uri string) error {
	const maxSubscriptions = 100
	key := w.key("subscription", w.server.Name, uri)
	if w.Method == unsubscribe {
		return w.state.drop(ctx, w.tenant, key)
	}
	notes, err := w.state.notesOf(ctx, w.tenant, w.key())
	if err != nil {
		return err
	}
	if len(slices.DeleteFunc(notes, func(kept note) bool { return kept.URI == "" })) >= maxSubscriptions {
		return &rpcError{codeInvalidParams, "A session may subscribe to at most 100 resources."}
	}
	return w.state.keep(ctx, w.tenant, key, w.key(), note{Server: w.server.Name, URI: uri})
}
