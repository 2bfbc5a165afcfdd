package policy

import (
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/wire"
)

// Product is what a request wants issued.
type Product int

// The products.
const (
	// AccessToken is for an MCP server.
	AccessToken Product = iota
	// AdminToken is for the admin API.
	AdminToken
	// IDJAG is for the authorization server of an MCP server: ours, or another company's.
	IDJAG
	// UpstreamToken is for an API that an MCP server calls for its caller.
	UpstreamToken
	// Identity is an ID token from /idp. It opens no server.
	Identity
	// Delegation is a handle, which the latest actor can trade for an access token.
	Delegation
	// Inspection is the token with which we list a server's tools for an administrator.
	Inspection
	// AllServers is a token for the one address, or an ID-JAG that buys one. It opens no server by itself.
	AllServers
)

// Question is a request for a token, or the use of one, with all the facts that are not in the catalog.
type Question struct {
	Wants   Product
	Subject Subject
	// Actors act for the subject, the latest first. A deny rule matches them too.
	Actors []string
	// Client is who the grant was given to, and Asker who sends the request.
	Client, Asker string
	// Registration is Client's, if it has one. The catalog then says which client that is.
	Registration wire.Registration
	Grant        Grant

	// Server and Upstream are names. Resource is the URL that the token is for.
	Server, Upstream, Resource string
	// Issuer is ours. Audience, for an IDJAG, is the canonical issuer that is to redeem it.
	// A supposed question may leave both empty for ours.
	Issuer, Audience string
	// Through are the servers that the caller's token was for before, the earliest first. Their rules still hold.
	Through []string
	// Scopes are those asked for. If there are none, Limit's are taken, or else the server's default.
	Scopes []string
	// Limit is the scope of what the caller presented, if that has one.
	Limit *Limit
	// Call is nil unless a tool, a prompt or a resource is used.
	Call *Call
	Now  time.Time

	// AtOneAddress is nil unless what is presented is a token for the one address, and is used at Server.
	AtOneAddress *AtOneAddress

	// These are nil in a question that leaves them aside.
	Suspensions Suspensions
	Key         *Key

	// anyGrant says that no way of beginning a grant is given, and any will do.
	anyGrant bool
	args     condition.Arguments
	// apps are all that cover the registration. The deny rules of each apply.
	apps []*catalog.Client
}

// identify finds a registration's client in this catalog, whichever it had when a token or a receipt was made.
func (q *Question) identify(c *catalog.Snapshot) {
	if entry := c.Client(q.Client); entry.IsApp() && q.Registration.IsZero() {
		q.Registration = entry.Example()
	}
	q.Client = c.IDOf(q.Client, q.Registration)
	q.apps = c.AppsOf(q.Registration)
}

// Limit is the most that a decision may give. With no scopes it gives nothing.
type Limit struct{ Scopes []string }

// Suppose completes a question that no request is asking, as a request would ask it. Its Actors leave out
// a server that makes an exchange. It may leave out how the grant began, and a person's client.
func Suppose(c *catalog.Snapshot, q Question) Question {
	server := c.Server(q.Server)
	if !q.Registration.IsZero() {
		q.identify(c)
	}
	if q.anyGrant = q.Grant.Via == ""; q.anyGrant {
		q.supposeGrant(c, server)
	}
	if server == nil {
		return q
	}
	if q.Upstream != "" {
		q.Wants = UpstreamToken
		q.Asker = server.Asker()
		q.Actors = slices.Concat([]string{subjectOf(q.Asker)}, q.Actors)
	}
	if q.Limit == nil && (q.Upstream != "" || q.Call != nil) {
		q.Limit = &Limit{Scopes: server.Scopes}
	}
	return q
}

func (q *Question) supposeGrant(c *catalog.Snapshot, server *catalog.Server) {
	if !q.Subject.IsPerson {
		q.Client, _ = catalog.ClientOf(q.Subject.ID) // A workload's ID is its subject.
		return
	}
	if _, isWorkload := catalog.WorkloadOf(q.Client); isWorkload {
		q.Grant.Via = ViaStanding
		q.Subject = q.Subject.ForStandingDelegation(c, q.Now)
		if !slices.Contains(q.Actors, q.Client) {
			q.Actors = append(slices.Clone(q.Actors), q.Client)
		}
	}
	entry := c.Listing(q.Client)
	mayAsk := q.Client == "" || entry != nil && entry.May(catalog.GrantIDJAG)
	if server != nil && server.AuthorizationServer != nil && q.Call == nil && mayAsk {
		q.Wants = IDJAG
		q.Audience = ExternalIssuer(server)
	}
}

// Servers are those whose rules and approval take part, the earliest first.
func (q *Question) Servers(c *catalog.Snapshot) []string {
	names := append(slices.Clone(q.Through), q.Server)
	if upstream := c.Upstream(q.Upstream); upstream != nil && upstream.Server != "" {
		names = append(names, upstream.Server)
	}
	return names
}

// subjectOf is a client or a workload as an actor.
func subjectOf(client string) string { return (&catalog.Client{ID: client}).Subject() }
