package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/authz/authz/internal/wire"
)

// UpstreamKind says what credential an upstream takes.
type UpstreamKind string

// The kinds.
const (
	// UpstreamJWT trusts our own tokens.
	UpstreamJWT UpstreamKind = "jwt"
	// UpstreamAccount takes a token of the person's own account, which they connect once.
	UpstreamAccount UpstreamKind = "account"
	// UpstreamService takes a token from its provider's client credentials grant.
	UpstreamService UpstreamKind = "service"
	// UpstreamTokenExchange takes a token that its provider gives for a JWT of ours.
	UpstreamTokenExchange UpstreamKind = "token_exchange"
	// UpstreamIDJAG takes a token that its provider gives for an ID-JAG from /idp.
	UpstreamIDJAG UpstreamKind = "id_jag"
	// UpstreamGitHubApp takes an installation token.
	UpstreamGitHubApp UpstreamKind = "github_app"
	// UpstreamSecret takes a stored API key.
	UpstreamSecret UpstreamKind = "secret"
)

// UpstreamKinds lists them all.
func UpstreamKinds() []UpstreamKind {
	return []UpstreamKind{
		UpstreamJWT,
		UpstreamAccount,
		UpstreamService,
		UpstreamTokenExchange,
		UpstreamIDJAG,
		UpstreamGitHubApp,
		UpstreamSecret,
	}
}

// Upstream is an API that MCP servers call for their callers. Which keys a kind takes is in upstreamcheck.go.
type Upstream struct {
	Name string       `json:"name"`
	Kind UpstreamKind `json:"kind"`
	// An upstream has a URL, which other upstreams may share, or else is one of our own servers.
	URL    string `json:"url,omitempty"`
	Server string `json:"server,omitempty"`

	// Algorithm signs the JWT that we make for it. Audience is that JWT's aud, and the provider's audience parameter.
	Algorithm string `json:"algorithm,omitempty"`
	Audience  string `json:"audience,omitempty"`

	// A Provider other than oauth2 has defaults for the three URLs.
	Provider         AccountProvider `json:"provider,omitempty"`
	Issuer           string          `json:"issuer,omitempty"`
	AuthorizationURL string          `json:"authorization_url,omitempty"`
	TokenURL         string          `json:"token_url,omitempty"`
	RevocationURL    string          `json:"revocation_url,omitempty"`
	ClientID         string          `json:"client_id,omitempty"`
	ClientSecret     *SealedSecret   `json:"client_secret,omitempty"`
	ClientAuth       string          `json:"client_auth,omitempty"`
	// AuthorizationParameters are added to the request that a person is sent with.
	AuthorizationParameters map[string]string `json:"authorization_parameters,omitempty"`
	// PKCE is nil for the provider's default, which UsesPKCE gives.
	PKCE *bool `json:"pkce,omitempty"`
	// ExtraScopes are always asked for, and need no backing.
	ExtraScopes []string `json:"extra_scopes,omitempty"`
	// SendResource sends the URL as RFC 8707's resource, which some providers need and others refuse.
	SendResource bool `json:"send_resource,omitempty"`
	// FixedScopes says that the provider's tokens can do the same whatever is asked for.
	FixedScopes bool `json:"fixed_scopes,omitempty"`
	// NoScopes says that the provider has none. Those in Access are then names of our own, and are never sent.
	NoScopes bool `json:"no_scopes,omitempty"`

	AppID          string        `json:"app_id,omitempty"`
	InstallationID string        `json:"installation_id,omitempty"`
	PrivateKey     *SealedSecret `json:"private_key,omitempty"`
	Repositories   []string      `json:"repositories,omitempty"`

	// Secret is sent as a Bearer token, or else as the whole value of Header.
	Secret *SealedSecret `json:"secret,omitempty"`
	Header string        `json:"header,omitempty"`

	Access []Access `json:"access,omitempty"`
}

// Access lets one server reach an upstream.
type Access struct {
	Server string `json:"server"`
	// Scopes maps each scope of the upstream to the one that the caller's token must hold.
	Scopes map[string]string `json:"scopes"`
}

func (a *Access) mapsAll(scopes []string) bool {
	return !slices.ContainsFunc(scopes, func(scope string) bool { return a.Scopes[scope] == "" })
}

// Key names the upstream.
func (u *Upstream) Key() Key { return Key{Upstreams, u.Name} }

