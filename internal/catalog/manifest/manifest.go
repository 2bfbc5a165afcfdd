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
	"github.com/authz/authz/internal/wire"
)

// DefaultTenant is the tenant of a manifest that names none.
const DefaultTenant = "default"

var tenantPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// ValidTenant reports whether a tenant can have this name.
func ValidTenant(name string) bool { return tenantPattern.MatchString(name) }

// Lookup gives the value of a variable, as os.LookupEnv does.
type Lookup func(name string) (string, bool)

// Source is one file of a manifest. It may be a stream of several YAML documents.
type Source struct {
	// Name is empty for the body of a request.
	Name string
	Data []byte
}

// Document is a manifest, or one object, as it was read.
type Document struct {
	Tenant  string
	Objects []catalog.Object

	// file is the one that was read last.
	file      string
	faults    []catalog.Fault
	positions positions
	// lookalikes has the first such character of a line.
	lookalikes map[Position]rune
	// namesTenant is false if Tenant is only the default.
	namesTenant bool
	tenantAt    Position
	// unchecked are the secrets that ReadOffline did not have.
	unchecked map[place]bool
	// settings, if any, is among Objects. namedSettings has the keys that were given.
	settings      *catalog.Settings
	namedSettings map[string]Position
}

type place struct {
	object catalog.Object
	field  string
}

// Read reads a manifest of one file. lookup expands ${NAME}; give nil for anything but a
// local file, or a caller could read the server's environment.
func Read(file string, data []byte, lookup Lookup) *Document {
	return newDecoder(lookup).readSources(Source{file, data})
}

// ReadSent reads a manifest that came over the network. It has no variables, and a
// ${NAME} is a fault: kept as text, it could become a secret that anyone can read.
func ReadSent(data []byte) *Document {
	d := newDecoder(func(string) (string, bool) { return "", false })
	d.sent = true
	return d.readSources(Source{Data: data})
}

// RequireTenant gives a manifest that names no tenant to this one, and a fault to one that names another.
func (d *Document) RequireTenant(name string) {
	if d.namesTenant && d.Tenant != name {
		at := d.tenantAt
		d.faults = append(d.faults, catalog.Fault{
			Field: "tenant", Problem: "is " + d.Tenant + ", but this is for tenant " + name,
			Hint: "Use that tenant's issuer, or correct the name.", File: at.File, Line: at.Line,
		})
	}
	d.Tenant = name
}

// Sound reports whether the document was read without a fault.
func (d *Document) Sound() bool { return len(d.faults) == 0 }

