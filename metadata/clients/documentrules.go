package clients

import (
	"bytes"
	"errors"
	"net/url"
	"slices"

	"github.com/go-jose/go-jose/v4/json"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// This file has the draft's rules that hold for a public document, and not for a registration.

// After these, no earlier copy of a document may be used. The first is the draft's §6.1. After the second,
// anyone could sign with a key that such a copy lists.
var (
	errAnothersID = errors.New("has a client_id that is not exactly its own URL")
	errSecretKey  = errors.New("has a private or symmetric key; its jwks may have only public signing keys")
)

// errNoID may be about a firewall's answer in JSON, which says nothing of the client.
var errNoID = errors.New("has no client_id, or one that is not exactly its own URL")

// readDocument applies the draft's §4 and §5.
func readDocument(url string, body []byte) (*Description, error) {
	s, err := readStatement(body)
	switch {
	case err != nil:
		return nil, err
	case s.ID == "":
		return nil, errNoID
	case s.ID != url:
		return nil, errAnothersID
	case s.JWKS != nil && slices.ContainsFunc(s.JWKS.Keys, isSecretKey): // §4.1
		return nil, errSecretKey
	case s.AuthMethod != "" && len(s.AuthMethods) > 0 && !slices.Contains(s.AuthMethods, s.AuthMethod): // §5
		return nil, errors.New("has a token_endpoint_auth_method that its token_endpoint_auth_methods_supported lacks")
	}
	s.fallBackOnOfferedMethod()
	description, err := s.describe(wire.AuthNone)
	if s.Secret != nil || s.SecretExpiry != nil || err == nil && description.hasSecret() {
		return nil, errors.New("uses a shared secret, which a public document cannot keep; use none or private_key_jwt")
	}
	if err == nil && takesNoCode(body) {
		description.Grants = nil
	}
	return description, err
}

// fallBackOnOfferedMethod takes another of a client's methods where we lack the one that it prefers (§5). A client
// that would have authenticated does so with its keys if it can.
func (s *statement) fallBackOnOfferedMethod() {
	known := []string{"", wire.AuthNone, wire.AuthPrivateKeyJWT, wire.AuthSecretBasic, wire.AuthSecretPost}
	switch {
	case slices.Contains(known, s.AuthMethod):
	case slices.Contains(s.AuthMethods, wire.AuthPrivateKeyJWT):
		s.AuthMethod = wire.AuthPrivateKeyJWT
	case slices.Contains(s.AuthMethods, wire.AuthNone):
		s.AuthMethod = wire.AuthNone
	}
}

// isSecretKey goes by the members that hold a secret (RFC 7518 §6), so it also knows a key that we could not use.
func isSecretKey(raw json.RawMessage) bool {
	var key struct {
		Private   *json.RawMessage `json:"d"`
		Symmetric *json.RawMessage `json:"k"`
	}
	return json.Unmarshal(raw, &key) == nil && (key.Private != nil || key.Symmetric != nil)
}

// takesNoCode reports whether a document lists response types, and not the only one that we have (§6).
func takesNoCode(body []byte) bool {
	var listed struct {
		ResponseTypes []string `json:"response_types"`
	}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &listed)
	return err == nil && len(listed.ResponseTypes) > 0 && !slices.Contains(listed.ResponseTypes, "code")
}

// checkChosenID refuses a URL that a client may not choose for its ID. One that an administrator has listed stands.
func checkChosenID(attempt *grant.Attempt, id string) error {
	parsed, err := url.Parse(id)
	switch {
	case attempt.Catalog.Client(id) != nil:
		return nil
	case err != nil || parsed.Path == "/": // §3
		return grant.Refuse(
			wire.InvalidClient,
			"The client_id has no path but /, so it cannot name a metadata document.",
		)
	case namesAnotherParty(attempt, id): // §10.1
		return grant.Refuse(wire.InvalidClient, "The client_id is the URL of an issuer, a server or an upstream.")
	default:
		return nil
	}
}

// namesAnotherParty reports whether a claim that names the client could be taken to name someone whom we trust.
func namesAnotherParty(attempt *grant.Attempt, id string) bool {
	current := attempt.Catalog
	canonical, _ := wire.CanonicalResource(id)
	own := []string{
		attempt.Tenant.Issuer(tenant.AuthorizationServer),
		attempt.Tenant.Issuer(tenant.IdentityProvider),
		attempt.Tenant.AdminResource(),
	}
	issuesForServer := func(s *catalog.Server) bool { return s.ExternalIssuer() == id }
	issuesForUpstream := func(u *catalog.Upstream) bool { return u.Issuer == id }
	return slices.Contains(own, canonical) ||
		current.ServerAt(canonical) != nil ||
		len(current.UpstreamsAt(canonical)) > 0 ||
		current.ProviderByIssuer(id) != nil ||
		current.WorkloadIssuerOf(id, "") != nil ||
		slices.ContainsFunc(catalog.All[*catalog.Server](current), issuesForServer) ||
		slices.ContainsFunc(catalog.All[*catalog.Upstream](current), issuesForUpstream)
}
