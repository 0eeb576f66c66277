package worker

import (
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/tasks"
)

// start opens the lease's tasks. None is opened later.
func (l *leaseRun) start(footing tasks.Footing) {
	var opened []*tasks.Task
	var turns []tasks.Turn
	for _, order := range l.order.Tasks {
		if order.Role == lease.Watch {
			l.watch(footing, order)
		}
		if !order.Role.Opens() {
			continue
		}
		task, err := l.sandbox.task(footing, order.TaskID)
		if err != nil {
			l.refuse(order, err)
			continue
		}
		opened = append(opened, task)
		turns = append(turns, tasks.Turn{Task: order, Footing: footing, Stop: l.stop, Interrupt: l.interrupt, Gather: l.order.Gather, Slot: l.order.Slot})
	}
	tasks.Recheck(l.stop, l.sandbox.shared, opened)
	for i, task := range opened {
		turns[i].Sharers = len(opened)
		l.launch(task, turns[i])
	}
}

// watch ends the lease when a task that it has not opened gains work.
func (l *leaseRun) watch(footing tasks.Footing, order lease.Task) {
	stage, err := l.sandbox.shared.Stage(footing, order.Stage)
	if err != nil || len(order.Offsets) != len(stage.Inputs) {
		return
	}
	for i, input := range stage.Inputs {
		stream := l.sandbox.shared.Kafka.Watch(footing.Topics[input.Topic], order.Partition, order.Offsets[i], func(status kafka.Status) {
			if status.Stable > order.Offsets[i] {
				l.woken.Store(&order.TaskID)
				time.AfterFunc(l.order.Gather, func() { l.end(lease.NewWork) })
			}
		})
		l.watches = append(l.watches, stream)
	}
}

// refuse reports a task that could not be opened.
func (l *leaseRun) refuse(order lease.Task, err error) {
	if !order.Role.Opens() {
		return
	}
	outcome := lease.Failed
	if fault.Of(err) == fault.Halt {
		outcome = lease.Halted
	}
	l.report.Tasks = append(l.report.Tasks, lease.TaskReport{TaskID: order.TaskID, Outcome: outcome, Cause: err.Error()})
	l.end(lease.TaskFailed)
}
