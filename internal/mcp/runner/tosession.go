package runner

// This file lets a stateless client use a server that has only sessions.

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

const (
	roundPrefix = "authz-runner."
	// roundLifetime is how long a call waits for its client to come back with answers.
	roundLifetime = 10 * time.Minute

	resultTypeKey = "resultType"
	inputRequired = "input_required"
)

// listChanges has the capability that each notification of a changed list belongs to.
var listChanges = map[string]string{
	"notifications/tools/list_changed":     "tools",
	"notifications/prompts/list_changed":   "prompts",
	"notifications/resources/list_changed": "resources",
}

// inputMethods are the requests that an input_required result can hold.
var inputMethods = []string{"elicitation/create", "sampling/createMessage", "roots/list"}

func (x *exchange) askSessionServer(p *process) *refusal {
	switch x.action {
	case wire.Discover:
		x.answer(success(nil, p.discoverResult()))
		return nil
	case wire.Listen:
		return x.listenToSession(p)
	}
	meta := x.meta.without(
		mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo, logLevelKey)
	params := x.msg.Params.without(metaKey)
	if len(meta) > 0 {
		params = params.with(metaKey, encode(meta))
	}
	return x.forward(p, x.msg.withParams(params))
}

func (p *process) discoverResult() object {
	result := object{
		"supportedVersions": encode([]string{statelessVersion, sessionVersion}),
		// Tasks are an extension now, with other methods.
		"capabilities": encode(p.greeting.within("capabilities").without("tasks")),
	}
	if instructions := p.greeting[wire.Instructions]; instructions != nil {
		result[wire.Instructions] = instructions
	}
	if info := p.greeting[wire.ServerInfo]; info != nil {
		return result.withMeta(mcp.MetaKeyServerInfo, info)
	}
	return result
}

// completed adds what a stateless client requires of a result, where a server with sessions has left it out.
func completed(method string, m *message) *message {
	if m.Result == nil || m.Result[resultTypeKey] != nil {
		return m
	}
	result := m.Result.with(resultTypeKey, encode("complete"))
	if method == wire.Discover || method == wire.ReadResource || method == wire.GetSkill ||
		wire.ListedBy(method) != "" {
		result["ttlMs"], result["cacheScope"] = encode(0), encode("private")
	}
	return success(m.ID, result)
}

// endRound turns the server's requests into an input_required result, and keeps the call for the client's return.
// It returns nil if there is nothing to ask yet.
func (x *exchange) endRound(c *call) *message {
	round, asks := c.beginWaiting()
	if len(asks) == 0 {
		return nil
	}
	requests := object{}
	for _, a := range asks {
		requests[a.id] = encode(object{"method": encode(a.request.Method), "params": encode(a.request.Params)})
	}
	return success(nil, object{
		resultTypeKey:   encode(inputRequired),
		"inputRequests": encode(requests),
		"requestState":  encode(round),
	})
}

// beginWaiting returns the requests that are due. If there are any, the call keeps a use of its process.
func (c *call) beginWaiting() (round string, due []*ask) {
	p := c.process
	p.caller.mu.Lock()
	defer p.caller.mu.Unlock()
	for _, a := range slices.Clone(p.asks) {
		switch {
		case a.call != c || a.isSent || p.calls[c.id] == nil:
		case !slices.Contains(inputMethods, a.request.Method):
			a.refuse("The client cannot be sent this request.")
		default:
			a.isSent, a.isInRound = true, true
			due = append(due, a)
		}
	}
	if len(due) > 0 {
		c.stream, c.round, c.roundBegan = nil, roundPrefix+rand.Text(), p.caller.now()
		p.users++
	}
	return c.round, due
}

func isOurRound(params object) bool {
	return strings.HasPrefix(params.text("requestState"), roundPrefix)
}

