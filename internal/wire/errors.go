package wire

// ErrorResponse is a refusal at an OAuth endpoint (RFC 6749 §5.2).
type ErrorResponse struct {
	Code        ErrorCode `json:"error"`
	Description string    `json:"error_description,omitempty"`
	// Reason is given only to a caller that has proved who it is.
	Reason Reason `json:"reason,omitempty"`
	// URL is where a person can do what the reason asks for. It is no credential.
	URL string `json:"url,omitempty"`
}

// ErrorCode is the "error" that a specification names for a refusal.
type ErrorCode string

// Error codes of RFC 6749, RFC 6750, RFC 7591, RFC 8707, RFC 9396, RFC 9449 and OpenID Connect.
const (
	InvalidRequest              ErrorCode = "invalid_request"
	InvalidClient               ErrorCode = "invalid_client"
	InvalidGrant                ErrorCode = "invalid_grant"
	InvalidScope                ErrorCode = "invalid_scope"
	InvalidTarget               ErrorCode = "invalid_target"
	InvalidToken                ErrorCode = "invalid_token"
	InvalidAuthorizationDetails ErrorCode = "invalid_authorization_details"
	InvalidDPoPProof            ErrorCode = "invalid_dpop_proof"
	UseDPoPNonce                ErrorCode = "use_dpop_nonce"
	InsufficientScope           ErrorCode = "insufficient_scope"
	UnauthorizedClient          ErrorCode = "unauthorized_client"
	UnsupportedGrantType        ErrorCode = "unsupported_grant_type"
	UnsupportedResponseType     ErrorCode = "unsupported_response_type"
	AccessDenied                ErrorCode = "access_denied"
	InvalidRedirectURI          ErrorCode = "invalid_redirect_uri"
	InvalidClientMetadata       ErrorCode = "invalid_client_metadata"
	LoginRequired               ErrorCode = "login_required"
	ConsentRequired             ErrorCode = "consent_required"
	RequestNotSupported         ErrorCode = "request_not_supported"
	RequestURINotSupported      ErrorCode = "request_uri_not_supported"
	TemporarilyUnavailable      ErrorCode = "temporarily_unavailable"
)

// The answers to a device that polls (RFC 8628 §3.5), beside AccessDenied.
const (
	AuthorizationPending ErrorCode = "authorization_pending"
	SlowDown             ErrorCode = "slow_down"
	ExpiredToken         ErrorCode = "expired_token"
)

// HeaderMismatch is the decision point's code for an Mcp-Param header that does not agree with its argument.
const HeaderMismatch ErrorCode = "header_mismatch"

// Reason says which part of the policy refused a request.
type Reason string

// The reasons for a refusal.
const (
	ServerUnknown      Reason = "server_unknown"
	ServerNotApproved  Reason = "server_not_approved"
	ClientNotApproved  Reason = "client_not_approved"
	Suspended          Reason = "suspended"
	NotPermitted       Reason = "not_permitted"
	ConnectionRequired Reason = "connection_required"
	DeniedByRule       Reason = "denied_by_rule"

	ToolNotApproved       Reason = "tool_not_approved"
	ToolChanged           Reason = "tool_changed"
	ArgumentsInvalid      Reason = "arguments_invalid"
	ArgumentsNotPermitted Reason = "arguments_not_permitted"
	RateLimited           Reason = "rate_limited"
	ApprovalRequired      Reason = "approval_required"
	ApprovalDenied        Reason = "approval_denied"
)
