package enforcer

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/wire"
)

// Protect returns a handler that passes to next only the messages that are allowed, without their token.
func (e *Enforcer) Protect(next http.Handler) http.Handler { return e.protect(next, nil) }

func (e *Enforcer) protect(next http.Handler, forwarding *wire.EvaluationContext) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.EscapedPath(); {
		case wire.SameButForSlash(path, e.metadata.path):
			e.serveMetadata(w, r)
			return
		case path == e.card.Path:
			e.card.ServeHTTP(w, r)
			return
		}
		r = r.Clone(r.Context()) // The header and the body are about to be replaced.
		caller, denied := e.admit(w, r)
		if denied != nil {
			e.deny(w, r, denied.under(e.schemeFor(r)))
			return
		}
		req := &request{Enforcer: e, next: next, forwarding: forwarding, incoming: r, caller: caller}
		switch {
		case caller.token.claims.Inspects() && forwarding != nil:
			req.serveInspector(w)
		case caller.token.claims.Inspects() || e.offline:
			serveAs(caller, next, w, r)
		default:
			req.serve(w)
		}
	})
}

func (e *Enforcer) admit(w http.ResponseWriter, r *http.Request) (*Caller, *denial) {
	if token, ok := r.Context().Value(admittedKey{}).(*verifiedToken); ok && e.verifier.authority != nil {
		return newCaller(e, token), nil // The decision checks the token again, for this server.
	}
	if denied := e.checkOrigin(r); denied != nil {
		return nil, denied
	}
	sentAs, raw, denied := e.presentedToken(r)
	if denied != nil {
		return nil, denied
	}
	token, denied := e.verifier.verify(r.Context(), raw)
	if denied != nil {
		return nil, denied
	}
	proof, denied := e.possession.check(w.Header(), r, sentAs, token)
	if denied != nil {
		return nil, denied
	}
	if proof != nil && (e.offline || token.claims.Inspects()) { // No decision will spend it.
		if denied := e.possession.spent.spend(proof, token.claims.Subject); denied != nil {
			return nil, denied
		}
	}
	if token.claims.Inspects() {
		if denied := e.admitInspector(w, r, token); denied != nil {
			return nil, denied
		}
		return newCaller(e, token), nil
	}
	needed, denied := e.neededScopes(w, r)
	if denied != nil {
		return nil, denied
	}
	caller := newCaller(e, token)
	if proof != nil {
		caller.proof = &wire.Proof{ID: proof.ID, Expiry: proof.Expiry.Unix()}
	}
	if missing := slices.DeleteFunc(slices.Clone(needed), caller.HasScope); len(missing) > 0 {
		return nil, insufficientScope(needed, missing, sentAs)
	}
	return caller, nil
}

// neededScopes returns every scope that the request needs, so that one step-up is enough.
func (e *Enforcer) neededScopes(w http.ResponseWriter, r *http.Request) ([]string, *denial) {
	hasMessage := r.Method == http.MethodPost || r.ContentLength != 0
	if len(e.toolScopes) == 0 || !hasMessage {
		return e.scopes, nil
	}
	msg, denied := peekMessage(w, r)
	if denied != nil {
		return nil, denied
	}
	if scopes, listed := e.toolScopes[msg.tool]; listed && msg.method == wire.CallTool {
		return scopes, nil
	}
	return e.scopes, nil
}

// serveAs calls next with the caller where the SDK looks for it. Only the SDK's
// own middleware can write there, and it insists on a bearer token, so it is
// shown a placeholder.
func serveAs(caller *Caller, next http.Handler, w http.ResponseWriter, r *http.Request) {
	verified := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		return caller.tokenInfo(), nil
	}
	withoutHeader := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Authorization")
		r.Header.Del(dpop.Header)
		next.ServeHTTP(w, r)
	})
	r.Header.Set("Authorization", "Bearer verified")
	auth.RequireBearerToken(verified, nil)(withoutHeader).ServeHTTP(w, r)
}

// hostedClients may send their own Origin, though no page is calling. Like any caller, they need a token.
var hostedClients = []string{"https://claude.ai", "https://claude.com", "https://chatgpt.com"}

// asOrigin spells an origin as browsers do (RFC 6454 §6.2). It returns "" for what is not one.
func asOrigin(raw string) string {
	raw = strings.TrimSuffix(strings.ToLower(raw), "/")
	u, err := url.Parse(raw)
	if err != nil || u.Scheme == "" || u.Hostname() == "" || originOf(u) != raw || strings.Contains(raw, "*") {
		return ""
	}
	if canonical, err := wire.CanonicalResource(raw); err == nil {
		return canonical
	}
	return raw // An application's own scheme has no default port.
}

// checkOrigin is MCP's defence against DNS rebinding (Streamable HTTP, "Security & Endpoint").
// It takes nothing from Host, which a page that rebinds has chosen too.
func (e *Enforcer) checkOrigin(r *http.Request) *denial {
	sent := r.Header["Origin"]
	if len(sent) == 0 || len(sent) == 1 && slices.Contains(e.origins, sent[0]) {
		return nil
	}
	e.originWarnings.Do(func() {
		e.log.WarnContext(r.Context(), "guard refused an Origin that is not among its allowed origins",
			"origin", fmt.Sprintf("%.200s", asOrigin(sent[0])))
	})
	const text = "the request's Origin is not among this server's allowed origins"
	return &denial{status: http.StatusForbidden, code: wire.AccessDenied, description: text}
}

// maxOpen is for one subject at one server, in one process.
const maxOpen = 2000

// openRequests keeps one subject's streams and slow calls from taking the places of all others.
type openRequests struct {
	mu        sync.Mutex
	bySubject map[string]int
}

// enter must be followed by leave, unless it refuses.
func (o *openRequests) enter(subject string, most int) *denial {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bySubject[subject] >= most {
		const text = "this caller has too many requests and streams under way; end some, and try again"
		return &denial{status: http.StatusTooManyRequests, code: wire.TemporarilyUnavailable, description: text}
	}
	o.bySubject[subject]++
	return nil
}

func (o *openRequests) leave(subject string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bySubject[subject]--; o.bySubject[subject] == 0 {
		delete(o.bySubject, subject)
	}
}
