package grant

import "github.com/authz/authz/internal/jose/keys"

// Attempt is an Operation that a client asks for. It alone has the signing keys, and can Decide.
type Attempt struct {
	*Operation
	rings *keys.Rings
	// key is the thumbprint of the key that the caller has proved, or empty.
	key      string
	decision *Decision
}

// SetClaimedClient notes which client the caller says it is.
func (a *Attempt) SetClaimedClient(client *Client) {
	a.receipt.Client = client.ID
	a.receipt.Registration = client.Registration
}

// Proved notes that the caller has shown a client's credentials. Anyone can have
// those of an unlisted one, so its caller stays unauthenticated.
func (a *Attempt) Proved(client *Client) { a.callerKnown = a.callerKnown || client.Listing != nil }
