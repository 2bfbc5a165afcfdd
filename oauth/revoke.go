package oauth

import (
	"context"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// aboutToken runs a client's request about the token in its form. A token shows
// its own type, so token_type_hint is not read.
func (i *Issuer) aboutToken(
	c echo.Context,
	action receipt.Action,
	try func(context.Context, *grant.Attempt, *grant.Client, string) error,
) error {
	return i.RunAsClient(
		c,
		action,
		func(ctx context.Context, attempt *grant.Attempt, client *grant.Client, form url.Values) error {
			if !form.Has("token") {
				return invalidRequest("The token parameter is missing.")
			}
			return try(ctx, attempt, client, form.Get("token"))
		},
	)
}

// revoke is RFC 7009. A refresh token takes its whole grant with it, and any other only itself.
func (i *Issuer) revoke(c echo.Context) error {
	err := i.aboutToken(
		c,
		receipt.TokenRevoke,
		func(ctx context.Context, attempt *grant.Attempt, client *grant.Client, token string) error {
			kind := grant.RefreshToken
			if grant.IsStanding(token) {
				kind = grant.Standing
			}
			held, err := attempt.Hold(ctx, i.role, kind, token, client)
			if err != nil {
				return err
			}
			claims, issuedTo := i.signedHere(attempt, token)
			switch {
			case held != nil:
				attempt.End(held.ID)
			case claims == nil: // §2.2: an invalid token is no error.
				attempt.SkipReceipt()
				return nil
			case issuedTo != client.OwnID() && claims.Holder() != client.OwnID(): // §2.1
				return grant.Refuse(wire.InvalidGrant, "The token was issued to another client.")
			default:
				attempt.Revoke(claims)
				_, err = attempt.LoadSubject(ctx, claims.Subject)
			}
			attempt.Accept()
			return err
		},
	)
	if err != nil {
		return WriteError(c, i.Log, err)
	}
	return c.NoContent(http.StatusOK)
}

// signedHere returns nil unless the token is live, and comes back to us to be used.
func (i *Issuer) signedHere(attempt *grant.Attempt, token string) (claims *wire.Claims, issuedTo string) {
	if claims, err := attempt.VerifyOwn(i.role, wire.TypAccessToken, token); err == nil {
		return claims, claims.IssuedTo()
	}
	claims, err := attempt.VerifyOwn(i.role, wire.TypIDToken, token)
	if err == nil && i.role == tenant.IdentityProvider {
		return claims, claims.Audience
	}
	claims, err = attempt.VerifyOwn(i.role, wire.TypIDJAG, token)
	if err == nil && claims.Audience == attempt.Tenant.URL {
		return claims, claims.IssuedTo()
	}
	if claims, err := grant.OpenDelegation(attempt.Tenant, token, attempt.Now); err == nil {
		if giver := claims.Actor.Actor; giver != nil {
			return claims, giver.Subject
		}
		return claims, claims.IssuedTo()
	}
	return nil, ""
}
