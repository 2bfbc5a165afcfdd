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
		unsupported := Object{
			"feature":  Encode("deliveryMode"),
			"value":    Encode("webhook"),
			refusalKey: Encode(metaOf(why)),
		}
		writeJSON(w, http.StatusOK, req.msg.errorWith(codeUnsupported, why.Description, Encode(unsupported)))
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
	elicitation := Object{
		"method": Encode("elicitation/create"),
		"params": Encode(
			mcp.ElicitParams{Mode: "url", URL: refusal.URL, Message: toPerson, ElicitationID: newElicitationID()},
		),
	}
	result := Object{
		"resultType":    Encode("input_required"),
		"inputRequests": Encode(Object{key: Encode(elicitation)}),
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

func (m *rpc) response(member string, value Object) jsontext.Value {
	envelope := Object{"jsonrpc": Encode("2.0"), member: Encode(value)}
	if id := m.id(); id != nil {
		envelope["id"] = id
	}
	return Encode(envelope)
}

func (m *rpc) failure(code int, text string, refusal *refusalMeta) jsontext.Value {
	switch {
	case refusal == nil:
		return m.errorWith(code, text, nil)
	case code == codeRefused:
		return m.errorWith(code, text, refusal.asData())
	default: // No other code may come with a denial.
		return m.errorWith(code, text, Encode(Object{refusalKey: Encode(refusal)}))
	}
}

func (m *rpc) errorWith(code int, text string, data jsontext.Value) jsontext.Value {
	failure := Object{"code": Encode(code), "message": Encode(text)}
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
	result := Object{"isError": Encode(true), "content": Encode([]map[string]string{{"type": "text", "text": text}})}
	if refusal != nil {
		result["_meta"] = refusal.asMeta()
	}
	if m.isStateless() {
		result["resultType"] = Encode("complete")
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

// The places of a refusal in _meta: ours, and that of MCP's Actionable Denials.
const refusalKey, denialKey = "authz/refusal", "io.modelcontextprotocol/authorization"

// refusalMeta is a refusal as a program reads it.
type refusalMeta struct {
	Reason  string `json:"reason"`
	Receipt string `json:"receipt"`
	URL     string `json:"url,omitempty"`
	// denial is nil unless it is authorization that is lacking, and nothing has been done.
	denial *actionableDenial
}

type actionableDenial struct {
	Reason      string            `json:"reason"`
	Remediation string            `json:"remediation"`
	Hints       []remediationHint `json:"remediationHints,omitempty"`
}

type remediationHint struct {
	Type string `json:"type"`
}

func metaOf(why wire.DecisionContext) *refusalMeta {
	return &refusalMeta{Reason: string(why.Reason), Receipt: why.Receipt, URL: why.URL, denial: denialFor(why.Reason)}
}

func metaOfExchange(refused *ExchangeError) *refusalMeta {
	return metaOf(wire.DecisionContext{Reason: wire.Reason(refused.Reason), Receipt: refused.Receipt, URL: refused.URL})
}

func denialFor(reason wire.Reason) *actionableDenial {
	d := &actionableDenial{Reason: "insufficient_authorization", Remediation: "undisclosed"}
	switch reason {
	case wire.ArgumentsInvalid, wire.RateLimited: // The caller mends these alone.
		return nil
	case wire.ApprovalDenied, wire.ArgumentsNotPermitted:
		d.Remediation = "unavailable"
	default: // A person can mend it, and only the sentence says how.
	}
	return d
}

// withLink is the refusal beside a URL elicitation.
func (r *refusalMeta) withLink() *refusalMeta {
	linked := *r
	if r.denial != nil {
		hints := []remediationHint{{Type: "url"}}
		linked.denial = &actionableDenial{Reason: r.denial.Reason, Remediation: "available", Hints: hints}
	}
	return &linked
}

// asSDKMeta is a result's _meta.
func (r *refusalMeta) asSDKMeta() mcp.Meta {
	meta := mcp.Meta{refusalKey: r}
	if r.denial != nil {
		meta[denialKey] = r.denial
	}
	return meta
}

func (r *refusalMeta) asMeta() jsontext.Value { return Encode(r.asSDKMeta()) }

// asData is an error's data.
func (r *refusalMeta) asData() jsontext.Value {
	data := Object{refusalKey: Encode(r)}
	if r.denial != nil {
		data["_meta"] = Encode(Object{denialKey: Encode(r.denial)})
	}
	return Encode(data)
}
