package tasks

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/record"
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
	inputs    []*input
	// fetchedAt is a time after the latest records were fetched.
	fetchedAt time.Time

	// attention lets the loop over records hear of the clock, the committer and the turn's end with one load.
	attention atomic.Bool
	wake      async.Signal
	alarm     *time.Timer
	idle      bool
	// snapshotted means that upkeep has started its one snapshot.
	snapshotted bool

	timekeeping
	entered   entered
	globalsAt time.Time

	// tally counts the open batch.
	tally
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

func (r *run) attend() {
	r.attention.Store(true)
	r.wake.Raise()
}

// process takes records until the turn stops or one fails, and commits all that came before.
func (r *run) process(ctx context.Context) error {
	r.processor.Configure(r.turn.Topics, r.turn.configs, r.shared.MemoryBytes)
	defer r.processor.Configure(r.turn.Topics, nil, 0) // A resting task holds no buffers.
	r.processor.Resume(r.committed)
	r.inputs, r.tally, r.timekeeping, r.entered = nil, tally{}, timekeeping{}, r.lastEntered()
	for i, partition := range r.stage.InputsOf(r.id.Partition) {
		at := r.committed[i]
		in := &input{index: i, partition: partition, data: record.NewReader(nil, nil, at.Offset), time: at.Time}
		in.stream = r.shared.Fetcher.Open(r.turn.Topics[partition.Topic], partition.Index, at.Offset, r.fetchBytes(), func(kafka.Status) { r.wake.Raise() })
		defer in.stream.Close()
		r.inputs = append(r.inputs, in)
	}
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
	if errors.Is(err, errStopped) {
		return r.failedJob
	}
	return err
}

var errStopped = errors.New("the turn has stopped")

func (r *run) loop(ctx context.Context) error {
	if err := r.resumeBarrier(ctx); err != nil {
		return err
	}
	if err := r.state.Tend(); err != nil {
		return err
	}
	if err := r.refreshGlobals(ctx); err != nil {
		return err
	}
	r.beforeCommit() // An earlier lease may have left such work.
	maxBytes := r.batchBytes()
	for {
		var next work
		var dry bool
		var err error
		if next.in, dry, err = r.next(ctx); err == nil && r.processor.HasJobs() {
			next.due, err = r.dueJob(next.in != nil)
		}
		switch {
		case err != nil:
		case next.in == nil && next.due.Job == nil:
			err = r.wait(ctx, dry)
		default:
			if r.setIdle(false); r.turn.Step > 0 {
				err = r.step(ctx, next)
			} else {
				err = r.do(next)
			}
			if err == nil && r.processor.Size() >= maxBytes {
				err = r.seal(ctx)
			}
			// What has been rehearsed is finished first, or its effects outside Kafka would repeat at each lease's end.
			if err == nil && (r.attention.Load() || (r.records+r.jobs)%reviewEvery == 0) && !r.inRehearsed(next) {
				err = r.review(ctx, false)
			}
		}
		if err != nil {
			return err
		}
	}
}

// work is a job, if one is due, or else an input's next record.
type work struct {
	due Due
	in  *input
}

// inRehearsed asks only about the input in hand: another's rehearsed records may have to wait out a whole backlog.
func (r *run) inRehearsed(done work) bool {
	return done.due.Job == nil && r.processor.Rehearsing(done.in.index)
}

func (r *run) do(next work) (err error) {
	var bad bool
	if next.due.Job != nil {
		bad, err = r.processor.Fire(r.turn.Interrupt, next.due)
	} else {
		if next.in.gathered--; next.in.gathered <= 0 {
			r.gather(next.in)
		}
		if r.turn.Step == 0 {
			r.processor.Rehearse(r.turn.Interrupt, next.in.index, &next.in.head, &next.in.data)
		}
		bad, err = r.processor.Process(r.turn.Interrupt, next.in.index, &next.in.head)
	}
	if err == nil {
		r.did(next, bad)
	}
	return err
}

func (r *run) did(done work, bad bool) {
	if bad {
		r.bad++
	}
	if done.due.Job != nil {
		r.jobs++
		return
	}
	if r.records, done.in.held = r.records+1, false; !bad {
		done.in.time = max(done.in.time, done.in.head.Time)
	}
}

// review does whatever is due between two records.
func (r *run) review(ctx context.Context, dry bool) error {
	r.attention.Store(false)
	r.tidied = false
	if r.turn.Stop.Err() != nil || r.failedJob != nil {
		return errStopped
	}
	if r.sealed != nil && r.sealed.over.Load() {
		if err := r.settle(); err != nil {
			return err
		}
	}
	if r.state.NeedsTending() {
		if err := r.flush(ctx); err != nil {
			return err
		}
		if err := r.state.Tend(); err != nil {
			return err
		}
		for _, in := range r.inputs {
			in.gathered = 0
		}
	}
	if !dry {
		if err := r.refreshGlobals(ctx); err != nil {
			return err
		}
	}
	if err := r.watchClock(ctx); err != nil {
		return err
	}
	if r.sealed != nil || !r.moved() {
		r.alarm.Reset(busyInterval)
		return nil
	}
	if left := r.interval(dry) - time.Since(r.sealedAt); left > 0 {
		r.alarm.Reset(left)
		return nil
	}
	return r.seal(ctx)
}

// interval returns the time between commits. Larger batches write fewer changelog
// records, and add little to the wait of records that are deep in a backlog.
func (r *run) interval(dry bool) time.Duration {
	var backlog int64
	for _, in := range r.inputs {
		backlog += in.status.Stable - in.data.Position()
	}
	switch {
	case dry:
		return dryInterval
	case backlog > 4*r.records:
		return backlogInterval
	}
	return busyInterval
}

// wait returns when there may be a record to take.
func (r *run) wait(ctx context.Context, dry bool) error {
	gather := dry && r.turn.Gather > 0
	if gather {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	if err := r.review(ctx, dry); err != nil {
		return err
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
		r.alarm.Reset(dryInterval)
	}
	if r.setIdle(done); !done || !gather {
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
