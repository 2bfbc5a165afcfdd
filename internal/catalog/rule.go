package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/wire"
)

// Wildcard stands for all servers or all scopes in a rule.
const Wildcard = "*"

// Effect is what a rule does to the scopes that it names.
type Effect string

// The effects. Deny wins.
const (
	Allow Effect = "allow"
	Deny  Effect = "deny"
)

// Rule allows or denies scopes of servers.
type Rule struct {
	Name   string   `json:"name"`
	Effect Effect   `json:"effect"`
	Who    []string `json:"who"`
	// Clients is nil for any client.
	Clients []string `json:"clients,omitempty"`
	Servers []string `json:"servers"`
	Scopes  []string `json:"scopes"`
	When    string   `json:"when,omitempty"`
}

// Key names the rule.
func (r *Rule) Key() Key { return Key{Rules, r.Name} }

// Covers reports whether the rule speaks of a scope.
func (r *Rule) Covers(scope string) bool {
	return slices.Contains(r.Scopes, scope) || slices.Contains(r.Scopes, Wildcard)
}

func (r *Rule) check(c *checker) {
	c.name(r.Name)
	oneOf(c, "effect", r.Effect, []Effect{Allow, Deny})
	c.principals("who", r.Who)
	if r.Clients != nil && len(r.Clients) == 0 {
		c.fault("clients", "is empty", "Name some clients, or remove the key to cover every client.")
	}
	for i, id := range r.Clients {
		c.reference(item("clients", i), callerKey(id))
	}
	r.checkTargets(c)
	if r.Effect == Deny {
		r.checkGroupsAreGiven(c)
	}
	if err := c.catalog.conditions[source{text: r.When}].err; err != nil {
		c.fault(
			"when",
			"is not a valid condition: "+wire.Conceal(err.Error()),
			"Write a boolean CEL expression over "+condition.Variables+".",
		)
	}
}

// checkGroupsAreGiven refuses a deny rule that could never match.
func (r *Rule) checkGroupsAreGiven(c *checker) {
	const hint = "Set the identity provider's groups_claim, or this rule denies nobody."
	none := len(c.catalog.groupProviders) == 0
	for i, principal := range c.catalog.Principals(r.Who) {
		if principal.Kind == GroupMember &&
			(none || c.catalog.Provider(principal.Provider) != nil && !c.catalog.givesGroups(principal.Provider)) {
			c.fault(item("who", i), quote(r.Who[i])+" is a group that no provider gives", hint)
		}
	}
	if none && strings.Contains(r.When, "subject.groups") {
		c.fault("when", "reads groups, which no provider gives", hint)
	}
}

func (r *Rule) checkTargets(c *checker) {
	c.required("servers", len(r.Servers), `Name the servers, or write ["*"] for all.`)
	c.required("scopes", len(r.Scopes), `Name the scopes, or write ["*"] for all.`)

	servers := map[string]bool{}
	allKnown := len(r.Servers) > 0
	for i, name := range r.Servers {
		if name != Wildcard && c.reference(item("servers", i), Key{Servers, name}) {
			servers[name] = true
		} else {
			allKnown = false
		}
	}
	offered := map[string]bool{}
	for name := range servers {
		for _, scope := range c.catalog.Server(name).Scopes {
			offered[scope] = true
		}
	}
	for i, scope := range r.Scopes {
		// A misspelt scope in a deny rule would deny nothing.
		if scope != Wildcard && c.scope(item("scopes", i), scope) && allKnown && !offered[scope] && !c.full() {
			c.scopeAmong(item("scopes", i), scope, slices.Sorted(maps.Keys(offered)), "the rule's servers")
		}
	}
}

// CompiledRule is a rule made ready for the policy.
type CompiledRule struct {
	*Rule
	Principals []Principal
	// Condition is nil if there is none, or if a stored one no longer compiles.
	Condition *condition.Condition
	// QualifiesGroups says that the condition sees groups as PROVIDER/NAME.
	QualifiesGroups bool
	// lowerText is what a search looks in.
	lowerText string
}
