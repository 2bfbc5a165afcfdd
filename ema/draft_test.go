package ema_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func TestAnIDJAGThatAlsoNamesAnothersResourceIsRefused(t *testing.T) {
	w := testbed.New(t)
	redeemBeside := func(other string) testbed.Answer {
		idJAG := w.IDJAG(ana, claims{"resource": []string{testbed.Tickets, other}})
		return w.Redeem(idJAG, "resource", testbed.Tickets)
	}
	for _, other := range []string{"https://else.example", testbed.Chat, testbed.CRM, w.Issuer + "/admin/api"} {
		redeemBeside(other).RefusedWith(badGrant("which is no server of this issuer"))
	}
	redeemBeside(testbed.Payroll).Gives(allOfTickets) // It is ours, though pending.
}

func TestAnIDJAGHasOneAudience(t *testing.T) {
	w := testbed.New(t)
	askFor := func(audiences ...string) testbed.Answer {
		return w.Post("/idp/token", url.Values{
			"client_id":            {"editor"},
			"client_secret":        {testbed.Secret("editor")},
			"grant_type":           {wire.GrantTokenExchange},
			"requested_token_type": {wire.TokenTypeIDJAG},
			"subject_token":        {w.IDToken(ana)},
			"subject_token_type":   {wire.TokenTypeIDToken},
			"resource":             {testbed.Tickets},
			"audience":             audiences,
		})
	}
	askFor(w.Issuer, testbed.ChatIssuer).RefusedWith(badRequest("more than one audience"))
	askFor(w.Issuer, w.Issuer).Granted()
}

func TestAClientThatIsKnownByItsDocumentNeedNotAuthenticate(t *testing.T) {
	w := testbed.New(t)
	id := w.Site.Publish("/client.json", claims{
		"redirect_uris":                          nil,
		"grant_types":                            []string{wire.GrantTokenExchange, wire.GrantJWTBearer},
		"authorization_grant_profiles_supported": []string{"urn:ietf:params:oauth:grant-profile:id-jag"},
	})
	present := func(idJAG string) testbed.Answer { // This is the stable text's example, in its §5.
		return w.Post("/token", testbed.Form("grant_type", wire.GrantJWTBearer, "assertion", idJAG, "client_id", id))
	}
	unbound := w.IDJAG(ana, claims{"client_id": id})
	present(unbound).Is(http.StatusBadRequest, "unauthorized_client", "not listed")

	w.Put("/clients/"+url.PathEscape(id), "{grants: [id_jag]}")
	present(w.IDJAG(ana)).RefusedWith(badGrant("as its client_id"))
	present(unbound).Gives(allOfTickets)
}

func TestOnlyWhatNoNewAssertionWouldMendIsDenied(t *testing.T) {
	w := testbed.New(t)
	idJAG := w.OwnIDJAG(ana)
	w.Put("/rules/support", `{effect: allow, who: ["group:support"], servers: [wiki], scopes: ["*"]}`)
	w.Redeem(idJAG).Refused(wire.AccessDenied, wire.NotPermitted)
	w.RequestIDJAG(w.IDToken(ana)).Refused(wire.AccessDenied, wire.NotPermitted)

	w.Redeem(w.IDJAG(ana, claims{"scope": "wiki.read"})).Refused(wire.InvalidGrant, wire.NotPermitted)
	w.Redeem(w.IDJAG(ana, claims{"resource": testbed.Chat})).Refused(wire.InvalidGrant, wire.NotPermitted)
	w.RequestIDJAG(w.IDToken(ana), "resource", testbed.Payroll).Refused(wire.InvalidTarget, wire.ServerNotApproved)
}
