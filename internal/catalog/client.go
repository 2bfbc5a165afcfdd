package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/catalog/appname"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/jose/trust"
)

// Grant is a way of getting tokens that a client may be given.
type Grant string

// The grants.
const (
	GrantAuthorizationCode Grant = "authorization_code"
	GrantDeviceCode        Grant = "device_code"
	GrantRefreshToken      Grant = "refresh_token"
	GrantClientCredentials Grant = "client_credentials"
	GrantIDJAG             Grant = "id_jag"
	GrantTokenExchange     Grant = "token_exchange"
)

var grants = []Grant{
	GrantAuthorizationCode,
	GrantDeviceCode,
	GrantRefreshToken,
	GrantClientCredentials,
	GrantIDJAG,
	GrantTokenExchange,
}

// Client is an approved agent, script or MCP server that asks for tokens.
type Client struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// RegistersAs makes this an app: it approves each public registration with such a name and just its RedirectURIs.
	RegistersAs *appname.Pattern `json:"registers_as,omitempty"`
	// A client has one of Secret, JWKS and JWKSURI, or is public.
	Secret  *Secret `json:"secret,omitempty"`
	JWKS    *KeySet `json:"jwks,omitempty"`
	JWKSURI string  `json:"jwks_uri,omitempty"`
	// PreviousSecret works beside Secret until PreviousSecretUntil.
	PreviousSecret      *Secret `json:"previous_secret,omitempty"`
	PreviousSecretUntil Moment  `json:"previous_secret_until,omitzero"`
	// TokenEndpointAudience also accepts assertions addressed to the token
	// endpoint, as clients older than RFC 10070 make them.
	TokenEndpointAudience bool     `json:"token_endpoint_audience,omitempty"`
	Grants                []Grant  `json:"grants,omitempty"`
	RedirectURIs          []string `json:"redirect_uris,omitempty"`
	// SkipConsent waives the person's confirmation for an https redirect.
	SkipConsent bool `json:"skip_consent,omitempty"`
	// Pinned makes this entry the whole client: its metadata document is not read.
	Pinned bool `json:"pinned,omitempty"`
	// IDPClientIDs maps a provider to the audience of the ID tokens that the client may bring from it.
	IDPClientIDs  map[string]string `json:"idp_client_ids,omitempty"`
	DefaultServer string            `json:"default_server,omitempty"`
	RequireDPoP   bool              `json:"require_dpop,omitempty"`
	// MayDelegateTo lists the workloads that it may hand part of a token to, as workload:NAME.
	MayDelegateTo []string `json:"may_delegate_to,omitempty"`
}

// Key names the client by its ID.
func (cl *Client) Key() Key { return Key{Clients, cl.ID} }

// Subject is the client as a token's sub, and as a rule's who.
func (cl *Client) Subject() string {
	if cl.IsWorkload() {
		return cl.ID
	}
	return clientPrefix + cl.ID
}

// IsWorkload reports whether this stands for a workload. No listed client can have such an ID.
func (cl *Client) IsWorkload() bool { return strings.HasPrefix(cl.ID, workloadPrefix) }

// ClientOf returns the ID in a subject of the form client:ID.
func ClientOf(subject string) (id string, ok bool) { return strings.CutPrefix(subject, clientPrefix) }

// HasKeys reports whether the client authenticates with private_key_jwt.
func (cl *Client) HasKeys() bool { return cl.JWKS != nil || cl.JWKSURI != "" }

// IsPublic reports whether the client has no way to prove who it is.
func (cl *Client) IsPublic() bool {
	return cl.Secret == nil && !cl.HasKeys() && !cl.IsWorkload() && !IsServedClient(cl.ID)
}

// May reports whether the client has a grant.
func (cl *Client) May(grant Grant) bool { return slices.Contains(cl.Grants, grant) }

// MayActForPeople reports whether the client has a grant by which it gets a person's tokens.
func (cl *Client) MayActForPeople() bool {
	return cl.May(GrantAuthorizationCode) || cl.May(GrantDeviceCode) || cl.May(GrantIDJAG)
}

// KeySource says where the client's keys are.
func (cl *Client) KeySource() trust.Source {
	return trust.Source{JWKSURI: cl.JWKSURI, Keys: cl.JWKS.keys()}
}

// HasSecret reports whether a secret is the client's at some time.
func (cl *Client) HasSecret(plain string, now time.Time) bool {
	return cl.Secret.Matches(plain) || cl.PreviousSecret.Matches(plain) && !cl.PreviousSecretUntil.HasPassed(now)
}

func (cl *Client) secrets() (held []secret) {
	if cl.Secret != nil {
		held = append(held, secret{field: "secret", value: cl.Secret})
	}
	if cl.PreviousSecret != nil {
		held = append(held, secret{field: "previous_secret", value: cl.PreviousSecret})
	}
	return held
}

