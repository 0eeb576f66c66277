package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Offset is a group's place in one partition.
type Offset struct {
	At       int64
	Metadata string
}

// Offsets holds places by partition.
type Offsets map[Partition]Offset

// Committed returns the group's offsets in those of the partitions that have
// one. It may miss a transaction that has only just committed.
func (c *Client) Committed(ctx context.Context, group string, partitions []Partition) (Offsets, error) {
	return c.committed(ctx, group, partitions, false)
}

// Settled is like Committed, but first waits for the partitions' open transactions to end.
func (c *Client) Settled(ctx context.Context, group string, partitions []Partition) (Offsets, error) {
	return c.committed(ctx, group, partitions, true)
}

func (c *Client) committed(ctx context.Context, group string, partitions []Partition, settled bool) (Offsets, error) {
	if len(partitions) == 0 {
		return Offsets{}, nil
	}
	var unstable error
	offsets, err := retry(ctx, func() (Offsets, error) {
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group, request.RequireStable = group, settled
		for topic, indexes := range byTopic(partitions) {
			request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: indexes})
		}
		response, err := request.RequestWith(ctx, c.main())
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return Offsets{}, nil
		}
		if err != nil {
			return nil, err
		}
		offsets, err := offsetsOf(response)
		if unstable = nil; errors.Is(err, kerr.UnstableOffsetCommit) {
			unstable = err
		}
		return offsets, err
	})
	if ctx.Err() != nil && unstable != nil {
		err = fmt.Errorf("%w: %w", err, unstable)
	}
	if err != nil {
		return nil, fmt.Errorf("read the offsets of group %q: %w", group, err)
	}
	return offsets, nil
}

func offsetsOf(response *kmsg.OffsetFetchResponse) (Offsets, error) {
	offsets := Offsets{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return nil, fmt.Errorf("topic %q: %w", topic.Topic, err)
			}
			if p.Offset < 0 || p.ErrorCode != 0 {
				continue
			}
			offset := Offset{At: p.Offset}
			if p.Metadata != nil {
				offset.Metadata = *p.Metadata
			}
			offsets[Partition{topic.Topic, p.Partition}] = offset
		}
	}
	return offsets, nil
}

func byTopic(partitions []Partition) map[string][]int32 {
	grouped := map[string][]int32{}
	for _, p := range partitions {
		grouped[p.Topic] = append(grouped[p.Topic], p.Index)
	}
	return grouped
}
