package toolcall

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/webhook"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// approvalLifetime is how long a person's answer stands, and pendingLifetime how long it is waited for.
	approvalLifetime, pendingLifetime = 10 * time.Minute, time.Hour
	// maxPending is for one subject.
	maxPending = 20
	// maxReviewedBytes is the most that a person is asked to read.
	maxReviewedBytes = 64 << 10
)

// Status is how far an Approval has come.
type Status string

// The statuses.
const (
	Pending Status = "pending"
	Allowed Status = "allowed"
	Denied  Status = "denied"
	Used    Status = "used"
	// Ended is never stored. It is that of one that waited or was allowed, when the access that asked for it has ended.
	Ended Status = "ended"
)

// Approval is one call that waits for a person, or has their answer.
type Approval struct {
	Tenant string `json:"-" gorm:"primaryKey"`
	// ID is that of the receipt that first asked.
	ID          string   `json:"id" gorm:"primaryKey"`
	CallKey     string   `json:"-"`
	Server      string   `json:"server"`
	Tool        string   `json:"tool"`
	Fingerprint string   `json:"fingerprint"`
	Subject     string   `json:"subject"`
	Email       string   `json:"email,omitempty"`
	Client      string   `json:"client"`
	Actors      []string `json:"actors,omitempty" gorm:"serializer:json"`
	TraceID     string   `json:"trace_id"`
	Sealed      []byte   `json:"-"`

	Status        Status `json:"status"`
	Approver      string `json:"approver,omitempty"`
	ApproverEmail string `json:"approver_email,omitempty"`
	ApproverEpoch int64  `json:"-" gorm:"column:approver_era"`
	// SpentBy is the receipt of the call that used it.
	SpentBy   string `json:"-"`
	CreatedMS int64  `json:"-" gorm:"column:created_ms"`
	ExpiresMS int64  `json:"-" gorm:"column:expires_ms"`

	Since time.Time `json:"since" gorm:"-"`
	Until time.Time `json:"until" gorm:"-"`
}

// TableName is for GORM.
func (Approval) TableName() string { return "call_approvals" }

// AfterFind is for GORM.
func (a *Approval) AfterFind(*gorm.DB) error {
	a.Since, a.Until = time.UnixMilli(a.CreatedMS).UTC(), time.UnixMilli(a.ExpiresMS).UTC()
	return nil
}

func (a *Approval) binding() []string { return []string{a.TableName(), a.Tenant, a.ID} }

func (a *Approval) link(t *tenant.Tenant) string { return t.URL + tenant.ApprovalsPath + "/" + a.ID }

// event holds no argument, since a channel has more readers than the page.
func (a *Approval) event(op *grant.Operation, kind catalog.EventType, text string) func(*gorm.DB) error {
	event := webhook.Event{
		Type: kind, Time: op.Now, Text: text, Link: a.link(op.Tenant), Receipt: op.Receipt().ID,
		Server: a.Server, Tool: a.Tool, Subject: a.Subject, Email: a.Email, Client: a.Client,
	}
	return func(tx *gorm.DB) error { return webhook.Enqueue(tx, a.Tenant, op.Catalog, event) }
}

// unusedFor finds the one approval of a call that has not been used. The status is spelt out as in its index.
func unusedFor(db *gorm.DB, tenant, callKey string) *gorm.DB {
	return db.Model(&Approval{}).Where("tenant = ? AND call_key = ? AND status <> 'used'", tenant, callKey)
}

func (f liveFacts) Approval() (policy.Approval, error) {
	f.needsApproval = true
	if holds, err := f.takeEarlierRounds(f.ctx); holds && err == nil {
		return policy.Given, nil
	} else if err != nil {
		return policy.NotRequested, err
	}
	found, err := store.Find[Approval](unusedFor(f.db.Read(f.ctx), f.Tenant.Name, f.id).Omit("sealed"))
	state := policy.NotRequested
	if err == nil && found != nil && f.Now.Before(found.Until) {
		state, err = f.take(f.ctx, found)
	}
	if err != nil || state != policy.NotRequested {
		return state, err
	}
	f.lapsed = found
	return f.mayRequest(f.ctx)
}

// take shares an approval that waits, and spends one that is given. One that no longer counts is NotRequested.
func (c *call) take(ctx context.Context, found *Approval) (policy.Approval, error) {
	switch found.Status {
	case Pending:
		if ended, err := c.hasEnded(ctx, found.ID); ended {
			return policy.NotRequested, err
		}
		c.waiting = found
		return policy.Waiting, nil
	case Denied:
		c.noteApprover(found.ID, found.Approver, found.ApproverEmail)
		return policy.Declined, nil
	default:
	}
	if holds, err := c.takeApprover(ctx, found.ID, found.Approver, found.ApproverEpoch); !holds {
		return policy.NotRequested, err
	}
	c.approvedUntil = found.Until
	c.WriteIfGranted(func(tx *gorm.DB) error {
		spent := &Approval{Status: Used, SpentBy: c.Receipt().ID}
		return store.OneRow(tx.Model(found).Where("status = ?", Allowed).Updates(spent))
	})
	return policy.Given, nil
}

