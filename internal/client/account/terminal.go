package account

import (
	"context"
	"errors"
	"fmt"
)

// SignIn waits for the person, unless they are signed in, and then checks that the server is open to them.
func (a *Account) SignIn(ctx context.Context, show func(instructions string)) (Status, error) {
	_, err := a.Token(ctx)
	if errors.Is(err, ErrSignedOut) {
		if err := a.signInOrJoin(ctx, show); err != nil {
			return Status{}, err
		}
		_, err = a.Token(ctx)
	}
	if err != nil {
		return Status{}, fmt.Errorf("get a token for the server: %w", err)
	}
	return a.Status(ctx)
}

// signInOrJoin calls off a sign-in that waits in the other way, such as for a browser that an SSH host lacks.
func (a *Account) signInOrJoin(ctx context.Context, show func(string)) error {
	at, err := a.issuer(ctx)
	if err != nil {
		return err
	}
	status, err := a.Await(ctx, func(s Status) bool { return !s.Waiting || s.Instructions != "" })
	if err != nil {
		return err
	}
	if status.Waiting && status.Device == a.config.Device {
		show(status.Instructions)
		status, err = a.Await(ctx, func(s Status) bool { return !s.Waiting })
		if err != nil {
			return err
		}
		return status.Err()
	}
	if err := remove(at.store.base + progressFile); err != nil {
		return err
	}
	return a.signInAlone(ctx, at, show)
}

// SignOut ends the sign-in for every server of the issuer, and any that is waiting. It removes what is stored even
// if the issuer cannot be told, and then says so. Without a sign-in, the error is ErrSignedOut.
func (a *Account) SignOut(ctx context.Context) error {
	at, unreached := a.issuer(ctx)
	if unreached != nil {
		if at = a.lastIssuer(); at == nil {
			return unreached
		}
	}
	if err := remove(at.store.base + progressFile); err != nil {
		return err
	}
	for _, ending := range []string{signInLock, useLock} {
		unlock, err := lock(ctx, at.store.base+ending)
		if err != nil {
			return err
		}
		defer unlock()
	}
	stored, err := at.store.load()
	if errors.Is(err, ErrSignedOut) {
		return err
	}
	if err = errors.Join(err, unreached); err == nil {
		err = a.revoke(ctx, at, stored.Secrets.RefreshToken)
	}
	if err != nil {
		err = fmt.Errorf("the issuer was not told, so end the access of authz connect at %s/me: %w", at.id, err)
	}
	return errors.Join(err, at.store.forget())
}

// lastIssuer has only an ID and a store. It is nil if this machine has never reached the server.
func (a *Account) lastIssuer() *issuer {
	last := new(issuer)
	known, err := readPrivate(issuerFile(a.config), &last.id)
	if err != nil || !known {
		return nil
	}
	if last.store, err = openStore(a.config, last.id); err != nil {
		return nil
	}
	return last
}
