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
