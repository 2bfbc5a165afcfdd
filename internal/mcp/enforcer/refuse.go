package enforcer

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

func (req *request) refuse(w http.ResponseWriter, why wire.DecisionContext) {
	sentAs, _ := authorizationOf(req.incoming)
	switch {
	case why.Code == wire.InvalidToken:
		req.denyAs(w, invalidToken("the token has been revoked, or its access has ended"))
	case why.Code == wire.InvalidDPoPProof:
		req.denyAs(w, usedProof())
	case why.Code == wire.InsufficientScope && checkScopes(strings.Fields(why.Scope)) == nil:
		req.denyAs(w, insufficientScope(req.caller.Scopes, strings.Fields(why.Scope), sentAs))
	case why.Code == wire.HeaderMismatch: // Streamable HTTP, "Server Validation"
		writeJSON(w, http.StatusBadRequest, req.msg.failure(codeHeaderMismatch, why.Description, metaOf(why)))
	case req.msg.id() == nil:
		writeJSON(w, http.StatusForbidden, req.msg.failure(codeRefused, why.Description, metaOf(why)))
	case wire.IsForWebhook(req.msg.method): // Events, "Error Handling"
		unsupported := object{
			"feature":  encode("deliveryMode"),
			"value":    encode("webhook"),
			refusalKey: encode(metaOf(why)),
		}
		writeJSON(w, http.StatusOK, req.msg.errorWith(codeUnsupported, why.Description, encode(unsupported)))
	case len(req.msg.about) == 0 && !wire.OfServer.Takes(req.msg.method):
		status := http.StatusOK // In a session, a 404 says that the session is over.
		if req.msg.isStateless() {
			status = http.StatusNotFound
		}
		writeJSON(w, status, req.msg.failure(codeUnknownMethod, why.Description, metaOf(why)))
	case why.Reason == wire.ApprovalRequired && why.URL != "":
		toPerson := "Approve the call of " + req.msg.name() + " to continue."
		toModel := why.Description + " The link to approve it:"
		writeJSON(w, http.StatusOK, req.sendToPerson(approvalKey, toPerson, toModel, metaOf(why)))
	default:
		writeJSON(w, http.StatusOK, req.msg.toolError(why.Description, metaOf(why)))
	}
}

// sendToPerson offers a refusal's link by URL elicitation where it can and has not yet, and otherwise
// has the model pass it on.
func (req *request) sendToPerson(key, toPerson, toModel string, refusal *refusalMeta) jsontext.Value {
	if _, answered := req.answers[key]; answered || !req.msg.opensURLs() {
		return req.msg.toolError(toModel+" "+refusal.URL, refusal)
	}
	elicitation := object{
		"method": encode("elicitation/create"),
		"params": encode(
			mcp.ElicitParams{Mode: "url", URL: refusal.URL, Message: toPerson, ElicitationID: newElicitationID()},
		),
	}
	result := object{
		"resultType":    encode("input_required"),
		"inputRequests": encode(object{key: encode(elicitation)}),
		"_meta":         refusal.withLink().asMeta(),
	}
	if state := req.msg.params["requestState"]; state != nil {
		result["requestState"] = state
	}
	return req.msg.response("result", result)
}

// newElicitationID is for a member that 2026-07-28 has dropped. Copilot CLI and Codex cannot read an
// elicitation without it, and other clients ignore it.
func newElicitationID() string { return rand.Text() }

// Codes of JSON-RPC 2.0 §5.1 and of MCP. codeRefused is that of Actionable Denials.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
	codeUnknownMethod  = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeHeaderMismatch = -32020
	codeForbidden      = -32024
	codeUnsupported    = -32026
	codeRefused        = -31403
)

func (m *rpc) response(member string, value object) jsontext.Value {
	envelope := object{"jsonrpc": encode("2.0"), member: encode(value)}
	if id := m.id(); id != nil {
		envelope["id"] = id
	}
	return encode(envelope)
}

func (m *rpc) failure(code int, text string, refusal *refusalMeta) jsontext.Value {
	switch {
	case refusal == nil:
		return m.errorWith(code, text, nil)
	case code == codeRefused:
		return m.errorWith(code, text, refusal.asData())
	default: // No other code may come with a denial.
		return m.errorWith(code, text, encode(object{refusalKey: encode(refusal)}))
	}
}

func (m *rpc) errorWith(code int, text string, data jsontext.Value) jsontext.Value {
	failure := object{"code": encode(code), "message": encode(text)}
	failure.set("data", data)
	return m.response("error", failure)
}

// toolError is a result for a tool's call, so that the model reads it. Any other request can only fail.
func (m *rpc) toolError(text string, refusal *refusalMeta) jsontext.Value {
	switch text = strings.TrimSpace(text); {
	case m.method != wire.CallTool && refusal == nil:
		return m.failure(codeInternal, text, nil)
	case wire.ExtensionOf(m.method) == wire.EventsExtension:
		return m.failure(codeForbidden, text, refusal)
	case m.method != wire.CallTool:
		return m.failure(codeRefused, text, refusal)
	}
	result := object{"isError": encode(true), "content": encode([]map[string]string{{"type": "text", "text": text}})}
	if refusal != nil {
		result["_meta"] = refusal.asMeta()
	}
	if m.isStateless() {
		result["resultType"] = encode("complete")
	}
	return m.response("result", result)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // Fails only when the client has gone.
}
