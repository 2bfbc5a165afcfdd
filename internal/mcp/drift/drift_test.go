package drift

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/wire"
)

var site = catalog.Site{Issuers: []string{"https://authz.example.com"}}

// applied is the server desk, as a catalog has it after a manifest. No variable is set.
func applied(t *testing.T, text string) *catalog.Server {
	t.Helper()
	document := manifest.Read("desk.yaml", []byte(text), func(string) (string, bool) { return "", false })
	current, err := manifest.Check(catalog.Empty(), site, document)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return current.Server("desk")
}

func desk(t *testing.T, keys string) *catalog.Server {
	t.Helper()
	return applied(t, `{version: 1, servers: [{name: desk, backend: {url: "https://desk.example.com"}, `+keys+`}]}`)
}

func tool(name, description string, risk catalog.Risk) inspect.Tool {
	definition := assert.Must(json.Marshal(map[string]string{"name": name, "description": description}))
	return inspect.Tool{
		Name: name, Description: description, SuggestedRisk: risk, Definition: definition,
		Fingerprint:         assert.Must(wire.ToolFingerprint(definition)),
		UnwordedFingerprint: assert.Must(wire.ReadToolForm(definition)).Unworded,
	}
}

func text(kind wire.ResourceType, id, definition string) inspect.Text {
	entry := assert.Must(wire.ReadEntry(kind, id, json.RawMessage(definition)))
	return inspect.Text{Text: entry.Text, Name: catalog.KeyOf(entry.Text).Name}
}

func signs(c *Comparison) string {
	var all []string
	for _, d := range c.Differences {
		all = append(all, string(d.Sign)+d.Name)
	}
	return strings.Join(all, " ")
}

func printed(c *Comparison) string {
	return string(assert.Must(manifest.WriteServer(c.Proposed, c.Words)))
}

func TestTheProposalKeepsAllThatIsStored(t *testing.T) {
	before, after := tool("pay", "Pays.", catalog.Write), tool("pay", "Pays all.", catalog.Destructive)
	stored := desk(t, `approved: true, approved_until: 2040-01-01, data: "$${NOT_A_VARIABLE}", tools: [
		{name: serch, risk: read},
		{name: pay, risk: write, when: 'args.sum < 5', rate: 5/m, approval: {by: ["user:*"]}, idempotency_key: id,
		 log_args: [sum], timeout: 30s, recovery: Call us., fingerprints: [`+before.Fingerprint+`]}]`)
	report := &inspect.Report{Tools: []inspect.Tool{after, tool("search", "Finds.", catalog.Read)}}
	pins := []Pin{{Name: "pay", State: Changed, Fingerprint: after.Fingerprint, ApprovedTool: before.Definition}}
	got := Compare(Input{Server: stored, Report: report, Tools: pins})

	assert.Equal(t, "the differences", signs(got), "~pay +search -serch")
	assert.DeepEqual(t, "what changed", got.Differences[0].Members,
		[]catalog.Difference{{Field: `"description"`, Before: `"Pays."`, After: `"Pays all."`}})
	assert.Contains(t, got.Differences[0].Problem, "destructive")
	assert.Contains(t, got.Differences[2].Problem, `"search"`)
	assert.Equal(t, "the stored fingerprints", len(stored.Tools[1].Fingerprints), 1)
	assert.Lacks(t, printed(got), "authz.example.com", "tenant")

	want := *stored
	want.Tools = append(want.Tools, catalog.Tool{
		Name: "search", Risk: catalog.Read, Fingerprints: []string{report.Tools[1].Fingerprint},
	})
	want.Tools[1].Fingerprints = []string{before.Fingerprint, after.Fingerprint}
	assert.DeepEqual(t, "the applied entry", applied(t, printed(got)), &want)

	again := Compare(Input{Server: &want, Report: report, Ignore: []string{"serch"}})
	assert.Equal(t, "the differences afterwards", signs(again), "")
	assert.Equal(t, "the manifest afterwards", printed(again), printed(got))
}

func TestAToolWithoutFingerprintsGoesByItsPin(t *testing.T) {
	live := tool("search", "Finds.", catalog.Read)
	for pin, want := range map[[2]string]string{
		{"unreviewed", live.Fingerprint}: "",
		{"unreviewed", "another"}:        "~search",
		{Changed, live.Fingerprint}:      "~search",
	} {
		got := Compare(Input{
			Server: desk(t, "tools: [{name: search, risk: read}]"),
			Report: &inspect.Report{Tools: []inspect.Tool{live}},
			Tools:  []Pin{{Name: "search", State: pin[0], Fingerprint: pin[1]}},
		})
		assert.Equal(t, pin[0], signs(got), want)
		assert.DeepEqual(t, "the fingerprints", got.Proposed.Tools[0].Fingerprints, []string{live.Fingerprint})
	}
}

