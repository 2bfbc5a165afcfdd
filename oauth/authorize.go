package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// errPaused ends the steps of a request that waits for the person.
var errPaused = errors.New("the request waits for the person")

var errNobodySignsIn = grant.Refuse(
	wire.AccessDenied,
	"Nobody can sign in here yet. An administrator must give an identity provider its sso settings.",
)

// authorization is one attempt at an authorization request (OAuth 2.1 §4.1.1).
type authorization struct {
	issuer  *Issuer
	visit   Visit
	attempt *grant.Attempt

	query  url.Values
	client *grant.Client
	// redirect is zero until it is known to be the client's.
	redirect redirect.URI
	request  *grant.Request
	session  *signin.Session
	decision *grant.Decision

	outcome Outcome
	queued  bool
}

// Authorize answers a visit to the authorization endpoint. It keeps no state between
// visits: the whole request is checked again after a sign-in and after a prompt.
func (i *Issuer) Authorize(ctx context.Context, t *tenant.Tenant, visit Visit) Outcome {
	a := new(authorization) // The step may fail before its first attempt.
	receipt, err := i.Step.Run(
		ctx,
		t,
		receipt.CodeIssue,
		func(ctx context.Context, attempt *grant.Attempt) error {
			a = &authorization{issuer: i, visit: visit, attempt: attempt}
			return a.run(ctx)
		},
	)
	outcome := a.outcome
	if err != nil {
		outcome = a.refuse(refusalOf(ctx, i.Log, err), receipt)
	}
	outcome.Receipt = receipt
	return outcome
}

func (a *authorization) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		a.readQuery, a.findClient, a.matchRedirect, a.checkProtocol, a.checkClient, a.readRequest,
		a.findPerson, a.decide, a.obtainConsent, a.issueCode,
	} {
		if err := step(ctx); errors.Is(err, errPaused) {
			a.attempt.SkipReceipt()
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (a *authorization) findPerson(ctx context.Context) (err error) {
	a.session, err = a.issuer.SignIn.Resume(ctx, a.attempt.Tenant, a.attempt.Catalog, a.visit.Session)
	if err != nil {
		return err
	}
	afresh, err := a.needsFreshSignIn()
	switch {
	case err != nil:
		return err
	case a.session != nil && !afresh:
		a.request.Subject, err = a.attempt.LoadSubject(ctx, a.session.Person.ID)
		return err
	case a.prompts("none"):
		return grant.Refuse(wire.LoginRequired, "The person must sign in, and the request has prompt=none.")
	case len(a.attempt.Catalog.SignInProviders()) == 0:
		return errNobodySignsIn
	}
	// The sign-in that follows is asked to meet these two. The ID token's auth_time says whether it did.
	query := a.query
	query.Del("prompt")
	query.Del("max_age")
	a.outcome.SignIn = &SignIn{Query: query.Encode(), Afresh: afresh}
	if len(a.outcome.SignIn.Query) > MaxQuery {
		return invalidRequest("The request is longer than 8 KiB once it is percent-encoded.")
	}
	return errPaused
}

func (a *authorization) decide(ctx context.Context) (err error) {
	via := policy.ViaCode
	if a.request.Wants == policy.Identity {
		via = policy.ViaSignIn
	} else if a.client.Listing == nil {
		via = policy.ViaConsent
	}
	a.request.Grant, a.request.AuthTime = a.attempt.Begin(via, a.session.Provider), a.session.AuthTime
	a.decision, err = a.attempt.Decide(a.request)
	if refusal, ok := errors.AsType[*grant.RefusalError](err); ok && refusal.Reason == wire.ClientNotApproved {
		a.queued, err = a.issuer.Clients.AskForReview(ctx, a.attempt, a.client.OwnID(), a.request.Subject)
		err = cmp.Or(err, error(refusal))
	}
	switch {
	case a.client.Keep == nil:
	case a.client.Listing != nil && !a.client.IsApp():
		a.attempt.Write(a.client.Keep)
	default: // Anyone can make a person's browser open a link.
		a.attempt.WriteIfGranted(a.client.Keep)
	}
	return err
}

func (a *authorization) issueCode(context.Context) error {
	record := a.decision.NewRecord()
	record.RedirectURI, record.Challenge = a.redirect.String(), a.query.Get("code_challenge")
	a.outcome.Redirect = a.response(url.Values{"code": {record.Code(a.attempt.Tenant)}})
	return nil
}

// response is the one writer of successes and errors, so each has iss (RFC 9207 §2).
func (a *authorization) response(parameters url.Values) string {
	parameters.Set("iss", a.attempt.Tenant.Issuer(a.issuer.role))
	if a.query.Has("state") {
		parameters.Set("state", a.query.Get("state"))
	}
	return a.redirect.With(parameters)
}

// refuse sends an error to the client only where that makes us no open redirector
// (RFC 9700 §4.11.2). Elsewhere the person sees it, and may choose to go on.
func (a *authorization) refuse(refusal *grant.RefusalError, receipt string) Outcome {
	stop := &Stop{ErrorResponse: refusal.ErrorResponse, Queued: a.queued}
	if a.redirect.Kind == 0 { // OAuth 2.1 §4.1.2.1
		return Outcome{Stop: stop}
	}
	safe := a.client.Listing != nil || a.redirect.Kind == redirect.Loopback
	description := refusal.Description
	if !safe && a.session != nil && refusal != errDeclined {
		// It would tell anyone's site who the person is, and what the rules are.
		description = "The request was refused."
	}
	if receipt != "" {
		description += " Receipt " + receipt + "."
	}
	response := a.response(url.Values{"error": {string(refusal.Code)}, "error_description": {description}})

	// A client would not tell the person that an administrator has been asked.
	if safe && (refusal.Reason != wire.ClientNotApproved || a.prompts("none")) || refusal == errDeclined {
		return Outcome{Redirect: response}
	}
	stop.Client = a.client.OwnID()
	stop.Return, stop.ReturnHost = response, a.redirect.Host()
	return Outcome{Stop: stop}
}

func (a *authorization) prompts(value string) bool {
	return slices.Contains(wire.Scopes(a.query.Get("prompt")), value)
}
