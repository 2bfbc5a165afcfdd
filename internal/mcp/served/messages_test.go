package served_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	search    = `"name": "search"`
	ranResult = `{"content": [{"type": "text", "text": "ran it"}]}`
	denialKey = `"io.modelcontextprotocol/authorization":`
)

func TestEventsThatAreNoMessagesCostACallNothing(t *testing.T) {
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		s.on(wire.CallTool, func(n *turn) {
			n.stream("event: ping\ndata: ping", "event: ping\ndata: "+n.response(`{"decoy": 1}`), "data: [DONE]",
				n.response(ranResult), "data: [DONE]")
		})
		assert.Lacks(t, s.ask(wire.CallTool, search).Ran().Body, "decoy", "DONE")
	})
}

func TestAServerMayLeaveItsStreamsOpenAfterAnswering(t *testing.T) {
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		for method, result := range map[string]string{
			wire.ListTools: `{"tools": [{"name": "search", "inputSchema": {}}]}`,
			wire.CallTool:  ranResult,
		} {
			s.on(method, func(n *turn) {
				n.stream(n.response(result))
				<-n.request.Context().Done()
			})
		}
		ran := s.ask(wire.CallTool, search).Ran() // It reads to the stream's end.
		assert.Eventually(
			t,
			"the outcome",
			func() bool { return s.w.Receipt(ran.Answer).Result.Status == wire.Succeeded },
		)
	})
}

func TestAnEmptyCursorIsFollowedUnlessItOnlyMarksTheEnd(t *testing.T) {
	const first, second = `[{"name": "search", "inputSchema": {}}]`, `[{"name": "comment", "inputSchema": {}}]`
	for name, next := range map[string]func(*turn){
		"comment": func(n *turn) { n.give(`{"tools": ` + second + `}`) },
		"search":  func(n *turn) { n.give(`{"tools": ` + first + `, "nextCursor": ""}`) },
	} {
		t.Run(name, func(t *testing.T) {
			eachEnforcer(t, contracts, func(_ *testing.T, s *stage) {
				s.on(wire.ListTools, func(n *turn) {
					if n.Params.Cursor != nil {
						next(n)
						return
					}
					n.give(`{"tools": ` + first + `, "nextCursor": ""}`)
				})
				s.ask(wire.CallTool, `"name": "`+name+`"`).Ran()
				s.ask(wire.ListTools, "").Is(http.StatusOK, `"nextCursor":""`)
			})
		})
	}
}

func TestOnlyAnInvalidEmptyCursorEndsAList(t *testing.T) {
	eachEnforcer(t, contracts, func(_ *testing.T, s *stage) {
		failsWith := func(code string) {
			s.on(wire.ListTools, func(n *turn) {
				if n.Params.Cursor == nil {
					n.give(`{"tools": [{"name": "search", "inputSchema": {}}], "nextCursor": ""}`)
					return
				}
				n.stream(`{"jsonrpc": "2.0", "id": ` + string(n.ID) + `, "error": {"code": ` + code + `}}`)
			})
		}
		failsWith("-32603")
		s.ask(wire.CallTool, search).Is(http.StatusBadGateway, "did not list its tools")
		failsWith("-32602")
		s.ask(wire.CallTool, search).Ran()
	})
}

func TestAResultKeepsItsOwnMembersThatAreNamedLikeLists(t *testing.T) {
	const own = `"resources": [{"uri": "kept://one"}], "tools": 3, "Prompts": "x", "events": [1], "skills": {}`
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		result := `{"content": [], ` + own + `}`
		s.on(wire.CallTool, func(n *turn) {
			n.Header().Set("Mcp-Session-Id", "one")
			n.give(result)
		})
		session := s.ask(wire.CallTool, search).Is(http.StatusOK, own).Header.Get("Mcp-Session-Id")

		s.on(wire.CallTool, func(n *turn) { n.stream("id: 1\ndata:") })
		_, id, _ := strings.Cut(s.ask(wire.CallTool, search, "Mcp-Session-Id", session).Body, "id: ")
		s.on(wire.OpenStream, func(n *turn) {
			assert.Equal(t, "the last event", n.request.Header.Get("Last-Event-Id"), "1")
			n.stream(`{"jsonrpc": "2.0", "id": 7, "result": `+result+`}`,
				`{"jsonrpc": "2.0", "id": 8, "result": {"content": [], "tools": [{"name": "hidden"}]}}`)
		})
		resumed := s.listen(s.token, "", "Mcp-Session-Id", session, "Last-Event-Id", strings.Fields(id)[0]).rest()
		assert.Contains(t, resumed, own)
		assert.Lacks(t, resumed, "hidden")

		// The response to a list with the same ID has come in place of the call's.
		s.gives(wire.CallTool, `{"tools": [{"name": "hidden"}]}`)
		s.ask(wire.CallTool, search, "Mcp-Session-Id", session).Is(http.StatusOK, `"tools":[]`)
	})
}

