package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/authz/authz/internal/wire"
)

// A Backend is an MCP server that has no authorization code of its own.
type Backend struct {
	// URL is its Streamable HTTP endpoint. It must be https, except on loopback or with AllowHTTP.
	URL string
	// AllowHTTP lets it be http on a network that you trust, such as a pod's or a mesh.
	AllowHTTP bool
	// Upstream, if set, is the URL of the upstream whose credential each request is sent with.
	Upstream string
	// ThirdParty says that another company runs it, so that it is sent no Authz-Caller. Nor is
	// one whose Upstream is of any other kind than jwt.
	ThirdParty bool
}

// passedHeaders and those that begin with Mcp- are all that a backend gets of a request's.
// Origin has been checked, and a backend would judge it against its own Host.
var passedHeaders = []string{"Accept", "Last-Event-Id", "User-Agent", "Traceparent", "Tracestate", "Baggage"}

var errBackendRefused = errors.New("the backend redirected, or asked for other credentials")

// Gateway returns a handler like that of [Guard.Protect], in front of a server in another process.
// In place of the caller's token the backend gets Authz-Caller, a JWT that names the caller for a minute.
func (g *Guard) Gateway(backend Backend) (http.Handler, error) {
	if g.offline {
		return nil, errors.New("guard: a gateway asks for each decision, so Config.Offline must not be set")
	}
	target, err := url.Parse(backend.URL)
	switch {
	case err != nil || target.Host == "" || target.User != nil || target.Scheme != "https" && target.Scheme != "http":
		return nil, errors.New("guard: Backend.URL must be an http or https URL, with no user name")
	case target.Scheme == "http" && !backend.AllowHTTP && !wire.IsLoopback(target.Hostname()):
		return nil, errors.New("guard: Backend.URL must use https, except on loopback or with Backend.AllowHTTP")
	}
	p := &proxy{guard: g, target: target}
	if backend.Upstream != "" {
		upstream, err := parseSecureURL(backend.Upstream)
		if err != nil {
			return nil, fmt.Errorf("guard: Backend.Upstream %w", err)
		}
		p.upstream = upstream.String()
	}
	return g.protect(p, &wire.Circumstance{Forwards: !backend.ThirdParty, Upstream: p.upstream}), nil
}

type proxy struct {
	guard    *Guard
	target   *url.URL
	upstream string
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sent, _ := r.Context().Value(dispatchKey{}).(dispatch)
	held, ok := p.credentialFor(r.Context(), w, sent.passage)
	if !ok {
		return
	}
	forwarder := &httputil.ReverseProxy{
		Rewrite:   func(pr *httputil.ProxyRequest) { p.rewrite(pr.Out, sent.callerToken, held) },
		Transport: p.guard.outbound.Transport, BufferPool: &copyBuffers, ErrorLog: slog.NewLogLogger(p.guard.log.Handler(), slog.LevelDebug),
		ModifyResponse: func(answer *http.Response) error {
			if answer.StatusCode == http.StatusUnauthorized && held != nil {
				p.guard.credentials.drop(held)
			}
			return screen(answer)
		},
		ErrorHandler: p.unreachable,
	}
	if held != nil && held.scheme == schemeDPoP {
		forwarder.Transport = p.guard.proving
	}
	forwarder.ServeHTTP(w, r)
}

func (p *proxy) rewrite(out *http.Request, callerToken string, held *credential) {
	out.URL, out.Host, out.Trailer = new(*p.target), "", nil
	for name := range out.Header {
		if !slices.Contains(passedHeaders, name) && !strings.HasPrefix(name, "Mcp-") || strings.Contains(name, "_") && !strings.HasPrefix(name, paramPrefix) { // CGI takes _ for -.
			delete(out.Header, name)
		}
	}
	if out.ContentLength != 0 {
		out.Header.Set("Content-Type", "application/json")
	}
	out.Header.Set("Accept-Encoding", "identity")
	if callerToken != "" {
		out.Header.Set(wire.CallerHeader, callerToken)
	}
	if held != nil {
		held.addTo(out.Header)
	}
}

// screen keeps a backend from sending a client elsewhere, or from having it drop a good token.
func screen(answer *http.Response) error {
	status := answer.StatusCode
	if status == http.StatusUnauthorized || status < http.StatusOK || status >= http.StatusMultipleChoices && status < http.StatusBadRequest {
		return fmt.Errorf("%w: status %d", errBackendRefused, status)
	}
	for name := range answer.Header {
		if !slices.Contains([]string{"Content-Type", "Content-Encoding", "Allow", "Retry-After"}, name) && !strings.HasPrefix(name, "Mcp-") {
			delete(answer.Header, name)
		}
	}
	return nil
}

func (p *proxy) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		return
	}
	p.guard.log.WarnContext(r.Context(), "the gateway got no answer from its backend", "host", p.target.Host, "error", err)
	http.Error(w, "The server behind the gateway did not answer.", http.StatusBadGateway)
}

// credentialFor returns nil if the backend takes none. If it returns false, it has answered.
func (p *proxy) credentialFor(ctx context.Context, w http.ResponseWriter, from *passage) (*credential, bool) {
	if p.upstream == "" || from.caller.token.claims.Inspects() {
		return nil, true
	}
	ask := exchangeRequest{subject: from.caller.token, upstream: p.upstream, traceparent: from.caller.traceparent}
	held, err := p.guard.credentials.get(ctx, ask)
	missing, isMissing := errors.AsType[*missingConnectionError](err)
	if isMissing && from.answers[missing.inputKey()] && p.guard.awaitConnection(ctx, ask) {
		held, err = p.guard.credentials.get(ctx, ask)
		missing, isMissing = errors.AsType[*missingConnectionError](err)
	}
	if err == nil {
		from.caller.used.add(p.upstream)
		return held, true
	}
	answer := &lookupError{http.StatusServiceUnavailable, from.msg.failure(codeInternal, "No credential could be had for the server behind the gateway. Try again.", nil)}
	if refused, ok := errors.AsType[*ExchangeError](err); ok && refused.StatusCode == http.StatusBadRequest {
		why := &refusalMeta{Reason: refused.Reason, Receipt: refused.Receipt, URL: refused.URL}
		if answer.status, answer.body = http.StatusOK, from.msg.toolError(refused.Description, why); isMissing {
			answer.body = from.sendToPerson(missing.inputKey(), missing.toPerson(), missing.toModel(), why)
		}
		if from.msg.id() == nil {
			answer.status = http.StatusForbidden
		}
	} else if ctx.Err() == nil {
		p.guard.log.WarnContext(ctx, "the gateway got no credential for its backend", "error", err)
	}
	if own, ok := w.(*recorder); ok {
		own.own = answer
	}
	answer.answer(w)
	return nil, false
}

var copyBuffers bufferPool

type bufferPool struct{ pool sync.Pool }

const copyBufferBytes = 32 << 10

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[copyBufferBytes]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferBytes)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[copyBufferBytes]byte)(buffer)) }
