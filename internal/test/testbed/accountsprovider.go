package testbed

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/test/testidp"

	"golang.org/x/oauth2"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// AccountTokenLife is how long the access tokens of an Accounts last.
const AccountTokenLife = time.Hour

// SlackBotToken is what a provider shaped as Slack gives beside the person's token.
const SlackBotToken = "xoxb-the-bot"

type accountGrant struct {
	request url.Values
	email   string
	scopes  []string
	ended   bool
}

type accountToken struct {
	grant  *accountGrant
	expiry time.Time
}

func (p *accountsProvider) live(token string) *accountGrant {
	if found, ok := p.access[token]; ok && !found.grant.ended && p.clock.Now().Before(found.expiry) {
		return found.grant
	}
	return nil
}

func (p *accountsProvider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var person struct{ Email string }
	_ = json.Unmarshal([]byte(r.Header.Get(testidp.PersonHeader)), &person) // A real browser does not say who it is.
	request, code := r.URL.Query(), rand.Text()
	grant := &accountGrant{request: request, email: person.Email, scopes: strings.Fields(request.Get("scope"))}
	if p.shape == catalog.SlackAccounts {
		grant.scopes = strings.Split(request.Get("user_scope"), ",")
	}
	if p.habits.Grants != nil {
		grant.scopes = p.habits.Grants
	}
	p.codes[code], p.heard.Authorization = grant, request
	answer := Form("code", code, "state", request.Get("state"), "iss", p.issuer)
	if p.habits.Answer != nil {
		p.habits.Answer(answer)
	}
	w.Header().Set("Location", request.Get("redirect_uri")+"?"+answer.Encode())
	w.WriteHeader(http.StatusFound)
}

// behindHabits runs Before without the lock, so that it may wait.
func (p *accountsProvider) behindHabits(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, 1<<16)
		_ = r.ParseForm()
		p.mu.Lock()
		before := p.habits.Before
		p.mu.Unlock()
		if before != nil && before(w, r) {
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		handle(w, r)
	}
}

func knowsClient(r *http.Request) bool {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostForm.Get("client_id"), r.PostForm.Get("client_secret")
	}
	return id == AccountsClientID && secret == AccountsSecret
}

func isPublicClient(r *http.Request) bool {
	_, _, basic := r.BasicAuth()
	return !basic && !r.PostForm.Has("client_secret") && r.PostForm.Get("client_id") == AccountsClientID
}

// fitsChallenge requires PKCE, but for Slack, where it is a choice, and for a provider that lacks it.
func (p *accountsProvider) fitsChallenge(request, form url.Values) bool {
	if !request.Has("code_challenge") && !request.Has("code_challenge_method") && !form.Has("code_verifier") {
		return p.shape == catalog.SlackAccounts || p.habits.LacksPKCE
	}
	return !p.habits.LacksPKCE && request.Get("code_challenge_method") == "S256" &&
		oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) == request.Get("code_challenge")
}

