package policy

import (
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Parties have a hand in a token, beside its person. A client or a workload that acts for itself is its Client.
type Parties struct {
	Client string
	// Registration is Client's, if it has one.
	Registration wire.Registration
	Actors       []string
	// Servers are names, and Resource is a URL.
	Servers  []string
	Resource string
}

// Suspensions are those that hold now.
type Suspensions interface {
	// Stopping names the target of one that stops any of the parties. It is empty if none does.
	Stopping(*catalog.Snapshot, Parties) string
}

// These tell a caller of a suspension. The reason that was given is for administrators.
const (
	PersonIsSuspended = "This person is suspended or deactivated. An administrator can say more."
	TargetIsSuspended = "An administrator has suspended %s."
)

// checkSuspensions covers all who take part in a request, and all that what it presents came through.
func (e *evaluation) checkSuspensions() {
	if e.q.Subject.Suspended {
		e.stop(personSuspended, PersonIsSuspended)
	}
	if e.q.Suspensions == nil {
		return
	}
	callers := Parties{
		Client:       e.q.Client,
		Registration: e.q.Registration,
		Actors:       append([]string{subjectOf(e.q.Asker)}, e.q.Actors...),
	}
	if target := e.q.Suspensions.Stopping(e.c, callers); target != "" {
		e.stop(clientSuspended, TargetIsSuspended, target)
	}
	servers := Parties{Servers: e.q.Servers(e.c), Resource: e.q.Resource}
	if target := e.q.Suspensions.Stopping(e.c, servers); target != "" {
		e.stop(serverSuspended, TargetIsSuspended, target)
	}
}
