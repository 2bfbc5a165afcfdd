package grant_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/test/testdb"
	"github.com/authz/authz/internal/wire"
)

func TestReceiptsRecordTheDecision(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		revision := w.Receipt(w.Admin(http.MethodPut, "/clients/unused", `{}`).OK()).Revision
		bo := testbed.Person("bo", "contractors", "support")
		redeemed := w.Redeem(w.IDJAG(bo))
		requested := w.RequestIDJAG(w.IDToken(bo))
		script := w.ClientCredentials("nightly")
		exchanged := w.Exchange(redeemed.Granted().AccessToken)
		read, groups := []string{"tickets.read"}, []string{"corp/contractors", "corp/support"}

		for _, test := range []struct {
			answer testbed.Answer
			issued wire.Claims
			want   receipt.Receipt
		}{
			{script, w.Issued(script), receipt.Receipt{
				Action:    receipt.TokenIssue,
				Client:    "nightly",
				Rules:     []string{"nightly-reads"},
				Requested: read,
				Scopes:    read,
				GrantVia:  "client_credentials",
				Asked:     &receipt.Asked{},
			}},
			{redeemed, w.Issued(redeemed), receipt.Receipt{
				Action:    receipt.TokenIssue,
				Client:    "editor",
				Rules:     []string{"contractors-only-read", "support"},
				Requested: []string{"tickets.read", "tickets.write"},
				Scopes:    read,
				Groups:    groups,
				GrantVia:  "id_jag",
				Provider:  "corp",
				Asked:     &receipt.Asked{Limit: []string{"tickets.read", "tickets.write"}},
			}},
			{requested, w.Claims(wire.TypIDJAG, requested.Granted().AccessToken), receipt.Receipt{
				Action: receipt.IDJAGIssue, Client: "editor", Rules: []string{"support"},
				Requested: read, Scopes: read, Groups: groups, GrantVia: "id_token", Provider: "corp",
				Asked: &receipt.Asked{},
			}},
			{exchanged, w.Issued(exchanged), receipt.Receipt{
				Action:    receipt.TokenExchange,
				Client:    "tickets-server",
				Rules:     []string{"support"},
				Agent:     "editor",
				Upstream:  "crm",
				Actors:    []string{"client:tickets-server"},
				Requested: []string{"crm.read"},
				Scopes:    []string{"crm.read"},
				Groups:    groups,
				GrantVia:  "id_jag",
				Provider:  "corp",
				Asked:     &receipt.Asked{Limit: read},
				Parents:   []string{w.Issued(redeemed).ID},
			}},
		} {
			got, want, issued := w.Receipt(test.answer), test.want, test.issued
			want.ID = test.answer.Header.Get(wire.ReceiptHeader)
			want.TraceID = got.TraceID
			want.Time = w.Clock.Now().UTC()
			want.Outcome = receipt.Allow
			want.Server = "tickets"
			want.Revision = revision
			want.Subject = issued.Subject
			want.Email = issued.Email
			want.GrantID = issued.GrantID
			want.JTI, want.Expires = issued.ID, time.Unix(issued.Expiry, 0).UTC()
			if !reflect.DeepEqual(got, want) {
				t.Errorf("the receipt is\n%+v, want\n%+v\nIt asked %+v, want %+v", got, want, got.Asked, want.Asked)
			}
		}
	})
}

