package oauth

import (
	"cmp"
	"context"
	"strings"

	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

var errDeclined = grant.Refuse(wire.AccessDenied, "The person did not allow the request.")

func (a *authorization) obtainConsent(ctx context.Context) error {
	receipt := a.attempt.Receipt()
	answered := a.attempt.Tenant.Key().Derived(a.visit.Token, a.asked()...)
	// A no counts even if the question has changed since, or is no longer needed.
	if a.visit.Token != "" && !a.visit.Allow {
		return errDeclined
	}
	if !a.needsConsent() {
		receipt.Consent = "not_needed"
		return nil
	}
	if answered {
		receipt.Consent = "given"
		if !a.client.IsApp() {
			signin.Remember(a.attempt.Operation, a.session, a.consent())
		}
		return nil
	}
	switch remembered, err := a.remembersConsent(ctx); {
	case err != nil:
		return err
	case remembered:
		receipt.Consent = "remembered"
		return nil
	case a.prompts("none"):
		return grant.Refuse(wire.ConsentRequired, "The person must confirm, and the request has prompt=none.")
	}
	a.outcome.Prompt = &Prompt{
		Client: a.client, Redirect: a.redirect, Person: cmp.Or(a.request.Subject.Email, a.request.Subject.ID),
		Server: a.decision.Server(), Scopes: a.decision.Scopes(), Token: a.attempt.Tenant.Key().Derive(a.asked()...),
		Session: a.session,
	}
	return errPaused
}

// remembersConsent never holds for an app: anyone can register under its name, and would inherit the answer.
func (a *authorization) remembersConsent(ctx context.Context) (bool, error) {
	if a.client.IsApp() {
		return false, nil
	}
	return a.issuer.SignIn.Remembers(ctx, a.attempt.Operation, a.session, a.consent())
}

// needsConsent is false only where the code is of use to none but the approved client.
// An https redirect alone does not show that: it may forward the code to anyone.
func (a *authorization) needsConsent() bool {
	listing := a.client.Listing
	return listing == nil || a.redirect.Kind != redirect.Web || a.client.IsPublic() && !listing.SkipConsent
}

func (a *authorization) consent() signin.Consent {
	consent := signin.Consent{Client: a.client.ID, RedirectHost: a.redirect.Host()}
	switch {
	case a.request.Wants == policy.Identity: // It lasts for all servers, which is more than a yes to a code gives.
		consent.Resource = a.attempt.Tenant.Issuer(a.issuer.role)
	// The one address lasts for all servers too.
	case a.client.Listing == nil || a.client.IsApp() || a.decision.Server() == nil:
		consent.Resource, consent.Scopes = a.decision.Resource(), a.decision.Scopes()
	}
	return consent
}

// asked is all that a prompt's answer is about.
func (a *authorization) asked() []string {
	consent := a.consent()
	return []string{
		"consent", a.attempt.Tenant.Issuer(a.issuer.role), a.session.ID, a.visit.Query, a.redirect.String(),
		consent.Resource, strings.Join(consent.Scopes, " "),
	}
}
