package oauth

import (
	"context"
	"net/url"

	"github.com/ory/fosite"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/wire"
)

// GrantType is one way to ask for a token.
type GrantType struct {
	// Name is its grant_type parameter.
	Name string
	// Takes, unless nil, tells it from others of the same Name. The first that takes a request gets it.
	Takes  func(form url.Values, hasCredentials bool) bool
	Action receipt.Action
	// Authenticate, unless nil, finds the client in what is presented, which is then its only credential.
	Authenticate func(ctx context.Context, attempt *grant.Attempt, form url.Values) (*grant.Client, error)
	// Needs is the grant that the client must have in the catalog.
	Needs catalog.Grant
	// Identify checks what the caller presents, and completes the request with who
	// it is for. The client, resource and scopes are filled in. It decides nothing.
	Identify func(ctx context.Context, attempt *grant.Attempt, form url.Values, request *grant.Request) error
	// Arrange, unless nil, may answer a decision with someone else's token. It returns nil to have ours minted.
	Arrange func(context.Context, *grant.Attempt, *grant.Request, *grant.Decision) (Delivery, error)
}

// Delivery gets a token from outside. It is called once the decision is committed.
type Delivery func(ctx context.Context) (wire.TokenResponse, error)

// handler runs a GrantType inside fosite.
type handler struct{ *GrantType }

var _ fosite.TokenEndpointHandler = handler{}

func (h handler) CanHandleTokenEndpointRequest(_ context.Context, requester fosite.AccessRequester) bool {
	return sessionOf(requester).grantType == h.GrantType
}

// CanSkipClientAuth is false, or wrong credentials would look like none. A public
// client is authenticated by naming itself.
func (handler) CanSkipClientAuth(context.Context, fosite.AccessRequester) bool { return false }

func (h handler) HandleTokenEndpointRequest(ctx context.Context, requester fosite.AccessRequester) error {
	return h.decide(ctx, sessionOf(requester), requester.GetRequestForm())
}

func (h handler) decide(ctx context.Context, s *session, form url.Values) error {
	request, err := h.newRequest(s.client, form)
	if err != nil {
		return err
	}
	if err := h.Identify(ctx, s.attempt, form, request); err != nil {
		return err
	}
	if err := s.decide(request); err != nil || h.Arrange == nil {
		return err
	}
	s.delivery, err = h.Arrange(ctx, s.attempt, request, s.decision)
	return err
}

func (h handler) newRequest(client *grant.Client, form url.Values) (*grant.Request, error) {
	switch {
	case client.May(h.Needs):
		return readRequest(client, form)
	case client.IsWorkload():
		return nil, grant.Refuse(
			wire.UnauthorizedClient,
			"A workload may use only client_credentials and token exchange. To send its JWT as an assertion, send no "+
				"client.",
		)
	case client.IsApp():
		return nil, grant.Refuse(
			wire.UnauthorizedClient,
			"This app may use only authorization_code and refresh_token, and only if its approval and its own "+
				"grant_types name them.",
		)
	case client.Listing == nil:
		return nil, grant.Refuse(
			wire.UnauthorizedClient,
			"This client is not listed. It may use only authorization_code and refresh_token, and only if its own "+
				"grant_types name them.",
		)
	default:
		return nil, grant.Refuse(
			wire.UnauthorizedClient,
			"Client %s may not use this grant type. Add %s to its grants.",
			client.ID,
			h.Needs,
		)
	}
}

func (h handler) PopulateTokenEndpointResponse(
	ctx context.Context,
	requester fosite.AccessRequester,
	responder fosite.AccessResponder,
) error {
	// fosite runs this phase of every handler, for every request.
	if !h.CanHandleTokenEndpointRequest(ctx, requester) {
		return fosite.ErrUnknownRequest
	}
	answer, err := sessionOf(requester).decision.Mint()
	respond(responder, answer)
	return err
}

func respond(responder fosite.AccessResponder, answer wire.TokenResponse) {
	responder.SetAccessToken(answer.AccessToken)
	responder.SetTokenType(answer.TokenType)
	responder.SetExtra("expires_in", answer.ExpiresIn)
	setIfGiven := func(name, value string) {
		if value != "" {
			responder.SetExtra(name, value)
		}
	}
	setIfGiven("scope", answer.Scope)
	setIfGiven("resource", answer.Resource)
	setIfGiven("issued_token_type", answer.IssuedTokenType)
	setIfGiven("id_token", answer.IDToken)
	setIfGiven("upstream", answer.Upstream)
}

// session carries an attempt and its decision through fosite. Scope and audience
// come from the decision alone, since fosite matches them by prefix and without case.
type session struct {
	fosite.DefaultSession
	grantType *GrantType
	attempt   *grant.Attempt
	client    *grant.Client
	decision  *grant.Decision
	delivery  Delivery
	// held is set while a code or a refresh token is redeemed.
	held *heldStorage
}

// Clone copies nothing: one attempt owns the session, and fosite's own would copy the whole catalog.
func (s *session) Clone() fosite.Session { return s }

func (s *session) decide(request *grant.Request) (err error) {
	if s.client.Keep != nil {
		s.attempt.WriteIfGranted(s.client.Keep)
	}
	s.decision, err = s.attempt.Decide(request)
	return err
}

func sessionOf(requester fosite.Requester) *session {
	s, _ := requester.GetSession().(*session)
	return s
}
