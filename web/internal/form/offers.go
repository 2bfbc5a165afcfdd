package form

import (
	"strconv"
	"strings"

	"github.com/authz/authz/internal/catalog"
)

// A server's prompts, events and resources are written as lines of WHAT = SCOPE, in their order.
// The scope is optional.

// prefixWord cannot begin a URI, whose scheme has no space.
const prefixWord = "prefix "

func writeOffer(what, scope string) string {
	if scope == "" {
		return SpellPointer(what)
	}
	return SpellPointer(what) + " = " + scope
}

func writeNames(names []catalog.Named) string {
	var lines []string
	for _, named := range names {
		lines = append(lines, writeOffer(named.Name, named.Scope))
	}
	return strings.Join(lines, "\n")
}

func writeResources(resources []catalog.Resource) string {
	var lines []string
	for _, resource := range resources {
		line := writeOffer(resource.URI+resource.Prefix, resource.Scope)
		if resource.Prefix != "" {
			line = prefixWord + line
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func (f *Field) names() (names []catalog.Named) {
	for _, line := range f.Lines() {
		if name, scope, ok := f.offer(line, "NAME"); ok {
			names = append(names, catalog.Named{Name: name, Scope: scope})
		}
	}
	return names
}

func (f *Field) resources() (resources []catalog.Resource) {
	for _, line := range f.Lines() {
		line, isPrefix := strings.CutPrefix(line, prefixWord)
		switch address, scope, ok := f.offer(strings.TrimSpace(line), "URI"); {
		case !ok:
		case isPrefix:
			resources = append(resources, catalog.Resource{Prefix: address, Scope: scope})
		default:
			resources = append(resources, catalog.Resource{URI: address, Scope: scope})
		}
	}
	return resources
}

func (f *Field) offer(line, noun string) (what, scope string, ok bool) {
	if at := strings.LastIndex(line, " = "); at > 0 && line[0] != '"' { // A URI may hold a bare =.
		return strings.TrimSpace(line[:at]), strings.TrimSpace(line[at+len(" = "):]), true
	}
	if quoted, err := strconv.Unquote(line); err == nil && line[0] == '"' {
		return quoted, "", true
	} else if line != "" && line[0] != '"' && !strings.Contains(line, "=") {
		return line, "", true
	}
	if what, scope, ok = readMatchLine(line); !ok {
		f.Fault(strconv.Quote(line) + " is not of the form " + noun + " = SCOPE.")
	}
	return what, scope, ok
}
