package enforcer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/authz/authz/internal/wire"
)

var errUnverifiedCaller = errors.New("guard: only a Caller from CallerOf can call an upstream")

// Client returns a client that reaches only one upstream, with a credential that it gets for the caller.
func (c *Caller) Client(upstreamURL string, scopes ...string) *http.Client {
	if c == nil || c.token == nil {
		return failingClient(errUnverifiedCaller)
	}
	upstream, api, err := parseUpstream(upstreamURL)
	if err != nil {
		return failingClient(fmt.Errorf("guard: the upstream's URL %w", err))
	}
	if err := checkScopes(scopes); err != nil {
		return failingClient(fmt.Errorf("guard: the upstream's scopes: %w", err))
	}
	scope := strings.Join(scopeSet(scopes), " ")
	client := c.enforcer.outbound
	client.Transport = &boundedTransport{
		boundary: boundaryOf(api),
		next:     &upstreamTransport{caller: c, upstream: upstream.String(), scope: scope, base: client.Transport},
	}
	return &client
}

// parseUpstream reads URL or URL#NAME, and also returns the URL alone.
func parseUpstream(text string) (wire.UpstreamRef, *url.URL, error) {
	ref, err := wire.ParseUpstreamRef(text)
	if err != nil {
		return ref, nil, err
	}
	api, err := parseSecureURL(ref.URL)
	return ref, api, err
}

// A boundedTransport lies below http.Client, where each redirect arrives as a request of its own and is checked again.
type boundedTransport struct {
	boundary boundary
	next     *upstreamTransport
}

func (t *boundedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.boundary.contains(req) {
		return abandon(req, fmt.Errorf("guard: the request is not under the upstream's URL, %s", t.next.upstream))
	}
	resp, err := t.next.RoundTrip(req)
	if renewal, ok := errors.AsType[*renewalError](err); ok {
		if _, isMissing := errors.AsType[*missingConnectionError](err); !isMissing {
			return renewal.refusal, nil
		}
	}
	return resp, err
}

// An upstreamTransport adds a caller's credential for an upstream, and has it renewed when the upstream refuses it.
type upstreamTransport struct {
	caller          *Caller
	upstream, scope string
	base            http.RoundTripper
	// mayRetry, unless nil, is asked before a renewed credential is sent.
	mayRetry func(context.Context) bool
}

// A renewalError is why authz gave no credential in place of one that got a 401.
type renewalError struct {
	error
	refusal *http.Response
}

func (e *renewalError) Unwrap() error { return e.error }

func (t *upstreamTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	held, err := t.caller.enforcer.credentials.get(req.Context(), t.caller.exchangeFor(t.upstream, t.scope))
	if err != nil {
		return abandon(req, err)
	}
	return t.sendWith(req, held)
}

func (t *upstreamTransport) sendWith(req *http.Request, held *credential) (*http.Response, error) {
	body := req.Body
	for isFirst := true; ; isFirst = false {
		resp, err := t.sendOnce(req, body, held)
		if err != nil || resp.StatusCode != http.StatusUnauthorized { // RFC 9110 §15.5.2: it has not been applied.
			return resp, err
		}
		keepInMemory(resp)
		// A second refusal is told too, so that authz can ask the person to connect.
		ask := t.caller.exchangeFor(t.upstream, t.scope)
		held, err = t.caller.enforcer.credentials.replace(req.Context(), ask, held)
		hasBody := req.Body != nil && req.Body != http.NoBody
		switch {
		case err != nil:
			return nil, &renewalError{error: err, refusal: resp}
		case !isFirst, hasBody && req.GetBody == nil, t.mayRetry != nil && !t.mayRetry(req.Context()):
			return resp, nil
		case hasBody:
			if body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func (t *upstreamTransport) sendOnce(req *http.Request, body io.ReadCloser, held *credential) (*http.Response, error) {
	t.caller.sent.add(held.upstream, held)
	authorized := req.Clone(req.Context())
	authorized.Body = body
	if authorized.Header == nil {
		authorized.Header = make(http.Header)
	}
	held.addTo(authorized.Header)
	transport := t.base
	if held.scheme == schemeDPoP {
		transport = t.caller.enforcer.proving
	}
	resp, err := transport.RoundTrip(authorized)
	if err != nil {
		return nil, err
	}
	resp.Request = req // A response that is dumped or logged shows no credential.
	return resp, nil
}

// keepInMemory frees a refusal's connection, since the refusal may never be read.
func keepInMemory(refusal *http.Response) {
	const mostBytes = 64 << 10
	start, _ := io.ReadAll(io.LimitReader(refusal.Body, mostBytes)) // The status says enough.
	_ = refusal.Body.Close()
	refusal.Body, refusal.ContentLength = bodyOf(start), int64(len(start))
}

// failingClient reports a bad argument of Client where errors are checked anyway.
func failingClient(err error) *http.Client {
	return &http.Client{Transport: failingTransport{err}}
}

type failingTransport struct{ err error }

func (t failingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return abandon(req, t.err)
}

// abandon fails a request that was never sent. A RoundTripper must close the body even so.
func abandon(req *http.Request, err error) (*http.Response, error) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return nil, err
}
