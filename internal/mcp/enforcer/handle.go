package enforcer

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

const (
	relatedTaskKey = "io.modelcontextprotocol/related-task"
	roundPrefix    = "authz-round."
)

// A binder ties a server's handles to one caller, with no state: the caller gets each
// with a MAC, under a key that authz derives for that caller and gives only to us.
type binder string

func (b binder) mac(kind, value string) string {
	mac := hmac.New(sha256.New, []byte(b))
	_, _ = fmt.Fprintf(mac, "%s\n%s", kind, value) // A hash never fails.
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16])
}

func (b binder) tie(kind, handle string) string { return handle + "." + b.mac(kind, handle) }

func (b binder) open(kind, tied string) (handle string, ok bool) {
	handle = tied[:max(0, strings.LastIndex(tied, "."))]
	return handle, hmac.Equal([]byte(tied), []byte(b.tie(kind, handle)))
}

// openSession puts the server's own ID in the header, and reports whether the session, if any, is the caller's.
func (b binder) openSession(header http.Header) bool {
	return b.openHeader(header, sessionHeader, "session")
}

// A resumption is the request that a stream answers. It goes with each event's ID.
type resumption struct{ tag, method, digest string }

// openLastEvent is openSession for the event after which a stream is to resume.
func (b binder) openLastEvent(header http.Header) (asked resumption, ok bool) {
	if len(header.Values(lastEventHeader)) == 1 && header.Get(lastEventHeader) == "" {
		header.Del(lastEventHeader)
	}
	if ok = b.openHeader(header, lastEventHeader, "event"); ok && header.Get(lastEventHeader) != "" {
		parts := strings.SplitN(header.Get(lastEventHeader), "~", 4)
		if ok = len(parts) == 4; ok {
			asked = resumption{tag: parts[0], method: parts[1], digest: parts[2]}
			header.Set(lastEventHeader, parts[3])
		}
	}
	return asked, ok
}

func (b binder) openHeader(header http.Header, name, kind string) bool {
	sent := header.Values(name)
	if len(sent) == 0 {
		return true
	}
	id, ok := b.open(kind, sent[0])
	header.Set(name, id)
	return ok && len(sent) == 1
}

// tieEvent ties the ID that an event sets, and reports whether it sets one.
func (b binder) tieEvent(e *sse.Event, asked resumption) (hasID bool) {
	for i, field := range e.Fields {
		name, id, _ := bytes.Cut(field, []byte(":"))
		// A header's value has no space around it (RFC 9110 §5.5).
		if id = bytes.TrimSpace(id); string(name) == "id" && len(id) > 0 {
			parts := []string{asked.tag, asked.method, asked.digest, string(id)}
			e.Fields[i] = []byte("id: " + b.tie("event", strings.Join(parts, "~")))
			hasID = true
		}
	}
	return hasID
}

// tagOf stands for a request's ID, however long that is and however a server writes it.
func tagOf(id jsontext.Value) string {
	if id = id.Clone(); id.Canonicalize() != nil {
		return ""
	}
	return wire.TokenHash(string(id))[:16]
}

// tieRequest ties the ID of a server's own request, or the one that it cancels, and reports whether there was
// one. Without a session, nothing else keeps one caller from answering what another was asked.
func (b binder) tieRequest(envelope Object) bool {
	tie := func(id jsontext.Value) jsontext.Value {
		return Encode(b.tie("request", base64.RawURLEncoding.EncodeToString(id)))
	}
	if envelope["method"] != nil && envelope["id"] != nil {
		envelope["id"] = tie(envelope["id"])
		return true
	}
	if envelope.Text("method") != cancelled {
		return false
	}
	params := envelope.Within("params")
	if params["requestId"] == nil {
		return false
	}
	params["requestId"] = tie(params["requestId"])
	envelope["params"] = Encode(params)
	return true
}

// openResponse reports whether a response, if the message is one, answers a request that this caller was sent.
func (b binder) openResponse(msg *rpc) bool {
	if msg.method != wire.Respond {
		return true
	}
	opened, ok := b.open("request", msg.envelope.Text("id"))
	id, err := base64.RawURLEncoding.DecodeString(opened)
	if !ok || err != nil {
		return false
	}
	msg.envelope["id"] = id
	msg.body = Encode(msg.envelope)
	return true
}

