package enforcer

import (
	"hash/maphash"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/internal/wire"
)

// A possessionChecker holds a verified token to its key binding (RFC 9449 §7).
type possessionChecker struct {
	resource boundary
	nonces   *dpop.Nonces // Nil if none are demanded.
	spent    *spentProofs
	now      func() time.Time
}

func newPossessionChecker(resource *url.URL, nonceSecret string, now func() time.Time) (*possessionChecker, error) {
	c := &possessionChecker{resource: boundaryOf(resource), spent: newSpentProofs(maxSpentProofs, now), now: now}
	var err error
	if nonceSecret != "" {
		c.nonces, err = dpop.NewNonces([]byte(nonceSecret))
	}
	return c, err
}

// check puts the next nonce, if there is one, in the header of the answer. The proof, if any, is left to be spent.
func (c *possessionChecker) check(
	answer http.Header, r *http.Request, sentAs scheme, token *verifiedToken,
) (*dpop.Proof, *denial) {
	switch isBound := token.claims.BoundKey() != ""; {
	case sentAs == schemeBearer && isBound: // §7.2
		const text = "the token is bound to a key, and cannot be sent as Bearer"
		return nil, invalidToken(text).under(schemeDPoP, schemeBearer)
	case sentAs == schemeBearer:
		return nil, nil
	case !isBound:
		return nil, invalidToken("the token is not bound to a key, and cannot be sent as DPoP")
	default:
		return c.checkProof(answer, r, token)
	}
}

func (c *possessionChecker) checkProof(
	answer http.Header, r *http.Request, token *verifiedToken,
) (*dpop.Proof, *denial) {
	now := c.now()
	expected := dpop.Request{Method: r.Method, URL: c.publicURL(r), AccessToken: token.raw.reveal()}
	proof, err := dpop.Check(r.Header, expected, now)
	if err != nil {
		return nil, badProof(wire.InvalidDPoPProof, err.Error())
	}
	if proof.Thumbprint != token.claims.BoundKey() { // §4.3 (12)
		return nil, invalidToken("the token is bound to another key than the DPoP proof's")
	}
	if c.nonces != nil {
		answer.Set(dpop.NonceHeader, c.nonces.Issue(now))
		answer.Set("Cache-Control", "no-store") // §8.2
		if !c.nonces.Valid(proof.Nonce, now) {  // §4.3 (10), §9
			return nil, badProof(wire.UseDPoPNonce, "put the nonce of the DPoP-Nonce header in a new proof")
		}
	}
	return proof, nil
}

// publicURL is the URL that the client used. It takes nothing from Host, and takes
// a path outside the resource's for a proxy's rewriting of the resource's own.
func (c *possessionChecker) publicURL(r *http.Request) string {
	if path := r.URL.EscapedPath(); c.resource.containsPath(path) || wire.SameButForSlash(path, c.resource.path) {
		return c.resource.origin + path
	}
	return c.resource.origin + c.resource.path
}

const (
	maxSpentProofs = 1_000_000
	// Once half the room is taken, a subject that holds one of this many shares gets no more.
	subjectShares = 100
	// batchSpan is how far apart the ends of the proofs in one batch may be.
	batchSpan = 30 * time.Second
)

// spentProofs remembers the proofs that this process has accepted without a decision (RFC 9449 §11.1).
// When full it refuses new ones, since forgetting a live one would allow its replay.
type spentProofs struct {
	capacity int
	seed     maphash.Seed // Secret, so nobody can aim at another's hash.
	now      func() time.Time

	mu      sync.Mutex
	batches map[int64]*proofBatch // By the Unix time at which all their proofs have ended.
}

// A proofBatch holds hashes, so its size does not depend on what callers send.
type proofBatch struct {
	proofs    map[uint64]struct{}
	bySubject map[uint64]int
}

func newSpentProofs(capacity int, now func() time.Time) *spentProofs {
	return &spentProofs{capacity: capacity, seed: maphash.MakeSeed(), now: now, batches: map[int64]*proofBatch{}}
}

// spend accepts a proof once.
func (s *spentProofs) spend(proof *dpop.Proof, subject string) *denial {
	proofHash, subjectHash := maphash.String(s.seed, proof.Thumbprint+" "+proof.ID), maphash.String(s.seed, subject)
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if !now.Before(proof.Expiry) { // Its batch may have gone since it was checked.
		return badProof(wire.InvalidDPoPProof, "the DPoP proof has expired")
	}
	var held, heldBySubject int
	for end, batch := range s.batches {
		if end <= now.Unix() {
			delete(s.batches, end)
			continue
		}
		if _, spent := batch.proofs[proofHash]; spent {
			return usedProof()
		}
		held += len(batch.proofs)
		heldBySubject += batch.bySubject[subjectHash]
	}
	if held >= s.capacity || 2*held >= s.capacity && heldBySubject >= s.capacity/subjectShares {
		return tooManyProofs()
	}
	batch := s.batchFor(proof.Expiry)
	batch.proofs[proofHash] = struct{}{}
	batch.bySubject[subjectHash]++
	return nil
}

func (s *spentProofs) batchFor(expiry time.Time) *proofBatch {
	end := expiry.Truncate(batchSpan).Add(batchSpan).Unix()
	if s.batches[end] == nil {
		s.batches[end] = &proofBatch{proofs: map[uint64]struct{}{}, bySubject: map[uint64]int{}}
	}
	return s.batches[end]
}
