package policy

import (
	"cmp"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/wire"
)

// Call is the use of a tool, a prompt, a resource, a skill or an event,
// with a token whose scopes are the question's Limit.
type Call struct {
	Kind wire.ResourceType
	Name string
	// Facts are needed for a tool.
	Facts CallFacts
	// PageOf are the tools whose approved metadata names the resource as their App's page.
	PageOf []string
	// OutsideSkill says that the resource lies in a pinned skill, and is none of its approved files.
	OutsideSkill bool
}

// CallFacts are costly to find, so each is asked for only if the decision gets that far: once, and in this order.
type CallFacts interface {
	Definition(*catalog.CompiledTool) (Definition, error)
	Arguments() Arguments
	Usage() (Usage, error)
	// Approval is asked for only if the call needs one.
	Approval() (Approval, error)
}

// Definition is what a server shows of a tool.
type Definition int

// The definitions.
const (
	Changed Definition = iota
	NotListed
	AsApproved
)

// Arguments are a call's.
type Arguments struct {
	// Values is called only for a tool with a condition.
	Values func() condition.Arguments
	// Unreadable and Unfit say why they are not one JSON object within the limits, or do not fit the tool's schema.
	Unreadable, Unfit error
	// Mismatch names an Mcp-Param header that does not agree with its argument.
	Mismatch error
	// When and ApprovalWhen, unless nil, stand in for a condition that reads arguments which were not kept.
	When, ApprovalWhen *bool
}

// Usage is how a call relates to its subject's earlier ones.
type Usage struct {
	// LacksKey and ReusesKey are about the idempotency key. Reusing it with the same arguments does not count.
	LacksKey, ReusesKey bool
	// Wait is how long it will be until the tool's rate allows a call.
	Wait time.Duration
}

// Approval is how far a call's approval by a person has come.
type Approval int

// The approvals. TooManyWaiting and TooLongToRead say why it cannot be asked for.
const (
	NotRequested Approval = iota
	TooManyWaiting
	TooLongToRead
	Waiting
	Declined
	Given
)

func (e *evaluation) checkCall() {
	call := e.q.Call
	if call == nil {
		return
	}
	e.Needs = call.Needs(e.c, e.server, e.Scopes)
	switch {
	case len(e.Needs) == 0:
		const format = "This %s is not approved on server %s. An administrator can approve it in the console."
		e.stop(toolNotApproved, format, strings.ReplaceAll(string(call.Kind), "_", " "), e.server.Name)
	case call.OutsideSkill:
		e.stop(toolChanged, "This file is not among those that were approved with its skill. "+
			"An administrator can review the change in the console.")
	case call.Kind == wire.OfTool:
		t := &toolCall{evaluation: e, facts: call.Facts, tool: e.c.Tool(e.server.Name, call.Name)}
		e.untilRefused(
			t.checkDefinition,
			t.checkScopes,
			t.checkArguments,
			t.checkConditions,
			t.checkUsage,
			t.checkApproval,
		)
	default:
		e.checkScopes()
	}
}

func (e *evaluation) checkScopes() {
	// Asked about some scopes alone, the rules say why they do not give them.
	ask := func(scopes []string, limit *Limit) Decision {
		q := e.q
		q.Scopes, q.Limit = scopes, limit
		return decideByRules(e.c, q, e.server)
	}
	missing, lost := Without(e.Needs, e.q.Limit.Scopes), Without(e.Needs, e.Scopes)
	if len(missing) == 0 && len(lost) > 0 {
		why := ask(lost, e.q.Limit)
		why.Scopes = nil
		why.Reason = cmp.Or(why.Reason, wire.NotPermitted)
		why.Needs = e.Needs
		e.Decision = why
	}
	if len(missing) == 0 {
		return
	}
	// A token request would leave out in silence what unknown groups keep from the caller.
	scope := strings.Join(missing, " ")
	if d := ask(missing, nil); len(e.q.Subject.GroupsUnknown) > 0 && !d.Allowed() && len(d.Failed) > 0 &&
		!e.q.MendsBySigningIn(d) {
		e.stop(noStepUp, "This takes the scope %s, which the token lacks and the rules would not give.", scope)
		return
	}
	e.Missing = missing
	e.stop(lacksScope, "This takes the scope %s, which the token lacks.", scope)
}

// toolCall takes a call through its tool's contract.
type toolCall struct {
	*evaluation
	facts         CallFacts
	tool          *catalog.CompiledTool
	arguments     Arguments
	needsApproval bool
}