func (p *accountsProvider) token(w http.ResponseWriter, r *http.Request) {
	p.heard.Token = r.PostForm
	isSlacksPKCE := p.shape == catalog.SlackAccounts && r.PostForm.Has("code_verifier")
	switch {
	case isSlacksPKCE && !p.habits.EnablesPKCE:
		p.answer(w, http.StatusOK, Claims{"error": "pkce_not_allowed"})
	case isSlacksPKCE && !isPublicClient(r), !isSlacksPKCE && !knowsClient(r):
		p.answer(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
	case r.PostForm.Get("grant_type") == wire.GrantRefreshToken:
		p.renew(w, r.PostForm.Get("refresh_token"))
	default:
		p.redeem(w, r.PostForm)
	}
}

func (p *accountsProvider) redeem(w http.ResponseWriter, form url.Values) {
	p.heard.Redemptions++
	grant := p.codes[form.Get("code")]
	delete(p.codes, form.Get("code"))
	if grant == nil || form.Get("redirect_uri") != grant.request.Get("redirect_uri") ||
		!p.fitsChallenge(grant.request, form) {
		p.answer(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
		return
	}
	offline := true
	switch p.shape {
	case catalog.GoogleAccounts:
		offline = grant.request.Get("access_type") == "offline"
	case catalog.MicrosoftAccounts, catalog.AtlassianAccounts:
		offline = slices.Contains(strings.Fields(grant.request.Get("scope")), wire.ScopeOfflineAccess)
	default:
	}
	tokens := p.issue(grant, offline)
	if p.shape == catalog.SlackAccounts {
		tokens = Claims{
			"access_token": SlackBotToken,
			"token_type":   "bot",
			"scope":        "commands",
			"authed_user":  tokens,
		}.With(
			p.habits.Tokens,
		)
	}
	p.answer(w, http.StatusOK, tokens)
}

func (p *accountsProvider) renew(w http.ResponseWriter, token string) {
	p.heard.Refreshes++
	switch grant := p.refresh[token]; {
	case grant != nil && !grant.ended:
		rotates := p.shape != catalog.GoogleAccounts
		if rotates {
			delete(p.refresh, token)
		}
		p.answer(w, http.StatusOK, p.issue(grant, rotates))
	case p.shape == catalog.GitHubAccounts:
		p.answer(w, http.StatusOK, Claims{"error": "bad_refresh_token"})
	case p.shape == catalog.SlackAccounts:
		p.answer(w, http.StatusOK, Claims{"error": "invalid_refresh_token"})
	case p.shape == catalog.AtlassianAccounts:
		p.answer(
			w,
			http.StatusForbidden,
			Claims{"error": "invalid_grant", "error_description": "Unknown or invalid refresh token."},
		)
	case p.shape == catalog.MicrosoftAccounts:
		p.answer(w, http.StatusBadRequest, Claims{"error": "interaction_required"})
	default:
		p.answer(
			w,
			http.StatusBadRequest,
			Claims{"error": "invalid_grant", "error_description": "No grant has " + token},
		)
	}
}

func (p *accountsProvider) issue(grant *accountGrant, refreshable bool) Claims {
	access, life := "access-"+rand.Text(), int(AccountTokenLife.Seconds())
	p.access[access] = accountToken{grant: grant, expiry: p.clock.Now().Add(AccountTokenLife)}
	p.heard.AccessTokens = append(p.heard.AccessTokens, access)
	tokens := Claims{
		"access_token": access,
		"token_type":   "Bearer",
		"expires_in":   life,
		"scope":        strings.Join(grant.scopes, " "),
	}
	if refreshable {
		refresh := "refresh-" + rand.Text()
		tokens["refresh_token"], p.refresh[refresh] = refresh, grant
		p.heard.RefreshTokens = append(p.heard.RefreshTokens, refresh)
	}
	switch p.shape {
	case catalog.GitHubAccounts:
		tokens["token_type"], tokens["scope"] = "bearer", strings.Join(grant.scopes, ",")
	case catalog.SlackAccounts:
		tokens["token_type"], tokens["scope"] = "user", strings.Join(grant.scopes, ",")
	case catalog.MicrosoftAccounts:
		tokens["expires_in"] = fmt.Sprint(life)
	default:
	}
	return tokens.With(p.habits.Tokens)
}

func (p *accountsProvider) answer(w http.ResponseWriter, status int, members Claims) {
	switch p.shape {
	case catalog.GitHubAccounts:
		form := url.Values{}
		for name, value := range members {
			form.Set(name, fmt.Sprint(value))
		}
		w.Header().Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
		_, _ = w.Write([]byte(form.Encode()))
		return
	case catalog.SlackAccounts:
		members["ok"], status = members["error"] == nil, http.StatusOK
	default:
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(members)
}

func (p *accountsProvider) revoke(w http.ResponseWriter, r *http.Request) {
	p.heard.Revocations++
	switch {
	case p.shape == catalog.SlackAccounts:
		p.revokeAsSlack(w, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	case !knowsClient(r):
		w.WriteHeader(http.StatusUnauthorized)
	case p.shape == catalog.GitHubAccounts:
		p.revokeAsGitHub(w, r)
	default: // RFC 7009
		for _, grant := range []*accountGrant{p.refresh[r.PostForm.Get("token")], p.live(r.PostForm.Get("token"))} {
			if grant != nil {
				grant.ended = true
			}
		}
	}
}

// revokeAsSlack ends one token, and not its grant.
func (p *accountsProvider) revokeAsSlack(w http.ResponseWriter, token string) {
	if p.live(token) == nil && p.refresh[token] == nil {
		p.answer(w, http.StatusOK, Claims{"error": "invalid_auth"})
		return
	}
	delete(p.access, token)
	delete(p.refresh, token)
	p.answer(w, http.StatusOK, Claims{"revoked": true})
}

// revokeAsGitHub takes a live access token, and ends all that its person has granted us.
func (p *accountsProvider) revokeAsGitHub(w http.ResponseWriter, r *http.Request) {
	var body map[string]string
	if r.Method != http.MethodDelete || json.NewDecoder(r.Body).Decode(&body) != nil ||
		p.live(body["access_token"]) == nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	email := p.live(body["access_token"]).email
	for _, token := range p.access {
		token.grant.ended = token.grant.ended || token.grant.email == email
	}
	w.WriteHeader(http.StatusNoContent)
}
