package catalog

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/store"
)

// Event is a change to one object, and the revision that made it.
type Event struct {
	Revision
	Change
}

type versionRow struct {
	Object        objectRow `gorm:"embedded"`
	UntilRevision *int64
}

func (s *Store) decodeRow(row objectRow) (Object, error) {
	return s.decode(Key{row.Kind, row.Name}, []byte(row.Body), []byte(row.Secrets))
}

func (s *Store) versions(db *gorm.DB, key Key, before int64) *gorm.DB {
	return db.Table(objectRow{}.TableName()).Order("since_revision DESC").
		Where("tenant = ? AND kind = ? AND name = ? AND since_revision < ?", s.tenant, key.Kind, key.Name, before)
}

// History lists at most limit changes to an object before a revision, the newest first.
func (s *Store) History(ctx context.Context, key Key, before int64, limit int) ([]Event, error) {
	// Each version is the result of one change, so these cover the changes, and what the oldest replaced.
	var versions []versionRow
	err := s.versions(s.db.Read(ctx), key, before).Limit(limit + 1).Find(&versions).Error
	if err != nil {
		return nil, err
	}
	changes := map[int64]Change{}
	var numbers []int64
	for _, version := range versions {
		object, err := s.decodeRow(version.Object)
		if err != nil {
			return nil, err
		}
		if until := version.UntilRevision; until != nil && *until < before {
			changes[*until] = Change{Key: key, Before: object, After: changes[*until].After}
			numbers = append(numbers, *until)
		}
		changes[version.Object.SinceRevision] = Change{Key: key, After: object}
		numbers = append(numbers, version.Object.SinceRevision)
	}
	var revisions []revisionRow
	err = s.db.Read(ctx).Where("tenant = ? AND revision IN ?", s.tenant, numbers).
		Order("revision DESC").Limit(limit).Find(&revisions).Error
	events := make([]Event, len(revisions))
	for i, row := range revisions {
		events[i] = Event{Revision: row.described(), Change: changes[row.Revision]}
	}
	return events, err
}

func (r revisionRow) described() Revision {
	return Revision{
		Revision: r.Revision,
		Author:   r.Author,
		Receipt:  r.Receipt,
		Time:     time.UnixMilli(r.TimeMS).UTC(),
		Changes:  r.Changes,
	}
}

// Drift lists the objects that differ from what a start-up manifest last made them, as changes from that.
func (s *Store) Drift(ctx context.Context, current *Snapshot) (drift []Change, err error) {
	var superseded []objectRow
	err = s.db.Read(ctx).Table("catalog_objects o").Select("o.*").
		Joins("JOIN catalog_seeds s ON s.tenant = o.tenant AND s.kind = o.kind AND s.name = o.name").
		Where("o.tenant = ? AND o.since_revision <= s.revision AND o.until_revision > s.revision", s.tenant).
		Order("o.kind, o.name").Find(&superseded).Error
	if err != nil {
		return nil, err
	}
	for _, row := range superseded {
		seeded, err := s.decodeRow(row)
		if err != nil {
			return nil, err
		}
		if now := current.Get(seeded.Key()); now == nil || digest(now) != digest(seeded) {
			drift = append(drift, Change{Key: seeded.Key(), Before: seeded, After: now})
		}
	}
	return drift, nil
}

func (s *Store) versionsOf(db *gorm.DB, kind Kind) *gorm.DB {
	return db.Model(&objectRow{}).Where("tenant = ? AND kind = ?", s.tenant, kind)
}

// ObjectAt returns an object as it was at a revision, or nil.
func (s *Store) ObjectAt(db *gorm.DB, key Key, revision int64) (Object, error) {
	row, err := store.Find[objectRow](s.versionsOf(db, key.Kind).Where("name = ?", key.Name).
		Where("since_revision <= ? AND (until_revision IS NULL OR until_revision > ?)", revision, revision))
	if row == nil {
		return nil, err
	}
	return s.decodeRow(*row)
}

// LastChanged gives the time at which each object of a kind became what it is in a catalog, by name.
func (s *Store) LastChanged(ctx context.Context, in *Snapshot, kind Kind) (map[string]time.Time, error) {
	var rows []struct {
		Name   string
		TimeMS int64 `gorm:"column:time_ms"`
	}
	err := s.db.Read(ctx).Table("catalog_objects o").Select("o.name, r.time_ms").
		Joins("JOIN catalog_revisions r ON r.tenant = o.tenant AND r.revision = o.since_revision").
		Where("o.tenant = ? AND o.kind = ? AND o.since_revision <= ?", s.tenant, kind, in.revision).
		Where("o.until_revision IS NULL OR o.until_revision > ?", in.revision).Find(&rows).Error
	times := make(map[string]time.Time, len(rows))
	for _, row := range rows {
		times[row.Name] = time.UnixMilli(row.TimeMS).UTC()
	}
	return times, err
}

// RemovedNames lists the objects of a kind that a catalog once had, and has no more.
func (s *Store) RemovedNames(db *gorm.DB, kind Kind) (names []string, err error) {
	err = s.versionsOf(db, kind).Group("name").Having("count(until_revision) = count(*)").Pluck("name", &names).Error
	return names, err
}

// WasEverApproved reports whether any version of a server had an approval.
func (s *Store) WasEverApproved(db *gorm.DB, server string) (bool, error) {
	// Within a JSON string these quotes would be escaped, so only the key itself matches.
	approved := s.versionsOf(db, Servers).Where("name = ? AND body LIKE ?", server, `%"approved":true%`)
	row, err := store.Find[objectRow](approved)
	return row != nil, err
}
