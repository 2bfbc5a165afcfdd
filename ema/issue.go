package ema

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
)

// Issue is the token exchange that gives an ID-JAG (the draft, §4.3): for the ID token
// or the refresh token of a sign-in at /idp, or for a company provider's ID token.
func Issue(verifier *trust.Verifier) oauth.GrantType {
	return oauth.GrantType{
		Name: wire.GrantTokenExchange, Action: receipt.IDJAGIssue, Needs: catalog.GrantIDJAG,
		Identify: issuer{verifier}.identify,
	}
}

type issuer struct{ verifier *trust.Verifier }

func (i issuer) identify(ctx context.Context, attempt *grant.Attempt, form url.Values, request *grant.Request) error {
	if form.Get("requested_token_type") != wire.TokenTypeIDJAG {
		return grant.Refuse(wire.InvalidRequest, "The requested_token_type must be %s.", wire.TokenTypeIDJAG)
	}
	if !form.Has("audience") {
		return grant.Refuse(
			wire.InvalidRequest,
			"The audience parameter is missing. Send the issuer of the MCP server's authorization server.",
		)
	}
	subjectToken, err := oauth.SubjectToken(form, wire.TokenTypeIDToken, wire.TokenTypeRefreshToken)
	if err != nil {
		return err
	}
	request.Wants = policy.IDJAG
	request.TellsDenial = true
	if len(slices.Compact(slices.Clone(form["audience"]))) > 1 { // §4.3.3
		return grant.Refuse(
			wire.InvalidRequest,
			"The request names more than one audience. Ask for one ID-JAG for each.",
		)
	}
	if request.Audience, err = oauth.OneURL("audience", form["audience"]); err != nil {
		return err
	}
	if form.Get("subject_token_type") == wire.TokenTypeRefreshToken {
		return fromRefreshToken(ctx, attempt, subjectToken, request)
	}
	unverified, err := trust.Parse(subjectToken)
	switch {
	case err != nil:
		return idToken.invalid(err)
	case !unverified.CouldBeIDToken():
		return idToken.invalid(errors.New("has the typ of another kind of token"))
	case unverified.Issuer() == attempt.Tenant.Issuer(tenant.IdentityProvider):
		return fromOwnIDToken(ctx, attempt, subjectToken, request)
	default:
		return i.fromOutsideIDToken(ctx, attempt, unverified, request)
	}
}

// fromRefreshToken spends nothing, since the answer has no place for a successor.
func fromRefreshToken(ctx context.Context, attempt *grant.Attempt, token string, request *grant.Request) error {
	if !request.Client.May(catalog.GrantRefreshToken) {
		return grant.Refuse(
			wire.UnauthorizedClient,
			"Client %s may not use refresh tokens. Add refresh_token to its grants.",
			request.Client.ID,
		)
	}
	held, err := attempt.Hold(ctx, tenant.IdentityProvider, grant.RefreshToken, token, request.Client)
	switch {
	case err != nil:
		return err
	case held == nil:
		return grant.RefreshToken.Unknown()
	case held.Reused():
		return held.EndForReuse()
	}
	if err := held.CheckAge(); err != nil {
		return err
	}
	held.Touch()
	held.Identify(request)
	return nil
}

func fromOwnIDToken(ctx context.Context, attempt *grant.Attempt, token string, request *grant.Request) error {
	claims, err := attempt.VerifyOwn(tenant.IdentityProvider, wire.TypIDToken, token)
	if err != nil {
		return idToken.invalid(err)
	}
	if claims.Audience != request.Client.ID { // §4.3.3
		return idToken.invalid(errors.New("was issued to another client"))
	}
	request.Grant, request.BoundKey = grant.FromClaims(claims), claims.BoundKey()
	request.Subject, err = attempt.LoadSubject(ctx, claims.Subject)
	return err
}

func (i issuer) fromOutsideIDToken(
	ctx context.Context,
	attempt *grant.Attempt,
	unverified *trust.Unverified,
	request *grant.Request,
) error {
	// Without client authentication, an ID token that leaked from elsewhere would be enough.
	if err := oauth.RequireConfidential(request.Client); err != nil {
		return err
	}
	provider, token, err := i.verifyIDToken(ctx, attempt, unverified, request.Client)
	if err != nil {
		return err
	}
	statement, err := directory.FromIDToken(provider, token)
	if err != nil {
		return idToken.invalid(err)
	}
	if request.BoundKey, err = token.BoundKey(); err != nil {
		return idToken.invalid(err)
	}
	request.Grant = attempt.Begin(policy.ViaIDToken, provider.Name)
	request.Grant.Ends = endOf(token, attempt.Now)
	request.Subject, err = attempt.Recognize(ctx, statement)
	return err
}

func (i issuer) verifyIDToken(
	ctx context.Context,
	attempt *grant.Attempt,
	unverified *trust.Unverified,
	client *grant.Client,
) (*catalog.Provider, *trust.Token, error) {
	provider, err := idToken.provider(attempt.Catalog, unverified)
	if err != nil {
		return nil, nil, err
	}
	audience := client.IDPClientIDs[provider.Name]
	if audience == "" {
		return nil, nil, grant.Refuse(
			wire.InvalidGrant,
			"Client %s may not bring ID tokens from %s. Add its ID there to its idp_client_ids.",
			client.ID,
			provider.Name,
		)
	}
	token, err := idToken.verify(ctx, i.verifier, provider, unverified)
	if err != nil {
		return nil, nil, err
	}
	if err := token.CheckIDToken(audience, attempt.Now); err != nil { // §4.3.3
		return nil, nil, idToken.invalid(err)
	}
	return provider, token, nil
}

// endOf is when a grant from an ID token ends: with the token or, for one that
// only the leeway admits, with the leeway.
func endOf(token *trust.Token, now time.Time) time.Time {
	if token.Expiry.Unix() > now.Unix() {
		return token.Expiry
	}
	return token.Expiry.Add(trust.Leeway)
}
