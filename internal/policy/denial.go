package policy

import "github.com/authz/authz/internal/wire"

// IsDenial reports whether a refusal is about what the person or the client may do, so that no new assertion
// would mend it. The ID-JAG draft answers those with access_denied (§4.3.4.3, §4.4.3).
func (q *Question) IsDenial(d Decision) bool {
	if d.Obstacles == nil { // With no scope to consider, the fault is the request's or the assertion's.
		return len(d.Considered) > 0 && !q.MendsBySigningIn(d)
	}
	first := d.Obstacles[0]
	switch {
	case first.Reason == wire.Suspended:
		return true
	case q.Wants == IDJAG: // The client has no ID there. A resource that is not granted stays invalid_target (§4.3.3).
		return first.Code == serverExternal.Code
	default: // §4.4.1: the resource is ours, and is not acceptable.
		return first.Reason == wire.ServerNotApproved
	}
}
