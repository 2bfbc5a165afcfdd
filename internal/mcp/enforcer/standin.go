package enforcer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// Most clients hide an error in the handshake from their person. So while a person has not connected the account
// that a backend needs, the enforcer stands in for it, and the link comes with their first call.
const (
	// standInPrefix begins the ID of a session that the backend has not heard of. The rest holds the client's
	// handshake, so that any replica can repeat it there later.
	standInPrefix = "authz-stand-in."
	maxHandshake  = 2048

	latestWithSessions = "2025-11-25"

	resumedSessions, resumedFor = 10_000, 24 * time.Hour
)

// standIn answers a message in the backend's place. It returns nil for one that only the backend can answer.
func (h hop) standIn(ctx context.Context, missing *missingConnectionError) *sendFailure {
	answer := &sendFailure{result: notSent(wire.NoCredential), status: http.StatusOK}
	result := Object{}
	switch method := h.msg.method; {
	case method == wire.OpenStream:
		answer.status = http.StatusMethodNotAllowed
		return answer
	case h.msg.id() == nil:
		answer.status = http.StatusAccepted
		return answer
	case method == "ping", method == "logging/setLevel":
	case method == wire.Initialize, method == wire.Discover, wire.ListedBy(method) != "":
		verdict, err := h.ask(ctx, h.question(wire.Describe))
		if err != nil || !verdict.Decision || verdict.Context.Offer == nil {
			return nil
		}
		offer := verdict.Context.Offer
		if method == wire.Discover && offer.Protocol < firstWithInputRequests {
			// The client then begins a session, as it would with a backend that knows no other way.
			answer.status = http.StatusNotFound
			answer.body = h.msg.failure(codeUnknownMethod, missing.toModel()+" "+missing.refusal.URL, nil)
			return answer
		}
		result = h.resultFrom(offer)
	default:
		return nil
	}
	if h.msg.method == wire.Initialize {
		answer.session = standInSession(h.msg.params, result.Text("protocolVersion"))
	} else if h.msg.isStateless() {
		result["resultType"] = Encode("complete")
	}
	answer.body = h.msg.response("result", result)
	return answer
}

func (h hop) resultFrom(offer *wire.Offer) Object {
	result := Object{}
	if h.msg.method != wire.Initialize {
		result["ttlMs"], result["cacheScope"] = Encode(0), Encode("private")
	}
	switch h.msg.method {
	case wire.Initialize, wire.Discover:
		h.introduce(offer, result)
	case wire.ListTools:
		result[wire.ToolListing.Member] = Encode(offer.Tools)
	case wire.ListPrompts:
		prompts := make([]Object, len(offer.Prompts))
		for i, name := range offer.Prompts {
			prompts[i] = Object{"name": Encode(name)}
		}
		result[wire.PromptListing.Member] = Encode(prompts)
	case wire.ListResources:
		result[wire.ResourceListing.Member] = Encode([]Object{})
	case wire.ListTemplates:
		result[wire.TemplateListing.Member] = Encode([]Object{})
	case wire.ListSkills:
		result[wire.SkillListing.Member] = Encode([]Object{})
	case wire.ListEvents:
		result[wire.EventListing.Member] = Encode([]Object{})
	}
	return result
}

func (h hop) introduce(offer *wire.Offer, result Object) {
	capabilities := Object{"tools": Encode(Object{})}
	if len(offer.Prompts) > 0 {
		capabilities["prompts"] = Encode(Object{})
	}
	if offer.HasResources {
		capabilities["resources"] = Encode(Object{})
	}
	result["capabilities"] = Encode(honoured(capabilities, h.msg.isStateless()))
	if offer.Instructions != "" {
		result[wire.Instructions] = Encode(offer.Instructions)
	}
	info := Encode(Object{"name": Encode(h.terms.Server), "version": Encode("0")})
	if h.msg.method == wire.Discover {
		result["supportedVersions"] = Encode([]string{firstWithInputRequests})
		result["_meta"] = Encode(Object{mcp.MetaKeyServerInfo: info})
		return
	}
	// The backend will be sent this version, so it is no later than the one that the backend was seen to speak.
	version := min(latestWithSessions, cmp.Or(offer.Protocol, latestWithSessions))
	if asked := h.msg.params.Text("protocolVersion"); slices.Contains(mcp.SupportedProtocolVersions(), asked) {
		version = min(version, asked)
	}
	result["protocolVersion"] = Encode(version)
	result[wire.ServerInfo] = info
}

// standInSession keeps of a handshake what a backend acts on.
func standInSession(params Object, version string) string {
	client := params.Within("clientInfo")
	kept := Object{
		"protocolVersion": Encode(version),
		"capabilities":    Encode(params.Within("capabilities")),
		"clientInfo": Encode(
			Object{"name": Encode(client.Text("name")), "version": Encode(client.Text("version"))},
		),
	}
	if len(Encode(kept)) > maxHandshake {
		kept["capabilities"] = Encode(Object{})
		kept["clientInfo"] = Encode(Object{"name": Encode("unknown"), "version": Encode("0")})
	}
	return standInPrefix + rand.Text() + "." + base64.RawURLEncoding.EncodeToString(Encode(kept))
}

