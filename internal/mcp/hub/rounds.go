package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/wire"
)

// A server of 2026-07-28 asks for input by its result, and an earlier one by a request on its stream.
// This file lets each ask a client of the other generation.

const (
	inputRequired = "input_required"
	maxRounds     = 20
	// inputTime is how long a call waits for its client's answer.
	inputTime = 10 * time.Minute

	// ownPrefix begins the ID of a request of the hub's own. No server's name is empty.
	ownPrefix  = "/"
	heldPrefix = "authz-held."
	inputKey   = "input"
)

// gatherInput asks a client with a session for what a result needs, and puts the answers in the next round's params.
func (w *way) gatherInput(ctx context.Context, result, params object) error {
	requests, responses := result.Within("inputRequests"), object{}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		response, err := w.askClient(ctx, requests.Within(key))
		if err != nil {
			return err
		}
		responses[key] = response
	}
	params["inputResponses"] = encode(responses)
	if delete(params, "requestState"); result["requestState"] != nil {
		params["requestState"] = result["requestState"]
	}
	return nil
}

func (w *way) askClient(ctx context.Context, request object) (jsontext.Value, error) {
	method, params := request.Text("method"), copyOf(request.Within("params"))
	capability, _, _ := strings.Cut(method, "/")
	if w.client.Session == "" || w.client.Capabilities[capability] == nil || !w.reply.mayStream {
		return nil, w.failed(0, "needs input that this client cannot be asked for")
	}
	if params.Text("mode") == "url" && params["elicitationId"] == nil {
		params["elicitationId"] = encode(rand.Text())
	}
	id := ownPrefix + seal(w.visit, "request", "")
	arrived, box := w.state.await(w.tenant, w.key("answer", id))
	defer box.close()
	w.reply.send(message(encode(id), method, params))
	select {
	case mail := <-arrived:
		if result := decode[object](mail)["result"]; result != nil {
			return result, nil
		}
		return nil, w.failed(0, "needs input that the client did not give")
	case <-time.After(inputTime):
		return nil, w.failed(0, "needs input, and none came within ten minutes")
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// A heldCall runs on at one replica while its client is asked, and is the requestState of the next round.
type heldCall struct {
	ID string `json:"id"`
	// Step counts the server's requests so far. Asked is the ID of the latest.
	Step  int            `json:"step"`
	Asked jsontext.Value `json:"asked,omitzero"`
}

// A step is what a held call does next: the server's request or response, or else a failure.
type step struct {
	Message object                `json:"message,omitzero"`
	Failure string                `json:"failure,omitzero"`
	Refusal *wire.DecisionContext `json:"refusal,omitzero"`
	Receipt string                `json:"receipt,omitzero"`
}

func (w *way) stepKey(call heldCall) string { return w.key("step", call.ID, strconv.Itoa(call.Step)) }

// forwardHeld is one round of a stateless client's call to a server with sessions.
func (w *way) forwardHeld(ctx context.Context, params object) error {
	kind := string(encode([]string{"held", w.server.Name, w.Method, params.Text("name"), params.Text("uri")}))
	call := heldCall{ID: rand.Text()}
	sealed, isLater := strings.CutPrefix(params.Text("requestState"), heldPrefix)
	if isLater && !unseal(w.visit, kind, sealed, &call) {
		return &rpcError{codeInvalidParams, "This caller was given no such requestState."}
	}
	arrived, box := w.state.await(w.tenant, w.stepKey(call))
	defer box.close()
	// The first round waits as long as its client does. Only that can end a call which has asked nothing yet.
	var overdue <-chan time.Time
	if isLater {
		if err := w.tellLinked(ctx, responseTo(call.Asked, params.Within("inputResponses")[inputKey])); err != nil {
			return err
		}
		overdue = time.After(inputTime)
	} else {
		w.hold(ctx, call, params)
	}
	select {
	case mail := <-arrived:
		return w.takeStep(decode[step](mail), kind, call)
	case <-overdue:
		return w.failed(0, "gave no result within ten minutes. The call may or may not have had its effect")
	case <-ctx.Done():
		return w.state.post(context.WithoutCancel(ctx), w.tenant, w.key("abandon", call.ID), nil)
	}
}

func responseTo(id, result jsontext.Value) object {
	if result == nil {
		failure := object{"code": encode(codeInternal), "message": encode("The client gave no input.")}
		return object{"jsonrpc": encode("2.0"), "id": id, "error": encode(failure)}
	}
	return object{"jsonrpc": encode("2.0"), "id": id, "result": result}
}

func (w *way) takeStep(next step, kind string, call heldCall) error {
	w.reply.nameReceipt(next.Receipt)
	switch {
	case next.Refusal != nil:
		return &refusalError{*next.Refusal}
	case next.Message == nil:
		return &serverError{text: next.Failure}
	case next.Message["method"] == nil:
		return w.respond(next.Message, next.Message.Within("result"))
	}
	call.Step++
	call.Asked = next.Message["id"]
	request := object{"method": next.Message["method"], "params": encode(copyOf(next.Message.Within("params")))}
	return w.give(object{
		"resultType":    encode(inputRequired),
		"inputRequests": encode(object{inputKey: encode(request)}),
		"requestState":  encode(heldPrefix + seal(w.visit, kind, call)),
	})
}

// hold makes the call apart from the client's request, and posts each of its steps.
func (w *way) hold(ctx context.Context, call heldCall, params object) {
	stopping, _ := ctx.Value(stoppingKey{}).(context.Context)
	posting := context.WithoutCancel(ctx)
	ctx, cancel := context.WithCancelCause(posting)
	abandoned := w.state.expect(w.tenant, w.key("abandon", call.ID), func([]byte) { cancel(errCancelled) })
	post := func(next step) {
		if err := w.state.post(posting, w.tenant, w.stepKey(call), encode(next)); err != nil {
			cancel(err)
		}
		call.Step++
	}
	// Once the client has been asked, no request keeps the call alive, so it has an end of its own.
	stopWaiting := func() bool { return false }
	bound := sync.OnceFunc(func() {
		waiting, end := context.WithTimeout(stopping, inputTime)
		stop := context.AfterFunc(waiting, func() { cancel(errCancelled) })
		stopWaiting = func() bool {
			defer end()
			return stop()
		}
	})
	release := w.countMemory()
	w.held.Go(func() {
		defer release()
		defer cancel(nil)
		defer abandoned.close()
		got, err := w.ask(ctx, w.Method, params, func(l *link, envelope object) {
			if envelope["id"] == nil {
				w.passOn(l, envelope)
			} else if bound(); call.Step < maxRounds {
				post(step{Message: envelope})
			}
		})
		stopWaiting()
		post(w.lastStep(got, err))
	})
}

func (w *way) lastStep(got *answer, err error) step {
	refusal, refused := errors.AsType[*refusalError](err)
	unanswered, isUnanswered := errors.AsType[*serverError](err)
	switch {
	case err == nil:
		return step{Message: got.response, Receipt: got.header.Get(wire.ReceiptHeader)}
	case refused:
		return step{Refusal: &refusal.why}
	case isUnanswered:
		return step{Failure: unanswered.text}
	default:
		return step{Failure: w.failed(0, "was cut off. The call may or may not have had its effect").text}
	}
}
