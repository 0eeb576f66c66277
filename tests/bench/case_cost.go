package main

import (
	"context"
	"errors"
	"time"

	"github.com/wadi-streams/wadi/internal/price"
	"github.com/wadi-streams/wadi/tests/bench/workload"
)

var (
	// idle is 1,000 partitions with no input. Some have had records, and the upkeep for those is done.
	idle = benchCase{
		name: "idle", handler: "sum", sides: []side{wadiSide}, run: runIdle,
		targets: []target{limit("invocations", 0), limit("coordinator_cpu_share", 0.02), limit("coordinator_peak_rss_mb", 64)},
	}
	// trickle is a record a second over 16 partitions.
	trickle = billedCase("trickle", 1, 0.015)
	// steady is 1,000 records a second over 16 partitions, where a record may wait a second.
	steady = billedCase("steady", 1000, 0.04, "WADI_MAX_DELAY=1s")
)

const billedSpan = 20 * time.Second

func runIdle(ctx context.Context, b *bench) (_ []result, err error) {
	j := b.job("app")
	t, err := b.openTraffic(ctx, j, 1000/min(b.Shrink, 10), newBook(workload.Keys))
	if err != nil {
		return nil, err
	}
	defer t.close()
	d, err := deploy(ctx, j, "WADI_LISTEN=0", "WADI_METRICS_EVERY=30s") // As the construct runs it.
	if err != nil {
		return nil, err
	}
	defer stopping(&err, d.Stop)
	if err := d.keepUp(ctx, t); err != nil {
		return nil, err
	}

	// The runs are one after another in the same coordinator.
	return b.alternate(ctx, func(ctx context.Context, _ side, _ job) (figures, error) {
		pid, began, bill := d.coordinator.cmd.Process.Pid, time.Now(), d.runner.Bill()
		before, beforeErr := usageOf(pid)
		sleepErr := sleep(ctx, b.span(billedSpan))
		after, afterErr := usageOf(pid)
		wall, running := time.Since(began), len(d.leases.running())
		used := d.runner.Bill().Since(bill)
		if err := errors.Join(beforeErr, sleepErr, afterErr, t.check(ctx)); err != nil {
			return nil, err
		}
		return figures{
			{"invocations", float64(used.Invocations + running)},
			{"billed_share", used.Billed.Seconds() / wall.Seconds()},
			{"s3_requests", float64(used.S3.Requests())},
			{"coordinator_cpu_share", (after.cpu - before.cpu).Seconds() / wall.Seconds()},
			{"coordinator_peak_rss_mb", float64(after.peakRSS) / 1e6},
		}, nil
	})
}

// billedCase measures the bill at a rate, from a warm sandbox. A run is too short to meet a snapshot,
// which a task takes once an hour at these rates. Its dollars leave out the coordinator.
func billedCase(name string, rate int, mostBilled float64, variables ...string) benchCase {
	try := func(b *bench, ctx context.Context, _ side, j job) (_ figures, err error) {
		t, err := b.openTraffic(ctx, j, 16, newBook(workload.Keys))
		if err != nil {
			return nil, err
		}
		defer t.close()
		d, err := startWadi(ctx, j, variables...)
		if err != nil {
			return nil, err
		}
		defer stopping(&err, d.Stop)
		// An invocation is billed when it ends, so none may be running at either reading.
		settle := func() error { return errors.Join(t.check(ctx), until(ctx, "the leases to end", d.leases.none)) }
		if err := errors.Join(t.greet(ctx), settle()); err != nil {
			return nil, err
		}

		began, before, wall := time.Now(), d.runner.Bill(), b.span(billedSpan)
		t.feed(ctx, rate)
		if err := errors.Join(sleep(ctx, wall), settle()); err != nil {
			return nil, err
		}
		used, waits := d.runner.Bill().Since(before), t.seen().during(began, time.Now())
		return figures{
			{"billed_share", used.Billed.Seconds() / wall.Seconds()},
			{"dollars_per_month", used.Dollars / wall.Hours() * price.HoursPerMonth},
			{"invocations_per_s", float64(used.Invocations) / wall.Seconds()},
			{"s3_requests", float64(used.S3.Requests())},
			{"p50_ms", waits.wait(0.5)},
			{"max_ms", waits.wait(1)},
		}, nil
	}
	return benchCase{name: name, handler: "sum", light: true, sides: []side{wadiSide}, run: alternating(try), targets: []target{limit("billed_share", mostBilled)}}
}
