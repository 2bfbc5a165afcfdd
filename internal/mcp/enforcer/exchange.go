package enforcer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/authz/authz/internal/jose/trust"

	"github.com/authz/authz/internal/wire"
)

// exchangeTimeout bounds one token exchange.
const exchangeTimeout = 15 * time.Second

// headerName is a token of RFC 9110 §5.6.2.
var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// An ExchangeError is authz's refusal to give a credential for an upstream. It is part of guard's API.
type ExchangeError struct {
	// Upstream is the URL for which the credential was asked.
	Upstream string
	// StatusCode is the HTTP status of the refusal. After a 503, try again.
	StatusCode int
	// Code is the OAuth error, such as "invalid_target" (RFC 6749 §5.2).
	Code string
	// Reason names the part of the policy that refused, such as "not_permitted". It may be empty.
	Reason string
	// Description tells an engineer what to fix. It may be empty.
	Description string
	// Receipt is the ID under which an administrator finds the decision. It may be empty.
	Receipt string
	// URL is where the person can do what Reason asks for, such as "connection_required".
	// It lies under the issuer, and is no credential. It may be empty.
	URL string
}

func (e *ExchangeError) Error() string {
	text := "guard: authz refused a credential for " + e.Upstream + ": " + e.Code
	if e.Reason != "" {
		text += " (" + e.Reason + ")"
	}
	if e.Description != "" {
		text += ": " + e.Description
	}
	if e.URL != "" {
		text += " <" + e.URL + ">"
	}
	if e.Receipt != "" {
		text += " [receipt " + e.Receipt + "]"
	}
	return text
}

// An exchangeRequest asks for an upstream's credential on behalf of a caller.
type exchangeRequest struct {
	subject *verifiedToken
	// upstream is a wire.UpstreamRef, as it is written.
	upstream    string
	scope       string
	traceparent string
	// version is the latest decision's credentials_version. It is empty for an offline enforcer.
	version string
	// rejected, unless empty, is the hash of a credential that the upstream has refused.
	rejected string
}

func (c *Caller) exchangeFor(upstream, scope string) exchangeRequest {
	return exchangeRequest{
		subject: c.token, upstream: upstream, scope: scope,
		traceparent: c.traceparent, version: c.sent.currentVersion(),
	}
}

// target needs no check, since the text was made from a parsed value.
func (ask exchangeRequest) target() wire.UpstreamRef {
	api, name, _ := strings.Cut(ask.upstream, "#")
	return wire.UpstreamRef{URL: api, Name: name}
}

// answeredBy is the upstream that gave a credential. Its scopes alone may have chosen it among those at one URL.
func (ask exchangeRequest) answeredBy(issued *wire.TokenResponse) wire.UpstreamRef {
	target := ask.target()
	if wire.IsUpstreamName(issued.Upstream) {
		target.Name = issued.Upstream
	}
	return target
}

func (ask exchangeRequest) form() url.Values {
	target := ask.target()
	form := url.Values{ // RFC 8693 §2.1
		"grant_type":         {wire.GrantTokenExchange},
		"subject_token":      {ask.subject.raw.reveal()},
		"subject_token_type": {wire.TokenTypeAccessToken},
		"resource":           {target.URL},
	}
	if target.Name != "" {
		form.Set("audience", target.Name)
	}
	if ask.scope != "" {
		form.Set("scope", ask.scope)
	}
	if ask.rejected != "" {
		form.Set(wire.RejectedParameter, ask.rejected)
	}
	return form
}

// refused returns a refusal as an error. It keeps a link only to the issuer's own pages.
func (ask exchangeRequest) refused(refusal *wire.ErrorResponse, status int, receipt string, links boundary) error {
	refused := &ExchangeError{
		Upstream:    ask.target().URL,
		StatusCode:  status,
		Code:        string(refusal.Code),
		Reason:      string(refusal.Reason),
		Description: refusal.Description,
		Receipt:     receipt,
	}
	if links.containsURL(refusal.URL) {
		refused.URL = refusal.URL
	}
	if refusal.Reason == wire.ConnectionRequired && refused.URL != "" {
		ask.rejected = ""
		return &missingConnectionError{refusal: refused, ask: ask}
	}
	return refused
}

