package receipt

import (
	"encoding/json"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/wire"
)

// Call is the MCP message that a receipt is about.
type Call struct {
	Method string `json:"method"`
	// Name is a tool's, a prompt's or an event's, or a resource's URI without its query.
	Name        string   `json:"name,omitempty"`
	Risk        string   `json:"risk,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"`
	Needs       []string `json:"needed_scopes,omitempty"`
	// PageOf are the tools whose approved metadata names the resource as their App's page.
	PageOf []string `json:"page_of,omitempty"`
	// Digest is of all the arguments, under a key of the tenant's. Arguments are only the contract's log_args.
	Digest    string                     `json:"arguments_digest,omitempty"`
	Arguments map[string]json.RawMessage `json:"arguments,omitempty"`
	// Approval is the ID of the request that a person decides.
	Approval      string `json:"approval,omitempty"`
	Approver      string `json:"approver,omitempty"`
	ApproverEmail string `json:"approver_email,omitempty"`
	// Answer is "allowed" or "denied", in the receipt of that person's decision.
	Answer string `json:"answer,omitempty"`
	// Round counts the input_required answers before, and Retries the calls before with this idempotency key.
	Round   int `json:"round,omitempty"`
	Retries int `json:"retries,omitempty"`
	// Due is when a call that has not been reported on counts as incomplete.
	Due      time.Time `json:"due,omitzero"`
	Recovery string    `json:"recovery,omitempty"`
	// Withheld are the first of the entries that a list left out, or of the tools that had changed.
	Withheld []string `json:"withheld,omitempty"`
	// WithheldText are the first of the texts that had changed, and AcceptedText those that someone accepted.
	WithheldText []string `json:"withheld_text,omitempty"`
	AcceptedText []string `json:"accepted_text,omitempty"`
}

// Statuses of a call that has no Result.
const (
	Running    wire.CallStatus = "running"
	Incomplete wire.CallStatus = "incomplete"
)

// AwaitsResult reports whether the receipt allowed a call.
func (r *Receipt) AwaitsResult() bool { return r.Action == CallDecide && r.Outcome == Allow }

// Unreported is the status of such a call, while it has no Result.
func (r *Receipt) Unreported(now time.Time) wire.CallStatus {
	if now.Before(r.Call.Due) {
		return Running
	}
	return Incomplete
}

// ResultOf joins what followed a call: its report, and the exchanges of its caller token. It is nil for any other
// receipt.
func ResultOf(db *gorm.DB, tenant string, call *Receipt, now time.Time) (*wire.Result, error) {
	if !call.AwaitsResult() {
		return nil, nil
	}
	const mostFollowers = 100
	query := db.Where("trace_id = ? AND trace_id <> '' AND body LIKE ?", call.TraceID, `%"follows":"`+call.ID+`"%`)
	followers, err := find(query.Limit(mostFollowers), tenant)
	result := wire.Result{Status: call.Unreported(now)}
	var exchanged []string
	for _, follower := range followers {
		switch {
		case follower.Follows != call.ID || follower.Outcome != Allow:
		case follower.Result != nil:
			result = *follower.Result
		case follower.Upstream != "":
			exchanged = append(exchanged, follower.Upstream)
		}
	}
	result.Upstreams = slices.Compact(slices.Sorted(slices.Values(append(exchanged, result.Upstreams...))))
	return &result, err
}

// CallsTo returns a server's latest calls and their reports, the newest first. They lack their groups, which can be
// thousands.
func CallsTo(db *gorm.DB, tenant, server string, since time.Time, limit int) (calls []Receipt, err error) {
	for filter := (Filter{From: since}); len(calls) < limit; filter.Before = calls[len(calls)-1].ID {
		size := min(scanPage, limit-len(calls))
		query := filter.span(db, tenant).Where("server = ? AND action IN ?", server, []Action{CallDecide, CallFinish})
		page, err := find(query.Limit(size), tenant)
		for _, call := range page {
			call.Groups, call.DenyGroups = nil, nil
			calls = append(calls, call)
		}
		if err != nil || len(page) < size {
			return calls, err
		}
	}
	return calls, nil
}
