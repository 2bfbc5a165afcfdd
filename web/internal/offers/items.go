package offers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/inspect"
)

// Item is the row of a prompt, an event, a skill or a resource, or of all the resources below a prefix.
type Item struct {
	Key, Name, Description string
	IsPrefix               bool
	// Page is set for an App's page. Its text is HTML, and must be shown as text.
	Page *inspect.Page
	// Skill is set for the prefix of a skill.
	Skill         *inspect.Skill
	Chosen, Hides bool

	isStored bool
}

// ComesWithTool reports whether it is a page that needs no contract of its own, and has none.
func (item *Item) ComesWithTool() bool {
	return item.Page != nil && len(item.Page.Tools) > 0 && !item.isStored
}

func (c *Choices) newItem(item Item) *Item {
	page := cmp.Or(item.Page, new(inspect.Page))
	item.Key = c.keyOf(item.Name, item.Description, page.Text)
	item.Hides = hides(item.Name, item.Description)
	if item.Chosen = item.isStored; item.isStored {
		c.Kept--
	}
	return &item
}

// namedItems are the rows of the prompts or of the events.
func (c *Choices) namedItems(listed []inspect.Named, stored []catalog.Named) (items []*Item) {
	offered := map[string]bool{"": true}
	for _, entry := range listed {
		if offered[entry.Name] {
			continue
		}
		offered[entry.Name] = true
		item := Item{Name: entry.Name, Description: cmp.Or(entry.Description, entry.Title)}
		item.isStored = slices.ContainsFunc(stored, item.isNamed)
		items = append(items, c.newItem(item))
	}
	return items
}

// addResources leaves out a template that no prefix covers, since no contract could approve it.
func (c *Choices) addResources(report *inspect.Report) {
	offered := map[catalog.Resource]bool{{}: true}
	add := func(item Item) {
		if !offered[item.resource()] {
			offered[item.resource()] = true
			item.isStored = slices.ContainsFunc(c.server.Resources, item.isResource)
			c.Resources = append(c.Resources, c.newItem(item))
		}
	}
	for i, page := range report.Pages {
		item := Item{Name: page.URI, Page: &report.Pages[i]}
		if j := slices.IndexFunc(report.Resources, func(r inspect.Resource) bool { return r.URI == page.URI }); j >= 0 {
			item.Description = cmp.Or(report.Resources[j].Description, report.Resources[j].Name)
		}
		add(item)
	}
	for i, skill := range report.Skills {
		add(Item{Name: skill.Prefix, IsPrefix: true, Description: skill.Description, Skill: &report.Skills[i]})
	}
	for _, template := range report.Templates {
		add(Item{Name: template.Prefix, IsPrefix: true, Description: cmp.Or(template.Description, template.Name)})
	}
	for _, resource := range report.Resources {
		item := Item{Name: resource.URI, Description: cmp.Or(resource.Description, resource.Name)}
		hasIt := func(skill inspect.Skill) bool {
			return skill.Prefix != "" && strings.HasPrefix(item.Name, skill.Prefix)
		}
		if !slices.ContainsFunc(report.Skills, hasIt) || slices.ContainsFunc(c.server.Resources, item.isResource) {
			add(item)
		}
	}
}

func (item *Item) resource() catalog.Resource {
	if item.IsPrefix {
		return catalog.Resource{Prefix: item.Name}
	}
	return catalog.Resource{URI: item.Name}
}

func (item *Item) isNamed(stored catalog.Named) bool { return stored.Name == item.Name }

func (item *Item) isResource(stored catalog.Resource) bool {
	stored.Scope = ""
	return stored == item.resource()
}

func (c *Choices) readNamed(items []*Item, stored []catalog.Named) []catalog.Named {
	chosen := slices.Clone(stored)
	for _, item := range items {
		if !item.Chosen {
			chosen = slices.DeleteFunc(chosen, item.isNamed)
		} else if !item.isStored {
			chosen = append(chosen, catalog.Named{Name: item.Name, Scope: c.readItemScope()})
		}
	}
	return chosen
}

func (c *Choices) readResources() []catalog.Resource {
	resources := slices.Clone(c.server.Resources)
	for _, item := range c.Resources {
		if !item.Chosen {
			resources = slices.DeleteFunc(resources, item.isResource)
		} else if !item.isStored && !item.ComesWithTool() {
			resource := item.resource()
			resource.Scope = c.readItemScope()
			resources = append(resources, resource)
		}
	}
	return resources
}

func (c *Choices) readItemScope() string {
	if c.Scopes == nil {
		return ""
	}
	return c.readScope(&c.ItemScope, catalog.Read)
}

// tickMany takes "all" or "no", a space, and "prompts", "events" or "resources".
func (c *Choices) tickMany(request string) {
	howMany, kind, _ := strings.Cut(request, " ")
	for _, item := range map[string][]*Item{"prompts": c.Prompts, "events": c.Events, "resources": c.Resources}[kind] {
		item.Chosen = howMany == "all" && (item.Chosen || !item.Hides)
	}
}
