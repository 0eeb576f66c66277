package tasks

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/wadi-streams/wadi/internal/lease"
)

// fatalAttempts is how many leases in a row must enter a record and never leave
// it for the record to be bad. One or two can be chance: sandboxes are killed for other reasons too.
const fatalAttempts = 3

// entered is how many leases in a row have begun one record or job.
type entered struct {
	mark  string
	times int64
}

func markOf(next Work) string {
	what := next.due.Job
	if what != nil {
		return fmt.Sprintf("%s.job.%x", lease.AttemptMark, crc32.ChecksumIEEE([]byte(what.Name)))
	}
	return fmt.Sprintf("%s.%d.%d", lease.AttemptMark, next.in.index, next.rec.Offset)
}

// lastEntered returns what the lease before was in when it died. Any other ending breaks the run of deaths.
func (r *run) lastEntered() entered {
	for mark, times := range r.committed[0].Marks {
		if r.turn.Died != "" && r.turn.Step == 1 && strings.HasPrefix(mark, lease.AttemptMark) {
			return entered{mark, times}
		}
	}
	return entered{}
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
	if mark := markOf(next); r.entered.mark != mark {
		r.entered = entered{mark: mark}
	}
	if r.entered.times < fatalAttempts {
		r.entered.times++
		err, r.entered = r.flush(ctx), entered{}
		if err != nil {
			return err
		}
		return r.processor.Do(r.turn.Interrupt, next)
	}
	cause := fmt.Errorf("it ended %d leases in a row (%s)", r.entered.times, r.turn.Died)
	r.entered = entered{}
	if next.due.Job != nil {
		err = r.processor.rejectJob(r.turn.Interrupt, next.due, cause)
	} else {
		err = r.processor.rejectRecord(r.turn.Interrupt, next.in, next.rec, cause)
	}
	return r.processor.conclude(next, true, err)
}
