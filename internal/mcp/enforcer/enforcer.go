// Package enforcer stands between an MCP client and a server, and lets through only what is allowed.
// The guard package, authz gateway and the servers that authz serves (local.go) are thin layers over it.
//
// A request's Origin, token and DPoP proof are checked first (protect.go). Its message is then read (rpc.go)
// and put to a Decider (request.go). One that is allowed goes to a handler or a backend (forward.go, proxy.go).
// The answer is filtered as it passes (relay.go, answer.go), and ended if access ends (watch.go).
// How a call ended
// is reported (report.go).
package enforcer

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/mcp/card"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/cache"
)

// Limits are an Enforcer's waits and bounds. Change them only before its first request.
type Limits struct {
	// Recheck lies between the decisions on an answer that goes on.
	Recheck time.Duration
	// Pauses lie between the tries of a call that waits for a person.
	Pauses []time.Duration
	// Stall is how long a large message may stop arriving before it is given up.
	Stall time.Duration
	// Unreported is how many outcomes may wait before new calls do.
	Unreported int
	// Open is how many requests and streams one subject may have under way.
	Open int
}

// An Enforcer protects one MCP server. It is safe for concurrent use. It is registered nowhere and needs
// no closing, so one may be made, replaced or dropped while others serve. Its outcomes are still reported then.
type Enforcer struct {
	Limits Limits

	scopes      []string
	toolScopes  map[string][]string // All that a call of each tool needs, scopes included.
	origins     []string
	requireDPoP bool
	offline     bool
	decider     checkedDecider
	reports     *reporter

	metadata       *resourceMetadata
	card           *card.Card
	verifier       *verifier
	possession     *possessionChecker
	identity       *atomic.Pointer[identity] // Nil in authz's own process.
	serverScopes   *trust.Cache[[]string]    // Nil if there is nobody to ask.
	credentials    *credentialCache
	recent         recentPatterns
	resumed        *cache.Cache[string, *resumedSession]
	outbound       http.Client
	proving        http.RoundTripper // Adds proofs of Config.DPoPKey, and keeps nonces. Nil without a key.
	log            *slog.Logger
	originWarnings *rate.Sometimes // Paces the warnings about origins.
	open           *openRequests
}

// New returns an Enforcer that asks for decisions over HTTP. It does no network I/O.
func New(config Config) (*Enforcer, error) {
	return newEnforcer(config, nil, time.Now)
}

func newEnforcer(config Config, authority Authority, now func() time.Time) (*Enforcer, error) {
	if err := config.check(authority == nil && !config.Offline); err != nil {
		return nil, err
	}
	resource, err := parseSecureURL(config.Resource)
	if err != nil {
		return nil, fmt.Errorf("guard: Config.Resource %w", err)
	}
	issuer, err := parseSecureURL(config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("guard: Config.Issuer %w", err)
	}
	e := &Enforcer{
		Limits: Limits{
			Recheck: recheckInterval, Pauses: connectionPauses, Stall: stallTimeout, Unreported: maxUnreported,
			Open: maxOpen,
		},
		scopes:         scopeSet(config.Scopes),
		toolScopes:     make(map[string][]string, len(config.ToolScopes)),
		origins:        append([]string{originOf(resource)}, hostedClients...),
		open:           &openRequests{bySubject: map[string]int{}},
		originWarnings: &rate.Sometimes{Interval: time.Minute},
		requireDPoP:    config.RequireDPoP,
		offline:        config.Offline,
		recent:         newRecentPatterns(),
		resumed:        cache.New[string, *resumedSession](resumedSessions, resumedFor),
		metadata:       newResourceMetadata(&config, resource),
		card:           card.New(config.Resource, resource),
		outbound:       config.outboundClient(),
		log:            cmp.Or(config.Logger, slog.Default()),
	}
	for _, origin := range config.AllowedOrigins {
		e.origins = append(e.origins, asOrigin(origin))
	}
	for tool, scopes := range config.ToolScopes {
		e.toolScopes[tool] = scopeSet(config.Scopes, scopes)
	}
	if e.possession, err = newPossessionChecker(resource, config.DPoPNonceSecret, now); err != nil {
		return nil, fmt.Errorf("guard: Config.DPoPNonceSecret: %w", err)
	}
	e.verifier = &verifier{issuer: config.Issuer, audience: resource.String(), authority: authority, now: now}
	links := boundaryOf(issuer)
	var decider Decider = authority
	var exchanges exchanger = localExchanger{authority: authority, links: links}
	if authority == nil {
		decider, exchanges = e.overHTTP(&config, issuer)
	}
	e.decider = checkedDecider{next: decider, links: links}
	e.reports = newReporter(e.decider, e.log)
	e.credentials = newCredentialCache(exchanges, now)
	return e, nil
}

// overHTTP has the enforcer fetch its issuer's keys, and returns its ways to decisions and to credentials.
func (e *Enforcer) overHTTP(config *Config, issuer *url.URL) (Decider, exchanger) {
	exchanging := e.outbound
	if config.DPoPKey != nil {
		e.proving = &dpop.Transport{Key: config.DPoPKey, Base: e.outbound.Transport}
		exchanging.Transport = e.proving
	}
	authz := newIssuerClient(config.Issuer, e.outbound)
	e.verifier.keys = newKeySetCache(authz, issuer, e.log, e.verifier.now)
	e.identity = new(atomic.Pointer[identity])
	e.identity.Store(&identity{
		clientID:     config.ClientID,
		clientSecret: conceal(config.ClientSecret),
		tokenFile:    config.TokenFile,
	})
	decider := &httpDecider{issuer: authz, identity: e.identity}
	if !config.Offline {
		e.serverScopes = newScopeCache(decider, e.verifier.audience, e.log, e.verifier.now)
	}
	return decider, &httpExchanger{
		issuer:   newIssuerClient(config.Issuer, exchanging),
		keys:     e.verifier.keys,
		identity: e.identity,
		links:    boundaryOf(issuer),
		hasKey:   config.DPoPKey != nil,
	}
}

// TakeOver has e go on with the work of an earlier Enforcer, which New made for the same issuer and resource.
// Call it before e's first request. What is under way at the earlier one signs in as e does from now on, so that a
// new secret cuts no stream and strands no outcome.
func (e *Enforcer) TakeOver(old *Enforcer) {
	old.identity.Store(e.identity.Load())
	e.identity = old.identity
	e.decider = old.decider
	e.reports = old.reports
	e.credentials = old.credentials
	e.serverScopes = old.serverScopes
	e.verifier = old.verifier
	e.possession = old.possession
	e.recent = old.recent
	e.resumed = old.resumed
	e.open = old.open
}

// How many times its size a message takes up, as it is read, rewritten and sent on.
const requestCopies, answerCopies = 3, 3

// All the enforcers of a process share these. They are two, so that answers never wait for requests that wait for them.
var (
	requestMemory = budget.New(64 << 20)
	answerMemory  = budget.New(96 << 20)
)
