package grant

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/grant/commit"
	"github.com/authz/authz/internal/wire"
)

// ErrProofReplayed refuses a DPoP proof that any replica has seen (RFC 9449 §11.1).
var ErrProofReplayed = Refuse(
	wire.InvalidDPoPProof,
	"The DPoP proof was used before. Make a new one, with a new jti, for each request.",
)

// BadProof words an error of dpop.Check as a refusal.
func BadProof(err error) *RefusalError {
	return Refuse(wire.InvalidDPoPProof, "T%s.", strings.TrimPrefix(err.Error(), "t"))
}

// ProofRecord makes a proof work once.
func ProofRecord(proof *dpop.Proof) commit.ReplayRecord {
	return commit.ReplayRecord{
		Digest:  commit.NewDigest("dpop proof", proof.Thumbprint, proof.ID),
		Expires: proof.Expiry,
	}
}

// TakeProof notes the key that the caller holds. The proof is spent unless the caller
// stays unknown, since anyone can make proofs.
func (a *Attempt) TakeProof(proof *dpop.Proof) error {
	if !a.take(&a.recordsIfKnown, ProofRecord(proof)) {
		return ErrProofReplayed
	}
	a.key, a.receipt.Key = proof.Thumbprint, proof.Thumbprint
	return nil
}

// ProvedKey is the thumbprint of the key that the caller has proved, or empty.
func (a *Attempt) ProvedKey() string { return a.key }

// Holds reports whether the caller has proved the key with a thumbprint. Anyone holds "".
func (a *Attempt) Holds(thumbprint string) bool { return thumbprint == "" || thumbprint == a.key }

// Credential is the Authorization header of a request to one of our own resources.
type Credential struct{ Scheme, Token string }

// CredentialOf returns false unless the request has one token, as Bearer or as DPoP.
func CredentialOf(r *http.Request) (Credential, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	known := strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, dpop.Header)
	isOne := len(r.Header.Values("Authorization")) == 1
	return Credential{Scheme: scheme, Token: strings.TrimSpace(token)}, known && isOne
}

// CheckPossession applies RFC 9449 §7 to a verified token, at a resource's public URL. It
// returns nil for a token that is not bound. The caller spends the proof.
func (c Credential) CheckPossession(
	claims *wire.Claims,
	r *http.Request,
	url string,
	now time.Time,
) (*dpop.Proof, *RefusalError) {
	if !strings.EqualFold(c.Scheme, claims.TokenType()) { // §7.2
		return nil, Refuse(wire.InvalidToken, "This access token must be sent with the scheme %s.", claims.TokenType())
	}
	if claims.BoundKey() == "" {
		return nil, nil
	}
	proof, err := dpop.Check(r.Header, dpop.Request{Method: r.Method, URL: url, AccessToken: c.Token}, now)
	if err == nil && proof.Thumbprint != claims.BoundKey() {
		err = errors.New("the DPoP proof is not signed with the key that the token is bound to")
	}
	if err != nil {
		return nil, BadProof(err)
	}
	return proof, nil
}

// Challenge is the WWW-Authenticate of a refusal at one of our own resources (RFC 9449 §7.1).
func (c Credential) Challenge(code wire.ErrorCode) string {
	if strings.EqualFold(c.Scheme, dpop.Header) {
		return `DPoP error="` + string(code) + `", algs="` + strings.Join(dpop.Algorithms(), " ") + `"`
	}
	return `Bearer error="` + string(code) + `"`
}
