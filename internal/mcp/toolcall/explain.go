package toolcall

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/mcp/schema"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// Supposed is a call that is explained and not made.
type Supposed struct {
	// Question has a Call of a tool, without its facts.
	Question policy.Question
	// IsKnown says that the directory has the person.
	IsKnown   bool
	Arguments json.RawMessage
	// Digest is set if Arguments are those that a receipt keeps. It is of all that there were.
	Digest string
}

// Forecast is what a supposed call would get.
type Forecast struct {
	policy.Trace
	// Unseen says that the tool's definition is not at hand, so that its schema was not checked.
	Unseen bool
	// Partial says that some of the arguments are missing.
	Partial bool
}

// Explain decides on the facts that a real call would meet. The attempt is never granted, so it spends nothing.
func (s *Service) Explain(ctx context.Context, t *tenant.Tenant, supposed *Supposed) (f Forecast, err error) {
	asked := supposed.Question
	claims := &wire.Claims{Subject: asked.Subject.ID, ClientID: asked.Client}
	for _, actor := range slices.Backward(asked.Actors) {
		claims.Actor = &wire.Actor{Subject: actor, Actor: claims.Actor}
	}
	evaluation := &wire.Evaluation{Action: new(wire.Action)}
	evaluation.Action.Properties.Arguments = supposed.Arguments
	_, err = s.step.Run(ctx, t, receipt.CallDecide, func(ctx context.Context, a *grant.Attempt) error {
		a.SkipReceipt()
		a.Receipt().Call = new(receipt.Call)
		if supposed.IsKnown { // An approval ends with its person's access.
			if _, err := a.LoadSubject(ctx, claims.Subject); err != nil {
				return err
			}
		}
		server := a.Catalog.Server(asked.Server)
		q := &question{Service: s, Attempt: a, Evaluation: evaluation, claims: claims, server: server}
		f = Forecast{}
		asked.Call.Facts = supposedFacts{liveFacts{ctx, &call{question: q}}, supposed.Digest, &f}
		trace := policy.Explain(a.Catalog, asked)
		f.Trace = trace
		return trace.Decision.Err
	})
	return f, err
}

var anyObjectSchema = sync.OnceValues(func() (*schema.Input, *schema.UnusableError) {
	return schema.Read(json.RawMessage("{}"))
})

// supposedFacts make do where a real call would have the server asked, or would have all its arguments.
type supposedFacts struct {
	liveFacts
	digest   string
	forecast *Forecast
}

func (f supposedFacts) Definition(tool *catalog.CompiledTool) (policy.Definition, error) {
	f.tool = tool
	stored, err := f.storedPin(f.ctx)
	switch {
	case stored != nil && stored.approves(tool, stored.Shown):
		f.pin = withSchema(stored)
	case stored == nil, stored.Pinned == "" && len(tool.Fingerprints) == 0, // A call would pin it.
		stored.PassedMS != 0 && stored.ShownTo != f.viewer(): // Only another caller is shown a change.
		f.forecast.Unseen = true
		f.pin = &cachedPin{pin: new(pin), schema: anyObjectSchema}
	default:
		return policy.Changed, err
	}
	return policy.AsApproved, err
}

// Arguments that are partial cannot be judged by the schema.
func (f supposedFacts) Arguments() policy.Arguments {
	found := f.liveFacts.Arguments()
	if f.args != nil && f.digest != "" && f.digest != f.Receipt().Call.Digest {
		f.forecast.Partial = true
		found.Unfit = nil
	}
	return found
}

// Usage leaves out an idempotency key that may be among the missing arguments.
func (f supposedFacts) Usage() (policy.Usage, error) {
	usage, err := f.liveFacts.Usage()
	if f.forecast.Partial {
		usage = policy.Usage{Wait: usage.Wait}
	}
	return usage, err
}
