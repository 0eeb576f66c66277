package main

import (
	"fmt"
	"runtime"
	"testing"
)

// growths are inputs, and the same with ten times as much of one thing.
var growths = []struct {
	of, app      string
	small, large shape
}{
	{"keys", "hand-count", shape{keys: 100_000, records: 1_500_000, valueBytes: 10}, shape{keys: 1_000_000, records: 1_500_000, valueBytes: 10}},
	{"rows", "replace", shape{fresh: true, records: 100_000}, shape{fresh: true, records: 1_000_000}},
	{"records", "hand-count", shape{records: 200_000, valueBytes: 10}, shape{records: 2_000_000, valueBytes: 10}},
	{"windows", "tumbling-final", shape{keys: 10_000}, shape{keys: 100_000}},
	{"sessions", "sessions-final", shape{keys: 3_000}, shape{keys: 30_000}},
	{"unmatched", "left-join", shape{fresh: true, records: 30_000}, shape{fresh: true, records: 300_000}},
	{"timers", "timers-wait", shape{fresh: true, records: 100_000, valueBytes: 10}, shapes["million"]},
	{"uneven-window", "staged-window-uneven", shape{records: 200_000}, shape{records: 2_000_000}},
	{"uneven-join", "staged-join-uneven", shape{records: 200_000}, shape{records: 2_000_000}},
	{"partitions", "hand-count", shape{partitions: 25, records: 1_500_000, valueBytes: 10}, shape{partitions: 250, records: 1_500_000, valueBytes: 10}},
}

// BenchmarkGrowth reports the cost per record of the larger input, also as a multiple of the smaller one's.
func BenchmarkGrowth(b *testing.B) {
	for _, memoryMB := range []int{256, 1769} {
		for _, g := range growths {
			b.Run(fmt.Sprintf("%dMB/%s", memoryMB, g.of), func(b *testing.B) {
				g.small.memoryMB, g.large.memoryMB = memoryMB, memoryMB
				small, large := cheapest(b, asFunction, g.app, g.small), cheapest(b, asFunction, g.app, g.large)
				report(b, large)
				b.ReportMetric(large.perRecord()/small.perRecord(), "x-tenth")
				b.ReportMetric(float64(large.wall)/float64(large.records)/(float64(small.wall)/float64(small.records)), "x-tenth-wall")
			})
		}
	}
}

// BenchmarkCores reports how many cores four tasks keep busy in a function of one vCPU, and of two.
func BenchmarkCores(b *testing.B) {
	if runtime.NumCPU() < 2 {
		b.Skip("it needs two cores")
	}
	for _, vCPUs := range []int{1, 2} {
		b.Run(fmt.Sprint(vCPUs, "vCPU"), func(b *testing.B) {
			spent := cheapest(b, asFunction, "sliding-final", shape{records: 150_000, valueBytes: 10, memoryMB: vCPUs * 1769})
			report(b, spent)
			b.ReportMetric(float64(spent.cpu)/float64(spent.wall), "cores")
		})
	}
}
