package toolcall

import (
	"encoding/json"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/store"
)

// Repin brings a server's pins in line with contracts that now approve other forms, so that neither a call nor a page
// goes by what the old ones made of a definition. It belongs in the transaction of that revision.
func (s *Service) Repin(tx *gorm.DB, tenant string, before, after *catalog.Server) error {
	pins, err := pinsOf(tx, tenant, after.Name)
	if err != nil {
		return err
	}
	slices.SortFunc(pins, func(a, b *pin) int { return strings.Compare(a.Name, b.Name) }) // As observe takes locks.
	r, earlier := s.recognizer(tx, tenant, after, pins), contractsOf(before)
	for _, p := range pins {
		contract, old := r.contracts[p.Name], earlier[p.Name]
		if contract == nil {
			continue
		}
		if old == nil {
			old = new(catalog.Tool)
		}
		isSwitched := contract.WordingVaries != old.WordingVaries
		isAsItWas := p.LastApproved == p.Shown && slices.Contains(r.approved(p.Name), p.Shown)
		if isSwitched || !isAsItWas && !slices.Equal(contract.Fingerprints, old.Fingerprints) {
			if err := r.repin(p.Server, p.Name, isSwitched); err != nil {
				return err
			}
		}
	}
	return nil
}

// repin recognizes a pin's definition anew. isSwitched says that its wording has just come to count, or ceased to.
func (r *recognizer) repin(server, name string, isSwitched bool) error {
	p, err := store.Find[pin](r.db.Where("tenant = ? AND server = ? AND name = ?", r.tenant, server, name))
	if p == nil {
		return err
	}
	next := *p
	if seen, _ := readSighting(json.RawMessage(p.Definition)); seen.form.Has(p.Shown) {
		recognized, err := r.recognize([]sighting{seen})
		if err != nil {
			return err
		}
		if seen, err = withCopy(r.db, r.tenant, recognized[0]); err != nil {
			return err
		}
		next.Shown, next.Definition = seen.fingerprint, seen.definition
	}
	switch isApproved := slices.Contains(r.approved(name), next.Shown); {
	case isApproved:
		next.LastApproved, next.PassedMS = next.Shown, 0
		if err := keepDefinition(r.db, r.tenant, next.Shown, next.Definition); err != nil {
			return err
		}
	case next.Shown == p.Shown && !isSwitched:
		return nil
	}
	if isSwitched || next.LastApproved != p.LastApproved { // The next call has the server asked.
		next.SeenMS = min(next.SeenMS, r.now().Add(-approvedFor).UnixMilli())
	}
	next.Version = receipt.NewID()
	return r.db.Select("*").Updates(&next).Error
}
