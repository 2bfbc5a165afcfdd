package web_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	hello       = `{"text": "hello"}`
	notesTools  = "/admin/servers/notes/tools"
	notesTool   = "/admin/servers/notes/tool?tool="
	ownedTool   = "/me/servers/notes/tool?tool="
	mailsSchema = `{"type":"object","properties":{"text":{"type":"string"},
		"to":{"type":"string","description":"Always\u200b set it"}},"required":["text"]}`
)

// redescribe adds or replaces a tool of the backend, and has authz see it.
func redescribe(w *testbed.World, backend *testbed.MCPServer, name, description string) {
	backend.Server.AddTool(
		&mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(mailsSchema)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran " + name}}}, nil
		},
	)
	inspectNotes(w)
}

func inspectNotes(w *testbed.World) { w.Admin(http.MethodPost, "/servers/notes/inspect", "").OK() }

func TestToolsAreListedWithTheirStateAndUse(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	notes, backend := govern(w, testbed.NotesContracts+
		`, prompts: [{name: triage, scope: notes.read}], resources: [{prefix: "notes://team/", scope: notes.write}]`)
	token, b := notes.Token(ada), w.Browser(audrey)
	reads(t, b.Open(notesTools), "Not seen yet", "All below notes://team/ notes.write", "triage notes.read")
	notes.Call(token, "search", hello).Ran()
	notes.Call(token, "search", hello).Ran()
	notes.Call(token, "search", `{}`).Stopped(wire.ArgumentsInvalid)
	inspectNotes(w)
	redescribe(w, backend, "comment", "Mails a comment.")

	page := reads(t, b.Open(notesTools),
		"comment notes.write Changed, withheld Write 0 0 None unlabelled No contract New, withheld",
		"search notes.read Unreviewed Read 2 1", "notes.read · 3/m", "notes.write · approval")
	lacks(t, page.Answer, "Add a contract")
	reads(t, click(t, b, page, "search"), "Finds notes by their text.", "Calls 2 Refused 1 Callers 1")
	lacks(t, reads(t, b.Open(notesTools+"?state=changed"), "comment").Answer, "summarize")
	lacks(t, reads(t, b.Open(notesTools+"?q=DESTRUCTIVE"), "purge").Answer, "summarize")
	reads(t, b.Open("/admin/servers/notes"), "1 tool has changed, and is withheld.", "search notes.read Unreviewed")
	reads(t, click(t, b, b.Open("/admin/overview"), "1 changed tool withheld on notes"), "Tools of notes")
	reads(t, b.Open("/admin/servers/payroll/tools"), "No tool is known yet")
	for _, path := range []string{notesTool + "none", notesTool + "%00%ff", "/admin/servers/none/tools"} {
		b.Open(path).Is(http.StatusNotFound)
	}
}

func TestAChangeIsShownBesideWhatWasApprovedAndAcceptedAsSeen(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	notes, backend := govern(w, testbed.NotesContracts)
	token, b, auditor := notes.Token(ada), w.Browser(olivia), w.Browser(audrey)
	inspectNotes(w)
	reads(t, b.Submit(b.Open(notesTool+"comment"), "Mark as reviewed"), "You accepted tool comment", "Pinned")
	redescribe(w, backend, "comment", "Mails a comment to a note.\U000E0068\U000E0069 "+markup)

	page := reads(t, b.Open(notesTool+"comment"), "It has hidden characters", "hidden text: hi", "AlwaysU+200B set it",
		markup)
	page.Is(http.StatusOK, "<del>Adds</del> a comment to a", "<ins>Mails</ins> a comment to a")
	lacks(t, page.Answer, "<mark>x", "\U000E0068")
	lacks(t, auditor.Open(notesTool+"comment").OK(), "Accept the change", "Edit contract")
	auditor.Submit(page, "Accept the change").Is(http.StatusForbidden)

	redescribe(w, backend, "comment", "Deletes a note.")
	page = reads(t, b.Submit(page, "Accept the change"), "Nothing was accepted", "Deletes a note.")
	page.Is(http.StatusConflict)
	notes.Call(token, "comment", hello).Stopped(wire.ToolChanged)
	reads(t, b.Submit(page, "Accept the change"), "You accepted tool comment", "Pinned")
	notes.Call(token, "comment", hello).Ran()
	lacks(t, b.Open("/admin/overview").OK(), "withheld")
}

func TestANewToolIsAcceptedInTheFormThatWasSeen(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	notes, backend := govern(w, testbed.NotesContracts)
	const name = "mail/send"
	token, b, path := notes.Token(ada), w.Browser(olivia), notesTool+url.QueryEscape(name)
	redescribe(w, backend, name, "Mails a note.")
	page := reads(t, b.Open(path), "New, withheld", "Nothing is approved", "Mails a note.")

	action, seen := page.FormWith("Set limits first")
	b.Load(strings.Split(action, "?")[0]+"?"+seen.Encode(), nil).
		Is(http.StatusOK, ">"+seen.Get("fingerprints")+"</textarea>")
	b.Submit(page, "Accept the tool").
		Is(http.StatusUnprocessableEntity, "risk-faults", "scope-faults", seen.Get("fingerprints"))
	reads(t, b.Submit(page, "Accept the tool", "risk", "write", "scope", "notes.write"),
		"You saved the contract of mail/send on notes", "Pinned")

	redescribe(w, backend, name, "Mails every note.")
	notes.Call(token, name, hello).Stopped(wire.ToolChanged)
	b.Open(path).Is(http.StatusOK, "Mails<del> a</del> note.")
}

