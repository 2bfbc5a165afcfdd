package fleet

import (
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// Address says which addresses a file has.
type Address string

// The choices.
const (
	// Each is every server at its own address.
	Each Address = "each"
	// One is the one address alone.
	One Address = "one"
	// Mixed is the one address, and the servers that still need their own.
	Mixed Address = "mixed"
)

// OneAddress is the entry for all of a tenant's servers.
func OneAddress(t *tenant.Tenant) Entry { return Entry{Name: "authz", URL: t.OneAddress()} }

// EntryOf is a server at its own address.
func EntryOf(server *catalog.Server) Entry { return Entry{Name: server.Name, URL: server.URL} }

// Gap is why the one address is not enough for a server, as a sentence for a page. It is empty if it is enough.
type Gap string

// The gaps.
const (
	OtherIssuer Gap = "Another company issues its tokens, so it works only at its own address."
	Offline     Gap = "It checks tokens by itself, so it works only at its own address."
	Extensions  Gap = "Its Apps, skills or events work only at its own address."
)

// GapOf is told whether one of the server's tools shows an App's page, which the catalog does not say.
func GapOf(server *catalog.Server, hasApps bool) Gap {
	isSkill := func(text catalog.Text) bool { return text.Kind == wire.OfSkill }
	isPageOrSkill := func(r catalog.Resource) bool {
		return wire.IsPage(r.URI+r.Prefix) || strings.HasPrefix(r.URI+r.Prefix, "skill://")
	}
	switch {
	case server.AuthorizationServer != nil:
		return OtherIssuer
	case !server.IsEnforced():
		return Offline
	case hasApps, len(server.Events) > 0, slices.ContainsFunc(server.Texts, isSkill),
		slices.ContainsFunc(server.Resources, isPageOrSkill):
		return Extensions
	default:
		return ""
	}
}

// IsTotal reports whether the one address has nothing of the server.
func (g Gap) IsTotal() bool { return g == OtherIssuer || g == Offline }

// Member is a server that may be handed out.
type Member struct {
	Entry
	Gap Gap
}

// Fleet is all that a tenant may hand out.
type Fleet struct {
	One     Entry
	Members []Member
}

// Entries lists what a file holds. The one address comes first, so that it keeps its name.
func (f *Fleet) Entries(format Format, address Address) (entries []Entry) {
	if address == One {
		return []Entry{f.One}
	}
	// A person's page offers both kinds of address, so an allowlist admits both.
	if address == Mixed || format.IsAllowlist {
		entries = append(entries, f.One)
	}
	for _, member := range f.Members {
		if address != Mixed || format.IsAllowlist || member.Gap != "" {
			entries = append(entries, member.Entry)
		}
	}
	return entries
}
