package clients

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"
	"gorm.io/gorm"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/redirect"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
	"github.com/authz/authz/oauth"
)

const (
	maxRegistration                  = 16 << 10
	registerBurst, registerPerSecond = 200, 0.2
	// At this rate, unauthenticated callers need hours to push an unused registration out.
	tenantBurst, tenantPerSecond = 2000, 1

	// Clients keep their IDs for ever, so only a registration that no person has used is dropped.
	keepUnused = 30 * 24 * time.Hour
	maxUnused  = 10_000
)

type registrationRow struct {
	Tenant, ID  string
	Description Description `gorm:"serializer:json"`
	// ExpiresMS is nil once it has been used.
	ExpiresMS *int64 `gorm:"column:expires_ms"`
}

func (registrationRow) TableName() string { return "registrations" }

// registration is the answer (RFC 7591 §3.2.1). An empty member would break TypeScript clients.
type registration struct {
	ID       string `json:"client_id"`
	IssuedAt int64  `json:"client_id_issued_at"`
	Secret   string `json:"client_secret,omitempty"`
	// SecretExpiry is 0 for never.
	SecretExpiry    *int64   `json:"client_secret_expires_at,omitempty"`
	ResponseTypes   []string `json:"response_types"`
	ApplicationType string   `json:"application_type"`
	Description
}

// Mount adds the registration endpoint, at its path below a tenant.
func (c *Registry) Mount(e *echo.Echo) {
	methods := []string{http.MethodPost, http.MethodOptions}
	e.Match(methods, tenant.RegisterPath, c.register, oauth.AnyOrigin(http.MethodPost))
}

func (c *Registry) register(e echo.Context) error {
	r, header := e.Request(), e.Response().Header()
	t := tenant.From(r.Context())
	header.Set(echo.HeaderCacheControl, "no-store")
	if !c.byAddress.Allow(admission.Address(r.Context()), c.now()) || !c.byTenant.Allow(t.Name, c.now()) {
		header.Set(echo.HeaderRetryAfter, "5")
		return e.JSON(http.StatusTooManyRequests, wire.ErrorResponse{
			Code:        wire.TemporarilyUnavailable,
			Description: "Too many clients have registered, from your address or in all. Try again in a moment.",
		})
	}
	description, malformed := readRegistration(http.MaxBytesReader(e.Response().Writer, r.Body, maxRegistration))
	id := catalog.RegisteredPrefix + rand.Text()
	decide := func(_ context.Context, op *grant.Operation) error {
		if !*op.Catalog.Settings().DynamicRegistration {
			return grant.Refuse(wire.AccessDenied, "Dynamic registration is off. "+
				"Use a client ID metadata document, or ask an administrator to list the client.")
		}
		if malformed != nil {
			return malformed
		}
		expires := op.Now.Add(keepUnused).UnixMilli()
		row := &registrationRow{Tenant: t.Name, ID: id, Description: *description, ExpiresMS: &expires}
		op.Receipt().Registration = description.registration(id)
		op.Receipt().Client = op.Catalog.IDOf(id, op.Receipt().Registration)
		op.WriteIfGranted(row.add)
		op.Accept()
		return nil
	}
	receipt, err := c.step.Record(r.Context(), t, receipt.ClientRegister, decide)
	if receipt != "" {
		header.Set(wire.ReceiptHeader, receipt)
	}
	if err != nil {
		return oauth.WriteError(e, c.log, err)
	}
	return e.JSON(http.StatusCreated, newRegistration(t, id, *description, c.now()))
}

func readRegistration(body io.Reader) (*Description, error) {
	invalid := func(code wire.ErrorCode, err error) (*Description, error) {
		return nil, grant.Refuse(code, "The registration %v.", err)
	}
	text, err := io.ReadAll(body)
	if err != nil {
		return invalid(wire.InvalidClientMetadata, errors.New("is larger than 16 KiB, or could not be read"))
	}
	s, err := readStatement(text)
	if err != nil {
		return invalid(wire.InvalidClientMetadata, err)
	}
	switch description, err := s.describe(wire.AuthSecretBasic); {
	case err != nil:
		return invalid(wire.InvalidClientMetadata, err)
	case len(description.Grants) == 0:
		return invalid(wire.InvalidClientMetadata, errors.New("lacks the grant type authorization_code; "+
			"for any other, ask an administrator to list the client"))
	case len(description.RedirectURIs) == 0:
		return invalid(wire.InvalidRedirectURI, errNoRedirect)
	default:
		return description, nil
	}
}

func unusedRegistrations(db *gorm.DB, tenant string) *gorm.DB {
	return db.Model(&registrationRow{}).Where("tenant = ? AND expires_ms IS NOT NULL", tenant)
}

// add drops the oldest unused registrations to make room. Refusing would let anyone close the endpoint.
func (row *registrationRow) add(tx *gorm.DB) error {
	const atOnce = 100
	surplus := unusedRegistrations(tx, row.Tenant).Select("id").
		Order("expires_ms DESC").Offset(maxUnused - 1).Limit(atOnce)
	err := unusedRegistrations(tx, row.Tenant).Where("id IN (?)", surplus).Delete(&registrationRow{}).Error
	if err != nil {
		return err
	}
	return tx.Create(row).Error
}

func newRegistration(t *tenant.Tenant, id string, d Description, now time.Time) registration {
	answer := registration{
		ID:              id,
		IssuedAt:        now.Unix(),
		ResponseTypes:   []string{"code"},
		ApplicationType: "web",
		Description:     d,
	}
	if d.hasSecret() {
		answer.Secret, answer.SecretExpiry = secretOf(t, id), new(int64)
	}
	if slices.ContainsFunc(d.RedirectURIs, func(raw string) bool {
		uri, _ := redirect.Parse(raw)
		return uri.Kind != redirect.Web
	}) {
		answer.ApplicationType = "native"
	}
	return answer
}

// secretOf derives a registered client's secret, so that none is stored.
func secretOf(t *tenant.Tenant, id string) string { return t.Key().Derive("client secret", id) }

func (c *Registry) registered(ctx context.Context, t *tenant.Tenant, id string) (*described, error) {
	if !store.CanHold(id) {
		return nil, nil
	}
	where := func(db *gorm.DB) *gorm.DB {
		return db.Model(&registrationRow{}).Where("tenant = ? AND id = ?", t.Name, id)
	}
	row, err := store.Find[registrationRow](where(c.db.Read(ctx)))
	if err != nil || row == nil {
		return nil, err
	}
	found := &described{Description: row.Description}
	if row.ExpiresMS != nil {
		found.keep = func(tx *gorm.DB) error { return store.OneRow(where(tx).Update("expires_ms", nil)) }
	}
	return found, nil
}

// keepListedRegistrations keeps one that was listed before its first use from being dropped.
func keepListedRegistrations(tx *gorm.DB, tenant string, next *catalog.Snapshot) error {
	var unused []string
	if err := unusedRegistrations(tx, tenant).Pluck("id", &unused).Error; err != nil {
		return err
	}
	listed := slices.DeleteFunc(unused, func(id string) bool { return next.Client(id) == nil })
	return tx.Model(&registrationRow{}).Where("tenant = ? AND id IN ?", tenant, listed).Update("expires_ms", nil).Error
}
