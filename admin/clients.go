package admin

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/metadata/clients"
)

// Verdict is an answer to one review.
type Verdict struct {
	// Fingerprint must be the review's: what is decided is what was looked at.
	Fingerprint string `json:"fingerprint"`
}

// ClientApproval is a yes to one review.
type ClientApproval struct {
	Fingerprint string `json:"fingerprint"`
	// NamePrefix loosens an app's name to all that begin so.
	NamePrefix *string `json:"name_prefix,omitempty" doc:"For an app: covers each name that begins so. Not empty."`
}

// prefixFor returns "" for the whole name. A prefix must cover what was looked at.
func (a ClientApproval) prefixFor(review *clients.Review) (string, error) {
	switch {
	case a.NamePrefix == nil:
		return "", nil
	case !review.IsApp:
		return "", BadInput("name_prefix", "is only for a public registration with a name", "Leave it out.")
	case *a.NamePrefix == "" || !strings.HasPrefix(review.Proposed.Name, *a.NamePrefix):
		return "", BadInput(
			"name_prefix",
			"is empty, or is not how the client's name begins",
			"Copy the start of the name, or leave this out to approve the whole name.",
		)
	}
	return *a.NamePrefix, nil
}

// Reviews lists the clients, and the changes to clients, that wait for an administrator.
func (s *Service) Reviews(ctx context.Context, c Caller) ([]clients.Review, error) {
	if _, err := s.Catalog(ctx, c); err != nil {
		return nil, err
	}
	return clients.Reviews(s.db.Read(ctx), c.tenant.Name)
}

// Registrations says what the clients that are listed by a registration's ID registered as. It takes no role.
func (s *Service) Registrations(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
) (catalog.Registrations, error) {
	return clients.ListedRegistrations(s.db.Read(ctx), t.Name, current)
}

// ApproveClient lists a client that waits or its app, or puts the change to its document in force.
func (s *Service) ApproveClient(ctx context.Context, c Caller, id string, approval ClientApproval) (*Result, error) {
	verdict := Verdict{Fingerprint: approval.Fingerprint}
	var details proposalDetails
	return s.change(ctx, c, changeRequest{
		action: receipt.ClientApprove, target: catalog.Key{Kind: catalog.Clients, Name: id}, details: &details,
		beside: func(tx *gorm.DB, _ *catalog.Snapshot, receipt *receipt.Receipt) (err error) {
			details.Review, err = s.approveReview(tx, c, id, verdict, receipt)
			return err
		},
		plan: func(current *catalog.Snapshot) (edit catalog.Edit, _ error) {
			prefix, err := approval.prefixFor(details.Review)
			if err != nil {
				return edit, err
			}
			if entry := details.Review.Entry(current, prefix); entry != nil {
				edit.Put = []catalog.Object{entry}
			}
			return edit, nil
		},
	})
}

func (s *Service) approveReview(
	tx *gorm.DB,
	c Caller,
	id string,
	verdict Verdict,
	receipt *receipt.Receipt,
) (*clients.Review, error) {
	review, err := findReview(tx, c, id, verdict, receipt)
	if err != nil {
		return nil, err
	}
	return review, review.Approve(tx, s.now())
}

// DismissClient takes a review off the queue, and changes nothing else.
func (s *Service) DismissClient(ctx context.Context, c Caller, id string, verdict Verdict) (*Result, error) {
	return s.change(ctx, c, changeRequest{
		action: receipt.ClientDismiss, target: catalog.Key{Kind: catalog.Clients, Name: id},
		beside: func(tx *gorm.DB, _ *catalog.Snapshot, receipt *receipt.Receipt) error {
			review, err := findReview(tx, c, id, verdict, receipt)
			if err != nil {
				return err
			}
			return review.Dismiss(tx, s.now())
		},
		plan: keepCatalog,
	})
}

// findReview notes in the receipt what is decided on.
func findReview(tx *gorm.DB, c Caller, id string, verdict Verdict, recorded *receipt.Receipt) (*clients.Review, error) {
	switch review, err := clients.FindReview(tx, c.tenant.Name, id); {
	case err != nil:
		return nil, err
	case review == nil:
		return nil, Refuse(
			NotFound,
			"Nothing about that client waits for review. Another administrator may have decided already.",
		)
	case review.Fingerprint != verdict.Fingerprint:
		return nil, Refuse(
			Conflict,
			"The fingerprint is not that of what waits now. Look at the client again before you decide.",
		)
	default:
		recorded.Review = &receipt.Reviewed{
			Client:       review.ID,
			Name:         review.Proposed.Name,
			Fingerprint:  review.Fingerprint,
			RedirectURIs: review.Proposed.RedirectURIs,
			AuthMethod:   review.Proposed.AuthMethod,
			JWKSURI:      review.Proposed.JWKSURI,
		}
		return review, nil
	}
}

