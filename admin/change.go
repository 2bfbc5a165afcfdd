package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/audit/webhook"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/scim"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/upstream"
	"github.com/authz/authz/metadata/clients"
)

// Result is a change that was committed with its receipt, or that now waits for a second person.
type Result struct {
	Receipt string
	// Catalog is the catalog afterwards. Changes is empty if it is as it was.
	Catalog *catalog.Snapshot
	Changes []catalog.Change
	// Proposals hold what waits. Those of a dry run have no ID.
	Proposals []*Proposal

	// revocations are of the connections that the change has deleted.
	revocations []func()
}

// committed starts what must wait for the commit.
func (r *Result) committed() {
	for _, revoke := range r.revocations {
		revoke()
	}
}

// Waiting is the first proposal, or nil if all of the change holds. Only a manifest makes several.
func (r *Result) Waiting() *Proposal {
	if r == nil || len(r.Proposals) == 0 {
		return nil
	}
	return r.Proposals[0]
}

// changeRequest is a change that someone asks for.
type changeRequest struct {
	action receipt.Action
	// target is the object that the caller names, if there is one.
	target catalog.Key
	// plan makes the edit from the locked catalog.
	plan func(current *catalog.Snapshot) (catalog.Edit, error)
	// mayToo, if any, admits a caller who lacks the role.
	mayToo func(current *catalog.Snapshot) bool
	// beside, if any, changes what is kept outside the catalog, before the plan is made.
	beside func(tx *gorm.DB, current *catalog.Snapshot, receipt *receipt.Receipt) error
	// documents are where the edit's objects were read from, if anywhere.
	documents []*manifest.Document
	// details, if any, are what a proposal needs beside the edit. They are read after the plan is made.
	details *proposalDetails
	// agreed is the proposal that the caller approves, if any. The change then does not wait again.
	agreed *Proposal
	// anyKind is set in place of a target. Each object that changes then takes the role of its kind.
	anyKind bool
	// dryRun stops once the change is prepared. Only a refusal is recorded.
	dryRun bool
	// hasTwoOwners says that they have been counted, which is not done under the lock.
	hasTwoOwners bool
}

func (p changeRequest) checkRole(has catalog.Role) *Error {
	if p.anyKind {
		return requireRole(has, catalog.Approver, "apply a manifest")
	}
	return requireRole(has, roleFor(p.target.Kind), "change "+string(p.target.Kind))
}

// change is the one way in which a caller changes the catalog.
func (s *Service) change(ctx context.Context, c Caller, p changeRequest) (*Result, error) {
	result, recorded, err := s.tryChange(ctx, c, p)
	if uncounted, ok := errors.AsType[*ownersUncountedError](err); ok {
		if err = s.checkTwoOwners(ctx, c, uncounted.next); err == nil {
			p.hasTwoOwners = true
			result, recorded, err = s.tryChange(ctx, c, p)
		}
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return nil, s.recordRefusal(ctx, c.tenant, recorded, refusal)
	}
	if invalid, ok := errors.AsType[*catalog.InvalidError](err); ok {
		// The faults quote the request, so only their number is recorded.
		recorded.Description, invalid.Receipt = invalid.Summary(), recorded.ID
		return nil, cmp.Or(receipt.Insert(s.db.Exec(ctx), c.tenant.Name, recorded), err)
	}
	if err != nil {
		return nil, err
	}
	c.tenant.Catalog.Adopt(result.Catalog)
	result.committed()
	return result, nil
}

