package offers

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

// The values of a risk's field, and of the fields that set many, beside the risks themselves.
const leftOut, everyTool, asSuggested = "out", "all", "suggested"

// Tool is one row. Its Risk is a risk, or says that it is left out.
type Tool struct {
	inspect.Tool
	Input, Output, Hints, Metadata string
	// Others are its forms for clients with certain capabilities.
	Others []OtherForm
	// OtherMetadata is what some clients get in place of Metadata, as when only those with Apps are told of a page.
	OtherMetadata []string
	Risk, Scope   form.Field
	Hides         bool
	// IsChanged says that its contract has reviewed another form, and IsUnseen that a posted form lacked the row.
	IsChanged, IsUnseen bool

	// contract is the one that it has, if any.
	contract *catalog.Tool
	// text has its metadata, in every form.
	text inspect.Text
}

// OtherForm is a whole definition, as JSON.
type OtherForm struct {
	Needs      []inspect.Capability
	Definition string
}

func (c *Choices) addTools(report *inspect.Report) {
	texts := map[string]inspect.Text{}
	for _, text := range report.Texts {
		if text.Kind == wire.OfTool && len(text.Forms) > 0 {
			texts[text.ID] = text
		}
	}
	contracts := map[string]*catalog.Tool{}
	for i := range c.server.Tools {
		contracts[c.server.Tools[i].Name] = &c.server.Tools[i]
	}
	offered := map[string]bool{}
	var hiding, others []*Tool
	for _, tool := range report.Tools {
		if offered[tool.Name] {
			continue
		}
		offered[tool.Name] = true
		if row := c.newTool(tool, texts[tool.Name], contracts[tool.Name]); row.Hides {
			hiding = append(hiding, row)
		} else {
			others = append(others, row)
		}
	}
	c.Tools = slices.Concat(hiding, others)
}

func (c *Choices) newTool(tool inspect.Tool, text inspect.Text, contract *catalog.Tool) *Tool {
	row := &Tool{
		Tool:     tool,
		Input:    describe.Legible(tool.InputSchema),
		Output:   describe.Legible(tool.OutputSchema),
		Hints:    describe.Legible(tool.Annotations),
		Metadata: describe.MetadataOf(tool.Definition),
		contract: contract,
		text:     text,
	}
	row.Hides = hides(tool.Name, tool.Title, tool.Description, row.Input, row.Output, row.Hints, row.Metadata)
	for _, other := range tool.Forms {
		definition := describe.Legible(other.Definition)
		row.Others = append(row.Others, OtherForm{Needs: other.Needs, Definition: definition})
		row.Hides = row.Hides || hides(definition)
	}
	for _, other := range text.Forms {
		row.OtherMetadata = append(row.OtherMetadata, describe.Legible(other.Members))
	}
	row.Hides = row.Hides || hides(row.OtherMetadata...)
	key := c.keyOf(slices.Concat(tool.Fingerprints(), []string{row.Metadata}, row.OtherMetadata)...)
	row.Risk = form.Field{Name: "risk-" + key, Value: leftOut}
	row.Scope = form.Field{Name: "scope-" + key}
	if contract != nil {
		c.Kept--
		row.Risk.Value = string(contract.Risk)
		row.Scope.Value = c.indexOf(contract.Scope)
		row.IsChanged = len(contract.Fingerprints) > 0 && !tool.IsReviewedIn(contract)
	}
	return row
}

// Risks are the options of its risk's field.
func (t *Tool) Risks() []form.Option {
	return form.Choose(append([]form.Option{{Value: leftOut, Label: "Leave out"}}, form.RiskOptions...), t.Risk.Value)
}

// ScopesOf are the options of a scope's field.
func (c *Choices) ScopesOf(field form.Field) []form.Option { return form.Choose(c.Scopes, field.Value) }

