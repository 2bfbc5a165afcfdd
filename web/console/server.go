package console

import (
	"slices"
	"time"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/mcp/health"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

var serverPage = newPage[serverView]("server.html", ui.ServersSection)

type serverView struct {
	activity
	stepFrame
	Status serverStatus
	// Next is the step at which to go on with a server that is not approved.
	Next     string
	Lifetime catalog.Duration
	Owners   []describe.Party
	// Apart says whether it separates tenants.
	Apart     string
	Rules     []describe.RuleView
	Upstreams []upstreamView

	// Governed are its tools, as they compare with their contracts.
	Governed  toolTable
	Requests  []admin.ServerRequest
	Proposals []*proposalView

	Connect connectGuide
	// Issuer gives access tokens, and IDJAGIssuer gives ID-JAGs.
	Issuer, IDJAGIssuer string
}

// serverStatus is whether a server is in service, and its approval, as of now.
type serverStatus struct {
	health.Status
	Approved, Expired, Expiring bool
	Until                       catalog.Moment
}

func statusOf(server *catalog.Server, status health.Status, now time.Time) serverStatus {
	approved := server.IsApprovedAt(now)
	return serverStatus{
		Status:   status,
		Approved: approved,
		Expired:  server.IsApproved() && !approved,
		Expiring: server.ExpiresSoon(now),
		Until:    server.ApprovedUntil,
	}
}

type upstreamView struct {
	upstreamRow
	Scopes []backedScope
}

func (s *site) showServer(v *ui.Visit) (err error) {
	var view serverView
	if view.stepFrame, err = s.newStepFrame(v); err != nil {
		return err
	}
	server := view.Server
	status, err := s.Admin.ServerStatus(v, v.Caller, server.Name)
	if err != nil {
		return err
	}
	view.Status = statusOf(server, status, s.Admin.Now())
	view.Next = stepAfterWhere(v.Links, server)
	if server.HasContracts() || server.IsApproved() {
		view.Next = v.Links.Approve(server.Name)
	}
	view.Lifetime = catalog.Duration(server.Lifetime())
	view.Owners = describe.PartiesOf(v.Catalog, server.Owners)
	view.Apart = yesOrNo(server.SeparatesTenants)
	view.Rules = describe.RulesReaching(v.Catalog, server)
	view.Upstreams = upstreamsOf(v.Catalog, server)
	for i := range view.Rules {
		view.Rules[i].Link = v.Links.Rule(view.Rules[i].Name)
	}
	view.Issuer = v.Tenant.Issuer(tenant.AuthorizationServer)
	view.IDJAGIssuer = v.Tenant.Issuer(tenant.IdentityProvider)
	if view.Connect, err = s.newConnectGuide(v, server, v.Links.Server(server.Name)); err != nil {
		return err
	}
	view.activity, err = s.activityOf(v, receipt.Filter{Server: server.Name}, suspension.OfServer(server)...)
	if err != nil {
		return err
	}
	if view.Governed, err = s.firstTools(v, server); err != nil {
		return err
	}
	if view.Proposals, _, err = s.proposalViews(v, admin.ProposalFilter{Server: server.Name}, ""); err != nil {
		return err
	}
	if view.Requests, err = s.Admin.ServerRequests(v, v.Caller); err != nil {
		return err
	}
	view.Requests = slices.DeleteFunc(view.Requests, func(r admin.ServerRequest) bool {
		return !server.IsAt(r.URL)
	})
	view.Requests = ui.FewOf(view.Requests).Shown

	return serverPage.Show(v, view)
}

func yesOrNo(answer *bool) string {
	switch {
	case answer == nil:
		return "Not known"
	case *answer:
		return "Yes"
	default:
		return "No"
	}
}

func upstreamsOf(current *catalog.Snapshot, server *catalog.Server) []upstreamView {
	var views []upstreamView
	for _, upstream := range catalog.All[*catalog.Upstream](current) {
		access := upstream.AccessFor(server.Name)
		if access == nil {
			continue
		}
		views = append(views, upstreamView{
			upstreamRow: newUpstreamRow(current, upstream),
			Scopes:      backedScopes(access),
		})
	}
	return views
}