// tryChange leaves it to its caller to record a refusal.
func (s *Service) tryChange(
	ctx context.Context,
	c Caller,
	p changeRequest,
) (result *Result, receipt *receipt.Receipt, err error) {
	err = s.db.Write(ctx, func(tx *gorm.DB) error {
		current, err := c.tenant.Catalog.Lock(tx)
		if err != nil {
			return err
		}
		receipt = s.newReceipt(ctx, c, p.action, current)
		if p.target.Kind == catalog.Servers && current.Get(p.target) != nil {
			receipt.Server = p.target.Name
		}
		// The role comes first, so that a caller without it learns nothing from the faults.
		if refusal := p.checkRole(c.Role(current)); refusal != nil && (p.mayToo == nil || !p.mayToo(current)) {
			return refusal
		}
		if p.agreed != nil {
			if err := s.takeProposal(tx, c, current, p.agreed, receipt); err != nil {
				return err
			}
		}
		next, err := prepare(tx, c, current, p, receipt)
		if err != nil {
			return err
		}
		switch {
		case p.agreed == nil && mustWait(p.action, next.Draft):
			result, err = s.proposeChange(tx, c, next, p, receipt)
		case p.dryRun:
			result = &Result{Catalog: current, Changes: next.Changes}
		default:
			result = new(Result)
			err = s.save(tx, c, next.Draft, receipt, result)
		}
		return err
	})
	return result, receipt, err
}

// prepared is a checked change, with the role that it takes.
type prepared struct {
	*catalog.Draft
	role    catalog.Role
	details proposalDetails
}

func prepare(
	tx *gorm.DB,
	c Caller,
	current *catalog.Snapshot,
	p changeRequest,
	receipt *receipt.Receipt,
) (*prepared, error) {
	if err := markUndoPoint(tx); err != nil {
		return nil, err
	}
	if p.beside != nil {
		if err := p.beside(tx, current, receipt); err != nil {
			return nil, err
		}
	}
	edit, err := p.plan(current)
	if err != nil {
		return nil, err
	}
	draft, faults := current.With(edit, c.tenant.Site())
	next := &prepared{Draft: draft, details: *cmp.Or(p.details, new(proposalDetails))}
	next.details.Call = receipt.Call
	if next.role, err = requireRoles(tx, c, next, p); err != nil {
		return nil, err
	}
	if err := manifest.Refusal(faults, p.documents...); err != nil {
		return nil, err
	}
	if refusal := cmp.Or(checkAnOwnerIsLeft(c, draft), checkASecondIsLeft(draft)); refusal != nil {
		return nil, refusal
	}
	if turnsOnTwoPeople(draft) && !p.hasTwoOwners {
		return nil, &ownersUncountedError{next: draft.Next}
	}
	return next, nil
}

// proposeChange saves what holds at once, and makes proposals of the rest.
func (s *Service) proposeChange(
	tx *gorm.DB,
	c Caller,
	next *prepared,
	p changeRequest,
	receipt *receipt.Receipt,
) (*Result, error) {
	if err := undoWrites(tx); err != nil {
		return nil, err
	}
	now, waiting := holdBack(next.Draft, c.tenant.Site())
	result := &Result{Catalog: next.Before, Changes: now.Changes}
	for _, changes := range groupChanges(waiting) {
		result.Proposals = append(result.Proposals, newProposal(p.action, next.role, changes, next.details))
	}
	if p.dryRun {
		return result, nil
	}
	// The proposals go first, so that a refusal of one leaves the receipt as it was.
	result.Catalog = now.Next
	if err := s.propose(tx, c, result); err != nil || len(now.Changes) == 0 {
		return result, err
	}
	return result, s.save(tx, c, now, receipt, result)
}

