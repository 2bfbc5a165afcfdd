package connect

import (
	"context"
	"net/http"
	"time"

	"github.com/authz/authz/internal/client/account"
	"github.com/authz/authz/internal/platform/sse"
)

const signInPoll = 500 * time.Millisecond

func (r *relay) startListening() {
	r.sessions.listening.Do(func() { r.background(r.listen) })
}

// listen keeps a session open, with its GET stream. That is also how a stand-in gives way to the server.
func (r *relay) listen(ctx context.Context) {
	var events *stream
	for delay := defaultRetry; ctx.Err() == nil; {
		signedIn, _ := r.Account.Status(ctx) // Opening the session meets the same failure.
		began := time.Now()
		open, err := r.session(ctx)
		if err == nil {
			if events == nil || events.via != open {
				events = &stream{relay: r, via: open}
			}
			err = r.follow(ctx, events)
		}
		switch {
		case account.IsLasting(err): // Each try would only leave a refusal's receipt.
			r.awaitChange(ctx, signedIn.ID)
		case err == nil && (events.retry > 0 || time.Since(began) > defaultRetry):
			delay = defaultRetry
			pause(ctx, events.retryAfter())
		default:
			pause(ctx, delay)
			delay = min(2*delay, longestRetry)
		}
	}
}

// follow reads one connection of a session's stream. If the server has none, it waits for the session's end.
func (r *relay) follow(ctx context.Context, events *stream) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-events.via.ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	reply, err := events.get(ctx)
	if err != nil {
		return err
	}
	if reply.StatusCode == http.StatusOK && sse.IsStream(reply.Header) {
		events.wasOpen = true
		_, _ = events.read(ctx, reply) // However it ends, it is opened again.
		return nil
	}
	_ = reply.Body.Close()
	switch {
	case mayPass(reply.StatusCode):
		return unexpected(reply)
	case events.lastID != "": // It may be only the event that the server has forgotten.
		events.lastID = ""
	case reply.StatusCode == http.StatusNotFound && events.wasOpen: // Some servers answer every GET with 404.
		r.sessions.drop(events.via)
	default:
		<-ctx.Done()
	}
	return nil
}

// awaitChange returns after another sign-in, or after a request of the client's has got through.
func (r *relay) awaitChange(ctx context.Context, signedIn string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.sessions.wake:
			return
		case <-time.After(signInPoll):
		}
		if now, err := r.Account.Status(ctx); err == nil && now.ID != "" && now.ID != signedIn {
			return
		}
	}
}
