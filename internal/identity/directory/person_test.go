package directory_test

import (
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

var (
	asContractor = claims{"groups": []string{"support", "contractors"}}
	unstated     = claims{"groups": nil}
)

func TestAMissingGroupsClaim(t *testing.T) {
	w := admitAnyone(testbed.New(t))
	// Never stated, they are unknown, so the rule against contractors applies.
	w.Redeem(w.IDJAG(ana, unstated)).Gives(readOnly)

	// In an ID-JAG they are as last known.
	w.Redeem(w.IDJAG(ana)).Gives(readAndWrite)
	w.Redeem(w.IDJAG(ana, unstated)).Gives(readAndWrite)
	w.Redeem(w.IDJAG(ana, asContractor)).Gives(readOnly)
	w.Redeem(w.IDJAG(ana, unstated)).Gives(readOnly)

	// So they are in an ID token that a client brings.
	w.RequestIDJAG(w.IDToken(ana, unstated), "scope", readAndWrite).Gives(readOnly)
	w.RequestIDJAG(w.IDToken(testbed.Person("new"), unstated), "scope", readAndWrite).Gives(readOnly)

	// Only at our own sign-in are there none.
	w.WithSignIn().Browser(ana.With(unstated)).Open("/me").OK()
	w.Redeem(w.IDJAG(ana, unstated)).Gives(readAndWrite)
}

func TestAnIDTokenWithoutGroupsOrAnAddressLeavesOtherGrantsAlone(t *testing.T) {
	w := testbed.New(t)
	token := w.AccessTokenFor(ana)
	w.Clock.Advance(time.Second)
	w.RequestIDJAG(w.IDToken(ana, unstated, claims{"email": nil})).Granted()
	if r := w.Receipt(w.Exchange(token).OK()); r.Email != "ana@example.com" {
		t.Errorf("her address is now %q", r.Email)
	}
}

func TestAnOlderTokenDoesNotUndoNewerGroups(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		oldIDJAG, oldIDToken := w.IDJAG(ana), w.IDToken(ana)
		w.Clock.Advance(time.Second)
		w.Redeem(w.IDJAG(ana, asContractor)).Gives(readOnly)
		w.Redeem(oldIDJAG).Gives(readOnly)
		w.RequestIDJAG(oldIDToken, "scope", readAndWrite).Gives(readOnly)

		// Nor when the newer token only repeats what was known.
		w.Clock.Advance(time.Second)
		between := w.IDJAG(ana)
		w.Clock.Advance(time.Minute)
		w.Redeem(w.IDJAG(ana, asContractor)).Gives(readOnly)
		w.Redeem(between).Gives(readOnly)
	})
}

func TestATokenWithoutGroupsDoesNotHideAnEarlierChange(t *testing.T) {
	w := testbed.New(t)
	w.Redeem(w.IDJAG(ana)).Gives(readAndWrite)
	w.Clock.Advance(time.Second)
	change := w.IDJAG(ana, asContractor)
	w.Clock.Advance(2 * time.Minute)
	w.Redeem(w.IDJAG(ana, unstated)).Gives(readAndWrite)
	w.Redeem(change).Gives(readOnly)
}

func TestATokenDatedAheadDoesNotHoldBackTheNext(t *testing.T) {
	w := testbed.New(t)
	w.Redeem(w.IDJAG(ana, claims{"iat": w.Clock.Unix(30 * time.Second)})).Gives(readAndWrite)
	w.Redeem(w.IDJAG(ana, asContractor)).Gives(readOnly)
}

func TestAReplayedIDJAGChangesNothing(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		// Both are of the same second, so only the replay record keeps the first out.
		first := w.IDJAG(ana)
		w.Redeem(first).Gives(readAndWrite)
		w.Redeem(w.IDJAG(ana, asContractor)).Gives(readOnly)

		w.Redeem(first).Refused(wire.InvalidGrant, "", "used before")
		w.Redeem(first, "resource", testbed.Wiki).Refused(wire.InvalidGrant, "", "used before")
		w.Redeem(w.IDJAG(ana, unstated)).Gives(readOnly)
	})
}

func TestAGroupChangeIsSeenAtOnceOnAnotherReplica(t *testing.T) {
	testbed.Each(t, func(_ *testing.T, w *testbed.World) {
		other := w.Replica()
		token, own := other.AccessTokenFor(ana), other.OwnIDJAG(ana)
		for _, path := range []struct {
			take func() testbed.Answer
			code wire.ErrorCode
		}{
			{func() testbed.Answer { return other.Exchange(token) }, wire.InvalidRequest},
			{func() testbed.Answer { return other.Redeem(own) }, wire.AccessDenied},
			{func() testbed.Answer { return other.Redeem(w.IDJAG(ana, unstated)) }, wire.AccessDenied},
		} {
			// The directory learns even from a request that is refused.
			w.Redeem(w.IDJAG(testbed.Person("ana"))).Refused(wire.AccessDenied, wire.NotPermitted)
			path.take().Refused(path.code, wire.NotPermitted, "No rule lets ana@example.com")
			w.Redeem(w.IDJAG(ana)).Granted()
			path.take().Granted()
		}
	})
}

func TestGroupsBelongToOneProvider(t *testing.T) {
	w := testbed.New(t)
	w.Put("/rules/support", `{effect: allow, who: ["group:corp/support"], servers: [tickets], scopes: ["*"]}`)
	partner := addProvider(t, w, "partner", "groups_claim: groups, "+linking)
	groupless := addProvider(t, w, "groupless", linking)

	w.Redeem(partner(testbed.Person("eve", "support", "corp/support"))).Refused(wire.AccessDenied, wire.NotPermitted)
	w.Redeem(groupless(testbed.Person("fay", "support"))).Refused(wire.AccessDenied, wire.NotPermitted)

	// For a linked person, one provider's word does not replace another's.
	w.Redeem(w.IDJAG(ana, asContractor)).Gives(readOnly)
	w.Redeem(partner(testbed.Person("ana"))).Gives(readOnly)
}

func TestALinkingProviderIsNoWayRoundADenyRule(t *testing.T) {
	w := admitAnyone(testbed.New(t))
	claude := addProvider(t, w, "claude", linking)
	linked := claims{"sub": "1", "email": "ana@example.com"}

	w.Redeem(claude(linked)).Gives(readOnly)
	w.Redeem(w.IDJAG(ana)).Gives(readAndWrite)
	w.Redeem(claude(linked)).Gives(readAndWrite)
	w.Redeem(w.IDJAG(ana, asContractor, claims{"email": "anna@example.com"})).Gives(readOnly)
	w.Redeem(claude(linked)).Gives(readOnly)

	// Whoever cannot be linked may still be her.
	w.Redeem(claude(claims{"sub": "2", "email": "ana@example.com"})).Gives(readOnly)
	w.Redeem(claude(claims{"sub": "3"})).Gives(readOnly)
}

func TestAnAddressCountsOnlyWhileItsDomainIsListed(t *testing.T) {
	w := testbed.New(t)
	w.Put("/rules/support", `{effect: allow, who: ["user:ana@example.com"], servers: [tickets], scopes: ["*"]}`)
	token := w.AccessTokenFor(ana)
	w.Put("/identity_providers/corp", `{issuer: "`+w.Provider.Issuer+`", groups_claim: groups, id_jag: {accept: true}}`)
	w.Exchange(token).Refused(wire.InvalidRequest, wire.NotPermitted, "No rule lets")
}
