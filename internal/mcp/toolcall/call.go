package toolcall

import (
	"context"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
)

// call is a question about one tool, and what has been found for the decision.
type call struct {
	*question
	tool *catalog.CompiledTool
	pin  *cachedPin
	args *arguments
	// id is the same for the same caller, form of the tool and arguments.
	id string
	// before is nil unless this is a later round of a call.
	before *round

	needsApproval bool
	// waiting is the approval that the call shares. Otherwise a new one replaces lapsed, if that is set.
	waiting, lapsed *Approval
	// approvedUntil is when the approval that this call spends would have lapsed.
	approvedUntil time.Time
	approverEpoch int64
}

// liveFacts tell the policy about a call. Each arranges to spend what it read, if the call is granted.
type liveFacts struct {
	ctx context.Context
	*call
}

func (f liveFacts) Arguments() (found policy.Arguments) {
	if f.args, found.Unreadable = readArguments(f.Action.Properties.Arguments); found.Unreadable != nil {
		return found
	}
	recorded := f.Receipt().Call
	recorded.Digest = f.Tenant.Key().Derive("arguments", f.args.sum)
	recorded.Arguments = f.args.logged(f.tool.LogArgs)
	f.id = f.derive("call", f.tool.Name, f.pin.Shown, f.args.sum)
	return policy.Arguments{Values: f.args.forConditions, Unfit: f.checkForm(), Mismatch: f.checkHeaders()}
}

func (f liveFacts) Usage() (usage policy.Usage, err error) {
	if f.resume() {
		return usage, nil
	}
	if usage, err = f.spendKey(f.ctx); err == nil {
		usage.Wait, err = f.spendRate(f.ctx)
	}
	return usage, err
}

// permitTool sets the terms of a call that is allowed.
func (c *call) permitTool() error {
	c.terms.TimeoutMS = time.Duration(c.tool.Timeout).Milliseconds()
	c.terms.Recovery = c.tool.Recovery
	c.Receipt().Call.Recovery = c.tool.Recovery
	return c.offerNextRound()
}

func (c *call) checkHeaders() error {
	if len(c.Action.Properties.Headers) == 0 {
		return nil
	}
	input, unusable := c.pin.schema()
	if unusable != nil {
		return nil //nolint:nilerr // checkForm refuses the call.
	}
	return checkMirrors(input.Document(), c.args.values, c.Action.Properties.Headers)
}

func (c *call) checkForm() error {
	input, unusable := c.pin.schema()
	if unusable != nil {
		return unusable
	}
	if err := input.Check(c.args.values); err != nil {
		return err
	}
	return checkContractKeys(c.tool, input, c.args.values)
}
