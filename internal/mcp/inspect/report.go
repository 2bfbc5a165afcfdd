package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	strictjson "github.com/go-json-experiment/json"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/schema"
	"github.com/authz/authz/internal/wire"
)

// Report is what one inspection found. Notes and Failure are our words; all other text is the server's.
type Report struct {
	URL          string    `json:"url"`
	Time         time.Time `json:"time"`
	Name         string    `json:"name,omitempty"`
	Title        string    `json:"title,omitempty"`
	Version      string    `json:"version,omitempty"`
	Protocol     string    `json:"protocol,omitempty"`
	Instructions string    `json:"instructions,omitempty"`
	// Protected says that it would not list its tools without a token.
	Protected bool `json:"protected"`
	// Forbidden says that a backend refused the inspector with no challenge, as a runner does for another's name.
	Forbidden bool `json:"-"`
	// Scopes are from its metadata and its challenge.
	Scopes               []string `json:"scopes,omitempty"`
	AuthorizationServers []string `json:"authorization_servers,omitempty"`
	// Tools are in the server's order, followed by those that need capabilities.
	Tools     []Tool     `json:"tools"`
	Prompts   []Named    `json:"prompts,omitempty"`
	Resources []Resource `json:"resources,omitempty"`
	Templates []Template `json:"templates,omitempty"`
	Skills    []Skill    `json:"skills,omitempty"`
	Events    []Named    `json:"events,omitempty"`
	Pages     []Page     `json:"pages,omitempty"`
	// Texts are all else that a model reads of it.
	Texts []Text `json:"texts,omitempty"`
	// Notes are what an administrator should know.
	Notes []string `json:"notes,omitempty"`
	// Failure, unless empty, is why the inspection ended early, and what to do. The rest is what was known by then.
	Failure string `json:"failure,omitempty"`

	// Anonymous is how its own URL answers without a token. Listing is how it answers the inspector, with
	// its token or at a backend.
	Anonymous Finding `json:"-"`
	Listing   Finding `json:"-"`
}

// Tool is one entry of tools/list.
type Tool struct {
	Name          string          `json:"name"`
	Title         string          `json:"title,omitempty"`
	Description   string          `json:"description"`
	InputSchema   json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema  json.RawMessage `json:"output_schema,omitempty"`
	Annotations   json.RawMessage `json:"annotations,omitempty"`
	SuggestedRisk catalog.Risk    `json:"suggested_risk"`
	// Fingerprint is wire.ToolFingerprint.
	Fingerprint string `json:"fingerprint"`
	// UnwordedFingerprint leaves out its title and its description, for a contract that lets those vary.
	UnwordedFingerprint string `json:"unworded_fingerprint"`
	// ApprovedAs is the fingerprint by which its contract approves it now, if it does. It is not stored.
	ApprovedAs string `json:"approved_as,omitempty"`
	// Definition is the entry as it was sent.
	Definition json.RawMessage `json:"definition"`
	// Uncallable says why every call of it is refused, if so.
	Uncallable *schema.UnusableError `json:"uncallable,omitempty"`
	// Needs are the capabilities without which a client is not shown it.
	Needs []Capability `json:"needs,omitempty"`
	// Forms are the others that clients are shown, by their capabilities.
	Forms []Form `json:"forms,omitempty"`
}

// Form is another definition of a tool.
type Form struct {
	Needs               []Capability          `json:"needs,omitempty"`
	Fingerprint         string                `json:"fingerprint"`
	UnwordedFingerprint string                `json:"unworded_fingerprint"`
	ApprovedAs          string                `json:"approved_as,omitempty"`
	Definition          json.RawMessage       `json:"definition"`
	Uncallable          *schema.UnusableError `json:"uncallable,omitempty"`
}

// FingerprintFor is the one that a contract should have for it.
func (f Form) FingerprintFor(contract *catalog.Tool) string {
	if contract.WordingVaries {
		return cmp.Or(f.UnwordedFingerprint, f.Fingerprint) // A report of an earlier release has only the second.
	}
	return f.Fingerprint
}

