package coordinator

import (
	"context"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/status"
	"github.com/wadi-streams/wadi/internal/topology"
)

type (
	// Status is what a coordinator knows of its app.
	Status = status.App
	// TaskStatus is what a coordinator knows of one task.
	TaskStatus = status.Task
	// Phase is what a task is doing.
	Phase = status.Phase
)

// The phases.
const (
	Idle      = status.Idle
	Waiting   = status.Waiting
	Queued    = status.Queued
	Hydrating = status.Hydrating
	Running   = status.Running
	Retrying  = status.Retrying
	Halted    = status.Halted
	Paused    = status.Paused
	Stalled   = status.Stalled
)

// Status returns what the coordinator knows now, without asking anyone. It has no tasks of halted stages.
func (c *Coordinator) Status() Status {
	c.mu.Lock()
	t := c.term
	c.mu.Unlock()
	if t == nil {
		return Status{}
	}
	return t.status()
}

// Measure is Status with every task, and with offsets, lag and rates from Kafka:
// the coordinator hears nothing of a task while its lease runs. With an error it returns what it could learn.
func (c *Coordinator) Measure(ctx context.Context) (Status, error) {
	view := c.Status()
	if !view.Active {
		return view, nil
	}
	return c.source().Measure(ctx, view)
}

func (c *Coordinator) source() status.Source {
	return status.Source{App: c.Settings.App, Kafka: c.kafka, Fetcher: c.fetcher, Manifest: c.manifest}
}

// A history is what a term remembers of tasks only to tell people.
type history struct {
	tallies map[topology.TaskID]status.Tally
	// halts holds each task's last report of a halt.
	halts map[topology.TaskID]lease.TaskReport
	// latest becomes the status's earlier sample once it is old enough to give a steady rate.
	latest status.Sample
}

func (t *term) status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	view := t.known
	view.Tasks, view.Throttled = t.scheduler.Status(), t.scheduler.Throttled()
	for _, id := range t.settled.Manifest.Tasks(manifest.WholeApp) {
		if pause, paused := t.settled.Manifest.Pause(id); paused {
			view.Tasks = append(view.Tasks, TaskStatus{TaskID: id, Phase: Paused, Cause: pause.Cause()})
		}
	}
	for i := range view.Tasks {
		task := &view.Tasks[i]
		if task.Tally = t.tallies[task.TaskID]; t.halts[task.TaskID].Cause == task.Cause {
			task.Redacted = t.halts[task.TaskID].Redacted
		}
	}
	return view
}

func (h *history) note(report lease.TaskReport) {
	tally := h.tallies[report.TaskID]
	tally.Late, tally.Bad = tally.Late+report.Late, tally.Bad+report.Bad
	if report.Offsets != nil || report.StateBytes > 0 {
		tally.StateBytes, tally.SnapshotAt = report.StateBytes, report.SnapshotAt
	}
	if h.tallies[report.TaskID] = tally; report.Outcome == lease.Halted {
		h.halts[report.TaskID] = report
	}
}

// inherit adds an earlier coordinator's tallies to this one's.
func (h *history) inherit(earlier Status) {
	for _, task := range earlier.Tasks {
		tally, heard := h.tallies[task.TaskID]
		if !heard {
			tally.StateBytes, tally.SnapshotAt = task.StateBytes, task.SnapshotAt
		}
		tally.Late, tally.Bad = tally.Late+task.Late, tally.Bad+task.Bad
		h.tallies[task.TaskID] = tally
	}
}

const rateWindow = 5 * time.Second

// sample notes where the tasks stand.
func (t *term) sample(now time.Time, settled manifest.Settled) {
	if now.Sub(t.latest.At) < rateWindow && len(t.latest.Positions) > 0 {
		return
	}
	next := status.Sample{At: now, Positions: map[string]int64{}}
	for id, offsets := range byTask(settled.Manifest.Tasks(manifest.WholeApp), settled.Manifest, settled.Offsets) {
		for _, offset := range offsets {
			next.Positions[id.String()] += max(0, offset)
		}
	}
	if t.known.Earlier, t.latest = t.latest, next; len(t.known.Earlier.Positions) == 0 {
		t.known.Earlier = next
	}
}
