package coordinator

import (
	"context"
	"maps"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A trimmer holds the offsets up to which repartition topics have been trimmed.
type trimmer map[kafka.Partition]int64

func (done trimmer) trim(ctx context.Context, c *Coordinator, app topology.Topology, settled manifest.Settled) {
	due := maps.Clone(settled.Offsets)
	maps.DeleteFunc(due, func(p kafka.Partition, offset kafka.Offset) bool {
		// A halted stage's offsets may be those of an earlier topic, and lie past records that are unread.
		_, reader, read := settled.Manifest.Input(p.Topic)
		return !app.IsRepartition(p.Topic) || offset.At == done[p] || !read || settled.Halts[reader.Name] != nil
	})
	if len(due) == 0 {
		return
	}
	if err := c.kafka.Trim(ctx, due); err != nil {
		c.Log.Warn("repartition topics are growing", "error", err)
		return
	}
	for partition, offset := range due {
		done[partition] = offset.At
	}
}