// save writes a draft and its receipt, and fills in the result. A draft that changes nothing makes no revision.
func (s *Service) save(tx *gorm.DB, c Caller, draft *catalog.Draft, recorded *receipt.Receipt, result *Result) error {
	result.Receipt = recorded.ID
	result.Catalog = draft.Next
	result.Changes = draft.Changes
	recorded.Outcome, recorded.Revision = receipt.Allow, draft.Next.Revision()
	for _, change := range draft.Changes {
		recorded.Changes = append(recorded.Changes, describe(change))
	}
	if len(draft.Changes) == 1 && draft.Changes[0].Key.Kind == catalog.Servers {
		recorded.Server = draft.Changes[0].Key.Name
	}
	if len(draft.Changes) > 0 {
		if err := c.tenant.Catalog.Save(tx, draft, c.subject, recorded.ID, recorded.Time); err != nil {
			return err
		}
	}
	for _, change := range draft.Changes {
		if err := s.forgetRemoved(tx, c.tenant, change, result); err != nil {
			return err
		}
	}
	removed, err := scim.Relink(tx, c.tenant.Name, draft, recorded.Time)
	if err != nil {
		return err
	}
	if len(removed) > 0 {
		result.revocations = append(
			result.revocations,
			func() { s.upstreams.RevokeLater(c.tenant, draft.Before, removed) },
		)
	}
	isOfRoles := func(change catalog.Change) bool { return change.Key.Kind == catalog.Admins && change.Before != nil }
	if slices.ContainsFunc(draft.Changes, isOfRoles) && s.upstreams != nil {
		ctx := context.WithoutCancel(tx.Statement.Context)
		result.revocations = append(result.revocations, func() { s.upstreams.EndLapsedLoans(ctx, c.tenant) })
	}
	if err := announceDecisions(tx, c, draft, recorded); err != nil {
		return err
	}
	if err := followClients(tx, c.tenant.Name, draft); err != nil {
		return err
	}
	if err := grantRequests(tx, c, draft, recorded.Time); err != nil {
		return err
	}
	return receipt.Insert(tx, c.tenant.Name, recorded)
}

// forgetRemoved deletes what is kept for an object that is removed. A server's pins also go when it has a new address,
// and otherwise follow its contracts.
func (s *Service) forgetRemoved(tx *gorm.DB, t *tenant.Tenant, change catalog.Change, result *Result) error {
	switch before := change.Before.(type) {
	case *catalog.Server:
		after, _ := change.After.(*catalog.Server)
		if after == nil || after.MovedFrom(before) {
			return errors.Join(toolcall.Forget(tx, t.Name, before.Name), upstream.EndLoan(tx, t.Name, before.Name))
		}
		return s.calls.Repin(tx, t.Name, before, after)
	case *catalog.Webhook:
		if change.After == nil {
			return webhook.Forget(tx, t.Name, before.Name)
		}
	case *catalog.Upstream:
		if change.After == nil {
			revoke, err := s.upstreams.Forget(tx, t, before)
			result.revocations = append(result.revocations, revoke)
			return err
		}
	}
	return nil
}

// followClients brings what is kept outside the catalog in line with a draft.
func followClients(tx *gorm.DB, tenant string, draft *catalog.Draft) error {
	changed := slices.DeleteFunc(slices.Clone(draft.Changes), func(change catalog.Change) bool {
		return change.Key.Kind != catalog.Clients && change.Key.Kind != catalog.Workloads
	})
	if len(changed) == 0 {
		return nil
	}
	if slices.ContainsFunc(changed, movesGrants) {
		if err := grant.FollowClients(tx, tenant, draft.Before, draft.Next); err != nil {
			return err
		}
		if err := toolcall.DropRemoved(tx, tenant, draft.Before, draft.Next); err != nil {
			return err
		}
	}
	return clients.Reconcile(tx, tenant, draft.Next)
}

// movesGrants reports whether a change can leave a grant without its client, or with another.
func movesGrants(change catalog.Change) bool {
	before, _ := change.Before.(*catalog.Client)
	after, _ := change.After.(*catalog.Client)
	return change.After == nil || before.IsApp() || after.IsApp() ||
		strings.HasPrefix(change.Key.Name, catalog.RegisteredPrefix)
}

func describe(change catalog.Change) receipt.Change {
	described := receipt.Change{Kind: string(change.Key.Kind), Name: change.Key.Name, Operation: "update"}
	if change.Before == nil {
		described.Operation = "create"
	} else if change.After == nil {
		described.Operation = "delete"
	}
	return described
}

// EditsOf describes changes as their differences.
func EditsOf(changes []catalog.Change) []Edit {
	edits := make([]Edit, len(changes))
	for i, change := range changes {
		edits[i] = editOf(change)
	}
	return edits
}
