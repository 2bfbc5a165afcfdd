package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/upstream/tokenstore"
	"github.com/authz/authz/internal/wire"
)

// client is authz at an upstream's provider.
type client struct {
	registration
	upstream *catalog.Upstream
	preset   preset
	fetcher  http.RoundTripper
}

// registration is who we are at a provider, and where that is.
type registration struct {
	catalog.Endpoints
	Issuer string `json:"issuer"`
	// SendsIssuer says that each authorization response must have iss (RFC 9207).
	SendsIssuer  bool   `json:"sends_issuer"`
	ID           string `json:"client_id"`
	Secret       string `json:"client_secret"`
	SecretInBody bool   `json:"secret_in_body"`
	// SecretEnds is when a secret that we registered for expires, in seconds, or 0.
	SecretEnds int64 `json:"secret_ends,omitempty"`
	// Scope is what we registered for.
	Scope string `json:"scope,omitempty"`
	// OffersOffline says that a refresh token needs the scope offline_access.
	OffersOffline bool `json:"offers_offline"`
	// Resource is sent as RFC 8707's parameter, unless empty.
	Resource string `json:"resource"`
}

func (s *Service) clientOf(u *catalog.Upstream) *client {
	c := &client{upstream: u, preset: presetOf(u), fetcher: s.parts.Configured}
	c.registration = registration{
		Endpoints:    u.Endpoints(),
		Issuer:       u.Issuer,
		SendsIssuer:  u.Issuer != "",
		ID:           u.ClientID,
		Secret:       u.ClientSecret.Reveal(),
		SecretInBody: u.ClientAuth == wire.AuthSecretPost || u.ClientAuth == "" && c.preset.secretInBody,
	}
	if u.SendResource {
		c.Resource = u.URL
	}
	return c
}

// recipient names who gave a connection's tokens, and the API that they are for.
func (c *client) recipient() string {
	names := []string{string(c.upstream.Provider.OrPlain()), c.upstream.URL, c.Token, c.ID}
	if c.upstream.Provider == catalog.MCPAccounts { // Another company can change these at any time.
		names = append(names, c.Issuer, c.Resource)
	}
	if c.upstream.NoScopes { // Such a token is no narrower for the names that it is stored under.
		names = append(names, "no scopes")
	}
	return tokenstore.Digest(names...)
}

// scopeParameter adds what is always asked for.
func (c *client) scopeParameter(scopes []string) []string {
	if c.upstream.NoScopes {
		scopes = nil
	}
	return policy.Union(scopes, slices.Concat(c.upstream.ExtraScopes, c.preset.always))
}

// accessToken is for a grant that can be made again, so a refresh token is not kept.
func (c *client) accessToken(ctx context.Context, form url.Values, scopes []string) (tokenstore.Tokens, error) {
	form.Set("scope", strings.Join(c.scopeParameter(scopes), " "))
	tokens, err := c.token(ctx, form, scopes)
	tokens.Refresh = ""
	return tokens, err
}

// token makes a token request. asked are the scopes of an answer that states none (RFC 6749 §5.1).
func (c *client) token(ctx context.Context, form url.Values, asked []string) (tokenstore.Tokens, error) {
	form.Set("resource", c.Resource)
	sender := *c
	if c.preset.verifierAlone && form.Get("code_verifier") != "" {
		sender.Secret = ""
	}
	status, header, body, err := sender.submit(ctx, c.Token, form)
	if err != nil {
		return tokenstore.Tokens{}, err
	}
	return c.readAnswer(status, header, body, form.Has("code"), asked)
}

// submit authenticates in one of the ways of RFC 6749 §2.3.1, and never in both.
func (c *client) submit(
	ctx context.Context, endpoint string, form url.Values,
) (status int, header http.Header, body []byte, err error) {
	if !c.usesBasic() {
		form.Set("client_id", c.ID)
		form.Set("client_secret", c.Secret)
	}
	status, header, body, err = c.post(ctx, endpoint, form)
	// The official Python SDK needs client_id beside Basic, and other servers take that for a second way.
	if status == http.StatusUnauthorized && c.usesBasic() && c.upstream.Provider == catalog.MCPAccounts {
		form.Set("client_id", c.ID)
		return c.post(ctx, endpoint, form)
	}
	return status, header, body, err
}

func (c *client) usesBasic() bool { return c.Secret != "" && !c.SecretInBody }

// post leaves out empty parameters.
func (c *client) post(
	ctx context.Context, endpoint string, form url.Values,
) (status int, header http.Header, body []byte, err error) {
	maps.DeleteFunc(form, func(name string, _ []string) bool { return form.Get(name) == "" })
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, nil, nil, unreachable(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.usesBasic() {
		request.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
	}
	return send(c.fetcher, request)
}

// probe sends a grant that must fail. How it fails shows whether our client is known.
func (c *client) probe(ctx context.Context, form url.Values) (string, error) {
	_, err := c.token(ctx, form, nil)
	if failure, ok := errors.AsType[*providerError](err); ok && failure.refusesCaller() {
		return fmt.Sprintf(
			"The token endpoint answers. It refused a made-up grant with %s, and did not object to our client. A "+
				"real grant was not tried.",
			failure.code,
		), nil
	}
	return "", cmp.Or(err, error(&providerError{cause: "the provider gave a token for a made-up grant"}))
}

func jsonRequest[Body any](ctx context.Context, method, endpoint string, body Body) (*http.Request, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, endpoint, bytes.NewReader(encoded))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

func send(fetcher http.RoundTripper, request *http.Request) (status int, header http.Header, body []byte, err error) {
	request.Header.Set("Accept", cmp.Or(request.Header.Get("Accept"), "application/json"))
	response, err := fetcher.RoundTrip(request)
	if err != nil {
		return 0, nil, nil, unreachable(err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, response.Header, body, err
}
