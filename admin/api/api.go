// Package api is the JSON API for administrators. It holds no logic of its own: each route calls admin.Service.
//
// This is not a supported Go API.
package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/labstack/echo/v4"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	apiPath    = tenant.AdminPath + "/v1"
	maxAPIBody = 1 << 20
)

type api struct {
	service *admin.Service
	huma    huma.API
	log     *slog.Logger
}

// Mount adds the JSON API, at its path below a tenant.
func Mount(e *echo.Echo, service *admin.Service, log *slog.Logger) {
	a := &api{service: service, log: log}
	// The routes' schemas take megabytes, and many replicas only issue tokens.
	mux := sync.OnceValue(a.buildRoutes)
	dispatch := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { mux().ServeHTTP(w, r) })
	checked := a.plainURLsOnly(a.metered(dispatch))
	routes := echo.WrapHandler(a.authenticated(http.StripPrefix(apiPath, checked)))
	e.Any(apiPath, routes)
	e.Any(apiPath+"/*", routes)
	a.mountDescriptions(e, routes, func() ([]byte, error) {
		mux()
		return a.huma.OpenAPI().MarshalJSON()
	})
}

func (a *api) buildRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	config := huma.DefaultConfig("authz admin API", "1")
	config.OpenAPIPath = ""
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil
	// A misspelt filter must not pass for no filter.
	config.RejectUnknownQueryParameters = true
	config.Transformers = []huma.Transformer{asOurProblem}
	config.Components.Schemas = newSchemaRegistry()

	a.huma = humago.New(mux, config)
	a.addObjectRoutes()
	a.addManifestRoutes()
	a.addFleetRoutes()
	a.addReviewRoutes()
	a.addUpstreamRoutes()
	a.addWebhookRoutes()
	a.addSCIMRoutes()
	a.addHistoryRoutes()
	a.addInspectionRoutes()
	a.addInsightRoutes()
	a.addGovernanceRoutes()
	a.addProposalRoutes()
	a.addToolRoutes()
	a.addSuspensionRoutes()
	a.addGrantRoutes()
	a.addAuditLogRoutes()
	a.addReplayRoutes()
	mux.HandleFunc("/", a.noRoute)
	describeAPI(a.huma.OpenAPI())
	return mux
}

func (a *api) noRoute(w http.ResponseWriter, r *http.Request) {
	a.writeProblem(
		w,
		r,
		admin.Refuse(
			admin.NotFound,
			"The admin API has no such route and method. Percent-encode a name that has a slash.",
		),
	)
}

// plainURLsOnly refuses a URL that the router would take for another.
func (a *api) plainURLsOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// It would redirect to a path that lacks the tenant and the API's prefix.
		if escaped := r.URL.EscapedPath(); escaped != path.Clean(escaped) {
			a.noRoute(w, r)
			return
		}
		// It would drop the second of two dry_run in silence.
		for name, values := range r.URL.Query() {
			if len(values) > 1 {
				a.writeProblem(
					w,
					r,
					admin.BadInput("query."+wire.Conceal(name), "is given twice", "It takes one value."),
				)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

type callerKey struct{}

// authenticated stands before every route, so that none can be added without it.
func (a *api) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		t := tenant.From(ctx)
		w.Header().Set(echo.HeaderCacheControl, "no-store")
		credential, sent := grant.CredentialOf(r)
		if !sent {
			a.writeProblem(
				w,
				r,
				admin.Refuse(
					admin.Unauthenticated,
					"Send a Bearer token. Get one with client_credentials, for the resource %s.",
					t.AdminResource(),
				),
			)
			return
		}
		caller, err := a.service.Authenticate(r, t, credential)
		if err != nil {
			a.writeProblem(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, callerKey{}, caller)))
	})
}

// route registers a handler that is given its caller, and whose errors become problems.
// Its name is a method and a pattern, as in routeDocs.
func route[I, O any](a *api, name string, handle func(context.Context, admin.Caller, *I) (*O, error)) {
	method, pattern, _ := strings.Cut(name, " ")
	operation := huma.Operation{
		OperationID: operationID(method, pattern), Method: method, Path: pattern,
		MaxBodyBytes: cmp.Or(docFor(method, pattern).maxBody, maxAPIBody),
		// The manifest's reader checks bodies, and gives lines and hints.
		SkipValidateBody: true,
	}
	huma.Register(a.huma, operation, func(ctx context.Context, in *I) (*O, error) {
		caller, _ := ctx.Value(callerKey{}).(admin.Caller)
		out, err := handle(ctx, caller, in)
		if accepted, ok := errors.AsType[*acceptedError](err); ok {
			return nil, accepted.locatedFor(caller)
		}
		if err != nil {
			return nil, a.problemFor(ctx, err, method)
		}
		return out, nil
	})
	item := a.huma.OpenAPI().Paths[pattern]
	for _, registered := range []*huma.Operation{item.Get, item.Put, item.Post, item.Patch, item.Delete} {
		if registered != nil && registered.Method == method {
			describeOperation(a.huma.OpenAPI().Components.Schemas, registered, reflect.TypeFor[O]())
		}
	}
}

// get registers a route that only reads, and answers with a body alone.
func get[I, T any](a *api, pattern string, read func(context.Context, admin.Caller, *I) (T, error)) {
	route(a, "GET "+pattern, func(ctx context.Context, c admin.Caller, in *I) (*answer[T], error) {
		body, err := read(ctx, c, in)
		return &answer[T]{body}, err
	})
}

// answer is a response with a body alone.
type answer[T any] struct{ Body T }

// fileAnswer is a response that is sent as it is.
type fileAnswer struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

// recorded is a response that names its receipt.
type recorded[T any] struct {
	Receipt string `header:"Authz-Receipt"`
	Body    T
}

// Paging is the query of a list. It is exported for the router alone.
type Paging struct {
	Limit int `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// readBody tells only a caller with a role what is wrong with a body.
func readBody[T any](ctx context.Context, s *admin.Service, c admin.Caller, body []byte) (*T, error) {
	if _, err := s.Catalog(ctx, c); err != nil {
		return nil, err
	}
	return manifest.ReadInto[T](body)
}

// metered reads a body when there is room for it, and hands it on when there is room for all that is made of it.
func (a *api) metered(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			next.ServeHTTP(w, r)
			return
		}
		body, err := admission.ReadBody(r, manifest.MaxBytes)
		if err == nil {
			err = budget.Need(r.Context(), "manifest", manifest.Memory(body))
		} else if !errors.Is(err, budget.ErrBusy) {
			err = admin.BadInput("body", "was cut short", "Send it again.")
		}
		if err != nil {
			a.writeProblem(w, r, err)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}
