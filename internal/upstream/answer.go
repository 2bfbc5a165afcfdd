package upstream

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/upstream/tokenstore"
	"github.com/authz/authz/internal/wire"
)

const (
	maxTokenBytes = 32 << 10
	maxLifetime   = 10 * 365 * 24 * time.Hour
)

// A provider's other words are not repeated: they may quote a code or a secret.
var errorCodePattern = regexp.MustCompile(`^[a-z_]{1,31}$`)

var errNoToken = &providerError{cause: "the provider's answer holds no bearer token"}

// providerError is a provider's failure, in words that hold no secret.
type providerError struct {
	cause string
	// code is its OAuth error, if it made a decision. An outage has none.
	code string
	// forgotUs says that it does not know our client, or its secret.
	forgotUs bool
	// detail is for the log alone.
	detail error
}

func (e *providerError) Error() string { return e.cause }

func unreachable(err error) error {
	return &providerError{cause: "the provider could not be asked: " + fetch.Cause(err), detail: err}
}

const slackRefusesPKCE = "pkce_not_allowed"

// These are about our own client, as RFC 6749, GitHub and Slack spell it.
var clientErrors = []string{
	"invalid_client",
	"unauthorized_client",
	"incorrect_client_credentials",
	slackRefusesPKCE,
	"invalid_client_id",
	"bad_client_secret",
}

// refusesCaller reports whether the provider is working, knows us, and said no.
func (e *providerError) refusesCaller() bool {
	return e.code != "" && !slices.Contains(clientErrors, e.code)
}

// answer is a token response (RFC 6749 §5.1, §5.2).
type answer struct {
	Access    string          `json:"access_token"`
	Refresh   string          `json:"refresh_token"`
	Type      string          `json:"token_type"`
	ExpiresIn json.RawMessage `json:"expires_in"`
	// Scope is nil if the provider does not say.
	Scope       *scopeList `json:"scope"`
	Error       string     `json:"error"`
	Description string     `json:"error_description"`
	// Person is Slack's: the person's token, beside the bot's.
	Person *answer `json:"authed_user"`
}

// scopeList is a string, or an array as some providers send it.
type scopeList string

// unreadableScope is no valid scope, so nothing backs a token that has it.
const unreadableScope = `"unreadable"`

// UnmarshalJSON never fails, since that would hide the members that follow.
func (s *scopeList) UnmarshalJSON(data []byte) error {
	var list []string
	if json.Unmarshal(data, &list) == nil {
		*s = scopeList(strings.Join(list, " "))
	} else if json.Unmarshal(data, (*string)(s)) != nil {
		*s = unreadableScope
	}
	return nil
}

// decodeAnswer keeps the members that it can read, so that one odd member loses no rotated token.
func decodeAnswer(header http.Header, body []byte) (a answer) {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if mediaType != "application/x-www-form-urlencoded" {
		_ = json.Unmarshal(body, &a)
		return a
	}
	form, _ := url.ParseQuery(string(body))
	a = answer{
		Access: form.Get("access_token"), Refresh: form.Get("refresh_token"), Type: form.Get("token_type"),
		ExpiresIn: []byte(form.Get("expires_in")), Error: form.Get("error"),
	}
	if form.Has("scope") {
		a.Scope = new(scopeList(form.Get("scope")))
	}
	return a
}

// readAnswer judges by the body, since GitHub and Slack report errors with 200, and Atlassian with 403.
func (c *client) readAnswer(
	status int,
	header http.Header,
	body []byte,
	forCode bool,
	asked []string,
) (tokenstore.Tokens, error) {
	a := decodeAnswer(header, body)
	if err := c.failureIn(status, a); err != nil {
		return tokenstore.Tokens{}, err
	}
	tokenType := "bearer"
	if c.upstream.Provider == catalog.SlackAccounts {
		tokenType = "user"
		if forCode || a.Person != nil && a.Person.Access != "" {
			a = *cmp.Or(a.Person, &answer{})
			a.Type = cmp.Or(a.Type, tokenType)
		}
	} else {
		a.Type = cmp.Or(a.Type, tokenType)
	}
	if a.Refresh != "" && !isToken(a.Refresh) {
		return tokenstore.Tokens{}, errNoToken
	} else if !isToken(a.Access) || !strings.EqualFold(a.Type, tokenType) {
		return tokenstore.Tokens{Refresh: a.Refresh}, errNoToken // The one that it replaces may be dead.
	}

	tokens := tokenstore.Tokens{Access: a.Access, Refresh: a.Refresh, Granted: asked}
	if seconds, err := strconv.ParseFloat(strings.Trim(string(a.ExpiresIn), `"`), 64); err == nil && seconds > 0 {
		tokens.Lifetime = time.Duration(min(seconds, maxLifetime.Seconds()) * float64(time.Second))
	}
	switch {
	case c.upstream.NoScopes:
		tokens.Granted = c.upstream.Scopes()
	case c.upstream.Provider == catalog.GitHubAccounts && strings.HasPrefix(a.Access, "ghu_"):
		// A GitHub App's user token has all of the app's permissions, and no scopes.
		tokens.Granted = c.upstream.Scopes()
	case a.Scope != nil && *a.Scope != "":
		tokens.Granted = grantedScopes(c.upstream, string(*a.Scope))
	}
	return tokens, nil
}

func (c *client) failureIn(status int, a answer) error {
	transient := []string{
		"temporarily_unavailable",
		"server_error",
		"slow_down",
		"ratelimited",
		"service_unavailable",
		"internal_error",
		"fatal_error",
		"request_timeout",
	}
	switch named := errorCodePattern.MatchString(a.Error); {
	case status < http.StatusMultipleChoices && a.Error == "":
		return nil
	case !named || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return &providerError{cause: fmt.Sprintf("the provider answered %d, with no token", status)}
	case slices.Contains(transient, a.Error):
		return &providerError{cause: "the provider answered " + a.Error}
	// Its error is unauthorized_client.
	case c.upstream.Provider == catalog.AtlassianAccounts && a.Description == "refresh_token is invalid":
		return &providerError{cause: "the provider no longer knows the refresh token", code: "invalid_grant"}
	case a.Error == slackRefusesPKCE:
		const advice = "; an administrator should enable PKCE in the app, or turn off the upstream's pkce"
		return &providerError{cause: "the provider refused our client with " + a.Error + advice, code: a.Error}
	case slices.Contains(clientErrors, a.Error):
		return &providerError{
			cause: "the provider refused our client with " + a.Error +
				"; an administrator should check client_id and client_secret",
			code: a.Error,
			// The official Python SDK says it with 401 and unauthorized_client.
			forgotUs: a.Error == string(wire.InvalidClient) || status == http.StatusUnauthorized,
		}
	default:
		return &providerError{cause: "the provider refused with " + a.Error, code: a.Error}
	}
}

// isToken reports whether text can go into a header.
func isToken(text string) bool {
	return text != "" && len(text) <= maxTokenBytes &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
