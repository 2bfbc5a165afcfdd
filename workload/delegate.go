package workload

import (
	"context"
	"net/url"
	"slices"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
)

// Delegate is the token exchange by which a token's holder hands part of it to a workload.
func Delegate() oauth.GrantType {
	return oauth.GrantType{
		Name:     wire.GrantTokenExchange,
		Action:   receipt.DelegationGive,
		Needs:    catalog.GrantTokenExchange,
		Identify: identifyGiver,
		Takes: func(form url.Values, _ bool) bool {
			return form.Get("requested_token_type") == wire.TokenTypeDelegation
		},
	}
}

func identifyGiver(ctx context.Context, attempt *grant.Attempt, form url.Values, request *grant.Request) error {
	token, err := oauth.SubjectToken(form, wire.TokenTypeAccessToken)
	if err != nil {
		return err
	}
	claims, err := attempt.VerifyOwn(tenant.AuthorizationServer, wire.TypAccessToken, token)
	switch {
	case err != nil:
		return grant.Refuse(wire.InvalidRequest, "The subject_token %v.", err) // RFC 8693 §2.2.2
	case claims.Holder() != request.Client.OwnID():
		return grant.Refuse(
			wire.InvalidRequest,
			"Only a token's holder may delegate it: its client, or the workload that is its latest actor.",
		).Because(wire.NotPermitted)
	// Whoever was sent the token could give this client's ID.
	case request.Client.IsPublic() && claims.BoundKey() == "":
		return grant.Refuse(
			wire.UnauthorizedClient,
			"Client %s is public, so it may delegate only a token that is bound to its key.",
			request.Client.ID,
		)
	case claims.GrantVia == "":
		return grant.Refuse(
			wire.InvalidRequest,
			"The subject_token is for an upstream, and cannot be delegated.",
		).Because(wire.NotPermitted)
	case len(form["audience"]) != 1:
		return grant.Refuse(wire.InvalidTarget, "Send one audience: the sub-agent, as workload:NAME.")
	case attempt.Catalog.Workload(form.Get("audience")) == nil:
		return grant.Refuse(
			wire.InvalidTarget,
			"The audience is not a workload that is listed. Write workload:NAME.",
		).Because(wire.NotPermitted)
	}
	request.Wants = policy.Delegation
	request.Actor = form.Get("audience")
	request.BoundKey = claims.BoundKey()
	if attempt.Tenant.IsOneAddress(claims.Audience) {
		if claims, err = narrowToNamed(attempt, claims, request); err != nil {
			return err
		}
	}
	return descend(ctx, attempt, claims, request)
}

// narrowToNamed lets a token for the one address be delegated only as one named server, with named scopes.
func narrowToNamed(attempt *grant.Attempt, claims *wire.Claims, request *grant.Request) (*wire.Claims, error) {
	const text = "A token for the one address is delegated for one server. Send its URL as resource, and a scope."
	server := attempt.Catalog.ServerAt(request.Resource)
	if server == nil {
		return nil, grant.Refuse(wire.InvalidTarget, text).Because(wire.NotPermitted)
	}
	if len(policy.Among(request.Scopes, server.Scopes)) == 0 {
		return nil, grant.Refuse(wire.InvalidScope, text).Because(wire.NotPermitted)
	}
	return grant.Narrow(claims, server), nil
}

// descend keeps a request within what was presented.
func descend(ctx context.Context, attempt *grant.Attempt, from *wire.Claims, request *grant.Request) error {
	resource, err := wire.CanonicalResource(from.Audience)
	if err != nil {
		return err
	}
	request.Presented, request.Grant = from, grant.FromClaims(from)
	request.Resources = []string{resource}
	request.Limit = &policy.Limit{Scopes: wire.Scopes(from.Scope)}
	request.Subject, err = attempt.LoadSubject(ctx, from.Subject)
	return err
}

// Take is the token exchange by which a workload trades a delegation for an access token.
func (f *Federation) Take() oauth.GrantType {
	return oauth.GrantType{
		Name:     wire.GrantTokenExchange,
		Action:   receipt.DelegationTake,
		Needs:    catalog.GrantTokenExchange,
		Identify: identifyTaker,
		Takes: func(form url.Values, _ bool) bool {
			return form.Get("subject_token_type") == wire.TokenTypeDelegation
		},
		Authenticate: func(ctx context.Context, attempt *grant.Attempt, form url.Values) (*grant.Client, error) {
			if !form.Has("actor_token") || form.Get("actor_token_type") != wire.TokenTypeJWT {
				return nil, grant.Refuse(
					wire.InvalidRequest,
					"A handle opens nothing alone. Send the workload's JWT as actor_token, with actor_token_type %s.",
					wire.TokenTypeJWT,
				)
			}
			return f.Authenticate(ctx, attempt, form.Get("actor_token"), wire.InvalidRequest)
		},
	}
}

func identifyTaker(ctx context.Context, attempt *grant.Attempt, form url.Values, request *grant.Request) error {
	if wanted := form.Get("requested_token_type"); wanted != "" && wanted != wire.TokenTypeAccessToken {
		return grant.Refuse(
			wire.InvalidRequest,
			"A delegation gives only an access token. To delegate further, exchange that.",
		)
	}
	var err error
	request.Resource, err = oauth.OneURL("resource or audience", slices.Concat(form["resource"], form["audience"]))
	if err != nil {
		return err
	}
	handle := form.Get("subject_token")
	if grant.IsStanding(handle) {
		return takeStanding(ctx, attempt, handle, request)
	}
	delegated, err := grant.OpenDelegation(attempt.Tenant, handle, attempt.Now)
	if err != nil {
		return grant.Refuse(wire.InvalidRequest, "The subject_token %v.", err)
	}
	if delegated.Holder() != request.Client.ID {
		return grant.Refuse(
			wire.InvalidRequest,
			"The delegation was made for another workload.",
		).Because(wire.NotPermitted)
	}
	// The sub-agent proves a key of its own, and its token is bound to that.
	request.NeedsKey = delegated.BoundKey() != ""
	return descend(ctx, attempt, delegated, request)
}
