package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
)

var removePage = newPage[*removal]("remove.html", noSection)

var consequences = map[catalog.Kind][]string{
	catalog.Admins:          {"Those whom it names lose this role at once."},
	catalog.Providers:       {"Its people are signed out, and their agents get no more tokens."},
	catalog.Clients:         {"It gets no more tokens, and its sign-ins end. Adding it again brings none back."},
	catalog.WorkloadIssuers: {"No workload uses this issuer, so nothing loses access."},
	catalog.Workloads: {
		"It gets no more tokens. A server may accept those that it has until they expire.",
		"Every delegation that people gave it ends. Adding it again brings none back.",
	},
	catalog.Servers:   {"No more tokens are issued for it. Any that were issued work until they expire."},
	catalog.Rules:     {"The next request is decided without it. If it denies, someone may gain access."},
	catalog.Upstreams: {"Servers get no more credentials for it.", "Every connected account is forgotten, without being revoked at the provider."},
	catalog.Webhooks:  {"It is told of nothing more, and the events that wait for it are dropped."},
}

// removal is what removing an object takes with it, and what stands in its way.
type removal struct {
	Key          catalog.Key
	Version      string
	Consequences []string
	Referrers    []referrer
	Preview      *preview
}

// referrer is an object that names the one to be removed, under a manifest Key.
type referrer struct{ Noun, Name, Link, Key string }

func (r *removal) blockedBy(l links, faults []catalog.Fault) {
	for _, fault := range faults {
		if fault.Object == nil {
			continue
		}
		key := fault.Object.Key()
		if found := (referrer{Noun: key.Kind.Noun(), Name: key.Name, Link: l.Object(key), Key: faultKey(fault)}); !slices.Contains(r.Referrers, found) {
			r.Referrers = append(r.Referrers, found)
		}
	}
}

func (s *site) showRemove(kind catalog.Kind) handler {
	return func(v *visit) error {
		_, err := named[catalog.Object](v, kind)
		if err = cmp.Or(v.requireRoleFor(kind), err); err != nil {
			return err
		}
		plan := &removal{Key: v.key(kind), Version: v.catalog.Version(v.key(kind)), Consequences: consequences[kind]}
		edit := admin.Removal(v.catalog, plan.Key)
		for _, other := range edit.Delete[1:] {
			plan.Consequences = slices.Concat(plan.Consequences, []string{"Its " + other.String() + " is removed too."})
		}
		_, faults := v.catalog.With(edit, v.tenant.Site())
		plan.blockedBy(v.links, faults)
		plan.Preview = newPreview(kind, v.links.Remove(plan.Key), v.form)
		if v.form.Has(previewButton) {
			if err := s.runPreview(v, plan.Preview, edit); err != nil {
				return err
			}
		}
		return removePage.in(sectionOf(kind)).render(v, http.StatusOK, plan)
	}
}

func (s *site) remove(kind catalog.Kind) handler {
	return func(v *visit) error {
		if v.form.Has(previewButton) {
			return s.showRemove(kind)(v)
		}
		plan := &removal{Key: v.key(kind)}
		result, err := s.admin.Remove(v.ctx(), v.caller, plan.Key, v.form.Get("version"))
		if invalid, ok := errors.AsType[*catalog.InvalidError](err); ok {
			plan.blockedBy(v.links, invalid.Faults)
			return removePage.in(sectionOf(kind)).render(v, http.StatusConflict, plan)
		} else if err != nil {
			return err
		}
		return v.redirectAfter(result, v.links.list(kind))
	}
}
