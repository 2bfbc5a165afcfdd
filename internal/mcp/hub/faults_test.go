package hub_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/identity/directory"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestACallThatFailsInALiveSessionIsNotSentAgain(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", withSessions)
	ask := s.begin(s.token(ada))
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound} {
		s.calls.Store(0)
		s.on(wire.CallTool, func(n *turn) {
			s.calls.Add(1)
			n.answer(status, `"error": {"code": -32000, "message": "half done"}`)
		})
		ask(wire.CallTool, `"name": "notes__echo"`).Is(http.StatusOK, "half done")
		assert.Equal(t, "the calls that ran", s.calls.Load(), 1)
	}
}

func TestACallWithNoIDDoesNotRun(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", stateless)
	const body = `{"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "notes__echo"}}`
	s.w.OneAddress().Post(s.token(ada), body).Is(http.StatusBadRequest)
	assert.Equal(t, "the calls that ran", s.calls.Load(), 0)
}

func TestAnUnknownVersionInTheHeaderIsRefused(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", withSessions)
	ask := s.begin(s.token(ada))
	ask("ping", "", "Mcp-Protocol-Version", withSessions).OK()
	ask("ping", "", "Mcp-Protocol-Version", "1999-01-01").Is(http.StatusBadRequest, "not supported")
}

func TestNobodyIsSentToAServerThatIsNotApproved(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", stateless)
	s.w.Put("/servers/draft", `{url: "https://draft.example/mcp", scopes: [read]}`)
	refused := s.w.OneAddress().Call(s.token(ada), "draft__echo", `{}`)
	assert.Lacks(t, refused.Body, "draft.example")
	refused.Stopped(wire.ServerNotApproved)
}

func TestCancellationsOfNothingLeaveFewRows(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", withSessions)
	token := s.token(ada)
	id := s.connect(token, withSessions, nil).ID()
	const notice = `{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "x%d"}}`
	for i := range 150 {
		s.w.OneAddress().Post(token, fmt.Sprintf(notice, i), "Mcp-Session-Id", id).Is(http.StatusAccepted)
	}
	var rows int64
	assert.NoError(t, s.w.Database().Read(t.Context()).Table("hub_state").Count(&rows).Error)
	assert.AtMost(t, "the rows", rows, 100)
}

func TestAFloodOfPingsIsAnsweredByFewRequests(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", withSessions)
	var pongs atomic.Int64
	s.on("", func(*turn) {
		pongs.Add(1)
		<-t.Context().Done()
	})
	s.on(wire.CallTool, func(n *turn) {
		for i := range 50 {
			n.stream(fmt.Sprintf(`{"jsonrpc": "2.0", "id": %d, "method": "ping"}`, i))
		}
		assert.Soon(func() bool { return pongs.Load() > 0 })
		time.Sleep(time.Second)
		n.stream(n.response(`"result": {"content": [{"type": "text", "text": "ran echo"}]}`))
	})
	s.begin(s.token(ada))(wire.CallTool, `"name": "notes__echo"`).Ran()
	assert.AtLeast(t, "the answers", pongs.Load(), 1)
	assert.AtMost(t, "the answers", pongs.Load(), 4)
}

func TestAStreamEndsWithItsReplicaThoughNoHeaderNamesItsMethod(t *testing.T) {
	t.Parallel()
	s := newStage(t, "served", stateless)
	const body = `{"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": {
		"notifications": {"toolsListChanged": true},
		"_meta": {"io.modelcontextprotocol/protocolVersion": "` + stateless + `"}}}`
	replica := s.w.Replica()
	r := assert.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, replica.Base, strings.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	stream, err := (&balancer{token: s.token(ada), replicas: []*testbed.World{replica}}).RoundTrip(r)
	assert.NoError(t, err)
	defer stream.Body.Close()
	replica.Stop()
	heard, _ := io.ReadAll(stream.Body)
	assert.Contains(t, string(heard), "The server is stopping")
}

func TestAServerThatIsTurnedOffIsNoLongerListenedTo(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, func(t *testing.T, s *stage, _ *testbed.Governed) {
		var hasBegun, hasEnded atomic.Bool
		s.on(wire.Listen, func(n *turn) {
			n.stream(`{"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged",` +
				`"params": {"notifications": {"resourceSubscriptions": ["` + page + `"]}}}`)
			hasBegun.Store(true)
			<-n.ended
			hasEnded.Store(true)
		})
		token := s.token(ada)
		session := s.connect(token, stateless, nil)
		assert.NoError(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "mcp://notes/" + page}))
		assert.Eventually(t, "the stream", hasBegun.Load)
		s.choose(token, directory.Choices{Off: []string{"notes"}})
		assert.Eventually(t, "its end", hasEnded.Load)
	})
}
