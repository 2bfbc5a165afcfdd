package toolcall

import (
	"context"
	"net/http"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// A OneQuestion is about a message at the one address that no server's enforcer decides yet.
type OneQuestion struct {
	Token       string
	Proof       *wire.Proof
	Method      string
	Traceparent string
}

// A OneAnswer says whether a token for the one address holds, and what it reaches.
type OneAnswer struct {
	wire.Verdict
	Catalog *catalog.Snapshot
	Choices directory.Choices
	// Version changes with the catalog, the suspensions and the person.
	Version string
	// Token is set by Onward.
	Token string

	asked policy.Question
}

// Reach is what a caller may use of one server.
type Reach struct {
	Server  *catalog.Server
	catalog *catalog.Snapshot
	asked   policy.Question
	scopes  []string
}

// Reach asks the policy about each server, and lists by name those of which the caller gets a scope.
func (a *OneAnswer) Reach() (all []Reach) {
	for _, server := range catalog.All[*catalog.Server](a.Catalog) {
		asked := a.asked.At(server, a.Choices.TurnsOff(server.Name))
		if d := policy.Decide(a.Catalog, asked); d.Allowed() {
			all = append(all, Reach{Server: server, catalog: a.Catalog, asked: asked, scopes: d.Scopes})
		}
	}
	return all
}

// MayUse reports whether a list would show something to the caller.
func (r *Reach) MayUse(kind wire.ResourceType, id string) bool {
	return whyUnusable(r.catalog, r.asked, &policy.Call{Kind: kind, Name: id}, r.scopes) == ""
}

// AtOneAddress decides on the token itself, and spends its proof. A handshake and a list get a receipt,
// as a refusal does. Any other message gets its own from a server's enforcer.
func (s *Service) AtOneAddress(ctx context.Context, t *tenant.Tenant, asked OneQuestion) (*OneAnswer, error) {
	action, isRecorded := receipt.MessageDecide, asked.Method == wire.Initialize || asked.Method == wire.Discover
	if wire.ListedBy(asked.Method) != "" {
		action, isRecorded = receipt.CallList, true
	}
	return s.askAtOne(ctx, t, action, asked, func(ctx context.Context, q *question, answer *OneAnswer) (err error) {
		request := &grant.Request{Purpose: grant.Call, Client: q.client, Resource: t.OneAddress()}
		if q.decision, err = q.Confirm(ctx, q.claims, request); err != nil {
			return err
		}
		if !isRecorded {
			q.SkipReceipt()
		}
		answer.asked = q.decision.Question()
		return nil
	})
}

// An Onward is a server behind guard or a gateway, which is sent a token of its own.
type Onward struct {
	Server *catalog.Server
	// Thumbprint is of the key to which the token is bound, if the caller's is bound to one.
	Thumbprint string
	// Held returns an earlier token with just those scopes, or "". Issued is told of a new one's.
	Held   func(scopes []string) string
	Issued func(scopes []string, token string)
}

// Onward decides on that token. Only a new one gets a receipt.
func (s *Service) Onward(ctx context.Context, t *tenant.Tenant, asked OneQuestion, to Onward) (*OneAnswer, error) {
	var issued []string
	try := func(ctx context.Context, q *question, answer *OneAnswer) (err error) {
		issued = nil
		server := q.Catalog.Server(to.Server.Name)
		if server == nil || server.URL != to.Server.URL {
			return deny("Server %s has just been changed. Try again.", to.Server.Name)
		}
		if q.decision, err = q.DecideOnward(ctx, q.client, q.claims, server, to.Thumbprint); err != nil {
			return err
		}
		if answer.Token = to.Held(q.decision.Scopes()); answer.Token != "" {
			q.SkipReceipt()
			return nil
		}
		q.Receipt().Call = nil
		minted, err := q.decision.Mint()
		answer.Token, issued = minted.AccessToken, q.decision.Scopes()
		return err
	}
	answer, err := s.askAtOne(ctx, t, receipt.TokenExchange, asked, try)
	if err == nil && answer.Decision && issued != nil {
		to.Issued(issued, answer.Token)
	}
	return answer, err
}

func (s *Service) askAtOne(
	ctx context.Context, t *tenant.Tenant, action receipt.Action, asked OneQuestion,
	try func(context.Context, *question, *OneAnswer) error,
) (*OneAnswer, error) {
	ctx = receipt.WithTrace(ctx, http.Header{"Traceparent": {asked.Traceparent}})
	var answer *OneAnswer
	id, err := s.step.Run(ctx, t, action, func(ctx context.Context, a *grant.Attempt) error {
		answer = &OneAnswer{Catalog: a.Catalog}
		q, err := s.questionAtOne(ctx, a, asked)
		if err != nil {
			return err
		}
		if err := try(ctx, q, answer); err != nil {
			return err
		}
		answer.Choices, answer.Version = a.Choices(), q.decision.CredentialsVersion()
		return nil
	})
	verdict, err := verdictFor(wire.DecisionContext{Receipt: id}, err)
	if err != nil {
		return nil, err
	} else if !verdict.Decision {
		return &OneAnswer{Verdict: verdict}, nil
	}
	answer.Verdict = verdict
	return answer, nil
}

func (s *Service) questionAtOne(ctx context.Context, a *grant.Attempt, asked OneQuestion) (_ *question, err error) {
	e := &wire.Evaluation{Subject: new(wire.Subject), Action: &wire.Action{Name: asked.Method}}
	e.Subject.Properties.Proof = asked.Proof
	q := &question{Service: s, Attempt: a, Evaluation: e}
	if q.client, err = a.OwnClient(catalog.ServedClient("")); err != nil {
		return nil, err
	}
	a.Receipt().Server = grant.OneAddress
	a.Receipt().Call = &receipt.Call{Method: Recordable(asked.Method)}
	q.claims, err = a.VerifySigned(tenant.AuthorizationServer, wire.TypAccessToken, asked.Token)
	if err != nil || !a.Tenant.IsOneAddress(q.claims.Audience) {
		return nil, grant.Refuse(wire.InvalidToken, "The token is not one for the one address.")
	}
	if err := q.spendProof(); err != nil {
		return nil, err
	}
	return q, q.extendForStream(ctx)
}
