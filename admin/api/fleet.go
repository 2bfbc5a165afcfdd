package api

import (
	"context"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/mcp/fleet"
)

type fleetRequest struct {
	Format  string        `path:"format" doc:"A client's format, such as claude-code, vscode or codex"`
	Address fleet.Address `query:"address" enum:"each,one,mixed" default:"each"`
}

func (a *api) addFleetRoutes() {
	route(a, "GET /fleet/{format}", func(ctx context.Context, c admin.Caller, in *fleetRequest) (*fileAnswer, error) {
		format, file, err := a.service.FleetFile(ctx, c, in.Format, in.Address)
		return &fileAnswer{ContentType: format.MediaType(), Body: file}, err
	})
}
