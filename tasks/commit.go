package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
)

// errLost marks a failed commit. Whether it took effect is unknown.
var errLost = errors.New("the commit failed")

// A sealedBatch is being committed while the next one fills. There is at most one.
type sealedBatch struct {
	checkpoints []checkpoint.Checkpoint
	// landed says where its records are. It may be read once there is a result.
	landed map[kafka.Partition]kafka.Span
	Tally
	began  time.Time
	result chan error
	over   atomic.Bool
}

// checkpoints returns what to commit in each input, but for where the open batch will land.
func (r *run) checkpoints() []checkpoint.Checkpoint {
	checkpoints := r.processor.Checkpoints()
	for i := range checkpoints {
		c := &checkpoints[i]
		c.Attempt, c.Slot, c.Changelogs, c.Elections = r.entered, r.turn.Slot, r.proof, r.elections
	}
	return checkpoints
}

// offsetsOf returns checkpoints as Kafka stores them.
func (r *run) offsetsOf(checkpoints []checkpoint.Checkpoint) kafka.Offsets {
	offsets := kafka.Offsets{}
	for i, input := range r.stage.InputsOf(r.id.Partition) {
		offsets[input] = checkpoints[i].Encode()
	}
	return offsets
}

// moved reports whether there is anything to commit that is not sealed.
func (r *run) moved() bool {
	last := r.committed
	if r.sealed != nil {
		last = r.sealed.checkpoints
	}
	return r.processor.tally != Tally{} || r.processor.Size() > 0 || !slices.EqualFunc(r.checkpoints(), last, checkpoint.Checkpoint.Equal)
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
	batch := &sealedBatch{checkpoints: r.checkpoints(), Tally: r.processor.TakeTally(), began: time.Now(), result: make(chan error, 1)}
	writes := r.processor.Seal()
	transaction := kafka.Transaction{Writes: writes, Group: r.shared.Program.Topology.App}
	transaction.Landed = func(ctx context.Context, landed map[kafka.Partition]kafka.Span) (kafka.Offsets, error) {
		batch.landed = landed
		return r.offsetsOf(r.proven(batch)), r.checkGaps(ctx, writes, landed)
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
	r.committed = r.proven(batch)
	r.proof = r.committed[0].Changelogs
	for i, changelog := range r.stage.ChangelogsOf(r.id.Partition) {
		if span, written := batch.landed[changelog]; written {
			r.state.Stores[i].Landed(span.End)
		}
	}
	r.commits++
	r.report.Records += batch.Records
	r.report.Bad += batch.Bad
	r.report.Jobs += batch.Jobs
	r.report.Late += batch.Late
	r.report.Reruns += batch.Reruns
	return nil
}

// flush commits everything.
func (r *run) flush(ctx context.Context) error {
	if err := r.seal(ctx); err != nil {
		return err
	}
	return r.settle()
}
