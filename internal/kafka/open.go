package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/wadi-streams/wadi/internal/async"
)

// An Open is a transaction that has records in a partition, and no marker there yet.
type Open struct {
	Partition
	// Start is the offset of its first record.
	Start int64
	// ProducerID is Anyone if the broker would not say whose it is, which takes the right to read the topic.
	ProducerID int64
	Epoch      int16
}

// Anyone stands for a producer that is not known.
const Anyone = -1

// anyonePatience is how long OpenTransactions waits for those that it cannot ask about to end.
const anyonePatience = time.Second

// OpenTransactions returns every transaction that stays open in the partitions throughout the call, and perhaps some that do not.
func (c *Client) OpenTransactions(ctx context.Context, partitions ...Partition) ([]Open, error) {
	var stable, high map[Partition]int64
	var reads errgroup.Group
	reads.Go(func() (err error) { stable, err = c.StableEnds(ctx, partitions...); return err })
	reads.Go(func() (err error) { high, err = c.Ends(ctx, partitions...); return err })
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	maps.DeleteFunc(stable, func(p Partition, end int64) bool { return end >= high[p] })
	open, err := c.describeOpen(ctx, stable)
	for began := time.Now(); err == nil && time.Since(began) < anyonePatience; {
		var unowned []Partition
		for _, o := range open {
			if o.ProducerID == Anyone {
				unowned = append(unowned, o.Partition)
			}
		}
		if len(unowned) == 0 {
			break
		}
		async.Sleep(ctx, time.Millisecond+time.Since(began)/4)
		stable, err = c.StableEnds(ctx, unowned...)
		open = slices.DeleteFunc(open, func(o Open) bool { return o.ProducerID == Anyone && stable[o.Partition] >= high[o.Partition] })
	}
	return open, err
}

// describeOpen asks the leaders of partitions, given with their stable ends, what is open there.
func (c *Client) describeOpen(ctx context.Context, stable map[Partition]int64) ([]Open, error) {
	return retry(ctx, func() (open []Open, err error) {
		byLeader := map[int32][]Partition{}
		for partition := range stable {
			leader, _ := c.leader(partition)
			byLeader[leader] = append(byLeader[leader], partition)
		}
		for leader, partitions := range byLeader {
			states, hidden, err := c.describeProducers(ctx, leader, partitions)
			if err != nil {
				_, lookErr := c.Topics(ctx, slices.Collect(maps.Keys(byTopic(partitions)))...)
				return nil, errors.Join(fmt.Errorf("ask broker %d which transactions are open: %w", leader, err), lookErr)
			}
			for _, partition := range hidden {
				open = append(open, Open{Partition: partition, Start: stable[partition], ProducerID: Anyone})
			}
			for _, s := range slices.DeleteFunc(states, producerState.marked) {
				open = append(open, Open{s.Partition, s.openFrom, s.id, s.epoch})
			}
		}
		return open, nil
	})
}

// describeProducers returns what a broker knows of the partitions' producers, and which partitions the principal may not ask about.
func (c *Client) describeProducers(ctx context.Context, leader int32, partitions []Partition) (states []producerState, hidden []Partition, err error) {
	request := kmsg.NewPtrDescribeProducersRequest()
	for topic, indexes := range byTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: indexes})
	}
	response, err := request.RequestWith(ctx, c.main().Broker(int(leader)))
	if unsupported(err) {
		return nil, nil, nil // Only brokers far newer than this request are known to lose markers.
	}
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			partition := Partition{topic.Topic, answer.Partition}
			switch err := kerr.ErrorForCode(answer.ErrorCode); {
			case errors.Is(err, kerr.TopicAuthorizationFailed):
				hidden = append(hidden, partition)
			case err != nil:
				return nil, nil, fmt.Errorf("%v: %w", partition, err)
			}
			for _, p := range answer.ActiveProducers {
				states = append(states, producerState{partition, p.ProducerID, int16(p.ProducerEpoch), p.LastSequence, p.CurrentTxnStartOffset})
			}
		}
	}
	return states, hidden, nil
}
