package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

// connect makes the handshake. Any error is a FailureError.
func (v *visit) connect(ctx context.Context, url string) (*mcp.ClientSession, error) {
	v.ctx = ctx
	transport := &mcp.StreamableClientTransport{
		Endpoint: url, HTTPClient: &http.Client{Transport: v}, MaxRetries: -1,
		DisableStandaloneSSE: true, // The fetcher reads each answer whole.
	}
	client := mcp.NewClient(
		&mcp.Implementation{Name: "authz-inspector", Version: "1"},
		&mcp.ClientOptions{Capabilities: declare(v.capabilities)},
	)
	for _, list := range wire.Listings {
		_ = mcp.AddSendingCustomMethod[*pageParams, *mcp.ResultBase](client, unparsed+list.Method) // None is MCP's own.
	}
	session, err := client.Connect(ctx, tappedTransport{transport, v}, nil)
	if err != nil {
		return nil, v.explain(err)
	}
	v.offers = cmp.Or(session.InitializeResult().Capabilities, &mcp.ServerCapabilities{})
	var hello struct {
		Capabilities struct{ Events json.RawMessage }
	}
	v.offersEvents = json.Unmarshal(v.lastResult(), &hello) == nil && hello.Capabilities.Events != nil
	return session, nil
}

// read goes as far as the request asks. Any error is a FailureError.
func (v *visit) read(ctx context.Context, report *Report, request Request) error {
	if request.OnlyProbes {
		session, err := v.connect(ctx, report.URL)
		if err == nil {
			_ = session.Close()
		}
		return err
	}
	if err := v.list(ctx, report); err != nil {
		return err
	}
	if err := v.readVariants(ctx, report); err != nil {
		return err
	}
	return v.readPages(ctx, report)
}

// list connects, and fills in who the server is and what it offers. Any error is a FailureError.
func (v *visit) list(ctx context.Context, report *Report) error {
	session, err := v.connect(ctx, report.URL)
	if err != nil {
		return err
	}
	defer session.Close()

	hello := session.InitializeResult()
	report.Texts = nil
	report.addIntroduction(v.lastResult())
	report.Protocol = hello.ProtocolVersion
	report.Instructions = hello.Instructions
	report.Tools = []Tool{}
	if info := hello.ServerInfo; info != nil {
		report.Name = info.Name
		report.Title = info.Title
		report.Version = info.Version
	}
	// A server that declares no tools is asked too, since a client may ask it.
	err = v.readTools(ctx, session, report)
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	hasNone := refused && refusal.Code == jsonrpc.CodeMethodNotFound && v.offers.Tools == nil
	if err != nil && !hasNone {
		return v.explain(err)
	}
	return v.readOffers(ctx, session, v.offers, report)
}

func (v *visit) readTools(ctx context.Context, session *mcp.ClientSession, report *Report) error {
	pages := &wire.Pages{Listing: wire.ToolListing}
	for range maxPages {
		entries, err := v.nextPage(ctx, session, pages)
		switch {
		case errors.Is(err, wire.ErrNotAList):
			return failf("Its answer to tools/list is not a list of tools. Ask its author to correct that.")
		case errors.Is(err, wire.ErrEndlessList):
			return failf("Its list of tools never ends: %v. Ask its author to correct that.", err)
		case err != nil:
			return err
		}
		for _, entry := range entries {
			if len(report.Tools) == maxTools {
				return failf("It has more than %d tools, which is the most that are read. Enter it by hand.", maxTools)
			}
			tool, err := readTool(entry.Definition, len(report.Tools)+1)
			if err != nil {
				return err
			}
			report.Tools = append(report.Tools, tool)
			report.addText(wire.OfTool, tool.Name, entry.Definition)
		}
		if pages.Ended {
			return nil
		}
	}
	return failf(
		"Its list of tools has more than %d pages, which is the most that are read. Enter it by hand.",
		maxPages,
	)
}

// pageParams can hold an empty cursor, which the SDK's own cannot.
type pageParams struct {
	mcp.ParamsBase
	Cursor *string `json:"cursor,omitempty"`
}

// nextPage reads the result as it was sent, since the SDK's own drops members and whole tools, and rounds numbers.
func (v *visit) nextPage(ctx context.Context, session *mcp.ClientSession, pages *wire.Pages) ([]wire.Listed, error) {
	params := &pageParams{Cursor: pages.Cursor}
	_, err := mcp.CallCustomMethod[*pageParams, *mcp.ResultBase](ctx, session, unparsed+pages.Method, params)
	if refusal, refused := errors.AsType[*jsonrpc.Error](err); refused && pages.EndsWith(refusal.Code) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return pages.Take(v.lastResult())
}

// explain words a failure from what the visit saw. The SDK's errors quote the server, which may quote the token.
func (v *visit) explain(err error) error {
	if failure, ok := errors.AsType[FailureError](err); ok {
		return failure
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	isRefused := v.status == http.StatusUnauthorized || v.status == http.StatusForbidden
	v.isDown = v.isDown || v.failure == nil && (v.token == "" || !isRefused)
	switch {
	case v.ctx.Err() != nil:
		return failf(
			"It did not list its tools within %s. Try again: a server that starts on demand is slow the first time.",
			timeLimit,
		)
	case v.failure != nil:
		return v.failure
	case v.token != "" && v.status == http.StatusUnauthorized:
		return failf(
			"It refused the inspector's token (401). Check that it takes this URL as its audience, and can fetch " +
				"this issuer's keys.",
		)
	case v.token != "" && v.status == http.StatusForbidden:
		return failf(
			"It refused to list its tools for the inspector's token (403). Let the scope %s list, as guard does, or "+
				"enter it by hand.",
			wire.ScopeInspect,
		)
	case v.status >= http.StatusBadGateway && v.status <= http.StatusGatewayTimeout:
		return failf(
			"It answered %d, so the program behind it is down, busy or still starting. Try again, then see its log.",
			v.status,
		)
	case v.status >= http.StatusBadRequest:
		return failf(
			"It answered %d to an MCP request. Check that it runs, and that this is the URL of its Streamable HTTP "+
				"endpoint, which often ends in /mcp.",
			v.status,
		)
	case v.errorCode != 0:
		return failf("It answered with the JSON-RPC error %d. Its log may have the cause.", v.errorCode)
	default:
		return failf(
			"Its answer is not MCP over Streamable HTTP, in a version that authz knows. Check the URL, which often " +
				"ends in /mcp.",
		)
	}
}
