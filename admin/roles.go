package admin

import (
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/metadata/clients"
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
		return Refuse(Forbidden, "You have no administrator's role. An owner can list you under admins.")
	default:
		return Refuse(Forbidden, "It takes an %s to %s, and you are an %s.", needs, deed, has)
	}
}

// requireRoles refuses a draft that takes an owner of a caller who is none. It returns the role that the draft takes.
func requireRoles(tx *gorm.DB, c Caller, next *prepared, p changeRequest) (catalog.Role, error) {
	deed, err := deedOfAnOwner(tx, c, next, p)
	if err != nil || deed == "" {
		return catalog.Approver, err
	}
	if refusal := requireRole(c.Role(next.Before), catalog.Owner, deed); refusal != nil {
		return "", refusal
	}
	return catalog.Owner, nil
}

// deedOfAnOwner names the first thing in a change that only an owner may do, if there is one.
func deedOfAnOwner(tx *gorm.DB, c Caller, next *prepared, p changeRequest) (deed string, err error) {
	if !p.anyKind && roleFor(p.target.Kind) == catalog.Owner {
		return "change " + string(p.target.Kind), nil
	}
	if review := next.details.Review; review != nil {
		if deed := ReservedInReview(next.Before, *review); deed != "" {
			return deed, nil
		}
	}
	for _, change := range next.Changes {
		if p.anyKind && roleFor(change.Key.Kind) == catalog.Owner || change.Key.Kind == catalog.Upstreams {
			return "change " + string(change.Key.Kind), nil
		}
		if deed := reservedForOwners(next.Draft, change); deed != "" {
			return deed, nil
		}
	}
	if deed, err := replacesBackend(tx, c, next.Changes); deed != "" || err != nil {
		return deed, err
	}
	return relistsClient(tx, c, next.Changes)
}

// replacesBackend keeps an approver from moving a served server by withdrawing or removing it first.
// Its URL would stay, so people's clients would send their calls to the new backend with no sign of a change.
func replacesBackend(tx *gorm.DB, c Caller, changes []catalog.Change) (deed string, _ error) {
	for _, change := range changes {
		before, _ := change.Before.(*catalog.Server)
		after, _ := change.After.(*catalog.Server)
		if !after.IsServed() || before != nil && after.HasBackendOf(before) {
			continue
		}
		if was, err := c.tenant.Catalog.WasEverApproved(tx, after.Name); was || err != nil {
			return "change the backend of a server that was once approved", err
		}
	}
	return "", nil
}

// reservedForOwners names a change by which an approver could become a client, or take over the tokens of an approved
// server.
func reservedForOwners(draft *catalog.Draft, change catalog.Change) (deed string) {
	if change.Key.Kind == catalog.Clients {
		return reservedInClient(draft, change)
	}
	before, _ := change.Before.(*catalog.Server)
	after, _ := change.After.(*catalog.Server)
	if after == nil {
		return ""
	}
	if before != nil && isTrusted(draft.Before, before) {
		if after.URL != before.URL || after.Client != before.Client ||
			after.ExternalIssuer() != before.ExternalIssuer() {
			return "change the url, client or authorization server of a server that is approved or has an upstream"
		}
		if !after.HasBackendOf(before) {
			return "change the backend of a server that is approved or has an upstream"
		}
	}
	// The second server would be a way around the first one's rules and contracts.
	if (before == nil || after.MovedFrom(before)) && draft.Next.SharesBackend(after) != nil {
		return "give two servers the same backend"
	}
	return ""
}

// isTrusted includes a pending server with an upstream: an approver could
// otherwise withdraw it, make it their own and approve it again.
func isTrusted(current *catalog.Snapshot, server *catalog.Server) bool {
	return server.IsApproved() ||
		slices.ContainsFunc(catalog.All[*catalog.Upstream](current), func(u *catalog.Upstream) bool {
			return u.AccessFor(server.Name) != nil || u.Server == server.Name
		})
}

// Whoever can pass as a client gets all that rules, providers and people have given to its ID. So that takes an owner.
const changeIdentity = "change how a client proves who it is: " +
	"its secret, its keys, the redirects of one that has neither, or an app's name"

