package state

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/state/cache"
	"github.com/wadi-streams/wadi/state/disk"
	"github.com/wadi-streams/wadi/state/snapshot"
)

// A State is one task's stores. One goroutine uses it at a time.
//
// The cache holds the latest value of every key that it has, committed or not.
// Pebble is written only when nothing is uncommitted, so a failed commit is
// undone by dropping the cache and replaying the changelog.
type State struct {
	Stores []*Store
	cache.Journal

	host      *Host
	log       *slog.Logger
	snapshots *snapshot.Folder
	// disk is nil until something must be written out or a snapshot is opened.
	disk *disk.DB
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

	standby bool

	subject subject
	// cramped means that the cache should be emptied before it is full, to make room for a Gather.
	cramped bool

	// sealed counts the batches that are being committed.
	sealed int
	// tail is the changelog bytes since the last snapshot.
	tail       int64
	snapshotAt time.Time
	upload     *upload

	cached, pinned, onDisk tally
}

// Open returns the empty state of a task whose snapshots lie under prefix. Hydrate it before use.
func (h *Host) Open(prefix string, specs []Spec, log *slog.Logger) *State {
	s := &State{host: h, log: log}
	if h.bucket != nil && len(specs) > 0 {
		s.snapshots = snapshot.NewFolder(h.bucket, prefix, h.readOnly, log)
	}
	for _, spec := range specs {
		s.Stores = append(s.Stores, newStore(s, spec))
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
		s.disk.Close()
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
		store.Clear(s.disk == nil)
	}
	s.Journal, s.sealed = cache.Journal{}, 0
	s.account()
}

func (s *State) openDisk(from *snapshot.Descriptor) (err error) {
	s.disk, err = s.host.disks.Open(s.snapshots, from, func() context.Context { return *s.reads.Load() }, s.log)
	return err
}

// Seal notes that the open batch, drained from every store, is being committed.
func (s *State) Seal() {
	s.tail += int64(s.Pending())
	s.Reset()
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

func (s *State) settled() bool { return s.sealed == 0 && s.Pending() == 0 }

// Rest drops whatever is not known to be committed, and lets go of files until the next read.
func (s *State) Rest() {
	if !s.settled() {
		s.dropCache()
	}
	s.subject = subject{}
	if s.disk != nil {
		s.disk.Rest()
	}
	s.account()
}

func (s *State) account() {
	var cached, pinned, onDisk int64
	for _, store := range s.Stores {
		kept, evictable := store.Memory(store.InMemory)
		pinned, cached = pinned+kept, cached+evictable
	}
	if s.disk != nil {
		onDisk = s.disk.Size()
	}
	s.cached.set(&s.host.cached, cached)
	s.pinned.set(&s.host.pinned, pinned)
	s.onDisk.set(&s.host.onDisk, onDisk)
}

// Size returns the bytes that the state takes on disk and in memory.
func (s *State) Size() int64 { return s.cached.own + s.pinned.own + s.onDisk.own }

var errUnsettled = errors.New("bug: uncommitted writes were about to reach the disk")
