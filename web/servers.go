package web

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
)

const (
	pendingStatus  = "pending"
	approvedStatus = "approved"
)

var serversPage = newPage[serversView]("servers.html", serversSection)

type serversView struct {
	Done                  *receiptRow
	HasServers, MayChange bool
	Requests              int
	Search, Status        string
	Tabs                  []statusTab
	Rows                  []serverRow
	Pager                 pager
}

type statusTab struct {
	Label, Link string
	Count       int
	Current     bool
}

type serverRow struct {
	Name, URL string
	standing
	Scopes few[string]
	// Allowed are those whom an allow rule names. Limited says that a deny rule, a
	// condition or a list of clients may leave some of them out.
	Allowed few[party]
	Limited bool
}

func (s *site) listServers(v *visit) error {
	done, err := s.confirmation(v)
	if err != nil {
		return err
	}
	requests, err := s.admin.ServerRequests(v.ctx(), v.caller)
	if err != nil {
		return err
	}
	view := serversView{
		Done: done, Search: v.query("q"), Requests: len(requests), HasServers: len(v.catalog.List(catalog.Servers)) > 0, MayChange: v.caller.MayChange(v.catalog, catalog.Servers),
	}
	pending, approved := findServers(v.catalog, view.Search, s.admin.Now())
	servers := slices.Concat(pending, approved)
	switch v.query("status") {
	case pendingStatus:
		view.Status, servers = pendingStatus, pending
	case approvedStatus:
		view.Status, servers = approvedStatus, approved
	}

	link := func(status, page string) string {
		return withQuery(v.links.Servers(), url.Values{"q": {view.Search}, "status": {status}, "page": {page}})
	}
	tab := func(label, status string, count int) statusTab {
		return statusTab{Label: label, Link: link(status, ""), Count: count, Current: status == view.Status}
	}
	view.Tabs = []statusTab{
		tab("All", "", len(pending)+len(approved)), tab("Pending", pendingStatus, len(pending)), tab("Approved", approvedStatus, len(approved)),
	}

	servers, view.Pager = pageOf(v, servers, func(page string) string { return link(view.Status, page) })
	for _, server := range servers {
		view.Rows = append(view.Rows, newServerRow(v.catalog, server, s.admin.Now()))
	}
	return serversPage.render(v, http.StatusOK, view)
}

func findServers(current *catalog.Snapshot, search string, now time.Time) (pending, approved []*catalog.Server) {
	for _, server := range catalog.All[*catalog.Server](current) {
		switch {
		case !mentions(search, append([]string{server.Name, server.URL, server.Author}, server.Owners...)...):
		case server.IsApprovedAt(now):
			approved = append(approved, server)
		default:
			pending = append(pending, server)
		}
	}
	return pending, approved
}

func newServerRow(current *catalog.Snapshot, server *catalog.Server, now time.Time) serverRow {
	row := serverRow{Name: server.Name, URL: server.URL, standing: standingOf(server, now), Scopes: fewOf(server.Scopes)}
	var allowed []party
	seen := map[party]bool{}
	for _, rule := range rulesReaching(current, server) {
		row.Limited = row.Limited || rule.Denies || rule.When != "" || rule.Clients != nil
		for _, who := range rule.Who {
			if !rule.Denies && !seen[who] {
				seen[who] = true
				allowed = append(allowed, who)
			}
		}
	}
	row.Allowed = fewOf(allowed)
	return row
}
