package web

import (
	"net/http"
)

var rulesPage = newPage[rulesView]("rules.html", rulesSection)

type rulesView struct {
	Done      *receiptRow
	Search    string
	MayChange bool
	Rules     []ruleView
	Pager     pager
}

func (s *site) listRules(v *visit) (err error) {
	view := rulesView{Search: v.query("q"), MayChange: v.isOwner()}
	if view.Done, err = s.confirmation(v); err != nil {
		return err
	}
	found := v.catalog.RulesMentioning(view.Search)
	found, view.Pager = pageOf(v, found, pagesOf(v.links.Rules(), view.Search))
	for _, rule := range found {
		row := newRuleView(v.catalog, rule)
		row.Link = v.links.Rule(rule.Name)
		view.Rules = append(view.Rules, row)
	}
	return rulesPage.render(v, http.StatusOK, view)
}
