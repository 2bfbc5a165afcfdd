package enforcer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/wire"
)

// approvalKey is our request's place among a result's inputRequests.
const approvalKey = "authz/approval"

// A request is one MCP message on its way past the decision point.
type request struct {
	*Enforcer
	next http.Handler
	// forwarding is nil unless next is a proxy.
	forwarding *wire.EvaluationContext

	incoming *http.Request
	caller   *Caller
	msg      *rpc
	// answers say, for each of our own input requests that the client has answered, whether its person agreed.
	answers  map[string]bool
	round    *roundState
	decision wire.DecisionContext
	// sendState is nil until the message is forwarded.
	sendState *sendState
	// proof is nil once a decision has spent it.
	proof *wire.Proof
}

// serve decides the message, and passes it on if it may go.
func (req *request) serve(w http.ResponseWriter) { req.receive(w, requestMemory, req.enforce) }

// receive reads the message, and calls next unless that has been refused.
func (req *request) receive(w http.ResponseWriter, room *budget.Budget, next func(http.ResponseWriter, *budget.Lease)) {
	if denied := req.open.enter(req.caller.Subject, req.Limits.Open); denied != nil {
		req.denyAs(w, denied)
		return
	}
	defer req.open.leave(req.caller.Subject)
	memory := room.Lease(req.caller.Subject)
	defer memory.Release()
	var denied *denial
	if req.msg, denied = readRPC(w, req.incoming, memory); denied != nil {
		req.denyAs(w, denied)
		return
	}
	if header := req.msg.mismatchIn(req.incoming.Header); header != "" {
		text := "The " + header + " header is missing, or does not agree with the body."
		writeJSON(w, http.StatusBadRequest, req.msg.failure(codeHeaderMismatch, text, nil))
		return
	}
	req.caller.traceparent = wire.TraceparentIn(
		req.msg.params.Within("_meta").Text(wire.Traceparent),
		req.incoming.Header,
	)
	wire.TellTrace(req.incoming.Context(), req.caller.traceparent)
	next(w, memory)
}

func (req *request) enforce(w http.ResponseWriter, memory *budget.Lease) {
	req.round = roundOf(req.msg)
	req.takeOwnAnswers()
	req.proof = req.caller.proof

	verdict, err := req.decide()
	if receipt := verdict.Context.Receipt; receipt != "" {
		w.Header().Set(wire.ReceiptHeader, receipt)
	}
	lookup, isLookup := errors.AsType[*lookupError](err)
	switch {
	case isLookup:
		lookup.answer(w)
	case err != nil:
		req.denyAs(w, req.undecided(err))
	case !verdict.Decision:
		req.refuse(w, verdict.Context)
	case req.msg.method == rootsChanged && !verdict.Context.Roots:
		w.WriteHeader(http.StatusAccepted)
	default:
		req.decision = verdict.Context
		if !req.decision.Roots {
			req.msg.withholdRoots()
		}
		if !req.msg.isRewritten {
			_ = memory.Hold(req.incoming.Context(), int64(len(req.msg.body))) // Shrinking never fails.
		}
		req.forward(w)
	}
}

func (req *request) denyAs(w http.ResponseWriter, d *denial) {
	req.deny(w, req.incoming, d.under(req.schemeFor(req.incoming)))
}

func (req *request) undecided(err error) *denial {
	if req.incoming.Context().Err() == nil {
		req.log.WarnContext(req.incoming.Context(), "guard got no decision, and refused a request", "error", err)
	}
	return unavailable("no decision could be had from the authorization server; try again")
}

// takeOwnAnswers removes the responses to our requests, which a server could take for those to its own.
func (req *request) takeOwnAnswers() {
	responses := req.msg.params.Within("inputResponses")
	req.answers = map[string]bool{}
	for key := range responses {
		if key == approvalKey || req.forwarding != nil && strings.HasPrefix(key, inputKeyPrefix) {
			req.answers[key] = responses.Within(key).Text("action") == "accept"
			delete(responses, key)
		}
	}
	if len(req.answers) == 0 {
		return
	}
	req.msg.params["inputResponses"] = Encode(responses)
	if len(responses) == 0 {
		delete(req.msg.params, "inputResponses")
	}
	req.msg.rewrite()
}

// question asks about the server itself, until it is given another Resource.
func (req *request) question(method string) *wire.Evaluation {
	q := &wire.Evaluation{
		Subject: &wire.Subject{Type: "identity", ID: req.caller.Subject}, Action: &wire.Action{Name: method},
		Resource: &wire.Resource{Type: wire.OfServer, ID: req.verifier.audience}, Context: req.forwarding,
	}
	q.Subject.Properties.Token = req.caller.token.raw.reveal()
	if extension := wire.ExtensionOf(method); extension != "" {
		q.Context = new(*cmp.Or(req.forwarding, new(wire.EvaluationContext)))
		q.Context.Extensions = []string{extension}
	}
	return q
}

// ask has the request's first decision spend its proof (RFC 9449 §11.1).
func (req *request) ask(ctx context.Context, q *wire.Evaluation) (wire.Verdict, error) {
	q.Subject.Properties.Proof = req.proof
	req.proof = nil
	if wire.IsCall(q.Action.Name) {
		if err := cmp.Or(ctx.Err(), req.reports.awaitRoom(ctx, req.Limits.Unreported)); err != nil {
			return wire.Verdict{}, err
		}
		ctx = context.WithoutCancel(ctx) // A call that is allowed needs its outcome, even if the caller has gone.
	}
	verdict, err := req.decider.evaluate(ctx, req.caller.traceparent, q)
	if err == nil && verdict.Decision {
		req.caller.sent.setVersion(verdict.Context.CredentialsVersion)
	}
	return verdict, err
}

// decide returns the first refusal, or the last permission.
func (req *request) decide() (verdict wire.Verdict, err error) {
	q := req.question(req.msg.method)
	if req.msg.method == wire.CallTool {
		q.Action.Properties.Arguments = json.RawMessage(req.msg.params["arguments"])
		q.Resource = &req.msg.about[0]
		q.Action.Properties.Headers = paramsIn(req.incoming.Header)
		if req.round != nil {
			q.Action.Properties.Continuation = req.round.continuation
		}
		return req.decideCall(q)
	}
	if len(req.msg.about) == 0 {
		return req.ask(req.incoming.Context(), q)
	}
	for i := range req.msg.about {
		q.Resource = &req.msg.about[i]
		if verdict, err = req.ask(req.incoming.Context(), q); err != nil || !verdict.Decision {
			break
		}
	}
	return verdict, err
}

// decideCall waits for a person who has agreed to open the link, since their client retries before they have decided.
func (req *request) decideCall(q *wire.Evaluation) (wire.Verdict, error) {
	ctx := req.incoming.Context()
	for pauses := req.Limits.Pauses; ; pauses = pauses[1:] {
		q.Resource.Properties.Definition = nil
		verdict, err := req.ask(ctx, q)
		if err == nil && verdict.Context.NeedsDefinition {
			if verdict, err = req.lookUp(q.Resource); err == nil && verdict.Decision {
				verdict, err = req.ask(ctx, q)
			}
		}
		awaitsPerson := verdict.Context.Reason == wire.ApprovalRequired && req.answers[approvalKey]
		if err != nil || !awaitsPerson || len(pauses) == 0 {
			return verdict, err
		}
		select {
		case <-time.After(pauses[0]):
		case <-ctx.Done():
			return verdict, ctx.Err()
		}
	}
}
