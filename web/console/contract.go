package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

var removeContractPage = newPage[removeContractView]("removecontract.html", ui.ServersSection)

type removeContractView struct {
	Server, Tool, Version string
	Links                 ui.ToolLinks
}

// contractForm edits one tool's contract, as a change to its server.
type contractForm struct {
	editForm
	// name is empty if the form asks for one.
	name   string
	server *catalog.Server
	// stored is nil for a new contract.
	stored *catalog.Tool
}

// newContractForm is filled with what was posted, or else with what is stored.
func newContractForm(v *ui.Visit) (*contractForm, error) {
	server, err := v.Server()
	if err != nil {
		return nil, err
	}
	name := strings.ToValidUTF8(v.QueryParam(ui.ToolParam), "")
	l := v.Links.Tools(server.Name)
	f := &contractForm{name: name, server: server, editForm: editForm{
		Title:   "Add a contract on " + server.Name,
		Lead:    "Every call of the tool is checked against its contract, from the next one on.",
		Submit:  "Save contract",
		Action:  l.Edit(name),
		Back:    l.List(),
		Key:     server.Key(),
		Version: openedOn(v, server.Key()),
	}}
	var fixed string
	if name != "" {
		fixed = "name"
		f.Title = "Contract of " + name + " on " + server.Name
		f.Back = l.Tool(name)
	}
	if v.Catalog.Settings().TwoPersonApproval && server.IsApproved() {
		f.Lead = "Two-person approval is on. Unless it only narrows the contract, a change waits until another " +
			"administrator agrees."
	}
	values := v.Form
	var stored ui.Members
	if tool := v.Catalog.Tool(server.Name, name); tool != nil {
		f.stored = tool.Tool
		stored = ui.MembersOf(tool.Tool)
		if tool.Approval != nil {
			stored["approval.required"] = ui.Encode(tool.MayNeedApproval())
		}
	} else if values == nil { // A new tool's page passes on what was seen and chosen there.
		values = url.Values{
			"risk":         {v.Query("risk")},
			"scope":        {cmp.Or(v.Query("scope"), onlyScope(server))},
			"fingerprints": {v.Query("fingerprints")},
		}
	}
	parts := form.Contract(server).PartsFor(reflect.TypeFor[*catalog.Tool]())
	f.Form = form.New(parts, fixed, v.Catalog, stored, values)
	return f, nil
}

func (s *site) showContract(v *ui.Visit) error {
	f, err := newContractForm(v)
	if err != nil {
		return err
	}
	return s.renderForm(v, &f.editForm)
}

// tool returns as much as could be read. The form is Refused unless that is all.
func (f *contractForm) tool(current *catalog.Snapshot) *catalog.Tool {
	document, whole := f.Read(current)
	tool, err := manifest.ReadInto[catalog.Tool](document)
	f.Refused = !whole
	if invalid, ok := errors.AsType[*catalog.InvalidError](err); ok {
		f.Report(f.Key, invalid.Faults...)
	}
	if f.name != "" {
		tool.Name = f.name
	} else if current.Tool(f.server.Name, tool.Name) != nil {
		f.Report(f.Key, catalog.Fault{Field: "name", Problem: "has a contract already", Hint: "Edit that one."})
	}
	// An approval is required unless it says otherwise, and saving must not turn one spelling into the other.
	if f.stored != nil && f.stored.Approval != nil && f.stored.Approval.Required == nil && tool.Approval != nil &&
		tool.MayNeedApproval() {
		tool.Approval.Required = nil
	}
	return tool
}

// reportOn takes the faults of the whole server, and puts those of one tool beside their inputs.
func (f *contractForm) reportOn(tool *catalog.Tool, faults []catalog.Fault) {
	tools := admin.WithTool(f.server, tool.Name, tool).Tools
	at := slices.IndexFunc(tools, func(t catalog.Tool) bool { return t.Name == tool.Name })
	for i := range faults {
		faults[i].Field = strings.TrimPrefix(faults[i].Field, fmt.Sprintf("tools[%d].", at))
	}
	f.Report(f.Key, faults...)
}

func (s *site) saveContract(v *ui.Visit) error {
	f, err := newContractForm(v)
	if err != nil {
		return err
	}

	tool := f.tool(v.Catalog)
	if f.Refused {
		// Nothing is saved, but all that is wrong is shown at once.
		edit := catalog.Edit{Put: []catalog.Object{admin.WithTool(f.server, tool.Name, tool)}}
		_, faults := v.Catalog.With(edit, v.Tenant.Site())
		f.reportOn(tool, slices.DeleteFunc(faults, func(fault catalog.Fault) bool {
			return fault.Object == nil || fault.Object.Key() != f.Key
		}))
		return s.renderForm(v, &f.editForm)
	}
	result, err := s.Admin.SetContract(v, v.Caller, f.server.Name, tool.Name, tool, f.Version)
	switch invalid, isInvalid := errors.AsType[*catalog.InvalidError](err); {
	case isInvalid:
		f.reportOn(tool, invalid.Faults)
	case ui.IsProblem(err, admin.Conflict):
		f.Stale = true
	case err != nil:
		return err
	default:
		return v.RedirectAfter(result, v.Links.Tools(f.server.Name).Tool(tool.Name))
	}
	return s.renderForm(v, &f.editForm)
}

// letWordingVary changes that one key of a contract.
func (s *site) letWordingVary(v *ui.Visit) error {
	server, err := v.Server()
	if err = cmp.Or(v.RequireRoleFor(catalog.Servers), err); err != nil {
		return err
	}
	stored := v.Catalog.Tool(server.Name, v.QueryParam(ui.ToolParam))
	if stored == nil {
		return errNoTool
	}
	tool := *stored.Tool
	tool.WordingVaries = true
	result, err := s.Admin.SetContract(v, v.Caller, server.Name, tool.Name, &tool, v.Form.Get("version"))
	if err != nil {
		return err
	}
	return v.RedirectAfter(result, v.Links.Tools(server.Name).Tool(tool.Name))
}

func showRemoveContract(v *ui.Visit) error {
	server, err := v.Server()
	if err = cmp.Or(v.RequireRoleFor(catalog.Servers), err); err != nil {
		return err
	}
	tool := v.Catalog.Tool(server.Name, v.QueryParam(ui.ToolParam))
	if tool == nil {
		return errNoTool
	}
	return removeContractPage.Show(v, removeContractView{
		Server:  server.Name,
		Tool:    tool.Name,
		Version: v.Catalog.Version(server.Key()),
		Links:   v.Links.Tools(server.Name),
	})
}

func (s *site) removeContract(v *ui.Visit) error {
	server, tool := v.Param("name"), v.QueryParam(ui.ToolParam)
	result, err := s.Admin.SetContract(v, v.Caller, server, tool, nil, v.Form.Get("version"))
	if err != nil {
		return err
	}
	return v.RedirectAfter(result, v.Links.Tools(server).List())
}
