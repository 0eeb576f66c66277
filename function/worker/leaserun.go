package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/state"
	"github.com/wadi-streams/wadi/tasks"
)

// fullLoad is the load above which tasks are holding each other back.
const fullLoad = 0.8

// A leaseRun decides when one lease ends, and gathers its report.
type leaseRun struct {
	sandbox         *Worker
	order           lease.Lease
	began, deadline time.Time
	times           timetable
	report          lease.Report
	// crowded means that a task would fit if it had the sandbox to itself, and stuck that one was given up.
	crowded, stuck bool
	// doubtsLimits means that a topic's limits have changed, or that a person is being asked to change something.
	doubtsLimits bool

	// Each context ends no later than the next: records, then handlers, then commits.
	stop, interrupt, commit    context.Context
	cancelStop                 context.CancelCauseFunc
	cancelHandlers, cancelWork context.CancelFunc
	timers                     []*time.Timer
	ending                     sync.Once

	watches []tasks.Stream
	running map[topology.TaskID]bool
	results chan result
	// busy counts the running tasks that are not idle, and changed is raised when it moves.
	busy    atomic.Int32
	changed async.Signal
	// opening counts the tasks that are still hydrating, which a split would only make start over.
	opening atomic.Int32
	woken   atomic.Pointer[topology.TaskID]
}

type result struct {
	lease.TaskReport
	err error
}

func newLeaseRun(ctx context.Context, s *Worker, order lease.Lease, deadline time.Time) *leaseRun {
	l := &leaseRun{
		sandbox: s, order: order, began: time.Now(), deadline: deadline, times: plan(time.Until(deadline), order.For),
		running: map[topology.TaskID]bool{}, results: make(chan result, len(order.Tasks)), changed: async.NewSignal(),
	}
	// Handlers get no deadline of ours to derive their own from: one that ran
	// out a moment before ours would look like the record's fault.
	l.commit, l.cancelWork = context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, l.cancelWork)
	l.interrupt, l.cancelHandlers = context.WithCancel(l.commit)
	l.stop, l.cancelStop = context.WithCancelCause(l.interrupt)
	l.timers = []*time.Timer{
		time.AfterFunc(l.times.work, func() { l.end(lease.TimeUp) }),
		time.AfterFunc(time.Until(deadline)-l.times.lastCall(), l.cancelHandlers),
	}
	return l
}

func (l *leaseRun) release() {
	for _, timer := range l.timers {
		timer.Stop()
	}
	for _, watch := range l.watches {
		watch.Close()
	}
	l.cancelWork()
	if l.doubtsLimits {
		l.sandbox.shared.ForgetLimits()
	}
}

// end stops the taking of records. The first reason stands.
func (l *leaseRun) end(why lease.Ending) {
	l.ending.Do(func() {
		l.report.Ended = why
		if why == lease.TimeUp {
			l.cancelStop(tasks.ErrTimeUp)
		}
		l.cancelStop(nil)
	})
}

func (l *leaseRun) launch(task *tasks.Task, turn tasks.Turn) {
	l.running[turn.TaskID] = true
	l.busy.Add(1)
	l.opening.Add(1)
	turn.Opened = sync.OnceFunc(func() { l.opening.Add(-1) })
	idle := false
	turn.Idle = func(now bool) {
		switch {
		case now && !idle:
			l.busy.Add(-1)
		case !now && idle:
			l.busy.Add(1)
		}
		idle = now
		l.changed.Raise()
	}
	go func() {
		done := result{err: errGoexit}
		defer func() {
			turn.Opened()
			turn.Idle(true)
			done.TaskID = turn.TaskID
			l.results <- done
		}()
		done.TaskReport, done.err = task.Run(l.commit, turn)
	}()
}

var errGoexit = errors.New("the handler ended its goroutine, as runtime.Goexit and t.Fatal do")

