package enforcer

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/authz/authz/internal/wire"
)

const (
	maxCachedCredentials = 10_000
	// maxReuse bounds a credential's time in the cache, whatever life it claims.
	maxReuse = time.Hour
	// renewalMargin keeps a credential from ending on its way to the upstream.
	renewalMargin = 30 * time.Second
)

var errCallerExpired = errors.New("guard: the caller's token has expired")

// A credential is what an upstream accepts in place of the caller's token.
type credential struct {
	key        string
	upstream   string // It is the one that gave it, as a call's outcome reports it.
	token      secret
	scheme     scheme
	keyHeader  string // Set, in place of scheme, for an API key.
	reuseUntil time.Time
	// version is that of the decision under which it was obtained.
	version string
}

func (c *credential) addTo(header http.Header) {
	if c.keyHeader != "" {
		header.Set(c.keyHeader, c.token.reveal())
		return
	}
	header.Set("Authorization", string(c.scheme)+" "+c.token.reveal())
}

// A credentialCache keeps a credential for each caller's token, upstream and set
// of scopes, and uses it while decisions give the same version. It keeps no refusal.
type credentialCache struct {
	exchanger exchanger
	now       func() time.Time

	held      heldCredentials
	exchanges singleflight.Group
}

// heldCredentials keeps otter's generic types out of our own, or each importer would compile them again.
type heldCredentials interface {
	GetIfPresent(key string) (*credential, bool)
	Set(key string, value *credential) (*credential, bool)
	ComputeIfPresent(key string, compute func(*credential) (*credential, otter.ComputeOp)) (*credential, bool)
	CleanUp()
	EstimatedSize() int
}

//go:noinline
func newCredentialCache(exchanger exchanger, now func() time.Time) *credentialCache {
	return &credentialCache{
		exchanger: exchanger,
		now:       now,
		held: otter.Must(&otter.Options[string, *credential]{
			MaximumSize: maxCachedCredentials,
			ExpiryCalculator: otter.ExpiryWritingFunc(func(entry otter.Entry[string, *credential]) time.Duration {
				return max(entry.Value.reuseUntil.Sub(now()), time.Second) // Frees memory; reusable decides.
			}),
		}),
	}
}

// get returns a credential. Concurrent requests share one exchange, which goes
// on for the others when ctx ends.
func (c *credentialCache) get(ctx context.Context, ask exchangeRequest) (*credential, error) {
	if !c.now().Before(ask.subject.expiry()) {
		return nil, errCallerExpired
	}
	key := cacheKey(ask)
	if held, ok := c.reusable(key, ask); ok {
		return held, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	shared := c.exchanges.DoChan(key+ask.version+ask.rejected, func() (any, error) { return c.obtain(key, ask) })
	select {
	case result := <-shared:
		obtained, _ := result.Val.(*credential)
		return obtained, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// replace tells authz that an upstream has answered a credential with 401, and returns its successor.
// A late refusal of an old one leaves a successor alone.
func (c *credentialCache) replace(ctx context.Context, ask exchangeRequest, rejected *credential) (*credential, error) {
	c.held.ComputeIfPresent(rejected.key, func(held *credential) (*credential, otter.ComputeOp) {
		if held == rejected {
			return nil, otter.InvalidateOp
		}
		return held, otter.CancelOp
	})
	ask.rejected = wire.TokenHash(rejected.token.reveal())
	return c.get(ctx, ask)
}

func (c *credentialCache) reusable(key string, ask exchangeRequest) (*credential, bool) {
	held, ok := c.held.GetIfPresent(key)
	if !ok || held.version != ask.version || ask.rejected != "" && ask.rejected == wire.TokenHash(held.token.reveal()) {
		return nil, false
	}
	return held, c.now().Before(held.reuseUntil)
}

func (c *credentialCache) obtain(key string, ask exchangeRequest) (*credential, error) {
	if held, ok := c.reusable(key, ask); ok { // Another exchange ended since get looked.
		return held, nil
	}
	askedAt := c.now()
	issued, err := c.exchanger.exchange(ask)
	if err != nil {
		return nil, err
	}
	reuse := min(reusePeriod(issued.ExpiresIn), ask.subject.expiry().Sub(askedAt))
	obtained := &credential{
		key:        key,
		token:      conceal(issued.AccessToken),
		reuseUntil: askedAt.Add(reuse),
		version:    ask.version,
		scheme: schemeNamed(
			issued.TokenType,
		),
		keyHeader: keyHeaderOf(issued),
		upstream:  ask.answeredBy(issued).String(),
	}
	if reuse > 0 {
		c.held.Set(key, obtained)
	}
	return obtained, nil
}

// reusePeriod ends renewalMargin before a credential does, or halfway through a
// short life. A credential whose life is not stated is not used again.
func reusePeriod(expiresIn int64) time.Duration {
	life := time.Duration(min(max(expiresIn, 0), int64(maxReuse/time.Second))) * time.Second
	return life - min(renewalMargin, life/2)
}

// cacheKey is a hash, so that the cache holds no caller's token. Neither a URL
// nor a scope can contain the separator.
func cacheKey(ask exchangeRequest) string {
	sum := sha256.Sum256([]byte(ask.upstream + "\n" + ask.scope + "\n" + ask.subject.raw.reveal()))
	return string(sum[:])
}
