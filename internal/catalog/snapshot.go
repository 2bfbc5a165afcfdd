package catalog

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/authz/authz/internal/catalog/condition"
)

// Snapshot is one revision of a catalog. It never changes, so requests share it
// without a lock. Each lookup returns nil for what does not exist.
type Snapshot struct {
	revision int64
	objects  map[Key]Object
	byKind   map[Kind][]Object
	// since is the revision that last changed each object.
	since map[Key]int64

	settings       *Settings
	clientPatterns []*Client
	byResource     map[string]Object
	byIssuer       map[string]*Provider
	groupProviders []*Provider
	rules          []*CompiledRule
	rulesByServer  map[string][]*CompiledRule
	roleHolders    map[Role][]Principal
	conditions     map[source]compiledCondition
	tools          map[toolKey]*CompiledTool

	// appsByRedirects is keyed by redirect.Digest.
	appsByRedirects map[string][]*Client

	upstreamsByURL    map[string][]*Upstream
	upstreamsByServer map[string]*Upstream
	// jwtAudiences are those of the JWTs that servers are handed.
	jwtAudiences      map[string]*Upstream
	needsRSA          bool
	workloadIssuers   map[string]*WorkloadIssuer
	workloads         map[string]*CompiledWorkload
	workloadsByIssuer map[string][]*CompiledWorkload
}

// source is a condition as it is written. One that is onCall may read args too.
type source struct {
	text   string
	onCall bool
}

type compiledCondition struct {
	condition *condition.Condition
	err       error
}

// Empty returns the catalog of a new tenant.
func Empty() *Snapshot { return new(Snapshot) }

// Revision counts the changes that led here.
func (s *Snapshot) Revision() int64 { return s.revision }

// Get finds an object of any kind.
func (s *Snapshot) Get(key Key) Object { return s.objects[key] }

// Version changes with anything in an object, its secrets included. It is "0" for one that does not exist.
func (s *Snapshot) Version(key Key) string { return strconv.FormatInt(s.since[key], 10) }

// List returns the objects of a kind, by name.
func (s *Snapshot) List(kind Kind) []Object { return s.byKind[kind] }

// All returns the objects of a type, by name.
func All[T Object](s *Snapshot) []T {
	var all []T
	for _, info := range kinds {
		if _, ok := info.create().(T); ok {
			all = slices.Grow(all, len(s.byKind[info.kind]))
			for _, object := range s.byKind[info.kind] {
				all = append(all, as[T](object))
			}
		}
	}
	return all
}

// Client finds a client by ID.
func (s *Snapshot) Client(id string) *Client { return as[*Client](s.objects[Key{Clients, id}]) }

// Listing finds the entry that approves a client: its own, or else the first whose
// ID has a * in its place.
func (s *Snapshot) Listing(id string) *Client {
	if client := s.Client(id); client != nil && !client.IsPattern() {
		return client
	}
	for _, pattern := range s.clientPatterns {
		if IDCovers(pattern.ID, id) {
			return pattern
		}
	}
	return nil
}

// Settings are the tenant's, with the default for each that is not given.
func (s *Snapshot) Settings() *Settings { return cmp.Or(s.settings, defaultSettings) }

// SignInProviders are those that people can sign in with.
func (s *Snapshot) SignInProviders() []*Provider {
	return slices.DeleteFunc(All[*Provider](s), func(p *Provider) bool { return p.SSO == nil })
}

// Server finds a server by name.
func (s *Snapshot) Server(name string) *Server { return as[*Server](s.objects[Key{Servers, name}]) }

// Rule finds a rule by name.
func (s *Snapshot) Rule(name string) *Rule { return as[*Rule](s.objects[Key{Rules, name}]) }

// Provider finds an identity provider by name.
func (s *Snapshot) Provider(name string) *Provider {
	return as[*Provider](s.objects[Key{Providers, name}])
}

// ProviderByIssuer compares the issuer exactly (RFC 7523 §3).
func (s *Snapshot) ProviderByIssuer(issuer string) *Provider { return s.byIssuer[issuer] }

// GroupProviders are the providers that give groups, in tokens or by SCIM.
func (s *Snapshot) GroupProviders() []*Provider { return s.groupProviders }

func (s *Snapshot) givesGroups(provider string) bool {
	return slices.ContainsFunc(s.groupProviders, func(p *Provider) bool { return p.Name == provider })
}

// ServerAt finds a server by its canonical URL.
func (s *Snapshot) ServerAt(canonical string) *Server { return as[*Server](s.byResource[canonical]) }

// RulesFor yields the rules that name a server, and then those for all servers.
func (s *Snapshot) RulesFor(server string) iter.Seq[*CompiledRule] {
	return func(yield func(*CompiledRule) bool) {
		for _, name := range [...]string{server, Wildcard} {
			for _, rule := range s.rulesByServer[name] {
				if !yield(rule) {
					return
				}
			}
		}
	}
}

// RulesMentioning lists by name the rules that hold a text anywhere, ignoring case. Every rule holds "".
func (s *Snapshot) RulesMentioning(text string) []*CompiledRule {
	text = strings.ToLower(text)
	return slices.DeleteFunc(
		slices.Clone(s.rules),
		func(rule *CompiledRule) bool { return !strings.Contains(rule.lowerText, text) },
	)
}

// Rules yields every rule, by name.
func (s *Snapshot) Rules() iter.Seq[*CompiledRule] { return slices.Values(s.rules) }

// Holders lists who has an administrator's role.
func (s *Snapshot) Holders(role Role) []Principal { return s.roleHolders[role] }

func as[T Object](object Object) T {
	typed, _ := object.(T)
	return typed
}

