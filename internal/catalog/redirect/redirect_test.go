package redirect_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/authz/authz/internal/catalog/redirect"
)

func parse(t *testing.T, raw string) redirect.URI {
	t.Helper()
	uri, err := redirect.Parse(raw)
	if err != nil {
		t.Fatalf("%s %v", raw, err)
	}
	return uri
}

func TestAURIHasAKindAndAHostToShow(t *testing.T) {
	for raw, want := range map[string]struct {
		kind redirect.Kind
		host string
	}{
		"https://App.Example:8443/cb?a=b":  {redirect.Web, "app.example"},
		"https://localhost.example/cb":     {redirect.Web, "localhost.example"},
		"https://app.example/@localhost":   {redirect.Web, "app.example"},
		"http://localhost":                 {redirect.Loopback, "localhost"},
		"https://LOCALHOST:1/cb":           {redirect.Loopback, "localhost"},
		"http://127.0.0.2:8080/cb":         {redirect.Loopback, "127.0.0.2"},
		"http://[::1]:8080/cb":             {redirect.Loopback, "::1"},
		"cursor://editor.example/callback": {redirect.App, "cursor://editor.example"},
		"editor://localhost/cb":            {redirect.App, "editor://localhost"},
		"com.example.app:/cb":              {redirect.App, "com.example.app://"},
	} {
		if uri := parse(t, raw); uri.Kind != want.kind || uri.Host() != want.host || uri.String() != raw {
			t.Errorf("%s: got kind %d, host %s and %s", raw, uri.Kind, uri.Host(), uri)
		}
	}
}

func TestAURIThatIsNotSafeIsRefused(t *testing.T) {
	for says, uris := range map[string][]string{
		"longer than 2048": {"https://app.example/" + strings.Repeat("a", 2048)},
		"a backslash": {
			`https://app.example\.other.example/`,
			" https://app.example/",
			"https://app.example/\r\nA:b",
			"https://аpp.example/",
		},
		"not an absolute": {"", "/cb", "//app.example/cb", "https://app.example:port/", "https://app.example/%zz"},
		"a fragment":      {"https://app.example/#", "editor://cb#a"},
		"a user name": {
			"http://localhost@app.example/",
			"http://localhost:80@app.example/",
			"https://@app.example/",
		},
		"a wildcard":  {"https://*.app.example/", "https://%D0%B0pp.example/"},
		"itself sets": {"https://app.example/?code=a", "http://localhost/?a&state", "editor://cb?%69ss=a"},
		"must use https": {
			"http://app.example/",
			"http://localhost.example/",
			"http://127.0.0.1.example/",
			"http://0.0.0.0/",
			"https:///cb",
			"https:app.example",
		},
		"an application's": {
			"javascript:alert(1)",
			"JavaScript://a/%0Aalert(1)",
			"data:text/html,a",
			"file:///a",
			"ftp://app.example/",
			"ms-word://a",
			"web+x://a",
			"x-safari-https://a.example/",
			"googlechrome://a.example/",
			"urn:ietf:wg:oauth:2.0:oob",
			"localhost:8080",
		},
	} {
		for _, raw := range uris {
			if uri, err := redirect.Parse(raw); err == nil || !strings.Contains(err.Error(), says) || uri.Kind != 0 {
				t.Errorf("%.60q: got kind %d and %v, want an error with %q", raw, uri.Kind, err, says)
			}
		}
	}
}

func TestOnlyALoopbackPortMayDiffer(t *testing.T) {
	for registered, tries := range map[string]map[string]bool{
		"http://localhost/cb": {
			"http://localhost/cb":      true,
			"http://localhost:1234/cb": true,
			"http://127.0.0.1/cb":      false,
			"https://localhost/cb":     false,
			"http://LOCALHOST/cb":      false,
			"http://localhost/cb/":     false,
			"http://localhost/c":       false,
			"http://localhost/cb?":     false,
			"http://localhost/%63b":    false,
		},
		"http://[::1]:1/cb": {"http://[::1]:2/cb": true, "http://[::1]/cb": true, "http://[0::1]:1/cb": false},
		"http://localhost/?u=//localhost:1": {
			"http://localhost:1/?u=//localhost:1": true,
			"http://localhost:1/?u=//localhost":   false,
		},
		"https://app.example/cb": {
			"https://app.example/cb": true, "https://app.example:443/cb": false, "https://APP.example/cb": false,
			"https://app.example/cb/../cb": false, "https://a.app.example/cb": false,
		},
		"editor://localhost:1/cb": {"editor://localhost:1/cb": true, "editor://localhost:2/cb": false},
		"":                        {"http://localhost": false},
	} {
		for raw, want := range tries {
			if got := parse(t, raw).Matches(registered); got != want {
				t.Errorf("%s against %s: got %v", raw, registered, got)
			}
		}
	}
}

func TestAResponseKeepsTheURIsOwnQuery(t *testing.T) {
	for raw, want := range map[string]string{
		"editor://cb":                    "editor://cb?state=a%26b%23",
		"https://app.example/?z=%7e&a=+": "https://app.example/?z=%7e&a=+&state=a%26b%23",
	} {
		if got := parse(t, raw).With(url.Values{"state": {"a&b#"}}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAResponseSpellsASpaceAsPercent20(t *testing.T) {
	const want = "https://app.example/?a=+&error_description=Not%20now.&state=1%20%2B%201"
	response := url.Values{"error_description": {"Not now."}, "state": {"1 + 1"}}
	if got := parse(t, "https://app.example/?a=+").With(response); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
