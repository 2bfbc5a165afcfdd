package enforcer

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/wire"
)

// The standard library ignores case and takes the last of two keys, so it stands for the laxest backend.
func FuzzParseRPC(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[{"c":1}]}}}`,
		`{"id":1,"method":"tools/call","params":{"arguments":{"b":1,"B":2},"name":"a"}}`,
		`{"id":1,"method":"tools/call","params":{"arguments":{"b":1,"b":2},"name":"a"}}`,
		`{"id":1,"method":"resources/read","params":{"uri":"a:b","URI":"c:d"}}`,
		`{"id":1,"result":{},"METHOD":"tools/call"}`,
		`{"id":"","method":"completion/complete","params":{"ref":{"type":"ref/prompt","name":"a"}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		msg, err := parseRPC(body)
		if err != nil {
			return
		}
		var lax struct {
			Method string
			Params struct{ Name, URI, Arguments json.RawMessage }
		}
		_ = json.Unmarshal(msg.body, &lax) // It reads what it can.
		if msg.method != wire.Respond &&
			(lax.Method != msg.method || !bytes.Equal(lax.Params.Name, msg.params["name"]) ||
				!bytes.Equal(lax.Params.URI, msg.params["uri"]) ||
				!bytes.Equal(lax.Params.Arguments, msg.params["arguments"])) ||
			msg.method == wire.Respond && lax.Method != "" {
			t.Errorf("%s is read as %+v and as %+v", body, msg, lax)
		}
	})
}

func TestASubscriptionHasAtMostAHundredResources(t *testing.T) {
	for _, n := range []int{100, 101} {
		uris := strings.TrimSuffix(strings.Repeat(`"a:b",`, n), ",")
		_, err := parseRPC(
			[]byte(
				`{"id":1,"method":"subscriptions/listen",` +
					`"params":{"notifications":{"resourceSubscriptions":[` + uris + `]}}}`,
			),
		)
		assert.Equal(t, "refused", err != nil, n > 100)
	}
}
