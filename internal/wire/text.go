package wire

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The entries of Introduce. The first is an object with that one member of a handshake, or an empty one.
const (
	Instructions = "instructions"
	ServerInfo   = "serverInfo"
)

// IsIntroduction reports whether an ID is that of an entry of Introduce.
func IsIntroduction(id string) bool { return id == Instructions || id == ServerInfo }

// Text is all that an entry says beyond what names or measures it.
// Of a tool, it is all that ToolFingerprint leaves out.
type Text struct {
	Kind ResourceType `json:"kind"`
	// ID is the entry's name, URI or URI template.
	ID string `json:"id"`
	// Fingerprint is made of Members as a tool's is.
	Fingerprint string          `json:"fingerprint"`
	Members     json.RawMessage `json:"text"`
}

// An Entry is one of a list, taken apart.
type Entry struct {
	Text
	plain, worded map[string]jsontext.Value
}

var (
	errNotAnEntry = errors.New("the entry is not a JSON object in UTF-8 with each key once")

	// Neither leaves room for a sentence.
	word      = regexp.MustCompile(`^[\w.+@/-]{1,64}$`)
	mediaType = regexp.MustCompile(`^[\w.+-]{1,32}/[\w.+-]{1,100}(; ?[\w-]{1,16}=[\w.-]{1,32}){0,2}$`)
)

// ReadEntry takes for text every member that is not known to hold none.
func ReadEntry(kind ResourceType, id string, definition json.RawMessage) (*Entry, error) {
	e := &Entry{Text: Text{Kind: kind, ID: id}, plain: map[string]jsontext.Value{}}
	if strictjson.Unmarshal(definition, &e.worded) != nil || e.worded == nil {
		return nil, errNotAnEntry
	}
	for key, value := range e.worded {
		if e.isPlain(key, value) {
			e.plain[key] = value
			delete(e.worded, key)
		}
	}
	if kind == OfSkill {
		sortFiles(e.worded)
	}
	canonical, err := canonicalize(e.worded)
	if err != nil {
		return nil, errNotAnEntry
	}
	e.Members, e.Fingerprint = json.RawMessage(canonical), fingerprintOf(canonical)
	return e, nil
}

func (e *Entry) isPlain(key string, value jsontext.Value) bool {
	switch e.Kind {
	case OfTool:
		return slices.Contains(pinnedMembers, key) || key == "execution" && isExecution(value)
	case OfPrompt:
		return key == "name"
	case OfResource:
		return key == "uri" || isMeasure(key, value)
	case OfSkill:
		return key == "uri"
	case OfEvent:
		return key == "name" || key == "delivery" && isDelivery(value)
	case OfTemplate:
		return key == "uriTemplate" || isMeasure(key, value)
	default:
		return e.ID == ServerInfo && key == "version" && matches(word, value)
	}
}

// isExecution reports whether a tool's execution only says if it runs as a task, which differs between versions of MCP.
func isExecution(value jsontext.Value) bool {
	var known struct {
		TaskSupport string `json:"taskSupport"`
	}
	return strictjson.Unmarshal(value, &known, strictjson.RejectUnknownMembers(true)) == nil &&
		slices.Contains([]string{"", "forbidden", "optional", "required"}, known.TaskSupport)
}

// DeliveryModes are the ways of delivering events that pass through an enforcer.
var DeliveryModes = []string{"poll", "push"}

// isDelivery reports whether an event's delivery names only known modes. An enforcer takes webhook out.
func isDelivery(value jsontext.Value) bool {
	var modes []string
	isUnknown := func(mode string) bool { return mode != "webhook" && !slices.Contains(DeliveryModes, mode) }
	return strictjson.Unmarshal(value, &modes) == nil && !slices.ContainsFunc(modes, isUnknown)
}

// isMeasure reports whether a member of a resource is one that changes with its content, and holds no prose.
func isMeasure(key string, value jsontext.Value) bool {
	switch key {
	case "size":
		return value.Kind() == '0'
	case "mimeType":
		return matches(mediaType, value)
	case "annotations":
		var known struct {
			Audience     []string `json:"audience"`
			Priority     float64  `json:"priority"`
			LastModified string   `json:"lastModified"`
		}
		isUnknown := func(role string) bool { return role != "user" && role != "assistant" }
		return strictjson.Unmarshal(value, &known, strictjson.RejectUnknownMembers(true)) == nil &&
			!slices.ContainsFunc(known.Audience, isUnknown) && isTimeOrEmpty(known.LastModified)
	default:
		return false
	}
}

