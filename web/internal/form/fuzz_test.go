package form

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/web/internal/ui"
)

// A workload's match comes back from its form as it went in.
func FuzzMatchLine(f *testing.F) {
	f.Add("/sub", "repo:a/b")
	f.Add("/a=b", ` "c" `)
	f.Add("/a\n", "b = \u00a0")
	f.Fuzz(func(t *testing.T, pointer, value string) {
		if pointer == "" || value == "" {
			return
		}
		want := map[string]string{pointer: value}
		if got := (&Field{Value: WriteMatch(want)}).match(); !maps.Equal(got, want) {
			t.Errorf("%q is read back as %q", want, got)
		}
	})
}

// A line is an entry, a group or in doubt, and everyone is named only in so many words.
func FuzzWhoLine(f *testing.F) {
	for _, seed := range []string{"support", "Group: a,b", "corp/a", "USER: *", "group :*", "a@b.example", "group:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		entry, group, doubt := ReadWhoLine(line, []string{"corp"})
		given := slices.DeleteFunc([]string{entry, group, doubt}, func(s string) bool { return s == "" })
		if len(given) != 1 && line != "" || group == "*" {
			t.Errorf("%q is read as %q", line, given)
		}
		if again, _, _ := ReadWhoLine(entry, []string{"corp"}); again != entry {
			t.Errorf("%q is read again as %q", entry, again)
		}
	})
}

// What a control accepts is shown again in words that mean the same, so saving an untouched form changes nothing.
func FuzzControl(f *testing.F) {
	for _, seed := range []string{
		"a, b c", "a\r\nb\n\na", "Group: a,b\nuser:*\ncorp/a", "a=b = c=d\nk=v", "a = b = c",
		"tickets: a = b\nwiki c=d", `"a = b" = c`,
		"prefix docs://a?b=c = d", `"prefix a" = b`, "prefix prefix a = b", "group:a/b\ngroup: a/b", "a\r\r\nb",
		`{"keys": [1.0, "<"]}`, "true", ",",
	} {
		f.Add(seed)
	}
	controls := []control{
		paragraphControl,
		wordsControl,
		linesControl,
		whoControl,
		pairsControl,
		accessControl,
		namesControl,
		resourcesControl,
		jsonControl,
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !ui.IsText(url.Values{"": {text}}) || strings.TrimSpace(text) == "" {
			return
		}
		for _, c := range controls {
			typed := Field{Value: strings.TrimSpace(text)}
			value := c.read(&typed, catalog.Empty())
			// The catalog refuses an empty list, and a URI that has a space.
			if typed.Faults != nil || string(value) == "null" || bytes.Contains(value, []byte(`"uri":"prefix `)) {
				continue
			}
			shown := Field{Value: strings.TrimSpace(c.write(value))}
			if again := c.read(&shown, catalog.Empty()); !bytes.Equal(again, value) || shown.Faults != nil {
				t.Errorf("%s: %q is saved as %s, and then as %s %q", c, text, value, again, shown.Faults)
			}
		}
	})
}

// Typed text reaches its own key as it is, and no other.
func FuzzFormDocument(f *testing.F) {
	for _, seed := range []string{
		`", "approved": "true`, "a\nauthor: b", "${HOME}", "*a &b !c #d", "\u0085\u2028\ufeff\x7f\x1b", `\u0041`, "😀",
		"null",
	} {
		f.Add(seed)
	}
	key := catalog.Key{Kind: catalog.Servers, Name: "tickets"}
	f.Fuzz(func(t *testing.T, text string) {
		if !ui.IsText(url.Values{"": {text}}) || strings.TrimSpace(text) == "" {
			return
		}
		members := ui.Members{"data": ui.Encode(text), "authorization_server.issuer": ui.Encode(text)}
		read := manifest.ReadObject(key, members.Document())
		want := &catalog.Server{
			Name:                key.Name,
			Data:                text,
			AuthorizationServer: &catalog.AuthorizationServer{Issuer: text},
		}
		if err := manifest.Refusal(nil, read); err != nil || !bytes.Equal(ui.Encode(read.Objects[0]), ui.Encode(want)) {
			t.Errorf("%q is read as %s: %v", text, ui.Encode(read.Objects), err)
		}
	})
}
