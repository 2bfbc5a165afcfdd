package drift

import (
	"cmp"
	"slices"
	"strings"

	strictjson "github.com/go-json-experiment/json"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/wire"
)

var risks = []catalog.Risk{catalog.Read, catalog.Write, catalog.Destructive}

const wordingHint = "If the server words it for each caller, wording_varies in its contract lets that through. " +
	"Its title and its description are then no longer reviewed."

func (c comparer) compareTools() {
	for _, live := range c.Report.Tools {
		isIt := func(tool catalog.Tool) bool { return tool.Name == live.Name }
		switch i := slices.IndexFunc(c.Proposed.Tools, isIt); {
		case c.isIgnored(live.Name):
		case i < 0:
			c.addTool(live)
		default:
			c.compareTool(&c.Proposed.Tools[i], live)
			c.show("tools", i, wordsOf(live))
		}
	}
	c.reportLacking(wire.OfTool, c.Server.ToolNames(), c.Report.ToolNames())
}

func (c comparer) addTool(live inspect.Tool) {
	scope, obstacle := c.scopeFor(live.Name, live.SuggestedRisk)
	problem := newProblem(obstacle) + " By its own account, its risk is " + string(live.SuggestedRisk) + "."
	c.differ(Difference{Sign: '+', Kind: wire.OfTool, Name: live.Name, Problem: problem})
	if obstacle != "" {
		return
	}
	c.show("tools", len(c.Proposed.Tools), wordsOf(live))
	c.Proposed.Tools = append(c.Proposed.Tools, catalog.Tool{
		Name:         live.Name,
		Risk:         live.SuggestedRisk,
		Scope:        scope,
		Fingerprints: withForms(nil, live.Fingerprints()),
	})
}

func (c comparer) compareTool(contract *catalog.Tool, live inspect.Tool) {
	var pin Pin
	if i := slices.IndexFunc(c.Tools, func(p Pin) bool { return p.Name == live.Name }); i >= 0 {
		pin = c.Tools[i]
	}
	proposed := withForms(contract.Fingerprints, live.FingerprintsFor(contract))
	isAsFirstSeen := len(contract.Fingerprints) == 0 && len(proposed) == 1 &&
		pin.State != Changed && pin.Fingerprint == cmp.Or(live.ApprovedAs, proposed[0])
	isReviewed := live.IsReviewedIn(contract)
	if isReviewed && pin.OnlyWording && pin.Varies {
		c.note("Some callers are shown tool %s in other words. %s", inspect.Quote(live.Name), wordingHint)
	}
	if !isAsFirstSeen && !isReviewed {
		problem := "has changed."
		if len(live.Forms) > 0 {
			problem = "has a form that is not approved. It differs by the client's capabilities."
		} else if pin.OnlyWording && pin.Varies {
			problem += " " + wordingHint
		}
		if slices.Index(risks, live.SuggestedRisk) > slices.Index(risks, contract.Risk) {
			problem += " Its contract says " + string(contract.Risk) + ", but by its own account its risk is " +
				string(live.SuggestedRisk) + "."
		}
		pinned := live.Definition
		if contract.WordingVaries {
			pinned = wire.WithoutWording(pinned)
		}
		members := changedMembers(pin.ApprovedTool, pinned)
		c.differ(Difference{Sign: '~', Kind: wire.OfTool, Name: live.Name, Problem: problem, Members: members})
	}
	if isReviewed && !slices.Equal(proposed, contract.Fingerprints) {
		c.note("Tool %s is as approved. The manifest adds a fingerprint that depends only on what its contract pins.",
			inspect.Quote(live.Name))
	}
	contract.Fingerprints = proposed
}

// withForms adds the fingerprints of all of a tool's forms. Those that make way are the oldest that are not live.
func withForms(reviewed, forms []string) []string {
	if !slices.ContainsFunc(forms, func(form string) bool { return !slices.Contains(reviewed, form) }) {
		return reviewed
	}
	next := slices.DeleteFunc(slices.Clone(reviewed), func(form string) bool { return slices.Contains(forms, form) })
	for _, form := range forms {
		next = catalog.WithFingerprint(next, form)
	}
	return next
}

// wordsOf has the description of each form, since all are approved together.
func wordsOf(live inspect.Tool) string {
	words := []string{live.Description}
	for _, form := range live.Forms {
		var other struct {
			Description string `json:"description"`
		}
		if strictjson.Unmarshal(form.Definition, &other) == nil && !slices.Contains(words, other.Description) {
			words = append(words, other.Description)
		}
	}
	return strings.Join(words, " (Or, to other clients:) ")
}
