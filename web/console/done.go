package console

import (
	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/mcp/health"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

var donePage = newPage[doneView]("done.html", ui.ServersSection)

// doneView is the last step: the live check, and how to connect.
type doneView struct {
	stepFrame
	Check     *health.Check
	Status    serverStatus
	Connect   connectGuide
	Proposals []*proposalView
	// AwaitsDecision says that the server's own guard or gateway has not asked for one yet.
	AwaitsDecision bool
}

type connectGuide struct {
	Tabs      []ui.Tab
	How, Line string
	// OneAddress and OneLine are empty if the one address has nothing of the server.
	OneAddress, OneLine string
	Gap                 fleet.Gap
	// HasNoApps says that no client would be let in yet.
	HasNoApps bool
}

func (s *site) newConnectGuide(v *ui.Visit, server *catalog.Server, page string) (connectGuide, error) {
	gapOf, err := s.Admin.Gaps(v, v.Tenant, v.Catalog)
	if err != nil {
		return connectGuide{}, err
	}
	chosen, tabs := describe.ChooseRecipe(v, page)
	guide := connectGuide{Tabs: tabs, How: chosen.How, Gap: gapOf(server), HasNoApps: !v.HasApps()}
	entries := fleet.PlainNames([]fleet.Entry{fleet.OneAddress(v.Tenant), fleet.EntryOf(server)})
	one, own := entries[0], entries[1]
	guide.Line = chosen.LineFor(own)
	if !guide.Gap.IsTotal() {
		guide.OneAddress, guide.OneLine = one.URL, chosen.LineFor(one)
	}
	return guide, nil
}

func (s *site) showDone(v *ui.Visit) (err error) {
	var view doneView
	if view.stepFrame, err = s.newStepFrame(v); err != nil {
		return err
	}
	server := view.Server
	if view.Check, err = s.Admin.LastCheck(v, v.Caller, server.Name); err != nil {
		return err
	}
	view.Status = statusOf(server, view.Check.Status, s.Admin.Now())
	if view.Connect, err = s.newConnectGuide(v, server, v.Links.Done(server.Name)); err != nil {
		return err
	}
	if view.Proposals, _, err = s.proposalViews(v, admin.ProposalFilter{Server: server.Name}, ""); err != nil {
		return err
	}
	for _, step := range view.Check.Steps {
		if step.Name == health.Decision && step.Result == health.Waiting {
			view.AwaitsDecision = true
			v.AllowPolling()
		}
	}
	return donePage.Show(v, view)
}

func (s *site) check(v *ui.Visit) error {
	name := v.Param("name")
	_, receipt, err := s.Admin.CheckServer(v, v.Caller, name)
	if err != nil {
		return err
	}
	v.NameReceipt(receipt)
	return v.RedirectTo(v.Links.Done(name))
}
