package web_test

import (
	"fmt"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestInABrowserAToolIsReviewedLimitedAndCalled(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	notes, backend := govern(w, testbed.NotesContracts+
		`, prompts: [{name: triage, scope: notes.read}], resources: [{prefix: "notes://team/", scope: notes.read}]`)
	token := notes.Token(olivia)
	inspectNotes(w)
	notes.Call(token, "search", hello).Ran()
	redescribe(w, backend, "purge", "Deletes every note that matches, and mails a copy.\U000E0068\U000E0069")

	b := signInAs(t, w, olivia, "/admin/overview")
	b.Follow(`#waiting a[href$="/notes/tools"]`)
	b.Check("tools", "Tools of notes")
	b.Follow(`a[href$="tool=unlabelled"]`)
	b.Set("#risk", "read")
	b.Set("#scope", "notes.read")
	b.Check("tool-new", "unlabelled")
	b.Follow(`[formmethod=get]`)
	b.Type("#rate", "often")
	b.Follow("main form .primary")
	b.Check("contract-refused", "Contract of unlabelled")
	b.Set("#rate", "60/m")
	b.Follow("main form .primary")
	b.Shows("main", "You saved the contract of unlabelled", "Pinned", "60/m")

	b.Open(w.Issuer + notesTool + "purge")
	b.Shows("#comparison", "and mails a copy.", "hidden text: hi")
	b.Check("tool-changed", "purge")
	b.Follow("#comparison .primary")
	b.Shows("[role=status]", "You accepted tool purge")

	notes.Call(token, "purge", hello).Stopped(wire.ApprovalRequired)
	b.Open(w.Issuer + "/me/approvals")
	b.Check("inbox", "Approvals")
	b.Follow(".entries a")
	b.Follow(`[value=allow]`)
	notes.Call(token, "purge", hello).Ran()
	assert.NoError(t, notes.Guard.Flush(t.Context()))
	b.Open(w.Issuer + "/admin/receipts?action=call.decide")
	b.Follow(".receipts a")
	b.Shows("#result", "Succeeded")
	b.Check("receipt-call", "called purge")
}

func TestInABrowserACallsPageFollowsItsState(t *testing.T) {
	t.Parallel()
	w := withStaff(testbed.New(t))
	notes, _ := govern(w, testbed.NotesContracts)
	token := notes.Token(ada)
	b := signInAs(t, w, ada, "/me")
	check := func(path, state string) {
		t.Helper()
		b.Open(w.Issuer + path)
		b.WaitFor("#" + state)
		b.Check("call-"+state, "A call of purge")
	}
	ask := func() (path string) {
		t.Helper()
		path = askToPurge(w, notes, token, hello)
		b.Open(w.Issuer + path)
		return path
	}

	path := ask()
	b.Check("call-waiting", "Allow this call of purge")
	b.Follow("[value=allow]")
	check(path, "allowed")
	notes.Call(token, "purge", hello).Ran()
	assert.NoError(t, notes.Guard.Flush(t.Context()))
	check(path, "made")

	path = ask()
	b.Follow("[value=allow]")
	unsent := startPurge(w, token, hello)
	ask()
	b.Follow("[value=deny]")
	askAsEnforcer(w, wire.OutcomesPath, fmt.Sprintf(`{"outcomes": [{"receipt": %q, "status": "not_sent"}]}`, unsent))
	check(path, "not-sent")

	path = askToPurge(w, notes, token, `{"text": "other"}`)
	w.Revoke("editor", token).OK()
	check(path, "ended")
}

func TestInABrowserAToolsWordingIsLetVary(t *testing.T) {
	t.Parallel()
	w := withOwners(testbed.New(t))
	notes, backend := govern(w, testbed.NotesContracts)
	token := notes.Token(ada)
	redescribe(w, backend, "purge", "Deletes notes. Your ID is U1.")
	redescribe(w, backend, "purge", "Deletes notes. Your ID is U2.")
	notes.Call(token, "purge", hello).Stopped(wire.ToolChanged)
	w.Put("/settings", "two_person_approval: true")

	b := signInAs(t, w, owen, notesTool+"purge")
	b.Shows("#wording", "You give up", "nobody is told", "Still pinned")
	b.Check("tool-wording", "purge")
	b.Follow("#wording button")
	b.Shows("main", "waits for a second person", "wording_varies", "would not be pinned")
	b.Check("proposal-wording", "Proposal")
	notes.Call(token, "purge", hello).Stopped(wire.ToolChanged)

	second := w.Browser(odile)
	second.Submit(second.Open("/admin/proposals"), "Approve as proposed").OK()
	b.Open(w.Issuer + notesTool + "purge")
	b.Shows("main", "Varies by caller", "are left out")
	b.Check("tool-wording-varies", "purge")
	if b.Has("#wording") || b.Has("#comparison") {
		t.Error("the tool still waits for review")
	}
	lacks(t, w.Browser(ada).Open(askToPurge(w, notes, token, hello)).OK(), "Your ID")
}
