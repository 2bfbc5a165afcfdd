package admin

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/metadata/clients"
)

const maxAskedScopes = 200

// Question asks what a request for a token, or a call of a tool, would get now.
type Question struct {
	// Subject is as in a rule's who.
	Subject string `json:"subject"`
	// Client may be left out: a client or a workload is its own, and a person then uses one that no rule names.
	Client string `json:"client,omitempty"`
	// Server is a name or a URL.
	Server string `json:"server"`
	// Scopes may be left out, as in a token request. With a Tool they are those that the token holds: by default, all.
	Scopes    []string      `json:"scopes,omitempty"`
	Tool      string        `json:"tool,omitempty"`
	Arguments manifest.JSON `json:"arguments,omitempty"`
	// Digest is set if Arguments are those that a receipt keeps. It is of all that there were.
	Digest string `json:"-"`
}

// Explanation is the answer to a Question.
type Explanation struct {
	Allowed bool        `json:"allowed"`
	Scopes  []string    `json:"scopes"`
	Reason  wire.Reason `json:"reason"`
	// Rules allowed or denied a scope.
	Rules []string `json:"rules"`

	Subject *Profile `json:"subject"`
	Client  string   `json:"client"`
	Server  string   `json:"server"`
	Tool    string   `json:"tool,omitempty"`
	// Obstacles refuse the request apart from the rules. Steps and Fates then say what the rules would do without them.
	Obstacles []policy.Obstacle  `json:"obstacles"`
	Steps     []policy.Step      `json:"steps"`
	Fates     []policy.ScopeFate `json:"fates"`
	// Notes say what the answer assumes.
	Notes    []string `json:"notes"`
	Revision int64    `json:"revision"`

	// LacksArguments says that the answer rests on only some of a call's arguments.
	LacksArguments bool `json:"-"`
	// LacksDefinition says that the server may not list the tool as it is approved.
	LacksDefinition bool `json:"-"`
	// Catalog is the one that was asked.
	Catalog *catalog.Snapshot `json:"-"`
}

// Explain answers a caller with any role. It issues and records nothing.
func (s *Service) Explain(ctx context.Context, c Caller, asked Question) (*Explanation, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	subject, err := s.profile(ctx, c, current, asked.Subject)
	if err != nil {
		return nil, err
	}
	if err := asked.check(subject); err != nil {
		return nil, err
	}
	server := FindServer(current, asked.Server)
	if asked.Tool != "" && server != nil && server.AuthorizationServer != nil {
		return nil, BadInput(
			"tool",
			"is of another company's server",
			"Its calls are not decided here. Leave this out.",
		)
	}
	known := subject.question(s.now())
	if known.Registration, err = clients.RegistrationOf(s.db.Read(ctx), c.tenant.Name, asked.Client); err != nil {
		return nil, err
	}
	q := asked.supposed(current, known, server)
	if subject.person != nil { // A standing delegation may see other groups.
		subject.setSubject(current, q.Subject)
	}
	var forecast toolcall.Forecast
	if q.Call == nil {
		forecast.Trace = policy.Explain(current, q)
	} else if forecast, err = s.calls.Explain(ctx, c.tenant, &toolcall.Supposed{
		Question:  q,
		IsKnown:   subject.person != nil,
		Arguments: json.RawMessage(asked.Arguments),
		Digest:    asked.Digest,
	}); err != nil {
		return nil, err
	}
	d := forecast.Decision
	return &Explanation{
		Allowed:         d.Allowed(),
		Scopes:          append([]string{}, d.Scopes...),
		Reason:          d.Reason,
		Rules:           append([]string{}, d.Rules...),
		Subject:         subject,
		Client:          q.Client,
		Server:          q.Server,
		Tool:            asked.Tool,
		Obstacles:       append([]policy.Obstacle{}, d.Obstacles...),
		Steps:           append([]policy.Step{}, forecast.Steps...),
		Fates:           append([]policy.ScopeFate{}, forecast.Fates...),
		Notes:           append(assumptions(c.tenant, current, subject, q.Client, server), notesOnCall(forecast)...),
		Revision:        current.Revision(),
		LacksArguments:  forecast.Partial,
		LacksDefinition: forecast.Unseen,
		Catalog:         current,
	}, nil
}

