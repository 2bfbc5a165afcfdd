package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/authz/authz/internal/wire"
)

const (
	// pollStep is both the default interval and what slow_down adds (RFC 8628 §3.2, §3.5).
	pollStep      = 5 * time.Second
	longestPoll   = time.Minute
	longestSignIn = 30 * time.Minute
)

var errNotAnswered = errors.New("nobody confirmed the code in time; run the command again for a new one")

// DeviceToken gets a person's token by the device grant (RFC 8628). show tells them which page to open, and which
// code it must have. The error may be a *RefusalError.
func (c *Client) DeviceToken(ctx context.Context, request Request, show func(page, code string) error) (*Token, error) {
	begun, err := c.beginDevice(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := show(fitForLog(begun.VerificationURI), fitForLog(begun.UserCode)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, seconds(begun.ExpiresIn, longestSignIn), errNotAnswered)
	defer cancel()
	return c.poll(ctx, begun)
}

func (c *Client) beginDevice(ctx context.Context, request Request) (*wire.DeviceAuthorization, error) {
	if c.metadata.DeviceEndpoint == "" {
		return nil, errors.New("the issuer does not offer the device grant")
	}
	form := c.clientForm()
	request.addTo(form)
	body, err := c.post(ctx, c.metadata.DeviceEndpoint, form, c.config.Credential.ClientSecret)
	if err != nil {
		return nil, err
	}
	begun := new(wire.DeviceAuthorization)
	switch {
	case json.Unmarshal(body, begun) != nil || begun.DeviceCode == "" || begun.UserCode == "" || begun.ExpiresIn <= 0:
		return nil, errors.New("the issuer's answer has no device code")
	case !strings.HasPrefix(begun.VerificationURI, c.Issuer()+"/"): // The person will sign in there.
		return nil, errors.New("the page for the code is not at the issuer")
	}
	return begun, nil
}

func (c *Client) poll(ctx context.Context, begun *wire.DeviceAuthorization) (*Token, error) {
	form := c.clientForm()
	form.Set("grant_type", wire.GrantDeviceCode)
	form.Set("device_code", begun.DeviceCode)
	interval := pollStep
	if begun.Interval > 0 {
		interval = seconds(begun.Interval, longestSignIn)
	}
	var outage error
	for wait := interval; ; {
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), outage)
		case <-time.After(wait):
		}
		body, err := c.post(ctx, c.metadata.TokenEndpoint, form, begun.DeviceCode, c.config.Credential.ClientSecret)
		refusal, refused := errors.AsType[*RefusalError](err)
		switch {
		case err == nil:
			return c.readToken(body)
		case !refused || refusal.Code == wire.TemporarilyUnavailable: // RFC 8628 §3.5: back off, and go on.
			outage = fmt.Errorf("the last poll failed: %w", err)
			wait = max(interval, min(2*wait, longestPoll))
			continue
		case refusal.Code == wire.SlowDown:
			interval += pollStep
		case refusal.Code != wire.AuthorizationPending:
			return nil, err
		}
		outage = nil
		wait = interval
	}
}

// clientForm names the client, and has its secret unless it is public.
func (c *Client) clientForm() url.Values {
	credential := c.config.Credential
	form := url.Values{"client_id": {credential.ClientID}}
	if credential.ClientSecret != "" {
		form.Set("client_secret", credential.ClientSecret)
	}
	return form
}

func seconds(count int64, most time.Duration) time.Duration {
	return time.Duration(min(count, int64(most.Seconds()))) * time.Second
}
