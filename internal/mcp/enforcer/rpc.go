package enforcer

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/wire"
)

const (
	methodHeader    = "Mcp-Method"
	nameHeader      = "Mcp-Name"
	paramPrefix     = wire.MirrorPrefix
	sessionHeader   = "Mcp-Session-Id"
	versionHeader   = "Mcp-Protocol-Version"
	lastEventHeader = "Last-Event-Id"

	maxSubscriptions = 100
)

var (
	errNoTarget             = errors.New("the params do not name what the method is about, in plain text")
	errRemovedMethod        = errors.New("this version of MCP has no such method")
	errNoID                 = errors.New("a request needs an id")
	errTooManySubscriptions = errors.New("a request may subscribe to a list of at most 100 resources")
)

// An rpc is the one message of a request. One that has no body has only a method, of ours.
type rpc struct {
	body             []byte
	envelope, params Object
	method           string
	// about are the things that need a decision. With none, it is the server.
	about []wire.Resource
	// isRewritten says that the body is a copy, beside the one that the members lie in.
	isRewritten bool
}

func (m *rpc) id() jsontext.Value {
	if m.method == wire.Respond {
		return nil
	}
	return m.envelope["id"]
}

// rewrite makes the body say what params now do.
func (m *rpc) rewrite() {
	m.envelope["params"] = Encode(m.params)
	m.body, m.isRewritten = Encode(m.envelope), true
}

func readRPC(w http.ResponseWriter, r *http.Request, memory *budget.Lease) (*rpc, *denial) {
	switch {
	case r.Method == http.MethodGet && r.ContentLength == 0:
		return &rpc{method: wire.OpenStream}, nil
	case r.Method == http.MethodDelete && r.ContentLength == 0:
		return &rpc{method: wire.EndSession}, nil
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", "GET, POST, DELETE")
		return nil, unreadableBody(http.StatusMethodNotAllowed, "MCP takes a POST, or a GET or a DELETE with no body")
	}
	mediaType, parameters, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	charset := parameters["charset"]
	if err != nil || mediaType != "application/json" || charset != "" && !strings.EqualFold(charset, "utf-8") {
		return nil, unreadableBody(http.StatusUnsupportedMediaType, "send the body as application/json, in UTF-8")
	}
	body, denied := readBody(w, r, memory)
	if denied != nil {
		return nil, denied
	}
	msg, err := parseRPC(body)
	if err != nil {
		return nil, unreadableMessage(msg, err)
	}
	return msg, nil
}

// unreadableMessage answers in JSON-RPC, with as much of the message as could be read.
func unreadableMessage(m *rpc, fault error) *denial {
	d, code := unreadableBody(http.StatusBadRequest, fault.Error()), codeInvalidRequest
	switch {
	case m == nil:
		m = new(rpc)
		if errors.Is(fault, errNotJSON) || errors.Is(fault, wire.ErrNotJSON) {
			code = codeParseError
		}
	case errors.Is(fault, errRemovedMethod):
		d.status, code = http.StatusNotFound, codeUnknownMethod
	case m.id() != nil:
		code = codeInvalidParams
	}
	d.body = m.failure(code, fault.Error(), nil)
	return d
}

// removedMethods are those that 2026-07-28 lacks, and whose params would be judged here.
var removedMethods = []string{"resources/subscribe", "resources/unsubscribe", "tasks/result"}

