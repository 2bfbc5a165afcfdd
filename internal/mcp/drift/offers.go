package drift

import (
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/wire"
)

// maxNamed is how many resources a note names.
const maxNamed = 5

func (c comparer) listed(kind wire.ResourceType) []inspect.Text {
	isOther := func(text inspect.Text) bool { return text.Kind != kind }
	return slices.DeleteFunc(slices.Clone(c.Report.Texts), isOther)
}

// compareNamed is for the prompts or the events, which a manifest has under list.
func (c comparer) compareNamed(kind wire.ResourceType, list string, proposed *[]catalog.Named) {
	var approved, listed []string
	for _, contract := range *proposed {
		approved = append(approved, contract.Name)
	}
	for _, live := range c.listed(kind) {
		listed = append(listed, live.ID)
		if c.isIgnored(live.ID) {
			continue
		}
		i := slices.IndexFunc(*proposed, func(n catalog.Named) bool { return n.Name == live.ID })
		if i < 0 {
			scope, obstacle := c.scopeFor(live.ID, catalog.Read)
			c.differ(Difference{Sign: '+', Kind: kind, Name: live.ID, Problem: newProblem(obstacle)})
			if obstacle != "" {
				continue
			}
			i = len(*proposed)
			*proposed = append(*proposed, catalog.Named{Name: live.ID, Scope: scope})
		}
		c.show(list, i, string(live.Members))
	}
	c.reportLacking(kind, approved, listed)
}

// compareSkills proposes the folder of each skill whose files have digests, since those pin all that it can hold.
func (c comparer) compareSkills() {
	for _, live := range c.listed(wire.OfSkill) {
		if c.isIgnored(live.ID) || slices.ContainsFunc(c.Proposed.Resources, covers(live.ID)) {
			continue
		}
		prefix, isSkill := strings.CutSuffix(live.ID, "/"+wire.SkillFile)
		scope, obstacle := c.scopeFor(live.ID, catalog.Read)
		if !isSkill || len(wire.SkillDigests(live.Members)) == 0 {
			obstacle = "nothing would pin its files, so write its prefix under resources by hand"
		} else if live.Name != live.ID {
			obstacle = "its URI could hold a secret, so write its prefix under resources by hand"
		}
		c.differ(Difference{Sign: '+', Kind: wire.OfSkill, Name: live.Name, Problem: newProblem(obstacle)})
		if obstacle == "" {
			c.show("resources", len(c.Proposed.Resources), string(live.Members))
			c.Proposed.Resources = append(c.Proposed.Resources, catalog.Resource{Prefix: prefix + "/", Scope: scope})
		}
	}
}

// comesWithTool reports whether a resource is the page of a tool that has a contract.
func (c comparer) comesWithTool(uri string) bool {
	hasContract := func(tool string) bool { return slices.Contains(c.Proposed.ToolNames(), tool) }
	return slices.ContainsFunc(c.Report.Pages, func(page inspect.Page) bool {
		return page.URI == uri && slices.ContainsFunc(page.Tools, hasContract)
	})
}

// compareResources proposes only the pages of Apps that no tool covers, which are part of the program.
// Other resources are a server's
// data: they come and go, a URI may hold a secret, and a prefix covers what nobody has seen.
func (c comparer) compareResources() {
	var others []string
	for _, live := range slices.Concat(c.listed(wire.OfResource), c.listed(wire.OfTemplate)) {
		if c.isIgnored(live.ID) || slices.ContainsFunc(c.Proposed.Resources, covers(live.ID)) ||
			c.comesWithTool(live.ID) {
			continue
		}
		isPage := live.Kind == wire.OfResource && wire.IsPage(live.ID) && live.Name == live.ID
		scope, obstacle := c.scopeFor(live.ID, catalog.Read)
		if !isPage || obstacle != "" {
			others = append(others, inspect.Quote(live.Name))
			continue
		}
		c.differ(Difference{Sign: '+', Kind: wire.OfResource, Name: live.ID, Problem: newProblem("")})
		c.show("resources", len(c.Proposed.Resources), string(live.Members))
		c.Proposed.Resources = append(c.Proposed.Resources, catalog.Resource{URI: live.ID, Scope: scope})
	}
	if len(others) > 0 {
		c.note("No contract covers %d of its resources and templates, such as %s. To approve some, write a uri or a "+
			"prefix under resources.", len(others), strings.Join(others[:min(len(others), maxNamed)], ", "))
	}
}

func covers(uri string) func(catalog.Resource) bool {
	return func(r catalog.Resource) bool {
		return r.URI == uri || r.Prefix != "" && strings.HasPrefix(uri, r.Prefix)
	}
}

// compareTexts adds no entry for a text that is as it was first seen, since a server can have thousands.
func (c comparer) compareTexts() {
	reviewed := c.Server.ReviewedTexts()
	waiting := map[catalog.TextKey]Pin{}
	for _, pin := range c.Texts {
		if pin.State == Changed {
			waiting[catalog.TextKey{Kind: pin.Kind, Name: pin.Name}] = pin
		}
	}
	for _, live := range c.Report.Texts {
		key := catalog.TextKey{Kind: live.Kind, Name: live.Name}
		hasChanged := waiting[key].Fingerprint == live.Fingerprint
		if len(reviewed[key]) > 0 || len(live.Forms) > 0 { // Only one form can be the first seen.
			isUnreviewed := func(form string) bool { return !slices.Contains(reviewed[key], form) }
			hasChanged = slices.ContainsFunc(live.Fingerprints(), isUnreviewed)
		}
		if c.isIgnored(live.ID) {
			continue
		}
		if hasChanged {
			members := changedMembers(waiting[key].ApprovedText, live.Members)
			const problem = "has a text that has changed."
			c.differ(Difference{Sign: '~', Kind: live.Kind, Name: live.Name, Problem: problem, Members: members})
		}
		if hasChanged && (reviewed[key] != nil || len(c.Proposed.Texts) < catalog.MaxTexts) {
			for _, form := range live.Fingerprints() {
				reviewed[key] = catalog.WithFingerprint(reviewed[key], form)
			}
			*c.Proposed = *c.Proposed.WithText(key, reviewed[key])
		}
		isIt := func(text catalog.Text) bool { return text.Kind == key.Kind && text.Name == key.Name }
		if i := slices.IndexFunc(c.Proposed.Texts, isIt); i >= 0 {
			c.show("texts", i, string(live.Members))
		}
	}
}
