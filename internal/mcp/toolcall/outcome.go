package toolcall

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// reportWindow is how long after a call was due its replay record shows that it has an outcome. Later, the receipts
	// do.
	reportWindow     = 15 * time.Minute
	maxEvidenceBytes = 200
	maxUpstreams     = 20

	rememberedCalls, callMemory = 4096, time.Minute
)

var (
	statuses = []wire.CallStatus{
		wire.Succeeded, wire.Failed, wire.InputRequired, wire.BecameTask, wire.TimedOut, wire.Interrupted, wire.NotSent,
	}
	serverRefusals = []string{"no_source", "source_not_approved", "out_of_scope"}
	errorType      = regexp.MustCompile(`^[\w.-]{1,40}$`)
)

func (p *decisionPoint) report(ctx context.Context, report *wire.Outcomes) (wire.Reported, error) {
	if len(report.Outcomes) == 0 || len(report.Outcomes) > wire.MaxOutcomes {
		return wire.Reported{}, p.malformed(ctx, "A report has 1 to 100 outcomes.")
	}
	if _, err := p.authenticate(ctx); err != nil {
		return wire.Reported{}, err
	}
	recorded, err := p.record(ctx, report.Outcomes)
	return wire.Reported{Recorded: recorded}, err
}

// record says which outcomes are now on record. After an error, any of them may be sent again.
func (p *decisionPoint) record(ctx context.Context, outcomes []wire.Outcome) ([]bool, error) {
	calls, err := p.callsOf(ctx, outcomes)
	if err != nil {
		return nil, err
	}
	recorded := make([]bool, len(outcomes))
	var together errgroup.Group // They then share a commit.
	for i, outcome := range outcomes {
		together.Go(func() error {
			try := func(ctx context.Context, a *grant.Attempt, client *grant.Client) error {
				return p.finish(ctx, a, client, calls[outcome.Receipt], outcome.Result)
			}
			_, err := p.run(ctx, receipt.CallFinish, try)
			refusal, refused := errors.AsType[*grant.RefusalError](err)
			if refused && refusal.Code == wire.InvalidRequest {
				return nil
			}
			recorded[i] = err == nil
			return err
		})
	}
	return recorded, together.Wait()
}

type callKey struct{ tenant, receipt string }

// noteRunning keeps of a committed call what its outcome needs.
func (s *Service) noteRunning(ctx context.Context, call *receipt.Receipt) {
	s.running.Set(callKey{tenant.From(ctx).Name, call.ID}, &receipt.Receipt{
		ID: call.ID, Time: call.Time, Action: call.Action, Outcome: call.Outcome, Follows: call.Follows,
		Subject: call.Subject, Email: call.Email, Agent: call.Agent, Client: call.Client,
		Server: call.Server, TraceID: call.TraceID,
		Call: &receipt.Call{
			Method: call.Call.Method, Name: call.Call.Name, Due: call.Call.Due,
			Approval: call.Call.Approval, Round: call.Call.Round,
		},
	})
}

// callsOf finds the receipts that outcomes name, by their IDs.
func (s *Service) callsOf(ctx context.Context, outcomes []wire.Outcome) (map[string]*receipt.Receipt, error) {
	name, calls := tenant.From(ctx).Name, map[string]*receipt.Receipt{}
	var others []string
	for _, outcome := range outcomes {
		key := callKey{name, outcome.Receipt}
		if call, isKnown := s.running.Get(key); isKnown {
			calls[outcome.Receipt] = call
			s.running.Forget(key)
		} else {
			others = append(others, outcome.Receipt)
		}
	}
	if others == nil {
		return calls, nil
	}
	stored, err := receipt.GetAll(s.db.Read(ctx), name, others)
	maps.Copy(calls, stored)
	return calls, err
}

func outcomeOf(call string) grant.SingleUse { return grant.SingleUse{Kind: "outcome", ID: call} }

func (s *Service) finish(
	ctx context.Context, a *grant.Attempt, client *grant.Client, call *receipt.Receipt, result wire.Result,
) (err error) {
	if call == nil || !call.AwaitsResult() || !mayReport(a.Catalog, client, call) {
		return grant.Refuse(wire.InvalidRequest,
			"The receipt is not that of an allowed call to a server of this client.")
	}
	follow(a.Receipt(), call)
	if !slices.Contains(statuses, result.Status) || result.DurationMS < 0 {
		return grant.Refuse(wire.InvalidRequest, "The outcome's status is not known, or its duration is negative.")
	}
	use, isRepeat := outcomeOf(call.ID), false
	if use.Expiry = call.Call.Due.Add(reportWindow); !a.Now.Before(use.Expiry) { // It was kept through an outage.
		use.Expiry = a.Now.Add(reportWindow)
		if isRepeat, err = s.isReported(ctx, a.Tenant.Name, call); err != nil {
			return err
		}
	}
	if isRepeat || !a.SpendIfGranted(use) {
		a.SkipReceipt() // The first report stands. This may be the same one, sent again.
		return nil
	}
	a.Receipt().Result = bounded(a.Catalog, call.Server, result)
	settleApproval(a, call, result.DidNotRun())
	a.Accept()
	return nil
}

// mayReport takes the word of the client that asked, even if the server has since been removed or given another.
func mayReport(current *catalog.Snapshot, client *grant.Client, call *receipt.Receipt) bool {
	server := current.Server(call.Server)
	return call.Client == client.ID || server != nil && server.Client == client.ID
}

func follow(r, call *receipt.Receipt) {
	r.Subject = call.Subject
	r.Email = call.Email
	r.Agent = call.Agent
	r.Server = call.Server
	r.TraceID = call.TraceID
	r.Follows = call.ID
	r.Call = &receipt.Call{Method: call.Call.Method, Name: call.Call.Name}
}

func (s *Service) isReported(ctx context.Context, tenant string, call *receipt.Receipt) (bool, error) {
	result, err := receipt.ResultOf(s.db.Read(ctx), tenant, call, s.now())
	return err == nil && slices.Contains(statuses, result.Status), err
}

// bounded keeps of a server's word only what is short and known.
func bounded(current *catalog.Snapshot, server string, result wire.Result) *wire.Result {
	var upstreams []string
	for _, reported := range result.Upstreams[:min(len(result.Upstreams), maxUpstreams)] {
		ref, _ := wire.ParseUpstreamRef(reported)
		if upstream := current.UpstreamMeant(ref, server, nil); upstream != nil {
			upstreams = append(upstreams, upstream.Name)
		}
	}
	result.Upstreams = upstreams
	if !errorType.MatchString(result.ErrorType) {
		result.ErrorType = ""
	}
	told := &result.Evidence
	for _, text := range []*string{&told.Collection, &told.Version, &told.Change} {
		*text = strings.ToValidUTF8((*text)[:min(len(*text), maxEvidenceBytes)], "")
	}
	told.Retries = max(told.Retries, 0)
	if !slices.Contains(serverRefusals, told.Refusal) {
		told.Refusal = ""
	}
	return &result
}
