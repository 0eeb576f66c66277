package tasks

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/state"
)

const (
	// The time between commits: with all input taken, with more at hand, and with several batches' worth waiting.
	dryInterval     = 10 * time.Millisecond
	busyInterval    = 100 * time.Millisecond
	backlogInterval = 500 * time.Millisecond
	// reviewEvery is how many records may grow the cache before its size is looked at.
	reviewEvery = 1024
)

// A run is one task during one turn.
type run struct {
	*Task
	turn      Turn
	report    lease.TaskReport
	hydration state.Hydration
	// fetchedAt is a time after the latest records were fetched.
	fetchedAt time.Time

	// attention lets the loop over records hear of the clock, the committer and the turn's end with one load.
	attention atomic.Bool
	wake      async.Signal
	alarm     *time.Timer
	idle      bool
	// snapshotted means that upkeep has started its one snapshot.
	snapshotted bool

	// lookAt is when the next survey is due.
	lookAt int64
	// failedJob stops the task after the commit before which it failed.
	failedJob error
	entered   checkpoint.Attempt
	globalsAt time.Time

	sealed   *sealedBatch
	sealedAt time.Time
	commits  int
}

// share returns the task's part of a fraction of the sandbox's memory.
func (r *run) share(fraction, least, most int) int {
	return min(max(int(r.shared.MemoryBytes)/fraction/max(1, r.turn.Sharers), least), most)
}

func (r *run) fetchBytes() int { return r.share(64*len(r.stage.Inputs), 32<<10, 2<<20) }
func (r *run) batchBytes() int { return r.share(48, 32<<10, 16<<20) >> min(r.slowCommits, 5) }

func (r *run) strideBytes() int64 {
	return frontier.StrideBytes(r.shared.Program.Topology, r.processor.described, r.shared.DiskBytes, func(name string) int32 {
		stage, _ := r.turn.Manifest.Stage(name)
		return stage.Partitions
	})
}

func (r *run) attend() {
	r.attention.Store(true)
	r.wake.Raise()
}

// process takes records until the turn stops or one fails, and commits all that came before.
func (r *run) process(ctx context.Context) error {
	r.processor.Configure(r.turn.Topics, r.turn.configs, r.shared.MemoryBytes)
	defer r.processor.Configure(r.turn.Topics, nil, 0) // A resting task holds no buffers.
	r.failedJob, r.lookAt, r.entered = nil, frontier.Never, r.lastEntered()
	var feeds []Feed
	for i, partition := range r.stage.InputsOf(r.id.Partition) {
		stream := r.shared.Kafka.OpenInput(r.turn.Topics[partition.Topic], partition.Index, r.committed[i].Offset, r.committed[i].LeaderEpoch, r.fetchBytes(), func(kafka.Status) { r.wake.Raise() })
		defer stream.Close()
		feeds = append(feeds, feed{r, ctx, i, partition, stream})
	}
	if err := r.processor.Resume(r.turn.Interrupt, r.committed, feeds); err != nil {
		return err
	}
	r.processor.Careful, r.processor.merge.StrideBytes = r.turn.Step > 0, r.strideBytes()
	r.alarm = time.AfterFunc(dryInterval, r.attend)
	defer r.alarm.Stop()
	defer context.AfterFunc(r.turn.Stop, r.attend)()

	err := r.loop(ctx)
	if r.producer == nil {
		return err
	}
	// A failed commit comes first: what stopped the loop may have come of uncommitted state.
	if flushErr := r.flush(ctx); flushErr != nil {
		return flushErr
	}
	if confirmErr := r.producer.Confirm(ctx); confirmErr != nil {
		r.producer, r.committed = nil, nil
		return confirmErr
	}
	if errors.Is(err, errStopped) {
		return r.failedJob
	}
	return err
}

var errStopped = errors.New("the turn has stopped")

