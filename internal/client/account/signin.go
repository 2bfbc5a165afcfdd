package account

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/wire"
)

const (
	signInTimeout = 10 * time.Minute
	signInScope   = wire.ScopeOpenID + " " + wire.ScopeEmail + " " + wire.ScopeOfflineAccess
)

var (
	errNotInTime = errors.New("the sign-in was not finished in time")
	errWithdrawn = errors.New("the sign-in was called off by another authz connect")
)

// A signIn is one attempt, by the process that holds the signInLock.
type signIn struct {
	account *Account
	at      *issuer
	secrets *secrets
	key     *dpop.Key
	// tell shows the person what to do.
	tell func(instructions string) error
}

// signIn publishes its progress for the other processes. The caller holds the signInLock.
func (a *Account) signIn(ctx context.Context, at *issuer, show func(string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, signInTimeout, errNotInTime)
	defer cancel()
	ctx, withdraw := context.WithCancelCause(ctx)
	defer withdraw(nil)
	if err := at.store.publish(progress{Device: a.config.Device}); err != nil {
		return err
	}
	go func() {
		if poll(ctx, at.store.isWithdrawn) == nil {
			withdraw(errWithdrawn)
		}
	}()
	attempt := &signIn{account: a, at: at}
	attempt.tell = func(instructions string) error {
		show(instructions)
		return at.store.update(progress{Device: a.config.Device, Instructions: instructions})
	}
	err := a.explain(attempt.run(ctx))
	if err == nil {
		return remove(at.store.base + progressFile)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	_ = at.store.update(progress{Failure: err.Error()}) // Without it, the others say that the sign-in stopped.
	return err
}

func (s *signIn) run(ctx context.Context) (err error) {
	s.secrets, err = newSecrets()
	if err != nil {
		return err
	}
	s.key, err = s.secrets.key()
	if err != nil {
		return err
	}
	if s.account.config.Device {
		return s.byDevice(ctx)
	}
	return s.byBrowser(ctx)
}

// keep stores what a sign-in gave.
func (s *signIn) keep(ctx context.Context, granted *wire.TokenResponse) error {
	if err := checkBound(granted); err != nil {
		return err
	}
	if granted.RefreshToken == "" {
		return fmt.Errorf("the issuer gave no refresh token. Ask an administrator to add refresh_token "+
			"to the grants of the client %q", s.account.config.ClientID)
	}
	unlock, err := lock(ctx, s.at.store.base+useLock)
	if err != nil {
		return err
	}
	defer unlock()
	s.secrets.RefreshToken = granted.RefreshToken
	return s.at.store.save(record{
		ID:        rand.Text(),
		Issuer:    s.at.id,
		Email:     emailIn(granted.IDToken),
		RefreshAt: time.Now().Add(refreshEvery),
		Secrets:   s.secrets,
	}, false)
}

// emailIn is only shown. The token came straight from the issuer (OpenID Connect Core §3.1.3.7).
func emailIn(idToken string) string {
	var claims wire.Claims
	parsed, err := jwt.ParseSigned(idToken, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		return ""
	}
	return client.Printable(claims.Email)
}

// revoke ends a refresh token's grant (RFC 7009).
func (a *Account) revoke(ctx context.Context, at *issuer, token string) error {
	form := url.Values{"client_id": {a.config.ClientID}, "token": {token}}
	_, err := client.NewPublic(nil).Post(ctx, at.idp.Revocation, form, token)
	return err
}
