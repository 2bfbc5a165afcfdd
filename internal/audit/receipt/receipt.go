// Package receipt is the record of what was decided and changed: receipts, and
// the queries that read them. The commit writes those of requests.
package receipt

import (
	"context"
	"time"

	"github.com/authz/authz/internal/wire"
)

// Action is what a receipt records.
type Action string

// The actions.
const (
	TokenIssue       Action = "token.issue"
	TokenExchange    Action = "token.exchange"
	IDJAGIssue       Action = "id_jag.issue"
	CodeIssue        Action = "code.issue"
	TokenRefresh     Action = "token.refresh"
	TokenRevoke      Action = "token.revoke"
	TokenIntrospect  Action = "token.introspect"
	UserInfo         Action = "token.userinfo"
	DelegationGive   Action = "delegation.give"
	DelegationTake   Action = "delegation.take"
	DelegationList   Action = "delegation.list"
	ConnectionCreate Action = "connection.create"
	ConnectionRemove Action = "connection.remove"
	LoanCreate       Action = "loan.create"
	LoanEnd          Action = "loan.end"
	UpstreamTest     Action = "upstream.test"
	CallDecide       Action = "call.decide"
	CallFinish       Action = "call.finish"
	CallIncomplete   Action = "call.incomplete"
	CallList         Action = "call.list"
	CallApprove      Action = "call.approve"
	MessageDecide    Action = "message.decide"
	ToolObserve      Action = "tool.observe"
	ToolAccept       Action = "tool.accept"
	GrantEnd         Action = "grant.end"
	GrantEndOne      Action = "grant.end_one"
	GrantEndAll      Action = "grant.end_all"
	AddressRelease   Action = "address.release"
	SuspensionCreate Action = "suspension.create"
	SuspensionLift   Action = "suspension.lift"
	PersonSignIn     Action = "person.sign_in"
	PersonSignOut    Action = "person.sign_out"
	ClientRegister   Action = "client.register"
	ClientApprove    Action = "client.approve"
	ClientDismiss    Action = "client.dismiss"
	CatalogPut       Action = "catalog.put"
	CatalogDelete    Action = "catalog.delete"
	CatalogApply     Action = "catalog.apply"
	ServerApprove    Action = "server.approve"
	ServerWithdraw   Action = "server.withdraw"
	ServerPropose    Action = "server.propose"
	ServerInspect    Action = "server.inspect"
	ServerRequest    Action = "server.request"
	ServerDecline    Action = "server.decline"
	ChangePropose    Action = "change.propose"
	ChangeDecline    Action = "change.decline"
	SecretRotate     Action = "secret.rotate"
	ProviderTest     Action = "provider.test"
	SCIMUser         Action = "scim.user"
	SCIMGroup        Action = "scim.group"
	SCIMAccess       Action = "scim.access"
	SignalReceive    Action = "signal.receive"
	WebhookTest      Action = "webhook.test"
	TenantCreate     Action = "tenant.create"
	KeySchedule      Action = "key.schedule"
	KeyRotate        Action = "key.rotate"
	KeyRetire        Action = "key.retire"
	MasterKeyRotate  Action = "master_key.rotate"
	DatabaseRestore  Action = "database.restore"
	DatabaseMove     Action = "database.move"
	AdminAccess      Action = "admin.access"
	ConsoleLink      Action = "console.link"
	ConsoleSignIn    Action = "console.sign_in"
	ConsoleSignOut   Action = "console.sign_out"
)

// Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	Allow Outcome = "allow"
	Deny  Outcome = "deny"
)