const maxOverlap = 30 * 24 * time.Hour

// Rotation is a request for a new secret.
type Rotation struct {
	// Overlap is how long the old one still works. With none, it stops at once.
	Overlap catalog.Window `json:"overlap,omitzero"`
	// Version, if given, must be the client's.
	Version string `json:"version,omitempty"`
}

// NewSecret makes a client's secret, in a form that needs no escaping anywhere.
func NewSecret() string { return rand.Text() + rand.Text() }

// GiveClient adds the client as which a server's own guard or gateway signs in. seen must be the server's version.
func (s *Service) GiveClient(ctx context.Context, c Caller, name, id, secret, seen string) (*Result, error) {
	key := ServerKey(name)
	return s.change(ctx, c, changeRequest{
		action: receipt.CatalogPut, target: key,
		plan: func(current *catalog.Snapshot) (catalog.Edit, error) {
			switch stored := current.Server(name); {
			case stored == nil:
				return catalog.Edit{}, NoSuch(catalog.Servers)
			case stored.Client != "":
				return catalog.Edit{}, Refuse(Conflict, "This server has a client already.")
			case current.Version(key) != seen || current.Client(id) != nil:
				return catalog.Edit{}, errChanged(key)
			}
			server := *current.Server(name)
			server.Client = id
			client := &catalog.Client{ID: id, Secret: new(catalog.Secret)}
			client.Grants = append(client.Grants, catalog.GrantTokenExchange)
			return putting(client, &server), client.Secret.UnmarshalText([]byte(secret))
		},
	})
}

// RotateSecret gives a client a new secret. If that waits for a second person, only its hash does:
// the secret is the caller's alone, and works once the proposal is approved.
func (s *Service) RotateSecret(ctx context.Context, c Caller, id, secret string, rotation Rotation) (*Result, error) {
	return s.change(ctx, c, changeRequest{
		action: receipt.SecretRotate, target: catalog.Key{Kind: catalog.Clients, Name: id},
		details: &proposalDetails{Overlap: rotation.Overlap},
		plan: func(current *catalog.Snapshot) (catalog.Edit, error) {
			stored, overlap := current.Client(id), time.Duration(rotation.Overlap)
			switch refusal := requireRole(c.Role(current), catalog.Owner, "replace a client's secret"); {
			case refusal != nil:
				return catalog.Edit{}, refusal
			case stored == nil:
				return catalog.Edit{}, NoSuch(catalog.Clients)
			case stored.Secret == nil:
				return catalog.Edit{}, Refuse(Conflict, "This client has no secret to replace.")
			case rotation.Version != "" && rotation.Version != current.Version(stored.Key()):
				return catalog.Edit{}, errChanged(stored.Key())
			case overlap > maxOverlap:
				return catalog.Edit{}, BadInput("overlap", "is longer than 30d", "Shorten it.")
			}
			client := *stored
			client.Secret = new(catalog.Secret)
			client.PreviousSecret, client.PreviousSecretUntil = nil, catalog.Moment{}
			if overlap > 0 {
				client.PreviousSecret = stored.Secret
				client.PreviousSecretUntil = catalog.MomentOf(s.now().Add(overlap))
			}
			return putting(&client), client.Secret.UnmarshalText([]byte(secret))
		},
	})
}

// withOverlapUntil copies a client with another end for its previous secret.
func withOverlapUntil(object catalog.Object, until catalog.Moment) catalog.Object {
	stored, _ := object.(*catalog.Client)
	client := *stored
	client.PreviousSecretUntil = until
	return &client
}

// showOverlap names the end of the previous secret, which is not known until the approval.
func showOverlap(differences []catalog.Difference, overlap catalog.Window) []catalog.Difference {
	const field = "previous_secret_until"
	i, found := slices.BinarySearchFunc(differences, field, func(d catalog.Difference, field string) int {
		return strings.Compare(d.Field, field)
	})
	if !found {
		differences = slices.Insert(differences, i, catalog.Difference{Field: field})
	}
	differences[i].After = `"` + catalog.Duration(overlap).String() + ` after the approval"`
	return differences
}
