package connect

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/authz/authz/internal/client/account"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

const (
	codeHeaderMismatch = -32020
	// maxResumptions is for those in a row that bring no event.
	maxResumptions = 5
)

var errCutOff = errors.New("the connection ended before the answer, so the request may or may not have had its effect")

// answer always has a response for the client.
func (r *relay) answer(ctx context.Context, c *call) *jsonrpc.Response {
	if response := r.answerAsStandIn(ctx, c); response != nil {
		return response
	}
	response, err := r.forward(ctx, c)
	if errors.Is(err, account.ErrSignedOut) {
		if err = r.signInFor(ctx, c); err == nil {
			response, err = r.forward(ctx, c)
		}
	}
	if _, lacksToken := errors.AsType[tokenError](err); lacksToken && c.Method == wire.Initialize {
		return r.beginStandIn(c, err)
	}
	if err != nil {
		return c.failure(err)
	}
	r.sessions.rouse()
	return response
}

func (r *relay) forward(ctx context.Context, c *call) (*jsonrpc.Response, error) {
	switch {
	case c.Method == wire.Initialize:
		return r.initialize(ctx, c)
	case c.version == "":
		return r.askInSession(ctx, c)
	case c.Method == wire.CallTool:
		return r.callTool(ctx, c)
	case c.Method == wire.Listen:
		return r.subscribe(ctx, c)
	}
	response, err := r.ask(ctx, &session{version: c.version}, c)
	if err == nil && c.Method == wire.ListTools {
		r.mirrors.learn(response.Result)
	}
	return response, err
}

// callTool tries once more if the tool's mirrors have changed (Streamable HTTP, "Client Behavior").
func (r *relay) callTool(ctx context.Context, c *call) (*jsonrpc.Response, error) {
	via := &session{version: c.version}
	r.lookUp(ctx, c)
	response, err := r.ask(ctx, via, c)
	if err != nil {
		return nil, err
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](response.Error); !ok || refusal.Code != codeHeaderMismatch {
		return response, nil
	}
	r.mirrors.forget()
	r.lookUp(ctx, c)
	return r.ask(ctx, via, c)
}

// subscribe listens again when a subscription has ended with its token, of which the client knows nothing.
func (r *relay) subscribe(ctx context.Context, c *call) (*jsonrpc.Response, error) {
	via := &session{version: c.version}
	for {
		reply, err := r.post(ctx, via, c.Request) //nolint:bodyclose // responseIn does.
		if err != nil {
			return nil, err
		}
		response, err := r.responseIn(ctx, via, c, reply)
		ended := errors.Is(err, errCutOff) || err == nil && response.Error == nil
		if !ended || !tokenOf(reply).IsDue() || !pause(ctx, shortestRetry) {
			return response, err
		}
		via = &session{version: c.version, acknowledged: true}
	}
}

// ask sends a request, and passes on all that comes before its response.
func (r *relay) ask(ctx context.Context, via *session, c *call) (*jsonrpc.Response, error) {
	reply, err := r.post(ctx, via, c.Request) //nolint:bodyclose // responseIn does.
	if err != nil {
		return nil, err
	}
	return r.responseIn(ctx, via, c, reply)
}

func (r *relay) responseIn(
	ctx context.Context,
	via *session,
	c *call,
	reply *http.Response,
) (*jsonrpc.Response, error) {
	if reply.StatusCode != http.StatusOK || !sse.IsStream(reply.Header) {
		return onlyResponseIn(c, reply)
	}
	events := &stream{relay: r, via: via, awaited: c.ID}
	response, err := events.read(ctx, reply)
	for idle := 0; errors.Is(err, errCutOff) && via.version < firstStateless && events.lastID != ""; idle++ {
		if idle == maxResumptions || !pause(ctx, events.retryAfter()) {
			break
		}
		before := events.lastID
		response, err = events.resume(ctx)
		if events.lastID != before {
			idle = -1
		}
	}
	return response, err
}

func onlyResponseIn(c *call, reply *http.Response) (*jsonrpc.Response, error) {
	defer reply.Body.Close()
	body, err := budget.ReadAtMost(reply.Body, MaxMessageBytes)
	if err != nil {
		return nil, errors.Join(errCutOff, err)
	}
	message, _ := jsonrpc.DecodeMessage(body)
	if response, ok := message.(*jsonrpc.Response); ok && response.ID == c.ID && isWhole(response) {
		return response, nil
	}
	// A server that refuses a request before reading it cannot name its ID.
	refusal := new(jsonrpc.Error)
	if json.Unmarshal(objectIn(body)["error"], refusal) == nil && refusal.Code != 0 {
		return &jsonrpc.Response{ID: c.ID, Error: refusal}, nil
	}
	return nil, unexpected(reply)
}

func isWhole(response *jsonrpc.Response) bool { return response.Result != nil || response.Error != nil }
