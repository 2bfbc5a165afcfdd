// Package wire holds the names and documents that cross the network between
// the authorization server and the servers that it protects. It imports nothing
// else of ours, so that guard can share it.
package wire

// Grant types of RFC 6749, RFC 7523, RFC 8628, RFC 8693 and the ID-JAG draft.
const (
	GrantAuthorizationCode = "authorization_code"
	GrantRefreshToken      = "refresh_token"
	GrantClientCredentials = "client_credentials"
	GrantDeviceCode        = "urn:ietf:params:oauth:grant-type:device_code"
	GrantJWTBearer         = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	GrantJWTDPoP           = "urn:ietf:params:oauth:grant-type:jwt-dpop"
	GrantTokenExchange     = "urn:ietf:params:oauth:grant-type:token-exchange"
)

// Token type identifiers of RFC 8693 §3 and the ID-JAG draft.
const (
	TokenTypeAccessToken  = "urn:ietf:params:oauth:token-type:access_token"
	TokenTypeRefreshToken = "urn:ietf:params:oauth:token-type:refresh_token"
	TokenTypeIDToken      = "urn:ietf:params:oauth:token-type:id_token"
	TokenTypeIDJAG        = "urn:ietf:params:oauth:token-type:id-jag"
	TokenTypeJWT          = "urn:ietf:params:oauth:token-type:jwt"
	// TokenTypeDelegation is our own. Such a token is a handle, and no credential.
	TokenTypeDelegation = "urn:authz:token-type:delegation"
)

// Values of the JOSE "typ" header, which keep one kind of JWT from passing as
// another (RFC 8725 §3.11).
const (
	TypAccessToken = "at+jwt"
	TypIDToken     = "JWT"
	// TypJWT is also that of a JWT for another company's token exchange, which has other keys.
	TypJWT   = "JWT"
	TypIDJAG = "oauth-id-jag+jwt"
	// TypCaller is that of the JWT in CallerHeader.
	TypCaller = "authz-caller+jwt"
)

// Ways in which a client authenticates (RFC 7591 §2).
const (
	AuthNone          = "none"
	AuthSecretBasic   = "client_secret_basic"
	AuthSecretPost    = "client_secret_post"
	AuthPrivateKeyJWT = "private_key_jwt"
)

// Scopes that OpenID Connect defines.
const (
	ScopeOpenID        = "openid"
	ScopeEmail         = "email"
	ScopeProfile       = "profile"
	ScopeOfflineAccess = "offline_access"
)

// Values of client_assertion_type: that of RFC 7523 §2.2, and that of draft-ietf-oauth-spiffe-client-auth.
const (
	ClientAssertionJWT    = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
	ClientAssertionSPIFFE = "urn:ietf:params:oauth:client-assertion-type:jwt-spiffe"
)

// ReceiptHeader is the response header that names the receipt of a decision.
const ReceiptHeader = "Authz-Receipt"

// CallerHeader tells a gateway's backend who calls.
const CallerHeader = "Authz-Caller"

// DeviceAuthorization is the answer of the device authorization endpoint (RFC 8628 §3.2).
type DeviceAuthorization struct {
	DeviceCode              string `json:"device_code"`
	UserCode                string `json:"user_code"`
	VerificationURI         string `json:"verification_uri"`
	VerificationURIComplete string `json:"verification_uri_complete"`
	// ExpiresIn and Interval are in seconds.
	ExpiresIn int64 `json:"expires_in"`
	Interval  int64 `json:"interval"`
}

// TokenResponse is a token endpoint's answer (RFC 6749 §5.1, RFC 8693 §2.2.1).
type TokenResponse struct {
	AccessToken     string `json:"access_token"`
	TokenType       string `json:"token_type"`
	IssuedTokenType string `json:"issued_token_type,omitempty"`
	ExpiresIn       int64  `json:"expires_in"`
	Scope           string `json:"scope"`
	Resource        string `json:"resource"`
	RefreshToken    string `json:"refresh_token,omitempty"`
	IDToken         string `json:"id_token,omitempty"`
	// Header, with the token type N_A, names the header whose whole value an upstream's API key is.
	Header string `json:"header,omitempty"`
	// Upstream names the one that gave the credential, where several share its URL.
	Upstream string `json:"upstream,omitempty"`
}
