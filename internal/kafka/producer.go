package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/record"
)

// transactionTimeout is how long a dead sandbox can hold back readers if nobody fences it.
const transactionTimeout = 20 * time.Second

// A Producer is one epoch of one transactional id. After any error it is spent,
// and only a new Fence can follow. It is not safe for concurrent use.
type Producer struct {
	// Compressor, if set, compresses batches.
	Compressor kgo.Compressor

	client       *Client
	lane         *lane
	name         string
	id           int64
	epoch        int16
	sequences    map[Partition]int32
	coordinators map[role]broker
	spent        error
	// whole means that the open transaction may have its group, which tells a fence that all its records have landed.
	whole bool
	// undecided means that the coordinator may or may not have heard of the last commit.
	undecided bool
	unproven  []reading
	earlier   earlier
	last      *commit
	// astray means that a request went unanswered, and may yet arrive.
	astray atomic.Bool
}

func (c *Client) producer(transactionalID string) *Producer {
	return &Producer{
		client: c, lane: c.main(), name: transactionalID,
		sequences: map[Partition]int32{}, coordinators: map[role]broker{},
	}
}

// A Transaction is what takes effect together.
type Transaction struct {
	Writes  []Write
	Group   string
	Offsets Offsets
	// Landed, if set, is told where the records are, and returns the offsets.
	Landed func(context.Context, map[Partition]Span) (Offsets, error)
}

// A Span is the offsets from Start up to End.
type Span struct{ Start, End int64 }

// A Write is one partition's part of a transaction. It has at least one batch.
type Write struct {
	Partition
	Batches []record.Batch
	// At is Anywhere, or an offset that the log is known to reach. The records must then land together, and no earlier.
	At int64
}

// Anywhere is the At of a partition that has other writers.
const Anywhere = -1

// Commit writes the records, then the offsets, then ends the transaction.
//
// The broker's acceptance of that last request is the point of no return. A
// kill or freeze before it leaves an open transaction, which the next Fence
// aborts. After an error the outcome is unknown: fence, and read the offsets.
// The group is added only after the records have landed, which [Producer.finishHalf] relies on.
//
// All of a producer's transactions share one epoch, so a delayed copy of a
// request could land in the next one. Copies of records are dropped by their
// sequence numbers; offsets are never sent again unless answered, and
// an end that has to be is the producer's last.
func (p *Producer) Commit(ctx context.Context, t Transaction) error {
	lane, release := p.client.takeLane()
	defer release()
	p.lane = lane
	if p.spent == nil {
		p.spent = p.commit(ctx, t)
		if p.spent != nil && p.last == nil { // Otherwise an abort might decide the commit before as well.
			p.abandon(ctx)
		}
	}
	return p.spent
}

func (p *Producer) commit(ctx context.Context, t Transaction) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	add := func(ctx context.Context) error { return p.addPartitions(ctx, t.Writes) }
	if len(t.Writes) == 0 {
		add = func(ctx context.Context) error { return p.addGroup(ctx, t.Group) }
	}
	if err := p.begin(ctx, add); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	p.last = nil
	trustedUntil := time.Now().Round(0).Add(p.leaderlessAfter(t.Writes))
	spans, err := p.produce(ctx, t.Writes)
	if err == nil && t.Landed != nil {
		t.Offsets, err = t.Landed(ctx, spans)
	}
	if err != nil {
		return err
	}
	if err := p.commitOffsets(ctx, t); err != nil {
		return fmt.Errorf("commit the offsets of group %q: %w", t.Group, err)
	}
	if err := p.end(ctx, true, once); err != nil {
		p.undecided = p.astray.Load()
		p.insist(ctx)
		return fmt.Errorf("end a transaction: %w", err)
	}
	p.whole = false
	if !p.earlier.old {
		p.last = &commit{spans, t.Group, t.Offsets, trustedUntil}
	}
	return nil
}

