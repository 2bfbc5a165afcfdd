package interop

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/test/assert"
)

// echoes is what echo says to the region Zürich. Only a server without sessions is sent its mirror.
var echoes = map[string]string{sessionVersion: "echo ", statelessVersion: "echo =?base64?WsO8cmljaA==?="}

func (b *boundBackend) awaitCancellation(t *testing.T) {
	t.Helper()
	select {
	case <-b.cancelled:
	case <-time.After(rig.Patience):
		t.Fatal("the backend's call goes on")
	}
}

func (b *boundBackend) updatesUntil(t *testing.T, heard *atomic.Int32) {
	t.Helper()
	before := heard.Load()
	assert.Eventually(t, "the client hears of an update", func() bool {
		assert.NoError(t, b.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: noteURI}))
		return heard.Load() > before
	})
}

func TestConnectTakesTheGoClientToAServerThatRequiresDPoP(t *testing.T) {
	l := startLaptop(t).signIn()
	for version, backend := range l.backends {
		var updates atomic.Int32
		waiting, giveUp := context.WithCancel(t.Context())
		session := l.connect(version, &mcp.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { giveUp() },
			ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) {
				updates.Add(1)
			},
		}, l.serverFor(version))
		assert.Equal(t, "the version", session.InitializeResult().ProtocolVersion, version)

		// The call comes before any list, so the mirror must be looked up.
		assert.Equal(t, "the echo", l.says(session, "echo", map[string]any{"region": "Zürich"}), echoes[version])
		assert.Equal(t, "the tools", l.toolsOf(session), "ask echo wait")
		note, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: noteURI})
		assert.NoError(t, err)
		assert.Equal(t, "the note", note.Contents[0].Text, "rain")

		endless := &mcp.CallToolParams{Name: "wait", Meta: mcp.Meta{"progressToken": "w"}}
		_, err = session.CallTool(waiting, endless)
		assert.ErrorIs(t, err, context.Canceled)
		backend.awaitCancellation(t)

		assert.NoError(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: noteURI}))
		backend.updatesUntil(t, &updates)
	}
	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)
	l.RefusedNothing(t)
}

func TestConnectTakesAClientToServersThatRequireDPoPAtTheOneAddress(t *testing.T) {
	l := startLaptop(t).signIn()
	for version := range l.backends {
		session := l.connect(version, nil, l.Issuer+"/mcp")
		assert.Contains(t, l.toolsOf(session), "sessions__echo", "stateless__echo")
		region := map[string]any{"region": "Zürich"}
		assert.Equal(t, "one echo", l.says(session, "sessions__echo", region), echoes[sessionVersion])
		assert.Equal(t, "the other", l.says(session, "stateless__echo", region), echoes[version]) // It speaks both.
	}
	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)
}

func TestConnectTakesTheTypeScriptClientToAServerThatRequiresDPoP(t *testing.T) {
	type tour struct {
		Version  string `json:"version"`
		Tools    string `json:"tools"`
		Echo     string `json:"echo"`
		Progress string `json:"progress"`
		Faults   string `json:"faults"`
	}
	l := startLaptop(t).signIn()
	for version, mode := range map[string]string{sessionVersion: "legacy", statelessVersion: "auto"} {
		peer := rig.StartPeer(t, "stdio-client.js", nil)
		peer.Tell(map[string]any{
			"command": filepath.Join(rig.BinDir, "authz"),
			"args":    []string{"connect", l.serverFor(version)},
			"env":     l.env,
			"mode":    mode,
		})
		want := tour{Version: version, Tools: "ask echo wait", Echo: echoes[version], Progress: "begun"}
		assert.Equal(t, "the tour", rig.ResultOf[tour](peer), want)
		l.backends[version].awaitCancellation(t)
		peer.Tell("close")
		assert.NoError(t, peer.Stdin.Close())
		peer.Succeeds()
	}
}

func TestConnectOpensAnEndedSessionAgainAndEndsItsOwn(t *testing.T) {
	l := startLaptop(t).signIn()
	backend := l.backends[sessionVersion]
	var updates atomic.Int32
	// It asks for the newest version, and falls back.
	session := l.connect("", &mcp.ClientOptions{
		ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updates.Add(1) },
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
	}, l.serverFor(sessionVersion))
	assert.NoError(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: noteURI}))
	assert.Equal(t, "the answer to the server's request", l.says(session, "ask", nil), "decline")
	ours := func() (found []*mcp.ServerSession) {
		for open := range backend.Sessions() {
			if params := open.InitializeParams(); params != nil && params.ClientInfo.Name == "go-agent" {
				found = append(found, open)
			}
		}
		return found
	}

	for _, open := range ours() {
		assert.NoError(t, open.Close())
	}
	assert.Equal(t, "the answer in a new session", l.says(session, "ask", nil), "decline")
	backend.updatesUntil(t, &updates)

	assert.NoError(t, session.Close())
	assert.Eventually(t, "the session ends", func() bool { return len(ours()) == 0 })
}

func TestConnectStepsUpAndAnswersNoncesWithNoBrowser(t *testing.T) {
	l := startLaptop(t).signIn()
	session := l.connect("", nil, l.vault)
	assert.Contains(t, l.says(session, rig.ReadTool, nil), `"scopes":"vault.read"`, `"client":"authz-connect"`)
	assert.Contains(t, l.says(session, rig.WriteTool, nil), `"scopes":"vault.read vault.write"`)
	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)
	l.RefusedNothing(t)
}

func TestConnectRenewsATokenThatHasExpired(t *testing.T) {
	l := startLaptop(t).signIn()
	session := l.connect("", nil, l.served("brief"))
	assert.Equal(t, "the echo", l.says(session, "echo", nil), "echo ")
	issued := func() int { return len(l.Receipts(t, receipt.Filter{Action: receipt.IDJAGIssue})) }
	before := issued()

	time.Sleep(2 * time.Second) // The server's token_lifetime.
	assert.Equal(t, "the later echo", l.says(session, "echo", nil), "echo ")
	assert.Equal(t, "the ID-JAGs", issued(), before+1)
	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)
	l.RefusedNothing(t)
}
