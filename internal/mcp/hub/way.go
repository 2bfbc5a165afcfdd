package hub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// maxMessage is the enforcer's own bound on a message from a server.
const maxMessage = 32 << 20

var errTooLong = errors.New("a message is longer than 32 MiB")

// A way leads to one server's enforcer, for one visit.
type way struct {
	*visit
	server *catalog.Server
	// scope keeps a session at the server apart from the caller's usual one.
	scope string
	// mirrors are the Mcp-Param headers of a tool's call.
	mirrors http.Header
	// memory, unless nil, counts the answer to a client's request until that has been passed on.
	memory *budget.Lease
	// pongs counts the answers to pings that are under way.
	pongs atomic.Int32

	// token is for a server that is not served here. It is decided on once for each way.
	token func() (string, error)
}

func (v *visit) wayTo(server *catalog.Server) *way {
	w := &way{visit: v, server: server}
	w.token = sync.OnceValues(w.decideOnToken)
	return w
}

func (w *way) decideOnToken() (string, error) {
	prover, err := w.prover()
	if err != nil {
		return "", err
	}
	lifetime := w.server.Lifetime().String() // A token from under a shorter one would expire first.
	keyOf := func(scopes []string) string {
		return string(encode(append([]string{w.tenant.Name, w.Claims.ID, w.server.URL, lifetime}, scopes...)))
	}
	ctx := context.WithoutCancel(w.incoming.Context())
	answer, err := allowed(w.Calls.Onward(ctx, w.tenant, w.question(w.Method), toolcall.Onward{
		Server:     w.server,
		Thumbprint: prover.Key.Thumbprint(),
		Held: func(scopes []string) string {
			token, _ := w.tokens.Get(keyOf(scopes))
			return token
		},
		Issued: func(scopes []string, token string) { w.tokens.Set(keyOf(scopes), token) },
	}))
	if err != nil {
		return "", err
	}
	return answer.Token, nil
}

// send makes one request to the enforcer, and gives into its answer. A body of nil is left out.
func (w *way) send(ctx context.Context, verb string, header http.Header, body []byte, into *answer) error {
	ctx, into.hangUp = context.WithCancel(ctx)
	defer into.hangUp()
	if w.memory != nil && into.id != nil {
		into.reserve = func(size int) error { return w.memory.Await(ctx, int64(size)) }
	}
	r, err := http.NewRequestWithContext(ctx, verb, w.server.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header = header
	header.Set("Accept", "application/json, "+sse.MediaType)
	if body != nil {
		header.Set("Content-Type", "application/json")
	}
	for _, name := range []string{"User-Agent", "Traceparent", "Tracestate", "Baggage"} {
		if values := w.incoming.Header[name]; values != nil {
			header[name] = values
		}
	}
	if !w.server.IsServed() {
		err = w.sendOut(r, into)
	} else if w.Served.Pass(w.tenant, w.server, into, r.WithContext(w.Vouch(ctx))) != nil {
		err = w.failed(0, "has too many requests under way. Try again")
	}
	into.finish()
	if err == nil && into.response == nil {
		err = w.judge(into)
	}
	return err
}

func (w *way) sendOut(r *http.Request, into *answer) error {
	token, err := w.token()
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+token)
	var transport http.RoundTripper = outbound{w.Network}
	if w.Claims.BoundKey() != "" {
		transport, _ = w.prover() // The token is bound to its key, so there is one.
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		return w.failed(0, "could not be reached: "+fetch.Cause(err))
	}
	defer response.Body.Close()
	into.header = response.Header
	into.WriteHeader(response.StatusCode)
	_, _ = io.Copy(into, response.Body) // What broke off has no response.
	return nil
}

// outbound follows no redirect, and keeps to the addresses that a backend may have.
type outbound struct{ network enforcer.Network }

func (o outbound) RoundTrip(r *http.Request) (*http.Response, error) {
	transport, _, err := o.network.To(r.Context(), r.URL)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(r)
}

func (w *way) failed(status int, clause string) *serverError {
	return &serverError{text: "Server " + w.server.Name + " " + clause + ".", status: status}
}

// judge words an answer that has no response. It is nil if the request was taken.
func (w *way) judge(a *answer) error {
	why := wire.DecisionContext{Receipt: a.header.Get(wire.ReceiptHeader)}
	switch {
	case a.status < http.StatusMultipleChoices:
		return nil
	case a.status == http.StatusUnauthorized && w.server.IsServed():
		why.Code, why.Description = wire.InvalidToken, "The token has expired, or its access has ended."
	case a.status == http.StatusForbidden && a.refusal().Code == wire.InsufficientScope:
		// Its token has all the scopes that the rules give, so there is nothing to step up to.
		why.Code, why.Reason = wire.AccessDenied, wire.NotPermitted
		why.Description = "No rule gives this caller the scope that this takes on server " + w.server.Name + "."
	default:
		clause := fmt.Sprintf("answered with status %d", a.status)
		if said := a.refusal().Description; said != "" && a.header.Get(wire.ReceiptHeader) != "" {
			clause += fmt.Sprintf(": %.300s", said)
		}
		return w.failed(a.status, clause)
	}
	return &refusalError{why}
}
