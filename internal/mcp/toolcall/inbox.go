package toolcall

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// recentSignIn is how long after their provider authenticated them a person can allow a call.
	recentSignIn = 5 * time.Minute
	maxListed    = 10_000
)

// The refusals of a person's answer.
var (
	ErrNoApproval = grant.Refuse(
		wire.InvalidRequest,
		"No such call waits. A request lasts an hour, and an answer ten minutes.",
	)
	ErrNotTheirs = grant.Refuse(
		wire.AccessDenied,
		"This call is for someone else to decide.",
	).Because(wire.NotPermitted)
	ErrDecided   = grant.Refuse(wire.InvalidRequest, "This call has been decided already.")
	ErrEnded     = grant.Refuse(wire.InvalidRequest, "The access under which this call was asked for has ended.")
	ErrOldSignIn = grant.Refuse(
		wire.LoginRequired,
		"To allow a call, you must have proved who you are within the last five minutes.",
	)
)

// Review is an approval, as one person may see it.
type Review struct {
	Approval
	// Arguments are nil once the approval is used. Definition is the tool's, as approved.
	Arguments, Definition json.RawMessage
	// MayDecide is false for a caller who can only watch. Without IsRecent they must sign in again to allow.
	MayDecide, IsRecent bool
	// Result is how the call that used the approval has ended, or empty if that is not known.
	Result wire.CallStatus
}

func (a *Approval) isFor(current *catalog.Snapshot, person policy.Subject) bool {
	tool := current.Tool(a.Server, a.Tool)
	return tool != nil && policy.MayApprove(current, current.Server(a.Server), tool, a.Subject, person)
}

func isRecent(session *signin.Session, now time.Time) bool {
	return session.AuthenticatedWithin(recentSignIn, now)
}

// Waiting lists a tenant's pending approvals, the oldest first.
func (s *Service) Waiting(ctx context.Context, t *tenant.Tenant) ([]Approval, error) {
	return s.waiting(ctx, t, func(Approval) bool { return true })
}

// Inbox lists those that a person may decide.
func (s *Service) Inbox(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
	session *signin.Session,
) ([]Approval, error) {
	person := session.Person.Subject(current, s.now())
	return s.waiting(ctx, t, func(a Approval) bool { return a.isFor(current, person) })
}

func (s *Service) waiting(ctx context.Context, t *tenant.Tenant, wanted func(Approval) bool) ([]Approval, error) {
	var pending []Approval
	err := s.db.Read(ctx).Omit("sealed").
		Where("tenant = ? AND status = ? AND expires_ms > ?", t.Name, Pending, s.now().UnixMilli()).
		Order("id").Limit(maxListed).Find(&pending).Error
	if err != nil {
		return nil, err
	}
	return s.withoutEnded(ctx, t, slices.DeleteFunc(pending, func(a Approval) bool { return !wanted(a) }))
}

func (s *Service) findApproval(ctx context.Context, t *tenant.Tenant, id string) (*Approval, error) {
	if !store.CanHold(id) {
		return nil, ErrNoApproval
	}
	found, err := store.Find[Approval](
		s.db.Read(ctx).Where("tenant = ? AND id = ? AND expires_ms > ?", t.Name, id, s.now().UnixMilli()),
	)
	if err == nil && found == nil {
		return nil, ErrNoApproval
	}
	if err != nil || found.Status != Pending && found.Status != Allowed {
		return found, err
	}
	live, err := s.withoutEnded(ctx, t, []Approval{*found})
	if len(live) == 0 {
		found.Status = Ended
	}
	return found, err
}

// resultOf is empty if the call's receipt is not known.
func (s *Service) resultOf(ctx context.Context, used *Approval) (wire.CallStatus, error) {
	call, err := receipt.Get(s.db.Read(ctx), used.Tenant, used.SpentBy)
	if errors.Is(err, receipt.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	result, err := receipt.ResultOf(s.db.Read(ctx), used.Tenant, call, s.now())
	if err != nil {
		return "", err
	}
	return result.Status, nil
}

// Review shows an approval to whoever may decide it, and to its caller.
func (s *Service) Review(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
	session *signin.Session,
	id string,
) (*Review, error) {
	found, err := s.findApproval(ctx, t, id)
	if err != nil {
		return nil, err
	}
	review := &Review{
		Approval:  *found,
		MayDecide: found.isFor(current, session.Person.Subject(current, s.now())),
		IsRecent:  isRecent(session, s.now()),
	}
	if !review.MayDecide && found.Subject != session.Person.ID {
		return nil, ErrNotTheirs
	}
	if found.Status == Used {
		review.Result, err = s.resultOf(ctx, found)
	} else {
		review.Arguments, err = t.Key().Open(found.Sealed, found.binding()...)
	}
	if err != nil {
		return nil, err
	}
	review.Definition, err = s.Definition(ctx, t, found.Fingerprint)
	if tool := current.Tool(found.Server, found.Tool); tool != nil && tool.WordingVaries {
		review.Definition = wire.WithoutWording(review.Definition) // The request may be older than that key.
	}
	return review, err
}

// Answer records a person's decision. Of racing answers, the first stands.
func (s *Service) Answer(
	ctx context.Context,
	t *tenant.Tenant,
	session *signin.Session,
	id string,
	allow bool,
) (receiptID string, err error) {
	return s.step.Record(ctx, t, receipt.CallApprove, func(ctx context.Context, op *grant.Operation) error {
		person, err := op.LoadSubject(ctx, session.Person.ID)
		if err != nil {
			return err
		}
		found, err := s.findApproval(ctx, t, id)
		if err != nil {
			return err
		}
		r := op.Receipt()
		r.Server = found.Server
		r.Agent = found.Client
		r.Follows = found.ID
		r.TraceID = found.TraceID
		r.Call = &receipt.Call{
			Method:      wire.CallTool,
			Name:        found.Tool,
			Fingerprint: found.Fingerprint,
			Approval:    found.ID,
		}
		if err := op.CheckSuspended(wire.AccessDenied); err != nil {
			return err
		}
		switch {
		case !found.isFor(op.Catalog, person):
			return ErrNotTheirs
		case found.Status == Ended:
			return ErrEnded
		case found.Status != Pending:
			return ErrDecided
		case allow && !isRecent(session, op.Now):
			return ErrOldSignIn
		}
		answer := &Approval{
			Status:        Denied,
			Approver:      person.ID,
			ApproverEmail: person.Email,
			ApproverEpoch: session.Person.Epoch,
			ExpiresMS:     op.Now.Add(approvalLifetime).UnixMilli(),
		}
		if allow {
			answer.Status = Allowed
		}
		r.Call.Answer = string(answer.Status)
		op.WriteIfGranted(func(tx *gorm.DB) error {
			return store.OneRow(
				tx.Model(&Approval{Tenant: found.Tenant, ID: found.ID}).Where("status = ?", Pending).Updates(answer),
			)
		})
		op.WriteIfGranted(found.event(
			op,
			catalog.EventApprovalDecided,
			fmt.Sprintf(
				"%s %s the call of %s on %s by %s.",
				cmp.Or(person.Email, person.ID),
				answer.Status,
				found.Tool,
				found.Server,
				cmp.Or(found.Email, found.Subject),
			),
		))
		op.Accept()
		return nil
	})
}
