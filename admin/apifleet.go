package admin

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"
)

type fleetRequest struct {
	Format string `path:"format" doc:"vscode or claude-code"`
}

func (a *api) addFleetRoutes() {
	route(a, http.MethodGet, "/fleet/{format}", func(ctx context.Context, c Caller, in *fleetRequest) (*fileAnswer, error) {
		file, err := a.service.Fleet(ctx, c, in.Format)
		return &fileAnswer{ContentType: echo.MIMEApplicationJSON, Body: file}, err
	})
}