const (
	giveCredentials  = "Give the client a secret, jwks or jwks_uri."
	clientIDSpelling = "Use up to 512 ASCII characters with no spaces, starting with a letter, a digit or _."
)

var clientIDPattern = regexp.MustCompile(`^\w[!-~]{0,511}$`)

func (cl *Client) check(c *checker) {
	switch {
	case cl.ID == "":
		c.fault("id", "is required", clientIDSpelling)
	case !clientIDPattern.MatchString(cl.ID):
		c.fault("id", quote(cl.ID)+" is not a valid client ID", clientIDSpelling)
	case strings.HasPrefix(cl.ID, workloadPrefix):
		c.fault("id", "starts with "+workloadPrefix+", which is kept for workloads", "Choose another ID.")
	}
	c.displayName("name", cl.Name)
	cl.checkPattern(c)
	cl.checkApp(c)
	cl.checkCredentials(c)
	cl.checkRedirects(c)
	c.delegates(cl.MayDelegateTo)
	for i, grant := range cl.Grants {
		oneOf(c, item("grants", i), grant, grants)
	}
	for _, provider := range slices.Sorted(maps.Keys(cl.IDPClientIDs)) {
		c.reference("idp_client_ids."+provider, Key{Providers, provider})
	}
	if cl.DefaultServer != "" {
		c.reference("default_server", Key{Servers, cl.DefaultServer})
	}
}

func (cl *Client) checkCredentials(c *checker) {
	c.keySource(cl.JWKS, cl.JWKSURI)
	if cl.Secret != nil && cl.HasKeys() {
		c.fault("secret", "is given beside keys", "A client authenticates in one way. Keep the secret or the keys.")
	}
	if cl.PreviousSecret != nil && cl.Secret == nil {
		c.fault("previous_secret", "is given without a secret", "Give the new secret too, or remove this one.")
	}
	if (cl.PreviousSecret == nil) != cl.PreviousSecretUntil.IsZero() {
		c.fault("previous_secret_until", "and previous_secret go together", "Give both, or neither.")
	}
	if i := slices.Index(cl.Grants, GrantClientCredentials); i >= 0 && cl.IsPublic() && !cl.DescribesItself() {
		c.fault(item("grants", i), "would give tokens to anyone who knows this public client's ID", giveCredentials)
	}
}

func (cl *Client) checkRedirects(c *checker) {
	if len(cl.RedirectURIs) > MaxRedirects {
		c.fault("redirect_uris", "has more than 50 entries", "A loopback URI needs one entry for all of its ports.")
		return
	}
	for i, uri := range cl.RedirectURIs {
		if _, err := redirect.Parse(uri); err != nil {
			c.fault(
				item("redirect_uris", i),
				err.Error(),
				"Write an https URL, a loopback URL or an application's own scheme.",
			)
		}
	}
	if cl.May(GrantAuthorizationCode) && !cl.DescribesItself() {
		c.required("redirect_uris", len(cl.RedirectURIs), "List where the client receives its authorization code.")
	}
}

// checkApp keeps an app to what anyone may have, since anyone can register under its name.
func (cl *Client) checkApp(c *checker) {
	if !cl.IsApp() {
		return
	}
	const giveOne = "Give the name that the app registers with, or a name_prefix with which each of its names begins."
	switch pattern := cl.RegistersAs; {
	case (pattern.Name == "") == (pattern.NamePrefix == ""):
		c.fault("registers_as", "must have either a name or a name_prefix that is not empty", giveOne)
	case len(pattern.Text()) > MaxDisplayName || !pattern.CanMatch():
		c.fault(
			"registers_as",
			"could match no registration",
			"Use up to 200 bytes that can be printed, with single spaces and none at the start.",
		)
	}
	if cl.HasOutsideID() {
		c.fault("id", "names a single client, and registers_as many", "Choose another ID, such as app:NAME.")
	}
	if !cl.May(GrantAuthorizationCode) {
		c.fault("grants", "lacks authorization_code, which an app needs", "Add it.")
	}
	for i, grant := range cl.Grants {
		if grant != GrantAuthorizationCode && grant != GrantRefreshToken {
			c.fault(item("grants", i), "is not for an app, which has only the code and refresh grants", "Remove it.")
		}
	}
	refuse := func(field string, given bool) {
		if given {
			c.fault(field, "is not for an app, since anyone can register under its name", "Remove it.")
		}
	}
	refuse("secret", cl.Secret != nil)
	refuse("jwks", cl.JWKS != nil)
	refuse("jwks_uri", cl.JWKSURI != "")
	refuse("skip_consent", cl.SkipConsent)
	refuse("pinned", cl.Pinned)
	refuse("idp_client_ids", len(cl.IDPClientIDs) > 0)
	refuse("may_delegate_to", len(cl.MayDelegateTo) > 0)
}