// Receipt records one decision or one administrative change. It holds no token
// and no secret. A field that was not established is empty.
type Receipt struct {
	ID      string      `json:"id"`
	Time    time.Time   `json:"time"`
	Action  Action      `json:"action"`
	Outcome Outcome     `json:"outcome"`
	Reason  wire.Reason `json:"reason"`
	// Subject is a token's sub: a person's ID, client:ID or workload:NAME. It is "operator" for
	// whoever runs the server.
	Subject string `json:"subject"`
	Client  string `json:"client"`
	Server  string `json:"server"`
	// Rules are those that allowed or denied a scope.
	Rules []string `json:"rules"`
	// Revision is the catalog that a request was decided on, or that a change made.
	Revision int64  `json:"revision"`
	TraceID  string `json:"trace_id"`

	// Error and Description are what a refused caller was told.
	Error       wire.ErrorCode `json:"error,omitempty"`
	Description string         `json:"description,omitempty"`
	// FailedRules are those whose condition could not be evaluated.
	FailedRules []string `json:"failed_rules,omitempty"`

	Email string `json:"email,omitempty"`
	// Groups are the person's, as PROVIDER/NAME. GroupsUnknown names the providers
	// at which they were not known.
	Groups        []string `json:"groups,omitempty"`
	GroupsUnknown []string `json:"groups_unknown,omitempty"`
	// DenyGroups could take access away, and not give it.
	DenyGroups []string `json:"deny_groups,omitempty"`
	Actors     []string `json:"actors,omitempty"`
	// Role is the administrator's, where one was needed.
	Role string `json:"role,omitempty"`

	// Registration is that of the Agent, or else of the Client, if it is public and registered itself.
	Registration wire.Registration `json:"registration,omitzero"`

	// In an exchange, Agent is the client that the exchanged token was issued to.
	Agent    string `json:"agent,omitempty"`
	Upstream string `json:"upstream,omitempty"`
	// Requested are the scopes that the policy was asked about; Scopes, those granted.
	Requested []string `json:"requested_scopes,omitempty"`
	Scopes    []string `json:"scopes,omitempty"`
	// Asked is set if the request got as far as the policy.
	Asked *Asked `json:"asked,omitempty"`
	// RedirectHost is where a code was to go. Consent is why it could: "given",
	// "remembered" or "not_needed".
	RedirectHost string `json:"redirect_host,omitempty"`
	Consent      string `json:"consent,omitempty"`
	// Follows is the receipt that this one answers or goes on from.
	Follows string `json:"follows,omitempty"`
	// Ended names the grants, or the token, that the request ended.
	Ended []string `json:"ended,omitempty"`

	GrantID  string `json:"grant_id,omitempty"`
	GrantVia string `json:"grant_via,omitempty"`
	Provider string `json:"provider,omitempty"`
	wire.Epoch
	// Parents are the tokens that the presented one came from, and itself. Through are the servers that it came
	// through.
	Parents []string `json:"parents,omitempty"`
	Through []string `json:"through,omitempty"`
	// Target is whose access an administrator took away, or gave back.
	Target string `json:"target,omitempty"`
	// WorkloadIssuer and WorkloadSubject are from a platform's JWT whose signature was good.
	WorkloadIssuer  string `json:"workload_issuer,omitempty"`
	WorkloadSubject string `json:"workload_subject,omitempty"`
	// Key is the thumbprint of the key that the caller proved.
	Key string `json:"key,omitempty"`
	// JTI and Expires describe what was issued.
	JTI     string    `json:"jti,omitempty"`
	Expires time.Time `json:"expires,omitzero"`

	Call *Call `json:"call,omitempty"`
	// Result is in the receipt that follows a call's.
	Result *wire.Result `json:"result,omitempty"`

	SCIM   *Provisioned `json:"scim,omitempty"`
	Signal *Signal      `json:"signal,omitempty"`

	Changes []Change  `json:"changes,omitempty"`
	Review  *Reviewed `json:"review,omitempty"`

	// Proposal is the one that was made, approved or declined.
	Proposal *Proposal `json:"proposal,omitempty"`

	SigningKeys []KeyChange `json:"signing_keys,omitempty"`
}

// Proposal is a change that needs a second person.
type Proposal struct {
	ID       string   `json:"id"`
	Proposer string   `json:"proposer"`
	Email    string   `json:"email,omitempty"`
	Summary  string   `json:"summary"`
	Changes  []Change `json:"changes,omitempty"`
}

// Reviewed is what an administrator approved or dismissed about a client.
type Reviewed struct {
	Client       string   `json:"client"`
	Name         string   `json:"client_name,omitempty"`
	Fingerprint  string   `json:"fingerprint"`
	RedirectURIs []string `json:"redirect_uris,omitempty"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	JWKSURI      string   `json:"jwks_uri,omitempty"`
}

// Change is what happened to one object of the catalog.
type Change struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Operation is "create", "update" or "delete".
	Operation string `json:"operation"`
}

// New begins a receipt. Its outcome is Deny until something allows.
func New(ctx context.Context, action Action, now time.Time) *Receipt {
	id := idAt(now)
	return &Receipt{
		ID:      id,
		Time:    now.UTC().Truncate(time.Millisecond),
		Action:  action,
		Outcome: Deny,
		TraceID: traceID(ctx, id),
	}
}
