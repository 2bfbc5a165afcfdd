package wire_test

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/authz/authz/internal/wire"
)

func FuzzCanonicalResource(f *testing.F) {
	for _, seed := range []string{
		"HTTPS://A.example:443/", "http://[::1]:80/a/../b?c",
		"https://a.example:/%2F?", "https://u@a.example", "https://a.example/#",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		canonical, err := wire.CanonicalResource(raw)
		if err != nil {
			return
		}
		if again, err := wire.CanonicalResource(canonical); again != canonical {
			t.Fatalf("%q becomes %q, and then %q, %v", raw, canonical, again, err)
		}
		before, _ := url.Parse(raw)
		after, _ := url.Parse(canonical)
		if !strings.EqualFold(before.Hostname(), after.Hostname()) || before.RawQuery != after.RawQuery ||
			before.Path != after.Path && before.Path != "/" {
			t.Errorf("%q is another resource than %q", canonical, raw)
		}
	})
}

// A path that cannot climb has no dot segment, however often it is decoded.
func FuzzMayClimb(f *testing.F) {
	for _, seed := range []string{"a/b.c/..d", "a/%252e%252e/b", `a\..`, "%25252541", "%zz/%2e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, below string) {
		for text := "/" + below; !wire.MayClimb("/" + below); {
			if segments := strings.Split(text, "/"); slices.Contains(segments, "..") || slices.Contains(segments, ".") {
				t.Fatalf("%q climbs as %q", below, text)
			}
			decoded, err := url.PathUnescape(text)
			if err != nil || decoded == text {
				return
			}
			text = decoded
		}
	})
}

// What passes is JSON to the standard library too, and cannot be given twice under keys that look alike.
func FuzzCheckJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,{"b":null}],"c":"\u00e9"}`,
		`{"a":1,"A":2}`,
		`1 2`,
		`"\ud800"`,
		strings.Repeat("[", 64) + strings.Repeat("]", 64),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if wire.CheckJSON([]byte(text)) != nil {
			return
		}
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			t.Errorf("accepted %q", text)
		}
		if wire.CheckJSON([]byte(`{"k":`+text+`,"K":0}`)) == nil {
			t.Errorf("%q hides a key that follows it", text)
		}
	})
}

func FuzzToolFingerprint(f *testing.F) {
	f.Add(`{"name":"a","inputSchema":{"b":1.0,"a":[1e2]},"icons":[]}`)
	f.Add(`{"name":"a","Name":"b"}`)
	f.Add(`{"name":"a","inputSchema":{"required":["b","a"],"items":[{"enum":[2,{},"1"]}],"type":{}}}`)
	f.Fuzz(func(t *testing.T, tool string) {
		fingerprint, err := wire.ToolFingerprint([]byte(tool))
		if err != nil {
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal([]byte(tool), &members); err != nil {
			t.Fatal(err)
		}
		respelt, _ := json.MarshalIndent(members, "", " ")
		if again, err := wire.ToolFingerprint(respelt); again != fingerprint {
			t.Errorf("%s has another fingerprint: %v", respelt, err)
		}
		members["description"] = json.RawMessage(`["changed",` + cmp.Or(string(members["description"]), "0") + "]")
		changed, _ := json.Marshal(members)
		if again, _ := wire.ToolFingerprint(changed); again == fingerprint {
			t.Errorf("%s has the same fingerprint", changed)
		}
	})
}
