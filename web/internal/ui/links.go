package ui

import (
	"net/url"
	"strings"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
)

// Paths below a tenant.
const (
	AssetsPath         = "/assets"
	SignOutPath        = tenant.ConsolePath + "/sign-out"
	ReviewClientPath   = tenant.ConsolePath + "/clients/review"
	AddKnownClientPath = tenant.ConsolePath + "/clients/add-known"
	RequestsPath       = tenant.ConsolePath + "/requests"
	DeclineRequestPath = RequestsPath + DeclinePath
	FleetPath          = tenant.ConsolePath + "/fleet"
	SetupPath          = tenant.ConsolePath + "/setup"
	ChangesPath        = tenant.ConsolePath + "/changes"
	ProposalsPath      = tenant.ConsolePath + "/proposals"
	// These are not below their lists, where any word can be a name.
	TestTokenPath = tenant.ConsolePath + "/test-token"
	NewServerPath = tenant.ConsolePath + "/new-server"
)

// Paths of a person's pages, below a tenant.
const (
	ChooserPath       = tenant.SignInPath
	PersonSignOutPath = "/sign-out"
	MePath            = "/me"
	AskPath           = MePath + "/ask"
	EndClientPath     = MePath + "/end-client"
	ChoicesPath       = MePath + "/choices"
	DisconnectPath    = MePath + "/disconnect"
	DelegatePath      = MePath + "/delegate"
	EndDelegationPath = MePath + "/end-delegation"
	OwnedServersPath  = MePath + "/servers"
)

// Paths below an object.
const (
	HistoryPath  = "/history"
	RotatePath   = "/rotate"
	DeclinePath  = "/decline"
	InspectPath  = "/inspect"
	EditPath     = "/edit"
	TestPath     = "/test"
	ApprovePath  = "/approve"
	WithdrawPath = "/withdraw"
	RemovePath   = "/remove"
	SCIMPath     = "/scim"
)

// Links makes every address that a page names, so that each starts with its tenant's path.
type Links struct{ Base string }

// Home is the overview, or the set-up until a server is approved.
func (l Links) Home() string { return l.Base + tenant.ConsolePath }

// SignIn is where the operator pastes a link.
func (l Links) SignIn() string { return l.Base + admin.SignInPath }

// SignOut ends the console's session.
func (l Links) SignOut() string { return l.Base + SignOutPath }

// Servers lists the pending and the approved.
func (l Links) Servers() string { return l.List(catalog.Servers) }

// Server is one server's page.
func (l Links) Server(name string) string { return child(l.Servers(), name) }

// Approve says who may use a server, and approves it.
func (l Links) Approve(name string) string { return l.Server(name) + ApprovePath }

// Withdraw asks before it ends a server's approval.
func (l Links) Withdraw(name string) string { return l.Server(name) + WithdrawPath }

// Inspect reads a server's tools again.
func (l Links) Inspect(name string) string { return l.Server(name) + InspectPath }

// NewServer is the first of the steps that add a server.
func (l Links) NewServer() string { return l.Base + NewServerPath }

// Requests lists the servers that people asked for.
func (l Links) Requests() string { return l.Base + RequestsPath }

// DeclineRequest answers one of those with no.
func (l Links) DeclineRequest() string { return l.Base + DeclineRequestPath }

// AskForServer is where a person asks for one.
func (l Links) AskForServer() string { return l.Base + AskPath }

// Fleet offers the approved servers as apps' settings.
func (l Links) Fleet() string { return l.Base + FleetPath }

// Setup is the checklist.
func (l Links) Setup() string { return l.Base + SetupPath }

// Proposals lists the changes that wait for a second person.
func (l Links) Proposals() string { return l.Base + ProposalsPath }

// Proposal is one change that waits.
func (l Links) Proposal(id string) string { return child(l.Proposals(), id) }

// ApproveProposal makes that change.
func (l Links) ApproveProposal(id string) string { return l.Proposal(id) + ApprovePath }

// DeclineProposal drops it.
func (l Links) DeclineProposal(id string) string { return l.Proposal(id) + DeclinePath }