// resumeRound gives the server the client's answers, and follows the call that waited for them.
func (x *exchange) resumeRound() *refusal {
	c, asks := x.takeRound()
	if c == nil {
		x.answer(
			failure(nil, jsonrpc.CodeInvalidParams, "The call that asked for this input has ended. Make it again."),
		)
		return nil
	}
	defer x.pool.release(c.process)
	responses := x.msg.Params.within("inputResponses")
	go func() { // The call's stream must be read meanwhile.
		for _, a := range asks {
			answer := failure(nil, jsonrpc.CodeInternalError, "The client gave no answer.")
			if result := responses.within(a.id); result != nil {
				answer = success(nil, result)
			}
			a.settle(x.incoming.Context(), answer)
		}
	}()
	answer, refused := x.follow(c, nil)
	if answer != nil {
		x.answer(answer)
	}
	return refused
}

// takeRound returns the waiting call with its use of the process, and the requests of its last round.
func (x *exchange) takeRound() (_ *call, asks []*ask) {
	round := x.msg.Params.text("requestState")
	x.caller.mu.Lock()
	defer x.caller.mu.Unlock()
	for _, p := range x.caller.processes {
		for _, c := range p.calls {
			if c.round != round || c.party != x.party || c.method != x.action || c.about != x.about {
				continue
			}
			if len(c.response) > 0 {
				delete(p.calls, c.id)
			}
			x.attach(c)
			return c, slices.DeleteFunc(slices.Clone(p.asks), func(a *ask) bool { return a.call != c || !a.isSent })
		}
	}
	return nil, nil
}

// dropStaleRounds cancels the calls whose clients have not come back. The lock is held.
func (p *process) dropStaleRounds(now time.Time) {
	for _, c := range p.calls {
		if c.round != "" && now.Sub(c.roundBegan) >= roundLifetime {
			p.abandon(c, true)
			p.release()
		}
	}
}

// listenToSession answers subscriptions/listen with the notifications of the server's session, while its process lasts.
func (x *exchange) listenToSession(p *process) *refusal {
	wanted, offered := x.msg.Params.within("notifications"), p.greeting.within("capabilities")
	l, agreed := x.newListener(map[string]bool{}), object{}
	l.subscriptionID, l.methods = x.msg.ID, map[string]bool{}
	for method, list := range listChanges {
		if key := list + "ListChanged"; decode[bool](wanted[key]) && decode[bool](offered.within(list)["listChanged"]) {
			l.methods[method], agreed[key] = true, encode(true)
		}
	}
	const resourcesKey = "resourceSubscriptions"
	if uris := decode[[]string](
		wanted[resourcesKey],
	); uris != nil &&
		decode[bool](offered.within("resources")["subscribe"]) {
		agreed[resourcesKey] = wanted[resourcesKey]
		for _, uri := range uris {
			l.subscriptions[uri] = true
		}
	}
	if refused := x.caller.addListener(l); refused != nil {
		return refused
	}
	p.tellOf(methodSubscribe, l, true)
	defer p.tellOf(methodUnsubscribe, l, false)
	defer x.caller.removeListener(l)
	defer p.lend()()
	params := object{"notifications": encode(agreed)}.withMeta(mcp.MetaKeySubscriptionID, x.msg.ID)
	x.reply.event(&message{Method: noticeAcknowledged, Params: params})
	x.listen(l, p.ended)
	x.answer(listenEnded(x.msg.ID))
	return nil
}

// tellOf sends the method for each of a listener's resources that is followed, or for each that no longer is.
func (p *process) tellOf(method string, l *listener, isFollowed bool) {
	p.caller.mu.Lock()
	defer p.caller.mu.Unlock()
	followed := p.caller.subscriptionsAt(p)
	for uri := range l.subscriptions {
		if followed[uri] == isFollowed {
			p.tell(method, object{"uri": encode(uri)})
		}
	}
}

// listenEnded is the result with which a server ends a subscription.
func listenEnded(id jsontext.Value) *message {
	return success(id, object{}.withMeta(mcp.MetaKeySubscriptionID, id))
}
