package tasks

import (
	"context"
	"maps"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/program"
)

const (
	// barrierPatience is how long a lease waits for input that a due timer waits for. Longer means an open transaction.
	barrierPatience = 250 * time.Millisecond
	// blockedWake is how soon a task asks to be woken again after that.
	blockedWake = time.Second

	// A barrier is committed under these marks. If each lease raised its own, a
	// task that stays more than a lease behind would never reach one.
	barrierTimeMark, barrierEndMark = "wadi.barrier-time", "wadi.barrier-end"
)

// timekeeping lets the wall clock count only once the input that came before it has been taken.
type timekeeping struct {
	// barrier holds the inputs' ends at barrierAt, until the task has reached them.
	barrier   map[kafka.Partition]int64
	barrierAt time.Time
	// While firing, wall-clock jobs up to barrierAt are run.
	firing bool
	// tidied means that expired entries have been deleted since the last review.
	tidied bool
	// failedJob stops the task after the commit before which it failed.
	failedJob error
}

// watchClock raises a barrier if a job is due.
func (r *run) watchClock(ctx context.Context) (err error) {
	now := time.Now()
	if !r.processor.HasJobs() || r.barrier != nil || r.firing {
		return nil
	}
	// Anything else that is due is run by the loop or at the next commit.
	if due, err := r.processor.NextJob(now.UnixMilli(), false); err != nil || due.Job == nil || due.Pace != program.OnWall {
		return err
	}
	r.barrier, err = r.shared.Kafka.Ends(ctx, r.stage.InputsOf(r.id.Partition)...)
	r.barrierAt = now
	r.wake.Raise()
	return err
}

// markBarrier adds to the inputs' progress a barrier that is still ahead, or whose jobs are being run.
func (r *run) markBarrier(progress []kafka.Progress) {
	if !r.firing && r.reachedBarrier() {
		return
	}
	for i, in := range r.inputs {
		marks := maps.Clone(progress[i].Marks)
		marks[barrierTimeMark], marks[barrierEndMark] = r.barrierAt.UnixMilli(), r.barrier[in.partition]
		progress[i].Marks = marks
	}
}

// resumeBarrier takes up the barrier of the lease before, if a job still waits for it.
func (r *run) resumeBarrier(ctx context.Context) error {
	at := r.committed[0].Marks[barrierTimeMark]
	for _, progress := range r.committed {
		if mark, marked := progress.Marks[barrierTimeMark]; !marked || mark != at {
			return nil
		}
	}
	if !r.processor.HasJobs() || r.processor.NextWake() > at {
		return nil
	}
	ends, err := r.shared.Kafka.Ends(ctx, r.stage.InputsOf(r.id.Partition)...)
	if err != nil {
		return err
	}
	for i, in := range r.inputs {
		ends[in.partition] = min(ends[in.partition], r.committed[i].Marks[barrierEndMark]) // The log may have been truncated.
	}
	r.barrier, r.barrierAt = ends, time.UnixMilli(at)
	return nil
}

// dueJob tidies after each review, and whenever no record is waiting.
func (r *run) dueJob(busy bool) (due Due, err error) {
	if r.barrier != nil && r.reachedBarrier() {
		r.barrier, r.firing = nil, true
	}
	wall := int64(NoWall)
	if r.firing {
		wall = r.barrierAt.UnixMilli()
	}
	due, err = r.processor.NextJob(wall, !r.tidied || !busy)
	if due.Job == nil {
		r.firing, r.tidied = false, true
	}
	return due, err
}

func (r *run) reachedBarrier() bool {
	for _, in := range r.inputs {
		if in.offset() < r.barrier[in.partition] {
			return false
		}
	}
	return true
}

func (r *run) awaitsInput() bool {
	return r.barrier != nil && time.Since(r.barrierAt) < barrierPatience
}

// beforeCommit runs the jobs that wait for a commit. What they leave undone is in a store, and is committed as it is.
func (r *run) beforeCommit() {
	for r.processor.HasJobs() && r.failedJob == nil && r.entered.times == 0 {
		due, err := r.processor.CommitJob()
		if err == nil && due.Job == nil {
			return
		}
		if err == nil {
			err = r.do(work{due: due})
		}
		if r.failedJob = err; err != nil {
			r.attend()
		}
	}
}

// wakeIn returns how long until the committed wake-up, by this sandbox's clock, or nil.
func (r *run) wakeIn() *time.Duration {
	at, marked := r.committed[0].Marks[r.processor.wakeMark]
	switch {
	case !r.processor.HasJobs() || at == program.Never:
		return nil
	case r.barrier != nil && r.idle:
		return new(blockedWake)
	case !marked:
		return new(time.Duration(0))
	}
	return new(max(0, time.Until(time.UnixMilli(at))))
}