// parseRPC accepts only a body in which any parser finds the same method, target and arguments.
// If only the params are at fault, it returns the message too.
func parseRPC(body []byte) (m *rpc, err error) {
	if body, err = checkBody(body); err != nil {
		return nil, fmt.Errorf("the body %w", err)
	}
	m = &rpc{body: body, method: wire.Respond}
	if m.envelope, err = ReadObject(body, "id", "method", "params", "result", "error"); err != nil {
		return nil, err
	}
	if len(m.envelope) > maxMembers {
		return nil, errTooManyMembers
	}
	if m.envelope["method"] == nil && (m.envelope["result"] != nil || m.envelope["error"] != nil) {
		result, err := ReadObject(m.envelope["result"], "_meta")
		return m, cmp.Or(err, checkMeta(result))
	}
	if m.method = m.envelope.Text("method"); m.method == "" || strings.HasPrefix(m.method, "authz/") {
		return nil, errBadMethod
	}
	if kind := m.envelope["id"].Kind(); kind != '"' && kind != '0' && !strings.HasPrefix(m.method, "notifications/") {
		return nil, errNoID
	}
	m.params, err = ReadObject(m.envelope["params"],
		"name", "arguments", "uri", "ref", "notifications",
		"taskId", "requestState", "inputResponses", "capabilities", "_meta")
	if len(m.params) > maxMembers {
		return m, errTooManyMembers
	} else if slices.Contains(removedMethods, m.method) && m.isStateless() {
		return m, errRemovedMethod
	}
	if err = cmp.Or(err, checkMeta(m.params), m.checkRootsPlaces()); err == nil {
		m.about, err = m.targets()
	}
	isUnnamed := func(target wire.Resource) bool { return target.ID == "" || !isPlainText(target.ID) }
	if err == nil && slices.ContainsFunc(m.about, isUnnamed) {
		err = errNoTarget
	}
	return m, err
}

// Describe returns the method of a message's last decision, and the tool, prompt or resource that it is about, if any.
func Describe(body []byte) (method, name string, err error) {
	m, err := parseRPC(body)
	if err != nil {
		return "", "", err
	}
	if len(m.about) > 0 {
		name = m.about[len(m.about)-1].ID
	}
	return m.method, name, nil
}

// checkMeta refuses a _meta in which a server could find a task, or a version, that we did not.
func checkMeta(holder Object) error {
	meta, err := ReadObject(holder["_meta"], relatedTaskKey, mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities)
	if err == nil {
		_, err = ReadObject(meta[relatedTaskKey], "taskId")
	}
	return err
}

func (m *rpc) targets() ([]wire.Resource, error) {
	switch {
	case m.method == wire.CallTool:
		return []wire.Resource{{Type: wire.OfTool, ID: m.params.Text("name")}}, nil
	case m.method == wire.GetPrompt:
		return []wire.Resource{{Type: wire.OfPrompt, ID: m.params.Text("name")}}, nil
	case m.method == wire.Complete:
		ref, err := ReadObject(m.params["ref"], "type", "name", "uri")
		if ref.Text("type") == "ref/prompt" && ref["uri"] == nil {
			return []wire.Resource{{Type: wire.OfPrompt, ID: ref.Text("name")}}, err
		} else if ref.Text("type") == "ref/resource" && ref["name"] == nil {
			return []wire.Resource{{Type: wire.OfTemplate, ID: ref.Text("uri")}}, err
		}
		return nil, errNoTarget
	case m.method == wire.GetSkill:
		return []wire.Resource{{Type: wire.OfSkill, ID: m.params.Text("uri")}}, nil
	case m.method == wire.PollEvents, m.method == wire.StreamEvents:
		return []wire.Resource{{Type: wire.OfEvent, ID: m.params.Text("name")}}, nil
	case m.method == wire.ReadDirectory && m.params.Text("uri") != "": // It is approved as what lies below it is.
		return []wire.Resource{{Type: wire.OfResource, ID: strings.TrimSuffix(m.params.Text("uri"), "/") + "/"}}, nil
	case m.method == wire.Listen:
		return subscriptionsIn(m.params["notifications"])
	case wire.OfResource.Takes(m.method):
		return []wire.Resource{{Type: wire.OfResource, ID: m.params.Text("uri")}}, nil
	default:
		return nil, nil
	}
}

func subscriptionsIn(raw jsontext.Value) (resources []wire.Resource, err error) {
	filter, err := ReadObject(raw, "resourceSubscriptions", "taskIds")
	var uris []string
	listed := filter["resourceSubscriptions"]
	if listed != nil && (strictjson.Unmarshal(listed, &uris) != nil || len(uris) > maxSubscriptions) {
		return nil, errTooManySubscriptions
	}
	for _, uri := range uris {
		resources = append(resources, wire.Resource{Type: wire.OfResource, ID: uri})
	}
	return resources, err
}

// isStateless reports whether the message is of 2026-07-28 or later.
func (m *rpc) isStateless() bool {
	return m.params.Within("_meta").Text(mcp.MetaKeyProtocolVersion) >= firstWithInputRequests
}

