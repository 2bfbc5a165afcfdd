// Package login is the pages on which people sign in and out, and consent to a client's request.
package login

import (
	"embed"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/oauth"
	"github.com/authz/authz/web/internal/ui"
)

//go:embed templates
var templates embed.FS

type site struct{ *ui.Site }

// Mount adds the pages.
func Mount(e *echo.Echo, shared *ui.Site, issuers []*oauth.Issuer) {
	s := &site{shared}
	r := ui.Router{Echo: e, Check: s.Public}
	r.Page(ui.ChooserPath, ui.WithCatalog(showChooser))
	r.Action(ui.PersonSignOutPath, s.signOutPerson)
	r.Form(admin.SignInPath, ui.WithCatalog(showSignIn), s.signIn)
	r.Action(ui.SignOutPath, s.signOut)

	// A HEAD, as from a link checker, must not spend a sign-in or be given a code.
	e.GET(ui.ChooserPath+"/:provider", s.Public(ui.WithCatalog(s.beginChosen)))
	e.GET(signin.CallbackPath+":provider", s.Public(s.finishSignIn))

	for _, issuer := range issuers {
		pages := authorizationPages{site: s, Issuer: issuer}
		e.GET(pages.path(), s.Public(pages.ask))
		e.POST(pages.path(), s.Open(pages.askByForm))
		r.Page(pages.waitingPath(), pages.pollWaiting)
		r.Action(pages.answerPath(), pages.answer)
		if issuer.Role() == tenant.AuthorizationServer { // One page takes the codes of both issuers.
			e.GET(tenant.DevicePath, s.Public(pages.askForDevice))
			r.Action(tenant.DevicePath, pages.answerDevice)
		}
	}
}
