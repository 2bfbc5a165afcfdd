// Package registry serves the reading half of the MCP registry API, v0.1, for the servers that may be handed out.
//
// Clients read it without credentials. So it is off until an owner turns it on, an entry holds only a server's
// name, URL and time of change (entry.go), and no request makes authz contact a server.
package registry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/tenant"
)

// Path is the registry's base, below a tenant. Clients add the version themselves.
const Path = "/registry"

const (
	serversPath = Path + "/v0.1/servers"

	// An office may share one address, and VS Code asks about each installed server when it starts.
	addressBurst, addressRate = 300, 20
	tenantBurst, tenantRate   = 1000, 100
)

// Source knows which servers may be handed to clients.
type Source interface {
	KnownExports(ctx context.Context, t *tenant.Tenant, among []*catalog.Server) ([]*catalog.Server, error)
}

type registry struct {
	source              Source
	byAddress, byTenant *admission.Rates
	now                 func() time.Time
	log                 *slog.Logger
}

// refusal is an answer other than 200.
type refusal struct {
	status  int
	Message string `json:"error"`
}

func (r *refusal) Error() string { return r.Message }

var (
	errOff      = &refusal{http.StatusNotFound, "The registry is off. An owner can turn on settings.public_registry."}
	errNoServer = &refusal{http.StatusNotFound, "There is no such server or version."}
	errTooOften = &refusal{http.StatusTooManyRequests, "There are too many requests. Try again shortly."}
	errDown     = &refusal{http.StatusServiceUnavailable, "The registry cannot be read now. Try again shortly."}
)

// request is one that the registry has let in.
type request struct {
	echo.Context
	tenant  *tenant.Tenant
	catalog *catalog.Snapshot
}

// Mount adds the routes.
func Mount(e *echo.Echo, source Source, now func() time.Time, log *slog.Logger) {
	r := &registry{
		source:    source,
		byAddress: admission.NewRates(addressBurst, addressRate),
		byTenant:  admission.NewRates(tenantBurst, tenantRate),
		now:       now,
		log:       log,
	}
	for path, answer := range map[string]func(request) error{
		serversPath:                              r.listServers,
		serversPath + "/:name/versions":          r.listVersions,
		serversPath + "/:name/versions/:version": r.getVersion,
	} {
		e.Match([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, path, r.handler(answer))
	}
}

func (r *registry) handler(answer func(request) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set(echo.HeaderAccessControlAllowOrigin, "*")
		header.Set(echo.HeaderAccessControlAllowMethods, "GET, OPTIONS")
		header.Set(echo.HeaderAccessControlAllowHeaders, "Authorization, Content-Type")
		header.Set(echo.HeaderCacheControl, "no-store") // A suspended server must be gone at once.
		if c.Request().Method == http.MethodOptions {
			return c.NoContent(http.StatusNoContent)
		}
		admitted, err := r.admit(c)
		if err == nil {
			err = answer(admitted)
		}
		if err == nil || c.Response().Committed {
			return err
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			r.log.ErrorContext(c.Request().Context(), "registry could not be read", "error", err)
			refused = errDown
		}
		if refused == errDown || refused == errTooOften {
			header.Set(echo.HeaderRetryAfter, "5")
		}
		return c.JSON(refused.status, refused)
	}
}

func (r *registry) admit(c echo.Context) (request, error) {
	ctx := c.Request().Context()
	t := tenant.From(ctx)
	if !r.byAddress.Allow(admission.Address(ctx), r.now()) || !r.byTenant.Allow(t.Name, r.now()) {
		return request{}, errTooOften
	}
	current, err := t.Catalog.Current(ctx)
	if err != nil {
		return request{}, err
	}
	if !*current.Settings().PublicRegistry {
		return request{}, errOff
	}
	return request{Context: c, tenant: t, catalog: current}, nil
}

func (r *registry) listServers(in request) error {
	asked, err := parseQuery(in.QueryParams())
	if err != nil {
		return err
	}
	entries, err := r.entries(in, asked.wantsName)
	if err != nil {
		return err
	}
	return in.JSON(http.StatusOK, asked.pageOf(entries))
}

func (r *registry) listVersions(in request) error {
	found, err := r.named(in)
	if err != nil {
		return err
	}
	return in.JSON(http.StatusOK, page{Servers: []entry{found}, Metadata: pageMetadata{Count: 1}})
}

func (r *registry) getVersion(in request) error {
	found, err := r.named(in)
	if err != nil {
		return err
	}
	if !isOurVersion(in.Param("version")) {
		return errNoServer
	}
	return in.JSON(http.StatusOK, found)
}

// named gives one answer for a server that is withheld and one that does not exist.
func (r *registry) named(in request) (entry, error) {
	wanted, _ := url.PathUnescape(in.Param("name")) // No server has the empty name.
	entries, err := r.entries(in, func(name string) bool { return name == wanted })
	if err != nil {
		return entry{}, err
	}
	if len(entries) == 0 {
		return entry{}, errNoServer
	}
	return entries[0], nil
}

// entries lists those whose names are wanted, in the order of their names.
func (r *registry) entries(in request, wants func(name string) bool) ([]entry, error) {
	namespace := namespaceOf(in.tenant.URL)
	servers, err := r.serverEntries(in, namespace, wants)
	if err != nil || !wants(oneAddressEntry(namespace, in.tenant, time.Time{}).Server.Name) {
		return servers, err
	}
	// It is no object of the catalog, so it takes the time of the settings that publish it.
	changed, err := in.tenant.Catalog.LastChanged(in.Request().Context(), in.catalog, catalog.TenantSettings)
	return append([]entry{oneAddressEntry(namespace, in.tenant, changed[""])}, servers...), err
}

func (r *registry) serverEntries(in request, namespace string, wants func(name string) bool) ([]entry, error) {
	ctx := in.Request().Context()
	var among []*catalog.Server
	for _, server := range catalog.All[*catalog.Server](in.catalog) {
		if wants(namespace + "/" + server.Name) {
			among = append(among, server)
		}
	}
	if len(among) == 0 {
		return nil, nil
	}
	servers, err := r.source.KnownExports(ctx, in.tenant, among)
	if err != nil {
		return nil, err
	}
	changed, err := in.tenant.Catalog.LastChanged(ctx, in.catalog, catalog.Servers)
	entries := make([]entry, len(servers))
	for i, server := range servers {
		entries[i] = serverEntry(namespace, server, changed[server.Name])
	}
	return entries, err
}
