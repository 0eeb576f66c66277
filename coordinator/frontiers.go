package coordinator

import (
	"context"
	"reflect"
	"time"

	"github.com/wadi-streams/wadi/internal/frontier"
	"github.com/wadi-streams/wadi/internal/topology"
)

// The time between surveys grows while they end no wait. Only a lease moves a frontier, so with none out it grows further.
const (
	leastSurveyPause = 10 * time.Millisecond
	mostSurveyPause  = 250 * time.Millisecond
)

// keepWaking leases the tasks whose frontiers have passed what they wait for. It asks Kafka nothing while none waits.
func (t *term) keepWaking(ctx context.Context) {
	var app topology.Topology
	var surveyor *frontier.Surveyor
	changedAt := time.Now()
	for ctx.Err() == nil {
		t.mu.Lock()
		waiting, linked, most := t.scheduler.Waiting(), frontier.Linked(t.known.Topology), t.CheckEvery
		if t.known.Leases > 0 {
			most = mostSurveyPause
		}
		t.mu.Unlock()
		if !reflect.DeepEqual(app, linked) {
			app, surveyor = linked, frontier.NewSurveyor(t.kafka, linked)
		}

		var again <-chan time.Time
		if waiting && surveyor != nil {
			began := time.Now()
			next := t.wake(ctx, surveyor)
			// A large app's surveys take a fifth of the time at most.
			time.Sleep(4 * min(time.Since(began), mostSurveyPause))
			pause := min(max(time.Since(changedAt)/4, leastSurveyPause), most)
			if next != frontier.Never {
				pause = min(pause, time.Until(time.UnixMilli(next)))
			}
			again = time.After(pause)
		}
		select {
		case <-again:
		case <-t.leasesChanged:
			changedAt = time.Now()
		case <-ctx.Done():
		}
	}
}

// wake ends the waits that are over, and returns when another may be.
func (t *term) wake(ctx context.Context, surveyor *frontier.Surveyor) (next int64) {
	next, began := frontier.Never, time.Now()
	survey, err := surveyor.Since(ctx, began.UnixMilli())
	if err != nil {
		if ctx.Err() == nil {
			t.Log.Warn("cannot read how far the tasks have got", "error", err)
		}
		return next
	}
	for _, stage := range survey.App.Stages {
		for partition, wait := range survey.Waits(stage) {
			if wait.Over(survey.At) {
				t.event(func(now time.Time) {
					t.scheduler.Passed(now, began, topology.TaskID{Stage: stage.Name, Partition: partition})
				})
			} else {
				next = min(next, wait.Until)
			}
		}
	}
	return next
}
