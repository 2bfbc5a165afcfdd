package toolcall

import (
	"context"
	"slices"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// decideEntries says of each entry of one list whether its caller could be granted it. They share one receipt.
func (p *decisionPoint) decideEntries(ctx context.Context, entries []wire.Evaluation) ([]wire.Verdict, error) {
	var verdicts []wire.Verdict
	try := func(ctx context.Context, a *grant.Attempt, client *grant.Client) (err error) {
		q := &question{Service: p.Service, Attempt: a, Evaluation: &entries[0], client: client}
		verdicts, err = q.sift(ctx, entries)
		return err
	}
	receipt, err := p.runOnly(ctx, receipt.CallList, try)
	if err == nil {
		return verdicts, nil
	}
	refusal, err := verdictFor(wire.DecisionContext{Receipt: receipt}, err)
	return slices.Repeat([]wire.Verdict{refusal}, len(entries)), err
}

func (q *question) sift(ctx context.Context, entries []wire.Evaluation) ([]wire.Verdict, error) {
	recorded := &receipt.Call{Method: q.Action.Name}
	q.Receipt().Call = recorded
	if err := q.confirm(ctx, nil); err != nil {
		return nil, err
	}
	if q.Action.Name == wire.Introduce {
		return q.siftIntroduction(ctx, entries)
	}
	changed, err := q.changedAmong(ctx, entries)
	if err != nil {
		return nil, err
	}
	pages, err := q.pagesAmong(ctx, entries)
	if err != nil {
		return nil, err
	}
	skills, err := q.skillsAmong(ctx, entries)
	if err != nil {
		return nil, err
	}
	within := q.withinReach()
	verdicts := make([]wire.Verdict, len(entries))
	for i, entry := range entries {
		use := &policy.Call{Kind: entry.Resource.Type, Name: entry.Resource.ID, PageOf: pages[entry.Resource.ID]}
		reason := q.whyUnusable(use, within)
		if reason != wire.ToolNotApproved &&
			(changed[entry.Resource.ID] || skills != nil && !skills.list(entry.Resource)) {
			reason = wire.ToolChanged
		}
		verdicts[i].Context.Reason = reason
		verdicts[i].Decision = reason == ""
		name := Recordable(entry.Resource.ID)
		if !verdicts[i].Decision && len(recorded.Withheld) < maxWithheld && !slices.Contains(recorded.Withheld, name) {
			recorded.Withheld = append(slices.Clip(recorded.Withheld), name)
		}
	}
	return verdicts, q.reword(ctx, entries, verdicts)
}

// whyUnusable is empty for an entry that the caller could use, with the scopes that are within its reach.
func (q *question) whyUnusable(use *policy.Call, within []string) wire.Reason {
	return whyUnusable(q.Catalog, q.decision.Question(), use, within)
}

func whyUnusable(c *catalog.Snapshot, asked policy.Question, use *policy.Call, within []string) wire.Reason {
	switch needed := use.Needs(c, c.Server(asked.Server), within); {
	case len(needed) == 0:
		return wire.ToolNotApproved
	case len(policy.Without(needed, within)) > 0,
		use.Kind == wire.OfTool && policy.CanNeverCall(c, asked, c.Tool(asked.Server, use.Name)):
		return wire.NotPermitted
	default:
		return ""
	}
}

// withinReach are the scopes that the caller has, or could get by stepping up. One who acts for another cannot.
func (q *question) withinReach() []string {
	if q.claims.Actor != nil {
		return q.decision.Scopes()
	}
	all := q.decision.Question()
	all.Scopes, all.Limit = q.server.Scopes, nil
	return policy.Decide(q.Catalog, all).Scopes
}

// changedAmong observes a list's tools, and names those that are not as approved.
func (q *question) changedAmong(ctx context.Context, entries []wire.Evaluation) (map[string]bool, error) {
	if q.Action.Name != wire.ListTools {
		return nil, nil
	}
	changed := map[string]bool{}
	var sightings []sighting
	for _, entry := range entries {
		if seen, ok := readSighting(entry.Resource.Properties.Definition); ok && seen.name == entry.Resource.ID {
			sightings = append(sightings, seen)
		} else {
			changed[entry.Resource.ID] = true
			if q.Catalog.Tool(q.server.Name, entry.Resource.ID) != nil && entry.Resource.Properties.Definition != nil {
				sightings = append(sightings, unreadable(entry.Resource.ID, entry.Resource.Properties.Definition))
			}
		}
	}
	found, err := q.observe(ctx, q.Operation, q.server, q.viewer(), sightings)
	for name, tool := range found {
		changed[name] = changed[name] || !tool.approved
	}
	return changed, err
}
