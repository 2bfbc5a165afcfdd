package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/wire"
)

const (
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	idpPath              = "/idp"
)

// issuer is the authz that a server names.
type issuer struct {
	id     string
	origin string
	// own issues access tokens, and idp signs people in.
	own endpoints
	idp endpoints
	// resource is the server as it spells itself, and scopes are those that it names.
	resource string
	scopes   []string
	store    *store
}

type endpoints struct {
	Authorization string   `json:"authorization_endpoint"`
	Device        string   `json:"device_authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Revocation    string   `json:"revocation_endpoint"`
	Challenges    []string `json:"code_challenge_methods_supported"`
}

func (a *Account) discover(ctx context.Context) (*issuer, error) {
	public := client.NewPublic(nil)
	described, err := a.readServer(ctx, public)
	if err != nil {
		return nil, err
	}
	found := &issuer{
		id:       described.AuthorizationServers[0],
		resource: described.Resource,
		scopes:   described.ScopesSupported,
	}
	at, err := client.ParseSecure(found.id)
	if err != nil {
		return nil, fmt.Errorf("the issuer that the server names %w", err)
	}
	if wire.IsLoopback(at.Hostname()) && !wire.IsLoopback(a.server.Hostname()) {
		return nil, errors.New("the server is on another machine, and names an issuer on this one")
	}
	found.origin = at.Scheme + "://" + at.Host
	found.own, err = trust.Discover(ctx, public.Get, found.id, found.check, trust.OAuth)
	if err != nil {
		return nil, err
	}
	found.idp, err = trust.Discover(ctx, public.Get, found.id+idpPath, found.check, trust.OAuth)
	if err != nil {
		return nil, fmt.Errorf("the server's issuer must be an authz, with a sign-in at %s: %w", idpPath, err)
	}
	return found, nil
}

// readServer reads the server's own metadata (RFC 9728 §3.1).
func (a *Account) readServer(ctx context.Context, public *client.Public) (*oauthex.ProtectedResourceMetadata, error) {
	location, err := url.Parse(a.resource)
	if err != nil {
		return nil, err
	}
	address := location.Scheme + "://" + location.Host + resourceMetadataPath + location.EscapedPath()
	body, err := public.Get(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("find the server's issuer: %w", err)
	}
	described := new(oauthex.ProtectedResourceMetadata)
	if json.Unmarshal(body, described) != nil || len(described.AuthorizationServers) == 0 {
		return nil, fmt.Errorf("%s names no issuer", address)
	}
	// RFC 9728 §3.3. Otherwise a server could have us fetch another's token for it.
	if named, err := wire.CanonicalResource(described.Resource); err != nil || named != a.resource {
		return nil, fmt.Errorf("the server says that it is %.200q, which is not the URL that was given",
			described.Resource)
	}
	return described, nil
}

func (i *issuer) check(e endpoints) error {
	if e.Authorization == "" || e.Token == "" || e.Revocation == "" {
		return errors.New("lacks an endpoint for authorization, tokens or revocation")
	}
	if !slices.Contains(e.Challenges, "S256") { // RFC 9700 §2.1.1
		return errors.New("does not offer PKCE with S256")
	}
	for _, endpoint := range []string{e.Authorization, e.Device, e.Token, e.Revocation} {
		if endpoint != "" && !i.has(endpoint) {
			return fmt.Errorf("names the endpoint %.200q, which is not at %s", endpoint, i.origin)
		}
	}
	return nil
}

// has reports whether an address is as trusted as the issuer, so that credentials and people may be sent there.
func (i *issuer) has(address string) bool {
	return strings.HasPrefix(address, i.origin+"/") && len(address) <= wire.MaxURLLength
}