// isTimeOrEmpty takes a time with or without its zone, as servers write both.
func isTimeOrEmpty(text string) bool {
	_, zoned := time.Parse(time.RFC3339, text)
	_, local := time.Parse("2006-01-02T15:04:05", text)
	return text == "" || zoned == nil || local == nil
}

func matches(pattern *regexp.Regexp, value jsontext.Value) bool {
	var text string
	return strictjson.Unmarshal(value, &text) == nil && pattern.MatchString(text)
}

// With returns the entry with the Members of another form in place of its own.
func (e *Entry) With(members json.RawMessage) (json.RawMessage, error) {
	var whole map[string]jsontext.Value
	if strictjson.Unmarshal(members, &whole) != nil || whole == nil {
		return nil, errNotAnEntry
	}
	maps.Copy(whole, e.plain)
	return strictjson.Marshal(whole, strictjson.Deterministic(true))
}

// Bare returns the entry with no text, and only what a client needs to use it. approved are the Members of the
// approved form, or nil. A resource must have a name, which is its own if ownName is set, and else its URI.
func (e *Entry) Bare(approved json.RawMessage, ownName bool) (json.RawMessage, error) {
	var needed struct {
		Name      string         `json:"name,omitzero"`
		Version   string         `json:"version,omitzero"`
		Arguments []bareArgument `json:"arguments,omitempty"`
		Meta      appMeta        `json:"_meta,omitzero"`
		Input     jsontext.Value `json:"inputSchema,omitzero"`
		Payload   jsontext.Value `json:"payloadSchema,omitzero"`
	}
	switch {
	case e.Kind == OfTool:
		if needed.Meta = visibilityIn(approved); needed.Meta.UI.Visibility == nil {
			needed.Meta = visibilityIn(e.Members)
		}
	case e.Kind == OfPrompt:
		needed.Arguments = e.argumentsAlsoIn(approved)
	case e.Kind == OfEvent:
		needed.Input = jsontext.Value(`{"type":"object"}`)
		needed.Payload = needed.Input
	case e.Kind == OfResource || e.Kind == OfTemplate:
		if !ownName || strictjson.Unmarshal(e.worded["name"], &needed.Name) != nil || needed.Name == "" {
			needed.Name = e.ID
		}
	case e.Kind == OfServer && e.ID == ServerInfo:
		needed.Name, needed.Version = "server", "unknown"
	}
	members, err := strictjson.Marshal(needed)
	if err != nil {
		return nil, err
	}
	return e.With(members)
}

// appMeta is the part of a tool's text that keeps it from the model. Without it, MCP Apps shows a tool to both.
type appMeta struct {
	UI struct {
		Visibility []string `json:"visibility"`
	} `json:"ui"`
}

func visibilityIn(members json.RawMessage) appMeta {
	var text struct {
		Meta appMeta `json:"_meta"`
	}
	if strictjson.Unmarshal(members, &text) != nil {
		return appMeta{}
	}
	isUnknown := func(audience string) bool { return audience != "model" && audience != "app" }
	known := slices.DeleteFunc(text.Meta.UI.Visibility, isUnknown)
	slices.Sort(known)
	text.Meta.UI.Visibility = slices.Compact(known)
	return text.Meta
}

type bareArgument struct {
	Name     string `json:"name"`
	Required bool   `json:"required,omitzero"`
}

// argumentsAlsoIn leaves out a prompt's new arguments, since a name can spell out an instruction too.
func (e *Entry) argumentsAlsoIn(approved json.RawMessage) []bareArgument {
	isApproved := map[string]bool{}
	for _, argument := range argumentsIn(approved) {
		isApproved[argument.Name] = true
	}
	isNew := func(argument bareArgument) bool { return !isApproved[argument.Name] }
	return slices.DeleteFunc(argumentsIn(e.Members), isNew)
}

func argumentsIn(members json.RawMessage) []bareArgument {
	var text struct {
		Arguments []bareArgument `json:"arguments"`
	}
	if strictjson.Unmarshal(members, &text) != nil {
		return nil
	}
	return text.Arguments
}
