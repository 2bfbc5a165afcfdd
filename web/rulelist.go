package web

import (
	"net/http"
	"net/url"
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
	found, view.Pager = pageOf(v, found, func(page string) string {
		return withQuery(v.links.Rules(), url.Values{"q": {view.Search}, "page": {page}})
	})
	for _, rule := range found {
		row := newRuleView(v.catalog, rule)
		row.Link = v.links.Rule(rule.Name)
		view.Rules = append(view.Rules, row)
	}
	return rulesPage.render(v, http.StatusOK, view)
}
