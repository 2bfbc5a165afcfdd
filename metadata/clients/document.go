package clients

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/platform/admission"
	"github.com/authz/authz/internal/platform/cache"
	"github.com/authz/authz/internal/platform/fetch"
	"github.com/authz/authz/internal/wire"
)

// This file follows draft-ietf-oauth-client-id-metadata-document, "the draft".

const (
	// A document's own headers choose its time in the cache, within these bounds.
	minFresh, usualFresh, maxFresh = time.Minute, 10 * time.Minute, 24 * time.Hour
	// keepLastGood departs from the draft, which would stop at a failed fetch.
	keepLastGood = 7 * 24 * time.Hour

	maxCachedBytes = 16 << 20
	// Unlisted clients get less than one host's rate, so that they cannot use up a listed client's.
	unlistedBurst, unlistedPerSecond = 150, 20
	// One address gets less again, so that it cannot shut out the other unlisted clients.
	addressBurst, addressPerSecond = 100, 2
	// maxWaiting keeps hosts that hang from filling the server with requests that wait for them.
	maxWaiting = 100
)

var (
	errBusy = grant.Refuse(wire.TemporarilyUnavailable, "Too many unlisted clients' metadata documents are being "+
		"fetched. Try again in a moment.")
	errCrowded = grant.Refuse(wire.TemporarilyUnavailable, "Too many requests are waiting for clients' metadata "+
		"documents. Try again in a moment.")
)

// goodCopy is a valid document, or the record that one was disowned. No invalid document is ever cached.
type goodCopy struct {
	Description
	fetched, freshUntil time.Time
	size                uint32
	// refusal, unless nil, stands in place of a copy that its client has disowned, so that no outage brings that back.
	refusal error
}

// disownedError is the refusal of a document that also ends the use of its earlier copies.
type disownedError struct{ error }

func (e *disownedError) Unwrap() error { return e.error }

// Fetcher gets a document from a URL that an unauthenticated caller chose.
type Fetcher interface {
	Get(ctx context.Context, url string) (*fetch.Response, error)
}

// documents fetches and caches clients' metadata documents.
type documents struct {
	fetcher             Fetcher
	now                 func() time.Time
	log                 *slog.Logger
	cache               *cache.Cache[string, *goodCopy]
	flights             singleflight.Group
	unlisted, byAddress *admission.Rates
	// These count apart, because anyone can choose the hosts of unlisted clients.
	waitingListed, waitingUnlisted atomic.Int32
}

func newDocuments(fetcher Fetcher, now func() time.Time, log *slog.Logger) *documents {
	const entryOverhead = 1 << 10
	return &documents{
		fetcher:   fetcher,
		now:       now,
		log:       log,
		unlisted:  admission.NewRates(unlistedBurst, unlistedPerSecond),
		byAddress: admission.NewRates(addressBurst, addressPerSecond),
		cache:     cache.NewWeighed[string](maxCachedBytes, func(c *goodCopy) uint32 { return c.size + entryOverhead }),
	}
}

// wanted names a document. A listed client may have a stored copy to fall back on.
type wanted struct {
	tenant, url string
	listed      bool
	stored      *goodCopy
	// inUse is asked about an unlisted client once unauthenticated callers have used up the rate.
	inUse func(context.Context) bool
}

// key keeps tenants apart, so that none learns from timing which clients another has.
func (w wanted) key() string { return w.tenant + " " + w.url }

func (d *documents) get(ctx context.Context, w wanted) (*goodCopy, error) {
	found, err := d.latest(ctx, w)
	if err == nil && found.refusal != nil {
		return nil, found.refusal
	}
	return found, err
}

func (d *documents) latest(ctx context.Context, w wanted) (*goodCopy, error) {
	if known := d.fresh(w); known != nil {
		return known, nil
	}
	waiting := &d.waitingUnlisted
	if w.listed || waiting.Load() >= maxWaiting && w.inUse(ctx) {
		waiting = &d.waitingListed
	}
	defer waiting.Add(-1)
	if waiting.Add(1) > maxWaiting {
		if last := d.lastGood(w); last != nil {
			return last, nil
		}
		return nil, errCrowded
	}
	// The fetch is shared, so it must outlive the request that began it.
	flight := d.flights.DoChan(w.key(), func() (any, error) { return d.refresh(context.WithoutCancel(ctx), w) })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-flight:
		found, _ := result.Val.(*goodCopy)
		return found, result.Err
	}
}

