package toolcall

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// maxCopyBytes bounds the approved texts that one answer gives in place of changed ones.
const maxCopyBytes = 2 << 20

// reword observes the text of a list's entries. Each that is shown, and whose text is not approved,
// gets a definition to show in its place: with the approved text, or with none.
func (q *question) reword(ctx context.Context, listed []wire.Evaluation, verdicts []wire.Verdict) error {
	entries := make([]*wire.Entry, len(listed))
	var texts []wire.Text
	for i := range listed {
		about := listed[i].Resource
		if about.Properties.Definition == nil { // An enforcer that shows only names has no text to ask about.
			continue
		}
		entry, err := wire.ReadEntry(about.Type, about.ID, about.Properties.Definition)
		if err != nil {
			verdicts[i].Decision = false
			verdicts[i].Context.Reason = cmp.Or(verdicts[i].Context.Reason, wire.ToolChanged)
			continue
		}
		entries[i], texts = entry, append(texts, entry.Text)
	}
	subject := q.Tenant.Key().Derive("text", q.claims.Subject)
	found, err := q.observeTexts(ctx, q.Operation, q.server, subject, texts)
	if err != nil {
		return err
	}
	room := maxCopyBytes
	for i, entry := range entries {
		if entry == nil || !verdicts[i].Decision {
			continue
		}
		key := catalog.KeyOf(entry.Text)
		p, reviewed := found.pins[key], found.reviewed[key]
		isApproved := p != nil && p.approves(reviewed, entry.Fingerprint)
		switch {
		case entry.Kind == wire.OfSkill && (!isApproved || p.approvedCopy(reviewed) == nil):
			// A host goes by its digests, so it is shown whole or not at all.
			verdicts[i] = wire.Verdict{Context: wire.DecisionContext{Reason: wire.ToolChanged}}
			noteWithheld(q.Receipt().Call, key)
		case p == nil: // There is no room for its pin. Its name is as new as its URI.
			verdicts[i].Context.Definition, err = entry.Bare(nil, len(reviewed) == 0)
		case !isApproved:
			verdicts[i].Context.Definition, err = inPlaceOf(
				entry,
				p.approvedCopy(reviewed),
				p.isCopyFor(subject),
				&room,
			)
			noteWithheld(q.Receipt().Call, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func inPlaceOf(entry *wire.Entry, approved json.RawMessage, mayCopy bool, room *int) (json.RawMessage, error) {
	if approved == nil || !mayCopy || len(approved) > *room {
		return entry.Bare(approved, false)
	}
	*room -= len(approved)
	return entry.With(approved)
}

// siftIntroduction decides on the text of a handshake. That has had its receipt, so only a change gets another.
func (q *question) siftIntroduction(ctx context.Context, entries []wire.Evaluation) ([]wire.Verdict, error) {
	verdicts := make([]wire.Verdict, len(entries))
	for i, entry := range entries {
		verdicts[i].Decision = wire.IsIntroduction(entry.Resource.ID)
	}
	err := q.reword(ctx, entries, verdicts)
	if len(q.Receipt().Call.WithheldText) == 0 {
		q.SkipReceipt()
	}
	return verdicts, err
}
