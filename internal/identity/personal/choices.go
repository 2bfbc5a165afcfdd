package personal

import (
	"context"
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/tenant"
)

// Choose changes what a person has chosen for the one address. It leaves out names that are no server's.
// It gives no access that the rules do not, so it needs no receipt.
func (s *Service) Choose(
	ctx context.Context, t *tenant.Tenant, current *catalog.Snapshot, session *signin.Session,
	change func(*directory.Choices),
) error {
	isUnknown := func(name string) bool { return current.Server(name) == nil }
	return s.db.Write(ctx, func(tx *gorm.DB) error {
		chosen, err := directory.LockChoices(tx, t.Name, session.Person.ID)
		if err != nil {
			return err
		}
		change(&chosen)
		chosen.Off = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(chosen.Off))), isUnknown)
		return directory.Choose(tx, t.Name, session.Person.ID, chosen)
	})
}
