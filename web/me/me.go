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
	Servers  serversView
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

type ownClient struct {
	*personal.Client
	Label, Host string
}

func (s *site) showMe(v *ui.Visit) error {
	view := meView{
		Ended:        v.QueryParams().Has(endedParam),
		Disconnected: v.Query(disconnectedParam),
		Expiring:     s.Access.Expiring(v.Catalog, v.Person),
	}
	var err error
	if view.Servers, err = s.serversOf(v); err != nil {
		return err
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
