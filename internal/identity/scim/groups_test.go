package scim_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestATokensGroupsCanOnlyDenyAManagedPerson(t *testing.T) {
	w := testbed.New(t).WithSCIM("")
	w.Put("/rules/no-interns", `{effect: deny, who: ["group:interns"], servers: [tickets], scopes: ["*"]}`)
	w.Put(
		"/rules/by-condition",
		`{effect: allow, who: ["user:*"], servers: [tickets], scopes: ["*"], when: '"leads" in subject.groups'}`,
	)
	asks(w, "ana", "support").Gives(both)
	ana := w.Provision("ana")
	asks(w, "ana", "support", "leads").Refused(wire.AccessDenied, wire.NotPermitted)

	w.ProvisionGroup("support", ana)
	asks(w, "ana").Gives(both)
	asks(w, "ana", "contractors").Gives("tickets.read")
	receipt := w.Receipt(asks(w, "ana", "interns").Refused(wire.AccessDenied, wire.DeniedByRule))
	if !slices.Equal(receipt.Groups, []string{"corp/support"}) ||
		!slices.Equal(receipt.DenyGroups, []string{"corp/interns"}) {
		t.Errorf("the receipt has %q and, only to deny, %q", receipt.Groups, receipt.DenyGroups)
	}
	w.Admin(
		http.MethodPost,
		"/explain",
		`{"subject": "user:ana@example.com", "client": "editor", "server": "tickets"}`,
	).Is(http.StatusOK, "denied_by_rule")
	w.ProvisionGroup("contractors", ana)
	asks(w, "ana").Gives("tickets.read")
}

func TestSCIMStandsInForEntrasOverage(t *testing.T) {
	w := testbed.New(t).WithSCIM("")
	w.Put("/rules/everyone", `{effect: allow, who: ["user:*"], servers: [tickets], scopes: ["*"]}`)
	overage := testbed.Person("ana").
		With(testbed.Claims{"groups": nil, "_claim_names": testbed.Claims{"groups": "src1"}})
	w.Redeem(w.IDJAG(overage)).Gives("tickets.read")
	ana := w.Provision("ana")
	w.Redeem(w.IDJAG(overage)).Gives(both)
	w.ProvisionGroup("contractors", ana)
	w.Redeem(w.IDJAG(overage)).Gives("tickets.read")
}

func TestAChangeOfGroupHoldsAtOnceOnEveryReplica(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other, ana, bo := w.WithSCIM("").Replica(), w.Provision("ana"), w.Provision("bo")
		group := "/Groups/" + w.ProvisionGroup("support", ana)
		token := w.AccessTokenFor(testbed.Person("ana"))
		holds := func(change testbed.Answer, want bool) {
			t.Helper()
			change.OK()
			for _, replica := range []*testbed.World{other, w} {
				if got := testbed.Decode[struct{ Active bool }](replica.Introspect(token)).Active; got != want {
					t.Fatalf("the token is active: %t, want %t", got, want)
				}
			}
		}
		rename := func(name string) testbed.Answer {
			return w.Patch(group, `{"op": "replace", "path": "displayName", "value": "`+name+`"}`)
		}
		holds(w.Patch(group, members("add", bo)), true)
		holds(w.Patch(group, members("replace", bo)), false)
		holds(w.Patch(group, members("add", ana)), true)
		holds(rename("Support"), false)
		holds(rename("support"), true)

		// A name that two groups have gives access to the members of neither.
		made := w.SCIM(http.MethodPost, "/Groups", `{"displayName": "support"}`)
		holds(made, false)
		holds(w.SCIM(http.MethodDelete, "/Groups/"+testbed.Decode[struct{ ID string }](made).ID, ""), true)
		holds(w.Patch(group, `{"op": "remove", "path": "members"}`), false)

		w.Patch(group, members("add", ana)).OK()
		w.ProvisionGroup("contractors", ana)
		w.ProvisionGroup("contractors")
		asks(other, "ana").Gives("tickets.read")
	})
}

func TestAReleasedAddressBringsNoGroupsToItsNextHolder(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		ana := w.WithSCIM("userName").Provision("ana")
		w.ProvisionGroup("support", ana)
		asks(w, "ana").Gives(both)
		w.Patch("/Users/"+ana, `{"op": "replace", "path": "userName", "value": "berg@example.com"}`).OK()
		asks(w, "ana").Gives(both)
		const namesake = `{"userName": "ana@example.com"}`
		w.SCIM(http.MethodPost, "/Users", namesake).Is(http.StatusConflict, "has or had")

		w.Admin(http.MethodPost, "/addresses/release", `{"target": "user:ana@example.com", "reason": "renamed"}`).OK()
		w.Redeem(w.IDJAG(testbed.Person("ana").With(testbed.Claims{"sub": "a-newcomer"}))).
			Refused(wire.AccessDenied, wire.NotPermitted)
		w.Push("/Users", namesake)
		w.Redeem(w.IDJAG(testbed.Person("ana").With(testbed.Claims{"email": "berg@example.com"}))).Gives(both)
	})
}
