package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/evidence"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/manifest"
	"github.com/authz/authz/internal/scim"
	"github.com/authz/authz/internal/upstream"
	"github.com/authz/authz/metadata"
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

// save writes a draft and its receipt. A draft that changes nothing makes no revision.
func save(tx *gorm.DB, c Caller, next prepared, receipt *evidence.Receipt) (*Result, error) {
	draft := next.Draft
	receipt.Outcome, receipt.Revision = evidence.Allow, draft.Next.Revision()
	for _, change := range draft.Changes {
		receipt.Changes = append(receipt.Changes, describe(change))
	}
	if len(draft.Changes) == 1 && draft.Changes[0].Key.Kind == catalog.Servers {
		receipt.Server = draft.Changes[0].Key.Name
	}
	if len(draft.Changes) > 0 {
		if err := c.tenant.Catalog.Save(tx, draft, c.subject, receipt.ID, receipt.Time); err != nil {
			return nil, err
		}
	}
	for _, change := range draft.Changes {
		if err := forgetMovedTools(tx, c.tenant.Name, change); err != nil {
			return nil, err
		}
		if change.Key.Kind == catalog.Upstreams && change.After == nil {
			if err := upstream.Forget(tx, c.tenant.Name, change.Key.Name); err != nil {
				return nil, err
			}
		}
	}
	if err := scim.Relink(tx, c.tenant.Name, draft, receipt.Time); err != nil {
		return nil, err
	}
	if err := forgetWebhooks(tx, c.tenant.Name, draft); err != nil {
		return nil, err
	}
	if err := announceDecisions(tx, c, draft, receipt); err != nil {
		return nil, err
	}
	if err := followClients(tx, c.tenant.Name, draft); err != nil {
		return nil, err
	}
	if err := followServers(tx, c, next, receipt); err != nil {
		return nil, err
	}
	return &Result{Receipt: receipt.ID, Catalog: draft.Next, Changes: draft.Changes, Proposed: next.proposed()}, evidence.Insert(tx, c.tenant.Name, receipt)
}

// followClients brings what is kept outside the catalog in line with a draft.
func followClients(tx *gorm.DB, tenant string, draft *catalog.Draft) error {
	changed := slices.DeleteFunc(slices.Clone(draft.Changes), func(change catalog.Change) bool {
		return change.Key.Kind != catalog.Clients && change.Key.Kind != catalog.Workloads
	})
	if len(changed) == 0 {
		return nil
	}
	if slices.ContainsFunc(changed, func(change catalog.Change) bool { return change.After == nil }) {
		if err := grant.DropRemoved(tx, tenant, draft.Before, draft.Next); err != nil {
			return err
		}
	}
	return metadata.Reconcile(tx, tenant, draft.Next)
}

func describe(change catalog.Change) evidence.Change {
	described := evidence.Change{Kind: string(change.Key.Kind), Name: change.Key.Name, Operation: "update"}
	if change.Before == nil {
		described.Operation = "create"
	} else if change.After == nil {
		described.Operation = "delete"
	}
	return described
}
