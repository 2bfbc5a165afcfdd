package admin

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
)

func roleFor(kind catalog.Kind) catalog.Role {
	if kind == catalog.Servers || kind == catalog.Clients {
		return catalog.Approver
	}
	return catalog.Owner
}

// MayChange reports whether the caller's role changes a kind of object. Some changes take more.
func (c Caller) MayChange(current *catalog.Snapshot, kind catalog.Kind) bool {
	return c.Role(current).Covers(roleFor(kind))
}

func requireRole(has, needs catalog.Role, deed string) *Error {
	switch {
	case has.Covers(needs):
		return nil
	case has == "":
		return refuse(Forbidden, "You have no administrator's role. An owner can list you under admins.")
	default:
		return refuse(Forbidden, "It takes an %s to %s, and you are an %s.", needs, deed, has)
	}
}

func checkReserved(c Caller, current *catalog.Snapshot, change catalog.Change) *Error {
	if deed := reservedForOwners(current, change); deed != "" {
		return requireRole(c.Role(current), catalog.Owner, deed)
	}
	return nil
}

// reservedForOwners names a change by which an approver could take over an
// administrator's credentials, or the tokens of an approved server.
func reservedForOwners(current *catalog.Snapshot, change catalog.Change) (deed string) {
	switch before := change.Before.(type) {
	case *catalog.Client:
		if isListedAdmin(current, before.Subject()) {
			return "change a client that is listed under admins"
		}
		if slices.ContainsFunc(catalog.All[*catalog.Server](current), func(s *catalog.Server) bool { return s.Client == before.ID && isTrusted(current, s) }) {
			return "change the client of a server that is approved or has an upstream"
		}
	case *catalog.Server:
		after, _ := change.After.(*catalog.Server)
		if after != nil && isTrusted(current, before) &&
			(after.URL != before.URL || after.Client != before.Client || after.ExternalIssuer() != before.ExternalIssuer()) {
			return "change the url, client or authorization server of a server that is approved or has an upstream"
		}
	}
	return ""
}

// isTrusted includes a pending server with an upstream: an approver could
// otherwise withdraw it, make it their own and approve it again.
func isTrusted(current *catalog.Snapshot, server *catalog.Server) bool {
	return server.IsApproved() ||
		slices.ContainsFunc(catalog.All[*catalog.Upstream](current), func(u *catalog.Upstream) bool { return u.AccessFor(server.Name) != nil || u.Server == server.Name })
}
