package enforcer

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/wire"
)

const (
	maxBodyBytes = 4 << 20
	// maxMembers bounds the members of a message and of a tool call's params,
	// where MCP defines a handful. The tool's arguments are not counted.
	maxMembers = 64
)

// A client sees these errors, so none repeats anything of its body.
var (
	errNotJSON   = errors.New("the body is not one JSON value in UTF-8")
	errNotObject = errors.New(
		"the message, its params or a part of those is not a JSON object; batches are refused",
	)
	errTooManyMembers = errors.New("the message or its params has more than 64 members")
	errAmbiguousKey   = errors.New("the message has a key that is repeated, in the wrong case, or not plain text")
	errBadMethod      = errors.New("the message's method is not a string of plain text")
	errBadToolName    = errors.New("the tool's name is not a string of plain text")
)

// A message is what decides the scopes of a JSON-RPC message. It comes from the
// body, as the SDK's does: Mcp-Method and Mcp-Name are only the client's word.
type message struct {
	method string // Empty in a response.
	tool   string // Set for tools/call.
}

// peekMessage reads the request's message, and leaves the body to be read again.
func peekMessage(w http.ResponseWriter, r *http.Request) (message, *denial) {
	memory := requestMemory.Lease("")
	defer memory.Release()
	body, denied := readBody(w, r, memory)
	if denied != nil {
		return message{}, denied
	}
	msg, err := parseMessage(body)
	if err != nil {
		return message{}, unreadableMessage(nil, err)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return msg, nil
}

func readBody(w http.ResponseWriter, r *http.Request, memory *budget.Lease) ([]byte, *denial) {
	for _, coding := range r.Header.Values("Content-Encoding") {
		if !strings.EqualFold(coding, "identity") {
			return nil, unreadableBody(http.StatusUnsupportedMediaType, "send the body without a content encoding")
		}
	}
	if r.Body == nil { // Only in a request made by hand.
		r.Body = http.NoBody
	}
	body, err := memory.ReadAll(r.Context(), budget.Body{
		Reader: http.MaxBytesReader(w, r.Body, maxBodyBytes),
		Length: r.ContentLength, Limit: maxBodyBytes, Copies: requestCopies,
	})
	if errors.Is(err, budget.ErrBusy) {
		return nil, unavailable("too many large requests are under way; try again")
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, unreadableBody(http.StatusRequestEntityTooLarge,
			"the body is too large; the limit is at most 4 MiB")
	}
	if err != nil {
		return nil, unreadableBody(http.StatusBadRequest, "the body could not be read")
	}
	return body, nil
}

// parseMessage accepts only a body in which any JSON parser finds the same method and tool.
func parseMessage(body []byte) (message, error) {
	if !utf8.Valid(body) || !json.Valid(body) {
		return message{}, errNotJSON
	}
	envelope, err := unambiguousMembers(body, "method", "params")
	if err != nil {
		return message{}, err
	}
	if envelope["method"] == nil {
		return message{}, nil
	}
	method, ok := plainString(envelope["method"])
	if !ok {
		return message{}, errBadMethod
	}
	if method != wire.CallTool {
		return message{method: method}, nil
	}
	params, err := unambiguousMembers(envelope["params"], "name")
	if err != nil {
		return message{}, err
	}
	tool, ok := plainString(params["name"])
	if !ok {
		return message{}, errBadToolName
	}
	return message{method: method, tool: tool}, nil
}

// unambiguousMembers returns an object's members by their keys in lower case.
// Parsers disagree on repeated keys (RFC 8259 §4) and on case, so it refuses two
// keys that are alike, and any other spelling of the keys that decide.
func unambiguousMembers(object []byte, deciding ...string) (map[string]json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return nil, errNotObject
	}
	members := make(map[string]json.RawMessage)
	for decoder.More() {
		if len(members) == maxMembers {
			return nil, errTooManyMembers
		}
		token, err := decoder.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		if err != nil || !isKey || decoder.Decode(&value) != nil {
			return nil, errNotJSON
		}
		folded := wire.FoldKey(key)
		if members[folded] != nil || !isPlainText(key) || key != folded && slices.Contains(deciding, folded) {
			return nil, errAmbiguousKey
		}
		members[folded] = value
	}
	return members, nil
}

func plainString(value json.RawMessage) (string, bool) {
	var text string
	ok := json.Unmarshal(value, &text) == nil && text != "" && isPlainText(text)
	return text, ok
}

// isPlainText rules out control characters, at which some parsers end a string,
// and U+FFFD, which stands for half a surrogate pair (RFC 8259 §8.2).
func isPlainText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError })
}
