package state

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wadi-streams/wadi/internal/kafka"
)

// An unfitTable means that a global table does not fit its topic, which says nothing of the task's other stores.
type unfitTable struct {
	name string
	error
}

func (e *unfitTable) Unwrap() error { return e.error }

// confine keeps a store's unfitness to its own table, if it is a global table's.
func (s *Store) confine(err error) error {
	if s.Global && errors.Is(err, errUnfit) {
		return &unfitTable{s.Name, err}
	}
	return err
}

// checkGlobalEnds makes sure that the global tables' logs still hold what has been read. If a
// table is further on than the target, so is the target from then on, and a rebuild cannot take rows back.
func (s *State) checkGlobalEnds(ctx context.Context, target Target) error {
	for i, store := range s.Stores {
		if !store.Global || store.at.Offset == target.Ends[i] || (store.at.Offset < target.Ends[i] && store.at.Epoch == 0) {
			continue
		}
		reaches, err := target.Reaches(ctx, i, kafka.Offset{At: store.at.Offset, LeaderEpoch: store.at.Epoch - 1}, target.Ends[i])
		if err != nil {
			return err
		}
		if !reaches {
			return store.confine(fmt.Errorf("%w: offset %d was read, but the partition no longer has it, so it was truncated and rows may go back", errUnfit, store.at.Offset-1))
		}
		target.Ends[i] = max(target.Ends[i], store.at.Offset)
	}
	return nil
}

// restartTable makes all the partitions of a global table start from nothing, as the first holds the rows of all.
// It returns the cause if the table has not caught up since its last restart.
func (s *State) restartTable(unfit *unfitTable) error {
	s.log.Warn("global table refused; it is read again", "topic", unfit.name, "why", unfit.error)
	s.distrustSnapshots()
	for _, store := range s.Stores {
		if store.Global && store.Name == unfit.name {
			store.at, store.saved = store.notBegun(), store.notBegun()
			store.Clear(s.disk == nil)
		}
	}
	if slices.Contains(s.restarted, unfit.name) {
		return unfit
	}
	s.restarted = append(s.restarted, unfit.name)
	return nil
}

// empty deletes whatever Pebble holds of a global store that has not begun.
func (s *Store) empty() error {
	if s.state.disk == nil {
		return nil
	}
	if s.state.Lazy() {
		s.state.stopUpload() // It may still have to fetch a table that is about to go.
	}
	if err := s.state.disk.Excise(s.Changelog); err != nil {
		return err
	}
	s.Clear(true)
	return nil
}
