package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/policy"
)

const targetForms = "Write user:EMAIL, client:ID, workload:NAME or server:NAME."

// target is a person, a client, a workload or a server whose access is to be taken away.
type target struct {
	// name is as an administrator would write it.
	name   string
	covers []suspension.Target
	// needs is the role that may do so.
	needs catalog.Role
	// person is nil for someone who has not been seen.
	person *directory.Person
	// namesakes are the others whom the same address may mean.
	namesakes []*directory.Person
	// address is set if the target was named by one that the person holds.
	address string
	server  string
}

// findTarget refuses what names nothing, since a misspelt target would stop nobody.
func (s *Service) findTarget(
	ctx context.Context,
	c Caller,
	current *catalog.Snapshot,
	written string,
) (*target, error) {
	written = strings.TrimSpace(written)
	if err := checkAskedName("target", written); err != nil {
		return nil, err
	}
	switch kind, name, _ := strings.Cut(written, ":"); kind {
	case "server":
		if server := FindServer(current, name); server != nil {
			return &target{
				name:   "server:" + server.Name,
				covers: suspension.OfServer(server),
				needs:  catalog.Approver,
				server: server.Name,
			}, nil
		}
		return nil, BadInput("target", "names no server", "Check the server's name.")
	case "client":
		if current.Client(name) == nil && !policy.MayDescribeItself(name) {
			return nil, BadInput("target", "names no client", "Check the client's ID.")
		}
		found := &target{
			name:   written,
			covers: []suspension.Target{suspension.Target(written)},
			needs:  catalog.Approver,
		}
		if entry := current.Client(name); entry != nil {
			found.covers = suspension.OfEntry(entry)
		}
		if isListedAdmin(current, written) {
			found.needs = catalog.Owner
		}
		return found, nil
	case "workload":
		if current.Workload(written) == nil {
			return nil, BadInput("target", "names no workload", "Check the workload's name.")
		}
		return &target{
			name:   written,
			covers: []suspension.Target{suspension.Target(written)},
			needs:  catalog.Owner,
		}, nil
	default:
		return s.findPerson(ctx, c, current, written)
	}
}

// isListedAdmin takes a pattern of clients for each that it covers.
func isListedAdmin(current *catalog.Snapshot, subject string) bool {
	covered := func(who string) bool { return suspension.Target(subject).Covers(suspension.Target(who)) }
	return slices.ContainsFunc(
		catalog.All[*catalog.Admin](current),
		func(a *catalog.Admin) bool { return slices.ContainsFunc(a.Who, covered) },
	)
}

func (s *Service) findPerson(
	ctx context.Context,
	c Caller,
	current *catalog.Snapshot,
	written string,
) (*target, error) {
	if id, ok := strings.CutPrefix(written, personByID); ok {
		person, err := s.people.Current(ctx, c.tenant.Name, id)
		if errors.Is(err, directory.ErrUnknown) {
			return nil, namesNobody()
		} else if err != nil {
			return nil, err
		}
		return personTarget(current, person), nil
	}
	email, isAddress := catalog.NormalizeEmail(strings.TrimSpace(strings.TrimPrefix(written, "user:")))
	if !isAddress {
		return nil, BadInput("target", "is in no known form", targetForms)
	}
	people, err := s.people.Called(ctx, c.tenant.Name, current, email)
	switch {
	case err != nil:
		return nil, err
	case len(people) > 0:
		found := personTarget(current, people[0])
		if slices.Contains(slices.Collect(people[0].Addresses()), email) {
			found.address = email
		} else {
			found.name = "user:" + email
		}
		found.namesakes = people[1:]
		return found, nil
	case isVouchedFor(current, email):
		return &target{
			name:   "user:" + email,
			covers: []suspension.Target{suspension.Address(email)},
			needs:  catalog.Owner,
		}, nil
	default:
		return nil, namesNobody()
	}
}

// isVouchedFor reports whether any provider could sign someone in with an address.
func isVouchedFor(current *catalog.Snapshot, email string) bool {
	vouches := func(p *catalog.Provider) bool { return p.VouchesFor(email) }
	return slices.ContainsFunc(catalog.All[*catalog.Provider](current), vouches)
}

func namesNobody() error {
	return BadInput(
		"target",
		"names nobody who has been seen, or who could be",
		"Check it. An address must be within a provider's email_domains.",
	)
}

func personTarget(current *catalog.Snapshot, person *directory.Person) *target {
	name := "user:" + cmp.Or(person.Email(current), "id:"+person.ID)
	return &target{
		name:   name,
		covers: []suspension.Target{suspension.Person(person.ID)},
		needs:  catalog.Owner,
		person: person,
	}
}

// checkIsOne refuses an address that means several people, since stopping the wrong one would look like success.
func (t *target) checkIsOne() error {
	if len(t.namesakes) == 0 {
		return nil
	}
	first, others := personByID+t.person.ID, make([]string, len(t.namesakes))
	if t.address != "" {
		first += ", who signed in with it first"
	}
	for i, person := range t.namesakes {
		others[i] = personByID + person.ID
	}
	return BadInput(
		"target",
		"is the address of several people",
		"Write "+first+", or "+strings.Join(others, " or ")+", whose SCIM user has it.",
	)
}

// held returns the target's own suspension, or nil.
func (t *target) held(set *suspension.Set) *suspension.Suspension {
	return set.Naming(append(slices.Clone(t.covers), suspension.OfPerson(t.person)...)...)
}

func (t *target) is(c Caller) bool {
	return suspension.Target(t.name).Covers(suspension.Target(c.subject)) || t.person != nil && t.person.ID == c.subject
}

func (t *target) endGrants(tx *gorm.DB, c Caller, current *catalog.Snapshot, now time.Time) error {
	if t.person != nil {
		return grant.EndPerson(tx, c.tenant.Name, t.person.ID, now)
	}
	return grant.EndAll(tx, c.tenant, current, t.covers)
}
