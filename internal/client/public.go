package client

import (
	"context"
	"net/url"

	"github.com/authz/authz/dpop"
)

// Public makes the requests of a client that has no credential of its own.
type Public struct{ client Client }

// NewPublic adds a proof to each request, unless the key is nil.
func NewPublic(key *dpop.Key) *Public {
	p := &Public{client: Client{HTTP: newHTTPClient()}}
	if key != nil {
		p.client.HTTP.Transport = &dpop.Transport{Key: key}
	}
	return p
}

// Get reads a document.
func (p *Public) Get(ctx context.Context, location string) ([]byte, error) {
	return p.client.get(ctx, location)
}

// Post returns the body of a success. The error may be a *RefusalError, and never holds the form's secret.
func (p *Public) Post(ctx context.Context, endpoint string, form url.Values, secret string) ([]byte, error) {
	return p.client.post(ctx, endpoint, form, secret)
}

// ParseSecure accepts https, and http on loopback. Its error completes a sentence that begins with the URL's name.
func ParseSecure(raw string) (*url.URL, error) { return parseSecure(raw) }