// opensURLs is false for a session, whose client said so only when it began.
func (m *rpc) opensURLs() bool {
	return wire.IsCall(m.method) && m.isStateless() &&
		m.params.Within("_meta").Within(mcp.MetaKeyClientCapabilities).Within("elicitation")["url"].Kind() == '{'
}

// name is what Mcp-Name mirrors, or "".
func (m *rpc) name() string {
	switch {
	case strings.HasPrefix(m.method, "tasks/"):
		return m.params.Text("taskId")
	case m.method == wire.ReadDirectory:
		return m.params.Text("uri")
	case wire.IsForWebhook(m.method):
		return m.params.Text("name")
	case len(m.about) == 1 && m.method != wire.Listen:
		return m.about[0].ID
	default:
		return ""
	}
}

// mismatchIn names a routing header that does not agree with the body, or that the version requires and is missing.
func (m *rpc) mismatchIn(header http.Header) string {
	required := m.id() != nil && header.Get(versionHeader) >= firstWithInputRequests
	if sent := header.Values(methodHeader); (len(sent) > 0 || required) && !slices.Equal(sent, []string{m.method}) {
		return methodHeader
	}
	names := header.Values(nameHeader)
	needsName := len(names) > 0 || required && (wire.IsCall(m.method) || wire.OfEvent.Takes(m.method))
	if needsName && (len(names) != 1 || wire.DecodeHeader(names[0]) != m.name()) {
		return nameHeader
	}
	version := m.params.Within("_meta").Text(mcp.MetaKeyProtocolVersion)
	if version != "" && header.Get(versionHeader) != "" && header.Get(versionHeader) != version {
		return versionHeader
	}
	for name, values := range header {
		if strings.HasPrefix(name, paramPrefix) && len(values) > 1 {
			return "Mcp-Param"
		}
	}
	return ""
}

// paramsIn are the headers that mirror arguments, by what follows their prefix.
func paramsIn(header http.Header) map[string]string {
	params := map[string]string{}
	for name := range header {
		if param, ok := strings.CutPrefix(name, paramPrefix); ok {
			params[param] = strings.ToValidUTF8(wire.DecodeHeader(header.Get(name)), "\x00")
		}
	}
	return params
}

const (
	rootsKey     = "roots"
	rootsChanged = "notifications/roots/list_changed"
)

// withholdRoots takes a client's roots out of a message. A server that many callers share would take
// one caller's folders for the bounds of them all.
func (m *rpc) withholdRoots() {
	if m.method == wire.Respond {
		if holdsRoots(m.envelope["result"]) {
			delete(m.envelope, "result")
			failure := Object{"code": Encode(codeUnknownMethod), "message": Encode("Roots not supported")}
			m.envelope["error"] = Encode(failure)
			m.body = Encode(m.envelope)
		}
		return
	}
	inSession := m.method == "initialize" && m.params.remove("capabilities", rootsKey)
	stateless := m.params.remove("_meta", mcp.MetaKeyClientCapabilities, rootsKey)
	if answered := m.removeRootsResponses(); inSession || stateless || answered {
		m.rewrite()
	}
}

func (m *rpc) removeRootsResponses() (removed bool) {
	responses := m.params.Within("inputResponses")
	for key, response := range responses {
		if holdsRoots(response) {
			delete(responses, key)
			removed = true
		}
	}
	if removed {
		m.params["inputResponses"] = Encode(responses)
	}
	return removed
}

func holdsRoots(result jsontext.Value) bool {
	members, _ := ReadObject(result) // checkRootsPlaces has read it.
	return members.remove(rootsKey)
}

// checkRootsPlaces refuses a message in which a server could find roots, and withholdRoots could not.
func (m *rpc) checkRootsPlaces() error {
	responses, err := ReadObject(m.params["inputResponses"])
	places := []jsontext.Value{m.params["capabilities"], m.params.Within("_meta")[mcp.MetaKeyClientCapabilities]}
	for _, response := range responses {
		places = append(places, response)
	}
	for _, place := range places {
		if err == nil {
			_, err = ReadObject(place)
		}
	}
	return err
}
