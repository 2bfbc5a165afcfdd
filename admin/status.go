package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/health"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
)

const (
	// maxNamedTools is how many a step of a check names.
	maxNamedTools = 5
	ownAnswerTime = 5 * time.Second
)

// factsOf returns a function that gives the facts of some servers, or with none given, of any.
func (s *Service) factsOf(
	ctx context.Context, t *tenant.Tenant, only ...*catalog.Server,
) (func(*catalog.Server) health.Facts, error) {
	suspensions, err := t.Suspensions.Current(ctx)
	if err != nil {
		return nil, err
	}
	records, err := s.checks.Read(ctx, t.Name, only...)
	now := s.now()
	return func(server *catalog.Server) health.Facts {
		return health.Facts{Server: server, Suspensions: suspensions, Record: records.Of(server), Now: now}
	}, err
}

// ServerStatuses gives that of each server of a catalog, by name, from what is stored.
func (s *Service) ServerStatuses(
	ctx context.Context, c Caller, current *catalog.Snapshot,
) (map[string]health.Status, error) {
	if refusal := requireRole(c.Role(current), catalog.Auditor, "read this"); refusal != nil {
		return nil, refusal // Whoever gave the caller that catalog has recorded it.
	}
	facts, err := s.factsOf(ctx, c.tenant)
	if err != nil {
		return nil, err
	}
	statuses := map[string]health.Status{}
	for _, server := range catalog.All[*catalog.Server](current) {
		statuses[server.Name] = facts(server).Status()
	}
	return statuses, nil
}

// ServerStatus gives one server's, to an administrator or to one of its owners.
func (s *Service) ServerStatus(ctx context.Context, c Caller, name string) (health.Status, error) {
	current, err := s.catalogWith(ctx, c, name)
	if err != nil {
		return health.Status{}, err
	}
	server := current.Server(name)
	facts, err := s.factsOf(ctx, c.tenant, server)
	if err != nil {
		return health.Status{}, err
	}
	return facts(server).Status(), nil
}

// LastDecision says whether a server's own client gets through. It is cheap enough to poll.
func (s *Service) LastDecision(ctx context.Context, c Caller, name string) (health.Decisions, error) {
	current, err := s.catalogWith(ctx, c, name)
	if err != nil {
		return health.Decisions{}, err
	}
	return s.checks.Decisions(ctx, c.tenant.Name, current.Server(name), s.now())
}

// CheckServer inspects a server now, and follows a client's request along its path. The receipt is the inspection's.
func (s *Service) CheckServer(ctx context.Context, c Caller, name string) (*health.Check, string, error) {
	report, receiptID, err := s.InspectServer(ctx, c, name)
	if err != nil {
		return nil, "", err
	}
	check, err := s.LastCheck(ctx, c, name)
	if err != nil {
		return nil, "", err
	}
	if report.Listing.Outcome == "" && report.Failure != "" { // The inspector was not let ask.
		check.Skip(health.Backend, report.Failure)
	}
	return check, receiptID, nil
}

// LastCheck is CheckServer from what is stored. It sends nothing.
func (s *Service) LastCheck(ctx context.Context, c Caller, name string) (*health.Check, error) {
	current, err := s.Catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	server := current.Server(name)
	if server == nil {
		return nil, NoSuch(catalog.Servers)
	}
	factsOf, err := s.factsOf(ctx, c.tenant, server)
	if err != nil {
		return nil, err
	}
	facts := factsOf(server)
	tools, err := s.checkTools(ctx, c, current, facts)
	if err != nil {
		return nil, err
	}
	rules, err := s.checkRules(ctx, c, current, facts)
	if err != nil {
		return nil, err
	}
	if server.IsServed() {
		return facts.Check(s.askOwn(c.tenant, server), tools, rules), nil //nolint:contextcheck // See askOwn.
	}
	decisions, err := s.checks.Decisions(ctx, c.tenant.Name, server, s.now())
	return facts.Check(facts.Record.Anonymous, tools, rules, decisions.Step()), err
}

// askOwn has a context of its own, so that nothing of the administrator's request counts for a stranger's.
func (s *Service) askOwn(t *tenant.Tenant, server *catalog.Server) inspect.Finding {
	ctx, cancel := context.WithTimeout(context.Background(), ownAnswerTime)
	defer cancel()
	return health.AskOwn(ctx, s.handler, server.URL, t.Issuer(tenant.AuthorizationServer))
}

