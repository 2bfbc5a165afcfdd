package hub_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	working  = `"taskId": "t1", "status": "working", "createdAt": "2030-01-01T00:00:00Z", "ttl": 60000`
	linkedTo = `"content": [{"type": "resource_link", "name": "page", "uri": "` + page + `"}]`
)

func relatedTo(task string) string {
	return fmt.Sprintf(`"_meta": {"io.modelcontextprotocol/related-task": {"taskId": %q}}`, task)
}

func taskIn(t *testing.T, reply testbed.Reply) string {
	t.Helper()
	var body struct {
		Result struct {
			TaskID string
			Task   struct{ TaskID string }
		}
	}
	assert.NoError(t, json.Unmarshal([]byte(reply.Is(http.StatusOK, `"notes/t1.`).Body), &body))
	return body.Result.TaskID + body.Result.Task.TaskID
}

// onTask has the server answer only about its own name for the task.
func (s *stage) onTask(method, result string) {
	s.on(method, func(n *turn) {
		s.calls.Add(1)
		assert.Contains(s.t, string(n.Params), `"t1"`)
		assert.Lacks(s.t, string(n.Params), "notes/")
		n.give(result)
	})
}

func TestATaskOfASessionIsItsCallersAlone(t *testing.T) {
	t.Parallel()
	for _, enforcer := range []string{"served", "gateway"} {
		s := newStage(t, enforcer, withSessions)
		s.on(wire.CallTool, func(n *turn) {
			assert.Contains(t, string(n.Params), `"task"`)
			n.give(`{"task": {` + working + `}}`)
		})
		s.onTask("tasks/get", "{"+working+"}")
		s.onTask("tasks/cancel", "{"+working+"}")
		s.onTask("tasks/result", "{"+linkedTo+", "+relatedTo("t1")+"}")
		ask := s.begin(s.token(ada))
		task := taskIn(t, ask(wire.CallTool, `"name": "notes__echo", "task": {"ttl": 60000}`))
		named := fmt.Sprintf(`"taskId": %q`, task)
		assert.Equal(t, "the task", taskIn(t, ask("tasks/get", named)), task)
		assert.Equal(t, "the task", taskIn(t, ask("tasks/get", named+", "+relatedTo(task))), task)
		ask("tasks/result", named).Is(http.StatusOK, task, "mcp://notes/"+page)
		assert.Equal(t, "the task", taskIn(t, ask("tasks/cancel", named)), task)

		s.begin(s.token(cy))("tasks/get", named).Is(http.StatusOK, "no such task")
		ask("tasks/get", `"taskId": "notes/t1"`).Is(http.StatusOK, "no such task")
		ask("tasks/get", `"taskId": "t1"`).Is(http.StatusOK, "no such task")
		assert.Equal(t, "what reached the server", s.calls.Load(), 4)
	}
}

func TestATaskWithNoSessionIsItsCallersAlone(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, func(t *testing.T, s *stage, one *testbed.Governed) {
		const takesTasks = `"extensions": {"` + wire.TasksExtension + `": {}}`
		s.on(wire.CallTool, func(n *turn) {
			assert.Contains(t, string(n.Params), wire.TasksExtension)
			n.give(`{"resultType": "task", ` + working + `}`)
		})
		s.onTask("tasks/get", `{"resultType": "complete", `+working+`, "result": {`+linkedTo+`}}`)
		s.onTask("tasks/update", `{"resultType": "complete"}`)
		s.onTask("tasks/cancel", `{"resultType": "complete"}`)
		token := s.token(ada)
		made := one.Request(token, wire.CallTool, "notes__echo", `"name": "notes__echo"`, takesTasks)
		task := taskIn(t, made)
		assert.Equal(t, "the kind of result", made.Result.ResultType, "task")
		named := fmt.Sprintf(`"taskId": %q`, task)
		elsewhere := s.w.Replica().OneAddress()
		elsewhere.Request(token, "tasks/get", task, named, takesTasks).Is(http.StatusOK, task, "mcp://notes/"+page)
		one.Request(token, "tasks/update", task, named+`, "inputResponses": {}`, takesTasks).
			Is(http.StatusOK, "complete")
		one.Request(token, "tasks/cancel", task, named, takesTasks).Is(http.StatusOK, "complete")
		one.Request(s.token(cy), "tasks/get", task, named, takesTasks).Is(http.StatusOK, "no such task")
		assert.Equal(t, "what reached the server", s.calls.Load(), 3)
	})
}
