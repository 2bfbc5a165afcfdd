package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// SavedTest is a receipt as a file of one test.
type SavedTest struct {
	File string `json:"file" doc:"YAML, for authz test."`
	// Lacks is empty if the test is complete.
	Lacks string `json:"lacks,omitempty" doc:"What must be filled in before the test can be trusted."`
}

// UnfitError says why a receipt makes no test.
type UnfitError struct{ Cause Cause }

func (e *UnfitError) Error() string { return "This receipt cannot be a test. " + e.Cause.Sentence() }

// Save writes a receipt as a test, given the catalog of its revision. The error may be an *UnfitError.
func Save(r *receipt.Receipt, then *catalog.Snapshot) (*SavedTest, error) {
	if cause := causeAgainst(r); cause != "" {
		return nil, &UnfitError{cause}
	}
	f, saved := factsOf(r), new(SavedTest)
	if f.Call != nil && f.Call.Kind == wire.OfTool {
		tool := then.Tool(r.Server, f.Call.Name)
		f.Call.addKept(r, tool)
		if r.Call.Digest != "" {
			saved.Lacks = lacking(f.Call.Partial, tool)
		}
	}
	text, err := manifest.WriteFile(&testFile{Version: manifest.JSON(fileVersion), Tests: []testCase{caseOf(r, f)}})
	if err != nil {
		return nil, err
	}
	saved.File = string(text)
	if saved.Lacks != "" {
		saved.File = "# Incomplete: add the arguments that the tool's conditions read.\n" + saved.File
		return saved, nil
	}
	// A test that fails on the day that it is saved would mislead.
	noVariables := func(string) (string, bool) { return "", false }
	if results, err := Test(then, "", text, noVariables, r.Time); err != nil || !results[0].Passed {
		return nil, &UnfitError{NotReproduced}
	}
	return saved, nil
}

func lacking(known *partial, tool *catalog.CompiledTool) string {
	var names []string
	for _, when := range conditionsOf(tool) {
		if when.Reads.AnyArgument {
			return "The tool's conditions may read any argument, and the receipt keeps only those in log_args. " +
				"Add the others under arguments."
		}
		names = gather(names, policy.Without(when.Keys.Top, known.Kept)...)
	}
	if names == nil {
		return ""
	}
	return "The tool's conditions read arguments that the receipt does not keep: " + strings.Join(names, ", ") +
		". Add them under arguments. To keep them from now on, list them in log_args."
}

func caseOf(r *receipt.Receipt, f *facts) testCase {
	q, then := f.Question, recorded(r)
	test := testCase{
		Receipt:       r.ID,
		Time:          catalog.MomentOf(r.Time),
		Subject:       r.Subject,
		Email:         r.Email,
		FormerEmails:  r.Asked.FormerEmails,
		Groups:        r.Groups,
		DenyGroups:    r.DenyGroups,
		GroupsUnknown: r.GroupsUnknown,
		Actors:        q.Actors,
		Through:       q.Through,
		Server:        q.Server,
		Holds:         r.Asked.Limit,
		Scopes:        q.Scopes,
		Upstream:      f.Question.Upstream,
		Expect:        expectation{Outcome: then.Outcome, Reason: then.Reason, Scopes: slices.Clone(then.Scopes)},
	}
	if q.Subject.IsPerson {
		test.Subject, test.Client = "user:id:"+r.Subject, q.Client
	}
	if q.Registration.ClientID == test.Client {
		test.Registration = q.Registration
	}
	what := q.Server
	switch k := f.Call; {
	case f.Question.Upstream != "":
		what = f.Question.Upstream + " from " + what
	case k == nil:
	case k.Kind == wire.OfTool:
		test.Tool = k.Name
		test.Arguments = manifest.JSON(k.Arguments)
		test.Approved = k.Approved
		what = k.Name + " on " + what
	case k.Kind == wire.OfPrompt:
		test.Prompt, what = k.Name, k.Name+" on "+what
	case k.Kind == wire.OfEvent:
		test.Event, what = k.Name, k.Name+" on "+what
	default:
		test.Resource, what = k.Name, k.Name+" on "+what
		test.PageOf = k.PageOf
	}
	verb := map[receipt.Outcome]string{receipt.Allow: " may use ", receipt.Deny: " is refused "}[r.Outcome]
	test.Name = cmp.Or(r.Email, r.Subject) + verb + what + " (" + r.ID[max(0, len(r.ID)-8):] + ")"
	return test
}
