package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/authz/authz/internal/test/assert"
)

const (
	deviceIssuer = "https://authz.example"
	deviceCode   = "device-code-0123456789"
	deviceSecret = "client-secret-0123456789"
)

// scriptedIssuer answers polls in turn, and then with its last answer. It needs no network, so the clock can be false.
type scriptedIssuer struct {
	page    string
	answers []string
	began   time.Time
	polled  []int
}

func (s *scriptedIssuer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.URL.Path != "/token" {
		const begun = `{"device_code": %q, "user_code": "AB\u001bC", "verification_uri": %q, "expires_in": 90}`
		fmt.Fprintf(w, begun, deviceCode, s.page)
		return w.Result(), nil
	}
	answer := s.answers[min(len(s.polled), len(s.answers)-1)]
	s.polled = append(s.polled, int(time.Since(s.began).Seconds()))
	switch answer {
	case "token":
		fmt.Fprint(w, `{"access_token": "a", "token_type": "Bearer"}`)
	case "outage":
		w.WriteHeader(http.StatusBadGateway)
	default:
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error": %q, "error_description": "%s %s"}`, answer, deviceCode, deviceSecret)
	}
	return w.Result(), nil
}

func TestADevicePollsAsItIsTold(t *testing.T) {
	const page, pending = deviceIssuer + "/device", "authorization_pending"
	for name, test := range map[string]struct {
		page    string
		answers []string
		polled  []int
		failure string
	}{
		"slow_down lasts":      {page, []string{pending, "slow_down", pending, "token"}, []int{5, 10, 20, 30}, ""},
		"an outage passes":     {page, []string{"outage", "outage", pending, "token"}, []int{5, 15, 35, 40}, ""},
		"an outage lasts":      {page, []string{"temporarily_unavailable"}, []int{5, 15, 35, 75}, "last poll failed"},
		"nobody answers":       {page, []string{"slow_down"}, []int{5, 15, 30, 50, 75}, "nobody confirmed"},
		"a no ends it":         {page, []string{"access_denied"}, []int{5}, "[secret] [secret]"},
		"the page is not ours": {deviceIssuer + ".net/device", nil, nil, "not at the issuer"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				issuer := &scriptedIssuer{page: test.page, answers: test.answers, began: time.Now()}
				c := &Client{
					HTTP:     &http.Client{Transport: issuer},
					config:   Config{Issuer: deviceIssuer, Credential: Credential{ClientSecret: deviceSecret}},
					metadata: metadata{TokenEndpoint: deviceIssuer + "/token", DeviceEndpoint: deviceIssuer + "/begin"},
				}
				_, err := c.DeviceToken(t.Context(), Request{}, func(shown, code string) error {
					assert.Equal(t, "what is shown", shown+" "+code, page+" AB C")
					return nil
				})
				assert.ErrorOrNil(t, "the sign-in", err, test.failure)
				assert.DeepEqual(t, "the seconds of the polls", issuer.polled, test.polled)
			})
		})
	}
}
