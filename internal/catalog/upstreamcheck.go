package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/wire"
)

// maxAccountScopes keeps a connection that is under way within a cookie, in bytes.
const maxAccountScopes = 2048

var clientKeys = []string{"token_url", "client_id", "client_secret", "client_auth", "extra_scopes", "fixed_scopes"}

// upstreamKeys are the keys that each kind takes beside name, kind, url and access.
var upstreamKeys = map[UpstreamKind][]string{
	UpstreamJWT: {"server", "algorithm", "audience"},
	UpstreamAccount: append(
		[]string{
			"provider",
			"issuer",
			"authorization_url",
			"revocation_url",
			"authorization_parameters",
			"pkce",
			"send_resource",
			"no_scopes",
		},
		clientKeys...),
	UpstreamService:       append([]string{"audience", "send_resource"}, clientKeys...),
	UpstreamTokenExchange: append([]string{"algorithm", "audience", "send_resource"}, clientKeys...),
	UpstreamIDJAG:         append([]string{"issuer"}, clientKeys...),
	UpstreamGitHubApp:     {"token_url", "app_id", "installation_id", "private_key", "repositories"},
	UpstreamSecret:        {"secret", "header"},
}

// Takes reports whether an upstream of this kind has a key.
func (k UpstreamKind) Takes(key string) bool {
	return slices.Contains([]string{"name", "kind", "url", "access"}, key) || slices.Contains(upstreamKeys[k], key)
}

