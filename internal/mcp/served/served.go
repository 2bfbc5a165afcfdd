// Package served answers for the servers that have a backend, at <issuer>/mcp/NAME.
//
// Each has an enforcer, made at its first request, which reaches authz by calls (authority.go). No route is kept:
// each decision names its backend, and the commit finds that decision current. So a change of the catalog holds
// for the next message on every replica, and ends no session.
package served

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/card"
	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/cache"
	"github.com/authz/authz/internal/platform/serving"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/oauth"
)

const (
	// maxOpen is how many requests and streams may be under way. One server may have half of them.
	maxOpen = 20_000

	// Sandbox keeps a browser from running anything of a backend's on the console's origin.
	Sandbox = "sandbox; default-src 'none'; frame-ancestors 'none'"
)

// Parts are what Servers are made from.
type Parts struct {
	Calls *toolcall.Service
	// Issuer makes exchanges, by the grant type Exchange.
	Issuer   *oauth.Issuer
	Exchange oauth.GrantType
	Network  enforcer.Network
	Memory   *budget.Budget
	Now      func() time.Time
	Log      *slog.Logger
}

// Servers are those of every tenant.
type Servers struct {
	parts   Parts
	streams serving.Streams
	open    atomic.Int64
	// requests counts all that have come.
	requests atomic.Int64

	lookupsMu sync.Mutex
	lookups   map[*tenant.Tenant]*lookups

	mu     sync.RWMutex
	fronts map[frontKey]*front
}

type frontKey struct {
	tenant *tenant.Tenant
	server string
}

// A front is one server's enforcer, with what that tells clients.
type front struct {
	enforcer    *enforcer.Enforcer
	handler     http.Handler
	scopes      []string
	requireDPoP bool
	// open is shared with the fronts that this one has replaced.
	open *atomic.Int64
}

// New serves nothing yet.
func New(parts Parts) *Servers {
	return &Servers{parts: parts, lookups: map[*tenant.Tenant]*lookups{}, fronts: map[frontKey]*front{}}
}

// Serve answers a request to a server's URL, or for its metadata or its card. Streams end with stopping.
func (s *Servers) Serve(
	stopping context.Context,
	t *tenant.Tenant,
	name string,
	w http.ResponseWriter,
	r *http.Request,
) {
	w.Header().Set("Content-Security-Policy", Sandbox)
	defer s.open.Add(-1)
	if s.open.Add(1) > maxOpen {
		busy(w, "Too many requests and streams are under way. Try again.")
		return
	}
	server, err := s.find(t, name, r)
	var f *front
	if err == nil && server.IsServed() {
		f, err = s.frontOf(t, server)
	}
	if err != nil {
		if r.Context().Err() == nil && !errors.Is(err, cache.ErrBusy) {
			s.parts.Log.ErrorContext(r.Context(), "a served server could not be looked up", "error", err)
		}
		busy(w, "The server could not be looked up. Try again.")
		return
	} else if f == nil {
		http.Error(w, "No server is served at this address.", http.StatusNotFound)
		return
	}
	s.requests.Add(1)
	defer f.open.Add(-1)
	if f.open.Add(1) > maxOpen/2 {
		busy(w, "Server "+server.Name+" has too many requests and streams under way. Try again.")
		return
	}
	s.streams.Serve(stopping, f.handler, w, r)
}

// Pass gives a server's enforcer a request that the one address has admitted.
func (s *Servers) Pass(t *tenant.Tenant, server *catalog.Server, w http.ResponseWriter, r *http.Request) error {
	f, err := s.frontOf(t, server)
	if err != nil {
		return err
	}
	s.requests.Add(1)
	defer f.open.Add(-1)
	if f.open.Add(1) > maxOpen/2 {
		return errFull
	}
	f.handler.ServeHTTP(w, r)
	return nil
}

var errFull = errors.New("the server has too many requests and streams under way")

func busy(w http.ResponseWriter, text string) {
	w.Header().Set("Retry-After", "2")
	http.Error(w, text, http.StatusServiceUnavailable)
}

// find takes the cached catalog's word only for a request that goes on to a decision, which checks it.
func (s *Servers) find(t *tenant.Tenant, name string, r *http.Request) (*catalog.Server, error) {
	server := t.Catalog.Cached().Server(name)
	scheme, _, hasToken := strings.Cut(r.Header.Get("Authorization"), " ")
	isMetadata := strings.HasPrefix(r.URL.Path, MetadataPath) || strings.HasSuffix(r.URL.Path, card.Suffix)
	if server.IsServed() && hasToken && !isMetadata && (!server.RequireDPoP || strings.EqualFold(scheme, dpop.Header)) {
		return server, nil
	}
	current, err := lookUp(r.Context(), s.lookupsOf(t).catalog)
	if err != nil {
		return nil, err
	}
	return current.Server(name), nil
}

// MetadataPath comes before the path of a server's URL, in the address of its metadata (RFC 9728 §3.1).
const MetadataPath = "/.well-known/oauth-protected-resource"

func (s *Servers) frontOf(t *tenant.Tenant, server *catalog.Server) (*front, error) {
	key := frontKey{t, server.Name}
	s.mu.RLock()
	f := s.fronts[key]
	s.mu.RUnlock()
	if f != nil && f.requireDPoP == server.RequireDPoP && slices.Equal(f.scopes, server.Scopes) {
		return f, nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if f = s.fronts[key]; f == nil {
		config := enforcer.Config{Issuer: t.URL, Resource: server.URL, Logger: s.parts.Log.With("tenant", t.Name)}
		first, err := enforcer.NewLocal(config, s.Authority(t, server.Asker()), s.parts.Now)
		if err != nil {
			return nil, err
		}
		f = &front{enforcer: first, open: new(atomic.Int64)}
	}
	next := &front{
		enforcer:    f.enforcer.Advertising(server.Scopes, server.RequireDPoP),
		scopes:      server.Scopes,
		requireDPoP: server.RequireDPoP,
		open:        f.open,
	}
	next.handler = next.enforcer.Served(s.parts.Network)
	s.fronts[key] = next
	return next, nil
}

// Sweep drops the enforcers of servers that are gone, once they have nothing left to do.
func (s *Servers) Sweep(context.Context, time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.fronts, func(key frontKey, f *front) bool {
		isServed := key.tenant.Catalog.Cached().Server(key.server).IsServed()
		return !isServed && f.open.Load() == 0 && f.enforcer.Unreported() == 0
	})
	return nil
}

func (s *Servers) all() []*front {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.fronts))
}

// Requests is how many have come for servers that are served.
func (s *Servers) Requests() int64 { return s.requests.Load() }

// Unreported is how many calls' outcomes a crash would lose.
func (s *Servers) Unreported() (outcomes int) {
	for _, f := range s.all() {
		outcomes += f.enforcer.Unreported()
	}
	return outcomes
}

// Flush records the outcomes that wait.
func (s *Servers) Flush(ctx context.Context) (err error) {
	for _, f := range s.all() {
		err = errors.Join(err, f.enforcer.Flush(ctx))
	}
	return err
}

// Drain is Flush once every request has ended.
func (s *Servers) Drain(ctx context.Context) error {
	s.streams.Wait()
	return s.Flush(ctx)
}
