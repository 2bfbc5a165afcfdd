package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

// textField holds an admin.TextForm as "KIND FINGERPRINT NAME".
const textField = "text"

var textsPage = newPage[textListView]("texts.html", ui.ServersSection)

var textKinds = map[wire.ResourceType]string{
	wire.OfServer: "Server", wire.OfTool: "Tool's metadata", wire.OfPrompt: "Prompt",
	wire.OfTemplate: "Resource template", wire.OfResource: "Resource", wire.OfSkill: "Skill", wire.OfEvent: "Event",
}

type textListView struct {
	toolFrame
	Rows  []textRow
	Tabs  []ui.Tab
	Pager ui.Pager
	// IsEmpty is said of all the server's texts, and Together are the changed ones here that can be accepted.
	IsEmpty  bool
	Together []string
	// Refusal is why nothing has just been accepted.
	Refusal string
}

type textRow struct {
	toolcall.TextReport
	KindLabel string
	Badge     ui.Badge
	// Parts are for a text that has not changed, and Difference for one that has.
	Parts      []describe.DefinitionPart
	Difference describe.Difference
	Hides      bool
	// Form is empty unless the visitor can accept it.
	Form string
}

func (p toolPages) listTexts(v *ui.Visit) error { return p.renderTexts(v, http.StatusOK, "") }

func (p toolPages) renderTexts(v *ui.Visit, status int, refusal string) error {
	texts, err := p.Admin.Texts(v, p.caller(v), v.Param("name"))
	if err != nil {
		return err
	}
	view := textListView{IsEmpty: len(texts) == 0, Refusal: refusal}
	if view.toolFrame, err = p.frame(v); err != nil {
		return err
	}
	texts = slices.DeleteFunc(texts, func(text toolcall.TextReport) bool { return !v.Finds(text.Key().String()) })
	slices.SortStableFunc(texts, func(a, b toolcall.TextReport) int { return compareUrgency(a.State, b.State) })
	count := func(state toolcall.ToolState) int { return len(textsInState(texts, state)) }
	view.Tabs = stateTabs(v, view.Links.Texts(), count, "", toolcall.Changed, toolcall.Unreviewed)
	texts, view.Pager = ui.PageOf(v, textsInState(texts, chosenState(v)), view.Links.Texts())
	if err := p.Admin.FillTexts(v, p.caller(v), view.Server.Name, texts); err != nil {
		return err
	}
	for _, text := range texts {
		row := newTextRow(text)
		if text.State != toolcall.Reviewed && p.caller(v).MayAcceptText(v.Catalog, view.Server.Name, text.Key()) {
			row.Form = strings.Join([]string{string(text.Kind), text.Fingerprint, text.Name}, " ")
		}
		if row.Form != "" && text.State == toolcall.Changed && text.Text != nil && !row.Hides {
			view.Together = append(view.Together, row.Form)
		}
		view.Rows = append(view.Rows, row)
	}
	return textsPage.In(p.section()).Render(v, status, view)
}

// textsInState takes "" for any.
func textsInState(texts []toolcall.TextReport, state toolcall.ToolState) []toolcall.TextReport {
	return slices.DeleteFunc(slices.Clone(texts), func(text toolcall.TextReport) bool {
		return state != "" && text.State != state
	})
}

func newTextRow(text toolcall.TextReport) textRow {
	row := textRow{TextReport: text, KindLabel: textKinds[text.Kind], Badge: ui.StateBadge(text.State)}
	before, after := ui.Decode[ui.Members](text.Approved), ui.Decode[ui.Members](text.Text)
	row.Parts = partsOf(after, slices.Sorted(maps.Keys(after)))
	row.Hides = strings.ContainsFunc(text.Name, ui.IsHidden) ||
		slices.ContainsFunc(row.Parts, func(part describe.DefinitionPart) bool {
			return strings.ContainsFunc(part.Label+part.Text, ui.IsHidden)
		})
	if text.State == toolcall.Changed && text.Text != nil {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
		keys = slices.Compact(slices.Sorted(slices.Values(keys)))
		row.Difference = describe.NewDifference(describe.CompareParts(partsOf(before, keys), partsOf(after, keys)),
			text.Approved != nil)
	}
	return row
}

// partsOf has one part for each key, which is empty if the text lacks it.
func partsOf(text ui.Members, keys []string) (parts []describe.DefinitionPart) {
	for _, key := range keys {
		part := describe.DefinitionPart{Label: key}
		if value := text[key]; value != nil {
			// Even an empty one is shown, since its key can say anything.
			part.Text = cmp.Or(describe.TextOf(value), `""`)
			part.IsJSON = !strings.HasPrefix(string(value), `"`)
		}
		parts = append(parts, part)
	}
	return parts
}

func (p toolPages) acceptTexts(v *ui.Visit) error {
	var forms []admin.TextForm
	for _, value := range v.Form[textField] {
		kind, rest, _ := strings.Cut(value, " ")
		fingerprint, name, _ := strings.Cut(rest, " ")
		forms = append(forms, admin.TextForm{Kind: wire.ResourceType(kind), Name: name, Fingerprint: fingerprint})
	}
	result, err := p.Admin.AcceptTexts(v, p.caller(v), v.Param("name"), forms)
	if isOutdated(v, err) {
		return p.renderTexts(v, http.StatusConflict,
			"The server has changed a text again since you opened this page. It is shown below as it is now.")
	} else if err != nil {
		return err
	}
	return p.redirectAfter(v, result, p.linksOf(v).Texts())
}
