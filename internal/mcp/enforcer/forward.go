package enforcer

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/authz/authz/internal/wire"
)

const unknownSession = "This caller has no such session or stream. Begin a new one."

// forward passes on a message that is allowed, and reports how it ended.
func (req *request) forward(w http.ResponseWriter) {
	if req.caller.traceparent == "" {
		req.caller.traceparent = traceparentFor(req.decision.TraceID)
	}
	ctx, cancel := context.WithCancel(req.incoming.Context())
	defer cancel()
	req.sendState = new(sendState)
	answer := newRelay(ctx, cancel, req, w)
	defer answer.close()

	header := req.incoming.Header.Clone()
	if failure := answer.openHandles(header); failure != nil {
		answer.end(failure)
		return
	}
	defer req.watch(ctx, cancel, answer, header.Clone())()
	if failure := req.send(ctx, answer, header, req.msg.body, &req.decision); failure != nil {
		answer.end(failure)
	} else {
		answer.finish()
	}
}

// openHandles gives the server its own IDs again, and fails if one is not this caller's.
func (r *relay) openHandles(header http.Header) *sendFailure {
	req, handles := r.request, binder(r.decision.BindingKey)
	resumes, isOwnStream := handles.openLastEvent(header)
	if req.msg.method == wire.OpenStream {
		r.resumes = resumes
	}
	if !handles.openSession(header) || !isOwnStream {
		body := req.msg.failure(codeInvalidRequest, unknownSession, nil)
		return &sendFailure{result: notSent("session_unknown"), status: http.StatusNotFound, body: body}
	}
	if header.Get(sessionHeader) == "" && !handles.openResponse(req.msg) {
		body := req.msg.failure(codeInvalidRequest, "This caller was sent no request with this id.", nil)
		return &sendFailure{result: notSent("handle_unknown"), status: http.StatusBadRequest, body: body}
	}
	if !handles.openTasks(req.msg, header) || !req.round.restore(req.msg, handles) {
		const text = "This caller was given no such task or requestState."
		body := req.msg.failure(codeInvalidParams, text, nil)
		return &sendFailure{result: notSent("handle_unknown"), status: http.StatusOK, body: body}
	}
	return nil
}

// report is called once for each message that was allowed. A call that may have spent an approval
// and did not run is reported at once, so that a caller who tries again finds the approval back.
func (req *request) report(result wire.Result, began time.Time) {
	if !req.decision.Reports {
		return
	}
	result.DurationMS = time.Since(began).Milliseconds()
	result.Upstreams = req.caller.sent.upstreamURLs()
	outcome := wire.Outcome{Receipt: req.decision.Receipt, Result: result}
	if result.DidNotRun() && req.decision.Continuation != "" {
		req.reports.addNow(req.incoming.Context(), outcome)
	} else {
		req.reports.add(outcome)
	}
}

// traceparentFor joins what follows to the trace that a decision began.
func traceparentFor(traceID string) string {
	var span [8]byte
	_, _ = rand.Read(span[:]) // It never fails.
	if value := fmt.Sprintf("00-%s-%x-00", traceID, span); wire.IsTraceparent(value) {
		return value
	}
	return ""
}
