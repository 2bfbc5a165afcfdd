// Package manifest reads the catalog's objects from YAML or JSON.
//
// Reading never fails. A Document holds what could be read, and the faults met
// on the way. The catalog then checks its objects, and Refusal joins both kinds
// of fault, each with its line, so that one run shows all that is wrong.
package manifest

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
)

// DefaultTenant is the tenant of a manifest that names none.
const DefaultTenant = "default"

var tenantPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// ValidTenant reports whether a tenant can have this name.
func ValidTenant(name string) bool { return tenantPattern.MatchString(name) }

// Document is a manifest, or one object, as it was read.
type Document struct {
	Tenant  string
	Objects []catalog.Object

	file   string
	faults []catalog.Fault
	lines  map[place]int
	// namesTenant is false if Tenant is only the default.
	namesTenant bool
	// unchecked are the secrets that ReadOffline did not have.
	unchecked map[place]bool
}

type place struct {
	object catalog.Object
	field  string
}

// Read reads a manifest. lookup expands ${NAME}; give nil for anything but a
// local file, or a caller could read the server's environment.
func Read(file string, data []byte, lookup func(name string) (string, bool)) *Document {
	d, root := begin(file, data)
	d.lookup = lookup
	if root != nil {
		d.readManifest(root)
	}
	return d.Document
}

// ReadSent reads a manifest that came over the network. It has no variables, and a
// ${NAME} is a fault: kept as text, it could become a secret that anyone can read.
func ReadSent(data []byte) *Document {
	d, root := begin("", data)
	d.lookup, d.sent = func(string) (string, bool) { return "", false }, true
	if root != nil {
		d.readManifest(root)
	}
	return d.Document
}

// RequireTenant gives a manifest that names no tenant to this one, and a fault to one that names another.
func (d *Document) RequireTenant(name string) {
	if d.namesTenant && d.Tenant != name {
		d.faults = append(d.faults, catalog.Fault{
			Field: "tenant", Problem: "is " + d.Tenant + ", but this is for tenant " + name, Hint: "Use that tenant's issuer, or correct the name.",
			File: d.file, Line: d.lines[place{field: "tenant"}],
		})
	}
	d.Tenant = name
}

// Sound reports whether the document was read without a fault.
func (d *Document) Sound() bool { return len(d.faults) == 0 }

// ReadObject reads the one object that key names. The object may leave out its name.
func ReadObject(key catalog.Key, data []byte) *Document {
	d, root := begin("", data)
	if root == nil {
		return d.Document
	}
	field := key.Kind.NameField()
	given := root.find(field)
	if given == nil && field != "" && root.shape == mapping {
		root.entries = append(root.entries, entry{key: field, line: root.line, value: &value{shape: scalar, text: key.Name}})
	}
	d.readObject(key.Kind, root)
	if given != nil && d.Objects[0].Key() != key {
		d.object = d.Objects[0]
		d.fault(given.line, field, "differs from the one in the URL", "Make them the same, or leave it out.")
	}
	return d.Document
}

// ReadInto reads a small request into a struct, as strictly as a manifest.
func ReadInto[T any](data []byte) (*T, error) {
	request, document := ReadFile[T]("", data, nil)
	return request, Refusal(nil, document)
}

func begin(file string, data []byte) (*decoder, *value) {
	d := &decoder{Document: &Document{Tenant: DefaultTenant, file: file, lines: map[place]int{}}}
	root, fault := parseTree(data)
	if fault != nil {
		d.fault(fault.line, "", fault.problem, fault.hint)
		return d, nil
	}
	return d, root
}

