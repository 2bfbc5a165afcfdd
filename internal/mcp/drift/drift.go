// Package drift compares a server's entry in the catalog with what an inspection found, and proposes the entry
// that would approve it. It is what authz inspect prints. All that it repeats of a server is quoted.
package drift

import (
	"encoding/json"
	"fmt"
	"slices"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/wire"
)

// Input is what the admin API says of one server.
type Input struct {
	Server *catalog.Server
	Report *inspect.Report
	// Tools and Texts are as they stand after that report.
	Tools, Texts []Pin
	// Ignore names the entries to leave as they are.
	Ignore []string
}

// A Pin is how the admin API compares a tool or a text with its approved form, which may be the first that was seen.
type Pin struct {
	Kind         wire.ResourceType `json:"kind"`
	Name         string            `json:"name"`
	State        string            `json:"state"`
	Fingerprint  string            `json:"fingerprint"`
	ApprovedTool json.RawMessage   `json:"approved_definition"`
	Varies       bool              `json:"varies"`
	OnlyWording  bool              `json:"only_wording_changed"`
	ApprovedText json.RawMessage   `json:"approved_text"`
}

// Changed is the state of a Pin whose form waits for review.
const Changed = "changed"

// A Difference is one way in which the live server is not as approved.
type Difference struct {
	// Sign is + for what only the server has, - for what only the catalog has, and ~ for what has changed.
	Sign    rune
	Kind    wire.ResourceType
	Name    string
	Problem string
	// Members are those of a definition that have changed, if its approved form is known.
	Members []catalog.Difference
}

func (d Difference) String() string {
	return fmt.Sprintf("%c %s %s %s", d.Sign, d.Kind, inspect.Quote(d.Name), d.Problem)
}

// Comparison is the result of Compare.
type Comparison struct {
	Differences []Difference
	// Notes are worth a look, and are no differences.
	Notes []string
	// Proposed has all of the stored entry, and approves what is new or changed as well.
	Proposed *catalog.Server
	// Words are what a reviewer should read beside an entry of Proposed, by its field, as in tools[2].
	Words map[string]string
}

type comparer struct {
	Input
	*Comparison
}

// Compare leaves its input as it is.
func Compare(in Input) *Comparison {
	proposed := *in.Server
	proposed.Tools = slices.Clone(proposed.Tools)
	proposed.Prompts = slices.Clone(proposed.Prompts)
	proposed.Events = slices.Clone(proposed.Events)
	proposed.Resources = slices.Clone(proposed.Resources)
	c := comparer{Input: in, Comparison: &Comparison{Proposed: &proposed, Words: map[string]string{}}}
	c.compareTools()
	c.compareNamed(wire.OfPrompt, "prompts", &proposed.Prompts)
	c.compareNamed(wire.OfEvent, "events", &proposed.Events)
	c.compareSkills()
	c.compareResources()
	c.compareTexts()
	return c.Comparison
}

func (c comparer) isIgnored(name string) bool { return slices.Contains(c.Ignore, name) }

func (c comparer) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

func (c comparer) differ(d Difference) { c.Differences = append(c.Differences, d) }

func (c comparer) show(list string, index int, words string) {
	c.Words[fmt.Sprintf("%s[%d]", list, index)] = words
}

// scopeFor gives the scope key of a new contract, or else says why there can be none.
func (c comparer) scopeFor(name string, risk catalog.Risk) (key, obstacle string) {
	scope := c.Server.SuggestScope(risk)
	switch {
	case !catalog.IsContractName(name):
		return "", "no contract can have that name"
	case c.Proposed.Contracts() >= catalog.MaxContracts:
		return "", "the server has 1,000 contracts already"
	case scope == "":
		return "", "none of the server's scopes is the obvious one, so write its contract by hand"
	case scope == (&catalog.Tool{Risk: risk}).NeededScope():
		return "", ""
	default:
		return scope, ""
	}
}

// reportLacking tells of each contract whose name the server does not list.
func (c comparer) reportLacking(kind wire.ResourceType, approved, listed []string) {
	for _, name := range approved {
		if !slices.Contains(listed, name) && !c.isIgnored(name) {
			hint := catalog.SuggestUnapproved(name, listed, approved)
			c.differ(
				Difference{Sign: '-', Kind: kind, Name: name, Problem: "has a contract, and is not listed. " + hint},
			)
		}
	}
}

func newProblem(obstacle string) string {
	if obstacle != "" {
		return "has no contract, and is left out of the manifest: " + obstacle + "."
	}
	return "has no contract."
}

// changedMembers lists the members in which two JSON objects differ, if the first is known.
func changedMembers(approved, live json.RawMessage) (members []catalog.Difference) {
	before, after := membersOf(approved), membersOf(live)
	if before == nil {
		return nil
	}
	var keys []string
	for _, object := range []map[string]string{before, after} {
		for key := range object {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if before[key] != after[key] {
			members = append(members, catalog.Difference{
				Field:  inspect.Quote(key),
				Before: before[key],
				After:  after[key],
			})
		}
	}
	return members
}

// membersOf spells each value in one way, so that the order of keys makes no difference.
func membersOf(object json.RawMessage) map[string]string {
	var values map[string]jsontext.Value
	if strictjson.Unmarshal(object, &values) != nil || values == nil {
		return nil
	}
	members := map[string]string{}
	for key, value := range values {
		_ = value.Format(jsontext.ReorderRawObjects(true)) // It has just been read.
		members[key] = string(value)
	}
	return members
}
