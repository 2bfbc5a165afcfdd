// Package hub serves the one address, <issuer>/mcp: one MCP server that stands for all that a caller may use.
//
// It decides nothing about a server. An enforcer admits each message (visit.go). The hub answers handshakes
// (session.go) and lists (list.go, search.go) itself, from stored definitions. It hands any other message to the
// enforcer of the server that it names (names.go, way.go), in the generation that this speaks (link.go), and
// translates what comes back (forward.go, rounds.go, listen.go). What replicas must share is in state.go.
package hub

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/mcp/served"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/cache"
	"github.com/authz/authz/internal/platform/serving"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
)

// maxOpen is how many requests and streams may be under way.
const maxOpen = 20_000

// maxAnswerBytes is shared by the servers' answers that are on their way to clients.
const maxAnswerBytes = 128 << 20

const (
	cachedLinks, cachedTokens, cachedFor = 20_000, 20_000, 10 * time.Minute
	cachedShelves, shelvedFor            = 100, time.Minute
	cachedListBytes                      = 32 << 20
)

// Parts are what a Hub is made from.
type Parts struct {
	DB     *store.DB
	Calls  *toolcall.Service
	Served *served.Servers
	// Network leads to the servers behind guard or a gateway.
	Network enforcer.Network
	Now     func() time.Time
	Log     *slog.Logger
}

// Hub serves the one address of every tenant.
type Hub struct {
	Parts
	state   *state
	streams serving.Streams
	open    atomic.Int64
	// held counts the calls that go on while their client is asked something.
	held sync.WaitGroup

	mu    sync.Mutex
	doors map[*tenant.Tenant]http.Handler
	// prover binds the tokens that this replica gets for servers. Its key never leaves the process.
	prover func() (*dpop.Transport, error)

	links   *cache.Cache[string, *linkSlot]
	tokens  *cache.Cache[string, string]
	shelves *cache.Cache[shelfKey, func() (*shelf, error)]
	read    *cache.Cache[string, *liveList]

	cancellers   *cache.Cache[string, *rate.Limiter]
	answerMemory *budget.Budget
}

// New serves nothing yet.
func New(parts Parts) *Hub {
	return &Hub{
		Parts: parts,
		state: newState(parts.DB, parts.Now),
		doors: map[*tenant.Tenant]http.Handler{},
		prover: sync.OnceValues(func() (*dpop.Transport, error) {
			key, err := dpop.GenerateKey()
			return &dpop.Transport{Key: key, Base: outbound{parts.Network}}, err
		}),
		links:   cache.New[string, *linkSlot](cachedLinks, cachedFor),
		tokens:  cache.New[string, string](cachedTokens, cachedFor),
		shelves: cache.New[shelfKey, func() (*shelf, error)](cachedShelves, shelvedFor),
		read:    cache.NewWeighed[string](cachedListBytes, (*liveList).weight),

		cancellers:   cache.New[string, *rate.Limiter](cachedLinks, cachedFor),
		answerMemory: budget.New(maxAnswerBytes),
	}
}

type stoppingKey struct{}

// Serve answers a request to the one address, or for its metadata. Streams end with stopping.
func (h *Hub) Serve(stopping context.Context, t *tenant.Tenant, w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", served.Sandbox)
	defer h.open.Add(-1)
	door, err := h.doorOf(t)
	if h.open.Add(1) > maxOpen || err != nil {
		w.Header().Set("Retry-After", "2")
		http.Error(w, "Too many requests and streams are under way. Try again.", http.StatusServiceUnavailable)
		return
	}
	h.streams.Serve(stopping, door, w, r.WithContext(context.WithValue(r.Context(), stoppingKey{}, stopping)))
}

func (h *Hub) doorOf(t *tenant.Tenant) (http.Handler, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if door := h.doors[t]; door != nil {
		return door, nil
	}
	config := enforcer.Config{Issuer: t.URL, Resource: t.OneAddress(), Logger: h.Log.With("tenant", t.Name)}
	front, err := enforcer.NewLocal(config, h.Served.Authority(t, catalog.ServedClient("")), h.Now)
	if err != nil {
		return nil, err
	}
	admitted := func(w http.ResponseWriter, r *http.Request, message *enforcer.Admission) {
		h.newVisit(t, w, r, message).serve(r.Context())
	}
	h.doors[t] = front.Advertising([]string{policy.OneScope}, false).Admitting(admitted)
	return h.doors[t], nil
}

// Wait returns when no request is under way.
func (h *Hub) Wait() {
	h.streams.Wait()
	h.held.Wait()
}

// Sweep deletes the state that has expired.
func (h *Hub) Sweep(ctx context.Context, now time.Time) error {
	return h.DB.Sweep(ctx, row{}.TableName(), "tenant, id", now)
}

type object = enforcer.Object

func encode[T any](value T) jsontext.Value { return enforcer.Encode(value) }

// message is a request, or with no ID a notification.
func message(id jsontext.Value, method string, params object) object {
	envelope := object{"jsonrpc": encode("2.0"), "method": encode(method)}
	if id != nil {
		envelope["id"] = id
	}
	if params != nil {
		envelope["params"] = encode(params)
	}
	return envelope
}

// copyOf may be written to, also where the object is nil.
func copyOf(o object) object {
	copied := make(object, len(o))
	maps.Copy(copied, o)
	return copied
}

func setMeta(holder, meta object) {
	if delete(holder, "_meta"); len(meta) > 0 {
		holder["_meta"] = encode(meta)
	}
}

// decode is zero for a value of another type.
func decode[T any](value jsontext.Value) (decoded T) {
	if strictjson.Unmarshal(value, &decoded, jsontext.AllowInvalidUTF8(true)) != nil {
		var zero T
		return zero
	}
	return decoded
}
