package oauth

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// freshSignIn is how lately a person must have authenticated, so that a browser left open cannot let a device in.
const freshSignIn = 5 * time.Minute

// DeviceVisit is a browser that brings a user code (RFC 8628 §3.3).
type DeviceVisit struct {
	Code grant.UserCode
	// Session, Token and Allow are as in a Visit.
	Session string
	Token   string
	Allow   bool
}

// DeviceOutcome is what the browser is to do next. Exactly one of the first four is set.
type DeviceOutcome struct {
	// SignIn has the person authenticate afresh, and come back with the code.
	SignIn bool
	Prompt *DevicePrompt
	// Answered is what has come of this person's answer.
	Answered grant.DeviceStatus
	Refusal  *grant.RefusalError
	Receipt  string
}

// DevicePrompt is a Prompt without a redirect. Its answer is never remembered.
type DevicePrompt struct {
	Prompt
	// Asked is when the device made its request, and Address the network that it came from.
	Asked   time.Time
	Address string
}

// verification is one attempt at a DeviceVisit.
type verification struct {
	issuer  *Issuer
	visit   DeviceVisit
	attempt *grant.Attempt

	session  *signin.Session
	subject  policy.Subject
	device   *grant.DeviceRequest
	client   *grant.Client
	decision *grant.Decision

	outcome DeviceOutcome
}

// VerifyDevice answers a visit to the verification URI, for a code of either of the tenant's issuers.
// Like Authorize, it checks everything again when the person answers.
func (i *Issuer) VerifyDevice(ctx context.Context, t *tenant.Tenant, visit DeviceVisit) DeviceOutcome {
	v := new(verification) // The step may fail before its first attempt.
	try := func(ctx context.Context, attempt *grant.Attempt) error {
		v = &verification{issuer: i, visit: visit, attempt: attempt}
		return v.run(ctx)
	}
	receiptID, err := i.Step.Run(ctx, t, receipt.CodeIssue, try)
	outcome := v.outcome
	if errors.Is(err, errDeclined) {
		outcome = DeviceOutcome{Answered: grant.DeviceDenied}
	} else if err != nil {
		outcome = DeviceOutcome{Refusal: refusalOf(ctx, i.Log, err)}
	}
	outcome.Receipt = receiptID
	return outcome
}

func (v *verification) run(ctx context.Context) error {
	v.attempt.Receipt().GrantVia = string(policy.ViaDevice)
	for _, step := range []func(context.Context) error{
		v.findPerson, v.findDevice, v.takeNo, v.requireFreshSignIn, v.findClient, v.decide, v.obtainYes,
	} {
		err := step(ctx)
		refusal, refused := errors.AsType[*grant.RefusalError](err)
		switch {
		case err == nil:
			continue
		case errors.Is(err, errPaused):
			v.attempt.SkipReceipt()
			return nil
		case refused && v.device != nil && refusal.Code != wire.TemporarilyUnavailable:
			v.attempt.DenyDevice(v.device) // The device would otherwise poll until its code expires.
		}
		return err
	}
	return nil
}

// findPerson comes before the code is looked at, so that nobody can guess without a name.
func (v *verification) findPerson(ctx context.Context) (err error) {
	v.session, err = v.issuer.SignIn.Resume(ctx, v.attempt.Tenant, v.attempt.Catalog, v.visit.Session)
	switch {
	case err != nil:
		return err
	case v.session != nil:
		v.subject, err = v.attempt.LoadSubject(ctx, v.session.Person.ID)
		return err
	case len(v.attempt.Catalog.SignInProviders()) == 0:
		return errNobodySignsIn
	}
	v.outcome.SignIn = true
	return errPaused
}

func (v *verification) findDevice(ctx context.Context) (err error) {
	v.device, err = v.attempt.FindDevice(ctx, v.visit.Code)
	switch {
	case errors.Is(err, grant.ErrTooManyGuesses): // The wrong codes have their receipts. These have no bound.
		v.outcome.Refusal = grant.ErrTooManyGuesses
		return errPaused
	case err != nil:
		return err
	case v.device.Status != grant.DevicePending: // A double click, or a reload.
		v.outcome.Answered = v.device.Status
		return errPaused
	}
	v.attempt.Receipt().Client = v.device.Client
	v.attempt.Receipt().GrantVia = string(deviceVia(v.device.Role))
	return nil
}

// takeNo counts a no even if the question has changed since, or the sign-in is no longer fresh.
func (v *verification) takeNo(context.Context) error {
	if v.visit.Token != "" && !v.visit.Allow {
		return errDeclined
	}
	return nil
}

func (v *verification) requireFreshSignIn(context.Context) error {
	if v.session.AuthenticatedWithin(freshSignIn, v.attempt.Now) {
		return nil
	}
	v.outcome.SignIn = true
	return errPaused
}

func (v *verification) findClient(ctx context.Context) (err error) {
	if v.client, err = v.issuer.findClient(ctx, v.attempt, v.device.Client); err != nil {
		return err
	}
	return checkDeviceClient(v.device.Role, v.client)
}

func (v *verification) decide(context.Context) (err error) {
	request := &grant.Request{
		Purpose:  grant.Authorize,
		Client:   v.client,
		Subject:  v.subject,
		Grant:    v.attempt.Begin(deviceVia(v.device.Role), v.session.Provider),
		Resource: v.device.Resource,
		Scopes:   wire.Scopes(v.device.Scope),
		BoundKey: v.device.BoundKey,
		AuthTime: v.session.AuthTime,
	}
	if v.device.Role == tenant.IdentityProvider {
		request.Wants = policy.Identity
	}
	v.attempt.SetClaimedClient(v.client)
	v.decision, err = v.attempt.Decide(request)
	return err
}

// obtainYes always asks, whatever the client's skip_consent: the device may be a stranger's (RFC 8628 §5.4).
func (v *verification) obtainYes(context.Context) error {
	key := v.attempt.Tenant.Key()
	if v.visit.Allow && key.Derived(v.visit.Token, v.asked()...) {
		v.attempt.Receipt().Consent = "given"
		v.decision.AllowDevice(v.device)
		v.outcome.Answered = grant.DeviceAllowed
		return nil
	}
	v.outcome.Prompt = &DevicePrompt{
		Prompt: Prompt{
			Client:  v.client,
			Person:  cmp.Or(v.subject.Email, v.subject.ID),
			Session: v.session,
			Server:  v.decision.Server(),
			Scopes:  v.decision.Scopes(),
			Token:   key.Derive(v.asked()...),
		},
		Asked:   time.UnixMilli(v.device.CreatedMS),
		Address: v.device.Address,
	}
	return errPaused
}

// asked is all that a prompt's answer is about. The target is the decision's, since a default_server can change.
func (v *verification) asked() []string {
	return []string{
		"device consent",
		v.attempt.Tenant.URL,
		v.session.ID,
		v.device.ID,
		v.decision.Question().Resource,
		strings.Join(v.decision.Scopes(), " "),
	}
}
