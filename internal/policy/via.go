package policy

import (
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Via names how a grant began. Tokens and receipts carry it.
type Via string

// Origin is all that follows from how a grant began.
type Origin struct {
	// Label is for the console. Source names, in a refusal, what the client presents.
	Label, Source string
	Proof         Proof
	// Error is the token endpoint's code for a refusal.
	Error wire.ErrorCode
	// stands reports whether the catalog would still let such a grant begin.
	stands func(entries) bool
}

// Proof is who showed what when a grant began.
type Proof int

// The proofs.
const (
	// ByAssertion is a provider's JWT about a person.
	ByAssertion Proof = iota
	// InBrowser is a person's sign-in. The grant is stored, and their provider must go on vouching for them.
	InBrowser
	// ByItself is the credential of a client or a workload that acts for itself.
	ByItself
)

// The ways to begin. Each literal is unkeyed, so that one that forgets a property does not compile.
var (
	ViaClientCredentials = begin("client_credentials", Origin{
		"Its own credentials", "assertion", ByItself, wire.InvalidScope, // RFC 6749 §5.2
		func(p entries) bool { return p.may(catalog.GrantClientCredentials) },
	})
	ViaWorkload = begin("workload", Origin{
		"Its platform's token", "assertion", ByItself, wire.InvalidGrant, // RFC 7521 §4.1.1
		func(p entries) bool { return p.may(catalog.GrantClientCredentials) },
	})
	ViaIDJAG = begin("id_jag", Origin{
		"An ID-JAG", "assertion", ByAssertion, wire.InvalidGrant,
		func(p entries) bool { return p.may(catalog.GrantIDJAG) && p.provider != nil && p.provider.IDJAG.Accept },
	})
	ViaIDToken = begin("id_token", Origin{
		"An ID token", "assertion", ByAssertion, wire.InvalidGrant,
		func(p entries) bool {
			return p.may(catalog.GrantIDJAG) && p.provider != nil && p.client.IDPClientIDs[p.provider.Name] != "" &&
				(!p.client.IsPublic() || p.client.DescribesItself())
		},
	})
	// ViaCode is for a listed client, and ViaConsent for an unlisted one.
	ViaCode = begin("authorization_code", Origin{
		"A sign-in", "grant", InBrowser, wire.InvalidGrant,
		entries.maySignIn,
	})
	ViaConsent = begin("consent", Origin{
		"A sign-in with consent", "grant", InBrowser, wire.InvalidGrant,
		func(p entries) bool { return p.maySignIn() || p.signsIn() && p.client == nil && p.takesUnlisted },
	})
	ViaSignIn = begin("idp_sign_in", Origin{
		"A sign-in at /idp", "grant", InBrowser, wire.InvalidGrant,
		func(p entries) bool { return p.maySignIn() && p.may(catalog.GrantIDJAG) },
	})
	// ViaDevice and ViaDeviceSignIn are a sign-in in one browser for a client somewhere else (RFC 8628).
	ViaDevice = begin("device_code", Origin{
		"A sign-in for a device", "grant", InBrowser, wire.InvalidGrant,
		entries.maySignInDevice,
	})
	ViaDeviceSignIn = begin("idp_device_code", Origin{
		"A sign-in for a device, at /idp", "grant", InBrowser, wire.InvalidGrant,
		func(p entries) bool { return p.maySignInDevice() && p.may(catalog.GrantIDJAG) },
	})
	// ViaStanding is a person's delegation to a workload, from their own page.
	ViaStanding = begin("standing", Origin{
		"A standing delegation", "delegation", InBrowser, wire.InvalidRequest, // RFC 8693 §2.2.2
		func(p entries) bool { return p.signsIn() && p.client != nil && p.client.IsWorkload() },
	})
	// ViaInspection rests on an administrator's role. It never stands, so nothing derives from it.
	ViaInspection = begin("inspection", Origin{
		"An inspection", "assertion", ByAssertion, wire.InvalidGrant,
		func(entries) bool { return false },
	})
)

var origins = map[Via]Origin{}

func begin(via Via, origin Origin) Via {
	origins[via] = origin
	return via
}

// Origin is zero for a name that is not known.
func (v Via) Origin() Origin { return origins[v] }

// IsAtIDP reports whether the grant is a sign-in at /idp, which names no server.
func (v Via) IsAtIDP() bool { return v == ViaSignIn || v == ViaDeviceSignIn }

// IsForDevice reports whether the grant began with a device code.
func (v Via) IsForDevice() bool { return v == ViaDevice || v == ViaDeviceSignIn }

// Stands reports whether the catalog would still let a grant begin this way, for a client and through a provider.
func (v Via) Stands(c *catalog.Snapshot, client, provider string) bool {
	stands := v.Origin().stands
	takesUnlisted := c.Settings().UnknownClients == catalog.Consent
	return stands != nil && stands(entries{c.Caller(client), c.Provider(provider), takesUnlisted})
}

// entries are a grant's client and provider. Each is nil unless the catalog has it.
type entries struct {
	client        *catalog.Client
	provider      *catalog.Provider
	takesUnlisted bool
}

func (p entries) may(grant catalog.Grant) bool { return p.client != nil && p.client.May(grant) }
func (p entries) signsIn() bool                { return p.provider != nil && p.provider.SSO != nil }
func (p entries) maySignIn() bool              { return p.signsIn() && p.may(catalog.GrantAuthorizationCode) }
func (p entries) maySignInDevice() bool        { return p.signsIn() && p.may(catalog.GrantDeviceCode) }
