package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/authz/authz/internal/client"
)

const credentialHelp = `Authenticate in one way: --token-file, --github-actions, or --client-id with its secret in
AUTHZ_CLIENT_SECRET. With none, a GitHub Actions job that has "permissions: id-token: write" uses its own JWT.`

// credentialFlags are those of every command that calls a running server.
type credentialFlags struct {
	Issuer string `required:"" placeholder:"URL" help:"The server's issuer; https unless on loopback."`
	callerFlags
}

// callerFlags say who is calling.
type callerFlags struct {
	TokenFile     string `placeholder:"FILE" help:"${token_file}"`
	GitHubActions bool   `name:"github-actions" help:"Ask GitHub Actions for this job's JWT."`
	ClientID      string `placeholder:"ID" help:"A client, whose secret is in AUTHZ_CLIENT_SECRET."`
	DPoPKey       string `name:"dpop-key" placeholder:"FILE" help:"${dpop_key}"`
}

// Help is that of a command that has none of its own.
func (credentialFlags) Help() string { return credentialHelp }

// callAdmin authenticates, and makes one request to the admin API.
func (f credentialFlags) callAdmin(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	caller, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	return caller.Admin(ctx, method, path, body)
}

func (f credentialFlags) connect(ctx context.Context) (*client.Client, error) {
	credential, err := f.credential()
	if err != nil {
		return nil, err
	}
	return f.connectAs(ctx, credential)
}

func (f credentialFlags) connectAs(ctx context.Context, credential client.Credential) (_ *client.Client, err error) {
	config := client.Config{Issuer: f.Issuer, Credential: credential}
	if f.DPoPKey != "" {
		if config.Key, err = client.ReadOrCreateKey(f.DPoPKey); err != nil {
			return nil, err
		}
	}
	return client.Discover(ctx, config)
}

// credential takes a secret from the environment alone: other users can read flags.
func (f callerFlags) credential() (credential client.Credential, err error) {
	secret := os.Getenv("AUTHZ_CLIENT_SECRET")
	switch ways := f.waysGiven(); {
	case len(ways) > 1:
		err = fmt.Errorf("%s cannot be used together: authenticate in one way. A flag's AUTHZ_ variable counts too",
			strings.Join(ways, " and "))
	case f.TokenFile == stdinPath:
		credential.Workload = client.FromStdin()
	case f.TokenFile != "":
		credential.Workload = client.FromFile(f.TokenFile)
	case f.ClientID != "" && secret == "":
		err = errors.New("--client-id needs the client's secret in AUTHZ_CLIENT_SECRET")
	case f.ClientID != "":
		credential.ClientID, credential.ClientSecret = f.ClientID, secret
	case !f.GitHubActions && secret != "": // Falling back on the job's JWT would act as someone else.
		err = errors.New("AUTHZ_CLIENT_SECRET is set, so name its client with --client-id")
	case f.GitHubActions || client.GitHubOffersJWTs():
		credential.Workload, err = client.FromGitHubActions()
	default:
		err = errors.New("say who is calling: give --token-file, or --client-id with AUTHZ_CLIENT_SECRET. " +
			"In GitHub Actions, give the job `permissions: id-token: write`")
	}
	return credential, err
}

func (f callerFlags) waysGiven() (flags []string) {
	if f.TokenFile != "" {
		flags = append(flags, "--token-file")
	}
	if f.GitHubActions {
		flags = append(flags, "--github-actions")
	}
	if f.ClientID != "" {
		flags = append(flags, "--client-id")
	}
	return flags
}
