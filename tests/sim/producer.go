package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
	"github.com/wadi-streams/wadi/tasks"
)

// A producer keeps the promises of a [kafka.Producer], with one step for each request.
type producer struct {
	*client
	id    *transactionalID
	epoch int16
	spent error
	// whole means that the open transaction has all its records, and is then left to the next fence to abort.
	whole bool

	// earlier is what its fence found of the id's last transaction.
	earlier earlier
	// last is a commit whose markers it has not seen.
	last *transaction
	// unproven holds the offsets that it has read, for its first commit to read again.
	unproven []reading
	// knows counts, for the checker, each input's commits that came before the producer's last read or commit there.
	knows map[kafka.Partition]int
}

type earlier struct {
	unused   bool
	decision kafka.Decision
	epoch    int16
}

type reading struct {
	partitions []kafka.Partition
	offsets    kafka.Offsets
}

func (c *client) TakeOver(ctx context.Context, id kafka.TransactionalID, previous tasks.Producer) (tasks.Producer, error) {
	before, _ := previous.(*producer)
	p, err := c.takeOver(ctx, id.Name, before)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (c *client) takeOver(ctx context.Context, name string, previous *producer) (*producer, error) {
	// The id is described before the first attempt to fence it.
	var described *transactionalID
	var decided kafka.Decision
	return ask(ctx, c.process, "fence "+name, func() (*producer, error) {
		id := c.w.transactionalID(name)
		if described == nil {
			described = new(*id)
			if id.last != nil {
				decided = id.last.decision
			}
		}
		if err := c.w.initProducerID(id); err != nil {
			return nil, err
		}
		p := &producer{client: c, id: id, epoch: id.epoch, knows: map[kafka.Partition]int{}, earlier: earlier{epoch: described.epoch}}
		switch risen := p.epoch - described.epoch; {
		case described.last == nil && previous != nil && previous.id == id && previous.epoch == described.epoch:
			p.earlier = previous.earlier
		case described.last == nil:
		case decided == kafka.Unproven:
			p.earlier.decision = kafka.Abort
		case risen == 1:
			p.earlier.decision = decided
		}
		p.earlier.unused = p.epoch == 0
		return p, nil
	})
}

func (p *producer) ID() int64    { return p.id.producer }
func (p *producer) First() bool  { return p.earlier.unused }
func (p *producer) Proved() bool { return p.earlier.decision != kafka.Unproven }

// Kafka commits no half transaction here, so no fence has one to finish.
func (p *producer) Finished() bool                                       { return false }
func (p *producer) Witness(map[kafka.Partition]kafka.Span) kafka.Witness { return 0 }

func (p *producer) Own(open []kafka.Open) []kafka.Open {
	return slices.DeleteFunc(slices.Clone(open), func(o kafka.Open) bool { return o.ProducerID != p.ID() })
}

func (p *producer) Superseded(open []kafka.Open) bool {
	return slices.ContainsFunc(p.Own(open), func(o kafka.Open) bool { return o.Epoch > p.epoch })
}

func (p *producer) Decision(hanging []kafka.Open) kafka.Decision {
	for _, o := range hanging {
		if behind := p.earlier.epoch - o.Epoch; behind != 0 && (p.earlier.decision == kafka.Commit || behind < 0 || behind > 2) {
			return kafka.Unproven
		}
	}
	return p.earlier.decision
}

func (p *producer) request(ctx context.Context, label string, effect func() error) error {
	return p.do(ctx, toKafka, label+" "+p.id.name, clientPatience, effect)
}

// End is one step, as a death between its requests is a known way to a wrong result.
func (p *producer) End(ctx context.Context, hanging []kafka.Open, group string, decision kafka.Decision) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var partitions []kafka.Partition
	for _, o := range hanging {
		partitions = append(partitions, o.Partition)
	}
	if err := p.request(context.WithoutCancel(ctx), "end again", func() error { return p.endAgain(partitions, group != "", decision) }); err != nil {
		p.spent = fmt.Errorf("end a transaction whose markers Kafka has lost: %w", err)
	}
	return p.spent
}

func (p *producer) endAgain(partitions []kafka.Partition, group bool, decision kafka.Decision) error {
	if err := p.w.add(p, partitions, group); err != nil {
		return err
	}
	p.w.count("hanging transactions ended")
	return p.w.endTransaction(p, decision)
}

