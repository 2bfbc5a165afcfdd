package interop

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/test/assert"
)

const signInTool = "authz_sign_in"

var shortcutPattern = regexp.MustCompile(`http://127\.0\.0\.1:\d+/[A-Z2-7]{26}`)

// startTogether starts a client for each server at once.
func (l *laptop) startTogether(meanwhile func(), servers ...string) []*mcp.ClientSession {
	l.t.Helper()
	sessions := make([]*mcp.ClientSession, len(servers))
	var group errgroup.Group
	for i, server := range servers {
		group.Go(func() (err error) {
			sessions[i], err = l.dial("", nil, server)
			return err
		})
	}
	meanwhile()
	assert.NoError(l.t, group.Wait())
	return sessions
}

func TestCopiesOfConnectThatRaceCauseOneSignInAndOneRefresh(t *testing.T) {
	l := startLaptop(t)
	servers := []string{l.served("sessions"), l.served("stateless"), l.served("sessions"), l.served("stateless")}
	for _, session := range l.startTogether(func() { l.allowTrip(1) }, servers...) {
		assert.Equal(t, "the tools", l.toolsOf(session), "ask echo wait")
	}

	file := assert.Must(filepath.Glob(filepath.Join(l.env["HOME"], ".authz", "connect", "*.json")))[0]
	var stored map[string]any
	assert.NoError(t, json.Unmarshal(assert.Must(os.ReadFile(file)), &stored)) //nolint:gosec // The test's own.
	stored["refresh_at"] = "2000-01-01T00:00:00Z"
	assert.NoError(t, os.WriteFile(file, assert.Must(json.Marshal(stored)), 0o600))
	for _, session := range l.startTogether(func() {}, servers...) {
		assert.Equal(t, "the echo", l.says(session, "echo", nil), "echo ")
	}

	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)
	assert.Equal(t, "the codes", len(l.Receipts(t, receipt.Filter{Action: receipt.CodeIssue})), 1)
	assert.Contains(t, string(assert.Must(os.ReadFile(file))), `"authzr_2_`) //nolint:gosec // The test's own.
	l.RefusedNothing(t)
}

func TestASignInOutlivesAClientThatGivesUp(t *testing.T) {
	l := startLaptop(t)
	impatient := l.run(l.served("stateless"))
	_, err := impatient.Stdin.Write([]byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}` + "\n"))
	assert.NoError(t, err)
	impatient.Await(shortcutPattern)
	impatient.Signal(os.Kill)
	impatient.Wait()

	l.allowTrip(1)
	session := l.connect("", nil, l.served("stateless"))
	assert.Equal(t, "the echo", l.says(session, "echo", nil), "echo ")
	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)
}

func TestASlowPersonIsShownTheLinkAndThenGetsTheTools(t *testing.T) {
	l := startLaptop(t)
	l.env["PATH"] = t.TempDir() // There is no browser to open.
	var changed atomic.Bool
	session := l.connect("", &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed.Store(true) },
	}, l.served("sessions"))
	assert.NoError(t, session.Ping(t.Context(), nil))
	assert.Equal(t, "the tools", l.toolsOf(session), signInTool)
	told := assert.Must(session.ListTools(t.Context(), nil)).Tools[0].Description
	assert.Contains(t, told, "No browser could be opened", "--device")

	onward, err := rig.Client.Transport.RoundTrip(
		assert.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, shortcutPattern.FindString(told), nil)),
	)
	assert.NoError(t, err)
	assert.NoError(t, onward.Body.Close())
	assert.Contains(t, l.allow(onward.Header.Get("Location")), "You are signed in")
	assert.Eventually(t, "the client is told to list again", changed.Load)
	assert.Equal(t, "the tools", l.toolsOf(session), "ask echo wait")
	assert.Equal(t, "the echo", l.says(session, "echo", nil), "echo ")
	assert.Equal(t, "the prompts", len(assert.Must(session.ListPrompts(t.Context(), nil)).Prompts), 0)
	assert.Contains(t, l.says(session, signInTool, nil), "is signed in")
}

func TestConnectNamesWhatIsInTheWay(t *testing.T) {
	l := startLaptop(t)
	cause := []string{"not approved yet", "Known clients"}
	l.run("--sign-in", "--client-id=unlisted", l.vault).Fails(cause...)
	assert.Contains(t, l.says(l.connect("", nil, "--client-id=unlisted", l.vault), signInTool, nil), cause...)
	assert.Equal(t, "the trips to the browser", len(l.opened()), 0)

	l.signIn()
	assert.Contains(t, l.says(l.connect("", nil, l.served("closed")), signInTool, nil), "not_permitted", "receipt")
	l.run("--sign-in", l.served("closed")).Fails("not_permitted")
	l.run("http://mcp.example.com/tickets").Fails("must use https")
	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)
}

func TestSigningOutEndsRunningCopiesAndACallSignsInAgain(t *testing.T) {
	l := startLaptop(t).signIn()
	session := l.connect("", nil, l.vault)
	assert.Contains(t, l.says(session, rig.ReadTool, nil), "vault.read")

	assert.Equal(t, "the output", l.run("--sign-out", l.served("sessions")).Succeeds(), "Signed out.\n")
	assert.Equal(t, "the output", l.run("--sign-out", l.vault).Succeeds(), "Nobody was signed in.\n")
	_, err := session.ListTools(t.Context(), nil)
	assert.ErrorContains(t, err, "nobody is signed in")
	assert.Equal(t, "the trips to the browser", len(l.opened()), 1)

	var result *mcp.CallToolResult
	var call errgroup.Group
	call.Go(func() (err error) {
		result, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: rig.ReadTool})
		return err
	})
	l.allowTrip(2)
	assert.NoError(t, call.Wait())
	assert.Equal(t, "whether the call failed", result.IsError, false)
}

func TestSigningOutCallsOffASignInThatWaits(t *testing.T) {
	l := startLaptop(t)
	waiting := l.run("--sign-in", l.vault)
	waiting.Await(shortcutPattern)
	l.run("--sign-out", l.vault).Succeeds()
	waiting.Fails("called off")
}

func TestADeviceCodeReachesThePersonThroughTheClient(t *testing.T) {
	l := startLaptop(t)
	session := l.connect("", nil, "--device", l.served("sessions"))
	told := l.says(session, signInTool, nil)
	found := regexp.MustCompile(`open (\S+) on any device, and check that it shows the code (\S+)\.`).
		FindStringSubmatch(told)
	if found == nil {
		t.Fatalf("the tool gives no code: %s", told)
	}
	// A terminal joins the sign-in that waits.
	terminal := l.run("--sign-in", "--device", l.vault)
	terminal.Await(regexp.MustCompile(regexp.QuoteMeta(found[2])))

	_, err := rig.NewPlainBrowser(t).Authorize(found[1])
	assert.ErrorContains(t, err, "You allowed the device") // It ends on a page, and not at a redirect.
	terminal.Succeeds()
	assert.Equal(t, "the echo", l.says(session, "echo", nil), "echo ")
	assert.Equal(t, "the trips to this machine's browser", len(l.opened()), 0)
}

func TestADeviceSignInTakesOverFromABrowserThatNeverCame(t *testing.T) {
	l := startLaptop(t)
	byBrowser := l.run("--sign-in", l.vault)
	byBrowser.Await(shortcutPattern)
	l.run("--sign-in", "--device", l.vault).Await(regexp.MustCompile("on any device"))
	byBrowser.Fails("called off")
}
