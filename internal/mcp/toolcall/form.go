package toolcall

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// formsPerQuery bounds the definitions that are in memory at once.
const cachedForms, formsPerQuery = 20_000, 32

// formKey names a row of tool_definitions, which never changes.
type formKey struct{ tenant, fingerprint string }

// approvedForms are the fingerprints that approve a tool. Either may be nil.
func approvedForms(contract *catalog.Tool, p *pin) []string {
	switch {
	case contract == nil:
		return nil
	case len(contract.Fingerprints) > 0:
		return contract.Fingerprints
	case p != nil && p.Pinned != "":
		return []string{p.Pinned}
	default:
		return nil
	}
}

// A recognizer gives each definition that a server shows the fingerprint by which its contract knows it.
//
// That need not be its own. A fingerprint also approves each definition that differs from the one it was made of only
// in the order of its sets, or in its wording if the contract lets that vary.
type recognizer struct {
	*Service
	// db may be a transaction.
	db        *gorm.DB
	tenant    string
	contracts map[string]*catalog.Tool
	pins      map[string]*pin
}

func (s *Service) recognizer(db *gorm.DB, tenant string, server *catalog.Server, pins []*pin) *recognizer {
	r := &recognizer{
		Service:   s,
		db:        db.Session(&gorm.Session{}),
		tenant:    tenant,
		contracts: contractsOf(server),
		pins:      map[string]*pin{},
	}
	for _, p := range pins {
		r.pins[p.Name] = p
	}
	return r
}

func contractsOf(server *catalog.Server) map[string]*catalog.Tool {
	contracts := make(map[string]*catalog.Tool, len(server.Tools))
	for i := range server.Tools {
		contracts[server.Tools[i].Name] = &server.Tools[i]
	}
	return contracts
}

// pinsOf reads a server's, without their definitions.
func pinsOf(db *gorm.DB, tenant, server string) (pins []*pin, err error) {
	err = db.Omit("definition").Where("tenant = ? AND server = ?", tenant, server).Find(&pins).Error
	return pins, err
}

func (r *recognizer) approved(name string) []string {
	return approvedForms(r.contracts[name], r.pins[name])
}

func (r *recognizer) wordingVaries(name string) bool {
	return r.contracts[name] != nil && r.contracts[name].WordingVaries
}

// recognize keeps their order. One that is approved by way of another definition has none, until withCopy gives it
// that other. So a pin always holds the definition of its fingerprint, and never a caller's own wording beside it.
func (r *recognizer) recognize(sightings []sighting) ([]sighting, error) {
	recognized := slices.Clone(sightings)
	var open []int
	var wanted []string
	for i, seen := range sightings {
		if seen.sent == nil {
			continue
		}
		if r.wordingVaries(seen.name) {
			recognized[i] = seen.withoutWording()
		}
		if approved := r.approved(seen.name); !slices.Contains(approved, recognized[i].fingerprint) {
			open, wanted = append(open, i), append(wanted, approved...)
		}
	}
	slices.Sort(wanted)
	kept, err := r.keptForms(slices.Compact(wanted))
	if err != nil {
		return nil, err
	}
	for _, i := range open {
		if same, isApproved := r.match(sightings[i], kept); isApproved {
			recognized[i] = same
		}
	}
	return recognized, nil
}

// match takes the first that fits, so that all callers come to the same one.
func (r *recognizer) match(seen sighting, kept map[string]wire.ToolForm) (_ sighting, isApproved bool) {
	varies := r.wordingVaries(seen.name)
	for _, fingerprint := range r.approved(seen.name) {
		other, isKept := kept[fingerprint]
		switch {
		case isKept && other.Pinned(varies) == seen.form.Pinned(varies):
			return sighting{name: seen.name, fingerprint: fingerprint}, true
		case seen.form.Has(fingerprint):
			seen.fingerprint = fingerprint
			return seen, true
		}
	}
	return seen, false
}

// keptForms has those of some fingerprints whose whole definitions are stored.
func (r *recognizer) keptForms(fingerprints []string) (map[string]wire.ToolForm, error) {
	kept := map[string]wire.ToolForm{}
	var unknown []string
	for _, fingerprint := range fingerprints {
		if form, isCached := r.forms.Get(formKey{r.tenant, fingerprint}); isCached {
			kept[fingerprint] = form
		} else {
			unknown = append(unknown, fingerprint)
		}
	}
	for some := range slices.Chunk(unknown, formsPerQuery) {
		var rows []definitionRow
		if err := r.db.Where("tenant = ? AND fingerprint IN ?", r.tenant, some).Find(&rows).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			// Of one that was too large only the name is kept, and that must not pass for a tool without a schema.
			if form, _ := wire.ReadToolForm(json.RawMessage(row.Definition)); form.Has(row.Fingerprint) {
				kept[row.Fingerprint] = form
				r.forms.Set(formKey{r.tenant, row.Fingerprint}, form)
			}
		}
	}
	return kept, nil
}

var errNoCopy = errors.New("an approved definition is no longer stored")

// withCopy gives a sighting that has no definition the one that is stored for its fingerprint.
func withCopy(db *gorm.DB, tenant string, seen sighting) (_ sighting, err error) {
	if seen.definition != "" {
		return seen, nil
	}
	definition, err := findDefinition(db, tenant, seen.fingerprint)
	if err == nil && definition == nil {
		err = errNoCopy
	}
	seen.definition = string(definition)
	return seen, err
}

// ApprovedAs gives, for each of some definitions, the fingerprint by which a server's contract approves it, or "".
func (s *Service) ApprovedAs(
	ctx context.Context, t *tenant.Tenant, server *catalog.Server, definitions []json.RawMessage,
) ([]string, error) {
	pins, err := pinsOf(s.db.Read(ctx), t.Name, server.Name)
	if err != nil {
		return nil, err
	}
	sightings := make([]sighting, len(definitions))
	for i, definition := range definitions {
		sightings[i], _ = readSighting(definition) // One that cannot be read has no name, and so no contract.
	}
	r := s.recognizer(s.db.Read(ctx), t.Name, server, pins)
	recognized, err := r.recognize(sightings)
	fingerprints := make([]string, len(definitions))
	for i, seen := range recognized {
		if slices.Contains(r.approved(seen.name), seen.fingerprint) {
			fingerprints[i] = seen.fingerprint
		}
	}
	return fingerprints, err
}
