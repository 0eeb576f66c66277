package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/state/snapshot"
)

const (
	// worthASnapshot is the fewest records that a snapshot must save for a warm store to be given up.
	worthASnapshot = 200_000
	// bytesForARecord is how much a sandbox downloads in the time that it replays one record.
	bytesForARecord = 80
)

// candidates lists the kept snapshots once, when first asked, newest first.
func (s *State) candidates(ctx context.Context) *candidates {
	return &candidates{list: func() ([]*snapshot.Descriptor, error) {
		if s.snapshots == nil {
			return nil, nil
		}
		kept, err := s.snapshots.Kept(ctx)
		if err != nil && ctx.Err() == nil {
			s.log.Warn("base refused", "base", Snapshot, "why", err)
		}
		return kept, err
	}}
}

type candidates struct {
	list func() ([]*snapshot.Descriptor, error)
	err  error
	left []*snapshot.Descriptor
}

func (c *candidates) peek() *snapshot.Descriptor {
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
	worth := max(worthASnapshot, s.onDisk.own/bytesForARecord)
	// The snapshot may hold the very table that had to start again.
	if behind < worth || len(s.restarted) > 0 || c.peek() == nil {
		return
	}
	positions, err := s.positionsIn(c.peek())
	for i, at := range positions {
		gain += at.Offset - s.Stores[i].at.Offset
	}
	if err == nil && gain >= worth {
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
		s.reject(ctx, c, Snapshot, fmt.Errorf("%s: %w", d, err))
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	// A rebuild may take far longer than S3 takes to come back.
	if c.err == nil || errors.Is(c.err, snapshot.ErrSilent) {
		s.blindSince = time.Time{}
	} else if s.blindSince.IsZero() {
		s.blindSince = time.Now()
	}
	if time.Since(s.blindSince) < snapshot.Patience {
		return false, fault.Mark(fault.Outage, fmt.Errorf("look for a snapshot: %w", c.err))
	}
	s.based, s.rebuilding, done.Base = true, true, Changelog
	return true, nil
}

func (s *State) restore(d *snapshot.Descriptor) error {
	positions, err := s.positionsIn(d)
	if err != nil {
		return err
	}
	if s.snapshots.Condemned(d) {
		return errors.New("it names a lost object")
	}
	if err := s.openDisk(d); err != nil {
		return err
	}
	for _, at := range d.Positions {
		if !s.host.readOnly && s.indexOf(at.Changelog) < 0 {
			if err := s.disk.Excise(at.Changelog); err != nil {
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

// positionsIn returns where a snapshot leaves each store. It may lack stores added since it was taken.
func (s *State) positionsIn(d *snapshot.Descriptor) ([]snapshot.Position, error) {
	positions := make([]snapshot.Position, len(s.Stores))
	for i, store := range s.Stores {
		positions[i] = store.notBegun()
	}
	for _, at := range d.Positions {
		switch i := s.indexOf(at.Changelog); {
		case i < 0 && s.host.readOnly: // A replica has one of its task's stores.
		case i < 0 && at.Form != "": // It is a global table that the stage has given up, or whose topic was re-created.
		case i < 0:
			return nil, fmt.Errorf("it holds the changelog with topic id %v, which the stage no longer has", at.Changelog)
		case at.Form != s.Stores[i].Form:
		case at.Layout != s.Stores[i].Layout:
			return nil, fmt.Errorf("store %q was of another kind then", s.Stores[i].Name)
		default:
			positions[i] = at
		}
	}
	return positions, nil
}

func (s *State) indexOf(changelog kafka.TopicID) int {
	return slices.IndexFunc(s.Stores, func(store *Store) bool { return store.Changelog == changelog })
}
