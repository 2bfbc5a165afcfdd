package catalog

import (
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog/redirect"
)

// OnlyNarrows reports whether a draft is shown to give nobody anything that they lacked.
//
// It is an allow-list. Each function here copies the new object, puts back the old value of each key that it knows
// to have narrowed, and then demands the old object. So a key or a kind that it does not know never passes.
func (d *Draft) OnlyNarrows() bool {
	return !slices.ContainsFunc(d.Changes, func(change Change) bool { return !d.narrows(change) })
}

func (d *Draft) narrows(change Change) bool {
	before, after := change.Before, change.After
	switch change.Key.Kind {
	case TenantSettings:
		return settingsNarrow(d.Before.Settings(), d.Next.Settings())
	case Admins:
		return adminsNarrow(as[*Admin](before), as[*Admin](after))
	case Clients:
		return clientNarrows(as[*Client](before), as[*Client](after), d.Next)
	case WorkloadIssuers:
		return after == nil // No workload names it, or the draft has a fault.
	case Workloads:
		return workloadNarrows(as[*Workload](before), as[*Workload](after), d.Next)
	case Servers:
		return serverNarrows(as[*Server](before), as[*Server](after))
	case Rules:
		return ruleNarrows(as[*Rule](before), as[*Rule](after))
	case Upstreams:
		return upstreamNarrows(as[*Upstream](before), as[*Upstream](after))
	default:
		return false
	}
}

// undoIf puts a key's old value back if its change narrows.
func undoIf[T any](narrows bool, key *T, old T) {
	if narrows {
		*key = old
	}
}

func isSubset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(one T) bool { return !slices.Contains(all, one) })
}

func isSame(a, b Object) bool { return digest(a) == digest(b) }

// settingsNarrow takes the settings in force, so that a default counts as its value.
func settingsNarrow(before, after *Settings) bool {
	rest := *after
	undoIf(after.UnknownClients == Review, &rest.UnknownClients, before.UnknownClients)
	undoIf(!*after.DynamicRegistration, &rest.DynamicRegistration, before.DynamicRegistration)
	undoIf(!*after.PublicRegistry, &rest.PublicRegistry, before.PublicRegistry)
	undoIf(*after.RefreshGrace <= *before.RefreshGrace, &rest.RefreshGrace, before.RefreshGrace)
	undoIf(after.RefreshIdle <= before.RefreshIdle, &rest.RefreshIdle, before.RefreshIdle)
	undoIf(after.RefreshLifetime <= before.RefreshLifetime, &rest.RefreshLifetime, before.RefreshLifetime)
	undoIf(after.LongestAbsence() <= before.LongestAbsence(), &rest.StandingMaxAge, before.StandingMaxAge)
	undoIf(after.DPoPNonce, &rest.DPoPNonce, before.DPoPNonce)
	return isSame(before, &rest)
}

// adminsNarrow leaves out owners, or one could choose who is left to be the second person.
func adminsNarrow(before, after *Admin) bool {
	if before == nil || before.Role == Owner {
		return false
	}
	if after == nil {
		return true
	}
	rest := *after
	undoIf(isSubset(after.Who, before.Who), &rest.Who, before.Who)
	return isSame(before, &rest)
}

func ruleNarrows(before, after *Rule) bool {
	switch {
	case before != nil && before.Effect != Allow:
		return after != nil && ruleIsWithin(before, after)
	case after == nil || after.Effect == Deny:
		return true
	default:
		return before != nil && ruleIsWithin(after, before)
	}
}

// ruleIsWithin reports whether a rule applies only where another of the same effect does.
func ruleIsWithin(inner, outer *Rule) bool {
	within := func(some, all []string) bool { return slices.Contains(all, Wildcard) || isSubset(some, all) }
	rest := *inner
	undoIf(isSubset(inner.Who, outer.Who), &rest.Who, outer.Who)
	undoIf(within(inner.Servers, outer.Servers), &rest.Servers, outer.Servers)
	undoIf(within(inner.Scopes, outer.Scopes), &rest.Scopes, outer.Scopes)
	undoIf(
		outer.Clients == nil || inner.Clients != nil && isSubset(inner.Clients, outer.Clients),
		&rest.Clients,
		outer.Clients,
	)
	undoIf(outer.When == "", &rest.When, outer.When)
	return isSame(outer, &rest)
}

