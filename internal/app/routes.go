package app

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/card"
	"github.com/authz/authz/internal/mcp/served"
	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/platform/serving"
	"github.com/authz/authz/internal/platform/telemetry"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/metadata"
)

const requestTimeout = 25 * time.Second

var requestLimits = admission.Limits{Working: 512, Uploads: 1024, UploadBytes: 64 << 20}

// route answers the health checks however busy the server is, and any other request if there is room.
// Served servers have room and deadlines of their own, and their streams end with streams.
func (a *App) route(streams context.Context, root tenant.Root, tenantRoutes http.Handler) http.Handler {
	gate := admission.New(requestLimits, a.toTenant(root, a.metered(tenantRoutes)))
	health := &health{db: a.db, log: a.log}
	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
		if r.URL.Path == "/healthz" || r.URL.Path == "/readyz" {
			health.ServeHTTP(w, r)
			return
		}
		if name, server, ok := servedAt(root.Path(), r.URL.EscapedPath()); ok {
			a.toServed(streams, name, server, w, r)
			return
		}
		gate.ServeHTTP(w, r)
	})
	return serving.StrictTransport(root.String(), routes)
}

func (a *App) toTenant(root tenant.Root, tenantRoutes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := admission.WithAddress(r.Context(), r, a.proxies)
		ctx, cancel := context.WithTimeout(receipt.WithTrace(ctx, r.Header), requestTimeout)
		defer cancel()

		name, below := splitPath(root.Path(), r.URL.EscapedPath())
		t := a.tenantFor(ctx, name, w, r)
		if t == nil {
			return
		}
		r = r.WithContext(tenant.NewContext(ctx, t))
		r.URL = &url.URL{RawPath: below, RawQuery: r.URL.RawQuery}
		r.URL.Path, _ = url.PathUnescape(below) // It is part of a path that was parsed.
		tenantRoutes.ServeHTTP(w, r)
	})
}

// tenantFor answers the request itself if it returns nil.
func (a *App) tenantFor(ctx context.Context, name string, w http.ResponseWriter, r *http.Request) *tenant.Tenant {
	t, err := a.tenants.Get(ctx, name)
	if errors.Is(err, tenant.ErrUnknown) {
		http.NotFound(w, r)
	} else if err != nil {
		a.log.ErrorContext(ctx, "tenant could not be loaded", "error", err)
		unavailable(w)
	}
	return t
}

// servedAt finds the tenant and the server in the path of a served server, of its metadata or of its card.
// The one address has no server.
func servedAt(rootPath, path string) (name, server string, ok bool) {
	resource, isMetadata := cutSegments(path, served.MetadataPath)
	if !isMetadata {
		resource = path
	}
	name, below := splitPath(rootPath, resource)
	if below == tenant.OnePath {
		return name, "", true
	}
	server, ok = strings.CutPrefix(below, catalog.ServedPath)
	if carded, isCard := strings.CutSuffix(server, card.Suffix); isCard && !isMetadata {
		return name, carded, ok
	}
	server = strings.TrimSuffix(server, "/") // Some clients add one.
	return name, server, ok
}

func (a *App) toServed(streams context.Context, name, server string, w http.ResponseWriter, r *http.Request) {
	t := a.tenantFor(r.Context(), name, w, r)
	switch {
	case t == nil:
	case server == "":
		telemetry.ObserverFrom(r.Context()).Routed(tenant.OnePath)
		a.hub.Serve(streams, t, w, r)
	default:
		telemetry.ObserverFrom(r.Context()).Routed(catalog.ServedPath + ":name")
		a.served.Serve(streams, t, server, w, r)
	}
}

// splitPath returns the tenant that a path names, or "", and the path below it. A
// well-known name before an issuer's path (RFC 8414 §3.1) is moved behind it.
func splitPath(rootPath, path string) (name, below string) {
	for _, wellKnown := range append(metadata.WellKnownPaths(), metadata.DecisionPointPath) {
		if issuerPath, ok := cutSegments(path, wellKnown); ok {
			path = strings.TrimSuffix(issuerPath, "/") + wellKnown
			break
		}
	}
	below, ok := cutSegments(path, rootPath)
	if !ok {
		return "", ""
	}
	named, ok := strings.CutPrefix(below, tenant.NamedPrefix)
	if !ok {
		return tenant.Default, "/" + strings.TrimPrefix(below, "/")
	}
	// The default tenant has one issuer string, and it is the root.
	if name, below, _ = strings.Cut(named, "/"); name == tenant.Default {
		return "", ""
	}
	return name, "/" + below
}

func cutSegments(path, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, prefix)
	return rest, ok && (rest == "" || rest[0] == '/')
}

func unavailable(w http.ResponseWriter) {
	w.Header().Set(echo.HeaderRetryAfter, "5")
	http.Error(w, "The database is not available.", http.StatusServiceUnavailable)
}