func (t *toolCall) checkDefinition() {
	switch definition, err := t.facts.Definition(t.tool); {
	case t.failed(err), definition == AsApproved:
	case definition == NotListed:
		const format = "Server %s does not list tool %s, or lists it twice, " +
			"so it cannot be compared with what was approved."
		t.stop(toolNotApproved, format, t.server.Name, t.tool.Name)
	default:
		const format = "Tool %s has changed since it was approved. " +
			"An administrator can review the difference in the console."
		t.stop(toolChanged, format, t.tool.Name)
	}
}

func (t *toolCall) checkArguments() {
	t.arguments = t.facts.Arguments()
	if err := t.arguments.Unreadable; err != nil {
		t.stop(argumentsInvalid, "The arguments are refused: the object %v.", err)
	} else if err := t.arguments.Mismatch; err != nil {
		t.stop(headerMismatch, "The request is refused: %v.", err)
	} else if err := t.arguments.Unfit; err != nil {
		t.stop(argumentsInvalid, "The arguments do not fit the approved schema of tool %s: %v.", t.tool.Name, err)
	}
}

// checkConditions evaluates when and approval.when. They alone read the arguments' text.
func (t *toolCall) checkConditions() {
	bounds := func(text string, when *condition.Condition, standIn *bool) (least, most truth) {
		switch {
		case text == "":
			return yes, yes
		case standIn != nil:
			return truthOf(*standIn), truthOf(*standIn)
		case t.q.args == nil:
			t.q.args = t.arguments.Values()
		}
		return t.q.bounds(when, t.c.QualifiesGroups(text))
	}
	switch permitted, _ := bounds(t.tool.When, t.tool.Condition, t.arguments.When); permitted {
	case unknown:
		const format = "The condition of tool %s could not be evaluated on these arguments. " +
			"One that it reads may be missing."
		t.stop(conditionFailed, format, t.tool.Name)
	case no:
		const format = "The contract of tool %s does not permit these arguments. An administrator can change it."
		t.stop(argumentsNotPermitted, format, t.tool.Name)
	case yes:
		if t.needsApproval = t.tool.MayNeedApproval(); t.needsApproval && t.tool.Approval != nil {
			_, needed := bounds(t.tool.Approval.When, t.tool.ApprovalCondition, t.arguments.ApprovalWhen)
			t.needsApproval = needed != no
		}
	}
}

func (t *toolCall) checkUsage() {
	name, key := t.tool.Name, t.tool.IdempotencyKey
	switch usage, err := t.facts.Usage(); {
	case t.failed(err):
	case usage.LacksKey:
		const format = "Tool %s needs the argument %s: a text that is new for each action, and the same on a retry."
		t.stop(argumentsInvalid, format, name, key)
	case usage.ReusesKey:
		t.stop(argumentsNotPermitted, "This %s was used with other arguments. Use a new one for a new action.", key)
	case usage.Wait > 0:
		t.stop(rateLimited, "Tool %s allows %s for each caller. Try again in %s.", name, t.tool.Rate, usage.Wait)
	}
}

func (t *toolCall) checkApproval() {
	const (
		required = "This call of tool %s needs %s. Once it is given, call the tool again with the same arguments."
		noOwners = "This call needs the approval of an owner of server %s, which has none. " +
			"An administrator can name some."
	)
	if !t.needsApproval {
		return
	}
	switch approval, err := t.facts.Approval(); {
	case t.failed(err), approval == Given:
	case approval == Declined:
		t.stop(approvalDenied, "A person has denied this call of tool %s. Do not try it again.", t.tool.Name)
	case approval == TooManyWaiting:
		t.stop(rateLimited, "Twenty calls of this caller wait for approval already. Try again once some are decided.")
	case approval == TooLongToRead:
		t.stop(argumentsInvalid, "This call needs a person's approval, "+
			"and its arguments are more than the 64 KiB that one is asked to read.")
	case len(t.tool.Approvers) > 0:
		t.stop(approvalRequired, required, t.tool.Name, "the approval of one of its approvers")
	case t.q.Subject.IsPerson:
		t.stop(approvalRequired, required, t.tool.Name, "the user's own approval")
	case len(t.server.Owners) > 0:
		t.stop(approvalRequired, required, t.tool.Name, "the approval of one of the server's owners")
	default:
		t.stop(mayNotCall, noOwners, t.server.Name)
	}
}
