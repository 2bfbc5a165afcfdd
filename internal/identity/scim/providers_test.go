package scim_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	deactivate = `{"op": "replace", "path": "active", "value": false}`
	reactivate = `{"op": "replace", "path": "active", "value": true}`
	both       = "tickets.read tickets.write"
)

type page struct {
	TotalResults, StartIndex, ItemsPerPage int
	Resources                              []struct{ ID string }
}

// finds fails the test unless a filter selects exactly some IDs.
func finds(t *testing.T, w *testbed.World, path, filter string, want ...string) {
	t.Helper()
	var got []string
	found := testbed.Decode[page](w.SCIM(http.MethodGet, path+"?filter="+url.QueryEscape(filter), ""))
	for _, resource := range found.Resources {
		got = append(got, resource.ID)
	}
	if !slices.Equal(got, want) || found.TotalResults != len(want) {
		t.Errorf("%s found %v of %d, want %v", filter, got, found.TotalResults, want)
	}
}

// asks requests all of tickets for a person whose token lists some groups.
func asks(w *testbed.World, name string, groups ...string) testbed.Answer {
	return w.Redeem(w.IDJAG(testbed.Person(name, groups...)))
}

func members(op string, ids ...string) string {
	return fmt.Sprintf(
		`{"op": %q, "path": "members", "value": [{"$ref": null, "value": "%s"}]}`,
		op,
		strings.Join(ids, `"}, {"$ref": null, "value": "`),
	)
}

func TestEntrasCycle(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		const (
			enterprise = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
			objectID   = "5b1c7e0a-93d4-4f6e-8a27-0c1d2e3f4a5b"
		)
		w.WithSCIM(
			"",
		).Put("/rules/by-object-id", `{effect: allow, who: ["group:`+objectID+`"], servers: [tickets], scopes: ["*"]}`)
		w.SCIM(http.MethodGet, "/Users?aadOptscim062020&filter="+url.QueryEscape(`userName eq "`+objectID+`"`), "").
			Is(http.StatusOK, `"Resources":[]`)

		ana := w.Push("/Users", `{"schemas": ["urn:ietf:params:scim:schemas:core:2.0:User", "`+enterprise+`"],
			"externalId": "id-of-ana", "userName": "Ana@Example.com", "active": "True", "roles": [],
			  "title": null, "meta": {"resourceType": "User"},
			"emails": [{"Primary": true, "type": "work", "value": "ana@example.com"}],
			  "`+enterprise+`": {"department": "Support"}}`)
		bo, cy := w.Provision("bo"), w.Provision("cy")
		w.Patch("/Users/"+ana,
			`{"op": "Replace", "path": "emails[type eq \"work\"].value", "value": "ana.b@example.com"}`,
			`{"op": "Add", "path": "emails[type eq \"other\"].value", "value": "ana@home.example"}`,
			`{"op": "Replace", "path": "name.familyName", "value": "Berg"}`,
			`{"op": "Add", "path": "addresses[type eq \"work\"].locality", "value": "Oslo"}`,
			`{"op": "Add", "path": "`+enterprise+`:manager", "value": "`+bo+`"}`,
			`{"op": "replace", "value": {"name.givenName": "Ana", "`+enterprise+`:employeeNumber": "7"}}`,
		).Is(http.StatusOK, `"familyName":"Berg"`, `"givenName":"Ana"`, "ana@home.example")
		finds(t, w, "/Users", `userName eq "ana@example.com"`, ana)
		finds(t, w, "/Users", `emails[type eq "work"].value eq "ana.b@example.com"`, ana)
		finds(t, w, "/Users", `id eq "`+ana+`" and manager eq "`+bo+`"`)

		id := w.Push(
			"/Groups",
			`{"externalId": "`+objectID+`", "displayName": "Help desk", "meta": {"resourceType": "Group"}}`,
		)
		group := "/Groups/" + id
		w.Patch(group, members("Add", ana, bo, cy, w.ProvisionGroup("nested"))).Is(http.StatusNoContent)
		finds(t, w, "/Groups", `id eq "`+id+`" and members[value eq "`+bo+`"]`, id)
		body := w.SCIM(http.MethodGet, group+"?excludedAttributes=members", "").Is(http.StatusOK, "Help desk").Body
		if strings.Contains(body, "members") {
			t.Errorf("the members were not left out: %s", body)
		}
		asks(w, "bo").Gives(both)
		removal := w.Receipt(w.Patch(group, members("Remove", bo)).Is(http.StatusNoContent))
		if !slices.Equal(removal.SCIM.RemovedUsers, []string{"bo@example.com"}) || removal.Provider != "corp" {
			t.Errorf("the receipt has %+v from %q", removal.SCIM, removal.Provider)
		}
		asks(w, "bo").Refused(wire.AccessDenied, wire.NotPermitted)
		w.Patch(group, `{"op": "Remove", "path": "members", "value": []}`).OK()
		asks(w, "ana").Gives(both)
		asks(w, "cy").Gives(both)

		w.Patch("/Users/"+ana, `{"op": "Replace", "path": "active", "value": "False"}`).
			Is(http.StatusOK, `"active":false`)
		asks(w, "ana").Refused(wire.AccessDenied, wire.Suspended)
		finds(t, w, "/Users", `externalId eq "id-of-ana" and active eq false`, ana)
		w.SCIM(http.MethodDelete, group, "").Is(http.StatusNoContent)
		asks(w, "cy").Refused(wire.AccessDenied, wire.NotPermitted)
	})
}

