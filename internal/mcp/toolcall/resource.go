package toolcall

import (
	"context"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// maxPageTools bounds the tools that a receipt names for one page. Each has another scope.
const maxPageTools = 20

// findResourceFacts tells the decision what the pins say of a resource: which tools show it, and which skill has it.
func (q *question) findResourceFacts(ctx context.Context, used *policy.Call) error {
	if used == nil || used.Kind != wire.OfResource {
		return nil
	}
	if wire.IsPage(used.Name) {
		pages, err := q.pages(ctx)
		if err != nil {
			return err
		}
		used.PageOf = pages[used.Name]
		q.Receipt().Call.PageOf = used.PageOf
	}
	if q.Action.Name != wire.ReadResource || len(used.Name) > catalog.MaxURI { // No longer URI is approved.
		return nil
	}
	digests, err := q.digestsAround(ctx, used.Name)
	q.terms.Digest = digests[used.Name]
	used.OutsideSkill = digests != nil && q.terms.Digest == ""
	return err
}

// pages gives, for each page of the server's App, tools whose approved metadata names it.
func (q *question) pages(ctx context.Context) (map[string][]string, error) {
	var pins []textPin
	ofTools := q.db.Read(ctx).Where("tenant = ? AND server = ? AND kind = ?", q.Tenant.Name, q.server.Name, wire.OfTool)
	const namesPage = "(approved_text LIKE '%ui://%' OR waiting_text LIKE '%ui://%')"
	if err := ofTools.Where(namesPage).Order("name").Find(&pins).Error; err != nil {
		return nil, err
	}
	pages, reviewed := map[string][]string{}, q.server.ReviewedTexts()
	for _, p := range pins {
		p.settle(reviewed[p.key()])
		page, tool := wire.PageOf(p.approvedCopy(reviewed[p.key()])), q.Catalog.Tool(q.server.Name, p.Name)
		if page == "" || tool == nil || len(pages[page]) == maxPageTools {
			continue
		}
		hasItsScope := func(other string) bool {
			return q.Catalog.Tool(q.server.Name, other).NeededScope() == tool.NeededScope()
		}
		if !slices.ContainsFunc(pages[page], hasItsScope) {
			pages[page] = append(pages[page], p.Name)
		}
	}
	return pages, nil
}

// pagesAmong is pages, if a list has any.
func (q *question) pagesAmong(ctx context.Context, entries []wire.Evaluation) (map[string][]string, error) {
	isPage := func(e wire.Evaluation) bool { return e.Resource.Type == wire.OfResource && wire.IsPage(e.Resource.ID) }
	if !slices.ContainsFunc(entries, isPage) {
		return nil, nil
	}
	return q.pages(ctx)
}

// digestsAround gives the approved files of the nearest skill that a resource lies in and that has digests.
// It is nil if there is none, and empty if no approved form of that skill has been seen.
func (q *question) digestsAround(ctx context.Context, uri string) (map[string]string, error) {
	var names []string
	for end := strings.LastIndex(uri, "/"); end >= 0; end = strings.LastIndex(uri[:end], "/") {
		names = append(names, catalog.KeyOf(wire.Text{Kind: wire.OfSkill, ID: uri[:end+1] + wire.SkillFile}).Name)
	}
	if len(names) == 0 {
		return nil, nil
	}
	var pins []textPin
	const around = "tenant = ? AND server = ? AND kind = ? AND name IN ?"
	if err := q.db.Read(
		ctx,
	).Where(
		around,
		q.Tenant.Name,
		q.server.Name,
		wire.OfSkill,
		names,
	).Find(
		&pins,
	).Error; err != nil {
		return nil, err
	}
	reviewed := q.server.ReviewedTexts()
	for _, name := range names {
		key := catalog.TextKey{Kind: wire.OfSkill, Name: name}
		p := new(textPin) // A skill that was reviewed elsewhere has no pin until it is listed here.
		if i := slices.IndexFunc(pins, func(p textPin) bool { return p.Name == name }); i >= 0 {
			p = &pins[i]
		} else if len(reviewed[key]) == 0 {
			continue
		}
		p.settle(reviewed[key])
		if digests := wire.SkillDigests(p.approvedCopy(reviewed[key])); digests != nil {
			return digests, nil
		}
	}
	return nil, nil
}
