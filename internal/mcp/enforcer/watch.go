package enforcer

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/authz/authz/internal/wire"
)

const (
	watchDelay    = 50 * time.Millisecond
	cancelTimeout = 5 * time.Second

	cancelled = "notifications/cancelled"
)

// watch ends an answer for a timeout, or because its access has ended. The function that it
// returns must be called once the server is done.
func (req *request) watch(
	ctx context.Context, hangUp context.CancelFunc, answer *relay, header http.Header,
) (done func()) {
	began, watched := time.Now(), make(chan struct{})
	// Most answers are complete before there is anything to do, and so need no goroutine.
	start := time.AfterFunc(watchDelay, func() {
		defer close(watched)
		defer hangUp()
		req.cancelInSession(req.awaitCutOff(ctx, began, answer), began, answer, header)
	})
	return func() {
		hangUp()
		if start.Stop() {
			req.cancelInSession(false, began, answer, header)
		} else {
			<-watched
		}
	}
}

func (req *request) timeLimit() time.Duration {
	return time.Duration(req.decision.TimeoutMS) * time.Millisecond
}

// awaitCutOff returns when the answer is complete or has been ended. It reports whether a request was stopped.
func (req *request) awaitCutOff(ctx context.Context, began time.Time, answer *relay) (stopped bool) {
	var timeout <-chan time.Time
	limit := req.timeLimit()
	if limit > 0 {
		timeout = time.After(limit - time.Since(began))
	}
	ended := make(chan *sendFailure, 1)
	go func() { ended <- (&recheck{relay: answer, version: req.decision.CredentialsVersion}).awaitEnd(ctx) }()
	select {
	case <-timeout:
		text := fmt.Sprintf("%s gave no result within %s.", serverName(&req.decision), limit)
		return answer.end(req.cutOff(wire.Result{Status: wire.TimedOut}, text))
	case failure := <-ended:
		return failure != nil && answer.end(failure)
	}
}

// cancelInSession cancels a request that was stopped, or will do so at its timeout if only its stream is gone.
func (req *request) cancelInSession(stopped bool, began time.Time, answer *relay, header http.Header) {
	switch limit := req.timeLimit(); {
	case req.msg.id() == nil || header.Get(sessionHeader) == "" || req.sendState.prevent():
	case stopped:
		req.cancellation().sendInSession(header)
	case limit > 0 && answer.mayRunOn():
		later := req.cancellation()
		time.AfterFunc(limit-time.Since(began), func() { later.sendInSession(header) })
	}
}

// cancellation is the message that cancels this one. It does not keep the call's arguments in memory.
func (req *request) cancellation() *request {
	params := Object{"requestId": req.msg.id()}
	notice := Object{"jsonrpc": Encode("2.0"), "method": Encode(cancelled), "params": Encode(params)}
	return &request{
		Enforcer: req.Enforcer, next: req.next, forwarding: req.forwarding,
		incoming: req.incoming, caller: req.caller, decision: req.decision,
		msg: &rpc{method: cancelled, envelope: notice},
	}
}

// sendInSession is needed because there a server does not take hanging up for cancelling.
func (req *request) sendInSession(header http.Header) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.incoming.Context()), cancelTimeout)
	defer cancel()
	defer func() { // This is no goroutine of net/http's, so a panic would end the process.
		if failure := recover(); failure != nil {
			req.log.ErrorContext(ctx, "the server panicked on a call's cancellation",
				"panic", failure, "stack", string(debug.Stack()))
		}
	}()
	header.Del(methodHeader)
	header.Del(nameHeader)
	header.Del(lastEventHeader)
	decision := req.decision
	// The call's own caller token may have expired. Once access has ended, there is no other.
	if verdict, err := req.ask(ctx, req.question(cancelled)); err == nil && verdict.Decision {
		decision = verdict.Context
	}
	answer, _ := req.record(ctx, header, req.msg.envelope, &decision) // Nobody waits for it.
	answer.memory.Release()
}