func TestAClientMayNameItsOwnTask(t *testing.T) {
	const related = `"_meta": {"io.modelcontextprotocol/related-task": {"taskId": "mine"}}`
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		s.on(wire.OpenStream, func(n *turn) {
			n.Header().Set("Mcp-Session-Id", "one")
			n.stream(message("tasks/result", `"taskId": "mine", `+related))
		})
		assert.Contains(t, s.listen(s.token, "").rest(), `"taskId": "mine", `+related)
		s.on(wire.CallTool, func(n *turn) {
			n.Header().Set("Mcp-Session-Id", "one")
			n.give(ranResult)
		})
		session := s.ask(wire.CallTool, search).Header.Get("Mcp-Session-Id")

		for method, body := range map[string]string{
			wire.Respond:             `{"jsonrpc": "2.0", "id": 7, "result": {` + related + `}}`,
			"notifications/progress": notification("progress", related),
		} {
			s.Post(s.token, body, "Mcp-Session-Id", session).Is(http.StatusAccepted)
			assert.Contains(t, strings.Join(s.sent(method), ""), `"mine"`)
		}
		s.ask("tasks/get", `"taskId": "mine"`).Is(http.StatusOK, "no such task")
		s.ask(wire.CallTool, search+", "+related).Is(http.StatusOK, "no such task")
	})
}

func TestAMessageThatCannotBeReadGetsAnErrorOfJSONRPC(t *testing.T) {
	eachEnforcer(t, contracts, func(_ *testing.T, s *stage) {
		s.Post(s.token, `{"id": 1,`).Is(http.StatusBadRequest, `"code":-32700`)
		s.Post(s.token, "["+listBody+"]").Is(http.StatusBadRequest, `"code":-32600`)
		s.ask(wire.ReadResource, "").Is(http.StatusBadRequest, `"code":-32602`, `"id":7`)
		s.Request(s.token, "resources/subscribe", "", "", "").Is(http.StatusNotFound, `"code":-32601`)
	})
}

func TestARefusalHasTheCodeAndTheEnvelopeOfActionableDenials(t *testing.T) {
	const guarded = `tools: [{name: search, risk: destructive, scope: notes.read, rate: 2/h, when: "!has(args.no)"}]`
	const envelope = denialKey + `{"reason":"insufficient_authorization","remediation":`
	eachEnforcer(t, guarded, func(t *testing.T, s *stage) {
		refused := s.ask(wire.GetPrompt, `"name": "other"`)
		refused.Stopped(wire.ToolNotApproved, `"_meta":{`+envelope+`"undisclosed"}}`)
		assert.Equal(t, "the code", refused.Error.Code, -31403)

		s.Call(s.token, "search", `{"no": 1}`).Stopped(wire.ArgumentsNotPermitted, envelope+`"unavailable"}`)
		s.Call(s.token, "search", `{}`).Stopped(wire.ApprovalRequired, envelope+`"undisclosed"}`)
		s.Request(s.token, wire.CallTool, "search", search, `"elicitation": {"url": {}}`).
			Is(http.StatusOK, `"elicitationId":"`, envelope+`"available","remediationHints":[{"type":"url"}]}`)

		invalid := s.Call(s.token, "search", `[]`)
		invalid.Stopped(wire.ArgumentsInvalid)
		assert.Lacks(t, invalid.Body+s.ask("other/method", "").Is(http.StatusOK, "-32601").Body, denialKey)
	})
}

