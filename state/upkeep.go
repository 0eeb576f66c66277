package state

import (
	"context"
	"iter"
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

// An upload is a snapshot on its way to S3. It outlives a lease that ends early.
type upload struct {
	cancel context.CancelFunc
	done   chan struct{}
	// covers is the tail that it holds.
	covers int64
	err    error
}

// Snapshot starts a snapshot in the background, unless one is under way or
// nothing has changed. Nothing may be uncommitted.
func (s *State) Snapshot() error {
	if s.snapshots == nil || s.host.readOnly || s.Uploading() || s.tail == 0 {
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	checkpoint, err := s.disk.checkpoint()
	if err != nil {
		return err
	}
	for _, store := range s.Stores {
		checkpoint.positions = append(checkpoint.positions, store.saved)
	}
	ctx, cancel := context.WithCancel(context.Background())
	u := &upload{cancel: cancel, done: make(chan struct{}), covers: s.tail}
	s.upload = u
	go func() {
		defer close(u.done)
		defer cancel()
		defer checkpoint.remove()
		if u.err = s.snapshots.save(ctx, checkpoint, s.host.grace()); u.err != nil && ctx.Err() == nil {
			s.log.Warn("snapshot failed; the changelog still holds everything", "error", u.err)
		}
	}()
	return nil
}

// Uploading reports whether a snapshot is under way.
func (s *State) Uploading() bool {
	if s.upload == nil {
		return false
	}
	select {
	case <-s.upload.done:
	default:
		return true
	}
	if s.snapshotAt = time.Now(); s.upload.err == nil {
		s.tail -= s.upload.covers
	} else {
		s.snapshotAt = s.snapshotAt.Add(snapshotRetry)
	}
	s.upload = nil
	return false
}

// AwaitUpload returns when no snapshot is under way, or ctx ends.
func (s *State) AwaitUpload(ctx context.Context) {
	if s.upload != nil {
		select {
		case <-s.upload.done:
		case <-ctx.Done():
		}
	}
}

func (s *State) stopUpload() {
	if s.upload != nil {
		s.upload.cancel()
		<-s.upload.done
		s.upload = nil
	}
}

// HasTail reports whether the changelog has grown since the last snapshot.
func (s *State) HasTail() bool { return s.snapshots != nil && (s.Uploading() || s.tail > 0) }

// Working reports whether a download, compaction or upload is under way. They advance only during invocations.
func (s *State) Working() bool { return s.Uploading() || (s.disk != nil && s.disk.working()) }

// Lazy reports whether reads may still have to wait for S3.
func (s *State) Lazy() bool { return s.disk != nil && !s.disk.fs.filled() }

// Prefetch fetches, in the background, the blocks that hold these keys in any store.
// Each key need be valid only until the next.
func (s *State) Prefetch(keys iter.Seq[[]byte]) {
	var onDisk []Spec
	for _, store := range s.Stores {
		if !store.whole && store.Layout.KeySuffix() == 0 {
			onDisk = append(onDisk, store.Spec)
		}
	}
	if len(onDisk) > 0 {
		s.disk.prefetch(onDisk, keys)
	}
}
