package ui

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/oauth"
)

const (
	nextParam   = "next"
	afreshParam = "afresh"
	maxNextPage = 256
)

// Destination is where a sign-in leads: a page below the tenant.
type Destination struct {
	Next   string
	Afresh bool
}

// DestinationOf reads one from the query. Anything but a page of ours becomes the person's own.
func DestinationOf(v *Visit) Destination {
	return Destination{Next: v.QueryParam(nextParam), Afresh: v.QueryParams().Has(afreshParam)}.checked()
}

// checked takes only our own pages, so that a sign-in link cannot lead elsewhere.
func (to Destination) checked() Destination {
	page, query, _ := strings.Cut(to.Next, "?")
	isBelow := slices.ContainsFunc([]string{tenant.ConsolePath, tenant.ConnectPath, MePath}, func(root string) bool {
		return strings.HasPrefix(page, root+"/")
	})
	ours := page == MePath || page == tenant.AuthorizePath ||
		page == string(tenant.IdentityProvider)+tenant.AuthorizePath ||
		page == tenant.ConsolePath ||
		page == tenant.DevicePath ||
		isBelow && page == path.Clean(page) && !strings.ContainsAny(page, `\%`)
	if !ours || len(page) > maxNextPage || len(query) > oauth.MaxQuery ||
		strings.ContainsFunc(to.Next, func(r rune) bool { return r <= ' ' || r > '~' }) {
		to.Next = MePath
	}
	return to
}

// SendToSignIn skips the chooser when there is nothing to choose.
func (s *Site) SendToSignIn(v *Visit, to Destination) error {
	if providers := v.Catalog.SignInProviders(); len(providers) == 1 {
		return s.BeginSignIn(v, providers[0], to)
	}
	return v.RedirectTo(v.Links.Chooser(to))
}

// BeginSignIn ties a sign-in to this browser, and sends it to the provider.
func (s *Site) BeginSignIn(v *Visit, provider *catalog.Provider, to Destination) error {
	to.Afresh = to.Afresh || v.SignedOutCookie(provider.Name).Read() != ""
	begun, err := s.SSO.Begin(v, v.Tenant, provider, signin.Start{
		Next:   to.Next,
		Afresh: to.Afresh,
		Known:  v.KnownCookie().Read(),
	})
	if err != nil {
		return SignInFailure(v, err, "", to)
	}
	v.SignInCookie(begun.State).Keep(begun.Secret, signin.PendingLifetime)
	return v.RedirectTo(begun.URL)
}

// SignInFailure makes a page of a refusal, and passes any other error on.
func SignInFailure(v *Visit, err error, receipt string, retry Destination) error {
	refusal, ok := errors.AsType[*grant.RefusalError](err)
	if !ok {
		return err
	}
	shown := PageForRefusal(refusal.ErrorResponse, "You could not be signed in", receipt)
	if errors.Is(err, signin.ErrTooMany) {
		shown.Status = http.StatusTooManyRequests
	} else if shown.Status == http.StatusForbidden {
		shown.Advice = "If it happens again, send this page to your administrator."
	}
	if retry.Next != "" {
		shown.Action = Action{Label: "Try again", Link: v.Links.Chooser(retry)}
	}
	return shown
}

// SignInAgain is a link that has the person authenticate, and then leads to a page.
func (v *Visit) SignInAgain(next string) string {
	to := Destination{Next: next, Afresh: true}
	if providers := v.Catalog.SignInProviders(); len(providers) == 1 {
		return v.Links.SignInWith(providers[0].Name, to)
	}
	return v.Links.Chooser(to)
}
