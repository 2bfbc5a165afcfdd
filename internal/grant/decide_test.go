package grant_test

import (
	"net/http"
	"testing"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

type (
	claims  = testbed.Claims
	refusal = testbed.Refusal
)

var ana = testbed.Person("ana", "support")

type path string

// Every way to a token.
const (
	clientCredentials path = "client credentials"
	redeemOutside     path = "redeem the provider's ID-JAG"
	requestIDJAG      path = "bring an ID token to /idp"
	redeemOwn         path = "redeem an ID-JAG from /idp"
	exchangeClients   path = "exchange a client's token"
	exchangeOutside   path = "exchange a token from the provider's ID-JAG"
	exchangeOwn       path = "exchange a token that came through /idp"
)

// prepare gets what each path presents now, to present it later.
func prepare(w *testbed.World) map[path]func(*testbed.World) testbed.Answer {
	idJAG, idToken, ownIDJAG := w.IDJAG(ana), w.IDToken(ana), w.OwnIDJAG(ana)
	exchange := func(of testbed.Answer) func(*testbed.World) testbed.Answer {
		token := of.Granted().AccessToken
		return func(w *testbed.World) testbed.Answer { return w.Exchange(token) }
	}
	return map[path]func(*testbed.World) testbed.Answer{
		clientCredentials: func(w *testbed.World) testbed.Answer { return w.ClientCredentials("nightly") },
		redeemOutside:     func(w *testbed.World) testbed.Answer { return w.Redeem(idJAG) },
		requestIDJAG:      func(w *testbed.World) testbed.Answer { return w.RequestIDJAG(idToken) },
		redeemOwn:         func(w *testbed.World) testbed.Answer { return w.Redeem(ownIDJAG) },
		exchangeClients:   exchange(w.ClientCredentials("nightly")),
		exchangeOutside:   exchange(w.Redeem(w.IDJAG(ana))),
		exchangeOwn:       exchange(w.Redeem(w.OwnIDJAG(ana))),
	}
}

func remove(w *testbed.World, paths ...string) {
	for _, path := range paths {
		w.Admin(http.MethodDelete, path, "").OK()
	}
}

func putCorp(w *testbed.World, issuer, settings string) {
	w.Put(
		"/identity_providers/corp",
		`{issuer: "`+issuer+`", groups_claim: groups, email_domains: [example.com], `+settings+`}`,
	)
}

// byPolicy is the refusal of every path, each with the code of its specification.
func byPolicy(reason wire.Reason, says string) map[path]refusal {
	with := func(code wire.ErrorCode) refusal { return refusal{Code: code, Reason: reason, Says: says} }
	return map[path]refusal{
		clientCredentials: with(wire.InvalidScope),
		redeemOutside:     with(wire.AccessDenied),
		requestIDJAG:      with(wire.AccessDenied),
		redeemOwn:         with(wire.AccessDenied),
		exchangeClients:   with(wire.InvalidRequest),
		exchangeOutside:   with(wire.InvalidRequest),
		exchangeOwn:       with(wire.InvalidRequest),
	}
}

var (
	unknownClient   = refusal{Code: wire.InvalidClient, Says: "not known"}
	lacksGrant      = refusal{Code: wire.UnauthorizedClient, Says: "to its grants"}
	unknownIssuer   = refusal{Code: wire.InvalidGrant, Says: "not the issuer of any"}
	anotherTenant   = refusal{Code: wire.InvalidGrant, Says: "issuer_tenant"}
	redeemEnded     = refusal{Code: wire.InvalidGrant, Reason: wire.NotPermitted, Says: "has been removed"}
	exchangeEnded   = refusal{Code: wire.InvalidRequest, Reason: wire.NotPermitted, Says: "has been removed"}
	pendingTarget   = refusal{Code: wire.InvalidTarget, Reason: wire.ServerNotApproved}
	pendingResource = refusal{Code: wire.AccessDenied, Reason: wire.ServerNotApproved}
)

// Each change must close these paths, and leave the others open.
var changes = []struct {
	name   string
	apply  func(*testbed.World)
	closes map[path]refusal
}{
	{
		"approval withdrawn",
		func(w *testbed.World) { w.Admin(http.MethodPost, "/servers/tickets/withdraw", "").OK() },
		map[path]refusal{
			clientCredentials: pendingTarget,
			requestIDJAG:      pendingTarget,
			redeemOutside:     pendingResource,
			redeemOwn:         pendingResource,
			exchangeClients:   pendingTarget,
			exchangeOutside:   pendingTarget,
			exchangeOwn:       pendingTarget,
		},
	},
	{"a new deny rule", func(w *testbed.World) {
		w.Put(
			"/rules/freeze",
			`{effect: deny, who: ["user:ana@example.com", "client:nightly"], servers: [tickets], scopes: ["*"]}`,
		)
	}, byPolicy(wire.DeniedByRule, "freeze")},
	{
		"allow rules removed",
		func(w *testbed.World) { remove(w, "/rules/support", "/rules/nightly-reads") },
		byPolicy(wire.NotPermitted, "No rule lets"),
	},
	{
		"agent removed",
		func(w *testbed.World) { remove(w, "/rules/support", "/servers/chat", "/clients/editor") },
		map[path]refusal{
			redeemOutside:   unknownClient,
			requestIDJAG:    unknownClient,
			redeemOwn:       unknownClient,
			exchangeOutside: exchangeEnded,
			exchangeOwn:     exchangeEnded,
		},
	},
	{
		"script removed",
		func(w *testbed.World) { remove(w, "/rules/nightly-reads", "/clients/nightly") },
		map[path]refusal{
			clientCredentials: unknownClient, exchangeClients: exchangeEnded,
		},
	},
	{
		"agent's grant removed",
		func(w *testbed.World) {
			w.Put("/clients/editor", `{secret: (stored), idp_client_ids: {corp: editor-at-corp}}`)
		},
		map[path]refusal{
			redeemOutside:   lacksGrant,
			requestIDJAG:    lacksGrant,
			redeemOwn:       lacksGrant,
			exchangeOutside: exchangeEnded,
			exchangeOwn:     exchangeEnded,
		},
	},
	{
		"script's grant removed",
		func(w *testbed.World) { w.Put("/clients/nightly", `{secret: (stored)}`) },
		map[path]refusal{
			clientCredentials: lacksGrant, exchangeClients: exchangeEnded,
		},
	},
	{
		"server's grant removed",
		func(w *testbed.World) { w.Put("/clients/tickets-server", `{secret: (stored)}`) },
		map[path]refusal{
			exchangeClients: lacksGrant, exchangeOutside: lacksGrant, exchangeOwn: lacksGrant,
		},
	},
	{
		"agent's ID at the provider removed",
		func(w *testbed.World) { w.Put("/clients/editor", `{secret: (stored), grants: [id_jag]}`) },
		map[path]refusal{
			requestIDJAG: {
				Code: wire.InvalidGrant,
				Says: "idp_client_ids",
			},
			redeemOwn:   redeemEnded,
			exchangeOwn: exchangeEnded,
		},
	},
	{"agent's secret removed", func(w *testbed.World) {
		w.Put("/clients/editor", `{grants: [id_jag], idp_client_ids: {corp: editor-at-corp}}`)
	}, map[path]refusal{
		redeemOutside: unknownClient, requestIDJAG: unknownClient, redeemOwn: unknownClient, exchangeOwn: exchangeEnded,
	}},
	{
		"provider's ID-JAGs no longer accepted",
		func(w *testbed.World) { putCorp(w, w.Provider.Issuer, "id_jag: {accept: false}") },
		map[path]refusal{
			redeemOutside: {Code: wire.InvalidGrant, Says: "id_jag.accept"}, exchangeOutside: exchangeEnded,
		},
	},
	{
		"provider removed",
		func(w *testbed.World) {
			w.Put("/clients/editor", `{secret: (stored), grants: [id_jag]}`)
			w.Put("/rules/support", `{effect: allow, who: ["user:*"], servers: [tickets], scopes: ["*"]}`)
			remove(w, "/rules/contractors-only-read", "/identity_providers/corp")
		},
		map[path]refusal{
			redeemOutside:   unknownIssuer,
			requestIDJAG:    unknownIssuer,
			redeemOwn:       redeemEnded,
			exchangeOutside: exchangeEnded,
			exchangeOwn:     exchangeEnded,
		},
	},
	{
		"provider's name given to another issuer",
		func(w *testbed.World) { putCorp(w, w.Provider.Issuer+"/new", "id_jag: {accept: true}") },
		map[path]refusal{
			redeemOutside:   unknownIssuer,
			requestIDJAG:    unknownIssuer,
			redeemOwn:       redeemEnded,
			exchangeOutside: exchangeEnded,
			exchangeOwn:     exchangeEnded,
		},
	},
	{
		"provider pinned to another of its tenants",
		func(w *testbed.World) {
			putCorp(w, w.Provider.Issuer, "issuer_tenant: ours, id_jag: {accept: true}")
		},
		map[path]refusal{
			redeemOutside:   anotherTenant,
			requestIDJAG:    anotherTenant,
			redeemOwn:       redeemEnded,
			exchangeOutside: exchangeEnded,
			exchangeOwn:     exchangeEnded,
		},
	},
}

func TestAChangeClosesEveryPathThatItConcerns(t *testing.T) {
	for _, change := range changes {
		t.Run(change.name, func(t *testing.T) {
			w := testbed.New(t)
			paths := prepare(w)
			change.apply(w)
			for name, take := range paths {
				t.Run(string(name), func(t *testing.T) {
					if want, closed := change.closes[name]; closed {
						take(w.For(t)).RefusedWith(want)
					} else {
						take(w.For(t)).Granted()
					}
				})
			}
		})
	}
}

func TestEveryPathSeesAChangeOnAnotherReplicaAtOnce(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		other := w.Replica()
		want := byPolicy(wire.DeniedByRule, "freeze")
		for name, take := range prepare(other) {
			t.Run(string(name), func(t *testing.T) {
				w, other := w.For(t), other.For(t)
				w.Put(
					"/rules/freeze",
					`{effect: deny, who: ["user:*", "client:nightly"], servers: ["*"], scopes: ["*"]}`,
				)
				take(other).RefusedWith(want[name])
				remove(w, "/rules/freeze")
				take(other).Granted()
			})
		}
	})
}