func reservedInClient(draft *catalog.Draft, change catalog.Change) (deed string) {
	before, _ := change.Before.(*catalog.Client)
	after, _ := change.After.(*catalog.Client)
	if before != nil {
		if deed := reservedByUse(draft.Before, before); deed != "" {
			return deed
		}
	}
	// Without an entry, a client with an ID from outside is what its document or its registration says.
	unlisted := &catalog.Client{ID: change.Key.Name}
	switch {
	case after == nil:
		if before.HasOutsideID() && draft.Next.AdmitsUnlisted(before) && unlisted.LetsOthersIn(before) {
			return changeIdentity
		}
	case after.May(catalog.GrantClientCredentials) && (before == nil || !before.May(catalog.GrantClientCredentials)):
		return "let a client act for itself"
	case after.May(catalog.GrantDeviceCode) && (before == nil || !before.May(catalog.GrantDeviceCode)):
		// Its tokens go to whoever shows a person a code, and not to a redirect that was approved.
		return "give a client the device grant"
	case before != nil && after.LetsOthersIn(before),
		before == nil && after.HasOutsideID() && after.LetsOthersIn(unlisted),
		before == nil && escapesPattern(draft.Before, after):
		return changeIdentity
	}
	return ""
}

// escapesPattern reports whether a new entry drops keys or redirects that an entry with a * gave one of its clients.
func escapesPattern(current *catalog.Snapshot, added *catalog.Client) bool {
	return slices.ContainsFunc(catalog.All[*catalog.Client](current), func(listed *catalog.Client) bool {
		if !listed.IsPattern() || !catalog.IDsOverlap(listed.ID, added.ID) {
			return false
		}
		covered := *listed
		covered.ID = added.ID
		return added.LetsOthersIn(&covered)
	})
}

// reservedByUse names what makes any change to a client an owner's.
func reservedByUse(current *catalog.Snapshot, client *catalog.Client) (deed string) {
	if isListedAdmin(current, client.Subject()) {
		return "change a client that is listed under admins"
	}
	signsInAsIt := func(s *catalog.Server) bool { return s.Client == client.ID && isTrusted(current, s) }
	if slices.ContainsFunc(catalog.All[*catalog.Server](current), signsInAsIt) {
		return "change the client of a server that is approved or has an upstream"
	}
	return ""
}

// relistsClient keeps an approver from replacing a client in two steps: removing it, and adding it again.
func relistsClient(tx *gorm.DB, c Caller, changes []catalog.Change) (deed string, err error) {
	var added []string
	for _, change := range changes {
		if change.Key.Kind == catalog.Clients && change.Before == nil {
			added = append(added, change.Key.Name)
		}
	}
	if len(added) == 0 {
		return "", nil
	}
	removed, err := c.tenant.Catalog.RemovedNames(tx, catalog.Clients)
	for _, former := range removed {
		if slices.ContainsFunc(added, func(id string) bool { return catalog.IDsOverlap(former, id) }) {
			return "list a client again that was removed", nil
		}
	}
	return "", err
}

// ReservedInReview names what makes the approval of a change to a listed client's document an owner's, if anything
// does.
func ReservedInReview(current *catalog.Snapshot, review clients.Review) (deed string) {
	listing := current.Listing(review.ID)
	if listing == nil {
		return ""
	}
	if deed := reservedByUse(current, listing); deed != "" {
		return deed
	}
	if review.Approved == nil || review.Approved.AuthMethod != review.Proposed.AuthMethod {
		return changeIdentity
	}
	before, after := clientDescribedBy(*review.Approved), clientDescribedBy(review.Proposed)
	addsRedirect := slices.ContainsFunc(
		after.RedirectURIs,
		func(uri string) bool { return !slices.Contains(before.RedirectURIs, uri) },
	)
	// With the method none a client need not use its keys, so they do not tell it from others.
	if after.LetsOthersIn(before) || addsRedirect && review.Proposed.AuthMethod == wire.AuthNone {
		return changeIdentity
	}
	return ""
}

func clientDescribedBy(d clients.Description) *catalog.Client {
	return &catalog.Client{RedirectURIs: d.RedirectURIs, JWKS: d.JWKS, JWKSURI: d.JWKSURI}
}
