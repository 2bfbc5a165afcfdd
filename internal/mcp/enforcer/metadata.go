package enforcer

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/wire"
)

// Metadata returns the handler of the server's RFC 9728 document.
func (e *Enforcer) Metadata() http.Handler { return http.HandlerFunc(e.serveMetadata) }

// MetadataPath is where clients look for that document.
func (e *Enforcer) MetadataPath() string { return e.metadata.path }

// CardPath is where clients look for the server's card.
func (e *Enforcer) CardPath() string { return e.card.Path }

type resourceMetadata struct {
	path     string
	url      string
	document oauthex.ProtectedResourceMetadata
}

func newResourceMetadata(config *Config, resource *url.URL) *resourceMetadata {
	// RFC 9728 §3.1: the well-known name goes between the host and the path.
	path := "/.well-known/oauth-protected-resource" + resource.EscapedPath()
	location := originOf(resource) + path
	if resource.RawQuery != "" {
		location += "?" + resource.RawQuery
	}
	return &resourceMetadata{
		path: path,
		url:  location,
		document: oauthex.ProtectedResourceMetadata{
			// Clients compare these two as strings (RFC 9728 §3.3), so they keep their spelling.
			Resource:               config.Resource,
			AuthorizationServers:   []string{config.Issuer},
			ScopesSupported:        scopeSet(append(slices.Collect(maps.Values(config.ToolScopes)), config.Scopes)...),
			BearerMethodsSupported: []string{"header"},

			DPOPSigningAlgValuesSupported: dpop.Algorithms(),
			DPOPBoundAccessTokensRequired: config.RequireDPoP,
		},
	}
}

const (
	// Callers without a token cause these fetches, so they are few and short.
	scopesFreshFor, scopesUsableFor     = 30 * time.Second, 24 * time.Hour
	scopesFetchInterval, scopesPatience = 10 * time.Second, 2 * time.Second
)

// newScopeCache keeps the scopes that the server has in authz. It has none while authz does not know the server.
func newScopeCache(d *httpDecider, resource string, log *slog.Logger, now func() time.Time) *trust.Cache[[]string] {
	timing := trust.Timing{
		RefreshAfter:   scopesFreshFor,
		WaitAfter:      scopesFreshFor,
		NoWaitInOutage: true,
		MaxAge:         scopesUsableFor,
		FetchInterval:  scopesFetchInterval,
	}
	return trust.NewCache(timing, now, func(context.Context) ([]string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), scopesPatience)
		defer cancel()
		answer, err := post[wire.ServerScopes](
			ctx,
			d,
			wire.ScopesPath,
			"",
			Encode(wire.ScopesQuery{Resource: resource}),
		)
		if err = cmp.Or(err, checkScopes(answer.Scopes)); err != nil {
			log.Warn("guard cannot fetch the server's scopes, which clients are told to ask for", "error", err)
		}
		return answer.Scopes, err
	})
}

// allScopes are those that clients are told to ask for, since many cannot step up. They decide nothing.
func (e *Enforcer) allScopes(ctx context.Context) []string {
	configured := e.metadata.document.ScopesSupported
	if e.serverScopes == nil {
		return configured
	}
	known, _ := e.serverScopes.Get(ctx, func(scopes []string) bool { return len(scopes) > 0 }) // Else there are none.
	return scopeSet(configured, known)
}

// serveMetadata stands in for the SDK's handler, whose preflight answer does not let
// a client in a web page send Mcp-Protocol-Version.
func (e *Enforcer) serveMetadata(w http.ResponseWriter, r *http.Request) {
	const methods = "GET, HEAD, OPTIONS"
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		header.Set("Content-Type", "application/json")
		header.Set("Cache-Control", "max-age=300")
		document := e.metadata.document
		document.ScopesSupported = e.allScopes(r.Context())
		_ = json.NewEncoder(w).Encode(&document) // Fails only when the client has gone.
	case http.MethodOptions:
		header.Set("Access-Control-Allow-Methods", methods)
		header.Set("Access-Control-Allow-Headers", "*")
		w.WriteHeader(http.StatusNoContent)
	default:
		header.Set("Allow", methods)
		http.Error(w, "read this document with GET", http.StatusMethodNotAllowed)
	}
}
