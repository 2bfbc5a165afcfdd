package enforcer

import (
	"context"
	"errors"
	"time"

	"github.com/authz/authz/internal/wire"
)

const decisionTimeout = 15 * time.Second

// A Decider is the way to the decision point: over HTTP (remote.go), or by a call (toolcall.Direct).
// A refusal is a Verdict. An error says that there is no decision, and then nothing is let through.
type Decider interface {
	// Evaluate decides one message. Its receipt joins the trace of traceparent, unless that is empty.
	Evaluate(ctx context.Context, traceparent string, e *wire.Evaluation) (wire.Verdict, error)
	// EvaluateAll decides the entries of one list, and answers in their order.
	EvaluateAll(ctx context.Context, traceparent string, batch *wire.Evaluations) ([]wire.Verdict, error)
	// Report says of each outcome whether it is now on record. After an error, any may be sent again.
	Report(ctx context.Context, outcomes []wire.Outcome) (recorded []bool, err error)
}

// A checkedDecider bounds the wait for any Decider, and takes only answers that can be enforced.
type checkedDecider struct {
	next  Decider
	links boundary // The issuer's own pages, the only ones to which a person is sent.
}

func (d checkedDecider) evaluate(ctx context.Context, traceparent string, e *wire.Evaluation) (wire.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, decisionTimeout)
	defer cancel()
	verdict, err := d.next.Evaluate(ctx, traceparent, e)
	if !d.links.containsURL(verdict.Context.URL) {
		verdict.Context.URL = ""
	}
	switch {
	case err != nil || !verdict.Decision:
	case verdict.Context.BindingKey == "" && !wire.IsRecheck(e.Action.Name):
		err = errors.New("the decision has no binding_key")
	case verdict.Context.CredentialsVersion == "": // It would not have spent the proof either.
		err = errors.New("the decision has no credentials_version; upgrade authz before this server")
	}
	return verdict, err
}

func (d checkedDecider) evaluateAll(
	ctx context.Context, traceparent string, batch *wire.Evaluations,
) ([]wire.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, decisionTimeout)
	defer cancel()
	verdicts, err := d.next.EvaluateAll(ctx, traceparent, batch)
	if err == nil && len(verdicts) != len(batch.Evaluations) {
		err = errors.New("the decisions are not as many as the evaluations")
	}
	return verdicts, err
}

func (d checkedDecider) report(ctx context.Context, outcomes []wire.Outcome) ([]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, decisionTimeout)
	defer cancel()
	return d.next.Report(ctx, outcomes)
}