func clientNarrows(before, after *Client, next *Snapshot) bool {
	if before == nil {
		return false
	}
	if after == nil {
		return !next.AdmitsUnlisted(before)
	}
	rest := *after
	undoIf(isSubset(after.Grants, before.Grants), &rest.Grants, before.Grants)
	undoIf(after.hasFewerRedirects(before), &rest.RedirectURIs, before.RedirectURIs)
	// The registrations that it no longer covers must not come in by another way, free of its deny rules.
	undoIf(after.hasFewerNames(before) && !next.AdmitsUnlisted(before), &rest.RegistersAs, before.RegistersAs)
	undoIf(isSubset(after.MayDelegateTo, before.MayDelegateTo), &rest.MayDelegateTo, before.MayDelegateTo)
	undoIf(after.RequireDPoP, &rest.RequireDPoP, before.RequireDPoP)
	undoIf(!after.SkipConsent, &rest.SkipConsent, before.SkipConsent)
	undoNarrowedCredentials(&rest, before)
	return after.DescribesItself() == before.DescribesItself() && isSame(before, &rest)
}

func (cl *Client) hasFewerRedirects(before *Client) bool {
	if cl.IsApp() { // They are compared as a whole, so one less covers other registrations.
		return redirect.Digest(cl.RedirectURIs) == redirect.Digest(before.RedirectURIs)
	}
	// With none, a client's document would give them.
	return (len(cl.RedirectURIs) > 0 || !cl.DescribesItself()) && isSubset(cl.RedirectURIs, before.RedirectURIs)
}

func (cl *Client) hasFewerNames(before *Client) bool {
	return cl.IsApp() && before.IsApp() && before.RegistersAs.Covers(cl.RegistersAs.Example())
}

func undoNarrowedCredentials(rest, before *Client) {
	undoIf(!rest.TokenEndpointAudience, &rest.TokenEndpointAudience, before.TokenEndpointAudience)
	undoIf(rest.JWKS.isWithin(before.JWKS), &rest.JWKS, before.JWKS)
	endsNoLater := rest.PreviousSecret == nil || !rest.PreviousSecretUntil.Outlasts(before.PreviousSecretUntil)
	undoIf(endsNoLater, &rest.PreviousSecretUntil, before.PreviousSecretUntil)
	undoIf(rest.PreviousSecret == nil, &rest.PreviousSecret, before.PreviousSecret)
}

// AdmitsUnlisted reports whether a client could still get tokens once its entry is gone:
// by a person's consent, or under an entry with a * or an app's.
func (s *Snapshot) AdmitsUnlisted(removed *Client) bool {
	if !removed.HasOutsideID() && !removed.IsApp() {
		return false
	}
	if s.Settings().UnknownClients != Review {
		return true
	}
	if removed.IsApp() {
		return s.sharesRegistrations(removed)
	}
	if strings.HasPrefix(removed.ID, RegisteredPrefix) { // The catalog does not know what it registered as.
		return len(s.appsByRedirects) > 0
	}
	if removed.IsPattern() { // Two patterns can overlap without one covering the other.
		return len(s.clientPatterns) > 0
	}
	return s.Listing(removed.ID) != nil
}

// sharesRegistrations reports whether one that an app covers could have another entry too: an app's, or its own.
func (s *Snapshot) sharesRegistrations(app *Client) bool {
	overlaps := func(other *Client) bool { return other.ID != app.ID && other.RegistersAs.Overlaps(*app.RegistersAs) }
	isRegistered := func(other *Client) bool { return strings.HasPrefix(other.ID, RegisteredPrefix) }
	return slices.ContainsFunc(s.appsByRedirects[redirect.Digest(app.RedirectURIs)], overlaps) ||
		slices.ContainsFunc(All[*Client](s), isRegistered)
}

func workloadNarrows(before, after *Workload, next *Snapshot) bool {
	if before == nil {
		return false
	}
	if after == nil { // A token that matched two workloads was refused, and would now pass as the other.
		return !slices.ContainsFunc(next.WorkloadsOf(before.Issuer), func(other *CompiledWorkload) bool {
			return before.mayOverlap(other.Workload)
		})
	}
	rest := *after
	undoIf(isSubset(after.ActsFor, before.ActsFor), &rest.ActsFor, before.ActsFor)
	undoIf(isSubset(after.MayDelegateTo, before.MayDelegateTo), &rest.MayDelegateTo, before.MayDelegateTo)
	undoIf(after.RequireDPoP, &rest.RequireDPoP, before.RequireDPoP)
	return isSame(before, &rest)
}

func (w *Workload) mayOverlap(other *Workload) bool {
	for pointer, value := range w.Match {
		if theirs, ok := other.Match[pointer]; ok && theirs != value {
			return false
		}
	}
	return true
}

