package inspect

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/authz/authz/internal/mcp/redact"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/platform/sse"
	"github.com/authz/authz/internal/wire"
)

// Backend is how a served server's backend is asked, which is as its callers' messages are sent.
type Backend struct {
	Headers map[string]string
	// Credential is nil if the backend gets none.
	Credential *Credential
	// IsPersonal says that its callers get credentials which the inspector may lack, such as their own accounts'.
	IsPersonal bool
	// Lacks, unless nil, is the FailureError that says why there is no Credential.
	Lacks error
	// MintCaller, unless nil, gives the Authz-Caller for a request.
	MintCaller func(*http.Request) (string, error)
	// TellsAnyAddress sends that to a public address too.
	TellsAnyAddress bool
}

// A Credential is a Bearer token, or else the whole value of Header.
type Credential struct{ Header, Token string }

func (i *Inspector) fillFromBackend(ctx context.Context, report *Report, request Request) error {
	backend := request.Backend
	way, isPrivate, err := i.wayTo(ctx, report.URL)
	if err != nil {
		report.Listing = Finding{Outcome: Down, Detail: err.Error()}
		return err
	}
	through := &backendTransport{Backend: backend, way: way, tells: isPrivate || backend.TellsAnyAddress}
	v := newVisit(through)
	if backend.Credential != nil {
		v.secrets.keep(backend.Credential.Token)
	}
	through.onMint = v.secrets.keepJWT
	err = v.read(ctx, report, request)
	challenge, asked := v.challenged()
	report.Forbidden = err != nil && !asked && v.wasRefused()
	report.Protected = err != nil && asked || backend.Credential != nil
	if err != nil && asked {
		if !request.OnlyProbes {
			i.describe(ctx, report, challenge)
		}
		err = backend.explainRefusal()
	}
	report.Listing = v.judgeListing(err)
	if err != nil && backend.IsPersonal && (asked || v.wasRefused()) {
		report.Listing.Outcome = Unread // Its callers bring credentials of their own.
	}
	if err == nil && !isPrivate && through.isOpen(ctx, report.URL) {
		report.Listing.Note = openToAll
		report.note(openToAll)
	}
	return err
}

const openToAll = "Its backend has a public address and answers without a credential, so anyone who knows that " +
	"address can go round authz. If it is yours, close it to all but authz."

func (i *Inspector) wayTo(ctx context.Context, backend string) (_ http.RoundTripper, isPrivate bool, _ error) {
	target, err := url.Parse(backend)
	if err != nil {
		return nil, false, failf("Its backend's URL cannot be read.")
	}
	way, isPrivate, err := i.backends.To(ctx, target)
	if err != nil {
		return nil, false, failf("It could not be reached: %s.", fetch.Cause(err))
	}
	return way, isPrivate, nil
}

func (b *Backend) explainRefusal() error {
	switch {
	case b.Credential != nil:
		return failf("It refused the credential of its upstream (401). Check the key, or connect the account again.")
	case b.Lacks != nil:
		return b.Lacks
	case b.IsPersonal:
		return failf(
			"It asks for a credential (401), and the inspector has none. Connect an account to read its tools.",
		)
	default:
		return failf(
			"It asks for a credential (401). Give its backend an upstream, with an API key or people's accounts.",
		)
	}
}

// isOpen reports whether a backend that has answered us would list its tools to a stranger.
func (t *backendTransport) isOpen(ctx context.Context, url string) bool {
	if t.Credential == nil && len(t.Headers) == 0 && (!t.tells || t.MintCaller == nil) {
		return true
	}
	stranger := newVisit(&backendTransport{Backend: &Backend{}, way: t.way})
	return stranger.list(ctx, &Report{URL: url}) == nil
}

// backendTransport reads each answer whole, within a visit's limits.
type backendTransport struct {
	*Backend
	way    http.RoundTripper
	tells  bool
	onMint func(token string)
}

func (t *backendTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "authz")
	for name, value := range t.Headers {
		request.Header.Set(name, value)
	}
	if c := t.Credential; c != nil && c.Header != "" {
		request.Header.Set(c.Header, c.Token)
	} else if c != nil {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if t.tells && t.MintCaller != nil {
		token, err := t.MintCaller(request)
		if err != nil {
			return nil, err
		}
		t.onMint(token)
		request.Header.Set(wire.CallerHeader, token)
	}
	answer, err := t.way.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode >= http.StatusMultipleChoices && answer.StatusCode < http.StatusBadRequest {
		location := answer.Header.Get("Location")
		if t.Credential != nil {
			location = redact.Text(location, redact.PatternsFor(t.Credential.Token))
		}
		return nil, &fetch.StatusError{Status: answer.StatusCode, Location: wire.ShowLocation(request.URL, location)}
	}
	body, err := sse.ReadAnswer(request, answer, maxBytes+1)
	answer.Body = io.NopCloser(bytes.NewReader(body))
	answer.ContentLength = int64(len(body))
	return answer, err
}
