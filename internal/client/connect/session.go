package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/authz/authz/internal/wire"
)

const (
	maxSettings = 1000
	endTimeout  = 2 * time.Second
)

// A session says how messages reach the server. In a generation without sessions, it has only a version.
type session struct {
	id           string
	version      string
	capabilities object
	// acknowledged is set for a subscription that the client already has.
	acknowledged bool
	// ended is closed when the server no longer knows the session.
	ended chan struct{}
}

// sessions keeps the one that is open, and what it takes to open another like it.
type sessions struct {
	// opening is held while one is being opened, so that requests share it.
	opening   sync.Mutex
	listening sync.Once
	// wake tells the listener that it is worth trying again.
	wake chan struct{}

	mu   sync.Mutex
	open *session
	// params are those of the client's initialize.
	params json.RawMessage
	// settings are the client's requests whose effect lasts, by what each sets.
	settings map[string]*call
}

func (s *sessions) current() *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open
}

func (s *sessions) handshake() json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.params
}

func (s *sessions) keep(open *session, params json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil {
		close(s.open.ended)
	}
	s.open, s.params = open, params
}

func (s *sessions) drop(ended *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == ended {
		close(ended.ended)
		s.open = nil
	}
}

func (s *sessions) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// note takes a request that the server has accepted.
func (s *sessions) note(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings == nil {
		s.settings = map[string]*call{}
	}
	switch uri := c.params.text("uri"); {
	case c.Method == setLevel:
		s.settings[setLevel] = c
	case c.Method == subscribe && len(s.settings) < maxSettings:
		s.settings[subscribe+uri] = c
	case c.Method == unsubscribe:
		delete(s.settings, subscribe+uri)
	}
}

func (s *sessions) noted() []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.settings))
}

// initialize passes on the client's own handshake.
func (r *relay) initialize(ctx context.Context, c *call) (*jsonrpc.Response, error) {
	opened, response, err := r.shakeHands(ctx, c)
	if err == nil && response.Error == nil {
		r.sessions.keep(opened, c.Params)
	}
	return response, err
}

func (r *relay) shakeHands(ctx context.Context, c *call) (*session, *jsonrpc.Response, error) {
	reply, err := r.post(ctx, new(session), c.Request) //nolint:bodyclose // responseIn does.
	if err != nil {
		return nil, nil, err
	}
	id := reply.Header.Get(sessionHeader)
	response, err := r.responseIn(ctx, &session{id: id}, c, reply)
	if err != nil {
		return nil, nil, err
	}
	result := objectIn(response.Result)
	return &session{
		id:           id,
		version:      result.text("protocolVersion"),
		capabilities: objectIn(result["capabilities"]),
		ended:        make(chan struct{}),
	}, response, nil
}

// askInSession sends a request again in a new session, since a server that answers 404 has done nothing with it.
func (r *relay) askInSession(ctx context.Context, c *call) (response *jsonrpc.Response, err error) {
	for range 2 {
		var via *session
		via, err = r.session(ctx)
		if err != nil {
			return nil, err
		}
		if empty := r.standIn.emptyList(via, c); empty != nil {
			return empty, nil
		}
		response, err = r.ask(ctx, via, c)
		if !errors.Is(err, errSessionEnded) {
			break
		}
	}
	if err == nil && response.Error == nil {
		r.sessions.note(c)
	}
	return response, err
}

// session opens one in the client's name if there is none. A client on stdio would never initialize again.
func (r *relay) session(ctx context.Context) (*session, error) {
	r.sessions.opening.Lock()
	defer r.sessions.opening.Unlock()
	if open := r.sessions.current(); open != nil {
		return open, nil
	}
	params := r.sessions.handshake()
	if params == nil { // Whether a request may come before initialize is for the server to say.
		return new(session), nil
	}
	prompt, cancel := context.WithTimeout(ctx, promptTimeout)
	defer cancel()
	opened, response, err := r.shakeHands(prompt, ownCall(wire.Initialize, params))
	if err != nil {
		return nil, err
	}
	if response.Error != nil {
		return nil, fmt.Errorf("the server refused a session, so have the client connect again: %w", response.Error)
	}
	// Other requests will use this session, so it is set up in full even if this one is cancelled.
	prompt, cancel = context.WithTimeout(context.WithoutCancel(ctx), promptTimeout)
	defer cancel()
	r.deliver(prompt, opened, &jsonrpc.Request{Method: initialized})
	for _, setting := range r.sessions.noted() {
		if again, err := r.ask(
			prompt,
			opened,
			ownCall(setting.Method, setting.Params),
		); err != nil ||
			again.Error != nil {
			r.Log("authz connect: the new session did not take a " + setting.Method + " of the earlier one")
		}
	}
	r.sessions.keep(opened, params)
	r.announceLists(prompt, opened, r.standIn.end())
	return opened, nil
}

// announceLists tells the client to list again, wherever it was told that a list may change.
func (r *relay) announceLists(ctx context.Context, opened *session, stoodIn bool) {
	for _, list := range []string{"tools", "prompts", "resources"} {
		if stoodIn || string(objectIn(opened.capabilities[list])["listChanged"]) == "true" {
			r.write(ctx, &jsonrpc.Request{Method: "notifications/" + list + "/list_changed"})
		}
	}
}

// endSession frees what the server holds for a client that has gone.
func (r *relay) endSession(ctx context.Context) {
	open := r.sessions.current()
	if open == nil || open.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	if reply, err := r.send(ctx, http.MethodDelete, open.header(), nil); err == nil {
		_ = reply.Body.Close()
	}
}