// Clients lists the approved, and those to review.
func (l Links) Clients() string { return l.List(catalog.Clients) }

// ReviewClient approves or dismisses one that waits.
func (l Links) ReviewClient() string { return l.Base + ReviewClientPath }

// AddKnownClient approves a widely used app.
func (l Links) AddKnownClient() string { return l.Base + AddKnownClientPath }

// Workloads is their list.
func (l Links) Workloads() string { return l.List(catalog.Workloads) }

// Workload takes a name without the prefix workload:.
func (l Links) Workload(name string) string { return child(l.Workloads(), name) }

// TestToken shows which workload a platform's token would be.
func (l Links) TestToken() string { return l.Base + TestTokenPath }

// Issuers lists the workloads' platforms.
func (l Links) Issuers() string { return l.List(catalog.WorkloadIssuers) }

// Issuer is one platform's page, with its workloads.
func (l Links) Issuer(name string) string { return child(l.Issuers(), name) }

// Upstreams is their list.
func (l Links) Upstreams() string { return l.List(catalog.Upstreams) }

// Upstream is one upstream's page, with its connected accounts.
func (l Links) Upstream(name string) string { return child(l.Upstreams(), name) }

// Caller is the page of workload:NAME. It is empty for any other subject or client.
func (l Links) Caller(id string) string {
	if name, ok := catalog.WorkloadOf(id); ok {
		return l.Workload(name)
	}
	return ""
}

// Delegate is where a person lets an agent act for them.
func (l Links) Delegate() string { return l.Base + DelegatePath }

// EndDelegation takes that back.
func (l Links) EndDelegation() string { return l.Base + EndDelegationPath }

// Disconnect forgets a person's account at an upstream.
func (l Links) Disconnect() string { return l.Base + DisconnectPath }

// Me is a person's own page.
func (l Links) Me() string { return l.Base + MePath }

// Choices changes what the person gets at the one address.
func (l Links) Choices() string { return l.Base + ChoicesPath }

// EndClient ends an app's access for the person.
func (l Links) EndClient() string { return l.Base + EndClientPath }

// PersonSignOut leads back to the providers, where SignOut leads to the console's sign-in.
func (l Links) PersonSignOut() string { return l.Base + PersonSignOutPath }

// Inbox lists the calls that the person can decide.
func (l Links) Inbox() string { return l.Base + tenant.ApprovalsPath }

// Call is where one of them is allowed or denied.
func (l Links) Call(id string) string { return l.Base + CallPath(id) }

// CallPath is Call without the tenant's path, as a Destination takes it.
func CallPath(id string) string { return child(tenant.ApprovalsPath, id) }

// Chooser offers the providers to sign in with.
func (l Links) Chooser(to Destination) string { return withDestination(l.Base+ChooserPath, to) }

// SignInWith begins a sign-in at one provider.
func (l Links) SignInWith(provider string, to Destination) string {
	return withDestination(child(l.Base+ChooserPath, provider), to)
}

func withDestination(path string, to Destination) string {
	query := url.Values{nextParam: {to.Next}}
	if to.Afresh {
		query.Set(afreshParam, "1")
	}
	return WithQuery(path, query)
}

// Rules is their list.
func (l Links) Rules() string { return l.List(catalog.Rules) }

// Asset changes with the file's content, so that browsers can keep it.
func (l Links) Asset(name string) string {
	return l.Base + AssetsPath + "/" + name + "?v=" + assets[name].version
}

// child escapes a name as one more segment of a path.
func child(path, name string) string { return path + "/" + url.PathEscape(name) }

// WithParam is WithQuery for one parameter.
func WithParam(address, name, value string) string {
	return WithQuery(address, url.Values{name: {value}})
}

// WithQuery adds to the query that an address may have already, and leaves out the parameters that are empty.
func WithQuery(address string, query url.Values) string {
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	if len(query) == 0 {
		return address
	}
	path, fragment, hasFragment := strings.Cut(address, "#")
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	if hasFragment {
		fragment = "#" + fragment
	}
	return path + separator + query.Encode() + fragment
}
