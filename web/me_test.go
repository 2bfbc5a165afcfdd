package web_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

var copyable = regexp.MustCompile(`class="copyable"><code>(.*?)</code>`)

func setUpLines(page testbed.Page) (lines []string) {
	for _, line := range copyable.FindAllStringSubmatch(page.OK().Body, -1) {
		lines = append(lines, html.UnescapeString(line[1]))
	}
	return lines
}

func TestAPersonSeesTheServersThatThePolicyGivesThem(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	w.Put("/rules/finance",
		`{effect: allow, who: ["group:finance"], servers: [payroll, wiki], clients: [ide], scopes: ["*"]}`)
	one := w.Issuer + "/mcp"
	all := []string{one, testbed.Chat, testbed.Tickets, testbed.Wiki}
	for _, test := range []struct {
		groups, servers []string
		reads, lacks    string
	}{
		{[]string{"support"}, all, "tickets.read tickets.write", "Example IDE"},
		{[]string{"support"}, all, "chat.read Only through Example Editor", "payroll"},
		{[]string{"support", "contractors"}, all, "tickets.read", "tickets.write"},
		{[]string{"finance"}, []string{one, testbed.Wiki}, "Only through Example IDE", "payroll"},
		{nil, nil, "No server has been approved for you", "tickets"},
	} {
		page := reads(t, w.Browser(testbed.Person("ada", test.groups...)).Open("/me?app=url"), test.reads)
		lacks(t, page.Answer, test.lacks)
		if got := setUpLines(page); !slices.Equal(got, test.servers) {
			t.Errorf("%v see %v, want %v", test.groups, got, test.servers)
		}
	}
}

// withOneServer gives a person who may use nothing else.
func withOneServer(t *testing.T, url string) *testbed.Browser {
	w := testbed.New(t).WithSignIn()
	w.Put("/servers/eu.billing", fmt.Sprintf("{url: %q, approved: true, scopes: [read]}", url))
	w.Put("/rules/billing", `{effect: allow, who: ["user:*"], servers: [eu.billing], scopes: ["*"]}`)
	return w.Browser(testbed.Person("ada"))
}

func TestEachAppHasItsSetUpLine(t *testing.T) {
	b := withOneServer(t, billing)
	page := b.Open("/")
	for app, want := range map[string]string{
		"Claude Code": "claude mcp add --transport http --scope user eu-billing " + billing,
		"VS Code":     `code --add-mcp '{"name":"eu-billing","type":"http","url":"` + billing + `"}'`,
		"Cursor":      `"eu-billing": {"url": "` + billing + `"}`,
		"Codex":       "codex mcp add eu-billing --url " + billing,
		"ChatGPT":     billing,
	} {
		if got := setUpLines(click(t, b, page, app)); !slices.Equal(got, []string{want}) {
			t.Errorf("for %s got %q, want %q", app, got, want)
		}
	}
	reads(t, b.Open("/me?app=unknown"), "claude mcp add")
}

func TestAnOddURLStaysOneShellWord(t *testing.T) {
	const odd = `https://mcp.example.com/a';echo;'$(echo)*?x=$HOME&y=!`
	b := withOneServer(t, odd)
	lastWord := func(app string, count int) string {
		line := setUpLines(b.Open("/me?app=" + app))[0]
		//nolint:gosec // How a shell reads it is the test.
		printed, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+line).Output()
		split := strings.Split(strings.TrimSuffix(string(printed), "\n"), "\n")
		if err != nil || len(split) != count {
			t.Fatalf("a shell reads %s as %q, %v", line, split, err)
		}
		return split[count-1]
	}
	var inJSON struct{ URL string }
	err := json.Unmarshal([]byte(lastWord("vscode", 3)), &inJSON)
	if got := []string{
		lastWord("claude-code", 9),
		lastWord("codex", 6),
		inJSON.URL,
	}; err != nil ||
		!slices.Equal(got, []string{odd, odd, odd}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAPersonSeesTheAppsThatHoldTheirTokens(t *testing.T) {
	w := askingPeople(testbed.New(t))
	b := w.Browser(ada)
	w.Browser(grace).Authorize("cli").Decide("allow").Redeem().Granted()
	unredeemed := b.Authorize("ide")
	reads(t, b.Open("/me"), "No app is signed in as you")

	unredeemed.Redeem().Granted()
	b.Authorize("ide", "resource", testbed.Wiki).Redeem().Granted()
	b.AuthorizeAtIDP("cli").Decide("allow").Redeem().Granted()
	b.Authorize(w.Site.Publish("/agent.json")).Decide("allow").Redeem().Granted()
	reads(t, b.Open("/me"), "Example IDE tickets wiki", "ide.example.com",
		"Example CLI Can ask for any of your servers",
		"Example Agent "+strings.TrimPrefix(w.Site.URL, "https://")+" Not reviewed tickets")
}

func TestEndingAClientEndsItsGrantsFromThatPersonOnly(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		b := w.WithSignIn().Browser(ada)
		tickets := b.Authorize("cli").Decide("allow").Redeem().Granted()
		wiki := b.Authorize("cli", "resource", testbed.Wiki).Redeem().Granted()
		unredeemed := b.Authorize("cli")
		otherClient := b.Authorize("ide").Redeem().Granted()
		otherPerson := w.Browser(grace).Authorize("cli").Decide("allow").Redeem().Granted()

		b.Post("/me/end-client", testbed.Form("client", "cli"), "Origin", "https://other.example").
			Is(http.StatusForbidden)
		for _, client := range []string{"", "editor", "%"} {
			lacks(t, b.Post("/me/end-client", testbed.Form("client", client)).
				Is(http.StatusOK, "Example CLI", "Example IDE"), "has been signed out")
		}
		w.Exchange(tickets.AccessToken).Granted()
		lacks(t, b.Submit(b.Open("/me"), "Example CLI").
			Is(http.StatusOK, "has been signed out", "Example IDE"), "Example CLI")

		for _, answer := range []testbed.Answer{
			w.Refresh("cli", tickets.RefreshToken), w.Refresh("cli", wiki.RefreshToken), unredeemed.Redeem(),
		} {
			answer.Refused(wire.InvalidGrant, "")
		}
		w.Exchange(tickets.AccessToken).Is(http.StatusBadRequest)
		w.Refresh("ide", otherClient.RefreshToken).Granted()
		w.Refresh("cli", otherPerson.RefreshToken).Granted()
		if !b.Authorize("cli").Asks() {
			t.Error("the client came back without asking")
		}
	})
}
