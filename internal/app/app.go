// Package app wires the parts into a server.
package app

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/webhook"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/grant/commit"
	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/mcp/hub"
	"github.com/authz/authz/internal/mcp/served"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/platform/serving"
	"github.com/authz/authz/internal/platform/telemetry"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/upstream/tokenstore"
)

// inFlightBytes is what large requests may hold together, beside the one that overdraws.
const inFlightBytes = 96 << 20

// Config is what a server starts from.
type Config struct {
	Storage
	Issuer    string
	Manifests []*manifest.Document
	// TrustedProxies are believed about who sent a request.
	TrustedProxies []netip.Prefix
	// Outbound shapes outbound requests. The issuer decides whether they may go to loopback.
	Outbound fetch.Options
	Log      *slog.Logger
	// Monitor may be nil.
	Monitor *telemetry.Monitor
	// Stopping, if not nil, is closed when the drain begins.
	Stopping <-chan struct{}
	// Now is the clock, or nil for the system's.
	Now func() time.Time
}

// App is a server that is ready to answer.
type App struct {
	// Issuer is the one spelling of Config.Issuer.
	Issuer string
	// Created names the tenants that this start created.
	Created []string

	db       *store.DB
	commits  *commit.Writer
	memory   *budget.Budget
	fetchers fetchers
	proxies  []netip.Prefix
	tokens   *tokenstore.TokenStore
	tenants  *tenant.Registry
	webhooks *webhook.Courier
	admin    *admin.Service
	calls    *toolcall.Service
	overdue  *toolcall.Overdue
	served   *served.Servers
	hub      *hub.Hub
	// endStreams ends the streams of served servers, which would never let a drain finish.
	endStreams context.CancelFunc
	handler    http.Handler
	sweepers   []sweeper
	log        *slog.Logger
	monitor    *telemetry.Monitor
	now        func() time.Time
}

// Open opens the database, migrates it and applies the manifests.
func Open(ctx context.Context, config Config) (*App, error) {
	root, err := tenant.ParseRoot(config.Issuer)
	if err != nil {
		return nil, err
	}
	root.Dirs = config.Outbound.Dirs
	config.OnMigrationWait = sync.OnceFunc(func() {
		config.Log.WarnContext(ctx, "the migration waits for a table that is in use, as by a backup")
	})
	db, master, err := config.open(ctx, createIfNew)
	if err != nil {
		return nil, err
	}
	outbound := config.Outbound
	outbound.AllowLoopback = root.OnLoopback()
	a := &App{
		Issuer:   root.String(),
		db:       db,
		commits:  commit.Start(db),
		tenants:  tenant.NewRegistry(db, master, root),
		fetchers: newFetchers(outbound, config.Monitor),
		proxies:  config.TrustedProxies,
		memory:   budget.New(inFlightBytes),
		log:      config.Log,
		monitor:  config.Monitor,
		now:      config.Now,
	}
	if a.now == nil {
		a.now = time.Now
	}
	a.tokens = tokenstore.New(db, a.now)
	a.webhooks = &webhook.Courier{DB: db, Tenants: a.tenants, Fetcher: a.fetchers.webhooks, Now: a.now, Log: a.log}
	a.monitor.WatchCommits(a.commits)
	a.monitor.WatchDatabase(db.Pools(), a.backlog)
	streams, endStreams := context.WithCancel(context.WithoutCancel(ctx))
	a.endStreams = endStreams
	a.handler = serving.Draining(config.Stopping, a.monitor.Handler(a.route(streams, root, a.wire())))
	a.monitor.WatchOutcomes(a.served.Unreported)
	if a.Created, err = a.admin.Start(ctx, a.tenants, config.Manifests); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	db.RequireDeadlines()
	return a, nil
}

// Link returns a one-time link that signs in to a tenant's console.
func (a *App) Link(ctx context.Context, name string) (string, error) {
	t, err := a.tenants.Get(ctx, name)
	if err != nil {
		return "", err
	}
	return a.admin.NewLink(ctx, t)
}

// Authority returns authz for an enforcer in this process, which asks as one of a tenant's clients.
func (a *App) Authority(ctx context.Context, tenantName, clientID string) (enforcer.Authority, error) {
	t, err := a.tenants.Get(ctx, tenantName)
	if err != nil {
		return nil, err
	}
	return a.served.Authority(t, clientID), nil
}

// Flush records how the calls of served servers have ended. That happens by itself within a second.
func (a *App) Flush(ctx context.Context) error { return a.served.Flush(ctx) }

// Close releases the database. Call it after Serve has returned.
func (a *App) Close() error {
	a.endStreams()
	a.tokens.Close()
	a.commits.Close()
	a.fetchers.close()
	return a.db.Close()
}

// ServedRequests is how many requests have come for served servers.
func (a *App) ServedRequests() int64 { return a.served.Requests() }