// IsReviewedIn reports whether one of a contract's fingerprints approves it.
func (f Form) IsReviewedIn(contract *catalog.Tool) bool {
	return slices.Contains(contract.Fingerprints, cmp.Or(f.ApprovedAs, f.FingerprintFor(contract)))
}

// Form is the one that it has itself.
func (t Tool) Form() Form {
	return Form{
		Needs:               t.Needs,
		Fingerprint:         t.Fingerprint,
		UnwordedFingerprint: t.UnwordedFingerprint,
		ApprovedAs:          t.ApprovedAs,
		Definition:          t.Definition,
		Uncallable:          t.Uncallable,
	}
}

func (t Tool) allForms() []Form { return append([]Form{t.Form()}, t.Forms...) }

// IsReviewedIn reports whether a contract's fingerprints approve all its forms.
func (t Tool) IsReviewedIn(contract *catalog.Tool) bool {
	return !slices.ContainsFunc(t.allForms(), func(form Form) bool { return !form.IsReviewedIn(contract) })
}

// FingerprintsFor are those that a contract should have for all its forms.
func (t Tool) FingerprintsFor(contract *catalog.Tool) (fingerprints []string) {
	for _, form := range t.allForms() {
		if fingerprint := form.FingerprintFor(contract); !slices.Contains(fingerprints, fingerprint) {
			fingerprints = append(fingerprints, fingerprint)
		}
	}
	return fingerprints
}

// Fingerprints are those of all its forms, with their wording.
func (t Tool) Fingerprints() []string { return t.FingerprintsFor(new(catalog.Tool)) }

// ToolNames are in the server's order.
func (r *Report) ToolNames() (names []string) {
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Report) noteRepeatedNames() {
	counts := map[string]int{}
	for _, tool := range r.Tools {
		if counts[tool.Name]++; counts[tool.Name] == 2 {
			r.note(
				"It lists more than one tool named %s. Clients differ on which they use, so ask its author to rename "+
					"them.",
				Quote(tool.Name),
			)
		}
	}
}

// readTool reads the tool at a position, counted from 1.
func readTool(raw json.RawMessage, position int) (Tool, error) {
	form, err := wire.ReadToolForm(raw)
	if err != nil {
		return Tool{}, failf("Tool %d of its list %v. Ask its author to correct that.", position, err)
	}
	var sent struct {
		Name         string          `json:"name"`
		Title        string          `json:"title"`
		Description  string          `json:"description"`
		InputSchema  json.RawMessage `json:"inputSchema"`
		OutputSchema json.RawMessage `json:"outputSchema"`
		Annotations  json.RawMessage `json:"annotations"`
	}
	if strictjson.Unmarshal(raw, &sent) != nil || sent.Name == "" {
		return Tool{}, failf(
			"Tool %d of its list has no name, or a title or description that is not text. Ask its author to correct "+
				"that.",
			position,
		)
	}
	return Tool{
		Name: sent.Name, Title: sent.Title, Description: sent.Description,
		InputSchema: sent.InputSchema, OutputSchema: sent.OutputSchema, Annotations: sent.Annotations,
		SuggestedRisk: suggestRisk(sent.Annotations), Definition: raw,
		Fingerprint: form.Fingerprint, UnwordedFingerprint: form.Unworded,
	}, nil
}

// suggestRisk follows MCP's ToolAnnotations: readOnlyHint is false by default, and
// destructiveHint, which counts only then, is true by default.
func suggestRisk(annotations json.RawMessage) catalog.Risk {
	var hints struct {
		ReadOnly    bool  `json:"readOnlyHint"`
		Destructive *bool `json:"destructiveHint"`
	}
	switch {
	case strictjson.Unmarshal(annotations, &hints) != nil:
		return catalog.Destructive
	case hints.ReadOnly:
		return catalog.Read
	case hints.Destructive != nil && !*hints.Destructive:
		return catalog.Write
	default:
		return catalog.Destructive
	}
}
