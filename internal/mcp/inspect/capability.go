package inspect

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// variantsTime is for all the visits as other clients.
const variantsTime = 8 * time.Second

// A Capability is something that a client says it can do. A server may list other tools for it.
type Capability string

// The capabilities that are tried.
const (
	Elicitation Capability = "elicitation"
	Sampling    Capability = "sampling"
	Roots       Capability = "roots"
	Tasks       Capability = "tasks"
	Apps        Capability = "apps"
)

var allCapabilities = []Capability{Elicitation, Sampling, Roots, Tasks, Apps}

// declare only says so. No request of a server's is ever answered.
func declare(capabilities []Capability) *mcp.ClientCapabilities {
	declared := &mcp.ClientCapabilities{}
	for _, capability := range capabilities {
		switch capability {
		case Elicitation:
			declared.Elicitation = &mcp.ElicitationCapabilities{
				Form: &mcp.FormElicitationCapabilities{},
				URL:  &mcp.URLElicitationCapabilities{},
			}
		case Sampling:
			declared.Sampling = &mcp.SamplingCapabilities{} //nolint:staticcheck // Clients still declare it.
		case Roots:
			declared.RootsV2 = &mcp.RootCapabilities{} //nolint:staticcheck // Clients still declare it.
		case Tasks:
			declared.AddExtension(wire.TasksExtension, nil)
		case Apps:
			declared.AddExtension(wire.AppsExtension, map[string]any{"mimeTypes": []string{pageType}})
		}
	}
	return declared
}

// olderTasks is the capability of 2025-11-25, which the SDK lacks.
const olderTasks = `{"list":{},"cancel":{},"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}}`

// withTasks adds olderTasks to the capabilities in a request's parameters, if it has any. A stateless request gets it
// too, since a runner hands those on to an older server.
func withTasks(method string, params json.RawMessage) json.RawMessage {
	if method == wire.Initialize {
		return withMember(params, olderTasks, "capabilities", "tasks")
	}
	return withMember(params, olderTasks, "_meta", mcp.MetaKeyClientCapabilities, "tasks")
}

// withMember changes nothing unless the objects that lead to the member are there.
func withMember(object json.RawMessage, value, name string, below ...string) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil {
		return object
	}
	if len(below) == 0 {
		members[name] = json.RawMessage(value)
	} else if inner, ok := members[name]; ok {
		members[name] = withMember(inner, value, below[0], below[1:]...)
	}
	object, _ = json.Marshal(members) // Each part has just been read.
	return object
}

// variants gathers into a report what other clients are shown.
type variants struct {
	report *Report
	// plain are the fingerprints of the tools that a client without capabilities is shown.
	plain map[string]bool
	// shownTo has, for each other one, the capabilities that all who were shown it have in common.
	shownTo map[string][]Capability
	// untried are the capabilities without which the server could not be asked, so no tool is known to need them.
	untried []Capability
	// room is how many more bytes may be kept.
	room int
	// isPartial says that something was left out.
	isPartial bool
}

// readVariants lists again as a client that can do everything. If that shows more, it lists without each
// capability in turn, to learn what each tool needs. It returns an error only for an answer that repeats a token.
func (v *visit) readVariants(ctx context.Context, report *Report) error {
	ctx, cancel := context.WithTimeout(ctx, variantsTime)
	defer cancel()
	found := &variants{report: report, plain: map[string]bool{}, shownTo: map[string][]Capability{}, room: maxBytes}
	for _, tool := range report.Tools {
		found.plain[tool.Fingerprint] = true
	}
	listAs := func(capabilities ...Capability) (isListed bool) {
		next, shown := v.another(capabilities...), &Report{URL: report.URL}
		if v.secrets.wereQuoted() || next.list(ctx, shown) != nil {
			found.isPartial = true
			return false
		}
		found.merge(shown, capabilities)
		return true
	}
	if listAs(allCapabilities...); len(found.shownTo) > 0 {
		for i, capability := range allCapabilities {
			if !listAs(slices.Delete(slices.Clone(allCapabilities), i, i+1)...) {
				found.untried = append(found.untried, capability)
			}
		}
	}
	if slices.ContainsFunc(report.Tools, func(tool Tool) bool { return len(tool.Forms) > 0 }) {
		for _, capability := range allCapabilities { // Each may have a form of its own.
			listAs(capability)
		}
	}
	found.finish()
	return v.secrets.quotation()
}

