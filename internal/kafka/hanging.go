package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/wadi-streams/wadi/internal/async"
)

// Kafka 4.3 and 4.4 skip a transaction's marker in a partition that has no leader, and call the
// transaction complete. It then hangs there until the same producer id's next marker, which
// decides it together with the next transaction, rightly or not.
//
// So a producer begins a transaction only once it knows that the one before has its markers. At
// most one of an id's transactions can thus hang: its last.

// A Decision is how a transaction was meant to end.
type Decision int8

// The decisions.
const (
	Unproven Decision = iota
	Commit
	Abort
)

// earlier is what a fence found of its id's last transaction.
type earlier struct {
	// unused means that the id had never had a producer.
	unused bool
	// old means that the broker cannot describe an id, and so is too old to lose markers this way.
	old bool
	// finished means that the fence committed the rest of it.
	finished bool
	decision Decision
	epoch    int16
}

// decisionOf takes an id's state before a fence, and how far its epoch has risen since. A fence
// adds one, and more if it aborts. So this tells whether the earlier holder got any further.
func decisionOf(state string, risen int16) Decision {
	switch {
	case risen == 1 && (state == "PrepareCommit" || state == "CompleteCommit"):
		return Commit
	case risen == 1 && (state == "PrepareAbort" || state == "CompleteAbort"), risen > 1 && state == "Ongoing":
		return Abort
	}
	return Unproven
}

// ID returns the producer id, which all holders of a transactional id share until it expires.
func (p *Producer) ID() int64 { return p.id }

// First reports whether the producer is its id's first, so that nothing of the id can hang.
func (p *Producer) First() bool { return p.earlier.unused }

// Proved reports whether the fence found how the id's last transaction ended.
func (p *Producer) Proved() bool { return p.earlier.decision != Unproven }

// Own returns those of the open transactions that may be of the producer's id.
func (p *Producer) Own(open []Open) []Open {
	return slices.DeleteFunc(slices.Clone(open), func(o Open) bool { return o.ProducerID != p.id && o.ProducerID != Anyone })
}

// Superseded reports whether one of the open transactions is that of a later holder of the producer's id.
func (p *Producer) Superseded(open []Open) bool {
	return slices.ContainsFunc(open, func(o Open) bool { return o.ProducerID == p.id && o.Epoch > p.epoch })
}

// Decision returns how the transaction that hangs in these places was decided, if the id's state before the fence proves it.
func (p *Producer) Decision(hanging []Open) Decision {
	for _, o := range hanging {
		// An abort by the broker raises the epoch above the records', by up to two.
		if behind := p.earlier.epoch - o.Epoch; o.ProducerID != Anyone && behind != 0 && (p.earlier.decision == Commit || behind < 0 || behind > 2) {
			return Unproven
		}
	}
	return p.earlier.decision
}

// End ends a hanging transaction, by ones that have no records of their own but add the same partitions, and then the group.
// Left open, those would be aborted by the next fence, and the hanging one with them. So once begun, it outlasts ctx.
// The group has one to itself, as a fence takes a transaction that has both for one whose records have landed.
func (p *Producer) End(ctx context.Context, hanging []Open, group string, decision Decision) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	writes := make([]Write, len(hanging))
	for i, o := range hanging {
		writes[i].Partition = o.Partition
	}
	var adds []func() error
	if len(writes) > 0 {
		adds = append(adds, func() error { return p.addPartitions(ctx, writes) })
	}
	if group != "" {
		adds = append(adds, func() error { return p.addGroup(ctx, group) })
	}
	for _, add := range adds {
		err := add()
		if err == nil {
			err = p.end(ctx, decision == Commit, once)
		}
		if err != nil {
			_ = p.end(ctx, decision == Commit, repeatable) // No transaction follows, so a late copy can end no other.
			p.spent = fmt.Errorf("end a transaction whose markers Kafka has lost: %w", err)
			break
		}
	}
	return p.spent
}

// A commit is a transaction whose markers have not been seen yet.
type commit struct {
	spans   map[Partition]Span
	group   string
	offsets Offsets
	// trustedUntil is when its partitions could have lost their leaders. By the wall clock, as sandboxes freeze.
	trustedUntil time.Time
}

// markerPatience is how long markers are awaited before the coordinator is asked whether it has sent them.
const markerPatience = 100 * time.Millisecond

