package toolcall

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	maxBodyBytes = 8 << 20
	maxBatch     = 100
	maxEntries   = 10_000

	tooLarge   = "The body could not be read, or is larger than 8 MiB."
	incomplete = "An evaluation needs a subject with its type and id, an action with its name, " +
		"and a resource with its type and id."
)

// A decisionPoint answers one enforcer, in the tenant of each context. It is reached
// over HTTP (endpoint.go) or by a call (direct.go).
type decisionPoint struct {
	*Service
	// identify returns the client that asks, as the attempt's catalog has it.
	identify func(context.Context, *grant.Attempt) (*grant.Client, error)
	// onReceipt, unless nil, is told the receipt that an answer should name.
	onReceipt func(id string)
}

type attemptFunc func(context.Context, *grant.Attempt, *grant.Client) error

// decodedSize is at least the memory that deciding on a body takes. It goes by punctuation,
// since a small value takes many times its text once it is decoded.
func decodedSize(body []byte) int64 {
	const perByte, perValue, perArray, perObject = 5, 56, 64, 400
	count := func(sign string) int { return bytes.Count(body, []byte(sign)) }
	return int64(perByte*len(body) + perValue*count(",") + perArray*count("[") + perObject*count("{"))
}

// run takes one question through the shared step, as the client that asks.
func (p *decisionPoint) run(ctx context.Context, action receipt.Action, try attemptFunc) (string, error) {
	return p.step.Run(ctx, tenant.From(ctx), action, func(ctx context.Context, a *grant.Attempt) error {
		client, err := p.identify(ctx, a)
		if err != nil {
			return err
		}
		return try(ctx, a, client)
	})
}

// runOnly is run for a request with one receipt, which its answer names.
func (p *decisionPoint) runOnly(ctx context.Context, action receipt.Action, try attemptFunc) (string, error) {
	id, err := p.run(ctx, action, try)
	if id != "" && p.onReceipt != nil {
		p.onReceipt(id)
	}
	return id, err
}

func (p *decisionPoint) authenticate(ctx context.Context) (clientID string, err error) {
	try := func(_ context.Context, a *grant.Attempt, client *grant.Client) error {
		clientID = client.ID
		a.SkipReceipt()
		return nil
	}
	_, err = p.runOnly(ctx, receipt.MessageDecide, try)
	return clientID, err
}

// scopes tells an enforcer what its clients should ask for. It allows nothing, so it needs no receipt.
func (p *decisionPoint) scopes(ctx context.Context, query *wire.ScopesQuery) (answer wire.ServerScopes, err error) {
	resource, _ := wire.CanonicalResource(query.Resource)
	try := func(_ context.Context, a *grant.Attempt, client *grant.Client) error {
		answer.Scopes = []string{}
		if server := a.Catalog.ServerAt(resource); server.HasOwnClient(client.ID) {
			answer.Scopes = server.Scopes
		}
		a.SkipReceipt()
		return nil
	}
	_, err = p.runOnly(ctx, receipt.MessageDecide, try)
	return answer, err
}

// malformed records a bad request. An unauthenticated caller is told only that it is one.
func (p *decisionPoint) malformed(ctx context.Context, description string) error {
	_, err := p.runOnly(ctx, receipt.MessageDecide, func(context.Context, *grant.Attempt, *grant.Client) error {
		return grant.Refuse(wire.InvalidRequest, "%s", description)
	})
	return err
}

func (p *decisionPoint) evaluate(ctx context.Context, e *wire.Evaluation) (wire.Verdict, error) {
	if !isWhole(e) {
		return wire.Verdict{}, p.malformed(ctx, incomplete)
	}
	return p.decide(ctx, e)
}

func isWhole(e *wire.Evaluation) bool {
	return e.Subject != nil && e.Subject.Type != "" && e.Subject.ID != "" && e.Action != nil && e.Action.Name != "" &&
		e.Resource != nil && e.Resource.Type != "" && e.Resource.ID != ""
}

func isEntry(e *wire.Evaluation) bool { return wire.ListedBy(e.Action.Name) == e.Resource.Type }

func (p *decisionPoint) decide(ctx context.Context, e *wire.Evaluation) (wire.Verdict, error) {
	if isEntry(e) {
		verdicts, err := p.decideEntries(ctx, []wire.Evaluation{*e})
		if err != nil {
			return wire.Verdict{}, err
		}
		return verdicts[0], nil
	}
	action, asking := receipt.MessageDecide, ctx
	if wire.IsCall(e.Action.Name) {
		if err := asking.Err(); err != nil {
			return wire.Verdict{}, err
		}
		// A commit that is left halfway could allow a call that nobody would report on.
		action = receipt.CallDecide
		ctx = context.WithoutCancel(ctx)
	}
	var terms wire.DecisionContext
	var recorded *receipt.Receipt
	receipt, err := p.runOnly(ctx, action, func(ctx context.Context, a *grant.Attempt, client *grant.Client) error {
		recorded = a.Receipt()
		terms = wire.DecisionContext{TraceID: recorded.TraceID}
		q := &question{Service: p.Service, Attempt: a, Evaluation: e, client: client, terms: &terms}
		return q.evaluate(ctx)
	})
	if err == nil && terms.Reports {
		p.noteRunning(ctx, recorded)
	}
	if gone := asking.Err(); gone != nil && err == nil && terms.Reports {
		notSent := wire.Result{Status: wire.NotSent, ErrorType: wire.NoDecision}
		_, err := p.record(ctx, []wire.Outcome{{Receipt: receipt, Result: notSent}})
		return wire.Verdict{}, cmp.Or(err, gone)
	}
	terms.Receipt = receipt
	return verdictFor(terms, err)
}

