package enforcer

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/wire"
)

var (
	errListRefused = errors.New("the token no longer holds")
	// errWithheld leaves one message out, and lets the stream go on.
	errWithheld = errors.New("the message is not for this stream")
)

// pass returns a server's message as its caller may see it.
func (r *relay) pass(message []byte) ([]byte, error) {
	envelope, err := ReadObject(message, "id", "method", "params", "result", "error")
	if err != nil {
		return nil, errUnreadable
	}
	method := envelope.Text("method")
	isOwn := envelope["method"] == nil && r.result == nil && r.msg.id() != nil && sameID(envelope["id"], r.msg.id())
	isNotification := envelope["id"] == nil && envelope["result"] == nil && strings.HasPrefix(method, "notifications/")
	if !isOwn && !isNotification && r.isPastToken() {
		return nil, errPastToken
	} else if !r.mayCarry(method, envelope["params"]) {
		return nil, errWithheld
	}
	handles := binder(r.decision.BindingKey)
	// In a server's own tasks/ request, every task is the client's.
	if params := envelope.Within("params"); !strings.HasPrefix(method, "tasks/") &&
		handles.tieTasks(params, envelope["id"] == nil) {
		envelope["params"], message = Encode(params), nil
	}
	if !r.isInSession() && !r.msg.isStateless() && handles.tieRequest(envelope) {
		message = nil
	}
	if envelope["result"] == nil {
		if failure := envelope.Within("error"); isOwn && failure != nil {
			code, _ := strconv.Atoi(string(failure["code"]))
			r.result = &wire.Result{Status: wire.Failed, ErrorType: strconv.Itoa(code)}
		}
	} else if changed, err := r.passResult(envelope, isOwn); err != nil {
		return nil, err
	} else if changed {
		message = nil
	}
	if message == nil {
		return Encode(envelope), nil
	}
	return message, nil
}

// sameID takes 1 for 1.0, since a server may write an ID otherwise than it was sent.
func sameID(a, b jsontext.Value) bool {
	if len(a) > 0 && bytes.Equal(a, b) {
		return true
	}
	a, b = a.Clone(), b.Clone()
	return a.Canonicalize() == nil && b.Canonicalize() == nil && string(a) == string(b)
}

// passResult filters by what was asked, if it knows that. But in a session any stream can carry any response, and
// then it goes by what the result holds.
func (r *relay) passResult(envelope Object, isOwn bool) (changed bool, err error) {
	result, err := ReadObject(envelope["result"], "cacheScope")
	if err != nil {
		return false, errUnreadable
	}
	isResumed := !isOwn && r.resumes.tag != "" && r.resumes.tag == tagOf(envelope["id"])
	switch {
	case isOwn:
		changed, err = r.passAskedResult(result, r.msg.method, r.decision.Digest)
	case isResumed:
		changed, err = r.passAskedResult(result, r.resumes.method, r.resumes.digest)
	default:
		changed, err = r.passStrayResult(result)
	}
	if fault, isServers := errors.AsType[answerError](err); isResumed && isServers { // The GET has no ID to fail with.
		delete(envelope, "result")
		envelope["error"] = Encode(Object{"code": Encode(codeInternal), "message": Encode(r.wording(fault))})
		return true, nil
	} else if err != nil {
		return false, err
	}
	if changed = changed || result["cacheScope"] != nil; changed {
		result["cacheScope"] = Encode("private")
	}
	if !isResumed && r.introduces(result, isOwn) {
		if err := r.passIntroduction(result, isOwn); err != nil {
			return false, err
		}
		changed = true
	}
	handles := binder(r.decision.BindingKey)
	if isOwn {
		if r.result = outcomeOf(result); r.result.Status == wire.InputRequired && r.decision.Continuation != "" {
			handles.tieRound(r.decision.Continuation, result)
			changed = true
		}
	}
	if changed = handles.tieTasks(result, true) || changed; changed {
		envelope["result"] = Encode(result)
	}
	return changed, nil
}

// passAskedResult takes the response to a request whose method is known. Its other members are its own, even
// if they are named like lists.
func (r *relay) passAskedResult(result Object, method, digest string) (changed bool, err error) {
	if method == wire.ReadDirectory {
		method = wire.ListResources
	}
	asked := slices.IndexFunc(wire.Listings, func(list wire.Listing) bool { return list.Method == method })
	switch {
	case asked >= 0:
		changed, err = r.filterMember(result, wire.Listings[asked])
	case method == wire.GetSkill:
		changed, err = r.filterSkill(result)
	case method == wire.PollEvents:
		changed, err = r.filterOccurrences(result)
	case digest != "":
		err = checkDigest(result, digest)
	}
	// A client that gives two requests one ID can be sent a list in place of this result.
	isDoubtful := r.isInSession() && !changed && !slices.ContainsFunc(resultMembers, result.has)
	for _, list := range wire.Listings {
		if isDoubtful && result.hasOtherSpelling(list.Member) {
			return false, errUnreadable
		} else if isDoubtful && result.has(list.Member) {
			result[list.Member], changed = jsontext.Value("[]"), true
		}
	}
	return changed, err
}

// resultMembers are those of which a result must have one to be surely no list.
var resultMembers = []string{
	"content", "structuredContent", "contents", "messages", "completion", "capabilities",
	"task", "taskId", "inputRequests", "requestState", "hasMore", "nextPollMs",
}

// passStrayResult takes a response to some other request of the session.
func (r *relay) passStrayResult(result Object) (changed bool, err error) {
	for key := range result {
		if folded := wire.FoldKey(key); folded == "contents" || folded == skillMember {
			return false, errWithheld // Nothing says which digest or which skill was asked for.
		}
	}
	for _, list := range wire.Listings {
		filtered, err := r.filterMember(result, list)
		if err != nil {
			return false, err
		}
		changed = changed || filtered
	}
	return changed, nil
}

func outcomeOf(result Object) *wire.Result {
	outcome := &wire.Result{Status: wire.Succeeded}
	switch kind := result.Text("resultType"); {
	case kind == "input_required":
		outcome.Status = wire.InputRequired
	case kind == "task" || result["task"] != nil:
		outcome.Status = wire.BecameTask
	case string(result["isError"]) == "true":
		outcome.Status, outcome.ErrorType = wire.Failed, "tool_error"
	}
	const mostEvidence = 4096
	if told := result.Within("_meta")[wire.EvidenceKey]; told != nil && len(told) <= mostEvidence {
		_ = json.Unmarshal(told, &outcome.Evidence) // A member of the wrong type is left out.
	}
	return outcome
}