func TestReceiptsRecordRefusals(t *testing.T) {
	w := testbed.New(t)
	bo := testbed.Person("bo", "contractors", "support")
	token := w.AccessTokenFor(bo)
	sub := w.Claims(wire.TypAccessToken, token).Subject
	grantEnded := func() testbed.Answer {
		w.Put("/clients/editor", `{secret: (stored)}`)
		return w.Exchange(token)
	}
	type facts struct {
		code                           wire.ErrorCode
		reason                         wire.Reason
		subject, client, server, rules string
	}
	for _, test := range []struct {
		answer testbed.Answer
		want   facts
	}{
		{
			w.Redeem(w.IDJAG(bo), "scope", "tickets.write"),
			facts{wire.AccessDenied, wire.DeniedByRule, sub, "editor", "tickets", "contractors-only-read support"},
		},
		{
			w.RequestIDJAG(w.IDToken(bo), "resource", testbed.Payroll),
			facts{wire.InvalidTarget, wire.ServerNotApproved, sub, "editor", "payroll", ""},
		},
		{w.Redeem("text"), facts{code: wire.InvalidGrant, client: "editor"}},
		{w.ClientCredentials("nightly", "client_secret", "wrong"), facts{code: wire.InvalidClient, client: "nightly"}},
		{w.ClientCredentials("nobody"), facts{code: wire.InvalidClient}},
		{grantEnded(), facts{wire.InvalidRequest, wire.NotPermitted, sub, "tickets-server", "tickets", ""}},
	} {
		r := w.Receipt(test.answer)
		got := facts{r.Error, r.Reason, r.Subject, r.Client, r.Server, strings.Join(r.Rules, " ")}
		if got != test.want || r.Outcome != receipt.Deny || r.JTI != "" || r.Description == "" {
			t.Errorf("the receipt is %+v, want a denial with %+v", r, test.want)
		}
		test.answer.Refused(r.Error, r.Reason, r.Description)
	}
}

func TestReceiptsJoinTheCallersTrace(t *testing.T) {
	w := testbed.New(t)
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for traceparent, joins := range map[string]bool{
		"00-" + trace + "-00f067aa0ba902b7-01": true,
		trace:                                  false,
		"":                                     false,
	} {
		answer := w.Post("/token", testbed.Form("grant_type", wire.GrantClientCredentials),
			"Authorization", testbed.Basic("nightly", testbed.Secret("nightly")), "traceparent", traceparent)
		if got := w.Receipt(answer).TraceID; len(got) != len(trace) || (got == trace) != joins {
			t.Errorf("traceparent %q gave the trace ID %q", traceparent, got)
		}
	}
}

func TestNoTokenOrSecretIsRepeatedOrKept(t *testing.T) {
	w := testbed.New(t)
	token, secret := w.AccessTokenFor(ana), testbed.Secret("editor")
	var answers []testbed.Answer
	for _, value := range []string{
		token,
		secret,
		testbed.Tickets + "?key=" + secret,
		testbed.Tickets + "/" + secret,
		testbed.Tickets + "/" + token,
		"https://u:" + secret + "@a.example",
	} {
		w.Clock.Advance(10 * time.Second) // So that every unauthenticated failure is recorded.
		for _, name := range []string{
			"grant_type", "client_id", "client_secret", "client_assertion",
			"assertion", "scope", "resource", "audience",
			"subject_token", "subject_token_type", "requested_token_type", "actor_token",
		} {
			answers = append(answers,
				w.ClientCredentials("nightly", name, value), w.Redeem(w.IDJAG(ana), name, value),
				w.RequestIDJAG(w.IDToken(ana), name, value), w.Exchange(token, name, value))
		}
		for _, claim := range []string{"iss", "aud", "client_id", "resource", "scope", "jti"} {
			answers = append(answers, w.Redeem(w.IDJAG(ana, claims{claim: value})))
		}
		answers = append(
			answers,
			w.Post("/token", map[string][]string{value: {"a", "b"}}),
			w.Post(
				"/token",
				testbed.Form("grant_type", wire.GrantClientCredentials),
				"Authorization",
				testbed.Basic(value, "editor"),
				"traceparent",
				value,
			),
		)
	}

	var texts []string
	err := testdb.Open(t, w.Storage.Location).Read(t.Context()).Table("receipts").Pluck("body", &texts).Error
	if err != nil || len(texts) < len(answers) {
		t.Fatalf("read %d receipts of %d answers: %v", len(texts), len(answers), err)
	}
	for _, answer := range answers {
		if answer.Status != http.StatusOK {
			texts = append(texts, answer.Body)
		}
	}
	for _, text := range append(texts, w.Log.String()) {
		// Every JWT here starts with the encoding of {"alg".
		if strings.Contains(text, "eyJhbGci") || strings.Contains(text, testbed.Secret("")) {
			t.Fatalf("a token or a secret is in %s", text)
		}
	}
}

