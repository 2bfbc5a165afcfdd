package clients

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/appname"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/wire"
)

// Description is what we keep of what a client says about itself (RFC 7591 §2).
type Description struct {
	Name         string   `json:"client_name,omitempty"`
	RedirectURIs []string `json:"redirect_uris,omitempty"`
	// Grants are no more than authorization_code and refresh_token.
	Grants     []catalog.Grant `json:"grant_types,omitempty"`
	AuthMethod string          `json:"token_endpoint_auth_method"`
	// With the method none, the client may use its keys but need not.
	JWKSURI string          `json:"jwks_uri,omitempty"`
	JWKS    *catalog.KeySet `json:"jwks,omitempty"`
	// BindsTokens says that it always uses DPoP (RFC 9449 §5.2).
	BindsTokens bool `json:"dpop_bound_access_tokens,omitempty"`
}

// Fingerprint changes with whatever decides who can act as the client.
func (d Description) Fingerprint() string {
	d.Name, d.Grants, d.RedirectURIs = "", nil, slices.Sorted(slices.Values(d.RedirectURIs))
	encoded, _ := stdjson.Marshal(d) // It was read from JSON.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

func (d Description) hasSecret() bool {
	return d.AuthMethod == wire.AuthSecretBasic || d.AuthMethod == wire.AuthSecretPost
}

// Errors complete a sentence that begins with the metadata's name, and quote none of it.
var (
	errNotJSON    = errors.New("is not a JSON object with each member once, and of the type that RFC 7591 gives it")
	errNoRedirect = errors.New("has no redirect_uris that may be used: https, loopback, or an application's own scheme")
)

// statement is client metadata as it arrives. Members that we do not know are ignored.
type statement struct {
	ID           string          `json:"client_id"`
	Name         string          `json:"client_name"`
	RedirectURIs []string        `json:"redirect_uris"`
	GrantTypes   []catalog.Grant `json:"grant_types"`
	AuthMethod   string          `json:"token_endpoint_auth_method"`
	AuthMethods  []string        `json:"token_endpoint_auth_methods_supported"`
	JWKSURI      string          `json:"jwks_uri"`
	BindsTokens  bool            `json:"dpop_bound_access_tokens"`
	JWKS         *struct {
		Keys []json.RawMessage `json:"keys"`
	} `json:"jwks"`
	Secret       *json.RawMessage `json:"client_secret"`
	SecretExpiry *json.RawMessage `json:"client_secret_expires_at"`
}

// readStatement uses go-jose's decoder, which refuses a repeated member and matches names with their case.
func readStatement(body []byte) (*statement, error) {
	var s *statement
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &s) != nil || s == nil {
		return nil, errNotJSON
	}
	return s, nil
}

// describe drops the redirects and grants that a client may not have, and keeps the rest.
func (s *statement) describe(usualMethod string) (*Description, error) {
	if len(s.RedirectURIs) > catalog.MaxRedirects {
		return nil, errors.New("has more than 50 redirect_uris")
	}
	d := &Description{Name: displayName(s.Name), AuthMethod: s.method(usualMethod), BindsTokens: s.BindsTokens}
	for _, uri := range s.RedirectURIs {
		if _, err := redirect.Parse(uri); err == nil && !slices.Contains(d.RedirectURIs, uri) {
			d.RedirectURIs = append(d.RedirectURIs, uri)
		}
	}
	if len(s.GrantTypes) == 0 || slices.Contains(s.GrantTypes, catalog.GrantAuthorizationCode) {
		d.Grants = []catalog.Grant{catalog.GrantAuthorizationCode}
		if slices.Contains(s.GrantTypes, catalog.GrantRefreshToken) {
			d.Grants = append(d.Grants, catalog.GrantRefreshToken)
		}
	}
	switch {
	case d.AuthMethod == wire.AuthPrivateKeyJWT,
		d.AuthMethod == wire.AuthNone && slices.Contains(s.AuthMethods, wire.AuthPrivateKeyJWT):
		return d, s.readKeys(d)
	case d.AuthMethod == wire.AuthNone || d.hasSecret():
		return d, nil
	default:
		return nil, errors.New("has a token_endpoint_auth_method that is not offered here")
	}
}

// method reads the plural member, which ChatGPT's documents have, only where the singular is missing.
func (s *statement) method(usual string) string {
	switch {
	case s.AuthMethod != "":
		return s.AuthMethod
	case len(s.AuthMethods) == 0:
		return usual
	case slices.Contains(s.AuthMethods, wire.AuthNone):
		return wire.AuthNone
	case slices.Contains(s.AuthMethods, wire.AuthPrivateKeyJWT):
		return wire.AuthPrivateKeyJWT
	default:
		return s.AuthMethods[0]
	}
}

func (s *statement) readKeys(d *Description) error {
	switch {
	case s.JWKSURI != "" && s.JWKS != nil:
		return errors.New("has both jwks and jwks_uri")
	case s.JWKSURI != "":
		if _, err := wire.CanonicalResource(s.JWKSURI); err != nil {
			return fmt.Errorf("has a jwks_uri that %w", err)
		}
		d.JWKSURI = s.JWKSURI
		return nil
	case s.JWKS == nil && d.AuthMethod == wire.AuthNone:
		return nil
	case s.JWKS == nil:
		return errors.New("names private_key_jwt, and has neither jwks nor jwks_uri")
	}
	d.JWKS = new(catalog.KeySet)
	for _, raw := range s.JWKS.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && trust.CheckKey(key) == nil {
			d.JWKS.Keys = append(d.JWKS.Keys, key)
		}
	}
	if len(d.JWKS.Keys) == 0 || len(d.JWKS.Keys) > catalog.MaxInlineKeys {
		return errors.New("must have 1 to 20 public signing keys in its jwks")
	}
	return nil
}

func displayName(name string) string {
	name = appname.Clean(name)
	return strings.TrimSpace(strings.ToValidUTF8(name[:min(len(name), catalog.MaxDisplayName)], ""))
}
