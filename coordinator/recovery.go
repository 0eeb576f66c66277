package coordinator

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// recoveryPause is the time between looks at a cluster that may be coming back.
const recoveryPause = time.Second

// keepRecovering ends the tasks' backoff when Kafka answers again, or its leaders or replicas in sync
// have changed: the outage may be over. It asks Kafka nothing while no task is retrying.
func (t *term) keepRecovering(ctx context.Context) {
	var seen kafka.Topics
	for async.Sleep(ctx, recoveryPause) {
		t.mu.Lock()
		retrying := slices.ContainsFunc(t.scheduler.Status(), func(task TaskStatus) bool { return task.Phase == Retrying })
		names, settled := t.settled.Manifest.Topics(t.known.Topology), t.settled.Topics
		t.mu.Unlock()
		if seen == nil {
			seen = settled
		}
		if !retrying {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, 2*recoveryPause) // Its own retries would hide an outage.
		topics, err := t.kafka.Topics(brief, names...)
		cancel()
		switch {
		case err != nil:
			seen = kafka.Topics{}
		case !reflect.DeepEqual(topics, seen):
			seen = topics
			t.event(t.scheduler.Retry)
		}
	}
}
