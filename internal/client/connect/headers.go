package connect

import (
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// The headers of MCP's Streamable HTTP.
const (
	versionHeader   = "Mcp-Protocol-Version"
	sessionHeader   = "Mcp-Session-Id"
	methodHeader    = "Mcp-Method"
	nameHeader      = "Mcp-Name"
	lastEventHeader = "Last-Event-Id"
)

func (s *session) header() http.Header {
	header := http.Header{"Accept": {"application/json, " + sse.MediaType}}
	if s.version != "" {
		header.Set(versionHeader, s.version)
	}
	if s.id != "" {
		header.Set(sessionHeader, s.id)
	}
	return header
}

func (r *relay) headerFor(via *session, message jsonrpc.Message) http.Header {
	header := via.header()
	header.Set("Content-Type", "application/json")
	request, ok := message.(*jsonrpc.Request)
	if !ok || via.version < firstStateless {
		return header
	}
	params := objectIn(request.Params)
	header.Set(methodHeader, request.Method)
	if name := nameIn(request.Method, params); name != "" {
		header.Set(nameHeader, wire.EncodeHeader(name))
	}
	if request.Method == wire.CallTool {
		r.mirrors.set(header, params)
	}
	return header
}

// nameIn is what Mcp-Name mirrors, or "".
func nameIn(method string, params object) string {
	switch {
	case strings.HasPrefix(method, "tasks/"):
		return params.text("taskId")
	case method == wire.ReadResource, method == wire.ReadDirectory, method == wire.GetSkill:
		return params.text("uri")
	case method == wire.CallTool, method == wire.GetPrompt, strings.HasPrefix(method, "events/"):
		return params.text("name")
	default:
		return ""
	}
}