func (r *run) loop(ctx context.Context) error {
	if err := r.state.Tend(); err != nil {
		return err
	}
	if err := r.refreshGlobals(ctx); err != nil {
		return err
	}
	r.beforeCommit() // An earlier lease may have left such work.
	maxBytes := r.batchBytes()
	for steps := 1; ; steps++ {
		next, dry, err := r.processor.Next(r.turn.Interrupt)
		switch {
		case err != nil:
		case !next.Any():
			err = r.wait(ctx, dry)
		default:
			r.setIdle(false)
			if r.turn.Step > 0 {
				err = r.step(ctx, next)
			} else {
				err = r.processor.Do(r.turn.Interrupt, next)
			}
			if err == nil && r.processor.Size() >= maxBytes {
				err = r.seal(ctx)
			}
			// What has been rehearsed is finished first, or its effects outside Kafka would repeat at each lease's end.
			if err == nil && (r.attention.Load() || r.processor.cramped || steps%reviewEvery == 0) && !next.rehearsing() {
				_, err = r.review(ctx, false)
			}
		}
		if err != nil {
			return err
		}
	}
}

// review does whatever is due between two records. It reports whether there may now be work where there was none.
func (r *run) review(ctx context.Context, dry bool) (news bool, err error) {
	r.attention.Store(false)
	if r.turn.Stop.Err() != nil || r.failedJob != nil {
		return false, errStopped
	}
	if r.sealed != nil && r.sealed.over.Load() {
		if err := r.settle(); err != nil {
			return false, err
		}
	}
	if err := r.tend(ctx); err != nil {
		return false, err
	}
	if !dry {
		if err := r.refreshGlobals(ctx); err != nil {
			return false, err
		}
	}
	if news, err = r.look(ctx, !dry); (news && dry) || err != nil {
		return news, err // What the survey allows goes into the same commit.
	}
	if r.sealed != nil || !r.moved() {
		r.ringIn(busyInterval)
		return news, nil
	}
	if left := r.interval(dry) - time.Since(r.sealedAt); left > 0 {
		r.ringIn(left)
		return news, nil
	}
	return news, r.seal(ctx)
}

func (r *run) tend(ctx context.Context) error {
	r.processor.cramped = false
	if !r.state.NeedsTending() {
		return nil
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	for _, in := range r.processor.inputs {
		in.gathered = 0
	}
	return r.state.Tend()
}

// interval returns the time between commits. Larger batches write fewer changelog
// records, and add little to the wait of records that are deep in a backlog.
func (r *run) interval(dry bool) time.Duration {
	switch {
	case dry:
		return dryInterval
	case r.processor.backlog() > 4*r.processor.tally.Records:
		return backlogInterval
	}
	return busyInterval
}

// wait returns when there may be a record to take.
func (r *run) wait(ctx context.Context, dry bool) error {
	if news, err := r.review(ctx, dry); news || err != nil {
		return err
	}
	gather := dry && r.turn.Gather > 0
	if gather {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	done := dry && r.sealed == nil && !r.moved()
	upkeep := r.turn.Role == lease.Upkeep
	if done && upkeep && !r.snapshotted && !r.state.Uploading() {
		r.snapshotted = true
		if err := r.state.Snapshot(); err != nil {
			return err
		}
	}
	// Records are still taken while an upload or upkeep holds the lease open.
	if done && (r.state.Uploading() || (upkeep && r.state.Working()) || r.awaitsInput()) {
		done = false
		r.ringIn(dryInterval)
	}
	r.setIdle(done)
	if !done || !gather {
		<-r.wake
		return r.refreshGlobals(ctx)
	}
	select {
	case <-time.After(r.turn.Gather):
		return r.refreshGlobals(ctx)
	case <-r.turn.Stop.Done():
		return errStopped
	}
}

func (r *run) setIdle(idle bool) {
	if r.idle != idle {
		r.idle = idle
		r.turn.Idle(idle)
	}
}
