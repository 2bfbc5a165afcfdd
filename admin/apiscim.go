package admin

import (
	"context"
	"net/http"
)

type unmatchedRequest struct {
	Paging
	Name   string `path:"name"`
	Search string `query:"q" maxLength:"200"`
	Cursor string `query:"cursor"`
}

func (a *api) addSCIMRoutes() {
	route(a, http.MethodGet, "/identity_providers/{name}/scim", func(ctx context.Context, c Caller, in *nameRequest) (*answer[*SCIMStatus], error) {
		status, err := a.service.SCIMStatus(ctx, c, in.Name)
		return &answer[*SCIMStatus]{status}, err
	})
	route(a, http.MethodGet, "/identity_providers/{name}/scim/unmatched", func(ctx context.Context, c Caller, in *unmatchedRequest) (*answer[Page[SCIMUser]], error) {
		page, err := a.service.UnmatchedUsers(ctx, c, in.Name, in.Search, in.Cursor, in.Limit)
		return &answer[Page[SCIMUser]]{page}, err
	})
}
