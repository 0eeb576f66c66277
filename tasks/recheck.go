package tasks

import (
	"context"
	"slices"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// Recheck lets warm blocks keep their producers if Kafka, read again, still has the offsets
// and changelog ends of their warm tasks. The others will fence, and read their tasks' places anew.
func Recheck(ctx context.Context, shared *Shared, tasks []*Leased) {
	warm := slices.DeleteFunc(slices.Clone(tasks), func(t *Leased) bool { return t.committed == nil })
	differ := differing(ctx, shared, warm)
	if len(differ) > 0 {
		// The markers of a commit made a moment ago may still be on their way.
		async.Sleep(ctx, 5*time.Millisecond)
		differ = differing(ctx, shared, differ)
	}
	for _, t := range differ {
		t.block.hold = nil
	}
	for _, t := range warm {
		if t.block.hold == nil {
			t.committed = nil
		}
	}
}

func differing(ctx context.Context, shared *Shared, tasks []*Leased) (differ []*Leased) {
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
			t.State.Confirm(asOf)
		} else {
			differ = append(differ, t)
		}
	}
	return differ
}

func (l *Leased) agrees(offsets kafka.Offsets, ends map[kafka.Partition]int64) bool {
	if !slices.EqualFunc(checkpoint.OfTask(offsets, l.stage.InputsOf(l.id.Partition)), l.committed, checkpoint.Checkpoint.Equal) {
		return false
	}
	for i, changelog := range l.stage.ChangelogsOf(l.id.Partition) {
		if ends[changelog] != l.State.Stores[i].Offset()+l.markers.after(changelog) {
			return false
		}
	}
	return true
}
