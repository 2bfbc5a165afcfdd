package runner

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

// A delivery is a message for a stream. It is pushed once the lock is free.
type delivery struct {
	to      *stream
	message *message
}

// receive takes a line of the server's output, and reports whether it was a message.
func (p *process) receive(line []byte) bool {
	m := parseMessage(line)
	switch {
	case m == nil:
		return false
	case m.Method == "":
		p.takeResponse(m)
	case m.ID != nil:
		p.takeRequest(m)
	default:
		for _, d := range p.routeNotification(m) {
			d.to.push(d.message)
		}
	}
	return true
}

// callOf finds a call by its ID or progress token, which some servers return as a string. The lock is held.
func (p *process) callOf(id jsontext.Value) *call {
	if id.Kind() == '"' {
		number, _ := strconv.ParseInt(decode[string](id), 10, 64) // No call has the ID 0.
		return p.calls[number]
	}
	return p.calls[int64(decode[float64](id))]
}

func (p *process) takeResponse(m *message) {
	p.caller.mu.Lock()
	defer p.caller.mu.Unlock()
	c := p.callOf(m.ID)
	if c == nil || len(c.response) > 0 {
		return
	}
	if c.round == "" { // Else it is kept for the client's next round.
		delete(p.calls, c.id)
	}
	if wire.Listens(c.method) && m.Result != nil {
		m = listenEnded(c.clientID)
	}
	c.settle()
	c.response <- m
}

func (p *process) routeNotification(m *message) []delivery {
	subscription, uri := m.Params.meta(mcp.MetaKeySubscriptionID), m.Params.text("uri")
	p.caller.mu.Lock()
	defer p.caller.mu.Unlock()
	switch {
	case m.Method == noticeProgress:
		if c := p.callOf(m.Params[progressKey]); c != nil && c.progressToken != nil {
			return c.deliver(m.withParams(m.Params.with(progressKey, c.progressToken)))
		}
	case m.Method == noticeCancelled:
		return p.routeCancellation(m)
	case subscription != nil:
		if c := p.callOf(subscription); c != nil && wire.Listens(c.method) {
			return c.deliver(m.withParams(m.Params.withMeta(mcp.MetaKeySubscriptionID, c.clientID)))
		}
	case m.Method == noticeUpdated || listChanges[m.Method] != "":
		return p.broadcast(m, uri)
	case m.Method == noticeTaskStatus && p.isShared: // It would give one client the handle of another's task.
	default:
		return p.routeRemark(m)
	}
	return nil
}

func (c *call) deliver(m *message) []delivery {
	if c.stream == nil {
		return nil
	}
	return []delivery{{c.stream, m}}
}

// routeCancellation takes back a server's request, or ends a stateless server's subscription.
func (p *process) routeCancellation(m *message) []delivery {
	id := m.Params["requestId"]
	if c := p.callOf(id); c != nil && wire.Listens(c.method) && p.isStateless {
		delete(p.calls, c.id)
		c.response <- listenEnded(c.clientID)
		return nil
	}
	for _, a := range p.asks {
		if a.answer != nil || canonical(a.request.ID) != canonical(id) { // The first kind is ours, and has no stream.
			continue
		}
		if a.remove(); a.isSent && !a.isInRound {
			return []delivery{{a.stream, m.withParams(m.Params.with("requestId", encode(a.id)))}}
		}
		break
	}
	return nil
}

// routeRemark is for a notification that names no call, such as a line of the server's log. Where it could be about
// the call of either of two holders, neither gets it.
func (p *process) routeRemark(m *message) []delivery {
	latest := p.latestCall(func(c *call) bool { return !wire.Listens(c.method) })
	if latest == nil {
		if p.isShared {
			return nil
		}
		return p.broadcast(m, "")
	}
	if !latest.wantsLogs || p.hasOtherHolder(latest) {
		return nil
	}
	return latest.deliver(m)
}

// hasOtherHolder reports whether a call of another client or sub-agent is under way beside this one.
func (p *process) hasOtherHolder(c *call) bool {
	for _, other := range p.calls {
		if other.clientID != nil && other.holder != c.holder && !wire.Listens(other.method) {
			return true
		}
	}
	return false
}

// latestCall returns the client's call that the server is most likely at work on, or nil.
func (p *process) latestCall(fits func(*call) bool) (latest *call) {
	rank := func(c *call) (rank int) {
		if c.doesWork() {
			rank += 2
		}
		if !p.waitsForAnswer(c) {
			rank++
		}
		return rank
	}
	for _, c := range p.calls {
		if c.clientID == nil || len(c.response) > 0 || !fits(c) {
			continue
		}
		if latest == nil || rank(c) > rank(latest) || rank(c) == rank(latest) && c.id > latest.id {
			latest = c
		}
	}
	return latest
}

func (p *process) broadcast(m *message, uri string) (all []delivery) {
	if !p.isReady {
		return nil
	}
	for l := range p.caller.listeners {
		isForOthers := m.Method != noticeUpdated && listChanges[m.Method] == "" && l.holder != p.client.holder
		if !p.suits(l.client) || isForOthers {
			continue
		}
		if seen := l.view(m, uri); seen != nil {
			all = append(all, delivery{l.stream, seen})
		}
	}
	return all
}
