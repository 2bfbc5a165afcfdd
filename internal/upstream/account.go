package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/upstream/tokenstore"
	"github.com/authz/authz/internal/wire"
)

// These mean that only the person can make a connection work again.
var endedErrors = []string{"invalid_grant", "interaction_required", "consent_required", "login_required"}

// account is the person's own OAuth account. They have a connection for each set of scopes.
type account struct{ *Service }

func (k account) supply(ctx context.Context, o *order) (supplier, error) {
	c, err := k.accountClient(k.parts.DB.Read(ctx), o.tenant, o.upstream)
	if err != nil {
		return nil, err
	} else if c == nil {
		return nil, o.needsConnection()
	}
	entries, err := k.parts.Tokens.ConnectionsOf(ctx, o.tenant.Name, o.subject, o.upstream.Name)
	if err != nil {
		return nil, err
	}
	entry, err := c.choose(entries, o.scopes, o.decision.Backed())
	if entry == nil {
		return nil, cmp.Or(err, o.needsConnection())
	}
	gained := c.gained(entries)
	o.decision.Widen(policy.Union(entry.Has(), gained))
	supply := k.from(o, c, entry)
	return func(ctx context.Context, limit time.Duration) (credential, error) {
		found, err := supply(ctx, limit)
		found.scopes = policy.Union(found.scopes, gained)
		return found, err
	}, nil
}

// from supplies one connection's token.
func (k account) from(o *order, c *client, entry *tokenstore.Entry) supplier {
	return k.kept(o, c.slot(o.tenant, entry.Owner, entry.AskedFor()), tokenstore.Renewal{
		Ask: func(ctx context.Context, previous tokenstore.Tokens) (tokenstore.Tokens, error) {
			return k.refresh(ctx, o.tenant, c, previous, entry.AskedFor())
		},
		// Nobody has been given them.
		Discard: func(ctx context.Context, tokens tokenstore.Tokens) { _ = c.revoke(ctx, tokens) },
	})
}

// gained are the scopes that each of a person's tokens has, at a provider whose earlier tokens gain what is granted
// later.
func (c *client) gained(entries []tokenstore.Entry) (scopes []string) {
	for _, entry := range entries {
		if c.preset.accumulates && entry.Recipient == c.recipient() {
			scopes = policy.Union(scopes, entry.Has())
		}
	}
	return scopes
}

// choose takes the narrowest of a person's connections that covers the scopes, and that the caller's token backs.
// With neither a connection nor an error, they should connect.
func (c *client) choose(entries []tokenstore.Entry, scopes, backed []string) (_ *tokenstore.Entry, failure error) {
	gained := c.gained(entries)
	byWidth := func(a, b tokenstore.Entry) int { return len(a.Has()) - len(b.Has()) }
	for _, entry := range slices.SortedStableFunc(slices.Values(entries), byWidth) {
		isOwn := slices.Equal(entry.AskedFor(), scopes) // The person may have granted less, and is not asked again.
		has := policy.Union(entry.Has(), gained)
		if !entry.Serves(c.recipient()) || !isOwn && len(policy.Among(scopes, has)) < len(scopes) {
			continue
		}
		err := checkWidth(c.upstream, has, backed)
		if err == nil {
			return &entry, nil
		}
		if isOwn || c.preset.accumulates { // Connecting again would give the same.
			failure = err
		}
	}
	return nil, failure
}

func (c *client) slot(t *tenant.Tenant, person string, scopes []string) tokenstore.Slot {
	return tokenstore.Slot{
		Tenant:       t,
		Upstream:     c.upstream.Name,
		Owner:        person,
		Scopes:       scopes,
		Recipient:    c.recipient(),
		IsConnection: true,
	}
}

// accountClient asks nobody. It returns nil for an MCP server that we have not registered with.
func (s *Service) accountClient(db *gorm.DB, t *tenant.Tenant, u *catalog.Upstream) (*client, error) {
	if u.Provider != catalog.MCPAccounts {
		return s.clientOf(u), nil
	}
	found, _, err := storedRegistration(db, t, u)
	if err != nil || found == nil {
		return nil, err
	}
	return s.registeredClient(u, *found), nil
}

func (k account) refresh(
	ctx context.Context,
	t *tenant.Tenant,
	c *client,
	previous tokenstore.Tokens,
	asked []string,
) (tokenstore.Tokens, error) {
	tokens, err := c.refresh(ctx, previous, asked)
	failure, ok := errors.AsType[*providerError](err)
	if ok && (slices.Contains(endedErrors, failure.code) || slices.Contains(c.preset.ended, failure.code) ||
		k.dropIfForgotten(ctx, t, c, failure)) {
		err = fmt.Errorf("%w (%s)", tokenstore.ErrEnded, failure.code)
	}
	return tokens, err
}

func (c *client) refresh(ctx context.Context, previous tokenstore.Tokens, asked []string) (tokenstore.Tokens, error) {
	if previous.Refresh == "" {
		return previous, fmt.Errorf("%w (it gave no refresh token)", tokenstore.ErrEnded)
	}
	form := url.Values{"grant_type": {wire.GrantRefreshToken}, "refresh_token": {previous.Refresh}}
	if c.preset.scopeOnRefresh {
		form.Set("scope", strings.Join(c.scopeParameter(asked), " "))
	}
	tokens, err := c.token(ctx, form, previous.Granted)
	tokens.Refresh = cmp.Or(tokens.Refresh, previous.Refresh) // RFC 6749 §6
	return tokens, err
}

func (k account) test(ctx context.Context, t *tenant.Tenant, u *catalog.Upstream) (string, error) {
	c, err := k.clientToConnect(ctx, t, u)
	if err != nil {
		return "", err
	}
	detail, err := c.probe(ctx, codeForm(t, u, notAToken, newVerifier(u)))
	if failure, ok := errors.AsType[*providerError](err); ok && k.dropIfForgotten(ctx, t, c, failure) {
		return "", &providerError{cause: "the provider has forgotten our registration, so authz will make another"}
	}
	return detail, err
}

func codeForm(t *tenant.Tenant, u *catalog.Upstream, code, verifier string) url.Values {
	return url.Values{
		"grant_type":    {wire.GrantAuthorizationCode},
		"code":          {code},
		"code_verifier": {verifier},
		"redirect_uri":  {CallbackURL(t, u.Name)},
	}
}
