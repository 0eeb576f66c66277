package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// shortage returns the cause and remedy of an error that, if it lasts, comes of too few brokers, or "".
func shortage(err error) string {
	const remedy = "fewer replicas in sync than its min.insync.replicas: bring back its brokers"
	switch {
	case errors.Is(err, kerr.NotEnoughReplicas), errors.Is(err, kerr.NotEnoughReplicasAfterAppend):
		return "the partition has " + remedy + ", or lower that setting"
	case errors.Is(err, kerr.ConcurrentTransactions):
		return "the transaction before cannot end, as when a partition in it has " + remedy + ", or lower that setting"
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return "Kafka cannot write its own topic __transaction_state or __consumer_offsets, as when that has " + remedy
	}
	return ""
}

// nameUnmarked adds to an error the partitions that still wait for the marker of the id's last transaction, if its coordinator says.
func (p *Producer) nameUnmarked(ctx context.Context, err error) error {
	coordinator, known := p.coordinators[p.ownCoordinator()]
	if !known {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.name}}
	response, askErr := request.RequestWith(ctx, coordinator)
	if askErr != nil || len(response.TransactionStates) != 1 {
		return err
	}
	const mostNamed = 3
	var waiting []string
	for _, topic := range response.TransactionStates[0].Topics {
		for _, index := range topic.Partitions {
			waiting = append(waiting, Partition{topic.Topic, index}.String())
		}
	}
	switch {
	case len(waiting) == 0:
		return err
	case len(waiting) > mostNamed:
		waiting = append(waiting[:mostNamed], fmt.Sprintf("and %d more", len(waiting)-mostNamed))
	}
	return fmt.Errorf("waiting for %s: %w", strings.Join(waiting, ", "), err)
}
