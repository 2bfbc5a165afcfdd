package console

import (
	"net/http"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/mcp/registry"
	"github.com/authz/authz/web/internal/ui"
)

var fleetPage = newPage[fleetView]("fleet.html", ui.ServersSection)

// serversShown bounds the page. A download has them all.
const serversShown = 100

type fleetView struct {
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
	var view fleetView
	if *v.Catalog.Settings().PublicRegistry {
		view.Registry = v.Tenant.URL + registry.Path
	}
	for _, format := range fleet.Formats() {
		entries := handed.Entries()
		text, err := format.Write(entries[:min(len(entries), serversShown)])
		if err != nil {
			return err
		}
		file := fleetFile{
			Format: format,
			Link:   v.Links.Fleet() + "/" + format.ID,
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
	format, text, err := s.Admin.FleetFile(v, v.Caller, v.Param("format"))
	if err != nil {
		return err
	}
	attach(v, format.File)
	return v.Blob(http.StatusOK, format.MediaType(), text)
}
