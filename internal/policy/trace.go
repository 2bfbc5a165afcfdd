package policy

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
)

// Trace is a decision, with the part that each rule had in it.
type Trace struct {
	Decision Decision
	// Steps and Fates are what the rules say, even if there are obstacles.
	Steps []Step
	Fates []ScopeFate
}

// Step is what became of one rule.
type Step struct {
	Rule    string         `json:"rule"`
	Effect  catalog.Effect `json:"effect"`
	Applied bool           `json:"applied"`
	Cause   Cause          `json:"cause"`
	// Scopes are those in question that the rule speaks of. If it applied, it gave or took them.
	Scopes []string `json:"scopes,omitempty"`
}

// Cause is why a rule applied, or the first reason why it did not.
type Cause string

// The causes. With GroupsUnknown or ConditionFailed, a deny rule applies and an allow rule does not.
const (
	Matched         Cause = "matched"
	OtherSubject    Cause = "who"
	OtherScopes     Cause = "scopes"
	OtherClient     Cause = "client"
	ConditionFalse  Cause = "condition_false"
	NothingToDeny   Cause = "nothing_to_deny"
	GroupsUnknown   Cause = "groups_unknown"
	ConditionFailed Cause = "condition_failed"
)

// ScopeFate is what became of one scope.
type ScopeFate struct {
	Scope     string   `json:"scope"`
	Fate      Fate     `json:"fate"`
	AllowedBy []string `json:"allowed_by,omitempty"`
	DeniedBy  []string `json:"denied_by,omitempty"`
}

// Fate is how a scope ended.
type Fate string

// The fates.
const (
	Granted    Fate = "granted"
	Denied     Fate = "denied"
	NotAllowed Fate = "not_allowed"
	// NotAsked is also the fate of a scope outside the question's limit.
	NotAsked   Fate = "not_asked"
	NotOffered Fate = "not_offered"
)

// Explain is Decide, with its reasons. Which rules applied is read from the decision, and
// why from the same tests that made it.
func Explain(c *catalog.Snapshot, q Question) Trace {
	t := Trace{Decision: Decide(c, q)}
	q.identify(c)
	server := c.Server(q.Server)
	if server == nil {
		return t
	}
	q.Scopes = withoutOpenIDScopes(q.Scopes, server)
	if d := t.Decision; d.Needs != nil && !d.Allowed() && d.Obstacles == nil { // The rules refuse the call's scope.
		q.Scopes = d.Considered
	}
	d := decideByRules(c, q, server)
	if d.Server != q.Server { // An earlier server refused, so these rules were not asked.
		return t
	}
	for _, effect := range []catalog.Effect{catalog.Allow, catalog.Deny} {
		for rule := range c.RulesFor(q.Server) {
			if rule.Effect == effect {
				t.Steps = append(t.Steps, t.step(&q, rule, d))
			}
		}
	}
	for _, scope := range server.Scopes {
		t.Fates = append(t.Fates, t.fate(scope, d))
	}
	for i, scope := range q.Scopes {
		if !slices.Contains(server.Scopes, scope) && slices.Index(q.Scopes, scope) == i {
			t.Fates = append(t.Fates, ScopeFate{Scope: scope, Fate: NotOffered})
		}
	}
	return t
}

// step needs the allow rules to have been traced before a deny rule.
func (t *Trace) step(q *Question, rule *catalog.CompiledRule, d Decision) Step {
	step := Step{
		Rule:    rule.Name,
		Effect:  rule.Effect,
		Applied: slices.Contains(d.Rules, rule.Name),
		Scopes:  keep(d.Considered, rule.Covers),
	}
	who := q.who(rule)
	if who == no {
		step.Cause = OtherSubject
		return step
	}
	allowed := keep(step.Scopes, func(scope string) bool { return len(t.rulesOn(scope, catalog.Allow)) > 0 })
	switch when := q.when(rule); {
	case len(step.Scopes) == 0:
		step.Cause = OtherScopes
	case !q.fitsClients(rule):
		step.Cause = OtherClient
	case when == no:
		step.Cause = ConditionFalse
	case rule.Effect == catalog.Deny && len(allowed) == 0:
		step.Cause = NothingToDeny
	case who == unknown:
		step.Cause = GroupsUnknown
	case when == unknown:
		step.Cause = ConditionFailed
	default:
		step.Cause = Matched
	}
	if step.Applied && rule.Effect == catalog.Deny {
		step.Scopes = allowed
	}
	return step
}

func (t *Trace) fate(scope string, d Decision) ScopeFate {
	fate := ScopeFate{
		Scope:     scope,
		AllowedBy: t.rulesOn(scope, catalog.Allow),
		DeniedBy:  t.rulesOn(scope, catalog.Deny),
	}
	switch {
	case slices.Contains(d.Scopes, scope):
		fate.Fate = Granted
	case !slices.Contains(d.Considered, scope):
		fate.Fate = NotAsked
	case len(fate.DeniedBy) > 0:
		fate.Fate = Denied
	default:
		fate.Fate = NotAllowed
	}
	return fate
}

func (t *Trace) rulesOn(scope string, effect catalog.Effect) (names []string) {
	for _, step := range t.Steps {
		if step.Applied && step.Effect == effect && slices.Contains(step.Scopes, scope) {
			names = append(names, step.Rule)
		}
	}
	return names
}
