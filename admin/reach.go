package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/policy"
)

// One page of WhoReaches asks about so many people, and begins no batch after so long.
const (
	maxPeopleAsked = 10_000
	peoplePerBatch = 500
	maxAskingTime  = 2 * time.Second
)

// Window chooses a page of a list.
type Window struct {
	Search, Cursor string
	Limit          int
}

func (w Window) finds(text string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(w.Search))
}

// Reacher is a subject that gets some scope of a server.
type Reacher struct {
	Who  string      `json:"who"`
	Kind SubjectKind `json:"kind"`
	Name string      `json:"name"`
	// Known is false for someone who is imagined or not yet seen.
	Known bool         `json:"known"`
	Ways  []policy.Way `json:"ways"`
}

// Reach is a page of the servers of which a subject gets some scope.
type Reach struct {
	Subject *Profile  `json:"subject"`
	Notes   []string  `json:"notes"`
	Items   []Reached `json:"items"`
	Next    string    `json:"next"`
}

// Reached is one such server.
type Reached struct {
	Server string       `json:"server"`
	Ways   []policy.Way `json:"ways"`
}

// ReachOf lists the servers that a subject can reach, by name.
func (s *Service) ReachOf(ctx context.Context, c Caller, who string, w Window) (*Reach, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	subject, err := s.profile(ctx, c, current, who)
	if err != nil {
		return nil, err
	}
	registrations, err := s.Registrations(ctx, c.tenant, current)
	if err != nil {
		return nil, err
	}
	survey := policy.Survey{Catalog: current, Registrations: registrations, Question: subject.question(s.now())}
	var found []Reached
	for _, server := range survey.Candidates() {
		if server.Name <= w.Cursor || !w.finds(server.Name) || len(found) > w.Limit {
			continue
		}
		if ways := survey.Ways(server); ways != nil {
			found = append(found, Reached{Server: server.Name, Ways: ways})
		}
	}
	page := PageOf(found, w.Limit, func(r Reached) string { return r.Server })
	return &Reach{
		Subject: subject,
		Notes:   subject.assumptions(c.tenant, current),
		Items:   page.Items,
		Next:    page.Next,
	}, nil
}

// WhoReaches lists who gets a scope of a server: first those whom its rules name and who are no
// known person, and then the known people. A page may be short and still have a Next.
func (s *Service) WhoReaches(ctx context.Context, c Caller, name string, w Window) (page Page[Reacher], err error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return page, err
	}
	server := FindServer(current, name)
	if server == nil {
		return page, NoSuch(catalog.Servers)
	}
	if !server.IsApprovedAt(s.now()) {
		return Page[Reacher]{Items: []Reacher{}}, nil
	}
	set, err := c.tenant.Suspensions.Current(ctx)
	if err != nil {
		return page, err
	}
	survey := &survey{suspensions: set, Service: s, Window: w, caller: c, catalog: current, server: server}
	if survey.registrations, err = s.Registrations(ctx, c.tenant, current); err != nil {
		return page, err
	}
	var stoppedAt string
	after, isAmongPeople := strings.CutPrefix(w.Cursor, personByID)
	if !isAmongPeople {
		after, err = "", survey.askNamed(ctx)
	}
	if err == nil {
		stoppedAt, err = survey.askPeople(ctx, after)
	}
	page = PageOf(survey.found, w.Limit, func(r Reacher) string { return r.Who })
	if page.Next == "" {
		page.Next = stoppedAt
	}
	return page, err
}

// survey gathers one page of WhoReaches.
type survey struct {
	*Service
	Window
	caller  Caller
	catalog *catalog.Snapshot
	server  *catalog.Server
	found   []Reacher
	// counts, unless nil, passes over a subject for none of whose ways it holds.
	counts func(policy.Way) bool

	suspensions   *suspension.Set
	registrations catalog.Registrations
}

func (s *survey) isFull() bool { return len(s.found) > s.Limit }

func (s *survey) ask(p *Profile) {
	if s.isFull() {
		return
	}
	asked := policy.Survey{Catalog: s.catalog, Registrations: s.registrations, Question: p.question(s.now())}
	if ways := asked.Ways(s.server); ways != nil && (s.counts == nil || slices.ContainsFunc(ways, s.counts)) {
		s.found = append(s.found, Reacher{Who: p.Who, Kind: p.Kind, Name: p.Name, Known: p.Known, Ways: ways})
	}
}

func (s *survey) askNamed(ctx context.Context) error {
	for _, who := range s.named() {
		if who <= s.Cursor || !s.finds(who) || s.isFull() {
			continue
		}
		p, err := s.profile(ctx, s.caller, s.catalog, who)
		if err != nil {
			return err
		}
		if p.Kind != APerson || !p.Known {
			s.ask(p)
		}
	}
	return nil
}

// named lists whom the allow rules name, each in one spelling. No other client or workload gets a scope.
func (s *survey) named() []string {
	prefixes := map[catalog.PrincipalKind]string{
		catalog.AnyPerson:      anyPerson,
		catalog.PersonByEmail:  "user:",
		catalog.ClientItself:   "client:",
		catalog.WorkloadItself: "workload:",
	}
	named := map[string]bool{}
	for rule := range s.catalog.RulesFor(s.server.Name) {
		for _, p := range rule.Principals {
			prefix, ok := prefixes[p.Kind]
			if provider := s.catalog.Provider(p.Provider); provider != nil && provider.GivesGroups() {
				prefix, ok = "group:"+p.Provider+"/", true
			}
			if who := prefix + p.Value; ok && rule.Effect == catalog.Allow && len(who) <= maxAskedName {
				named[who] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(named))
}

// askPeople returns a cursor if it stopped for the bound on its work.
func (s *survey) askPeople(ctx context.Context, after string) (cursor string, err error) {
	start := time.Now()
	for asked := 0; !s.isFull(); asked += peoplePerBatch {
		if asked >= maxPeopleAsked || time.Since(start) > maxAskingTime {
			return personByID + after, nil
		}
		people, err := s.people.After(ctx, s.caller.tenant.Name, after, s.Search, peoplePerBatch)
		if err != nil {
			return "", err
		}
		for _, person := range people {
			p := personProfile(s.catalog, person, s.now())
			p.suspensions = s.suspensions
			p.Suspended = s.suspensions.HoldsPerson(s.catalog, person)
			s.ask(p)
			after = person.ID
		}
		if len(people) < peoplePerBatch {
			break
		}
	}
	return "", nil
}

// Addresses returns the first few addresses of the directory, to suggest.
func (s *Service) Addresses(ctx context.Context, c Caller, limit int) ([]string, error) {
	if _, err := s.Catalog(ctx, c); err != nil {
		return nil, err
	}
	return s.people.Addresses(ctx, c.tenant.Name, limit)
}

// peopleForGroups bounds how many people Groups looks at.
const peopleForGroups = 1000

// Groups returns the groups of the directory's first people, the largest first, to suggest.
func (s *Service) Groups(ctx context.Context, c Caller) ([]policy.Group, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	people, err := s.people.After(ctx, c.tenant.Name, "", "", peopleForGroups)
	members := map[policy.Group]int{}
	for _, person := range people {
		for _, group := range person.Subject(current, s.now()).Groups {
			members[group]++
		}
	}
	return slices.SortedFunc(maps.Keys(members), func(a, b policy.Group) int {
		return cmp.Or(cmp.Compare(members[b], members[a]), cmp.Compare(a.String(), b.String()))
	}), err
}