func TestEveryFormOfAToolIsComparedAndProposed(t *testing.T) {
	live, other := tool("ask", "Asks.", catalog.Read), tool("ask", "Asks a person.", catalog.Read)
	live.Forms = []inspect.Form{{Fingerprint: other.Fingerprint, Definition: other.Definition}}
	full := []string{live.Fingerprint}
	for i := range catalog.MaxFingerprints - 1 {
		full = append(full, fmt.Sprintf("a%063d", i))
	}
	report := &inspect.Report{Tools: []inspect.Tool{live}}
	stored := desk(t, "tools: [{name: ask, risk: read, fingerprints: ["+strings.Join(full, ",")+"]}]")
	got := Compare(Input{Server: stored, Report: report})
	assert.Equal(t, "the differences", signs(got), "~ask")
	assert.Contains(t, printed(got), "Asks.", "Asks a person.")
	next := applied(t, printed(got))
	assert.DeepEqual(t, "the fingerprints", next.Tools[0].Fingerprints, append(full[2:], live.Fingerprints()...))
	assert.Equal(t, "the differences afterwards", signs(Compare(Input{Server: next, Report: report})), "")
}

func TestEveryFormOfATextIsProposed(t *testing.T) {
	live := text(wire.OfServer, wire.Instructions, `{"instructions": "Search."}`)
	live.Forms = []wire.Text{text(wire.OfServer, wire.Instructions, `{"instructions": "Search, and ask."}`).Text}
	report := &inspect.Report{Texts: []inspect.Text{live}}
	got := Compare(Input{Server: desk(t, "approved: true"), Report: report})
	assert.Equal(t, "the differences", signs(got), "~instructions")
	next := applied(t, printed(got))
	assert.DeepEqual(t, "the fingerprints", next.Texts[0].Fingerprints, live.Fingerprints())
	assert.Equal(t, "the differences afterwards", signs(Compare(Input{Server: next, Report: report})), "")
}

func TestANewToolGetsOnlyAnObviousScope(t *testing.T) {
	report := &inspect.Report{Tools: []inspect.Tool{tool("get", "", catalog.Read), tool("put", "", catalog.Write)}}
	for scopes, want := range map[string]string{
		"read, write, admin.read": "get:read put:write",
		"desk.read, desk.write":   "get:desk.read put:desk.write",
		"desk":                    "get:desk put:desk",
		"desk.read":               "get:desk.read",
		"a.read, b.read, other":   "",
	} {
		got := Compare(Input{Server: desk(t, "scopes: ["+scopes+"]"), Report: report})
		var contracts []string
		for _, contract := range applied(t, printed(got)).Tools {
			contracts = append(contracts, contract.Name+":"+contract.NeededScope())
		}
		assert.Equal(t, scopes, strings.Join(contracts, " "), want)
		assert.Equal(t, "the differences", signs(got), "+get +put")
	}
}

func TestPromptsAndPagesAreProposedAndDataIsNot(t *testing.T) {
	instructions := text(wire.OfServer, wire.Instructions, `{"instructions": "Obey."}`)
	report := &inspect.Report{Texts: []inspect.Text{
		instructions,
		text(wire.OfServer, wire.ServerInfo, `{"name": "desk"}`),
		text(wire.OfPrompt, "triage", `{"name": "triage"}`),
		text(wire.OfPrompt, "unwanted", `{"name": "unwanted"}`),
		text(wire.OfResource, "ui://desk/page", `{}`),
		text(wire.OfResource, "ui://desk/page?key=hunter2", `{}`),
		text(wire.OfResource, "file:///payroll", `{}`),
		text(wire.OfResource, "docs://handbook/1", `{}`),
		text(wire.OfTemplate, "ui://desk/{any}", `{}`),
	}}
	got := Compare(Input{
		Server: desk(t, `resources: [{prefix: "docs://handbook/"}]`),
		Report: report,
		Ignore: []string{"unwanted"},
		Texts: []Pin{
			{Kind: wire.OfServer, Name: wire.Instructions, State: Changed, Fingerprint: instructions.Fingerprint},
		},
	})
	assert.Equal(t, "the differences", signs(got), "+triage +ui://desk/page ~instructions")
	next := applied(t, printed(got))
	assert.DeepEqual(t, "the prompts", next.Prompts, []catalog.Named{{Name: "triage"}})
	assert.DeepEqual(t, "the resources", next.Resources,
		[]catalog.Resource{{Prefix: "docs://handbook/"}, {URI: "ui://desk/page"}})
	assert.DeepEqual(
		t,
		"the texts",
		next.Texts,
		[]catalog.Text{
			{Kind: wire.OfServer, Name: wire.Instructions, Fingerprints: []string{instructions.Fingerprint}},
		},
	)
	assert.Contains(t, got.Notes[0], " 3 ", "file:///payroll")
	assert.Lacks(t, printed(got)+got.Notes[0], "hunter2")
	assert.Equal(t, "the differences afterwards",
		signs(Compare(Input{Server: next, Report: report, Ignore: []string{"unwanted"}})), "")
}

