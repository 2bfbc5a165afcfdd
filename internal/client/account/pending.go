package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

const (
	pollEvery     = 100 * time.Millisecond
	helperTimeout = time.Minute
)

// progress is what the process that signs in tells the others. To remove its file calls the sign-in off.
type progress struct {
	Device       bool   `json:"device,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	Failure      string `json:"failure,omitempty"`
}

func (s *store) publish(now progress) error { return writePrivate(s.base+progressFile, now) }

func (s *store) update(now progress) error {
	if s.isWithdrawn() {
		return errWithdrawn
	}
	return s.publish(now)
}

func (s *store) isWithdrawn() bool {
	_, err := os.Stat(s.base + progressFile)
	return errors.Is(err, fs.ErrNotExist)
}

// Status is how a sign-in stands. Reading it takes no request and no keyring, once the issuer is known.
type Status struct {
	// ID is empty if nobody is signed in, and new with each sign-in.
	ID        string
	Issuer    string
	Email     string
	InKeyring bool
	// Waiting says that a sign-in waits for the person. Instructions are theirs, once there are any.
	Waiting      bool
	Device       bool
	Instructions string
	// Failure is that of the last attempt.
	Failure string
}

// Status looks at the lock first, so a sign-in that ends meanwhile is seen with its outcome.
func (a *Account) Status(ctx context.Context) (Status, error) {
	at, err := a.issuer(ctx)
	if err != nil {
		return Status{}, err
	}
	waiting, err := isLocked(at.store.base + signInLock)
	if err != nil {
		return Status{}, err
	}
	stored, err := at.store.peek()
	if !errors.Is(err, ErrSignedOut) {
		return Status{ID: stored.ID, Issuer: at.id, Email: stored.Email, InKeyring: stored.Secrets == nil}, err
	}
	var now progress
	if _, err := readPrivate(at.store.base+progressFile, &now); err != nil {
		return Status{}, err
	}
	status := Status{Issuer: at.id, Waiting: waiting && now.Failure == "", Device: now.Device, Failure: now.Failure}
	if status.Waiting {
		status.Instructions = now.Instructions
	}
	return status, nil
}

// Await returns the first Status that is wanted, or the last one when the context ends.
func (a *Account) Await(ctx context.Context, wanted func(Status) bool) (status Status, err error) {
	_ = poll(ctx, func() bool {
		status, err = a.Status(ctx)
		return err != nil || wanted(status)
	})
	return status, err
}

// Err says why a sign-in has not come about, or is nil if it has.
func (s Status) Err() error {
	switch {
	case s.ID != "":
		return nil
	case s.Waiting:
		return errors.New(cmp.Or(s.Instructions, "A sign-in is being started."))
	default:
		return errors.New(cmp.Or(s.Failure, "the sign-in stopped before it was finished"))
	}
}

// Begin has a sign-in wait for the person, unless one does already. That happens in a process of its own: an MCP
// client kills a server that is slow to start, or that it only wanted to list, long before a person is done.
func (a *Account) Begin(ctx context.Context) error {
	at, err := a.issuer(ctx)
	if err != nil {
		return err
	}
	unlock, err := lock(ctx, at.store.base+startLock)
	if err != nil {
		return err
	}
	defer unlock()
	status, err := a.Status(ctx)
	if err != nil || status.ID != "" || status.Waiting {
		return err
	}
	if err := remove(at.store.base + progressFile); err != nil {
		return err
	}
	helper := a.config.Helper() // It gets none of our standard streams, so the client does not wait for it.
	detach(helper)
	if err := helper.Start(); err != nil {
		return fmt.Errorf("start the sign-in: %w", err)
	}
	// The next process must find the helper at work, even if this caller has given up.
	starting, ended := context.WithTimeout(context.WithoutCancel(ctx), helperTimeout)
	defer ended()
	go func() {
		_ = helper.Wait() // Its outcome is in the store.
		ended()
	}()
	_ = poll(starting, func() bool { return !at.store.isWithdrawn() })
	return nil
}

// SignInForOthers is the work of the process that Begin starts.
func (a *Account) SignInForOthers(ctx context.Context) error {
	at, err := a.issuer(ctx)
	if err != nil {
		return err
	}
	return a.signInAlone(ctx, at, func(string) {})
}

func (a *Account) signInAlone(ctx context.Context, at *issuer, show func(string)) error {
	unlock, err := lock(ctx, at.store.base+signInLock)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := at.store.peek(); !errors.Is(err, ErrSignedOut) { // Another process was first.
		return err
	}
	return a.signIn(ctx, at, show)
}

func poll(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
