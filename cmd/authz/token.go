package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/tenant"
)

type tokenCommand struct {
	credentialFlags
	Resource   string   `placeholder:"URL" help:"${token_resource}"`
	Admin      bool     `help:"Get a token for the admin API, in place of --resource."`
	Scope      []string `sep:"none" placeholder:"SCOPE" help:"${scopes}"`
	Delegation string   `placeholder:"HANDLE" help:"Take this delegation, as the workload that it was made for."`
	Device     bool     `help:"Sign a person in to --client-id, with a code that they confirm in any browser."`
	JSON       bool     `help:"Print the whole answer, and not only the token."`
}

func (*tokenCommand) Help() string {
	return credentialHelp + `

With --device the token is a person's. The client needs device_code among its grants, and a secret only if it has one.`
}

func (c *tokenCommand) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	request := client.Request{
		Resource:   c.Resource,
		Scopes:     strings.Fields(strings.Join(c.Scope, " ")),
		Delegation: c.Delegation,
	}
	get := c.forCaller
	if c.Device {
		get = c.forPerson
	}
	token, err := get(ctx, request)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSONLine(token.Raw)
	}
	return printf("%s\n", token.AccessToken)
}

func (c *tokenCommand) check() error {
	switch {
	case c.Admin && c.Resource != "":
		return errors.New("--admin and --resource cannot be used together: a token is for one resource. " +
			"A flag's AUTHZ_ variable counts too")
	case c.Admin && c.Delegation != "":
		return errors.New("--admin and --delegation cannot be used together: " +
			"the admin API takes only callers that act for themselves")
	case c.Admin && c.Device:
		return errors.New("--admin and --device cannot be used together: " +
			"the admin API takes only callers that act for themselves")
	case c.Device && (c.TokenFile != "" || c.GitHubActions || c.Delegation != ""):
		return errors.New("--device signs a person in, so leave out --token-file, --github-actions and --delegation. " +
			"A flag's AUTHZ_ variable counts too")
	case c.Device && c.ClientID == "":
		return errors.New("--device needs --client-id: a client that has device_code among its grants")
	}
	return nil
}

func (c *tokenCommand) forCaller(ctx context.Context, request client.Request) (*client.Token, error) {
	caller, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	if c.Admin {
		request.Resource = caller.Issuer() + tenant.AdminPath
	}
	return caller.Token(ctx, request)
}

// forPerson speaks on standard error, so that standard output has the token alone.
func (c *tokenCommand) forPerson(ctx context.Context, request client.Request) (*client.Token, error) {
	credential := client.Credential{ClientID: c.ClientID, ClientSecret: os.Getenv("AUTHZ_CLIENT_SECRET")}
	caller, err := c.connectAs(ctx, credential)
	if err != nil {
		return nil, err
	}
	return caller.DeviceToken(ctx, request, func(page, code string) error {
		_, err := fmt.Fprintf(os.Stderr, "To sign in, open %s in any browser, and enter the code %s\n", page, code)
		return err
	})
}
