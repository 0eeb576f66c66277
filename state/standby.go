package state

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

// firstSnapshotAfter lets a standby that has taken over get through its backlog first.
const firstSnapshotAfter = 5 * time.Second

// SetStandby says whether another sandbox runs the task. A standby takes no snapshots: they would share few tables with that one's.
func (s *State) SetStandby(standby bool) {
	if s.standby && !standby {
		s.snapshotAt = time.Now().Add(firstSnapshotAfter)
	}
	s.standby = standby
}

// FinishWork returns when no download or compaction is left, or ctx ends.
func (s *State) FinishWork(ctx context.Context) error {
	const poll = 10 * time.Millisecond
	for {
		err := s.Tend()
		if err != nil || !s.Working() || !async.Sleep(ctx, poll) {
			return err
		}
	}
}
