// Package gateway serves MCP servers that have no authorization code, each behind an enforcer of its own.
// Its routes can be replaced while it runs (reload.go).
package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/authz/authz/internal/mcp/card"
	"github.com/authz/authz/internal/platform/serving"
	"github.com/authz/authz/internal/platform/telemetry"
	"github.com/authz/authz/internal/wire"
)

const (
	healthPath = "/healthz"
	readyPath  = "/readyz"
)

// A Gateway routes each request to its server's enforcer.
type Gateway struct {
	log      *slog.Logger
	wasReady atomic.Bool

	mu     sync.RWMutex
	routes table
	// latest has the front of each route, and of each removed one that may still have work to do.
	latest map[routeKey]*front

	// Monitor and Stopping may be set before Serve. Stopping is closed when the drain begins.
	Monitor  *telemetry.Monitor
	Stopping <-chan struct{}
}

// A table is not changed once it is in use.
type table struct {
	fronts []*front
	// byPath has each server under its resource's path and its metadata's.
	byPath map[string][]*front
}

// New checks the routes. It does no network I/O, so a gateway can start before its issuer.
func New(routes []Route, log *slog.Logger) (*Gateway, error) {
	g := &Gateway{log: log, latest: map[routeKey]*front{}}
	if _, err := g.Update(routes); err != nil {
		return nil, err
	}
	return g, nil
}

func (t *table) add(route Route, log *slog.Logger) error {
	f, err := route.newFront(log)
	if err != nil {
		return err
	}
	sharesHost := func(other *front) bool { return other.isAt(f.resource.Host) || f.isAt(other.resource.Host) }
	for _, path := range []string{cmp.Or(f.resource.EscapedPath(), "/"), f.enforcer.MetadataPath()} {
		if path == healthPath || path == readyPath {
			return fmt.Errorf("%s is the gateway's own; give the resource another path", path)
		}
		if slices.ContainsFunc(t.byPath[path], sharesHost) {
			return fmt.Errorf("an earlier route has the host and the path of %s", f.resource)
		}
		t.byPath[path] = append(t.byPath[path], f)
	}
	t.fronts = append(t.fronts, f)
	return nil
}

// at returns the fronts at a path, and that path as a route has it. A route's own path comes before
// another's card, and before a path that differs by its final slash.
func (t *table) at(path string) (fronts []*front, known string) {
	spellings := []string{path, wire.OtherSlash(path)}
	if resource, isCard := strings.CutSuffix(path, card.Suffix); isCard {
		spellings = append(spellings, resource, resource+"/")
	}
	for _, known := range spellings {
		if fronts := t.byPath[known]; fronts != nil {
			return fronts, known
		}
	}
	return nil, ""
}

func (g *Gateway) table() table {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.routes
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.EscapedPath()
	switch f, known := g.enter(r.Host, path); {
	case f != nil:
		defer f.open.Add(-1)
		telemetry.ObserverFrom(r.Context()).Routed(known)
		serving.ServeUntil(f.streams.ended, f.handler, w, r)
	case path != healthPath && path != readyPath || r.Method != http.MethodGet && r.Method != http.MethodHead:
		http.NotFound(w, r)
	case path == readyPath && !g.isReady(r.Context()):
		http.Error(w, "the issuer has not been reached yet", http.StatusServiceUnavailable)
	default:
		_, _ = fmt.Fprintln(w, "ok") // Fails only when the client has gone.
	}
}

// isReady stays true, or a new route whose issuer is down would take every replica out of service.
func (g *Gateway) isReady(ctx context.Context) bool {
	isWaiting := func(f *front) bool { return !f.enforcer.Ready(ctx) }
	if !g.wasReady.Load() && !slices.ContainsFunc(g.table().fronts, isWaiting) {
		g.wasReady.Store(true)
	}
	return g.wasReady.Load()
}

// enter finds a request's front, and counts the request under the lock, so that no Update finds that front idle.
// It looks at the host only where it must, since a proxy in front may rewrite it.
func (g *Gateway) enter(host, path string) (_ *front, known string) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	fronts, known := g.routes.at(path)
	for _, f := range fronts {
		if len(fronts) == 1 || f.isAt(host) {
			f.open.Add(1)
			return f, known
		}
	}
	return nil, ""
}