func TestTenantsShareNothing(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		acme := w.Replica(testbed.Company("acme")).Tenant("acme")
		sameJTI := claims{"jti": "1"}
		here, there := w.Redeem(w.IDJAG(ana, sameJTI)), acme.Redeem(acme.IDJAG(ana, sameJTI))
		ours, theirs := w.Issued(here), acme.Issued(there)
		if ours.Subject == theirs.Subject || theirs.Issuer != acme.Issuer || theirs.Email != ours.Email {
			t.Errorf("got %+v and %+v, want two people with one address, each from their own issuer", ours, theirs)
		}

		acme.Redeem(w.IDJAG(ana)).Refused(wire.InvalidGrant, "", "only aud")
		w.Redeem(acme.IDJAG(ana)).Refused(wire.InvalidGrant, "", "only aud")
		acme.Redeem(w.OwnIDJAG(ana)).RefusedWith(unknownIssuer)
		acme.RequestIDJAG(w.IDToken(ana), "audience", w.Issuer).
			Refused(wire.InvalidTarget, wire.NotPermitted, "which is "+acme.Issuer)
		acme.Exchange(here.Granted().AccessToken).Refused(wire.InvalidRequest, "", "not issued here")
		acme.ClientCredentials("ops", "resource", w.Issuer+"/admin/api").Refused(wire.InvalidTarget, wire.ServerUnknown)
		acme.Admin(http.MethodGet, "/receipts/"+w.Receipt(here).ID, "").Is(http.StatusNotFound)

		acme.Redeem(acme.IDJAG(testbed.Person("ana"))).Refused(wire.AccessDenied, wire.NotPermitted)
		remove(acme, "/rules/support")
		w.Exchange(here.Granted().AccessToken).Granted()
	})
}
