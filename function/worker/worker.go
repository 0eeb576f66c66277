// Package worker carries out leases: a lease in, a report out, and tasks kept warm in between.
// It knows nothing of how a lease reaches it.
package worker

import (
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/tasks"
)

// A Worker serves one lease at a time.
type Worker struct {
	shared *tasks.Shared
	meter  Meter
	warm   map[topology.TaskID]*tasks.Task
	// served means that it has had a lease, and hung that a set-up hook never returned.
	served, hung bool
}

// New returns a worker that has no tasks yet.
func New(shared *tasks.Shared, meter Meter) *Worker {
	return &Worker{shared: shared, meter: meter, warm: map[topology.TaskID]*tasks.Task{}}
}

// Close frees the warm tasks, but for those whose handlers never returned.
func (w *Worker) Close() {
	for _, task := range w.warm {
		task.Close()
	}
}
