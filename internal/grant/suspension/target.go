package suspension

import (
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// Target is one name by which a person, a client, a workload or a server is recognised. A
// client's and a workload's is its subject.
type Target string

// Everyone is only ever cut off, by a restore. It cannot be suspended.
const Everyone Target = "everyone"

// Person follows someone to any address.
func Person(id string) Target { return Target("user:id:" + id) }

// Address is for someone who has not been seen yet.
func Address(email string) Target { return Target("user:" + email) }

// IsAddress reports whether Address made the target.
func (t Target) IsAddress() bool {
	return strings.HasPrefix(string(t), "user:") && strings.Contains(string(t), "@")
}

// Server is a server by its name.
func Server(name string) Target { return Target("server:" + name) }

// URL is a server by its canonical URL, so that a new name in a manifest lifts nothing.
func URL(canonical string) Target { return Target("url:" + canonical) }

// OfPerson includes former addresses. It takes nil for nobody.
func OfPerson(p *directory.Person) []Target {
	if p == nil {
		return nil
	}
	targets := []Target{Person(p.ID)}
	for address := range p.Addresses() {
		targets = append(targets, Address(address))
	}
	return targets
}

// Client takes a client's or a workload's ID.
func Client(id string) Target { return Target((&catalog.Client{ID: id}).Subject()) }

const (
	clientPrefix = "client:"
	// These are followed by a digest of redirects, a space, and a name or its beginning.
	namedPrefix, namedLikePrefix = "named:", "named like:"
)

// OfEntry names an app also by what it covers, so that no change to the catalog takes a registration out from under it.
func OfEntry(entry *catalog.Client) []Target {
	if !entry.IsApp() {
		return []Target{Client(entry.ID)}
	}
	kind := namedPrefix
	if entry.RegistersAs.IsPrefix() {
		kind = namedLikePrefix
	}
	covered := kind + redirect.Digest(entry.RedirectURIs) + " " + entry.RegistersAs.Text()
	return []Target{Client(entry.ID), Target(covered)}
}

// OfClient names a client, and with a registration that and every app that covers it.
func OfClient(c *catalog.Snapshot, id string, r wire.Registration) []Target {
	targets := []Target{Client(id)}
	if r.IsZero() {
		return targets
	}
	for _, app := range c.AppsOf(r) {
		targets = append(targets, Client(app.ID))
	}
	return append(targets, Client(r.ClientID), Target(namedPrefix+r.Redirects+" "+r.Name))
}

func (t Target) isPattern() bool {
	id, isClient := strings.CutPrefix(string(t), clientPrefix)
	return isClient && (&catalog.Client{ID: id}).IsPattern() || strings.HasPrefix(string(t), namedLikePrefix)
}

// Covers reports whether another target is this one, or a client that fits this pattern. It does not ask
// the catalog, so that no manifest takes a client out from under a pattern.
func (t Target) Covers(other Target) bool {
	if beginning, isLike := strings.CutPrefix(string(t), namedLikePrefix); isLike {
		return t == other || strings.HasPrefix(string(other), namedPrefix+beginning)
	}
	listed, isClient := strings.CutPrefix(string(t), clientPrefix)
	id, otherIsClient := strings.CutPrefix(string(other), clientPrefix)
	return t == other || isClient && otherIsClient && catalog.IDCovers(listed, id)
}

// OfServer takes nil for none.
func OfServer(s *catalog.Server) []Target {
	if s == nil {
		return nil
	}
	return []Target{Server(s.Name), URL(s.CanonicalURL())}
}

// OfParties names a server both by its name and by its URL.
func OfParties(c *catalog.Snapshot, p policy.Parties) []Target {
	resource, _ := wire.CanonicalResource(p.Resource)
	targets := slices.Concat(
		OfClient(c, p.Client, p.Registration),
		OfServer(c.ServerAt(resource)),
		[]Target{URL(resource)},
	)
	for _, actor := range p.Actors {
		targets = append(targets, Target(actor))
	}
	for _, name := range p.Servers {
		targets = append(append(targets, Server(name)), OfServer(c.Server(name))...)
	}
	return targets
}
