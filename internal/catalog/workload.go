package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/wire"
)

const maxMatches = 20

// A JSON pointer to a claim (RFC 6901 §3).
var pointerPattern = regexp.MustCompile(`^(/([^/~]|~[01])+){1,8}$`)

// Workload is a program that a platform vouches for, and that therefore needs no secret.
type Workload struct {
	Name   string `json:"name"`
	Issuer string `json:"issuer"`
	// Match maps JSON pointers to the claims' exact values. All must hold, and When too.
	Match map[string]string `json:"match,omitempty"`
	When  string            `json:"when,omitempty"`
	// ActsFor lists the people who may give it a standing delegation.
	ActsFor       []string `json:"acts_for,omitempty"`
	MayDelegateTo []string `json:"may_delegate_to,omitempty"`
	DefaultServer string   `json:"default_server,omitempty"`
	RequireDPoP   bool     `json:"require_dpop,omitempty"`
}

// Key names the workload.
func (w *Workload) Key() Key { return Key{Workloads, w.Name} }

// Subject is the workload as a token's sub and client_id, and as a rule's who.
func (w *Workload) Subject() string { return workloadPrefix + w.Name }

// WorkloadOf returns the name in a subject of the form workload:NAME.
func WorkloadOf(subject string) (name string, ok bool) {
	return strings.CutPrefix(subject, workloadPrefix)
}

// CompiledWorkload is a workload made ready for requests.
type CompiledWorkload struct {
	*Workload
	// Condition is nil if there is none, or if a stored one no longer compiles.
	Condition *condition.OnClaims
	// People is ActsFor.
	People []Principal
	// Client is the workload at the token endpoint.
	Client *Client

	fault error
}

// Workload finds a workload by its subject, workload:NAME.
func (s *Snapshot) Workload(subject string) *CompiledWorkload { return s.workloads[subject] }

// WorkloadsOf lists an issuer's workloads, by name.
func (s *Snapshot) WorkloadsOf(issuer string) []*CompiledWorkload { return s.workloadsByIssuer[issuer] }

// Caller finds the entry of a client, or of a workload as a client.
func (s *Snapshot) Caller(id string) *Client {
	if workload := s.Workload(id); workload != nil {
		return workload.Client
	}
	return s.Listing(id)
}

func (s *Snapshot) indexWorkload(w *Workload, earlier *Snapshot) {
	compiled := &CompiledWorkload{Workload: w, People: s.Principals(w.ActsFor), Client: &Client{
		ID: w.Subject(), Name: w.Name, Grants: []Grant{GrantClientCredentials, GrantTokenExchange},
		MayDelegateTo: w.MayDelegateTo, DefaultServer: w.DefaultServer, RequireDPoP: w.RequireDPoP,
	}}
	if before := earlier.Workload(w.Subject()); before != nil && before.When == w.When {
		compiled.Condition, compiled.fault = before.Condition, before.fault
	} else if w.When != "" {
		compiled.Condition, compiled.fault = condition.CompileOnClaims(w.When)
	}
	s.workloads[w.Subject()] = compiled
	s.workloadsByIssuer[w.Issuer] = append(s.workloadsByIssuer[w.Issuer], compiled)
}

func (w *Workload) check(c *checker) {
	c.name(w.Name)
	if c.reference("issuer", Key{WorkloadIssuers, w.Issuer}) {
		w.checkMatch(c, as[*WorkloadIssuer](c.catalog.Get(Key{WorkloadIssuers, w.Issuer})))
	}
	if err := c.catalog.Workload(w.Subject()).fault; err != nil {
		c.fault(
			"when",
			"is not a valid condition: "+wire.Conceal(err.Error()),
			`Write a boolean CEL expression over claims and now, such as claims.ref.startsWith("refs/tags/").`,
		)
	}
	if len(w.ActsFor) > 0 {
		c.principals("acts_for", w.ActsFor)
	}
	for i, principal := range c.catalog.Principals(w.ActsFor) {
		if principal.Kind == ClientItself || principal.Kind == WorkloadItself {
			c.fault(
				item("acts_for", i),
				"is not a person or a group",
				"A client or a workload hands over its own token: see may_delegate_to.",
			)
		}
	}
	c.delegates(w.MayDelegateTo)
	if w.DefaultServer != "" {
		c.reference("default_server", Key{Servers, w.DefaultServer})
	}
}

func (w *Workload) checkMatch(c *checker, issuer *WorkloadIssuer) {
	if len(w.Match) > maxMatches {
		c.fault("match", "has more than 20 entries", "Keep those that say whose the workload is.")
		return
	}
	// All of a trust domain is the company's own, and its IDs are often matched by their start.
	pinned := issuer.Kind == SPIFFE && w.When != ""
	for _, pointer := range slices.Sorted(maps.Keys(w.Match)) {
		if !pointerPattern.MatchString(pointer) {
			c.fault(
				"match."+pointer,
				"is not a JSON pointer",
				"Write /sub or /kubernetes.io/namespace. In a claim's name, write ~1 for / and ~0 for ~.",
			)
		}
		pinned = pinned || issuer.pinsOwner(pointer, w.Match[pointer])
	}
	if id, ok := w.Match["/sub"]; ok && issuer.Kind == SPIFFE && !strings.HasPrefix(id, issuer.Identifier()+"/") {
		c.fault("match./sub", "is not in the issuer's trust domain", "Write "+issuer.Identifier()+"/PATH.")
	}
	if _, known := platforms[issuer.Kind]; known && !pinned {
		c.fault("match", "would admit strangers", issuer.Kind.HowToPin())
	}
}

// delegates checks a may_delegate_to.
func (c *checker) delegates(subjects []string) {
	for i, subject := range subjects {
		if name, ok := WorkloadOf(subject); ok {
			c.reference(item("may_delegate_to", i), Key{Workloads, name})
		} else {
			c.fault(item("may_delegate_to", i), quote(subject)+" is not a workload", "Write workload:NAME.")
		}
	}
}

// callerKey is the object that a client ID or workload:NAME refers to.
func callerKey(id string) Key {
	if name, ok := WorkloadOf(id); ok {
		return Key{Workloads, name}
	}
	return Key{Clients, id}
}
