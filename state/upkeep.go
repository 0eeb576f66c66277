package state

import (
	"time"

	"github.com/wadi-streams/wadi/internal/topology"
)

const (
	// maxSnapshotAge keeps a slowly growing tail well inside the day for which Kafka keeps tombstones.
	maxSnapshotAge = time.Hour
	// briskSnapshotAge is how often a shorter tail is worth its requests, for the sake of a quicker move.
	briskSnapshotAge = 15 * time.Second
	// snapshotRetry is the pause after an upload fails.
	snapshotRetry = 5 * time.Second
)

// NeedsTending reports whether the task should commit all that it has and call Tend.
func (s *State) NeedsTending() bool {
	s.account()
	return s.overCache() || s.snapshotDue() || (s.pinned.own > 0 && s.host.checkPinned() != nil) ||
		(s.disk != nil && s.disk.needsTending())
}

// allowance lets a task's cache use what the others leave, but always its own share.
func (s *State) allowance() int64 {
	limit := s.host.limits.cacheBytes()
	return max(limit/max(1, s.host.states.Load()), limit-s.host.cached.Load()+s.cached.own)
}

func (s *State) overCache() bool { return s.cramped || s.cached.own > s.allowance() }

func (s *State) snapshotDue() bool {
	if s.snapshots == nil || s.Uploading() {
		return false
	}
	age := time.Since(s.snapshotAt)
	limit := s.host.limits.SnapshotBytes
	return s.tail > 0 && age >= 0 && (s.tail >= limit || (s.tail >= limit/8 && age > briskSnapshotAge) || age > maxSnapshotAge)
}

// Tend writes out the cache if it is full, and starts a snapshot if one is due.
// Nothing may be uncommitted.
func (s *State) Tend() error {
	if s.disk != nil {
		if err := s.disk.tend(); err != nil {
			return err
		}
	}
	if s.account(); s.overCache() {
		if err := s.spill(); err != nil {
			return err
		}
		for _, store := range s.Stores {
			if !store.InMemory {
				store.clear(false)
			}
		}
		s.cramped = false
		s.account()
	}
	if s.pinned.own > 0 {
		if err := s.host.checkPinned(); err != nil {
			return err
		}
	}
	if s.snapshotDue() {
		return s.Snapshot()
	}
	return nil
}

// spill writes what Pebble lacks. The cache keeps it too.
func (s *State) spill() (err error) {
	if !s.settled() {
		return errUnsettled
	}
	var runs, indexes []run
	for _, store := range s.Stores {
		r := run{changelog: store.Changelog, timed: store.Layout != topology.Plain}
		for e := range store.all() {
			if e.dirty {
				r.entries = append(r.entries, e)
			}
		}
		if runs = append(runs, r); store.timeline != nil {
			indexes = append(indexes, store.timeline.unsavedRows())
		}
	}
	if s.disk == nil {
		if s.disk, err = s.openDisk(nil); err != nil {
			return err
		}
	}
	if err := s.disk.write(append(indexes, runs...)); err != nil {
		return err
	}
	for i, store := range s.Stores {
		for _, e := range runs[i].entries {
			if e.dirty, e.unsaved = false, e.value == nil; e.value == nil {
				store.forget(e)
			}
		}
		if store.timeline != nil {
			store.timeline.saved()
		}
		store.saved, store.last, store.dead = store.at, nil, 0
	}
	s.account()
	return nil
}

// HasTail reports whether the changelog has grown since the last snapshot.
func (s *State) HasTail() bool { return s.snapshots != nil && (s.Uploading() || s.tail > 0) }

// Working reports whether a download, compaction or upload is under way. They advance only during invocations.
func (s *State) Working() bool { return s.Uploading() || (s.disk != nil && s.disk.working()) }
