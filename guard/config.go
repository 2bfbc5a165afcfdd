package guard

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/authz/authz/dpop"
)

const minNonceSecret = 32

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

	// Scopes are needed by every request. The 401 challenge and the metadata name them.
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

// check reports every fault of the configuration at once.
func (c *Config) check() error {
	var faults []error
	if _, err := parseSecureURL(c.Issuer); err != nil {
		faults = append(faults, fmt.Errorf("guard: Config.Issuer %w", err))
	} else if strings.Contains(c.Issuer, "?") { // RFC 8414 §2
		faults = append(faults, errors.New("guard: Config.Issuer has a query"))
	}
	if _, err := parseSecureURL(c.Resource); err != nil {
		faults = append(faults, fmt.Errorf("guard: Config.Resource %w", err))
	}
	if (c.ClientID == "") != (c.ClientSecret == "") {
		faults = append(faults, errors.New("guard: set both Config.ClientID and Config.ClientSecret, or neither"))
	}
	if c.TokenFile != "" && (c.ClientID != "" || c.ClientSecret != "") {
		faults = append(faults, errors.New("guard: Config.TokenFile replaces Config.ClientID and Config.ClientSecret; leave those empty"))
	}
	if c.ClientID == "" && c.ClientSecret == "" && c.TokenFile == "" && !c.Offline {
		faults = append(faults, errors.New("guard: asking for decisions needs Config.ClientID and Config.ClientSecret, or Config.TokenFile; or set Config.Offline"))
	}
	if c.DPoPKey != nil && c.DPoPKey.Thumbprint() == "" {
		faults = append(faults, errors.New("guard: Config.DPoPKey must come from dpop.GenerateKey or dpop.NewKey"))
	}
	if c.DPoPNonceSecret != "" && len(c.DPoPNonceSecret) < minNonceSecret {
		faults = append(faults, errors.New("guard: Config.DPoPNonceSecret must have at least 32 characters"))
	}
	if err := checkScopes(c.Scopes); err != nil {
		faults = append(faults, fmt.Errorf("guard: Config.Scopes: %w", err))
	}
	for tool, scopes := range c.ToolScopes {
		if err := checkScopes(scopes); err != nil {
			faults = append(faults, fmt.Errorf("guard: Config.ToolScopes[%q]: %w", tool, err))
		}
	}
	for i, origin := range c.AllowedOrigins {
		if asOrigin(origin) == "" {
			faults = append(faults, fmt.Errorf("guard: Config.AllowedOrigins: entry %d must be a scheme, a host and any port, such as https://app.example.com", i+1))
		}
	}
	return errors.Join(faults...)
}

// outboundClient returns the base of every client that a guard makes. It has no
// cookie jar, which would carry one caller's cookies to another's requests.
func (c *Config) outboundClient() http.Client {
	var client http.Client
	if c.HTTPClient != nil {
		client.Transport, client.Timeout = c.HTTPClient.Transport, c.HTTPClient.Timeout
	}
	if client.Transport == nil {
		client.Transport = sharedTransport()
	}
	return client
}

// sharedTransport keeps more than the usual two idle connections to a host, since every request asks authz.
var sharedTransport = sync.OnceValue(func() http.RoundTripper {
	usual, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	own := usual.Clone()
	own.MaxIdleConns, own.MaxIdleConnsPerHost = 1024, 256
	return own
})
