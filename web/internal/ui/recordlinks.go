package ui

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// Paths of the pages that take access away.
const (
	GrantsPath      = tenant.ConsolePath + "/grants"
	EndGrantsPath   = tenant.ConsolePath + "/end-grants"
	SuspensionsPath = tenant.ConsolePath + "/suspensions"
	SuspendPath     = tenant.ConsolePath + "/suspend"
	ReleasePath     = tenant.ConsolePath + "/release-address"
	EndPath         = "/end"
	LiftPath        = "/lift"
)

// Grants lists who holds access now.
func (l Links) Grants() string { return l.Base + GrantsPath }

// Grant is one grant's page.
func (l Links) Grant(id string) string { return child(l.Grants(), id) }

// EndGrant ends that one alone.
func (l Links) EndGrant(id string) string { return l.Grant(id) + EndPath }

// Suspensions lists those in force.
func (l Links) Suspensions() string { return l.Base + SuspensionsPath }

// Release is the form that frees an address for another person.
func (l Links) Release() string { return l.Base + ReleasePath }

// Lift ends a suspension.
func (l Links) Lift(id string) string { return child(l.Suspensions(), id) + LiftPath }

// Suspend is the form, with a target filled in.
func (l Links) Suspend(target string) string {
	return WithParam(l.Base+SuspendPath, "target", target)
}

// EndGrants is the form that ends all of a target's grants.
func (l Links) EndGrants(target string) string {
	return WithParam(l.Base+EndGrantsPath, "target", target)
}

// GrantsOf takes a target, as a suspension spells it.
func (l Links) GrantsOf(target string) string {
	param, value := "subject", target
	switch kind, name, _ := strings.Cut(target, ":"); kind {
	case "server", "client":
		param, value = kind, name
	case "workload":
		param = "client"
	}
	return WithParam(l.Grants(), param, value)
}

// Paths of the pages that say what happened, and why.
const (
	OverviewPath   = tenant.ConsolePath + "/overview"
	ReceiptsPath   = tenant.ConsolePath + "/receipts"
	AuditLogPath   = ReceiptsPath + "/log"
	WhyPath        = tenant.ConsolePath + "/why"
	WhoReachesPath = WhyPath + "/server"
	ReachPath      = WhyPath + "/reach"
)

// Why explains one decision.
func (l Links) Why() string { return l.Base + WhyPath }

// Receipts lists the newest.
func (l Links) Receipts() string { return l.Base + ReceiptsPath }

// Receipt is one receipt's page.
func (l Links) Receipt(id string) string { return child(l.Receipts(), id) }

// WhoReaches lists who can get a token for a server.
func (l Links) WhoReaches(server string) string {
	return WithParam(l.Base+WhoReachesPath, "server", server)
}

// ReachOf takes a subject as a rule's who spells it.
func (l Links) ReachOf(subject string) string {
	return WithParam(l.Base+ReachPath, "subject", subject)
}

// WhyOf is Why with its question. It has no place for arguments, which must stay out of URLs.
func (l Links) WhyOf(subject, client, server string, scopes ...string) string {
	return WithQuery(l.Why(), url.Values{
		"subject": {subject},
		"client":  {client},
		"server":  {server},
		"scopes":  {strings.Join(scopes, " ")},
	})
}

// WhyRefused is empty unless the policy refused a known subject a server, and Why can put the same question.
// It has no field for an upstream, a sub-agent, a prompt or a resource.
func (l Links) WhyRefused(r *receipt.Receipt) string {
	if !r.Action.IsRequest() || r.Reason == "" || r.Reason == wire.ConnectionRequired || r.Subject == "" ||
		r.Server == "" || r.Server == grant.AdminAPI || r.Server == grant.OneAddress ||
		r.Action == receipt.TokenExchange ||
		r.Call != nil && r.Call.Method != wire.CallTool {
		return ""
	}
	client, scopes := r.Client, r.Requested
	if r.Agent != "" { // The rules were asked about the token's own client.
		client, scopes = r.Agent, nil
	}
	if slices.ContainsFunc(r.Actors, func(actor string) bool { return actor != client }) {
		return ""
	}
	subject := "user:id:" + r.Subject
	_, isClient := catalog.ClientOf(r.Subject)
	if _, isWorkload := catalog.WorkloadOf(r.Subject); isClient || isWorkload {
		subject, client = r.Subject, ""
	}
	if r.Call == nil {
		return l.WhyOf(subject, client, r.Server, scopes...)
	}
	if r.Asked != nil {
		scopes = r.Asked.Limit
	}
	call := url.Values{"tool": {r.Call.Name}, "receipt": {r.ID}}
	return l.WhyOf(subject, client, r.Server, scopes...) + "&" + call.Encode()
}

// ReceiptsWhere is the first page of those that a filter finds.
func (l Links) ReceiptsWhere(filter receipt.Filter) string {
	return WithQuery(l.Receipts(), url.Values{
		"outcome": {string(filter.Outcome)},
		"action":  {string(filter.Action)},
		"reason":  {string(filter.Reason)},
		"subject": {filter.Subject},
		"server":  {filter.Server},
		"client":  {filter.Client},
		"trace":   {filter.TraceID},
		"grant":   {filter.GrantID},
		"from":    {WriteTime(filter.From)},
		"until":   {WriteTime(filter.Until)},
	})
}

// AuditLog shows the state of the sealed log, and exports it.
func (l Links) AuditLog() string { return l.Base + AuditLogPath }

// SCIM shows what a provider has pushed, and whom it matches.
func (l Links) SCIM(key catalog.Key) string { return l.below(key, SCIMPath) }

// WriteTime gives what a browser's control for times takes, in UTC, or "" for none.
func WriteTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(ControlTime)
}

// ControlTime is the layout of that control.
const ControlTime = "2006-01-02T15:04:05"