// A resumedSession is the backend's own session behind a stand-in's.
type resumedSession struct {
	// opening has room for the one request that may shake hands, or read the ID.
	opening chan struct{}
	isOpen  bool
	// id is empty for a backend that keeps no sessions.
	id string
}

// resumeStandIn moves a request from a stand-in's session to one at the backend, which it begins if it must.
// Few clients begin anew when a session ends, so theirs goes on.
func (h hop) resumeStandIn(out *http.Request, send sender) (sender, *sendFailure) {
	standIn := out.Header.Get(sessionHeader)
	if !strings.HasPrefix(standIn, standInPrefix) {
		return send, nil
	}
	key := wire.TokenHash(h.terms.BindingKey + " " + h.route.target.String() + " " + standIn)
	session := h.resumed.GetOrMake(
		key,
		func() *resumedSession { return &resumedSession{opening: make(chan struct{}, 1)} },
	)
	select {
	case session.opening <- struct{}{}:
		defer func() { <-session.opening }()
	case <-out.Context().Done():
		return nil, h.cancelledUnsent()
	}
	if !session.isOpen {
		if h.msg.method == wire.EndSession {
			return nil, &sendFailure{result: notSent(wire.NoCredential), status: http.StatusNoContent}
		}
		var failure *sendFailure
		if session.id, failure = h.shakeHands(out, send, standIn); failure != nil {
			return nil, failure
		}
		session.isOpen = true
	}
	setSession(out.Header, session.id)
	return func(out *http.Request) (*http.Response, error) {
		answer, err := send(out)
		if err != nil {
			return nil, err
		}
		if answer.StatusCode == http.StatusNotFound || out.Method == http.MethodDelete {
			h.resumed.Forget(key)
		}
		answer.Header.Del(sessionHeader)
		return answer, nil
	}, nil
}

func setSession(header http.Header, id string) {
	if header.Del(sessionHeader); id != "" {
		header.Set(sessionHeader, id)
	}
}

// shakeHands repeats at the backend the handshake that a stand-in's session holds, and returns the backend's ID.
func (h hop) shakeHands(like *http.Request, send sender, standIn string) (id string, _ *sendFailure) {
	ctx, cancel := context.WithTimeout(like.Context(), lookupTimeout)
	defer cancel()
	params, _ := base64.RawURLEncoding.DecodeString(standIn[strings.LastIndex(standIn, ".")+1:])
	if !jsontext.Value(params).IsValid() {
		return "", h.failedAtBackend(notSent("session_unknown"), http.StatusNotFound, unknownSession)
	}
	requestID := Encode("authz-" + rand.Text())
	for _, message := range []Object{
		{"jsonrpc": Encode("2.0"), "id": requestID, "method": Encode(wire.Initialize), "params": params},
		{"jsonrpc": Encode("2.0"), "method": Encode("notifications/initialized")},
	} {
		answer, failure := h.sendOwn(ctx, like, send, id, message)
		if failure != nil {
			return "", failure
		}
		id = cmp.Or(id, answer.Get(sessionHeader))
	}
	return id, nil
}

// sendOwn has a message of ours decided as the caller's, sends it, and returns its answer's header.
func (h hop) sendOwn(
	ctx context.Context, like *http.Request, send sender, session string, message Object,
) (http.Header, *sendFailure) {
	refused := func() *sendFailure {
		text := serverName(h.terms) + " did not begin a session. Try again, or connect to it anew."
		return h.failed(notSent(wire.NoAnswer), http.StatusBadGateway, text)
	}
	verdict, err := h.ask(ctx, h.question(message.Text("method")))
	if err != nil || !verdict.Decision {
		return nil, refused()
	}
	body := Encode(message)
	own, _ := http.NewRequestWithContext(ctx, http.MethodPost, "", bytes.NewReader(body)) // These cannot be wrong.
	own.Header.Set("Accept", "application/json, "+sse.MediaType)
	if session != "" || message["id"] == nil {
		own.Header[versionHeader] = like.Header.Values(versionHeader)
	}
	setSession(own.Header, session)
	decided := hop{dispatch: &dispatch{request: h.request, terms: &verdict.Context}, route: h.route}
	answer, err := send(decided.outboundFor(own))
	if _, isRefused := errors.AsType[*renewalError](err); isRefused {
		return nil, h.withoutCredential(ctx, notSent(wire.NoCredential), err)
	} else if err != nil {
		return nil, h.unanswered(like.Context(), notSent(wire.Unreachable), err)
	}
	defer answer.Body.Close()
	if answer.StatusCode >= http.StatusMultipleChoices {
		return nil, refused()
	}
	_, _ = sse.ReadAnswer(own, answer, maxAnswerBytes) // If the session has not begun, the caller's own request fails.
	return answer.Header, nil
}
