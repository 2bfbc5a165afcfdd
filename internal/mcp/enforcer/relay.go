package enforcer

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

const (
	// maxAnswerMessage bounds one message of a server's. A stream may hold any number.
	maxAnswerMessage = 32 << 20

	// A message of more than largeMessage that gets no further for stallTimeout is given up, since others
	// wait for its memory.
	largeMessage, stallTimeout = 1 << 20, 15 * time.Second

	// linger is how long a server has to close a stream after its response, so that the connection can be used again.
	linger = time.Second
)

var errRelayEnded = errors.New("guard: the answer has been ended")

// A relay takes a server's answer to its caller, message by message. A stream's are sent as they come.
type relay struct {
	*request
	out    http.ResponseWriter
	header http.Header
	began  time.Time
	memory *budget.Lease
	// hold waits for room while the answer lasts. The call has run, so it is not refused for want of it.
	// Past the token, it also waits for the decision on that.
	hold func(bytes int64) error
	// writing is held by the one write that may wait for room. mu is not, so that the answer can be ended meanwhile.
	writing sync.Mutex
	// stalled is nil unless a large message is arriving. It is guarded by writing.
	stalled *time.Timer
	hangUp  context.CancelFunc
	// outlasts is closed once the stream has been allowed to outlast its token. It is nil unless the client listens.
	outlasts chan struct{}

	mu     sync.Mutex
	status int
	// events is nil unless the answer is a stream. Any other is gathered in whole.
	events *sse.Reader
	// hasEventID says that the client has been sent one, from which it can resume.
	hasEventID bool
	// resumes is the request whose stream this one goes on with, if its tag is not empty.
	resumes resumption
	// lingering is nil until a stream has had its response.
	lingering *time.Timer
	whole     []byte
	ended     bool
	// result is nil until the request has its response.
	result   *wire.Result
	reported bool
}

// newRelay returns one that must be closed.
func newRelay(ctx context.Context, hangUp context.CancelFunc, req *request, out http.ResponseWriter) *relay {
	r := &relay{request: req, out: out, header: http.Header{}, began: time.Now(), hangUp: hangUp}
	r.memory = answerMemory.Lease(req.caller.Subject)
	if wire.Listens(req.msg.method) {
		r.outlasts = make(chan struct{})
	}
	r.hold = func(bytes int64) error {
		if r.isPastToken() {
			select {
			case <-r.outlasts:
			case <-ctx.Done():
			}
		}
		if err := ctx.Err(); err != nil { // A handler may write late, when nothing would release the memory.
			return err
		}
		return r.memory.Await(ctx, bytes)
	}
	return r
}

func (r *relay) isInSession() bool {
	return r.incoming.Header.Get(sessionHeader) != "" || r.header.Get(sessionHeader) != ""
}

func (r *relay) Header() http.Header { return r.header }

func (r *relay) WriteHeader(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begin(status)
}

func (r *relay) begin(status int) {
	if r.status != 0 || r.ended || status < http.StatusOK {
		return
	}
	r.status = status
	if coding := r.header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		r.fail(errUnreadable)
	} else if sse.IsStream(r.header) {
		r.events = new(sse.Reader)
		r.sendHeader()
		r.out.WriteHeader(status)
	}
}

func mediaTypeOf(header http.Header) string {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return mediaType
}

func (r *relay) sendHeader() {
	header := r.out.Header()
	maps.Copy(header, r.header)
	header.Del("Content-Length")
	header.Del("ETag")
	header.Set("Cache-Control", "no-store, no-transform")
	header.Set(wire.ReceiptHeader, r.decision.Receipt)
	if id := header.Get(sessionHeader); id != "" {
		header.Set(sessionHeader, binder(r.decision.BindingKey).tie("session", id))
	}
	if r.events != nil {
		header.Set("Content-Type", sse.MediaType)
		header.Set("X-Accel-Buffering", "no")
	}
}

func (r *relay) Write(chunk []byte) (int, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.stopStallTimer()
	if err := r.hold(answerCopies * int64(min(r.gathered()+len(chunk), maxAnswerMessage))); err != nil {
		return 0, err
	}
	if err := r.take(chunk); err != nil {
		return 0, err
	}
	gathered := r.gathered()
	if gathered > largeMessage {
		r.stalled = time.AfterFunc(r.Limits.Stall, func() {
			r.end(r.badAnswer(errBrokenOff))
			r.hangUp()
		})
	}
	return len(chunk), r.hold(answerCopies * int64(gathered))
}

