package clients_test

import (
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

func withMethods(singular string, plural ...string) members {
	return members{"token_endpoint_auth_method": singular, "token_endpoint_auth_methods_supported": plural}
}

func TestADocumentsMethodsAreReadTogether(t *testing.T) {
	w, key := testbed.New(t), testbed.NewKey(t)
	publish := func(methods members) string { return w.Site.Publish("/"+rand.Text(), inlineKeys(key), methods) }

	signing := publish(withMethods("tls_client_auth", "tls_client_auth", "none", "private_key_jwt"))
	recognised(mention(w, signing, signed(w, signing, key)...))
	mention(w, signing).Refused(wire.InvalidClient, "")
	recognised(mention(w, publish(withMethods("tls_client_auth", "tls_client_auth", "none"))))

	mention(
		w,
		publish(withMethods("tls_client_auth", "tls_client_auth")),
	).Refused(
		wire.InvalidClient,
		"",
		"not offered",
	)
	mention(w, publish(withMethods("none", "private_key_jwt"))).Refused(wire.InvalidClient, "", "supported lacks")
}

func TestADocumentThatTakesNoCodeCannotSignAPersonIn(t *testing.T) {
	w := byConsent(testbed.New(t))
	implicit := w.Site.Publish("/implicit", members{"response_types": []string{"token"}})
	w.Browser(alice).Authorize(implicit).Failed(wire.UnauthorizedClient, "authorization_code")
	for _, types := range []any{[]string{"token", "code"}, []string{}, "code"} {
		allowed(w, w.Site.Publish("/"+rand.Text(), members{"response_types": types})).Code()
	}
}

func TestAClientCannotChooseAnIDThatNamesASiteOrAnotherParty(t *testing.T) {
	w := testbed.New(t)
	at := w.Site.URL
	w.Put("/servers/own", `{url: "`+at+`/own"}`)
	w.Put("/servers/theirs", `{url: "`+at+`/theirs", authorization_server: {issuer: "`+at+`/their-issuer"}}`)
	w.Put("/upstreams/api", `{kind: jwt, url: "`+at+`/api"}`)
	w.Put("/identity_providers/second", `{issuer: "`+at+`/provider"}`)
	list(w, at+"/*", interactive)
	for _, path := range []string{"/own", "/their-issuer", "/api", "/provider"} {
		id := w.Site.Publish(path)
		mention(w, id).Refused(wire.InvalidClient, "", "the URL of an issuer, a server or an upstream")
		wantFetches(t, w, id, 0)
	}
	recognised(mention(w, w.Site.Publish("/own-client")))

	w.Admin(http.MethodDelete, clientPath(at+"/*"), "").OK()
	root := w.Site.Publish("/")
	mention(w, root).Refused(wire.InvalidClient, "", "has no path but /")
	recognised(mention(w, list(w, root, interactive)))
}

func TestADisownedDocumentEndsItsEarlierCopy(t *testing.T) {
	key := testbed.NewKey(t)
	leaked := members{"jwks": members{"keys": []any{key.Private.Public(), key.Private}}}
	for name, test := range map[string]struct {
		change members
		listed bool
		says   string
	}{
		"another's ID":       {members{"client_id": "https://else.example/c"}, false, "not exactly its own URL"},
		"that of one listed": {members{"client_id": "https://else.example/c"}, true, "not exactly its own URL"},
		"a private key":      {leaked, true, "private or symmetric key"},
	} {
		t.Run(name, func(t *testing.T) {
			w := byConsent(testbed.New(t))
			id := w.Site.Publish("/client.json")
			if test.listed {
				list(w, id, interactive)
			}
			token := allowed(w, id).Redeem().Granted().RefreshToken

			w.Site.Serve(id, answer(http.StatusOK, `{"error": "A firewall speaks JSON."}`))
			w.Clock.Advance(usualFresh)
			recognised(mention(w, id))

			w.Site.Publish("/client.json", test.change)
			w.Clock.Advance(time.Minute)
			w.Refresh(id, token).Refused(wire.InvalidClient, "", test.says)
			w.Refresh(id, token).Refused(wire.InvalidClient, "", test.says)
			wantFetches(t, w, id, 3)

			w.Site.Serve(id, answer(http.StatusForbidden, ""))
			w.Clock.Advance(time.Minute)
			w.Refresh(id, token).Refused(wire.InvalidClient, "", test.says)

			w.Site.Publish("/client.json")
			w.Clock.Advance(time.Minute)
			w.Refresh(id, token).Granted()
		})
	}
}
