package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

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

// Topics describes those of the named topics that exist. It never creates one. A broker may
// be behind, so no topic has fewer partitions, or older leaders, than this client has seen it with.
func (c *Client) Topics(ctx context.Context, names ...string) (Topics, error) {
	topics, err := retry(ctx, func() (Topics, error) { return c.describe(ctx, names) })
	if err != nil {
		return nil, fmt.Errorf("describe topics: %w", err)
	}
	return topics, nil
}

// describe is one attempt at [Client.Topics].
func (c *Client) describe(ctx context.Context, names []string) (Topics, error) {
	topics, err := describeAt(ctx, c.main(), names)
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, described := range topics {
		topic := newer(c.byID[described.ID], described)
		topics[name], c.topics[name], c.byID[topic.ID] = topic, topic, topic
	}
	return topics, err
}

// newer joins two descriptions of one topic, partition by partition. The later one wins a tie.
func newer(known, described Topic) Topic {
	for i, epoch := range known.epochs {
		switch {
		case i == len(described.epochs):
			described.Leaders, described.epochs = append(described.Leaders, known.Leaders[i]), append(described.epochs, epoch)
		case described.epochs[i] < epoch:
			described.Leaders[i], described.epochs[i] = known.Leaders[i], epoch
		default:
			continue
		}
		described.InSync = known.InSync
	}
	return described
}

func describeAt(ctx context.Context, to kmsg.Requestor, names []string) (Topics, error) {
	response, err := metadataRequest(names).RequestWith(ctx, to)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	return topicsOf(response)
}

func metadataRequest(names []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // Nil would ask for all.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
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
			return nil, fault.Haltf("topic %q has no id, so Wadi could not tell if it were re-created: upgrade the cluster to Kafka 2.8 or later", *described.Topic)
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

// inSync returns the [Topic.InSync] that a topic last had.
func (c *Client) inSync(topic string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics[topic].InSync
}

// LeaderEpoch returns the newest that this client has seen for a partition, or -1.
func (c *Client) LeaderEpoch(p Partition) int32 {
	_, epoch := c.leader(p)
	return epoch
}
