// Package fetch is the server's only way out to the network.
//
// A request passes these steps, and any of them may refuse it:
//
//  1. The URL is https, or http to loopback, and has no user name (url.go).
//  2. Its host is within its rate (rate.go).
//  3. Every address of the host is public (public.go) or has been opened, and
//     one of those same addresses is dialled (guard.go, route.go).
//  4. The answer is a 200 within the limits on size and time. A redirect is
//     never followed (fetch.go).
//
// Errors name the cause, and never repeat a URL's query or the text of an
// answer (errors.go).
//
// With an egress proxy, the host is still resolved and checked here before each
// request, so this machine must be able to resolve it. The proxy is then given
// the name, because proxies filter by name, and resolves it again. The limit: a
// name that changes its address in between can make the proxy connect to an
// address that was not checked. No request is sent there unless it shows a
// certificate for the name; to stop the connection too, have the proxy refuse
// private addresses. Loopback URLs never go through the proxy.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/platform/sse"
)

const (
	maxBodyBytes   = 64 << 10
	maxHeaderBytes = 32 << 10
	timeLimit      = 5 * time.Second
)

// Resolver finds the addresses of a host. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Dialer opens connections. A *net.Dialer is one.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Options say what a Client may reach. The zero value reaches only public
// addresses, over https.
type Options struct {
	// AllowLoopback lets URLs whose host is localhost or a loopback address be
	// fetched, also over http. Another name that resolves to loopback is not one.
	AllowLoopback bool
	// AllowNetworks are the non-public ranges that the operator has opened.
	AllowNetworks []netip.Prefix
	// Dirs are the absolute directories that an Access may name files in.
	Dirs []string
	// TimeLimit and MaxBodyBytes replace the usual 5 seconds and 64 KiB.
	TimeLimit    time.Duration
	MaxBodyBytes int
	// Proxy is the egress proxy, if any. Proxy environment variables are ignored.
	Proxy *url.URL
	// Roots, Resolver and Dialer are the system's when nil.
	Roots    *x509.CertPool
	Resolver Resolver
	Dialer   Dialer
}

// Response is an answer with status 200.
type Response struct {
	Body   []byte
	Header http.Header
	status int
}

// Client fetches documents. It is safe for concurrent use.
type Client struct {
	options Options
	route   *route
	rates   *admission.Rates
	watcher Watcher
}

// New returns a Client for URLs that an administrator configured.
func New(o Options) *Client {
	if o.Resolver == nil {
		o.Resolver = net.DefaultResolver
	}
	if o.Dialer == nil {
		o.Dialer = &net.Dialer{}
	}
	g := &guard{
		allowLoopback: o.AllowLoopback,
		opened:        slices.Clone(o.AllowNetworks),
		resolver:      o.Resolver,
		dialer:        o.Dialer,
	}
	return &Client{options: o, route: newRoute(g, o), rates: admission.NewRates(hostBurst, hostPerSecond)}
}

// NewForUntrustedURLs returns a Client for URLs that no administrator configured. The
// networks that the operator opened stay closed to it.
func NewForUntrustedURLs(o Options) *Client {
	o.AllowNetworks, o.Dirs = nil, nil
	c := New(o)
	c.route.guard.untrustedURLs = true
	return c
}

// Get fetches a URL. An answer other than 200 is a *StatusError.
func (c *Client) Get(ctx context.Context, rawURL string) (*Response, error) {
	return c.get(ctx, rawURL, http.Header{})
}

func (c *Client) get(ctx context.Context, rawURL string, header http.Header) (*Response, error) {
	target, err := parseURL(rawURL, c.route.guard.allowLoopback)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch the URL: %w", err)
	}
	request := &http.Request{Method: http.MethodGet, URL: target, Header: header}
	response, err := c.send(ctx, request, func(status int) bool { return status == http.StatusOK })
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %s: %w", withoutQuery(target), err)
	}
	return response, nil
}

// RoundTrip is for libraries that make requests of their own. It applies the same
// rules, but returns an error's answer too. A redirect is still a *StatusError.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	if _, err := parseURL(request.URL.String(), c.route.guard.allowLoopback); err != nil {
		return nil, err
	}
	response, err := c.send(request.Context(), request, func(status int) bool { return !isRedirect(status) })
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: response.status, Header: response.Header, Request: request,
		Body: io.NopCloser(bytes.NewReader(response.Body)), ContentLength: int64(len(response.Body)),
	}, nil
}

// Close releases idle connections.
func (c *Client) Close() { c.route.close() }

func (c *Client) exchange(ctx context.Context, request *http.Request, wanted func(status int) bool) (*Response, error) {
	if !c.withinRate(request.URL.Hostname()) {
		return nil, errRate
	}
	patience, most := cmp.Or(c.options.TimeLimit, timeLimit), cmp.Or(c.options.MaxBodyBytes, maxBodyBytes)
	ctx, cancel := context.WithTimeoutCause(ctx, patience, tooSlow(patience))
	defer cancel()

	request = request.Clone(ctx)
	request.Header.Set("Accept", cmp.Or(request.Header.Get("Accept"), "application/json, */*;q=0.5"))
	request.Header.Set("User-Agent", "authz")

	answer, err := c.route.roundTrip(request)
	if err != nil {
		return nil, explain(ctx, err)
	}
	defer answer.Body.Close()
	if !wanted(answer.StatusCode) {
		return nil, &StatusError{Status: answer.StatusCode}
	}
	// The transport has already undone gzip, so this counts what we would hold.
	body, err := sse.ReadAnswer(request, answer, int64(most)+1)
	if err != nil {
		return nil, explain(ctx, err)
	}
	if len(body) > most {
		return nil, tooLarge(most)
	}
	return &Response{Body: body, Header: answer.Header, status: answer.StatusCode}, nil
}
