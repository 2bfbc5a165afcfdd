// Package toolcall decides each message to an MCP server, as an AuthZEN decision point.
//
// A question comes over HTTP (endpoint.go) or by a call (direct.go) to one entry (decisionpoint.go).
// It runs inside the shared step (evaluate.go), which puts it to policy.Decide. For a tool, this package finds the
// facts that the decision asks for, and spends them if it allows: the definition (pin.go, form.go), the arguments
// (call.go), the idempotency key, the rate (rate.go) and the approval. A list is decided entry by entry (list.go),
// and the text that a model reads in it or in a handshake is pinned too (text.go). Those pins also say which
// pages an App's tools cover (resource.go), and what a skill's files hold (skill.go).
// The one address asks about its own token (oneaddress.go), and lists what is stored (stored.go).
// People answer approvals (inbox.go), and servers report how calls ended (outcome.go, incomplete.go).
package toolcall

import (
	"context"
	"errors"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/platform/cache"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/wire"
)

// Service decides for every tenant.
type Service struct {
	// FindProtocol must be set before the first question.
	FindProtocol ProtocolFinder

	db     *store.DB
	step   *grant.Step
	people *directory.Directory
	now    func() time.Time
	pins   *cache.Cache[pinKey, *cachedPin]
	views  *cache.Cache[viewKey, view]
	forms  *cache.Cache[formKey, wire.ToolForm]
	// running are the latest allowed calls, so that their outcomes need no query.
	running *cache.Cache[callKey, *receipt.Receipt]
}

// New reads nothing yet.
func New(db *store.DB, step *grant.Step, people *directory.Directory, now func() time.Time) *Service {
	return &Service{
		db: db, step: step, people: people, now: now, pins: newPinCache(), views: newViewCache(),
		forms:   cache.New[formKey, wire.ToolForm](cachedForms, pinCacheTime),
		running: cache.New[callKey, *receipt.Receipt](rememberedCalls, callMemory),
	}
}

// Sweep deletes the rows that have expired.
func (s *Service) Sweep(ctx context.Context, now time.Time) (err error) {
	for _, table := range []string{rateRow{}.TableName(), keyRow{}.TableName(), Approval{}.TableName()} {
		err = errors.Join(err, s.db.Sweep(ctx, table, "tenant, id", now))
	}
	return err
}

// deny refuses a message whose token is good. The description reaches a model and a receipt, so it quotes no argument.
func deny(format string, args ...any) *grant.RefusalError {
	return grant.Refuse(wire.AccessDenied, format, args...).Because(wire.NotPermitted)
}
