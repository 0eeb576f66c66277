package tasks

import (
	"context"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// Recheck lets warm tasks keep their producers if Kafka, read again, still
// has their offsets and changelog ends. The others will fence when they run.
func Recheck(ctx context.Context, shared *Shared, tasks []*Task) {
	var warm []*Task
	for _, t := range tasks {
		if t.producer != nil && t.state.Usable() {
			warm = append(warm, t)
		} else {
			t.producer = nil
		}
	}
	if warm = differing(ctx, shared, warm); len(warm) > 0 {
		// The markers of a commit made a moment ago may still be on their way.
		time.Sleep(5 * time.Millisecond)
		warm = differing(ctx, shared, warm)
	}
	for _, t := range warm {
		t.producer = nil
	}
}

func differing(ctx context.Context, shared *Shared, tasks []*Task) (differ []*Task) {
	var inputs, logs []kafka.Partition
	for _, t := range tasks {
		inputs = append(inputs, t.stage.InputsOf(t.id.Partition)...)
		logs = append(logs, t.stage.ChangelogsOf(t.id.Partition)...)
	}
	asOf := time.Now()
	offsets, offsetsErr := shared.Kafka.Committed(ctx, shared.Program.Topology.App, inputs)
	ends, endsErr := shared.Kafka.Ends(ctx, logs...)
	for _, t := range tasks {
		if offsetsErr == nil && endsErr == nil && t.agrees(offsets, ends) {
			t.state.Confirm(asOf)
		} else {
			differ = append(differ, t)
		}
	}
	return differ
}

func (t *Task) agrees(offsets kafka.Offsets, ends map[kafka.Partition]int64) bool {
	if !slices.EqualFunc(checkpoint.OfTask(offsets, t.stage.InputsOf(t.id.Partition)), t.committed, checkpoint.Checkpoint.Equal) {
		return false
	}
	for i, changelog := range t.stage.ChangelogsOf(t.id.Partition) {
		if ends[changelog] != t.state.Stores[i].Offset()+t.markers.after(changelog) {
			return false
		}
	}
	return true
}
