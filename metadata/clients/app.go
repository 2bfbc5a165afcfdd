package clients

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/appname"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
)

// Many programs register anew at each sign-in. An app is one entry in the catalog for all their registrations.

// registration is zero for a client that no app can cover: one with a document, with credentials or with no name.
func (d Description) registration(id string) wire.Registration {
	isPublic := d.AuthMethod == wire.AuthNone && d.JWKS == nil && d.JWKSURI == ""
	if !strings.HasPrefix(id, catalog.RegisteredPrefix) || !isPublic || d.Name == "" {
		return wire.Registration{}
	}
	return wire.Registration{ClientID: id, Name: d.Name, Redirects: redirect.Digest(d.RedirectURIs)}
}

// appKey is the same for registrations that one approval would cover, and empty for any other client.
func appKey(r wire.Registration) string {
	if r.IsZero() {
		return ""
	}
	return r.Redirects + " " + r.Name
}

// asApp is a registration under an app's entry. It has only the grants that both name.
func (found *described) asApp(app *catalog.Client, r wire.Registration) *grant.Client {
	entry := *app
	entry.Name = cmp.Or(app.Name, app.RegistersAs.Text())
	entry.RedirectURIs = found.RedirectURIs // They differ only in loopback ports.
	entry.RequireDPoP = app.RequireDPoP || found.BindsTokens
	entry.Grants = slices.DeleteFunc(slices.Clone(found.Grants), func(g catalog.Grant) bool { return !app.May(g) })
	return &grant.Client{Client: &entry, Listing: app, Registration: r, Keep: found.keep}
}

// RegistrationOf returns what a client registered as. It is zero for one that no app can cover.
func RegistrationOf(db *gorm.DB, tenant, id string) (wire.Registration, error) {
	if !strings.HasPrefix(id, catalog.RegisteredPrefix) || !store.CanHold(id) {
		return wire.Registration{}, nil
	}
	row, err := store.Find[registrationRow](db.Where("tenant = ? AND id = ?", tenant, id))
	if err != nil || row == nil {
		return wire.Registration{}, err
	}
	return row.Description.registration(id), nil
}

// idsAtOnce bounds the parameters of one statement.
const idsAtOnce = 500

// ListedRegistrations reads what the registrations that are listed by their own IDs registered as.
func ListedRegistrations(db *gorm.DB, tenant string, current *catalog.Snapshot) (catalog.Registrations, error) {
	var ids []string
	for _, entry := range catalog.All[*catalog.Client](current) {
		if strings.HasPrefix(entry.ID, catalog.RegisteredPrefix) {
			ids = append(ids, entry.ID)
		}
	}
	listed := catalog.Registrations{}
	for some := range slices.Chunk(ids, idsAtOnce) {
		var rows []registrationRow
		if err := db.Where("tenant = ? AND id IN ?", tenant, some).Find(&rows).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			listed[row.ID] = row.Description.registration(row.ID)
		}
	}
	return listed, nil
}

// ReviewOf says what has become of a client that was not approved. It writes and fetches nothing.
func (c *Registry) ReviewOf(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
	id string,
) (oauth.ReviewState, error) {
	r, err := RegistrationOf(c.db.Read(ctx), t.Name, id)
	switch {
	case err != nil || !store.CanHold(id):
		return oauth.NotQueued, err
	case current.Listing(current.IDOf(id, r)) != nil || current.Settings().UnknownClients == catalog.Consent:
		return oauth.Admitted, nil
	}
	row, err := reviewFor(c.db.Read(ctx), t.Name, id, appKey(r))
	if err != nil || row == nil || row.Dismissed {
		return oauth.NotQueued, err
	}
	return oauth.Queued, nil
}

// Entry is what an approval lists, or nil if the client is listed already. An app's name is loosened to the
// prefix, unless that is empty.
func (r *Review) Entry(current *catalog.Snapshot, prefix string) *catalog.Client {
	if current.Listing(current.IDOf(r.ID, r.Proposed.registration(r.ID))) != nil {
		return nil
	}
	entry := &catalog.Client{ID: r.ID, Name: r.Proposed.Name, Grants: r.Proposed.Grants}
	if !r.IsApp {
		return entry
	}
	entry.RegistersAs = &appname.Pattern{Name: r.Proposed.Name}
	if prefix != "" {
		entry.RegistersAs = &appname.Pattern{NamePrefix: prefix}
		entry.Name = cmp.Or(strings.TrimRight(prefix, " ([{<-:/"), prefix)
	}
	entry.ID = current.NewAppID(entry.Name)
	entry.RedirectURIs = redirect.Portable(r.Proposed.RedirectURIs)
	return entry
}
