package console

import (
	"cmp"
	"slices"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/metadata/clients"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

var clientsPage = newPage[clientsView]("clients.html", ui.ClientsSection)

type clientsView struct {
	// AsksPeople says that an unlisted client gets a consent page, and no review.
	AsksPeople         bool
	Reviews            []reviewView
	Approved           []clientRow
	Pager, ReviewPager ui.Pager
	Waiting            int
	Known              []describe.KnownClient
}

type reviewView struct {
	clients.Review
	Name, Host string
	// Known is its name if its ID is that of a known client.
	Known string
	// Like is the known app that registers as it does, if any. Anyone can do the same.
	Like                describe.KnownClient
	Redirects           []redirectView
	Proof, ProofInForce string
	KeysChanged         bool
	// Unasked says that approval spares it the consent page.
	Unasked bool
	// NeedsOwner says that the visitor is none, and cannot approve it.
	NeedsOwner bool
}

type redirectView struct {
	URI                   string
	Added, Removed, Local bool
}

type clientRow struct {
	ID, Name, Proof, Link string
	Grants                []catalog.Grant
	RequireDPoP           bool
}

func (s *site) listClients(v *ui.Visit) error {
	view := clientsView{
		AsksPeople: v.Catalog.Settings().UnknownClients == catalog.Consent,
		Known:      describe.UnapprovedKnownClients(v.Catalog),
	}
	reviews, err := s.Admin.Reviews(v, v.Caller)
	if err != nil {
		return err
	}

	reviews = slices.DeleteFunc(reviews, func(r clients.Review) bool { return !v.Finds(r.ID, r.Proposed.Name) })
	view.Waiting = len(reviews)
	reviews, view.ReviewPager = ui.PageBy(v, "reviews", reviews, v.Links.Clients())
	for _, review := range reviews {
		shown := newReviewView(review)
		shown.NeedsOwner = !v.IsOwner() && admin.ReservedInReview(v.Catalog, review) != ""
		view.Reviews = append(view.Reviews, shown)
	}
	listed := slices.DeleteFunc(catalog.All[*catalog.Client](v.Catalog), func(c *catalog.Client) bool {
		return !v.Finds(c.ID, c.Name)
	})
	listed, view.Pager = ui.PageOf(v, listed, v.Links.Clients())
	for _, client := range listed {
		view.Approved = append(view.Approved, newClientRow(v, client))
	}
	return clientsPage.Show(v, view)
}

func newClientRow(v *ui.Visit, client *catalog.Client) clientRow {
	row := clientRow{
		ID:          client.ID,
		Name:        client.Name,
		Grants:      client.Grants,
		Proof:       "Public",
		RequireDPoP: client.RequireDPoP,
		Link:        v.Links.Object(client.Key()),
	}
	switch {
	case client.IsApp():
		row.Proof = "Public, and registers itself"
	case client.Secret != nil:
		row.Proof = "Secret"
	case client.HasKeys():
		row.Proof = "Keys"
	case client.DescribesItself() && catalog.IsDocumentID(client.ID):
		row.Proof = "As its document says"
	case client.DescribesItself():
		row.Proof = "As it registered"
	}
	return row
}

func newReviewView(review clients.Review) reviewView {
	proposed, inForce := review.Proposed, *cmp.Or(review.Approved, &review.Proposed)
	view := reviewView{
		Review: review,
		Name:   describe.ClientName(review.ID, proposed.Name),
		Host:   describe.ClientHost(review.ID),
		Known:  describe.FindKnownClient(review.ID).Name,
		Like:   describe.KnownAppLike(review),
		Proof:  proofOf(proposed),
	}

	for _, uri := range form.Distinct(slices.Concat(proposed.RedirectURIs, inForce.RedirectURIs)) {
		parsed, _ := redirect.Parse(uri)
		view.Unasked = view.Unasked ||
			parsed.Kind == redirect.Web && proposed.AuthMethod != wire.AuthNone &&
				slices.Contains(proposed.RedirectURIs, uri)
		view.Redirects = append(view.Redirects, redirectView{
			URI: uri, Local: parsed.Kind != redirect.Web,
			Added: !slices.Contains(inForce.RedirectURIs, uri), Removed: !slices.Contains(proposed.RedirectURIs, uri),
		})
	}
	inForce.RedirectURIs = proposed.RedirectURIs
	if before := proofOf(inForce); before != view.Proof {
		view.ProofInForce = before
	} else {
		view.KeysChanged = inForce.Fingerprint() != proposed.Fingerprint()
	}
	return view
}

// proofOf says how a client shows who it is.
func proofOf(d clients.Description) string {
	keys := "the keys that it lists"
	if d.JWKSURI != "" {
		keys = "the keys at " + d.JWKSURI
	}
	switch {
	case d.AuthMethod == wire.AuthPrivateKeyJWT:
		return "Signs with " + keys
	case d.AuthMethod != wire.AuthNone:
		return "A secret that it was given when it registered"
	case d.JWKSURI != "" || d.JWKS != nil:
		return "None needed; it may sign with " + keys
	default:
		return "None: it is a public client"
	}
}

func (s *site) reviewClient(v *ui.Visit) error {
	result, err := s.decideReview(v)
	if err != nil {
		return err
	}
	return v.RedirectAfter(result, v.Links.Clients())
}

func (s *site) decideReview(v *ui.Visit) (*admin.Result, error) {
	id, fingerprint := v.Form.Get("client"), v.Form.Get("fingerprint")
	if v.Form.Get("verdict") != "approve" {
		return s.Admin.DismissClient(v, v.Caller, id, admin.Verdict{Fingerprint: fingerprint})
	}
	approval := admin.ClientApproval{Fingerprint: fingerprint}
	if v.Form.Has("name_prefix") {
		approval.NamePrefix = new(v.Form.Get("name_prefix"))
	}
	return s.Admin.ApproveClient(v, v.Caller, id, approval)
}

func (s *site) addKnownClient(v *ui.Visit) error {
	known := describe.FindKnownClient(v.Form.Get("client"))
	if known.ID == "" {
		return ui.ErrFormUnreadable
	}
	if known.HasEntry(v.Catalog) {
		return v.RedirectTo(v.Links.Clients())
	}
	entry := known.Entry(v.Catalog)
	if known.IsOurs && v.Form.Get("device") == "true" { // Create refuses it to anyone but an owner.
		entry.Grants = append(entry.Grants, catalog.GrantDeviceCode)
	}
	result, err := s.Admin.Create(v, v.Caller, entry)
	if err != nil {
		return err
	}
	return v.RedirectAfter(result, v.Links.Clients())
}
