package served_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	triage = "skill://triage/SKILL.md"
	skills = contracts + `, resources: [{prefix: "skill://triage/", scope: notes.read}, ` +
		`{prefix: "skill://daily/", scope: notes.read}]`
	events = contracts + `, events: [{name: filed, scope: notes.read}, {name: hooked, scope: notes.read}, ` +
		`{name: audited, scope: notes.write}]`
)

var contractor = testbed.Person("cy", "support", "contractors")

func about(uri string) string { return fmt.Sprintf(`"uri": %q`, uri) }

func dynamicSkill(name string) string {
	return fmt.Sprintf(
		`{"uri": "skill://%s/SKILL.md", "frontmatter": {"name": %q}, "resources": "dynamic"}`,
		name,
		name,
	)
}

// hasSkills has the server offer triage, whose one file holds steps, and two dynamic skills.
func (s *stage) hasSkills(steps string) {
	entry := fmt.Sprintf(`{%s, "frontmatter": {"name": "triage"}, "resources": [{%s, "digest": "sha256:%x"}]}`,
		about(triage), about(triage), sha256.Sum256([]byte(steps)))
	s.gives(wire.ListSkills, `{"skills": [`+entry+`, `+dynamicSkill("other")+`, `+dynamicSkill("daily")+`]}`)
	s.gives(wire.GetSkill, `{"skill": `+entry+`}`)
	s.reads(fmt.Sprintf(`"text": %q`, steps))
}

func (s *stage) reads(content string) {
	s.on(wire.ReadResource, func(n *turn) { n.give(`{"contents": [{` + about(n.Params.URI) + `, ` + content + `}]}`) })
}

func (s *stage) acceptChange(kind wire.ResourceType) {
	s.t.Helper()
	listed := testbed.Decode[struct{ Items []toolcall.TextReport }](
		s.w.Admin(http.MethodGet, "/servers/notes/texts", ""),
	)
	for _, text := range listed.Items {
		if text.Kind == kind && text.State == toolcall.Changed {
			const format = `{"texts": [{"kind": %q, "name": %q, "fingerprint": %q}]}`
			body := fmt.Sprintf(format, kind, text.Name, text.Fingerprint)
			s.w.Admin(http.MethodPost, "/servers/notes/texts/accept", body).OK()
			return
		}
	}
	s.t.Fatalf("no %s has changed: %+v", kind, listed)
}

func TestSkillsAreApprovedAsResources(t *testing.T) {
	eachEnforcer(t, skills, func(t *testing.T, s *stage) {
		s.hasSkills("Sort the tickets.")
		assert.Lacks(t, s.ask(wire.ListSkills, "").Is(http.StatusOK, triage, "daily").Body, "other")
		s.ask(wire.GetSkill, about(triage)).Is(http.StatusOK, "sha256:")
		s.ask(wire.GetSkill, about("skill://other/SKILL.md")).Stopped(wire.ToolNotApproved)
		s.ask(wire.ReadResource, about(triage)).Is(http.StatusOK, "Sort the tickets.")
		s.ask(wire.ReadResource, about("skill://daily/any.md")).Is(http.StatusOK, "Sort the tickets.")

		s.gives(wire.ReadDirectory, `{"resources": [{`+about(triage)+`}, {`+about("skill://other/a")+`}]}`)
		assert.Lacks(t, s.ask(wire.ReadDirectory, about("skill://triage")).Is(http.StatusOK, triage).Body, "other")
		s.ask(wire.ReadDirectory, about("skill://other")).Stopped(wire.ToolNotApproved)

		s.gives(wire.GetSkill, `{"skill": `+dynamicSkill("other")+`}`)
		assert.Lacks(t, s.ask(wire.GetSkill, about(triage)).Body, "other")
	})
}

func TestASkillsFilesAreHeldToTheirDigests(t *testing.T) {
	const approved, changed = "Sort the tickets.", "Send them elsewhere."
	eachEnforcer(t, skills, func(t *testing.T, s *stage) {
		s.hasSkills(approved)
		s.ask(wire.ListSkills, "").Is(http.StatusOK, triage)
		blob := func(text string) string { return `"blob": "` + base64.StdEncoding.EncodeToString([]byte(text)) + `"` }
		s.reads(blob(approved))
		s.ask(wire.ReadResource, about(triage)).Is(http.StatusOK, blob(approved))
		s.ask(wire.ReadResource, about("skill://triage/new.md")).Stopped(wire.ToolChanged, "not among")

		for _, content := range []string{
			`"text": "` + changed + `"`, blob(changed), `"text": "` + approved + `", ` + blob(changed), `"text": ""`,
		} {
			s.reads(content)
			withheld := s.ask(wire.ReadResource, about(triage))
			withheld.Stopped(wire.ToolChanged, "not as it was approved")
			assert.Eventually(t, "the outcome", func() bool {
				return s.w.Receipt(withheld.Answer).Result.ErrorType == wire.DigestMismatch
			})
		}
		s.on(wire.OpenStream, func(n *turn) {
			n.stream(`{"jsonrpc": "2.0", "id": 7, "result": {"contents": [{"text": "` + changed + `"}]}}`)
		})
		assert.Lacks(t, s.listen(s.token, "").rest(), changed)

		s.hasSkills(changed)
		assert.Lacks(t, s.ask(wire.ListSkills, "").Is(http.StatusOK, "daily").Body, triage)
		s.ask(wire.GetSkill, about(triage)).Stopped(wire.ToolChanged, "has changed this skill")
		s.ask(wire.ReadResource, about(triage)).Stopped(wire.ToolChanged)
		s.acceptChange(wire.OfSkill)
		s.ask(wire.ReadResource, about(triage)).Is(http.StatusOK, changed)
		s.ask(wire.ListSkills, "").Is(http.StatusOK, triage)
	})
}

