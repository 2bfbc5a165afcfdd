package account

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/wire"
)

// These are of RFC 8628 §3.4 and §3.5.
const (
	deviceGrant                         = "urn:ietf:params:oauth:grant-type:device_code"
	authorizationPending wire.ErrorCode = "authorization_pending"
	slowDown             wire.ErrorCode = "slow_down"
	expiredToken         wire.ErrorCode = "expired_token"
	intervalStep                        = 5 * time.Second
	maxIntervalSeconds                  = 60
)

func (s *signIn) byDevice(ctx context.Context) error {
	code, err := s.askForCode(ctx)
	if err != nil {
		return err
	}
	err = s.tell(fmt.Sprintf("To sign in, open %s on any device, and check that it shows the code %.40s.",
		client.Printable(cmp.Or(code.VerificationURIComplete, code.VerificationURI)), client.Printable(code.UserCode)))
	if err != nil {
		return err
	}
	interval := intervalStep
	if code.Interval > 0 {
		interval = time.Duration(min(code.Interval, maxIntervalSeconds)) * time.Second
	}
	for {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return ctx.Err()
		}
		form := url.Values{"grant_type": {deviceGrant}, "device_code": {code.DeviceCode}}
		granted, err := s.account.ask(ctx, s.key, s.at.idp.Token, form, code.DeviceCode)
		switch {
		case err == nil:
			return s.keep(ctx, granted)
		case refusedAs(err, authorizationPending):
		case refusedAs(err, expiredToken):
			return errNotInTime
		case refusedAs(err, slowDown) || !IsLasting(err): // §3.5 asks for that after a lost connection too.
			interval += intervalStep
		default:
			return err
		}
	}
}

func (s *signIn) askForCode(ctx context.Context) (*oauth2.DeviceAuthResponse, error) {
	if s.at.idp.Device == "" {
		return nil, errors.New("the issuer offers no sign-in by a device code. Leave out --device")
	}
	clientID := s.account.config.ClientID
	form := url.Values{"client_id": {clientID}, "scope": {signInScope}}
	body, err := client.NewPublic(s.key).Post(ctx, s.at.idp.Device, form, "")
	if refusedAs(err, wire.UnauthorizedClient) {
		return nil, fmt.Errorf("signing in by a device code is not approved. Leave out --device, or ask an owner "+
			"to give the client %q the grant device_code. (%w)", clientID, err)
	}
	if err != nil {
		return nil, err
	}
	code := new(oauth2.DeviceAuthResponse)
	if json.Unmarshal(body, code) != nil || code.DeviceCode == "" || code.UserCode == "" {
		return nil, errors.New("the issuer's answer has no device code")
	}
	if !s.at.has(cmp.Or(code.VerificationURIComplete, code.VerificationURI)) {
		return nil, errors.New("the page for the device code is not at the issuer")
	}
	return code, nil
}
