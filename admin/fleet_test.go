package admin_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

func TestAFleetGetsWhatIsApprovedNowAndNoVariable(t *testing.T) {
	w := testbed.New(t)
	until := w.Clock.Now().Add(time.Hour).Format(time.RFC3339)
	w.Put(
		"/servers/trial",
		`{url: "https://trial.example/mcp?k=${env:TOKEN}$${HOME}", `+
			`scopes: [a], approved: true, approved_until: "`+until+`"}`,
	)
	type file map[string]map[string]struct{ Type, URL string }

	for format, key := range map[string]string{"vscode": "servers", "claude-code": "mcpServers"} {
		answer := w.AdminAs("auditor", get, "/fleet/"+format, "")
		got := testbed.Decode[file](answer)
		tickets := got[key]["tickets"]
		if len(got) != 1 || len(got[key]) != 4 || tickets.Type != "http" ||
			tickets.URL != testbed.Tickets ||
			strings.Contains(answer.Body, "payroll") ||
			strings.Contains(answer.Body, "${") {
			t.Errorf("%s: got %s", format, answer.Body)
		}
	}
	w.Clock.Advance(time.Hour)
	if answer := w.Admin(get, "/fleet/vscode", "").OK(); strings.Contains(answer.Body, "trial") {
		t.Errorf("an expired approval is in %s", answer.Body)
	}
	w.Admin(get, "/fleet/emacs", "").Is(http.StatusNotFound, "claude-code, vscode")
}

func TestEveryFormatLeavesOutWhatIsWithheld(t *testing.T) {
	w := testbed.New(t)
	w.Admin(http.MethodPost, "/suspensions", `{target: "server:wiki", reason: drill}`).OK()
	for _, format := range fleet.Formats() {
		answer := w.AdminAs("auditor", get, "/fleet/"+format.ID, "").Is(http.StatusOK, testbed.Tickets)
		assert.Lacks(t, answer.Body, "wiki", "payroll")
		assert.Equal(t, format.ID+" is TOML", answer.Header.Get("Content-Type") == fleet.TOML, format.ID == "codex")
	}
}

func TestAFileHasTheOneAddressAloneOrWithTheServersThatNeedTheirOwn(t *testing.T) {
	w := testbed.New(t)
	served := func(name, fields string) {
		w.Put("/servers/"+name, `{backend: {url: "https://`+name+`.example/mcp"}, approved: true, `+fields+`}`)
	}
	served("plain", `resources: [{prefix: "file:///"}]`)
	served("events", "events: [{name: filed}]")
	served("skills", `resources: [{prefix: "skill://triage/"}]`)
	served("pages", `resources: [{uri: "ui://board"}]`)
	w.Put("/servers/authz", `{url: "https://offline.example/mcp", approved: true}`)
	file := func(query string) map[string]struct{ URL string } {
		answer := w.Admin(get, "/fleet/cursor"+query, "").OK()
		return testbed.Decode[map[string]map[string]struct{ URL string }](answer)["mcpServers"]
	}
	for query, want := range map[string]string{
		"":               "authz chat events pages plain skills tickets wiki",
		"?address=one":   "authz",
		"?address=mixed": "authz authz-2 chat events pages skills",
	} {
		got := file(query)
		assert.Equal(t, "names for "+query, strings.Join(slices.Sorted(maps.Keys(got)), " "), want)
		assert.Equal(t, "the one address for "+query, got["authz"].URL == w.Issuer+"/mcp", query != "")
	}
	for query, want := range map[string]int{"": 9, "?address=mixed": 9, "?address=one": 1} {
		list := w.Admin(get, "/fleet/copilot-allowlist"+query, "").Is(http.StatusOK, `"`+w.Issuer+`/mcp"`)
		assert.Equal(t, "patterns for "+query, strings.Count(list.Body, "serverUrl"), want)
	}
	w.Admin(get, "/fleet/cursor?address=two", "").Is(http.StatusUnprocessableEntity, "address")
}
