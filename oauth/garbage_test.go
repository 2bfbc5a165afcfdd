package oauth_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

var (
	// These have the shape of a code or a refresh token.
	falseHandles = []string{"authzc_0_\x00\xff_x", "authzr_99999999999999999999_a_b", "authzr___"}

	authorizationParameters = []string{
		"response_type",
		"client_id",
		"redirect_uri",
		"state",
		"code_challenge",
		"code_challenge_method",
		"scope",
		"resource",
		"nonce",
		"prompt",
		"max_age",
		"response_mode",
		"dpop_jkt",
		"\x00\xff",
	}
)

func garbageFor(parameter string) []string {
	if strings.HasSuffix(parameter, "code") || strings.HasSuffix(parameter, "token") {
		return slices.Concat(garbage, falseHandles)
	}
	return garbage
}

func isOurFailure(answer testbed.Answer) bool {
	unfetched := strings.Contains(answer.Body, "document could not be fetched")
	return answer.Status >= 500 && !unfetched ||
		strings.Contains(answer.Header.Get("Location"), string(wire.TemporarilyUnavailable))
}

func TestGarbageInASignInOrItsTokensIsNeverOurFailure(t *testing.T) {
	testbed.Each(t, func(t *testing.T, w *testbed.World) {
		b := w.WithSignIn().WithDevices().Browser(ana)
		tokens, atIDP, prompt := signIn(w, "ide"), b.AuthorizeAtIDP("ide").Redeem().Granted(), b.Authorize("cli")
		redeemed := func(flow *testbed.Flow) testbed.Answer {
			if flow.Left == nil || !flow.Left.Query().Has("code") {
				return flow.Answer
			}
			return flow.Redeem()
		}
		for kind, test := range map[string]struct {
			parameters []string
			send       func(params ...string) testbed.Answer
		}{
			"authorization": {authorizationParameters, func(p ...string) testbed.Answer {
				return redeemed(b.Authorize("ide", p...))
			}},
			"sign-in at /idp": {[]string{"scope", "resource", "nonce"}, func(p ...string) testbed.Answer {
				return redeemed(b.AuthorizeAtIDP("ide", p...))
			}},
			"consent": {[]string{"request", "token", "decision"}, func(p ...string) testbed.Answer {
				return b.Submit(prompt.Page, consentForm, p...).Answer
			}},
			"code": {
				[]string{"code", "code_verifier", "redirect_uri", "scope", "resource", "audience"},
				func(p ...string) testbed.Answer {
					return b.Authorize("ide").Redeem(p...)
				},
			},
			"device": {[]string{"client_id", "scope", "resource", "dpop_jkt"}, func(p ...string) testbed.Answer {
				begun := w.PostAs("kiosk", devicePath, append([]string{"resource", testbed.Tickets}, p...)...)
				if begun.Status != http.StatusOK {
					return begun
				}
				return b.Load(testbed.Decode[wire.DeviceAuthorization](begun).VerificationURIComplete, nil).Answer
			}},
			"device's page": {[]string{"user_code", "token", "decision"}, func(p ...string) testbed.Answer {
				return b.Submit(b.OpenDevice(w.BeginDevice("terminal")), consentForm, p...).Answer
			}},
			"poll": {[]string{"device_code", "scope", "resource"}, func(p ...string) testbed.Answer {
				d := w.BeginDevice("terminal")
				b.AnswerDevice(d, "allow").OK()
				return d.Poll(p...)
			}},
			"refresh": {[]string{"refresh_token", "scope", "resource", "audience"}, func(p ...string) testbed.Answer {
				return w.Refresh("ide", tokens.RefreshToken, p...)
			}},
			"ID-JAG request": {
				[]string{"subject_token", "scope", "resource", "audience"},
				func(p ...string) testbed.Answer {
					return w.RequestIDJAGAs("ide", wire.TokenTypeRefreshToken, atIDP.RefreshToken, p...)
				},
			},
			"revocation": {[]string{"token", "token_type_hint", "client_id"}, func(p ...string) testbed.Answer {
				return w.Revoke("ide", "text", p...)
			}},
			"introspection": {[]string{"token", "token_type_hint", "client_id"}, func(p ...string) testbed.Answer {
				return w.Introspect(tokens.AccessToken, p...)
			}},
		} {
			for _, name := range test.parameters {
				for _, value := range garbageFor(name) {
					if answer := test.send(name, value); isOurFailure(answer) {
						t.Errorf(
							"%s with %q=%q got %d %s %s",
							kind,
							name,
							value,
							answer.Status,
							answer.Header.Get("Location"),
							answer.Body,
						)
					}
				}
			}
		}
		// A request is stored while its person signs in.
		for _, value := range garbage {
			w.Browser(ana).Authorize("ide", "state", value, value, value).Code()
		}
		for _, value := range []string{"", "\xff\"\\", "e30.e30.e30"} {
			w.UserInfo(value).Is(http.StatusUnauthorized)
		}
	})
}
