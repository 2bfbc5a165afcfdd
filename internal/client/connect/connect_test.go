package connect

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/assert"
)

func TestAnAnswerThatIsCutOffIsResumedAndNeverAskedForTwice(t *testing.T) {
	s := newScript(t).inSession()
	next(t, s.gets).reply(http.StatusMethodNotAllowed, "")

	s.say(`"id":1,"method":"tools/call","params":{"name":"pay"}`)
	s.sent(`"pay"`).event("id: e1\nretry: 1\n", `"method":"notifications/progress"`).end()
	s.hears("notifications/progress")
	next(t, s.gets).reply(http.StatusServiceUnavailable, "")
	resumed := next(t, s.gets)
	assert.Equal(t, "the last event", resumed.Header.Get(lastEventHeader), "e1")
	resumed.event("", `"id":7,"result":{"other":true}`).event("", `"id":1,"result":{"paid":9007199254740993}`)
	s.hears(`"id":1`, `"paid":9007199254740993`)

	s.say(`"id":2,"method":"tools/call","params":{"name":"pay"}`)
	s.sent(`"id":2`).event("id: e2\nretry: 1\n", `"method":"notifications/progress"`).end()
	next(t, s.gets).reply(http.StatusNotFound, "")
	s.hears("notifications/progress")
	s.hears(`"id":2`, `"isError":true`, "may or may not")
	assert.Equal(t, "the further requests", len(s.requests), 0)
}

func TestANewSessionGetsTheSettingsAndNoAnswerThatWasForTheOld(t *testing.T) {
	s := newScript(t).inSession()
	next(t, s.gets).event("", `"id":"q","method":"elicitation/create"`)
	s.hears(`"id":1`, "elicitation/create")
	for i, request := range []string{
		`"method":"resources/subscribe","params":{"uri":"a://gone"}`,
		`"method":"resources/unsubscribe","params":{"uri":"a://gone"}`,
		`"method":"logging/setLevel","params":{"level":"debug"}`,
	} {
		s.say(`"id":%d,%s`, i, request)
		s.sent(request).result("{}")
		s.hears("result")
	}

	s.say(`"id":5,"method":"ping"`)
	s.sent("ping").reply(http.StatusBadRequest, `{"error":{"message":"Bad Request: No valid session ID provided"}}`)
	s.shakeHands("second")
	s.sent(`"level":"debug"`).result("{}")
	s.hears("notifications/tools/list_changed")
	again := s.sent("ping")
	assert.Equal(t, "the session", again.Header.Get(sessionHeader), "second")
	again.result("{}")
	s.hears(`"id":5`, "result")

	stream := next(t, s.gets).event("", `"id":"q","method":"elicitation/create"`)
	s.hears(`"id":2`)
	s.say(`"id":1,"result":{"action":"accept"}`)
	late := s.sent(`"id":"q"`, "accept")
	assert.Equal(t, "the session of the late answer", late.Header.Get(sessionHeader), "first")
	late.reply(http.StatusNotFound, "")
	stream.event("", `"method":"notifications/cancelled","params":{"requestId":"q"}`)
	s.hears(`"requestId":2`)
}

func TestASessionsStreamIsKeptOpen(t *testing.T) {
	s := newScript(t).inSession()
	next(t, s.gets).event("id: e1\nretry: 1\n", `"method":"notifications/message"`).end()
	s.hears("notifications/message")
	for _, last := range []string{"e1", ""} {
		again := next(t, s.gets)
		assert.Equal(t, "the last event", again.Header.Get(lastEventHeader), last)
		again.reply(http.StatusNotFound, "")
	}
	s.shakeHands("second")
	assert.Equal(t, "the session", next(t, s.gets).Header.Get(sessionHeader), "second")
}

func TestACancelledRequestIsClosedAndGetsNoAnswer(t *testing.T) {
	s := newScript(t).inSession()
	s.say(`"id":"slow","method":"tools/call","params":{"name":"wait"}`)
	slow := s.sent("wait")
	s.say(`"method":"notifications/cancelled","params":{"requestId":"slow"}`)
	s.sent(cancelled, `"slow"`).reply(http.StatusAccepted, "")
	next(t, slow.Context().Done())

	s.say(`"id":2,"method":"ping"`)
	assert.NoError(t, s.stdin.Close())
	s.sent("ping").result("{}")
	s.hears(`"id":2`)
	end := s.sent()
	assert.Equal(t, "the last request", end.Method+" "+end.Header.Get(sessionHeader), "DELETE first")
	end.reply(http.StatusNoContent, "")
	assert.NoError(t, next(t, s.ended))
}