func upstreamNarrows(before, after *Upstream) bool {
	if before == nil || after == nil {
		return after == nil
	}
	// A credential that cannot be narrowed needs backing for every scope that is listed, so one less is less to
	// satisfy.
	needsAsMuch := !before.CannotNarrow() || len(after.Access) == 0 || slices.Equal(after.Scopes(), before.Scopes())
	reachesMore := slices.ContainsFunc(after.Access, func(access Access) bool {
		return !access.isWithin(before.AccessFor(access.Server))
	})
	rest := *after
	undoIf(needsAsMuch && !reachesMore, &rest.Access, before.Access)
	return isSame(before, &rest)
}

func (a Access) isWithin(old *Access) bool {
	if old == nil {
		return false
	}
	for scope, backing := range a.Scopes {
		if old.Scopes[scope] != backing {
			return false
		}
	}
	a.Scopes = old.Scopes
	return encodesAlike(a, *old)
}

func serverNarrows(before, after *Server) bool {
	switch {
	case after == nil:
		return true
	case !after.IsApproved(): // It gets no tokens, but an inspection takes its upstream's credential to its backend.
		return before == nil || !after.IsServed() || after.Backend.Upstream == "" || after.HasBackendOf(before)
	case before == nil || !before.IsApproved():
		return false
	}
	rest := *after
	undoIf(!after.ApprovedUntil.Outlasts(before.ApprovedUntil), &rest.ApprovedUntil, before.ApprovedUntil)
	undoIf(isSubset(after.Owners, before.Owners), &rest.Owners, before.Owners)
	undoIf(isSubset(after.Scopes, before.Scopes), &rest.Scopes, before.Scopes)
	undoIf(isSubset(after.defaults(), before.defaults()), &rest.DefaultScopes, before.DefaultScopes)
	undoIf(after.Lifetime() <= before.Lifetime(), &rest.TokenLifetime, before.TokenLifetime)
	undoIf(after.RequireDPoP, &rest.RequireDPoP, before.RequireDPoP)
	undoIf(eachIsWithin(after.Tools, before.Tools, toolIsWithin), &rest.Tools, before.Tools)
	undoIf(eachIsWithin(after.Prompts, before.Prompts, namedIsWithin), &rest.Prompts, before.Prompts)
	undoIf(eachIsWithin(after.Events, before.Events, namedIsWithin), &rest.Events, before.Events)
	// A resource needs the scope of every entry that it falls under, so one entry less can be less to satisfy.
	undoIf(len(after.Resources) == 0, &rest.Resources, before.Resources)
	// No decision reads these notes.
	rest.Author = before.Author
	rest.Data = before.Data
	rest.SeparatesTenants = before.SeparatesTenants
	return isSame(before, &rest)
}

func (s *Server) defaults() []string {
	if len(s.DefaultScopes) == 0 {
		return s.Scopes
	}
	return s.DefaultScopes
}

func eachIsWithin[T any](after, before []T, isWithin func(after, before T) bool) bool {
	return !slices.ContainsFunc(after, func(now T) bool {
		return !slices.ContainsFunc(before, func(old T) bool { return isWithin(now, old) })
	})
}

func namedIsWithin(after, before Named) bool {
	return after.Name == before.Name && encodesAlike(after, before)
}

func toolIsWithin(after, before Tool) bool {
	if after.Name != before.Name || after.NeededScope() != before.NeededScope() { // The scope may follow the risk.
		return false
	}
	risks := []Risk{Read, Write, Destructive}
	rest := after
	rest.Scope = before.Scope
	undoIf(slices.Index(risks, after.Risk) >= slices.Index(risks, before.Risk), &rest.Risk, before.Risk)
	undoIf(before.When == "", &rest.When, before.When)
	undoIf(after.Rate.isWithin(before.Rate), &rest.Rate, before.Rate)
	undoIf(!before.MayNeedApproval(), &rest.Approval, before.Approval)
	undoIf(!after.WordingVaries, &rest.WordingVaries, before.WordingVaries)
	// With none, the tool would be pinned as it is next seen.
	keepsPins := len(after.Fingerprints) > 0 && isSubset(after.Fingerprints, before.Fingerprints)
	undoIf(keepsPins, &rest.Fingerprints, before.Fingerprints)
	return encodesAlike(rest, before)
}

// isWithin demands a smaller burst as well as a slower refill.
func (r Rate) isWithin(old Rate) bool {
	return old.IsZero() || !r.IsZero() && r.calls <= old.calls && r.Interval() >= old.Interval()
}

func (k *KeySet) isWithin(old *KeySet) bool {
	if k == nil || old == nil || len(k.Keys) == 0 {
		return false
	}
	return eachIsWithin(k.Keys, old.Keys, encodesAlike)
}
