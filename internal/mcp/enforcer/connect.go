package enforcer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// inputKeyPrefix keeps our input requests apart from a handler's own.
const inputKeyPrefix = "authz/connect/"

// connectionPauses lie between the exchanges of a call that waits for its person. They
// are few, since each refusal is a receipt, and end before a client's usual minute does.
var connectionPauses = []time.Duration{
	2 * time.Second, 3 * time.Second, 5 * time.Second, 5 * time.Second, 5 * time.Second,
	10 * time.Second, 10 * time.Second, 10 * time.Second,
}

// AskToConnect is a middleware that sends a person the link at which to connect an account that a handler lacks.
func (e *Enforcer) AskToConnect(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		call, ok := resumableOf(req)
		if !ok {
			return next(ctx, method, req)
		}
		accepted := takeAnswers(call.responses)
		result, err := next(ctx, method, req)
		missing := missingConnectionIn(result, err)
		// A client retries once the person agrees to open the link, which is before they have connected.
		if missing != nil && accepted[missing.inputKey()] && e.awaitConnection(ctx, missing.ask) {
			result, err = next(ctx, method, req)
			missing = missingConnectionIn(result, err)
		}
		if missing == nil {
			return result, err
		}
		if _, answered := accepted[missing.inputKey()]; answered || !call.opensURLs() {
			return call.fail(missing)
		}
		return call.elicit(missing)
	}
}

// A missingConnectionError is a refusal that the person can end at its URL.
type missingConnectionError struct {
	refusal *ExchangeError
	ask     exchangeRequest
}

func (e *missingConnectionError) Error() string { return e.refusal.Error() }
func (e *missingConnectionError) Unwrap() error { return e.refusal }

func (e *missingConnectionError) toPerson() string {
	return "Connect your account at " + e.refusal.Upstream + " to continue."
}

func (e *missingConnectionError) meta() *refusalMeta { return metaOfExchange(e.refusal) }

// toModel is followed by the link.
func (e *missingConnectionError) toModel() string {
	return "This needs the user's own account at " + e.refusal.Upstream +
		". Ask them to connect it at this link, then call the tool again:"
}

// inputKey differs by connection, so that an answer about one is not taken for another's.
func (e *missingConnectionError) inputKey() string {
	sum := sha256.Sum256([]byte(e.ask.upstream + "\n" + e.ask.scope))
	return inputKeyPrefix + hex.EncodeToString(sum[:8])
}

// missingConnectionIn also looks where [mcp.AddTool] puts a handler's error.
func missingConnectionIn(result mcp.Result, err error) *missingConnectionError {
	if failed, ok := result.(*mcp.CallToolResult); ok && failed != nil && err == nil {
		err = failed.GetError()
	}
	missing, _ := errors.AsType[*missingConnectionError](err)
	return missing
}

// takeAnswers removes the responses to our requests, which a handler could take for
// those to its own. It returns, by key, whether the person agreed to open the link.
func takeAnswers(responses *mcp.InputResponseMap) map[string]bool {
	accepted := map[string]bool{}
	for key, response := range *responses {
		if strings.HasPrefix(key, inputKeyPrefix) {
			answer, _ := response.(*mcp.ElicitResult)
			accepted[key] = answer != nil && answer.Action == "accept"
			delete(*responses, key)
		}
	}
	if len(accepted) > 0 && len(*responses) == 0 {
		*responses = nil
	}
	return accepted
}

// awaitConnection reports whether authz came to give another answer, of whatever kind.
func (e *Enforcer) awaitConnection(ctx context.Context, ask exchangeRequest) bool {
	for _, pause := range e.Limits.Pauses {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
		_, err := e.credentials.get(ctx, ask)
		if _, missing := errors.AsType[*missingConnectionError](err); !missing {
			return ctx.Err() == nil
		}
	}
	return false
}

// firstWithInputRequests is the version of MCP in which input-required results
// replaced URLElicitationRequiredError.
const firstWithInputRequests = "2026-07-28"

// A resumable is a request that MCP lets a server answer with a demand for input.
type resumable struct {
	params    mcp.Params
	client    func() *mcp.ClientCapabilities
	responses *mcp.InputResponseMap
	// result is an empty one of the request's kind, and requests its field.
	result   mcp.Result
	requests *mcp.InputRequestMap
}

func resumableOf(req mcp.Request) (resumable, bool) {
	if isNil(req) || isNil(req.GetParams()) {
		return resumable{}, false
	}
	switch req := req.(type) {
	case *mcp.CallToolRequest:
		result := new(mcp.CallToolResult)
		return resumable{
			req.Params, req.ClientCapabilities, &req.Params.InputResponses, result, &result.InputRequests,
		}, true
	case *mcp.GetPromptRequest:
		result := new(mcp.GetPromptResult)
		return resumable{
			req.Params, req.ClientCapabilities, &req.Params.InputResponses, result, &result.InputRequests,
		}, true
	case *mcp.ReadResourceRequest:
		result := new(mcp.ReadResourceResult)
		return resumable{
			req.Params, req.ClientCapabilities, &req.Params.InputResponses, result, &result.InputRequests,
		}, true
	default:
		return resumable{}, false
	}
}

func (r resumable) opensURLs() bool {
	client := r.client()
	return client != nil && client.Elicitation != nil && client.Elicitation.URL != nil
}

// takesInputRequests does not ask the session, which has the version that the client
// proposed and not the one that it got.
func (r resumable) takesInputRequests() bool {
	version, _ := r.params.GetMeta()[mcp.MetaKeyProtocolVersion].(string)
	return version >= firstWithInputRequests
}

// elicit has the client offer the link to its person.
func (r resumable) elicit(missing *missingConnectionError) (mcp.Result, error) {
	elicitation := &mcp.ElicitParams{
		Mode: "url", URL: missing.refusal.URL,
		Message: missing.toPerson(), ElicitationID: newElicitationID(),
	}
	if !r.takesInputRequests() {
		return nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{elicitation})
	}
	if err := r.setResultType("input_required"); err != nil {
		return nil, err
	}
	*r.requests = mcp.InputRequestMap{missing.inputKey(): elicitation}
	r.result.SetMeta(missing.meta().withLink().asSDKMeta())
	return r.result, nil
}

// fail has the model pass the link on. Only a tool's result can be an error.
func (r resumable) fail(missing *missingConnectionError) (mcp.Result, error) {
	result, isTool := r.result.(*mcp.CallToolResult)
	if !isTool {
		text := missing.toModel() + " " + missing.refusal.URL
		return nil, &jsonrpc.Error{Code: codeRefused, Message: text, Data: json.RawMessage(missing.meta().asData())}
	}
	if r.takesInputRequests() {
		if err := r.setResultType("complete"); err != nil {
			return nil, err
		}
	}
	result.Meta = missing.meta().asSDKMeta()
	result.Content = []mcp.Content{&mcp.TextContent{Text: missing.toModel() + " " + missing.refusal.URL}}
	result.SetError(missing)
	return result, nil
}

// setResultType goes by JSON, and so comes before any other field is set. The SDK
// keeps this one to itself, and sets it before middleware sees a result.
func (r resumable) setResultType(name string) error {
	return json.Unmarshal(fmt.Appendf(nil, `{"resultType":%q}`, name), r.result)
}
