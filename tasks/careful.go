package tasks

import (
	"context"
	"fmt"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/lease"
)

// fatalAttempts is how many leases in a row must enter a record and never leave
// it for the record to be bad. One or two can be chance: sandboxes are killed for other reasons too.
const fatalAttempts = 3

func tagOf(next Work) checkpoint.Tag {
	if job := next.due.Job; job != nil {
		return checkpoint.TagOf(job.Name)
	}
	return checkpoint.TagOf(fmt.Sprint(next.in.Topic, "/", next.rec.Offset))
}

// lastEntered returns what the lease before was in when it died. Any other ending breaks the run of deaths.
func (r *run) lastEntered() checkpoint.Attempt {
	if r.turn.Died != "" && r.turn.Step == 1 {
		return r.committed[0].Attempt
	}
	return checkpoint.Attempt{}
}

// step does one piece of work of a task that keeps dying, and commits every few.
func (r *run) step(ctx context.Context, next Work) (err error) {
	if r.turn.Step == 1 && (next.due.Job != nil || next.rec != nil) {
		err = r.attemptWork(ctx, next)
	} else {
		err = r.processor.Do(r.turn.Interrupt, next)
	}
	if done := r.processor.tally; err != nil || done.Records+done.Jobs < int64(r.turn.Step) {
		return err
	}
	if err := r.flush(ctx); err != nil || r.report.Records+r.report.Jobs < int64(r.turn.Step*lease.MaxSteps) {
		return err
	}
	return errStopped
}

// attemptWork commits the fact that it is about to run a record or job, and
// then runs it. One is blamed only if Kafka says that it was entered and the
// coordinator says that the lease then died.
func (r *run) attemptWork(ctx context.Context, next Work) (err error) {
	if work := tagOf(next); r.entered.Work != work {
		r.entered = checkpoint.Attempt{Work: work}
	}
	if r.entered.Times < fatalAttempts {
		r.entered.Times++
		err, r.entered = r.flush(ctx), checkpoint.Attempt{}
		if err != nil {
			return err
		}
		return r.processor.Do(r.turn.Interrupt, next)
	}
	cause := fmt.Errorf("it ended %d leases in a row (%s)", r.entered.Times, r.turn.Died)
	r.entered = checkpoint.Attempt{}
	if next.due.Job != nil {
		err = r.processor.rejectJob(r.turn.Interrupt, next.due, cause)
	} else {
		err = r.processor.rejectRecord(r.turn.Interrupt, next.in, next.rec, cause)
	}
	return r.processor.conclude(next, true, err)
}
