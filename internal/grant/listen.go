package grant

import (
	"context"
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/wire"
)

// listensFor is how long a stream of notifications may outlast its grant's last refresh.
const listensFor = time.Hour

// ListensUntil is when a stream of notifications that was opened with a token must end, once that has expired.
// It is zero unless the token's holder has a live refresh token. A sub-agent or another server never has one.
func (a *Attempt) ListensUntil(ctx context.Context, claims *wire.Claims) (time.Time, error) {
	if claims.Actor != nil || claims.Through != "" {
		return time.Time{}, nil
	}
	client := a.Catalog.Caller(a.Catalog.IDOf(claims.ClientID, claims.Registration))
	if client != nil && !client.May(catalog.GrantRefreshToken) {
		return time.Time{}, nil
	}
	record, err := store.Find[Record](a.step.db.Read(ctx).Where("tenant = ? AND id = ?", a.Tenant.Name, claims.GrantID))
	if err != nil || record == nil || record.Via == policy.ViaStanding {
		return time.Time{}, err
	}
	settings, used := a.Catalog.Settings(), time.UnixMilli(record.UsedMS)
	return slices.MinFunc([]time.Time{
		used.Add(listensFor),
		used.Add(time.Duration(settings.RefreshIdle)),
		record.ends(settings),
		time.UnixMilli(record.ExpiresMS), // With no refresh token, this is the token's own end.
	}, time.Time.Compare), nil
}
