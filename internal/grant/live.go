package grant

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// maxTokensShown bounds the tokens that are read for one grant.
const maxTokensShown = 50

// Live is a grant under which something still works. The rules are asked again at each use.
type Live struct {
	ID       string     `json:"id"`
	Subject  string     `json:"subject"`
	Email    string     `json:"email,omitempty"`
	Client   string     `json:"client"`
	Via      policy.Via `json:"via"`
	Provider string     `json:"provider,omitempty"`
	// Server is empty for a sign-in at /idp, which can ask for any.
	Server string    `json:"server"`
	Scopes []string  `json:"scopes"`
	Began  time.Time `json:"began"`
	// LastUsed leaves out what servers verified offline.
	LastUsed time.Time `json:"last_used"`
	// Expires is when it ends unless it is used again.
	Expires time.Time `json:"expires"`
	// Tokens are the newest that are live, with what was exchanged or delegated.
	Tokens     []LiveToken `json:"tokens"`
	MoreTokens bool        `json:"more_tokens,omitempty"`
}

// LiveToken describes a token by its receipt.
type LiveToken struct {
	Receipt string         `json:"receipt"`
	Action  receipt.Action `json:"action"`
	// Client asked for it. Actors act for the subject, the latest first.
	Client   string    `json:"client"`
	Actors   []string  `json:"actors,omitempty"`
	Server   string    `json:"server"`
	Upstream string    `json:"upstream,omitempty"`
	Scopes   []string  `json:"scopes"`
	Expires  time.Time `json:"expires"`
}

// Survey finds live grants in records and receipts, since tokens are not stored. It decides nothing.
type Survey struct {
	step        *Step
	tenant      *tenant.Tenant
	catalog     *catalog.Snapshot
	suspensions *suspension.Set
	now         time.Time
	people      map[string]*directory.Person
}

// Survey serves one request.
func (s *Step) Survey(ctx context.Context, t *tenant.Tenant, current *catalog.Snapshot) (*Survey, error) {
	suspensions, err := t.Suspensions.Current(ctx)
	return &Survey{
		step:        s,
		tenant:      t,
		catalog:     current,
		suspensions: suspensions,
		now:         s.now(),
		people:      map[string]*directory.Person{},
	}, err
}

// since is when the oldest token that may be live was issued.
func (s *Survey) since() time.Time { return s.now.Add(-catalog.MaxTokenLifetime) }

// Find returns a grant, or nil unless it is live.
func (s *Survey) Find(ctx context.Context, id string) (*Live, error) {
	if !store.CanHold(id) {
		return nil, nil
	}
	db := s.step.db.Read(ctx)
	issued, err := receipt.IssuedUnder(db, s.tenant.Name, id, s.since(), s.now, maxTokensShown+1)
	if err != nil {
		return nil, err
	}
	live := &Live{ID: id, Tokens: []LiveToken{}, MoreTokens: len(issued) > maxTokensShown}
	issued = issued[:min(len(issued), maxTokensShown)]
	first, err := receipt.Get(db, s.tenant.Name, id)
	if err != nil && !errors.Is(err, receipt.ErrNotFound) {
		return nil, err
	}
	if err == nil && first.GrantID == id && first.Outcome == receipt.Allow {
		live.Subject = first.Subject
		live.Client = first.Client
		live.Via = policy.Via(first.GrantVia)
		live.Provider = first.Provider
		live.Server = first.Server
		live.Scopes = first.Scopes
		issued = append(issued, *first)
	}
	if err := errors.Join(s.addRecord(ctx, live), s.addTokens(ctx, live, issued)); err != nil || live.Expires.IsZero() {
		return nil, err
	}
	if person := s.people[live.Subject]; person != nil {
		live.Email = person.Email(s.catalog)
	}
	live.Began, _ = receipt.TimeOf(id)
	last, err := receipt.LastUseOf(db, s.tenant.Name, id)
	live.LastUsed = live.Began
	if last != nil {
		live.LastUsed = last.Time
	}
	return live, err
}

func (s *Survey) addRecord(ctx context.Context, live *Live) error {
	unexpired := s.step.db.Read(ctx).Where("expires_ms > ?", s.now.UnixMilli())
	record, err := store.Find[Record](unexpired.Where("tenant = ? AND id = ?", s.tenant.Name, live.ID))
	if err != nil || record == nil {
		return err
	}
	live.Subject = record.Person
	live.Client = record.Client
	live.Via = record.Via
	live.Provider = record.Provider
	live.Scopes = wire.Scopes(record.Scope)
	if server := s.catalog.ServerAt(record.Resource); server != nil {
		live.Server = server.Name
	} else if s.tenant.IsOneAddress(record.Resource) {
		live.Server = OneAddress
	}
	holds, err := s.holds(ctx, record.Person, record.grant(s.catalog.Settings()))
	if holds {
		live.Expires = time.UnixMilli(record.ExpiresMS).UTC()
	}
	return err
}

func (s *Survey) addTokens(ctx context.Context, live *Live, issued []receipt.Receipt) error {
	for _, r := range issued {
		if r.JTI == "" || !r.Expires.After(s.now) {
			continue
		}
		g := grantIn(&r)
		if holds, err := s.holds(ctx, r.Subject, g); err != nil {
			return err
		} else if !holds {
			continue
		}
		if ended, err := s.step.commits.AnySpent(ctx, s.tenant.Name, g.EndRecords()...); err != nil {
			return err
		} else if ended {
			continue
		}
		live.Tokens = append(live.Tokens, LiveToken{
			Receipt:  r.ID,
			Action:   r.Action,
			Client:   r.Client,
			Actors:   r.Actors,
			Server:   r.Server,
			Upstream: r.Upstream,
			Scopes:   r.Scopes,
			Expires:  r.Expires,
		})
		live.Expires = slices.MaxFunc([]time.Time{live.Expires, r.Expires}, time.Time.Compare)
	}
	return nil
}

// grantIn is FromClaims, for the token that a receipt issued.
func grantIn(r *receipt.Receipt) Grant {
	return Grant{
		ID:       r.GrantID,
		Via:      policy.Via(r.GrantVia),
		Provider: r.Provider,
		tokens:   append(slices.Clone(r.Parents), r.JTI),
		epoch:    r.Epoch,
		parties: policy.Parties{
			Client:       cmp.Or(r.Agent, r.Client),
			Registration: r.Registration,
			Actors:       r.Actors,
			Servers:      append(slices.Clone(r.Through), r.Server),
		},
	}
}

// holds looks at all but the replay records.
func (s *Survey) holds(ctx context.Context, subject string, g Grant) (_ bool, err error) {
	person, known := s.people[subject]
	if !known && g.Provider != "" {
		if person, err = s.step.directory.Current(ctx, s.tenant.Name, subject); err != nil {
			return false, err
		}
		s.people[subject] = person
	}
	return g.holds(s.catalog, s.suspensions, person), nil
}
