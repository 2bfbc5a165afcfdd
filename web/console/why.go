package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/web/internal/describe"
	"github.com/authz/authz/web/internal/form"
	"github.com/authz/authz/web/internal/ui"
)

var whyPage = newPage[whyView]("why.html", ui.WhySection)

type whyView struct {
	Subject, Client, Server, Scopes form.Field
	Tool, Arguments                 form.Field
	Suggestions                     suggestions
	Answer                          *answerView
	// IsPosted says that the question is in no URL, so that the form must be sent again for another page.
	IsPosted bool
}

type answerView struct {
	*admin.Explanation
	Verdict  describe.Sentence
	Partial  bool
	Scopes   []describe.FateView
	Rules    []stepView
	Pager    ui.Pager
	Remedies []describe.Remedy
	// Receipts is empty for a subject that can have none.
	Receipts string
}

type stepView struct {
	describe.RuleView
	Link    string
	Applied bool
	Why     describe.Sentence
}

// showWhy takes no arguments, which are users' data: a URL ends up in logs and in a browser's history.
func (s *site) showWhy(v *ui.Visit) error {
	query := v.Request().URL.Query()
	query.Del("arguments")
	return s.explain(v, query)
}

// askWhy makes a question without arguments a link, which can be shared.
func (s *site) askWhy(v *ui.Visit) error {
	if form.FieldOf(v.Form, "arguments").Value != "" {
		return s.explain(v, v.Form)
	}
	v.Form.Del("arguments")
	return v.RedirectTo(ui.WithQuery(v.Links.Why(), v.Form))
}

func (s *site) explain(v *ui.Visit, asked url.Values) (err error) {
	view := whyView{
		Subject:   form.FieldOf(asked, "subject"),
		Client:    form.FieldOf(asked, "client"),
		Server:    form.FieldOf(asked, "server"),
		Scopes:    form.FieldOf(asked, "scopes"),
		Tool:      form.FieldOf(asked, "tool"),
		Arguments: form.FieldOf(asked, "arguments"),
		IsPosted:  v.Form != nil,
	}
	if view.Suggestions, err = s.suggest(v); err != nil {
		return err
	}
	if view.Subject.Value == "" && view.Server.Value == "" {
		return whyPage.Show(v, view)
	}
	question := admin.Question{
		Subject:   view.Subject.Value,
		Client:    view.Client.Value,
		Server:    view.Server.Value,
		Scopes:    view.Scopes.Words(),
		Tool:      view.Tool.Value,
		Arguments: []byte(view.Arguments.Value),
	}
	if id := v.Query("receipt"); id != "" && !view.IsPosted {
		call, err := s.Admin.Receipt(v, v.Caller, id)
		if err != nil {
			return err
		}
		if call.Call != nil && call.Call.Digest != "" {
			kept := ui.Members{}
			for name, value := range call.Call.Arguments {
				if !toolcall.IsOnlyLength(value) {
					kept[name] = value
				}
			}
			question.Arguments = []byte(ui.Encode(kept))
			question.Digest, view.Arguments.Value = call.Call.Digest, string(question.Arguments)
		}
	}
	if server := admin.FindServer(v.Catalog, question.Server); server != nil && question.Scopes == nil {
		question.Scopes = server.Scopes
	}
	e, err := s.Admin.Explain(v, v.Caller, question)
	fields := []*form.Field{&view.Subject, &view.Client, &view.Server, &view.Scopes, &view.Tool, &view.Arguments}
	if form.ShowFaultsBeside(err, fields...) {
		return whyPage.Render(v, http.StatusUnprocessableEntity, view)
	} else if err != nil {
		return err
	}
	if view.Subject.Value, err = s.Admin.Respell(v, v.Caller, question.Subject, e.Subject); err != nil {
		return err
	}
	view.Answer = newAnswerView(v, e)
	return whyPage.Show(v, view)
}

func newAnswerView(v *ui.Visit, e *admin.Explanation) *answerView {
	view := &answerView{
		Explanation: e,
		Verdict:     describe.TellVerdict(e),
		Partial:     e.Allowed && e.Tool == "" && len(describe.Withheld(e)) > 0,
		Remedies:    describe.Remedies(v.Links, e),
	}
	if e.Subject.Known {
		view.Receipts = v.Links.ReceiptsWhere(receipt.Filter{Subject: e.Subject.ID, Server: e.Server})
	}
	for _, fate := range e.Fates {
		view.Scopes = append(view.Scopes, describe.NewFateView(fate, len(e.Obstacles) > 0))
	}
	steps := slices.Clone(e.Steps)
	slices.SortStableFunc(steps, func(a, b policy.Step) int { return remoteness(a) - remoteness(b) })
	steps, view.Pager = ui.PageOf(v, steps, v.Links.Why())
	for _, step := range steps {
		view.Rules = append(view.Rules, stepView{
			RuleView: describe.NewRuleView(e.Catalog, e.Catalog.Rule(step.Rule)),
			Link:     v.Links.Rule(step.Rule), Applied: step.Applied, Why: describe.TellStep(step, e),
		})
	}
	return view
}

// remoteness puts the rules that applied first, and those about others last.
func remoteness(step policy.Step) int {
	switch {
	case step.Applied:
		return 0
	case step.Cause != policy.OtherSubject:
		return 1
	default:
		return 2
	}
}

// maxSuggestions bounds each sort of name that a field suggests. Any other can be typed.
const maxSuggestions = 200

type suggestions struct{ Subjects, Clients, Servers []string }

func (s *site) suggest(v *ui.Visit) (suggestions, error) {
	addresses, err := s.Admin.Addresses(v, v.Caller, maxSuggestions)
	var clients, forThemselves, workloads, servers []string
	for _, client := range catalog.All[*catalog.Client](v.Catalog) {
		if client.MayActForPeople() {
			clients = append(clients, client.ID)
		}
		if client.May(catalog.GrantClientCredentials) {
			forThemselves = append(forThemselves, client.Subject())
		}
	}
	for _, workload := range catalog.All[*catalog.Workload](v.Catalog) {
		workloads = append(workloads, workload.Subject())
	}
	for _, server := range catalog.All[*catalog.Server](v.Catalog) {
		servers = append(servers, server.Name)
	}
	few := func(names []string) []string { return names[:min(len(names), maxSuggestions)] }
	return suggestions{
		Subjects: slices.Concat(addresses, few(workloads), few(forThemselves)),
		Clients:  slices.Concat(few(clients), few(workloads)),
		Servers:  few(servers),
	}, err
}
