package console

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/ui"
)

var (
	proposalsPage = newPage[proposalsView]("proposals.html", ui.ProposalsSection)
	proposalPage  = newPage[proposalsView]("proposal.html", ui.ProposalsSection)
)

type proposalsView struct {
	Proposals []*proposalView
	ui.Turns
}

// proposalView is what a second person is asked to agree to.
type proposalView struct {
	*admin.Proposal
	Links                         ui.Links
	By                            string
	IsOwn, MayApprove, MayDecline bool
	// Who is whom the terms of a server's approval give access.
	Who     []describe.Party
	Objects []proposedObject
	Client  *reviewView
}

type proposedObject struct {
	describe.ChangeView
	// Backend is where a served server's messages would go.
	Backend     *catalog.Backend
	Differences []catalog.Difference
	// Whole is all of a changed object, since what a difference gives depends on the keys that stay.
	Whole []catalog.Difference
	Forms []proposedForm
	// Unpinned are the tools whose wording would no longer be reviewed.
	Unpinned []string
}

func (s *site) newProposalView(v *ui.Visit, p *admin.Proposal) (*proposalView, error) {
	view := &proposalView{
		Proposal: p, Links: v.Links, By: cmp.Or(p.Email, p.Proposer), IsOwn: p.Proposer == v.Caller.Subject(),
		Who: describe.PartiesOf(v.Catalog, p.Terms.Who),
	}
	hasRole := v.Caller.Role(v.Catalog).Covers(p.Role)
	view.MayDecline = hasRole || view.IsOwn && v.IsApprover()
	view.MayApprove = hasRole && !p.Stale && (!view.IsOwn || !v.Catalog.Settings().TwoPersonApproval)
	if p.Review != nil {
		view.Client = new(newReviewView(*p.Review))
	}
	for i, change := range p.Planned() {
		object := proposedObject{
			ChangeView:  describe.NewChangeView(p.Changes[i].Change),
			Differences: p.Changes[i].Differences,
		}
		object.Verb = proposedVerbs[p.Changes[i].Operation]
		if change.Before != nil && change.After != nil && len(p.Changes) <= ui.RowsPerPage {
			object.Whole = catalog.Change{Key: change.Key, After: change.After}.Differences()
		}
		if server, ok := change.After.(*catalog.Server); ok {
			object.Backend = server.Backend
			object.Unpinned = unpinnedBy(change.Before, server)
			forms, err := s.proposedForms(v, change)
			if err != nil {
				return nil, err
			}
			object.Forms = forms
		}
		view.Objects = append(view.Objects, object)
	}
	return view, nil
}

// unpinnedBy takes all of a pending server's for new, as proposedForms does.
func unpinnedBy(before catalog.Object, after *catalog.Server) (names []string) {
	varied := map[string]bool{}
	if old, ok := before.(*catalog.Server); ok && (old.IsApproved() || !after.IsApproved()) {
		for _, tool := range old.Tools {
			varied[tool.Name] = tool.WordingVaries
		}
	}
	for _, tool := range after.Tools {
		if tool.WordingVaries && !varied[tool.Name] {
			names = append(names, tool.Name)
		}
	}
	return names
}

var proposedVerbs = map[string]string{"create": "Add", "update": "Change", "delete": "Remove"}

func (s *site) proposalViews(
	v *ui.Visit,
	filter admin.ProposalFilter,
	cursor string,
) (views []*proposalView, next string, err error) {
	page, err := s.Admin.Proposals(v, v.Caller, filter, cursor, ui.RowsPerPage)
	if err != nil {
		return nil, "", err
	}
	for _, p := range page.Items {
		view, err := s.newProposalView(v, p)
		if err != nil {
			return nil, "", err
		}
		views = append(views, view)
	}
	return views, page.Next, nil
}

func (s *site) listProposals(v *ui.Visit) (err error) {
	var view proposalsView
	filter := admin.ProposalFilter{TextSearch: admin.TextSearch{Text: v.Query("q")}}
	var next string
	if view.Proposals, next, err = s.proposalViews(v, filter, v.Query("after")); err != nil {
		return err
	}
	view.Turns = v.Turns(v.Links.Proposals(), "after", next)
	return proposalsPage.Show(v, view)
}

func (s *site) showProposal(v *ui.Visit) error {
	p, err := s.Admin.Proposal(v, v.Caller, v.Param("id"))
	if err != nil {
		return err
	}
	view, err := s.newProposalView(v, p)
	if err != nil {
		return err
	}
	return proposalPage.Show(v, proposalsView{Proposals: []*proposalView{view}})
}

// decideProposal takes a form that approves one, or declines it.
func decideProposal(decide func(context.Context, admin.Caller, string) (*admin.Result, error)) ui.Handler {
	return func(v *ui.Visit) error {
		result, err := decide(v, v.Caller, v.Param("id"))
		return afterDecision(v, result, err)
	}
}

