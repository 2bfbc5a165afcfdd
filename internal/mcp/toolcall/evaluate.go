package toolcall

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	// overrun is how long an answer that is under way may outlast its token.
	overrun = time.Hour
	// A call is due after its timeout, or else usualPatience, and the time that a report takes.
	usualPatience, reportTime = 10 * time.Minute, time.Minute
	// answerTime is a backend's for a handshake or a list. Clients wait a minute, and should hear why.
	answerTime      = 50 * time.Second
	maxRecordedName = 300
	// maxProofLife is the five minutes that a proof can work, and as much again for an enforcer's clock.
	maxProofLife = 10 * time.Minute
)

// question is one attempt at an evaluation.
type question struct {
	*Service
	*grant.Attempt
	*wire.Evaluation
	client *grant.Client
	terms  *wire.DecisionContext

	claims   *wire.Claims
	server   *catalog.Server
	decision *grant.Decision
	// callerKey is empty until derive needs it.
	callerKey string
}

func (q *question) evaluate(ctx context.Context) error {
	method, kind := q.Action.Name, q.Resource.Type
	q.Receipt().Call = &receipt.Call{Method: Recordable(method)}
	if kind != wire.OfServer {
		q.Receipt().Call.Name = Recordable(q.Resource.ID)
	}
	c := &call{question: q}
	var used *policy.Call
	if kind != wire.OfServer && kind.Takes(method) {
		used = &policy.Call{Kind: kind, Name: q.Resource.ID, Facts: liveFacts{ctx, c}}
	}
	err := q.confirm(ctx, used)
	refusal, refused := errors.AsType[*grant.RefusalError](err)
	switch {
	case errors.Is(err, errNeedsDefinition):
		q.terms.NeedsDefinition = true
		q.SkipReceipt()
		return nil
	case refused && refusal.Reason == wire.ApprovalRequired:
		refusal.URL = c.requestApproval()
		return err
	case err != nil:
		return err
	case wire.IsForWebhook(method):
		return deny("Events are not delivered by webhook here. Poll for them, or stream them.")
	case !q.enforcerKnows(wire.ExtensionOf(method)):
		return deny("The gateway or guard of server %s must be upgraded for this method.",
			q.server.Name,
		)
	case !kind.Takes(method):
		return deny("This method is not known, or is not about such a thing, so it is refused.")
	}
	q.terms.CredentialsVersion = q.decision.CredentialsVersion()
	q.terms.Server = q.server.Name
	q.terms.Backend = q.backend()
	switch method {
	case wire.KeepStream, wire.KeepListening:
		q.SkipReceipt()
		return nil
	case wire.Describe:
		if q.terms.Offer, err = q.offer(ctx); err != nil {
			return err
		}
	}
	if c.tool != nil {
		if err := c.permitTool(); err != nil {
			return err
		}
	}
	return q.permit()
}

// Recordable keeps a query, or anything long enough to be a secret, out of a receipt and a caller token.
func Recordable(name string) string {
	name, _, _ = strings.Cut(name, "?")
	if strings.Contains(name, "://") || len(name) > catalog.MaxToolName {
		name = wire.ConcealURI(name)
	}
	return strings.ToValidUTF8(name[:min(len(name), maxRecordedName)], "")
}

// confirm checks who asks, and has the shared step decide on the token as it is now, and on what it is used for.
func (q *question) confirm(ctx context.Context, used *policy.Call) (err error) {
	q.claims, err = q.VerifySigned(tenant.AuthorizationServer, wire.TypAccessToken, q.Subject.Properties.Token)
	if err != nil {
		return grant.Refuse(wire.InvalidToken, "The token %v.", err)
	}
	q.claims = q.ClaimsFor(q.client, q.claims)
	resource, _ := wire.CanonicalResource(q.claims.Audience)
	q.server = q.Catalog.ServerAt(resource)
	if isOwn := q.server.HasOwnClient(q.client.ID); !isOwn && catalog.IsServedClient(q.client.ID) {
		return grant.Refuse(wire.InvalidToken, "The token's server is no longer served here.")
	} else if !isOwn {
		const format = "Only a server's own client may ask about it, and %s is not the client of a server at %s."
		return grant.Refuse(wire.UnauthorizedClient, format, q.client.ID, grant.ShowURL(q.claims.Audience))
	}
	q.Receipt().Server = q.server.Name
	if err := q.spendProof(); err != nil {
		return err
	}
	if err := q.extendForStream(ctx); err != nil {
		return err
	}
	switch {
	case q.claims.Expiry <= q.Now.Unix():
		return grant.Refuse(wire.InvalidToken, "The token has expired.")
	case q.claims.Subject != q.Subject.ID:
		return grant.Refuse(wire.InvalidToken, "The subject's id is not the token's sub.")
	case q.claims.Inspects() && !wire.InspectorMay(q.Action.Name):
		return deny("The inspector's token can only list.")
	case q.claims.Inspects() && q.Resource.Type == wire.OfServer:
		q.decision, err = q.ConfirmInspector(q.claims, q.client)
		return err
	case q.claims.Inspects():
		return deny("The inspector sees a whole list.")
	}
	if err := q.findResourceFacts(ctx, used); err != nil {
		return err
	}
	request := &grant.Request{Purpose: grant.Call, Client: q.client, Resource: resource, Call: used}
	q.decision, err = q.Confirm(ctx, q.claims, request)
	return err
}

