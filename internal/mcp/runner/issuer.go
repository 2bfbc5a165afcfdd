package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/wire"
)

const maxTokenBytes = 16 << 10

var keyTiming = trust.Timing{
	RefreshAfter:  5 * time.Minute,
	WaitAfter:     5 * time.Minute,
	MaxAge:        time.Hour,
	FetchInterval: 2 * time.Second,
}

// privateNetworks are open to the runner, whose issuer is the operator's own and usually next door.
var privateNetworks = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("::1/128"),
	netip.MustParsePrefix("fc00::/7"),
}

// An issuer is the authz whose word the runner takes for who is calling.
type issuer struct {
	url      string
	now      func() time.Time
	keys     *trust.Cache[[]jose.JSONWebKey]
	verifier *trust.Verifier
}

func newIssuer(raw string, now func() time.Time, log *slog.Logger) (*issuer, error) {
	canonical, err := wire.CanonicalResource(strings.TrimSuffix(raw, "/"))
	if err != nil {
		return nil, fmt.Errorf("--issuer %w", err)
	}
	parsed, err := url.Parse(canonical)
	if err != nil || parsed.RawQuery != "" || parsed.Scheme != "https" && !wire.IsLoopback(parsed.Hostname()) {
		return nil, errors.New("--issuer must use https, except on loopback, and have no query")
	}
	client := fetch.New(
		fetch.Options{AllowLoopback: wire.IsLoopback(parsed.Hostname()), AllowNetworks: privateNetworks},
	)
	get := trust.Through(client.Get)
	download := func(ctx context.Context) (keys []jose.JSONWebKey, err error) {
		location, err := trust.DiscoverKeys(ctx, get, canonical, trust.OAuth, trust.OpenID)
		if err == nil {
			keys, err = trust.FetchKeys(ctx, get, location, "", log)
		}
		if err != nil {
			log.WarnContext(ctx, "the runner cannot fetch the issuer's keys", "issuer", canonical, "error", err)
		}
		return keys, err
	}
	keys := trust.NewCache(keyTiming, now, download)
	return &issuer{url: canonical, now: now, keys: keys, verifier: trust.NewVerifier(client, now, log)}, nil
}

// isReady reports whether the keys have ever been fetched, and tries to fetch them if not.
func (i *issuer) isReady(ctx context.Context) bool {
	if len(i.keys.Latest()) > 0 {
		return true
	}
	_, err := i.keys.Get(ctx, func(keys []jose.JSONWebKey) bool { return len(keys) > 0 })
	return err == nil
}

// A callerToken is what a good Authz-Caller says.
type callerToken struct {
	subject string
	// holder tells apart a subject's clients and sub-agents.
	holder       string
	method, name string
}

// verify takes only a caller token for that server. Its error completes a sentence that begins with the header's name.
func (i *issuer) verify(ctx context.Context, raw, server string) (*callerToken, error) {
	if len(raw) > maxTokenBytes {
		return nil, errors.New("is longer than 16 KiB")
	}
	unverified, err := trust.Parse(raw)
	switch {
	case err != nil:
		return nil, err
	case unverified.Type() != wire.TypCaller: // An access token has the same issuer, audience and key (RFC 8725 §3.11).
		return nil, errors.New("is a token of another type")
	case unverified.Issuer() != i.url:
		return nil, errors.New("is not from the runner's --issuer")
	}
	var token *trust.Token
	_, err = i.keys.Get(ctx, func(keys []jose.JSONWebKey) bool {
		token, _ = i.verifier.Verify(ctx, unverified, trust.Source{Keys: &jose.JSONWebKeySet{Keys: keys}})
		return token != nil
	})
	switch {
	case errors.Is(err, trust.ErrUnavailable):
		return nil, trust.ErrKeysUnavailable
	case err != nil:
		return nil, errors.New("is not signed by any of the issuer's keys")
	case !slices.Equal(token.Audience, []string{i.url + "/mcp/" + server}):
		return nil, errors.New("is for another server. A server must have the same name in the catalog and the runner")
	}
	if err := token.CheckTimes(i.now()); err != nil {
		return nil, err
	}
	return callerTokenOf(token)
}

func callerTokenOf(token *trust.Token) (*callerToken, error) {
	var claims wire.Claims
	err := errors.Join(
		token.Decode("mcp_method", &claims.Method),
		token.Decode("mcp_name", &claims.Name),
		token.Decode("client_id", &claims.ClientID),
		token.Decode("grant_registration", &claims.Registration),
		token.Decode("act", &claims.Actor),
	)
	if err != nil || token.Subject == "" {
		return nil, errors.New("has no subject, or a claim of the wrong type")
	}
	holder := string(encode(append([]string{claims.IssuedTo()}, claims.Actor.Chain()...)))
	return &callerToken{subject: token.Subject, holder: holder, method: claims.Method, name: claims.Name}, nil
}
