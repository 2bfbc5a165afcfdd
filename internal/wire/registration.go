package wire

// Registration is what a public client said of itself when it registered (RFC 7591 §2). It never changes. Tokens,
// grants and receipts carry it, so that each decision finds the apps that cover the client in its own catalog.
type Registration struct {
	ClientID string `json:"client_id"`
	Name     string `json:"client_name"`
	// Redirects is a digest of its redirect URIs, without the ports of those on loopback.
	Redirects string `json:"redirects"`
}

// IsZero reports whether the client is of another kind.
func (r Registration) IsZero() bool { return r == Registration{} }
