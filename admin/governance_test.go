package admin_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/admin/api"
	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const forFinance = `{who: ["group:finance"], scopes: [payroll.read]}`

func tryPayroll(w *testbed.World) testbed.Answer {
	return w.Redeem(
		w.IDJAG(testbed.Person("fay", "finance"), testbed.Claims{"resource": testbed.Payroll, "scope": "payroll.read"}),
	)
}

func approveAs(w *testbed.World, as, body string) testbed.Answer {
	return w.AdminAs(as, http.MethodPost, "/servers/payroll/approve", body)
}

func payrollWith(fields string) string {
	return `{url: "` + testbed.Payroll + `", scopes: [payroll.read, payroll.write], ` + fields + `}`
}

func TestNobodyApprovesWhatTheyProposed(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		w.WithTwoPeople()
		edited := w.Admin(http.MethodPut, "/servers/payroll", payrollWith("approved: true, author: us")).Waits()
		approveAs(w, "ops", "").Is(http.StatusForbidden, "someone else must approve")

		// Terms of one's own are a new proposal, which one cannot second either.
		proposed := w.Receipt(approveAs(w, "approver", forFinance).Is(http.StatusAccepted, `"approved":false`))
		approveAs(w, "approver", forFinance).Is(http.StatusForbidden)
		approveAs(w, "approver", `{who: ["client:nobody"], scopes: [payroll.read]}`).Is(http.StatusUnprocessableEntity)
		approveAs(w, "ops", "").Is(http.StatusConflict, "Several proposals")
		w.AdminAs("auditor", http.MethodGet, "/proposals", "").
			Is(http.StatusOK, `"proposer":"client:approver"`, "group:finance")
		tryPayroll(w).Refused(wire.AccessDenied, wire.ServerNotApproved)

		approveAs(w, "ops", "proposal: another").Is(http.StatusConflict, "changed or decided")
		seconded := w.Receipt(approveAs(w, "ops", "proposal: "+proposed.ID).Is(http.StatusOK))
		if proposed.Action != receipt.ServerPropose || seconded.Action != receipt.ServerApprove ||
			seconded.Follows != proposed.ID {
			t.Errorf("the receipts are %+v and %+v", proposed, seconded)
		}
		tryPayroll(w).Granted()
		w.Admin(http.MethodGet, edited, "").Is(http.StatusOK, `"stale":true`)

		approveAs(w, "ops", `{who: ["group:sales"], scopes: [payroll.read]}`).Is(http.StatusAccepted)
		w.AdminAs("approver", http.MethodPost, "/servers/payroll/decline", "").OK()
		approveAs(w, "approver", "").Is(http.StatusOK)
		tryPayroll(w).Granted()

		w.AdminAs("approver", http.MethodPost, "/servers/payroll/withdraw", "").OK()
		again := w.Receipt(approveAs(w, "ops", "").Is(http.StatusAccepted))
		approveAs(w, "approver", "proposal: "+again.ID).Is(http.StatusOK, `"approved":true`)
		w.Admin(
			http.MethodPut,
			"/servers/payroll",
			`{url: "https://other.example", approved: true, scopes: [payroll.read]}`,
		).Waits()
		tryPayroll(w).Granted()
		approveAs(w, "ops", "").Is(http.StatusForbidden)
	})
}

func TestTwoRacingApprovalsByOnePersonApproveNothing(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		w.WithTwoPeople()
		testbed.RaceRequests(
			8,
			[]*testbed.World{w, w.Replica()},
			func(at *testbed.World) testbed.Answer { return approveAs(at, "ops", forFinance) },
		)
		tryPayroll(w).Refused(wire.AccessDenied, wire.ServerNotApproved)
	})
}

func TestAnApprovalExpiresAndIsNotLengthenedInPassing(t *testing.T) {
	w := testbed.New(t)
	until := func(days int) string { return w.Clock.Now().UTC().AddDate(0, 0, days).Format(time.DateOnly) }
	approveAs(w, "ops", "until: "+until(-1)).Is(http.StatusUnprocessableEntity, "has passed")
	approveAs(
		w,
		"ops",
		`{who: ["group:finance"], scopes: [payroll.read], until: `+
			until(1)+`, details: {owners: ["group:hr"], data: Salaries}}`,
	).
		Is(http.StatusOK, `"approved_until":"`+until(1)+`"`, "Salaries")
	w.Admin(http.MethodPut, "/servers/payroll", payrollWith("author: us")).Is(http.StatusOK, until(1))
	w.WithTwoPeople()
	renewal := w.Admin(http.MethodPut, "/servers/payroll", payrollWith("approved: true"))
	renewal.Is(http.StatusAccepted, until(1))
	tryPayroll(w).Granted()

	w.Clock.Advance(48 * time.Hour)
	tryPayroll(w).Refused(wire.AccessDenied, wire.ServerNotApproved, "expired")
	approveAs(w, "ops", "").Is(http.StatusForbidden)
	approveAs(w, "approver", "proposal: "+w.Receipt(renewal).ID).Is(http.StatusOK)
	tryPayroll(w).Granted()
}

func TestTheLastOwnerCannotBeRemoved(t *testing.T) {
	w := testbed.New(t)
	w.Admin(http.MethodDelete, "/admins/owner", "").Is(http.StatusConflict, "last owner")
	w.Admin(http.MethodPut, "/admins/owner", `{who: ["user:olga@example.com"]}`).
		Is(http.StatusConflict, "no owner could sign in")
	w.Admin(http.MethodPut, "/clients/ops", `{secret: (stored), grants: [id_jag]}`).
		Is(http.StatusConflict, "no owner could sign in")
	w.WithSignIn().Admin(http.MethodPut, "/admins/owner", `{who: ["user:olga@elsewhere.example"]}`).
		Is(http.StatusConflict)
	w.Put("/admins/owner", `{who: ["user:olga@example.com"]}`)
}

