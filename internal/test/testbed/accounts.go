package testbed

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Our registration at every Accounts.
const (
	AccountsClientID = "authz-at-accounts"
	AccountsSecret   = "the-accounts-secret-of-authz"
)

// Accounts is an upstream of the kind account, with its OAuth provider on loopback. For the
// server tickets, its scope files.read needs tickets.read, and files.write needs tickets.write.
type Accounts struct {
	// API is the upstream's URL, which nothing connects to. URL is its provider's.
	Name, API, URL string

	world *World
	*accountsProvider
}

// AccountHabits are how a provider departs from its documents. The zero value does not.
type AccountHabits struct {
	// Grants, unless nil, are the scopes that it gives whatever is asked for.
	Grants []string
	// EnablesPKCE is the setting of a Slack app. LacksPKCE has any other provider refuse it.
	EnablesPKCE, LacksPKCE bool
	// Answer may change the authorization response, and Tokens are changes to each token response.
	Answer func(url.Values)
	Tokens Claims
	// Before, unless nil, sees each token or revocation request first. It may wait, and says whether it has answered.
	Before func(http.ResponseWriter, *http.Request) bool
}

// AccountsHeard is what a provider has been sent, and what it has given.
type AccountsHeard struct {
	// Authorization and Token are the latest requests.
	Authorization, Token                url.Values
	Redemptions, Refreshes, Revocations int
	AccessTokens, RefreshTokens         []string
}

// Accounts starts a provider that is shaped as the documents of one say, and lists its upstream.
// People must be able to sign in (WithSignIn) to connect.
func (w *World) Accounts(name string, shape catalog.AccountProvider) *Accounts {
	w.tb.Helper()
	a, _ := w.startAccounts(name, shape)
	a.List()
	return a
}

func (w *World) startAccounts(name string, shape catalog.AccountProvider) (*Accounts, *http.ServeMux) {
	p := &accountsProvider{
		shape:   shape,
		clock:   w.Clock,
		codes:   map[string]*accountGrant{},
		access:  map[string]accountToken{},
		refresh: map[string]*accountGrant{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/authorize", p.authorize)
	mux.HandleFunc("/token", p.behindHabits(p.token))
	mux.HandleFunc("/revoke", p.behindHabits(p.revoke))
	server := httptest.NewUnstartedServer(mux)
	p.issuer = "http://" + server.Listener.Addr().String()
	server.Start()
	w.tb.Cleanup(server.Close)

	a := &Accounts{Name: name, API: "https://api.example.com/" + name, URL: p.issuer, world: w, accountsProvider: p}
	return a, mux
}

// List saves the upstream, with changes to its usual keys.
func (a *Accounts) List(changes ...Claims) {
	a.world.tb.Helper()
	usual := Claims{
		"kind":              "account",
		"provider":          a.shape,
		"url":               a.API,
		"client_id":         AccountsClientID,
		"client_secret":     AccountsSecret,
		"authorization_url": a.URL + "/authorize",
		"token_url":         a.URL + "/token",
		"access": []Claims{
			{"server": "tickets", "scopes": Claims{"files.read": "tickets.read", "files.write": "tickets.write"}},
		},
	}
	if a.shape != catalog.MicrosoftAccounts && a.shape != catalog.AtlassianAccounts {
		usual["revocation_url"] = a.URL + "/revoke"
	}
	body, err := json.Marshal(usual.With(changes...))
	a.world.must(err)
	a.world.Put("/upstreams/"+a.Name, string(body))
}

// At is the same provider, for another replica, tenant or subtest.
func (a *Accounts) At(w *World) *Accounts {
	other := *a
	other.world = w
	return &other
}

// Exchange trades a new access token of a person's for the upstream's. The claims
// may narrow it, as for IDJAG. params are as for Form.
func (a *Accounts) Exchange(person Claims, params ...string) Answer {
	a.world.tb.Helper()
	return a.world.Exchange(a.world.AccessTokenFor(person), append([]string{"resource", a.API}, params...)...)
}

// ConnectionLink fails the test unless an exchange asks for a connection, and returns where.
func (a Answer) ConnectionLink() string {
	a.tb.Helper()
	var refusal wire.ErrorResponse
	if json.Unmarshal([]byte(a.Refused(wire.InvalidTarget, wire.ConnectionRequired).Body), &refusal) != nil ||
		refusal.URL == "" {
		a.tb.Fatalf("the refusal has no url: %s", a.Body)
	}
	return refusal.URL
}

// Begin opens a link and agrees, here and at the provider. It returns the callback's URL, not yet visited.
func (a *Accounts) Begin(b *Browser, link string) string {
	b.World.tb.Helper()
	action, fields := b.Follow(b.Load(link, nil)).FormWith(`name="decision"`)
	fields.Set("decision", "allow")
	return a.callbackAfter(b, b.Load(action, fields))
}

func (a *Accounts) callbackAfter(b *Browser, leaving Page) string {
	b.World.tb.Helper()
	if leaving.Left == nil {
		b.World.tb.Fatalf("got %d %s, want a redirect to the provider", leaving.Status, leaving.Body)
	}
	abroad := *b
	abroad.Providers = []*Provider{{Issuer: a.URL}}
	back := abroad.Load(leaving.Left.String(), nil)
	back.Is(http.StatusFound)
	return back.Left.String()
}

// Connect connects the account of a browser's person through the pages, for an exchange with these params.
func (a *Accounts) Connect(b *Browser, params ...string) Page {
	b.World.tb.Helper()
	page := b.Load(a.Begin(b, a.At(b.World).Exchange(b.Person, params...).ConnectionLink()), nil)
	page.Is(http.StatusOK, "account is connected")
	return page
}

// accountsProvider keeps the grants. Its endpoints are in accountsprovider.go.
type accountsProvider struct {
	shape  catalog.AccountProvider
	issuer string
	clock  *Clock

	mu             sync.Mutex
	habits         AccountHabits
	heard          AccountsHeard
	codes, refresh map[string]*accountGrant
	access         map[string]accountToken
}

// Adopt replaces the provider's habits.
func (p *accountsProvider) Adopt(habits AccountHabits) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.habits = habits
}

// Heard returns what the provider has been sent.
func (p *accountsProvider) Heard() AccountsHeard {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard
}

// Opens is what the API would make of a token, such as "ana@example.com: files.read", or else "".
func (p *accountsProvider) Opens(token string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if grant := p.live(token); grant != nil {
		return fmt.Sprintf("%s: %s", grant.email, strings.Join(slices.Sorted(slices.Values(grant.scopes)), " "))
	}
	return ""
}

// Refreshable counts the refresh tokens that still work.
func (p *accountsProvider) Refreshable() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, grant := range p.refresh {
		if !grant.ended {
			count++
		}
	}
	return count
}

// EndGrants is everyone removing our access in the provider's own settings.
func (p *accountsProvider) EndGrants() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, token := range p.access {
		token.grant.ended = true
	}
}
