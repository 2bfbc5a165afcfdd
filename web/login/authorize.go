package login

import (
	"html/template"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
	"github.com/authz/authz/web/internal/ui"
)

// authorizationPages shows the outcomes of one issuer's authorization endpoint.
type authorizationPages struct {
	*site
	Issuer *oauth.Issuer
}

func (p authorizationPages) path() string       { return string(p.Issuer.Role()) + tenant.AuthorizePath }
func (p authorizationPages) answerPath() string { return p.path() + "/consent" }

func (p authorizationPages) ask(v *ui.Visit) error {
	return p.authorize(v, oauth.Visit{Query: v.Request().URL.RawQuery})
}

// askByForm makes a POST (OpenID Connect Core §3.1.2.1) a GET, with which the browser sends its session.
func (p authorizationPages) askByForm(v *ui.Visit) error {
	query := v.Form.Encode()
	if len(query) > oauth.MaxQuery {
		return ui.NewError(http.StatusRequestEntityTooLarge, brokenRequest,
			"The request is longer than 8 KiB.")
	}
	return v.RedirectTo(v.Tenant.Path + p.path() + "?" + query)
}

func (p authorizationPages) answer(v *ui.Visit) error {
	return p.authorize(v, oauth.Visit{
		Query: v.Form.Get("request"),
		Token: v.Form.Get("token"),
		Allow: v.Form.Get("decision") == "allow",
	})
}

func (p authorizationPages) authorize(v *ui.Visit, visit oauth.Visit) error {
	visit.Session = v.SessionCookie().Read()
	outcome := p.Issuer.Authorize(v, v.Tenant, visit)
	v.NameReceipt(outcome.Receipt)
	switch {
	case outcome.SignIn != nil:
		v.Catalog = v.Tenant.Catalog.Cached() // The step has just found it current.
		return p.SendToSignIn(v, ui.Destination{
			Next:   p.path() + "?" + outcome.SignIn.Query,
			Afresh: outcome.SignIn.Afresh,
		})
	case outcome.Prompt != nil:
		v.SetHeader(echo.HeaderContentSecurityPolicy, ui.PolicyForLeaving)
		return p.showConsent(v, outcome.Prompt, visit.Query)
	case outcome.Stop != nil && outcome.Stop.Reason == wire.ClientNotApproved:
		return p.showWaiting(v, outcome, visit.Query)
	case outcome.Stop != nil:
		return pageForStop(outcome.Stop, outcome.Receipt)
	default:
		return v.RedirectTo(outcome.Redirect)
	}
}

const brokenRequest = "This app's request cannot be used"

func pageForStop(stop *oauth.Stop, receipt string) *ui.PageError {
	shown := ui.PageForRefusal(stop.ErrorResponse, brokenRequest, receipt)
	switch {
	case stop.Code == wire.TemporarilyUnavailable:
		shown.Title = "This app cannot connect just now"
		shown.Advice = "Reload this page in a minute. If it keeps failing, tell your administrator."
	case stop.Code == wire.AccessDenied || stop.Reason != "":
		shown.Title = "You do not have access"
		shown.Advice = "If you need it, send this page to your administrator."
	default:
		shown.Advice = "Nothing was shared. Remove the server from your app and add it again. " +
			"If that does not help, send this page to your administrator."
	}
	if stop.Return != "" {
		shown.Action = ui.Action{Label: "Go back to " + stop.ReturnHost, Checked: returnOf(stop)}
	}
	return shown
}

// returnOf marks the way back as safe, since the template would refuse an application's own scheme.
func returnOf(stop *oauth.Stop) template.URL {
	return template.URL(stop.Return) //nolint:gosec // Package redirect has checked it.
}