// supposed completes what is known of the subject. server is nil if there is no such one.
func (q Question) supposed(current *catalog.Snapshot, asked policy.Question, server *catalog.Server) policy.Question {
	asked.Client = q.Client
	asked.Server = q.Server
	asked.Scopes = q.Scopes
	if server != nil {
		asked.Server = server.Name
	}
	if q.Tool != "" {
		asked.Call = &policy.Call{Kind: wire.OfTool, Name: q.Tool}
		if len(q.Scopes) > 0 {
			asked.Limit = &policy.Limit{Scopes: q.Scopes}
		}
	}
	return policy.Suppose(current, asked)
}

func notesOnCall(f toolcall.Forecast) (notes []string) {
	if d := f.Decision; d.Needs != nil && d.Obstacles != nil {
		notes = append(notes, d.Obstacles[0].Description)
	}
	if f.Unseen {
		notes = append(notes, "The tool's definition is not at hand, so it is taken to be as approved, "+
			"and its schema was not checked.")
	}
	if f.Partial {
		notes = append(notes, "The receipt does not keep all of the call's arguments. Add the others, and ask again.")
	}
	return notes
}

func (q Question) check(subject *Profile) error {
	switch own := subject.ownClient(); {
	case q.Server == "":
		return BadInput("server", "is required", "Write a server's name or its URL.")
	case own != "" && q.Client != "" && q.Client != own:
		return BadInput(
			"client",
			"is not the subject",
			"A client or a workload that acts for itself is its own client. Leave this empty.",
		)
	case q.Tool == "" && len(q.Arguments) > 0:
		return BadInput("arguments", "are only for a tool", "Name the tool, or leave them out.")
	case len(q.Scopes) > maxAskedScopes:
		return BadInput("scopes", "has more than 200 entries", "No server has that many.")
	}
	err := cmp.Or(
		checkAskedName("client", q.Client),
		checkAskedName("server", q.Server),
		checkAskedName("tool", q.Tool),
	)
	for _, scope := range q.Scopes {
		err = cmp.Or(err, checkAskedName("scopes", scope))
	}
	return err
}

// FindServer takes a name or a URL, and returns nil for neither.
func FindServer(current *catalog.Snapshot, nameOrURL string) *catalog.Server {
	if url, err := wire.CanonicalResource(nameOrURL); err == nil {
		return current.ServerAt(url)
	}
	return current.Server(nameOrURL)
}

func assumptions(
	t *tenant.Tenant,
	current *catalog.Snapshot,
	subject *Profile,
	client string,
	server *catalog.Server,
) []string {
	notes := subject.assumptions(t, current)
	entry := current.Caller(client)
	switch {
	case client == "":
		notes = append(notes, "No client was named, so rules that are limited to certain clients are left out.")
	case entry == nil && policy.MayDescribeItself(client) && current.Settings().UnknownClients == catalog.Consent:
		notes = append(
			notes,
			"This client is not listed. It must have a valid document or registration, and the person must consent "+
				"to it.",
		)
	case entry != nil && entry.IsWorkload() && subject.subject.IsPerson:
		notes = append(notes, "The person must also have let this workload act for them, on their own page.")
	}
	if entry != nil && entry.RequireDPoP || server != nil && server.RequireDPoP {
		notes = append(notes, "The request must also prove that the client holds a key (DPoP).")
	}
	return notes
}

func (p *Profile) assumptions(t *tenant.Tenant, current *catalog.Snapshot) []string {
	switch {
	case p.Suspended:
		return []string{"They are suspended or deactivated, so they reach nothing now, whatever the rules say."}
	case p.Kind == AGroup:
		return []string{"This is an imagined member, with no address and in no other group."}
	case p.Kind == Anyone:
		return []string{"This is an imagined person, with no address and in no group."}
	case p.Kind == APerson && !p.Known:
		return []string{
			"This person has never been seen, so their groups are not known. The answer may change when they first " +
				"sign in.",
		}
	case len(p.subject.GroupsUnknown) > 0:
		return []string{grant.ExplainUnknownGroups(t, current, p.subject)}
	default:
		return []string{}
	}
}