func (c *call) noteApprover(approval, approver, email string) {
	recorded := c.Receipt().Call
	recorded.Approval = approval
	recorded.Approver = approver
	recorded.ApproverEmail = email
}

// takeEarlierRounds reports whether the approval of the call's first round covers this one.
func (c *call) takeEarlierRounds(ctx context.Context) (holds bool, err error) {
	if c.before == nil || c.before.Approval == "" {
		return false, nil
	}
	used, err := store.Find[Approval](
		c.db.Read(ctx).Select("id").Where("tenant = ? AND id = ?", c.Tenant.Name, c.before.Approval),
	)
	if err != nil || used == nil {
		return false, err
	}
	return c.takeApprover(ctx, used.ID, c.before.Approver, c.before.ApproverEpoch)
}

// takeApprover records who approved, if they still could, and neither their access nor the caller's has been ended
// since.
func (c *call) takeApprover(ctx context.Context, approval, approver string, epoch int64) (holds bool, err error) {
	if ended, err := c.hasEnded(ctx, approval); ended {
		return false, err
	}
	person, err := c.people.Current(ctx, c.Tenant.Name, approver)
	if err != nil {
		return false, err
	}
	subject := person.Subject(c.Catalog, c.Now)
	holds = epoch == person.Epoch && !c.Suspensions.HoldsPerson(c.Catalog, person) &&
		policy.MayApprove(c.Catalog, c.server, c.tool, c.claims.Subject, subject)
	if holds {
		c.noteApprover(approval, approver, subject.Email)
		c.approverEpoch = epoch
	}
	return holds, nil
}

// mayRequest says why a person cannot be asked, if so.
func (c *call) mayRequest(ctx context.Context) (policy.Approval, error) {
	var waiting []Approval
	err := c.db.Read(ctx).Select("id").
		Where("tenant = ? AND subject = ?", c.Tenant.Name, c.claims.Subject).
		Where("status = ? AND expires_ms > ?", Pending, c.Now.UnixMilli()).
		Find(&waiting).Error
	if err == nil && len(waiting) >= maxPending {
		waiting, err = c.withoutEnded(ctx, c.Tenant, waiting)
	}
	switch {
	case len(waiting) >= maxPending:
		return policy.TooManyWaiting, err
	case len(c.args.canonical) > maxReviewedBytes:
		return policy.TooLongToRead, err
	default:
		return policy.NotRequested, err
	}
}

// requestApproval returns the link to the call's approval. The first call stores it, and retries share it.
func (c *call) requestApproval() (link string) {
	if c.waiting == nil {
		c.waiting = c.newApproval()
	}
	c.Receipt().Call.Approval = c.waiting.ID
	return c.waiting.link(c.Tenant)
}

func (c *call) newApproval() *Approval {
	receipt := c.Receipt()
	asked := &Approval{
		Tenant:      c.Tenant.Name,
		ID:          receipt.ID,
		CallKey:     c.id,
		Server:      c.server.Name,
		Tool:        c.tool.Name,
		Fingerprint: c.pin.Shown,
		TraceID:     receipt.TraceID,
		Subject:     c.claims.Subject,
		Email:       receipt.Email,
		Client:      c.claims.ClientID,
		Actors:      append([]string{}, receipt.Actors...),
		Status:      Pending,
		CreatedMS:   c.Now.UnixMilli(),
		ExpiresMS:   c.Now.Add(pendingLifetime).UnixMilli(),
	}
	if c.tool.WordingVaries { // The approval's page shows this form, and the pin's may have another person's wording.
		pinned, _ := readSighting(wire.WithoutWording(json.RawMessage(c.pin.Definition))) // Its schema has been read.
		asked.Fingerprint = pinned.fingerprint
		c.Write(func(tx *gorm.DB) error {
			return keepDefinition(tx, asked.Tenant, pinned.fingerprint, pinned.definition)
		})
	}
	asked.Sealed = c.Tenant.Key().Seal(c.args.canonical, asked.binding()...)
	if old := c.lapsed; old != nil {
		c.Write(func(tx *gorm.DB) error { return tx.Where("status = ?", old.Status).Delete(old).Error })
	}
	c.Write(func(tx *gorm.DB) error { return insertNew(tx, asked) })
	who := cmp.Or(asked.Email, asked.Subject)
	text := fmt.Sprintf("A call of %s on %s by %s waits for approval.", asked.Tool, asked.Server, who)
	c.Write(asked.event(c.Operation, catalog.EventApprovalRequested, text))
	return asked
}
