package account

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/wire"
)

const (
	callbackTimeout  = 5 * time.Second
	maxCallbackBytes = 64 << 10 // A browser sends every cookie that any program on 127.0.0.1 has set.
)

var callbackPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>{{.Title}}</title><main><h1>{{.Title}}</h1><p>{{.Text}}</p></main></html>
`))

// A callback takes the browser's return to loopback (RFC 8252 §7.3).
type callback struct {
	signIn   *signIn
	redirect string
	state    string
	verifier string
	answered atomic.Bool
	done     chan error
}

func (s *signIn) byBrowser(ctx context.Context) error {
	// An issuer sends no browser back to a client that it does not know, so we would wait and never learn why.
	// Revoking what is no token asks just that (RFC 7009 §2.2).
	if err := s.account.revoke(ctx, s.at, "none"); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	origin := "http://" + listener.Addr().String()
	back := &callback{
		signIn:   s,
		redirect: origin + wire.ConnectCallbackPath,
		state:    rand.Text(),
		verifier: oauth2.GenerateVerifier(),
		done:     make(chan error, 1),
	}
	// The instructions pass through a model. This link is short, and tells nothing to anyone off this machine.
	shortcut := "/" + rand.Text()
	mux := http.NewServeMux()
	mux.Handle("GET "+shortcut, http.RedirectHandler(back.request(), http.StatusSeeOther))
	mux.HandleFunc("GET "+wire.ConnectCallbackPath, func(w http.ResponseWriter, r *http.Request) {
		back.answer(ctx, w, r.URL.Query())
	})
	defer serve(ctx, listener, mux)()

	link := origin + shortcut
	if err := s.tell("Finish signing in, in your browser. If none has opened, open " + link); err != nil {
		return err
	}
	opened := make(chan error, 1)
	go func() { opened <- s.account.config.OpenBrowser(back.request()) }()
	for {
		select {
		case err := <-opened:
			if err != nil {
				// If this is not told, the earlier text has the link too.
				_ = s.tell("No browser could be opened. If this machine has none, run authz connect with --device. " +
					"Otherwise, open " + link)
			}
		case err := <-back.done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// serve returns a function that stops it, once the browser has its page.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{Handler: handler, ReadTimeout: callbackTimeout, MaxHeaderBytes: maxCallbackBytes}
	go func() { _ = server.Serve(listener) }()
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}
}

func (c *callback) request() string {
	config := oauth2.Config{
		ClientID:    c.signIn.account.config.ClientID,
		Endpoint:    oauth2.Endpoint{AuthURL: c.signIn.at.idp.Authorization},
		RedirectURL: c.redirect,
		Scopes:      wire.Scopes(signInScope),
	}
	return config.AuthCodeURL(
		c.state,
		oauth2.S256ChallengeOption(c.verifier),
		oauth2.SetAuthURLParam("dpop_jkt", c.signIn.key.Thumbprint()), // RFC 9449 §10
	)
}

// answer says "signed in" only once the sign-in is stored.
func (c *callback) answer(ctx context.Context, w http.ResponseWriter, query url.Values) {
	// Any web page can send a browser here. That neither finishes the sign-in nor ends it (RFC 6749 §10.12).
	if subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(c.state)) != 1 || c.answered.Swap(true) {
		showPage(w, http.StatusBadRequest, "This is not the sign-in that is waiting", "Nothing has changed.")
		return
	}
	err := c.redeem(ctx, query)
	if err != nil {
		showPage(w, http.StatusForbidden, "authz connect could not sign you in", err.Error())
	} else {
		showPage(w, http.StatusOK, "You are signed in", "You can close this page, and go back to your app.")
	}
	c.done <- err
}

func (c *callback) redeem(ctx context.Context, query url.Values) error {
	at := c.signIn.at
	if len(query["iss"]) != 1 || query.Get("iss") != at.id+idpPath { // RFC 9207 §2.4, for errors too
		return errors.New("the answer does not name the issuer that was asked, as its iss")
	}
	if query.Has("error") {
		return fmt.Errorf("the sign-in was refused: %.100s: %.1000s",
			client.Printable(query.Get("error")), client.Printable(query.Get("error_description")))
	}
	form := url.Values{
		"grant_type":    {wire.GrantAuthorizationCode},
		"code":          {query.Get("code")},
		"code_verifier": {c.verifier},
		"redirect_uri":  {c.redirect},
	}
	granted, err := c.signIn.account.ask(ctx, c.signIn.key, at.idp.Token, form, query.Get("code"))
	if err != nil {
		return err
	}
	return c.signIn.keep(ctx, granted)
}

func showPage(w http.ResponseWriter, status int, title, text string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = callbackPage.Execute(w, struct{ Title, Text string }{title, text}) // Fails only when the browser has gone.
}
