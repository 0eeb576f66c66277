package tasks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
)

// changelogs is [state.Changelogs] on Kafka, for one hydration.
type changelogs struct {
	shared     *Shared
	topics     kafka.Topics
	fetchBytes int
	partitions []kafka.Partition
	configs    map[string]kafka.Config
}

func (c *changelogs) Start(ctx context.Context, store int) (int64, error) {
	starts, err := c.shared.Kafka.Starts(ctx, c.partitions[store])
	return starts[c.partitions[store]], err
}

func (c *changelogs) Read(ctx context.Context, store int, from, to int64, each func(*record.Reader) error) error {
	partition := c.partitions[store]
	err := c.shared.Kafka.Read(ctx, c.topics[partition.Topic], partition.Index, from, to, c.fetchBytes, record.InPortions(each))
	switch {
	case errors.Is(err, kafka.ErrHeldBack):
		return fmt.Errorf("%w: %w", errUnsettled, err)
	case errors.Is(err, kafka.ErrUnserved):
		return fault.Haltf("a changelog cannot be read to its end, so its store cannot be shown to be whole (%s): "+
			"have another broker lead the partition, or restart this one; the task goes on once the rest is served", err.Error())
	}
	return err
}

func (c *changelogs) Tombstones(ctx context.Context, store int) (_ time.Duration, err error) {
	topic := c.partitions[store].Topic
	if _, read := c.configs[topic]; !read {
		c.configs, err = c.shared.Kafka.Configs(ctx, topic)
	}
	return c.configs[topic].Tombstones, err
}
