package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

var receiptPage = newPage[receiptView]("receipt.html", ui.ReceiptsSection)

type receiptView struct {
	Row      receiptRow
	Revision int64
	// Why is set for a refused request that can be asked about.
	Why     string
	Then    basisView
	Test    *testOffer
	Changes []describe.ChangeView
	// Call is nil unless the receipt is about an MCP message or a tool, and Result unless it allowed a call or reports
	// on one.
	Call   *recordedCall
	Result *resultView
	Seal   sealView
	// Who, What and Record hold the fields that the receipt has.
	Who, What, Record []fact
}

func (s *site) showReceipt(v *ui.Visit) error {
	r, err := s.Admin.Receipt(v, v.Caller, v.Param("id"))
	if err != nil {
		return err
	}
	view := receiptView{
		Row: newReceiptRow(v.Links, r), Revision: r.Revision, Why: v.Links.WhyRefused(r),
		Who: whoFacts(v, r), What: append(whatFacts(v, r), pushedFacts(r)...), Record: recordFacts(v, r),
	}
	for _, change := range r.Changes {
		view.Changes = append(view.Changes, describe.NewChangeView(change))
	}
	basis, err := s.Admin.BasisOf(v, v.Caller, r.ID)
	if err != nil {
		return err
	}
	view.Then, view.Call = newBasisView(r, basis), newRecordedCall(v, r, basis)
	if view.Test, err = s.testOf(v, r, basis); err != nil {
		return err
	}
	if view.Result, err = s.resultOf(v, r); err != nil {
		return err
	}
	if view.Seal, err = s.sealOf(v, v.Param("id")); err != nil {
		return err
	}
	return receiptPage.Show(v, view)
}

// linkTo is empty for an object that has been removed.
func linkTo(v *ui.Visit, kind catalog.Kind, name string) string {
	if key := (catalog.Key{Kind: kind, Name: name}); v.Catalog.Get(key) != nil {
		return v.Links.Object(key)
	}
	return ""
}

func whoFacts(v *ui.Visit, r *receipt.Receipt) []fact {
	client := v.Links.ReceiptsWhere(receipt.Filter{Client: r.Client})
	if workload := v.Catalog.Workload(r.Client); workload != nil {
		client = v.Links.Workload(workload.Name)
	}
	return nonEmpty(
		textFact("Email", r.Email),
		listFact("Former addresses", cmp.Or(r.Asked, new(receipt.Asked)).FormerEmails),
		textFact("Subject", r.Subject).linkedTo(v.Links.ReceiptsWhere(receipt.Filter{Subject: r.Subject})),
		textFact("Role", r.Role),
		textFact("Identity provider", r.Provider),
		listFact("Groups", r.Groups),
		listFact("Groups that could only deny", r.DenyGroups),
		listFact("Groups not known at", r.GroupsUnknown),
		textFact("Client", describe.Asker(r.Client)).linkedTo(client),
		textFact("Workload issuer", r.WorkloadIssuer).linkedTo(linkTo(v, catalog.WorkloadIssuers, r.WorkloadIssuer)),
		textFact("Platform's subject", r.WorkloadSubject),
		textFact("DPoP key", r.Key),
		textFact("Agent", r.Agent),
		textFact("Registration", r.Registration.ClientID),
		textFact("Registered as", r.Registration.Name),
		listFact("Actors, latest first", r.Actors),
	)
}

