package hub

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/wire"
)

const (
	// A caller may leave so many cancellations for other replicas: each second, and at once.
	cancelRate, cancelBurst = 1, 64
)

// route finds the server that a request is about, and gives the request that server's own names.
func (v *visit) route(ctx context.Context) error {
	params := copyOf(v.Params)
	holder, member, kind := params, "uri", wire.OfResource
	switch {
	case v.Method == wire.CallTool:
		return v.callTool(ctx, params)
	case v.Method == wire.GetPrompt:
		member, kind = "name", wire.OfPrompt
	case v.Method == wire.Complete:
		if holder = copyOf(params.Within("ref")); holder["name"] != nil {
			member, kind = "name", wire.OfPrompt
		}
	case strings.HasPrefix(v.Method, "tasks/"):
		member, kind = "taskId", ofTask
	}
	w, own, err := v.find(ctx, kind, holder.Text(member))
	if err != nil {
		return err
	}
	if holder[member] = encode(own); v.Method == wire.Complete {
		params["ref"] = encode(holder)
	}
	if v.Method == subscribe || v.Method == unsubscribe {
		return w.changeSubscription(ctx, own)
	}
	return w.forward(ctx, params)
}

func (v *visit) callTool(ctx context.Context, params object) error {
	name := params.Text("name")
	switch name {
	case searchTools:
		return v.search(ctx, params.Within("arguments"))
	case callFound:
		if err := unwrapCall(params); err != nil {
			return err
		}
	}
	w, own, err := v.find(ctx, wire.OfTool, params.Text("name"))
	if fault, isFault := errors.AsType[*rpcError](err); isFault && name == callFound {
		return &serverError{text: fault.text} // It is the model's own argument.
	} else if err != nil {
		return err
	}
	params["name"] = encode(own)
	l, err := w.linked(ctx, nil)
	if err != nil {
		return err
	}
	mirrors := http.Header{}
	if v.IsStateless && name != callFound {
		for header, values := range v.incoming.Header {
			if strings.HasPrefix(header, wire.MirrorPrefix) {
				mirrors[header] = values
			}
		}
	} else if l.isStateless() {
		w.mirrorsOf(ctx, own).Set(mirrors, params["arguments"]) // The client could not know of them.
	}
	w.mirrors = mirrors
	return w.forward(ctx, params)
}

func (v *visit) cancelKey(id jsontext.Value) string {
	id = id.Clone()
	_ = id.Canonicalize() // What is no JSON matches no request.
	return v.key("cancel", string(id))
}

// passCancellation may drop one, as MCP allows. One that nobody here waits for takes a row, and has no receipt.
func (v *visit) passCancellation(ctx context.Context) error {
	key := v.cancelKey(v.Params["requestId"])
	if v.state.boxFor(key) == nil {
		newLimiter := func() *rate.Limiter { return rate.NewLimiter(cancelRate, cancelBurst) }
		if !v.cancellers.GetOrMake(v.tenant.Name+v.caller, newLimiter).AllowN(v.Now(), 1) {
			return nil
		}
	}
	return v.state.post(ctx, v.tenant, key, nil)
}

// cancellable ends a request of a session on its client's notice, at whichever replica that arrives.
// Clients hang up first, so it outlasts their connection for a moment.
func (v *visit) cancellable(connected context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(connected))
	box := v.state.expect(v.tenant, v.cancelKey(v.ID), func([]byte) { cancel(errCancelled) })
	stop := context.AfterFunc(connected, func() { time.AfterFunc(hangUpTime, func() { cancel(nil) }) })
	return ctx, func() {
		stop()
		box.close()
		cancel(nil)
	}
}

// forward has the server answer the client's request.
func (w *way) forward(ctx context.Context, params object) error {
	if w.IsStateless && wire.IsCall(w.Method) && w.client.mayBeAsked() {
		l, err := w.linked(ctx, nil)
		if err != nil {
			return err
		} else if !l.isStateless() {
			return w.forwardHeld(ctx, params)
		}
	}
	defer w.countMemory()()
	if w.client.Session != "" {
		var done func()
		ctx, done = w.cancellable(ctx)
		defer done()
	}
	for range maxRounds {
		got, err := w.ask(ctx, w.Method, params, w.passOn)
		if err != nil {
			return err
		}
		w.reply.nameReceipt(got.header.Get(wire.ReceiptHeader))
		result := got.response.Within("result")
		if w.IsStateless || result.Text("resultType") != inputRequired {
			return w.respond(got.response, result)
		}
		if err := w.gatherInput(ctx, result, params); err != nil {
			return err
		}
	}
	return w.failed(0, "asked for input too many times")
}

// countMemory has answers wait for room. An enforcer's own count ends before a client has read one.
func (w *way) countMemory() (release func()) {
	w.memory = w.answerMemory.Lease(w.Claims.Subject)
	return w.memory.Release
}