// insist repeats a commit that got no answer, so that no fence aborts it. A coordinator that was killed before it had
// replicated the decision sends commit markers when it starts again, to some partitions, while its successor knows of none.
func (p *Producer) insist(ctx context.Context) {
	const rounds = 2 // Kafka takes about as long as one to replace a dead coordinator.
	for round := 0; round < rounds && p.undecided; round++ {
		err := p.end(ctx, true, repeatable)
		code, answered := errors.AsType[*kerr.Error](err)
		p.undecided = err != nil && (!answered || passing(code))
	}
}

func (p *Producer) commitOffsets(ctx context.Context, t Transaction) error {
	if len(t.Offsets) == 0 {
		return nil
	}
	if len(t.Writes) > 0 { // Otherwise the transaction began with this.
		p.whole = true
		if err := p.addGroup(ctx, t.Group); err != nil {
			return err
		}
	}
	if err := p.sendOffsets(ctx, t.Group, t.Offsets); err != nil {
		return err
	}
	return p.prove(ctx, t.Group)
}

// abandon tries to abort, so that readers need not wait for the next Fence. An
// abort keeps the epoch, so records still on their way could land after it and
// open a transaction that nobody ends. Then it is left to the Fence, which shuts them out.
// So is a whole transaction, as a fence would take a marker of this abort for that of a commit.
func (p *Producer) abandon(ctx context.Context) {
	if p.astray.Load() || p.whole {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 200*time.Millisecond)
	defer cancel()
	_ = p.end(ctx, false, once) // The transaction may be over already, either way.
}

func (p *Producer) addPartitions(ctx context.Context, writes []Write) error {
	partitions := make([]Partition, len(writes))
	for i, write := range writes {
		partitions[i] = write.Partition
	}
	request := &kmsg.AddPartitionsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	for topic, indexes := range byTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: indexes})
	}
	return ask(ctx, p, p.ownCoordinator(), repeatable, request, func(r *kmsg.AddPartitionsToTxnResponse) (failure error) {
		for _, topic := range r.Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil && (failure == nil || errors.Is(failure, kerr.OperationNotAttempted)) {
					failure = fmt.Errorf("topic %q: %w", topic.Topic, err)
				}
			}
		}
		return failure
	})
}

func (p *Producer) addGroup(ctx context.Context, group string) error {
	request := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group}
	return ask(ctx, p, p.ownCoordinator(), repeatable, request, func(r *kmsg.AddOffsetsToTxnResponse) error {
		return kerr.ErrorForCode(r.ErrorCode)
	})
}

func (p *Producer) sendOffsets(ctx context.Context, group string, offsets Offsets) error {
	// No member id and no generation: a rebalance of the coordinators must not fail a task.
	request := &kmsg.TxnOffsetCommitRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group, Generation: -1}
	for name, indexes := range byTopic(slices.Collect(maps.Keys(offsets))) {
		topic := kmsg.TxnOffsetCommitRequestTopic{Topic: name}
		for _, index := range indexes {
			offset := offsets[Partition{name, index}]
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: index, Offset: offset.At, LeaderEpoch: offset.LeaderEpoch, Metadata: &offset.Metadata,
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	return ask(ctx, p, role{groupCoordinator, group}, once, request, func(r *kmsg.TxnOffsetCommitResponse) error {
		for _, topic := range r.Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
					return fmt.Errorf("topic %q: %w", topic.Topic, err)
				}
			}
		}
		return nil
	})
}

func (p *Producer) end(ctx context.Context, commit bool, how resending) error {
	request := &kmsg.EndTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
	return ask(ctx, p, p.ownCoordinator(), how, request, func(r *kmsg.EndTxnResponse) error {
		err := kerr.ErrorForCode(r.ErrorCode)
		if how == once && deposed(err) { // The decision may be in that broker's log, so this is no better than no answer.
			p.astray.Store(true)
			return fault.Mark(fault.Outage, err)
		}
		return err
	})
}