func TestUnauthenticatedFailuresAreRecordedAtABoundedRate(t *testing.T) {
	w := testbed.New(t, testbed.Company("acme"))
	recorded := func(answer testbed.Answer) bool { return answer.Header.Get(wire.ReceiptHeader) != "" }
	recordsUnknown := func(w *testbed.World) bool {
		return recorded(w.ClientCredentials("nobody").RefusedWith(unknownClient))
	}
	var receipts int
	for range 250 {
		if recordsUnknown(w) {
			receipts++
		}
	}
	if receipts != 200 {
		t.Errorf("%d of 250 failures were recorded, want 200", receipts)
	}

	asPublic := []string{"client_id", "terminal", "client_secret", ""}
	for _, test := range []struct {
		who       string
		got, want bool
	}{
		{"someone who only names a public client", recorded(w.Redeem("text", asPublic...)), false},
		{
			"a public client with a person's ID-JAG",
			recorded(w.Redeem(w.IDJAG(testbed.Person("cy"), claims{"client_id": "terminal"}), asPublic...)),
			true,
		},
		{"a client with its secret", recorded(w.Redeem("text")), true},
		{"an unknown client at another tenant", recordsUnknown(w.Tenant("acme")), true},
	} {
		if test.got != test.want {
			t.Errorf("the failure of %s: recorded is %t, want %t", test.who, test.got, test.want)
		}
	}
	w.Clock.Advance(time.Second)
	if !recordsUnknown(w) {
		t.Error("a second later, a failure is still not recorded")
	}
}

func TestNoAnswerBeforeItsReceipt(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		db := testdb.Open(t, w.Storage.Location)
		rename := func(from, to string) {
			if err := db.Exec(t.Context()).Exec("ALTER TABLE " + from + " RENAME TO " + to).Error; err != nil {
				t.Fatal(err)
			}
		}
		paths, newcomer := prepare(w), w.IDJAG(testbed.Person("dee", "support"))
		paths["redeem a newcomer's ID-JAG"] = func(w *testbed.World) testbed.Answer { return w.Redeem(newcomer) }

		rename("receipts", "receipts_away")
		for name, take := range paths {
			answer := take(w).Refused(wire.TemporarilyUnavailable, "", "nothing was issued")
			if strings.Contains(answer.Body, "eyJ") || strings.Contains(answer.Body, "receipts") ||
				answer.Header.Get(wire.ReceiptHeader) != "" {
				t.Errorf(
					"%s: the answer gives away a token, the cause or a receipt: %s %v",
					name,
					answer.Body,
					answer.Header,
				)
			}
		}
		w.Redeem(w.IDJAG(testbed.Person("ana"))).Refused(wire.TemporarilyUnavailable, "")
		log := w.Log.String()
		if !strings.Contains(log, "receipts") || strings.Contains(log, "eyJ") ||
			strings.Contains(log, testbed.Secret("")) {
			t.Errorf("the log should have the cause, and no credential: %s", log)
		}

		// Nothing was spent, and ana did not lose her groups.
		rename("receipts_away", "receipts")
		paths[exchangeOwn](w).Granted()
		for _, take := range paths {
			take(w).Granted()
		}
	})
}

func TestNothingIsSignedWithoutADecision(t *testing.T) {
	for _, decision := range []*grant.Decision{nil, {}} {
		if answer, err := decision.Mint(); err == nil || answer.AccessToken != "" {
			t.Errorf("got %+v and %v, want an error", answer, err)
		}
	}
}