func (f *variants) merge(shown *Report, capabilities []Capability) {
	for _, tool := range shown.Tools {
		if f.plain[tool.Fingerprint] {
			continue
		}
		common, isKnown := f.shownTo[tool.Fingerprint]
		if !isKnown {
			common = slices.Clone(capabilities)
			f.addTool(tool)
		}
		f.shownTo[tool.Fingerprint] = slices.DeleteFunc(common, func(c Capability) bool {
			return !slices.Contains(capabilities, c)
		})
	}
	for _, text := range shown.Texts {
		f.addText(text, shown)
	}
}

func (f *variants) fits(bytes int, hasPlace bool) bool {
	if !hasPlace || bytes > f.room {
		f.isPartial = true
		return false
	}
	f.room -= bytes
	return true
}

func (f *variants) addTool(tool Tool) {
	tools := f.report.Tools
	i := slices.IndexFunc(tools, func(listed Tool) bool { return listed.Name == tool.Name })
	switch {
	case i < 0 && f.fits(len(tool.Definition), len(tools) < maxTools):
		f.report.Tools = append(f.report.Tools, tool)
	case i >= 0 && f.fits(len(tool.Definition), len(tools[i].Forms)+1 < catalog.MaxFingerprints):
		tools[i].Forms = append(tools[i].Forms, tool.Form())
		tools[i].SuggestedRisk = higherRisk(tools[i].SuggestedRisk, tool.SuggestedRisk)
	}
}

func higherRisk(a, b catalog.Risk) catalog.Risk {
	order := []catalog.Risk{catalog.Read, catalog.Write, catalog.Destructive}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

func (f *variants) addText(text Text, shown *Report) {
	texts := f.report.Texts
	i := slices.IndexFunc(texts, func(listed Text) bool { return listed.Kind == text.Kind && listed.ID == text.ID })
	switch {
	case i < 0:
		if f.fits(len(text.Members), len(texts) < maxTools+5*maxOffers) {
			f.report.Texts = append(f.report.Texts, text)
			f.report.adoptOffer(text.Text, shown)
		}
	case slices.Contains(texts[i].Fingerprints(), text.Fingerprint):
	case f.fits(len(text.Members), len(texts[i].Forms)+1 < catalog.MaxFingerprints):
		texts[i].Forms = append(texts[i].Forms, text.Text)
	}
}

func (f *variants) finish() {
	isUntried := func(c Capability) bool { return slices.Contains(f.untried, c) }
	for fingerprint, common := range f.shownTo {
		f.shownTo[fingerprint] = slices.DeleteFunc(common, isUntried)
	}
	for i := range f.report.Tools {
		tool := &f.report.Tools[i]
		tool.Needs = f.shownTo[tool.Fingerprint]
		for j := range tool.Forms {
			tool.Forms[j].Needs = f.shownTo[tool.Forms[j].Fingerprint]
		}
	}
	if f.isPartial {
		f.report.note("Not all that it shows to clients with capabilities such as sampling could be read. " +
			"A tool that is missing here is withheld until it has a contract.")
	}
}

// adoptOffer copies the entry of a text from another report.
func (r *Report) adoptOffer(text wire.Text, from *Report) {
	switch text.Kind {
	case wire.OfPrompt:
		r.Prompts = adopt(r.Prompts, from.Prompts, func(p Named) bool { return p.Name == text.ID })
	case wire.OfEvent:
		r.Events = adopt(r.Events, from.Events, func(e Named) bool { return e.Name == text.ID })
	case wire.OfSkill:
		r.Skills = adopt(r.Skills, from.Skills, func(s Skill) bool { return s.URI == text.ID })
	case wire.OfTemplate:
		r.Templates = adopt(r.Templates, from.Templates, func(t Template) bool { return t.URITemplate == text.ID })
	case wire.OfResource:
		r.Resources = adopt(r.Resources, from.Resources, func(r Resource) bool { return r.URI == text.ID })
	default:
	}
}

func adopt[T any](into, from []T, isIt func(T) bool) []T {
	if i := slices.IndexFunc(from, isIt); i >= 0 {
		return append(into, from[i])
	}
	return into
}
