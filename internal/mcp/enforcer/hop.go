package enforcer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/authz/authz/internal/mcp/redact"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// A hop is one request on its way to a backend.
type hop struct {
	*dispatch
	route *route
}

func (h hop) outboundFor(r *http.Request) *http.Request {
	out := &http.Request{
		Method:        r.Method,
		URL:           new(*h.route.target),
		Header:        http.Header{"User-Agent": {""}}, // Or Go would add its own.
		Body:          r.Body,
		GetBody:       r.GetBody,
		ContentLength: r.ContentLength,
	}
	for name, values := range r.Header {
		passes := slices.Contains(passedHeaders, name) || strings.HasPrefix(name, "Mcp-")
		if passes && (!strings.Contains(name, "_") || strings.HasPrefix(name, paramPrefix)) { // CGI takes _ for -.
			out.Header[name] = values
		}
	}
	for name, value := range h.route.headers {
		out.Header.Set(name, value)
	}
	if out.ContentLength != 0 {
		out.Header.Set("Content-Type", "application/json")
	}
	out.Header.Set("Accept-Encoding", "identity")
	if h.terms.CallerToken != "" && !h.route.hidesCaller {
		out.Header.Set(wire.CallerHeader, h.terms.CallerToken)
	}
	return out.WithContext(r.Context())
}

// A sender sends a request with the backend's credential, if it takes one.
type sender func(*http.Request) (*http.Response, error)

// roundTrip returns the backend's answer, or what the caller gets in its place.
func (h hop) roundTrip(out *http.Request) (*http.Response, *sendFailure) {
	ctx := out.Context()
	var send sender = h.route.transport.RoundTrip
	if h.route.upstream != "" && !h.caller.token.claims.Inspects() {
		held, err := h.credential(ctx)
		if err != nil {
			return nil, h.withoutCredential(ctx, notSent(wire.NoCredential), err)
		}
		transport := &upstreamTransport{
			caller:   h.caller,
			upstream: h.route.upstream,
			base:     h.route.transport,
			mayRetry: h.hasSameBackend,
		}
		send = func(out *http.Request) (*http.Response, error) { return transport.sendWith(out, held) }
	}
	send, failure := h.resumeStandIn(out, send)
	if failure != nil {
		return nil, failure
	} else if !h.sendState.begin() {
		return nil, h.cancelledUnsent()
	}
	// Only a transport that asked for a connection, and got none, has surely sent nothing.
	var asked, connected atomic.Bool
	answer, err := send(out.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})))
	_, isRefused := errors.AsType[*renewalError](err)
	switch {
	case err == nil:
		return answer, nil
	case isRefused:
		// A backend may answer 401 after some work. So the call counts as not made only where it takes a person
		// to make it again.
		_, needsPerson := errors.AsType[*missingConnectionError](err)
		refused := wire.Result{Status: wire.Failed, ErrorType: wire.NoCredential, NotApplied: needsPerson}
		return nil, h.withoutCredential(ctx, refused, err)
	case asked.Load() && !connected.Load():
		return nil, h.unanswered(ctx, notSent(wire.Unreachable), err)
	default:
		return nil, h.unanswered(ctx, interrupted(wire.NoAnswer), err)
	}
}

// hasSameBackend keeps a backend that has just been replaced from getting its successor's credential by a late 401.
func (h hop) hasSameBackend(ctx context.Context) bool {
	if h.terms.Backend == nil {
		return h.route.isReplaced == nil || !h.route.isReplaced()
	}
	verdict, err := h.decider.evaluate(ctx, h.caller.traceparent, h.question(wire.KeepStream))
	now := verdict.Context.Backend
	return err == nil && verdict.Decision && now != nil && now.URL == h.terms.Backend.URL
}

// unanswered words a failure of the network.
func (d *dispatch) unanswered(ctx context.Context, result wire.Result, err error) *sendFailure {
	text := serverName(d.terms) + " did not answer."
	if result.Status == wire.NotSent {
		text = serverName(d.terms) + " could not be reached: " + fetch.Cause(err) + "."
	}
	if ctx.Err() != nil {
		result.ErrorType = wire.CallerGone
	} else {
		d.log.WarnContext(ctx, "a backend gave no answer", "server", d.terms.Server, "error", err)
	}
	return d.failedAtBackend(result, http.StatusBadGateway, text)
}

// failedAtBackend is failed, for a request that may be a lookup. Then the caller's own has not been sent.
func (d *dispatch) failedAtBackend(result wire.Result, status int, text string) *sendFailure {
	if d.sendState == nil {
		result = notSent(result.ErrorType)
	}
	return d.failed(result, status, text)
}

