package wire

import "slices"

// ResourceType is the kind of thing that an MCP method is about.
type ResourceType string

// The types.
const (
	OfServer   ResourceType = "server"
	OfTool     ResourceType = "tool"
	OfPrompt   ResourceType = "prompt"
	OfResource ResourceType = "resource"
	OfTemplate ResourceType = "resource_template"
	OfSkill    ResourceType = "skill"
	OfEvent    ResourceType = "event"
)

// Methods of MCP that are more than passed on.
const (
	Initialize    = "initialize"
	Discover      = "server/discover"
	CallTool      = "tools/call"
	ListTools     = "tools/list"
	GetPrompt     = "prompts/get"
	ListPrompts   = "prompts/list"
	ReadResource  = "resources/read"
	ListResources = "resources/list"
	ListTemplates = "resources/templates/list"
	Complete      = "completion/complete"
	Listen        = "subscriptions/listen"
)

// Methods of the Skills and Events extensions.
const (
	ListSkills    = "skills/list"
	GetSkill      = "skills/get"
	ReadDirectory = "resources/directory/read"
	ListEvents    = "events/list"
	PollEvents    = "events/poll"
	StreamEvents  = "events/stream"
)

// The extensions of MCP that authz knows.
const (
	AppsExtension    = "io.modelcontextprotocol/ui"
	TasksExtension   = "io.modelcontextprotocol/tasks"
	SkillsExtension  = "io.modelcontextprotocol/skills"
	EventsExtension  = "io.modelcontextprotocol/events"
	DenialsExtension = "io.modelcontextprotocol/actionable-denials"
)

// ExtensionOf names the extension whose answers an enforcer must know to pass on a method, or is "".
func ExtensionOf(method string) string {
	switch method {
	case ListSkills, GetSkill, ReadDirectory:
		return SkillsExtension
	case ListEvents, PollEvents, StreamEvents:
		return EventsExtension
	default:
		return ""
	}
}

// IsForWebhook reports whether a method has a server deliver events by itself, where no enforcer would see them.
func IsForWebhook(method string) bool {
	return method == "events/subscribe" || method == "events/unsubscribe"
}

// Actions for what has no method.
const (
	OpenStream = "authz/open-stream"
	// KeepStream asks whether an answer that is under way may go on. Only a refusal has a receipt.
	KeepStream = "authz/keep-stream"
	// KeepListening is KeepStream for a stream of notifications whose token has expired.
	KeepListening = "authz/keep-listening"
	EndSession    = "authz/end-session"
	Respond       = "authz/respond"
	// Introduce lists what a server says of itself in a handshake: its Instructions and its ServerInfo.
	Introduce = "authz/introduce"
	// Describe asks for an Offer, to show a person who has not connected the account that the server needs.
	Describe = "authz/describe"
)

var aboutServer = []string{
	Discover,
	Initialize,
	"ping",
	"logging/setLevel",
	Listen,
	"notifications/initialized",
	"notifications/cancelled",
	"notifications/progress",
	"notifications/roots/list_changed",
	"notifications/tasks/status",
	"tasks/get",
	"tasks/result",
	"tasks/update",
	"tasks/cancel", // Not tasks/list, which would show other callers' tasks.
	ListTools,
	ListPrompts,
	ListResources,
	ListTemplates,
	ListSkills,
	ListEvents,
	OpenStream,
	KeepStream,
	KeepListening,
	EndSession,
	Respond,
	Describe,
}

var methodsAbout = map[ResourceType][]string{
	OfServer: aboutServer,
	OfTool:   {CallTool},
	OfPrompt: {GetPrompt, Complete},
	OfResource: {
		ReadResource,
		"resources/subscribe",
		"resources/unsubscribe",
		Listen,
		ReadDirectory,
		KeepStream,
		KeepListening,
	},
	OfTemplate: {Complete},
	OfSkill:    {GetSkill},
	OfEvent:    {PollEvents, StreamEvents, KeepStream, KeepListening},
}

// Takes reports whether a method is known, and is about such a thing.
func (t ResourceType) Takes(method string) bool { return slices.Contains(methodsAbout[t], method) }

// ListedBy returns the type of a method's entries, or "" if it is no list.
func ListedBy(method string) ResourceType { return listedBy[method] }

var listedBy = map[string]ResourceType{
	ListTools:     OfTool,
	ListPrompts:   OfPrompt,
	ListResources: OfResource,
	ListTemplates: OfTemplate,
	ListSkills:    OfSkill,
	ListEvents:    OfEvent,
	Introduce:     OfServer,
}

// A Listing is the member of a method's result that lists what a server offers, and the key that names each entry.
type Listing struct{ Member, Method, NameKey string }

// The listings.
var (
	ToolListing     = Listing{"tools", ListTools, "name"}
	PromptListing   = Listing{"prompts", ListPrompts, "name"}
	ResourceListing = Listing{"resources", ListResources, "uri"}
	TemplateListing = Listing{"resourceTemplates", ListTemplates, "uriTemplate"}
	SkillListing    = Listing{"skills", ListSkills, "uri"}
	EventListing    = Listing{"events", ListEvents, "name"}

	Listings = []Listing{ToolListing, PromptListing, ResourceListing, TemplateListing, SkillListing, EventListing}
)

// IsCall reports whether a method does a server's work. It is reported on, and may be answered with input_required.
func IsCall(method string) bool {
	return method == CallTool || method == GetPrompt || method == ReadResource
}

// Listens reports whether a method opens a stream that never ends by itself.
func Listens(method string) bool {
	return method == OpenStream || method == Listen || method == StreamEvents
}

// IsRecheck reports whether an action asks if an answer may go on.
func IsRecheck(action string) bool { return action == KeepStream || action == KeepListening }

// MayLast reports whether a method's answer may take any time.
func MayLast(method string) bool {
	return IsCall(method) || Listens(method) || method == PollEvents || method == "tasks/result"
}
