package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/wire"
)

// Request says which token is wanted. The issuer has a default for what is empty.
type Request struct {
	Resource string
	Scopes   []string
	// Delegation is the handle of one to take. Only a workload can.
	Delegation string
}

func (r Request) addTo(form url.Values) {
	if r.Resource != "" {
		form.Set("resource", r.Resource)
	}
	if len(r.Scopes) > 0 {
		form.Set("scope", strings.Join(r.Scopes, " "))
	}
}

// Token is the issuer's answer.
type Token struct {
	wire.TokenResponse
	// Raw is the answer as it came.
	Raw json.RawMessage
}

// Token gets an access token. The error may be a *RefusalError.
func (c *Client) Token(ctx context.Context, request Request) (*Token, error) {
	form, secret, err := c.grant(ctx, request.Delegation)
	if err != nil {
		return nil, err
	}
	request.addTo(form)
	body, err := c.post(ctx, c.metadata.TokenEndpoint, form, secret)
	if err != nil {
		return nil, err
	}
	return c.readToken(body)
}

func (c *Client) readToken(body []byte) (*Token, error) {
	token := &Token{Raw: body}
	switch {
	case json.Unmarshal(token.Raw, &token.TokenResponse) != nil || token.AccessToken == "":
		return nil, errors.New("the issuer's answer has no access token")
	case c.config.Key != nil && !strings.EqualFold(token.TokenType, dpop.Header): // RFC 9449 §5
		return nil, errors.New("the issuer's token is not bound to the key; a proxy may have dropped the DPoP header")
	}
	return token, nil
}

// grant returns the form that says who is calling, and the secret in it.
func (c *Client) grant(ctx context.Context, delegation string) (form url.Values, secret string, err error) {
	credential := c.config.Credential
	if credential.Workload == nil {
		if delegation != "" {
			return nil, "", errors.New("only a workload can take a delegation, and not a client with a secret")
		}
		return url.Values{
			"grant_type":    {wire.GrantClientCredentials},
			"client_id":     {credential.ClientID},
			"client_secret": {credential.ClientSecret},
		}, credential.ClientSecret, nil
	}
	jwt, err := credential.Workload(ctx, c.Issuer())
	if delegation == "" {
		return url.Values{"grant_type": {wire.GrantJWTBearer}, "assertion": {jwt}}, jwt, err
	}
	return url.Values{
		"grant_type":         {wire.GrantTokenExchange},
		"subject_token":      {delegation},
		"subject_token_type": {wire.TokenTypeDelegation},
		"actor_token":        {jwt},
		"actor_token_type":   {wire.TokenTypeJWT},
	}, jwt, err
}
