package web

import (
	"net/url"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
)

// kindPaths are where each kind is listed, and added. The second is not below the first, where any word can be a name.
var kindPaths = map[catalog.Kind]struct{ list, add string }{
	catalog.TenantSettings:  {list: settingsPath},
	catalog.Admins:          {list: tenant.ConsolePath + "/admins"},
	catalog.Providers:       {tenant.ConsolePath + "/identity-providers", tenant.ConsolePath + "/add-identity-provider"},
	catalog.Clients:         {clientsPath, tenant.ConsolePath + "/add-client"},
	catalog.WorkloadIssuers: {issuersPath, addIssuerPath},
	catalog.Workloads:       {workloadsPath, addWorkloadPath},
	catalog.Servers:         {serversPath, addServerPath},
	catalog.Rules:           {rulesPath, tenant.ConsolePath + "/add-rule"},
	catalog.Upstreams:       {upstreamsPath, tenant.ConsolePath + "/add-upstream"},
	catalog.Webhooks:        {tenant.ConsolePath + "/webhooks", tenant.ConsolePath + "/add-webhook"},
}

// clientPath takes the ID in its query, since a proxy may change the slashes of a path.
const clientPath = tenant.ConsolePath + "/client"

// objectRoute is the pattern of an object's page.
func objectRoute(kind catalog.Kind) string {
	switch kind {
	case catalog.Clients:
		return clientPath
	case catalog.TenantSettings:
		return settingsPath
	default:
		return kindPaths[kind].list + "/:name"
	}
}

func (l links) below(key catalog.Key, page string) string {
	switch key.Kind {
	case catalog.Clients:
		return withQuery(l.base+clientPath+page, url.Values{"id": {key.Name}})
	case catalog.TenantSettings:
		return l.base + settingsPath + page
	default:
		return l.list(key.Kind) + "/" + url.PathEscape(key.Name) + page
	}
}

func (l links) Object(key catalog.Key) string {
	if key.Kind == catalog.Admins {
		return l.list(key.Kind)
	}
	return l.below(key, "")
}

func (l links) list(kind catalog.Kind) string { return l.base + kindPaths[kind].list }

func (l links) Add(kind catalog.Kind) string   { return l.base + kindPaths[kind].add }
func (l links) Edit(key catalog.Key) string    { return l.below(key, editPath) }
func (l links) Remove(key catalog.Key) string  { return l.below(key, removePath) }
func (l links) History(key catalog.Key) string { return l.below(key, historyPath) }
func (l links) Test(key catalog.Key) string    { return l.below(key, testPath) }
func (l links) Rule(name string) string {
	return l.Object(catalog.Key{Kind: catalog.Rules, Name: name})
}

func (l links) Rotate(id string) string {
	return l.below(catalog.Key{Kind: catalog.Clients, Name: id}, rotatePath)
}
