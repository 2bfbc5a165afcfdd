package login

import (
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/upstream"
	"github.com/authz/authz/oauth"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

var consentPage = ui.NewPage[consentView](templates, "consent.html", ui.NoSection)

type consentView struct {
	*oauth.Prompt
	// Host is where the client's ID is, if that is a URL. Unlike its name, the client cannot choose it freely.
	Name, Host string
	Listed     bool
	// ForAll says that the answer is remembered, and covers other servers.
	ForAll          bool
	Loopback, App   bool
	Minutes         int
	Action, Request string
	OtherAccount    string
	// Invitations are only links: Allow finishes the sign-in whatever becomes of them.
	Invitations []upstream.Invitation
}

func (p authorizationPages) showConsent(v *ui.Visit, prompt *oauth.Prompt, query string) (err error) {
	view := p.newConsentView(v, prompt, query)
	if view.Invitations, err = p.invitations(v, prompt); err != nil {
		p.Log.WarnContext(v, "a person's connections could not be read", "tenant", v.Tenant.Name, "error", err)
	}
	return consentPage.Show(v, view)
}

func (p authorizationPages) invitations(v *ui.Visit, prompt *oauth.Prompt) ([]upstream.Invitation, error) {
	if prompt.Server == nil {
		return nil, nil
	}
	current := v.Tenant.Catalog.Cached() // The step has just found it current.
	return p.Upstreams.Invitations(
		v,
		v.Tenant,
		current,
		prompt.Session,
		prompt.Client.ID,
		prompt.Server.Name,
		prompt.Scopes,
	)
}

func (p authorizationPages) newConsentView(v *ui.Visit, prompt *oauth.Prompt, query string) consentView {
	return consentView{
		Prompt:       prompt,
		Name:         describe.ClientName(prompt.Client.ID, describe.Shorten(prompt.Client.Name)),
		Host:         describe.ClientHost(prompt.Client.ID),
		Listed:       prompt.Client.Listing != nil,
		ForAll:       prompt.Client.Listing != nil && !prompt.Client.IsApp(),
		Loopback:     prompt.Redirect.Kind == redirect.Loopback,
		App:          prompt.Redirect.Kind == redirect.App,
		Minutes:      int(signin.ConsentLifetime.Minutes()),
		Action:       v.Tenant.Path + p.answerPath(),
		Request:      query,
		OtherAccount: v.Links.Chooser(ui.Destination{Next: p.path() + "?" + query, Afresh: true}),
	}
}
