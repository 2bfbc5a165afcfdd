package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/wire"
)

const (
	// A token is renewed this long before its end, or after two thirds of a short life.
	renewalMargin = time.Minute
	refreshEvery  = time.Hour
	maxLifetime   = 24 * time.Hour
	maxScopes     = 200
)

// Token is an access token for the server, with the key that it is bound to.
type Token struct {
	value   string
	scopes  []string
	renewAt time.Time
	proofs  *dpop.Transport
}

// Send presents the token with a new proof. It follows no redirect.
func (t *Token) Send(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", dpop.Header+" "+t.value)
	return t.proofs.RoundTrip(request)
}

// IsDue reports whether the token has ended, or is about to.
func (t *Token) IsDue() bool { return !time.Now().Before(t.renewAt) }

// Has reports whether the token has all of some scopes.
func (t *Token) Has(scopes []string) bool {
	return !slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(t.scopes, scope) })
}

// Token asks no person: without a sign-in, the error is ErrSignedOut.
func (a *Account) Token(ctx context.Context) (*Token, error) { return a.Replace(ctx, nil, nil) }

// Replace gives another token than one that the server has refused, and asks for more scopes from now on.
// Callers that were refused together share one renewal.
func (a *Account) Replace(ctx context.Context, refused *Token, more []string) (*Token, error) {
	select {
	case a.renewing <- struct{}{}:
		defer func() { <-a.renewing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if held := a.token; held != nil && held != refused && !held.IsDue() && held.Has(more) {
		return held, nil
	}
	asked := union(a.asked, more)
	if len(asked) > maxScopes {
		return nil, fmt.Errorf("the server asks for more than %d scopes", maxScopes)
	}
	token, err := a.renew(ctx, asked)
	if err != nil {
		a.token = nil
		return nil, a.explain(err)
	}
	a.token, a.asked = token, asked
	return token, nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (a *Account) renew(ctx context.Context, more []string) (*Token, error) {
	at, err := a.issuer(ctx)
	if err != nil {
		return nil, err
	}
	assertion, key, err := a.assertion(ctx, at, union(at.scopes, more))
	if err != nil {
		return nil, err
	}
	began := time.Now().Round(0) // The monotonic clock stands still while a laptop sleeps.
	form := url.Values{
		"grant_type": {wire.GrantJWTBearer},
		"assertion":  {assertion},
		"resource":   {at.resource},
	}
	granted, err := a.ask(ctx, key, at.own.Token, form, assertion)
	if err != nil {
		return nil, err
	}
	if err := checkBound(granted); err != nil {
		return nil, err
	}
	life := time.Duration(min(granted.ExpiresIn, int64(maxLifetime/time.Second))) * time.Second
	return &Token{
		value:   granted.AccessToken,
		scopes:  wire.Scopes(granted.Scope),
		renewAt: began.Add(life - min(renewalMargin, life/3)),
		proofs:  a.proofsBy(key),
	}, nil
}

// proofsBy keeps the server's nonce for as long as the key stays the same.
func (a *Account) proofsBy(key *dpop.Key) *dpop.Transport {
	if a.token != nil && a.token.proofs.Key.Thumbprint() == key.Thumbprint() {
		return a.token.proofs
	}
	return &dpop.Transport{Key: key}
}

// assertion gets an ID-JAG. It holds the lock even if it does not refresh: to present a refresh token that another
// process has replaced would end the grant (RFC 9700 §4.14.2).
func (a *Account) assertion(ctx context.Context, at *issuer, scopes []string) (string, *dpop.Key, error) {
	unlock, err := lock(ctx, at.store.base+useLock)
	if err != nil {
		return "", nil, err
	}
	defer unlock()
	stored, err := at.store.load()
	if err != nil {
		return "", nil, err
	}
	key, err := stored.Secrets.key()
	if err != nil {
		return "", nil, err
	}
	if !time.Now().Before(stored.RefreshAt) {
		// A caller that gives up must not lose the answer, which has the only token that works from now on.
		if err := a.refresh(context.WithoutCancel(ctx), at, stored, key); err != nil {
			return "", nil, forgetIfEnded(at.store, err)
		}
	}
	form := url.Values{
		"grant_type":           {wire.GrantTokenExchange},
		"requested_token_type": {wire.TokenTypeIDJAG},
		"subject_token":        {stored.Secrets.RefreshToken},
		"subject_token_type":   {wire.TokenTypeRefreshToken},
		"audience":             {at.id},
		"resource":             {at.resource},
		"scope":                {strings.Join(scopes, " ")},
	}
	granted, err := a.ask(ctx, key, at.idp.Token, form, stored.Secrets.RefreshToken)
	if err != nil {
		return "", nil, forgetIfEnded(at.store, err)
	}
	return granted.AccessToken, key, nil
}

// refresh replaces the refresh token, so that a stolen copy is noticed. Its secrets stay where they were.
func (a *Account) refresh(ctx context.Context, at *issuer, stored *record, key *dpop.Key) error {
	before, err := at.store.peek()
	if err != nil {
		return err
	}
	form := url.Values{"grant_type": {wire.GrantRefreshToken}, "refresh_token": {stored.Secrets.RefreshToken}}
	granted, err := a.ask(ctx, key, at.idp.Token, form, stored.Secrets.RefreshToken)
	if err != nil {
		return err
	}
	if granted.RefreshToken != "" { // RFC 6749 §6
		stored.Secrets.RefreshToken = granted.RefreshToken
	}
	stored.RefreshAt = time.Now().Add(refreshEvery)
	return at.store.save(*stored, before.Secrets != nil)
}

// forgetIfEnded keeps the sign-in through every other failure, since the other servers still need it.
func forgetIfEnded(s *store, err error) error {
	if !refusedAs(err, wire.InvalidGrant) {
		return err
	}
	return errors.Join(fmt.Errorf("%w, since the sign-in has ended: %w", ErrSignedOut, err), s.forget())
}

// ask makes a token request with a proof. secret is the one that the form holds.
func (a *Account) ask(
	ctx context.Context,
	key *dpop.Key,
	endpoint string,
	form url.Values,
	secret string,
) (*wire.TokenResponse, error) {
	form.Set("client_id", a.config.ClientID)
	body, err := client.NewPublic(key).Post(ctx, endpoint, form, secret)
	if err != nil {
		return nil, err
	}
	granted := new(wire.TokenResponse)
	if json.Unmarshal(body, granted) != nil || granted.AccessToken == "" {
		return nil, errors.New("the issuer's answer has no token")
	}
	return granted, nil
}

func checkBound(granted *wire.TokenResponse) error {
	if !strings.EqualFold(granted.TokenType, dpop.Header) { // RFC 9449 §5
		return errors.New("the issuer's token is not bound to the key; a proxy may have dropped the DPoP header")
	}
	return nil
}
