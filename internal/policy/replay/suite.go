package replay

import (
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/policy"
)

const fileVersion = "1"

// Result is how one test ended.
type Result struct {
	Name   string
	Line   int
	Passed bool
	// Want has Scopes only if the test names them.
	Want, Got Verdict
	// Obstacle says what refused, if no rule did.
	Obstacle string
	// Traces are of each server whose rules take part, in a test that failed.
	Traces []ServerTrace
}

// ServerTrace is the part that one server's rules had.
type ServerTrace struct {
	Server string
	Steps  []policy.Step
}

// Test runs a file of tests on a catalog. now is for those that name no time. The error is a *catalog.InvalidError.
func Test(
	c *catalog.Snapshot,
	file string,
	data []byte,
	lookup func(string) (string, bool),
	now time.Time,
) ([]Result, error) {
	read, document := manifest.ReadFile[testFile](file, data, lookup)
	if version := string(read.Version); version != fileVersion && version != `"`+fileVersion+`"` {
		document.Fault("version", "must be 1", "Begin the file with version: 1.")
	}
	if len(read.Tests) == 0 {
		document.Fault("tests", "has no test", "List them under tests. A manifest goes after --manifest.")
	}
	results, asked, named := make([]Result, len(read.Tests)), make([]*facts, len(read.Tests)), map[string]bool{}
	for i := range read.Tests {
		test, at := &read.Tests[i], indexed("tests", i)
		reader := caseReader{
			testCase: test,
			catalog:  c,
			fault:    func(field, problem, hint string) { document.Fault(at+"."+field, problem, hint) },
		}
		if test.Name == "" || named[test.Name] {
			reader.fault("name", "is missing, or used twice", "Say what this test is for.")
		}
		named[test.Name] = true
		asked[i] = reader.facts(now)
		results[i] = Result{Name: test.Name, Line: document.Line(at)}
	}
	if err := manifest.Refusal(nil, document); err != nil {
		return nil, err
	}
	for i, f := range asked {
		r, want := &results[i], read.Tests[i].Expect
		r.Want = Verdict{Outcome: want.Outcome, Reason: want.Reason, Scopes: want.Scopes}
		r.Got = judge(c, f)
		r.Passed = want.isMetBy(r.Got)
		r.Obstacle = r.Got.obstacle
		if !r.Passed && r.Obstacle == "" {
			r.Traces = traces(c, f)
		}
	}
	return results, nil
}

// traces show the rules of the caller's server on the scopes in question, and those of any other on all of its own.
func traces(c *catalog.Snapshot, f *facts) (all []ServerTrace) {
	asked, _ := f.asked(c)
	for _, name := range asked.Servers(c) {
		server := c.Server(name)
		if server == nil {
			continue
		}
		q := policy.Question{
			Subject:      asked.Subject,
			Actors:       asked.Actors,
			Client:       asked.Client,
			Registration: asked.Registration,
			Server:       name,
			Scopes:       asked.Scopes,
			Limit:        asked.Limit,
			Now:          asked.Now,
		}
		switch {
		case name != asked.Server:
			q.Scopes = server.Scopes
			q.Limit = nil
		case f.Call != nil:
			q.Scopes = (&policy.Call{Kind: f.Call.Kind, Name: f.Call.Name, PageOf: f.Call.PageOf}).Needs(c, server, nil)
		case asked.Upstream != "":
			q.Scopes = nil
			for scope, held := range c.Upstream(asked.Upstream).AccessFor(name).Scopes {
				if len(asked.Scopes) == 0 || slices.Contains(asked.Scopes, scope) {
					q.Scopes = append(q.Scopes, held)
				}
			}
		}
		all = append(all, ServerTrace{Server: name, Steps: policy.Explain(c, q).Steps})
	}
	return all
}