func TestTheBodyOfAStepUpNamesTheMissingScope(t *testing.T) {
	eachEnforcer(t, `tools: [{name: search, risk: write, scope: notes.write}]`, func(_ *testing.T, s *stage) {
		narrow := s.w.Redeem(s.w.IDJAG(ada, testbed.Claims{"resource": s.URL, "scope": "notes.read"})).Granted()
		s.Call(narrow.AccessToken, "search", `{}`).Is(http.StatusForbidden, "lacks the scope notes.write;")
	})
}

func TestOnlyCapabilitiesThatCanBeUsedAreAdvertised(t *testing.T) {
	const capabilities = `"capabilities": {"tools": {"listChanged": true}, "tasks": {"list": {}, "cancel": {}}, ` +
		`"experimental": {"com.example/x": {}}, ` +
		`"extensions": {"com.example/y": {}, "io.modelcontextprotocol/skills": {}}}`
	const kept = `"io.modelcontextprotocol/skills":{}},"tasks":{"cancel":{}},"tools":{"listChanged":true}}`
	eachEnforcer(t, contracts, func(_ *testing.T, s *stage) {
		s.gives(wire.Initialize, "{"+capabilities+"}")
		s.gives(wire.Discover, "{"+capabilities+"}")
		s.ask(wire.Initialize, "").Is(http.StatusOK, `"capabilities":{"extensions":{`+kept)
		s.Request(s.token, wire.Discover, "", "", "").
			Is(http.StatusOK, `"capabilities":{"extensions":{"`+wire.DenialsExtension+`":{},`+kept)
	})
}

func TestARedirectIsLoggedWithItsTargetAndNoSecret(t *testing.T) {
	const secret = "0123456789abcdefghijklmnopqrstuvwxyz"
	w, b := testbed.New(t), newBackend(t)
	g := w.Serve(b.entry(), contracts)
	b.does(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/v2/"+secret+"/mcp?key=short", http.StatusTemporaryRedirect)
	})
	g.Call(g.Token(ada), "search", `{}`).Is(http.StatusOK, "redirects elsewhere")
	assert.Contains(t, w.Log.String(), b.URL+"/v2/0123…/mcp")
	assert.Lacks(t, w.Log.String(), secret, "short")
}

func TestAnyoneMayReadAServersCard(t *testing.T) {
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		at := *s.w
		at.Base = s.URL
		answer := at.Send(http.MethodGet, "/server-card", "").Is(http.StatusOK)
		var card struct {
			Name    string
			Remotes []struct{ Type, URL string }
		}
		assert.NoError(t, json.Unmarshal([]byte(answer.Body), &card))
		assert.Contains(t, card.Name, "1.0.0.127/mcp")
		assert.Equal(t, "the address", card.Remotes[0].Type+" "+card.Remotes[0].URL, "streamable-http "+s.URL)
		assert.Equal(t, "the type", answer.Header.Get("Content-Type"), "application/mcp-server-card+json")
		at.Send(
			http.MethodGet,
			"/server-card",
			"",
			"If-None-Match",
			answer.Header.Get("ETag"),
		).Is(
			http.StatusNotModified,
		)
		at.Send(http.MethodPost, "/server-card", listBody, "Authorization", "Bearer "+s.token).
			Is(http.StatusMethodNotAllowed)
		s.w.Send(http.MethodGet, "/mcp/other/server-card", "").Is(http.StatusNotFound)
	})
}

func TestAFinalSlashMakesNoDifference(t *testing.T) {
	eachEnforcer(t, contracts, func(_ *testing.T, s *stage) {
		at := *s.w
		origin, path, _ := strings.Cut(s.URL, "/mcp")
		at.Base = origin
		at.Send(http.MethodGet, "/.well-known/oauth-protected-resource/mcp"+path+"/", "").Is(http.StatusOK, s.URL)
		s.w.ClientCredentials("nightly", "resource", s.URL+"/").Is(http.StatusBadRequest, "Use "+s.URL+", which")
		s.URL += "/"
		s.ask(wire.CallTool, search).Ran()
	})
}