// afterDecision leads to the server that a proposal was about, or else to those that still wait.
func afterDecision(v *ui.Visit, result *admin.Result, err error) error {
	if err != nil {
		shown := ui.PageFor(err)
		if shown == ui.ErrOurs {
			return err
		}
		shown.Title = ui.NothingChanged
		shown.Action = ui.Action{Label: "See what waits", Link: v.Links.Proposals()}
		return shown
	}
	if server := result.Catalog.Server(v.Form.Get("server")); server != nil {
		return v.ConfirmAt(result.Receipt, v.Links.Server(server.Name))
	}
	return v.ConfirmAt(result.Receipt, v.Links.Proposals())
}

// openForms is how many forms of one server a proposal shows unfolded.
const openForms = 3

// proposedForm is the words behind a fingerprint that a proposal adds. Parts is empty if the server does not show them
// now.
type proposedForm struct {
	Name, Fingerprint string
	// Risk is a tool's.
	Risk        catalog.Risk
	Parts       []describe.DefinitionPart
	Hides, Open bool

	wordingVaries bool
}

// definitionIn returns all of a tool that the fingerprint would pin, or nil if it is not of that tool.
func (f proposedForm) definitionIn(tool admin.ToolReport) json.RawMessage {
	switch form, _ := wire.ReadToolForm(tool.Definition); {
	case form.Has(f.Fingerprint), f.wordingVaries && tool.Fingerprint == f.Fingerprint:
		return tool.Definition
	case form.Unworded == f.Fingerprint:
		return wire.WithoutWording(tool.Definition)
	default:
		return nil
	}
}

// proposedForms matches by fingerprint, so that a second person never reads one form and approves another.
func (s *site) proposedForms(v *ui.Visit, change catalog.Change) ([]proposedForm, error) {
	before, _ := change.Before.(*catalog.Server)
	after, _ := change.After.(*catalog.Server)
	if v.Catalog.Server(after.Name) == nil {
		return nil, nil
	}
	// One person alone can write the contracts of a pending server, so its approval shows them all.
	if before == nil || after.IsApproved() && !before.IsApproved() {
		before = new(catalog.Server)
	}
	tools, err := s.proposedTools(v, before, after)
	if err != nil {
		return nil, err
	}
	texts, err := s.proposedTexts(v, before, after)
	forms := slices.Concat(tools, texts)
	for i := range forms {
		forms[i].Open = len(forms) <= openForms || forms[i].Hides
	}
	return forms, err
}

func addedTo(before, after []string) []string {
	return slices.DeleteFunc(slices.Clone(after), func(fingerprint string) bool {
		return slices.Contains(before, fingerprint)
	})
}

func (s *site) proposedTools(v *ui.Visit, before, after *catalog.Server) (forms []proposedForm, err error) {
	reviewed := map[string][]string{}
	for _, tool := range before.Tools {
		reviewed[tool.Name] = tool.Fingerprints
	}
	for _, tool := range after.Tools {
		for _, fingerprint := range addedTo(reviewed[tool.Name], tool.Fingerprints) {
			forms = append(forms, proposedForm{
				Name:          tool.Name,
				Fingerprint:   fingerprint,
				Risk:          tool.Risk,
				wordingVaries: tool.WordingVaries,
			})
		}
	}
	if len(forms) == 0 {
		return nil, nil
	}
	shown, err := s.Admin.Tools(v, v.Caller, after.Name)
	for i, form := range forms {
		at := slices.IndexFunc(shown, func(tool admin.ToolReport) bool { return tool.Name == form.Name })
		if at < 0 {
			continue
		}
		if read := describe.ReadDefinition(form.definitionIn(shown[at])); read != nil {
			forms[i].Parts, forms[i].Hides = read.Parts(), read.Hides
		}
	}
	return forms, err
}

func (s *site) proposedTexts(v *ui.Visit, before, after *catalog.Server) (forms []proposedForm, err error) {
	reviewed := before.ReviewedTexts()
	for _, text := range after.Texts {
		key := catalog.TextKey{Kind: text.Kind, Name: text.Name}
		for _, fingerprint := range addedTo(reviewed[key], text.Fingerprints) {
			forms = append(forms, proposedForm{Name: key.String(), Fingerprint: fingerprint})
		}
	}
	if len(forms) == 0 {
		return nil, nil
	}
	shown, err := s.Admin.Texts(v, v.Caller, after.Name)
	if err != nil {
		return nil, err
	}
	indexOf := func(text toolcall.TextReport) int {
		return slices.IndexFunc(forms, func(f proposedForm) bool {
			return f.Name == text.Key().String() && f.Fingerprint == text.Fingerprint
		})
	}
	shown = slices.DeleteFunc(shown, func(text toolcall.TextReport) bool { return indexOf(text) < 0 })
	if err := s.Admin.FillTexts(v, v.Caller, after.Name, shown); err != nil {
		return nil, err
	}
	for _, text := range shown {
		if i := indexOf(text); i >= 0 {
			row := newTextRow(text)
			forms[i].Parts, forms[i].Hides = row.Parts, row.Hides
		}
	}
	return forms, nil
}
