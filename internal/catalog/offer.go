package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// MaxURI bounds the URI of a resource.
const MaxURI = 2048

var uriScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:`)

// Named approves one prompt or one event, for a scope.
type Named struct {
	Name  string `json:"name"`
	Scope string `json:"scope,omitempty"`
}

// Resource approves one URI, or all below a prefix, for a scope.
type Resource struct {
	URI    string `json:"uri,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	Scope  string `json:"scope,omitempty"`
}

// NeededScope is the scope that getting the prompt, or following the event, takes.
func (n Named) NeededScope() string { return cmp.Or(n.Scope, ScopeRead) }

// NeededScope is the scope that reading the resource takes.
func (r Resource) NeededScope() string { return cmp.Or(r.Scope, ScopeRead) }

// Contracts counts what is approved of the server.
func (s *Server) Contracts() int {
	return len(s.Tools) + len(s.Prompts) + len(s.Resources) + len(s.Events)
}

func (s *Server) checkNamed(c *checker, list string, entries []Named) {
	named := map[string]bool{}
	for i, entry := range entries {
		c.contractName(item(list, i)+".name", entry.Name, named)
		c.contractScope(item(list, i), entry.Scope, entry.NeededScope(), s)
	}
}

func (s *Server) checkOffers(c *checker) {
	s.checkNamed(c, "prompts", s.Prompts)
	s.checkNamed(c, "events", s.Events)
	for i, resource := range s.Resources {
		field := item("resources", i)
		switch address := resource.URI + resource.Prefix; {
		case (resource.URI == "") == (resource.Prefix == ""):
			c.fault(field, "needs either uri or prefix", "Write uri for one resource, or prefix for all below it.")
		case !uriScheme.MatchString(address) || len(address) > MaxURI:
			c.fault(field, "is not a URI of up to 2,048 bytes", "Begin it with a scheme, as in docs://handbook/.")
		case resource.Prefix != "" && !strings.HasSuffix(address, "/") && !strings.HasSuffix(address, ":"):
			c.fault(
				field+".prefix",
				"does not end with / or :",
				"End it so, or it would cover other names that merely begin alike.",
			)
		}
		c.contractScope(field, resource.Scope, resource.NeededScope(), s)
	}
}

// Warnings lists the contracts that approve nothing, though they are valid. tools are those that the server listed
// when it was last inspected, if isInspected.
func (s *Server) Warnings(tools []string, isInspected bool) (warnings []Fault) {
	warn := func(field, problem, hint string) {
		warnings = append(warnings, Fault{Object: s, Field: field, Problem: problem, Hint: hint})
	}
	const noPattern = " is no pattern, and approves only what has that very name"
	writeEach := "Write a contract for each. authz inspect " + s.Name + " prints them."
	approved := s.ToolNames()
	for i, name := range approved {
		switch field := item("tools", i) + ".name"; {
		case len(warnings) >= MaxFaults, slices.Contains(tools, name):
		case isWildcard(name):
			warn(field, quote(name)+noPattern, writeEach)
		case isInspected:
			warn(field, quote(name)+" was not among the server's tools when it was last inspected",
				SuggestUnapproved(name, tools, approved))
		}
	}
	warnOfPatterns := func(list string, entries []Named) {
		for i, entry := range entries {
			if isWildcard(entry.Name) {
				warn(item(list, i)+".name", quote(entry.Name)+noPattern, writeEach)
			}
		}
	}
	warnOfPatterns("prompts", s.Prompts)
	warnOfPatterns("events", s.Events)
	for i, resource := range s.Resources {
		if isWildcard(resource.URI) {
			warn(item("resources", i)+".uri", quote(resource.URI)+noPattern, "Write prefix for all below a URI.")
		}
	}
	return warnings
}

func isWildcard(name string) bool { return strings.Contains(name, "*") }

// SuggestUnapproved is the hint for a contract whose name a server does not list.
func SuggestUnapproved(name string, listed, approved []string) string {
	if isWildcard(name) {
		return "A name is no pattern, so remove it and write a contract for each."
	}
	others := slices.DeleteFunc(slices.Clone(listed), func(n string) bool { return slices.Contains(approved, n) })
	return Suggest(name, others, "Remove it, unless the server shows it only to some callers.")
}
