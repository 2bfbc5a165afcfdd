// Package me is the pages on which a person sees and changes their own access, and approves calls.
package me

import (
	"embed"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/web/internal/ui"
)

//go:embed templates
var templates embed.FS

type site struct{ *ui.Site }

// Mount adds the pages.
func Mount(e *echo.Echo, shared *ui.Site) {
	s := &site{shared}
	s.mountConnect(e)
	r := ui.Router{Echo: e, Check: s.Personal}
	r.Page(ui.MePath, s.showMe)
	r.Action(ui.EndClientPath, s.endClient)
	r.Action(ui.ChoicesPath, s.choose)
	r.Action(ui.DisconnectPath, s.disconnect)
	r.Form(ui.AskPath, s.showAsk, s.ask)
	r.Form(ui.DelegatePath, s.showDelegate, s.delegate)
	r.Action(ui.EndDelegationPath, s.endDelegation)
	r.Page(tenant.ApprovalsPath, s.showInbox)
	r.Form(tenant.ApprovalsPath+"/:id", s.showCall, s.answerCall)
}
