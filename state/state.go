package state

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"
)

// A State is one task's stores. One goroutine uses it at a time.
//
// The cache holds the latest value of every key that it has, committed or not.
// Pebble is written only when nothing is uncommitted, so a failed commit is
// undone by dropping the cache and replaying the changelog.
type State struct {
	Stores []*Store

	host      *Host
	log       *slog.Logger
	snapshots *snapshots
	// disk is nil until something must be written out or a snapshot is opened.
	disk *disk
	// reads bounds the fetches of snapshot blocks that a handler waits for.
	reads atomic.Pointer[context.Context]
	based bool
	// rebuilding means that the base is nothing and the end not yet reached. Lapses counts rebuilds in a row that outlasted the tombstones.
	rebuilding bool
	lapses     int
	// restarted names the global tables that have started again and not yet caught up.
	restarted []string
	// blindSince is when S3 began to fail to say which snapshots there are.
	blindSince time.Time

	subject subject
	// cramped means that the cache should be emptied before it is full, to make room for a Gather.
	cramped bool

	undo     []change
	oldBytes []byte
	// paged means that an index has been read from Pebble since the present record's first write.
	paged bool
	// pending is the open batch's changelog bytes, and kept what it was before the present record.
	pending, kept int
	sealed        int
	// tail is the changelog bytes since the last snapshot.
	tail       int64
	snapshotAt time.Time
	upload     *upload

	cached, pinned, onDisk tally
}

// change is how to undo one write.
type change struct {
	store *Store
	entry *entry
	// The entry as it was. Its value lies in oldBytes.
	flags
	time     int64
	present  bool
	from, to int
}

// Open returns the empty state of a task whose snapshots lie under prefix. Hydrate it before use.
func (h *Host) Open(prefix string, specs []Spec, log *slog.Logger) *State {
	s := &State{host: h, log: log}
	if h.bucket != nil && len(specs) > 0 {
		s.snapshots = &snapshots{bucket: h.bucket, prefix: prefix, log: log, readOnly: h.readOnly}
	}
	for _, spec := range specs {
		s.Stores = append(s.Stores, &Store{Spec: spec, state: s})
	}
	h.states.Add(int64(min(len(specs), 1)))
	s.Bind(context.Background())
	s.discard()
	return s
}

// Bind makes reads that wait for S3 give up when ctx ends.
func (s *State) Bind(ctx context.Context) { s.reads.Store(&ctx) }

// Close frees the state's memory and disk.
func (s *State) Close() {
	s.discard()
	s.host.states.Add(-int64(min(len(s.Stores), 1)))
}

// discard returns to an empty state without a base.
func (s *State) discard() {
	s.stopUpload()
	if s.disk != nil {
		s.disk.close()
	}
	s.disk, s.based, s.rebuilding, s.tail, s.snapshotAt = nil, false, false, 0, time.Now()
	s.restarted = nil
	for _, store := range s.Stores {
		store.saved = store.notBegun()
	}
	s.dropCache()
}

// dropCache goes back to what Pebble holds.
func (s *State) dropCache() {
	for _, store := range s.Stores {
		store.at = store.saved
		store.timeline = newTimeline(store)
		store.clear(s.disk == nil)
	}
	s.undo, s.oldBytes, s.pending, s.kept, s.sealed = nil, nil, 0, 0, 0
	s.account()
}

func (s *State) remember(store *Store, e *entry) {
	from := len(s.oldBytes)
	s.paged = s.paged && len(s.undo) > 0
	s.oldBytes = append(s.oldBytes, e.value...)
	s.undo = append(s.undo, change{store, e, e.flags, e.time, e.value != nil, from, len(s.oldBytes)})
}

// Keep accepts the writes of the present record.
func (s *State) Keep() {
	for i := range s.undo {
		// A busy session leaves a deleted entry at each record, which the next would have to pass.
		if c := &s.undo[i]; c.store.fleeting(c.entry) {
			c.store.prune(c.entry)
		}
	}
	s.undo, s.oldBytes, s.kept = s.undo[:0], s.oldBytes[:0], s.pending
}

// Undo takes back the writes of the present record.
func (s *State) Undo() {
	for i := len(s.undo) - 1; i >= 0; i-- {
		c := s.undo[i]
		var value []byte
		if c.present {
			value = append([]byte{}, s.oldBytes[c.from:c.to]...)
		}
		c.store.assign(c.entry, value, c.time)
		c.entry.flags = c.flags
		if !c.changed {
			c.store.changed = c.store.changed[:len(c.store.changed)-1]
		}
		// An entry made by this write says nothing of what Pebble holds.
		if !c.present && !c.dirty {
			c.store.retract(c.entry)
		}
	}
	s.undo, s.pending = s.undo[:0], s.kept
	s.Keep()
}

// Pending returns about how many bytes the open batch will add to the changelogs.
func (s *State) Pending() int { return s.pending }

// Seal notes that the open batch, drained from every store, is being committed.
func (s *State) Seal() {
	s.tail += int64(s.pending)
	s.pending, s.kept = 0, 0
	s.sealed++
}

// Committed notes that the oldest sealed batch was committed by a transaction that began at the given time.
func (s *State) Committed(began time.Time) {
	s.sealed--
	s.Confirm(began)
}

// Confirm notes that the changelogs held nothing more than the stores at the given time.
func (s *State) Confirm(at time.Time) {
	for _, store := range s.Stores {
		if !store.Global {
			store.at.Fresh = at
		}
	}
}

func (s *State) settled() bool { return s.sealed == 0 && s.pending == 0 }

// Rest drops whatever is not known to be committed, and lets go of files until the next read.
func (s *State) Rest() {
	if !s.settled() {
		s.dropCache()
	}
	if s.subject = (subject{}); s.disk != nil {
		s.disk.rest()
	}
	s.account()
}

func (s *State) account() {
	var cached, pinned, onDisk int64
	for _, store := range s.Stores {
		if store.InMemory {
			cached, pinned = cached+store.dead, pinned+max(0, store.size-store.dead)
		} else {
			cached += store.size
		}
		if store.timeline != nil {
			cached += store.timeline.index.staleSize
		}
	}
	if s.disk != nil {
		onDisk = s.disk.size
	}
	s.cached.set(&s.host.cached, cached)
	s.pinned.set(&s.host.pinned, pinned)
	s.onDisk.set(&s.host.onDisk, onDisk)
}

// Size returns the bytes that the state takes on disk and in memory.
func (s *State) Size() int64 { return s.cached.own + s.pinned.own + s.onDisk.own }

var errUnsettled = errors.New("bug: uncommitted writes were about to reach the disk")
