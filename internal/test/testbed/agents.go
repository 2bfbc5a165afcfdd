package testbed

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

const clusterIssuer = "https://kubernetes.default.svc"

// Cluster is a Kubernetes cluster that the server trusts, as the workload issuer "cluster".
type Cluster struct {
	world *World
	Key   *Key
}

// Cluster lists a cluster, with a workload for each name.
func (w *World) Cluster(workloads ...string) *Cluster {
	w.tb.Helper()
	c := &Cluster{world: w, Key: NewKey(w.tb)}
	w.Put(
		"/workload_issuers/cluster",
		fmt.Sprintf("{kind: kubernetes, issuer: %q, jwks: %s}", clusterIssuer, c.Key.JWKS()),
	)
	for _, name := range workloads {
		c.List(name, "")
	}
	return c
}

// WorksOnce has each of the cluster's tokens spent by its use.
func (c *Cluster) WorksOnce() {
	c.world.tb.Helper()
	c.world.Put(
		"/workload_issuers/cluster",
		fmt.Sprintf("{kind: kubernetes, issuer: %q, jwks: %s, single_use: true}", clusterIssuer, c.Key.JWKS()),
	)
}

// List creates or replaces the workload of a service account. fields are more keys, in YAML's flow style.
func (c *Cluster) List(name, fields string) {
	c.world.tb.Helper()
	c.world.Put("/workloads/"+name, fmt.Sprintf(
		"{issuer: cluster, match: {/kubernetes.io/namespace: agents, /kubernetes.io/serviceaccount/name: %s}, %s}",
		name,
		fields,
	))
}

// Token is a service account's projected token, unless the claims say otherwise.
func (c *Cluster) Token(name string, claims ...Claims) string {
	clock := c.world.Clock
	return c.Key.Sign("", Claims{
		"iss": clusterIssuer, "sub": "system:serviceaccount:agents:" + name, "aud": []string{c.world.Issuer},
		"iat": clock.Unix(0), "nbf": clock.Unix(0), "exp": clock.Unix(time.Hour), "jti": rand.Text(),
		"kubernetes.io": Claims{"namespace": "agents", "serviceaccount": Claims{"name": name, "uid": "uid-of-" + name}},
	}.With(claims...))
}

// Federate presents a workload's JWT as a grant, for tickets. params are as for Form.
func (w *World) Federate(token string, params ...string) Answer {
	w.tb.Helper()
	return w.Post(
		"/token",
		Form(
			slices.Concat(
				[]string{"grant_type", wire.GrantJWTBearer, "assertion", token, "resource", Tickets},
				params,
			)...),
	)
}

// AsWorkload are the parameters that make a request a workload's, in place of a client's.
func AsWorkload(token string) []string {
	return []string{
		"client_id",
		"",
		"client_secret",
		"",
		"client_assertion_type",
		wire.ClientAssertionJWT,
		"client_assertion",
		token,
	}
}

// Delegate hands an access token to a workload, as a client.
func (w *World) Delegate(client, accessToken, workload string, params ...string) Answer {
	w.tb.Helper()
	return w.PostAs(client, "/token", slices.Concat([]string{
		"grant_type",
		wire.GrantTokenExchange,
		"subject_token",
		accessToken,
		"subject_token_type",
		wire.TokenTypeAccessToken,
		"requested_token_type",
		wire.TokenTypeDelegation,
		"audience",
		"workload:" + workload,
	}, params)...)
}

// Take trades a delegation's handle and a workload's JWT for an access token.
func (w *World) Take(handle, token string, params ...string) Answer {
	w.tb.Helper()
	return w.Post("/token", Form(slices.Concat([]string{
		"grant_type", wire.GrantTokenExchange, "subject_token", handle, "subject_token_type", wire.TokenTypeDelegation,
		"actor_token", token, "actor_token_type", wire.TokenTypeJWT,
	}, params)...))
}

// Proof is a DPoP proof for a POST to a path below the tenant, unless the claims say otherwise.
func (w *World) Proof(key *Key, path string, claims ...Claims) string {
	w.tb.Helper()
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: key.Algorithm, Key: key.Private.Key},
		(&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt"),
	)
	w.must(err)
	usual := Claims{"jti": rand.Text(), "htm": http.MethodPost, "htu": w.Issuer + path, "iat": w.Clock.Unix(0)}
	proof, err := jwt.Signed(signer).Claims(map[string]any(usual.With(claims...))).Serialize()
	w.must(err)
	return proof
}

// Holding is the same world, in which each request for a token or a device code has a new proof of a key.
// A nil key sends none.
func (w *World) Holding(key *Key, claims ...Claims) *World {
	other := *w
	other.prove = nil
	if key != nil {
		other.prove = func(at *World, path string) string { return at.Proof(key, path, claims...) }
	}
	return &other
}

// ProofWith is a DPoP proof for a request that presents an access token.
func (w *World) ProofWith(key *Key, method, path, token string) string {
	w.tb.Helper()
	hash := sha256.Sum256([]byte(token))
	return w.Proof(key, path, Claims{"htm": method, "ath": base64.RawURLEncoding.EncodeToString(hash[:])})
}

// BoundTo fails the test unless a token was issued that is bound to a key, or to none if
// that is nil, and whose token_type says so.
func (a Answer) BoundTo(key *Key) wire.TokenResponse {
	a.tb.Helper()
	granted := a.Granted()
	var claims wire.Claims
	parsed, err := jwt.ParseSigned(granted.AccessToken, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		a.tb.Fatalf("no JWT was issued: %s", a.Body)
	}
	thumbprint, tokenType := "", "Bearer"
	if key != nil {
		thumbprint, tokenType = key.Thumbprint(), "DPoP"
	}
	if granted.IssuedTokenType == wire.TokenTypeIDJAG {
		tokenType = "N_A"
	}
	if claims.BoundKey() != thumbprint || granted.TokenType != tokenType {
		a.tb.Fatalf(
			"got token_type %s with the key %q, want %s with %q",
			granted.TokenType,
			claims.BoundKey(),
			tokenType,
			thumbprint,
		)
	}
	return granted
}

// CopyDelegation stores copies of the latest standing delegation, each with an ID of its own and a change.
func (w *World) CopyDelegation(copies int, change func(*grant.Record)) {
	w.tb.Helper()
	db := w.Database().Exec(w.tb.Context())
	var latest grant.Record
	w.must(db.Where("via = ?", policy.ViaStanding).Order("id DESC").Take(&latest).Error)
	records := slices.Repeat([]grant.Record{latest}, copies)
	for i := range records {
		records[i].ID += fmt.Sprint("-", i)
		change(&records[i])
	}
	w.must(db.Create(records).Error)
}
