package inspect

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/authz/authz/internal/wire"
)

// Named is one entry of prompts/list or of events/list.
type Named struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
}

// Resource is one entry of resources/list.
type Resource struct {
	URI         string `json:"uri"`
	Name        string `json:"name,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	MIMEType    string `json:"mime_type,omitempty"`
}

// Template is one entry of resources/templates/list.
type Template struct {
	URITemplate string `json:"uri_template"`
	Name        string `json:"name,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	// Prefix is the narrowest that a contract can have to cover it. It is empty if even the scheme varies.
	Prefix string `json:"prefix,omitempty"`
}

// Skill is one entry of skills/list.
type Skill struct {
	URI         string `json:"uri"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	// Prefix covers its files.
	Prefix string `json:"prefix,omitempty"`
	// Files counts those that have digests. With none, what they hold cannot be pinned.
	Files int `json:"files"`
}

func skillOf(uri string, entry json.RawMessage) Skill {
	var sent struct {
		Frontmatter json.RawMessage `json:"frontmatter"`
	}
	_ = json.Unmarshal(entry, &sent) // It has been read as an object.
	return Skill{
		URI:         uri,
		Name:        wire.TextIn(sent.Frontmatter, "name"),
		Description: wire.TextIn(sent.Frontmatter, "description"),
		Prefix:      prefixOf(uri),
		Files:       len(wire.SkillDigests(entry)),
	}
}

// addEvent leaves out one that could never be delivered.
func (r *Report) addEvent(event Named, entry json.RawMessage) {
	var sent struct {
		Delivery []string `json:"delivery"`
	}
	passes := func(mode string) bool { return slices.Contains(wire.DeliveryModes, mode) }
	if json.Unmarshal(entry, &sent) == nil && slices.ContainsFunc(sent.Delivery, passes) {
		r.addText(wire.OfEvent, event.Name, entry)
		r.Events = append(r.Events, event)
	} else if !slices.Contains(r.Notes, onlyByWebhook) {
		r.note(onlyByWebhook)
	}
}

const onlyByWebhook = "Some of its events can be neither polled nor streamed, and are left out. " +
	"A webhook would go round authz."

// addOffer passes over an entry that has no ID.
func (r *Report) addOffer(kind wire.ResourceType, id string, entry json.RawMessage) {
	if id == "" {
		return
	}
	name, title, description := wire.TextIn(
		entry,
		"name",
	), wire.TextIn(
		entry,
		"title",
	), wire.TextIn(
		entry,
		"description",
	)
	if kind == wire.OfEvent {
		r.addEvent(Named{Name: id, Title: title, Description: description}, entry)
		return
	}
	r.addText(kind, id, entry)
	switch kind {
	case wire.OfSkill:
		r.Skills = append(r.Skills, skillOf(id, entry))
	case wire.OfPrompt:
		r.Prompts = append(r.Prompts, Named{Name: id, Title: title, Description: description})
	case wire.OfTemplate:
		template := Template{URITemplate: id, Name: name, Title: title, Description: description, Prefix: prefixOf(id)}
		r.Templates = append(r.Templates, template)
	default:
		mimeType := wire.TextIn(entry, "mimeType")
		resource := Resource{URI: id, Name: name, Title: title, Description: description, MIMEType: mimeType}
		r.Resources = append(r.Resources, resource)
	}
}

// prefixOf cuts a template (RFC 6570) after the last / or : that comes before its first variable.
func prefixOf(template string) string {
	fixed, _, _ := strings.Cut(template, "{")
	fixed, _, _ = strings.Cut(fixed, "?")
	if !strings.Contains(fixed, ":") {
		return ""
	}
	return fixed[:strings.LastIndexAny(fixed, "/:")+1]
}
