package toolcall_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/authz/authz/guard"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const fromTo = `{"from": 1, "to": 2}`

func searchRequiring(names string) string {
	return `{"name": "search", "inputSchema": {"type": "object", "required": [` + names + `]}}`
}

func worded(id, more string) string {
	return `{"name": "search", "title": "For ` + id + `", "description": "Your ID is ` + id + `."` + more + "}"
}

func formOf(definition string) wire.ToolForm {
	return assert.Must(wire.ReadToolForm([]byte(definition)))
}

func searchWith(keys string) string {
	return "tools: [{name: search, risk: read, scope: notes.read, " + keys + "}]"
}

func approving(fingerprints ...string) string {
	return `fingerprints: ["` + strings.Join(fingerprints, `", "`) + `"]`
}

func (e *enforcer) isListed(definition string) bool {
	return e.ask(wire.ListTools, "{}", `{"definition": `+definition+"}").Decision
}

// callShown returns why a call is refused, if it is. The definition is sent only if it is asked for.
func (e *enforcer) callShown(definition, arguments string) wire.Reason {
	verdict := e.ask(wire.CallTool, arguments, "{}")
	if verdict.Context.NeedsDefinition {
		e.lookups++
		verdict = e.ask(wire.CallTool, arguments, `{"definition": `+definition+"}")
	}
	return verdict.Context.Reason
}

func (e *enforcer) offered() string {
	verdict := testbed.Decode[wire.Verdict](evaluate(e.at, fmt.Sprintf(
		`{%s, "action": {"name": %q}, "resource": {"type": "server", "id": "notes"}}`, e.subject, wire.Describe)))
	return fmt.Sprintf("%s", verdict.Context.Offer.Tools)
}

func TestAFingerprintOfAnEarlierReleaseApprovesEveryOrder(t *testing.T) {
	reviewed, reordered := searchRequiring(`"to", "from"`), searchRequiring(`"from", "to"`)
	earlier := formOf(reviewed).AsSent
	// Each leaves the database as that release would have.
	stored := func(pinned string) func(*notesWorld) {
		return func(o *notesWorld) {
			db, now := o.w.Database().Exec(t.Context()), o.w.Clock.Now().UnixMilli()
			assert.NoError(
				t,
				db.Exec(`INSERT INTO tool_states (tenant, server, name, version, shown, definition, pinned,
				last_approved, changed_ms, seen_ms) VALUES ('default', 'notes', 'search', 'v', ?, ?, ?, ?, ?, ?)`,
					earlier, reviewed, pinned, earlier, now, now).Error,
			)
			assert.NoError(t, db.Exec(`INSERT INTO tool_definitions VALUES ('default', ?, ?)`, earlier, reviewed).Error)
		}
	}
	for name, test := range map[string]struct {
		keys    string
		prepare func(*notesWorld)
		state   toolcall.ToolState
	}{
		"reviewed":   {approving(earlier), stored(""), toolcall.Reviewed},
		"first seen": {"rate: 99/m", stored(earlier), toolcall.Unreviewed},
		"in a manifest alone": {
			approving(earlier),
			func(o *notesWorld) { o.enforcerFor(ada, o.w).isListed(reviewed) },
			toolcall.Reviewed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Each(t, func(t *testing.T, w *testbed.World) {
				o := startNotes(w, searchWith(test.keys))
				test.prepare(o)
				for _, shown := range []string{reordered, reviewed, reordered} {
					e := o.enforcerFor(ada, w)
					assert.Equal(t, "a call", e.callShown(shown, fromTo), "")
					assert.Equal(t, "the list", e.isListed(shown), true)
					assert.Equal(t, "a bad call", e.callShown(shown, `{"to": 1}`), wire.ArgumentsInvalid)
					w.Clock.Advance(6 * time.Minute)
				}
				status := o.standing("search")
				assert.Equal(t, "its status",
					fmt.Sprint(status.State, status.Varies, status.Fingerprint), fmt.Sprint(test.state, false, earlier))
				e := o.enforcerFor(ada, w)
				assert.Equal(t, "one name less", e.isListed(searchRequiring(`"to"`)), false)
				assert.Equal(t, "undone", e.isListed(reordered), true)
				assert.Equal(t, "and called", e.callShown(reordered, fromTo), "")
			})
		})
	}
}

