package oauth

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/ory/fosite"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/jose/trust"
	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// maxDeviceRequest bounds the resource and the scopes that are stored for a caller who may be anyone.
const maxDeviceRequest = 4 << 10

// beginDevice is the device authorization endpoint (RFC 8628 §3.1). As with a code, the target is looked up only
// once a person has signed in, so that a stranger learns nothing of the catalog.
func (i *Issuer) beginDevice(c echo.Context) error {
	var answer *wire.DeviceAuthorization
	begin := func(ctx context.Context, attempt *grant.Attempt, client *grant.Client, form url.Values) error {
		attempt.Receipt().GrantVia = string(deviceVia(i.role))
		if err := checkDeviceClient(i.role, client); err != nil {
			return err
		}
		if len(attempt.Catalog.SignInProviders()) == 0 {
			return errNobodySignsIn
		}
		device, err := readDeviceRequest(attempt, client, form)
		if err != nil {
			return err
		}
		device.Role = i.role
		device.Address = admission.Address(ctx)
		answer, err = attempt.BeginDevice(ctx, device)
		return err
	}
	if err := i.RunAsClient(c, receipt.CodeIssue, begin); err != nil {
		return WriteError(c, i.Log, err)
	}
	return c.JSON(http.StatusOK, answer)
}

func deviceVia(role tenant.Role) policy.Via {
	if role == tenant.IdentityProvider {
		return policy.ViaDeviceSignIn
	}
	return policy.ViaDevice
}

// checkDeviceClient reads the catalog's entry, and nothing that a client says about itself. It takes nil for no client.
func checkDeviceClient(role tenant.Role, client *grant.Client) error {
	switch {
	case client == nil || client.Listing == nil || !client.Listing.May(catalog.GrantDeviceCode):
		return grant.Refuse(
			wire.UnauthorizedClient,
			"This client may not use the device grant. An owner must list it by its whole ID, with device_code "+
				"among its grants.",
		)
	case role == tenant.IdentityProvider && !client.May(catalog.GrantIDJAG):
		return errNotForIDP
	}
	return nil
}

func readDeviceRequest(attempt *grant.Attempt, client *grant.Client, form url.Values) (*grant.DeviceRequest, error) {
	request, err := readRequest(client, form)
	if err != nil {
		return nil, err
	}
	scope := strings.Join(request.Scopes, " ")
	named, proved := form.Get("dpop_jkt"), attempt.ProvedKey()
	switch asked := request.Resource + scope; {
	case len(asked) > maxDeviceRequest || !store.CanHold(asked):
		return nil, invalidRequest("The resource and the scope must be text of at most 4 KiB together.")
	case named != "" && !trust.IsThumbprint(named): // RFC 9449 §10
		return nil, errBadThumbprint
	case named != "" && proved != "" && named != proved: // RFC 9449 §10.1
		return nil, grant.Refuse(wire.InvalidDPoPProof, "The dpop_jkt is not that of the DPoP proof's key.")
	}
	return &grant.DeviceRequest{
		Client:   client.OwnID(),
		Resource: request.Resource,
		Scope:    scope,
		BoundKey: cmp.Or(named, proved),
	}, nil
}

// deviceRedeemer answers a device's polls (RFC 8628 §3.4). fosite has no handler for them.
type deviceRedeemer struct {
	handler
	role tenant.Role
}

func newDeviceRedeemer(role tenant.Role) deviceRedeemer {
	grantType := &GrantType{Name: wire.GrantDeviceCode, Action: receipt.TokenIssue, Needs: catalog.GrantDeviceCode}
	return deviceRedeemer{handler: handler{grantType}, role: role}
}

func (r deviceRedeemer) HandleTokenEndpointRequest(ctx context.Context, requester fosite.AccessRequester) error {
	s, form := sessionOf(requester), requester.GetRequestForm()
	if err := checkDeviceClient(r.role, s.client); err != nil {
		return err
	}
	request, err := readRequest(s.client, form)
	if err != nil {
		return err
	}
	if !form.Has("device_code") {
		return invalidRequest("The device_code parameter is missing.")
	}
	held, err := s.attempt.HoldDevice(ctx, r.role, form.Get("device_code"), s.client)
	if err != nil {
		return err
	}
	s.held = &heldStorage{held: held, requester: requester}
	held.Limit(request)
	held.Identify(request)
	return s.decide(request)
}

func (r deviceRedeemer) PopulateTokenEndpointResponse(
	ctx context.Context,
	requester fosite.AccessRequester,
	responder fosite.AccessResponder,
) error {
	if err := r.handler.PopulateTokenEndpointResponse(ctx, requester, responder); err != nil {
		return err
	}
	s := sessionOf(requester)
	refreshable := s.client.May(catalog.GrantRefreshToken)
	if refreshable {
		responder.SetExtra("refresh_token", s.held.held.Successor())
	}
	s.held.held.Rotate(refreshable)
	return nil
}
