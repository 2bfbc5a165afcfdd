package app

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/admin/api"
	"github.com/authz/authz/ema"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/identity/personal"
	"github.com/authz/authz/internal/identity/scim"
	"github.com/authz/authz/internal/identity/signals"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/mcp/hub"
	"github.com/authz/authz/internal/mcp/inspect"
	mcpregistry "github.com/authz/authz/internal/mcp/registry"
	"github.com/authz/authz/internal/mcp/served"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/upstream"
	"github.com/authz/authz/metadata"
	"github.com/authz/authz/metadata/clients"
	"github.com/authz/authz/oauth"
	"github.com/authz/authz/web"
	"github.com/authz/authz/workload"
)

// wire returns what every tenant serves, by the path below it.
func (a *App) wire() http.Handler {
	people := directory.New(a.db)
	step := grant.NewStep(a.db, a.commits, people, a.now)
	verifier := trust.NewVerifier(a.fetchers.keys, a.now, a.log)
	signIn := signin.New(signin.Parts{
		DB:       a.db,
		Step:     step,
		People:   people,
		Fetcher:  a.fetchers.signIn,
		Verifier: verifier,
		Now:      a.now,
		Log:      a.log,
	})
	registry := clients.New(a.db, step, a.fetchers.clientDocuments, a.now, a.log)
	upstreams := upstream.New(upstream.Parts{
		DB:         a.db,
		Step:       step,
		Tokens:     a.tokens,
		Configured: a.fetchers.upstreams,
		Discovered: a.fetchers.discoveredUpstreams,
		Now:        a.now,
		Log:        a.log,
	})
	workloads := workload.New(verifier)
	inspector := inspect.New(
		inspect.Fetchers{Configured: a.fetchers.inspected, Discovered: a.fetchers.inspectedMetadata},
		a.fetchers.backends,
		a.now,
	)
	calls := toolcall.New(a.db, step, people, a.now)
	a.calls = calls
	a.overdue = calls.NewOverdue()
	a.admin = admin.NewService(admin.Parts{
		Step:      step,
		Inspector: inspector,
		Calls:     calls,
		Handler:   http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.handler.ServeHTTP(w, r) }),
		DB:        a.db,
		Commits:   a.commits,
		Now:       a.now,
		People:    people,
		Workloads: workloads,
		Upstreams: upstreams,
		SignIn:    signIn,
		Webhooks:  a.webhooks,
	})
	calls.FindProtocol = a.admin.InspectedProtocol

	parts := oauth.Parts{
		Step: step, SignIn: signIn, Clients: registry, Workloads: workloads, Log: a.log,
		Verifier: verifier, UntrustedVerifier: trust.NewVerifier(a.fetchers.clientKeys, a.now, a.log),
	}
	server := oauth.NewIssuer(
		tenant.AuthorizationServer,
		parts,
		oauth.ClientCredentials(),
		workloads.Grant(),
		ema.Redeem(verifier),
		ema.RedeemBound(verifier),
		workloads.Take(),
		workload.Delegate(),
		upstreams.Exchange(),
	)
	a.served = served.New(served.Parts{
		Calls:    calls,
		Issuer:   server,
		Exchange: upstreams.Exchange(),
		Network:  a.fetchers.backends,
		Memory:   a.memory,
		Now:      a.now,
		Log:      a.log,
	})
	a.hub = hub.New(hub.Parts{
		DB:      a.db,
		Calls:   calls,
		Served:  a.served,
		Network: a.fetchers.backends,
		Now:     a.now,
		Log:     a.log,
	})
	a.sweepers = []sweeper{a.tokens, a.webhooks, a.commits, a.admin, step, signIn, registry, calls, a.served, a.hub}
	issuers := []*oauth.Issuer{server, oauth.NewIssuer(tenant.IdentityProvider, parts, ema.Issue(verifier))}
	e := echo.New()
	for _, issuer := range issuers {
		issuer.Mount(e)
		metadata.Mount(e, issuer, a.now)
	}
	registry.Mount(e)
	workload.Mount(e, server, a.log)
	calls.Mount(e, server, a.memory, a.log)
	scim.New(a.db, a.commits, upstreams, a.now, a.log).Mount(e)
	signals.New(step, people, verifier, a.log).Mount(e)
	api.Mount(e, a.admin, a.log)
	mcpregistry.Mount(e, a.admin, a.now, a.log)
	web.Mount(e, &web.Site{
		Admin:     a.admin,
		SSO:       signIn,
		Access:    personal.New(a.db, step, toolcall.EndApprovals, a.now),
		Upstreams: upstreams,
		Calls:     calls,
		Log:       a.log,
	}, issuers)
	a.nameRoutes(e)
	return e
}
