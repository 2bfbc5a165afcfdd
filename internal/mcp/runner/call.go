package runner

import (
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/wire"
)

const (
	maxCalls = 128
	// headStart is how long a call has the server to itself among sessions that can be asked, unless it asks sooner.
	headStart = time.Second
)

// A call is a request that a process has yet to answer. The process knows it by an ID of ours, which is also its
// progress token, so those of different clients never meet.
type call struct {
	process *process
	id      int64
	method  string
	began   time.Time
	// response and cancelled each hold one. settled is closed once the server has asked or answered.
	response           chan *message
	cancelled, settled chan struct{}

	// The rest is guarded by the caller's lock. A call of the runner's own has none of it.
	party
	about         string
	clientID      jsontext.Value
	progressToken jsontext.Value
	wantsLogs     bool
	// canAsk says that a server's request can be put to the client in this call.
	canAsk bool
	// stream is nil while a stateless client is between rounds.
	stream *stream
	// round is the requestState with which it comes back, and roundBegan when it was given that.
	round      string
	roundBegan time.Time
}

func newCall(p *process, method string) *call {
	return &call{
		process: p, method: method,
		response: make(chan *message, 1), cancelled: make(chan struct{}, 1), settled: make(chan struct{}),
	}
}

// register gives the call its ID. The lock is held.
func (p *process) register(c *call) {
	p.lastID++
	c.id, c.began = p.lastID, time.Now()
	p.calls[c.id] = c
}

// doesWork reports whether it is a call in which a server is likely to ask.
func (c *call) doesWork() bool { return wire.IsCall(c.method) || c.method == methodTaskResult }

// roundTrip returns the process's response. With neither that nor a refusal, the client has cancelled or gone.
func (x *exchange) roundTrip(p *process, request *message) (*message, *refusal) {
	c := newCall(p, request.Method)
	x.caller.mu.Lock()
	if c.doesWork() {
		x.awaitTurn(p)
	}
	if len(p.calls) >= maxCalls {
		x.caller.mu.Unlock()
		return nil, unavailable(
			"This caller has %d requests under way at %s. Try again.",
			maxCalls,
			x.caller.server.name,
		)
	}
	p.register(c)
	p.isShared = p.isShared || x.holder != p.client.holder
	x.attach(c)
	x.caller.mu.Unlock()

	request = request.withID(encode(c.id))
	if request.Params.meta(progressKey) != nil {
		request.Params = request.Params.withMeta(progressKey, request.ID)
	}
	return x.follow(c, request.line())
}

// awaitTurn lets another session's new call ask first. Most servers that ask do so at once, and their
// request goes to the latest call. It is called with the lock held, and lets go of it to wait.
func (x *exchange) awaitTurn(p *process) {
	for x.session != nil && x.client.canBeAsked() && !p.isStateless && x.incoming.Context().Err() == nil {
		var ahead *call
		for _, other := range p.calls {
			isNew := !isClosed(other.settled) && time.Since(other.began) < headStart
			if isNew && other.party != x.party && other.doesWork() {
				ahead = other
			}
		}
		if ahead == nil {
			return
		}
		x.caller.mu.Unlock()
		select {
		case <-ahead.settled:
		case <-time.After(headStart - time.Since(ahead.began)):
		case <-x.incoming.Context().Done():
		}
		x.caller.mu.Lock()
	}
}

// settle ends the call's head start. The lock is held.
func (c *call) settle() {
	if !isClosed(c.settled) {
		close(c.settled)
	}
}

// attach makes this exchange the one that answers for a call. The lock is held.
func (x *exchange) attach(c *call) {
	c.party, c.clientID, c.stream, c.round = x.party, x.msg.ID, newStream(), ""
	c.about = x.about
	c.progressToken = x.meta[progressKey]
	c.wantsLogs = !x.client.isStateless || x.meta[logLevelKey] != nil
	c.canAsk = !c.process.isStateless && (!x.client.isStateless || wire.IsCall(c.method))
	if c.canAsk {
		c.process.adoptAsks(c.party, c.stream, c)
	}
}

// follow sends the line, if any, and passes on what the process says of the call until its response.
// It reads while it waits to send, since a server may not read until it has been read.
func (x *exchange) follow(c *call, line []byte) (*message, *refusal) {
	p, stream := c.process, c.stream
	defer close(stream.gone)
	var input chan<- []byte
	if line != nil {
		input = p.input
	}
	// It never finishes, and so must not keep its process. A stream of events does: the process is what watches.
	if c.method == wire.Listen {
		defer p.lend()()
	}
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for {
		select {
		case input <- line:
			input, line = nil, nil
			signal(stream.asked) // A round cannot end before its call is sent.
			continue
		case m := <-stream.messages:
			x.reply.event(m)
			continue
		case <-quiet.C:
			x.reply.keepOpen()
			continue
		case <-stream.asked:
			if !x.client.isStateless {
				x.sendAsks(stream)
			} else if input == nil {
				if answer := x.endRound(c); answer != nil {
					return answer, nil
				}
			}
			continue
		case answer := <-c.response:
			return answer, nil
		case <-p.ended:
			return x.afterEnd(c, input == nil)
		case <-c.cancelled:
		case <-x.incoming.Context().Done(): // No stream can be resumed, so nobody could get the result.
		}
		x.caller.mu.Lock()
		p.abandon(c, input == nil)
		x.caller.mu.Unlock()
		x.reply.keepOpen()
		return nil, nil
	}
}

// lend gives up a use of the process, until the function that it returns is called.
func (p *process) lend() (takeBack func()) {
	p.caller.mu.Lock()
	defer p.caller.mu.Unlock()
	p.release()
	return func() {
		p.caller.mu.Lock()
		defer p.caller.mu.Unlock()
		p.users++
	}
}

func (x *exchange) afterEnd(c *call, wasSent bool) (*message, *refusal) {
	name := x.caller.server.name
	select {
	case answer := <-c.response:
		return answer, nil
	default:
	}
	switch {
	case wire.Listens(c.method):
		return listenEnded(c.clientID), nil
	case wasSent:
		return nil, refuse(http.StatusBadGateway, "The server %s ended before it answered. "+
			"The next request starts it again.", name)
	}
	return nil, unavailable("The server %s ended. The next request starts it again.", name)
}

// abandon cancels a call, and refuses what the server has asked in it. The lock is held.
func (p *process) abandon(c *call, wasSent bool) {
	if p.calls[c.id] == nil {
		return
	}
	delete(p.calls, c.id)
	c.settle()
	if wasSent {
		p.sendSoon(&message{Method: noticeCancelled, Params: object{"requestId": encode(c.id)}})
	}
	for _, a := range slices.Clone(p.asks) {
		if a.call == c {
			a.refuse("The call that this request belongs to was cancelled.")
		}
	}
}
