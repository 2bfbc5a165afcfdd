// Package client is the command line's side of the token endpoint. It finds an
// issuer's endpoints, proves who is calling, and gets tokens. No error holds a secret.
package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/authz/authz/internal/jose/trust"

	"github.com/authz/authz/dpop"
)

// Config says whom to ask, and as whom.
type Config struct {
	Issuer     string
	Credential Credential
	// Key binds every token, unless it is nil.
	Key *dpop.Key
}

// Client talks to one issuer.
type Client struct {
	// HTTP also presents the tokens: it adds the proofs that a bound one needs.
	HTTP *http.Client

	config   Config
	metadata metadata

	admin      *Token
	renewAdmin time.Time
}

type metadata struct {
	TokenEndpoint       string `json:"token_endpoint"`
	DeviceEndpoint      string `json:"device_authorization_endpoint"`
	DelegationsEndpoint string `json:"authz_delegations_endpoint"`
}

func (m metadata) check(origin string) error {
	if m.TokenEndpoint == "" {
		return errors.New("names no token_endpoint")
	}
	// Credentials go to these, so they must be as trusted as the issuer.
	for _, endpoint := range []string{m.TokenEndpoint, m.DeviceEndpoint, m.DelegationsEndpoint} {
		if endpoint != "" && !strings.HasPrefix(endpoint, origin+"/") {
			return fmt.Errorf("names the endpoint %q, which is not at %s", endpoint, origin)
		}
	}
	return nil
}

// Discover reads the issuer's metadata (RFC 8414). It sends no credential.
func Discover(ctx context.Context, config Config) (*Client, error) {
	config.Issuer = strings.TrimSuffix(config.Issuer, "/")
	issuer, err := parseSecure(config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("the issuer %w", err)
	}
	c := &Client{HTTP: newHTTPClient(), config: config}
	check := func(found metadata) error { return found.check(issuer.Scheme + "://" + issuer.Host) }
	c.metadata, err = trust.Discover(ctx, c.get, config.Issuer, check, trust.OAuth)
	if err != nil {
		return nil, err
	}
	if config.Key != nil {
		c.HTTP.Transport = &dpop.Transport{Key: config.Key}
	}
	return c, nil
}

// Issuer is the issuer's identifier, as it spells it.
func (c *Client) Issuer() string { return c.config.Issuer }

// get is a trust.Getter.
func (c *Client) get(ctx context.Context, location string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	got, err := send(c.HTTP, request)
	if err == nil && got.status != http.StatusOK {
		err = got.unexpected()
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", location, err)
	}
	return got.body, nil
}

// post returns the body of a success. secrets are those that the form holds.
func (c *Client) post(ctx context.Context, endpoint string, form url.Values, secrets ...string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	got, err := send(c.HTTP, request)
	if err == nil && got.status != http.StatusOK {
		err = failureIn(got, secrets...)
	}
	if err != nil {
		return nil, fmt.Errorf("ask %s: %w", endpoint, err)
	}
	return got.body, nil
}
