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
