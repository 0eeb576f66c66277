package sim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/record"
)

// A client is one process's [tasks.Cluster].
type client struct {
	*process
	w *world
	// fingerprint is that of the code that it runs.
	fingerprint string

	// paused is guarded by the loop's mutex.
	paused  bool
	streams []*stream
}

func (w *world) connect(name string) *client {
	return &client{process: w.spawn(name), w: w, fingerprint: w.fingerprint}
}

// nameOf tells apart the sets of partitions that a process asks about at once.
func nameOf(partitions []kafka.Partition) string {
	if len(partitions) == 0 {
		return ""
	}
	return partitions[0].String() + "+" + strconv.Itoa(len(partitions)-1)
}

func (c *client) Topics(ctx context.Context, names ...string) (kafka.Topics, error) {
	return ask(ctx, c.process, "describe "+strconv.Itoa(len(names))+" topics", func() (kafka.Topics, error) {
		return c.w.describe(names...), nil
	})
}

func (c *client) PartitionsOf(ctx context.Context, names ...string) (topics kafka.Topics, partitions []kafka.Partition, err error) {
	topics, err = c.Topics(ctx, names...)
	for _, name := range names {
		partitions = append(partitions, kafka.Partitions(name, int32(len(topics[name].Leaders)))...)
	}
	return topics, partitions, err
}

func (c *client) NoneGrew(ctx context.Context, topics []kafka.Topic) (bool, error) {
	return ask(ctx, c.process, "count partitions", func() (bool, error) {
		return !slices.ContainsFunc(topics, func(t kafka.Topic) bool { return len(c.w.topics[t.Name].partitions) > len(t.Leaders) }), nil
	})
}

func (c *client) Configs(ctx context.Context, names ...string) (map[string]kafka.Config, error) {
	return ask(ctx, c.process, fmt.Sprint("configs ", names), func() (map[string]kafka.Config, error) {
		configs := map[string]kafka.Config{}
		for _, name := range names {
			configs[name] = c.w.topics[name].config
		}
		return configs, nil
	})
}

func (c *client) listOffsets(ctx context.Context, label string, partitions []kafka.Partition, of func(*partition) int64) (map[kafka.Partition]int64, error) {
	if len(partitions) == 0 {
		return map[kafka.Partition]int64{}, nil
	}
	return ask(ctx, c.process, label+nameOf(partitions), func() (map[kafka.Partition]int64, error) {
		offsets, past := map[kafka.Partition]int64{}, c.w.behind()
		for _, p := range partitions {
			offsets[p] = of(c.w.partition(p))
			if end, known := past.endOf(p); known && label != "starts " {
				offsets[p] = min(offsets[p], end)
			}
		}
		return offsets, nil
	})
}

func (p *past) endOf(partition kafka.Partition) (end int64, known bool) {
	if p != nil {
		end, known = p.ends[partition]
	}
	return end, known
}

func (c *client) Starts(ctx context.Context, partitions ...kafka.Partition) (map[kafka.Partition]int64, error) {
	return c.listOffsets(ctx, "starts ", partitions, func(p *partition) int64 { return p.start })
}

func (c *client) Ends(ctx context.Context, partitions ...kafka.Partition) (map[kafka.Partition]int64, error) {
	return c.listOffsets(ctx, "ends ", partitions, func(p *partition) int64 { return p.end })
}

func (c *client) StableEnds(ctx context.Context, partitions ...kafka.Partition) (map[kafka.Partition]int64, error) {
	return c.listOffsets(ctx, "stable ends ", partitions, (*partition).stable)
}

func (c *client) Committed(ctx context.Context, _ string, partitions []kafka.Partition) (kafka.Offsets, error) {
	if len(partitions) == 0 {
		return kafka.Offsets{}, nil
	}
	return ask(ctx, c.process, "committed offsets "+nameOf(partitions), func() (kafka.Offsets, error) {
		if past := c.w.behind(); past != nil {
			return among(past.offsets, partitions), nil
		}
		return among(c.w.offsets, partitions), nil
	})
}

func (c *client) OpenTransactions(ctx context.Context, partitions ...kafka.Partition) ([]kafka.Open, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	return ask(ctx, c.process, "open transactions "+nameOf(partitions), func() (open []kafka.Open, _ error) {
		for _, p := range partitions {
			for _, o := range c.w.partition(p).open {
				open = append(open, kafka.Open{Partition: p, Start: o.batches[0].first, ProducerID: o.by.ID, Epoch: o.by.Epoch})
			}
		}
		return open, nil
	})
}

func (c *client) Read(ctx context.Context, topic kafka.Topic, index int32, from, to int64, _ int, each func(*record.Reader) error) error {
	id := kafka.Partition{Topic: topic.Name, Index: index}
	for from < to {
		var data record.Reader
		at := from
		err := c.do(ctx, toKafka, "read "+id.String()+" at "+strconv.FormatInt(at, 10), math.MaxInt64, func() (err error) {
			var last *batch
			data, last, err = c.w.partition(id).fetch(at, c.w.fetchBatches)
			switch {
			case err != nil || last != nil:
			case at < c.w.partition(id).stable():
				return kafka.ErrUnserved
			default:
				return notYet{fmt.Errorf("%v %w at offset %d", id, kafka.ErrHeldBack, at)}
			}
			return err
		})
		if err == nil {
			err = errors.Join(each(&data), data.Err())
		}
		if err != nil {
			return err
		}
		from = data.Position()
	}
	return nil
}

func (c *client) Cut(ctx context.Context, topic kafka.Topic, index int32, read kafka.Offset) (int64, error) {
	id := kafka.Partition{Topic: topic.Name, Index: index}
	return ask(ctx, c.process, "end of epoch "+id.String(), func() (int64, error) { return c.w.partition(id).cut(read.At, read.LeaderEpoch), nil })
}

// manifests is a client's [tasks.Manifests].
type manifests struct{ *client }

func (m manifests) Read(ctx context.Context) (manifest.Manifest, error) {
	return ask(ctx, m.process, "manifest", func() (manifest.Manifest, error) { return m.w.manifest, nil })
}

func (m manifests) Describe(ctx context.Context, _ manifest.Manifest, names ...string) (kafka.Topics, error) {
	return m.Topics(ctx, names...)
}
