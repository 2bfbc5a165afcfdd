package api

import (
	"context"

	"github.com/authz/authz/admin"
)

type fleetRequest struct {
	Format string `path:"format" doc:"A client's format, such as claude-code, vscode or codex"`
}

func (a *api) addFleetRoutes() {
	route(a, "GET /fleet/{format}", func(ctx context.Context, c admin.Caller, in *fleetRequest) (*fileAnswer, error) {
		format, file, err := a.service.FleetFile(ctx, c, in.Format)
		return &fileAnswer{ContentType: format.MediaType(), Body: file}, err
	})
}
