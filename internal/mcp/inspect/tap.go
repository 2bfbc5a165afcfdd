package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// unparsed comes before a method that the SDK is to send without knowing it. The tap takes it off.
const unparsed = "unparsed:"

// tappedTransport shows a visit each result as the server sent it, in JSON or in an event stream.
type tappedTransport struct {
	mcp.Transport
	visit *visit
}

func (t tappedTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	connection, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &tappedConnection{Connection: connection, visit: t.visit}, nil
}

type tappedConnection struct {
	mcp.Connection
	visit *visit
	// awaited is the one call that is under way, or nil.
	awaited atomic.Pointer[jsonrpc.Request]
}

func (c *tappedConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		request.Method = strings.TrimPrefix(request.Method, unparsed)
		if slices.Contains(c.visit.capabilities, Tasks) {
			request.Params = withTasks(request.Method, request.Params)
		}
		c.awaited.Store(request)
	}
	return c.Connection.Write(ctx, message)
}

// Read passes on only the answer to the awaited call, so a server cannot make us send anything more.
func (c *tappedConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := c.Connection.Read(ctx)
		if err != nil {
			return nil, err
		}
		response, ok := message.(*jsonrpc.Response)
		if call := c.awaited.Load(); ok && call != nil && call.ID == response.ID &&
			c.awaited.CompareAndSwap(call, nil) {
			if err := c.visit.receive(call.Method, response); err != nil {
				return nil, err
			}
			return response, nil
		}
	}
}

func (v *visit) receive(method string, response *jsonrpc.Response) error {
	if response.Error != nil {
		if refusal, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.errorCode = refusal.Code
		}
		return nil
	}
	// Formatting undoes the escapes in which a token could hide.
	result := jsontext.Value(slices.Clone(response.Result))
	if result.Format() != nil {
		return v.fail(
			"Its answer to %s repeats a key or is not UTF-8, so clients could read it differently. Ask its author to "+
				"correct that.",
			method,
		)
	}
	if err := v.checkQuotes(method, result); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.result = json.RawMessage(result)
	var hello struct {
		Protocol string `json:"protocolVersion"`
	}
	if method == "initialize" && strictjson.Unmarshal(result, &hello) == nil {
		v.protocol = hello.Protocol
	}
	return nil
}
