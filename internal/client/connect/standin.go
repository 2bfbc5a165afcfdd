package connect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/client/account"
	"github.com/authz/authz/internal/wire"
)

const (
	signInTool = "authz_sign_in"
	// handshakeWait is for all of a client's tries together. Some clients give a server ten seconds to start.
	handshakeWait = 5 * time.Second
	callWait      = 20 * time.Second
)

var sessionVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// standInLists are those that a stand-in has, by their capability.
var standInLists = map[wire.Listing]string{
	wire.ToolListing:     "tools",
	wire.PromptListing:   "prompts",
	wire.ResourceListing: "resources",
	wire.TemplateListing: "resources",
}

// A standIn answers in the server's place until there is a token. Clients hide stderr and a failed handshake, but
// show what a tool says.
type standIn struct {
	mu     sync.Mutex
	active bool
	// shookHands says that the client has our capabilities, and not the server's.
	shookHands bool
	// handshakeEnds is zero until a handshake has begun a sign-in.
	handshakeEnds time.Time
}

func (s *standIn) state() (shookHands, active bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shookHands, s.active
}

// end reports whether it was standing in.
func (s *standIn) end() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	stood := s.active
	s.active = false
	return stood
}

// emptyList answers for a list that we advertised, and that the server turns out not to have.
func (s *standIn) emptyList(via *session, c *call) *jsonrpc.Response {
	shookHands, _ := s.state()
	for list, capability := range standInLists {
		if shookHands && list.Method == c.Method && via.capabilities[capability] == nil {
			return c.result(object{list.Member: encode([]object{})})
		}
	}
	return nil
}

// beginStandIn answers initialize. server/discover just fails, since only the server knows whether it has that
// generation, and a client then falls back on initialize.
func (r *relay) beginStandIn(c *call, why error) *jsonrpc.Response {
	r.Log(sentence(why))
	r.standIn.mu.Lock()
	r.standIn.active, r.standIn.shookHands = true, true
	r.standIn.mu.Unlock()
	r.sessions.keep(nil, c.Params)
	version := c.params.text("protocolVersion")
	if !slices.Contains(sessionVersions, version) {
		version = sessionVersions[0]
	}
	changes := object{"listChanged": encode(true)}
	return c.result(object{
		"protocolVersion": encode(version),
		"serverInfo":      encode(mcp.Implementation{Name: "authz connect", Version: r.Version}),
		"capabilities":    encode(map[string]object{"tools": changes, "prompts": changes, "resources": changes}),
		"instructions":    encode("If this server's only tool is " + signInTool + ", call it to get the others."),
	})
}

// answerAsStandIn is nil for a request that is the server's to answer.
func (r *relay) answerAsStandIn(ctx context.Context, c *call) *jsonrpc.Response {
	shookHands, active := r.standIn.state()
	if shookHands && c.Method == wire.CallTool && c.params.text("name") == signInTool {
		return r.callSignInTool(ctx, c)
	}
	if !active {
		return nil
	}
	if c.Method == ping {
		return c.result(object{})
	}
	if c.Method != wire.ListTools {
		return r.standIn.emptyList(new(session), c)
	}
	_, why := r.session(ctx)
	if why == nil { // The person was done just now.
		return nil
	}
	if status, err := r.Account.Status(ctx); err == nil && status.Err() != nil {
		why = status.Err()
	}
	tool := mcp.Tool{
		Name: signInTool,
		Description: "The tools of " + r.Account.Server() + " appear once the user is signed in. " +
			"Call this to sign in, or to learn what is in the way. This is how it stood when this list was made. " +
			sentence(why),
		InputSchema: object{"type": encode("object"), "properties": encode(object{})},
	}
	return c.result(object{"tools": encode([]mcp.Tool{tool})})
}

func (r *relay) callSignInTool(ctx context.Context, c *call) *jsonrpc.Response {
	_, err := r.session(ctx)
	if errors.Is(err, account.ErrSignedOut) {
		if err = r.signInFor(ctx, c); err == nil {
			_, err = r.session(ctx)
		}
	}
	if err != nil {
		return c.failure(err)
	}
	r.sessions.rouse()
	return c.toolResult("The user is signed in. If the server's tools do not appear, "+
		"ask them to reconnect this server or to restart the app.", false)
}

// signInFor begins a sign-in only for what a person has just asked for, so that no browser opens out of the blue.
// It waits for as long as that request can. The error then says what the person must do.
func (r *relay) signInFor(ctx context.Context, c *call) error {
	ends, begins := time.Now().Add(callWait), wire.IsCall(c.Method)
	if c.Method == wire.Initialize || c.Method == wire.Discover {
		ends, begins = r.standIn.handshakeDeadline()
	} else if !begins {
		return tokenError{
			errors.New("nobody is signed in. Call a tool to sign in, or run authz connect with --sign-in"),
		}
	}
	if begins {
		if err := r.Account.Begin(ctx); err != nil {
			return tokenError{err}
		}
	}
	ctx, cancel := context.WithDeadline(ctx, ends)
	defer cancel()
	var logged string
	status, err := r.Account.Await(ctx, func(now account.Status) bool {
		if now.Instructions != logged && now.Waiting {
			logged = now.Instructions
			r.Log("authz connect: " + logged)
		}
		// Nobody can use a device code before they are shown it, and a call's answer is what shows it.
		return !now.Waiting || now.Device && now.Instructions != "" && wire.IsCall(c.Method)
	})
	if err == nil {
		err = status.Err()
	}
	if err != nil && status.Waiting {
		err = fmt.Errorf("the user must sign in first. Tell them this, and then try again: %w", err)
	}
	if err != nil {
		return tokenError{err}
	}
	return nil
}

func (s *standIn) handshakeDeadline() (ends time.Time, isFirst bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isFirst = s.handshakeEnds.IsZero()
	if isFirst {
		s.handshakeEnds = time.Now().Add(handshakeWait)
	}
	return s.handshakeEnds, isFirst
}
