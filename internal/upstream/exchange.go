package upstream

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/upstream/tokenstore"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
)

// Exchange is the grant type.
func (s *Service) Exchange() oauth.GrantType {
	return oauth.GrantType{
		Name: wire.GrantTokenExchange, Action: receipt.TokenExchange, Needs: catalog.GrantTokenExchange,
		Identify: identify, Arrange: s.arrange,
	}
}

func identify(ctx context.Context, attempt *grant.Attempt, form url.Values, request *grant.Request) error {
	if err := oauth.RequireConfidential(request.Client); err != nil {
		return err
	}
	subjectToken, err := oauth.SubjectToken(form, wire.TokenTypeAccessToken, wire.TokenTypeJWT)
	if err != nil {
		return err
	}
	if wanted := form.Get("requested_token_type"); wanted == wire.TokenTypeIDJAG {
		return grant.Refuse(
			wire.InvalidRequest,
			"ID-JAGs are issued by %s.",
			attempt.Tenant.Issuer(tenant.IdentityProvider),
		)
	} else if wanted != "" && wanted != wire.TokenTypeAccessToken {
		return grant.Refuse(
			wire.InvalidRequest,
			"The requested_token_type must be %s, or left out.",
			wire.TokenTypeAccessToken,
		)
	}
	target, err := targetOf(form)
	if err != nil {
		return err
	}
	request.Resource, request.UpstreamName = target.URL, target.Name

	typ := wire.TypAccessToken
	if form.Get("subject_token_type") == wire.TokenTypeJWT {
		typ = wire.TypCaller
	}
	claims, err := attempt.VerifyOwn(tenant.AuthorizationServer, typ, subjectToken)
	if err != nil {
		return grant.Refuse(wire.InvalidRequest, "The subject_token %v.", err) // §2.2.2
	}
	claims = attempt.ClaimsFor(request.Client, claims)
	request.Wants, request.Presented, request.Actor = policy.UpstreamToken, claims, request.Client.Subject()
	if meant := attempt.UpstreamsMeant(request); len(meant) == 1 && meant[0].NeedsRSA() {
		if err := attempt.NeedRSA(ctx); err != nil {
			return err
		}
	}
	if claims.Receipt != "" { // The exchange is part of that call, even if the backend passes on no trace.
		attempt.Receipt().Follows, attempt.Receipt().TraceID = claims.Receipt, claims.TraceID
	}
	request.Grant = grant.FromClaims(claims)
	request.Limit = &policy.Limit{Scopes: wire.Scopes(claims.Scope)}
	request.RejectedHash = form.Get(wire.RejectedParameter)
	request.Subject, err = attempt.LoadSubject(ctx, claims.Subject)
	return err
}

// targetOf reads which upstream is asked for. RFC 8693 §2.1 lets either parameter give its URL, and lets the
// audience be a logical name beside the resource.
func targetOf(form url.Values) (target wire.UpstreamRef, err error) {
	urls := slices.Clone(form["resource"])
	for _, audience := range form["audience"] {
		switch {
		case !wire.IsUpstreamName(audience):
			urls = append(urls, audience)
		case target.Name != "" && target.Name != audience:
			const text = "The request names more than one upstream. Ask for one token for each."
			return target, grant.Refuse(wire.InvalidTarget, text)
		default:
			target.Name = audience
		}
	}
	target.URL, err = oauth.OneURL("resource or audience", urls)
	if err == nil && target.URL == "" {
		err = grant.Refuse(wire.InvalidTarget, "Send the upstream's URL as the resource parameter.")
	}
	return target, err
}

// arrange finds where a decision's credential will come from.
func (s *Service) arrange(
	ctx context.Context,
	attempt *grant.Attempt,
	request *grant.Request,
	decision *grant.Decision,
) (oauth.Delivery, error) {
	u := decision.Upstream()
	if u.Kind == catalog.UpstreamJWT {
		return nil, nil
	}
	if u.CannotNarrow() {
		decision.Widen(u.Scopes())
	}
	o := &order{
		tenant:       attempt.Tenant,
		upstream:     u,
		scopes:       decision.Scopes(),
		subject:      request.Subject.ID,
		agent:        attempt.Catalog.IDOf(request.Presented.ClientID, request.Presented.Registration),
		named:        append(request.Presented.Actor.Chain(), request.Client.ID, request.Subject.Email),
		rejectedHash: request.RejectedHash,
		decision:     decision,
	}
	supply, err := s.kinds[u.Kind].supply(ctx, o)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (wire.TokenResponse, error) {
		answer := decision.Terms()
		found, err := supply(ctx, time.Duration(answer.ExpiresIn)*time.Second)
		if err != nil {
			return answer, refusalFor(o, err)
		}
		if err := checkWidth(u, found.scopes, decision.Backed()); err != nil {
			return answer, err
		}
		answer.AccessToken = found.token
		answer.ExpiresIn = max(int64(found.usableFor.Seconds()), 1)
		answer.Scope = strings.Join(policy.Among(decision.Backed(), found.scopes), " ")
		if u.Header != "" {
			answer.TokenType, answer.Header = "N_A", u.Header
		}
		return answer, nil
	}, nil
}

// checkWidth refuses a provider's credential that can do more than the caller's token backs.
func checkWidth(u *catalog.Upstream, has, backed []string) error {
	if excess := policy.TooWide(u, has, backed); excess != "" {
		return grant.Refuse(wire.InvalidScope, "%s", excess).Because(wire.NotPermitted)
	}
	return nil
}

func refusalFor(o *order, err error) error {
	failure, fromProvider := errors.AsType[*providerError](err)
	switch {
	case errors.Is(err, tokenstore.ErrEnded),
		errors.Is(err, tokenstore.ErrRejected) && o.upstream.Kind == catalog.UpstreamAccount:
		return o.needsConnection()
	case errors.Is(err, tokenstore.ErrRejected), errors.Is(err, errKeyRejected):
		const format = "Upstream %s has no credential that works: %v. An administrator must look at it."
		return grant.Refuse(wire.InvalidTarget, format, o.upstream.Name, err).Because(wire.NotPermitted)
	case fromProvider && failure.refusesCaller() && o.upstream.Kind != catalog.UpstreamAccount:
		return grant.Refuse(
			wire.InvalidTarget,
			"Upstream %s gave no credential: %v.",
			o.upstream.Name,
			err,
		).Because(wire.NotPermitted)
	case isProvidersFault(err):
		return grant.Refuse(
			wire.TemporarilyUnavailable,
			"Upstream %s gave no credential: %v. Nothing was lost; try again.",
			o.upstream.Name,
			err,
		)
	default:
		return err
	}
}

// isProvidersFault includes what another replica has heard.
func isProvidersFault(err error) bool {
	_, fromProvider := errors.AsType[*providerError](err)
	_, fromReplica := errors.AsType[*tokenstore.FailedError](err)
	return fromProvider || fromReplica || errors.Is(err, tokenstore.ErrSlow)
}
