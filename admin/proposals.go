package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/metadata/clients"
)

// Proposal is a change that waits for a second person. It is never edited: it is approved or declined as it stands.
type Proposal struct {
	ID      string `json:"id"`
	Receipt string `json:"receipt" doc:"The receipt that records the proposal."`
	// Summary completes "proposes to".
	Summary  string         `json:"summary"`
	Action   receipt.Action `json:"action" doc:"What its approval is recorded as."`
	Role     catalog.Role   `json:"role" doc:"What the second person needs."`
	Server   string         `json:"server,omitempty" doc:"Set if it is about one server alone."`
	Proposer string         `json:"proposer"`
	Email    string         `json:"email,omitempty"`
	Since    time.Time      `json:"since"`

	Changes []Edit          `json:"changes" doc:"Exactly what an approval does to the catalog."`
	Terms   Terms           `json:"terms" doc:"What was said, if it is the approval of a server."`
	Target  string          `json:"target,omitempty" doc:"Whose suspension is lifted, or whose address is released."`
	Reason  string          `json:"reason,omitempty" doc:"Why they were suspended, or why the address is released."`
	Review  *clients.Review `json:"review,omitempty" doc:"The client's document or registration that is approved."`

	// One person can edit a pending server, so Changes need not show all that comes into service.
	Approves []*catalog.Server `json:"approves,omitempty" doc:"The whole entry of each pending server that it approves."`

	Stale       bool   `json:"stale" doc:"It can no longer be approved, and stays until it is declined."`
	StaleReason string `json:"stale_reason,omitempty"`

	// changes were planned on revision.
	changes  []catalog.Change
	revision int64
	details  proposalDetails
	// digest is the stored one.
	digest string
	// unfit says why stored terms give no changes, if they do not.
	unfit string
	// author is set once the proposal is to be judged.
	author Caller
}

// proposalDetails are what a proposal holds beside its changes to the catalog.
type proposalDetails struct {
	Terms Terms `json:"terms,omitzero"`
	// Call names the tool that it is about, for the receipt.
	Call *receipt.Call `json:"call,omitempty"`
	// Overlap is how long a client's old secret works, counted from the approval.
	Overlap catalog.Window  `json:"overlap,omitzero"`
	Review  *clients.Review `json:"review,omitempty"`
	// Order is the target of a deed. It is the Suspension to lift, or the Person who holds an address.
	Order      Order  `json:"order,omitzero"`
	Suspension string `json:"suspension,omitempty"`
	Person     string `json:"person,omitempty"`
	// SuspendedAgain is set on a lift whose target has been suspended anew.
	SuspendedAgain bool `json:"suspended_again,omitempty"`
}

func newProposal(
	action receipt.Action,
	role catalog.Role,
	changes []catalog.Change,
	details proposalDetails,
) *Proposal {
	p := &Proposal{
		Action:  action,
		Role:    role,
		Server:  onlyServer(changes),
		changes: changes,
		details: details,
		Terms:   details.Terms,
		Target:  details.Order.Target,
		Reason:  details.Order.Reason,
		Review:  details.Review,
	}
	if details.Overlap > 0 {
		p.changes = []catalog.Change{changes[0]}
		p.changes[0].After = withOverlapUntil(changes[0].After, catalog.Moment{})
	}
	p.Changes = EditsOf(p.changes)
	if details.Overlap > 0 {
		p.Changes[0].Differences = showOverlap(p.Changes[0].Differences, details.Overlap)
	}
	p.Approves = p.approves()
	p.Summary = p.summarize()
	return p
}

// onlyServer names the server if the changes are to it and its approval rule alone.
func onlyServer(changes []catalog.Change) (name string) {
	for _, change := range changes {
		about := ""
		switch object := cmp.Or(change.After, change.Before).(type) {
		case *catalog.Server:
			about = object.Name
		case *catalog.Rule:
			if len(object.Servers) == 1 && object.Name == ApprovalRule(object.Servers[0]) {
				about = object.Servers[0]
			}
		}
		if about == "" || name != "" && about != name {
			return ""
		}
		name = about
	}
	return name
}

// approves lists the servers that it would approve, as they would then be.
func (p *Proposal) approves() (servers []*catalog.Server) {
	for _, change := range p.changes {
		before, _ := change.Before.(*catalog.Server)
		if after, ok := change.After.(*catalog.Server); ok && after.IsApproved() &&
			(before == nil || !before.IsApproved()) {
			servers = append(servers, after)
		}
	}
	return servers
}

// Planned are its changes to the catalog.
func (p *Proposal) Planned() []catalog.Change { return p.changes }

func (p *Proposal) summarize() string {
	switch call := p.details.Call; {
	case p.Action == receipt.SuspensionLift:
		return "lift the suspension of " + p.Target
	case p.Action == receipt.AddressRelease:
		return "release the address of " + p.Target
	case p.Review != nil && p.Review.Approved != nil:
		return "approve a change to the document of client " + p.Review.ID
	case p.Review != nil && p.Review.IsApp && len(p.changes) == 1:
		return "approve client " + p.changes[0].Key.Name
	case p.Review != nil:
		return "approve client " + p.Review.ID
	case p.Action == receipt.SecretRotate:
		return "replace the secret of " + p.changes[0].Key.String()
	case p.Action == receipt.ToolAccept && call != nil:
		return "accept " + acceptedBy(call) + " on server " + p.Server
	case p.Server != "" && len(p.Approves) > 0:
		return "approve server " + p.Server
	case p.Action == receipt.ServerApprove:
		return "change the approval of server " + p.Server
	case len(p.changes) == 1:
		verbs := map[string]string{"create": "add ", "update": "change ", "delete": "remove "}
		return verbs[p.Changes[0].Operation] + p.changes[0].Key.String()
	default:
		return fmt.Sprintf("change %d objects", len(p.changes))
	}
}

func acceptedBy(call *receipt.Call) string {
	switch len(call.AcceptedText) {
	case 0:
		return "a form of tool " + call.Name
	case 1:
		return "the text of " + call.AcceptedText[0]
	default:
		return fmt.Sprintf("%d texts", len(call.AcceptedText))
	}
}

// ProposalFilter chooses among the proposals. The zero value keeps them all.
type ProposalFilter struct {
	Server string
	TextSearch
}

// Proposals lists what waits, the oldest first, from after a cursor.
func (s *Service) Proposals(
	ctx context.Context,
	c Caller,
	filter ProposalFilter,
	cursor string,
	limit int,
) (page Page[*Proposal], err error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return page, err
	}
	var found []*Proposal
	if store.CanHold(filter.Server) {
		if found, err = s.readProposals(ctx, c, proposalRow{Server: filter.Server}); err != nil {
			return page, err
		}
	}
	found = slices.DeleteFunc(found, func(p *Proposal) bool { return p.ID <= cursor || !filter.Finds(p) })
	page = PageOf(found, limit, func(p *Proposal) string { return p.ID })
	for _, p := range page.Items {
		if err := s.markIfStale(ctx, c, current, p); err != nil {
			return page, err
		}
	}
	return page, nil
}

// Proposal returns one that waits.
func (s *Service) Proposal(ctx context.Context, c Caller, id string) (*Proposal, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	p, err := s.readProposal(ctx, c, id)
	if err != nil {
		return nil, err
	}
	return p, s.markIfStale(ctx, c, current, p)
}
