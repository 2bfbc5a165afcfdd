package enforcer

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/wire"
)

const metadataParam = `resource_metadata="https://mcp.example.com` + wellKnown + `/tickets"`

func TestWhereATokenMayCome(t *testing.T) {
	w := newWorld(t)
	token := w.token(nil)
	const bare = `Bearer scope="tickets.read", ` + metadataParam
	for name, c := range map[string]struct {
		headers          []string
		query, challenge string
		status           int
	}{
		"header":       {headers: []string{"Bearer " + token}, status: 200},
		"lower case":   {headers: []string{"bearer  " + token}, status: 200},
		"nowhere":      {status: 401, challenge: bare},
		"other scheme": {headers: []string{"Basic " + token}, status: 401, challenge: bare},
		"query":        {query: "access_token=" + token, status: 401, challenge: bare},
		"empty":        {headers: []string{"Bearer"}, status: 401, challenge: `error="invalid_token"`},
		"two headers": {
			headers:   []string{"Bearer " + token, "Bearer " + token},
			status:    400,
			challenge: `error="invalid_request"`,
		},
		"header and query": {
			headers:   []string{"Bearer " + token},
			query:     "access_token=" + token,
			status:    400,
			challenge: `error="invalid_request"`,
		},
	} {
		r := w.post("", "")
		r.Header["Authorization"], r.URL.RawQuery = c.headers, c.query
		got, _ := w.serve(r)
		assert.Equal(t, name, got.Code, c.status)
		assert.Contains(t, got.Header().Get("WWW-Authenticate"), c.challenge)
	}
}

func TestAcceptedTokens(t *testing.T) {
	w := newWorld(t)
	now := w.now().Unix()
	for name, token := range map[string]string{
		"full media type":     sign(w.key, "application/AT+JWT", w.claims(nil)),
		"audience in a list":  w.token(claimSet{"aud": []string{testResource}}),
		"audience respelt":    w.token(claimSet{"aud": "HTTPS://MCP.example.com:443/tickets"}),
		"last second":         w.token(claimSet{"exp": now + 1}),
		"issuer's clock fast": w.token(claimSet{"iat": now + 60, "nbf": now + 60}),
	} {
		assert.Equal(t, name, w.status(token), http.StatusOK)
	}
}