// enforcersCodes are those that an enforcer answers with a status of their own.
var enforcersCodes = []wire.ErrorCode{
	wire.InvalidToken,
	wire.InvalidDPoPProof,
	wire.InsufficientScope,
	wire.HeaderMismatch,
}

// verdictFor leaves as errors only what concerns the one who asks.
func verdictFor(terms wire.DecisionContext, err error) (wire.Verdict, error) {
	refusal, refused := errors.AsType[*grant.RefusalError](err)
	switch {
	case err == nil:
		return wire.Verdict{Decision: !terms.NeedsDefinition, Context: terms}, nil
	case !refused, refusal.Code == wire.InvalidClient, refusal.Code == wire.UnauthorizedClient,
		refusal.Code == wire.TemporarilyUnavailable:
		return wire.Verdict{}, err
	}
	code := refusal.Code
	if !slices.Contains(enforcersCodes, code) {
		code = wire.AccessDenied
	}
	return wire.Verdict{Context: wire.DecisionContext{
		Receipt: terms.Receipt, TraceID: terms.TraceID, Scope: strings.Join(refusal.Missing, " "),
		Code: code, Reason: refusal.Reason, Description: refusal.Description, URL: refusal.URL,
	}}, nil
}

// stopsAt gives, for each evaluations_semantic, whether a decision ends the batch.
var stopsAt = map[string]func(decision bool) bool{
	"execute_all":            func(bool) bool { return false },
	"deny_on_first_deny":     func(decision bool) bool { return !decision },
	"permit_on_first_permit": func(decision bool) bool { return decision },
}

// evaluateAll fills in each evaluation from the batch's defaults, and decides them in their order.
func (p *decisionPoint) evaluateAll(ctx context.Context, batch *wire.Evaluations) ([]wire.Verdict, error) {
	hasWhole, allAreEntries := false, true
	for i := range batch.Evaluations {
		e := &batch.Evaluations[i]
		e.Subject, e.Action = cmp.Or(e.Subject, batch.Subject), cmp.Or(e.Action, batch.Action)
		e.Resource, e.Context = cmp.Or(e.Resource, batch.Resource), cmp.Or(e.Context, batch.Context)
		if isWhole(e) {
			hasWhole = true
			allAreEntries = allAreEntries && isEntry(e) && e.Subject == batch.Subject && e.Action == batch.Action
		}
	}
	isList := hasWhole && allAreEntries
	stops := stopsAt[cmp.Or(batch.Options.Semantic, "execute_all")]
	switch {
	case stops == nil:
		const text = "The evaluations_semantic is execute_all, deny_on_first_deny or permit_on_first_permit."
		return nil, p.malformed(ctx, text)
	case len(batch.Evaluations) > maxEntries || !isList && len(batch.Evaluations) > maxBatch:
		return nil, p.malformed(ctx, "A batch has at most 100 evaluations, or 10,000 entries of one list.")
	}
	return p.decideBatch(ctx, batch.Evaluations, isList, stops)
}

func (p *decisionPoint) decideBatch(
	ctx context.Context, all []wire.Evaluation, isList bool, stops func(bool) bool,
) (verdicts []wire.Verdict, err error) {
	var listed []wire.Verdict
	if isList {
		entries := slices.DeleteFunc(slices.Clone(all), func(e wire.Evaluation) bool { return !isWhole(&e) })
		if listed, err = p.decideEntries(ctx, entries); err != nil {
			return nil, err
		}
	}
	// They share a receipt, or one request could write 10,000.
	refuseIncomplete := sync.OnceValues(func() (wire.Verdict, error) { return p.refuseIncomplete(ctx) })
	verdicts = make([]wire.Verdict, len(all))
	for i := range all {
		switch e := &all[i]; {
		case !isWhole(e):
			verdicts[i], err = refuseIncomplete()
		case isList:
			verdicts[i], listed = listed[0], listed[1:]
		default:
			verdicts[i], err = p.decide(ctx, e)
			if verdicts[i].Context.Code != wire.InvalidDPoPProof { // Those that share the subject share its one proof.
				e.Subject.Properties.Proof = nil
			}
		}
		if err != nil {
			return nil, err
		}
		if stops(verdicts[i].Decision) {
			return verdicts[:i+1], nil
		}
	}
	return verdicts, nil
}

// refuseIncomplete answers an evaluation of a batch that lacks a member. AuthZEN 1.0 has its error in its own
// context, and keeps HTTP's errors for what concerns the whole request, such as who asks.
func (p *decisionPoint) refuseIncomplete(ctx context.Context) (wire.Verdict, error) {
	id, err := p.runOnly(ctx, receipt.MessageDecide, func(context.Context, *grant.Attempt, *grant.Client) error {
		return grant.Refuse(wire.InvalidRequest, incomplete)
	})
	refusal, refused := errors.AsType[*grant.RefusalError](err)
	if !refused || refusal.Code != wire.InvalidRequest || refusal.Description != incomplete {
		return wire.Verdict{}, err
	}
	return wire.Verdict{Context: wire.DecisionContext{
		Receipt:     id,
		Code:        wire.InvalidRequest,
		Description: incomplete,
		Error:       &wire.EvaluationError{Status: http.StatusBadRequest, Message: incomplete},
	}}, nil
}
