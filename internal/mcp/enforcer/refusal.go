package enforcer

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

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

func (r *refusalMeta) asMeta() jsontext.Value { return encode(r.asSDKMeta()) }

// asData is an error's data.
func (r *refusalMeta) asData() jsontext.Value {
	data := object{refusalKey: encode(r)}
	if r.denial != nil {
		data["_meta"] = encode(object{denialKey: encode(r.denial)})
	}
	return encode(data)
}
