package console

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/health"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

// serverStatesByUrgency puts first what someone must look at.
var serverStatesByUrgency = []health.State{
	health.NotProtected,
	health.Unreachable,
	health.Suspended,
	health.Pending,
	health.InService,
}

var serversPage = newPage[serversView]("servers.html", ui.ServersSection)

type serversView struct {
	HasServers, MayChange bool
	OneAddress            string
	Requests              int
	Status                health.State
	Tabs                  []ui.Tab
	Rows                  []serverRow
	Pager                 ui.Pager
}

type serverRow struct {
	// Address is the backend's, if it IsServed.
	Name, Address string
	IsServed      bool
	serverStatus
	Scopes ui.Few[string]
	// Allowed are those whom an allow rule names. Limited says that a deny rule, a
	// condition or a list of clients may leave some of them out.
	Allowed ui.Few[describe.Party]
	Limited bool
}

// serverStates has every server, the most urgent first.
type serverStates []serverRow

// serverStates also tells the visit's checklist whether any server is at work.
func (s *site) serverStates(v *ui.Visit) (rows serverStates, err error) {
	statuses, err := s.Admin.ServerStatuses(v, v.Caller, v.Catalog)
	for _, server := range catalog.All[*catalog.Server](v.Catalog) {
		rows = append(rows, serverRow{
			Name:         server.Name,
			Address:      server.Address(),
			IsServed:     server.IsServed(),
			serverStatus: statusOf(server, statuses[server.Name], s.Admin.Now()),
		})
	}
	slices.SortStableFunc(rows, func(a, b serverRow) int {
		return slices.Index(serverStatesByUrgency, a.State) - slices.Index(serverStatesByUrgency, b.State)
	})
	// One that has just been approved is pending until it is checked.
	v.ServesNothing = !slices.ContainsFunc(rows, func(row serverRow) bool {
		return row.State == health.InService || row.State == health.Pending && row.Approved
	})
	return rows, err
}

func (rows serverStates) in(states ...health.State) serverStates {
	return slices.DeleteFunc(
		slices.Clone(rows),
		func(row serverRow) bool { return !slices.Contains(states, row.State) },
	)
}

// tabs leaves out a state that no server is in, unless it is the chosen one.
func (rows serverStates) tabs(v *ui.Visit, chosen health.State) (tabs []ui.Tab) {
	for _, state := range slices.Backward(serverStatesByUrgency) {
		if count := len(rows.in(state)); count > 0 || state == chosen {
			link := v.Vary(v.Links.Servers(), "status", string(state))
			tabs = append(tabs, ui.Tab{Label: state.Label(), Link: link, Count: count, Current: state == chosen})
		}
	}
	return tabs
}

func (s *site) listServers(v *ui.Visit) error {
	requests, err := s.Admin.ServerRequests(v, v.Caller)
	if err != nil {
		return err
	}
	rows, err := s.serverStates(v)
	if err != nil {
		return err
	}
	view := serversView{Requests: len(requests), HasServers: len(rows) > 0, MayChange: v.MayChange(catalog.Servers)}
	view.OneAddress = v.Tenant.OneAddress()
	rows = slices.DeleteFunc(rows, func(row serverRow) bool {
		server := v.Catalog.Server(row.Name)
		return !v.Finds(append([]string{server.Name, server.URL, row.Address, server.Author}, server.Owners...)...)
	})
	if state := health.State(v.Query("status")); slices.Contains(serverStatesByUrgency, state) {
		view.Status = state
	}
	all := ui.Tab{
		Label:   "All",
		Link:    v.Vary(v.Links.Servers(), "status", ""),
		Count:   len(rows),
		Current: view.Status == "",
	}
	view.Tabs = append([]ui.Tab{all}, rows.tabs(v, view.Status)...)
	if view.Status != "" {
		rows = rows.in(view.Status)
	}
	view.Rows, view.Pager = ui.PageOf(v, rows, v.Links.Servers())
	for i := range view.Rows {
		view.Rows[i].addAccess(v.Catalog)
	}
	return serversPage.Show(v, view)
}

func (row *serverRow) addAccess(current *catalog.Snapshot) {
	server := current.Server(row.Name)
	row.Scopes = ui.FewOf(server.Scopes)
	var allowed []describe.Party
	seen := map[describe.Party]bool{}
	for _, rule := range describe.RulesReaching(current, server) {
		row.Limited = row.Limited || rule.Denies || rule.When != "" || rule.Clients != nil
		for _, who := range rule.Who {
			if !rule.Denies && !seen[who] {
				seen[who] = true
				allowed = append(allowed, who)
			}
		}
	}
	row.Allowed = ui.FewOf(allowed)
}
