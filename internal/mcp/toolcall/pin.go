package toolcall

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/mcp/schema"
	"github.com/authz/authz/internal/platform/cache"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/wire"
)

const (
	// A call has the server asked again about a tool that was last seen so long ago, as approved or as changed.
	approvedFor, changedFor = 5 * time.Minute, 10 * time.Second

	// reviewFor is how long a change stays up for review after it was last seen, while others see an approved form.
	reviewFor = 24 * time.Hour
	// variesFor is how long a tool is checked for each caller after the server last wavered between its forms.
	variesFor = 30 * 24 * time.Hour

	cachedPins, cachedViews, pinCacheTime = 2000, 20_000, 10 * time.Minute
)

// pin is what a server last showed of one tool.
type pin struct {
	Tenant string `gorm:"primaryKey"`
	Server string `gorm:"primaryKey"`
	Name   string `gorm:"primaryKey"`
	// Version changes with anything that a cached copy could be wrong about.
	Version string
	// Shown is the form last seen, by the caller ShownTo. One that is not approved stays while others see one that is.
	Shown, Definition, ShownTo string
	// Pinned is the first that was seen of a listed tool. It counts while the contract has no fingerprints.
	Pinned       string
	LastApproved string
	ChangedMS    int64 `gorm:"column:changed_ms"`
	SeenMS       int64 `gorm:"column:seen_ms"`
	// VariedMS is when the server last did more than go over from an approved form to the next.
	VariedMS int64 `gorm:"column:varied_ms"`
	// PassedMS is when a caller first saw an approved form since Shown was last seen, or 0.
	// Only while it is set can a view of a tool that waits for review be cached.
	PassedMS int64 `gorm:"column:passed_ms"`
}

func (pin) TableName() string { return "tool_states" }

func (p *pin) approves(tool *catalog.CompiledTool, fingerprint string) bool {
	return tool != nil && slices.Contains(approvedForms(tool.Tool, p), fingerprint)
}

func since(now time.Time, ms int64) time.Duration { return now.Sub(time.UnixMilli(ms)) }

func (p *pin) varies(now time.Time) bool { return since(now, p.VariedMS) < variesFor }

// isSettled reports whether a caller's call can be decided on Shown, without asking the server.
func (p *pin) isSettled(tool *catalog.CompiledTool, caller string, now time.Time) bool {
	age := since(now, p.SeenMS)
	if p.approves(tool, p.Shown) {
		return age < approvedFor && p.LastApproved == p.Shown && !p.varies(now)
	}
	return age < changedFor && p.ShownTo == caller && (p.Pinned != "" || len(tool.Fingerprints) > 0)
}

// pinKey has the revision, since a change of the catalog may delete pins.
type pinKey struct {
	tenant, server, name string
	revision             int64
	// form is set for one that callers' views refer to.
	form string
}

type viewKey struct {
	pinKey
	caller string
}

// view is the approved form that one caller was shown, of a tool that others are shown otherwise.
// It holds while the tool's pin has that version.
type view struct {
	form, version string
	seen          time.Time
}

type cachedPin struct {
	*pin
	schema func() (*schema.Input, *schema.UnusableError)
}

func withSchema(p *pin) *cachedPin {
	return &cachedPin{pin: p, schema: sync.OnceValues(p.readSchema)}
}

// readSchema tells a tool that has no schema from one of which only the name was kept.
func (p *pin) readSchema() (*schema.Input, *schema.UnusableError) {
	definition := json.RawMessage(p.Definition)
	if form, _ := wire.ReadToolForm(definition); !form.Has(p.Shown) {
		return nil, schema.ErrLargeDefinition
	}
	return schema.Read(definition)
}

func newPinCache() *cache.Cache[pinKey, *cachedPin] {
	return cache.New[pinKey, *cachedPin](cachedPins, pinCacheTime)
}

func newViewCache() *cache.Cache[viewKey, view] {
	return cache.New[viewKey, view](cachedViews, pinCacheTime)
}

// errNeedsDefinition has the enforcer read the tool's definition from its server, and ask again.
var errNeedsDefinition = errors.New("the tool's definition is needed")

func (f liveFacts) Definition(tool *catalog.CompiledTool) (_ policy.Definition, err error) {
	f.tool = tool
	f.Receipt().Call.Risk = string(tool.Risk)
	switch told := f.Resource.Properties; {
	case told.Absent:
		return policy.NotListed, nil
	case told.Definition == nil:
		err = f.findPin(f.ctx)
	default:
		seen, ok := readSighting(told.Definition)
		if !ok || seen.name != tool.Name {
			return policy.Changed, nil
		}
		err = f.observeOwn(f.ctx, seen)
	}
	if err != nil || f.pin == nil {
		return policy.Changed, cmp.Or(err, errNeedsDefinition)
	}
	f.Receipt().Call.Fingerprint = f.pin.Shown
	if !f.pin.approves(tool, f.pin.Shown) {
		return policy.Changed, nil
	}
	return policy.AsApproved, nil
}

func (c *call) observeOwn(ctx context.Context, seen sighting) error {
	found, err := c.observe(ctx, c.Operation, c.server, c.viewer(), []sighting{seen})
	if err != nil {
		return err
	}
	stored := found[seen.name]
	if seen, err = withCopy(c.db.Read(ctx), c.Tenant.Name, stored.seen); err != nil {
		return err
	}
	own := *stored.pin
	own.Shown, own.Definition = seen.fingerprint, seen.definition
	c.pin = withSchema(&own)
	if !stored.approved {
		return nil
	}
	if own.LastApproved != own.Shown { // The call's receipt names it.
		c.Write(func(tx *gorm.DB) error { return keepDefinition(tx, own.Tenant, own.Shown, own.Definition) })
	}
	// A new version may never be committed, and then nothing would supersede it.
	if !stored.rewritten && (stored.varies(c.Now) || stored.Shown != own.Shown) {
		c.pins.Set(c.pinKey(own.Shown), c.pin)
		c.views.Set(viewKey{c.pinKey(""), c.viewer()}, view{form: own.Shown, version: own.Version, seen: c.Now})
	}
	return nil
}

// viewer stands for the caller in a pin.
func (q *question) viewer() string { return q.derive("pin") }

func (c *call) pinKey(form string) pinKey {
	return pinKey{c.Tenant.Name, c.server.Name, c.tool.Name, c.Catalog.Revision(), form}
}

// findPin leaves the call without one if the server must be asked.
func (c *call) findPin(ctx context.Context) error {
	key := c.pinKey("")
	// The usual pin holds for everyone, so the caller is not worked out for it.
	cached, ok := c.pins.Get(key)
	if ok && cached.isSettled(c.tool, "anyone", c.Now) && c.RequireVersion(cached.Version) {
		c.pin = cached
		return nil
	}
	caller := c.viewer()
	if own, ok := c.views.Get(viewKey{key, caller}); ok && c.Now.Sub(own.seen) < approvedFor {
		if cached, ok := c.pins.Get(c.pinKey(own.form)); ok && c.RequireVersion(own.version) {
			c.pin = cached
			return nil
		}
	}
	stored, err := c.storedPin(ctx)
	if err == nil && stored != nil && stored.isSettled(c.tool, caller, c.Now) {
		c.pin = withSchema(stored)
		c.pins.Set(key, c.pin)
	}
	return err
}

func (c *call) storedPin(ctx context.Context) (*pin, error) {
	const named = "tenant = ? AND server = ? AND name = ?"
	return store.Find[pin](c.db.Read(ctx).Where(named, c.Tenant.Name, c.server.Name, c.tool.Name))
}
