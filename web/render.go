package web

import (
	"bytes"
	"embed"
	"html/template"
	"sync"
	"time"

	"github.com/authz/authz/admin"
)

//go:embed templates
var templates embed.FS

// page is a template that takes one type of view. Its file defines "title" and "content".
type page[View any] struct {
	// template is parsed when the page is first shown, since each holds its own copy of the shared parts.
	template func() *template.Template
	section  section
}

// frame is what a template gets.
type frame[View any] struct {
	Links   links
	Tenant  string
	Section section
	// Caller is empty on a page that gets the plain layout.
	Caller  string
	IsAdmin bool
	Tabs    []tab
	// Setup is nil unless the page reminds of what is left to set up.
	Setup *checklist
	View  View
}

func newPage[View any](file string, in section) page[View] {
	return page[View]{template: sync.OnceValue(func() *template.Template { return parsePage(file) }), section: in}
}

func parsePage(file string) *template.Template {
	layout := template.New("layout.html").Funcs(template.FuncMap{"moment": moment, "date": date, "reveal": reveal, "risk": riskBadge, "state": stateBadge, "keyState": keyBadge})
	return template.Must(layout.ParseFS(templates, "templates/*.html", "templates/pages/"+file))
}

// in is the same page under another tab.
func (p page[View]) in(other section) page[View] {
	p.section = other
	return p
}

// render sends the whole page or nothing, so that a failure can still be answered.
func (p page[View]) render(v *visit, status int, view View) error {
	f := frame[View]{Links: v.links, Tenant: v.tenant.Name, Section: p.section, View: view, IsAdmin: v.caller.Subject() != ""}
	if p.section == ownSection {
		f.IsAdmin = admin.SignedIn(v.tenant, v.person).Role(v.catalog) != ""
	}
	if f.IsAdmin || p.section == ownSection {
		f.Caller, f.Tabs = v.name(), v.tabs(f.IsAdmin)
	}
	if v.caller.Subject() != "" {
		f.Setup = reminderFor(v, p.section)
	}
	var body bytes.Buffer
	if err := p.template().Execute(&body, f); err != nil {
		return err
	}
	return v.HTMLBlob(status, body.Bytes())
}

// moment is in UTC, so that two people who compare a receipt read the same time.
func moment(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func date(t time.Time) string { return t.UTC().Format("2 Jan 2006") }
