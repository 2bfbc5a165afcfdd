package policy

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Obstacle refuses a request whatever the rules say.
type Obstacle struct {
	Code   string      `json:"code"`
	Reason wire.Reason `json:"reason"`
	// Problem is a clause that can follow "because". Remedy is a sentence. Both are for an administrator.
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
	// About is the kind of object to change.
	About catalog.Kind `json:"about"`

	// Error and Description are for the caller. With no Error, the request's usual one is given.
	Error       wire.ErrorCode `json:"-"`
	Description string         `json:"-"`
	// AboutGroups says that unknown groups may be the cause.
	AboutGroups bool `json:"-"`
	// ofCatalog says that it rests on nothing but the catalog and what a receipt keeps.
	ofCatalog bool
}

// IsReplayable reports whether a change to the catalog is all that it could take to turn the decision.
func (d Decision) IsReplayable() bool {
	return !slices.ContainsFunc(d.Obstacles, func(o Obstacle) bool { return !o.ofCatalog })
}

func inCatalog(about catalog.Kind, code string, reason wire.Reason, problem, remedy string) Obstacle {
	return Obstacle{Code: code, Reason: reason, Problem: problem, Remedy: remedy, About: about, ofCatalog: true}
}

func ofServer(code string, reason wire.Reason, problem, remedy string) Obstacle {
	return inCatalog(catalog.Servers, code, reason, problem, remedy).answered(wire.InvalidTarget)
}

func ofCall(reason wire.Reason, problem, remedy string) Obstacle {
	obstacle := Obstacle{Code: string(reason), Reason: reason, Problem: problem, Remedy: remedy, About: catalog.Servers}
	return obstacle.answered(wire.AccessDenied)
}

func suspension(about catalog.Kind, code, problem, remedy string) Obstacle {
	return Obstacle{Code: code, Reason: wire.Suspended, Problem: problem, Remedy: remedy, About: about}
}

func (o Obstacle) answered(code wire.ErrorCode) Obstacle {
	o.Error = code
	return o
}

func (o Obstacle) replayable() Obstacle {
	o.ofCatalog = true
	return o
}

func (o Obstacle) aboutGroups() Obstacle {
	o.AboutGroups = true
	return o
}

// These are met before the rules.
var (
	serverUnknown = ofServer("server_unknown", wire.ServerUnknown,
		"there is no such server", "Check the server's name or URL, or add the server.")
	serverExternal = ofServer("server_external", wire.NotPermitted,
		"the server belongs to another company, which does not take this client",
		"Only a person reaches it, through a client with the id_jag grant that is among the server's client_ids.")
	serverPending = ofServer("server_pending", wire.ServerNotApproved,
		"the server is not approved", "Approve the server.")
	serverExpired = ofServer("server_expired", wire.ServerNotApproved,
		"the server's approval has expired", "Renew the server's approval.")

	personSuspended = suspension(catalog.Providers, "person_suspended",
		"they are suspended or deactivated", "Lift the suspension, or activate them at your identity provider.")
	clientSuspended = suspension(catalog.Clients, "client_suspended",
		"the client or workload is suspended", "Lift the suspension.")
	serverSuspended = suspension(catalog.Servers, "server_suspended",
		"the server is suspended", "Lift the suspension.")

	clientUnknown = inCatalog(catalog.Clients, "client_unknown", wire.ClientNotApproved,
		"there is no such client", "Check the client's ID, or add the client.")
	clientUnlisted = inCatalog(catalog.Clients, "client_unlisted", wire.ClientNotApproved,
		"the client is not approved", "Approve the client. It waits for review once a person has tried it.")
	clientNotForItself = inCatalog(catalog.Clients, "client_lacks_grant", wire.NotPermitted,
		"the client may not act for itself", "Give the client the client_credentials grant.")
	clientNotForPeople = inCatalog(catalog.Clients, "client_lacks_grant", wire.NotPermitted,
		"the client may not act for people", "Give the client authorization_code, device_code or id_jag.")
	workloadUnknown = inCatalog(catalog.Workloads, "workload_unknown", wire.ClientNotApproved,
		"there is no such workload", "Check the workload's name, or add the workload.")
	workloadNotForPerson = inCatalog(catalog.Workloads, "workload_not_for_person", wire.NotPermitted,
		"the workload may not act for this person", "Add them to those whom the workload acts for.").aboutGroups()
)

// These are met by a call whose token is good.
var (
	toolNotApproved = ofCall(wire.ToolNotApproved, "the tool is not approved", "Approve the tool.")
	toolChanged     = ofCall(wire.ToolChanged, "the tool has changed since it was approved", "Review the change.")
	mayNotCall      = ofCall(
		wire.NotPermitted,
		"they may not call this tool",
		"Check the tool's scope and its approvers.",
	)
	lacksScope       = mayNotCall.answered(wire.InsufficientScope)
	noStepUp         = mayNotCall.aboutGroups().replayable()
	argumentsInvalid = ofCall(wire.ArgumentsInvalid,
		"the arguments are not valid", "Compare the arguments with the tool's schema.")
	headerMismatch        = argumentsInvalid.answered(wire.HeaderMismatch)
	argumentsNotPermitted = ofCall(wire.ArgumentsNotPermitted,
		"the tool's contract does not permit the call", "Check the tool's contract.")
	conditionFailed  = argumentsNotPermitted.aboutGroups()
	rateLimited      = ofCall(wire.RateLimited, "they have made too many calls", "Wait, or raise the tool's rate.")
	approvalRequired = ofCall(wire.ApprovalRequired,
		"a person must approve the call", "Have the call approved, or change the tool's contract.")
	approvalDenied = ofCall(wire.ApprovalDenied, "a person has denied the call", "Ask them why.")
)

// Explain asks no question that meets these, so they have only a description.
var (
	grantOver    = Obstacle{}
	noOpenID     = Obstacle{Error: wire.InvalidScope}
	noProof      = Obstacle{Error: wire.InvalidDPoPProof}
	notPermitted = Obstacle{Reason: wire.NotPermitted}
	wrongTarget  = notPermitted.answered(wire.InvalidTarget)
	wrongScope   = notPermitted.answered(wire.InvalidScope)
)