// ReadObject reads the one object that key names. The object may leave out its name.
func ReadObject(key catalog.Key, data []byte) *Document {
	d := newDecoder(nil)
	root := d.parseOne(Source{Data: data})
	if root == nil {
		return d.Document
	}
	if key.Kind == catalog.TenantSettings {
		d.readSettings(root)
		return d.Document
	}
	field := key.Kind.NameField()
	given := root.find(field)
	if given == nil && root.shape == mapping {
		root.entries = append(
			root.entries,
			entry{key: field, line: root.line, value: &value{shape: scalar, text: key.Name}},
		)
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

func newDecoder(lookup Lookup) *decoder {
	return &decoder{
		Document: &Document{Tenant: DefaultTenant, lookalikes: map[Position]rune{}},
		lookup:   lookup,
		first:    map[catalog.Key]catalog.Object{},
	}
}

// parse turns to a file, and gives the roots of its documents: at least one, unless it has a fault.
func (d *decoder) parse(source Source) []*value {
	d.file = source.Name
	var roots []*value
	text, fault := decodeText(source.Data)
	if fault == nil {
		d.noteLookalikes(text)
		roots, fault = parseStream(text, source.Name == "")
	}
	if fault != nil {
		d.blameLookalike(text, fault)
		d.fault(fault.line, "", fault.problem, fault.hint)
		return nil
	}
	if len(roots) == 0 {
		return []*value{{line: 1}}
	}
	return roots
}

// parseOne is parse for what cannot be a stream. It returns nil after a fault.
func (d *decoder) parseOne(source Source) *value {
	roots := d.parse(source)
	if len(roots) > 1 {
		d.fault(roots[1].line, "", "a second YAML document begins here", "Keep one document in a file.")
	}
	if len(roots) != 1 {
		return nil
	}
	return roots[0]
}

// readSources reads every document of every file as a part of one manifest.
func (d *decoder) readSources(sources ...Source) *Document {
	for _, source := range sources {
		for _, root := range d.parse(source) {
			d.readManifest(root)
		}
	}
	return d.Document
}

// readManifest uses up its tree.
func (d *decoder) readManifest(root *value) {
	if root.shape != mapping {
		d.fault(root.line, "", "this is not a manifest", "A manifest has keys, and begins with version: 1.")
		return
	}
	if root.find("version") == nil {
		d.fault(root.line, "version", "is required", "Begin each file, and each document in it, with version: 1.")
	}
	keys := []string{"version", "tenant"}
	for _, kind := range catalog.Kinds() {
		keys = append(keys, string(kind))
	}
	entries := d.entries(root, "", root.line)
	root.entries = nil // What has been read is let go, since the tree outweighs the objects.
	for i, e := range entries {
		entries[i].value = nil
		switch {
		case e.key == "version":
			if version, ok := d.text(e.value, e.key, e.line); ok && version != "1" {
				d.fault(e.line, e.key, "is not one that this authz reads", "Write version: 1.")
			}
		case e.key == "tenant":
			d.readTenant(e)
		case e.key == string(catalog.TenantSettings):
			if e.value.shape != absent { // Every key under it may be commented out.
				d.readSettings(e.value)
			}
		case slices.Contains(keys, e.key):
			d.readList(catalog.Kind(e.key), slices.Clone(d.items(e.value, e.key, e.line)))
		default:
			d.unknownKey(e, "", keys)
		}
	}
}

func (d *decoder) readTenant(e entry) {
	name, ok := d.text(e.value, e.key, e.line)
	switch {
	case !ok:
	case !ValidTenant(name):
		d.fault(e.line, e.key, "is not a valid name", "Use up to 63 lower-case letters, digits and dashes.")
	case !d.namesTenant:
		d.Tenant, d.namesTenant = name, true
		d.tenantAt = Position{d.file, e.line}
	case name != d.Tenant:
		problem := "is " + name + ", but " + d.tenantAt.String() + " names tenant " + d.Tenant
		d.fault(e.line, e.key, problem, "Give the files of one tenant at a time.")
	}
}

func (d *decoder) readList(kind catalog.Kind, items []*value) {
	for i, item := range items {
		if len(d.Objects) >= catalog.MaxObjects {
			d.fault(
				item.line,
				string(kind),
				"takes the manifest past 100,000 objects",
				"Remove some, or use another tenant.",
			)
			return
		}
		items[i] = nil
		d.readObject(kind, item)
	}
}

func (d *decoder) readObject(kind catalog.Kind, v *value) {
	d.object = kind.New()
	d.decode(v, reflect.ValueOf(d.object).Elem(), "", v.line)
	if v.shape == mapping {
		d.addObject()
	}
	d.object = nil
}

// addObject keeps the object that was just read, unless an earlier one has its name.
func (d *decoder) addObject() {
	key := d.object.Key()
	first := d.first[key]
	if first == nil || key.Name == "" {
		d.first[key] = d.object
		d.Objects = append(d.Objects, d.object)
		return
	}
	if admin, ok := d.object.(*catalog.Admin); ok && len(admin.Who) > 0 {
		d.mergeAdmin(first.(*catalog.Admin), admin) //nolint:forcetypeassert // Its key has the same kind.
		return
	}
	field := key.Kind.NameField()
	here, _ := d.positions.find(d.object, field)
	there, _ := d.positions.find(first, field)
	d.fault(here.Line, field, "is used twice: also on "+there.String(), "Give each its own "+field+", or merge them.")
}

// mergeAdmin joins entries that give the same role, which is their name.
func (d *decoder) mergeAdmin(into, admin *catalog.Admin) {
	for i, who := range admin.Who {
		if who == "" { // It could not be read, and has its fault.
			continue
		}
		at, _ := d.positions.find(admin, indexed("who", i))
		d.positions.set(into, indexed("who", len(into.Who)), at)
		into.Who = append(into.Who, who)
	}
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
			if at, ok := document.positions.find(fault.Object, fault.Field); ok && fault.Object != nil {
				fault.File, fault.Line = at.File, at.Line
			}
		}
		faults = append(faults, fault)
	}
	if len(faults) == 0 {
		return nil
	}
	for i := range faults {
		faults[i].Field = wire.Conceal(faults[i].Field) // It may end in a key that the author typed.
		for _, document := range documents {
			faults[i] = document.Explain(faults[i])
		}
	}
	slices.SortStableFunc(faults, CompareFaults)
	return &catalog.InvalidError{Faults: faults[:min(len(faults), catalog.MaxFaults)]}
}

// Warnings lists the contracts that approve nothing, each at its line. listedBy, unless nil, gives the tools that a
// server was last seen to have.
func (d *Document) Warnings(listedBy func(*catalog.Server) (tools []string, isKnown bool)) (warnings []catalog.Fault) {
	for _, object := range d.Objects {
		server, isServer := object.(*catalog.Server)
		if !isServer || len(warnings) >= catalog.MaxFaults {
			continue
		}
		var tools []string
		var isKnown bool
		if listedBy != nil && len(server.Tools) > 0 {
			tools, isKnown = listedBy(server)
		}
		for _, warning := range server.Warnings(tools, isKnown) {
			at, _ := d.positions.find(server, warning.Field)
			warning.File, warning.Line = at.File, at.Line
			warnings = append(warnings, warning)
		}
	}
	return warnings[:min(len(warnings), catalog.MaxFaults)]
}

// CompareFaults orders faults by file and line.
func CompareFaults(a, b catalog.Fault) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
}

// Within reports whether a fault's field is another, or lies below it.
func Within(field, parent string) bool {
	rest, ok := strings.CutPrefix(field, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