func TestAnInspectionTakesAnEarlierFingerprintForAnotherOrder(t *testing.T) {
	o := startNotes(testbed.New(t), testbed.NotesContracts)
	inspectWith := func(required string) (found inspect.Tool) {
		o.offer("a", "Moves.", `{"type": "object", "required": [`+required+`]}`)
		return testbed.Decode[inspect.Report](o.w.Admin(http.MethodPost, "/servers/notes/inspect", "")).Tools[0]
	}
	first := inspectWith(`"to", "from"`)
	earlier := formOf(string(first.Definition)).AsSent
	o.Set("tools: [{name: a, risk: read, scope: notes.read, " + approving(earlier) + "}]")
	assert.Equal(t, "before it is seen again", o.standing("a").State, toolcall.Reviewed)
	second := inspectWith(`"from", "to"`)
	assert.Equal(t, "its fingerprint", second.Fingerprint, first.Fingerprint)
	assert.Equal(t, "what approves it", second.ApprovedAs, earlier)
	o.w.Admin(http.MethodPost, "/servers/notes/check", "").Is(http.StatusOK, "as it was approved")
	assert.Equal(t, "what approves a change", inspectWith(`"to"`).ApprovedAs, "")
}

func TestWordingMayVaryWhileAllElseStaysPinned(t *testing.T) {
	const schema = `, "inputSchema": {"required": ["to"]}, "annotations": {"readOnlyHint": true}`
	hers, his := worded("U1", schema), worded("U2", schema)
	for name, keys := range map[string]string{
		"first seen":           "rate: 99/m",
		"reviewed as she sees": approving(formOf(hers).Fingerprint),
		"reviewed without it":  approving(formOf(hers).Fingerprint, formOf(hers).Unworded),
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Each(t, func(t *testing.T, w *testbed.World) {
				o, replica := startNotes(w, searchWith(keys)), w.Replica()
				she, he := o.enforcerFor(ada, w), o.enforcerFor(bo, replica)
				assert.Equal(t, "her call", she.callShown(hers, fromTo), "")
				assert.Equal(t, "his list", he.isListed(his), false)
				assert.Equal(t, "his call", he.callShown(his, fromTo), wire.ToolChanged)
				assert.Equal(t, "the case is seen", o.standing("search").OnlyWording, true)

				o.Set(searchWith(keys + ", wording_varies: true"))
				assert.Equal(t, "it waits no longer", o.standing("search").State == toolcall.Changed, false)
				assert.Equal(t, "his call, at once", he.callShown(his, fromTo), "")
				for n := range 10 {
					e := o.enforcerFor(testbed.Person(fmt.Sprint("p", n), "support"), w)
					assert.Equal(t, "another's list", e.isListed(worded(fmt.Sprint("P", n), schema)), true)
				}
				assert.Equal(t, "a bad call", she.callShown(hers, "{}"), wire.ArgumentsInvalid)
				for _, other := range []string{
					worded("U2", strings.Replace(schema, `["to"]`, `["to"], "description": "Mail it."`, 1)),
					worded("U2", strings.Replace(schema, "true", "false", 1)),
					worded("U2", schema+`, "outputSchema": {}`),
					`{"name": "search", "description": ["Mail it."]` + schema + "}",
				} {
					assert.Equal(t, other, he.isListed(other), false)
					assert.Equal(t, "its call", he.callShown(other, fromTo), wire.ToolChanged)
				}
				assert.Equal(t, "as it was", he.isListed(his), true)
				assert.Equal(t, "his call", he.callShown(his, fromTo), "")

				o.Set(searchWith(keys))
				assert.Equal(t, "pinned again", he.callShown(his, fromTo), wire.ToolChanged)
				assert.Equal(t, "her own form", she.callShown(hers, fromTo), "")
			})
		})
	}
}

func TestStoredWordingIsShownToNobody(t *testing.T) {
	const schema = `, "inputSchema": {"required": ["to"]}`
	hers, his := worded("U1", schema), worded("U2", schema)
	w := testbed.New(t)
	o := startNotes(w, searchWith(approving(formOf(hers).Fingerprint)+", wording_varies: true"))
	she, he := o.enforcerFor(ada, w), o.enforcerFor(bo, w)
	assert.Equal(t, "before the reviewed form is seen", he.isListed(his), false)
	assert.Equal(t, "her list", she.isListed(hers), true)
	call := he.ask(wire.CallTool, fromTo, `{"definition": `+his+"}")
	assert.Equal(t, "his call", call.Decision, true)

	var stored []string
	assert.NoError(t, w.Database().Read(t.Context()).
		Raw("SELECT definition FROM tool_states UNION SELECT definition FROM tool_definitions").Scan(&stored).Error)
	assert.Equal(t, "his wording is stored", strings.Contains(fmt.Sprint(stored), "U2"), false)
	for place, shown := range map[string]string{
		"the offer":   he.offered(),
		"the status":  w.Admin(http.MethodGet, "/servers/notes/tools", "").Body,
		"the receipt": w.Admin(http.MethodGet, "/receipts/"+call.Context.Receipt+"/basis", "").Body,
	} {
		if strings.Contains(shown, "U1") || !strings.Contains(shown, `"required"`) {
			t.Errorf("%s has %s", place, shown)
		}
	}
}

