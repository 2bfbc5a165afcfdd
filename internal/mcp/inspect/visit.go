package inspect

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/platform/fetch"
)

const protocolHeader = "Mcp-Protocol-Version"

// A visit is one connection to a server, with a token or without. It carries the SDK's
// requests, and remembers what the SDK does not tell.
type visit struct {
	through http.RoundTripper
	token   string
	secrets *secrets
	// capabilities are those that it declares.
	capabilities []Capability
	// ctx bounds every request, even the one with which the SDK ends a session.
	ctx context.Context

	// offers is nil until the handshake has succeeded.
	offers *mcp.ServerCapabilities
	// offersEvents says that it declares that extension in its earlier place, which the SDK does not read.
	offersEvents bool

	mu        sync.Mutex
	bytes     int64
	challenge *Challenge
	// failure is the first fault that we found ourselves. Nothing is sent after it but the session's end.
	failure error
	// isDown says that what went wrong would fail a client too.
	isDown bool
	// status, errorCode and result are of the latest message.
	status    int
	errorCode int64
	result    json.RawMessage
	// protocol is what initialize agreed on.
	protocol string
}

func newVisit(through http.RoundTripper) *visit {
	return &visit{through: through, secrets: new(secrets)}
}

// another is a new visit by the same way.
func (v *visit) another(capabilities ...Capability) *visit {
	return &visit{through: v.through, token: v.token, secrets: v.secrets, capabilities: capabilities}
}

func (v *visit) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(v.ctx)
	if v.token != "" {
		request.Header.Set("Authorization", "Bearer "+v.token)
	}
	v.mu.Lock()
	protocol, failure := v.protocol, v.failure
	v.mu.Unlock()
	if protocol != "" { // The SDK sets it only on a connection that is not wrapped.
		request.Header.Set(protocolHeader, protocol)
	}
	if request.Method == http.MethodDelete {
		return v.through.RoundTrip(request)
	} else if failure != nil {
		return nil, failure
	}

	response, err := v.through.RoundTrip(request)
	if err != nil {
		v.mu.Lock()
		v.isDown = true
		v.mu.Unlock()
		return nil, v.fail("It could not be read: %s. Check that it runs, and that its URL is right.", fetch.Cause(err))
	}
	if v.count(response) > maxBytes {
		_ = response.Body.Close() // It is in memory.
		return nil, v.fail(
			"Its answers come to more than %d MiB, which is the most that is read. Enter it by hand.",
			maxBytes>>20,
		)
	}
	return response, nil
}

// count notes an answer, and returns the size of all so far.
func (v *visit) count(response *http.Response) int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.status, v.errorCode = response.StatusCode, 0
	if v.status == http.StatusUnauthorized {
		v.challenge = new(ChallengeOf(response.Header))
	}
	v.bytes += response.ContentLength
	return v.bytes
}

func (v *visit) fail(format string, args ...any) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.failure == nil {
		v.failure = failf(format, args...)
	}
	return v.failure
}

// challenged returns the latest challenge, if the server asked for a token.
func (v *visit) challenged() (Challenge, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.challenge == nil {
		return Challenge{}, false
	}
	return *v.challenge, true
}

func (v *visit) lastResult() json.RawMessage {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.result
}
