package toolcall_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

// outcomesOf has true, false or an error's status for each evaluation.
func outcomesOf(answer testbed.Answer) string {
	var outcomes []string
	for _, verdict := range testbed.Decode[wire.Verdicts](answer.Is(http.StatusOK)).Evaluations {
		outcome := fmt.Sprint(verdict.Decision)
		if verdict.Context.Error != nil {
			outcome += fmt.Sprint(":", verdict.Context.Error.Status)
		}
		outcomes = append(outcomes, outcome)
	}
	return strings.Join(outcomes, " ")
}

func TestAnIncompleteEvaluationDoesNotFailItsBatch(t *testing.T) {
	o := startNotes(testbed.New(t), testbed.NotesContracts)
	const (
		whole    = `{"resource": {"type": "server", "id": "notes"}}`
		noAction = `{"action": {}, "resource": {"type": "server", "id": "notes"}}`
		noID     = `{"resource": {"type": "server"}}`
	)
	batch := func(semantic string, evaluations ...string) string {
		const format = `{%s, "action": {"name": "ping"}, "options": {"evaluations_semantic": %q}, "evaluations": [%s]}`
		return fmt.Sprintf(format, o.subject(), semantic, strings.Join(evaluations, ","))
	}
	ask := func(body string) testbed.Answer { return askAs(o.w, "notes-server", wire.EvaluationsPath, body) }
	for body, want := range map[string]string{
		batch("execute_all", whole, `{}`, noAction, noID, whole): "true false:400 false:400 false:400 true",
		batch("execute_all", `{"subject": {"id": "x"}}`):         "false:400",
		batch("deny_on_first_deny", whole, `{}`, whole):          "true false:400",
		batch("permit_on_first_permit", `{}`, whole, `{}`):       "false:400 true",
	} {
		assert.Equal(t, body, outcomesOf(ask(body)), want)
	}

	answer := ask(batch("execute_all", `{}`, noID))
	verdicts := testbed.Decode[wire.Verdicts](answer).Evaluations
	assert.Equal(t, "the code", verdicts[0].Context.Code, wire.InvalidRequest)
	assert.Contains(t, verdicts[0].Context.Error.Message, "a resource with its type and id")
	assert.Equal(t, "the receipt", verdicts[0].Context.Receipt, o.w.Receipt(answer).ID)
	assert.Equal(t, "the second's receipt", verdicts[1].Context.Receipt, verdicts[0].Context.Receipt)
	assert.Equal(t, "its outcome", o.w.Receipt(answer).Outcome, receipt.Deny)

	// What concerns the whole request is still an HTTP error.
	askAs(o.w, "nobody", wire.EvaluationsPath, batch("execute_all", `{}`)).Is(http.StatusUnauthorized)
	askAs(o.w, "tickets-server", wire.EvaluationsPath, batch("execute_all", `{}`, whole)).Is(http.StatusForbidden)
	ask(batch("execute_all")).Is(http.StatusBadRequest)
	ask(batch("execute_all", strings.Repeat(`{},`, 100)+`{}`)).Is(http.StatusBadRequest, "at most 100")
}

func TestAnIncompleteEntryDoesNotFailItsList(t *testing.T) {
	o := startNotes(testbed.New(t), testbed.NotesContracts+`, resources: [{prefix: "notes://", scope: notes.read}]`)
	entry := func(uri string) string {
		const format = `{"resource": {"type": "resource", "id": %q, "properties": {"definition": {"uri": %[1]q}}}}`
		return fmt.Sprintf(format, uri)
	}
	// With more than 100, it is refused unless it is still taken for a list.
	entries := strings.Repeat(`{},`, 100) + entry("notes://one") + "," + entry("") + "," + entry("other://one")
	body := fmt.Sprintf(`{%s, "action": {"name": "resources/list"}, "evaluations": [%s]}`, o.subject(), entries)
	got := outcomesOf(askAs(o.w, "notes-server", wire.EvaluationsPath, body))
	assert.Equal(t, "the outcomes", got, strings.Repeat("false:400 ", 100)+"true false:400 false")
}
