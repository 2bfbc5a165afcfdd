package me

import (
	"slices"

	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/identity/personal"
	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

type serversView struct {
	Tabs []ui.Tab
	// App is the chosen tab, which the forms keep.
	App, How string
	All      []ownServer
	// OneLine is empty if the one address has none of the person's servers.
	OneLine string
	// On counts the servers that they get there, and Apart those that still need their own lines.
	On, Apart int
	EntryList bool
}

type ownServer struct {
	personal.Server
	Line string
	// Through names the only clients that the rules admit, if they do not admit all.
	Through []string
	Gap     fleet.Gap
	IsOff   bool
}

func (s *site) serversOf(v *ui.Visit) (serversView, error) {
	chosen, tabs := describe.ChooseRecipe(v, v.Links.Me())
	choices := v.Person.Person.Choices
	view := serversView{Tabs: tabs, App: chosen.ID, How: chosen.How, EntryList: choices.EntryList}
	servers, err := s.exportedServersOf(v)
	if err != nil {
		return view, err
	}
	gapOf, err := s.Admin.Gaps(v, v.Tenant, v.Catalog)
	if err != nil {
		return view, err
	}
	entries := []fleet.Entry{fleet.OneAddress(v.Tenant)}
	for _, server := range servers {
		entries = append(entries, fleet.EntryOf(server.Server))
	}
	entries = fleet.PlainNames(entries)
	for i, server := range servers {
		own := ownServer{Server: server, Line: chosen.LineFor(entries[i+1]), Gap: gapOf(server.Server)}
		for _, id := range server.Reach.Clients {
			own.Through = append(own.Through, describe.ClientName(id, v.Catalog.Client(id).Name))
		}
		if own.Gap != "" {
			view.Apart++
		}
		if !own.Gap.IsTotal() {
			view.OneLine = chosen.LineFor(entries[0])
			if own.IsOff = choices.TurnsOff(server.Name); !own.IsOff {
				view.On++
			}
		}
		view.All = append(view.All, own)
	}
	return view, nil
}

func (s *site) exportedServersOf(v *ui.Visit) ([]personal.Server, error) {
	isExported, err := s.Admin.Exports(v, v.Tenant)
	if err != nil {
		return nil, err
	}
	registrations, err := s.Admin.Registrations(v, v.Tenant, v.Catalog)
	if err != nil {
		return nil, err
	}
	isWithheld := func(server personal.Server) bool { return !isExported(server.Server) }
	return slices.DeleteFunc(s.Access.Servers(v.Catalog, registrations, v.Person), isWithheld), nil
}

// choose changes only what the button names, so that a page which is out of date undoes no later choice.
// It answers alike for every name, since a person may not know which servers exist.
func (s *site) choose(v *ui.Visit) error {
	var change func(*directory.Choices)
	place := "#servers"
	switch list := v.Form.Get("list"); {
	case v.Form.Has("off"):
		change = func(c *directory.Choices) { c.Off = append(c.Off, v.Form.Get("off")) }
	case v.Form.Has("on"):
		isNamed := func(name string) bool { return name == v.Form.Get("on") }
		change = func(c *directory.Choices) { c.Off = slices.DeleteFunc(c.Off, isNamed) }
	case list == "short", list == "full":
		change = func(c *directory.Choices) { c.EntryList = list == "short" }
		place = "#one-address"
	default:
		return v.RedirectTo(v.Links.Me())
	}
	if err := s.Access.Choose(v, v.Tenant, v.Catalog, v.Person, change); err != nil {
		return err
	}
	return v.RedirectTo(describe.WithRecipe(v.Links.Me(), v.Form.Get("app")) + place)
}
