package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/tests/bench/workload"
)

// latency is sum at 1,000 records a second. Wadi's leases are cut from a minute to a third of the
// measured time, so that it changes leases 15 times as often as it would by default.
var latency = benchCase{
	name: "latency", handler: "sum", sides: []side{wadiSide, shipped, tuned}, run: alternating((*bench).latency),
	targets: []target{atMost("p50_ms", 1.0/3, shipped), atMost("p99_ms", 1.0/3, shipped), atMost("p50_ms", 1, tuned), atMost("p99_ms", 1, tuned)},
}

func (b *bench) latency(ctx context.Context, s side, j job) (_ figures, err error) {
	warmUp, measured := b.span(8*time.Second), b.span(12*time.Second)
	t, err := b.openTraffic(ctx, j, partitions, newBook(workload.Keys))
	if err != nil {
		return nil, err
	}
	defer t.close()
	var p processor
	if s.is(wadiSide) {
		p, err = startWadi(ctx, j, fmt.Sprint("WADI_LEASE_TIME=", measured/3))
	} else {
		p, err = s.start(ctx, j)
	}
	if err != nil {
		return nil, err
	}
	defer stopping(&err, p.Stop)
	if err := t.prime(ctx, b.size(workload.Keys)); err != nil {
		return nil, err
	}

	t.feed(ctx, 1000)
	from := time.Now().Add(warmUp)
	if err := sleep(ctx, warmUp+measured); err != nil {
		return nil, err
	}
	var more figures
	if d, isWadi := p.(*deployment); isWadi {
		changes := len(d.leases.reports(from))
		if more = (figures{{"lease_changes", float64(changes)}}); changes == 0 {
			return nil, errors.New("no lease ended during the run")
		}
	}
	if err := t.check(ctx); err != nil {
		return nil, err
	}
	waits := t.seen().during(from, from.Add(measured))
	return append(figures{{"p50_ms", waits.wait(0.5)}, {"p99_ms", waits.wait(0.99)}, {"max_ms", waits.wait(1)}}, more...), nil
}
