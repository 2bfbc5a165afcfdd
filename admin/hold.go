package admin

import (
	"reflect"
	"slices"

	"github.com/authz/authz/internal/catalog"
)

// heldApproval is one that a change asked for, and that becomes a Proposal.
type heldApproval struct {
	server string
	terms  Terms
}

func (p prepared) proposed() (servers []string) {
	for _, held := range p.held {
		servers = append(servers, held.server)
	}
	return servers
}

// holdApprovals takes out of an edit what needs a second person: an approval that is
// new or for another address, and whatever widens one.
func holdApprovals(current *catalog.Snapshot, edit catalog.Edit) (held []heldApproval) {
	if !current.Settings().TwoPersonApproval {
		return nil
	}
	for _, object := range edit.Put {
		server, ok := object.(*catalog.Server)
		if !ok {
			continue
		}
		before := current.Server(server.Name)
		switch server.Inherit(before); {
		case !server.IsApproved():
		case before == nil || !before.IsApproved() || before.URL != server.URL || before.ExternalIssuer() != server.ExternalIssuer():
			server.Approved = new(false)
			held = append(held, heldApproval{server: server.Name})
		default:
			if wanted := *server; restrain(server, before) {
				held = append(held, heldApproval{server: server.Name, terms: Terms{Entry: &wanted}})
			}
		}
	}
	return held
}

// restrain undoes what a change widens in an approved server, and reports whether there was any. What narrows it stays.
func restrain(server, before *catalog.Server) bool {
	wanted := *server
	if server.ApprovedUntil.Outlasts(before.ApprovedUntil) {
		server.ApprovedUntil = before.ApprovedUntil
	}
	if slices.ContainsFunc(server.Scopes, func(scope string) bool { return !slices.Contains(before.Scopes, scope) }) ||
		slices.ContainsFunc(before.Resources, func(r catalog.Resource) bool { return !slices.Contains(server.Scopes, r.Scope) }) {
		server.Scopes, server.DefaultScopes = before.Scopes, before.DefaultScopes
	}
	if server.Lifetime() > before.Lifetime() {
		server.TokenLifetime = before.TokenLifetime
	}
	if !slices.Equal(server.Owners, before.Owners) {
		server.Owners = before.Owners
	}
	server.RequireDPoP = server.RequireDPoP || before.RequireDPoP
	server.Prompts = restrained(server.Prompts, before.Prompts, server.Scopes, func(p catalog.Prompt) (string, string) { return p.Name, p.Scope })
	server.Tools = restrained(server.Tools, before.Tools, server.Scopes, func(t catalog.Tool) (string, string) { return t.Name, t.Scope })
	if !slices.Equal(server.Resources, before.Resources) { // Even one less can be less to satisfy.
		server.Resources = before.Resources
	}
	return !reflect.DeepEqual(&wanted, server)
}

// restrained gives each wanted contract as it was before. A new one is left out, and so is one whose scope is gone.
func restrained[T any](wanted, before []T, scopes []string, describe func(T) (name, scope string)) []T {
	kept, former := wanted[:0:0], map[string]T{}
	for _, contract := range before {
		if name, scope := describe(contract); slices.Contains(scopes, scope) {
			former[name] = contract
		}
	}
	for _, contract := range wanted {
		name, _ := describe(contract)
		if old, ok := former[name]; ok {
			kept = append(kept, old)
		}
	}
	return kept
}
