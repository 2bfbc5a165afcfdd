package grant

import (
	"cmp"
	"context"
	"crypto/hmac"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

// A code and a refresh token are handles: a grant's ID and a generation, with a MAC
// under the tenant's key. So a grant is one row however often it is refreshed, any
// replaced token is recognised for as long as the grant lives, and racing refreshes
// can all be given the same successor.

const (
	codeLifetime = 2 * time.Minute
	// maxRotations bounds how many replaced refresh tokens are within their grace at once.
	maxRotations = 100
)

// HandleKind is the prefix of a handle.
type HandleKind string

// The kinds.
const (
	Code         HandleKind = "authzc"
	RefreshToken HandleKind = "authzr"
	Standing     HandleKind = "authzd"
)

func (k HandleKind) noun() string {
	return map[HandleKind]string{Code: "code", RefreshToken: "refresh token", Standing: "delegation"}[k]
}

func (k HandleKind) sign(t *tenant.Tenant, role tenant.Role, generation, id string) string {
	return fmt.Sprintf("%s_%s_%s_%s", k, generation, id, t.Key().Derive(string(k), t.Issuer(role), generation, id))
}

// Code is the record's authorization code.
func (r *Record) Code(t *tenant.Tenant) string { return Code.sign(t, r.role(), "0", r.ID) }

// Held is a record whose code or refresh token a client has presented.
type Held struct {
	*Record
	attempt    *Attempt
	subject    policy.Subject
	kind       HandleKind
	generation int64
	// locks says that a public client binds the grant, which shuts out whoever else has its tokens.
	locks bool
}

// Hold finds the record behind a handle. Only its own client gets further, so that
// nobody else can end a grant by reusing one. It returns nil, and no error, for a
// handle that is not ours or whose grant is gone.
func (a *Attempt) Hold(
	ctx context.Context,
	role tenant.Role,
	kind HandleKind,
	handle string,
	client *Client,
) (*Held, error) {
	parts := strings.SplitN(handle, "_", 4)
	if len(parts) < 4 || !hmac.Equal([]byte(handle), []byte(kind.sign(a.Tenant, role, parts[1], parts[2]))) {
		return nil, nil
	}
	generation, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil {
		return nil, err
	}
	a.receipt.GrantID = parts[2]
	record, err := store.Find[Record](a.step.db.Read(ctx).Where("tenant = ? AND id = ?", a.Tenant.Name, parts[2]))
	if err != nil || record == nil || generation > record.Generation {
		return nil, err
	}
	if cmp.Or(record.Registration.ClientID, record.Client) != client.OwnID() { // RFC 6749 §4.1.3, §6
		code := wire.InvalidGrant
		if kind == Standing { // RFC 8693 §2.2.2
			code = wire.InvalidRequest
		}
		return nil, Refuse(code, "The %s was issued to another client.", kind.noun())
	}
	a.noteServer(record.Resource)
	subject, err := a.LoadSubject(ctx, record.Person)
	if err != nil {
		return nil, err
	}
	if record.Registration.IsZero() && !client.Registration.IsZero() {
		a.noteRegistration(record, client)
	}
	locks := client.IsPublic() && record.BoundKey == "" && a.key != ""
	return &Held{Record: record, attempt: a, subject: subject, kind: kind, generation: generation, locks: locks}, nil
}

// noteRegistration completes a record of schema 1, so that the suspensions of its client's apps reach it.
func (a *Attempt) noteRegistration(record *Record, client *Client) {
	record.Client = client.ID
	record.Registration = client.Registration
	a.WriteIfGranted(func(tx *gorm.DB) error {
		row := tx.Model(&Record{}).Where("tenant = ? AND id = ?", record.Tenant, record.ID)
		return row.Updates(&Record{Client: client.ID, Registration: client.Registration}).Error
	})
}

// Unknown is the refusal of a handle that Hold did not find.
func (k HandleKind) Unknown() *RefusalError {
	return Refuse(
		wire.InvalidGrant,
		"The %s was not issued here, or its grant has expired or been ended. Sign in again.",
		k.noun(),
	)
}

// Reused reports whether the handle has been replaced, and its grace is over.
func (h *Held) Reused() bool {
	behind := int(h.Generation - h.generation)
	switch {
	case behind == 0:
		return false
	case h.kind == Code || behind > len(h.Rotations):
		return true
	default:
		return !h.withinGrace(h.Rotations[len(h.Rotations)-behind])
	}
}

func (h *Held) withinGrace(replacedMS int64) bool {
	grace := time.Duration(*h.attempt.Catalog.Settings().RefreshGrace)
	return grace > 0 && h.attempt.Now.Before(time.UnixMilli(replacedMS).Add(grace))
}

// EndForReuse ends the grant, since one of the two users of a handle has stolen it
// (RFC 9700 §4.14.2, RFC 6749 §4.1.2), and returns the refusal.
func (h *Held) EndForReuse() *RefusalError {
	h.attempt.End(h.ID)
	return Refuse(
		wire.InvalidGrant,
		"The %s was used before, so its grant has been ended. Sign in again.",
		h.kind.noun(),
	)
}

// CheckAge refuses a handle that is too old, by the settings as they are now.
func (h *Held) CheckAge() error {
	now, settings := h.attempt.Now, h.attempt.Catalog.Settings()
	switch {
	case h.kind == Code && !now.Before(time.UnixMilli(h.CreatedMS).Add(codeLifetime)):
		return Refuse(wire.InvalidGrant, "The code has expired: it lasts two minutes. Sign in again.")
	case h.kind == Code:
		return nil
	case !now.Before(h.ends(settings)):
		return Refuse(
			wire.InvalidGrant,
			"The sign-in is older than refresh_lifetime, which is %s. Sign in again.",
			settings.RefreshLifetime,
		)
	case now.Sub(time.UnixMilli(h.UsedMS)) >= time.Duration(settings.RefreshIdle) || now.UnixMilli() >= h.ExpiresMS:
		return Refuse(
			wire.InvalidGrant,
			"The refresh token was not used within refresh_idle, which is %s. Sign in again.",
			settings.RefreshIdle,
		)
	}
	return nil
}

// Identify completes a request with the record's person, grant and key.
func (h *Held) Identify(r *Request) {
	r.Grant = h.grant(h.attempt.Catalog.Settings())
	// RFC 9449 §5: a confidential client may change its key. It may not drop it.
	r.NeedsKey = h.BoundKey != ""
	if h.kind == Code || r.Client.IsPublic() {
		r.BoundKey = h.BoundKey
	}
	r.Subject = h.subject
}

// Limit keeps a request to what the person authorized.
func (h *Held) Limit(r *Request) {
	r.Limit = &policy.Limit{Scopes: wire.Scopes(h.Scope)}
	if !h.Via.IsAtIDP() {
		r.Resources = []string{h.Resource}
		return
	}
	r.Wants, r.AuthTime = policy.Identity, h.AuthTime
	if h.kind == Code { // OpenID Connect Core §12.2
		r.Nonce = h.Nonce
	}
}

// advances reports whether the newest refresh token is replaced. Within the grace it is given
// again, so that racing clients end up with the same; but not to one who locks the grant,
// or a thief could do so and the owner's next refresh would not show the reuse.
func (h *Held) advances() bool { return h.generation == h.Generation || h.locks }

// Successor is the refresh token that follows the handle.
func (h *Held) Successor() string {
	generation := h.Generation
	if h.advances() {
		generation++
	}
	return RefreshToken.sign(h.attempt.Tenant, h.role(), strconv.FormatInt(generation, 10), h.ID)
}

// Rotate spends the handle and binds its successor to the caller's key, if the request is
// granted. Of racing requests one does so, and the others are decided again.
func (h *Held) Rotate(refreshable bool) {
	if key := h.attempt.key; key != "" && key != h.BoundKey {
		h.attempt.WriteIfGranted(func(tx *gorm.DB) error {
			return store.OneRow(h.row(tx).Where("bound_key = ?", h.BoundKey).Update("bound_key", key))
		})
	}
	if !h.advances() {
		if h.attempt.decision.horizon().UnixMilli() > h.ExpiresMS {
			h.Touch()
		}
		return
	}
	h.attempt.WriteIfGranted(func(tx *gorm.DB) error {
		next := h.used(refreshable)
		next.Generation, next.Rotations = h.Generation+1, []int64{}
		if h.kind == RefreshToken {
			recent := append(slices.Clone(h.Rotations), next.UsedMS)
			// Only the oldest are dropped, since a rotation's place says whose it is.
			for len(recent) > maxRotations || len(recent) > 0 && !h.withinGrace(recent[0]) {
				recent = recent[1:]
			}
			next.Rotations = recent
		}
		return store.OneRow(
			h.row(tx).Where("generation = ? AND bound_key = ?", h.Generation, cmp.Or(h.attempt.key, h.BoundKey)).
				Select("generation", "rotations", "used_ms", "expires_ms").Updates(next),
		)
	})
}

// Touch counts a use that spends nothing, if the request is granted.
func (h *Held) Touch() {
	h.attempt.WriteIfGranted(
		func(tx *gorm.DB) error { return h.row(tx).Select("used_ms", "expires_ms").Updates(h.used(true)).Error },
	)
}

func (h *Held) row(tx *gorm.DB) *gorm.DB {
	return tx.Model(&Record{}).Where("tenant = ? AND id = ?", h.Tenant, h.ID)
}

// used keeps the record for as long as a token or a refresh token works, so that
// the person can see it and end it.
func (h *Held) used(refreshable bool) *Record {
	a := h.attempt
	expires := max(h.ExpiresMS, a.decision.horizon().UnixMilli())
	if settings := a.Catalog.Settings(); refreshable {
		idle := a.Now.Add(time.Duration(settings.RefreshIdle))
		expires = max(expires, min(h.ends(settings).UnixMilli(), idle.UnixMilli()))
	}
	return &Record{UsedMS: a.Now.UnixMilli(), ExpiresMS: expires}
}