func whatFacts(v *ui.Visit, r *receipt.Receipt) []fact {
	review := cmp.Or(r.Review, &receipt.Reviewed{})
	return nonEmpty(
		textFact("Action", string(r.Action)),
		textFact("Outcome", string(r.Outcome)),
		textFact("Error", string(r.Error)),
		textFact("Reason", string(r.Reason)),
		textFact("Server", r.Server).linkedTo(linkTo(v, catalog.Servers, r.Server)),
		textFact("Upstream", r.Upstream).linkedTo(linkTo(v, catalog.Upstreams, r.Upstream)),
		listFact("Scopes asked for", r.Requested),
		listFact("Scopes granted", r.Scopes),
		textFact("Expires", ui.Moment(r.Expires)).onlyIf(!r.Expires.IsZero()),
		textFact("Redirect host", r.RedirectHost),
		textFact("Consent", r.Consent),
		textFact("Target", r.Target),
		listFact("Ended", r.Ended),
		textFact("Client reviewed", review.Client),
		textFact("Its name", review.Name),
		listFact("Its redirects", review.RedirectURIs),
		textFact("Its authentication", review.AuthMethod),
		textFact("Its keys", review.JWKSURI),
	)
}

// pushedFacts are the details of what a provider sent.
func pushedFacts(r *receipt.Receipt) []fact {
	change, signal := cmp.Or(r.SCIM, &receipt.Provisioned{}), cmp.Or(r.Signal, &receipt.Signal{})
	return nonEmpty(
		textFact("SCIM ID", change.ID),
		textFact("externalId", change.ExternalID),
		textFact("Former name", change.FormerName),
		textFact("Former externalId", change.FormerExternalID),
		listFact("Joined", change.AddedUsers),
		listFact("Left", change.RemovedUsers),
		listFact("Events", signal.Events),
		textFact("Event's ID", signal.JTI),
	)
}

func recordFacts(v *ui.Visit, r *receipt.Receipt) []fact {
	var proposal string
	if r.Proposal != nil {
		proposal = r.Proposal.ID
	}
	return nonEmpty(
		textFact("Receipt ID", r.ID),
		textFact("Time", r.Time.UTC().Format("2006-01-02T15:04:05.000Z")),
		textFact("Catalog revision", strconv.FormatInt(r.Revision, 10)),
		textFact("Trace ID", r.TraceID).linkedTo(v.Links.ReceiptsWhere(receipt.Filter{TraceID: r.TraceID})),
		textFact("Follows", r.Follows).linkedTo(v.Links.Receipt(r.Follows)),
		textFact("Proposal", proposal).linkedTo(ui.WithParam(v.Links.Proposals(), "q", proposal)),
		textFact("Grant ID", r.GrantID).linkedTo(v.Links.ReceiptsWhere(receipt.Filter{GrantID: r.GrantID})),
		textFact("Grant began with", r.GrantVia),
		textFact("Token ID (jti)", r.JTI),
	)
}

// basisView is the catalog around a receipt, at its revision.
type basisView struct {
	// Asked says that the request got as far as the policy.
	Asked             bool
	Rules, OtherRules []describe.RuleView
	Server, Upstream  []fact
}

func newBasisView(r *receipt.Receipt, b *admin.Basis) basisView {
	view := basisView{
		Asked:    r.Asked != nil,
		Server:   serverFacts(b.Server),
		Upstream: upstreamFacts(b.Upstream, r.Server),
	}
	for _, rule := range b.Rules {
		shown := describe.NewRuleView(b.Catalog, rule)
		shown.Failed = slices.Contains(r.FailedRules, rule.Name)
		view.Rules = append(view.Rules, shown)
	}
	for _, rule := range b.OtherRules {
		view.OtherRules = append(view.OtherRules, describe.NewRuleView(b.Catalog, rule))
	}
	return view
}

func serverFacts(server *catalog.Server) []fact {
	if server == nil {
		return nil
	}
	approval := textFact("Approval", "Pending")
	if server.IsApproved() {
		approval.Value = "Approved"
		if !server.ApprovedUntil.IsZero() {
			approval.Value += " until " + ui.Moment(server.ApprovedUntil.Time())
		}
	}
	var tools []string
	for _, tool := range server.Tools {
		tools = append(tools, tool.Name)
	}
	return nonEmpty(
		codeFact("URL", server.URL),
		codeFact("Backend", server.Address()).onlyIf(server.IsServed()),
		approval,
		listFact("Owners", server.Owners),
		textFact("Signs in as", server.Client),
		textFact("Takes tokens from", server.ExternalIssuer()),
		listFact("Scopes", server.Scopes),
		listFact("Default scopes", server.DefaultScopes),
		textFact("Token lifetime", catalog.Duration(server.Lifetime()).String()),
		textFact("DPoP", "Required").onlyIf(server.RequireDPoP),
		listFact("Tools with a contract", tools),
	)
}