func TestRefusedTokens(t *testing.T) {
	w := newWorld(t)
	now := w.now().Unix()
	encode := func(c claimSet) string { return base64.RawURLEncoding.EncodeToString(assert.Must(json.Marshal(c))) }
	parts := strings.Split(w.token(nil), ".")
	signedBy := func(key jose.JSONWebKey) string { return sign(key, wire.TypAccessToken, w.claims(nil)) }
	unnamed := w.key
	unnamed.KeyID = ""

	for name, c := range map[string]struct{ token, cause string }{
		"not a JWT": {"opaque", "not a JWT"},
		"too long":  {w.token(claimSet{"pad": strings.Repeat("x", maxTokenBytes)}), "longer than"},
		"unsigned": {
			encode(claimSet{"alg": "none", "typ": "at+jwt", "kid": "first"}) + "." + parts[1] + ".",
			"allowed algorithm",
		},
		"HS256": {
			signedBy(jose.JSONWebKey{Key: []byte(rand.Text() + rand.Text()), KeyID: "first", Algorithm: "HS256"}),
			"allowed algorithm",
		},
		"JSON form": {
			assert.Must(jose.ParseSignedCompact(w.token(nil), allowedAlgorithms)).FullSerialize(),
			"not a JWT",
		},
		"ID token":          {sign(w.key, "JWT", w.claims(nil)), "typ"},
		"ID-JAG":            {sign(w.key, wire.TypIDJAG, w.claims(nil)), "typ"},
		"no kid":            {signedBy(unnamed), "names no key"},
		"unknown key":       {signedBy(newKey("other")), "not one of the issuer's"},
		"wrong key":         {signedBy(newKey("first")), "signature"},
		"edited claims":     {parts[0] + "." + encode(w.claims(claimSet{"sub": "bob"})) + "." + parts[2], "signature"},
		"exp as text":       {w.token(claimSet{"exp": "1900000000"}), "malformed"},
		"issuer with slash": {w.token(claimSet{"iss": w.issuer + "/"}), "another issuer"},
		"other tenant":      {w.token(claimSet{"iss": w.authz.URL}), "another issuer"},
		"no audience":       {w.token(claimSet{"aud": nil}), "audience"},
		"shorter audience":  {w.token(claimSet{"aud": "https://mcp.example.com"}), "audience"},
		"longer audience":   {w.token(claimSet{"aud": testResource + "/"}), "audience"},
		"two audiences":     {w.token(claimSet{"aud": []string{testResource, w.crm}}), "audience"},
		"no sub":            {w.token(claimSet{"sub": nil}), "lacks"},
		"SUB for sub":       {w.token(claimSet{"sub": nil, "SUB": "alice"}), "lacks"},
		"no client_id":      {w.token(claimSet{"client_id": nil}), "lacks"},
		"no jti":            {w.token(claimSet{"jti": nil}), "lacks"},
		"no iat":            {w.token(claimSet{"iat": nil}), "lacks"},
		"no exp":            {w.token(claimSet{"exp": nil}), "lacks"},
		"just expired":      {w.token(claimSet{"exp": now}), "expired"},
		"future iat":        {w.token(claimSet{"iat": now + 61}), "not valid yet"},
		"future nbf":        {w.token(claimSet{"nbf": now + 61}), "not valid yet"},
		"key-bound":         {w.token(claimSet{"cnf": claimSet{"jkt": "thumbprint"}}), "bound to a key"},
		"empty cnf":         {w.token(claimSet{"cnf": claimSet{}}), "bound to a key"},
	} {
		got, _ := w.serve(w.post(c.token, ""))
		assert.Equal(t, name, got.Code, http.StatusUnauthorized)
		for _, want := range []string{`Bearer error="invalid_token"`, c.cause, `scope="tickets.read"`, metadataParam} {
			assert.Contains(t, challengeOf(got, schemeBearer), want)
		}
	}
}

func TestScopes(t *testing.T) {
	w := newWorld(t, withToolScopes)
	const all = "tickets.admin tickets.read tickets.write"
	for name, c := range map[string]struct{ held, body, needed string }{
		"unlisted tool":        {"tickets.read", callOf("search"), ""},
		"every scope":          {all, callOf("purge"), ""},
		"prompt of that name":  {"tickets.read", `{"method":"prompts/get","params":{"name":"purge"}}`, ""},
		"no scope":             {"", callOf("search"), "tickets.read"},
		"longer scope":         {"tickets.readonly", callOf("search"), "tickets.read"},
		"one of the tool's":    {"tickets.read tickets.write", callOf("purge"), all},
		"only the tool's":      {"tickets.admin tickets.write", callOf("purge"), all},
		"all named at once":    {"", callOf("purge"), all},
		"escaped in the JSON ": {"tickets.read", `{"\u006dethod":"tools\/call","params":{"name":"p\u0075rge"}}`, all},
	} {
		r := w.post(w.token(claimSet{"scope": c.held}), c.body)
		r.Header.Set("Mcp-Method", "tools/call")
		r.Header.Set("Mcp-Name", "search")
		got, _ := w.serve(r)
		if c.needed == "" {
			assert.Equal(t, name, got.Code, http.StatusOK)
			continue
		}
		assert.Equal(t, name, got.Code, http.StatusForbidden)
		assert.Contains(t, got.Header().Get("WWW-Authenticate"), `Bearer error="insufficient_scope"`)
		assert.Contains(t, got.Header().Get("WWW-Authenticate"), `scope="`+c.needed+`", `+metadataParam)
	}
}

func TestTheServerGetsNoAuthorizationHeader(t *testing.T) {
	w := newWorld(t)
	token := w.token(nil)
	r := w.post(token, "")
	_, admitted := w.serve(r)
	assert.Equal(t, "headers passed on", len(admitted.Header.Values("Authorization")), 0)
	assert.Equal(t, "the original request's header", r.Header.Get("Authorization"), "Bearer "+token)
}