// leaderlessAfter returns how soon a partition that takes these writes could be without a leader, while the transaction's
// coordinator goes on. Kafka needs seconds to give up on a dead broker, but one that shuts down says so at once.
func (p *Producer) leaderlessAfter(writes []Write) time.Duration {
	c, coordinator := p.client, p.coordinators[p.ownCoordinator()].id
	for _, write := range writes {
		if leader, _ := c.leader(write.Partition); leader != coordinator && c.inSync(write.Topic) < 2 {
			return 0
		}
	}
	return time.Second
}

// Confirm returns once the producer's last commit has its markers, which it sends again if need be.
func (p *Producer) Confirm(ctx context.Context) error {
	if p.spent == nil && p.last != nil {
		if err := p.confirm(ctx); err != nil {
			p.spent = fmt.Errorf("look for the markers of the last commit: %w", err)
		}
	}
	return p.spent
}

func (p *Producer) confirm(ctx context.Context) error {
	// Once the coordinator calls a transaction complete, each marker that it has sent can be seen.
	complete, repeated := false, false
	for began := time.Now(); time.Since(began) < patience; {
		hanging, pending, err := p.unmarked(ctx)
		if repeated { // Their partitions have leaders, so if they were this producer's, they have been ended.
			hanging = slices.DeleteFunc(hanging, func(o Open) bool { return o.ProducerID == Anyone })
		}
		switch waited := time.Since(began); {
		case err != nil:
		case len(hanging) == 0 && !pending:
			p.last = nil
			return nil
		case complete:
			err = p.End(ctx, hanging, p.last.group, Commit)
			complete, repeated = false, true
		default:
			if waited > markerPatience {
				complete, err = p.complete(ctx)
			}
			async.Sleep(ctx, min(time.Millisecond+waited/4, markerPatience))
		}
		if err != nil {
			return err
		}
	}
	return errors.New("they do not arrive")
}

// complete reports whether the coordinator has finished with the id's last commit.
func (p *Producer) complete(ctx context.Context) (bool, error) {
	now, err := p.describe(ctx)
	if err == nil && now.ProducerEpoch != p.epoch {
		err = kerr.ProducerFenced
	}
	return now.State != "PrepareCommit", err
}

// unmarked returns where the last commit may still be open, and whether its offsets are not yet the group's.
func (p *Producer) unmarked(ctx context.Context) (hanging []Open, pending bool, err error) {
	stable, err := p.client.StableEnds(ctx, slices.Collect(maps.Keys(p.last.spans))...)
	if err != nil {
		return nil, false, err
	}
	hidden := map[Partition]int64{}
	for partition, span := range p.last.spans {
		switch end := stable[partition]; {
		case end == span.Start:
			hanging = append(hanging, Open{partition, span.Start, p.id, p.epoch})
		case end < span.End:
			hidden[partition] = end // Another producer's transaction comes first, or between two batches.
		}
	}
	open, err := p.client.describeOpen(ctx, hidden)
	if err != nil {
		return nil, false, err
	}
	pending, err = p.offsetsPending(ctx)
	return append(hanging, p.Own(open)...), pending, err
}

// offsetsPending asks twice if the offsets are not the last commit's, as another producer may have replaced them.
func (p *Producer) offsetsPending(ctx context.Context) (bool, error) {
	partitions := slices.Collect(maps.Keys(p.last.offsets))
	offsets, err := p.offsets(ctx, p.last.group, partitions, noWait)
	if err != nil || maps.Equal(offsets, p.last.offsets) {
		return false, err
	}
	_, err = p.offsets(ctx, p.last.group, partitions, time.Nanosecond)
	if errors.Is(err, kerr.UnstableOffsetCommit) {
		return true, nil
	}
	return false, err
}

// begin makes the request that opens a transaction. If that takes long, the last commit's markers may have been lost meanwhile.
func (p *Producer) begin(ctx context.Context, add func(context.Context) error) error {
	if p.last == nil {
		return add(ctx)
	}
	if left := p.last.trustedUntil.Sub(time.Now().Round(0)); left > 0 {
		soon, cancel := context.WithTimeout(ctx, left)
		defer cancel()
		if err := add(soon); err == nil || soon.Err() == nil {
			return err
		}
	}
	if err := p.Confirm(ctx); err != nil {
		return err
	}
	return add(ctx)
}
