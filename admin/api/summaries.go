package api

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
)

// routeDoc is what a route's types do not say.
type routeDoc struct {
	summary string
	// body is what a route that reads its own body makes of it.
	body reflect.Type
	// alsoAnswers is a second status of success.
	alsoAnswers int
	// mayPropose says that it answers with a proposal when its change must wait.
	mayPropose bool
	// maxBody is zero for maxAPIBody.
	maxBody int64
}

var routeDocs = map[string]routeDoc{
	"POST /apply": {
		summary:     "Apply a manifest, whole or not at all",
		maxBody:     manifest.MaxBytes,
		alsoAnswers: http.StatusAccepted,
	},
	"POST /replay": {
		summary: "Run recorded decisions through a manifest, without applying it",
		maxBody: manifest.MaxBytes,
	},
	"GET /export":         {summary: "Export the catalog as a manifest"},
	"GET /drift":          {summary: "List what differs from the manifests that were applied at start"},
	"GET /fleet/{format}": {summary: "Export the servers that may be handed out, as a client's configuration"},
	"POST /explain": {
		summary: "Explain what a request for a token would get",
		body:    reflect.TypeFor[admin.Question](),
	},

	"GET /settings":         {summary: "Get the settings in force"},
	"PUT /settings":         {summary: "Change the settings that the body names", mayPropose: true},
	"GET /settings/history": {summary: "List the changes to the settings"},

	"POST /servers/{name}/approve": {
		summary:     "Approve a server, or propose its approval",
		body:        reflect.TypeFor[admin.Approval](),
		alsoAnswers: http.StatusAccepted,
	},
	"POST /servers/{name}/withdraw":  {summary: "Make a server pending again"},
	"POST /servers/{name}/decline":   {summary: "Decline the proposal for a server"},
	"POST /servers/{name}/inspect":   {summary: "Read a live server's metadata and tools"},
	"GET /servers/{name}/inspection": {summary: "Get a server's last inspection"},
	"GET /server_statuses":           {summary: "List each server's status"},
	"GET /servers/{name}/status":     {summary: "Get a server's status"},
	"POST /servers/{name}/check":     {summary: "Check a server now, step by step"},
	"GET /servers/{name}/check":      {summary: "Get the steps of a server's check, from what is stored"},
	"GET /servers/{name}/decisions":  {summary: "See whether a server's own client gets its decisions"},
	"GET /servers/{name}/tools": {
		summary: "List a server's tools, each with its contract, its state and its recent use",
	},
	"GET /servers/{name}/texts": {
		summary: "List the texts that a model reads from a server, and how each compares with what is approved",
	},
	"POST /servers/{name}/texts/accept": {
		summary:    "Accept texts as the server now shows them",
		body:       reflect.TypeFor[TextAcceptance](),
		mayPropose: true,
	},
	"POST /servers/{name}/tools/{tool}/accept": {
		summary:    "Accept a tool as the server now shows it",
		body:       reflect.TypeFor[Acceptance](),
		mayPropose: true,
	},
	"GET /approvals": {summary: "List the calls that wait for a person"},

	"GET /proposals":               {summary: "List the changes that wait for a second person"},
	"GET /proposals/{id}":          {summary: "Get a change that waits"},
	"POST /proposals/{id}/approve": {summary: "Approve someone else's proposal, which makes its change"},
	"POST /proposals/{id}/decline": {summary: "Decline a proposal, or take back your own"},

	"GET /server_requests": {summary: "List the servers that employees have asked for"},
	"POST /server_requests/{name}/decline": {
		summary: "Decline an employee's request",
		body:    reflect.TypeFor[Refusal](),
	},

	"GET /client_reviews": {summary: "List the clients that wait for review"},
	"POST /client_reviews/{name}/approve": {
		summary:    "Approve a client that waits, or the app that it is a registration of",
		body:       reflect.TypeFor[admin.ClientApproval](),
		mayPropose: true,
	},
	"POST /client_reviews/{name}/dismiss": {
		summary: "Dismiss a client that waits",
		body:    reflect.TypeFor[admin.Verdict](),
	},
	"POST /clients/{name}/rotate_secret": {
		summary:     "Give a client a new secret",
		body:        reflect.TypeFor[admin.Rotation](),
		alsoAnswers: http.StatusAccepted,
	},

	"POST /identity_providers/{name}/test":          {summary: "Test an identity provider"},
	"GET /identity_providers/{name}/scim":           {summary: "See what a provider has pushed by SCIM"},
	"GET /identity_providers/{name}/scim/unmatched": {summary: "List the SCIM users who match no signed-in person"},
	"GET /webhooks/{name}/status":                   {summary: "See how a webhook is doing"},
	"POST /webhooks/{name}/test":                    {summary: "Send a webhook a test event"},
	"POST /upstreams/{name}/test":                   {summary: "Test an upstream's provider"},
	"GET /upstreams/{name}/status":                  {summary: "Get an upstream's status"},
	"GET /upstreams/{name}/connections":             {summary: "List people's connections to an upstream"},

	"GET /suspensions": {summary: "List the suspensions"},
	"POST /suspensions": {
		summary: "Suspend a person, a client, a workload or a server",
		body:    reflect.TypeFor[admin.Order](),
	},
	"POST /addresses/release": {
		summary:    "Free an address for its next holder",
		body:       reflect.TypeFor[admin.Order](),
		mayPropose: true,
	},
	"DELETE /suspensions/{id}": {summary: "Lift a suspension", mayPropose: true},
	"GET /grants":              {summary: "List the live grants"},
	"GET /grants/{id}":         {summary: "Get a live grant, with its tokens"},
	"DELETE /grants/{id}":      {summary: "End a grant, and all that descends from it"},
	"POST /grants/end":         {summary: "End all of a target's grants", body: reflect.TypeFor[admin.Order]()},
	"GET /log":                 {summary: "See how the audit log is doing, and get its key"},
	"GET /log/checkpoint":      {summary: "Get a signed checkpoint that covers every receipt so far"},
	"GET /log/entries":         {summary: "Follow the audit log from a cursor"},
	"GET /log/span":            {summary: "Find the part of the audit log that holds a time"},
	"GET /receipts/{id}/seal":  {summary: "Check a receipt against the audit log"},
	"GET /receipts/{id}/basis": {summary: "Get the rules, the server and the tool as they were for a receipt"},
	"GET /receipts/{id}/test":  {summary: "Get a receipt as a policy test"},

	"GET /overview":             {summary: "Get what needs attention, and how requests for access have ended"},
	"GET /reach":                {summary: "List the servers that a subject can reach"},
	"GET /servers/{name}/reach": {summary: "List who can reach a server"},

	"GET /receipts":      {summary: "Search the receipts"},
	"GET /receipts/{id}": {summary: "Get a receipt"},
	"GET /revisions":     {summary: "List the catalog's revisions"},
}

