package repair

import (
	"context"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/internal/topology"
)

// copiedClocks returns, by partition, the clocks that a stage's tasks last copied to the clocks topic.
func (r *Repairer) copiedClocks(ctx context.Context, stage manifest.Stage) (map[int32]checkpoint.Checkpoint, error) {
	tasks := map[string]int32{}
	for _, store := range stage.Stores {
		for partition := range stage.Partitions {
			tasks[string(store.ClocksKey(partition))] = partition
		}
	}
	topics, partitions, err := r.client.PartitionsOf(ctx, topology.ClocksTopic(r.app))
	if len(partitions) == 0 {
		return nil, err
	}
	p := partitions[0]
	starts, err := r.client.Starts(ctx, p)
	if err != nil {
		return nil, err
	}
	ends, err := r.client.StableEnds(ctx, p)
	if err != nil {
		return nil, err
	}
	clocks := map[int32]checkpoint.Checkpoint{}
	return clocks, r.fetcher.Read(ctx, topics[p.Topic], p.Index, starts[p], ends[p], 4<<20, func(data *record.Reader) error {
		latest := map[int32][]byte{}
		for rec := new(record.Record); data.Next(rec); {
			if partition, ours := tasks[string(rec.Key)]; ours {
				latest[partition] = rec.Value
			}
		}
		for partition, metadata := range latest {
			clocks[partition] = checkpoint.Decode(kafka.Offset{Metadata: string(metadata)})
		}
		return nil
	})
}

// clocksOf returns what stands beside an offset that is given back to a task, so that what it has closed stays closed.
func (f facts) clocksOf(partition int32) checkpoint.Checkpoint {
	if copied, found := f.clocks[partition]; found {
		return copied
	}
	return checkpoint.At(0)
}
