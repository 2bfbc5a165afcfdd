// Package replay asks the policy again, away from any request: about recorded
// decisions under a proposed catalog (run.go), and about the cases of a test file (suite.go).
//
// Both become facts, which judge puts to policy.Decide.
package replay

import (
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// facts are all that a decision takes but the catalog.
type facts struct {
	// Question is as policy.Suppose takes it, and lacks the call.
	Question policy.Question
	Call     *call
}

// Verdict is the policy's answer.
type Verdict struct {
	Outcome receipt.Outcome `json:"outcome"`
	Reason  wire.Reason     `json:"reason,omitempty"`
	Scopes  []string        `json:"scopes,omitempty"`

	rules, deniedBy []string
	// obstacle says what refused, if no rule did.
	obstacle string
	// lacks is set in place of an Outcome: the conditions that read arguments which are not known.
	lacks []string
}

func judge(c *catalog.Snapshot, f *facts) Verdict {
	q, ofCall := f.asked(c)
	d := policy.Decide(c, q)
	// What is not known was taken to hold, so a refusal by the tool's condition is certain.
	if ofCall.lacks != nil && d.Reason != wire.ArgumentsNotPermitted {
		return Verdict{lacks: append(ofCall.lacks, string(d.Reason))}
	}
	v := Verdict{Outcome: receipt.Deny, Reason: d.Reason, rules: d.Rules, deniedBy: d.DeniedBy}
	if d.Allowed() {
		v.Outcome = receipt.Allow
	}
	if f.Call == nil { // A call is granted none.
		v.Scopes = d.Scopes
	}
	if d.Obstacles != nil {
		v.obstacle = d.Obstacles[0].Description
	}
	return v
}

func (f *facts) asked(c *catalog.Snapshot) (policy.Question, *callFacts) {
	q, ofCall := f.Question, &callFacts{call: f.Call}
	if f.Call != nil {
		q.Call = &policy.Call{Kind: f.Call.Kind, Name: f.Call.Name, PageOf: f.Call.PageOf, Facts: ofCall}
	}
	return policy.Suppose(c, q), ofCall
}

// period is the same for two times only if a catalog cannot tell them apart on these facts.
func (f *facts) period(c *catalog.Snapshot, readsTime func(server string) bool) (period time.Time) {
	now := f.Question.Now
	for _, name := range f.Question.Servers(c) {
		server := c.Server(name)
		switch {
		case server == nil:
		case readsTime(name):
			return now
		case server.ApprovedUntil.HasPassed(now) && server.ApprovedUntil.Time().After(period):
			period = server.ApprovedUntil.Time()
		}
	}
	return period
}
