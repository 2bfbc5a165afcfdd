package console

import (
	"net/http"
	"slices"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/mcp/registry"
	"github.com/authz/authz/web/internal/ui"
)

var fleetPage = newPage[fleetView]("fleet.html", ui.ServersSection)

const (
	// serversShown bounds the page. A download has them all.
	serversShown = 100
	addressParam = "address"
)

type fleetView struct {
	Tabs []ui.Tab
	// OneAddress is empty while the files have each server's own.
	OneAddress string
	// Apart are the servers that the one address is not enough for.
	Apart             ui.Few[fleet.Member]
	Files, Allowlists []fleetFile
	// Registry is its URL, or empty while it is off.
	Registry string
}

type fleetFile struct {
	fleet.Format
	Link, Text string
	IsCut      bool
}

func (s *site) showFleet(v *ui.Visit) error {
	handed, err := s.Admin.Fleet(v, v.Caller)
	if err != nil {
		return err
	}
	address := chosenAddress(v, fleet.Mixed)
	tab := func(label string, of fleet.Address) ui.Tab {
		link := ui.WithParam(v.Links.Fleet(), addressParam, string(of))
		return ui.Tab{Label: label, Link: link, Current: of == address}
	}
	view := fleetView{Tabs: []ui.Tab{tab("One address", fleet.Mixed), tab("Each server", fleet.Each)}}
	if address == fleet.Mixed {
		apart := slices.DeleteFunc(slices.Clone(handed.Members), func(m fleet.Member) bool { return m.Gap == "" })
		view.OneAddress, view.Apart = handed.One.URL, ui.FirstOf(apart, serversShown)
	}
	if *v.Catalog.Settings().PublicRegistry {
		view.Registry = v.Tenant.URL + registry.Path
	}
	for _, format := range fleet.Formats() {
		entries := handed.Entries(format, address)
		text, err := format.Write(entries[:min(len(entries), serversShown)])
		if err != nil {
			return err
		}
		file := fleetFile{
			Format: format,
			Link:   ui.WithParam(v.Links.Fleet()+"/"+format.ID, addressParam, string(address)),
			Text:   string(text),
			IsCut:  len(entries) > serversShown,
		}
		if format.IsAllowlist {
			view.Allowlists = append(view.Allowlists, file)
		} else {
			view.Files = append(view.Files, file)
		}
	}
	return fleetPage.Show(v, view)
}

func (s *site) downloadFleet(v *ui.Visit) error {
	format, text, err := s.Admin.FleetFile(v, v.Caller, v.Param("format"), chosenAddress(v, fleet.Each))
	if err != nil {
		return err
	}
	attach(v, format.File)
	return v.Blob(http.StatusOK, format.MediaType(), text)
}

// chosenAddress never gives the one address alone, which would leave some servers out.
func chosenAddress(v *ui.Visit, usual fleet.Address) fleet.Address {
	if asked := fleet.Address(v.Query(addressParam)); asked == fleet.Mixed || asked == fleet.Each {
		return asked
	}
	return usual
}
