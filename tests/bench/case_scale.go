package main

import (
	"context"
	"errors"
	"time"

	"github.com/wadi-streams/wadi/tests/bench/workload"
)

// scale is sum at 50,000 records a second, while one worker becomes two.
//
// Nobody starts a worker for Wadi: a slot splits when its sandbox is full. So its function has
// 192 MB, whose share of a CPU this rate overfills, and a concurrency of two. The emulator does not
// hold a sandbox to its share. The split comes a second or so after the rate does, so every side's
// usual p99 is taken after the move.
var scale = benchCase{
	name: "scale", handler: "sum", sides: []side{wadiSide, shipped, tuned}, run: alternating((*bench).scale),
	targets: []target{atMost("pause_ms", 0.1, shipped), atMost("pause_ms", 0.5, tuned), atMostOwn("staying_p99_ms", 1.5, "staying_usual_p99_ms")},
}

// aftermath is how long after the new worker has its tasks the move still counts.
const aftermath = 2 * time.Second

func (b *bench) scale(ctx context.Context, s side, j job) (figures, error) {
	t, err := b.openTraffic(ctx, j, partitions, newBook(workload.Keys))
	if err != nil {
		return nil, err
	}
	defer t.close()
	if s.is(wadiSide) {
		return b.scaleWadi(ctx, t)
	}
	return b.scalePeer(ctx, t, s)
}

func (b *bench) scaleWadi(ctx context.Context, t *traffic) (_ figures, err error) {
	began := time.Now()
	d, err := startWadi(ctx, t.job, "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=192", "WADI_MAX_CONCURRENCY=2")
	if err != nil {
		return nil, err
	}
	defer stopping(&err, d.Stop)
	if err := t.prime(ctx, b.size(workload.Keys)); err != nil {
		return nil, err
	}
	fed := time.Now()
	t.feed(ctx, b.ScaleRate)
	var m move
	if err := until(ctx, "the slot to split", func() (done bool) { m, done = d.leases.split(began); return done }); err != nil {
		return nil, err
	}
	if m.began.Before(fed) {
		return nil, errors.New("the slot split before the load came: is the machine busy?")
	}
	return b.timeMove(ctx, t, m)
}

func (b *bench) scalePeer(ctx context.Context, t *traffic, s side) (_ figures, err error) {
	first, err := startWorker(ctx, s, t.job)
	if err != nil {
		return nil, err
	}
	defer stopping(&err, first.Stop)
	if err := t.prime(ctx, b.size(workload.Keys)); err != nil {
		return nil, err
	}
	t.feed(ctx, b.ScaleRate)
	if err := t.calm(ctx); err != nil {
		return nil, err
	}
	second, err := startWorker(ctx, s, t.job)
	if err != nil {
		return nil, err
	}
	defer stopping(&err, second.Stop)
	m, err := second.takeShare(ctx, t)
	if err != nil {
		return nil, err
	}
	return b.timeMove(ctx, t, m)
}

func (b *bench) timeMove(ctx context.Context, t *traffic, m move) (figures, error) {
	over := m.ended.Add(aftermath)
	end := over.Add(b.span(5 * time.Second))
	if err := errors.Join(sleep(ctx, time.Until(end)), t.check(ctx)); err != nil {
		return nil, err
	}
	if len(m.partitions) == partitions {
		return nil, errors.New("every task moved")
	}
	moving, after := t.seen().during(m.began, over), t.seen().during(over, end)
	return figures{
		{"pause_ms", moving.wait(1)},
		{"staying_p99_ms", moving.outside(m.partitions).wait(0.99)},
		{"staying_usual_p99_ms", after.outside(m.partitions).wait(0.99)},
		{"move_ms", millis(m.ended.Sub(m.began))},
		{"moved_tasks", float64(len(m.partitions))},
		{"input_records_per_s", float64(b.ScaleRate)},
	}, nil
}
