package console

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/schema"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

var toolPage = newPage[oneToolView]("tool.html", ui.ServersSection)

var errNoTool = ui.NewError(http.StatusNotFound, ui.ErrNoPage.Title,
	"This server has no contract for a tool of that name, and has not shown one.")

type oneToolView struct {
	toolFrame
	Tool admin.ToolReport
	// Shown is nil for a tool that the server has not shown, and Difference is empty unless it is withheld.
	Shown      *describe.Definition
	Difference describe.Difference
	// Uncallable says why every call of the form that is shown is refused, if so.
	Uncallable *schema.UnusableError
	// Metadata is the text that its fingerprint leaves out, if it has a contract and there is any.
	Metadata  *toolcall.TextReport
	MayAccept bool
	// Refusal is why it has just not been accepted.
	Refusal string
	// Risks and Scopes are for the contract of a new tool.
	Risks, Scopes []form.Option
	Version       string

	Approvers []describe.Party
	Median    time.Duration
	// Calls leads to the server's receipts.
	Calls string
}

func (p toolPages) show(v *ui.Visit) error { return p.render(v, http.StatusOK, "") }

func (p toolPages) render(v *ui.Visit, status int, refusal string) error {
	frame, tools, err := p.open(v)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(tools, func(tool admin.ToolReport) bool { return tool.Name == v.QueryParam(ui.ToolParam) })
	if i < 0 {
		return errNoTool
	}
	tool, server := tools[i], frame.Server
	view := oneToolView{
		toolFrame: frame,
		Tool:      tool,
		Shown:     describe.ReadDefinition(tool.Definition),
		Refusal:   refusal,
		Version:   v.Catalog.Version(server.Key()),
		MayAccept: p.caller(v).MayAccept(v.Catalog, server.Name, tool.Name),
		Median:    time.Duration(tool.Use.MedianMS) * time.Millisecond,
		Calls:     v.Links.ReceiptsWhere(receipt.Filter{Server: server.Name, Action: receipt.CallDecide}),
	}
	if view.Shown != nil {
		_, view.Uncallable = schema.Read(tool.Definition)
	}
	if tool.State == toolcall.Changed || tool.State == toolcall.Unlisted {
		parts := describe.CompareDefinitions(describe.ReadDefinition(tool.Approved), view.Shown)
		view.Difference = describe.NewDifference(parts, tool.Approved != nil)
	}
	for _, text := range frame.texts {
		if text.Kind == wire.OfTool && text.Name == tool.Name {
			view.Metadata = &text
		}
	}
	if tool.Contract == nil {
		// Its first contract approves its metadata too.
		metadata := describe.DefinitionPart{Label: "Metadata", Text: describe.MetadataOf(tool.Definition), IsJSON: true}
		added := describe.CompareParts([]describe.DefinitionPart{{}}, []describe.DefinitionPart{metadata})
		view.Difference.Parts = append(view.Difference.Parts, added...)
		view.Difference.Lacking = "Nothing is approved"
		if view.Shown != nil {
			view.Shown.Hides = view.Shown.Hides || strings.ContainsFunc(metadata.Text, ui.IsHidden)
		}
		view.Risks = form.RiskOptions
		view.Scopes = form.Choose(form.ScopeOptions(server), onlyScope(server))
	} else if tool.Contract.Approval != nil {
		view.Approvers = describe.PartiesOf(v.Catalog, tool.Contract.Approval.By)
	}
	return toolPage.In(p.section()).Render(v, status, view)
}

// onlyScope is empty where there is a choice.
func onlyScope(server *catalog.Server) string {
	if len(server.Scopes) != 1 {
		return ""
	}
	return server.Scopes[0]
}

func (p toolPages) accept(v *ui.Visit) error {
	name := v.QueryParam(ui.ToolParam)
	result, err := p.Admin.AcceptTool(v, p.caller(v), v.Param("name"), name, v.Form.Get("fingerprint"))
	if isOutdated(v, err) {
		return p.render(v, http.StatusConflict,
			"The server has changed the tool again since you opened this page. It is shown below as it is now.")
	} else if err != nil {
		return err
	}
	return p.redirectAfter(v, result, p.linksOf(v).Tool(name))
}
