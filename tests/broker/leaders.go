package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type partition struct {
	topic string
	index int32
}

func (p partition) String() string { return fmt.Sprintf("%s/%d", p.topic, p.index) }

func partitions(metadata *kmsg.MetadataResponse) map[partition]kmsg.MetadataResponseTopicPartition {
	all := map[partition]kmsg.MetadataResponseTopicPartition{}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			all[partition{*topic.Topic, p.Partition}] = p
		}
	}
	return all
}

// An assignment gives partitions their replicas, with the preferred leader first.
type assignment map[partition][]int32

// Elect gives every partition another leader, Kafka's own too, so that the coordinators move as well.
// All replicas must be in sync.
func (c *Cluster) Elect(ctx context.Context) error {
	return c.administer(ctx, func(admin *kadm.Client, now map[partition]kmsg.MetadataResponseTopicPartition) error {
		next, all := assignment{}, kadm.TopicsSet{}
		for id, p := range now {
			heir := slices.Index(p.Replicas, p.Leader) + 1
			next[id] = slices.Concat(p.Replicas[heir:], p.Replicas[:heir])
			all.Add(id.topic, id.index)
		}
		if err := c.assign(ctx, admin, next); err != nil {
			return err
		}
		results, err := admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, all)
		for _, topic := range results {
			for _, result := range topic {
				if !errors.Is(result.Err, kerr.ElectionNotNeeded) {
					err = errors.Join(err, result.Err)
				}
			}
		}
		if err != nil {
			return fmt.Errorf("elect leaders: %w", err)
		}
		return awaitAll(ctx, c.Brokers, func(metadata *kmsg.MetadataResponse) error {
			for id, p := range partitions(metadata) {
				if next[id] != nil && p.Leader != next[id][0] {
					return fmt.Errorf("%v is led by %d, not %d", id, p.Leader, next[id][0])
				}
			}
			return nil
		})
	})
}

// Reassign takes every partition off a broker, which deletes its replicas, and then has it copy them anew.
// Three replicas on three brokers can move in no other way. All replicas must be in sync, and are so again on return.
func (c *Cluster) Reassign(ctx context.Context, b *Broker) error {
	return c.administer(ctx, func(admin *kadm.Client, now map[partition]kmsg.MetadataResponseTopicPartition) error {
		away, back := assignment{}, assignment{}
		for id, p := range now {
			away[id] = slices.DeleteFunc(slices.Clone(p.Replicas), func(replica int32) bool { return replica == b.id })
			back[id] = append(slices.Clone(away[id]), b.id)
		}
		if err := c.assign(ctx, admin, away); err != nil {
			return err
		}
		if err := c.assign(ctx, admin, back); err != nil {
			return err
		}
		return c.AwaitInSync(ctx)
	})
}

// administer gives change a client, and the partitions as they are now.
func (c *Cluster) administer(ctx context.Context, change func(*kadm.Client, map[partition]kmsg.MetadataResponseTopicPartition) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
	if err != nil {
		return err
	}
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return change(kadm.NewClient(client), partitions(metadata))
}

// assign returns once every broker knows of the new replicas.
func (c *Cluster) assign(ctx context.Context, admin *kadm.Client, next assignment) error {
	var request kadm.AlterPartitionAssignmentsReq
	for id, replicas := range next {
		request.Assign(id.topic, id.index, replicas)
	}
	responses, err := admin.AlterPartitionAssignments(ctx, request)
	if err = errors.Join(err, responses.Error()); err != nil {
		return fmt.Errorf("reassign partitions: %w", err)
	}
	return awaitAll(ctx, c.Brokers, func(metadata *kmsg.MetadataResponse) error {
		for id, p := range partitions(metadata) {
			if next[id] != nil && !slices.Equal(p.Replicas, next[id]) {
				return fmt.Errorf("%v has the replicas %v, not %v", id, p.Replicas, next[id])
			}
		}
		return nil
	})
}