func (d *decoder) readManifest(root *value) {
	if root.shape != mapping {
		d.fault(root.line, "", "this is not a manifest", "A manifest has keys, and begins with version: 1.")
		return
	}
	if root.find("version") == nil {
		d.fault(root.line, "version", "is required", "Begin the manifest with version: 1.")
	}
	keys := []string{"version", "tenant"}
	for _, kind := range catalog.Kinds() {
		keys = append(keys, string(kind))
	}
	for _, e := range d.entries(root, "", root.line) {
		switch {
		case e.key == "version":
			if version, ok := d.text(e.value, e.key, e.line); ok && version != "1" {
				d.fault(e.line, e.key, "is not one that this authz reads", "Write version: 1.")
			}
		case e.key == "tenant":
			d.readTenant(e)
		case e.key == string(catalog.TenantSettings):
			if e.value.shape != absent { // Every key under it may be commented out.
				d.readObject(catalog.TenantSettings, e.value)
			}
		case slices.Contains(keys, e.key):
			for _, item := range d.items(e.value, e.key, e.line) {
				d.readObject(catalog.Kind(e.key), item)
			}
		default:
			d.unknownKey(e, "", keys)
		}
	}
	d.mergeAdmins()
}

func (d *decoder) readTenant(e entry) {
	name, ok := d.text(e.value, e.key, e.line)
	if ValidTenant(name) {
		d.Tenant, d.namesTenant, d.lines[place{field: e.key}] = name, true, e.line
	} else if ok {
		d.fault(e.line, e.key, "is not a valid name", "Use up to 63 lower-case letters, digits and dashes.")
	}
}

func (d *decoder) readObject(kind catalog.Kind, v *value) {
	d.object = kind.New()
	d.decode(v, reflect.ValueOf(d.object).Elem(), "", v.line)
	if v.shape == mapping {
		d.Objects = append(d.Objects, d.object)
	}
	d.object = nil
}

// mergeAdmins joins entries that give the same role, which is their name.
func (d *decoder) mergeAdmins() {
	first := map[catalog.Role]*catalog.Admin{}
	d.Objects = slices.DeleteFunc(d.Objects, func(object catalog.Object) bool {
		admin, ok := object.(*catalog.Admin)
		if !ok || len(admin.Who) == 0 {
			return false
		}
		into := first[admin.Role]
		if into == nil {
			first[admin.Role] = admin
			return false
		}
		for i, who := range admin.Who {
			if who == "" { // It could not be read, and has its fault.
				continue
			}
			d.lines[place{into, indexed("who", len(into.Who))}] = d.lines[place{admin, indexed("who", i)}]
			into.Who = append(into.Who, who)
		}
		return true
	})
}

// Refusal returns a *catalog.InvalidError with the documents' own faults and
// those that the catalog found in their objects, or nil if there are none.
func Refusal(found []catalog.Fault, documents ...*Document) error {
	var faults []catalog.Fault
	for _, document := range documents {
		faults = append(faults, document.faults...)
	}
	unreadable := faults
	for _, fault := range found {
		// A field that could not be read fails its check too, which says nothing new.
		if slices.ContainsFunc(unreadable, func(read catalog.Fault) bool {
			return read.Object == fault.Object && Within(fault.Field, read.Field)
		}) {
			continue
		}
		for _, document := range documents {
			if line, ok := document.lineOf(fault); ok {
				fault.File, fault.Line = document.file, line
			}
		}
		faults = append(faults, fault)
	}
	if len(faults) == 0 {
		return nil
	}
	for i := range faults {
		faults[i].Field = catalog.Conceal(faults[i].Field) // It may end in a key that the author typed.
	}
	slices.SortStableFunc(faults, func(a, b catalog.Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return &catalog.InvalidError{Faults: faults[:min(len(faults), catalog.MaxFaults)]}
}

// Within reports whether a fault's field is another, or lies below it.
func Within(field, parent string) bool {
	rest, ok := strings.CutPrefix(field, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// lineOf finds a fault's field or, if that was left out, what should hold it.
func (d *Document) lineOf(fault catalog.Fault) (line int, ok bool) {
	if fault.Object == nil {
		return 0, false
	}
	for field := fault.Field; ; field = field[:max(0, strings.LastIndexAny(field, ".["))] {
		if line, ok = d.lines[place{fault.Object, field}]; ok || field == "" {
			return line, ok
		}
	}
}
