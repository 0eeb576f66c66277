package coordinator

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/topology"
)

// A trimmer deletes the processed records of repartition topics.
type trimmer struct {
	// done holds the offsets up to which they have been trimmed.
	done map[kafka.Partition]int64
	// notBefore spares a cluster that cannot trim, and the log. It may yet be upgraded.
	notBefore time.Time
}

// trimPatience bounds how long a trim holds up the next comparison with the manifest.
const trimPatience = 5 * time.Second

func (t *trimmer) trim(ctx context.Context, c *Coordinator, app topology.Topology, settled manifest.Settled) {
	due := maps.Clone(settled.Offsets)
	maps.DeleteFunc(due, func(p kafka.Partition, offset kafka.Offset) bool {
		// A halted stage's offsets may be those of an earlier topic, and lie past records that are unread.
		_, reader, read := settled.Manifest.Input(p.Topic)
		return !app.IsRepartition(p.Topic) || offset.At == t.done[p] || !read || settled.Halts[reader.Name] != nil
	})
	if len(due) == 0 || time.Now().Before(t.notBefore) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, trimPatience)
	defer cancel()
	err := c.kafka.Trim(ctx, due)
	if errors.Is(err, kafka.ErrCannotTrim) {
		t.notBefore = time.Now().Add(time.Hour)
	}
	if err != nil {
		c.Log.Warn("repartition topics are growing", "error", err)
		return
	}
	for partition, offset := range due {
		t.done[partition] = offset.At
	}
}