var (
	// The request to a provider sets these itself.
	ownParameters = []string{
		"response_type",
		"client_id",
		"redirect_uri",
		"state",
		"scope",
		"user_scope",
		"code_challenge",
		"code_challenge_method",
		"response_mode",
	}
	// A client sets these itself, or they would steer the request.
	ownHeaders    = []string{"host", "content-length", "transfer-encoding", "connection", "dpop"}
	headerPattern = regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`)
)

func (u *Upstream) check(c *checker) {
	c.name(u.Name)
	oneOf(c, "kind", u.Kind, UpstreamKinds())
	if u.Server == "" {
		c.resourceURL(u.URL)
	} else {
		u.checkOwnServer(c)
	}
	u.checkAccess(c)
	if _, known := upstreamKeys[u.Kind]; !known {
		return
	}
	u.checkKeys(c)
	u.checkJWT(c)
	switch u.Kind {
	case UpstreamJWT:
	case UpstreamAccount:
		u.checkAccount(c)
	case UpstreamService, UpstreamTokenExchange, UpstreamIDJAG:
		u.checkClient(c)
	case UpstreamGitHubApp:
		u.checkGitHubApp(c)
	case UpstreamSecret:
		u.checkSecret(c)
	}
}

// checkKeys refuses a key that the kind would ignore, since whoever wrote it expects it to count.
func (u *Upstream) checkKeys(c *checker) {
	var given map[string]json.RawMessage
	if body, err := json.Marshal(u); err != nil || json.Unmarshal(body, &given) != nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !u.Kind.Takes(key) {
			c.fault(
				key,
				"is not for the kind "+string(u.Kind),
				"That kind takes: "+strings.Join(upstreamKeys[u.Kind], ", ")+".",
			)
		}
	}
}

func (u *Upstream) checkAccess(c *checker) {
	for i, access := range u.Access {
		field := item("access", i)
		known := c.reference(field+".server", Key{Servers, access.Server})
		if known && u.AccessFor(access.Server) != &u.Access[i] {
			c.fault(field+".server", quote(access.Server)+" is listed twice", "Put its scopes in one entry.")
		}
		hint := "Map each upstream scope to the scope that the caller must hold, such as {crm.read: tickets.read}."
		if u.Kind == UpstreamAccount {
			hint += " If the provider has no scopes, set no_scopes and choose a name, as in {account: read}."
		}
		c.required(field+".scopes", len(access.Scopes), hint)
		for _, scope := range slices.Sorted(maps.Keys(access.Scopes)) {
			if c.scope(field+".scopes."+scope, scope) && known {
				server := c.catalog.Server(access.Server)
				c.scopeAmong(field+".scopes."+scope, access.Scopes[scope], server.Scopes, server.Key().String())
			}
		}
		if u.CannotNarrow() && len(access.Scopes) > 0 && len(access.Scopes) < len(u.Scopes()) {
			c.fault(
				field+".scopes",
				"lacks a scope that another entry has",
				"This upstream's credential cannot be narrowed, so every entry must map all of its scopes.",
			)
		}
	}
	for i, scope := range u.ExtraScopes {
		if c.scope(item("extra_scopes", i), scope) && slices.Contains(u.Scopes(), scope) {
			c.fault(
				item("extra_scopes", i),
				quote(scope)+" is also in an access entry",
				"An extra scope needs no backing. Keep it in one place.",
			)
		}
	}
}

func (u *Upstream) checkOwnServer(c *checker) {
	if u.URL != "" || u.Algorithm != "" || u.Audience != "" {
		c.fault(
			"server",
			"is given beside a url, an algorithm or an audience",
			"One of our servers gets its usual tokens. Remove those keys.",
		)
	}
	if !c.reference("server", Key{Servers, u.Server}) {
		return
	}
	server := c.catalog.Server(u.Server)
	if server.AuthorizationServer != nil {
		c.fault(
			"server",
			"is another company's, and takes no token of ours",
			"Use the kind id_jag or account, with a url.",
		)
	}
	if other := c.catalog.UpstreamFor(u.Server); other.Name != u.Name {
		c.fault("server", "is also that of "+other.Key().String(), "Give one upstream several access entries.")
	}
	for i, access := range u.Access {
		if access.Server == u.Server {
			c.fault(
				item("access", i)+".server",
				"is the upstream itself",
				"A server never exchanges a token for its own.",
			)
		}
		for _, scope := range slices.Sorted(maps.Keys(access.Scopes)) {
			c.scopeAmong(item("access", i)+".scopes."+scope, scope, server.Scopes, server.Key().String())
		}
	}
}

// checkJWT keeps a JWT that is made for an upstream from opening anything else of ours.
func (u *Upstream) checkJWT(c *checker) {
	if u.Algorithm != "" {
		oneOf(c, "algorithm", u.Algorithm, []string{"ES256", "RS256"})
	}
	if len(u.Audience) > wire.MaxURLLength {
		c.fault("audience", "is longer than 2048 bytes", "Copy the audience that the provider expects.")
	}
	if u.Kind == UpstreamService {
		return
	}
	field, audience := "audience", u.Audience
	if u.Kind == UpstreamTokenExchange && audience == "" { // That is then its aud.
		field, audience = "token_url", u.TokenURL
	}
	const alone = "A JWT for this upstream must be of use to it alone."
	canonical := canonicalOrEmpty(audience)
	if c.catalog.byResource[canonical] != nil && canonical != canonicalOrEmpty(u.URL) || c.site.Contains(canonical) {
		c.fault(field, "is the url of a server, of another upstream or of authz itself", alone)
	}
	// A jwt upstream without an audience has its URL for one.
	handedOut := upstreamsWhere(c.catalog.upstreamsByURL[canonical], func(other *Upstream) bool {
		return other.Kind == UpstreamJWT && other.Audience == "" && canonical == canonicalOrEmpty(u.URL)
	})
	if other := c.catalog.jwtAudiences[audienceKey(audience)]; other != nil {
		handedOut = append(handedOut, other)
	}
	for _, other := range handedOut {
		// Two of that kind for one API hand out what one with the access entries of both would.
		isTwin := u.Kind == UpstreamJWT && canonicalOrEmpty(other.URL) == canonicalOrEmpty(u.URL)
		if other.Name != u.Name && !isTwin {
			c.fault(field, "is also the audience of "+other.Key().String(), alone)
		}
	}
}

// audienceKey is the same for two spellings of a URL. An audience need not be one.
func audienceKey(audience string) string { return cmp.Or(canonicalOrEmpty(audience), audience) }

func (u *Upstream) checkClient(c *checker) {
	if u.Provider != MCPAccounts {
		c.url("token_url", u.Endpoints().Token)
	}
	if u.ClientID == "" && (u.ClientSecret != nil || u.Kind != UpstreamTokenExchange && u.Provider != MCPAccounts) {
		c.fault("client_id", "is required", "Register authz with the provider, and copy the client ID that it gives.")
	}
	if u.ClientSecret == nil && (u.Kind == UpstreamService || u.presetEndpoints().Token != "") {
		c.fault("client_secret", "is required", "Copy the secret that the provider gave with the client ID.")
	}
	if u.ClientAuth != "" {
		oneOf(c, "client_auth", u.ClientAuth, []string{wire.AuthSecretBasic, wire.AuthSecretPost})
	}
	if u.Issuer != "" || u.Kind == UpstreamIDJAG {
		c.outsideIssuer("issuer", u.Issuer)
	}
}

func (u *Upstream) checkAccount(c *checker) {
	if u.Provider != "" {
		oneOf(c, "provider", u.Provider, AccountProviders())
	}
	u.checkClient(c)
	switch {
	case u.Provider != MCPAccounts:
		c.url("authorization_url", u.Endpoints().Authorization)
	case u.AuthorizationURL != "" || u.TokenURL != "" || u.RevocationURL != "":
		c.fault("provider", "discovers its endpoints, and some are given", "Remove them, or use the provider oauth2.")
	case u.ClientID != "" && u.Issuer == "":
		c.fault(
			"issuer",
			"is required with a client_id",
			"Name the authorization server that gave it, so that no other is sent its secret.",
		)
	}
	if u.RevocationURL != "" && c.url("revocation_url", u.RevocationURL) != "" &&
		!SameOrigin(u.RevocationURL, u.Endpoints().Token) {
		c.fault(
			"revocation_url",
			"is on another host than the token_url",
			"It is sent people's stored tokens, which go only to the host that gave them.",
		)
	}
	u.checkPKCE(c)
	for _, name := range slices.Sorted(maps.Keys(u.AuthorizationParameters)) {
		if slices.Contains(ownParameters, name) {
			c.fault(
				"authorization_parameters."+name,
				"is set by authz",
				"Remove it. For scopes, see access and extra_scopes.",
			)
		}
	}
	if len(strings.Join(u.Scopes(), " ")) > maxAccountScopes {
		c.fault("access", "has more than 2 KiB of scopes", "Use fewer.")
	}
}

// checkPKCE keeps it on where a specification requires it.
func (u *Upstream) checkPKCE(c *checker) {
	switch {
	case u.PKCE == nil || *u.PKCE:
	case u.Provider == MCPAccounts:
		c.fault("pkce", "cannot be off for an MCP server", "MCP requires it of every client. Remove the key.")
	case u.ClientSecret == nil: // RFC 9700 §2.1.1
		c.fault(
			"pkce",
			"cannot be off without a client_secret",
			"Anyone who saw a code could redeem it. Remove the key.",
		)
	}
}

func (u *Upstream) checkSecret(c *checker) {
	if u.Secret == nil {
		c.fault("secret", "is required", "Give the API key.")
	} else if !isHeaderText(u.Secret.Reveal()) {
		c.fault("secret", "has a character that no header can carry", "Give the API key alone, on one line.")
	}
	if u.Header != "" &&
		(!headerPattern.MatchString(u.Header) || slices.Contains(ownHeaders, strings.ToLower(u.Header))) {
		c.fault(
			"header",
			"is not a header that can carry a key",
			"Write its name, such as X-Api-Key. Leave it out for a Bearer token.",
		)
	}
}
