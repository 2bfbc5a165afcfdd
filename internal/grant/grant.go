package grant

import (
	"cmp"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// Grant is the authority that a line of tokens descends from. Each token carries
// it, and its first receipt records it. Only one that began in a browser has a Record.
type Grant struct {
	ID  string
	Via policy.Via
	// Provider names who vouched for the person.
	Provider string
	// Ends, unless zero, is when everything that derives from the grant ends.
	Ends time.Time

	// isNew says that nobody can have ended it yet.
	isNew bool
	// tokens are the IDs of the token that names it, and of those that that was delegated from.
	tokens []string
	// epoch and parties are those of the token or the record that names it.
	epoch   wire.Epoch
	parties policy.Parties
}

// Begin starts a grant, which has the ID of the attempt's receipt.
func (a *Attempt) Begin(via policy.Via, provider string) Grant {
	return Grant{ID: a.receipt.ID, Via: via, Provider: provider, isNew: true}
}

// FromClaims returns the grant that a token of ours names. What is exchanged for an
// access token ends with it; what is redeemed for an ID-JAG, with its grant.
func FromClaims(claims *wire.Claims) Grant {
	return Grant{
		ID:       claims.GrantID,
		Via:      policy.Via(claims.GrantVia),
		Provider: claims.Provider,
		Ends:     time.Unix(cmp.Or(claims.GrantExpiry, claims.Expiry), 0),
		tokens:   append(strings.Fields(claims.Parents), claims.ID),
		epoch:    claims.Epoch,
		parties: policy.Parties{
			Client:       cmp.Or(claims.ClientID, claims.Audience), // An ID token names its client as its audience.
			Registration: claims.Registration,
			Actors:       claims.Actor.Chain(),
			Servers:      strings.Fields(claims.Through),
			Resource:     cmp.Or(claims.Resource, claims.Audience),
		},
	}
}

// IsCutOff reports whether all access was ended, after the token or record was made, for anyone with a
// hand in it. A suspension does so too. person is nil for a client or a workload.
func (g Grant) IsCutOff(c *catalog.Snapshot, set *suspension.Set, person *directory.Person) bool {
	switch {
	case g.isNew:
		return false
	case person != nil && g.epoch.PersonEpoch < person.Epoch:
		return true
	default:
		return g.epoch.TenantEpoch < set.Epoch() &&
			set.Ended(
				g.epoch.TenantEpoch,
				append(suspension.OfParties(c, g.parties), suspension.OfPerson(person)...)...)
	}
}

// holds reports whether the grant could still begin, and has not been cut off.
func (g Grant) holds(c *catalog.Snapshot, set *suspension.Set, person *directory.Person) bool {
	client := c.IDOf(g.parties.Client, g.parties.Registration)
	return g.Via.Stands(c, client, g.Provider) && !g.IsCutOff(c, set, person)
}
