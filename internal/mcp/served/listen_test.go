package served_test

import (
	"strings"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/wire"
)

const gracefulEnd = `"result":{"_meta":{"io.modelcontextprotocol/subscriptionId":7},"resultType":"complete"}`

var listChanged = notification("tools/list_changed", "")

// signsIn gives the server tokens that last seconds, and returns a person's.
func (s *stage) signsIn() wire.TokenResponse {
	s.t.Helper()
	s.w.WithSignIn()
	s.Lifetime = "4s"
	s.Set(contracts)
	flow := s.w.Browser(ada).Authorize("cli", "resource", s.URL).Confirmed()
	s.catchUp()
	return flow.Redeem().Granted()
}

// catchUp moves authz's clock to the time that guard and the gateway go by.
func (s *stage) catchUp() { s.w.Clock.Advance(time.Since(s.w.Clock.Now())) }

func (s *stage) awaitExpiry(token string) {
	time.Sleep(time.Until(time.Unix(s.w.Claims(wire.TypAccessToken, token).Expiry, 0)))
	s.catchUp()
}

func TestAStreamOutlastsItsTokenWithNotificationsAloneAndEndsWithItsGrant(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		granted := s.signsIn()
		plain, listened, resumable := make(chan string, 3), make(chan string, 1), make(chan string, 2)
		s.on(wire.OpenStream, func(n *turn) { n.relays(plain) })
		stream := s.listen(granted.AccessToken, "")
		s.on(wire.OpenStream, func(n *turn) { n.relays(resumable) })
		withIDs := s.listen(granted.AccessToken, "")
		s.on(wire.Listen, func(n *turn) { n.relays(listened) })
		subscription := s.listen(granted.AccessToken, message(wire.Listen, ""))
		s.awaitExpiry(granted.AccessToken)

		plain <- message("sampling/createMessage", "")
		plain <- `{"jsonrpc": "2.0", "id": 1, "result": {"content": []}}`
		plain <- listChanged
		assert.Lacks(t, stream.until("list_changed"), "sampling", "content")
		listened <- listChanged
		subscription.until("list_changed")

		// This client can come back for the request, with a new token.
		resumable <- "id: 1\ndata: " + listChanged
		resumable <- "id: 2\ndata: " + message("sampling/createMessage", "")
		rest := withIDs.rest()
		assert.Contains(t, rest, "list_changed", "retry: ")
		assert.Equal(t, "the events with an ID", strings.Count(rest, "id: "), 1)

		s.w.Revoke("cli", granted.RefreshToken).OK()
		assert.Contains(t, stream.rest(), "retry: ")
		assert.Contains(t, subscription.rest(), gracefulEnd)
	})
}

func TestAnyOtherStreamEndsWithItsTokenAndInGoodOrder(t *testing.T) {
	t.Parallel()
	eachEnforcer(t, contracts, func(t *testing.T, s *stage) {
		s.signsIn()
		token, events := s.Token(ada), make(chan string, 1)
		s.on(wire.Listen, func(n *turn) { n.relays(events) })
		stream := s.listen(token, message(wire.Listen, ""))
		s.awaitExpiry(token)
		events <- listChanged
		rest := stream.rest()
		assert.Contains(t, rest, gracefulEnd)
		assert.Lacks(t, rest, "list_changed")
	})
}
