package catalog

import (
	"maps"
	"slices"
	"strings"
)

// HasOutsideID reports whether the ID names a client that exists without this entry: a document or a registration.
func (cl *Client) HasOutsideID() bool {
	return IsDocumentID(cl.ID) || strings.HasPrefix(cl.ID, RegisteredPrefix)
}

// LetsOthersIn reports whether someone could pass as the client under this entry who could not under an older one.
func (cl *Client) LetsOthersIn(before *Client) bool {
	// What is left out here says what the client may do, and not who it is. A key that is added later counts.
	rest := *cl
	rest.Name = before.Name
	rest.Grants = before.Grants
	rest.SkipConsent = before.SkipConsent
	rest.DefaultServer = before.DefaultServer
	rest.RequireDPoP = before.RequireDPoP
	rest.MayDelegateTo = before.MayDelegateTo
	undoNarrowedCredentials(&rest, before)

	// A client without credentials is told from others only by where its codes go, and by whose ID tokens it brings.
	hasCredentials := !cl.IsPublic()
	undoIf(hasCredentials || cl.hasFewerRedirects(before), &rest.RedirectURIs, before.RedirectURIs)
	undoIf(hasCredentials || isSubmap(cl.IDPClientIDs, before.IDPClientIDs), &rest.IDPClientIDs, before.IDPClientIDs)
	return cl.DescribesItself() != before.DescribesItself() || !isSame(before, &rest)
}

func isSubmap(some, all map[string]string) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(some)), func(key string) bool { return all[key] != some[key] })
}
