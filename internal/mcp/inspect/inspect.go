// Package inspect reads what a live MCP server says of itself: its RFC 9728 metadata, its tools and its other texts.
// The server is not trusted. Everything is bounded, and none of its error text is repeated.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/wire"
)

const (
	// RequestTime is how long the fetcher may wait for one answer.
	RequestTime = 10 * time.Second
	// MaxAnswerBytes is how much of one it may read.
	MaxAnswerBytes = maxBytes

	// timeLimit leaves a request of 25 seconds the time to store the report.
	timeLimit = 20 * time.Second
	maxBytes  = 4 << 20
	maxPages  = 100
	maxTools  = 1000
)

// FailureError ends an inspection, and becomes its report's Failure.
type FailureError string

func (e FailureError) Error() string { return string(e) }

func failf(format string, args ...any) error { return FailureError(fmt.Sprintf(format, args...)) }

// Request names the server, and who asks.
type Request struct {
	URL string
	// Issuer is ours.
	Issuer string
	// OtherIssuer is set for a server that takes another company's tokens.
	OtherIssuer string
	// OnlyProbes ends after the handshake. The report has little but its findings.
	OnlyProbes bool
	// Backend is set if URL is a served server's backend. Then Mint is not called.
	Backend *Backend
	// Mint gives the inspector's token for URL. It is called at most once, and only if the server asks for a token
	// and names Issuer. The token may be bound to the key with the thumbprint, and must be if mustBind is set.
	// If it is nil, the server is only asked as a stranger.
	Mint func(ctx context.Context, thumbprint string, mustBind bool) (string, error)
}

// Inspector inspects servers. It is safe for concurrent use.
type Inspector struct {
	fetchers Fetchers
	backends *fetch.Streamer
	now      func() time.Time
}

// New returns an Inspector that reaches the network only through the fetchers and the streamer.
func New(fetchers Fetchers, backends *fetch.Streamer, now func() time.Time) *Inspector {
	return &Inspector{fetchers: fetchers, backends: backends, now: now}
}

// Inspect returns an error only if Mint gave one that is no FailureError.
func (i *Inspector) Inspect(ctx context.Context, request Request) (*Report, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()

	report := &Report{Time: i.now().UTC().Truncate(time.Second), Tools: []Tool{}}
	err := i.fill(ctx, report, request)
	if failure, ok := errors.AsType[FailureError](err); ok {
		report.Failure = failure.Error()
	} else if err != nil {
		return nil, err
	}
	report.noteRepeatedNames()
	report.noteUncallable()
	return report, nil
}

func (i *Inspector) fill(ctx context.Context, report *Report, request Request) error {
	if _, err := wire.CanonicalResource(request.URL); err != nil {
		return failf("The URL %v. Write it as in https://mcp.example.com/tickets.", err)
	}
	report.URL = request.URL
	if request.Backend != nil {
		return i.fillFromBackend(ctx, report, request)
	}

	anonymous := newVisit(i.fetchers.Configured)
	err := anonymous.read(ctx, report, request)
	challenge, asked := anonymous.challenged()
	if anonymous.offers != nil {
		var onUse Challenge
		if report.Anonymous, onUse = anonymous.judgeUse(ctx, report.URL); !asked {
			challenge = onUse
		}
	} else if !asked {
		report.Anonymous = Finding{Outcome: Down, Detail: err.Error()}
	}
	if err != nil && !asked {
		return err
	}
	report.Protected = err != nil
	described := i.describe(ctx, report, challenge)
	if report.Anonymous.Outcome != Open {
		report.Anonymous = request.judge(described, report.Protected)
	}
	if request.Mint == nil {
		return nil
	}
	namesUs := slices.Contains(report.AuthorizationServers, request.Issuer) // RFC 8414 §3.3: exactly.
	if described != nil && !namesUs {
		report.note(
			"Its metadata does not name %s as an authorization server, so clients will not come here for tokens.",
			request.Issuer,
		)
	}
	switch {
	case !report.Protected && report.Anonymous.Outcome == Open:
		report.note(
			"It answers anyone, with no token, so approving it at this URL protects nothing. Have authz serve it, " +
				"or set up its guard or gateway.",
		)
		return nil
	case !report.Protected:
		report.note(onlyOnUse)
		report.Listing = anonymous.judgeListing(nil)
		return nil
	case described == nil:
		return failf(
			"It asks for a token, but publishes no protected resource metadata (RFC 9728) that could be read. To see " +
				"why, run: authz doctor URL",
		)
	case !namesUs:
		return failf(
			"It asks for a token from another authorization server, so it was sent none. Set its issuer to %s, or "+
				"enter it by hand.",
			request.Issuer,
		)
	}

	key, err := dpop.GenerateKey()
	if err != nil {
		return err
	}
	token, err := request.Mint(
		ctx,
		key.Thumbprint(),
		described.DPOPBoundAccessTokensRequired || challenge.DPoP && !challenge.Bearer,
	)
	if err != nil {
		return err
	}
	v := newVisit(&dpop.Transport{Key: key, Base: i.fetchers.Configured})
	v.token = token
	v.secrets.keepJWT(token)
	err = v.read(ctx, report, request)
	report.Listing = v.judgeListing(err)
	return err
}

const onlyOnUse = "It asks for a token only when it is used, so anyone may be able to list its tools."

// judge is for a server that asks for a token, at the handshake or later.
func (r Request) judge(described *oauthex.ProtectedResourceMetadata, asksAtOnce bool) Finding {
	finding := JudgeMetadata(described, r.URL, cmp.Or(r.OtherIssuer, r.Issuer))
	if r.OtherIssuer != "" && finding.Outcome != Sound { // Its clients are given their ID-JAGs all the same.
		return Finding{
			Outcome: Sound,
			Detail:  "It refuses a request without a token.",
			Note:    "Its metadata does not lead to " + r.OtherIssuer + ". Check its authorization_server.",
		}
	}
	if !asksAtOnce {
		finding.Note = onlyOnUse
	}
	return finding
}

// describe adds the server's metadata to the report. It prefers a document that is about the URL, and returns nil if
// there is none at all.
func (i *Inspector) describe(
	ctx context.Context,
	report *Report,
	challenge Challenge,
) (described *oauthex.ProtectedResourceMetadata) {
	report.Scopes = challenge.Scopes
	for _, place := range ResourcePlaces(report.URL, challenge.Metadata) {
		found, err := i.fetchers.ReadResource(ctx, report.URL, place)
		if err == nil && SameResource(found.Resource, report.URL) {
			described = found
			break
		} else if described == nil {
			described = found
		}
	}
	if described == nil {
		return nil
	}
	if !SameResource(described.Resource, report.URL) {
		report.note(
			"Its metadata gives its URL as %s, which is not this one. Clients refuse that (RFC 9728 §3.3): use that "+
				"URL, or correct the server's.",
			Quote(described.Resource),
		)
	}
	report.AuthorizationServers = described.AuthorizationServers
	report.Scopes = slices.Concat(described.ScopesSupported, challenge.Scopes)
	slices.Sort(report.Scopes)
	report.Scopes = slices.Compact(report.Scopes)
	return described
}
