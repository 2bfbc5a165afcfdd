// Package console is the administrators' pages. It calls admin, and never the database.
package console

import (
	"embed"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/web/internal/ui"
)

//go:embed templates
var templates embed.FS

func newPage[View any](file string, in ui.Section) ui.Page[View] {
	return ui.NewPage[View](templates, file, in)
}

type site struct {
	*ui.Site
	descriptions map[catalog.Kind]description
}

// confirming is Site.Console for a page that may follow a change.
func (s *site) confirming(handle ui.Handler) echo.HandlerFunc {
	return s.Console(func(v *ui.Visit) error {
		if err := s.confirm(v); err != nil {
			return err
		}
		return handle(v)
	})
}

// Mount adds the pages.
func Mount(e *echo.Echo, shared *ui.Site) {
	s := &site{Site: shared, descriptions: descriptions}
	r := ui.Router{Echo: e, Check: s.confirming}

	r.Page(tenant.ConsolePath, s.showHome)
	r.Page(ui.SetupPath, s.showSetup)
	r.Page(tenant.ConsolePath+"/", ui.GoHome)

	server := ui.ObjectRoute(catalog.Servers)
	r.Form(ui.NewServerPath, showWhere, s.saveWhere)
	r.Form(server+ui.WherePath, showWhere, s.saveWhere)
	r.Form(server+ui.EnforcerPath, s.showEnforcer, s.makeClient)
	r.Form(server+ui.OffersPath, s.showOffers, s.saveOffers)
	r.Form(server+ui.ApprovePath, s.showApprove, s.approve)
	r.Page(server+ui.DonePath, s.showDone)
	r.Action(server+ui.CheckPath, s.check)
	r.Form(server+ui.WithdrawPath, showWithdraw, s.withdraw)
	r.Action(server+ui.InspectPath, s.inspect)
	s.mountCredential(r, server)
	toolPages{site: s}.mount(r, server)
	// A server's owners review its tools below their own page, and with no role.
	toolPages{site: s, ForOwners: true}.mount(ui.Router{Echo: e, Check: s.Personal}, ui.OwnedServersPath+"/:name")
	r.Form(server+ui.ToolPath+ui.EditPath, s.showContract, s.saveContract)
	r.Action(server+ui.ToolPath+ui.WordingPath, s.letWordingVary)
	r.Form(server+ui.ToolPath+ui.RemovePath, showRemoveContract, s.removeContract)
	r.Page(ui.RequestsPath, s.listRequests)
	r.Action(ui.DeclineRequestPath, s.declineRequest)
	r.Page(ui.FleetPath, s.showFleet)
	r.Page(ui.FleetPath+"/:format", s.downloadFleet)

	const oneProposal = ui.ProposalsPath + "/:id"
	r.Page(ui.ProposalsPath, s.listProposals)
	r.Page(oneProposal, s.showProposal)
	r.Action(oneProposal+ui.ApprovePath, decideProposal(s.Admin.ApproveProposal))
	r.Action(oneProposal+ui.DeclinePath, decideProposal(s.Admin.DeclineProposal))

	r.Action(ui.ReviewClientPath, s.reviewClient)
	r.Action(ui.AddKnownClientPath, s.addKnownClient)
	r.Form(ui.ClientPath+ui.RotatePath, showRotate, s.rotate)

	r.Form(ui.TestTokenPath, showSampleForm, s.testSample)

	r.Action(ui.ObjectRoute(catalog.Upstreams)+ui.TestPath, s.testUpstream)

	r.Page(ui.ChangesPath, s.showChanges)
	r.Action(ui.ObjectRoute(catalog.Providers)+ui.TestPath, s.testProvider)
	r.Page(ui.ObjectRoute(catalog.Providers)+ui.SCIMPath, s.showSCIM)
	r.Action(ui.ObjectRoute(catalog.Webhooks)+ui.TestPath, s.testWebhook)
	for _, kind := range catalog.Kinds() {
		s.pagesOf(kind).mount(r)
	}

	s.mountAccess(r)
	s.mountInsight(r)
	e.RouteNotFound(tenant.ConsolePath+"/*", s.Console(func(*ui.Visit) error { return ui.ErrNoPage }))
}

// mountAccess adds the pages that take access away.
func (s *site) mountAccess(r ui.Router) {
	r.Page(ui.GrantsPath, s.listGrants)
	r.Page(ui.GrantsPath+"/:id", s.showGrant)
	r.Action(ui.GrantsPath+"/:id"+ui.EndPath, s.endGrant)
	r.Form(ui.EndGrantsPath, s.showOrder(endingOrder), s.takeOrder(endingOrder))
	r.Page(ui.SuspensionsPath, s.listSuspensions)
	r.Form(ui.SuspendPath, s.showOrder(suspendingOrder), s.takeOrder(suspendingOrder))
	r.Form(ui.ReleasePath, s.showOrder(releasingOrder), s.takeOrder(releasingOrder))
	r.Action(ui.SuspensionsPath+"/:id"+ui.LiftPath, s.lift)
}

// mountInsight adds the pages that say what happened, and why.
func (s *site) mountInsight(r ui.Router) {
	r.Page(ui.OverviewPath, s.showOverview)
	r.Page(ui.ReceiptsPath, s.listReceipts)
	r.Page(ui.ReceiptsPath+"/:id", s.showReceipt)
	s.mountAuditLog(r)
	r.Page(ui.ReceiptsPath+"/:id"+ui.TestPath, s.downloadTest)
	r.Form(ui.WhyPath, s.showWhy, s.askWhy)
	r.Page(ui.WhoReachesPath, s.showWhoReaches)
	r.Page(ui.ReachPath, s.showReach)
}