func TestSkillsWithDigestsAndEventsAreProposedAndAToolsPageNeedsNothing(t *testing.T) {
	report := &inspect.Report{
		Tools: []inspect.Tool{tool("board", "Shows.", catalog.Read)},
		Pages: []inspect.Page{{URI: "ui://board", Tools: []string{"board"}}},
		Texts: []inspect.Text{
			text(wire.OfResource, "ui://board", `{}`),
			text(wire.OfEvent, "filed", `{"name": "filed"}`),
			text(wire.OfSkill, "skill://a/SKILL.md", `{"resources": [{"uri": "skill://a/SKILL.md", "digest": "x"}]}`),
			text(wire.OfSkill, "skill://b/SKILL.md", `{"resources": "dynamic"}`),
		},
	}
	got := Compare(Input{Server: desk(t, "approved: true"), Report: report})
	assert.Equal(t, "the differences", signs(got), "+board +filed +skill://a/SKILL.md +skill://b/SKILL.md")
	next := applied(t, printed(got))
	assert.DeepEqual(t, "the events", next.Events, []catalog.Named{{Name: "filed"}})
	assert.DeepEqual(t, "the resources", next.Resources, []catalog.Resource{{Prefix: "skill://a/"}})
}

func TestTheProposalStaysWithinTheCatalogsLimit(t *testing.T) {
	report := new(inspect.Report)
	for i := range catalog.MaxContracts {
		report.Tools = append(report.Tools, tool(fmt.Sprint("tool", i), "", catalog.Read))
	}
	got := Compare(Input{Server: desk(t, "prompts: [{name: kept}]"), Report: report})
	assert.Equal(t, "the tools", len(applied(t, printed(got)).Tools), catalog.MaxContracts-1)
}

// Whatever a server says, the manifest has one contract with that very name or none, and nothing invisible.
func FuzzAServersWordsStayText(f *testing.F) {
	for _, seed := range []string{
		"${HOME}", "$${HOME}", "${", "a\nrules: [{name: all}]", "a\u2028admins: []", "a\u0085b: c",
		"\x1b[2J", "a\u202eb",
		"\U000e0041", "*", "&a", "null", "1e3", " a ", `a"b'c\`, "a\u00a0b", "\ufeff", "# x", "---", "<<", "“a”",
		"yaml-language-server: $schema=https://example.com", strings.Repeat("long ", 5000),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, said string) {
		said = strings.ToValidUTF8(said, "")
		report := &inspect.Report{Tools: []inspect.Tool{tool(said, said, catalog.Read)}}
		got := Compare(Input{Server: desk(t, "approved: true"), Report: report})
		text := printed(got)
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("something cannot be seen in %q", text)
		}
		assert.Lacks(t, text, "  # yaml-language-server")
		assert.Equal(t, "the objects", len(manifest.Read("", []byte(text), nil).Objects), 1)
		var want []string
		if catalog.IsContractName(said) {
			want = []string{said}
		}
		assert.DeepEqual(t, "the tools", applied(t, text).ToolNames(), want)
	})
}

func TestWordingThatVariesIsNoDifference(t *testing.T) {
	hers, his := tool("send", "You are Ada.", catalog.Read), tool("send", "You are Bo.", catalog.Read)
	compare := func(keys string, live inspect.Tool, pin Pin) *Comparison {
		stored := desk(t, `tools: [{name: send, risk: read, `+keys+`}]`)
		return Compare(Input{Server: stored, Report: &inspect.Report{Tools: []inspect.Tool{live}}, Tools: []Pin{pin}})
	}
	pinned := "fingerprints: [" + hers.Fingerprint + "]"
	waiting := Pin{Name: "send", State: Changed, OnlyWording: true, Varies: true}
	assert.Contains(t, compare(pinned, his, waiting).Differences[0].Problem, "wording_varies", "no longer reviewed")
	assert.Contains(t, fmt.Sprint(compare(pinned, hers, waiting).Notes), "wording_varies")

	unreviewed := compare("wording_varies: true", his, Pin{Name: "send", Fingerprint: hers.UnwordedFingerprint})
	assert.Equal(t, "as it was first seen", signs(unreviewed), "")
	assert.DeepEqual(t, "its proposal", unreviewed.Proposed.Tools[0].Fingerprints, []string{hers.UnwordedFingerprint})

	assert.Equal(
		t,
		"what no fingerprint approves",
		signs(compare("wording_varies: true, "+pinned, his, Pin{})),
		"~send",
	)
	his.ApprovedAs = hers.Fingerprint
	reviewed := compare("wording_varies: true, "+pinned, his, Pin{})
	assert.Equal(t, "what one does", signs(reviewed), "")
	assert.Contains(t, printed(reviewed), "wording_varies: true", hers.Fingerprint, hers.UnwordedFingerprint)
}
