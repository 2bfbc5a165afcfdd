package enforcer

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/wire"
)

// A denial is the answer to a request that does not reach the MCP server. Its
// description never repeats anything of the request.
type denial struct {
	status      int
	code        wire.ErrorCode
	description string
	// body, unless nil, is the JSON-RPC error for a message that cannot be read.
	body      []byte
	challenge bool     // The fault is in the credentials, so WWW-Authenticate is due.
	scopes    []string // What to ask for, if not all that the metadata lists.
	schemes   []scheme // Those to challenge with, if not the one that the request used.
}

// under names the schemes of the challenges, unless they have been named.
func (d *denial) under(schemes ...scheme) *denial {
	if d.schemes == nil {
		d.schemes = schemes
	}
	return d
}

// missingToken has no error code (RFC 6750 §3.1).
func missingToken() *denial {
	const text = "send an access token in the Authorization header"
	return &denial{status: http.StatusUnauthorized, description: text, challenge: true}
}

func invalidRequest(description string) *denial {
	return &denial{status: http.StatusBadRequest, code: wire.InvalidRequest, description: description, challenge: true}
}

func invalidToken(description string) *denial {
	return &denial{status: http.StatusUnauthorized, code: wire.InvalidToken, description: description, challenge: true}
}

// badProof is a 401 whatever the fault, as MCP's DPoP profile requires.
func badProof(code wire.ErrorCode, description string) *denial {
	return &denial{status: http.StatusUnauthorized, code: code, description: description, challenge: true}
}

// insufficientScope challenges for the scopes that are missing and those to keep, so that stepping up loses none.
func insufficientScope(kept, missing []string, sentAs scheme) *denial {
	d := &denial{
		status:      http.StatusForbidden,
		code:        wire.InsufficientScope,
		description: "the token lacks the scope " + strings.Join(missing, " ") + "; sign in again, and ask for it",
		challenge:   true,
		scopes:      scopeSet(kept, missing),
	}
	if sentAs == schemeDPoP { // The Go SDK's client steps up only on a Bearer challenge.
		return d.under(schemeDPoP, schemeBearer)
	}
	return d
}

func unreadableBody(status int, description string) *denial {
	return &denial{status: status, code: wire.InvalidRequest, description: description}
}

func unavailable(description string) *denial {
	return &denial{status: http.StatusServiceUnavailable, code: wire.TemporarilyUnavailable, description: description}
}

// keysUnavailable is not a 401, on which a client would throw away a good token.
func keysUnavailable() *denial {
	return unavailable("the authorization server's keys cannot be fetched; try again")
}

func tooManyProofs() *denial {
	return unavailable("too many recent DPoP proofs to remember another; try again")
}

func usedProof() *denial {
	return badProof(wire.InvalidDPoPProof, "the DPoP proof has been used; make a new one for each request")
}

func (e *Enforcer) deny(w http.ResponseWriter, r *http.Request, d *denial) {
	e.log.DebugContext(r.Context(), "guard refused a request", "status", d.status, "cause", d.description)

	header := w.Header()
	header.Set("Cache-Control", "no-store")
	if d.challenge {
		header.Del("WWW-Authenticate")
		scopes := scopeSet(e.scopes, d.scopes)
		if d.scopes == nil {
			scopes = e.allScopes(r.Context())
		}
		for _, s := range d.schemes {
			header.Add("WWW-Authenticate", e.challenge(s, d, scopes))
		}
	}
	if d.status == http.StatusServiceUnavailable {
		header.Set("Retry-After", strconv.Itoa(int(fetchInterval/time.Second)))
	}
	if d.body != nil {
		writeJSON(w, d.status, d.body)
		return
	}
	if d.code == "" {
		http.Error(w, d.description, d.status)
		return
	}
	header.Set("Content-Type", "application/json")
	w.WriteHeader(d.status)
	body := wire.ErrorResponse{Code: d.code, Description: d.description}
	_ = json.NewEncoder(w).Encode(body) // Fails only when the client has gone.
}

// challenge returns a value of WWW-Authenticate (RFC 6750 §3, RFC 9449 §7.1, RFC 9728 §5.1).
// Every value is printable ASCII, which Go quotes as HTTP does.
func (e *Enforcer) challenge(s scheme, d *denial, scopes []string) string {
	var params []string
	add := func(name, value string) {
		if value != "" {
			params = append(params, name+"="+strconv.Quote(value))
		}
	}
	if d.code != "" {
		add("error", string(d.code))
		add("error_description", d.description)
	}
	if s == schemeDPoP {
		add("algs", strings.Join(dpop.Algorithms(), " "))
	}
	add("scope", strings.Join(scopes, " "))
	add("resource_metadata", e.metadata.url)
	return string(s) + " " + strings.Join(params, ", ")
}