// readTools keeps the order of the stored contracts, so that a form that is sent untouched changes nothing.
func (c *Choices) readTools() (contracts []catalog.Tool, whole bool) {
	contracts, whole = slices.Clone(c.server.Tools), true
	for _, row := range c.Tools {
		i := slices.IndexFunc(contracts, func(t catalog.Tool) bool { return t.Name == row.Name })
		switch {
		case row.Risk.Value == leftOut && i >= 0:
			contracts = slices.Delete(contracts, i, i+1)
		case row.Risk.Value == leftOut:
		case i >= 0:
			contracts[i] = c.contractOf(row)
		default:
			contracts = append(contracts, c.contractOf(row))
		}
		whole = whole && len(row.Risk.Faults)+len(row.Scope.Faults) == 0
	}
	return contracts, whole
}

func (c *Choices) contractOf(row *Tool) catalog.Tool {
	tool := *cmp.Or(row.contract, &catalog.Tool{Name: row.Name})
	tool.Risk = catalog.Risk(row.Risk.Value)
	if _, known := ui.RiskBadges[tool.Risk]; !known {
		row.Risk.Fault("Choose its risk.")
	}
	if c.Scopes != nil && (row.Scope.Value != "" || !slices.Contains(c.server.Scopes, scopeOfRisk(tool.Risk))) {
		tool.Scope = c.readScope(&row.Scope, tool.Risk)
	} else if c.Scopes != nil {
		tool.Scope = ""
	}
	if c.reviews(row) {
		tool.Fingerprints = row.FingerprintsFor(&tool)
	}
	return tool
}

// reviews is false for a tool that is reviewed, or in use. A change to that is accepted only beside its old form.
func (c *Choices) reviews(row *Tool) bool {
	return row.contract == nil || len(row.contract.Fingerprints) == 0 && !c.server.IsApproved()
}

// readTexts approves every form of a new tool's metadata. Otherwise only the first would be let through.
func (c *Choices) readTexts() []catalog.Text {
	texts := slices.Clone(c.server.Texts)
	for _, row := range c.Tools {
		if len(row.OtherMetadata) == 0 || row.Risk.Value == leftOut || !c.reviews(row) {
			continue
		}
		entry := catalog.Text{Kind: wire.OfTool, Name: row.text.Name, Fingerprints: row.text.Fingerprints()}
		isEarlier := func(t catalog.Text) bool { return t.Kind == entry.Kind && t.Name == entry.Name }
		texts = append(slices.DeleteFunc(texts, isEarlier), entry)
	}
	return texts
}

func scopeOfRisk(risk catalog.Risk) string { return (&catalog.Tool{Risk: risk}).NeededScope() }

// SetMany carries out a posted form's request to set many rows at once, and reports whether it had one.
func (c *Choices) SetMany(values url.Values) (asked bool) {
	if values.Has("tick") {
		c.tickMany(values.Get("tick"))
		return true
	}
	risk, scope := values.Get("set-risk"), values.Get("set-scope")
	if risk == "" && scope == "" {
		if values.Has("set") {
			c.Outcome = "Choose what to set them to."
		}
		return values.Has("set")
	}
	which, text := values.Get("set-which"), strings.ToLower(form.FieldOf(values, "set-matching").Value)
	var set, skipped int
	for _, tool := range c.Tools {
		switch {
		case which != everyTool && which != tool.Risk.Value || !strings.Contains(strings.ToLower(tool.Name), text):
		case tool.Hides && tool.Risk.Value == leftOut && risk != leftOut:
			skipped++
		default:
			tool.set(risk, scope)
			set++
		}
	}
	c.Outcome = fmt.Sprintf("Set %d of %d tools. Nothing is saved yet.", set, len(c.Tools))
	if skipped > 0 {
		c.Outcome += " A tool with hidden characters is allowed only in its own row."
	}
	return true
}

func (t *Tool) set(risk, scope string) {
	if risk == asSuggested {
		risk = string(t.SuggestedRisk)
	}
	t.Risk.Value = cmp.Or(risk, t.Risk.Value)
	t.Scope.Value = cmp.Or(scope, t.Scope.Value)
}
