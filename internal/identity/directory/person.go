package directory

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
)

// Person is one human, at one version. A Person is shared, and never changed.
type Person struct {
	ID      string
	Version int64
	// Epoch advances each time that all their access is ended, the last time at endedMS.
	Epoch   int64
	endedMS int64
	Choices Choices

	identities []identity
	addresses  []string
	accounts   []account
}

// identityKey is who a person is at one provider.
type identityKey struct {
	Issuer       string `gorm:"primaryKey"`
	IssuerTenant string `gorm:"primaryKey"`
	Subject      string `gorm:"primaryKey"`
}

func (k identityKey) isAt(provider *catalog.Provider) bool {
	return k.Issuer == provider.Issuer && (provider.IssuerTenant == "" || k.IssuerTenant == provider.IssuerTenant)
}

// identity is what one provider last said about a person.
type identity struct {
	Tenant string      `gorm:"primaryKey"`
	Key    identityKey `gorm:"embedded"`
	Person string
	Email  string
	// ByEmail marks an identity that has been seen only in ID-JAGs that link by email.
	ByEmail     bool
	GroupNames  []string `gorm:"serializer:json"`
	GroupsKnown bool
	// When the groups, and anything at all, were stated.
	GroupsMS   int64 `gorm:"column:groups_ms"`
	AssertedMS int64 `gorm:"column:asserted_ms"`
}

func (identity) TableName() string { return "identities" }

// Addresses yields all that the person holds or held.
func (p *Person) Addresses() iter.Seq[string] { return slices.Values(p.addresses) }

// KnownTo reports whether the person has an identity at a provider.
func (p *Person) KnownTo(provider *catalog.Provider) bool {
	return slices.ContainsFunc(p.identities, func(i identity) bool { return i.Key.isAt(provider) })
}

// LastHeard is when a provider last vouched for the person, or zero.
func (p *Person) LastHeard(provider *catalog.Provider) (last time.Time) {
	for _, i := range p.identities {
		if at := time.UnixMilli(i.AssertedMS); i.Key.isAt(provider) && at.After(last) {
			last = at
		}
	}
	return last
}

// Subject is the person as the policy sees them at some time. What a provider said counts only
// while the catalog still trusts it for that.
func (p *Person) Subject(c *catalog.Snapshot, now time.Time) policy.Subject {
	subject := p.withoutGroups(c)
	for _, provider := range c.GroupProviders() {
		groups, denyOnly, known := p.groupsFrom(provider, subject.Email)
		if known && p.groupsExpired(c, provider, now) {
			expired := policy.ExpiredGroups{Provider: provider.Name, Stated: p.GroupsStated(provider), Names: groups}
			subject.Expired = append(subject.Expired, expired)
			groups, known = nil, false
		}
		if !known {
			subject.GroupsUnknown = append(subject.GroupsUnknown, provider.Name)
		}
		for _, name := range groups {
			subject.Groups = append(subject.Groups, policy.Group{Provider: provider.Name, Name: name})
		}
		for _, name := range denyOnly {
			subject.DenyGroups = append(subject.DenyGroups, policy.Group{Provider: provider.Name, Name: name})
		}
	}
	return subject
}

// groupsExpired reports whether a provider's tokens last stated the person's groups too long ago.
// SCIM would tell of a change, so its groups do not expire.
func (p *Person) groupsExpired(c *catalog.Snapshot, provider *catalog.Provider, now time.Time) bool {
	tooOld := now.Sub(p.GroupsStated(provider)) > time.Duration(c.Settings().IdentityMaxAge)
	return tooOld && p.KnownTo(provider) && !p.IsManagedBy(provider)
}

// Email is the person's present address, or empty if none counts.
func (p *Person) Email(c *catalog.Snapshot) string { return p.withoutGroups(c).Email }

func (p *Person) withoutGroups(c *catalog.Snapshot) policy.Subject {
	subject := policy.Subject{ID: p.ID, IsPerson: true}
	for _, i := range p.byPrecedence() {
		provider := c.ProviderByIssuer(i.Key.Issuer)
		if provider == nil || !i.Key.isAt(provider) {
			continue
		}
		if subject.Email == "" && i.Email != "" && provider.VouchesFor(i.Email) {
			subject.Email = i.Email
		}
		for _, address := range p.addresses {
			if provider.VouchesFor(address) && !slices.Contains(subject.Addresses, address) {
				subject.Addresses = append(subject.Addresses, address)
			}
		}
	}
	return subject
}

// groupsAt returns what a provider's tokens last said of the person's groups.
func (p *Person) groupsAt(provider *catalog.Provider, email string) (groups []string, known bool) {
	var latest *identity
	for n, i := range p.identities {
		if i.Key.isAt(provider) && (latest == nil || i.GroupsMS > latest.GroupsMS) {
			latest = &p.identities[n]
		}
	}
	if latest != nil {
		return latest.GroupNames, latest.GroupsKnown
	}
	// Someone known by address alone may be in any group of the provider of that
	// address or, if it could not be linked, of any provider.
	mayBeMember := p.knownOnlyByEmail() && (email == "" || provider.VouchesFor(email))
	return nil, !mayBeMember
}

func (p *Person) knownOnlyByEmail() bool {
	return !slices.ContainsFunc(p.identities, func(i identity) bool { return !i.ByEmail })
}

// byPrecedence puts the person's own accounts before linked ones, and then the latest first.
func (p *Person) byPrecedence() []identity {
	linked := func(i identity) int {
		if i.ByEmail {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(slices.Values(p.identities), func(a, b identity) int {
		return cmp.Or(cmp.Compare(linked(a), linked(b)), cmp.Compare(b.AssertedMS, a.AssertedMS))
	})
}

func (p *Person) indexOf(key identityKey) int {
	return slices.IndexFunc(p.identities, func(i identity) bool { return i.Key == key })
}

// restateAfter is how much newer a statement that changes nothing must be to be
// written. It spares most requests a write, and is the most by which an older
// token can then undo a newer one, or a statement expire early.
func restateAfter(c *catalog.Snapshot) time.Duration {
	return min(time.Minute, time.Duration(c.Settings().IdentityMaxAge)/10)
}

// absorb applies a statement, except where a later one has been seen, and
// reports whether anything changed, and how much later the same was said.
func (i *identity) absorb(s *Statement, email string, now time.Time) (changed bool, later time.Duration) {
	before := *i
	// A token dated ahead must not hold back those that follow it.
	at := min(s.at.UnixMilli(), now.Truncate(time.Second).UnixMilli())
	if at >= i.AssertedMS {
		i.AssertedMS = at
		if s.statesEmail {
			i.Email = email
		}
	}
	if s.statesGroups && at >= i.GroupsMS {
		i.GroupsMS = at
		i.GroupsKnown = s.groupsKnown
		i.GroupNames = s.groups
	}
	i.ByEmail = i.ByEmail && s.mayLink
	return s.signIn || i.Email != before.Email || i.ByEmail != before.ByEmail ||
			i.GroupsKnown != before.GroupsKnown || !slices.Equal(i.GroupNames, before.GroupNames),
		time.Duration(max(i.AssertedMS-before.AssertedMS, i.GroupsMS-before.GroupsMS)) * time.Millisecond
}