// openTasks is openSession for each task that a request names. A response or a notification may also name a
// task of the client's own, which stays as it is.
func (b binder) openTasks(msg *rpc, header http.Header) (ok bool) {
	ok = true
	open := func(tied string) string {
		id, isOwn := b.open("task", tied)
		if !isOwn && msg.id() == nil {
			return tied
		}
		ok = ok && isOwn
		return id
	}
	if msg.method == wire.Respond {
		if result := msg.envelope.Within("result"); mapRelatedTask(result, open) {
			msg.envelope["result"] = Encode(result)
			msg.body = Encode(msg.envelope)
		}
		return ok
	}
	changed := mapRelatedTask(msg.params, open)
	if strings.HasPrefix(msg.method, "tasks/") {
		if !mapTask(msg.params, open) {
			return false
		}
		changed = true
		if header.Get(nameHeader) != "" {
			header.Set(nameHeader, wire.EncodeHeader(msg.params.Text("taskId")))
		}
	}
	if mapListenedTasks(msg.params, open) || changed {
		msg.rewrite()
	}
	return ok
}

// tieTasks ties each task in a server's result or notification, and reports whether there was one.
func (b binder) tieTasks(holder Object, ownsTaskID bool) bool {
	return MapTasks(holder, ownsTaskID, func(id string) string { return b.tie("task", id) })
}

// MapTasks replaces the ID of each task in a result or in params, and reports whether there was one.
func MapTasks(holder Object, ownsTaskID bool, tie func(string) string) bool {
	changed := mapRelatedTask(holder, tie)
	if !ownsTaskID { // In a server's request, it is the client's own task.
		return changed
	}
	if task := holder.Within("task"); mapTask(task, tie) {
		holder["task"], changed = Encode(task), true
	}
	direct, listened := mapTask(holder, tie), mapListenedTasks(holder, tie)
	return changed || direct || listened
}

func mapTask(holder Object, replace func(string) string) bool {
	if holder["taskId"] == nil {
		return false
	}
	holder["taskId"] = Encode(replace(holder.Text("taskId")))
	return true
}

func mapRelatedTask(holder Object, replace func(string) string) bool {
	meta := holder.Within("_meta")
	related := meta.Within(relatedTaskKey)
	if !mapTask(related, replace) {
		return false
	}
	meta[relatedTaskKey] = Encode(related)
	holder["_meta"] = Encode(meta)
	return true
}

func mapListenedTasks(holder Object, replace func(string) string) bool {
	filter := holder.Within("notifications")
	if filter["taskIds"] == nil {
		return false
	}
	var ids []string
	if strictjson.Unmarshal(filter["taskIds"], &ids) != nil {
		ids = nil
	}
	for i, id := range ids {
		ids[i] = replace(id)
	}
	filter["taskIds"] = Encode(ids)
	holder["notifications"] = Encode(filter)
	return true
}

// roundState is the requestState that a client is given with a server's input_required. Beside the
// server's own it holds authz's continuation, so that the next round needs no second approval.
type roundState struct{ tied, continuation string }

func (b binder) tieRound(continuation string, result Object) {
	inner := base64.RawURLEncoding.EncodeToString(result["requestState"])
	result["requestState"] = Encode(b.tie("round", roundPrefix+continuation+"."+inner))
}

// roundOf returns nil for a request that has none. It is checked later, by restore.
func roundOf(msg *rpc) *roundState {
	tied := msg.params.Text("requestState")
	rest, ok := strings.CutPrefix(tied, roundPrefix)
	if !ok {
		return nil
	}
	continuation, _, _ := strings.Cut(rest, ".")
	return &roundState{tied: tied, continuation: continuation}
}

// restore gives the request the server's own state again, and reports whether the client had left it as it was.
func (r *roundState) restore(msg *rpc, b binder) bool {
	if r == nil {
		return true
	}
	opened, ok := b.open("round", r.tied)
	inner, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(opened, roundPrefix+r.continuation+"."))
	if !ok || err != nil {
		return false
	}
	msg.params["requestState"] = inner
	if len(inner) == 0 {
		delete(msg.params, "requestState")
	}
	msg.rewrite()
	return true
}
