package connect

import (
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

const firstStateless = "2026-07-28"

// An object keeps its members as they came, and tells keys apart by case, as a struct would not.
type object map[string]json.RawMessage

// objectIn is empty for what is no object. The server is the one to refuse that.
func objectIn(raw json.RawMessage) object {
	var members object
	if json.Unmarshal(raw, &members) != nil || members == nil {
		return object{}
	}
	return members
}

func (o object) text(key string) (text string) {
	_ = json.Unmarshal(o[key], &text) // What is no string is "".
	return text
}

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // Each value is made of strings, or of JSON that was just read.
	return encoded
}

// A call is a request that awaits an answer.
type call struct {
	*jsonrpc.Request
	params object
	// version is empty unless the request is of a generation without sessions.
	version string
}

func newCall(request *jsonrpc.Request) *call {
	c := &call{Request: request, params: objectIn(request.Params)}
	if version := objectIn(c.params["_meta"]).text(mcp.MetaKeyProtocolVersion); version >= firstStateless {
		c.version = version
	}
	return c
}

// ownCall has an ID that no client would choose.
func ownCall(method string, params json.RawMessage) *call {
	id, _ := jsonrpc.MakeID("authz-connect-" + rand.Text()) // A string is an ID.
	return newCall(&jsonrpc.Request{ID: id, Method: method, Params: params})
}

// cancelledID is not valid if the notice names no request.
func cancelledID(notice *jsonrpc.Request) jsonrpc.ID {
	var value any
	_ = json.Unmarshal(objectIn(notice.Params)["requestId"], &value)
	id, _ := jsonrpc.MakeID(value)
	return id
}

func (c *call) result(members object) *jsonrpc.Response {
	if c.version != "" {
		members["resultType"] = encode("complete")
	}
	return &jsonrpc.Response{ID: c.ID, Result: encode(members)}
}

func (c *call) toolResult(text string, isError bool) *jsonrpc.Response {
	return c.result(object{
		"content": encode([]mcp.Content{&mcp.TextContent{Text: text}}),
		"isError": encode(isError),
	})
}

// failure is a result for a tool's call, so that the model reads it. Any other request can only fail.
func (c *call) failure(err error) *jsonrpc.Response {
	text := sentence(err)
	if c.Method == wire.CallTool {
		return c.toolResult(text, true)
	}
	return &jsonrpc.Response{ID: c.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: text}}
}

// sentence says who is speaking, since the client takes us for the server.
func sentence(err error) string {
	return "authz connect: " + strings.ReplaceAll(err.Error(), "\n", "; ")
}
