package testbed

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/wire"
)

var client = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Answer is a response, read whole.
type Answer struct {
	tb     testing.TB
	Status int
	Header http.Header
	Body   string
}

// Decode reads a JSON answer with status 2xx.
func Decode[T any](a Answer) T {
	a.tb.Helper()
	var value T
	if err := json.Unmarshal([]byte(a.OK().Body), &value); err != nil {
		a.tb.Fatalf("%v in %s", err, a.Body)
	}
	return value
}

// OK fails the test unless the status is 2xx.
func (a Answer) OK() Answer {
	a.tb.Helper()
	if a.Status < 200 || a.Status > 299 {
		a.tb.Fatalf("got %d %s, want success", a.Status, a.Body)
	}
	return a
}

// Is fails the test unless the answer has a status, and mentions each phrase.
func (a Answer) Is(status int, phrases ...string) Answer {
	a.tb.Helper()
	if a.Status != status {
		a.tb.Fatalf("got %d %s, want %d", a.Status, a.Body, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(a.Body, phrase) {
			a.tb.Fatalf("the answer does not mention %q: %s", phrase, a.Body)
		}
	}
	return a
}

// Granted fails the test unless a token was issued.
func (a Answer) Granted() wire.TokenResponse {
	a.tb.Helper()
	return Decode[wire.TokenResponse](a.Is(http.StatusOK, "access_token"))
}

// Refused fails the test unless the answer is this OAuth error, with exactly this
// reason, and mentions each phrase.
func (a Answer) Refused(code wire.ErrorCode, reason wire.Reason, phrases ...string) Answer {
	a.tb.Helper()
	var refusal wire.ErrorResponse
	if json.Unmarshal([]byte(a.Body), &refusal) != nil || refusal.Code != code || refusal.Reason != reason {
		a.tb.Fatalf("got %d %s, want error %q with reason %q", a.Status, a.Body, code, reason)
	}
	switch code {
	case wire.InvalidClient:
		return a.Is(http.StatusUnauthorized, phrases...)
	case wire.TemporarilyUnavailable:
		return a.Is(http.StatusServiceUnavailable, phrases...)
	default:
		return a.Is(http.StatusBadRequest, phrases...)
	}
}

// Send makes a request to a path below the tenant. headers are names and values in turn.
func (w *World) Send(method, path, body string, headers ...string) Answer {
	w.tb.Helper()
	request, err := http.NewRequestWithContext(w.tb.Context(), method, w.Base+path, strings.NewReader(body))
	w.must(err)
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	if w.prove != nil && (strings.HasSuffix(path, "/token") || strings.HasSuffix(path, "/device_authorization")) {
		request.Header.Add("DPoP", w.prove(w, path))
	}
	response, err := client.Do(request)
	w.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	w.must(err)
	return Answer{tb: w.tb, Status: response.StatusCode, Header: response.Header, Body: string(text)}
}

// Post sends a form, with nothing added.
func (w *World) Post(path string, form url.Values, headers ...string) Answer {
	w.tb.Helper()
	return w.Send(
		http.MethodPost,
		path,
		form.Encode(),
		append([]string{"Content-Type", "application/x-www-form-urlencoded"}, headers...)...)
}

// Form makes a form from names and values in turn. A later value replaces an
// earlier one, and an empty one counts as absent.
func Form(params ...string) url.Values {
	form := url.Values{}
	for i := 0; i+1 < len(params); i += 2 {
		form.Set(params[i], params[i+1])
	}
	return form
}

func (w *World) token(path, as string, usual []string, params []string) Answer {
	w.tb.Helper()
	return w.Post(path, Form(slices.Concat([]string{"client_id", as, "client_secret", Secret(as)}, usual, params)...))
}

// ClientCredentials asks for a client's own token. params are as for Form.
func (w *World) ClientCredentials(as string, params ...string) Answer {
	w.tb.Helper()
	return w.token("/token", as, []string{"grant_type", wire.GrantClientCredentials}, params)
}

// IDJAG is the provider's ID-JAG for editor to reach all of tickets, unless the claims say otherwise.
func (w *World) IDJAG(claims ...Claims) string {
	usual := Claims{"aud": w.Issuer, "client_id": "editor", "resource": Tickets, "scope": "tickets.read tickets.write"}
	return w.Provider.Sign(wire.TypIDJAG, append([]Claims{usual}, claims...)...)
}

// Redeem presents an ID-JAG as editor.
func (w *World) Redeem(assertion string, params ...string) Answer {
	w.tb.Helper()
	return w.token("/token", "editor", []string{"grant_type", wire.GrantJWTBearer, "assertion", assertion}, params)
}

// IDToken is the provider's ID token for editor.
func (w *World) IDToken(claims ...Claims) string {
	return w.Provider.Sign("JWT", append([]Claims{{"aud": "editor-at-corp"}}, claims...)...)
}

// RequestIDJAG brings an ID token to /idp as editor, for tickets.
func (w *World) RequestIDJAG(idToken string, params ...string) Answer {
	w.tb.Helper()
	return w.token("/idp/token", "editor", []string{
		"grant_type",
		wire.GrantTokenExchange,
		"requested_token_type",
		wire.TokenTypeIDJAG,
		"subject_token",
		idToken,
		"subject_token_type",
		wire.TokenTypeIDToken,
		"audience",
		w.Issuer,
		"resource",
		Tickets,
	}, params)
}

// Exchange trades an access token for one for the CRM, as tickets-server.
func (w *World) Exchange(accessToken string, params ...string) Answer {
	w.tb.Helper()
	return w.token("/token", "tickets-server", []string{
		"grant_type",
		wire.GrantTokenExchange,
		"subject_token",
		accessToken,
		"subject_token_type",
		wire.TokenTypeAccessToken,
		"resource",
		CRM,
	}, params)
}

// Admin calls the admin API as ops, the owner. The body may be YAML.
func (w *World) Admin(method, path, body string) Answer {
	w.tb.Helper()
	return w.AdminAs("ops", method, path, body)
}

// AdminAs calls the admin API as a client.
func (w *World) AdminAs(as, method, path, body string) Answer {
	w.tb.Helper()
	token := w.Holding(nil).ClientCredentials(as, "resource", w.Issuer+"/admin/api").Granted().AccessToken
	return w.Send(
		method,
		"/admin/api/v1"+path,
		body,
		"Authorization",
		"Bearer "+token,
		"Content-Type",
		"application/json",
	)
}

// Put creates or replaces an object, such as "/rules/freeze".
func (w *World) Put(path, body string) {
	w.tb.Helper()
	w.Admin(http.MethodPut, path, body).OK()
}

// Receipt reads the receipt that an answer names.
func (w *World) Receipt(of Answer) receipt.Receipt {
	w.tb.Helper()
	id := of.Header.Get(wire.ReceiptHeader)
	if id == "" {
		w.tb.Fatalf("the answer names no receipt: %d %s", of.Status, of.Body)
	}
	return Decode[receipt.Receipt](w.Admin(http.MethodGet, "/receipts/"+id, ""))
}

// Claims verifies a token's type, and its signature against the published keys of
// the issuer that should make that type.
func (w *World) Claims(typ, token string) wire.Claims {
	w.tb.Helper()
	path := "/jwks"
	if typ != wire.TypAccessToken && typ != wire.TypCaller {
		path = "/idp/jwks"
	}
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})
	w.must(err)
	if got := parsed.Headers[0].ExtraHeaders[jose.HeaderType]; got != typ {
		w.tb.Fatalf("typ is %v, want %s", got, typ)
	}
	var claims wire.Claims
	w.must(parsed.Claims(Decode[jose.JSONWebKeySet](w.Send(http.MethodGet, path, "")), &claims))
	return claims
}