// An exchanger makes token exchanges (RFC 8693) as the server itself.
type exchanger interface {
	exchange(ask exchangeRequest) (*wire.TokenResponse, error)
}

// An httpExchanger makes them at the token endpoint.
type httpExchanger struct {
	issuer   *issuerClient
	keys     *trust.Cache[keySet] // It has the token endpoint as soon as any token has been verified.
	identity *atomic.Pointer[identity]
	links    boundary // The issuer's own pages, the only ones to which a person is sent.
	hasKey   bool     // Its requests carry proofs, so it can use a key-bound credential.
}

// exchange may serve many requests, so it takes the context of none.
func (e *httpExchanger) exchange(ask exchangeRequest) (*wire.TokenResponse, error) {
	own := e.identity.Load()
	password, err := own.password()
	if err != nil {
		return nil, fmt.Errorf("guard: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	answer, err := e.post(ctx, ask, own.clientID, password)
	if err != nil {
		return nil, fmt.Errorf("guard: token exchange: %w", err)
	}
	if answer.status != http.StatusOK {
		return nil, e.refusalIn(answer, ask, password)
	}
	var issued wire.TokenResponse
	// RFC 6749 §7.1: a token of a type that we do not know must not be used.
	if json.Unmarshal(answer.body, &issued) != nil || issued.AccessToken == "" || !e.canSend(&issued) {
		return nil, errors.New("guard: token exchange: the answer holds no credential that can be sent")
	}
	return &issued, nil
}

func (e *httpExchanger) canSend(issued *wire.TokenResponse) bool {
	s := schemeNamed(issued.TokenType)
	return s == schemeBearer || s == schemeDPoP && e.hasKey || keyHeaderOf(issued) != ""
}

// keyHeaderOf returns the header that takes an API key, or "" for any other credential.
func keyHeaderOf(issued *wire.TokenResponse) string {
	if strings.EqualFold(issued.TokenType, "N_A") && headerName.MatchString(issued.Header) { // RFC 8693 §2.2.1
		return issued.Header
	}
	return ""
}

func (e *httpExchanger) post(
	ctx context.Context, ask exchangeRequest, clientID string, password secret,
) (issuerAnswer, error) {
	form := ask.form()
	if clientID == "" { // RFC 7523 §2.2; authz finds the workload by the JWT's claims.
		form.Set("client_assertion_type", wire.ClientAssertionJWT)
		form.Set("client_assertion", password.reveal())
	}
	body := strings.NewReader(form.Encode())
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.keys.Latest().tokenEndpoint, body)
	if err != nil {
		return issuerAnswer{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if clientID != "" { // RFC 6749 §2.3.1
		req.SetBasicAuth(url.QueryEscape(clientID), url.QueryEscape(password.reveal()))
	}
	if ask.traceparent != "" {
		req.Header.Set(wire.Traceparent, ask.traceparent)
	}
	return e.issuer.send(req)
}

func (e *httpExchanger) refusalIn(answer issuerAnswer, ask exchangeRequest, password secret) error {
	var refusal wire.ErrorResponse
	if json.Unmarshal(answer.body, &refusal) != nil || refusal.Code == "" {
		return fmt.Errorf("guard: token exchange: the token endpoint answered with status %d", answer.status)
	}
	// A tool's error reaches logs and the model, and a proxy may quote what we sent.
	redact := strings.NewReplacer(ask.subject.raw.reveal(), "[token]", password.reveal(), "[secret]").Replace
	refusal.Code = wire.ErrorCode(redact(string(refusal.Code)))
	refusal.Reason = wire.Reason(redact(string(refusal.Reason)))
	refusal.Description = redact(refusal.Description)
	if redact(refusal.URL) != refusal.URL {
		refusal.URL = ""
	}
	return ask.refused(&refusal, answer.status, answer.receipt, e.links)
}
