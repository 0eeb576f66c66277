package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
)

// Changelogs is a task's changelog partitions, numbered as its stores are.
type Changelogs interface {
	Start(ctx context.Context, store int) (int64, error)
	// Read gives each the committed data from one offset up to at least another.
	Read(ctx context.Context, store int, from, to int64, each func(*record.Reader) error) error
	// Tombstones returns how long compaction keeps a delete.
	Tombstones(ctx context.Context, store int) (time.Duration, error)
}

// A Target is where a hydration ends.
type Target struct {
	// Ends holds each changelog's end, read no earlier than AsOf.
	Ends []int64
	AsOf time.Time
	// Final means that the task is fenced, so that no base can rightly be further on.
	Final bool
	// Proof is what the task has committed of its changelogs, if that has been read.
	Proof checkpoint.Changelogs
	// Reaches reports whether a global store's log holds what has been read of it. Its end in Ends may be stale.
	Reaches func(ctx context.Context, store int, read kafka.Offset, end int64) (bool, error)
}

// What a state can start from.
const (
	Warm      = "warm"
	Snapshot  = "snapshot"
	Changelog = "changelog"
)

// Hydration is what hydrating has done.
type Hydration struct {
	Base     string
	Replayed int64
}

// worthASnapshot is how many records a snapshot must save for a warm store to be given up.
const worthASnapshot = 200_000

// s3Patience is how long a task waits for S3 before it rebuilds from the changelog.
const s3Patience = 5 * time.Second

// errUnfit means that a base cannot be shown to be a prefix of the changelog.
var errUnfit = errors.New("it does not fit the changelog")

// Hydrate brings the stores to the target, from the best base that provably
// fits: the warm store, a snapshot, or nothing. If ctx ends first, the next call goes on from there.
func (s *State) Hydrate(ctx context.Context, logs Changelogs, target Target, done *Hydration) error {
	candidates := s.candidates(ctx)
	target.Ends = slices.Clone(target.Ends)
	if err := s.damage(); err != nil {
		s.reject(ctx, candidates, Warm, err)
	} else if s.based && done.Base == "" {
		done.Base = Warm
		s.preferSnapshot(candidates, target)
	}
	for {
		fromNothing := false
		if !s.based {
			var err error
			if fromNothing, err = s.chooseBase(ctx, candidates, done); err != nil {
				return err
			}
		}
		err := s.replay(ctx, logs, target, done)
		if err == nil {
			s.rebuilding, s.lapses, s.restarted = false, 0, nil
		}
		unfit, onlyTable := errors.AsType[*unfitTable](err)
		switch damage := s.damage(); {
		case err == nil || (damage == nil && !errors.Is(err, errUnfit)):
			return err
		case onlyTable && damage == nil:
			if err := s.restartTable(unfit); err != nil {
				return err
			}
		case fromNothing:
			s.discard()
			return err
		case s.rebuilding && errors.Is(err, errUnfit) && s.lapses > 0:
			s.discard()
			return err // The rebuild before this one was too slow as well.
		default:
			if s.rebuilding && errors.Is(err, errUnfit) {
				s.lapses++
			}
			s.reject(ctx, candidates, done.Base, err)
		}
	}
}

func (s *State) damage() error {
	if s.disk == nil {
		return nil
	}
	return s.disk.damage()
}

func (s *State) distrustSnapshots() {
	if s.snapshots != nil {
		s.snapshots.distrusted.Store(true)
	}
}

func (s *State) reject(ctx context.Context, c *candidates, base string, why error) {
	s.log.Warn("base refused", "base", base, "why", why)
	s.distrustSnapshots()
	if errors.Is(why, errSilent) {
		*c = candidates{err: why} // Another snapshot would only mean another wait.
	}
	if lost, ok := errors.AsType[*lostObject](s.damage()); ok {
		s.snapshots.condemn(ctx, lost.name)
	}
	s.discard()
}

// candidates lists the kept snapshots once, when first asked, newest first.
func (s *State) candidates(ctx context.Context) *candidates {
	return &candidates{list: func() ([]*descriptor, error) {
		if s.snapshots == nil {
			return nil, nil
		}
		var kept []*descriptor
		err := s.host.bucket.blocks.check() // A snapshot is of no use without its blocks.
		if err == nil {
			kept, err = s.snapshots.kept(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("base refused", "base", Snapshot, "why", err)
		}
		return kept, err
	}}
}

type candidates struct {
	list func() ([]*descriptor, error)
	err  error
	left []*descriptor
}

func (c *candidates) peek() *descriptor {
	if c.list != nil {
		c.left, c.err = c.list()
		c.list = nil
	}
	if len(c.left) == 0 {
		return nil
	}
	return c.left[0]
}

// preferSnapshot gives up a warm store that a snapshot has left far behind.
func (s *State) preferSnapshot(c *candidates, target Target) {
	var behind, gain int64
	for i, store := range s.Stores {
		behind += target.Ends[i] - store.at.Offset
	}
	// The snapshot may hold the very table that had to start again.
	if behind < worthASnapshot || len(s.restarted) > 0 || c.peek() == nil {
		return
	}
	positions, err := c.peek().positionsOf(s.Stores)
	for i, at := range positions {
		gain += at.Offset - s.Stores[i].at.Offset
	}
	if err == nil && gain >= worthASnapshot {
		s.discard()
	}
}

func (s *State) chooseBase(ctx context.Context, c *candidates, done *Hydration) (fromNothing bool, err error) {
	for d := c.peek(); d != nil; d = c.peek() {
		c.left = c.left[1:]
		err := s.restore(d)
		if errors.Is(err, ErrNoRoom) {
			return false, err
		}
		if err == nil {
			done.Base = Snapshot
			return false, nil
		}
		s.reject(ctx, c, Snapshot, fmt.Errorf("%s: %w", d.key, err))
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	// A rebuild may take far longer than S3 takes to come back.
	if c.err == nil || errors.Is(c.err, errSilent) {
		s.blindSince = time.Time{}
	} else if s.blindSince = cmp.Or(s.blindSince, time.Now()); time.Since(s.blindSince) < s3Patience {
		return false, fault.Mark(fault.Outage, fmt.Errorf("look for a snapshot: %w", c.err))
	}
	s.based, s.rebuilding, done.Base = true, true, Changelog
	return true, nil
}

func (s *State) restore(d *descriptor) error {
	positions, err := d.positionsOf(s.Stores)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(d.Tables, func(t table) bool { return s.snapshots.condemned(t.Object) }) {
		return errors.New("it names a lost object")
	}
	if s.disk, err = s.openDisk(d); err != nil {
		return err
	}
	for _, at := range d.Positions {
		if !s.host.readOnly && indexOf(s.Stores, at.Changelog) < 0 {
			if err := s.disk.excise(at.Changelog); err != nil {
				return err
			}
		}
	}
	for i, store := range s.Stores {
		store.saved = positions[i]
	}
	s.based, s.snapshotAt = true, d.Taken
	s.dropCache()
	return nil
}

// Usable reports whether the stores can be read without hydrating again.
func (s *State) Usable() bool {
	return s.damage() == nil && !slices.ContainsFunc(s.Stores, func(store *Store) bool { return store.InMemory && !store.whole })
}
