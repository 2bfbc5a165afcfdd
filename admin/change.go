package admin

import (
	"cmp"
	"context"
	"errors"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/evidence"
	"github.com/authz/authz/internal/manifest"
)

// Result is a change that was committed with its receipt.
type Result struct {
	Receipt string
	// Catalog is the catalog afterwards. Changes is empty if it is as it was.
	Catalog *catalog.Snapshot
	Changes []catalog.Change
	// Proposed names the servers whose approval now waits for a second person.
	Proposed []string
}

// changeRequest is a change that someone asks for.
type changeRequest struct {
	action evidence.Action
	// target is the object that the caller names, if there is one.
	target catalog.Key
	// plan makes the edit from the locked catalog.
	plan func(current *catalog.Snapshot) (catalog.Edit, error)
	// mayToo, if any, admits a caller who lacks the role.
	mayToo func(current *catalog.Snapshot) bool
	// beside, if any, changes what is kept outside the catalog, before the plan is made.
	beside func(tx *gorm.DB, current *catalog.Snapshot, receipt *evidence.Receipt) error
	// documents are where the edit's objects were read from, if anywhere.
	documents []*manifest.Document
	// approval, if any, is the one that the plan gives. It is read after the plan is made.
	approval *verdict
	// anyKind is set in place of a target. Each object that changes then takes the role of its kind.
	anyKind bool
	// dryRun stops once the change is prepared. Only a refusal is recorded.
	dryRun bool
}

func (p changeRequest) checkRole(has catalog.Role) *Error {
	if p.anyKind {
		return requireRole(has, catalog.Approver, "apply a manifest")
	}
	return requireRole(has, roleFor(p.target.Kind), "change "+string(p.target.Kind))
}

// prepared is a checked change, less the approvals that must wait for a second person.
type prepared struct {
	*catalog.Draft
	held []heldApproval
}

// change is the one way in which a caller changes the catalog.
func (s *Service) change(ctx context.Context, c Caller, p changeRequest) (result *Result, err error) {
	var receipt *evidence.Receipt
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
		if p.beside != nil {
			if err := p.beside(tx, current, receipt); err != nil {
				return err
			}
		}
		next, err := prepare(c, current, p)
		if err != nil {
			return err
		}
		if p.dryRun {
			result = &Result{Catalog: current, Changes: next.Changes, Proposed: next.proposed()}
			return nil
		}
		if p.approval != nil && len(next.held) > 0 {
			receipt.Action = evidence.ServerPropose
		}
		result, err = save(tx, c, next, receipt)
		return err
	})
	if refusal, ok := errors.AsType[*Error](err); ok {
		return nil, s.recordRefusal(ctx, c.tenant, receipt, refusal)
	}
	if invalid, ok := errors.AsType[*catalog.InvalidError](err); ok {
		// The faults quote the request, so only their number is recorded.
		receipt.Description, invalid.Receipt = invalid.Summary(), receipt.ID
		return nil, cmp.Or(evidence.Insert(s.db.Exec(ctx), c.tenant.Name, receipt), err)
	}
	if err != nil {
		return nil, err
	}
	c.tenant.Catalog.Adopt(result.Catalog)
	return result, nil
}

func prepare(c Caller, current *catalog.Snapshot, p changeRequest) (prepared, error) {
	edit, err := p.plan(current)
	if err != nil {
		return prepared{}, err
	}
	var held []heldApproval
	if p.approval == nil {
		held = holdApprovals(current, edit)
	}
	draft, faults := current.With(edit, c.tenant.Site())
	role := c.Role(current)
	for _, change := range draft.Changes {
		if refusal := requireRole(role, roleFor(change.Key.Kind), "change "+string(change.Key.Kind)); p.anyKind && refusal != nil {
			return prepared{}, refusal
		}
		if refusal := checkReserved(c, current, change); refusal != nil {
			return prepared{}, refusal
		}
	}
	if err := manifest.Refusal(faults, p.documents...); err != nil {
		return prepared{}, err
	}
	if refusal := checkAnOwnerIsLeft(c, draft); refusal != nil {
		return prepared{}, refusal
	}
	if p.approval != nil && p.approval.proposes && len(draft.Changes) > 0 {
		return prepared{Draft: &catalog.Draft{Before: current, Next: current}, held: []heldApproval{{server: p.target.Name, terms: p.approval.terms}}}, nil
	}
	return prepared{Draft: draft, held: held}, nil
}
