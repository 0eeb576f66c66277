package local

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wadi-streams/wadi/coordinator"
	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/program"
)

// until polls done, more slowly as time goes by.
func until(ctx context.Context, done func() (bool, error)) error {
	for began := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !async.Sleep(ctx, min(time.Millisecond+time.Since(began)/10, 50*time.Millisecond)) {
			return context.Cause(ctx)
		}
	}
}

// Lag returns how many offsets of the app's inputs are not yet committed.
func (r *Runner) Lag(ctx context.Context) (lag int64, err error) {
	r.mu.Lock()
	app := r.app
	r.mu.Unlock()
	_, inputs, err := r.client.PartitionsOf(ctx, app.Inputs()...)
	if err != nil {
		return 0, err
	}
	// Offsets first: what one stage wrote for another is then within the ends.
	committed, err := r.client.Committed(ctx, app.App, inputs)
	if err != nil {
		return 0, err
	}
	ends, err := r.client.Ends(ctx, inputs...)
	for partition, end := range ends {
		lag += max(0, end-committed[partition].At)
	}
	return lag, err
}

// ErrHalted is wrapped by the error of a [Runner.Wait] that a halt has ended.
var ErrHalted = errors.New("halted")

// haltPatience lets a halt that has just been mended be retried.
const haltPatience = 2 * time.Second

// Wait returns when all input has been processed, or with the cause if a halt keeps it from that.
func (r *Runner) Wait(ctx context.Context) error {
	return r.waitFor(ctx, func() (bool, error) { return true, nil })
}

// WaitForTimers is like [Runner.Wait], and also waits for the timers and other jobs that
// are due by the time that the input is done. It returns when the next is due, or the zero time.
func (r *Runner) WaitForTimers(ctx context.Context) (next time.Time, err error) {
	if err := r.Wait(ctx); err != nil {
		return next, err
	}
	cutOff := time.Now()
	err = r.waitFor(ctx, func() (bool, error) {
		if next, err = r.nextWake(ctx); err != nil || (!next.IsZero() && !next.After(cutOff)) {
			return false, err
		}
		lag, err := r.Lag(ctx) // A job may just have written for another stage.
		return lag == 0, err
	})
	return next, err
}

// nextWake returns the earliest wake-up that a task has committed. One that has committed none is due.
func (r *Runner) nextWake(ctx context.Context) (time.Time, error) {
	r.mu.Lock()
	app := r.app
	r.mu.Unlock()
	earliest := int64(program.Never)
	for _, stage := range app.Stages {
		if len(stage.Jobs) == 0 {
			continue
		}
		_, partitions, err := r.client.PartitionsOf(ctx, stage.Inputs[0].Topic)
		if err != nil {
			return time.Time{}, err
		}
		committed, err := r.client.Committed(ctx, app.App, partitions)
		if err != nil {
			return time.Time{}, err
		}
		for _, partition := range partitions {
			earliest = min(earliest, committed[partition].Progress().Marks[stage.WakeMark()])
		}
	}
	if earliest == program.Never {
		return time.Time{}, nil
	}
	return time.UnixMilli(earliest), nil
}

// waitFor returns when there is no lag and settled agrees.
func (r *Runner) waitFor(ctx context.Context, settled func() (bool, error)) error {
	var stuckSince time.Time
	var lag int64
	err := until(ctx, func() (done bool, err error) {
		if lag, err = r.Lag(ctx); err != nil {
			return false, err
		}
		status := r.Status()
		if lag == 0 && len(status.Halts) == 0 {
			if done, err = settled(); done || err != nil {
				return done, err
			}
		}
		switch causes := haltsOf(status); {
		case causes == "":
			stuckSince = time.Time{}
		case stuckSince.IsZero():
			stuckSince = time.Now()
		case time.Since(stuckSince) > haltPatience:
			return false, fmt.Errorf("%w: %s", ErrHalted, causes)
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w, with a lag of %d%s", err, lag, troubles(r.Status()))
	}
	return err
}

// haltsOf returns the causes of the halts, once nothing else is left to do.
func haltsOf(status coordinator.Status) string {
	causes := status.Halts
	for _, task := range status.Tasks {
		switch task.Phase {
		case coordinator.Halted:
			causes = append(causes[:len(causes):len(causes)], fmt.Sprintf("task %v: %s", task.TaskID, task.Cause))
		case coordinator.Idle, coordinator.Waiting:
		default:
			return ""
		}
	}
	return strings.Join(causes, "\n")
}

func troubles(status coordinator.Status) (text string) {
	for _, task := range status.Tasks {
		if task.Phase != coordinator.Idle {
			text += fmt.Sprintf("\ntask %v is %s. %s", task.TaskID, task.Phase, task.Cause)
		}
	}
	return text
}
