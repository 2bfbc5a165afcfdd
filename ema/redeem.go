package ema

import (
	"context"
	"errors"
	"fmt"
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

var errReplayed = errors.New("was used before; get a new one for each access token")

// Redeem is the grant type that takes an ID-JAG (the draft, §4.4).
func Redeem(verifier *trust.Verifier) oauth.GrantType {
	return oauth.GrantType{
		Name: wire.GrantJWTBearer, Action: receipt.TokenIssue, Needs: catalog.GrantIDJAG,
		Identify: redeemer{verifier}.identify,
	}
}

// RedeemBound is Redeem under the name that the draft gives it for a request with a DPoP proof.
func RedeemBound(verifier *trust.Verifier) oauth.GrantType {
	grantType := Redeem(verifier)
	grantType.Name = wire.GrantJWTDPoP
	return grantType
}

type redeemer struct{ verifier *trust.Verifier }

func (r redeemer) identify(ctx context.Context, attempt *grant.Attempt, form url.Values, request *grant.Request) error {
	request.NeedsKey = form.Get("grant_type") == wire.GrantJWTDPoP
	request.TellsDenial = true
	assertion := form.Get("assertion")
	if assertion == "" {
		return grant.Refuse(wire.InvalidRequest, "The assertion parameter is missing. Send the ID-JAG in it.")
	}
	unverified, err := trust.Parse(assertion)
	switch {
	case err != nil:
		return idJAG.invalid(err)
	case unverified.Type() != wire.TypIDJAG: // §4.4.1
		return grant.Refuse(
			wire.InvalidGrant,
			"The assertion's typ is not %s. If it is an ID token, exchange it for an ID-JAG at %s first. "+
				"If it is a workload's JWT, send it without client credentials.",
			wire.TypIDJAG,
			attempt.Tenant.Issuer(tenant.IdentityProvider),
		)
	case unverified.Issuer() == attempt.Tenant.Issuer(tenant.IdentityProvider):
		return redeemOwn(ctx, attempt, assertion, request)
	default:
		return r.redeemOutside(ctx, attempt, unverified, request)
	}
}

// redeemOutside begins a grant from a trusted provider's ID-JAG.
func (r redeemer) redeemOutside(
	ctx context.Context,
	attempt *grant.Attempt,
	unverified *trust.Unverified,
	request *grant.Request,
) error {
	provider, err := idJAG.provider(attempt.Catalog, unverified)
	if err != nil {
		return err
	}
	if !provider.IDJAG.Accept {
		return grant.Refuse(
			wire.InvalidGrant,
			"Identity provider %s is not trusted for ID-JAGs. Set its id_jag.accept.",
			provider.Name,
		)
	}
	token, err := idJAG.verify(ctx, r.verifier, provider, unverified)
	if err != nil {
		return err
	}
	if err := checkOutside(attempt, token, request); err != nil {
		return idJAG.invalid(err)
	}
	statement, err := directory.FromIDJAG(provider, token)
	if err != nil {
		return idJAG.invalid(err)
	}
	if err := attempt.CheckSinceRestore(token.IssuedAt); err != nil && !provider.IDJAG.Reusable {
		return idJAG.invalid(err)
	}
	use := grant.SingleUse{Kind: string(idJAG), Issuer: token.Issuer, ID: token.ID, Expiry: token.Expiry}
	if !provider.IDJAG.Reusable && !attempt.SpendIfGranted(use) {
		return idJAG.invalid(errReplayed)
	}
	request.Grant = attempt.Begin(policy.ViaIDJAG, provider.Name)
	request.Subject, err = attempt.Recognize(ctx, statement)
	return err
}

// redeemOwn continues the grant behind an ID-JAG from /idp. That is an issuer of
// its own, with its own keys, so no issuer redeems what it signed (the draft,
// "Cross-Domain Use").
func redeemOwn(ctx context.Context, attempt *grant.Attempt, assertion string, request *grant.Request) error {
	claims, err := attempt.VerifyOwn(tenant.IdentityProvider, wire.TypIDJAG, assertion)
	if err == nil {
		err = checkAddressing(attempt, []string{claims.Audience}, claims.ClientID, request.Client)
	}
	if err == nil {
		request.Resources, err = canonicalResources([]string{claims.Resource})
	}
	if err == nil {
		err = attempt.CheckSinceRestore(time.Unix(claims.IssuedAt, 0))
	}
	if err != nil {
		return idJAG.invalid(err)
	}
	if !attempt.SpendIfGranted(
		grant.SingleUse{Kind: string(idJAG), Issuer: claims.Issuer, ID: claims.ID, Expiry: time.Unix(claims.Expiry, 0)},
	) {
		return idJAG.invalid(errReplayed)
	}
	request.Grant = grant.FromClaims(claims)
	request.Limit = &policy.Limit{Scopes: wire.Scopes(claims.Scope)}
	request.BoundKey = claims.BoundKey()
	request.Subject, err = attempt.LoadSubject(ctx, claims.Subject)
	return err
}

// checkOutside applies the processing rules of §4.4.1, and limits the request to
// what the ID-JAG covers.
func checkOutside(attempt *grant.Attempt, token *trust.Token, request *grant.Request) error {
	if err := oauth.CheckShortLived(token, attempt.Now); err != nil {
		return err
	}
	clientID, err := token.Text("client_id")
	if err != nil {
		return err
	}
	if err := checkAddressing(attempt, token.Audience, clientID, request.Client); err != nil {
		return err
	}
	if request.Resources, err = resourcesOf(token); err != nil {
		return err
	}
	if err := checkGoverned(attempt.Catalog, request.Resources); err != nil {
		return err
	}
	if request.BoundKey, err = token.BoundKey(); err != nil { // The draft, "Sender Constraining Tokens"
		return err
	}
	request.Limit, err = limitOf(token)
	return err
}

func checkAddressing(attempt *grant.Attempt, audience []string, clientID string, client *grant.Client) error {
	if issuer := attempt.Tenant.Issuer(tenant.AuthorizationServer); !slices.Equal(audience, []string{issuer}) {
		return fmt.Errorf("must have %s as its only aud", issuer)
	}
	if clientID != client.ID {
		return fmt.Errorf("must have %s, the client that presents it, as its client_id", client.ID)
	}
	return nil
}

// resourcesOf returns nil for an ID-JAG that names no resource.
func resourcesOf(token *trust.Token) ([]string, error) {
	if !token.Has("resource") {
		return nil, nil
	}
	resources, err := token.List("resource")
	if err != nil {
		return nil, err
	}
	if len(resources) == 0 {
		return nil, errors.New("has an empty list of resources")
	}
	return canonicalResources(resources)
}

// checkGoverned refuses a list with a resource that is not ours (§4.4.1), since a client may have been led to show
// the ID-JAG there (§9.5). A single resource is the target, which the shared step refuses with its reason.
func checkGoverned(current *catalog.Snapshot, resources []string) error {
	if len(resources) < 2 {
		return nil
	}
	for _, resource := range resources {
		if server := current.ServerAt(resource); server == nil || server.AuthorizationServer != nil {
			return fmt.Errorf(
				"names %s among its resources, which is no server of this issuer",
				grant.ShowURL(resource),
			)
		}
	}
	return nil
}

func canonicalResources(resources []string) ([]string, error) {
	canonical := make([]string, len(resources))
	for i, resource := range resources {
		var err error
		if canonical[i], err = wire.CanonicalResource(resource); err != nil {
			return nil, fmt.Errorf("has a resource that %w", err)
		}
	}
	slices.Sort(canonical)
	return slices.Compact(canonical), nil
}

// limitOf returns nil for an ID-JAG that leaves the scope to us. An empty scope is
// a limit, and gives nothing.
func limitOf(token *trust.Token) (*policy.Limit, error) {
	// The draft lets us omit authorization details, but not to grant more in their place.
	var details []struct{}
	if token.Decode("authorization_details", &details) != nil {
		return nil, errors.New("has authorization_details that are not an array of objects")
	}
	if !token.Has("scope") {
		if token.Has("authorization_details") {
			return nil, errors.New(
				"limits access by authorization_details alone, which are not supported; give it a scope",
			)
		}
		return nil, nil
	}
	scope, err := token.Text("scope")
	return &policy.Limit{Scopes: wire.Scopes(scope)}, err
}
