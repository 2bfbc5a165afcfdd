package grant

import (
	"slices"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// registrationsAtOnce bounds the parameters of one statement.
const registrationsAtOnce = 500

// holder is a client, or one registration, that has records.
type holder struct {
	Client       string
	Registration wire.Registration `gorm:"embedded;embeddedPrefix:registration_"`
}

func holdersIn(tx *gorm.DB, tenant string) (holders []holder, err error) {
	err = tx.Table(Record{}.TableName()).Where("tenant = ?", tenant).
		Distinct("client", "registration_client_id", "registration_name", "registration_redirects").
		Find(&holders).Error
	return holders, err
}

// changeRecordsOf runs a statement on the records of some holders.
func changeRecordsOf(tx *gorm.DB, tenant string, holders []holder, change func(records *gorm.DB) *gorm.DB) error {
	byClient := map[string][]string{}
	for _, h := range holders {
		byClient[h.Client] = append(byClient[h.Client], h.Registration.ClientID)
	}
	for client, registrations := range byClient {
		for some := range slices.Chunk(registrations, registrationsAtOnce) {
			const theirs = "tenant = ? AND client = ? AND registration_client_id IN ?"
			if err := change(tx.Model(&Record{}).Where(theirs, tenant, client, some)).Error; err != nil {
				return err
			}
		}
	}
	return nil
}

func dropRecordsOf(tx *gorm.DB, tenant string, holders []holder) error {
	return changeRecordsOf(tx, tenant, holders, func(records *gorm.DB) *gorm.DB { return records.Delete(&Record{}) })
}

// FollowClients deletes the records of the clients and workloads that a change took off the catalog, so that
// listing one again brings no refresh token and no delegation back. It files those of a registration under the
// client that it now is, so that lists and a person's page find them there.
func FollowClients(tx *gorm.DB, tenant string, before, next *catalog.Snapshot) error {
	holders, err := holdersIn(tx, tenant)
	if err != nil {
		return err
	}
	var removed []holder
	moved := map[string][]holder{}
	for _, h := range holders {
		switch id := next.IDOf(h.Client, h.Registration); {
		case before.Caller(h.Client) != nil && next.Caller(id) == nil:
			removed = append(removed, h)
		case id != h.Client:
			moved[id] = append(moved[id], h)
		}
	}
	for id, some := range moved {
		move := func(records *gorm.DB) *gorm.DB { return records.Update("client", id) }
		if err := changeRecordsOf(tx, tenant, some, move); err != nil {
			return err
		}
	}
	return dropRecordsOf(tx, tenant, removed)
}
