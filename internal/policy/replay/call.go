package replay

import (
	"encoding/json"
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// call is the use of a tool, a prompt or a resource.
type call struct {
	Kind      wire.ResourceType
	Name      string
	Arguments json.RawMessage
	// PageOf are the tools that show the resource as their App's page.
	PageOf []string
	// Approved says that a person allowed it.
	Approved bool
	// Partial is nil if Arguments are all that there were.
	Partial *partial
}

// partial is what a receipt tells of arguments that it does not keep in full.
type partial struct {
	// Kept are the arguments whose value, or absence, is known.
	Kept []string
	// Held is what each of the contract's conditions gave then, by its text.
	Held map[string]bool
}

// callFacts take a tool to be as approved, its arguments to fit its schema, and its rate to allow the call.
type callFacts struct {
	call *call
	tool *catalog.CompiledTool
	// lacks are the conditions whose results are not known.
	lacks []string
}

func (f *callFacts) Definition(tool *catalog.CompiledTool) (policy.Definition, error) {
	f.tool = tool
	return policy.AsApproved, nil
}

func (f *callFacts) Arguments() policy.Arguments {
	values, err := toolcall.ConditionArguments(f.call.Arguments)
	found := policy.Arguments{
		Values:     func() condition.Arguments { return values },
		Unreadable: err,
		When:       f.standIn(f.tool.When, f.tool.Condition),
	}
	if f.tool.MayNeedApproval() && f.tool.Approval != nil && !f.call.Approved {
		found.ApprovalWhen = f.standIn(f.tool.Approval.When, f.tool.ApprovalCondition)
	}
	return found
}

// standIn is nil if a condition reads only arguments that were kept, and else what it gave then.
// If that is not known either, it is taken to hold, so that the decision goes on.
func (f *callFacts) standIn(text string, when *condition.Condition) *bool {
	partial := f.call.Partial
	if partial == nil || when == nil || !when.Reads.AnyArgument && policy.Without(when.Keys.Top, partial.Kept) == nil {
		return nil
	}
	held, known := partial.Held[text]
	if !known {
		f.lacks = append(f.lacks, text)
	}
	return new(held || !known)
}

func (f *callFacts) Usage() (policy.Usage, error) { return policy.Usage{}, nil }

func (f *callFacts) Approval() (policy.Approval, error) {
	if f.call.Approved {
		return policy.Given, nil
	}
	return policy.NotRequested, nil
}

func conditionsOf(tool *catalog.CompiledTool) []*condition.Condition {
	if tool == nil {
		return nil
	}
	both := []*condition.Condition{tool.Condition, tool.ApprovalCondition}
	return slices.DeleteFunc(both, func(when *condition.Condition) bool { return when == nil })
}
