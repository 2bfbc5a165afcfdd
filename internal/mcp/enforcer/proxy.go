package enforcer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/authz/authz/internal/mcp/redact"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// Backend is guard.Backend, which describes each field.
type Backend struct {
	URL        string
	AllowHTTP  bool
	Upstream   string
	ThirdParty bool
}

// passedHeaders and those that begin with Mcp- are all that a backend gets of a request's.
// Origin has been checked, and a backend would judge it against its own Host.
var passedHeaders = []string{"Accept", lastEventHeader, "User-Agent", "Traceparent", "Tracestate", "Baggage"}

// returnedHeaders and those that begin with Mcp- are all that a client gets of an answer's.
var returnedHeaders = []string{"Content-Type", "Content-Encoding", "Allow", "Retry-After"}

// secretParameter matches the name of a parameter that holds a key, in a backend's query.
var secretParameter = regexp.MustCompile(`(?i)key|token|secret|sig|auth|pass|credential`)

// Gateway is Protect in front of a server in another process.
// isReplaced, unless nil, says whether the server has since moved away from that backend.
func (e *Enforcer) Gateway(backend Backend, isReplaced func() bool) (http.Handler, error) {
	if e.offline {
		return nil, errors.New("guard: a gateway asks for each decision, so Config.Offline must not be set")
	}
	target, err := url.Parse(backend.URL)
	switch {
	case err != nil || target.Host == "" || target.User != nil || target.Scheme != "https" && target.Scheme != "http":
		return nil, errors.New("guard: Backend.URL must be an http or https URL, with no user name")
	case target.Scheme == "http" && !backend.AllowHTTP && !wire.IsLoopback(target.Hostname()):
		return nil, errors.New("guard: Backend.URL must use https, except on loopback or with Backend.AllowHTTP")
	}
	fixed := newRoute(target, e.outbound.Transport)
	fixed.isReplaced = isReplaced
	if backend.Upstream != "" {
		upstream, _, err := parseUpstream(backend.Upstream)
		if err != nil {
			return nil, fmt.Errorf("guard: Backend.Upstream %w", err)
		}
		fixed.upstream = upstream.String()
	}
	forwarding := &wire.EvaluationContext{Forwards: !backend.ThirdParty, Upstream: fixed.upstream}
	return e.protect(&proxy{enforcer: e, fixed: fixed}, forwarding), nil
}

// A proxy has a fixed route, or else takes each decision's backend through its network.
type proxy struct {
	enforcer *Enforcer
	fixed    *route
	network  Network
}

// A route is the way to a backend.
type route struct {
	target       *url.URL
	transport    http.RoundTripper
	upstream     string
	headers      map[string]string
	querySecrets []redact.Pattern
	// hidesCaller withholds the caller token.
	hidesCaller bool
	// isReplaced is nil where the route never changes, or comes with each decision.
	isReplaced func() bool
}

func newRoute(target *url.URL, transport http.RoundTripper) *route {
	r := &route{target: target, transport: transport}
	for name, values := range target.Query() {
		for _, value := range values {
			if len(value) >= redact.MinSecretPart && secretParameter.MatchString(name) {
				r.querySecrets = append(r.querySecrets, redact.PatternsFor(value)...)
			}
		}
	}
	return r
}

var errNoBackend = errors.New("the decision names no backend")

func (p *proxy) routeFor(ctx context.Context, backend *wire.Backend) (*route, error) {
	if p.fixed != nil {
		return p.fixed, nil
	} else if backend == nil {
		return nil, errNoBackend
	}
	target, err := url.Parse(backend.URL)
	if err != nil {
		return nil, errNoBackend
	}
	transport, isPrivate, err := p.network.To(ctx, target)
	if err != nil {
		return nil, err
	}
	r := newRoute(target, transport)
	r.upstream = backend.Upstream
	r.headers = backend.Headers
	r.hidesCaller = !isPrivate && !backend.TellsAnyAddress
	return r, nil
}

// upstreamUnder is the URL of the upstream whose credential a backend gets, or empty.
func (req *request) upstreamUnder(terms *wire.DecisionContext) string {
	switch {
	case terms.Backend != nil:
		return terms.Backend.Upstream
	case req.forwarding != nil:
		return req.forwarding.Upstream
	default:
		return ""
	}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sent, _ := r.Context().Value(dispatchKey{}).(*dispatch)
	to, err := p.routeFor(r.Context(), sent.terms.Backend)
	if err != nil {
		sent.failure = sent.unanswered(r.Context(), notSent(wire.Unreachable), err)
		return
	}
	sent.caller.sent.hide(to.querySecrets...)
	if token := sent.terms.CallerToken; token != "" {
		sent.caller.sent.hide(redact.PatternForKind(token))
	}
	h := hop{dispatch: sent, route: to}
	answer, failure := h.roundTrip(h.outboundFor(r))
	if failure != nil {
		sent.failure = failure
		return
	}
	defer answer.Body.Close()
	if sent.failure = h.screen(answer); sent.failure != nil {
		return
	}
	for name, values := range answer.Header {
		if slices.Contains(returnedHeaders, name) || strings.HasPrefix(name, "Mcp-") {
			w.Header()[name] = values
		}
	}
	if isMCP(answer.Header) { // A browser would take a second type, and a client another charset.
		w.Header().Set("Content-Type", mediaTypeOf(answer.Header))
	} else if answer.StatusCode < http.StatusBadRequest {
		w.Header().Del("Content-Type")
	}
	w.WriteHeader(answer.StatusCode)
	_ = http.NewResponseController(w).Flush() // A stream may say nothing for a long time.
	buffer, _ := copyBuffers.Get().(*[copyBufferBytes]byte)
	defer copyBuffers.Put(buffer)
	_, _ = io.CopyBuffer(w, answer.Body, buffer[:]) // Whoever reads the answer sees that it broke off.
}

func isMCP(header http.Header) bool {
	mediaType := mediaTypeOf(header)
	return mediaType == "application/json" || mediaType == sse.MediaType
}

const copyBufferBytes = 32 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferBytes]byte) }}
