package enforcer

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/wire"
)

// admissionMemory is apart from requestMemory, since a message that holds some waits for that of the next enforcer.
var admissionMemory = budget.New(64 << 20)

// An Admission is a message at the one address whose origin, token, proof and form have been checked.
// Nothing about it has been decided, and its proof has not been spent.
type Admission struct {
	Claims *wire.Claims
	Proof  *wire.Proof
	// Method is one of ours for a response, a GET or a DELETE. ID is nil unless the message is a request.
	Method           string
	ID               jsontext.Value
	Envelope, Params Object
	// IsStateless says that the message is of 2026-07-28 or later.
	IsStateless bool
	Traceparent string

	req *request
}

// Admitting serves the enforcer's metadata, and gives next each message that it admits.
func (e *Enforcer) Admitting(next func(http.ResponseWriter, *http.Request, *Admission)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if wire.SameButForSlash(r.URL.EscapedPath(), e.metadata.path) {
			e.serveMetadata(w, r)
			return
		}
		caller, denied := e.admit(w, r)
		if denied != nil {
			e.deny(w, r, denied.under(e.schemeFor(r)))
			return
		}
		req := &request{Enforcer: e, incoming: r, caller: caller}
		req.receive(w, admissionMemory, func(w http.ResponseWriter, memory *budget.Lease) {
			_ = memory.Hold(r.Context(), 2*int64(len(req.msg.body))) // Shrinking never fails.
			next(w, r, &Admission{
				Claims:      &caller.token.claims,
				Proof:       caller.proof,
				Method:      req.msg.method,
				ID:          req.msg.id(),
				Envelope:    req.msg.envelope,
				Params:      req.msg.params,
				IsStateless: req.msg.isStateless(),
				Traceparent: caller.traceparent,
				req:         req,
			})
		})
	})
}

type admittedKey struct{}

// Vouch has an enforcer in this process take a request with the context for the admitted caller's.
func (a *Admission) Vouch(ctx context.Context) context.Context {
	return context.WithValue(ctx, admittedKey{}, a.req.caller.token)
}

// Token is for the decision point alone.
func (a *Admission) Token() string { return a.req.caller.token.raw.reveal() }

// Refuse answers as an enforcer does to a decision that refuses.
func (a *Admission) Refuse(w http.ResponseWriter, why wire.DecisionContext) { a.req.refuse(w, why) }

// Undecided answers when there is no decision.
func (a *Admission) Undecided(w http.ResponseWriter, err error) {
	a.req.denyAs(w, a.req.undecided(err))
}

// Result is a response.
func (a *Admission) Result(result Object) jsontext.Value { return a.req.msg.response("result", result) }

// Failure is a JSON-RPC error.
func (a *Admission) Failure(code int, text string) jsontext.Value {
	return a.req.msg.failure(code, text, nil)
}

// Stopped is a tool error for a tool's call, and otherwise a JSON-RPC error. why is nil unless a decision refused.
func (a *Admission) Stopped(text string, why *wire.DecisionContext) jsontext.Value {
	if why == nil {
		return a.req.msg.toolError(text, nil)
	}
	return a.req.msg.toolError(text, metaOf(*why))
}
