package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/fault"
)

// Offset is a group's place in one partition.
type Offset struct {
	At int64
	// LeaderEpoch is that of the data before it, or -1.
	LeaderEpoch int32
	Metadata    string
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
	return fetchOffsets(ctx, group, partitions, settled, func(request *kmsg.OffsetFetchRequest, check func(*kmsg.OffsetFetchResponse) error) error {
		_, err := retry(ctx, func() (struct{}, error) {
			response, err := request.RequestWith(ctx, c.main())
			if err != nil {
				return struct{}{}, err
			}
			return struct{}{}, check(response)
		})
		return err
	})
}

// allCommitted is like Committed, for every partition that the principal may know of.
func (c *Client) allCommitted(ctx context.Context, group string) (Offsets, error) {
	offsets, err := retry(ctx, func() (Offsets, error) {
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group = group
		response, err := request.RequestWith(ctx, c.main())
		if err != nil {
			return nil, err
		}
		return offsetsOf(response)
	})
	if err != nil {
		return nil, fmt.Errorf("read the offsets of group %q: %w", group, err)
	}
	return offsets, nil
}

// Offsets is [Client.Settled] for a producer that will build on the answer. A broker that no longer
// coordinates the group may still give one, so the producer's first commit of offsets asks again.
func (p *Producer) Offsets(ctx context.Context, group string, partitions []Partition) (Offsets, error) {
	return p.OffsetsWithin(ctx, group, partitions, patience)
}

// OffsetsWithin is like Offsets, but waits only so long for open transactions.
func (p *Producer) OffsetsWithin(ctx context.Context, group string, partitions []Partition, wait time.Duration) (Offsets, error) {
	offsets, err := p.offsets(ctx, group, partitions, wait)
	if err == nil {
		p.unproven = append(p.unproven, reading{partitions, offsets})
	}
	return offsets, err
}

// A reading is what a broker said of the offsets in some partitions.
type reading struct {
	partitions []Partition
	offsets    Offsets
}

// prove reads the offsets again from the broker that has just taken the producer's own, which only the true coordinator can.
func (p *Producer) prove(ctx context.Context, group string) error {
	coordinator := role{groupCoordinator, group}
	trusted := p.coordinators[coordinator]
	for _, read := range p.unproven {
		offsets, err := p.offsets(ctx, group, read.partitions, noWait)
		if err != nil {
			return err
		}
		if !maps.Equal(offsets, read.offsets) || p.coordinators[coordinator] != trusted {
			return fault.Mark(fault.Outage, errors.New("the group's coordinator has moved, and the one that was read may have been behind"))
		}
	}
	p.unproven = nil
	return nil
}

// noWait makes a read that takes no notice of open transactions.
const noWait = 0

func (p *Producer) offsets(ctx context.Context, group string, partitions []Partition, wait time.Duration) (Offsets, error) {
	began := time.Now()
	return fetchOffsets(ctx, group, partitions, wait > noWait, func(request *kmsg.OffsetFetchRequest, check func(*kmsg.OffsetFetchResponse) error) error {
		return ask(ctx, p, role{groupCoordinator, group}, repeatable, request, func(response *kmsg.OffsetFetchResponse) error {
			err := check(response)
			if errors.Is(err, kerr.UnstableOffsetCommit) && time.Since(began) > wait {
				return fault.Mark(fault.Outage, err)
			}
			return err
		})
	})
}

// fetchOffsets has send repeat its request until the answer is one of offsets.
func fetchOffsets(ctx context.Context, group string, partitions []Partition, settled bool, send func(*kmsg.OffsetFetchRequest, func(*kmsg.OffsetFetchResponse) error) error) (offsets Offsets, err error) {
	if len(partitions) == 0 {
		return Offsets{}, nil
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = group, settled
	for topic, indexes := range byTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: indexes})
	}
	var last error
	err = send(request, func(response *kmsg.OffsetFetchResponse) error {
		offsets, last = offsetsOf(response)
		return last
	})
	if err != nil && ctx.Err() != nil && errors.Is(last, kerr.UnstableOffsetCommit) {
		err = fmt.Errorf("%w: %w", err, last)
	}
	if err != nil {
		return nil, fmt.Errorf("read the offsets of group %q: %w", group, err)
	}
	return offsets, nil
}

func offsetsOf(response *kmsg.OffsetFetchResponse) (Offsets, error) {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	offsets := Offsets{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return nil, fmt.Errorf("topic %q: %w", topic.Topic, err)
			}
			if p.Offset < 0 || p.ErrorCode != 0 {
				continue
			}
			offset := Offset{At: p.Offset, LeaderEpoch: p.LeaderEpoch}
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
