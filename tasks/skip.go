package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/status"
)

// skipCommand returns the command that passes over work which is still to be done.
func (p *Processor) skipCommand(ctx context.Context, work Work) (string, error) {
	if work.due.Job == nil {
		return status.SkipRecord(kafka.Partition{Topic: work.in.Topic, Index: p.partition}, work.rec.Offset), nil
	}
	id, err := p.identify(ctx, work.due)
	return status.SkipJob(p.stage.InputsOf(p.partition)[0], id), err
}

var errOnlyLooking = errors.New("the job was only looked at")

// identify names a job's next piece of work, by discarding it and undoing that.
func (p *Processor) identify(ctx context.Context, due Due) (id checkpoint.JobID, err error) {
	err = p.discard(ctx, due, func(call *program.Call) error {
		at := call.Record.Time
		if due.Pace == program.OnWall {
			at = due.at // The other moves with the clock.
		}
		id = checkpoint.JobID{Job: checkpoint.TagOf(due.Name), Work: checkpoint.TagOf(fmt.Sprintf("%d/%s", at, call.Record.Key))}
		return errOnlyLooking
	})
	if errors.Is(err, errOnlyLooking) {
		return id, nil
	}
	return id, err
}

// skipIfAsked passes over a job's next piece of work, without a dead letter, if a person has asked for that.
// Either way the request is then over, so that it cannot be taken for a later piece.
func (p *Processor) skipIfAsked(ctx context.Context, due Due) (skipped bool, err error) {
	if p.skipJob == (checkpoint.JobID{}) || p.skipJob.Job != checkpoint.TagOf(due.Name) {
		return false, nil
	}
	id, err := p.identify(ctx, due)
	skipped = id == p.skipJob
	if skipped && err == nil {
		err = p.discard(ctx, due, func(*program.Call) error { return nil })
	}
	if err != nil {
		return false, err
	}
	p.skipJob = checkpoint.JobID{}
	return skipped, nil
}