func (s *Service) checkTools(
	ctx context.Context, c Caller, current *catalog.Snapshot, facts health.Facts,
) (health.Step, error) {
	server, step := facts.Server, health.Tools
	switch {
	case !server.IsEnforced():
		return step.Ends(health.Skipped, "It does not ask authz about calls, so no contract holds for them."), nil
	case !server.HasContracts():
		return step.Ends(health.Failed, "No tool is approved, so every call is refused. Choose its tools."), nil
	case len(server.Tools) == 0:
		return step.Ends(health.Skipped, "It has no contracts for tools."), nil
	case facts.Record.Anonymous.Outcome == inspect.Open:
		return step.Ends(health.Skipped, "Its URL must ask for a token first."), nil
	case facts.Record.Listing.Outcome == inspect.Down, facts.Record.Anonymous.Outcome == inspect.Down:
		return step.Ends(health.Skipped, "The server must answer first."), nil
	}
	report, err := s.markedInspection(ctx, c.tenant, server)
	if err != nil || report == nil {
		return step.Ends(health.Waiting, "Its tools have not been read. Each is compared when a client lists it."), err
	}
	statuses, err := s.calls.ToolStatuses(ctx, c.tenant, current, server)
	changed, missing := compareTools(statuses, report)
	uncallable := uncallableIn(report, server)
	switch {
	case len(changed) > 0:
		return step.Ends(health.Failed, "These tools have changed, and are withheld until you accept them: "+
			firstFew(changed)+"."), err
	case len(missing) > 0:
		return step.Ends(health.Failed, "The server does not list these approved tools: "+firstFew(missing)+
			". Correct their contracts, or remove them."), err
	case len(uncallable) > 0:
		return step.Ends(health.Failed, "These approved tools cannot be called, for a keyword in their schemas: "+
			firstFew(uncallable)+". Ask their author to correct them, or remove their contracts."), err
	default:
		detail := fmt.Sprintf("The server listed each approved tool (%d) as it was approved, at %s.",
			len(server.Tools), report.Time.UTC().Format("2006-01-02 15:04 MST"))
		return step.Ends(health.Passed, detail), err
	}
}

// compareTools names the approved tools that a client would not be shown.
func compareTools(statuses []toolcall.ToolStatus, report *inspect.Report) (changed, missing []string) {
	listed := map[string][]inspect.Tool{}
	for _, tool := range report.Tools {
		listed[tool.Name] = append(listed[tool.Name], tool)
	}
	for _, status := range statuses {
		if status.Contract == nil {
			continue
		}
		reviewed, shown := status.Contract.Fingerprints, listed[status.Name]
		isOther := func(tool inspect.Tool) bool { return !tool.IsReviewedIn(status.Contract) }
		switch {
		case status.State == toolcall.Changed, len(reviewed) > 0 && slices.ContainsFunc(shown, isOther):
			changed = append(changed, status.Name)
		case len(shown) == 0:
			missing = append(missing, status.Name)
		}
	}
	return changed, missing
}

// uncallableIn names the approved tools that no call could pass, each with the keyword at fault.
func uncallableIn(report *inspect.Report, server *catalog.Server) (named []string) {
	approved := server.ToolNames()
	for _, tool := range report.Tools {
		if tool.Uncallable != nil && slices.Contains(approved, tool.Name) {
			named = append(named, tool.Name+" ("+tool.Uncallable.Keyword+")")
		}
	}
	return named
}

func firstFew(names []string) string {
	if more := len(names) - maxNamedTools; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamedTools], ", "), more)
	}
	return strings.Join(names, ", ")
}

// checkRules asks the policy, as WhoReaches does, until it finds someone.
func (s *Service) checkRules(
	ctx context.Context, c Caller, current *catalog.Snapshot, facts health.Facts,
) (health.Step, error) {
	if !facts.IsLive() {
		return health.Rules.Ends(health.Skipped, "No rule counts until it is approved, or while it is suspended."), nil
	}
	registrations, err := s.Registrations(ctx, c.tenant, current)
	if err != nil {
		return health.Step{}, err
	}
	survey := &survey{suspensions: facts.Suspensions, Service: s, caller: c, catalog: current, server: facts.Server}
	survey.registrations = registrations
	survey.counts = func(way policy.Way) bool { return opensContract(facts.Server, way.Scopes) }
	if err := survey.askNamed(ctx); err != nil {
		return health.Step{}, err
	}
	stoppedAt, err := survey.askPeople(ctx, "")
	switch {
	case len(survey.found) > 0:
		return health.Rules.Ends(health.Passed, "The rules let "+survey.found[0].phrase()+" use it."), err
	case stoppedAt != "":
		return health.Rules.Ends(
			health.Waiting,
			"None of the first people asked about may use it. See who reaches it.",
		), err
	default:
		return health.Rules.Ends(health.Failed, "No rule gives anyone a scope that its tools take. Add a rule."), err
	}
}

func (r Reacher) phrase() string {
	switch r.Kind {
	case Anyone:
		return "every person"
	case APerson:
		return r.Name
	default:
		return "the " + string(r.Kind) + " " + r.Name
	}
}

// opensContract reports whether the scopes are enough for anything that the server has approved.
func opensContract(server *catalog.Server, scopes []string) bool {
	has := func(scope string) bool { return slices.Contains(scopes, scope) }
	switch {
	case len(server.Tools) > 0:
		return slices.ContainsFunc(server.Tools, func(t catalog.Tool) bool { return has(t.NeededScope()) })
	case server.HasContracts():
		named := slices.Concat(server.Prompts, server.Events)
		return slices.ContainsFunc(named, func(n catalog.Named) bool { return has(n.NeededScope()) }) ||
			slices.ContainsFunc(server.Resources, func(r catalog.Resource) bool { return has(r.NeededScope()) })
	default:
		return len(scopes) > 0
	}
}
