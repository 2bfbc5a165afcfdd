package policy

import (
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
)

// Survey asks Decide what one subject could get. Its question has the subject, the suspensions and the time.
type Survey struct {
	Catalog       *catalog.Snapshot
	Registrations catalog.Registrations
	Question      Question
}

// Candidates lists by name the servers for which an allow rule names the subject. It gets nothing of any other.
func (s Survey) Candidates() []*catalog.Server {
	subject := s.Question.Subject.ForStandingDelegation(s.Catalog, s.Question.Now)
	named := map[string]bool{}
	for rule := range s.Catalog.Rules() {
		if rule.Effect == catalog.Allow && subject.isAnyOf(rule.Principals) == yes {
			for _, server := range rule.Servers {
				named[server] = true
			}
		}
	}
	isUnnamed := func(server *catalog.Server) bool { return !named[catalog.Wildcard] && !named[server.Name] }
	return slices.DeleteFunc(catalog.All[*catalog.Server](s.Catalog), isUnnamed)
}

// Scopes are all that the subject gets of a server through a client, which may be a pattern or a workload.
// With none, it is one that no rule names.
func (s Survey) Scopes(server *catalog.Server, client string) []string {
	if listing := s.Catalog.Client(client); listing != nil && listing.IsPattern() {
		client = strings.Replace(client, catalog.Wildcard, "any", 1)
	}
	q := s.Question
	q.Client = client
	q.Registration = s.Registrations[client]
	q.Server = server.Name
	q.Scopes = server.Scopes
	return Decide(s.Catalog, Suppose(s.Catalog, q)).Scopes
}

// Way is what a subject gets through some clients, or with none listed through every other.
type Way struct {
	Clients []string `json:"clients,omitempty"`
	// Scopes are empty for clients that are shut out of what the others get.
	Scopes []string `json:"scopes"`
}

// Ways tells apart the clients through which the subject gets different scopes. It is nil if it gets none.
func (s Survey) Ways(server *catalog.Server) (ways []Way) {
	var usual, named []string
	if server.AuthorizationServer == nil {
		usual = s.Scopes(server, "")
		for rule := range s.Catalog.RulesFor(server.Name) {
			named = append(named, rule.Clients...)
		}
		named = append(named, s.coveredByApps(named)...)
	} else { // Only a listed client gets an ID-JAG, and it needs an ID there.
		for _, client := range catalog.All[*catalog.Client](s.Catalog) {
			if client.May(catalog.GrantIDJAG) {
				named = append(named, client.ID)
			}
		}
	}
	if len(usual) > 0 {
		ways = append(ways, Way{Scopes: usual})
	}
	for _, client := range Union(named, nil) {
		scopes := s.Scopes(server, client)
		if slices.Equal(scopes, usual) {
			continue
		}
		if i := slices.IndexFunc(ways, func(way Way) bool { return slices.Equal(way.Scopes, scopes) }); i >= 0 {
			ways[i].Clients = append(ways[i].Clients, client)
		} else {
			ways = append(ways, Way{Clients: []string{client}, Scopes: append([]string{}, scopes...)})
		}
	}
	return ways
}

// coveredByApps lists the entries that the apps among some clients cover too. Those apps' deny rules reach them.
func (s Survey) coveredByApps(clients []string) (covered []string) {
	apps := keep(clients, func(id string) bool { return s.Catalog.Client(id).IsApp() })
	if len(apps) == 0 {
		return nil
	}
	isAmong := func(app *catalog.Client) bool { return slices.Contains(apps, app.ID) }
	for _, entry := range catalog.All[*catalog.Client](s.Catalog) {
		if slices.ContainsFunc(s.Catalog.AppsOf(s.Registrations.Of(entry)), isAmong) {
			covered = append(covered, entry.ID)
		}
	}
	return covered
}

// ThroughApps is what a person gets through any app, or else through those that the rules admit.
func (s Survey) ThroughApps(server *catalog.Server) (all Way) {
	for _, way := range s.Ways(server) {
		if way.Clients == nil {
			return way
		}
		apps := keep(way.Clients, func(client string) bool { return s.Catalog.Workload(client) == nil })
		if len(apps) > 0 {
			all.Clients = Union(all.Clients, apps)
			all.Scopes = Among(server.Scopes, Union(all.Scopes, way.Scopes))
		}
	}
	return all
}
