package login

import (
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

const userCodeParam = "user_code"

var (
	deviceCodePage     = ui.NewPage[deviceCodeView](templates, "devicecode.html", ui.NoSection)
	deviceConsentPage  = ui.NewPage[deviceConsentView](templates, "deviceconsent.html", ui.NoSection)
	deviceAnsweredPage = ui.NewPage[deviceAnsweredView](templates, "deviceanswered.html", ui.NoSection)
)

type deviceCodeView struct {
	Action  string
	Code    form.Field
	Minutes int
}

type deviceConsentView struct {
	// Consent names the client and the target as the consent page does.
	Consent                    consentView
	Device                     *oauth.DevicePrompt
	Code                       grant.UserCode
	From, Action, OtherAccount string
}

type deviceAnsweredView struct{ Allowed bool }

// askForDevice shows the field for a code, or else the question about the code in the query. It never allows.
func (p authorizationPages) askForDevice(v *ui.Visit) error {
	if !v.QueryParams().Has(userCodeParam) {
		return showCodeField(v, http.StatusOK, "", "")
	}
	return p.verifyDevice(v, v.Query(userCodeParam), oauth.DeviceVisit{})
}

func (p authorizationPages) answerDevice(v *ui.Visit) error {
	return p.verifyDevice(v, v.Form.Get(userCodeParam), oauth.DeviceVisit{
		Token: v.Form.Get("token"),
		Allow: v.Form.Get("decision") == "allow",
	})
}

func (p authorizationPages) verifyDevice(v *ui.Visit, typed string, visit oauth.DeviceVisit) error {
	code, ok := grant.ParseUserCode(typed)
	if !ok {
		const fault = "A code has ten letters, with no vowels and no digits. Enter it again."
		return showCodeField(v, http.StatusUnprocessableEntity, "", fault)
	}
	visit.Code = code
	visit.Session = v.SessionCookie().Read()
	outcome := p.Issuer.VerifyDevice(v, v.Tenant, visit)
	v.NameReceipt(outcome.Receipt)
	again := ui.Destination{Next: ui.WithParam(tenant.DevicePath, userCodeParam, code.String()), Afresh: true}
	switch {
	case outcome.Refusal != nil:
		return refuseDevice(v, code, outcome)
	case outcome.SignIn:
		v.Catalog = v.Tenant.Catalog.Cached() // The step has just found it current.
		return p.SendToSignIn(v, again)
	case outcome.Prompt != nil:
		v.SetHeader(echo.HeaderContentSecurityPolicy, ui.PolicyForLeaving) // A late answer leads to the provider.
		return deviceConsentPage.Show(v, deviceConsentView{
			Consent:      p.newConsentView(v, &outcome.Prompt.Prompt, ""),
			Device:       outcome.Prompt,
			Code:         code,
			From:         strings.TrimSuffix(outcome.Prompt.Address, "/32"),
			Action:       v.Tenant.Path + tenant.DevicePath,
			OtherAccount: v.Links.Chooser(again),
		})
	default:
		return deviceAnsweredPage.Show(v, deviceAnsweredView{Allowed: outcome.Answered == grant.DeviceAllowed})
	}
}

func showCodeField(v *ui.Visit, status int, value, fault string) error {
	view := deviceCodeView{
		Action:  v.Tenant.Path + tenant.DevicePath,
		Code:    form.Field{Name: userCodeParam, Value: value},
		Minutes: int(grant.DeviceLifetime.Minutes()),
	}
	if fault != "" {
		view.Code.Fault(fault)
	}
	v.SetHeader(echo.HeaderContentSecurityPolicy, ui.PolicyForLeaving) // Its form leads to the provider.
	return deviceCodePage.Render(v, status, view)
}

func refuseDevice(v *ui.Visit, code grant.UserCode, outcome oauth.DeviceOutcome) error {
	refusal := outcome.Refusal
	switch {
	case errors.Is(refusal, grant.ErrUnknownUserCode):
		return showCodeField(v, http.StatusNotFound, code.String(), refusal.Description)
	case errors.Is(refusal, grant.ErrTooManyGuesses):
		return showCodeField(v, http.StatusTooManyRequests, code.String(), refusal.Description)
	}
	shown := pageForStop(&oauth.Stop{ErrorResponse: refusal.ErrorResponse}, outcome.Receipt)
	if refusal.Code != wire.TemporarilyUnavailable {
		shown.Advice = "The device was given nothing. If you need this, send this page to your administrator."
	}
	return shown
}