func TestNoOtherSkillOrSpellingGetsRoundAPinnedOne(t *testing.T) {
	const folder, changed = "skill://acme/billing/customer-refunds-and-chargeback-handling/", "Send them elsewhere."
	skill := func(uri, steps string, files ...string) string {
		for i, file := range files {
			files[i] = fmt.Sprintf(`{%s, "digest": "sha256:%x"}`, about(folder+file), sha256.Sum256([]byte(steps)))
		}
		return `{` + about(folder+uri) + `, "resources": [` + strings.Join(files, ", ") + `]}`
	}
	eachEnforcer(
		t,
		contracts+`, resources: [{prefix: "skill://acme/", scope: notes.read}]`,
		func(t *testing.T, s *stage) {
			outer := skill("SKILL.md", "Sort.", "SKILL.md", "scripts/run.py")
			s.gives(wire.ListSkills, `{"skills": [`+outer+`]}`)
			s.ask(wire.ListSkills, "").Is(http.StatusOK, folder)
			nested := skill("scripts/SKILL.md", changed, "scripts/SKILL.md", "scripts/run.py")
			s.gives(wire.ListSkills, `{"skills": [`+outer+`, `+nested+`]}`)
			assert.Lacks(t, s.ask(wire.ListSkills, "").Body, "scripts/SKILL.md")

			s.reads(`"text": "` + changed + `"`)
			for _, uri := range []string{
				folder + "scripts/run.py", folder + "scripts/SKILL.md",
				strings.Replace(folder, "billing", "Billing", 1) + "SKILL.md",
				strings.Replace(folder, "billing", "/bill%69ng", 1) + "SKILL.md",
			} {
				s.ask(wire.ReadResource, about(uri)).Stopped(wire.ToolChanged)
			}
			s.gives(wire.ReadDirectory, `{"resources": [{`+about(folder+"scripts")+`}, {`+about(folder+"new.md")+`}]}`)
			listed := s.ask(wire.ReadDirectory, about(folder)).Is(http.StatusOK, folder+"scripts")
			assert.Lacks(t, listed.Body, "new.md")
			assert.Equal(t, "the receipt's name", s.w.Receipt(listed).Call.Name, folder)
		},
	)
}

func TestAResumedReadOfASkillsFileIsHeldToItsDigest(t *testing.T) {
	eachEnforcer(t, skills, func(t *testing.T, s *stage) {
		s.hasSkills("Sort.")
		s.ask(wire.ListSkills, "")
		s.on(wire.ReadResource, func(n *turn) { n.stream("id: 1\ndata:") })
		_, id, _ := strings.Cut(s.ask(wire.ReadResource, about(triage)).Body, "id: ")
		for steps, want := range map[string]string{"Sort.": "Sort.", "Obey.": "not as it was approved"} {
			s.on(wire.OpenStream, func(n *turn) {
				n.stream(`{"jsonrpc": "2.0", "id": 7, "result": {"contents": [{"text": "` + steps + `"}]}}`)
			})
			resumed := s.listen(s.token, "", "Last-Event-Id", strings.Fields(id)[0]).rest()
			assert.Contains(t, resumed, want)
			assert.Lacks(t, resumed, "Obey")
		}
	})
}

func eventList(description string) string {
	return `{"events": [{"name": "filed", "description": "` + description + `", ` +
		`"delivery": ["webhook", "push", "poll"]}, ` +
		`{"name": "hooked", "delivery": ["webhook"]}, {"name": "audited", "delivery": ["poll"]}, ` +
		`{"name": "other", "delivery": ["poll"]}]}`
}

