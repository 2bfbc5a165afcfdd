package registry_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
)

const (
	get     = http.MethodGet
	servers = "/registry/v0.1/servers"
	tickets = servers + "/1.0.0.127%2Ftickets/versions"
	on      = "public_registry: true"
)

type listing struct {
	Servers []struct {
		Server struct{ Name string }
	}
	Metadata struct {
		NextCursor string
		Count      int
	}
}

// list gives the names on a page, without their namespace.
func list(t *testing.T, w *testbed.World, query string) (names, cursor string) {
	t.Helper()
	page := testbed.Decode[listing](w.Send(get, servers+"?"+query, "").OK())
	assert.Equal(t, "count", page.Metadata.Count, len(page.Servers))
	for _, entry := range page.Servers {
		names += " " + path.Base(entry.Server.Name)
	}
	return strings.TrimSpace(names), page.Metadata.NextCursor
}

func lists(t *testing.T, w *testbed.World, query, want string) {
	t.Helper()
	names, _ := list(t, w, query)
	assert.Equal(t, "the list for "+query, names, want)
}

func published(t *testing.T, manifests ...string) *testbed.World {
	t.Helper()
	w := testbed.New(t, manifests...)
	w.Put("/settings", on)
	return w
}

func TestTheRegistryIsOffUntilAnOwnerTurnsItOn(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme"))
	answers := func(w *testbed.World, status int) {
		t.Helper()
		for _, address := range []string{servers, tickets, tickets + "/latest"} {
			w.Send(get, address, "").Is(status)
		}
	}
	answers(w, http.StatusNotFound)
	w.AdminAs("approver", http.MethodPut, "/settings", on).Is(http.StatusForbidden)
	answers(w, http.StatusNotFound)
	w.Put("/settings", on)
	answers(w, http.StatusOK)
	w.Tenant("acme").Send(get, servers, "").Is(http.StatusNotFound)
	w.Put("/settings", "public_registry: false")
	answers(w, http.StatusNotFound)
}

func TestTurningItOnWaitsForASecondPersonButTurningItOffDoesNot(t *testing.T) {
	w := testbed.New(t).WithTwoPeople()
	proposed := w.Admin(http.MethodPut, "/settings", on)
	w.Send(get, servers, "").Is(http.StatusNotFound)
	w.Second(proposed)
	w.Send(get, servers, "").OK()
	w.Admin(http.MethodPut, "/settings", "public_registry: false").Is(http.StatusOK)
	w.Send(get, servers, "").Is(http.StatusNotFound)
}

func TestAnEntryHoldsOnlyANameAURLAndATime(t *testing.T) {
	w := published(t)
	w.Clock.Advance(time.Hour)
	w.Put("/servers/notes", `{backend: {url: "https://backend.example/mcp"}, approved: true, data: salaries}`)
	changed := assert.Must(json.Marshal(w.Clock.Now().UTC().Truncate(time.Millisecond)))
	want := `{"server":{"$schema":"https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",` +
		`"name":"1.0.0.127/notes","title":"notes",` +
		`"description":"An MCP server that your company has approved. It needs a sign-in.","version":"1.0.0",` +
		`"remotes":[{"type":"streamable-http","url":"` + w.Issuer + `/mcp/notes"}]},` +
		`"_meta":{"io.modelcontextprotocol.registry/official":` +
		fmt.Sprintf(`{"status":"active","publishedAt":%s,"updatedAt":%[1]s,"isLatest":true}}}`, changed)
	const notes = servers + "/1.0.0.127%2Fnotes/versions"
	inList := `{"servers":[` + want + `],"metadata":{"count":1}}`
	for address, want := range map[string]string{
		notes + "/latest": want, notes + "/1.0.0": want, notes: inList, servers + "?search=notes": inList,
	} {
		assert.Equal(t, address, strings.TrimSpace(w.Send(get, address, "").OK().Body), want)
	}
	w.Send(get, notes+"/2.0.0", "").Is(http.StatusNotFound, `"error"`)
}

func TestTheOneAddressComesFirstUnderANameThatNoServerCanHave(t *testing.T) {
	w := published(t)
	w.Put("/servers/authz", `{url: "https://authz.example/mcp", approved: true}`)
	w.Send(get, servers+"?limit=1", "").Is(http.StatusOK, `"name":"1.0.0.127.all/authz"`, `"`+w.Issuer+`/mcp"`)
	w.Send(get, servers+"/1.0.0.127.all%2Fauthz/versions/latest", "").Is(http.StatusOK, `"`+w.Issuer+`/mcp"`)
	w.Send(get, servers+"/1.0.0.127%2Fauthz/versions/latest", "").Is(http.StatusOK, "https://authz.example/mcp")
	lists(t, w, "search=.all&updated_since="+w.Clock.Now().UTC().Add(-time.Minute).Format(time.RFC3339), "authz")
}

func TestAURLIsNoTemplate(t *testing.T) {
	w := published(t)
	w.Put("/servers/odd", `{url: "HTTPS://odd.example/mcp?a={b}$${HOME}$USER", approved: true}`)
	w.Send(get, servers+"?search=odd", "").Is(http.StatusOK, `"https://odd.example/mcp?a=%7Bb}`, `$%7BHOME}%24USER"`)
}

