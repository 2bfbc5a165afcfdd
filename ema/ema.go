// Package ema is Enterprise-Managed Authorization, MCP's profile of the Identity
// Assertion JWT Authorization Grant (draft-ietf-oauth-identity-assertion-authz-grant,
// "the draft" below), in both roles. Sections are those of its version 06. Where the
// extension's stable text of 2026-07-28 allows more, that text holds.
//
// Redeem is the authorization server's: an ID-JAG from a trusted provider buys an
// access token. Issue is the identity provider's, at /idp: a sign-in there, or the
// company provider's ordinary ID token, buys an ID-JAG, so that EMA works where that
// provider has no support for it.
//
// This is not a supported Go API.
package ema

import (
	"context"
	"errors"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/wire"
)

// tokenKind names a presented token in a refusal.
type tokenKind string

const (
	idJAG   tokenKind = "ID-JAG"
	idToken tokenKind = "ID token"
)

// invalid takes an error that completes "The ID-JAG …" (RFC 7521 §4.1.1). For an ID token, version 06 has
// invalid_request. The stable text cites version 04, which has invalid_grant.
func (k tokenKind) invalid(err error) error {
	return grant.Refuse(wire.InvalidGrant, "The %s %v.", k, err)
}

// provider finds who issued a token. Nothing is fetched for an issuer that is not listed.
func (k tokenKind) provider(c *catalog.Snapshot, token *trust.Unverified) (*catalog.Provider, error) {
	provider := c.ProviderByIssuer(token.Issuer())
	if provider == nil {
		return nil, grant.Refuse(
			wire.InvalidGrant,
			"The %s is from %s, which is not the issuer of any identity provider. Issuers are compared exactly.",
			k,
			grant.ShowURL(token.Issuer()),
		)
	}
	return provider, nil
}

// verify checks a token's signature, and the claims that both kinds must have.
func (k tokenKind) verify(
	ctx context.Context,
	verifier *trust.Verifier,
	provider *catalog.Provider,
	unverified *trust.Unverified,
) (*trust.Token, error) {
	token, err := verifier.Verify(ctx, unverified, provider.KeySource())
	switch {
	case errors.Is(err, trust.ErrKeysUnavailable):
		return nil, grant.Refuse(
			wire.TemporarilyUnavailable,
			"The keys of identity provider %s could not be fetched. Try again; the server's log has the cause.",
			provider.Name,
		)
	case err != nil:
		return nil, k.invalid(err)
	case token.Subject == "":
		return nil, k.invalid(errors.New("has no sub"))
	case token.IssuedAt.IsZero():
		return nil, k.invalid(errors.New("has no iat"))
	}
	return token, nil
}
