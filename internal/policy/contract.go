package policy

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// MayApprove reports whether a person may decide on a call that was made for a subject.
func MayApprove(
	c *catalog.Snapshot,
	server *catalog.Server,
	tool *catalog.CompiledTool,
	subject string,
	person Subject,
) bool {
	_, isClient := catalog.ClientOf(subject)
	_, isWorkload := catalog.WorkloadOf(subject)
	switch {
	case !person.IsPerson:
		return false
	case len(tool.Approvers) > 0:
		return person.ID != subject && person.isAnyOf(tool.Approvers) == yes
	case isClient || isWorkload:
		return Owns(c, person, server)
	default:
		return person.ID == subject
	}
}

// CanNeverCall reports whether a tool's contract refuses a caller whatever the arguments and the time.
func CanNeverCall(c *catalog.Snapshot, q Question, tool *catalog.CompiledTool) bool {
	// A condition that depends on one of these is then unknown.
	q.args, q.Now = nil, time.Time{}
	if tool.When != "" {
		if permitted, _ := q.bounds(tool.Condition, c.QualifiesGroups(tool.When)); permitted == no {
			return true
		}
	}
	alwaysWaits := tool.MayNeedApproval() && (tool.Approval == nil || tool.Approval.When == "")
	hasApprover := len(tool.Approvers) > 0 || q.Subject.IsPerson || len(c.Server(q.Server).Owners) > 0
	return alwaysWaits && !hasApprover
}

// ScopesFor returns all that one thing of a server takes. With none, it is not approved.
func ScopesFor(c *catalog.Snapshot, server *catalog.Server, kind wire.ResourceType, id string) []string {
	switch kind {
	case wire.OfTool:
		if tool := c.Tool(server.Name, id); tool != nil {
			return []string{tool.NeededScope()}
		}
	case wire.OfPrompt:
		return scopesForName(server.Prompts, id)
	case wire.OfEvent:
		return scopesForName(server.Events, id)
	case wire.OfResource, wire.OfSkill:
		return scopesForURI(server, id)
	case wire.OfTemplate:
		fixed, _, _ := strings.Cut(id, "{")
		return scopesForURI(server, fixed)
	case wire.OfServer:
	}
	return nil
}

func scopesForName(approved []catalog.Named, name string) []string {
	if i := slices.IndexFunc(approved, func(n catalog.Named) bool { return n.Name == name }); i >= 0 {
		return []string{approved[i].NeededScope()}
	}
	return nil
}

// Needs is ScopesFor a call. An App's page that no resource covers takes the scope of a tool that shows it:
// one that the caller has, if there is any.
func (call *Call) Needs(c *catalog.Snapshot, server *catalog.Server, has []string) (needs []string) {
	if needs = ScopesFor(c, server, call.Kind, call.Name); len(needs) > 0 {
		return needs
	}
	for _, tool := range call.PageOf {
		ofTool := ScopesFor(c, server, wire.OfTool, tool)
		if len(ofTool) > 0 && (needs == nil || len(Without(ofTool, has)) == 0) {
			needs = ofTool
		}
	}
	return needs
}

// scopesForURI approves a URI only as it is spelt. Each entry that a lax server could take it to fall under adds its
// scope.
func scopesForURI(server *catalog.Server, uri string) (scopes []string) {
	if len(uri) > catalog.MaxURI || wire.MayClimb(strings.Replace(uri, ":", ":/", 1)) {
		return nil
	}
	approved, lax := false, Laxly(uri)
	for _, entry := range server.Resources {
		exact := uri == entry.URI || entry.Prefix != "" && strings.HasPrefix(uri, entry.Prefix)
		if exact || entry.URI != "" && lax == Laxly(entry.URI) ||
			entry.Prefix != "" && strings.HasPrefix(lax, Laxly(entry.Prefix)) {
			approved, scopes = approved || exact, append(scopes, entry.NeededScope())
		}
	}
	if !approved {
		return nil
	}
	return Union(scopes, nil)
}

var (
	separators = regexp.MustCompile(`[/\\]+`)
	// authority sets the host apart from what URL parsers drop around it: a user, a final dot and a port.
	authority = regexp.MustCompile(`^([^:/]+:/)(?:[^/]*@)?([^/]*?)\.*(?::\d*)?/`)
)

// Laxly is the same for URIs that a lax server would take for one. It ends in a slash.
func Laxly(uri string) string {
	uri = strings.ToLower(wire.Decoded(uri))
	if end := strings.IndexAny(uri, "?#\x00"); end >= 0 {
		uri = uri[:end]
	}
	uri = separators.ReplaceAllString(strings.Replace(strings.TrimSpace(uri), ":", ":/", 1)+"/", "/")
	uri = separators.ReplaceAllString(authority.ReplaceAllString(uri, "$1$2/"), "/")
	return strings.Replace(uri, "file:/localhost/", "file:/", 1)
}
