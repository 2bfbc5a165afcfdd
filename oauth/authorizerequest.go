package oauth

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// MaxQuery bounds an authorization request, in bytes.
	MaxQuery = 8 << 10
	maxNonce = 512

	challengeMethod = "S256"
)

var (
	errBadThumbprint = invalidRequest("The dpop_jkt must be a key's SHA-256 thumbprint in base64url: 43 characters.")
	errNotForIDP     = grant.Refuse(
		wire.UnauthorizedClient,
		"A sign-in at /idp is for a listed client with id_jag among its grants.",
	)
)

// An S256 challenge is 32 bytes in base64url, without padding (RFC 7636 §4.2).
var challengePattern = regexp.MustCompile(`^[\w-]{43}$`)

func (a *authorization) readQuery(context.Context) error {
	if len(a.visit.Query) > MaxQuery {
		return invalidRequest("The request is longer than 8 KiB.")
	}
	query, err := url.ParseQuery(a.visit.Query)
	if err != nil {
		return invalidRequest("The request's query is not valid. Percent-encode each value.")
	}
	a.query = dropEmpty(query)
	return nil
}

func (a *authorization) findClient(ctx context.Context) (err error) {
	if len(a.query["client_id"]) != 1 {
		return invalidRequest("The request must have one client_id.")
	}
	if a.client, err = a.issuer.findClient(ctx, a.attempt, a.query.Get("client_id")); err != nil {
		return err
	} else if a.client == nil {
		return invalidClient(
			"No client has this client_id. It is not listed, not registered here, and not the https URL of a " +
				"metadata document.",
		)
	}
	a.attempt.SetClaimedClient(a.client)
	return nil
}

func (a *authorization) matchRedirect(context.Context) error {
	given := a.query["redirect_uri"]
	if len(given) == 0 { // OAuth 2.1 §2.3.2: a client's only one may be left out.
		given = a.client.RedirectURIs
	}
	if len(given) != 1 {
		return invalidRequest("The request must have one redirect_uri.")
	}
	uri, err := redirect.Parse(given[0])
	if err != nil {
		return invalidRequest("The redirect_uri %v.", err)
	}
	a.attempt.Receipt().RedirectHost = uri.Host()
	if !slices.ContainsFunc(a.client.RedirectURIs, uri.Matches) {
		var pending string
		if a.client.Listing != nil && a.client.Listing.DescribesItself() {
			pending = " If the client's metadata document has changed, the change waits for an administrator."
		}
		return invalidRequest(
			"The redirect_uri is not one of this client's. It must match whole, but for a loopback port.%s",
			pending,
		)
	}
	a.redirect = uri
	return nil
}

// checkProtocol comes before the sign-in, so that nobody signs in for a request that must fail.
func (a *authorization) checkProtocol(context.Context) error {
	q := a.query
	switch {
	case !q.Has("response_type"):
		return invalidRequest("The response_type parameter is missing. Send code.")
	case q.Get("response_type") != "code":
		return grant.Refuse(wire.UnsupportedResponseType, "The response_type must be code.")
	case q.Has("response_mode") && q.Get("response_mode") != "query":
		return invalidRequest("The response_mode must be query, or left out.")
	case q.Has("request"): // OpenID Connect Core §6
		return grant.Refuse(wire.RequestNotSupported, "Send the parameters in the query, and no request object.")
	case q.Has("request_uri"):
		return grant.Refuse(wire.RequestURINotSupported, "Send the parameters in the query, and no request_uri.")
	case !q.Has("code_challenge") || q.Get("code_challenge_method") != challengeMethod: // OAuth 2.1 §4.1.2.1
		return invalidRequest("Every client must use PKCE. Send a code_challenge, with code_challenge_method S256.")
	case !challengePattern.MatchString(q.Get("code_challenge")):
		return invalidRequest(
			"The code_challenge must be a SHA-256 hash in base64url without padding: 43 characters.",
		)
	case q.Has("dpop_jkt") && !trust.IsThumbprint(q.Get("dpop_jkt")): // RFC 9449 §10
		return errBadThumbprint
	case len(q.Get("nonce")) > maxNonce || !store.CanHold(q.Get("nonce")):
		return invalidRequest("The nonce must be text of at most 512 bytes.")
	case a.prompts("none") && q.Get("prompt") != "none": // OpenID Connect Core §3.1.2.1
		return invalidRequest("The prompt none goes with no other value.")
	}
	return checkRepeats(q)
}

func (a *authorization) checkClient(context.Context) error {
	switch {
	case !a.client.May(catalog.GrantAuthorizationCode):
		return grant.Refuse(
			wire.UnauthorizedClient,
			"This client may not sign people in. It needs authorization_code among its grants.",
		)
	case a.issuer.role == tenant.IdentityProvider && !a.client.May(catalog.GrantIDJAG):
		return errNotForIDP
	}
	return nil
}

func (a *authorization) readRequest(context.Context) (err error) {
	if a.request, err = readRequest(a.client, a.query); err != nil {
		return err
	}
	a.request.Purpose, a.request.BoundKey = grant.Authorize, a.query.Get("dpop_jkt")
	if a.issuer.role == tenant.IdentityProvider {
		a.request.Wants, a.request.Nonce = policy.Identity, a.query.Get("nonce")
	}
	return nil
}

// needsFreshSignIn reads prompt and max_age (OpenID Connect Core §3.1.2.1). The prompt
// consent changes nothing: clients send it with every offline_access.
func (a *authorization) needsFreshSignIn() (bool, error) {
	if a.prompts("login") || a.prompts("select_account") {
		return true, nil
	}
	if !a.query.Has("max_age") {
		return false, nil
	}
	maxAge, err := strconv.ParseInt(a.query.Get("max_age"), 10, 64)
	if err != nil || maxAge < 0 {
		return false, invalidRequest("The max_age must be a number of seconds.")
	}
	return a.session == nil || a.session.AuthTime == 0 || a.attempt.Now.Unix()-a.session.AuthTime >= maxAge, nil
}
