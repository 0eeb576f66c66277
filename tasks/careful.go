package tasks

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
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
	if err == nil && r.processor.tally.Records+r.processor.tally.Jobs >= int64(r.turn.Step) {
		err = r.flush(ctx)
	}
	if err == nil && r.report.Records+r.report.Jobs >= int64(r.turn.Step*lease.MaxSteps) {
		return errStopped
	}
	return err
}

// attemptWork commits the fact that it is about to run a record or job, runs it, commits that it has left
// it, and only then commits what it did. So one is blamed only if Kafka says that its handler was
// entered and never left, and the coordinator says that the lease then died.
func (r *run) attemptWork(ctx context.Context, next Work) error {
	p := r.processor
	if work := tagOf(next); r.entered.Work != work {
		r.entered = checkpoint.Attempt{Work: work}
	}
	if r.entered.Times >= fatalAttempts {
		return r.blame(next)
	}
	skip, err := p.skipCommand(r.turn.Interrupt, next)
	if err != nil {
		return err
	}
	what := p.describe(next)
	if next.due.Job == nil && next.in.buffer != nil {
		next.in.Stuck = next.rec.Offset // A refused commit could not say so afterwards.
	}
	p.suspect = r.entered.Times > 0
	defer func() { p.suspect = false }()
	r.entered.Times++
	err, r.entered = r.flush(ctx), checkpoint.Attempt{}
	if err != nil {
		return err
	}
	if r.ranOutOfMemory() {
		debug.FreeOSMemory() // What opening the task left behind must not count against the handler.
	}
	err = p.Do(r.turn.Interrupt, next)
	if !strings.HasPrefix(r.turn.Died, ErrInvalidOutput.Error()) {
		r.leave(ctx)
	}
	if err != nil {
		return err
	}
	return r.explainRefusal(r.flush(ctx), what, skip)
}

// leave commits the last checkpoints again, without their attempt.
func (r *run) leave(ctx context.Context) {
	left := slices.Clone(r.committed)
	for i := range left {
		left[i].Attempt = checkpoint.Attempt{}
	}
	// An error spends the producer, so the next commit meets it too.
	_ = r.producer.Commit(ctx, kafka.Transaction{Group: r.shared.Program.Topology.App, Offsets: r.offsetsOf(left)})
}

// ErrInvalidOutput starts the cause of the one refusal that counts as a death in the handler.
var ErrInvalidOutput = errors.New("the broker finds its output invalid")

// explainRefusal judges a failed commit of one piece of work. Send and Put have held that to the topics' limits,
// so a refusal for size or time comes of the clock, of a limit that Wadi cannot read, or of bytes that Wadi added.
func (r *run) explainRefusal(err error, what, skip string) error {
	switch {
	case !kafka.Refused(err):
		return err
	case errors.Is(err, kerr.InvalidTimestamp):
		return fault.Haltf("the broker refuses a timestamp of what %s writes (%w): check its clock, %s, or give it up with `%s`", what, err, liftTimeLimit("TOPIC", "message.timestamp.before.max.ms"), skip)
	case !errors.Is(err, kerr.InvalidRecord):
		return fault.Haltf("the broker refuses the size of what %s writes (%w): raise that topic's max.message.bytes, or give it up with `%s`", what, err, skip)
	case slices.ContainsFunc(r.processor.outputs, func(out *output) bool { return !out.own && strings.Contains(err.Error(), " "+out.topic+"/") }):
		return fmt.Errorf("%w: %w", ErrInvalidOutput, err)
	}
	return fault.Haltf("the broker finds what Wadi writes for %s invalid (%w): turn off the broker's checks of schemas on that topic, or give it up with `%s`", what, err, skip)
}

// blame deals with work that has been fatal too often.
func (r *run) blame(next Work) error {
	p, cause := r.processor, fmt.Errorf("it ended %d leases in a row (%s)", r.entered.Times, r.turn.Died)
	r.entered = checkpoint.Attempt{}
	if r.ranOutOfMemory() {
		if held := heldBytes(); held > r.shared.MemoryBytes/2 {
			return p.conclude(next, false, p.haltAt(r.turn.Interrupt, next,
				"runs the function out of memory, but %d MB of its %d MB are taken before the handler starts: raise the function's memory, or give it up with", held>>20, r.shared.MemoryBytes>>20))
		}
	}
	if err := p.conclude(next, true, p.reject(r.turn.Interrupt, next, cause)); err != nil || next.due.Job == nil {
		return err
	}
	// A job moves no offset, so only a report can tell the coordinator that the deaths are explained.
	return errStopped
}

func (r *run) ranOutOfMemory() bool { return strings.Contains(r.turn.Died, "Runtime.OutOfMemory") }

// heldBytes returns the memory that the process cannot give back.
func heldBytes() int64 {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys - stats.HeapReleased)
}