func (d *documents) fresh(w wanted) *goodCopy {
	if known, _ := d.cache.Get(w.key()); known != nil && d.now().Before(known.freshUntil) {
		return known
	}
	return nil
}

func (d *documents) refresh(ctx context.Context, w wanted) (*goodCopy, error) {
	if known := d.fresh(w); known != nil { // Another flight has just landed.
		return known, nil
	}
	found, err := d.download(ctx, w)
	last := d.lastGood(w)
	disowned, isDisowned := errors.AsType[*disownedError](err)
	switch {
	case err == nil:
	case last == nil:
		return nil, err
	case isDisowned:
		found = &goodCopy{refusal: disowned.error, fetched: d.now(), freshUntil: d.now().Add(minFresh)}
	case last.refusal != nil:
		found = new(*last)
		found.freshUntil = d.now().Add(minFresh)
	default:
		d.log.WarnContext(ctx, "using the last good copy of a client's metadata document",
			"client", w.url, "fetched", last.fetched, "cause", err)
		found = new(*last)
		found.freshUntil = d.now().Add(minFresh)
	}
	d.cache.Set(w.key(), found)
	return found, nil
}

func (d *documents) lastGood(w wanted) *goodCopy {
	last, _ := d.cache.Get(w.key())
	if w.stored != nil && (last == nil || last.fetched.Before(w.stored.fetched)) {
		last = w.stored
	}
	if last == nil || d.now().Sub(last.fetched) >= keepLastGood {
		return nil
	}
	return last
}

func (d *documents) download(ctx context.Context, w wanted) (*goodCopy, error) {
	now := d.now()
	if !w.listed && (!d.byAddress.Allow(admission.Address(ctx), now) || !d.unlisted.Allow("", now)) && !w.inUse(ctx) {
		return nil, errBusy
	}
	response, err := d.fetcher.Get(ctx, w.url)
	if err != nil {
		// This is never invalid_client, on which clients drop their credentials.
		return nil, grant.Refuse(wire.TemporarilyUnavailable,
			"The client's metadata document could not be fetched: %s.", fetch.Cause(err))
	}
	description, err := readDocument(w.url, response.Body)
	if errors.Is(err, errNotJSON) { // Such as a firewall's page.
		return nil, grant.Refuse(wire.TemporarilyUnavailable, "The client's metadata document %v.", err)
	} else if err != nil {
		refusal := grant.Refuse(wire.InvalidClient, "The client's metadata document %v.", err)
		if errors.Is(err, errAnothersID) || errors.Is(err, errSecretKey) {
			return nil, &disownedError{refusal}
		}
		return nil, refusal
	}
	return &goodCopy{
		Description: *description, size: uint32(len(response.Body)), //nolint:gosec // A fetch is 64 KiB at most.
		fetched: now, freshUntil: now.Add(min(max(freshFor(response.Header, now), minFresh), maxFresh)),
	}, nil
}

// freshFor is what is left of an answer's freshness lifetime (RFC 9111 §4.2).
func freshFor(header http.Header, now time.Time) time.Duration {
	lifetime := usualFresh
	if expires := header.Get("Expires"); expires != "" {
		at, _ := http.ParseTime(expires) // An invalid date is in the past (§5.3).
		lifetime = max(at.Sub(now), 0)
	}
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			lifetime = seconds(value)
		}
	}
	return lifetime - seconds(header.Get("Age"))
}

// seconds reads delta-seconds (§1.2.2). An invalid one is 0, and a huge one is large.
func seconds(text string) time.Duration {
	count, _ := strconv.ParseInt(strings.Trim(text, `"`), 10, 32)
	return time.Duration(max(count, 0)) * time.Second
}
