package console

import (
	"slices"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant/suspension"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

var (
	objectsPage = newPage[objectsView]("objects.html", ui.NoSection)
	objectPage  = newPage[*objectView]("object.html", ui.NoSection)
)

// objectsView is the list of a kind that has none of its own.
type objectsView struct {
	Kind        catalog.Kind
	Title, Lead string
	// Tabs are those of the settings, if it is among them.
	Tabs    []ui.Tab
	MayAdd  bool
	Objects []catalog.Object
	Pager   ui.Pager
}

func (p kindPages) listObjects(v *ui.Visit) error {
	view := objectsView{
		Kind:   p.kind,
		Title:  p.plural,
		Lead:   p.form.Lead,
		MayAdd: p.names == nil && v.MayChange(p.kind),
	}
	if p.section == ui.SettingsSection {
		view.Tabs = p.settingsTabs(v, ui.ListPath(p.kind))
	}
	found := slices.DeleteFunc(slices.Clone(v.Catalog.List(p.kind)), func(object catalog.Object) bool {
		return !v.Finds(object.Key().Name)
	})
	view.Objects, view.Pager = ui.PageOf(v, found, v.Links.List(p.kind))
	return objectsPage.In(p.section).Show(v, view)
}

// objectView is the page of an object that has none of its own.
type objectView struct {
	activity
	Key          catalog.Key
	Trail        string
	MayChange    bool
	Form         *form.Form
	Rules        []describe.RuleView
	Client       *catalog.Client
	OldSecretEnd catalog.Moment

	RedirectURL, SignIn string
	MayTest             bool
	Checks              []signin.Check
	SCIM                *admin.SCIMStatus
	SignalsURL          string
}

func (p kindPages) showObject(v *ui.Visit) error { return p.renderObject(v, nil) }

func (s *site) testProvider(v *ui.Visit) error {
	checks, receipt, err := s.Admin.TestProvider(v, v.Caller, v.Param("name"))
	if err != nil {
		return err
	}
	v.NameReceipt(receipt)
	return s.pagesOf(catalog.Providers).renderObject(v, checks)
}

func (p kindPages) renderObject(v *ui.Visit, checks []signin.Check) error {
	key, err := p.find(v)
	if err != nil {
		return err
	}
	object := v.Catalog.Get(key)
	view := &objectView{
		Key:       key,
		Trail:     p.plural,
		MayChange: v.MayChange(p.kind),
		Form:      p.fill(v, object, false, nil),
		Checks:    checks,
	}
	switch object := object.(type) {
	case *catalog.Rule:
		view.Rules = []describe.RuleView{describe.NewRuleView(v.Catalog, object)}
	case *catalog.Webhook:
		view.MayTest = view.MayChange
	case *catalog.Provider:
		view.MayTest = v.IsApprover() && (object.SSO != nil || object.JWKS == nil)
		if object.SSO != nil {
			view.RedirectURL = signin.CallbackURL(v.Tenant, object.Name)
			view.SignIn = v.Links.SignInWith(object.Name, ui.Destination{Next: ui.SetupPath, Afresh: true})
		}
		err = p.addPushes(v, view, object)
	case *catalog.Client:
		view.activity, err = p.activityOfClient(v, object)
		view.Client = object
		if !object.PreviousSecretUntil.HasPassed(p.Admin.Now()) {
			view.OldSecretEnd = object.PreviousSecretUntil
		}
	}
	if err != nil {
		return err
	}
	return objectPage.In(p.section).Show(v, view)
}

const recentReceipts = 6

// activity is what the page of a server, a client or a workload says of its use. It is empty for any other object.
type activity struct {
	// Target is what suspending it would name. Suspension is nil unless it is suspended.
	Target      string
	Suspension  *suspension.Suspension
	Receipts    []receiptRow
	AllReceipts string
}

// activityOfClient counts the suspension of any app that covers the client, as a decision does.
func (s *site) activityOfClient(v *ui.Visit, client *catalog.Client) (activity, error) {
	registrations, err := s.Admin.Registrations(v, v.Tenant, v.Catalog)
	if err != nil {
		return activity{}, err
	}
	targets := suspension.OfClient(v.Catalog, client.ID, registrations.Of(client))
	return s.activityOf(v, receipt.Filter{Client: client.ID}, targets...)
}

func (s *site) activityOf(v *ui.Visit, own receipt.Filter, targets ...suspension.Target) (activity, error) {
	set, err := s.Admin.Suspensions(v, v.Caller)
	if err != nil {
		return activity{}, err
	}
	receipts, err := s.Admin.Receipts(v, v.Caller, own, recentReceipts)
	return activity{
		Target:      string(targets[0]),
		Suspension:  set.Holding(targets...),
		Receipts:    newReceiptRows(v.Links, receipts.Items),
		AllReceipts: v.Links.ReceiptsWhere(own),
	}, err
}
