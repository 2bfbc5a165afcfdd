package hub_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/mcp/hub"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

func TestToolsPromptsAndResourcesWorkInEachPairing(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, s *stage, version string) {
		token := s.token(ada)
		session, ctx := s.connect(token, version, nil), t.Context()
		link := hub.Name("notes", "a.link")
		want := []string{link, "notes__ask", "notes__echo", "notes__edit", "notes__purge", "notes__slow"}
		assert.Eventually(t, "every tool", func() bool { return slices.Equal(toolNames(t, session), want) })
		assert.Equal(
			t,
			"the result",
			call(t, session, "notes__echo", map[string]any{"region": "eu"}),
			`ran echo {"region":"eu"}`,
		)
		assert.Lacks(t, *s.authorization.Load(), token)

		assert.Equal(t, "the prompt", assert.Must(session.ListPrompts(ctx, nil)).Prompts[0].Name, "notes__greet")
		assert.Equal(
			t,
			"its messages",
			len(assert.Must(session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "notes__greet"})).Messages),
			1,
		)
		completed := assert.Must(session.Complete(ctx, &mcp.CompleteParams{
			Ref:      &mcp.CompleteReference{Type: "ref/prompt", Name: "notes__greet"},
			Argument: mcp.CompleteParamsArgument{Name: "who"},
		}))
		assert.DeepEqual(t, "the completion", completed.Completion.Values, []string{"greet"})

		linked, _ := assert.Must(session.CallTool(ctx, &mcp.CallToolParams{Name: link})).Content[0].(*mcp.ResourceLink)
		assert.Equal(t, "the listed URI", assert.Must(session.ListResources(ctx, nil)).Resources[0].URI, linked.URI)
		read := assert.Must(session.ReadResource(ctx, &mcp.ReadResourceParams{URI: linked.URI})).Contents[0]
		assert.Equal(t, "what was read", read.URI+" "+read.Text, "mcp://notes/"+page+" a page")
		_, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "mcp://notes/file:///etc/passwd"})
		assert.ErrorContains(t, err, "not approved")
		assert.Contains(t, call(t, session, "notes__unlisted", nil), "not approved")

		s.restart()
		assert.Contains(t, call(t, session, "notes__echo", nil), "echo")
	})
}

func TestAServerAsksAClientOfEitherGenerationThroughAnyReplica(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, s *stage, version string) {
		options := &mcp.ClientOptions{
			ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"word": r.Params.Message + "!"}}, nil
			},
		}
		session := s.connect(s.token(ada), version, options, s.w.Replica())
		assert.Equal(t, "the result", call(t, session, "notes__ask", nil), "first! second!")
	})
}

func TestProgressAndCancellationReachTheirParties(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, s *stage, version string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var token atomic.Value
		options := &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
				token.Store(fmt.Sprint(r.Params.ProgressToken))
				cancel()
			},
		}
		params := &mcp.CallToolParams{Name: "notes__slow", Meta: mcp.Meta{"progressToken": "mine"}}
		_, err := s.connect(s.token(ada), version, options, s.w.Replica()).CallTool(ctx, params)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, "the progress token", token.Load(), any("mine"))
		assert.Eventually(t, "the server to be told", func() bool { return s.cancellations.Load() == 1 })
	})
}

func TestAStreamTellsOfResourcesAndOfAServerThatIsGivenLater(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, s *stage, version string) {
		var updated atomic.Value
		var changes atomic.Int64
		session := s.connect(s.token(ada), version, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
			ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) {
				updated.Store(r.Params.URI)
			},
		}, s.w.Replica())
		assert.NoError(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "mcp://notes/" + page}))
		assert.Eventually(t, "the update", func() bool {
			assert.NoError(t, s.server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: page}))
			return updated.Load() == "mcp://notes/"+page
		})

		later := s.w.MCPServer(testbed.MCPOptions{})
		before := changes.Load()
		s.w.Put(
			"/servers/later",
			fmt.Sprintf(`{backend: {url: %q}, approved: true, tools: [{name: summarize, risk: read}]}`, later.URL),
		)
		s.w.Put("/rules/later", `{effect: allow, who: ["group:support"], servers: [later], scopes: ["*"]}`)
		assert.Eventually(t, "the notice", func() bool { return changes.Load() > before })
		assert.Equal(t, "the first tool", toolNames(t, session)[0], "later__summarize")
	})
}

func TestAStoredListAsksNoServer(t *testing.T) {
	t.Parallel()
	for _, enforcer := range []string{"served", "gateway"} {
		s := newStage(t, enforcer, withSessions)
		s.w.Admin(http.MethodPost, "/servers/notes/inspect", "").OK()
		before := s.lists.Load()
		assert.Equal(t, "the tools", len(toolNames(t, s.connect(s.token(ada), stateless, nil))), 6)
		assert.Equal(t, "those of a contractor", len(toolNames(t, s.connect(s.token(cy), stateless, nil))), 4)
		assert.Equal(t, "the server's lists", s.lists.Load(), before)
	}
}

func TestASessionIsItsCallersAlone(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", withSessions)
	id := s.connect(s.token(ada), withSessions, nil).ID()
	const ping = `{"jsonrpc": "2.0", "id": 1, "method": "ping"}`
	s.w.OneAddress().Post(s.token(ada), ping, "Mcp-Session-Id", id).OK()
	s.w.OneAddress().Post(s.token(cy), ping, "Mcp-Session-Id", id).Is(http.StatusNotFound)
}
