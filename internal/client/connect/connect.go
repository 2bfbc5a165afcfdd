// Package connect is an MCP server on stdio that stands for a remote one. It passes messages, and translates none.
//
// Each message of the client's (connect.go) becomes one HTTP request with its headers (headers.go, mirrors.go) and a
// key-bound token (send.go). What comes back is written out as it arrives (answer.go, inbound.go). A client that
// begins with initialize has a session, which is opened again when it ends (session.go, listen.go). While there is no
// token, one tool tells the person what to do (standin.go).
package connect

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/client/account"
	"github.com/authz/authz/internal/wire"
)

// MaxMessageBytes holds in both directions.
const MaxMessageBytes = 32 << 20

const (
	// maxOpen bounds the client's requests, its other messages, and the server's requests, each by itself.
	maxOpen = 256
	// promptTimeout is for what a server answers at once: a notification, a handshake or a list of our own.
	promptTimeout = 30 * time.Second
	drainTimeout  = 5 * time.Second
)

// Methods that package wire has no need of.
const (
	cancelled    = "notifications/cancelled"
	initialized  = "notifications/initialized"
	acknowledged = "notifications/subscriptions/acknowledged"
	ping         = "ping"
	setLevel     = "logging/setLevel"
	subscribe    = "resources/subscribe"
	unsubscribe  = "resources/unsubscribe"
)

// Config has what a relay needs beside its client.
type Config struct {
	Account *account.Account
	// Version is ours, for the handshake of a stand-in.
	Version string
	// Log gets sentences for the person, whose client may not show them.
	Log func(sentence string)
}

type relay struct {
	Config
	client mcp.Connection
	// stop ends the relay, and with it the context that is given to what runs in the background.
	stop       context.CancelFunc
	background func(work func(context.Context))

	sessions  sessions
	mirrors   mirrors
	questions questions
	standIn   standIn

	mu sync.Mutex
	// open are the client's requests that have no answer yet.
	open map[jsonrpc.ID]openRequest
	// statelessVersion is that of the client's last request, if that is of 2026-07-28 or later.
	statelessVersion string
}

type openRequest struct {
	cancel  context.CancelFunc
	listens bool
}

// Serve relays until the client closes its end, or the context ends.
func Serve(ctx context.Context, transport mcp.Transport, config Config) error {
	client, err := transport.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &relay{
		Config:     config,
		client:     client,
		stop:       stop,
		background: func(work func(context.Context)) { go work(ctx) },
		open:       map[jsonrpc.ID]openRequest{},
	}
	r.sessions.wake = make(chan struct{}, 1)
	var work sync.WaitGroup
	err = r.read(ctx, &work)
	r.drain(ctx, &work)
	stop()
	r.endSession(context.WithoutCancel(ctx))
	if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// read keeps the order that matters: nothing overtakes a notification or initialize, but for an answer.
func (r *relay) read(ctx context.Context, work *sync.WaitGroup) error {
	room := make(chan struct{}, maxOpen)
	barrier := make(chan struct{})
	close(barrier)
	for {
		message, err := r.client.Read(ctx)
		if err != nil {
			return err
		}
		request, isRequest := message.(*jsonrpc.Request)
		earlier, done := barrier, make(chan struct{})
		if isRequest && (!request.IsCall() || request.Method == wire.Initialize) {
			barrier = done
		}
		if isRequest && request.IsCall() {
			r.begin(ctx, work, newCall(request), earlier, done)
			continue
		}
		if isRequest && request.Method == cancelled {
			r.cancel(request)
		}
		select {
		case room <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		work.Go(func() {
			defer func() { <-room }()
			defer close(done)
			if isRequest {
				<-earlier
				r.notify(ctx, request)
			} else if response, ok := message.(*jsonrpc.Response); ok {
				r.respond(ctx, response)
			}
		})
	}
}

// begin answers a request once those before it allow. A request that is cancelled gets no answer.
func (r *relay) begin(ctx context.Context, work *sync.WaitGroup, c *call, earlier, done chan struct{}) {
	own, cancel := context.WithCancel(ctx)
	if err := r.admit(c, cancel); err != nil {
		cancel()
		close(done)
		r.write(ctx, c.failure(err))
		return
	}
	work.Go(func() {
		defer close(done)
		defer cancel()
		<-earlier
		response := r.answer(own, c)
		r.mu.Lock()
		delete(r.open, c.ID)
		r.mu.Unlock()
		if own.Err() == nil {
			r.write(ctx, response)
		}
	})
}

func (r *relay) admit(c *call, cancel context.CancelFunc) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.open[c.ID]; taken {
		return errors.New("another open request has this id")
	}
	if len(r.open) >= maxOpen {
		return errors.New("too many requests are open")
	}
	r.open[c.ID] = openRequest{cancel: cancel, listens: wire.Listens(c.Method)}
	r.statelessVersion = c.version
	return nil
}

// cancel closes a request's stream, which is all that a server without sessions needs.
func (r *relay) cancel(notice *jsonrpc.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if request, ok := r.open[cancelledID(notice)]; ok {
		request.cancel()
	}
}

// drain lets the requests of a client that has closed its end finish, as when they came through a pipe.
func (r *relay) drain(ctx context.Context, work *sync.WaitGroup) {
	r.mu.Lock()
	for _, request := range r.open {
		if request.listens {
			request.cancel()
		}
	}
	r.mu.Unlock()
	ctx, finished := context.WithTimeout(ctx, drainTimeout)
	defer finished()
	go func() {
		work.Wait()
		finished()
	}()
	<-ctx.Done()
}

func (r *relay) write(ctx context.Context, message jsonrpc.Message) {
	if r.client.Write(ctx, message) != nil && ctx.Err() == nil { // The client has gone.
		r.stop()
	}
}

// notify passes on a notification. A failure has nobody to be told to.
func (r *relay) notify(ctx context.Context, notice *jsonrpc.Request) {
	r.mu.Lock()
	version := r.statelessVersion
	r.mu.Unlock()
	via := r.sessions.current()
	switch {
	case notice.Method == initialized && r.sessions.handshake() != nil:
		defer r.startListening()
	case version != "" && notice.Method != cancelled:
		via = &session{version: version}
	}
	if via != nil {
		r.deliver(ctx, via, notice)
	}
}