func (r *relay) stopStallTimer() {
	if r.stalled != nil {
		r.stalled.Stop()
		r.stalled = nil
	}
}

// gathered is the size of the message that has not ended.
func (r *relay) gathered() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.events != nil {
		return r.events.Held()
	}
	return len(r.whole)
}

func (r *relay) take(chunk []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.begin(http.StatusOK); {
	case r.ended:
		return errRelayEnded
	case r.events == nil && len(r.whole)+len(chunk) <= maxAnswerMessage:
		r.whole = append(r.whole, chunk...)
		return nil
	case r.events == nil || r.events.Held()+len(chunk) > maxAnswerMessage:
		r.fail(errTooLong)
		return errRelayEnded
	}
	for _, e := range r.events.Feed(chunk) {
		if err := r.takeEvent(&e); err != nil {
			return err
		}
	}
	r.flush()
	return nil
}

func (r *relay) takeEvent(e *sse.Event) (err error) {
	if e.IsMessage() {
		e.Data, err = r.pass(e.Data)
	} else if len(bytes.TrimSpace(e.Data)) > 0 {
		err = errWithheld
	}
	switch {
	case errors.Is(err, errPastToken) && r.canResume(): // The client comes back for it with a new token.
		r.endLocked(tokenExpired())
		r.hangUp()
		return errRelayEnded
	case errors.Is(err, errWithheld), errors.Is(err, errPastToken):
		e.Empty()
	case err != nil:
		r.fail(err)
		return errRelayEnded
	}
	if r.result != nil && r.lingering == nil {
		r.reportOnce()
		r.lingering = time.AfterFunc(linger, r.hangUp)
	}
	if wire.OfEvent.Takes(r.msg.method) { // Events have cursors of their own, and a GET would not be decided for them.
		e.Fields = slices.DeleteFunc(e.Fields, func(field []byte) bool { return bytes.HasPrefix(field, []byte("id:")) })
	}
	r.hasEventID = binder(r.decision.BindingKey).tieEvent(e, r.asked()) || r.hasEventID
	return e.Write(r.out)
}

// asked is what this stream, or one that resumes it, must know to pass on a result that is no list.
func (r *relay) asked() resumption {
	if method := r.msg.method; wire.IsCall(method) || method == wire.GetSkill || method == "tasks/result" {
		return resumption{tag: tagOf(r.msg.id()), method: method, digest: r.decision.Digest}
	}
	return r.resumes
}

func (r *relay) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begin(http.StatusOK); r.events != nil && !r.ended {
		r.flush()
	}
}

func (r *relay) flush() { _ = http.NewResponseController(r.out).Flush() } // The next write fails if this does.

// finish is called once the server has said all that it will.
func (r *relay) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status == 0 && r.incoming.Context().Err() != nil {
		return
	}
	r.begin(http.StatusOK)
	body, isJSON := r.whole, mediaTypeOf(r.header) == "application/json"
	var err error
	switch {
	case r.ended:
		return
	case r.events != nil && r.outlasts != nil && r.incoming.Context().Err() != nil: // This process may be stopping.
		r.endLocked(&sendFailure{result: interrupted(wire.CallerGone), farewell: "Listen again."})
		return
	case r.events != nil && r.result == nil && r.msg.id() != nil && r.outlasts == nil && !r.canResume():
		err = errBrokenOff
	case r.events != nil:
	case isJSON && len(body) > 0:
		if body, err = r.pass(body); errors.Is(err, errWithheld) || errors.Is(err, errPastToken) {
			err = errUnreadable
		}
		if err == nil && r.result == nil && r.status == http.StatusOK && r.msg.id() != nil && !looksLikeRPC(body) {
			err = errUnreadable
		}
	case r.status == http.StatusOK && r.msg.id() != nil:
		err = errUnreadable
	case r.status < http.StatusBadRequest: // It acknowledges, and has nothing to say.
		body = nil
	default:
		r.header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	if err != nil {
		r.fail(err)
		return
	}
	r.ended = true
	if r.events != nil {
		return
	}
	if r.result == nil && r.status >= http.StatusBadRequest {
		r.result = &wire.Result{Status: wire.Failed, ErrorType: "http_" + strconv.Itoa(r.status)}
	}
	r.reportOnce() // Before the caller has its answer, so that a Flush after that covers it.
	r.sendHeader()
	r.out.WriteHeader(r.status)
	_, _ = r.out.Write(body) // Fails only when the client has gone.
}

