package toolcall_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestACheckThatWouldExplodeIsCutShort(t *testing.T) {
	o := startNotes(testbed.New(t), `tools: [{name: q, risk: read, scope: notes.read}]`)
	node := func(op string) string {
		return `{"type": "object", "properties": {"op": {"const": "` + op + `"}, "of": {"$ref": "#/$defs/f"}}}`
	}
	o.offer(
		"q",
		"Queries.",
		`{"type": "object", "properties": {"f": {"$ref": "#/$defs/f"}}, "$defs": {"f": {"anyOf": [`+
			node("and")+`, `+node("or")+`, {"type": "string"}]}}}`,
	)
	nested := func(depth int) string {
		return `{"f": ` + strings.Repeat(`{"op": "or", "of": `, depth) + `"x"` + strings.Repeat("}", depth+1)
	}
	o.Call(o.token, "q", nested(50)).Stopped(wire.ArgumentsInvalid, "takes too long")
	o.Call(o.token, "q", nested(5)).Ran()
}

func TestAConditionsKeysHaveOneSpelling(t *testing.T) {
	o := startNotes(
		testbed.New(t),
		`tools: [{name: open, risk: write, scope: notes.write, `+
			`when: '!has(args.force) && !("wipe" in args) && !has(args.how.hard)'}]`,
	)
	o.offer("open", "Takes anything.", anyObject)
	for _, arguments := range []string{
		`{"Force": true, "how": {}}`, `{"WIPE": true, "how": {}}`, `{"how": {"Hard": true}}`,
	} {
		o.Call(o.token, "open", arguments).Stopped(wire.ArgumentsInvalid, "another case")
	}
	o.Call(o.token, "open", `{"how": {"Force": 1}}`).Ran()
}

func TestAMirroredHeaderAgreesWithItsArgument(t *testing.T) {
	o := startNotes(testbed.New(t), `tools: [{name: run, risk: write, scope: notes.write}]`)
	o.offer(
		"run",
		"Runs.",
		`{"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}`,
	)
	call := func(arguments, region string) testbed.Reply {
		return o.Post(
			o.token,
			`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", `+
				`"params": {"name": "run", "arguments": `+arguments+`}}`,
			"Mcp-Param-Region",
			region,
		)
	}
	call(`{"region": "staging"}`, "production").Is(http.StatusBadRequest, "-32020", "Mcp-Param-Region")
	call(`{}`, "production").Is(http.StatusBadRequest, "-32020", "Mcp-Param-Region")
	call(`{"region": "staging"}`, "staging").Ran()
}

func TestRoundsEndAtTenOrWithTheirApproval(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	o := startNotes(w, testbed.NotesContracts)
	var runs atomic.Int64
	o.backend.Server.AddTool(
		&mcp.Tool{Name: "purge", InputSchema: json.RawMessage(anyObject)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			runs.Add(1)
			return &mcp.CallToolResult{
				InputRequests: mcp.InputRequestMap{
					"sure": &mcp.ElicitParams{Mode: "url", URL: "https://notes.example/sure"},
				},
			}, nil
		},
	)
	state := ""
	again := func() {
		state = o.Request(
			o.token,
			wire.CallTool,
			"purge",
			`"name": "purge", "arguments": `+hello+`, "requestState": "`+state+`"`,
			`"elicitation": {"url": {}}`,
		).Result.RequestState
	}
	o.answer(ada, o.pending(o.token, hello), "allow")
	for range 12 {
		again()
	}
	assert.Equal(t, "the rounds of one approval", runs.Load(), 10)

	o.answer(ada, o.pending(o.token, hello), "allow")
	w.Clock.Advance(9 * time.Minute)
	state = ""
	again()
	w.Clock.Advance(time.Minute)
	again()
	assert.Equal(t, "with one more, before the second lapsed", runs.Load(), 11)
}

func TestAResourceIsNotRespeltPastItsEntry(t *testing.T) {
	w := testbed.New(t)
	o := startNotes(
		w,
		`resources: [{prefix: "archive://", scope: notes.read}, {prefix: "archive://hr/", scope: notes.write}]`,
	)
	o.token = o.Token(bo)
	for host, allowed := range map[string]bool{
		"hr":     false,
		"@hr":    false,
		"u:p@hr": false,
		"hr:":    false,
		"hr:80":  false,
		"hr.":    false,
		"hrs":    true,
	} {
		verdict := testbed.Decode[wire.Verdict](
			evaluate(
				w,
				`{`+o.subject()+`, "action": {"name": "resources/read"}, `+
					`"resource": {"type": "resource", "id": "archive://`+host+`/pay"}}`,
			),
		)
		assert.Equal(t, host, verdict.Decision, allowed)
	}
}

func TestDroppingAResourcesScopeTakesASecondPerson(t *testing.T) {
	w := testbed.New(t)
	const entry = `{url: "https://archive.example/mcp", approved: true, resources: [{prefix: "a://d/", scope: read}`
	w.Put("/servers/archive", entry+`, {prefix: "a://d/hr/", scope: hr}], scopes: [read, hr]}`)
	w.WithTwoPeople()
	w.Put("/servers/archive", entry+`], scopes: [read]}`)
	w.Admin(http.MethodGet, "/servers/archive", "").Is(http.StatusOK, "a://d/hr/")
	w.Admin(http.MethodGet, "/proposals", "").Is(http.StatusOK, "archive")
}
