package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

type registrationRow struct {
	Tenant   string `gorm:"primaryKey"`
	Upstream string `gorm:"primaryKey"`
	Sealed   []byte
}

func (registrationRow) TableName() string { return "upstream_clients" }

// registrationBinding makes a registration unreadable once the upstream leads elsewhere.
func registrationBinding(t *tenant.Tenant, u *catalog.Upstream) []string {
	return []string{registrationRow{}.TableName(), t.URL, u.Name, u.URL, u.Issuer, u.ClientID}
}

// Document is our client metadata at an MCP server's authorization server. Its URL is our client ID there.
type Document struct {
	ID string `json:"client_id"`
	// AuthMethods is what the draft now reads first (§5). Older servers read the singular member.
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	oauthex.ClientRegistrationMetadata
}

// DocumentOf returns nil unless the upstream is another company's MCP server.
func DocumentOf(t *tenant.Tenant, u *catalog.Upstream) *Document {
	if u == nil || u.Provider != catalog.MCPAccounts {
		return nil
	}
	applicationType := "web"               // MCP requires one, since OpenID providers judge redirect URLs by it.
	if strings.HasPrefix(t.URL, "http:") { // Only a loopback issuer may be.
		applicationType = "native"
	}
	return &Document{
		ID:          connectURL(t, u.Name) + DocumentPath,
		AuthMethods: []string{wire.AuthNone},
		ClientRegistrationMetadata: oauthex.ClientRegistrationMetadata{
			ClientName:              "authz",
			ClientURI:               t.URL,
			RedirectURIs:            []string{CallbackURL(t, u.Name)},
			TokenEndpointAuthMethod: wire.AuthNone,
			GrantTypes: []string{
				wire.GrantAuthorizationCode,
				wire.GrantRefreshToken,
			},
			ResponseTypes:   []string{"code"},
			ApplicationType: applicationType,
		},
	}
}

// storedRegistration returns nil, and perhaps a row, if there is none for the upstream as it is now.
func storedRegistration(
	db *gorm.DB, t *tenant.Tenant, u *catalog.Upstream,
) (found *registration, row *registrationRow, err error) {
	row, err = store.Find[registrationRow](db.Where("tenant = ? AND upstream = ?", t.Name, u.Name))
	if err != nil || row == nil {
		return nil, nil, err
	}
	if plain, unreadable := t.Key().Open(row.Sealed, registrationBinding(t, u)...); unreadable == nil {
		err = json.Unmarshal(plain, &found)
	}
	return found, row, err
}

func (s *Service) registeredClient(u *catalog.Upstream, r registration) *client {
	if u.ClientID != "" {
		r.Secret = u.ClientSecret.Reveal()
	}
	if u.ClientAuth != "" {
		r.SecretInBody = u.ClientAuth == wire.AuthSecretPost
	}
	c := &client{registration: r, upstream: u, fetcher: s.fetcherFor(u)}
	if r.OffersOffline {
		c.preset.always = []string{wire.ScopeOfflineAccess}
	}
	return c
}

// clientToConnect discovers an MCP server's authorization server afresh, and registers unless we are known there.
func (s *Service) clientToConnect(ctx context.Context, t *tenant.Tenant, u *catalog.Upstream) (*client, error) {
	if u.Provider != catalog.MCPAccounts {
		return s.clientOf(u), nil
	}
	at, err := s.discover(ctx, t, u)
	if err != nil {
		return nil, err
	}
	known, row, err := storedRegistration(s.parts.DB.Read(ctx), t, u)
	if err != nil {
		return nil, err
	}
	next := registration{
		Endpoints: catalog.Endpoints{
			Authorization: at.AuthorizationEndpoint,
			Token:         at.TokenEndpoint,
			Revocation:    at.RevocationEndpoint,
		},
		Issuer:        at.Issuer,
		SendsIssuer:   at.AuthorizationResponseIssParameterSupported,
		Resource:      at.resource,
		OffersOffline: slices.Contains(at.ScopesSupported, wire.ScopeOfflineAccess),
	}
	if isKept, err := s.keeps(ctx, t, u, at, known); err != nil {
		return nil, err
	} else if isKept {
		next.ID = known.ID
		next.Secret = known.Secret
		next.SecretInBody = known.SecretInBody
		next.SecretEnds = known.SecretEnds
		next.Scope = known.Scope
	} else if err := s.identifyOurselves(ctx, t, u, at, &next); err != nil {
		return nil, err
	}
	if known == nil || *known != next {
		if err := s.saveRegistration(ctx, t, u, row, next); err != nil {
			return nil, err
		}
	}
	c, err := s.accountClient(s.parts.DB.Read(ctx), t, u)
	if err == nil && c == nil {
		err = store.ErrStale
	}
	return c, err
}

// keeps reports whether we go on as the client that is stored. Another would end everyone's connections, so one
// that may be unfit is replaced only while it has none.
func (s *Service) keeps(
	ctx context.Context, t *tenant.Tenant, u *catalog.Upstream, at *discovered, known *registration,
) (bool, error) {
	if known == nil || known.Issuer != at.Issuer || known.Token != at.TokenEndpoint ||
		known.SecretEnds != 0 && known.SecretEnds <= s.parts.Now().Unix() {
		return false, nil
	}
	c := s.registeredClient(u, *known)
	switch {
	case u.ClientID != "", at.RegistrationEndpoint == "":
		return true, nil
	case known.ID == DocumentOf(t, u).ID && s.usesDocument(ctx, t, u, at):
		return true, nil
	case known.ID != DocumentOf(t, u).ID && c.isRegisteredFor(u.Scopes()):
		return true, nil
	}
	return s.parts.Tokens.AnyConnected(ctx, t.Name, u.Name, c.recipient())
}

