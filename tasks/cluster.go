package tasks

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/manifest"
	"github.com/wadi-streams/wadi/internal/record"
)

// A Cluster is Kafka as tasks use it. Each method does what the one of its name does in package kafka.
type Cluster interface {
	Topics(ctx context.Context, names ...string) (kafka.Topics, error)
	PartitionsOf(ctx context.Context, names ...string) (kafka.Topics, []kafka.Partition, error)
	NoneGrew(ctx context.Context, topics []kafka.Topic) (bool, error)
	Configs(ctx context.Context, names ...string) (map[string]kafka.Config, error)

	Starts(ctx context.Context, partitions ...kafka.Partition) (map[kafka.Partition]int64, error)
	Ends(ctx context.Context, partitions ...kafka.Partition) (map[kafka.Partition]int64, error)
	StableEnds(ctx context.Context, partitions ...kafka.Partition) (map[kafka.Partition]int64, error)
	Committed(ctx context.Context, group string, partitions []kafka.Partition) (kafka.Offsets, error)
	OpenTransactions(ctx context.Context, partitions ...kafka.Partition) ([]kafka.Open, error)
	TakeOver(ctx context.Context, id kafka.TransactionalID, previous Producer) (Producer, error)

	Read(ctx context.Context, topic kafka.Topic, partition int32, from, to int64, limit int, each func(*record.Reader) error) error
	Cut(ctx context.Context, topic kafka.Topic, partition int32, read kafka.Offset) (int64, error)
	OpenInput(topic kafka.Topic, partition int32, from int64, epoch int32, limit int, changed func(kafka.Status)) Stream
	Watch(topic kafka.Topic, partition int32, from int64, changed func(kafka.Status)) Stream
	Pause()
	Poll(ctx context.Context)
	Resume()
}

// A Producer is a [kafka.Producer].
type Producer interface {
	ID() int64
	First() bool
	Proved() bool
	Finished() bool
	Witness(landed map[kafka.Partition]kafka.Span) kafka.Witness
	Own(open []kafka.Open) []kafka.Open
	Superseded(open []kafka.Open) bool
	Decision(hanging []kafka.Open) kafka.Decision
	End(ctx context.Context, hanging []kafka.Open, group string, decision kafka.Decision) error
	OffsetsWithin(ctx context.Context, group string, partitions []kafka.Partition, wait time.Duration) (kafka.Offsets, error)
	Commit(ctx context.Context, t kafka.Transaction) error
	Confirm(ctx context.Context) error
}

// A Stream is a [kafka.Stream].
type Stream interface {
	Feed
	Close()
}

// Manifests is a [manifest.Topic].
type Manifests interface {
	Read(ctx context.Context) (manifest.Manifest, error)
	Describe(ctx context.Context, m manifest.Manifest, names ...string) (kafka.Topics, error)
}

// Connect returns the cluster that a client and its fetcher reach. The compressor may be nil.
func Connect(client *kafka.Client, fetcher *kafka.Fetcher, compressor kgo.Compressor) Cluster {
	return connection{client, fetcher, compressor}
}

type connection struct {
	*kafka.Client
	*kafka.Fetcher
	compressor kgo.Compressor
}

func (c connection) TakeOver(ctx context.Context, id kafka.TransactionalID, previous Producer) (Producer, error) {
	before, _ := previous.(*kafka.Producer)
	producer, err := c.Client.TakeOver(ctx, id, before)
	if err != nil {
		return nil, err
	}
	producer.Compressor = c.compressor
	return producer, nil
}

func (c connection) OpenInput(topic kafka.Topic, partition int32, from int64, epoch int32, limit int, changed func(kafka.Status)) Stream {
	return c.Fetcher.OpenInput(topic, partition, from, epoch, limit, changed)
}

func (c connection) Watch(topic kafka.Topic, partition int32, from int64, changed func(kafka.Status)) Stream {
	return c.Fetcher.Watch(topic, partition, from, changed)
}
