package toolcall

import (
	"context"
	"slices"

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
	skills, err := q.skillsAround(ctx, used.Name)
	var isInside bool
	q.terms.Digest, isInside = skills.digestOf(used.Name)
	used.OutsideSkill = !isInside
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

// ServersWithApps names the servers that have an approved tool whose metadata names a page. It takes one statement.
func (s *Service) ServersWithApps(
	ctx context.Context, tenant string, current *catalog.Snapshot,
) (map[string]bool, error) {
	const namesPage = `LIKE '%resourceUri":"ui://%'`
	// A form may be large, so a mark stands for each that names a page.
	marked := func(column string) string {
		return "CASE WHEN " + column + " " + namesPage + " THEN 'true' ELSE '' END AS " + column
	}
	marks := marked("approved_text") + ", " + marked("waiting_text")
	var pins []textPin
	err := s.db.Read(ctx).Where("tenant = ? AND kind = ?", tenant, wire.OfTool).
		Select("server, kind, name, pinned, approved, waiting, " + marks).
		Where("(approved_text " + namesPage + " OR waiting_text " + namesPage + ")").Find(&pins).Error
	servers := map[string]bool{}
	for _, p := range pins {
		if servers[p.Server] || current.Tool(p.Server, p.Name) == nil {
			continue
		}
		reviewed := current.Server(p.Server).ReviewedTexts()[p.key()]
		p.settle(reviewed)
		servers[p.Server] = p.approvedCopy(reviewed) != nil
	}
	return servers, err
}