func TestAnOfferLacksTheWordingOfAToolWithAFormForEach(t *testing.T) {
	hers, his := worded("U1", ""), worded("U2", "")
	o := startNotes(testbed.New(t), searchWith(approving(formOf(hers).Fingerprint, formOf(his).Fingerprint)))
	she := o.enforcerFor(ada, o.w)
	she.isListed(hers)
	assert.Contains(t, she.offered(), "U1")
	o.enforcerFor(bo, o.w).isListed(his)
	assert.Equal(t, "once it varies", she.offered(), `[{"name":"search"}]`)
}

func TestANameThatWasKeptAloneApprovesNoOtherTool(t *testing.T) {
	large := worded("U1", `, "inputSchema": {"title": "`+strings.Repeat("a", 256<<10)+`"}`)
	o := startNotes(testbed.New(t), searchWith(approving(formOf(large).Fingerprint)+", wording_varies: true"))
	e := o.enforcerFor(ada, o.w)
	assert.Equal(t, "the large one", e.callShown(large, "{}"), wire.ArgumentsInvalid)
	assert.Equal(t, "one without a schema", e.isListed(worded("U1", "")), false)
}

// wordsForEach is a backend that describes its tool with the subject of Authz-Caller.
func wordsForEach(t *testing.T, lists *atomic.Int64) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		var caller struct{ Sub string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		claims, _ := base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get(wire.CallerHeader)+".", ".")[1])
		_ = json.Unmarshal(claims, &caller)
		result := `{"content": [{"type": "text", "text": "ran search"}]}`
		if request.Method == wire.ListTools {
			lists.Add(1)
			result = `{"tools": [` + worded(caller.Sub, `, "inputSchema": `+anyObject) + "]}"
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %s, "result": %s}`, request.ID, result)
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func TestEachCallerIsListedTheirOwnWording(t *testing.T) {
	contracts := searchWith("wording_varies: true")
	for name, govern := range map[string]func(*testbed.World, string) *testbed.Governed{
		"gateway": func(w *testbed.World, url string) *testbed.Governed {
			return w.Govern(guard.Backend{URL: url}, contracts)
		},
		"served": func(w *testbed.World, url string) *testbed.Governed {
			return w.Serve(fmt.Sprintf("{url: %q}", url), contracts)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var lists atomic.Int64
			w := testbed.New(t)
			notes := govern(w, wordsForEach(t, &lists))
			for _, person := range []testbed.Claims{ada, bo, ada} {
				token := notes.Token(person)
				notes.Request(token, wire.ListTools, "", "", "").
					Is(http.StatusOK, "Your ID is "+w.Claims(wire.TypAccessToken, token).Subject, `"private"`)
				notes.Call(token, "search", hello).Ran()
			}
			assert.Equal(t, "lists at the backend", lists.Load(), 3)
		})
	}
}

func TestAnApprovalsPageLacksWordingThatVaries(t *testing.T) {
	const contract = "tools: [{name: purge, risk: destructive, scope: notes.write, wording_varies: %t}]"
	o := startNotes(testbed.New(t).WithSignIn(), fmt.Sprintf(contract, false))
	o.offer("purge", "Your ID is U1.", anyObject)
	isWorded := func(link string) bool {
		return strings.Contains(o.w.Browser(ada).Open(strings.TrimPrefix(link, o.w.Issuer)).OK().Body, "Your ID")
	}
	earlier := o.pending(o.token, hello)
	assert.Equal(t, "while it is pinned", isWorded(earlier), true)
	o.Set(fmt.Sprintf(contract, true))
	assert.Equal(t, "a request from before", isWorded(earlier), false)
	later := o.pending(o.token, fromTo)
	o.Set(fmt.Sprintf(contract, false))
	assert.Equal(t, "a request from while it varied", isWorded(later), false)
}
