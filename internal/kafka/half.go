package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/topology"
)

// A coordinator that is killed before it has replicated a decision to commit may send the markers when it
// starts again, and reach only some partitions. Its successor still has the transaction ongoing, and a
// fence would abort the rest. So a fence first commits an ongoing transaction that has a commit marker.
//
// Committing any other would be far worse, as its holder may be alive and in the middle of it. The proof
// uses no clock. It rests on three things that a [Producer] does, and that must be kept:
//
//  1. It adds the group to a transaction that has partitions only once all the records have landed there.
//  2. From then on it never aborts. The broker's own aborts raise the epoch, so a marker in the same epoch is a commit.
//  3. If a coordinator may have taken its commit and not replicated it, it begins no other transaction.
//     So the fence's own commit, however late it arrives, can end no other.
//
// A transaction of offsets alone has one partition, and cannot be split.

// A Witness names one transaction's records in one partition. Committed with the offsets,
// it shows that the transaction was committed, even if no other partition has its marker. Zero is none.
type Witness int64

// Witness returns what to commit with the offsets. It is for a [Transaction]'s Landed to call.
func (p *Producer) Witness(landed map[Partition]Span) Witness {
	if len(landed) == 0 {
		return 0
	}
	// Asking what is open takes the right to read, which an app is surest to have for its changelogs.
	chosen := slices.MinFunc(slices.Collect(maps.Keys(landed)), func(a, b Partition) int {
		return cmp.Or(cmp.Compare(outputRank(a), outputRank(b)), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	return producerState{chosen, p.id, p.epoch, (p.sequences[chosen] - 1) & math.MaxInt32, landed[chosen].Start}.witness()
}

func outputRank(p Partition) int {
	if strings.HasSuffix(p.Topic, "-changelog") {
		return 0
	}
	return 1
}

// A producerState is what a partition knows of a producer. Any further record or marker of an open transaction changes it.
type producerState struct {
	Partition
	id           int64
	epoch        int16
	lastSequence int32
	// openFrom is the offset of the first record that has no marker, or -1.
	openFrom int64
}

func (s producerState) marked() bool { return s.openFrom < 0 }

func (s producerState) witness() Witness {
	hash := fnv.New64a()
	_, _ = fmt.Fprintln(hash, s.Topic, s.Index, s.id, s.epoch, s.lastSequence, s.openFrom)
	return Witness(hash.Sum64() | 1)
}

// A description is what a coordinator says of a transactional id.
type description = kmsg.DescribeTransactionsResponseTransactionState

// landedIn returns an ongoing transaction's partitions, once all its records are known to be there.
func landedIn(d description) (partitions []Partition) {
	hasGroup := false
	for _, topic := range d.Topics {
		if topic.Topic == topology.OffsetsTopic { // A principal that may not describe it is not told of it.
			hasGroup = true
			continue
		}
		for _, index := range topic.Partitions {
			partitions = append(partitions, Partition{topic.Topic, index})
		}
	}
	if d.State != "Ongoing" || !hasGroup {
		return nil
	}
	return partitions
}

// finishHalf commits the described transaction if it is ongoing and has a commit marker. It returns the id's latest description.
//
// It finds signs of a commit, describes the id again, and looks again. The records of whichever transaction is ongoing
// in between had landed by then. If a sign in one of its partitions is unchanged, it is a sign of that very transaction.
func (p *Producer) finishHalf(ctx context.Context, id TransactionalID, first description) (description, error) {
	signs, err := p.client.signsOfCommit(ctx, id, first)
	if err != nil || len(signs) == 0 {
		return first, err
	}
	// A deposed coordinator may call a transaction ongoing long after its holder has gone on.
	if err := p.confirmCoordinator(ctx); err != nil {
		return first, err
	}
	now, err := p.describeAs(ctx, sameCoordinator)
	if err != nil {
		return first, err
	}
	states, err := p.client.producerStates(ctx, now)
	if err != nil || !slices.ContainsFunc(states, func(s producerState) bool { return slices.Contains(signs, s) }) {
		return now, err
	}
	p.id, p.epoch = now.ProducerID, now.ProducerEpoch
	err = p.end(ctx, true, sameCoordinator)
	if err != nil && !Fenced(err) && !errors.Is(err, kerr.InvalidTxnState) { // Those mean that it has just been ended otherwise.
		return now, err
	}
	p.earlier.finished = p.earlier.finished || err == nil
	return p.describeAs(ctx, sameCoordinator)
}

// signsOfCommit returns the producer's state in each partition where its last records have a marker, or else a committed witness.
func (c *Client) signsOfCommit(ctx context.Context, id TransactionalID, d description) ([]producerState, error) {
	states, err := c.producerStates(ctx, d)
	if err != nil || len(states) == 0 {
		return nil, err
	}
	var witnesses []Witness
	if id.Witness != nil && !slices.ContainsFunc(states, producerState.marked) {
		c.forget(role{groupCoordinator, id.Group}) // It may have been on the broker that was killed.
		offsets, err := c.allCommitted(ctx, id.Group)
		if err != nil {
			return nil, err
		}
		for _, offset := range offsets {
			witnesses = append(witnesses, id.Witness(offset))
		}
	}
	return slices.DeleteFunc(states, func(s producerState) bool { return !s.marked() && !slices.Contains(witnesses, s.witness()) }), nil
}

// producerStates asks the partitions of a transaction whose records have landed about its producer's epoch. It leaves
// out those that the principal may not read. Any replica would answer, and one that lacks the records would seem to have
// their marker. So it asks only the leaders that the latest of most brokers' descriptions name.
func (c *Client) producerStates(ctx context.Context, d description) ([]producerState, error) {
	partitions := landedIn(d)
	if len(partitions) == 0 {
		return nil, nil
	}
	return retry(ctx, func() (states []producerState, err error) {
		byLeader, err := c.confirmedLeaders(ctx, partitions)
		if err != nil {
			return nil, err
		}
		for leader, partitions := range byLeader {
			found, _, err := c.describeProducers(ctx, leader, partitions)
			if err != nil {
				return nil, fmt.Errorf("ask broker %d for a transaction's markers: %w", leader, err)
			}
			states = append(states, found...)
		}
		return slices.DeleteFunc(states, func(s producerState) bool {
			return s.id != d.ProducerID || s.epoch != d.ProducerEpoch || s.lastSequence < 0
		}), nil
	})
}

// Finished reports whether the fence committed the rest of a transaction that Kafka had committed in part.
func (p *Producer) Finished() bool { return p.earlier.finished }
