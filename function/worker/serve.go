package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/topology"
	"github.com/wadi-streams/wadi/tasks"
)

// longestInvocation stands in for a deadline that an invocation lacks.
const longestInvocation = 30 * time.Minute

// Serve carries out a lease before the deadline of ctx. Stuck means that some handler or hook never returned, so the process must go.
func (s *Worker) Serve(ctx context.Context, order lease.Lease) (report *lease.Report, stuck bool) {
	if order.Fingerprint != s.shared.Fingerprint {
		return &lease.Report{Fingerprint: s.shared.Fingerprint}, false
	}
	began := s.read()
	deadline, bounded := ctx.Deadline()
	if !bounded {
		deadline = began.at.Add(longestInvocation)
	}
	s.shared.Host.SawTimeout(time.Until(deadline))
	l := newLeaseRun(ctx, s, order, deadline)
	defer l.release()

	s.evict(order)
	if footing, err := s.prepare(l.interrupt, l.times.stragglers); err != nil {
		for _, task := range order.Tasks {
			l.refuse(task, err)
		}
	} else {
		l.start(footing)
	}
	l.watchOver()
	stuck = l.windDown() || s.hung

	l.report.Woken = l.woken.Load()
	l.report.Fingerprint, l.report.Load, l.report.Took = s.shared.Fingerprint, s.loadSince(began), time.Since(began.at)
	l.report.Cold, l.report.MemoryMB, l.report.DiskMB = !s.served, s.shared.MemoryBytes>>20, s.shared.DiskBytes>>20
	s.served = true
	for _, task := range l.report.Tasks {
		if task.Outcome != lease.OK && task.Outcome != lease.Fenced {
			s.shared.Log.Warn("task stopped", "lease", order.ID, "task", task.String(), "outcome", task.Outcome, "cause", task.Cause)
		}
	}
	return &l.report, stuck
}

// evict closes the warm tasks that are not the lease's, so that its own have all the room.
func (s *Worker) evict(order lease.Lease) {
	for id, task := range s.warm {
		if !slices.ContainsFunc(order.Tasks, func(t lease.Task) bool { return t.TaskID == id }) {
			task.Close()
			delete(s.warm, id)
		}
	}
}

func (s *Worker) prepare(ctx context.Context, grace time.Duration) (tasks.Footing, error) {
	if err := s.SetUp(ctx, grace); err != nil {
		return tasks.Footing{}, fmt.Errorf("the app's set-up hook failed: %w", err)
	}
	return s.shared.Inspect(ctx)
}

// SetUp runs the app's hooks, unless one hangs here. The next report then ends the sandbox.
func (s *Worker) SetUp(ctx context.Context, grace time.Duration) error {
	if s.hung {
		return program.ErrSetupHung
	}
	err := s.shared.Program.Setup.RunWithGrace(ctx, grace)
	s.hung = errors.Is(err, program.ErrSetupHung)
	return err
}

// task returns the warm task if it still fits the manifest, or else a cold one.
func (s *Worker) task(footing tasks.Footing, id topology.TaskID) (*tasks.Task, error) {
	stage, err := s.shared.Stage(footing, id.Stage)
	if err != nil {
		return nil, err
	}
	if id.Partition >= stage.Partitions {
		return nil, fmt.Errorf("the manifest records only %d partitions of stage %q", stage.Partitions, id.Stage)
	}
	if task := s.warm[id]; task != nil {
		if task.Fits(stage) {
			return task, nil
		}
		task.Close()
	}
	s.warm[id] = tasks.New(s.shared, stage, id.Partition)
	return s.warm[id], nil
}
