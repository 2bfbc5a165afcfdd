package toolcall

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/authz/authz/internal/cache"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/wire"
)

const (
	// A call has the server asked again about a tool that was last seen so long ago, as approved or as changed.
	approvedFor, changedFor = 5 * time.Minute, 10 * time.Second

	cachedPins, pinCacheTime = 2000, 10 * time.Minute
)

// pin is what a server last showed of one tool.
type pin struct {
	Tenant string `gorm:"primaryKey"`
	Server string `gorm:"primaryKey"`
	Name   string `gorm:"primaryKey"`
	// Version changes with anything but SeenMS.
	Version           string
	Shown, Definition string
	// Pinned is the first that was seen of a listed tool. It counts while the contract has no fingerprints.
	Pinned       string
	LastApproved string
	ChangedMS    int64 `gorm:"column:changed_ms"`
	SeenMS       int64 `gorm:"column:seen_ms"`
}

func (pin) TableName() string { return "tool_states" }

func (p *pin) approves(tool *catalog.CompiledTool, fingerprint string) bool {
	if tool == nil || len(tool.Fingerprints) > 0 {
		return tool != nil && slices.Contains(tool.Fingerprints, fingerprint)
	}
	return p.Pinned != "" && p.Pinned == fingerprint
}

// isSettled reports whether a call can be decided without asking the server.
func (p *pin) isSettled(tool *catalog.CompiledTool, now time.Time) bool {
	age := now.Sub(time.UnixMilli(p.SeenMS))
	if p.approves(tool, p.Shown) {
		return age < approvedFor && p.LastApproved == p.Shown
	}
	return age < changedFor && (p.Pinned != "" || len(tool.Fingerprints) > 0)
}

// pinKey has the revision, since a change of the catalog may delete pins.
type pinKey struct {
	tenant, server, name string
	revision             int64
}

type cachedPin struct {
	*pin
	schema func() *inputSchema
}

func withSchema(p *pin) *cachedPin {
	return &cachedPin{pin: p, schema: sync.OnceValue(func() *inputSchema { return readSchema(p.Definition) })}
}

func newPinCache() *cache.Cache[pinKey, *cachedPin] {
	return cache.New[pinKey, *cachedPin](cachedPins, pinCacheTime)
}

func (c *call) checkUnchanged(ctx context.Context) (err error) {
	switch told := c.Resource.Properties; {
	case told.Absent:
		return deny(wire.ToolNotApproved, "Server %s does not list tool %s, or lists it twice, so it cannot be compared with what was approved.", c.server.Name, c.tool.Name)
	case told.Definition != nil:
		err = c.observeOwn(ctx, told.Definition)
	default:
		err = c.findPin(ctx)
	}
	switch {
	case err != nil:
		return err
	case c.pin == nil:
		c.grounds.NeedsDefinition = true
		c.Pause()
		return nil
	}
	if c.Receipt().Call.Fingerprint = c.pin.Shown; !c.pin.approves(c.tool, c.pin.Shown) {
		return c.changed(c.tool.Name)
	}
	return nil
}

func (q *question) changed(tool string) error {
	return deny(wire.ToolChanged, "Tool %s has changed since it was approved. An administrator can review the difference in the console.", tool)
}

func (c *call) observeOwn(ctx context.Context, definition json.RawMessage) error {
	seen, ok := readSighting(definition)
	if !ok || seen.name != c.tool.Name {
		return c.changed(c.tool.Name)
	}
	pins, err := c.observe(ctx, c.Attempt, c.server, []sighting{seen})
	if err == nil {
		c.pin = withSchema(pins[seen.name])
	}
	return err
}

// findPin leaves the call without one if the server must be asked.
func (c *call) findPin(ctx context.Context) error {
	key := pinKey{c.Tenant.Name, c.server.Name, c.tool.Name, c.Catalog.Revision()}
	if cached, ok := c.pins.Get(key); ok && cached.isSettled(c.tool, c.Now) && c.RestsOn(cached.Version) {
		c.pin = cached
		return nil
	}
	stored, err := store.Find[pin](c.db.Read(ctx).Where("tenant = ? AND server = ? AND name = ?", key.tenant, key.server, key.name))
	if err == nil && stored != nil && stored.isSettled(c.tool, c.Now) {
		c.pin = withSchema(stored)
		c.pins.Set(key, c.pin)
	}
	return err
}
