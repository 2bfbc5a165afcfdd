package interop

import (
	"context"
	_ "embed"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/demo/sample"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testdb"
)

//go:embed testdata/connect.yaml
var connectManifest string

const (
	sessionVersion   = "2025-11-25"
	statelessVersion = "2026-07-28"
	noteURI          = "note://today"
)

// A laptop is Alice's machine, with `authz connect` on it. Its browser only notes what it is asked to open, and
// it has no keyring. Every server that she may use needs DPoP.
type laptop struct {
	*rig.GuardedWorld
	t     *testing.T
	env   rig.Env
	vault string
	// backends are by the version that each speaks.
	backends map[string]*boundBackend
}

type boundBackend struct {
	*mcp.Server
	// cancelled gets a value whenever the tool wait is given up.
	cancelled chan struct{}
}

func startLaptop(t *testing.T) *laptop {
	t.Helper()
	provider, vault := rig.ReserveSite(t), rig.ReserveSite(t)
	l := &laptop{t: t, vault: vault.MCPURL(), backends: map[string]*boundBackend{}}
	variables := rig.Env{
		"SESSIONS_URL":   l.startBackend(sessionVersion),
		"STATELESS_URL":  l.startBackend(statelessVersion),
		"VAULT_URL":      l.vault,
		"SERVERS_SECRET": sample.NewSecret(),
	}
	l.GuardedWorld = startGuardedWorld(t, testdb.SQLite(t), provider.URL(), extension{connectManifest, variables})
	provider.Serve(assert.Must(sample.NewProvider(provider.URL(), l.AtProvider)).Handler())
	vault.Serve(serverBehind(t, "vault", guard.Config{
		Issuer:          l.Issuer,
		Resource:        l.vault,
		ClientID:        "guarded-servers",
		ClientSecret:    variables["SERVERS_SECRET"],
		RequireDPoP:     true,
		DPoPNonceSecret: sample.NewSecret(),
	}, describeCaller))

	l.env = rig.Env{"HOME": t.TempDir(), "PATH": t.TempDir(), "AUTHZ_NO_KEYRING": "true", "GORACE": rig.RaceOptions}
	for _, name := range []string{"xdg-open", "open"} {
		script := []byte("#!/bin/sh\necho \"$1\" >>\"$HOME/opened\"\necho this is not for stdout\n")
		assert.NoError(t, os.WriteFile(filepath.Join(l.env["PATH"], name), script, 0o700)) //nolint:gosec // A program.
	}
	return l
}

func (l *laptop) startBackend(version string) string {
	b := &boundBackend{cancelled: make(chan struct{}, 10)}
	b.Server = mcp.NewServer(&mcp.Implementation{Name: "bound", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	says := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	takesNothing := map[string]any{"type": "object"}
	takesRegion := map[string]any{
		"type":       "object",
		"properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}},
	}
	b.AddTool(
		&mcp.Tool{Name: "echo", InputSchema: takesRegion},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return says("echo " + request.Extra.Header.Get("Mcp-Param-Region")), nil
		},
	)
	b.AddTool(
		&mcp.Tool{Name: "wait", InputSchema: takesNothing},
		func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			progress := &mcp.ProgressNotificationParams{
				ProgressToken: request.Params.GetProgressToken(),
				Message:       "begun",
			}
			err := request.Session.NotifyProgress(ctx, progress)
			select {
			case <-ctx.Done():
				b.cancelled <- struct{}{}
			case <-l.t.Context().Done():
			}
			return says("late"), err
		},
	)
	b.AddTool(
		&mcp.Tool{Name: "ask", InputSchema: takesNothing},
		func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			answer, err := request.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Go on?"})
			if err != nil {
				return nil, err
			}
			return says(answer.Action), nil
		},
	)
	b.AddResource(
		&mcp.Resource{Name: "today", URI: noteURI},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: noteURI, Text: "rain"}}}, nil
		},
	)
	l.backends[version] = b
	site := rig.ReserveSite(l.t)
	stateless := version == statelessVersion
	options := &mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: stateless}
	site.Serve(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return b.Server }, options))
	return site.MCPURL()
}

func (l *laptop) served(name string) string { return l.Issuer + "/mcp/" + name }

// serverFor is the served server whose backend speaks a version.
func (l *laptop) serverFor(version string) string {
	return l.served(map[string]string{sessionVersion: "sessions", statelessVersion: "stateless"}[version])
}

func (l *laptop) run(args ...string) *rig.Process {
	return rig.Authz(l.t, l.env, append([]string{"connect"}, args...)...)
}

// opened lists what the browser was asked to open.
func (l *laptop) opened() []string {
	text, _ := os.ReadFile(filepath.Join(l.env["HOME"], "opened")) // There is no file before the first.
	return strings.Fields(string(text))
}

// allow has Alice finish a sign-in, and returns the last page.
func (l *laptop) allow(link string) string {
	l.t.Helper()
	callback, err := rig.NewPlainBrowser(l.t).Authorize(link)
	assert.NoError(l.t, err)
	page, err := rig.Send(l.t.Context(), rig.Client, http.MethodGet, callback.String(), "")
	assert.NoError(l.t, err)
	return page.Body
}

// allowTrip waits for the browser to be opened for the nth time.
func (l *laptop) allowTrip(n int) {
	l.t.Helper()
	assert.Eventually(l.t, "the browser opens", func() bool { return len(l.opened()) >= n })
	assert.Contains(l.t, l.allow(l.opened()[n-1]), "You are signed in")
}

func (l *laptop) signIn() *laptop {
	l.t.Helper()
	command := l.run("--sign-in", l.vault)
	l.allowTrip(1)
	assert.Contains(l.t, command.Succeeds(), "as "+sample.Alice.Email, "a private file")
	return l
}

// dial starts the official Go client. It may be called from any goroutine.
func (l *laptop) dial(version string, options *mcp.ClientOptions, args ...string) (*mcp.ClientSession, error) {
	//nolint:gosec,noctx // The test chose it, and the session ends it.
	command := exec.Command(filepath.Join(rig.BinDir, "authz"), append([]string{"connect"}, args...)...)
	for name, value := range l.env {
		command.Env = append(command.Env, name+"="+value)
	}
	var printed rig.Output
	command.Stderr = &printed
	client := mcp.NewClient(&mcp.Implementation{Name: "go-agent", Version: "1"}, options)
	session, err := client.Connect(
		l.t.Context(),
		&mcp.CommandTransport{Command: command},
		&mcp.ClientSessionOptions{ProtocolVersion: version},
	)
	l.t.Cleanup(func() {
		if session != nil {
			_ = session.Close()
		}
		assert.Lacks(l.t, printed.String(), "DATA RACE", "authzr_", "eyJ")
	})
	return session, err
}

func (l *laptop) connect(version string, options *mcp.ClientOptions, args ...string) *mcp.ClientSession {
	l.t.Helper()
	session, err := l.dial(version, options, args...)
	assert.NoError(l.t, err)
	return session
}

// says returns the text of a tool's result, whether or not that is an error.
func (l *laptop) says(session *mcp.ClientSession, tool string, arguments map[string]any) string {
	l.t.Helper()
	result, err := session.CallTool(l.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	assert.NoError(l.t, err)
	return result.Content[0].(*mcp.TextContent).Text
}

func (l *laptop) toolsOf(session *mcp.ClientSession) string {
	l.t.Helper()
	list, err := session.ListTools(l.t.Context(), nil)
	assert.NoError(l.t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}
