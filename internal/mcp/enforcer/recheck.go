package enforcer

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

const (
	recheckInterval = 5 * time.Second
	// maxUnconfirmed is how many rechecks in a row may go unanswered.
	maxUnconfirmed = 3

	accessEnded = "The answer was cut off, because access has ended."
	unconfirmed = "The answer was cut off, because the authorization server could not be reached to confirm access."
)

var errPastToken = errors.New("the stream's token has expired, so it carries only notifications")

// isPastToken is for a stream that a client listens on. A call may finish.
func (r *relay) isPastToken() bool {
	return r.outlasts != nil && !r.verifier.now().Before(r.caller.Expiry)
}

// tokenExpired has no status: a stream that has not begun gets a challenge.
func tokenExpired() *sendFailure {
	return &sendFailure{result: interrupted(wire.AccessEnded), farewell: "The token has expired. Listen again."}
}

// A recheck asks, again and again, whether an answer may go on.
type recheck struct {
	*relay
	// version is the decisions' credentials_version when all that the stream is about was last allowed.
	version string
	turn    int
}

// awaitEnd returns when the answer may not go on, or when that cannot be known. It returns nil when ctx ends.
func (c *recheck) awaitEnd(ctx context.Context) *sendFailure {
	outlast := sync.OnceFunc(func() { close(c.outlasts) })
	for unanswered, isPast := 0, false; unanswered < maxUnconfirmed; {
		pause := c.Limits.Recheck
		if c.outlasts != nil && !isPast {
			pause = min(pause, c.caller.Expiry.Sub(c.verifier.now()))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
		isPast = c.isPastToken()
		why, err := c.refusal(ctx, isPast)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			unanswered++
		case why != nil:
			return why
		default:
			if unanswered = 0; isPast {
				outlast()
			}
		}
	}
	return c.endedFor(wire.NoDecision, unconfirmed)
}

func (c *recheck) endedFor(cause, text string) *sendFailure {
	failure := c.cutOff(interrupted(cause), text)
	failure.farewell = text
	return failure
}

// refusal is nil if the caller's token, what it listens to, and the credential with which a backend answers all hold.
func (c *recheck) refusal(ctx context.Context, isPast bool) (*sendFailure, error) {
	ctx, cancel := context.WithTimeout(ctx, recheckInterval)
	defer cancel()
	action := wire.KeepStream
	if isPast {
		action = wire.KeepListening
	}
	verdict, err := c.decide(ctx, action)
	began, now := c.decision.Backend, verdict.Context.Backend
	switch {
	case err != nil:
		return nil, err
	case isPast && verdict.Context.Code == wire.InvalidToken:
		return tokenExpired(), nil
	case !verdict.Decision, began != nil && (now == nil || now.URL != began.URL):
		return c.endedFor(wire.AccessEnded, accessEnded), nil
	}
	upstream := c.upstreamUnder(&c.decision)
	if upstream != "" && verdict.Context.CredentialsVersion != c.version {
		if isPast { // Only an exchange could tell whether the credential stands, and that takes a live token.
			return tokenExpired(), nil
		}
		_, err := c.credentials.get(ctx, c.caller.exchangeFor(upstream, ""))
		if refusal, refused := errors.AsType[*ExchangeError](
			err,
		); refused &&
			refusal.StatusCode == http.StatusBadRequest {
			return c.endedFor(wire.AccessEnded, accessEnded), nil
		} else if err != nil {
			return nil, nil // The provider is down. The version stays, so that the next recheck asks again.
		}
	}
	c.version = verdict.Context.CredentialsVersion
	return nil, nil
}

// decide asks about one of the things that a stream listens to, each in its turn. After a change it asks about all.
func (c *recheck) decide(ctx context.Context, action string) (verdict wire.Verdict, err error) {
	q, about := c.question(action), c.msg.about
	if c.outlasts == nil || len(about) == 0 {
		return c.ask(ctx, q)
	}
	for range about {
		c.turn++
		q.Resource = &about[c.turn%len(about)]
		verdict, err = c.ask(ctx, q)
		if err != nil || !verdict.Decision || verdict.Context.CredentialsVersion == c.version {
			break
		}
	}
	return verdict, err
}

// sayFarewell ends a stream that a client listens on, as MCP has a server do that.
func (r *relay) sayFarewell(failure *sendFailure) {
	last := &sse.Event{Fields: [][]byte{[]byte(": " + failure.farewell)}}
	meta := Encode(Object{mcp.MetaKeySubscriptionID: r.msg.id()})
	if r.msg.method == wire.StreamEvents && failure.farewell == accessEnded { // Events, "Subscription Termination"
		forbidden := Object{"code": Encode(codeForbidden), "message": Encode(accessEnded)}
		params := Object{"error": Encode(forbidden), "_meta": meta}
		method := Encode("notifications/events/terminated")
		_ = sse.Message(
			Encode(Object{"jsonrpc": Encode("2.0"), "method": method, "params": Encode(params)}),
		).Write(
			r.out,
		)
	}
	if r.msg.method == wire.OpenStream { // 2025-11-25, "Listening for Messages from the Server"
		last.Fields = append(last.Fields, []byte("retry: 1000"))
	} else { // 2026-07-28, "Graceful Closure"
		last.Data, last.HasData = r.msg.response(
			"result",
			Object{"resultType": Encode("complete"), "_meta": meta},
		), true
	}
	_ = last.Write(r.out) // These fail only when the client has gone.
}
