package worker

import (
	"errors"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/state"
	"github.com/wadi-streams/wadi/tasks"
)

// report gathers the tasks' reports, once the machine is over.
func (r *run) report(began time.Time) *lease.Report {
	report := &lease.Report{Ended: r.machine.Ended(), Woken: r.woken, Tasks: r.refused}
	// A topic's limits may have changed, or a person is being asked to change something.
	doubtsLimits := false
	for i, task := range r.opened {
		outcome := r.machine.Outcome(i)
		if outcome.Abandoned {
			report.Tasks = append(report.Tasks, r.abandon(task, outcome.Err))
			continue
		}
		part, err := task.Report(outcome)
		switch {
		case errors.Is(err, state.ErrNoRoom) && len(r.tasks) > 1: // It may fit if it has the worker to itself.
			part.Outcome, report.Ended = lease.Failed, lease.Crowded
		case !kafka.Refused(err):
		case !r.shared.ReadLimitsSince(began):
			part.Outcome = lease.Failed // The next lease will go by the new limits.
		case task.Order().Step == 1 && part.Outcome == lease.Suspect && !errors.Is(err, tasks.ErrInvalidOutput):
			part.Outcome = lease.Halted
			part.Cause = "the broker refuses records that no handler wrote: raise that topic's limits on size and timestamps, and turn off any checks of its schemas: " + part.Cause
		}
		doubtsLimits = doubtsLimits || kafka.Refused(err) || part.Outcome == lease.Halted
		report.Tasks = append(report.Tasks, part)
	}
	if doubtsLimits {
		r.shared.ForgetLimits()
	}
	return report
}

// abandon gives up a task whose step has not returned.
func (r *run) abandon(task *tasks.Leased, why error) lease.TaskReport {
	delete(r.tasks, task.ID())
	switch {
	case why != nil:
		return lease.TaskReport{TaskID: task.ID(), Outcome: lease.Suspect, Cause: why.Error()}
	case task.InHandler():
		return lease.TaskReport{TaskID: task.ID(), Outcome: lease.Suspect, Cause: "the handler ignored the end of its context, and never returned"}
	}
	return lease.TaskReport{TaskID: task.ID(), Outcome: lease.Failed, Cause: "the task did not stop in time"}
}
