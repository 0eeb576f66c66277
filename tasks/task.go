package tasks

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
)

var errNotRecorded = errors.New("the manifest does not yet record this stage")

// A Task is one stage on one partition, kept warm from one lease to the next.
type Task struct {
	shared    *Shared
	id        topology.TaskID
	stage     manifest.Stage
	log       *slog.Logger
	state     *state.State
	processor *Processor

	// While producer is set, the task has not been seen to lose its fence, and
	// committed is its place in each input.
	producer  Producer
	committed []checkpoint.Checkpoint
	// proof is what it commits of its changelogs, and markers what it has seen of their markers.
	proof   checkpoint.Changelogs
	markers markers
	// fenced is the last producer, even if spent. It may be all that knows how the transaction before it ended.
	fenced Producer
	// slowCommits counts the commits that ran out of time. Each halves later batches.
	slowCommits int
}

// New returns a cold task.
func New(shared *Shared, stage manifest.Stage, partition int32) *Task {
	t := &Task{shared: shared, id: topology.TaskID{Stage: stage.Name, Partition: partition}, stage: stage}
	t.log = shared.Log.With("task", t.id.String())
	t.state = OpenState(shared.Host, shared.Program, stage, partition, t.log)
	t.processor = NewProcessor(shared.Program, stage, partition, t.state, func() int64 { return time.Now().UnixMilli() }, t.log)
	return t
}

// Fits reports whether the task was made for this entry of the manifest.
func (t *Task) Fits(stage manifest.Stage) bool { return reflect.DeepEqual(t.stage, stage) }

// InHandler reports whether the app's code is running. It may be called beside Run.
func (t *Task) InHandler() bool { return t.processor.scope.Running() || t.processor.inLanes.Load() }

// Close frees the task's state.
func (t *Task) Close() { t.state.Close() }

// A Turn is a task's part in one lease.
type Turn struct {
	lease.Task
	Footing
	// When Stop ends, the task takes no more records. When Interrupt ends, which
	// is later, so does the context of a handler that is still running.
	Stop, Interrupt context.Context
	// Sharers is how many tasks share the sandbox's memory.
	Sharers int
	// Gather is how long the task lets new input wait once it has run dry.
	Gather time.Duration
	// Slot is the lease's.
	Slot int64
	// Opened is called when the task starts to take records.
	Opened func()
	// Idle is told whenever the task runs out of work, or finds more.
	Idle func(bool)
}

// ErrTimeUp is the cause with which a Turn's Stop ends when the lease has had its time.
var ErrTimeUp = errors.New("the lease's time is up")

// Run opens the task and processes its input until the turn stops or the task
// fails. It leaves no transaction open, unless ctx ends first. Call [Recheck] before it.
func (t *Task) Run(ctx context.Context, turn Turn) (lease.TaskReport, error) {
	r := &run{Task: t, turn: turn, report: lease.TaskReport{TaskID: t.id}, wake: async.NewSignal()}
	t.state.Bind(turn.Interrupt)
	resumed := t.producer != nil
	err := r.attempt(ctx)
	// A producer kept from an earlier lease may have been fenced since. This lease has not fenced yet.
	if resumed && r.commits == 0 && errors.Is(err, errLost) && !kafka.Refused(err) && turn.Stop.Err() == nil {
		t.log.Info("the warm producer is spent", "error", err)
		err = r.attempt(ctx)
	}

	if err == nil {
		err = r.saveHydration(ctx)
	}

	r.report.Outcome = r.outcome(err)
	if r.report.Outcome != lease.OK {
		r.report.Cause, r.report.Redacted = err.Error(), fault.Redacted(err)
	}
	if t.producer != nil {
		for _, c := range t.committed {
			r.report.Offsets = append(r.report.Offsets, c.Offset)
		}
		r.reportWaits()
		t.processor.late.logIfWorse(t.log, time.Now().UnixMilli())
	}
	r.report.Base, r.report.Replayed = r.hydration.Base, r.hydration.Replayed
	r.report.SnapshotAt = t.state.SnapshotTaken()
	r.report.StateBytes, r.report.Working, r.report.Tail = t.state.Size(), t.state.Working(), t.state.HasTail()
	return r.report, err
}

func (r *run) attempt(ctx context.Context) error {
	defer r.state.Rest()
	if r.producer != nil {
		if len(r.state.Stores) > 0 {
			r.hydration.Base = state.Warm
		}
	} else if ready, err := r.open(); !ready {
		return err
	}
	r.turn.Opened()
	return r.process(ctx)
}

func (r *run) outcome(err error) lease.Outcome {
	switch {
	case err == nil:
		return lease.OK
	case fault.Of(err) == fault.Halt:
		return lease.Halted
	case kafka.Fenced(err):
		return lease.Fenced
	case kafka.Refused(err):
		return lease.Suspect
	case !errors.Is(err, errInterrupted):
		return lease.Failed
	case r.report.Records+r.report.Jobs == 0:
		return lease.Suspect // A lease of its own will give the record more time.
	}
	return lease.OK
}