// watchOver returns when the lease should end.
func (l *leaseRun) watchOver() {
	linger := time.NewTimer(0)
	defer linger.Stop()
	var review <-chan time.Time
	if l.order.SplitAfter > 0 {
		review = time.Tick(l.order.SplitAfter)
	}
	reviewed := l.sandbox.read()
	for l.stop.Err() == nil {
		select {
		case <-l.stop.Done():
		case done := <-l.results:
			l.collect(done)
		case <-l.changed:
			linger.Reset(l.order.Linger)
		case <-linger.C:
			if l.busy.Load() == 0 && len(l.changed) == 0 {
				l.end(lease.Idle)
			}
		case <-review:
			if l.busy.Load()-l.opening.Load() > 1 && l.sandbox.loadSince(reviewed) > fullLoad {
				l.end(lease.Overloaded)
			}
			reviewed = l.sandbox.read()
		}
	}
	l.end(lease.TimeUp)
}

func (l *leaseRun) collect(done result) {
	delete(l.running, done.TaskID)
	switch {
	case errors.Is(done.err, errGoexit):
		l.abandon(done.TaskID, lease.Suspect, errGoexit.Error())
		l.end(lease.TaskFailed)
		return
	case errors.Is(done.err, state.ErrNoRoom) && len(l.sandbox.warm) > 1:
		done.Outcome = lease.Failed
		l.crowded = true
	case kafka.Refused(done.err):
		l.judgeRefusal(&done)
	}
	if kafka.Refused(done.err) || done.Outcome == lease.Halted {
		l.doubtsLimits = true
	}
	l.report.Tasks = append(l.report.Tasks, done.TaskReport)
	if done.Outcome != lease.OK {
		l.end(lease.TaskFailed)
	}
}

// judgeRefusal keeps a commit that was refused for no fault of a record from making the task suspect for ever.
func (l *leaseRun) judgeRefusal(done *result) {
	singly := slices.ContainsFunc(l.order.Tasks, func(t lease.Task) bool { return t.TaskID == done.TaskID && t.Step == 1 })
	switch {
	case !l.sandbox.shared.ReadLimitsSince(l.began):
		done.Outcome = lease.Failed // They may have changed, and the next lease will go by the new ones.
	case singly && done.Outcome == lease.Suspect && !errors.Is(done.err, tasks.ErrInvalidOutput):
		done.Outcome = lease.Halted
		done.Cause = "the broker refuses records that no handler wrote: raise that topic's limits on size and timestamps, and turn off any checks of its schemas: " + done.Cause
	}
}

// windDown waits for the tasks, and reports whether it had to give any up.
func (l *leaseRun) windDown() (stuck bool) {
	handlers := l.times.handlers
	if len(l.order.Tasks) == 1 {
		handlers = time.Until(l.deadline) // Nobody else is waiting.
	}
	l.await(handlers, l.interrupt.Done())
	l.cancelHandlers()
	l.await(l.times.commits, l.commit.Done())
	l.cancelWork()
	l.await(l.times.stragglers, nil)
	for id := range l.running {
		if l.sandbox.warm[id].InHandler() {
			l.abandon(id, lease.Suspect, "the handler ignored the end of its context, and never returned")
		} else {
			l.abandon(id, lease.Failed, "the task did not stop in time")
		}
	}
	if l.crowded {
		l.report.Ended = lease.Crowded
	}
	return l.stuck
}

func (l *leaseRun) await(patience time.Duration, cutOff <-chan struct{}) {
	timeout := time.After(patience)
	for len(l.running) > 0 {
		select {
		case done := <-l.results:
			l.collect(done)
		case <-timeout:
			return
		case <-cutOff:
			return
		}
	}
}

// abandon gives up a task that has not returned.
func (l *leaseRun) abandon(id topology.TaskID, outcome lease.Outcome, cause string) {
	delete(l.sandbox.warm, id)
	l.stuck = true
	l.report.Tasks = append(l.report.Tasks, lease.TaskReport{TaskID: id, Outcome: outcome, Cause: cause})
}