// AccessFor returns nil for a server that may not reach the upstream.
func (u *Upstream) AccessFor(server string) *Access {
	if i := slices.IndexFunc(u.Access, func(a Access) bool { return a.Server == server }); i >= 0 {
		return &u.Access[i]
	}
	return nil
}

// Scopes are all that any server may ask for, in order.
func (u *Upstream) Scopes() (scopes []string) {
	for _, access := range u.Access {
		scopes = slices.AppendSeq(scopes, maps.Keys(access.Scopes))
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// CannotNarrow reports whether every credential has all of the upstream's scopes.
func (u *Upstream) CannotNarrow() bool {
	return u.Kind == UpstreamSecret || u.FixedScopes || u.NoScopes
}

// UsesPKCE reports whether a person connects with RFC 7636. Slack refuses it until an app has enabled it,
// which makes that app public for good, and takes a request without it either way.
func (u *Upstream) UsesPKCE() bool {
	if u.PKCE != nil {
		return *u.PKCE
	}
	return u.Provider != SlackAccounts
}

// HasProvider reports whether its credentials come from someone who can be asked.
func (u *Upstream) HasProvider() bool { return u.Kind != UpstreamJWT && u.Kind != UpstreamSecret }

// NeedsRSA reports whether its JWTs are signed with RS256.
func (u *Upstream) NeedsRSA() bool { return u.Algorithm == "RS256" }

func (u *Upstream) secrets() (held []secret) {
	if u.ClientSecret != nil {
		held = append(
			held,
			secret{
				field:  "client_secret",
				value:  u.ClientSecret,
				sentTo: u.Endpoints().Token + " " + u.Issuer + " " + u.ClientID,
			},
		)
	}
	if u.PrivateKey != nil {
		held = append(
			held,
			secret{field: "private_key", value: u.PrivateKey, sentTo: u.Endpoints().Token + " " + u.AppID},
		)
	}
	if u.Secret != nil {
		held = append(held, secret{field: "secret", value: u.Secret, sentTo: "url " + u.URL})
	}
	return held
}

// Upstream finds an upstream by name.
func (s *Snapshot) Upstream(name string) *Upstream {
	return as[*Upstream](s.objects[Key{Upstreams, name}])
}

// UpstreamFor finds the entry that makes one of our servers an upstream.
func (s *Snapshot) UpstreamFor(server string) *Upstream { return s.upstreamsByServer[server] }

// UpstreamsAt lists by name the upstreams of the API, or of our own server, that has a canonical URL.
func (s *Snapshot) UpstreamsAt(canonical string) []*Upstream {
	if server := s.ServerAt(canonical); server != nil && s.UpstreamFor(server.Name) != nil {
		return []*Upstream{s.UpstreamFor(server.Name)}
	}
	return s.upstreamsByURL[canonical]
}

// UpstreamsMeant lists the upstreams that a server could mean, when it asks for some scopes or for none. A credential
// may come only from a list of one. Whether the server may reach that one is still for the policy to say.
func (s *Snapshot) UpstreamsMeant(ref wire.UpstreamRef, server string, scopes []string) []*Upstream {
	all := s.UpstreamsAt(ref.URL)
	if ref.Name != "" {
		return upstreamsWhere(all, func(u *Upstream) bool { return u.Name == ref.Name })
	}
	if len(all) < 2 {
		return all
	}
	reachable := upstreamsWhere(all, func(u *Upstream) bool { return u.AccessFor(server) != nil })
	fitting := upstreamsWhere(reachable, func(u *Upstream) bool { return u.AccessFor(server).mapsAll(scopes) })
	if len(fitting) == 0 {
		return reachable
	}
	return fitting
}

// UpstreamMeant is the only one of UpstreamsMeant, or nil.
func (s *Snapshot) UpstreamMeant(ref wire.UpstreamRef, server string, scopes []string) *Upstream {
	if meant := s.UpstreamsMeant(ref, server, scopes); len(meant) == 1 {
		return meant[0]
	}
	return nil
}

func upstreamsWhere(all []*Upstream, keep func(*Upstream) bool) []*Upstream {
	return slices.DeleteFunc(slices.Clone(all), func(u *Upstream) bool { return !keep(u) })
}

// UpstreamNames joins some upstreams' names, for a sentence.
func UpstreamNames(upstreams []*Upstream) string {
	names := make([]string, len(upstreams))
	for i, u := range upstreams {
		names[i] = u.Name
	}
	return strings.Join(names, ", ")
}

// NeedsRSA reports whether any upstream does.
func (s *Snapshot) NeedsRSA() bool { return s.needsRSA }
