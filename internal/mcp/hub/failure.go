package hub

import (
	"context"
	"errors"
	"net/http"

	"github.com/authz/authz/internal/wire"
)

// A refusalError is a decision's.
type refusalError struct{ why wire.DecisionContext }

func (e *refusalError) Error() string { return e.why.Description }

// An rpcError is a fault of the message.
type rpcError struct {
	code int
	text string
}

func (e *rpcError) Error() string { return e.text }

// A serverError says in a sentence why a server gave no response.
type serverError struct {
	text string
	// status is that of its answer, if there was one.
	status int
}

func (e *serverError) Error() string { return e.text }

var errUnknownSession = errors.New("the session is not this caller's")

func isInvalidToken(err error) bool {
	refusal, refused := errors.AsType[*refusalError](err)
	return refused && refusal.why.Code == wire.InvalidToken
}

// fail answers with an error. Once a stream has begun, no status can be given any more.
func (v *visit) fail(ctx context.Context, err error) {
	refusal, refused := errors.AsType[*refusalError](err)
	fault, isFault := errors.AsType[*rpcError](err)
	unanswered, isUnanswered := errors.AsType[*serverError](err)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errCancelled): // MCP has no response to a request that was cancelled.
		v.reply.open()
	case errors.Is(err, errUnknownSession):
		v.reply.finish(http.StatusNotFound, v.Failure(codeInvalidRequest, "There is no such session. Begin a new one."))
	case refused:
		v.reply.nameReceipt(refusal.why.Receipt)
		if !v.reply.instead(func(w http.ResponseWriter) { v.Refuse(w, refusal.why) }) {
			v.reply.finish(http.StatusOK, v.Stopped(refusal.why.Description, &refusal.why))
		}
	case isFault:
		v.reply.finish(v.statusFor(fault.code), v.Failure(fault.code, fault.text))
	case isUnanswered && v.ID == nil:
		v.reply.finish(http.StatusBadGateway, v.Failure(codeInternal, unanswered.text))
	case isUnanswered:
		v.reply.finish(http.StatusOK, v.Stopped(unanswered.text, nil))
	case !v.reply.instead(func(w http.ResponseWriter) { v.Undecided(w, err) }):
		v.Log.WarnContext(ctx, "the one address could not finish a request", "error", err)
		v.reply.finish(http.StatusOK, v.Stopped("The request could not be finished. It may have had its effect.", nil))
	}
}

// statusFor is the status that Streamable HTTP has for an error.
func (v *visit) statusFor(code int) int {
	switch {
	case v.ID == nil, code == codeHeaderMismatch, code == codeMissingCapability, code == codeUnsupportedVersion:
		return http.StatusBadRequest
	case code == codeUnknownMethod && v.IsStateless: // In a session, a 404 says that the session is over.
		return http.StatusNotFound
	default:
		return http.StatusOK
	}
}

// refusalIn returns the refusal in an enforcer's response, or nil.
func refusalIn(response object) error {
	failure := response.Within("error")
	refusal := failure.Within("data").Within("authz/refusal")
	if refusal == nil {
		return nil
	}
	return &refusalError{wire.DecisionContext{
		Code:        wire.AccessDenied,
		Description: failure.Text("message"),
		Reason:      wire.Reason(refusal.Text("reason")),
		Receipt:     refusal.Text("receipt"),
	}}
}
