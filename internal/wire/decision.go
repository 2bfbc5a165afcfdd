package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
)

// Paths of the decision point below an issuer. The first two are the defaults of AuthZEN 1.0.
const (
	EvaluationPath  = "/access/v1/evaluation"
	EvaluationsPath = "/access/v1/evaluations"
	OutcomesPath    = "/access/v1/outcomes"
	ScopesPath      = "/access/v1/scopes"
)

// ScopesQuery asks for the scopes of the server at a URL.
type ScopesQuery struct {
	Resource string `json:"resource"`
}

// ServerScopes answers a ScopesQuery. It has none, unless the one who asks is that server's own client.
type ServerScopes struct {
	Scopes []string `json:"scopes"`
}

// Evaluation asks whether a token's holder may send one MCP message. In a batch, what is nil is the batch's.
type Evaluation struct {
	Subject  *Subject           `json:"subject,omitempty"`
	Action   *Action            `json:"action,omitempty"`
	Resource *Resource          `json:"resource,omitempty"`
	Context  *EvaluationContext `json:"context,omitempty"`
}

// Evaluations is a batch.
type Evaluations struct {
	Evaluation
	Evaluations []Evaluation `json:"evaluations,omitempty"`
	Options     struct {
		Semantic string `json:"evaluations_semantic,omitempty"`
	} `json:"options,omitzero"`
}

// Subject is a token's sub. Nothing is believed of it but what the token says.
type Subject struct {
	Type       string `json:"type"`
	ID         string `json:"id"`
	Properties struct {
		Token string `json:"token"`
		// Proof is the DPoP proof that came with a key-bound token. The decision spends it.
		Proof *Proof `json:"proof,omitempty"`
	} `json:"properties"`
}

// Proof names a DPoP proof that the enforcer has checked.
type Proof struct {
	ID string `json:"jti"`
	// Expiry is the Unix time from which the enforcer would refuse it anyway.
	Expiry int64 `json:"exp"`
}

// Action is an MCP method.
type Action struct {
	Name       string `json:"name"`
	Properties struct {
		Arguments json.RawMessage `json:"arguments,omitzero"` // With omitempty, [] and "" would pass for none.
		// Headers are the request's Mcp-Param headers, decoded, by what follows that prefix.
		Headers map[string]string `json:"headers,omitempty"`
		// Continuation is that of the round before, which the server answered with input_required.
		Continuation string `json:"continuation,omitempty"`
	} `json:"properties,omitzero"`
}

// Resource is what a method is about.
type Resource struct {
	Type       ResourceType `json:"type"`
	ID         string       `json:"id"`
	Properties struct {
		// Definition is an entry as the server lists it now. Absent says that the server was asked for a tool, and does
		// not list it.
		Definition json.RawMessage `json:"definition,omitzero"`
		Absent     bool            `json:"absent,omitempty"`
	} `json:"properties,omitzero"`
}

// EvaluationContext is what the one who asks will do with a permission.
type EvaluationContext struct {
	// Forwards asks for a caller token. Upstream is the one whose credential the backend gets too.
	Forwards bool   `json:"forwards,omitempty"`
	Upstream string `json:"upstream,omitempty"`
	// Extensions are those whose answers the enforcer filters. An older one would pass their lists on whole.
	Extensions []string `json:"extensions,omitempty"`
}

// Verdict is AuthZEN's Decision.
type Verdict struct {
	Decision bool            `json:"decision"`
	Context  DecisionContext `json:"context,omitzero"`
}

// Verdicts answers a batch, in its order.
type Verdicts struct {
	Evaluations []Verdict `json:"evaluations"`
}

// DecisionContext says why a Verdict refuses, or on which terms it allows.
type DecisionContext struct {
	Receipt string `json:"receipt,omitempty"`
	TraceID string `json:"trace_id,omitempty"`

	// Code is invalid_token, invalid_dpop_proof or insufficient_scope for a fault of the token, header_mismatch
	// for one of the request's headers, and otherwise access_denied. It is invalid_request beside an Error.
	Code        ErrorCode `json:"code,omitempty"`
	Reason      Reason    `json:"reason,omitempty"`
	Description string    `json:"description,omitempty"`
	URL         string    `json:"url,omitempty"`
	// Error is set for an evaluation of a batch that could not be decided.
	Error *EvaluationError `json:"error,omitempty"`
	// Scope is the one that the token lacks.
	Scope string `json:"scope,omitempty"`
	// NeedsDefinition asks for the same evaluation again, with the tool's Definition.
	NeedsDefinition bool `json:"needs_definition,omitempty"`
	// Definition is to be shown in place of an entry whose text is not approved.
	Definition json.RawMessage `json:"definition,omitzero"`

	// Server is the name by which a failure is told to the caller.
	Server string `json:"server,omitempty"`
	// Backend is where a served server's message goes. It is part of the decision, so no route is ever stale.
	Backend *Backend `json:"-"`
	// Offer answers Describe.
	Offer *Offer `json:"offer,omitempty"`

	CallerToken string `json:"caller_token,omitempty"`
	// BindingKey is the same for each request of one caller to one server, and is kept from the caller.
	BindingKey   string `json:"binding_key,omitempty"`
	Continuation string `json:"continuation,omitempty"`
	TimeoutMS    int64  `json:"timeout_ms,omitempty"`
	Recovery     string `json:"recovery,omitempty"`
	// CredentialsVersion changes with all that could end an upstream's credential for this caller.
	// One that was obtained under another version must be asked for again.
	CredentialsVersion string `json:"credentials_version,omitempty"`
	// Roots lets the client's roots through to the server.
	Roots bool `json:"roots,omitempty"`
	// Digest is the one that the content of a skill's file must have, as sha256:HEX.
	Digest string `json:"digest,omitempty"`
	// Reports asks for an Outcome.
	Reports bool `json:"reports,omitempty"`
}

// EvaluationError is the HTTP error that an evaluation would have got by itself.
type EvaluationError struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

// Backend is a served server's, as the catalog had it for one decision.
type Backend struct {
	URL string
	// Upstream is the UpstreamRef of the one whose credential it gets, or empty.
	Upstream string
	Headers  map[string]string
	// TellsAnyAddress sends the caller token to a public address too.
	TellsAnyAddress bool
}

// Offer is what a caller may use of a server, as far as that is known without asking the server.
type Offer struct {
	// Protocol is the latest version of MCP that the server was seen to speak, or empty.
	Protocol     string            `json:"protocol,omitempty"`
	Instructions string            `json:"instructions,omitempty"`
	Tools        []json.RawMessage `json:"tools,omitempty"`
	Prompts      []string          `json:"prompts,omitempty"`
	HasResources bool              `json:"has_resources,omitempty"`
}

// RejectedParameter gives a token exchange the TokenHash of a credential that its API has answered with 401.
const RejectedParameter = "rejected_token_hash"

// TokenHash names a token without revealing it, as the ath of RFC 9449 §4.2 does.
func TokenHash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
