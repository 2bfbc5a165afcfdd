package policy

import (
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
)

// Grant is what is known of the authority that a request rests on.
type Grant struct {
	Via Via
	// Provider names who vouched for the person.
	Provider string
	// Ends, unless zero, is when everything that derives from the grant ends.
	Ends time.Time
	// Ended says that it, or the token that names it, has been ended early.
	Ended bool
	// Outdated says that the provider spoke before the person's access was ended.
	Outdated bool
	// Unlinked says that the person has no identity at the provider any more.
	Unlinked bool
	// Silence is how long the provider has not vouched for the person. It is zero where that does not count:
	// for a token that was issued, which lasts until it expires, and if SCIM would tell of a change.
	Silence time.Duration
}

func (e *evaluation) checkGrant() {
	const closed = "The client or the identity provider behind this token has been removed, " +
		"or may no longer be used this way."
	g, settings := e.q.Grant, e.c.Settings()
	setting, maxAge := "identity_max_age", settings.IdentityMaxAge
	if g.Via == ViaStanding && settings.StandingMaxAge != 0 {
		setting, maxAge = "standing_max_age", settings.StandingMaxAge
	}
	switch {
	case e.q.Wants == Inspection: // It rests on the administrator's role, and has no client.
	case e.q.anyGrant:
		e.checkClient()
	case g.Outdated:
		e.stop(grantOver, "This person's access was ended after the identity provider issued this. Get a new one.")
	case !g.Ends.IsZero() && g.Ends.Unix() <= e.q.Now.Unix():
		e.stop(grantOver, "The grant behind this token has expired. Get a new one.")
	case g.Ended:
		e.stop(grantOver, "This token has been revoked, or the grant behind it has been ended. Get a new one.")
	case g.Via == ViaConsent && e.c.Listing(e.q.Client) == nil && settings.UnknownClients == catalog.Review:
		e.stop(clientUnlisted, "This client is not approved. An administrator can approve it in the console.")
	case g.Unlinked:
		e.stop(notPermitted, closed)
	case !g.Via.Stands(e.c, e.q.Client, g.Provider):
		e.stop(clientNotForPeople, closed)
	case g.Via.Origin().Proof == InBrowser && g.Silence > time.Duration(maxAge):
		const format = "Identity provider %s has not vouched for this person within %s, which is %s. Sign in again."
		e.stop(grantOver, format, g.Provider, setting, maxAge)
	}
}

// checkClient refuses a client that could begin no grant for the subject, whichever way it tried.
func (e *evaluation) checkClient() {
	client, isPerson := e.q.Client, e.q.Subject.IsPerson
	entry := e.c.Caller(client)
	_, isWorkload := catalog.WorkloadOf(client)
	switch {
	case client == "":
	case isWorkload && entry == nil:
		e.stop(workloadUnknown, "There is no %s.", client)
	case entry == nil && !MayDescribeItself(client):
		e.stop(clientUnknown, "There is no client %s.", client)
	case entry == nil:
		if !isPerson || e.c.Settings().UnknownClients == catalog.Review {
			e.stop(clientUnlisted, "Client %s is not approved.", client)
		}
	case !isPerson:
		if !entry.May(catalog.GrantClientCredentials) {
			e.stop(clientNotForItself, "Client %s may not act for itself.", client)
		}
	case !isWorkload && !entry.MayActForPeople():
		e.stop(clientNotForPeople, "Client %s may not act for people.", client)
	}
}

// MayDescribeItself reports whether a client can exist without an entry in the catalog.
func MayDescribeItself(client string) bool {
	return strings.HasPrefix(client, catalog.RegisteredPrefix) || catalog.IsDocumentID(client)
}

// MendsBySigningIn reports whether the rules refused for expired groups, and the client can sign the person in.
func (q *Question) MendsBySigningIn(d Decision) bool {
	inDoubt := len(d.Failed) > 0 && q.Subject.ExpiredAt(q.Grant.Provider) != nil
	return inDoubt && q.Grant.Via.Origin().Proof == InBrowser && len(q.Actors) == 0
}
