package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// offsetsTopic is written by every transaction of the app's. The embedded Kafka has none.
const offsetsTopic = "__consumer_offsets"

// AllDecided fails if a transaction is open on any partition that the app may write: in its topics, or in Kafka's topic of offsets.
func (s Site) AllDecided(ctx context.Context) error {
	topics, err := s.Admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(topics, func(name string, _ kadm.TopicDetail) bool {
		return !strings.HasPrefix(name, s.Topic("")) && name != offsetsTopic
	})
	producers, err := s.Admin.DescribeProducers(ctx, topics.TopicsSet())
	err = errors.Join(err, topics.Error())
	for _, p := range producers.SortedPartitions() {
		err = errors.Join(err, p.Err)
		for _, producer := range p.ActiveProducers.Sorted() {
			if producer.CurrentTxnStartOffset >= 0 {
				err = errors.Join(err, fmt.Errorf("%s/%d has a transaction left open from offset %d", p.Topic, p.Partition, producer.CurrentTxnStartOffset))
			}
		}
	}
	return err
}

// Transactions gives Kafka's own view of what may hold a run up: the partitions whose stable end is behind,
// who is writing to them, and the coordinator's side. A transaction that only the partition knows of is hanging.
func (s Site) Transactions(ctx context.Context) (string, error) {
	topics, err := s.Topics(ctx, "")
	if err != nil {
		return "", err
	}
	var text strings.Builder
	high, highErr := s.Admin.ListEndOffsets(ctx, topics.Names()...)
	stable, stableErr := s.Admin.ListCommittedOffsets(ctx, topics.Names()...)
	producers, producersErr := s.Admin.DescribeProducers(ctx, topics.TopicsSet())
	for _, p := range producers.SortedPartitions() {
		end, _ := high.Lookup(p.Topic, p.Partition)
		if at, _ := stable.Lookup(p.Topic, p.Partition); at.Offset < end.Offset {
			fmt.Fprintf(&text, "\n  %s/%d is stable to %d, and its high watermark is %d", p.Topic, p.Partition, at.Offset, end.Offset)
		}
		for _, producer := range p.ActiveProducers.Sorted() {
			if producer.CurrentTxnStartOffset >= 0 {
				fmt.Fprintf(&text, "\n  %s/%d has a transaction open from offset %d, by producer %d at epoch %d",
					p.Topic, p.Partition, producer.CurrentTxnStartOffset, producer.ProducerID, producer.ProducerEpoch)
			}
		}
	}
	if text.Len() == 0 {
		text.WriteString("\n  no partition is known to have an open transaction")
	}
	transactions, err := s.Admin.DescribeTransactions(ctx)
	for _, t := range transactions.Sorted() {
		if strings.Contains(t.TxnID, s.App) {
			fmt.Fprintf(&text, "\n  %s is %s with producer %d at epoch %d, on %v",
				t.TxnID, t.State, t.ProducerID, t.ProducerEpoch, t.Topics.Sorted())
		}
	}
	return text.String(), errors.Join(highErr, high.Error(), stableErr, stable.Error(), producersErr, err)
}