// isRegisteredFor reports whether we named, on registering, all that a request for these scopes asks for.
func (c *client) isRegisteredFor(scopes []string) bool {
	return len(policy.Without(c.scopeParameter(scopes), wire.Scopes(c.Scope))) == 0
}

// usesDocument prefers registering where the provider could not fetch our document, or where a secret is wanted.
func (s *Service) usesDocument(ctx context.Context, t *tenant.Tenant, u *catalog.Upstream, at *discovered) bool {
	if at.RegistrationEndpoint == "" { // It may be on the same network as we are.
		return at.takes(DocumentOf(t, u))
	}
	return u.ClientAuth == "" && s.hasReachableDocument(ctx, t, u, at)
}

func (at *discovered) takes(document *Document) bool {
	return at.ClientIDMetadataDocumentSupported && catalog.IsDocumentID(document.ID)
}

func (s *Service) hasReachableDocument(
	ctx context.Context,
	t *tenant.Tenant,
	u *catalog.Upstream,
	at *discovered,
) bool {
	issuer, err := url.Parse(t.URL)
	return err == nil && at.takes(DocumentOf(t, u)) && s.parts.Configured.IsPublicHost(ctx, issuer.Hostname())
}

// authMethod prefers the secret in the body, which more servers take than say so. RFC 8414 §2 has the default.
func authMethod(u *catalog.Upstream, offered []string) string {
	switch {
	case u.ClientAuth != "":
		return u.ClientAuth
	case slices.Contains(offered, wire.AuthSecretPost):
		return wire.AuthSecretPost
	case len(offered) == 0, slices.Contains(offered, wire.AuthSecretBasic):
		return wire.AuthSecretBasic
	default:
		return wire.AuthNone
	}
}

// identifyOurselves takes MCP's ways in their order: a given client, our metadata document, registration.
func (s *Service) identifyOurselves(
	ctx context.Context,
	t *tenant.Tenant,
	u *catalog.Upstream,
	at *discovered,
	r *registration,
) error {
	document, method := DocumentOf(t, u), authMethod(u, at.TokenEndpointAuthMethodsSupported)
	r.SecretInBody = method == wire.AuthSecretPost
	switch {
	case u.ClientID != "":
		r.ID = u.ClientID
		return nil
	case s.usesDocument(ctx, t, u, at):
		r.ID = document.ID
		return nil
	case at.RegistrationEndpoint == "":
		return &providerError{
			cause: "its authorization server takes neither our metadata document nor a registration; give the " +
				"upstream an issuer and a client_id",
		}
	}
	wanted := document.ClientRegistrationMetadata
	wanted.TokenEndpointAuthMethod = method
	// RFC 7591 §2: a server may hold a client to the scopes that it registered.
	wanted.Scope = strings.Join(s.registeredClient(u, *r).scopeParameter(u.Scopes()), " ")
	through := &http.Client{Transport: s.fetcherFor(u)}
	given, err := oauthex.RegisterClient(ctx, at.RegistrationEndpoint, &wanted, through)
	if err != nil {
		return refusedRegistration(err)
	}
	r.ID, r.Secret, r.Scope = given.ClientID, given.ClientSecret, wanted.Scope
	r.SecretInBody = cmp.Or(given.TokenEndpointAuthMethod, method) == wire.AuthSecretPost
	if ends := given.ClientSecretExpiresAt; r.Secret != "" && ends.After(s.parts.Now()) { // 0 means never.
		r.SecretEnds = ends.Unix()
	}
	return nil
}

func refusedRegistration(err error) error {
	cause := "its authorization server did not accept our registration"
	refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err)
	if ok && errorCodePattern.MatchString(refusal.ErrorCode) {
		cause += ": it answered " + refusal.ErrorCode + "; an administrator should check the upstream's scopes, " +
			"or give it an issuer and a client_id"
	}
	return &providerError{cause: cause}
}

// saveRegistration lets the first of racing requests win, so that all use one client.
func (s *Service) saveRegistration(
	ctx context.Context,
	t *tenant.Tenant,
	u *catalog.Upstream,
	seen *registrationRow,
	r registration,
) error {
	plain, err := json.Marshal(r) //nolint:gosec // It is sealed before it is stored.
	if err != nil {
		return err
	}
	row := &registrationRow{Tenant: t.Name, Upstream: u.Name, Sealed: t.Key().Seal(plain, registrationBinding(t, u)...)}
	if seen == nil {
		return s.parts.DB.Exec(ctx).Clauses(clause.OnConflict{DoNothing: true}).Create(row).Error
	}
	return s.parts.DB.Exec(ctx).Model(seen).Where("sealed = ?", seen.Sealed).Update("sealed", row.Sealed).Error
}

// dropIfForgotten drops a registration that its server no longer knows, so that the next connection makes another.
func (s *Service) dropIfForgotten(ctx context.Context, t *tenant.Tenant, c *client, failure *providerError) bool {
	return failure.forgotUs && s.dropRegistration(ctx, t, c)
}

// dropRegistration reports whether the client was one that we registered, and is now gone.
func (s *Service) dropRegistration(ctx context.Context, t *tenant.Tenant, c *client) bool {
	if c.upstream.Provider != catalog.MCPAccounts || c.upstream.ClientID != "" || catalog.IsDocumentID(c.ID) {
		return false
	}
	known, row, err := storedRegistration(s.parts.DB.Read(ctx), t, c.upstream)
	if err == nil && known != nil && known.ID == c.ID {
		err = s.parts.DB.Exec(ctx).Where("sealed = ?", row.Sealed).Delete(row).Error
	}
	return err == nil
}
