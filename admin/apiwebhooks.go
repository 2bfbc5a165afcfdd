package admin

import (
	"context"
	"net/http"

	"github.com/authz/authz/internal/catalog"
)

func (a *api) addWebhookRoutes() {
	route(a, http.MethodGet, "/webhooks/{name}/status", func(ctx context.Context, c Caller, in *nameRequest) (*answer[WebhookStatus], error) {
		statuses, err := a.service.WebhookStatuses(ctx, c)
		status, exists := statuses[in.Name]
		if err == nil && !exists {
			err = notFound(catalog.Webhooks)
		}
		return &answer[WebhookStatus]{status}, err
	})
	route(a, http.MethodPost, "/webhooks/{name}/test", func(ctx context.Context, c Caller, in *nameRequest) (*recorded[WebhookTrial], error) {
		trial, receipt, err := a.service.TestWebhook(ctx, c, in.Name)
		return &recorded[WebhookTrial]{Receipt: receipt, Body: trial}, err
	})
}
