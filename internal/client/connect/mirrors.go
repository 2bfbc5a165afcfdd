package connect

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

const (
	maxTools = 10_000
	maxPages = 100
)

// mirrors knows which arguments each tool wants repeated as headers (x-mcp-header). A client on stdio sends none.
type mirrors struct {
	mu     sync.Mutex
	byTool map[string]wire.Mirrors
}

// learn reads a result of tools/list.
func (m *mirrors) learn(result json.RawMessage) {
	var tools []object
	_ = json.Unmarshal(objectIn(result)["tools"], &tools) // The client is the one to refuse a faulty list.
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, tool := range tools {
		if m.byTool == nil || len(m.byTool) >= maxTools { // A forgotten tool costs one more list.
			m.byTool = map[string]wire.Mirrors{}
		}
		m.byTool[tool.text("name")] = wire.MirrorsIn(tool["inputSchema"])
	}
}

func (m *mirrors) of(tool string) (found wire.Mirrors, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, known = m.byTool[tool]
	return found, known
}

func (m *mirrors) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byTool = nil
}

// set adds the headers for the params of tools/call.
func (m *mirrors) set(header http.Header, params object) {
	found, _ := m.of(params.text("name"))
	found.Set(header, params["arguments"])
}

// lookUp lists the tools as far as a call's own. A client may have its list from an earlier process, and a call
// that the server refuses for its headers has already spent its approval. A failure is left for the call to meet.
func (r *relay) lookUp(ctx context.Context, c *call) {
	ctx, cancel := context.WithTimeout(ctx, promptTimeout)
	defer cancel()
	meta, own := objectIn(c.params["_meta"]), object{}
	for _, key := range []string{mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientInfo, mcp.MetaKeyClientCapabilities} {
		if meta[key] != nil {
			own[key] = meta[key]
		}
	}
	params := object{"_meta": encode(own)}
	for range maxPages {
		if _, known := r.mirrors.of(c.params.text("name")); known {
			return
		}
		page, err := r.ask(ctx, &session{version: c.version}, ownCall(wire.ListTools, encode(params)))
		if err != nil {
			return
		}
		r.mirrors.learn(page.Result)
		cursor := objectIn(page.Result).text("nextCursor")
		if cursor == "" {
			return
		}
		params["cursor"] = encode(cursor)
	}
}
