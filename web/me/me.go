package me

import (
	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/identity/personal"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

const endedParam = "ended"

var mePage = ui.NewPage[meView](templates, "me.html", ui.OwnSection)

type meView struct {
	Tabs     []ui.Tab
	How      string
	Servers  []ownServer
	Clients  []ownClient
	Ended    bool
	Agents   agentsView
	Accounts []ownAccount
	// Expiring are the servers that the person owns, and whose approval ends soon or has ended.
	Expiring []*catalog.Server
	// Owned are all that they own.
	Owned []admin.OwnedServer
	// Disconnected is "revoked" if the provider confirmed a removal, and "here" if it did not.
	Disconnected string
	// Waiting counts the calls that the person can decide.
	Waiting int
	// Done confirms a delegation, or its end.
	Done describe.Sentence
}

type ownServer struct {
	personal.Server
	Line string
	// Through names the only clients that the rules admit, if they do not admit all.
	Through []string
}

type ownClient struct {
	*personal.Client
	Label, Host string
}

func (s *site) showMe(v *ui.Visit) error {
	chosen, tabs := describe.ChooseRecipe(v, v.Links.Me())
	view := meView{
		Tabs:         tabs,
		How:          chosen.How,
		Ended:        v.QueryParams().Has(endedParam),
		Disconnected: v.Query(disconnectedParam),
		Expiring:     s.Access.Expiring(v.Catalog, v.Person),
	}
	isExported, err := s.Admin.Exports(v, v.Tenant)
	if err != nil {
		return err
	}
	registrations, err := s.Admin.Registrations(v, v.Tenant, v.Catalog)
	if err != nil {
		return err
	}
	for _, server := range s.Access.Servers(v.Catalog, registrations, v.Person) {
		if !isExported(server.Server) {
			continue
		}
		own := ownServer{Server: server, Line: chosen.LineFor(server.Server)}
		for _, id := range server.Reach.Clients {
			own.Through = append(own.Through, describe.ClientName(id, v.Catalog.Client(id).Name))
		}
		view.Servers = append(view.Servers, own)
	}
	clients, err := s.Access.Clients(v, v.Tenant, v.Catalog, v.Person)
	if err != nil {
		return err
	}
	for _, client := range clients {
		view.Clients = append(view.Clients, ownClient{
			Client: client,
			Label:  describe.Shorten(client.Name),
			Host:   describe.ClientHost(client.ID),
		})
	}
	waiting, err := s.Calls.Inbox(v, v.Tenant, v.Catalog, v.Person)
	if err != nil {
		return err
	}
	view.Waiting = len(waiting)
	if view.Owned, err = s.Admin.OwnedServers(v, v.Self()); err != nil {
		return err
	}
	if view.Agents, err = s.agentsOf(v); err != nil {
		return err
	}
	if view.Accounts, err = s.accountsOf(v); err != nil {
		return err
	}
	if view.Done, err = s.delegationConfirmed(v); err != nil {
		return err
	}
	return mePage.Show(v, view)
}

func (s *site) endClient(v *ui.Visit) error {
	ended, err := s.Access.EndClient(v, v.Tenant, v.Person, v.Form.Get("client"))
	if err != nil {
		return err
	} else if !ended {
		return v.RedirectTo(v.Links.Me())
	}
	return v.RedirectTo(v.Links.Me() + "?" + endedParam)
}
