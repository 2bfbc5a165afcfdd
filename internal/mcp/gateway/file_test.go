package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/test/assert"
)

func readText(t *testing.T, text string) ([]Route, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"routes.yaml": text, "secret": "from-file\n", "empty": "\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	getenv := func(name string) string { return map[string]string{"SET": "from-variable"}[name] }
	return File{Path: filepath.Join(dir, "routes.yaml"), Issuer: "usual", Getenv: getenv}.Read()
}

func TestARouteHasItsSecretAndAnIssuer(t *testing.T) {
	routes, err := readText(
		t,
		"routes: [{client_id: a, client_secret_env: SET}, {client_id: b, client_secret_file: secret, issuer: own}]",
	)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range routes {
		got = append(got, r.ClientSecret, r.Issuer)
	}
	if want := "from-variable usual from-file own"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestABadFileIsExplainedWithoutItsValues(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "at least one server",
		"routes:\n  - client_secret: hunter2":  "line 2: routes[0].client_secret is not a known key",
		"routes:\n  - {}\nlisten: hunter2":     "line 3: listen is not a known key",
		"routes:\n  - require_dpop: hunter2":   "line 2: routes[0].require_dpop is neither true nor false",
		"routes:\n  - require_dpop:":           "line 2: routes[0].require_dpop has no value",
		"routes:\n  - scopes: [a, ~]":          "line 2: routes[0].scopes[1] has no value",
		"routes:\n  -\u00a0issuer: a":          "no-break space",
		"routes:\n  - {issuer: a, issuer: b}":  "line 2: routes[0].issuer is given twice",
		"routes: [{}]\n---\nroutes: [{}]":      "a second YAML document",
		"routes: [{}, {client_id: a}]":         "route 2: client_id goes with",
		"routes: [{client_secret_env: SET}]":   "client_id goes with",
		"routes:\n  - {}\n  - backend: \"open": "line 3",

		"routes: [{client_id: a, client_secret_env: hunter2}]":                         "is not set",
		"routes: [{client_id: a, client_secret_file: empty}]":                          "is empty",
		"routes: [{client_id: a, client_secret_env: SET, client_secret_file: secret}]": "either",
	} {
		_, err := readText(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestACheckListsEveryFaultAndNeedsNoSecret(t *testing.T) {
	file := File{Path: filepath.Join(t.TempDir(), "routes.yaml"), Getenv: func(string) string { return "" }}
	const sound = `routes:
  - &a {resource: "https://m.example/a", backend: "https://b.example", client_id: a, client_secret_env: UNSET}
  - {resource: "https://m.example/b", backend: "https://b.example", client_id: a, client_secret_file: absent}
`
	assert.Equal(t, "it has routes", IsRoutesFile(manifest.Source{Data: []byte(sound)}), true)
	assert.Equal(t, "a manifest has routes", IsRoutesFile(manifest.Source{Data: []byte("version: 1\n" + sound)}), false)
	checked, err := file.Check([]byte(sound), nil)
	assert.NoError(t, err)
	assert.DeepEqual(t, "what was checked", checked, Checked{Routes: 2, UncheckedSecrets: 2})

	_, err = file.Check([]byte(sound+`  - {<<: *a, third_party: true}
  - {<<: *a, resource: "https://m.example/c", backend: "http://b.example"}
  - {<<: *a, resource: "https://m.example/d", token_file: jwt}
`), nil)
	assert.ErrorContains(t, err, "line 4: routes[2]", "line 5: routes[3]", "allow_http_backend", "line 6: routes[4]")

	document := manifest.Read("", []byte(`{version: 1, servers: [{name: a, url: "https://m.example/a"}]}`), nil)
	checked, err = file.Check([]byte(sound), assert.Must(manifest.Check(catalog.Empty(), catalog.Site{}, document)))
	assert.NoError(t, err)
	var fields []string
	for _, warning := range checked.Warnings {
		fields = append(fields, fmt.Sprint(warning.Line, " ", warning.Field))
	}
	assert.DeepEqual(t, "the warnings", fields, []string{"2 routes[0].client_id", "3 routes[1].resource"})
}

func TestACheckWarnsOfARouteThatDoesNotMeanOneUpstream(t *testing.T) {
	document := manifest.Read("", []byte(`version: 1
clients: [{id: a, secret: a-secret-that-is-long-enough-0123456789, grants: [token_exchange]}]
servers: [{name: a, url: "https://m.example/a", client: a}]
upstreams:
  - {name: one, kind: jwt, url: "https://api.example", access: [{server: a, scopes: {x: read}}]}
  - {name: two, kind: jwt, url: "https://api.example", access: [{server: a, scopes: {x: read}}]}
  - {name: three, kind: jwt, url: "https://half.example", access: [{server: a, scopes: {x: read}}]}
  - {name: four, kind: jwt, url: "https://half.example"}
  - {name: five, kind: jwt, url: "https://closed.example"}
  - {name: six, kind: jwt, url: "https://closed.example"}
`), nil)
	current := assert.Must(manifest.Check(catalog.Empty(), catalog.Site{}, document))
	file := File{Path: filepath.Join(t.TempDir(), "routes.yaml"), Getenv: func(string) string { return "" }}
	for upstream, want := range map[string]string{
		"https://api.example#two":   "",
		"https://half.example":      "",
		"https://api.example":       "is the URL of the upstreams one, two, so it needs one's name, as URL#NAME",
		"https://api.example#three": "does not name an upstream with that URL in the manifest",
		"https://closed.example":    "is not the URL of an upstream that server a may reach",
		"https://else.example#one":  "is not the URL of an upstream in the manifest",
	} {
		checked, err := file.Check([]byte(`routes:
  - resource: https://m.example/a
    backend: https://b.example
    client_id: a
    client_secret_env: UNSET
    upstream: `+upstream), current)
		assert.NoError(t, err)
		var problems []string
		for _, warning := range checked.Warnings {
			problems = append(problems, warning.Problem)
		}
		assert.Equal(t, upstream, strings.Join(problems, "; "), want)
	}
}

func TestAFileOfRoutesIsBounded(t *testing.T) {
	doubling := []byte("routes:\n- &a0 {client_id: a}\n")
	for i := range 40 {
		doubling = fmt.Appendf(doubling, "- &a%d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string]string{
		strings.Repeat("#", maxFileBytes+1): "larger than 1 MiB",
		string(doubling):                    "expands to more than",
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// What is accepted has a route, and a second document is never passed over.
func FuzzRoutes(f *testing.F) {
	for _, seed := range []string{
		"routes: [{client_id: a, client_secret_env: SET}]",
		"routes:\n- &a {issuer: i}\n- <<: *a\n",
		"routes: {}",
		"---\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		routes, err := parseRoutes("routes.yaml", []byte(text))
		if err != nil {
			return
		}
		if len(routes) == 0 || routes[0].ClientSecret != "" {
			t.Errorf("accepted %+v", routes)
		}
		if both, err := parseRoutes("routes.yaml", []byte(text+"\n---\nroutes: [{}]")); err == nil &&
			reflect.DeepEqual(both, routes) {
			t.Error("a second document was passed over")
		}
	})
}
