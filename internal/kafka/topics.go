package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/fault"
)

// Topic is a topic as the cluster last described it.
type Topic struct {
	Name string
	ID   TopicID
	// Leaders holds each partition's leader.
	Leaders []int32
	epochs  []int32
	// InSync is the fewest replicas in sync that any partition has.
	InSync int
}

// Topics is a set of topics by name.
type Topics map[string]Topic

// Partition names one partition.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Index)) }

// Topics describes those of the named topics that exist. It never creates one.
func (c *Client) Topics(ctx context.Context, names ...string) (Topics, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // Nil would ask for all.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	topics, err := retry(ctx, func() (Topics, error) {
		response, err := request.RequestWith(ctx, c.main())
		if err != nil {
			return nil, err
		}
		return topicsOf(response)
	})
	if err != nil {
		return nil, fmt.Errorf("describe topics: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, topic := range topics {
		c.topics[name] = topic
	}
	return topics, nil
}

func topicsOf(response *kmsg.MetadataResponse) (Topics, error) {
	topics := Topics{}
	for _, described := range response.Topics {
		err := kerr.ErrorForCode(described.ErrorCode)
		if errors.Is(err, kerr.UnknownTopicOrPartition) || described.Topic == nil {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("topic %q: %w", *described.Topic, err)
		}
		if described.TopicID == [16]byte{} {
			return nil, fault.Haltf("topic %q has no id, so Wadi could not tell if it were re-created: upgrade the cluster to Kafka 3.1 or later", *described.Topic)
		}
		topic := Topic{*described.Topic, described.TopicID, make([]int32, len(described.Partitions)), make([]int32, len(described.Partitions)), math.MaxInt}
		for _, partition := range described.Partitions {
			if partition.Partition < 0 || int(partition.Partition) >= len(topic.Leaders) {
				return nil, fmt.Errorf("topic %q is described only in part", topic.Name)
			}
			topic.Leaders[partition.Partition], topic.epochs[partition.Partition] = partition.Leader, partition.LeaderEpoch
			topic.InSync = min(topic.InSync, len(partition.ISR))
		}
		topics[topic.Name] = topic
	}
	return topics, nil
}

// leader returns the broker that last led p, or -1, to which every request fails, and its leader epoch.
func (c *Client) leader(p Partition) (broker, epoch int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if topic := c.topics[p.Topic]; int(p.Index) < len(topic.Leaders) {
		return topic.Leaders[p.Index], topic.epochs[p.Index]
	}
	return -1, -1
}

// Config is the settings of a topic that bear on what Wadi may write and trust.
type Config struct {
	MaxBatchBytes int
	// Compacts and Deletes are the two parts of cleanup.policy.
	Compacts, Deletes bool
	// MaxAgeMs and MaxAheadMs bound a record's timestamp around the broker's clock.
	MaxAgeMs, MaxAheadMs int64
	// Expires means that retention.ms deletes records, if Deletes is set.
	Expires bool
	// Tombstones is delete.retention.ms.
	Tombstones time.Duration
	// MinInSync is min.insync.replicas, and Unclean is unclean.leader.election.enable.
	MinInSync int
	Unclean   bool
}

// DefaultConfig returns Kafka's defaults, with the loosest bounds on timestamps.
func DefaultConfig() Config { return configOf(nil) }

func configOf(values map[string]string) Config {
	const forever = int64(1) << 60
	number := func(name string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(values[name], 10, 64); err == nil {
			return min(n, forever)
		}
		return otherwise
	}
	skew := number("message.timestamp.difference.max.ms", forever)
	config := Config{
		MaxBatchBytes: int(number("max.message.bytes", 1048588)),
		Compacts:      strings.Contains(values["cleanup.policy"], "compact"),
		Deletes:       strings.Contains(values["cleanup.policy"], "delete"),
		Expires:       number("retention.ms", -1) >= 0,
		MaxAgeMs:      min(skew, number("message.timestamp.before.max.ms", forever)),
		MaxAheadMs:    min(skew, number("message.timestamp.after.max.ms", forever)),
		Tombstones:    time.Duration(min(number("delete.retention.ms", 86_400_000), 1<<42)) * time.Millisecond,
		MinInSync:     int(number("min.insync.replicas", 1)),
		Unclean:       values["unclean.leader.election.enable"] == "true",
	}
	if values["message.timestamp.type"] == "LogAppendTime" {
		config.MaxAgeMs, config.MaxAheadMs = forever, forever
	}
	return config
}

// Configs reads the settings of topics that exist.
func (c *Client) Configs(ctx context.Context, names ...string) (map[string]Config, error) {
	return retry(ctx, func() (map[string]Config, error) {
		described, err := c.Admin.DescribeTopicConfigs(ctx, names...)
		if err != nil {
			return nil, fmt.Errorf("read the settings of %s: %w", strings.Join(names, ", "), err)
		}
		configs := map[string]Config{}
		for _, topic := range described {
			if topic.Err != nil {
				return nil, fmt.Errorf("read the settings of topic %q: %w", topic.Name, topic.Err)
			}
			values := map[string]string{}
			for _, setting := range topic.Configs {
				values[setting.Key] = setting.MaybeValue()
			}
			configs[topic.Name] = configOf(values)
		}
		return configs, nil
	})
}

// CreateCompacted creates a compacted topic. It asks for no setting that a managed cluster refuses.
func (c *Client) CreateCompacted(ctx context.Context, name string, partitions int32) error {
	if err := c.Create(ctx, name, partitions, map[string]*string{"cleanup.policy": new("compact")}); err != nil {
		return fmt.Errorf("%w (or create it yourself, with cleanup.policy=compact)", err)
	}
	return nil
}

// Create creates a topic, unless it exists, and waits until the cluster describes it.
func (c *Client) Create(ctx context.Context, name string, partitions int32, config map[string]*string) error {
	const clusterDefault = -1
	_, err := retry(ctx, func() (Topic, error) {
		_, err := c.Admin.CreateTopic(ctx, partitions, clusterDefault, config, name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return Topic{}, err
		}
		topics, err := c.Topics(ctx, name)
		if _, described := topics[name]; err == nil && !described {
			err = kerr.UnknownTopicOrPartition
		}
		return topics[name], err
	})
	if err != nil {
		return fmt.Errorf("create topic %q with %d partitions: %w", name, partitions, err)
	}
	return nil
}

// Partitions returns a topic's first n partitions.
func Partitions(topic string, n int32) []Partition {
	partitions := make([]Partition, n)
	for i := range n {
		partitions[i] = Partition{Topic: topic, Index: i}
	}
	return partitions
}

// PartitionsOf is [Client.Topics], and also lists those topics' partitions, in the order of the names.
func (c *Client) PartitionsOf(ctx context.Context, names ...string) (Topics, []Partition, error) {
	topics, err := c.Topics(ctx, names...)
	var partitions []Partition
	for _, name := range names {
		partitions = append(partitions, Partitions(name, int32(len(topics[name].Leaders)))...)
	}
	return topics, partitions, err
}
