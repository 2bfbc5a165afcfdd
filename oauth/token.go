package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/ory/fosite"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

var errUseNonce = grant.Refuse(
	wire.UseDPoPNonce,
	"Send the request again, with the DPoP-Nonce header's value as the proof's nonce.",
)

func (i *Issuer) token(c echo.Context) error {
	r := c.Request()
	form, malformed := readForm(c.Response().Writer, r)
	// With these set, fosite does not read the body again.
	r.Form, r.PostForm = form, form
	grantType := i.grants[0]
	if malformed == nil {
		grantType, malformed = i.chooseGrantType(r, form)
	}

	var request fosite.AccessRequester
	var response fosite.AccessResponder
	// undecided is an answer that decides nothing, and so has no receipt.
	var undecided error
	var s *session
	err := i.run(c, grantType.Action, func(ctx context.Context, attempt *grant.Attempt) error {
		undecided = nil
		if malformed != nil {
			return malformed
		}
		// The proof comes before all else, so that a challenge spends no code and no assertion.
		err := takeProof(c, attempt)
		if errors.Is(err, errUseNonce) {
			undecided = err
			attempt.SkipReceipt()
			return nil
		} else if err != nil {
			return err
		}
		s = &session{grantType: grantType, attempt: attempt}
		if request, err = i.provider.NewAccessRequest(ctx, r, s); err == nil && s.delivery == nil {
			response, err = i.provider.NewAccessResponse(ctx, request)
		}
		if status, ok := errors.AsType[*grant.DeviceStatusError](err); ok {
			undecided = status.Answer
			attempt.SkipReceipt()
			return nil
		}
		return err
	})
	if err == nil {
		err = undecided
	}
	if err != nil {
		return WriteError(c, i.Log, err)
	}
	if s.delivery != nil {
		return i.deliver(c, s)
	}
	i.provider.WriteAccessResponse(r.Context(), c.Response(), request, response)
	return nil
}

func (i *Issuer) deliver(c echo.Context, s *session) error {
	answer, receiptID, err := i.delivered(c.Request().Context(), s)
	if receiptID != "" {
		c.Response().Header().Set(wire.ReceiptHeader, receiptID)
	}
	if err != nil {
		return WriteError(c, i.Log, err)
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return c.JSON(http.StatusOK, answer)
}

// delivered adds a second receipt where the first does not say what the caller got: a failure, or more scopes.
func (i *Issuer) delivered(ctx context.Context, s *session) (_ wire.TokenResponse, receiptID string, _ error) {
	first := *s.attempt.Receipt()
	answer, err := s.delivery(ctx)
	given := wire.Scopes(answer.Scope)
	if err != nil {
		err = refusalOf(ctx, i.Log, err)
	} else if len(policy.Without(given, first.Scopes)) == 0 {
		return answer, "", nil
	}
	follow := func(_ context.Context, attempt *grant.Attempt) error {
		if attempt.Follow(first); err == nil {
			attempt.Receipt().Scopes = given
			attempt.Accept()
		}
		return err
	}
	receiptID, failure := i.Step.Run(context.WithoutCancel(ctx), s.attempt.Tenant, s.grantType.Action, follow)
	return answer, receiptID, failure
}

// Grant is the token endpoint for an enforcer in this process, in the tenant of the context.
// Any error is a *grant.RefusalError.
func (i *Issuer) Grant(
	ctx context.Context, grantType *GrantType, clientID string, form url.Values,
) (answer wire.TokenResponse, receiptID string, err error) {
	var s *session
	try := func(ctx context.Context, attempt *grant.Attempt) (err error) {
		s = &session{grantType: grantType, attempt: attempt}
		if s.client, err = attempt.OwnClient(clientID); err != nil {
			return err
		}
		if err = (handler{grantType}).decide(ctx, s, form); err == nil && s.delivery == nil {
			answer, err = s.decision.Mint()
		}
		return err
	}
	receiptID, err = i.Step.Run(ctx, tenant.From(ctx), grantType.Action, try)
	if err == nil && s.delivery != nil {
		var second string
		answer, second, err = i.delivered(ctx, s)
		receiptID = cmp.Or(second, receiptID)
	}
	if err != nil {
		return wire.TokenResponse{}, receiptID, refusalOf(ctx, i.Log, err)
	}
	return answer, receiptID, nil
}

// chooseGrantType returns the first grant type beside an error, for the receipt's action.
func (i *Issuer) chooseGrantType(r *http.Request, form url.Values) (*GrantType, error) {
	for _, g := range i.grants {
		if g.Name == form.Get("grant_type") && (g.Takes == nil || g.Takes(form, hasCredentials(r, form))) {
			return g, nil
		}
	}
	if !form.Has("grant_type") {
		return i.grants[0], invalidRequest("The grant_type parameter is missing.")
	}
	return i.grants[0], grant.Refuse(
		wire.UnsupportedGrantType,
		"This endpoint takes these grant types: %s.",
		strings.Join(i.GrantTypes(), ", "),
	)
}

// takeProof checks a DPoP proof, if there is one, against the issuer's URL: a proxy may have changed the request's.
func takeProof(c echo.Context, attempt *grant.Attempt) error {
	proof, err := dpop.Check(
		c.Request().Header,
		dpop.Request{Method: c.Request().Method, URL: attempt.Tenant.URL + c.Path()},
		attempt.Now,
	)
	if errors.Is(err, dpop.ErrNoProof) {
		return nil
	} else if err != nil {
		return grant.BadProof(err)
	}
	if attempt.Catalog.Settings().DPoPNonce && strings.HasSuffix(c.Path(), tenant.TokenPath) { // RFC 9449 §8
		// Clients keep one nonce for an origin, so a tenant's two issuers share theirs.
		nonces, err := dpop.NewNonces([]byte(attempt.Tenant.Key().Derive("dpop nonce")))
		if err != nil {
			return err
		}
		c.Response().Header().Set(dpop.NonceHeader, nonces.Issue(attempt.Now))
		if !nonces.Valid(proof.Nonce, attempt.Now) {
			return errUseNonce
		}
	}
	return attempt.TakeProof(proof)
}
