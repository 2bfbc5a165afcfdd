package upstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/signin"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/upstream/tokenstore"
	"github.com/authz/authz/internal/wire"
)

// PendingLifetime is how long a person may take at the provider.
const PendingLifetime = 15 * time.Minute

var errNotBegunHere = grant.Refuse(
	wire.InvalidRequest,
	"This connection was not begun by you in this browser, has been used, or took more than 15 minutes. Open the "+
		"link from your agent again.",
)

var errRegisteredTooNarrowly = grant.Refuse(
	wire.AccessDenied,
	"The provider refused a scope that was added after authz registered there. Open the link again, and authz will "+
		"register anew.",
)

// pending is a connection under way. The browser keeps it, sealed for its person and its state.
type pending struct {
	Wish
	Recipient string `json:"r"`
	// Verifier is empty without PKCE.
	Verifier string `json:"v"`
	Expiry   int64  `json:"e"`
}

func pendingBinding(t *tenant.Tenant, session *signin.Session, upstream, state string) []string {
	return []string{"connect", t.URL, session.Person.ID, upstream, state}
}

// Begun is a connection under way. The browser keeps Secret, by State, and goes to URL.
type Begun struct{ URL, State, Secret string }

// Begin starts a connection that ReadLink has returned. The error may be a *grant.RefusalError.
func (s *Service) Begin(
	ctx context.Context,
	t *tenant.Tenant,
	current *catalog.Snapshot,
	session *signin.Session,
	w Wish,
) (Begun, error) {
	u := current.Upstream(w.Upstream)
	c, err := s.clientToConnect(ctx, t, u)
	if err != nil {
		return Begun{}, s.refusalToConnect(ctx, t, u, err)
	}
	p := pending{
		Wish:      w,
		Recipient: c.recipient(),
		Verifier:  newVerifier(u),
		Expiry:    s.parts.Now().Add(PendingLifetime).Unix(),
	}
	plain, err := json.Marshal(p)
	if err != nil {
		return Begun{}, err
	}
	begun := Begun{State: rand.Text()}
	begun.Secret = base64.RawURLEncoding.EncodeToString(
		t.Key().Seal(plain, pendingBinding(t, session, u.Name, begun.State)...),
	)
	begun.URL, err = c.authorizationURL(t, p, begun.State)
	return begun, err
}

// newVerifier is empty for an upstream that does without PKCE.
func newVerifier(u *catalog.Upstream) string {
	if !u.UsesPKCE() {
		return ""
	}
	return oauth2.GenerateVerifier()
}

func (c *client) authorizationURL(t *tenant.Tenant, p pending, state string) (string, error) {
	target, err := url.Parse(c.Authorization)
	if err != nil {
		return "", err
	}
	query := target.Query()
	maps.Copy(query, c.preset.parameters)
	for name, value := range c.upstream.AuthorizationParameters {
		query.Set(name, value)
	}
	maps.Copy(query, url.Values{
		"response_type": {"code"}, "client_id": {c.ID}, "redirect_uri": {CallbackURL(t, p.Upstream)}, "state": {state},
	})
	if p.Verifier != "" {
		query.Set("code_challenge", oauth2.S256ChallengeFromVerifier(p.Verifier))
		query.Set("code_challenge_method", "S256")
	}
	scopes := c.scopeParameter(p.Scopes)
	if c.upstream.Provider == catalog.SlackAccounts { // Its scope parameter is the bot's.
		query.Set("user_scope", strings.Join(scopes, ","))
	} else if len(scopes) > 0 {
		query.Set("scope", strings.Join(scopes, " "))
	}
	if c.Resource != "" {
		query.Set("resource", c.Resource)
	}
	target.RawQuery = query.Encode()
	return target.String(), nil
}

// Callback is a browser's return from a provider. Secret is what the browser keeps for the query's state.
type Callback struct {
	Upstream string
	Query    url.Values
	Secret   string
}

// Finish redeems the provider's code and stores the connection. The error may be a *grant.RefusalError. The wish is
// zero unless this browser began it.
func (s *Service) Finish(
	ctx context.Context,
	t *tenant.Tenant,
	session *signin.Session,
	callback Callback,
) (_ Wish, receiptID string, err error) {
	// A person who closes the tab has connected all the same.
	ctx = context.WithoutCancel(ctx)
	var p pending
	var c *client
	// decide runs before the provider is asked, and again with its answer.
	decide := func(ctx context.Context, op *grant.Operation) (err error) {
		p, c, err = s.checkCallback(ctx, op, session, callback)
		return err
	}
	receiptID, err = s.parts.Step.Record(
		ctx,
		t,
		receipt.ConnectionCreate,
		func(ctx context.Context, op *grant.Operation) error {
			if err := decide(ctx, op); err != nil {
				return err
			}
			if !op.Spend(
				grant.SingleUse{Kind: "connect state", ID: callback.Query.Get("state"), Expiry: time.Unix(p.Expiry, 0)},
			) {
				return errNotBegunHere
			}
			op.SkipReceipt()
			return nil
		},
	)
	if errors.Is(err, errRegisteredTooNarrowly) {
		s.dropRegistration(ctx, t, c)
	}
	if err != nil {
		return p.Wish, receiptID, err
	}

	asked := s.parts.Now()
	tokens, failure := c.token(ctx, codeForm(t, c.upstream, callback.Query.Get("code"), p.Verifier), p.Scopes)
	if provider, ok := errors.AsType[*providerError](failure); ok {
		s.dropIfForgotten(ctx, t, c, provider)
	}
	if failure != nil {
		failure = s.refusalToConnect(ctx, t, c.upstream, failure)
	}
	issuer := c
	receiptID, err = s.parts.Step.Record(
		ctx,
		t,
		receipt.ConnectionCreate,
		func(ctx context.Context, op *grant.Operation) error {
			if err := cmp.Or(failure, decide(ctx, op)); err != nil {
				return err
			}
			if len(policy.Among(p.Scopes, tokens.Granted)) == 0 {
				return grant.Refuse(
					wire.AccessDenied,
					"The provider granted none of the scopes that were asked for. Open the link again, and leave "+
						"them ticked.",
				)
			}
			op.Receipt().Scopes = tokens.Granted
			op.ChangeConnections(func(tx *gorm.DB) error {
				return tokenstore.Connect(tx, c.slot(t, session.Person.ID, p.Scopes), tokens, asked)
			})
			op.Accept()
			return nil
		},
	)
	if err != nil && failure == nil {
		s.revokeUnkept(ctx, t, issuer, session.Person.ID, tokens)
	}
	if err == nil && p.Lends {
		if refused, err := s.Lend(ctx, t, session, p.Server); err != nil {
			return p.Wish, refused, err
		}
	}
	return p.Wish, receiptID, err
}