// respond gives the client a server's response.
func (w *way) respond(response, result object) error {
	if result == nil {
		failure := response["error"]
		if failure.Kind() != '{' {
			return w.failed(0, "gave a response that has neither a result nor an error")
		}
		w.reply.finish(w.statusFor(decode[int](response.Within("error")["code"])), encode(w.response("error", failure)))
		return nil
	}
	if meta := result.Within("_meta"); meta[mcp.MetaKeyServerInfo] != nil {
		delete(meta, mcp.MetaKeyServerInfo)
		setMeta(result, meta)
	}
	w.nameTasks(result, true)
	w.nameResources(result, 0)
	if w.IsStateless && w.Method == wire.ReadResource && result["contents"] != nil && result["cacheScope"] == nil {
		result = uncached(result)
	}
	return w.give(result)
}

func (w *way) nameTasks(holder object, ownsTaskID bool) {
	enforcer.MapTasks(holder, ownsTaskID, func(id string) string { return handleAt(w.server.Name, id) })
}

// unnameTask gives the task that a message is related to its server's own name, and reports whether there is one.
func (w *way) unnameTask(holder object) bool {
	prefix := handleAt(w.server.Name, "")
	return enforcer.MapTasks(holder, false, func(id string) string { return strings.TrimPrefix(id, prefix) })
}

// holders are the members of a result under which MCP has a resource's URI.
var holders = []string{"content", "contents", "messages", "resource", "result"}

// nameResources gives each URI in a result its server's prefix, so that the client can read it here.
// A link to the web is left for the client to open.
func (w *way) nameResources(holder object, depth int) {
	const deepest = 4
	uri := holder.Text("uri")
	isOnWeb := strings.HasPrefix(uri, "https://") || strings.HasPrefix(uri, "http://")
	if depth > 0 && uri != "" && (!isOnWeb || holder.Text("type") != "resource_link") {
		holder["uri"] = encode(uriAt(w.server.Name, uri))
	}
	within := func(value jsontext.Value) jsontext.Value {
		inner, _ := enforcer.ReadObject(value)
		if inner == nil {
			return value
		}
		w.nameResources(inner, depth+1)
		return encode(inner)
	}
	for _, member := range holders {
		switch value := holder[member]; {
		case depth == deepest || !bytes.Contains(value, []byte(`"uri"`)):
		case value.Kind() == '[':
			items := decode[[]jsontext.Value](value)
			for i := range items {
				items[i] = within(items[i])
			}
			holder[member] = encode(items)
		default:
			holder[member] = within(value)
		}
	}
}

// passOn gives the client a server's request or notification, with IDs that lead back to that server.
func (w *way) passOn(l *link, envelope object) {
	method, params := envelope.Text("method"), copyOf(envelope.Within("params"))
	var id jsontext.Value
	switch isRequest := envelope["id"] != nil; {
	case isRequest && (w.IsStateless || l.isStateless()):
		return // It was not told that it could ask.
	case isRequest:
		id = w.requestID(envelope["id"])
	case method == cancelled && !w.IsStateless:
		params["requestId"] = w.requestID(params["requestId"])
	case method == updated:
		params["uri"] = encode(uriAt(w.server.Name, params.Text("uri")))
	case method == progress:
	case w.IsStateless != l.isStateless():
		return
	case !strings.HasPrefix(method, "notifications/tasks") && method != "notifications/elicitation/complete":
		return // The hub tells of its own lists, and offers no log.
	}
	w.nameTasks(params, id == nil)
	meta := copyOf(params.Within("_meta"))
	if delete(meta, mcp.MetaKeySubscriptionID); w.Method == wire.Listen {
		meta[mcp.MetaKeySubscriptionID] = w.ID
	}
	setMeta(params, meta)
	w.reply.send(message(id, method, params))
}

func (w *way) requestID(own jsontext.Value) jsontext.Value {
	return encode(handleAt(w.server.Name, base64.RawURLEncoding.EncodeToString(own)))
}

// passResponse takes a client's response to whoever asked: a server, or the hub for one.
func (v *visit) passResponse(ctx context.Context) error {
	id := v.Envelope.Text("id")
	if isOwn := new(string); strings.HasPrefix(id, ownPrefix) && unseal(v, "request", id[len(ownPrefix):], isOwn) {
		return v.accept(v.state.post(ctx, v.tenant, v.key("answer", id), encode(v.Envelope)))
	}
	server, encoded := lookUp(v.tenant.Catalog.Cached(), ofTask, id)
	own, err := base64.RawURLEncoding.DecodeString(encoded)
	if server == nil || err != nil || !jsontext.Value(own).IsValid() {
		return &rpcError{codeInvalidRequest, "This caller was sent no request with this id."}
	}
	response := copyOf(v.Envelope)
	response["id"] = own
	w := v.wayTo(server)
	if result := response.Within("result"); w.unnameTask(result) {
		response["result"] = encode(result)
	}
	return v.accept(w.tellLinked(ctx, response))
}

func (w *way) tellLinked(ctx context.Context, envelope object) error {
	l, err := w.linked(ctx, nil)
	if err != nil {
		return err
	}
	return w.tell(ctx, l, envelope)
}
