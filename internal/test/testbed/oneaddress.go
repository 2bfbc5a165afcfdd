package testbed

// OneAddress is <issuer>/mcp, at this replica.
func (w *World) OneAddress() *Governed { return &Governed{w: w, URL: w.Base + "/mcp"} }

// RedeemForAll asks for a person's token for the one address.
func (w *World) RedeemForAll(claims ...Claims) Answer {
	w.tb.Helper()
	return w.Redeem(w.IDJAG(append([]Claims{{"resource": w.Issuer + "/mcp", "scope": "mcp"}}, claims...)...))
}