// docFor also knows the routes that every kind of object has. It is empty for any other that the table lacks.
func docFor(method, pattern string) routeDoc {
	if doc, ok := routeDocs[method+" "+pattern]; ok {
		return doc
	}
	kind := kindOf(pattern)
	if kind.New() != nil {
		switch method + " " + strings.TrimPrefix(pattern, "/"+string(kind)) {
		case "GET ":
			return routeDoc{summary: "List the " + kind.Noun() + "s"}
		case "GET /{name}":
			return routeDoc{summary: "Get one " + kind.Noun()}
		case "PUT /{name}":
			return routeDoc{
				summary:     "Create or replace one " + kind.Noun(),
				alsoAnswers: http.StatusCreated,
				mayPropose:  true,
			}
		case "DELETE /{name}":
			return routeDoc{summary: "Delete one " + kind.Noun(), mayPropose: true}
		case "GET /{name}/history":
			return routeDoc{summary: "List the changes to one " + kind.Noun()}
		}
	}
	return routeDoc{}
}

// kindOf is a path's first segment, which need not be a kind of object.
func kindOf(pattern string) catalog.Kind {
	first, _, _ := strings.Cut(pattern[1:], "/")
	return catalog.Kind(first)
}

// operationID reads get_servers_by_name.
func operationID(method, pattern string) string {
	return strings.ToLower(method) + strings.NewReplacer("/{", "_by_", "}", "", "/", "_").Replace(pattern)
}
