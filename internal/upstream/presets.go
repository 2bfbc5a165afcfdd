package upstream

import (
	"net/url"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// preset is how a provider departs from RFC 6749. The zero value does not. Its URLs are in the catalog.
type preset struct {
	// parameters are added to the authorization request, and always is added to its scopes.
	parameters url.Values
	always     []string
	// secretInBody is the default of client_auth. scopeOnRefresh says that a refresh names its scopes.
	secretInBody, scopeOnRefresh bool
	// verifierAlone says that a code is redeemed with its PKCE verifier or with the secret, and never with both.
	verifierAlone bool
	// accumulates says that earlier tokens gain what is granted later.
	accumulates bool
	// ended are its own errors for a refresh token that will never work again.
	ended []string
	// spelling, unless nil, is the form under which two spellings of a scope are the same.
	spelling func(scope string) string
}

var presets = map[catalog.AccountProvider]preset{
	catalog.GitHubAccounts: {secretInBody: true, ended: []string{"bad_refresh_token"}},
	catalog.SlackAccounts: {
		verifierAlone: true,
		accumulates:   true,
		ended:         []string{"invalid_refresh_token", "token_revoked", "token_expired", "account_inactive"},
	},
	catalog.GoogleAccounts: {
		// Without prompt=consent, only an account's first connection gets a refresh token.
		parameters: url.Values{"access_type": {"offline"}, "prompt": {"consent"}}, secretInBody: true,
		spelling: func(scope string) string {
			return strings.TrimPrefix(scope, "https://www.googleapis.com/auth/userinfo.")
		},
	},
	catalog.MicrosoftAccounts: {
		always: []string{wire.ScopeOfflineAccess}, secretInBody: true, scopeOnRefresh: true,
		spelling: func(scope string) string {
			return strings.TrimPrefix(strings.ToLower(scope), "https://graph.microsoft.com/")
		},
	},
	catalog.AtlassianAccounts: {
		parameters: url.Values{
			"audience": {"api.atlassian.com"},
			"prompt":   {"consent"},
		},
		always:       []string{wire.ScopeOfflineAccess},
		secretInBody: true,
		accumulates:  true,
	},
}

func presetOf(u *catalog.Upstream) preset { return presets[u.Provider] }

// grantedScopes reads a provider's scope in the upstream's own spelling. Some separate with commas, which no scope of
// ours has.
func grantedScopes(u *catalog.Upstream, stated string) []string {
	p := presetOf(u)
	granted := printable(strings.FieldsFunc(stated, func(r rune) bool { return r == ' ' || r == ',' }))
	known := slices.Concat(u.Scopes(), u.ExtraScopes, policy.HarmlessScopes(u))
	for i, scope := range granted {
		isSame := func(own string) bool { return p.spelling != nil && p.spelling(own) == p.spelling(scope) }
		if at := slices.IndexFunc(known, isSame); at >= 0 {
			granted[i] = known[at]
		}
	}
	slices.Sort(granted)
	return slices.Compact(granted)
}

// printable makes scopes fit to store and show. One that changes is none of ours, and so stays unbacked.
func printable(scopes []string) []string {
	const maxScope, maxScopes = 256, 500
	if len(scopes) > maxScopes {
		scopes = append(scopes[:maxScopes], unreadableScope)
	}
	for i, scope := range scopes {
		scopes[i] = strings.Map(func(r rune) rune {
			if r <= ' ' || r > '~' {
				return '"'
			}
			return r
		}, scope[:min(len(scope), maxScope)])
	}
	return scopes
}
