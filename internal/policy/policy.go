// Package policy decides every token and every call. [Decide] is the one function that does: the running server,
// explain, reach, replay and policy tests all call it. It reads only a catalog and the facts in a [Question].
//
// Nothing is allowed without a rule, and deny wins. What cannot be evaluated
// never allows: such an allow rule is passed over, and such a deny rule applies.
package policy

import (
	"fmt"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Decision is an answer. It allows if it has Scopes.
type Decision struct {
	Scopes []string
	// Reason is that of the first obstacle, or else of the rules.
	Reason wire.Reason
	// Obstacles refuse apart from the rules. They are in the order in which a request meets them.
	Obstacles []Obstacle
	// Err is from a call's facts, if they could not be read.
	Err error

	// Considered are the scopes asked for that exist and lie within the limit.
	Considered []string
	// Rules allowed or denied a scope. Of those, DeniedBy took one away.
	Rules, DeniedBy []string
	// Failed are the rules that could not be evaluated.
	Failed []string
	// Server is the one whose rules gave the answer. It may be one before or behind the question's.
	Server string

	// Role is the administrator's, where that decides in place of the rules.
	Role catalog.Role
	// Backed are all of an upstream's scopes that the caller could ask for, unless it takes a JWT of ours.
	Backed []string
	// Needs are the scopes that a call takes. Missing are those of them that a step-up should ask for.
	Needs, Missing []string
}

// Allowed reports whether any scope is granted.
func (d Decision) Allowed() bool { return len(d.Scopes) > 0 }

// Decide answers a question.
func Decide(c *catalog.Snapshot, q Question) Decision {
	q.identify(c)
	e := &evaluation{c: c, q: q, server: c.Server(q.Server), upstream: c.Upstream(q.Upstream)}
	// All of these are run, so that an explanation names everything that must be mended.
	e.checkTarget()
	e.checkSuspensions()
	e.checkGrant()
	e.checkOneAddress()
	e.checkChain()
	e.checkApproved(e.server)

	e.untilRefused(e.chooseScopes, e.checkBacking, e.checkKey, e.checkCall)
	return e.Decision
}

// evaluation is a decision under way.
type evaluation struct {
	Decision
	c        *catalog.Snapshot
	q        Question
	server   *catalog.Server
	upstream *catalog.Upstream
}

func (e *evaluation) untilRefused(steps ...func()) {
	for _, step := range steps {
		if e.Reason != "" || e.Obstacles != nil || e.Err != nil {
			return
		}
		step()
	}
}

// stop refuses. The description may reach a model and a receipt, so it quotes no argument and no secret.
func (e *evaluation) stop(obstacle Obstacle, format string, args ...any) {
	obstacle.Description = fmt.Sprintf(format, args...)
	e.Obstacles = append(e.Obstacles, obstacle)
	e.Scopes = nil
	e.Reason = e.Obstacles[0].Reason
}

// failed refuses if there is an error.
func (e *evaluation) failed(err error) bool {
	if err != nil {
		e.Scopes = nil
		e.Err = err
	}
	return err != nil
}

func (e *evaluation) chooseScopes() {
	switch e.q.Wants {
	case Identity:
		e.scopesOfIdentity()
	case Inspection:
		e.scopesOfInspection()
	case AdminToken:
		e.scopesOfAdminAPI()
	case AllServers:
		e.scopesOfOneAddress()
	case UpstreamToken:
		e.Decision = decideUpstream(e.c, e.upstream, e.q)
	default:
		e.q.Scopes = withoutOpenIDScopes(e.q.Scopes, e.server)
		e.Decision = decideByRules(e.c, e.q, e.server)
	}
	if e.Reason == wire.ServerNotApproved { // It is one before or behind the question's.
		e.checkApproved(e.c.Server(e.Server))
	}
}
