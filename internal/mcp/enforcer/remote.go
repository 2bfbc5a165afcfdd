package enforcer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/authz/authz/internal/wire"
)

const (
	maxVerdictsBytes = 8 << 20
	// A second try follows after retryPause, and up to as much again.
	retryPause = 150 * time.Millisecond
)

// An httpDecider asks authz's decision point over HTTP (AuthZEN 1.0), as the server itself.
type httpDecider struct {
	issuer   *issuerClient
	identity *atomic.Pointer[identity]
}

func (d *httpDecider) Evaluate(ctx context.Context, traceparent string, e *wire.Evaluation) (wire.Verdict, error) {
	return evaluate[wire.Verdict](ctx, d, wire.EvaluationPath, traceparent, Encode(e), spends(*e))
}

func (d *httpDecider) EvaluateAll(
	ctx context.Context, traceparent string, batch *wire.Evaluations,
) ([]wire.Verdict, error) {
	anySpends := spends(batch.Evaluation) || slices.ContainsFunc(batch.Evaluations, spends)
	answer, err := evaluate[wire.Verdicts](ctx, d, wire.EvaluationsPath, traceparent, Encode(batch), anySpends)
	return answer.Evaluations, err
}

func (d *httpDecider) Report(ctx context.Context, outcomes []wire.Outcome) ([]bool, error) {
	answer, err := post[wire.Reported](ctx, d, wire.OutcomesPath, "", Encode(wire.Outcomes{Outcomes: outcomes}))
	return answer.Recorded, err
}

// spends reports whether deciding leaves a trace that a second decision would meet. A proof works once. A call
// takes its rate, its idempotency key and its approval, and if it is allowed, authz waits for its outcome.
func spends(e wire.Evaluation) bool {
	return e.Subject != nil && e.Subject.Properties.Proof != nil || e.Action != nil && wire.IsCall(e.Action.Name)
}

// evaluate asks once more if the first try cannot have arrived, or if it may have and spends nothing.
// Not even authz's own 503 shows that nothing was spent, since the answer to a commit can be lost.
func evaluate[Answer any](
	ctx context.Context, d *httpDecider, path, traceparent string, body []byte, spends bool,
) (Answer, error) {
	answer, err := post[Answer](ctx, d, path, traceparent, body)
	_, mayPass := errors.AsType[transientError](err)
	if !mayPass || spends && !neverConnected(err) {
		return answer, err
	}
	select {
	case <-time.After(retryPause + rand.N(retryPause)): //nolint:gosec // It only spreads the retries.
		return post[Answer](ctx, d, path, traceparent, body)
	case <-ctx.Done():
		return answer, err
	}
}

// A transientError is a failure of the way to authz, which a second try may not meet.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// neverConnected relies on net/http, which dials again for a POST only if it has written none of it.
func neverConnected(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && (failure.Op == "dial" || failure.Op == "proxyconnect")
}

var transientStatuses = []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

func post[Answer any](
	ctx context.Context, d *httpDecider, path, traceparent string, body []byte,
) (decoded Answer, err error) {
	own := d.identity.Load()
	password, err := own.password()
	if err != nil {
		return decoded, err
	}
	location := strings.TrimSuffix(d.issuer.issuer, "/") + path
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, location, bytes.NewReader(body))
	if err != nil {
		return decoded, err
	}
	req.Header.Set("Content-Type", "application/json")
	if own.clientID == "" {
		req.Header.Set("Authorization", "Bearer "+password.reveal())
	} else { // RFC 6749 §2.3.1
		req.SetBasicAuth(url.QueryEscape(own.clientID), url.QueryEscape(password.reveal()))
	}
	if traceparent != "" {
		req.Header.Set(wire.Traceparent, traceparent)
	}
	answer, err := d.issuer.sendWithin(req, maxVerdictsBytes)
	switch {
	case err != nil:
		return decoded, transientError{err}
	case answer.status == http.StatusUnauthorized:
		return decoded, fmt.Errorf(
			"authz does not accept this server's own credentials; see receipt %q", answer.receipt)
	case answer.status == http.StatusForbidden:
		return decoded, fmt.Errorf(
			"these credentials are not those of the server's client in authz; see receipt %q", answer.receipt)
	case answer.status != http.StatusOK:
		err := fmt.Errorf("authz answered with status %d; see receipt %q", answer.status, answer.receipt)
		if slices.Contains(transientStatuses, answer.status) {
			err = transientError{err}
		}
		return decoded, err
	case json.Unmarshal(answer.body, &decoded) != nil:
		var none Answer
		return none, errors.New("authz's answer could not be read")
	}
	return decoded, nil
}

// maxAnswerBytes bounds each answer of the authorization server.
const maxAnswerBytes = 256 << 10

// An issuerClient talks to the authorization server. It follows no redirect, so
// neither a token nor our trust in keys can be led elsewhere.
type issuerClient struct {
	issuer string
	client http.Client
}

func newIssuerClient(issuer string, client http.Client) *issuerClient {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &issuerClient{issuer: issuer, client: client}
}

// get is a trust.Getter.
func (c *issuerClient) get(ctx context.Context, location string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	answer, err := c.send(req)
	if err == nil && answer.status != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", location, answer.status)
	}
	return answer.body, err
}

// An issuerAnswer is a response that has been read to its end.
type issuerAnswer struct {
	status  int
	receipt string
	body    []byte
}

func (c *issuerClient) send(req *http.Request) (issuerAnswer, error) {
	return c.sendWithin(req, maxAnswerBytes)
}

func (c *issuerClient) sendWithin(req *http.Request, most int) (issuerAnswer, error) {
	req.Header.Set("Accept", "application/json")
	resp, err := c.client.Do(req)
	if err != nil {
		return issuerAnswer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(most)+1))
	if err != nil {
		return issuerAnswer{}, fmt.Errorf("reading %s: %w", req.URL, err)
	}
	if len(body) > most {
		return issuerAnswer{}, fmt.Errorf("%s answered with more than %d bytes", req.URL, most)
	}
	return issuerAnswer{status: resp.StatusCode, receipt: resp.Header.Get(wire.ReceiptHeader), body: body}, nil
}
