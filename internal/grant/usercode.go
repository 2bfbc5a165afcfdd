package grant

import (
	"crypto/rand"
	"strings"
	"unicode"

	"github.com/authz/authz/internal/tenant"
)

const (
	// With no vowels and no digits it spells no word, and no two characters look alike (RFC 8628 §6.1).
	userCodeAlphabet = "BCDFGHJKLMNPQRSTVWXZ"
	// userCodeLength gives 43 bits.
	userCodeLength = 10
	maxTypedCode   = 64
)

// UserCode is what a device shows, and a person types. It holds only the letters.
type UserCode string

func newUserCode() UserCode {
	// A byte from here on would favour the first letters.
	const unbiased = 256 - 256%len(userCodeAlphabet)
	letters := make([]byte, 0, userCodeLength)
	for len(letters) < userCodeLength {
		var random [1]byte
		_, _ = rand.Read(random[:]) // It never fails.
		if n := int(random[0]); n < unbiased {
			letters = append(letters, userCodeAlphabet[n%len(userCodeAlphabet)])
		}
	}
	return UserCode(letters)
}

// ParseUserCode forgives case, spaces and dashes (RFC 8628 §6.1). It returns false for what cannot be a code.
func ParseUserCode(typed string) (UserCode, bool) {
	if len(typed) > maxTypedCode {
		return "", false
	}
	var letters strings.Builder
	for _, r := range typed {
		switch upper := unicode.ToUpper(r); {
		case unicode.IsSpace(r) || unicode.Is(unicode.Dash, r):
		case r <= unicode.MaxASCII && strings.ContainsRune(userCodeAlphabet, upper):
			letters.WriteRune(upper)
		default:
			return "", false
		}
	}
	if letters.Len() != userCodeLength {
		return "", false
	}
	return UserCode(letters.String()), true
}

// String is the code as it is shown, in two halves.
func (c UserCode) String() string { return string(c[:len(c)/2] + "-" + c[len(c)/2:]) }

// digest is keyed, since a plain hash of so short a code could be searched.
func (c UserCode) digest(t *tenant.Tenant) string {
	return t.Key().Derive("user code", t.URL, string(c))
}