// newSnapshot indexes objects, reusing the compiled conditions of an earlier one.
func newSnapshot(revision int64, objects map[Key]Object, earlier *Snapshot) *Snapshot {
	s := &Snapshot{
		revision:          revision,
		objects:           objects,
		byKind:            map[Kind][]Object{},
		byResource:        map[string]Object{},
		byIssuer:          map[string]*Provider{},
		appsByRedirects:   map[string][]*Client{},
		rulesByServer:     map[string][]*CompiledRule{},
		roleHolders:       map[Role][]Principal{},
		conditions:        map[source]compiledCondition{},
		tools:             map[toolKey]*CompiledTool{},
		upstreamsByURL:    map[string][]*Upstream{},
		upstreamsByServer: map[string]*Upstream{},
		jwtAudiences:      map[string]*Upstream{},
		workloadIssuers:   map[string]*WorkloadIssuer{},
		workloads:         map[string]*CompiledWorkload{},
		workloadsByIssuer: map[string][]*CompiledWorkload{},
	}
	for key, object := range objects {
		s.byKind[key.Kind] = append(s.byKind[key.Kind], object)
	}
	// In the manifest's order, providers are indexed before what names their groups.
	for _, kind := range Kinds() {
		slices.SortFunc(s.byKind[kind], func(a, b Object) int { return cmp.Compare(a.Key().Name, b.Key().Name) })
		for _, object := range s.byKind[kind] {
			s.index(object, earlier)
		}
	}
	for _, admin := range All[*Admin](s) {
		s.roleHolders[admin.Role] = s.Principals(admin.Who)
	}
	return s
}

func (s *Snapshot) index(object Object, earlier *Snapshot) {
	switch object := object.(type) {
	case *Upstream:
		claim[Object](s.byResource, earlier.byResource, canonicalOrEmpty(object.URL), object)
		if url := canonicalOrEmpty(object.URL); url != "" {
			s.upstreamsByURL[url] = append(s.upstreamsByURL[url], object)
		}
		claim(s.upstreamsByServer, earlier.upstreamsByServer, object.Server, object)
		if object.Kind == UpstreamJWT {
			claim(s.jwtAudiences, earlier.jwtAudiences, audienceKey(object.Audience), object)
		}
		s.needsRSA = s.needsRSA || object.NeedsRSA()
	case *Server:
		claim[Object](s.byResource, earlier.byResource, canonicalOrEmpty(object.URL), object)
		s.indexTools(object, earlier)
	case *Settings:
		s.settings = object.withDefaults()
	case *Client:
		if object.IsPattern() {
			s.clientPatterns = append(s.clientPatterns, object)
		}
		if object.IsApp() {
			s.indexApp(object)
		}
	case *Provider:
		for _, issuer := range object.issuerSpellings() {
			claim(s.byIssuer, earlier.byIssuer, issuer, object)
		}
		if object.GivesGroups() {
			s.groupProviders = append(s.groupProviders, object)
		}
	case *WorkloadIssuer:
		claim(s.workloadIssuers, earlier.workloadIssuers, object.Identifier(), object)
	case *Workload:
		s.indexWorkload(object, earlier)
	case *Rule:
		s.indexRule(object, earlier)
	}
}

// claim gives a contested URL to the object that had it before, so that the
// newcomer is the one at fault.
func claim[T Object](index, earlier map[string]T, url string, object T) {
	_, taken := index[url]
	holder, held := earlier[url]
	if url != "" && (!taken || held && holder.Key() == object.Key()) {
		index[url] = object
	}
}

func (s *Snapshot) indexRule(rule *Rule, earlier *Snapshot) {
	compiled := &CompiledRule{Rule: rule, Principals: s.Principals(rule.Who)}
	compiled.Condition = s.compile(source{text: rule.When}, earlier)
	compiled.QualifiesGroups = s.QualifiesGroups(rule.When)
	texts := slices.Concat(
		[]string{rule.Name, string(rule.Effect), rule.When},
		rule.Who,
		rule.Servers,
		rule.Scopes,
		rule.Clients,
	)
	compiled.lowerText, s.rules = strings.ToLower(strings.Join(texts, "\n")), append(s.rules, compiled)
	servers := slices.Compact(slices.Sorted(slices.Values(rule.Servers)))
	if slices.Contains(servers, Wildcard) {
		servers = []string{Wildcard}
	}
	for _, name := range servers {
		s.rulesByServer[name] = append(s.rulesByServer[name], compiled)
	}
}

// QualifiesGroups reports whether a condition sees groups as PROVIDER/NAME.
func (s *Snapshot) QualifiesGroups(when string) bool {
	return len(s.groupProviders) > 1 ||
		len(s.groupProviders) == 1 && strings.Contains(when, s.groupProviders[0].Name+"/")
}

func (s *Snapshot) compile(when source, earlier *Snapshot) *condition.Condition {
	compiled, ok := s.conditions[when]
	if ok || when.text == "" {
		return compiled.condition
	}
	if compiled, ok = earlier.conditions[when]; !ok {
		compile := condition.Compile
		if when.onCall {
			compile = condition.CompileOnCall
		}
		compiled.condition, compiled.err = compile(when.text)
	}
	s.conditions[when] = compiled
	return compiled.condition
}

// Principals parses a "who". A bare group is the only provider's.
func (s *Snapshot) Principals(who []string) []Principal {
	parsed := make([]Principal, len(who))
	for i, text := range who {
		parsed[i], _ = parsePrincipal(text) // The check of an edit reports the error.
		if parsed[i].Kind == GroupMember && parsed[i].Provider == "" && len(s.groupProviders) == 1 {
			parsed[i].Provider = s.groupProviders[0].Name
		}
	}
	return parsed
}