func TestOktasCycle(t *testing.T) {
	const password = "a-password-that-okta-made"
	w := testbed.New(t).WithSCIM("")
	user := func(name string, active bool) string {
		return fmt.Sprintf(
			`{"schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"],
			"userName": "%s@example.com", "externalId": "id-of-%[1]s",
			"emails": [{"primary": true, "value": "%[1]s@example.com", "type": "work"}],
			  "locale": "en-US", "groups": [], "password": %q, "active": %t}`,
			name,
			password,
			active,
		)
	}
	ana := w.Push("/Users", user("ana", true))
	bo := w.Push("/Users", user("bo", true))
	cy := w.Push("/Users", user("cy", true))
	second := testbed.Decode[page](w.SCIM(http.MethodGet, "/Users?startIndex=2&count=1", ""))
	if second.TotalResults != 3 || second.ItemsPerPage != 1 || second.Resources[0].ID != bo {
		t.Errorf("the second page is %+v", second)
	}
	id := w.ProvisionGroup("new")
	group := "/Groups/" + id
	w.Patch(
		group,
		`{"op": "replace", "value": {"id": "`+id+`", "displayName": "support"}}`,
		members("add", ana, bo, cy),
	).OK()
	asks(w, "cy").Gives(both)
	w.Patch(group, `{"op": "remove", "path": "members[value eq \"`+cy+`\"]"}`).OK()
	asks(w, "cy").Refused(wire.AccessDenied, wire.NotPermitted)
	asks(w, "ana").Gives(both)
	asks(w, "bo").Gives(both)

	seen := w.Patch("/Users/"+cy, `{"op": "replace", "value": {"password": "`+password+`"}}`).OK().Body
	seen += w.SCIM(http.MethodPut, "/Users/"+ana, user("ana", false)).OK().Body
	w.Patch("/Users/"+bo, `{"op": "replace", "value": {"active": false}}`).OK()
	asks(w, "ana").Refused(wire.AccessDenied, wire.Suspended)
	asks(w, "bo").Refused(wire.AccessDenied, wire.Suspended)

	w.SCIM(
		http.MethodPut,
		group,
		`{"displayName": "support", "members": [{"value": "`+cy+`", "display": "cy@example.com"}]}`,
	).OK()
	finds(t, w, "/Groups", `members.value eq "`+ana+`"`)
	asks(w, "cy").Gives(both)

	var profiles []string
	err := w.Database().Read(t.Context()).Table("scim_users").Pluck("profile", &profiles).Error
	if err != nil || len(profiles) != 3 {
		t.Fatal(profiles, err)
	}
	if strings.Contains(
		seen+strings.Join(profiles, "")+w.Log.String()+w.Admin(http.MethodGet, "/receipts?limit=100", "").OK().Body,
		password,
	) {
		t.Error("the password was kept")
	}
}

func TestFiltersAndDiscovery(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		ana, odd := w.WithSCIM("").Provision("ana"), w.Push("/Users", `{"userName": "CORP\\o'b_\"?"}`)
		for filter, want := range map[string][]string{
			`USERNAME Eq "ANA@example.com"`:                      {ana},
			`userName eq "corp\\o'b_\"?"`:                        {odd},
			`userName co "_"`:                                    {odd},
			`userName sw "ana" or userName ew "?"`:               {ana, odd},
			`not (externalId pr)`:                                {odd},
			`externalId eq "ID-OF-ANA"`:                          nil,
			`meta.lastModified gt "2020-01-01T00:00:00.000000Z"`: {ana, odd},
		} {
			finds(t, w, "/Users", filter, want...)
		}
		w.SCIM(http.MethodGet, "/ServiceProviderConfig", "").Is(http.StatusOK, "oauthbearertoken")
		w.SCIM(http.MethodGet, "/ResourceTypes", "").Is(http.StatusOK, "/Users", "/Groups")
		w.SCIM(http.MethodGet, "/Schemas", "").Is(http.StatusOK, "userName", "members")
	})
}