func TestEachTenantHasItsOwnNames(t *testing.T) {
	acme := published(t, testbed.Company("acme")).Tenant("acme")
	acme.Put("/settings", on)
	acme.Send(get, servers+"/"+url.PathEscape("1.0.0.127.t.acme/tickets")+"/versions/latest", "").OK()
	acme.Send(get, tickets+"/latest", "").Is(http.StatusNotFound)
}

func TestAServerThatIsWithheldLooksLikeOneThatDoesNotExist(t *testing.T) {
	w := published(t)
	until := w.Clock.Now().Add(time.Hour).Format(time.RFC3339)
	w.Put("/servers/trial", `{url: "https://trial.example/mcp", approved: true, approved_until: "`+until+`"}`)
	lists(t, w, "", "authz chat tickets trial wiki")
	w.Admin(http.MethodPost, "/suspensions", `{target: "server:tickets", reason: drill}`).OK()
	w.Clock.Advance(time.Hour)
	lists(t, w, "", "authz chat wiki")
	unknown := w.Send(get, servers+"/1.0.0.127%2Fnone/versions", "").Is(http.StatusNotFound).Body
	for _, name := range []string{"tickets", "trial", "payroll"} {
		for _, below := range []string{"/versions", "/versions/latest"} {
			answer := w.Send(get, servers+"/1.0.0.127%2F"+name+below, "").Is(http.StatusNotFound)
			assert.Equal(t, name+below, answer.Body, unknown)
		}
	}
}

func TestAServerThatMayBeOpenIsNeitherListedNorContacted(t *testing.T) {
	w := published(t)
	var requests atomic.Int32
	open := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer open.Close()
	w.Put("/servers/open", `{url: "`+open.URL+`", approved: true}`)
	lists(t, w, "search=open", "")
	assert.Equal(t, "requests to the server", requests.Load(), 0)
}

func TestAListIsFilteredAndPaged(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.Put("/settings", on)
		w.Clock.Advance(time.Hour)
		since := "updated_since=" + w.Clock.Now().UTC().Add(-time.Minute).Format(time.RFC3339)
		lists(t, w, since, "")
		w.Put("/servers/wiki", `{url: "https://wiki.example.com", scopes: [wiki.read, wiki.write]}`)
		lists(t, w, since, "wiki")
		lists(t, w, "search=TICK&version=latest", "tickets")
		lists(t, w, "search=tick&version=1.0.0", "tickets")
		w.Send(get, servers+"?version=9", "").Is(http.StatusOK, `"servers":[]`)

		names, cursor := list(t, w, "limit=1&search=c")
		assert.Equal(t, "the first page", names, "chat")
		names, cursor = list(t, w, "limit=1&cursor="+cursor)
		assert.Equal(t, "the last page, whose search is in its cursor", names+cursor, "tickets")
	})
}

func TestAPageHasALimit(t *testing.T) {
	w := published(t)
	manifest := []byte("version: 1\nservers:\n")
	for i := range 120 {
		manifest = fmt.Appendf(manifest, "- {name: s%03d, url: \"https://s%[1]d.example\", approved: true}\n", i)
	}
	w.Admin(http.MethodPost, "/apply", string(manifest)).OK()
	for query, want := range map[string]int{"": 30, "limit=5000": 100} {
		names, cursor := list(t, w, query)
		assert.Equal(t, "entries for "+query, len(strings.Fields(names)), want)
		assert.NotEqual(t, "the cursor", cursor, "")
	}
}

func TestWhatTheRegistryRefuses(t *testing.T) {
	w := published(t)
	for _, query := range []string{"limit=0", "limit=-1", "limit=x", "updated_since=today", "cursor=!", "cursor=YQ"} {
		w.Send(get, servers+"?"+query, "").Is(http.StatusBadRequest, `"error"`)
	}
	w.Send(http.MethodDelete, tickets+"/1.0.0", "").Is(http.StatusMethodNotAllowed)
	w.Send(http.MethodPost, servers, "{}").Is(http.StatusMethodNotAllowed)
}

func TestAnyPageMayReadItWithoutCredentials(t *testing.T) {
	w := published(t)
	for _, answer := range []testbed.Answer{
		w.Send(http.MethodOptions, tickets+"/latest", "").Is(http.StatusNoContent),
		w.Send(get, servers, "", "Authorization", "Bearer another-service's").OK(),
		w.Send(get, tickets+"/9", "").Is(http.StatusNotFound),
	} {
		for name, want := range map[string]string{
			"Origin": "*", "Methods": "GET, OPTIONS", "Headers": "Authorization, Content-Type", "Credentials": "",
		} {
			assert.Equal(t, name, answer.Header.Get("Access-Control-Allow-"+name), want)
		}
	}
}

func TestRequestsAreLimitedByAddressAndByTenant(t *testing.T) {
	w := testbed.New(t).BehindProxy()
	admitted := func(address string) (count int) {
		for count <= 300 {
			answer := w.Send(get, servers, "", "X-Forwarded-For", address)
			if answer.Status == http.StatusTooManyRequests {
				assert.NotEqual(t, "Retry-After", answer.Header.Get("Retry-After"), "")
				break
			}
			count++
		}
		return count
	}
	for i, want := range []int{300, 300, 300, 100} {
		assert.Equal(t, fmt.Sprint("requests from address ", i), admitted(fmt.Sprint("192.0.2.", i)), want)
	}
	w.Clock.Advance(time.Second)
	assert.Equal(t, "requests a second later", admitted("192.0.2.0"), 20)
}