// extendForStream gives the claims the end that an answer which is under way has, in place of the token's own.
func (q *question) extendForStream(ctx context.Context) error {
	switch q.Action.Name {
	case wire.KeepStream:
		q.claims.Expiry += int64(overrun.Seconds())
	case wire.KeepListening:
		until, err := q.ListensUntil(ctx, q.claims)
		if err != nil {
			return err
		}
		q.claims.Expiry = max(until.Unix(), 0)
	}
	return nil
}

func (q *question) enforcerKnows(extension string) bool {
	return extension == "" || q.Context != nil && slices.Contains(q.Context.Extensions, extension)
}

// spendProof makes the request's DPoP proof work once over all enforcers, however the decision ends (RFC 9449 §11.1).
func (q *question) spendProof() error {
	proof := q.Subject.Properties.Proof
	if proof == nil {
		return nil
	}
	lasts := min(max(proof.Expiry-q.Now.Unix(), 0), int64(maxProofLife.Seconds()))
	expiry := q.Now.Add(time.Duration(lasts) * time.Second)
	return q.TakeProof(&dpop.Proof{Thumbprint: q.claims.BoundKey(), ID: proof.ID, Expiry: expiry})
}

// caller tells apart a person's clients and sub-agents, and stays when a token is renewed.
func (q *question) caller() []string {
	return append([]string{q.server.CanonicalURL(), q.claims.Subject, q.claims.IssuedTo()}, q.claims.Actor.Chain()...)
}

// derive makes a value that holds for this caller alone.
func (q *question) derive(purpose ...string) string {
	key := q.Tenant.Key()
	if q.callerKey == "" {
		q.callerKey = key.Derive(append([]string{"caller"}, q.caller()...)...)
	}
	return key.Derive(append(purpose, q.callerKey)...)
}

// permit sets the terms of a message that is allowed.
func (q *question) permit() (err error) {
	q.terms.BindingKey = q.derive("binding")
	q.terms.Roots = q.server.Roots
	q.terms.Reports = wire.IsCall(q.Action.Name)
	if q.terms.Reports {
		patience := usualPatience
		if q.terms.TimeoutMS > 0 {
			patience = time.Duration(q.terms.TimeoutMS) * time.Millisecond
		}
		q.Receipt().Call.Due = q.Receipt().Time.Add(patience + reportTime)
	}
	if q.terms.Backend != nil && !wire.MayLast(q.Action.Name) {
		q.terms.TimeoutMS = answerTime.Milliseconds()
	}
	if q.tellsCaller() {
		q.terms.CallerToken, err = q.decision.MintCaller(q.Action.Name, q.Receipt().Call.Name)
	}
	return err
}

// backend is nil unless authz itself is to forward the message.
func (q *question) backend() *wire.Backend {
	if !catalog.IsServedClient(q.client.ID) {
		return nil
	}
	b := q.server.Backend
	return &wire.Backend{
		URL:             b.URL,
		Upstream:        q.Catalog.RefTo(b.Upstream),
		Headers:         b.Headers,
		TellsAnyAddress: b.TellsAnyAddress(),
	}
}

// tellsCaller reports whether the backend may get a caller token.
func (q *question) tellsCaller() bool {
	if q.terms.Backend != nil {
		return q.server.Backend.MayTellCaller()
	}
	return q.Context != nil && q.Context.Forwards && q.isOurs(q.Context.Upstream)
}

// isOurs reports whether a backend that takes an upstream's credential is the company's own. One that takes a
// provider's is not.
func (q *question) isOurs(upstream string) bool {
	ref, _ := wire.ParseUpstreamRef(upstream)
	listed := q.Catalog.UpstreamMeant(ref, q.server.Name, nil)
	return upstream == "" || listed != nil && listed.Kind == catalog.UpstreamJWT
}