// revokeUnkept ends tokens that were issued for a connection that was then refused. It leaves them if the
// person has a connection that works there, since some providers revoke all of a person's tokens together.
func (s *Service) revokeUnkept(
	ctx context.Context,
	t *tenant.Tenant,
	c *client,
	person string,
	tokens tokenstore.Tokens,
) {
	ctx, cancel := context.WithTimeout(ctx, tokenstore.ProviderTime)
	defer cancel()
	entries, err := s.parts.Tokens.ConnectionsOf(ctx, t.Name, person, c.upstream.Name)
	if err != nil || slices.ContainsFunc(entries, func(e tokenstore.Entry) bool { return e.Serves(c.recipient()) }) {
		return
	}
	if err := c.revoke(ctx, tokens); err != nil && !errors.Is(err, errNoRevocation) {
		s.noteFailure(ctx, t, c.upstream.Name, fmt.Errorf("a refused connection could not be revoked: %w", err))
	}
}

func (s *Service) checkCallback(
	ctx context.Context,
	op *grant.Operation,
	session *signin.Session,
	callback Callback,
) (p pending, c *client, err error) {
	person, err := op.LoadSubject(ctx, session.Person.ID)
	if err != nil {
		return p, nil, err
	}
	// The person may have been deactivated, and their vault emptied, while the provider was asked.
	if err := op.CheckSuspended(wire.AccessDenied); err != nil {
		return p, nil, err
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(callback.Secret)
	plain, err := op.Tenant.Key().Open(
		sealed,
		pendingBinding(op.Tenant, session, callback.Upstream, callback.Query.Get("state"))...)
	if err != nil || json.Unmarshal(plain, &p) != nil || p.Expiry <= op.Now.Unix() {
		return p, nil, errNotBegunHere
	}
	receipt := op.Receipt()
	receipt.Upstream = p.Upstream
	receipt.Server = p.Server
	receipt.Client = p.Client
	receipt.Requested = p.Scopes
	u, err := p.check(op.Catalog, person, op.Now)
	if err != nil {
		return p, nil, err
	}
	if c, err = s.accountClient(s.parts.DB.Read(ctx), op.Tenant, u); err != nil {
		return p, nil, err
	} else if c == nil || c.recipient() != p.Recipient {
		return p, nil, grant.Refuse(
			wire.AccessDenied,
			"Upstream %s was changed meanwhile. Open the link from your agent again.",
			u.Name,
		)
	}
	return p, c, c.checkResponse(callback.Query, p.Scopes)
}

func (c *client) checkResponse(query url.Values, asked []string) error {
	switch code := query.Get("error"); {
	// RFC 9207 §2.4
	case c.Issuer != "" && (query.Has("iss") || c.SendsIssuer) &&
		(len(query["iss"]) != 1 || query.Get("iss") != c.Issuer):
		return grant.Refuse(
			wire.AccessDenied,
			"The answer's iss is missing, or is not the issuer of upstream %s.",
			c.upstream.Name,
		)
	// Anyone can write this error, so it counts only where an owner has added a scope since we registered.
	case code == string(wire.InvalidScope) && c.Scope != "" && !c.isRegisteredFor(asked):
		return errRegisteredTooNarrowly
	case errorCodePattern.MatchString(code):
		return grant.Refuse(wire.AccessDenied, "The provider did not connect your account: it answered %s.", code)
	case query.Has("error") || len(query["code"]) != 1:
		return grant.Refuse(wire.AccessDenied, "The provider did not connect your account.")
	}
	return nil
}

func (s *Service) refusalToConnect(ctx context.Context, t *tenant.Tenant, u *catalog.Upstream, err error) error {
	failure, ok := errors.AsType[*providerError](err)
	if !ok {
		return err
	}
	s.noteFailure(ctx, t, u.Name, failure)
	code := wire.TemporarilyUnavailable
	if failure.code != "" {
		code = wire.AccessDenied
	}
	return grant.Refuse(code, "Your account at %s could not be connected: %v.", u.Name, failure)
}
