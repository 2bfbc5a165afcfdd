package account

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/wire"
)

const (
	intervalStep       = 5 * time.Second // RFC 8628 §3.2, §3.5
	maxIntervalSeconds = 60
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
		form := url.Values{"grant_type": {wire.GrantDeviceCode}, "device_code": {code.DeviceCode}}
		granted, err := s.account.ask(ctx, s.key, s.at.idp.Token, form, code.DeviceCode)
		switch {
		case err == nil:
			return s.keep(ctx, granted)
		case refusedAs(err, wire.AuthorizationPending):
		case refusedAs(err, wire.ExpiredToken):
			return errNotInTime
		case refusedAs(err, wire.SlowDown) || !IsLasting(err): // §3.5 asks for that after a lost connection too.
			interval += intervalStep
		default:
			return err
		}
	}
}

func (s *signIn) askForCode(ctx context.Context) (*wire.DeviceAuthorization, error) {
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
	code := new(wire.DeviceAuthorization)
	if json.Unmarshal(body, code) != nil || code.DeviceCode == "" || code.UserCode == "" {
		return nil, errors.New("the issuer's answer has no device code")
	}
	if !s.at.has(cmp.Or(code.VerificationURIComplete, code.VerificationURI)) {
		return nil, errors.New("the page for the device code is not at the issuer")
	}
	return code, nil
}
