package directory

import (
	"encoding/json"
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/store"
)

// Choices are what a person has chosen for the one address. They only ever take away.
type Choices struct {
	// Off names the servers that they have turned off.
	Off []string `json:"off,omitempty"`
	// EntryList gives their clients two tools, to search and to call, in place of every tool.
	EntryList bool `json:"entry_list,omitempty"`
}

// TurnsOff reports whether a server is among those that are off.
func (c Choices) TurnsOff(server string) bool { return slices.Contains(c.Off, server) }

// Choose stores a person's choices. Their new version has each replica see them.
func Choose(tx *gorm.DB, tenant, id string, choices Choices) error {
	encoded, err := json.Marshal(choices)
	if err != nil {
		return err
	}
	const update = "UPDATE people SET version = version + 1, choices = ? WHERE tenant = ? AND id = ?"
	return store.OneRow(tx.Exec(update, string(encoded), tenant, id))
}

// LockChoices reads a person's choices, and keeps others from changing them until the transaction ends.
func LockChoices(tx *gorm.DB, tenant, id string) (Choices, error) {
	const lock = "UPDATE people SET version = version WHERE tenant = ? AND id = ?"
	if err := store.OneRow(tx.Exec(lock, tenant, id)); err != nil {
		return Choices{}, err
	}
	var row personRow
	err := tx.Where("tenant = ? AND id = ?", tenant, id).Take(&row).Error
	return row.Choices, err
}
