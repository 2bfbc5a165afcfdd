package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
)

func TestAToolThatCannotBeCalledIsNamedWithItsKeyword(t *testing.T) {
	report := inspectListing(t, `"result": {"tools": [`+
		`{"name": "bare"}, {"name": "unset", "inputSchema": {"type": "object", "required": null}},`+
		`{"name": "snooze", "inputSchema": {"properties": {"days\u202e": {"minimum": "1"}}}},`+
		`{"name": "long", "description": "`+strings.Repeat("a", 256<<10)+`"}]}`)
	var found []string
	for _, tool := range report.Tools {
		if tool.Uncallable != nil {
			found = append(found, tool.Name+" "+tool.Uncallable.Keyword)
		}
	}
	assert.Equal(t, report.Failure, fmt.Sprint(found), "[snooze minimum long inputSchema]")
	assert.Contains(t, strings.Join(report.Notes, "\n"),
		`Tool "snooze" cannot be called: its minimum at "/properties/days\u202e" is not a number.`,
		`Tool "long" cannot be called: its inputSchema is in a definition of more than 256 KiB.`)
}
