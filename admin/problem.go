package admin

import (
	"fmt"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/store"
)

// Problem is why a request was not carried out.
type Problem int

// The problems. An edit with faults is a *catalog.InvalidError instead.
const (
	Unauthenticated Problem = iota + 1
	Forbidden
	NotFound
	Conflict
	// Unreachable is the fault of a server that was asked.
	Unreachable
)

// Error is a refusal that the caller may be shown. Any other error, but for a
// *catalog.InvalidError, is a failure of ours.
type Error struct {
	Problem Problem
	Message string
	// Receipt is empty if the refusal was not recorded.
	Receipt string

	challenge string
}

func (e *Error) Error() string { return e.Message }

func refuse(problem Problem, format string, args ...any) *Error {
	return &Error{Problem: problem, Message: fmt.Sprintf(format, args...)}
}

func notFound(kind catalog.Kind) *Error {
	return refuse(NotFound, "There is no %s with that %s.", kind.Noun(), kind.NameField())
}

func badInput(field, problem, hint string) error {
	return &catalog.InvalidError{Faults: []catalog.Fault{{Field: field, Problem: problem, Hint: hint}}}
}

func checkAskedName(field, name string) error {
	if len(name) > maxAskedName || !store.CanHold(name) {
		return badInput(field, "is longer than 1,024 bytes, or is not text", "Check what was pasted.")
	}
	return nil
}
