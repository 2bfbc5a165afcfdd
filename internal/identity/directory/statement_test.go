package directory_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestWhichAddressesCount(t *testing.T) {
	w := testbed.New(t)
	for _, test := range []struct {
		name, email string
		verified    any
		want        string
	}{
		{"with no email_verified", "a@example.com", nil, "a@example.com"},
		{"in any case", "B@Example.COM", nil, "b@example.com"},
		{"verified", "c@example.com", true, "c@example.com"},
		{"verified, as text", "d@example.com", "true", "d@example.com"},
		{"not verified", "e@example.com", false, ""},
		{"not verified, as text", "f@example.com", "false", ""},
		{"not verified, as a number", "g@example.com", 0, ""},
		{"a subdomain", "h@mail.example.com", nil, ""},
		{"a longer domain", "i@myexample.com", nil, ""},
		{"two domains", "j@example.com@other.example", nil, ""},
		{"a Kelvin sign is not a k", "\u212a@example.com", nil, "\u212a@example.com"},
	} {
		t.Run(test.name, func(t *testing.T) {
			person := ana.With(claims{"sub": test.name, "email": test.email, "email_verified": test.verified})
			if got := identify(w.For(t), w.IDJAG(person)).email; got != test.want {
				t.Errorf("the address is %q, want %q", got, test.want)
			}
		})
	}
}

func TestOneGroupMayComeAsAString(t *testing.T) {
	w := testbed.New(t)
	w.Redeem(w.IDJAG(ana, claims{"groups": "support"})).Granted()
	w.Redeem(w.IDJAG(ana, claims{"groups": "support sales"})).Refused(wire.AccessDenied, wire.NotPermitted)
}

func TestStatementsThatCannotBeRead(t *testing.T) {
	w := testbed.New(t)
	for _, test := range []struct {
		name   string
		change claims
		says   string
	}{
		{"a long sub", claims{"sub": strings.Repeat("a", 256)}, "up to 255 bytes"},
		{"a line break in sub", claims{"sub": "a\nb"}, "not printable"},
		{"half a surrogate pair in sub", claims{"sub": json.RawMessage(`"\ud800"`)}, "not printable"},
		{"NUL in sub", claims{"sub": "a\x00"}, "NUL"},
		{"NUL in tenant", claims{"tenant": "a\x00"}, "NUL"},
		{"NUL in email", claims{"email": "a\x00@example.com"}, "NUL"},
		{"NUL in a group", claims{"groups": []string{"a\x00"}}, "NUL"},
		{"a numeric tenant", claims{"tenant": 7}, "tenant, that is not a string"},
		{"email as a list", claims{"email": []string{"ana@example.com"}}, "email, that is not a string"},
		{"groups as objects", claims{"groups": []claims{{"name": "support"}}}, "array of strings"},
		{"too many groups", claims{"groups": slices.Repeat([]string{"g"}, 2001)}, "more than 2,000 groups"},
		{"_claim_names as text", claims{"_claim_names": "groups"}, "_claim_names"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := w.For(t)
			w.Redeem(w.IDJAG(ana, test.change)).Refused(wire.InvalidGrant, "", "The ID-JAG", test.says)
			w.RequestIDJAG(w.IDToken(ana, test.change)).Refused(wire.InvalidGrant, "", "The ID token", test.says)
		})
	}
}

func TestOddTextIsStoredAlikeOnBothDatabases(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		odd := claims{
			"sub":    `'"\?$1 é 💥`,
			"tenant": "%_",
			"email":  "o'ñ@example.com",
			"groups": []any{"support", "a\nb", json.RawMessage(`"\ud800"`)},
		}
		first := identify(w, w.IDJAG(odd))
		assert.Equal(t, "the person", identify(w.Replica(), w.IDJAG(odd, unstated)), who{first.sub, "o'ñ@example.com"})
	})
}
