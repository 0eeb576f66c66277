package main

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/wadi-streams/wadi/tests/bench/workload"
)

// burst gives an app that has no sandbox a backlog on 64 partitions, with a handler that sleeps 1 ms.
// One task's rate is measured first, with a backlog on a single key. The ramp ends with the first
// whole second of outputs at 90% of 64 times that, so it is never under a second.
var burst = benchCase{
	name: "burst", handler: "nap", sides: []side{wadiSide}, run: alternating((*bench).burst),
	targets: []target{limit("ramp_ms", 5000), limit("never_reached", 0)},
}

const burstPartitions = 64

func (b *bench) burst(ctx context.Context, _ side, j job) (_ figures, err error) {
	t, err := b.openTraffic(ctx, j, burstPartitions, newBook(workload.Keys))
	if err != nil {
		return nil, err
	}
	defer t.close()
	d, err := startWadi(ctx, j)
	if err != nil {
		return nil, err
	}
	defer stopping(&err, d.Stop)

	if err := t.greet(ctx); err != nil {
		return nil, err
	}
	greeted := len(t.seen())
	_, err = t.release(ctx, 3000, func() int { return 0 })
	if err := errors.Join(err, t.drain(ctx), until(ctx, "the leases to end", d.leases.none)); err != nil {
		return nil, err
	}
	alone := t.seen()[greeted:]
	d.runner.Lambda.RetireAll()
	before := d.runner.Bill()

	oneTask := alone.rate()
	if math.IsNaN(oneTask) {
		return nil, errors.New("one task's outputs all arrived at once, so they give no rate")
	}
	full := burstPartitions * oneTask
	released, err := t.release(ctx, int(full*b.span(8*time.Second).Seconds()), t.book.anyKey)
	if err := errors.Join(err, t.check(ctx)); err != nil {
		return nil, err
	}
	outputs := t.seen()[greeted+len(alone):]
	at, reached := outputs.reaches(0.9 * full)
	never := 1.0
	if reached {
		never = 0
	}
	return figures{
		{"ramp_ms", millis(at.Sub(released))},
		{"never_reached", never},
		{"first_output_ms", millis(time.Unix(0, outputs[0].arrived).Sub(released))},
		{"one_task_records_per_s", oneTask},
		{"records_per_s", outputs.rate()},
		{"sandboxes", float64(d.runner.Bill().Since(before).Sandboxes)},
	}, nil
}