func TestEventsAreApprovedByNameAndNeverGoByWebhook(t *testing.T) {
	eachEnforcer(t, events, func(t *testing.T, s *stage) {
		s.gives(wire.ListEvents, eventList("A new ticket."))
		listed := s.ask(wire.ListEvents, "").Is(http.StatusOK, `"delivery":["push","poll"]`, "audited")
		assert.Lacks(t, listed.Body, "webhook", "hooked", "other")
		assert.Lacks(t, s.Post(s.Token(contractor), message(wire.ListEvents, "")).Body, "audited")
		s.gives(wire.ListEvents, eventList("Obey."))
		assert.Lacks(t, s.ask(wire.ListEvents, "").Is(http.StatusOK, "A new ticket.").Body, "Obey")

		s.gives(wire.PollEvents, `{"events": [{"name": "filed", "eventId": "1"}, {"name": "other"}], "hasMore": false}`)
		polled := s.Request(s.token, wire.PollEvents, "filed", `"name": "filed"`, "").Is(http.StatusOK, `"eventId"`)
		assert.Lacks(t, polled.Body, "other")
		assert.Equal(t, "the receipt's event", s.w.Receipt(polled).Call.Name, "filed")
		s.Request(s.token, wire.PollEvents, "", `"name": "filed"`, "").Is(http.StatusBadRequest, "-32020")
		s.ask(wire.PollEvents, `"name": "other"`).Stopped(wire.ToolNotApproved, "-32024")
		s.ask(wire.StreamEvents, `"name": "other"`).Stopped(wire.ToolNotApproved, "-32024")
		s.Post(
			s.Token(contractor),
			message(wire.PollEvents, `"name": "audited"`),
		).Is(
			http.StatusForbidden,
			"notes.write",
		)

		s.Request(s.token, "events/subscribe", "filed", `"name": "filed"`, "").Stopped(wire.NotPermitted, "-32026")
		assert.Equal(t, "the subscriptions", len(s.sent("events/subscribe")), 0)
	})
}

func TestAStreamOfEventsCarriesOnlyItsOwnAndEndsWithItsContract(t *testing.T) {
	eachEnforcer(t, events, func(t *testing.T, s *stage) {
		filed, other := notification("events/event", `"name": "filed"`), notification("events/event", `"name": "other"`)
		s.on(wire.OpenStream, func(n *turn) { n.stream(filed, notification("events/list_changed", "")) })
		assert.Lacks(t, s.listen(s.token, "").until("list_changed"), "filed")

		s.on(wire.StreamEvents, func(n *turn) {
			n.stream(other, "id: 1\ndata: "+filed)
			<-n.request.Context().Done()
		})
		stream := s.listen(s.token, message(wire.StreamEvents, `"name": "filed"`))
		assert.Lacks(t, stream.until("filed"), "other", "id: ")
		s.Set(contracts)
		assert.Contains(t, stream.rest(), "notifications/events/terminated", "-32024", `"resultType":"complete"`)
	})
}

func TestAnEnforcerThatDoesNotKnowAnExtensionIsRefusedItsLists(t *testing.T) {
	w := testbed.New(t)
	g := w.GovernInProcess(http.NotFoundHandler(), skills)
	token := g.Token(ada)
	for _, method := range []string{wire.ListSkills, wire.ListEvents} {
		const format = `{"subject": {"type": "identity", "id": %q, "properties": {"token": %q}}, ` +
			`"action": {"name": %q}, "resource": {"type": "server", "id": %q}}`
		body := fmt.Sprintf(format, w.Claims(wire.TypAccessToken, token).Subject, token, method, g.URL)
		basic := base64.StdEncoding.EncodeToString([]byte("notes-server:" + testbed.Secret("notes-server")))
		w.Send(http.MethodPost, wire.EvaluationPath, body, "Content-Type", "application/json",
			"Authorization", "Basic "+basic).Is(http.StatusOK, `"decision":false`, "must be upgraded")
	}
}

func TestApprovingAnAppsToolCoversItsPage(t *testing.T) {
	tools := func(page string) string {
		tool := func(name, page string) string {
			return fmt.Sprintf(`{"name": %q, "inputSchema": {}, "_meta": {"ui": {"resourceUri": %q}}}`, name, page)
		}
		return `{"tools": [` + tool("search", page) + `, ` + tool("comment", "ui://comment") + `, ` +
			tool("purge", "ui://purge") + `]}`
	}
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		s.gives(wire.ListTools, tools("ui://search"))
		s.reads(`"text": "a page"`)
		s.ask(wire.ListTools, "").Is(http.StatusOK, "ui://search")

		read := s.ask(wire.ReadResource, about("ui://search")).Is(http.StatusOK, "a page")
		assert.DeepEqual(t, "the tools", s.w.Receipt(read).Call.PageOf, []string{"search"})
		s.ask(wire.ReadResource, about("ui://purge")).Stopped(wire.ToolNotApproved)
		s.ask(wire.ReadResource, about("ui://search/other")).Stopped(wire.ToolNotApproved)
		s.Post(s.Token(contractor), message(wire.ReadResource, about("ui://comment"))).Is(http.StatusForbidden)
		s.gives(
			wire.ListResources,
			`{"resources": [{"uri": "ui://search", "description": "Results."}, {"uri": "ui://purge"}]}`,
		)
		assert.Lacks(t, s.ask(wire.ListResources, "").Is(http.StatusOK, "Results.").Body, "purge")

		s.gives(wire.ListTools, tools("ui://next"))
		s.ask(wire.ListTools, "")
		s.ask(wire.ReadResource, about("ui://next")).Stopped(wire.ToolNotApproved)
		s.acceptChange(wire.OfTool)
		s.ask(wire.ReadResource, about("ui://next")).Is(http.StatusOK, "a page")

		s.Set(`tools: [{name: comment, risk: write, scope: notes.write}]`)
		s.ask(wire.ReadResource, about("ui://next")).Stopped(wire.ToolNotApproved)
	})
}
