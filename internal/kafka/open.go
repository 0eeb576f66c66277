package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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
			found, err := c.describeProducers(ctx, leader, partitions, stable)
			if err != nil {
				_, lookErr := c.Topics(ctx, slices.Collect(maps.Keys(byTopic(partitions)))...)
				return nil, errors.Join(fmt.Errorf("ask broker %d which transactions are open: %w", leader, err), lookErr)
			}
			open = append(open, found...)
		}
		return open, nil
	})
}

func (c *Client) describeProducers(ctx context.Context, leader int32, partitions []Partition, stable map[Partition]int64) (open []Open, err error) {
	request := kmsg.NewPtrDescribeProducersRequest()
	for topic, indexes := range byTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: indexes})
	}
	response, err := request.RequestWith(ctx, c.main().Broker(int(leader)))
	if unsupported(err) {
		return nil, nil // Only brokers far newer than this request are known to lose markers.
	}
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			partition := Partition{topic.Topic, answer.Partition}
			switch err := kerr.ErrorForCode(answer.ErrorCode); {
			case errors.Is(err, kerr.TopicAuthorizationFailed):
				open = append(open, Open{Partition: partition, Start: stable[partition], ProducerID: Anyone})
			case err != nil:
				return nil, fmt.Errorf("%v: %w", partition, err)
			}
			for _, producer := range answer.ActiveProducers {
				if producer.CurrentTxnStartOffset >= 0 {
					open = append(open, Open{partition, producer.CurrentTxnStartOffset, producer.ProducerID, int16(producer.ProducerEpoch)})
				}
			}
		}
	}
	return open, nil
}

func unsupported(err error) bool {
	return errors.Is(err, kerr.UnsupportedVersion) || (err != nil && strings.Contains(err.Error(), "broker is too old")) // franz-go has no type for this.
}