func TestArgumentsAreMirroredAsTheToolsPresentSchemaSays(t *testing.T) {
	const list = `{"tools":[{"name":"né","inputSchema":{"properties":{
		"text":{"x-mcp-header":%q},
		"bad":{"x-mcp-header":"a b"},
		"none":{"x-mcp-header":"None"},
		"in":{"properties":{"count":{"x-mcp-header":"Count"},"flag":{"x-mcp-header":"Flag"}}}}}}]}`
	const arguments = `{"text":"a\r\nb","bad":"x","none":null,"in":{"count":42.0,"flag":false}}`
	s := newScript(t)
	s.say(`"id":1,"method":"tools/call","params":{"name":"né","arguments":%s,%s}`, arguments, statelessMeta)
	s.sent("tools/list").result(`{"tools":[],"nextCursor":"2"}`)
	s.sent(`"cursor":"2"`).result(fmt.Sprintf(list, "Old"))
	s.sent("tools/call").reply(http.StatusBadRequest, `{"jsonrpc":"2.0","id":1,"error":{"code":-32020}}`)
	s.sent("tools/list").result(fmt.Sprintf(list, "Text"))

	call := s.sent("tools/call")
	got := map[string]string{}
	for name := range call.Header {
		if rest, ok := strings.CutPrefix(name, "Mcp-"); ok {
			got[rest] = call.Header.Get(name)
		}
	}
	assert.DeepEqual(t, "the headers", got, map[string]string{
		"Protocol-Version": "2026-07-28",
		"Method":           "tools/call",
		"Name":             "=?base64?bsOp?=",
		"Param-Text":       "=?base64?YQ0KYg==?=",
		"Param-Count":      "42",
		"Param-Flag":       "false",
	})
	call.result(`{"resultType":"input_required"}`)
	s.hears(`"id":1`, "input_required")
}

func TestChallengesAreAnsweredWithinBounds(t *testing.T) {
	const lacksWrite = `DPoP error="insufficient_scope", scope="read write"`
	s := newScript(t)
	ask := func() { s.say(`"id":1,"method":"prompts/get","params":{"name":"p",%s}`, statelessMeta) }
	ask()
	tokens := map[string]bool{}
	for range maxTokens {
		refused := s.sent()
		tokens[refused.Header.Get("Authorization")] = true
		refused.with("WWW-Authenticate", `DPoP error="invalid_token"`).reply(http.StatusUnauthorized, "")
	}
	s.hears("refuses even a new token: invalid_token")
	assert.Equal(t, "the tokens that were tried", len(tokens), maxTokens)

	ask()
	s.sent().with("WWW-Authenticate", lacksWrite).reply(http.StatusForbidden, "")
	s.hears("the rules do not give you")

	s.Put("/rules/scripted", `{effect: allow, who: ["group:support"], servers: [scripted], scopes: ["*"]}`)
	ask()
	s.sent().with("WWW-Authenticate", lacksWrite).reply(http.StatusForbidden, "")
	s.sent().result("{}")
	s.hears("result")
}

func TestWhatIsNoAnswerBecomesAnError(t *testing.T) {
	s := newScript(t)
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{http.StatusTemporaryRedirect, "", "answered 307"},
		{http.StatusBadGateway, "<p>a proxy's page", "answered 502"},
		{http.StatusOK, `{"jsonrpc":"2.0","id":8,"result":{}}`, "answered 200"},
		{http.StatusBadRequest, `{"id":null,"error":{"code":-32022,"message":"version","data":[1]}}`, `"data":[1]`},
		{http.StatusOK, strings.Repeat(" ", MaxMessageBytes+1), "may or may not"},
	} {
		s.say(`"id":1,"method":"server/discover","params":{%s}`, statelessMeta)
		s.sent("server/discover").with("Location", s.server).reply(c.status, c.body)
		s.hears(`"id":1,"error"`, c.want)
	}

	s.say(`"id":1,"method":"server/discover","params":{%s}`, statelessMeta)
	s.sent().event("", strings.Repeat(" ", MaxMessageBytes+2*chunkBytes)).end()
	s.hears("more than 32 MiB")
}

func TestOpenRequestsAreBounded(t *testing.T) {
	s := newScript(t)
	for id := range maxOpen + 1 {
		s.say(`"id":%d,"method":"prompts/list","params":{%s}`, id, statelessMeta)
	}
	s.hears(fmt.Sprintf(`"id":%d`, maxOpen), "too many")
	s.say(`"id":0,"method":"ping"`)
	s.hears("another open request")
}

func TestASubscriptionOutlastsItsToken(t *testing.T) {
	const acknowledgement, end = `"method":"` + acknowledged + `"`, `"id":1,"result":{}`
	s := newScript(t)
	listen := func() { s.say(`"id":1,"method":"subscriptions/listen","params":{%s}`, statelessMeta) }
	listen()
	s.sent().event("", end) // The server's own choice is the client's to know.
	s.hears(end)

	s.Put("/servers/scripted", fmt.Sprintf("{url: %q, approved: true, scopes: [read], token_lifetime: 2s}", s.server))
	listen()
	s.sent().with("WWW-Authenticate", `DPoP error="invalid_token"`).reply(http.StatusUnauthorized, "")
	first := s.sent().event("", acknowledgement)
	s.hears(acknowledged)
	time.Sleep(2 * time.Second)
	first.event("", end)
	s.sent("subscriptions/listen").event("", acknowledgement).event("", `"method":"notifications/tools/list_changed"`)
	s.hears("list_changed")
}
