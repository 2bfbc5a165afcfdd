package api

import (
	"context"
	"fmt"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/metadata/clients"
)

func (a *api) addReviewRoutes() {
	get(
		a,
		"/client_reviews",
		func(ctx context.Context, c admin.Caller, in *ListQuery) (admin.Page[clients.Review], error) {
			reviews, err := a.service.Reviews(ctx, c)
			cursor := func(r clients.Review) string { return fmt.Sprintf("%015d-%s", r.Since.UnixMilli(), r.ID) }
			return pageAfter(reviews, in, cursor), err
		},
	)
	route(a, "POST /client_reviews/{name}/approve", withVerdict(a, a.service.ApproveClient))
	route(a, "POST /client_reviews/{name}/dismiss", withVerdict(a, a.service.DismissClient))
}

func withVerdict[Verdict admin.ClientApproval | admin.Verdict](
	a *api,
	decide func(context.Context, admin.Caller, string, Verdict) (*admin.Result, error),
) func(context.Context, admin.Caller, *bodyRequest) (*receiptAnswer, error) {
	return func(ctx context.Context, c admin.Caller, in *bodyRequest) (*receiptAnswer, error) {
		verdict, err := readBody[Verdict](ctx, a.service, c, in.RawBody)
		if err != nil {
			return nil, err
		}
		return answerReceipt(decide(ctx, c, in.Name, *verdict))
	}
}
