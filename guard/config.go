package guard

import (
	"log/slog"
	"net/http"

	"github.com/authz/authz/dpop"
)

// Config describes an MCP server and the authorization server that it trusts.
// Its URLs must be https, except on loopback.
type Config struct {
	// Issuer is authz's issuer, exactly as its metadata spells it. It may have a path.
	Issuer string
	// Resource is this server's registered url, and so the audience of its tokens.
	Resource string

	// ClientID and ClientSecret are those of the server's own client, as which it
	// asks for decisions and for upstreams' credentials.
	ClientID     string
	ClientSecret string
	// TokenFile takes their place for a server that is a workload. It is the path of
	// the platform's JWT, and is read again for each use.
	TokenFile string
	// Offline checks tokens by their signature and scopes alone, and asks for no decision.
	// No contract holds then, and a revoked token works until it expires.
	Offline bool
	// DPoPKey is the server's own key. With it, exchanges carry proofs (RFC 9449), and
	// so do upstream requests whose credential authz has bound to the key. Optional.
	DPoPKey *dpop.Key

	// RequireDPoP refuses every Bearer token. Key-bound tokens are accepted, with
	// their proofs, whether it is set or not.
	RequireDPoP bool
	// DPoPNonceSecret, if set, makes each proof need a recent nonce (RFC 9449 §9). It is
	// 32 or more random characters, the same on every replica.
	DPoPNonceSecret string

	// Scopes are needed by every request. The 401 challenge and the metadata name them, with
	// ToolScopes and all the scopes that the server has in authz.
	Scopes []string
	// ToolScopes holds, by tool name, the further scopes that a call of that tool
	// needs. It is for an Offline server, where no contract says so.
	ToolScopes map[string][]string

	// AllowedOrigins are the web pages that may call, beside those of Resource's own origin,
	// Claude and ChatGPT, each as in "https://app.example.com". A request with another Origin gets 403.
	AllowedOrigins []string

	// HTTPClient lends its Transport and Timeout to requests to authz and to
	// upstreams. Its cookie jar and redirect policy are not used. Optional.
	HTTPClient *http.Client
	// Logger gets failures to fetch keys as warnings, and refused requests at debug
	// level. It never gets a token. The default is [slog.Default].
	Logger *slog.Logger
}

// A Backend is an MCP server that has no authorization code of its own.
type Backend struct {
	// URL is its Streamable HTTP endpoint. It must be https, except on loopback or with AllowHTTP.
	URL string
	// AllowHTTP lets it be http on a network that you trust, such as a pod's or a mesh.
	AllowHTTP bool
	// Upstream, if set, is the URL of the upstream whose credential each request is sent with.
	// Write URL#NAME where the server may reach several upstreams with that URL.
	Upstream string
	// ThirdParty says that another company runs it, so that it is sent no Authz-Caller. Nor is
	// one whose Upstream is of any other kind than jwt.
	ThirdParty bool
}
