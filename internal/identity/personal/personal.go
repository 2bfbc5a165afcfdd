// Package personal is what a person can see and do about their own access.
package personal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
)

// Service serves the people of every tenant.
type Service struct {
	db           *store.DB
	step         *grant.Step
	now          func() time.Time
	endApprovals EndApprovals
}

// EndApprovals ends what a person's client has waiting for approval, or has had approved.
type EndApprovals func(tx *gorm.DB, tenant, person, client string) error

// New wires the service.
func New(db *store.DB, step *grant.Step, endApprovals EndApprovals, now func() time.Time) *Service {
	return &Service{db: db, step: step, now: now, endApprovals: endApprovals}
}

// Receipt returns a receipt whose subject is the person, or nil.
func (s *Service) Receipt(
	ctx context.Context,
	t *tenant.Tenant,
	session *signin.Session,
	id string,
) (*receipt.Receipt, error) {
	if id == "" {
		return nil, nil
	}
	recorded, err := receipt.Get(s.db.Read(ctx), t.Name, id)
	if errors.Is(err, receipt.ErrNotFound) || err == nil && recorded.Subject != session.Person.ID {
		return nil, nil
	}
	return recorded, err
}

// Expiring lists the servers that a person owns, and whose approval ends soon or has ended.
func (s *Service) Expiring(current *catalog.Snapshot, session *signin.Session) []*catalog.Server {
	subject, notice := session.Person.Subject(current, s.now()), s.now().Add(catalog.ExpiryNotice)
	return slices.DeleteFunc(catalog.All[*catalog.Server](current), func(server *catalog.Server) bool {
		return !server.IsApproved() || server.IsApprovedAt(notice) || !policy.Owns(current, subject, server)
	})
}

// Server is one that the policy lets a person use.
type Server struct {
	*catalog.Server
	Reach policy.Way
}

// Servers lists a person's servers, by name.
func (s *Service) Servers(current *catalog.Snapshot, listed catalog.Registrations, session *signin.Session) []Server {
	survey := s.survey(current, session)
	survey.Registrations = listed
	var servers []Server
	for _, server := range survey.Candidates() {
		if reach := survey.ThroughApps(server); len(reach.Scopes) > 0 {
			servers = append(servers, Server{Server: server, Reach: reach})
		}
	}
	return servers
}

func (s *Service) survey(current *catalog.Snapshot, session *signin.Session) policy.Survey {
	now := s.now()
	asked := policy.Question{Subject: session.Person.Subject(current, now), Suspensions: session.Suspensions, Now: now}
	return policy.Survey{Catalog: current, Question: asked}
}

// Client is one that holds grants from a person.
type Client struct {
	ID, Name string
	Listed   bool
	// Servers are those that it has been given, unless it signed in at /idp or the one address, and has All.
	Servers         []string
	All             bool
	RedirectHosts   []string
	Since, LastUsed time.Time
	// OnDevice says that some grant began with a device code, and so has no redirect.
	OnDevice bool
}

// Clients lists a person's signed-in clients, the latest used first.
func (s *Service) Clients(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
	session *signin.Session,
) ([]*Client, error) {
	records, err := s.step.RecordsOf(ctx, t, session.Person.ID, "")
	var clients []*Client
	byID := map[string]*Client{}
	for _, record := range records {
		if record.Generation == 0 { // Its code has not been redeemed.
			continue
		}
		client := byID[record.Client]
		if client == nil {
			client = &Client{
				ID:       record.Client,
				Name:     cmp.Or(record.ClientName, record.Client),
				Listed:   current.Listing(record.Client) != nil,
				Since:    time.UnixMilli(record.CreatedMS),
				LastUsed: time.UnixMilli(record.UsedMS),
			}
			if entry := current.Client(record.Client); entry.IsApp() {
				client.Name = cmp.Or(entry.Name, entry.RegistersAs.Text())
			}
			byID[record.Client], clients = client, append(clients, client)
		}
		client.add(current, &record)
		client.All = client.All || t.IsOneAddress(record.Resource)
	}
	return clients, err
}

func (c *Client) add(current *catalog.Snapshot, record *grant.Record) {
	if created := time.UnixMilli(record.CreatedMS); created.Before(c.Since) {
		c.Since = created
	}
	c.All = c.All || record.Via.IsAtIDP()
	c.OnDevice = c.OnDevice || record.Via.IsForDevice()
	if server := current.ServerAt(record.Resource); server != nil {
		c.Servers = insert(c.Servers, server.Name)
	}
	if uri, err := redirect.Parse(record.RedirectURI); err == nil {
		c.RedirectHosts = insert(c.RedirectHosts, uri.Host())
	}
}

func insert(sorted []string, value string) []string {
	if at, found := slices.BinarySearch(sorted, value); !found {
		return slices.Insert(sorted, at, value)
	}
	return sorted
}

// EndClient ends every grant that a client holds from a person, and reports whether it held any.
func (s *Service) EndClient(
	ctx context.Context,
	t *tenant.Tenant,
	session *signin.Session,
	client string,
) (ended bool, err error) {
	for more := client != "" && store.CanHold(client); more && err == nil; {
		var records []grant.Record
		_, err = s.step.Record(ctx, t, receipt.GrantEnd, func(ctx context.Context, op *grant.Operation) (err error) {
			// They are read in the attempt, so that the loser of a double click finds none left.
			if records, err = s.step.RecordsOf(ctx, t, session.Person.ID, client); err != nil || len(records) == 0 {
				op.SkipReceipt()
				return err
			}
			op.Receipt().Client = client
			op.End(grant.IDsOf(records)...)
			op.Write(func(tx *gorm.DB) error { return s.endApprovals(tx, t.Name, session.Person.ID, client) })
			signin.Forget(op, session.Person.ID, client)
			op.Accept()
			_, err = op.LoadSubject(ctx, session.Person.ID)
			return err
		})
		ended, more = ended || len(records) > 0, len(records) == grant.MaxListed
	}
	return ended, err
}
