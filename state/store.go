package state

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
)

// Spec names a store and its changelog.
type Spec struct {
	Name      string
	Changelog kafka.TopicID
	InMemory  bool
	Layout    topology.Layout
	// Header, if set, goes on each changelog record that has a value.
	Header *record.Header
	// Global means that others write the changelog, and the task only follows it.
	Global bool
	// Form names how such a store keeps its rows. If a snapshot has another, the store starts again.
	Form string
}

// position is how much of its changelog a store reflects.
type position struct {
	Changelog kafka.TopicID   `json:"changelog"`
	Layout    topology.Layout `json:"layout,omitempty"`
	Form      string          `json:"form,omitempty"`
	// From is where the changelog began when the store was built from nothing.
	From int64 `json:"from,omitempty"`
	// Offset is the next to read, or notBegun.
	Offset int64 `json:"offset"`
	// Epoch is, for a global table, one more than the leader epoch of the last batch, or 0.
	Epoch int32 `json:"epoch,omitempty"`
	// Fresh is when the store last equalled the changelog's end, or its rebuild
	// began. Compaction keeps every later tombstone for delete.retention.ms from then.
	Fresh time.Time `json:"fresh"`
}

const notBegun = -1

func (s Spec) notBegun() position {
	return position{Changelog: s.Changelog, Layout: s.Layout, Form: s.Form, Offset: notBegun}
}

// A Store is one task's part of one store.
type Store struct {
	Spec
	// Follow, if set, takes the changelog's records in place of Apply. CaughtUp is then called when every store has reached its end.
	Follow   func(context.Context, *record.Record) error
	CaughtUp func() error

	state *State
	// at describes the cache over Pebble, and saved Pebble alone.
	at, saved position

	cache
	changed []*entry
	// timeline is set if the layout orders entries by time.
	timeline *timeline
	// demands are by input, and typical is the size of an entry when some were last gathered.
	demands []demand
	typical int64
}

// clear empties the cache.
func (s *Store) clear(whole bool) {
	s.cache, s.changed = newCache(s.Layout.KeySuffix(), whole), nil
	if s.timeline != nil {
		s.timeline.rows.Clear(false)
		s.timeline.queue = queue{}
		s.timeline.lose()
	}
}

func (s *Store) assign(e *entry, value []byte, time int64) {
	if s.timeline != nil {
		s.timeline.move(e, value, time)
	}
	s.fill(e, value)
	e.time = time
}

// adopt caches what Pebble holds under a key, or that it holds nothing.
func (s *Store) adopt(key string, stored []byte) *entry {
	e := s.add(key)
	if stored != nil {
		value, time := s.unpack(stored)
		s.assign(e, value, time)
	}
	e.unsaved, e.listed = stored == nil, stored != nil
	return e
}

// retract leaves it to Pebble to say what a key holds, once the writes that made its entry are undone.
func (s *Store) retract(e *entry) {
	if s.timeline != nil && !e.unsaved {
		s.timeline.relist(e)
	}
	s.forget(e)
}

// hasRoom bounds what one record or job can load, since the cache is emptied only between them.
func (s *Store) hasRoom() bool { return s.size < s.state.host.limits.cacheBytes() }

// Get returns the value of key, or nil, and its time if the layout keeps that. The value is valid until the next call.
func (s *Store) Get(key []byte) (value []byte, time int64, err error) {
	if e := s.find(view(key)); e != nil {
		return e.value, e.time, nil
	}
	if s.covers(view(key)) {
		return nil, 0, nil
	}
	s.missed(key, 0)
	stored, err := s.state.disk.get(s.Changelog, key)
	if err == nil && s.hasRoom() {
		s.adopt(view(key), stored)
	}
	value, time = s.unpack(stored)
	return value, time, err
}

// unpack parts what Pebble holds into a value and its time.
func (s *Store) unpack(stored []byte) (value []byte, time int64) {
	if stored == nil || s.Layout == topology.Plain {
		return stored, 0
	}
	return stored[8:], int64(binary.BigEndian.Uint64(stored))
}

// Put writes to the open batch, in a way that can be undone. A nil value deletes the key.
func (s *Store) Put(key, value []byte, time int64) error {
	e, known := s.entryFor(view(key))
	s.change(e, known, value, time)
	return nil
}

func (s *Store) change(e *entry, known bool, value []byte, time int64) {
	s.state.remember(s, e)
	if e.changed {
		s.state.pending += len(value) - len(e.value)
	} else {
		s.state.pending += changelogOverhead + len(e.key) + len(value)
		s.changed = append(s.changed, e)
		e.changed, e.existed = true, e.value != nil || !known
	}
	e.dirty = true
	s.assign(e, value, time)
}

// entryFor returns the entry to write. Unless it is known, it says nothing of what Pebble holds.
func (s *Store) entryFor(key string) (e *entry, known bool) {
	if e = s.find(key); e != nil {
		return e, true
	}
	known = s.covers(key)
	e = s.add(key)
	e.unsaved = known
	return e, known
}

// prune forgets a deleted entry that Pebble never had.
func (s *Store) prune(e *entry) {
	if e.value == nil && e.unsaved && !e.forgotten && !s.buried(e) {
		s.forget(e)
	}
}

// fleeting reports whether a key came and went within the batch. It needs no record, unless Sequence has counted on one.
func (s *Store) fleeting(e *entry) bool {
	return e.value == nil && !e.existed && s.Layout != topology.Window
}

// changelogOverhead makes a small record count for about what it costs to replay.
const changelogOverhead = 32

// Drain appends the open batch's writes to a changelog, one record a key, and
// returns the offset that it had reached before. Follow it with [State.Seal].
func (s *Store) Drain(changelog *record.Writer, maxBatch int) (at int64) {
	var rec record.Record
	var headers []record.Header
	if s.Header != nil {
		headers = []record.Header{*s.Header}
	}
	at = s.at.Offset
	for _, e := range s.changed {
		if !s.fleeting(e) {
			if rec.Key, rec.Value, rec.Time, rec.Headers = lend(e.key), e.value, e.time, nil; e.value != nil {
				rec.Headers = headers
			}
			changelog.Append(&rec, maxBatch)
			s.at.Offset++
		}
		e.changed = false
		s.prune(e)
	}
	clear(s.changed)
	s.changed = s.changed[:0]
	return at
}

// Offset returns the end of the changelog that the store reflects.
func (s *Store) Offset() int64 { return s.at.Offset }

// Landed says where the last drained records ended. Markers may have come before them.
func (s *Store) Landed(end int64) { s.at.Offset = end }

// From returns the first offset of the changelog that the store reflects.
func (s *Store) From() int64 { return s.at.From }

// Sequence returns about the offset at which the next new key will land in the changelog.
func (s *Store) Sequence() int32 {
	return int32((s.at.Offset + int64(len(s.changed)) + 1) & math.MaxInt32)
}

// Apply takes a committed record from the changelog.
func (s *Store) Apply(rec *record.Record) error {
	if !fits(s.Layout, rec.Key, rec.Value) {
		return fault.Haltf("offset %d of the changelog of store %q is not from a %s store: give this store another name", rec.Offset, s.Name, s.Layout)
	}
	e, _ := s.entryFor(view(rec.Key))
	e.dirty = true
	s.assign(e, rec.Value, rec.Time)
	s.prune(e)
	return nil
}