func upstreamFacts(upstream *catalog.Upstream, server string) []fact {
	if upstream == nil {
		return nil
	}
	facts := []fact{
		textFact("Kind", string(upstream.Kind)),
		codeFact("URL", upstream.URL),
		textFact("Is the server", upstream.Server),
	}
	if access := upstream.AccessFor(server); access != nil {
		for _, backed := range backedScopes(access) {
			facts = append(facts, textFact(backed.Scope, "Takes "+backed.Needs))
		}
	}
	return nonEmpty(facts...)
}

func contractFacts(tool *catalog.Tool) []fact {
	if tool == nil {
		return nil
	}
	needed := "Not needed"
	if tool.MayNeedApproval() {
		needed = "Needed"
	}
	approval := cmp.Or(tool.Approval, &catalog.CallApproval{})
	return nonEmpty(
		textFact("Risk", string(tool.Risk)),
		listFact("Scope", []string{tool.NeededScope()}),
		codeFact("Condition", tool.When),
		textFact("Rate", tool.Rate.String()),
		textFact("Timeout", tool.Timeout.String()).onlyIf(tool.Timeout != 0),
		textFact("Approval", needed),
		codeFact("Needed when", approval.When),
		listFact("Approvers", approval.By),
		codeFact("Idempotency key", tool.IdempotencyKey),
		listFact("Arguments logged", tool.LogArgs),
		textFact("Wording", "Varies by caller, and is not pinned").onlyIf(tool.WordingVaries),
		listFact("Reviewed forms", tool.Fingerprints),
	)
}

// testOffer has a Link, or says why the receipt is Unfit.
type testOffer struct{ Link, Lacks, Unfit string }

func (s *site) testOf(v *ui.Visit, r *receipt.Receipt, basis *admin.Basis) (*testOffer, error) {
	saved, err := s.Admin.TestOf(v, v.Caller, basis)
	if ui.IsProblem(err, admin.Conflict) {
		return &testOffer{Unfit: err.Error()}, nil
	} else if err != nil {
		return nil, err
	}
	return &testOffer{Link: v.Links.Receipt(r.ID) + ui.TestPath, Lacks: saved.Lacks}, nil
}

func (s *site) downloadTest(v *ui.Visit) error {
	basis, err := s.Admin.BasisOf(v, v.Caller, v.Param("id"))
	if err != nil {
		return err
	}
	saved, err := s.Admin.TestOf(v, v.Caller, basis)
	if err != nil {
		return err
	}
	attach(v, "receipt-"+url.PathEscape(v.Param("id"))+".test.yaml")
	return v.Blob(http.StatusOK, "application/yaml", []byte(saved.File))
}

// fact is one field of a receipt: a Value, which may be a Link, or a List.
type fact struct {
	Label, Value, Link string
	List               []string
	// IsCode sets a Value in a fixed width.
	IsCode bool
}

func textFact(label, value string) fact { return fact{Label: label, Value: value} }

func codeFact(label, value string) fact { return fact{Label: label, Value: value, IsCode: true} }

func listFact(label string, list []string) fact { return fact{Label: label, List: list} }

func (f fact) linkedTo(link string) fact {
	f.Link = link
	return f
}

// onlyIf empties a fact that does not hold.
func (f fact) onlyIf(holds bool) fact {
	if !holds {
		return fact{}
	}
	return f
}

// nonEmpty leaves out the facts that a receipt does not have.
func nonEmpty(facts ...fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" && len(f.List) == 0 })
}
