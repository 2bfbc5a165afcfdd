package wire

// How an issuer knows `authz connect`. The redirect is on any port (RFC 8252 §7.3).
const (
	ConnectClientID     = "authz-connect"
	ConnectCallbackPath = "/callback"
	ConnectRedirect     = "http://127.0.0.1" + ConnectCallbackPath
)
