// Package offers is the form that chooses among the tools and all else that was read from a server.
package offers

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

// keyLength keeps a form of 1,000 tools under 64 KiB.
const keyLength = 8

// Choices is the form, as it is filled in.
type Choices struct {
	// Tools begin with those that hide something, so that a server cannot bury them.
	Tools                      []*Tool
	Prompts, Events, Resources []*Item
	// Seen stands for all the rows.
	Seen string
	// Scopes is nil where each follows from a risk. ItemScope is that of a newly chosen Item.
	Scopes    []form.Option
	ItemScope form.Field
	// Kept counts the contracts for what the server does not list, which stay as they are.
	Kept int
	// Outcome says what SetMany has just done.
	Outcome string

	server *catalog.Server
	secret string
	keys   map[string]bool
}

// New shows the server's contracts as they are stored. The secret must be one that the server cannot know.
func New(server *catalog.Server, report *inspect.Report, secret string) *Choices {
	c := &Choices{server: server, secret: secret, keys: map[string]bool{}}
	c.Kept = server.Contracts()
	c.addTools(report)
	c.Prompts = c.namedItems(report.Prompts, server.Prompts)
	c.Events = c.namedItems(report.Events, server.Events)
	c.addResources(report)
	c.keyOf(report.Instructions) // They have no field, but the page shows them.
	if !form.ScopesFollowRisks(server) {
		for i, scope := range server.Scopes { // A scope's name can be long.
			c.Scopes = append(c.Scopes, form.Option{Value: strconv.Itoa(i), Label: scope})
		}
	}
	c.ItemScope = form.Field{Name: "item-scope", Value: c.indexOf(c.scopeFor(catalog.Read))}
	return c
}

// keyOf names a row's field after all that the row shows, so that a choice never passes to another form of it.
func (c *Choices) keyOf(shown ...string) string {
	sum := sha256.Sum256(ui.Encode(append(shown, c.secret)))
	key := hex.EncodeToString(sum[:])[:keyLength]
	for c.keys[key] {
		key += "x"
	}
	c.keys[key] = true
	seen := sha256.Sum256(append(sum[:], c.Seen...))
	c.Seen = hex.EncodeToString(seen[:])
	return key
}

func hides(texts ...string) bool { return strings.ContainsFunc(strings.Join(texts, ""), ui.IsHidden) }

// Suggest allows all that hides nothing, as far as a server can have contracts.
func (c *Choices) Suggest() {
	room := catalog.MaxContracts
	for _, tool := range c.Tools {
		if !tool.Hides && room > 0 {
			tool.Risk.Value = string(tool.SuggestedRisk)
			room--
		}
	}
	for _, item := range c.items() {
		if item.Chosen = !item.Hides && room > 0; item.Chosen {
			room--
		}
	}
}

func (c *Choices) items() []*Item { return slices.Concat(c.Prompts, c.Events, c.Resources) }

// Fill takes a posted form, and reports whether that had the rows that there are now.
func (c *Choices) Fill(values url.Values) (isCurrent bool) {
	for _, tool := range c.Tools {
		if tool.IsUnseen = !values.Has(tool.Risk.Name); !tool.IsUnseen {
			tool.Risk = form.FieldOf(values, tool.Risk.Name)
			tool.Scope = form.FieldOf(values, tool.Scope.Name)
		}
	}
	for _, item := range c.items() {
		item.Chosen = slices.Contains(values["item"], item.Key)
	}
	c.ItemScope = form.FieldOf(values, c.ItemScope.Name)
	return values.Get("seen") == c.Seen
}

// Read returns the server with the contracts that were chosen, and whether all of them could be read.
func (c *Choices) Read() (server *catalog.Server, whole bool) {
	server = c.server.Portable()
	server.Tools, whole = c.readTools()
	server.Texts = c.readTexts()
	server.Prompts = c.readNamed(c.Prompts, c.server.Prompts)
	server.Events = c.readNamed(c.Events, c.server.Events)
	server.Resources = c.readResources()
	return server, whole && len(c.ItemScope.Faults) == 0
}

// scopeFor is empty unless one of the server's scopes is the obvious one for a risk.
func (c *Choices) scopeFor(risk catalog.Risk) string {
	ending := scopeOfRisk(risk)
	fitting := slices.DeleteFunc(slices.Clone(c.server.Scopes), func(scope string) bool {
		return !strings.HasSuffix(strings.ToLower(scope), ending)
	})
	switch {
	case len(fitting) == 1:
		return fitting[0]
	case len(c.server.Scopes) == 1:
		return c.server.Scopes[0]
	default:
		return ""
	}
}

func (c *Choices) indexOf(scope string) string {
	if i := slices.Index(c.server.Scopes, scope); i >= 0 {
		return strconv.Itoa(i)
	}
	return ""
}

// readScope gives the scope that a field names, or else the obvious one.
func (c *Choices) readScope(field *form.Field, risk catalog.Risk) string {
	i := slices.IndexFunc(c.Scopes, func(o form.Option) bool { return o.Value == field.Value })
	if i >= 0 {
		return c.Scopes[i].Label
	}
	scope := c.scopeFor(risk)
	if scope == "" || field.Value != "" {
		field.Faults = []string{"Choose the scope that it takes."}
	}
	return scope
}

// Counts are the tools that are allowed with each risk, or left out, and those that hide something.
type Counts struct{ Read, Write, Destructive, LeftOut, Hiding int }

// Count goes by the form as it is filled in.
func (c *Choices) Count() (n Counts) {
	by := map[catalog.Risk]*int{catalog.Read: &n.Read, catalog.Write: &n.Write, catalog.Destructive: &n.Destructive}
	for _, tool := range c.Tools {
		*cmp.Or(by[catalog.Risk(tool.Risk.Value)], &n.LeftOut)++
		if tool.Hides {
			n.Hiding++
		}
	}
	return n
}
