package connect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/authz/authz/internal/client"
	"github.com/authz/authz/internal/client/account"
	"github.com/authz/authz/internal/wire"
)

const (
	// maxTokens is for one message: the token that we hold, a renewed one, and one with more scope.
	maxTokens       = 3
	maxRefusalBytes = 4 << 10
)

// A tokenError says that a message was not acted on, for want of a token.
type tokenError struct{ error }

func (e tokenError) Unwrap() error { return e.error }

type tokenKey struct{}

// tokenOf gives the token that got an answer from send.
func tokenOf(response *http.Response) *account.Token {
	token, _ := response.Request.Context().Value(tokenKey{}).(*account.Token)
	return token
}

// send repeats a request only after a challenge, which says that the server has done nothing with it.
func (r *relay) send(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	var refused *account.Token
	var needed []string
	for tries := 1; ; tries++ {
		token, err := r.Account.Replace(ctx, refused, needed)
		if err != nil {
			return nil, tokenError{err}
		}
		if !token.Has(needed) {
			return nil, fmt.Errorf("the server needs the scopes %.200q, and the rules do not give you all of them. "+
				"Ask an administrator", strings.Join(needed, " "))
		}
		sending := context.WithValue(ctx, tokenKey{}, token)
		request, err := http.NewRequestWithContext(sending, method, r.Account.Server(), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = header.Clone()
		response, err := token.Send(request)
		if err != nil {
			return nil, fmt.Errorf("no answer from the server: %w", err)
		}
		challenge := challengeIn(response.Header)
		lacksScope := response.StatusCode == http.StatusForbidden &&
			challenge["error"] == string(wire.InsufficientScope)
		if !lacksScope && response.StatusCode != http.StatusUnauthorized {
			return response, nil
		}
		_ = response.Body.Close()
		if tries == maxTokens {
			return nil, fmt.Errorf("the server refuses even a new token: %.100s: %.500s",
				client.Printable(challenge["error"]), client.Printable(challenge["error_description"]))
		}
		refused = token
		if lacksScope { // RFC 6750 §3.1
			needed = wire.Scopes(challenge["scope"])
		}
	}
}

// challengeIn gives the parameters of the first challenge that names an error.
func challengeIn(header http.Header) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate")) // A faulty one says nothing.
	for _, challenge := range challenges {
		if challenge.Params["error"] != "" {
			return challenge.Params
		}
	}
	return nil
}

var errSessionEnded = errors.New("the server has ended the session")

func (r *relay) post(ctx context.Context, via *session, message jsonrpc.Message) (*http.Response, error) {
	body, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return nil, err
	}
	response, err := r.send(ctx, http.MethodPost, r.headerFor(via, message), body)
	if err == nil && via.id != "" && saysSessionEnded(response) {
		_ = response.Body.Close()
		r.sessions.drop(via)
		return nil, errSessionEnded
	}
	return response, err
}

// saysSessionEnded takes the 404 of "Session Management", and the 400 with which servers that follow the TypeScript
// SDK's examples turn a request away unread. The body can still be read afterwards.
func saysSessionEnded(response *http.Response) bool {
	if response.StatusCode != http.StatusBadRequest {
		return response.StatusCode == http.StatusNotFound
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // The next read reports a failure again.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return objectIn(objectIn(start)["error"]).text("message") == "Bad Request: No valid session ID provided"
}

// deliver sends a message that gets no answer.
func (r *relay) deliver(ctx context.Context, via *session, message jsonrpc.Message) {
	prompt, cancel := context.WithTimeout(ctx, promptTimeout)
	defer cancel()
	response, err := r.post(prompt, via, message)
	if err == nil {
		_ = response.Body.Close()
		if response.StatusCode >= http.StatusMultipleChoices {
			err = unexpected(response)
		}
	}
	if err != nil && ctx.Err() == nil {
		r.Log(sentence(fmt.Errorf("a notification or an answer was not passed on: %w", err)))
	}
}

// unexpected quotes no body: a proxy's error page may repeat the request.
func unexpected(response *http.Response) error {
	return fmt.Errorf("the server answered %d %s, and not with an MCP message",
		response.StatusCode, http.StatusText(response.StatusCode))
}
