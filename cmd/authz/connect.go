package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/pkg/browser"

	"github.com/authz/authz/internal/client/account"
	"github.com/authz/authz/internal/client/connect"
)

type connectCommand struct {
	URL       string `arg:"" help:"The remote server, such as https://authz.example.com/mcp."`
	ClientID  string `default:"${connect_client}" placeholder:"ID" help:"${connect_client_id}"`
	Device    bool   `help:"Sign in with a code, in a browser on any other device."`
	NoKeyring bool   `help:"Keep a new sign-in in a private file, even if there is a keyring."`
	SignIn    bool   `env:"-" xor:"action" help:"Sign in now, from a terminal, and exit."`
	SignOut   bool   `env:"-" xor:"action" help:"End the sign-in, for every server of this one's issuer, and exit."`
	Helper    bool   `env:"-" xor:"action" hidden:""`
}

func (*connectCommand) Help() string {
	return "Give this command to an MCP client as a local server. One sign-in serves every server and client."
}

func (c *connectCommand) Run(ctx context.Context) error {
	person, err := c.account()
	if err != nil {
		return err
	}
	defer person.Close()
	say := func(sentence string) { fmt.Fprintln(os.Stderr, sentence) }
	switch {
	case c.Helper:
		return person.SignInForOthers(ctx)
	case c.SignIn:
		status, err := person.SignIn(ctx, say)
		if err != nil {
			return err
		}
		return printSignIn(status)
	case c.SignOut:
		err := person.SignOut(ctx)
		if errors.Is(err, account.ErrSignedOut) {
			return printf("Nobody was signed in.\n")
		} else if err != nil {
			return err
		}
		return printf("Signed out.\n")
	}
	// A client that goes away must not kill us between replacing a refresh token and storing it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	transport := &mcp.StdioTransport{MaxLineLength: connect.MaxMessageBytes}
	return connect.Serve(ctx, transport, connect.Config{Account: person, Version: version(), Log: say})
}

func (c *connectCommand) account() (*account.Account, error) {
	// Clients pass on few variables. With XDG_CONFIG_HOME, their copies and a terminal's would not share a folder.
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	browser.Stdout, browser.Stderr = nil, nil
	config := account.Config{
		Server:      c.URL,
		ClientID:    c.ClientID,
		Device:      c.Device,
		Dir:         filepath.Join(home, ".authz", "connect"),
		OpenBrowser: browser.OpenURL,
		Helper: func() *exec.Cmd {
			//nolint:gosec,noctx // It is this program, and is meant to outlive this process.
			return exec.Command(
				program,
				"connect",
				"--helper",
				"--client-id="+c.ClientID,
				"--device="+strconv.FormatBool(c.Device),
				"--no-keyring="+strconv.FormatBool(c.NoKeyring),
				c.URL,
			)
		},
	}
	if !c.NoKeyring {
		config.Keyring = account.SystemKeyring()
	}
	return account.New(config)
}

func printSignIn(status account.Status) error {
	who, place := "", "a private file in ~/.authz/connect"
	if status.Email != "" {
		who = " as " + status.Email
	}
	if status.InKeyring {
		place = "the system's keyring"
	}
	return printf("Signed in to %s%s. The sign-in is kept in %s.\n", status.Issuer, who, place)
}
