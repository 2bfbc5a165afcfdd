package admin

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/evidence"
	"github.com/authz/authz/internal/store"
)

// Proposal is someone's wish that a server be approved. Any change to the server drops it,
// so that both people have agreed to the same.
type Proposal struct {
	Tenant string `json:"-" gorm:"primaryKey"`
	Server string `json:"server" gorm:"primaryKey"`
	// Receipt records the proposal, and so names it.
	Receipt  string `json:"receipt"`
	Proposer string `json:"proposer"`
	Email    string `json:"email,omitempty"`
	Terms    Terms  `json:"terms" gorm:"serializer:json"`

	CreatedMS int64     `json:"-" gorm:"column:created_ms"`
	Since     time.Time `json:"since" gorm:"-"`
}

// TableName is for GORM.
func (Proposal) TableName() string { return "server_proposals" }

// AfterFind is for GORM.
func (p *Proposal) AfterFind(*gorm.DB) error {
	p.Since = time.UnixMilli(p.CreatedMS).UTC()
	return nil
}

// Proposals lists what waits for an approval, by server.
func (s *Service) Proposals(ctx context.Context, c Caller) (proposals []Proposal, err error) {
	if _, err := s.Catalog(ctx, c); err != nil {
		return nil, err
	}
	err = s.db.Read(ctx).Where("tenant = ?", c.tenant.Name).Order("server").Find(&proposals).Error
	return proposals, err
}

// Proposal returns nil if none waits for a server.
func (s *Service) Proposal(ctx context.Context, c Caller, server string) (*Proposal, error) {
	if current, err := s.Catalog(ctx, c); err != nil || current.Server(server) == nil {
		return nil, err
	}
	return store.Find[Proposal](proposalFor(s.db.Read(ctx), c, server))
}

// Decline drops the proposal for a server, and changes nothing else. seen, if given, must be its Receipt.
func (s *Service) Decline(ctx context.Context, c Caller, server, seen string) (*Result, error) {
	return s.change(ctx, c, changeRequest{
		action: evidence.ServerDecline, target: catalog.Key{Kind: catalog.Servers, Name: server},
		beside: func(tx *gorm.DB, current *catalog.Snapshot, _ *evidence.Receipt) error {
			if current.Server(server) == nil {
				return notFound(catalog.Servers)
			}
			deletion := proposalFor(tx, c, server).Where(&Proposal{Receipt: seen}).Delete(&Proposal{})
			if deletion.Error == nil && deletion.RowsAffected == 0 {
				return refuse(NotFound, "No such proposal waits for that server. Another administrator may have decided already.")
			}
			return deletion.Error
		},
		plan: func(*catalog.Snapshot) (catalog.Edit, error) { return catalog.Edit{}, nil },
	})
}

func proposalFor(db *gorm.DB, c Caller, server string) *gorm.DB {
	return db.Where("tenant = ? AND server = ?", c.tenant.Name, server)
}

// followServers brings proposals and employees' requests in line with a change.
func followServers(tx *gorm.DB, c Caller, next prepared, receipt *evidence.Receipt) error {
	var settled, approvedURLs []string
	if receipt.Action == evidence.ServerApprove || receipt.Action == evidence.ServerWithdraw {
		settled = append(settled, receipt.Server)
	}
	for _, change := range next.Changes {
		if change.Key.Kind != catalog.Servers {
			continue
		}
		settled = append(settled, change.Key.Name)
		if after, ok := change.After.(*catalog.Server); ok && after.IsApprovedAt(receipt.Time) {
			approvedURLs = append(approvedURLs, after.CanonicalURL())
		}
	}
	for some := range slices.Chunk(settled, namesPerStatement) {
		if err := tx.Where("tenant = ? AND server IN ?", c.tenant.Name, some).Delete(&Proposal{}).Error; err != nil {
			return err
		}
	}
	for _, held := range next.held {
		if err := propose(tx, c, next.Next, held, receipt); err != nil {
			return err
		}
	}
	return grantRequests(tx, c, approvedURLs)
}

func propose(tx *gorm.DB, c Caller, current *catalog.Snapshot, held heldApproval, receipt *evidence.Receipt) error {
	waiting, err := store.Find[Proposal](proposalFor(tx, c, held.server))
	if err != nil {
		return err
	}
	// A pipeline asks again at every run, and leaves what waits already.
	if waiting != nil && (held.terms.IsZero() || held.terms.equals(waiting.Terms) || receipt.Action == evidence.CatalogApply && waiting.Terms.Entry == nil) {
		return nil
	}
	if err := announceProposal(tx, c, current, receipt, held.server); err != nil {
		return err
	}
	return tx.Clauses(clause.OnConflict{UpdateAll: true}).Create(&Proposal{
		Tenant: c.tenant.Name, Server: held.server, Receipt: receipt.ID, Proposer: c.subject, Email: receipt.Email, Terms: held.terms, CreatedMS: receipt.Time.UnixMilli(),
	}).Error
}

const namesPerStatement = 500
