package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// LastDecision reads the cluster's transaction log, as its operator would, and reports whether an id's last transaction was committed.
func LastDecision(ctx context.Context, addrs []string, transactionalID string) (committed bool, err error) {
	const topic = "__transaction_state"
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.ConsumeTopics(topic))
	if err != nil {
		return false, err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return false, err
	}
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	decided := false
	for len(unread) > 0 && ctx.Err() == nil {
		for r := range client.PollFetches(ctx).RecordsAll() {
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
			var key kmsg.TxnMetadataKey
			var value kmsg.TxnMetadataValue
			if key.ReadFrom(r.Key) != nil || key.TransactionalID != transactionalID || value.ReadFrom(r.Value) != nil {
				continue
			}
			if value.State == kmsg.TransactionStatePrepareCommit || value.State == kmsg.TransactionStatePrepareAbort {
				decided, committed = true, value.State == kmsg.TransactionStatePrepareCommit
			}
		}
	}
	if !decided {
		return false, fmt.Errorf("the transaction log has no decision for %q", transactionalID)
	}
	return committed, ctx.Err()
}

// HolderOfOffsets returns the first of these transactional ids whose producer has a transaction open in the cluster's offsets topic.
func HolderOfOffsets(ctx context.Context, addrs []string, transactionalIDs ...string) (string, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...))
	if err != nil {
		return "", err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	producers, err := admin.DescribeProducers(ctx, kadm.TopicsSet{"__consumer_offsets": nil})
	if err != nil {
		return "", err
	}
	open := map[int64]bool{}
	producers.EachProducer(func(p kadm.DescribedProducer) {
		open[p.ProducerID] = open[p.ProducerID] || p.CurrentTxnStartOffset >= 0
	})
	states, err := admin.DescribeTransactions(ctx, transactionalIDs...)
	for _, id := range transactionalIDs {
		if state, found := states[id]; found && state.Err == nil && open[state.ProducerID] {
			return id, nil
		}
	}
	return "", errors.Join(err, errors.New("none of the ids has offsets in an open transaction"))
}