// screen keeps a backend from sending a client elsewhere, or from having it drop a good token.
func (h hop) screen(answer *http.Response) *sendFailure {
	status := answer.StatusCode
	result := wire.Result{Status: wire.Failed, ErrorType: "http_" + strconv.Itoa(status)}
	log := h.log
	var text string
	switch {
	case status == http.StatusUnauthorized && h.route.upstream == "":
		text = " asks for a credential, and has no upstream to take one from. An administrator must look at it."
	case status == http.StatusUnauthorized:
		text = " does not accept the credential that it was sent. An administrator must look at it."
	case status < http.StatusOK || status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		text = " redirects elsewhere. An administrator must correct its address."
		location := redact.Text(answer.Header.Get("Location"), h.caller.sent.patterns())
		log = log.With("location", wire.ShowLocation(h.route.target, location))
	case status == http.StatusServiceUnavailable && mediaTypeOf(answer.Header) != "application/json",
		status == http.StatusBadGateway, status == http.StatusGatewayTimeout: // A proxy or a mesh has lost it.
		result.Status = wire.Interrupted
		text = fmt.Sprintf(" did not answer: a proxy before it gave the status %d.", status)
	case h.terms.Backend != nil:
		return h.screenServed(answer, result)
	default:
		return nil
	}
	log.WarnContext(h.incoming.Context(), "a backend's answer was withheld", "server", h.terms.Server, "status", status)
	return h.failedAtBackend(result, http.StatusBadGateway, serverName(h.terms)+text)
}

// screenServed lets only MCP come from the issuer's own origin, and no page of another kind of server.
func (h hop) screenServed(answer *http.Response, result wire.Result) *sendFailure {
	status := answer.StatusCode
	isError := status >= http.StatusBadRequest
	if h.msg.method == wire.OpenStream && !isError && !sse.IsStream(answer.Header) {
		return &sendFailure{result: result, status: http.StatusMethodNotAllowed} // It offers no stream.
	} else if !isError || holdsMCP(answer) {
		return nil
	}
	text := fmt.Sprintf("%s answered with the status %d, and no MCP message.", serverName(h.terms), status)
	switch {
	case status == http.StatusNotFound && h.incoming.Header.Get(sessionHeader) != "":
		text = serverName(h.terms) + " has ended this session. Begin a new one."
	case h.msg.method == wire.OpenStream, h.msg.method == wire.EndSession, status == http.StatusBadRequest:
		// A client goes on without a stream, or tries another version.
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return h.failedAtBackend(result, http.StatusBadGateway, text+" An administrator must check its backend's URL.")
	default:
		return h.failedAtBackend(result, http.StatusBadGateway, text)
	}
	return &sendFailure{result: result, status: status, body: h.msg.failure(codeInvalidRequest, text, nil)}
}

// holdsMCP tells an MCP server's error from that of any other API, and leaves the body to be read.
func holdsMCP(answer *http.Response) bool {
	if mediaTypeOf(answer.Header) != "application/json" {
		return isMCP(answer.Header)
	}
	const mostBytes = 64 << 10
	start, _ := io.ReadAll(io.LimitReader(answer.Body, mostBytes)) // The next read fails too.
	answer.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), answer.Body), answer.Body}
	return looksLikeRPC(start)
}

func looksLikeRPC(body []byte) bool { return bytes.Contains(body, []byte(`"jsonrpc"`)) }

// credential waits for a person who has agreed to connect their account.
func (h hop) credential(ctx context.Context) (*credential, error) {
	ask := h.caller.exchangeFor(h.route.upstream, "")
	held, err := h.credentials.get(ctx, ask)
	missing, isMissing := errors.AsType[*missingConnectionError](err)
	if isMissing && h.answers[missing.inputKey()] && h.awaitConnection(ctx, ask) {
		return h.credentials.get(ctx, ask)
	}
	return held, err
}

// withoutCredential passes on authz's refusal, with its link if the person can end it.
func (h hop) withoutCredential(ctx context.Context, result wire.Result, err error) *sendFailure {
	refused, ok := errors.AsType[*ExchangeError](err)
	if !ok || refused.StatusCode != http.StatusBadRequest {
		if ctx.Err() == nil {
			h.log.WarnContext(ctx, "no credential could be had for a backend", "server", h.terms.Server, "error", err)
		}
		text := serverName(h.terms) + " needs a credential, and none could be had from its upstream. Try again."
		body := h.msg.failure(codeInternal, text, nil)
		return &sendFailure{result: result, status: http.StatusServiceUnavailable, body: body}
	}
	why := metaOfExchange(refused)
	if !result.DidNotRun() {
		why.denial = nil
	}
	failure := &sendFailure{result: result, status: http.StatusOK, body: h.msg.toolError(refused.Description, why)}
	if missing, isMissing := errors.AsType[*missingConnectionError](err); isMissing {
		if own := h.standIn(ctx, missing); own != nil {
			return own
		}
		failure.body = h.sendToPerson(missing.inputKey(), missing.toPerson(), missing.toModel(), why)
	}
	if h.msg.id() == nil {
		failure.status = http.StatusForbidden
	}
	return failure
}
