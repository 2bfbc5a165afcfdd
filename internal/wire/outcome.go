package wire

// MaxOutcomes is how many one report may hold.
const MaxOutcomes = 100

// Outcomes is a server's report on calls that were allowed.
type Outcomes struct {
	Outcomes []Outcome `json:"outcomes"`
}

// Reported says, in the report's order, which outcomes are now on record.
type Reported struct {
	Recorded []bool `json:"recorded"`
}

// Outcome is how one call ended.
type Outcome struct {
	// Receipt is the one that allowed it.
	Receipt string `json:"receipt"`
	Result
}

// Result holds nothing of a call's content.
type Result struct {
	Status CallStatus `json:"status"`
	// ErrorType is tool_error, a JSON-RPC error's code, http_ and a status, or why there was no result.
	ErrorType  string `json:"error_type,omitempty"`
	DurationMS int64  `json:"duration_ms"`
	// NotApplied says that a backend answered 401 (RFC 9110 §15.5.2), and that only a person can mend that.
	NotApplied bool `json:"not_applied,omitempty"`
	// Upstreams are reported by UpstreamRef, and recorded by name.
	Upstreams []string `json:"upstreams,omitempty"`
	Evidence  Evidence `json:"evidence,omitzero"`
}

// DidNotRun reports whether the call surely had no effect.
func (r Result) DidNotRun() bool { return r.Status == NotSent || r.Status == Failed && r.NotApplied }

// CallStatus is the kind of a Result.
type CallStatus string

// The statuses.
const (
	Succeeded     CallStatus = "ok"
	Failed        CallStatus = "error"
	InputRequired CallStatus = "input_required"
	BecameTask    CallStatus = "task"
	TimedOut      CallStatus = "timeout"
	// Interrupted says that the answer ended before its result, so the call may or may not have had its effect.
	Interrupted CallStatus = "interrupted"
	// NotSent says that the call never left its enforcer, and so had no effect.
	NotSent CallStatus = "not_sent"
)

// Why a call was interrupted or not sent.
const (
	CallerGone   = "caller_gone"
	AccessEnded  = "access_ended"
	NoDecision   = "no_decision"
	NoCredential = "no_credential"
	Unreachable  = "unreachable"
	NoAnswer     = "no_answer"
	Resumable    = "resumable"
	BadAnswer    = "bad_answer"
)

// DigestMismatch is why the content of a skill's file was withheld.
const DigestMismatch = "digest_mismatch"

// EvidenceKey is the place of Evidence in a result's _meta.
const EvidenceKey = "authz/evidence"

// Evidence is a server's own word about a call.
type Evidence struct {
	Collection string `json:"collection,omitempty"`
	Version    string `json:"version,omitempty"`
	Change     string `json:"change,omitempty"`
	// Refusal is no_source, source_not_approved or out_of_scope.
	Refusal string `json:"refusal,omitempty"`
	Retries int    `json:"retries,omitempty"`
}