func (p *producer) OffsetsWithin(ctx context.Context, _ string, partitions []kafka.Partition, wait time.Duration) (offsets kafka.Offsets, err error) {
	var read kafka.Offsets
	err = p.do(ctx, toKafka, "stable offsets "+nameOf(partitions), wait, func() error {
		for _, input := range partitions {
			p.knows[input] = len(p.w.decided[input])
		}
		if past := p.w.behind(); past != nil {
			read = among(past.offsets, partitions)
			return nil
		}
		if wait > 0 && p.w.held(partitions) {
			return notYet{fault.Mark(fault.Outage, kerr.UnstableOffsetCommit)}
		}
		read = among(p.w.offsets, partitions)
		return nil
	})
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unproven = append(p.unproven, reading{partitions, maps.Clone(read)})
	return read, nil
}

func (p *producer) Commit(ctx context.Context, t kafka.Transaction) error {
	if p.spent != nil {
		return p.spent
	}
	p.spent = p.commit(ctx, t)
	// A request without an answer may yet arrive, so the abort is then left to the next fence.
	if p.spent != nil && p.last == nil && !p.whole && !errors.Is(p.spent, errCut) && ctx.Err() == nil {
		_ = p.do(context.WithoutCancel(ctx), toKafka, "abort "+p.id.name, 200*time.Millisecond, func() error { return p.w.endTransaction(p, kafka.Abort) })
	}
	return p.spent
}

func (p *producer) commit(ctx context.Context, t kafka.Transaction) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	partitions := make([]kafka.Partition, len(t.Writes))
	for i, write := range t.Writes {
		partitions[i] = write.Partition
	}
	last := p.last
	err := p.request(ctx, "begin", func() error {
		if err := p.confirm(last); err != nil {
			return err
		}
		return p.w.add(p, partitions, len(partitions) == 0)
	})
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	p.last = nil
	spans, err := p.writeAll(ctx, t.Writes)
	if err == nil && t.Landed != nil {
		t.Offsets, err = t.Landed(ctx, spans)
	}
	if err == nil && len(t.Offsets) > 0 {
		p.whole = len(t.Writes) > 0
		err = p.commitOffsets(ctx, maps.Clone(t.Offsets))
	}
	if err != nil {
		return err
	}
	var ended *transaction
	end := func() error {
		ended = p.id.last
		return p.w.endTransaction(p, kafka.Commit)
	}
	err = p.request(ctx, "commit", end)
	if errors.Is(err, errCut) {
		_ = p.request(ctx, "insist", end) // The producer is spent either way.
	}
	if err != nil {
		return fmt.Errorf("end a transaction: %w", err)
	}
	p.last, p.whole = ended, false
	return nil
}

func (p *producer) writeAll(ctx context.Context, writes []kafka.Write) (map[kafka.Partition]kafka.Span, error) {
	spans := map[kafka.Partition]kafka.Span{}
	for _, write := range writes {
		for _, b := range write.Batches {
			landed, err := p.write(ctx, write.Partition, decode(b))
			span, begun := spans[write.Partition]
			switch {
			case err != nil:
				return nil, fmt.Errorf("write to %v: %w", write.Partition, err)
			case write.At != kafka.Anywhere && (landed.Start < write.At || (begun && landed.Start != span.End)):
				return nil, fault.Mark(fault.Outage, fmt.Errorf("the records landed at offset %d of %v, so it has lost records or has another writer", landed.Start, write.Partition))
			case begun:
				landed.Start = span.Start
			}
			spans[write.Partition] = landed
		}
	}
	return spans, nil
}

func (p *producer) write(ctx context.Context, to kafka.Partition, records []record.Record) (kafka.Span, error) {
	return ask(ctx, p.process, "write "+p.id.name+" to "+to.String(), func() (kafka.Span, error) { return p.w.produce(p, to, records) })
}

func (p *producer) commitOffsets(ctx context.Context, offsets kafka.Offsets) error {
	unproven := p.unproven
	p.unproven = nil
	return p.request(ctx, "offsets", func() error {
		if err := p.w.sendOffsets(p, offsets); err != nil {
			return err
		}
		for _, read := range unproven {
			if !maps.Equal(among(p.w.offsets, read.partitions), read.offsets) {
				return fault.Mark(fault.Outage, errors.New("the group's coordinator has moved, and the one that was read may have been behind"))
			}
		}
		return nil
	})
}

func (p *producer) Confirm(ctx context.Context) error {
	if last := p.last; p.spent == nil && last != nil {
		if err := p.request(ctx, "confirm", func() error { return p.confirm(last) }); err != nil {
			p.spent = fmt.Errorf("look for the markers of the last commit: %w", err)
		} else {
			p.last = nil
		}
	}
	return p.spent
}

// confirm succeeds once a commit has its markers, which it sends again if need be.
func (p *producer) confirm(last *transaction) error {
	if last == nil {
		return nil
	}
	partitions, group := p.w.hanging(last)
	if len(partitions) == 0 && !group {
		return nil
	}
	if err := p.endAgain(partitions, true, kafka.Commit); err != nil {
		return err
	}
	return errConcurrent
}
