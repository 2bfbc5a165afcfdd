package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
)

// objectForm is what the forms that add or edit an object share.
type objectForm struct {
	// Editing is the object's name, or empty for a new one. Version is the one that the form was opened on.
	Editing, Version string
	Action, Back     string
	Refused, Stale   bool
	// Faults are those that belong to no field.
	Faults []string
	// refusedWith is the status of a refusal that is not about the input.
	refusedWith int
}

// namedField is a field that is named as its manifest key, and what a fault calls it.
type namedField struct {
	*field
	noun string
}

// save returns no result for a form that must be shown again, with its faults.
func (s *site) save(v *visit, form *objectForm, object catalog.Object, fields []namedField) (result *admin.Result, err error) {
	if slices.ContainsFunc(fields, func(f namedField) bool { return len(f.Faults) > 0 }) {
		form.report(object, ownFaults(v, object), fields)
		return nil, nil
	}
	if form.Editing == "" {
		result, err = s.admin.Create(v.ctx(), v.caller, object)
	} else {
		result, err = s.admin.Replace(v.ctx(), v.caller, object, form.Version)
	}
	invalid, isInvalid := errors.AsType[*catalog.InvalidError](err)
	switch {
	case isInvalid && form.Editing == "" && v.catalog.Get(object.Key()) != nil:
		// Create looks no further than a name that is taken.
		form.report(object, slices.Concat(invalid.Faults, ownFaults(v, object)), fields)
	case isInvalid:
		form.report(object, invalid.Faults, fields)
	case isProblem(err, admin.Conflict):
		form.Stale = true
	default:
		return result, err
	}
	return nil, nil
}

func (f *objectForm) report(object catalog.Object, faults []catalog.Fault, fields []namedField) {
	f.Refused = true
	for _, fault := range faults {
		i := slices.IndexFunc(fields, func(f namedField) bool { return f.Name == faultKey(fault) })
		if i < 0 || fault.Object == nil || fault.Object.Key() != object.Key() {
			f.Faults = append(f.Faults, fault.String())
		} else if pointer, ok := strings.CutPrefix(fault.Field, "match."); ok {
			fields[i].report(strconv.Quote(pointer), fault)
		} else {
			fields[i].report(fields[i].noun, fault)
		}
	}
}

func (f *objectForm) status() int {
	switch {
	case f.Stale:
		return http.StatusConflict
	case f.Refused:
		return cmp.Or(f.refusedWith, http.StatusUnprocessableEntity)
	default:
		return http.StatusOK
	}
}

// ownFaults saves nothing. It lets a form that is refused anyway show all that is wrong at once.
func ownFaults(v *visit, object catalog.Object) []catalog.Fault {
	_, faults := v.catalog.With(catalog.Edit{Put: []catalog.Object{object}}, v.tenant.Site())
	return slices.DeleteFunc(faults, func(fault catalog.Fault) bool { return fault.Object == nil || fault.Object.Key() != object.Key() })
}
