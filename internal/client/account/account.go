// Package account is a person's sign-in on their own machine, which every copy of `authz connect` shares.
//
// The server's metadata names the issuer (discover.go). One process signs the person in at <issuer>/idp, by a
// browser or a device code (signin.go), while the others follow its progress (pending.go). The refresh token and
// the key that it is bound to go to the keyring or a private file (store.go). Each process then exchanges that
// token for an ID-JAG, and the ID-JAG for its own server's access token (token.go), which stays in memory.
package account

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"sync"

	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/wire"
)

// ErrSignedOut says that there is no sign-in, or that it has ended.
var ErrSignedOut = errors.New("nobody is signed in")

// Config says which server is wanted, and how to sign in for it.
type Config struct {
	Server   string
	ClientID string
	Device   bool
	// Dir has the locks, and the sign-ins that are in no keyring.
	Dir string
	// Keyring is nil if there is none.
	Keyring Keyring
	// OpenBrowser may return only once the browser has been closed.
	OpenBrowser func(link string) error
	// Helper is a command that calls SignInForOthers with this same Config.
	Helper func() *exec.Cmd
}

// Account gets tokens for one server. It is safe for concurrent use.
type Account struct {
	config Config
	server *url.URL
	// resource is the server's URL as it is compared.
	resource string

	finding sync.Mutex
	found   *issuer

	// renewing is a lock for which a caller can stop waiting. It guards the fields below it.
	renewing chan struct{}
	token    *Token
	// asked are the scopes that step-ups have added.
	asked []string
}

// New makes no request.
func New(config Config) (*Account, error) {
	server, err := client.ParseSecure(config.Server)
	if err != nil {
		return nil, fmt.Errorf("the server's URL %w", err)
	}
	resource, err := wire.CanonicalResource(config.Server)
	if err != nil {
		return nil, fmt.Errorf("the server's URL %w", err)
	}
	return &Account{config: config, server: server, resource: resource, renewing: make(chan struct{}, 1)}, nil
}

// Server is the only URL to which the tokens may be sent.
func (a *Account) Server() string { return a.config.Server }

// Close waits for a renewal that is under way, since a refresh token that is replaced and not stored is lost.
// The Account gives no token after it.
func (a *Account) Close() { a.renewing <- struct{}{} }

// issuer remembers only a success.
func (a *Account) issuer(ctx context.Context) (*issuer, error) {
	a.finding.Lock()
	defer a.finding.Unlock()
	if a.found != nil {
		return a.found, nil
	}
	found, err := a.discover(ctx)
	if err != nil {
		return nil, err
	}
	found.store, err = openStore(a.config, found.id)
	if err != nil {
		return nil, err
	}
	if err := writePrivate(issuerFile(a.config), found.id); err != nil {
		return nil, err
	}
	a.found = found
	return found, nil
}

// explain puts the cause first where an administrator must act.
func (a *Account) explain(err error) error {
	if refusedAs(err, wire.InvalidClient) {
		return fmt.Errorf("authz connect is not approved yet: the issuer has no public client %q. "+
			"Ask an administrator to approve it in the console, under Clients, Known clients. (%w)",
			a.config.ClientID, err)
	}
	return err
}

func refusedAs(err error, code wire.ErrorCode) bool {
	refusal, ok := errors.AsType[*client.RefusalError](err)
	return ok && refusal.Code == code
}

// IsLasting reports whether asking again is of no use until a person or an administrator has acted.
func IsLasting(err error) bool {
	refusal, ok := errors.AsType[*client.RefusalError](err)
	return errors.Is(err, ErrSignedOut) || ok && refusal.Code != wire.TemporarilyUnavailable
}
