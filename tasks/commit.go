package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/lease"
)

// errLost marks a failed commit. Whether it took effect is unknown.
var errLost = errors.New("the commit failed")

// A sealedBatch is being committed while the next one fills. There is at most one.
type sealedBatch struct {
	progress []kafka.Progress
	Tally
	began  time.Time
	result chan error
	over   atomic.Bool
}

// progress returns what to commit in each input.
func (r *run) progress() []kafka.Progress {
	progress := r.processor.Progress()
	for _, p := range progress {
		if r.entered.times > 0 {
			p.Marks[r.entered.mark] = r.entered.times
		}
		if r.turn.Slot > 0 {
			p.Marks[lease.SlotMark] = r.turn.Slot
		}
	}
	return progress
}

// moved reports whether there is anything to commit that is not sealed.
func (r *run) moved() bool {
	last := r.committed
	if r.sealed != nil {
		last = r.sealed.progress
	}
	return r.processor.tally != Tally{} || r.processor.Size() > 0 || !slices.EqualFunc(r.progress(), last, kafka.Progress.Equal)
}

// seal waits for the batch before, and then starts to commit the open one:
// outputs, changelog records and offsets in one transaction. The transaction
// holds only finished bytes, so it never waits for a handler.
func (r *run) seal(ctx context.Context) error {
	if err := r.settle(); err != nil {
		return err
	}
	r.beforeCommit()
	if !r.moved() {
		return nil
	}
	r.processor.merge.Wrote(r.processor.Size())
	batch := &sealedBatch{progress: r.progress(), Tally: r.processor.TakeTally(), began: time.Now(), result: make(chan error, 1)}
	transaction := kafka.Transaction{Writes: r.processor.Seal(), Group: r.shared.Program.Topology.App, Offsets: kafka.Offsets{}}
	for i, input := range r.stage.InputsOf(r.id.Partition) {
		transaction.Offsets[input] = batch.progress[i].Committed()
	}
	r.sealed, r.sealedAt = batch, batch.began
	producer, fetchedAt := r.producer, r.fetchedAt
	go func() {
		err := r.checkPartitions(ctx, fetchedAt)
		if err == nil {
			err = producer.Commit(ctx, transaction)
		}
		batch.result <- err
		batch.over.Store(true)
		r.attend()
	}()
	return nil
}

// settle waits for the sealed batch. If it failed, the producer is spent, and
// with it go the open batch and the task's place; only Kafka knows them now.
func (r *run) settle() error {
	batch := r.sealed
	if batch == nil {
		return nil
	}
	r.sealed = nil
	if err := <-batch.result; err != nil {
		if r.producer, r.committed = nil, nil; errors.Is(err, context.DeadlineExceeded) {
			r.slowCommits++ // A quota may be holding the writes back.
		}
		return fmt.Errorf("%w: %w", errLost, err)
	}
	r.state.Committed(batch.began)
	r.committed = batch.progress
	r.commits++
	r.report.Records += batch.Records
	r.report.Bad += batch.Bad
	r.report.Jobs += batch.Jobs
	r.report.Late += batch.Late
	return nil
}

// flush commits everything.
func (r *run) flush(ctx context.Context) error {
	if err := r.seal(ctx); err != nil {
		return err
	}
	return r.settle()
}
