package console

import (
	"cmp"
	"strings"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

var (
	grantsPage = newPage[grantsView]("grants.html", ui.AccessSection)
	grantPage  = newPage[grantView]("grant.html", ui.AccessSection)
)

type grantsView struct {
	Subject, Client, Server form.Field
	Suggestions             suggestions
	Filtered, Partial       bool
	// Target is set if the list is of one person, client, workload or server.
	Target string
	Rows   []grantRow
	ui.Turns
}

type grantRow struct {
	*grant.Live
	Who, How, Where string
}

func newGrantRow(live *grant.Live) grantRow {
	where := cmp.Or(live.Server, "any server")
	switch where {
	case grant.AdminAPI:
		where = "the admin API"
	case grant.OneAddress:
		where = "the one address"
	}
	return grantRow{Live: live, Who: cmp.Or(live.Email, live.Subject), How: live.Via.Origin().Label, Where: where}
}

func (s *site) listGrants(v *ui.Visit) error {
	view := grantsView{
		Subject: form.QueryField(v, "subject"),
		Client:  form.QueryField(v, "client"),
		Server:  form.QueryField(v, "server"),
	}
	among := grant.Among{Subject: view.Subject.Value, Client: view.Client.Value, Server: view.Server.Value}
	if _, isID := receipt.TimeOf(among.Subject); isID {
		return v.RedirectTo(v.Links.Grant(strings.ToLower(among.Subject)))
	}
	page, err := s.Admin.Grants(v, v.Caller, among, v.Query("cursor"), ui.RowsPerPage)
	if err != nil {
		return err
	}
	view.Filtered = among != grant.Among{}
	view.Partial = page.Partial
	view.Target = soleTarget(among)
	for _, live := range page.Items {
		view.Rows = append(view.Rows, newGrantRow(live))
	}
	view.Turns = v.Turns(v.Links.Grants(), "cursor", page.Next)
	if view.Suggestions, err = s.suggest(v); err != nil {
		return err
	}
	return grantsPage.Show(v, view)
}

func soleTarget(among grant.Among) string {
	switch among {
	case grant.Among{Subject: among.Subject}:
		return among.Subject
	case grant.Among{Client: among.Client}:
		return (&catalog.Client{ID: among.Client}).Subject()
	case grant.Among{Server: among.Server}:
		return "server:" + among.Server
	default:
		return ""
	}
}

type grantView struct {
	grantRow
	Receipts string
}

func (s *site) showGrant(v *ui.Visit) error {
	live, err := s.Admin.Grant(v, v.Caller, v.Param("id"))
	if err != nil {
		return err
	}
	return grantPage.Show(v, grantView{
		grantRow: newGrantRow(live),
		Receipts: v.Links.ReceiptsWhere(receipt.Filter{GrantID: live.ID}),
	})
}

func (s *site) endGrant(v *ui.Visit) error {
	result, err := s.Admin.EndGrant(v, v.Caller, v.Param("id"))
	if err != nil {
		return err
	}
	return v.ConfirmAt(result.Receipt, v.Links.Grants())
}
