package web

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/authz/authz/internal/catalog"
)

var workloadsPage = newPage[workloadsView]("workloads.html", workloadsSection)

// workloadsView is one of two lists: workloads, or their issuers.
type workloadsView struct {
	Done                            *receiptRow
	MayChange, HasIssuer, OfIssuers bool
	Search, List                    string
	Tabs                            []statusTab
	Workloads                       []workloadRow
	Issuers                         []issuerRow
	Pager                           pager
}

type workloadRow struct {
	Name, Link, Issuer string
	Conditions         few[condition]
	HasWhen            bool
	ActsFor            few[party]
}

type issuerRow struct {
	*catalog.WorkloadIssuer
	Platform  string
	Workloads int
}

func (s *site) listWorkloads(v *visit) error { return s.renderWorkloads(v, v.links.Workloads()) }
func (s *site) listIssuers(v *visit) error   { return s.renderWorkloads(v, v.links.Issuers()) }

func (s *site) renderWorkloads(v *visit, list string) (err error) {
	view := workloadsView{
		MayChange: v.isOwner(), HasIssuer: len(v.catalog.List(catalog.WorkloadIssuers)) > 0,
		OfIssuers: list == v.links.Issuers(), Search: v.query("q"), List: list,
	}
	if view.Done, err = s.confirmation(v); err != nil {
		return err
	}
	workloads := slices.DeleteFunc(catalog.All[*catalog.Workload](v.catalog), func(w *catalog.Workload) bool {
		return !mentions(view.Search, w.Subject(), w.Issuer, writeMatch(w.Match))
	})
	issuers := slices.DeleteFunc(catalog.All[*catalog.WorkloadIssuer](v.catalog), func(i *catalog.WorkloadIssuer) bool {
		return !mentions(view.Search, i.Name, i.Identifier(), platformLabels[i.Kind])
	})
	tab := func(label, path string, count int) statusTab {
		return statusTab{Label: label, Link: withQuery(path, url.Values{"q": {view.Search}}), Count: count, Current: path == list}
	}
	view.Tabs = []statusTab{tab("Workloads", v.links.Workloads(), len(workloads)), tab("Issuers", v.links.Issuers(), len(issuers))}

	link := pagesOf(list, view.Search)
	if view.OfIssuers {
		issuers, view.Pager = pageOf(v, issuers, link)
		for _, issuer := range issuers {
			view.Issuers = append(view.Issuers, newIssuerRow(v, issuer))
		}
	} else {
		workloads, view.Pager = pageOf(v, workloads, link)
		for _, w := range workloads {
			view.Workloads = append(view.Workloads, newWorkloadRow(v, w))
		}
	}
	return workloadsPage.render(v, http.StatusOK, view)
}

func newWorkloadRow(v *visit, w *catalog.Workload) workloadRow {
	return workloadRow{
		Name: w.Name, Link: v.links.Workload(w.Name), Issuer: w.Issuer,
		Conditions: fewOf(conditionsOf(w.Match)), HasWhen: w.When != "", ActsFor: fewOf(partiesOf(v.catalog, w.ActsFor)),
	}
}

func newIssuerRow(v *visit, issuer *catalog.WorkloadIssuer) issuerRow {
	return issuerRow{WorkloadIssuer: issuer, Platform: platformLabels[issuer.Kind], Workloads: len(v.catalog.WorkloadsOf(issuer.Name))}
}