func TestARotatedSecretOverlapsForAsLongAsWasAsked(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		rotate := func(body string) string {
			return testbed.Decode[api.IssuedSecret](
				w.Admin(http.MethodPost, "/clients/nightly/rotate_secret", body),
			).Secret
		}
		works := func(secrets ...string) (results []bool) {
			for _, secret := range secrets {
				answer := w.Replica().Post(
					"/token",
					testbed.Form("grant_type", "client_credentials"),
					"Authorization",
					testbed.Basic("nightly", secret),
				)
				results = append(results, answer.Status == http.StatusOK)
			}
			return results
		}
		first, second := testbed.Secret("nightly"), rotate("overlap: 1h")
		got := works(first, second)
		w.Clock.Advance(time.Hour)
		got = append(got, works(first)...)
		got = append(got, works(second, rotate(""))...)
		if want := []bool{true, true, false, false, true}; !reflect.DeepEqual(got, want) {
			t.Errorf("the secrets work %v, want %v", got, want)
		}
		told := w.Admin(http.MethodGet, "/clients/nightly/history", "").Is(http.StatusOK, "(replaced)").Body +
			w.Admin(http.MethodGet, "/receipts", "").Body
		if strings.Contains(told, second) {
			t.Errorf("the secret can be read again: %s", told)
		}
		w.AdminAs("approver", http.MethodPost, "/clients/ops/rotate_secret", "").Is(http.StatusForbidden)
		w.Admin(http.MethodPost, "/clients/terminal/rotate_secret", "").Is(http.StatusConflict, "no secret")
		w.Admin(http.MethodPost, "/clients/nightly/rotate_secret", "overlap: 31d").
			Is(http.StatusUnprocessableEntity, "30d")
	})
}

func TestAnObjectsHistoryAndDriftAreItsDifferences(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		drift := func() []admin.Edit {
			return testbed.Decode[admin.Page[admin.Edit]](w.Admin(http.MethodGet, "/drift", "")).Items
		}
		w.AdminAs("approver", http.MethodPut, "/servers/payroll", payrollWith("author: us")).OK()
		authored := []catalog.Difference{{Field: "author", After: `"us"`}}
		if got := drift(); len(got) != 1 || !reflect.DeepEqual(got[0].Differences, authored) {
			t.Errorf("the drift is %+v", got)
		}
		w.Admin(http.MethodDelete, "/servers/payroll", "").OK()
		w.Put("/servers/payroll", payrollWith(""))
		if got := drift(); len(got) != 0 {
			t.Errorf("once it is as it was, the drift is %+v", got)
		}

		var told []string
		for cursor := "0"; cursor != ""; {
			page := testbed.Decode[admin.Page[admin.Event]](
				w.AdminAs("auditor", http.MethodGet, "/servers/payroll/history?limit=1&cursor="+cursor, ""),
			)
			told, cursor = append(told, page.Items[0].Author+" "+page.Items[0].Operation), page.Next
			if page.Items[0].Operation == "update" && !reflect.DeepEqual(page.Items[0].Differences, authored) {
				t.Errorf("the update is %+v", page.Items[0])
			}
		}
		want := []string{
			"client:ops create",
			"client:ops delete",
			"client:approver update",
			"operator create",
		}
		if !reflect.DeepEqual(told, want) {
			t.Errorf("the history is %q", told)
		}
	})
}

func TestAProviderIsTestedStepByStep(t *testing.T) {
	w := testbed.New(t).WithSignIn()
	test := func() testbed.Answer { return w.Admin(http.MethodPost, "/identity_providers/corp/test", "") }
	test().Is(http.StatusOK, `{"passed":true`, "Signing keys", "did not object")
	w.Put(
		"/identity_providers/corp",
		`{issuer: "`+w.Provider.Issuer+`", groups_claim: groups, sso: {client_id: us, client_secret: wrong}}`,
	)
	test().Is(http.StatusOK, `{"passed":false`, "invalid_client")
	w.Provider.Down.Store(true)
	test().Is(http.StatusOK, `{"passed":false`, "503")
}

func TestListingAServerAsPendingProposesNothing(t *testing.T) {
	w := testbed.New(t)
	w.WithTwoPeople()
	approveAs(w, "approver", "").Is(http.StatusAccepted)
	w.Put("/servers/payroll", payrollWith("approved: false, data: Do not approve"))
	approveAs(w, "approver", "").Is(http.StatusAccepted, `"approved":false`)
}

func TestWideningAnApprovedServerTakesASecondPerson(t *testing.T) {
	w := testbed.New(t)
	w.Put("/servers/payroll", payrollWith("approved: true, require_dpop: true"))
	w.WithTwoPeople()
	wider := `{url: "` + testbed.Payroll + `", scopes: [payroll.read, payroll.write, payroll.pay], ` +
		`token_lifetime: 1h, author: us}`
	held := w.Admin(http.MethodPut, "/servers/payroll", wider).Is(http.StatusAccepted)
	w.Admin(http.MethodGet, "/servers/payroll", "").
		Is(http.StatusOK, `"approved":true`, `"require_dpop":true`, `"payroll.write"]`)
	w.Put("/servers/payroll", wider)
	approveAs(w, "ops", "").Is(http.StatusForbidden)
	approveAs(w, "approver", "proposal: "+w.Receipt(held).ID).Is(http.StatusOK, "payroll.pay", `"token_lifetime":"1h"`)
}
