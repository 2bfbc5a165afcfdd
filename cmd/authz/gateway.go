package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"reflect"
	"syscall"
	"time"

	"github.com/authz/authz/internal/mcp/gateway"
)

type gatewayCommand struct {
	Listen string `default:"127.0.0.1:8081" placeholder:"ADDRESS" help:"Where to listen (default: ${default})."`
	Issuer string `placeholder:"URL" help:"The issuer of authz; https unless on loopback."`
	Routes string `placeholder:"FILE" help:"A YAML file of many servers, which is read again when it changes."`
	serviceFlags
	One routeFlags `embed:"" group:"For one server:"`
}

type routeFlags struct {
	Resource         string   `placeholder:"URL" help:"The server's registered url. The gateway answers at its path."`
	Backend          string   `placeholder:"URL" help:"The MCP endpoint behind the gateway."`
	ClientID         string   `placeholder:"ID" help:"The server's own client, whose secret is in AUTHZ_CLIENT_SECRET."`
	TokenFile        string   `placeholder:"FILE" help:"${gateway_token_file}"`
	Upstream         string   `placeholder:"URL[#NAME]" help:"Send the backend this upstream's credential."`
	ThirdParty       bool     `help:"Another company runs the backend, so send it no Authz-Caller."`
	AllowHTTPBackend bool     `name:"allow-http-backend" help:"${http_backend}"`
	RequireDPoP      bool     `name:"require-dpop" help:"Refuse tokens that are not bound to a key."`
	AllowOrigin      []string `placeholder:"ORIGIN" help:"${gateway_origin}"`
	Scope            []string `placeholder:"SCOPE" help:"${gateway_scope}"`
}

func (c *gatewayCommand) Run(ctx context.Context) error {
	routes, err := c.routes()
	if err != nil {
		return err
	}
	service, err := c.open(ctx, "authz-gateway", c.Listen)
	if err != nil {
		return err
	}
	defer service.close(ctx)
	server, err := gateway.New(routes, service.log)
	if err != nil {
		return err
	}
	go paceCollections(ctx, func() int64 { return 0 }) // Its live heap is so small that the usual floor does.
	server.Monitor = service.monitor
	server.Stopping = ctx.Done()
	if c.Routes != "" {
		hangUps := make(chan os.Signal, 1)
		signal.Notify(hangUps, syscall.SIGHUP)
		defer signal.Stop(hangUps)
		// It goes on during the drain, when the last outcomes may need a new secret.
		following, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		go server.Follow(following, c.file(), time.Tick(gateway.PollInterval), hangUps)
	}
	service.log.InfoContext(ctx, "serving", "listen", service.listener.Addr().String(), "servers", len(routes))
	return service.run(ctx, server.Serve)
}

func (c *gatewayCommand) file() gateway.File {
	return gateway.File{Path: c.Routes, Issuer: c.Issuer, Getenv: os.Getenv}
}

func (c *gatewayCommand) routes() ([]gateway.Route, error) {
	one, secret := c.One, os.Getenv("AUTHZ_CLIENT_SECRET")
	if len(one.Scope) == 0 {
		one.Scope = nil
	}
	if len(one.AllowOrigin) == 0 {
		one.AllowOrigin = nil
	}
	switch {
	case c.Routes != "" && !reflect.ValueOf(one).IsZero(): // To ignore --require-dpop would let in more than was meant.
		return nil, errors.New("with --routes, each server's settings go in the file, " +
			"and only --issuer serves them all. A flag's AUTHZ_ variable counts too")
	case c.Routes != "":
		return c.file().Read()
	case c.Issuer == "" || one.Resource == "" || one.Backend == "":
		return nil, errors.New("give --issuer, --resource and --backend, or --routes")
	case (one.ClientID == "") == (one.TokenFile == "") || (one.ClientID == "") != (secret == ""):
		return nil, errors.New("authenticate in one way: --client-id with its secret in AUTHZ_CLIENT_SECRET, " +
			"or --token-file")
	}
	return []gateway.Route{{
		Issuer:           c.Issuer,
		Resource:         one.Resource,
		Scopes:           one.Scope,
		RequireDPoP:      one.RequireDPoP,
		AllowOrigins:     one.AllowOrigin,
		ClientID:         one.ClientID,
		ClientSecret:     secret,
		TokenFile:        one.TokenFile,
		Backend:          one.Backend,
		AllowHTTPBackend: one.AllowHTTPBackend,
		Upstream:         one.Upstream,
		ThirdParty:       one.ThirdParty,
	}}, nil
}