// canResume reports whether the client can fetch the rest of a session's stream, which a server may close at any time.
func (r *relay) canResume() bool { return r.hasEventID && !r.msg.isStateless() }

// An answerError is a fault of the server's answer. It completes a sentence that begins with the server's name.
type answerError string

func (e answerError) Error() string { return string(e) }

const (
	errUnreadable answerError = " gave an answer that is not MCP, or can be read in two ways, so it was withheld."
	errTooLong    answerError = " sent a message of more than 32 MiB, so it was withheld."
	errBrokenOff  answerError = " broke off its answer before the result."
)

func (r *relay) wording(fault error) string { return serverName(&r.decision) + fault.Error() }

func (r *relay) badAnswer(fault answerError) *sendFailure {
	return r.failed(interrupted(wire.BadAnswer), http.StatusBadGateway, r.wording(fault))
}

// changedSkill has no denial, since the server has done its part.
func (r *relay) changedSkill(fault error) *sendFailure {
	why := &refusalMeta{Reason: string(wire.ToolChanged), Receipt: r.decision.Receipt}
	return &sendFailure{
		result: wire.Result{Status: wire.Failed, ErrorType: wire.DigestMismatch},
		status: http.StatusOK,
		body:   r.msg.failure(codeRefused, r.wording(fault), why),
	}
}

// fail ends an answer that cannot be passed on. One whose caller has gone is cut short by that, and is
// no fault of the server's.
func (r *relay) fail(err error) {
	fault, isServers := errors.AsType[answerError](err)
	switch {
	case r.incoming.Context().Err() != nil:
		r.endLocked(r.failed(interrupted(wire.CallerGone), http.StatusServiceUnavailable, "The request was cancelled."))
	case errors.Is(err, errChangedSkill), errors.Is(err, errChangedFile):
		r.endLocked(r.changedSkill(err))
	case isServers:
		r.endLocked(r.badAnswer(fault))
	case errors.Is(err, errListRefused):
		r.endLocked(r.failed(interrupted(wire.AccessEnded), http.StatusServiceUnavailable, accessEnded))
	default:
		r.undecided(err)
		const text = "No decision could be had from the authorization server. Try again."
		r.endLocked(r.failed(interrupted(wire.NoDecision), http.StatusServiceUnavailable, text))
	}
}

// end gives the caller a last message in the server's place, and reports whether the request still lacked its response.
// A failure without a status is the end of the caller's token.
func (r *relay) end(failure *sendFailure) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.endLocked(failure)
}

func (r *relay) endLocked(failure *sendFailure) bool {
	if r.ended {
		return false
	}
	r.ended = true
	if r.result != nil {
		return false
	}
	r.result = &failure.result
	r.reportOnce()
	switch {
	case r.events == nil && failure.status == 0:
		r.denyAs(r.out, invalidToken("the token has expired"))
	case r.events == nil && failure.body == nil:
		r.out.WriteHeader(failure.status)
	case r.events == nil:
		if failure.session != "" {
			r.out.Header().Set(sessionHeader, binder(r.decision.BindingKey).tie("session", failure.session))
		}
		writeJSON(r.out, failure.status, failure.body)
	case r.outlasts != nil && failure.farewell != "":
		r.sayFarewell(failure)
	case r.msg.id() != nil && failure.body != nil:
		_ = sse.Message(failure.body).Write(r.out) // Fails only when the client has gone.
	}
	r.flush()
	return true
}

// mayRunOn reports whether the server may still be at work on the request.
func (r *relay) mayRunOn() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result == nil || r.result.Status == wire.Interrupted
}

// close reports how the request ended, and frees the answer's memory.
func (r *relay) close() {
	r.hangUp()
	r.writing.Lock()
	defer r.writing.Unlock()
	r.stopStallTimer()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lingering != nil {
		r.lingering.Stop()
	}
	r.ended, r.whole = true, nil
	r.memory.Release()
	r.reportOnce()
}

func (r *relay) reportOnce() {
	result := interrupted(wire.NoAnswer)
	switch {
	case r.reported:
		return
	case r.result != nil:
		result = *r.result
	case r.incoming.Context().Err() != nil:
		result = interrupted(wire.CallerGone)
	case r.events != nil && r.canResume():
		result = interrupted(wire.Resumable)
	}
	r.reported = true
	r.report(result, r.began)
}
