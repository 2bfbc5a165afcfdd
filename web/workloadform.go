package web

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/authz/authz/internal/catalog"
)

var workloadFormPage = newPage[*workloadForm]("workloadform.html", workloadsSection)

type workloadForm struct {
	objectForm
	Name, Issuer, Match, When, ActsFor, Delegates, DefaultServer, RequireDPoP field

	Issuers   []*catalog.WorkloadIssuer
	Servers   []option
	Platforms []platformView
}

// newWorkloadForm edits the named workload, or with no name adds one.
func newWorkloadForm(v *visit, editing string, values url.Values) *workloadForm {
	form := &workloadForm{
		objectForm: objectForm{Editing: editing, Version: values.Get("version"), Action: v.links.AddWorkload(), Back: v.links.Workloads()},
		Name:       fieldOf(values, "name"), Issuer: fieldOf(values, "issuer"), Match: fieldOf(values, "match"), When: fieldOf(values, "when"),
		ActsFor: fieldOf(values, "acts_for"), Delegates: fieldOf(values, "may_delegate_to"),
		DefaultServer: fieldOf(values, "default_server"), RequireDPoP: fieldOf(values, "require_dpop"),
		Issuers: catalog.All[*catalog.WorkloadIssuer](v.catalog), Platforms: platformViews(),
	}
	if editing != "" {
		form.Action, form.Back = v.links.Edit(catalog.Key{Kind: catalog.Workloads, Name: editing}), v.links.Workload(editing)
	}
	var servers []string
	for _, server := range v.catalog.List(catalog.Servers) {
		servers = append(servers, server.Key().Name)
	}
	form.Servers = choose(optionsOf(servers), form.DefaultServer.Value)
	return form
}

func showAddWorkload(v *visit) error {
	form := newWorkloadForm(v, "", url.Values{"issuer": {v.query("issuer")}})
	switch len(form.Issuers) {
	case 0:
		return v.redirect(v.links.Workloads())
	case 1:
		form.Issuer.Value = form.Issuers[0].Name
	}
	return workloadFormPage.renderForOwner(v, form.status(), form)
}

func showEditWorkload(v *visit) error {
	w, err := named[*catalog.Workload](v, catalog.Workloads)
	if err != nil {
		return err
	}
	values := url.Values{
		"version": {v.catalog.Version(w.Key())}, "issuer": {w.Issuer}, "match": {writeMatch(w.Match)}, "when": {w.When}, "default_server": {w.DefaultServer},
		"acts_for": {strings.Join(w.ActsFor, "\n")}, "may_delegate_to": {strings.Join(w.MayDelegateTo, "\n")},
	}
	if w.RequireDPoP {
		values.Set("require_dpop", "true")
	}
	form := newWorkloadForm(v, w.Name, values)
	return workloadFormPage.renderForOwner(v, form.status(), form)
}

func (s *site) addWorkload(v *visit) error { return s.saveWorkload(v, catalog.Workload{}) }

func (s *site) editWorkload(v *visit) error {
	stored, err := named[*catalog.Workload](v, catalog.Workloads)
	if err != nil {
		return err
	}
	return s.saveWorkload(v, *stored)
}

// saveWorkload writes the form over a copy, so that a key which the form lacks is kept.
func (s *site) saveWorkload(v *visit, w catalog.Workload) error {
	f := newWorkloadForm(v, w.Name, v.form)
	w.Name, w.Issuer, w.Match = cmp.Or(w.Name, f.Name.Value), f.Issuer.Value, readMatch(&f.Match)
	// A manifest's block of text ends with a line break, which a form drops.
	if when := f.When.text(); when != strings.TrimSpace(w.When) {
		w.When = when
	}
	w.ActsFor, w.MayDelegateTo = f.ActsFor.lines(), f.Delegates.words()
	w.DefaultServer, w.RequireDPoP = f.DefaultServer.Value, f.RequireDPoP.Value != ""
	result, err := s.save(v, &f.objectForm, &w, []namedField{
		{&f.Name, "The name"}, {&f.Issuer, "The issuer"}, {&f.Match, "This list"}, {&f.When, "This"},
		{&f.ActsFor, "An entry"}, {&f.Delegates, "An entry"}, {&f.DefaultServer, "This choice"},
	})
	switch {
	case err != nil:
		return err
	case result == nil:
		return workloadFormPage.renderForOwner(v, f.status(), f)
	default:
		return v.redirectAfter(result, v.links.Workload(w.Name))
	}
}