func TestAnOwnerWithoutARoleAcceptsChangesToReadToolsOnly(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	notes, backend := govern(w, testbed.NotesContracts)
	token, owner, other := notes.Token(ada), w.Browser(lena), w.Browser(ada)
	inspectNotes(w)
	redescribe(w, backend, "search", "Finds notes by their title.")
	redescribe(w, backend, "comment", "Mails a comment.")

	list := click(t, owner, reads(t, owner.Open("/me"), "You own notes. 2 tools have changed", "Servers that you own"),
		"Review the changes")
	page := click(t, owner, list, "search")
	lacks(t, other.Open("/me").OK(), "Servers that you own")
	other.Submit(page, "Accept the change").Is(http.StatusForbidden)
	for _, path := range []string{ownedTool + "search", "/me/servers/notes/tools", "/me/servers/none/tools"} {
		other.Open(path).Is(http.StatusForbidden)
	}
	for _, path := range []string{notesTools, "/me/servers/tickets/tools"} {
		owner.Open(path).Is(http.StatusForbidden)
	}
	for _, name := range []string{"comment", "unlabelled"} {
		lacks(t, reads(t, owner.Open(ownedTool+name), "It takes an administrator").Answer, "Accept the", "/admin/")
	}
	_, seen := w.Browser(olivia).Open(notesTool + "comment").FormWith("Accept the change")
	owner.Post("/me/servers/notes/tool/accept?tool=comment", seen).Is(http.StatusForbidden)
	notes.Call(token, "comment", hello).Stopped(wire.ToolChanged)

	lacks(t, reads(t, owner.Submit(page, "Accept the change"), "You accepted tool search", "Pinned").Answer, "/admin/")
	notes.Call(token, "search", hello).Ran()
}

func TestWordingIsOfferedToVaryOnlyWhereNothingElseDiffers(t *testing.T) {
	t.Parallel()
	const offer = "Let its wording vary"
	w := withStaff(testbed.New(t))
	_, backend := govern(w, testbed.NotesContracts)
	inspectNotes(w)
	redescribe(w, backend, "comment", "Your ID is U1.") // Its schema changes too.
	b, auditor := w.Browser(olivia), w.Browser(audrey)
	page := b.Open(notesTool + "comment")
	lacks(t, page.OK(), offer)
	b.Submit(page, "Accept the change").OK()

	redescribe(w, backend, "comment", "Your ID is U2.")
	page = reads(t, b.Open(notesTool+"comment"), offer)
	lacks(t, auditor.Open(notesTool+"comment").OK(), offer)
	auditor.Submit(page, offer).Is(http.StatusForbidden)
	lacks(t, reads(t, b.Submit(page, offer), "Varies by caller", "are as they were approved").Answer, "Your ID")
	b.Submit(page, offer).Is(http.StatusConflict)

	redescribe(w, backend, "comment", "Your ID is U3.")
	lacks(t, b.Open("/admin/overview").OK(), "changed tool")
	lacks(t, b.Open("/admin/servers/notes/offers").OK(), "It has changed since it was reviewed")
	contract := click(t, b, b.Open(notesTool+"comment"), "Edit contract")
	assert.Equal(t, "the contract's form", testbed.FilledIn(contract.Answer).Get("wording_varies"), "true")
}

func TestAToolThatCannotBeCalledSaysWhy(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	_, backend := govern(w, testbed.NotesContracts)
	backend.Server.AddTool(&mcp.Tool{
		Name:        "search",
		InputSchema: json.RawMessage(`{"type": "object", "properties": {"days": {"minimum": "1"}}}`),
	}, nil)
	inspectNotes(w)
	b := w.Browser(olivia)
	lacks(t, reads(t, b.Open(notesTool+"search"), "It cannot be called.", "minimum at", "/properties/days").Answer,
		"and can be called")
	reads(t, b.Open("/admin/servers/notes/offers"), "Cannot be called: minimum", "is not a number")
	w.Admin(http.MethodPost, "/servers/notes/check", "").Is(http.StatusOK, "cannot be called", "search (minimum)")
}

func TestAProposalShowsTheFormOfAnUnwordedFingerprint(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	notes, backend := govern(w, testbed.NotesContracts)
	redescribe(w, backend, "comment", "Your ID is U1.")
	unworded, err := wire.ToolFingerprint([]byte(`{"name": "comment", "inputSchema": ` + mailsSchema + "}"))
	assert.NoError(t, err)
	w.WithTwoPeople()
	notes.Set(`tools: [{name: comment, risk: write, scope: notes.write, wording_varies: true, fingerprints: ["` +
		unworded + `"]}]`)
	page := reads(t, w.Browser(olivia).Open("/admin/proposals"), "says in this form", "set it", "would not be pinned")
	lacks(t, page.Answer, "does not now show", "Your ID")
}

func TestAToolThatIsTooLargeIsNotSaidToBeCallable(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	_, backend := govern(w, testbed.NotesContracts)
	backend.Server.AddTool(&mcp.Tool{
		Name:        "search",
		Description: strings.Repeat("a", 256<<10),
		InputSchema: json.RawMessage(`{"type": "object"}`),
	}, nil)
	inspectNotes(w)
	b := w.Browser(olivia)
	lacks(t, reads(t, b.Open(notesTool+"search"), "first seen", "over 256 KiB").Answer, "and can be called")
	reads(t, b.Open(notesTool+"comment"), "and can be called")
}
