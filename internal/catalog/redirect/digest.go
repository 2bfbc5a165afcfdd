package redirect

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

// Portable lists each redirect once, in order, and those on loopback without a port (RFC 8252 §7.3).
func Portable(uris []string) []string {
	portable := slices.Clone(uris)
	for i, raw := range uris {
		if uri, err := Parse(raw); err == nil && uri.Kind == Loopback {
			portable[i] = uri.withoutPort()
		}
	}
	slices.Sort(portable)
	return slices.Compact(portable)
}

// Digest is the same for two lists only if they take codes to the same places. No usable URI has a space.
func Digest(uris []string) string {
	sum := sha256.Sum256([]byte(strings.Join(Portable(uris), " ")))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
