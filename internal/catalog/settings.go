package catalog

import (
	"cmp"
	"time"
)

// UnknownClients is what happens to a client that is not listed.
type UnknownClients string

// The choices.
const (
	// Review refuses it, and queues it for an administrator.
	Review UnknownClients = "review"
	// Consent asks the person, for each server.
	Consent UnknownClients = "consent"
)

const (
	day = 24 * time.Hour

	maxRefreshGrace = time.Hour
	maxLifetime     = 366 * day
	// minRetention outlasts every token, whose receipt may be the only record of its grant.
	minRetention = 7 * day
	// minKeyRotation leaves room for the day in which a key is only published.
	minKeyRotation = 2 * day
)

// Settings hold for a whole tenant. In those of a Snapshot, no field is omitted.
type Settings struct {
	UnknownClients      UnknownClients `json:"unknown_clients,omitempty"`
	DynamicRegistration *bool          `json:"dynamic_registration,omitempty"`
	// PublicRegistry lets anyone list the exported servers, through the MCP registry API.
	PublicRegistry *bool `json:"public_registry,omitempty"`
	// RefreshGrace is how long a refresh token still works once it has been replaced.
	RefreshGrace *Window `json:"refresh_grace,omitempty"`
	// A refresh token ends when unused for RefreshIdle, and RefreshLifetime after the sign-in.
	RefreshIdle     Duration `json:"refresh_idle,omitzero"`
	RefreshLifetime Duration `json:"refresh_lifetime,omitzero"`
	// IdentityMaxAge is how long a provider's word about a person holds.
	IdentityMaxAge Duration `json:"identity_max_age,omitzero"`
	// StandingMaxAge takes its place for standing delegations. It is zero if it does not.
	StandingMaxAge Duration `json:"standing_max_age,omitzero"`
	// DPoPNonce makes a proof at a token endpoint need a recent nonce of ours.
	DPoPNonce bool `json:"dpop_nonce"`
	// TwoPersonApproval makes an approval of a server a proposal, until someone else agrees.
	TwoPersonApproval bool `json:"two_person_approval"`
	// KeyRotation is how long a signing key signs. Zero is until the operator rotates it.
	KeyRotation *Window `json:"key_rotation,omitempty"`
	// ReceiptRetention is how long a sealed receipt is kept. Zero is for ever.
	ReceiptRetention Duration `json:"receipt_retention,omitzero"`
}

var defaultSettings = Settings{}.withDefaults()

// Key has no name.
func (*Settings) Key() Key { return Key{Kind: TenantSettings} }

// LongestAbsence is how long a standing delegation works with no word from the person's provider.
func (s *Settings) LongestAbsence() Duration { return cmp.Or(s.StandingMaxAge, s.IdentityMaxAge) }

func (s Settings) withDefaults() *Settings {
	s.UnknownClients = cmp.Or(s.UnknownClients, Review)
	s.DynamicRegistration = cmp.Or(s.DynamicRegistration, new(true))
	s.PublicRegistry = cmp.Or(s.PublicRegistry, new(false))
	s.RefreshGrace = cmp.Or(s.RefreshGrace, new(Window(2*time.Minute)))
	s.RefreshIdle = cmp.Or(s.RefreshIdle, Duration(7*day))
	s.RefreshLifetime = cmp.Or(s.RefreshLifetime, Duration(30*day))
	s.IdentityMaxAge = cmp.Or(s.IdentityMaxAge, Duration(day))
	s.KeyRotation = cmp.Or(s.KeyRotation, new(Window(90*day)))
	return &s
}

func (s *Settings) check(c *checker) {
	s = s.withDefaults()
	oneOf(c, "unknown_clients", s.UnknownClients, []UnknownClients{Review, Consent})
	if time.Duration(*s.RefreshGrace) > maxRefreshGrace {
		c.fault(
			"refresh_grace",
			"is longer than 1h",
			"A stolen token goes unnoticed for this long, so keep it short: 2m is the default.",
		)
	}
	if s.ReceiptRetention != 0 && time.Duration(s.ReceiptRetention) < minRetention {
		c.fault(
			"receipt_retention",
			"is shorter than 7d",
			"Write it in days, such as 400d, or leave it out to keep receipts for ever.",
		)
	}
	if period := time.Duration(*s.KeyRotation); period != 0 && period < minKeyRotation {
		c.fault("key_rotation", "is shorter than 2d", "Write it in days, such as 90d, or 0s for no schedule.")
	}
	atMostAYear := func(field string, d Duration) {
		if time.Duration(d) > maxLifetime {
			c.fault(field, "is longer than 366d", "Shorten it.")
		}
	}
	atMostAYear("key_rotation", Duration(*s.KeyRotation))
	atMostAYear("refresh_idle", s.RefreshIdle)
	atMostAYear("refresh_lifetime", s.RefreshLifetime)
	atMostAYear("identity_max_age", s.IdentityMaxAge)
	atMostAYear("standing_max_age", s.StandingMaxAge)
}
