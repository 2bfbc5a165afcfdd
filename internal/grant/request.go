package grant

import (
	"cmp"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

// Purpose is what is done with a decision.
type Purpose int

// The purposes.
const (
	// Issue signs the product.
	Issue Purpose = iota
	// Authorize gives a code, and decides again when that is redeemed.
	Authorize
	// Confirm says whether a token that was issued still holds.
	Confirm
	// Call is Confirm for one message, where the rules' refusal is no fault of the token.
	Call
)

// Request is what a grant type has established.
type Request struct {
	Wants   policy.Product
	Purpose Purpose
	Client  *Client
	Subject policy.Subject
	Grant   Grant

	// Resource is canonical. It and Scopes are empty if none was asked for.
	Resource string
	Scopes   []string
	// Resources, if not nil, and Limit are all that the presented assertion, code or token covers.
	Resources []string
	Limit     *policy.Limit

	// Audience, for an IDJAG, is the canonical issuer that is to redeem it. For an Inspection it is the URL as dialled.
	Audience string
	// Presented is the token that is exchanged or confirmed, or the delegation that is taken.
	Presented *wire.Claims
	// Call, with that purpose, is the tool, prompt or resource that a message uses, if any.
	Call *policy.Call
	// Actor, unless empty, is to act for the subject after those in Presented.
	Actor string
	// BoundKey is the key that the caller must prove. With NeedsKey, any key will do.
	BoundKey string
	NeedsKey bool
	// UpstreamName, in an exchange, chooses among the upstreams at Resource. It may be empty.
	UpstreamName string
	// RejectedHash, in an exchange, names a credential that the upstream has answered with 401.
	RejectedHash string
	// TellsDenial has a refusal that no new assertion would mend answered with access_denied.
	TellsDenial bool
	// Nonce and AuthTime go into an ID token.
	Nonce    string
	AuthTime int64
}

// holder is the client that the grant was given to.
func (r *Request) holder(c *catalog.Snapshot) string {
	if r.Presented != nil {
		return c.IDOf(r.Presented.ClientID, r.Presented.Registration)
	}
	return r.Client.ID
}

// registration is the holder's.
func (r *Request) registration() wire.Registration {
	if r.Presented != nil {
		return r.Presented.Registration
	}
	return r.Client.Registration
}

// refusalCode is the error for a request that the policy does not accept.
func (r *Request) refusalCode() wire.ErrorCode {
	switch {
	case r.Purpose == Authorize: // RFC 6749 §4.1.2.1
		return wire.AccessDenied
	case r.Purpose == Confirm || r.Purpose == Call: // RFC 6750 §3.1
		return wire.InvalidToken
	case r.Presented != nil: // RFC 8693 §2.2.2
		return wire.InvalidRequest
	default:
		return cmp.Or(r.Grant.Via.Origin().Error, wire.InvalidGrant)
	}
}

// source names what limits the request, in a refusal.
func (r *Request) source() string {
	switch {
	case r.Wants == policy.Delegation:
		return "token"
	case r.Presented != nil:
		return "delegation"
	default:
		return r.Grant.Via.Origin().Source
	}
}

// actor puts a new actor outside those who acted before (RFC 8693 §4.1).
func (r *Request) actor() (actor *wire.Actor) {
	if r.Presented != nil {
		actor = r.Presented.Actor
	}
	if r.Actor != "" {
		actor = &wire.Actor{Subject: r.Actor, Actor: actor}
	}
	return actor
}
