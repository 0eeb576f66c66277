package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// A cost is what one run took.
type cost struct {
	records   int
	cpu, wall time.Duration
	peakRSS   int64
	allocs    uint64
}

func (c cost) perRecord() float64 { return float64(c.cpu) / float64(c.records) }

// A way runs a trial through one interface, and checks its outputs.
type way func(*testing.B, *trial) cost

// cheapest returns the least cost of b.N runs.
func cheapest(b *testing.B, run way, app string, s shape) (least cost) {
	for i := range b.N {
		if spent := run(b, newTrial(b, app, s)); i == 0 || spent.perRecord() < least.perRecord() {
			least = spent
		}
	}
	b.ReportMetric(0, "ns/op")
	return least
}

func report(b *testing.B, c cost) {
	b.ReportMetric(c.perRecord(), "cpu-ns/record")
	b.ReportMetric(float64(c.wall)/float64(c.records), "wall-ns/record")
	if c.peakRSS > 0 {
		b.ReportMetric(float64(c.peakRSS>>20), "peak-MiB")
	}
	if c.allocs > 0 {
		b.ReportMetric(float64(c.allocs)/float64(c.records), "allocs/record")
	}
}

// measure runs each app on the inputs that are named beside it, with at most so many records if that is set.
func measure(b *testing.B, run way, records int, selection map[string]string) {
	for _, app := range slices.Sorted(maps.Keys(selection)) {
		for name := range strings.FieldsSeq(selection[app]) {
			s := shapes[name]
			if s.records == 0 {
				s.records = records
			}
			b.Run(app+"/"+name, func(b *testing.B) { report(b, cheapest(b, run, app, s)) })
		}
	}
}

func BenchmarkFunction(b *testing.B) {
	selection := map[string]string{
		"hand-count":     "long skewed new-keys 10B 1-part 256-part",
		"bytes":          "10B 500KB gzip snappy lz4 zstd",
		"replace":        "new-keys 500KB",
		"ttl":            "new-keys",
		"concurrent":     "skewed",
		"prefix-scan":    "new-keys",
		"timers-fire":    "new-keys",
		"timers-wait":    "million",
		"rekey":          "256-part",
		"tumbling-final": "skewed new-keys disorder 256-part",
		"sessions-final": "skewed disorder",
		"sliding-final":  "hot disorder",
		"suppress":       "new-keys",
		"stream-join":    "hot disorder",
		"left-join":      "new-keys",
		"foreign-join":   "skewed",
		"staged-window":  "long 256-part",
		"staged-join":    "long 256-part",
	}
	for app := range catalogue {
		selection[app] = "uniform " + selection[app]
	}
	measure(b, asFunction, 0, selection)
}

func BenchmarkRebuild(b *testing.B) {
	measure(b, rebuilt, 0, map[string]string{"hand-count": "million", "replace": "new-keys", "tumbling-final": "uniform", "timers-wait": "new-keys"})
}

func BenchmarkDrive(b *testing.B) {
	measure(b, driven, 50_000, map[string]string{
		"hand-count": "uniform 256-part", "json": "uniform", "replace": "500KB", "prefix-scan": "uniform", "timers-wait": "new-keys 256-part",
		"global-join": "uniform", "rekey": "uniform 256-part", "tumbling-final": "uniform", "sessions": "uniform", "left-join": "uniform", "foreign-join": "uniform",
		"staged-window": "uniform 256-part", "staged-join": "uniform 256-part",
	})
}

func BenchmarkStart(b *testing.B) {
	measure(b, started, 100_000, map[string]string{
		"hand-count": "uniform 256-part", "avro": "uniform", "replace": "500KB", "rekey": "uniform", "tumbling-final": "uniform", "table-join": "uniform",
		"staged-window": "uniform", "staged-join": "uniform",
	})
}

func BenchmarkDev(b *testing.B) {
	measure(b, underDev, 200_000, map[string]string{"hand-count": "uniform", "stream-join": "uniform"})
}

// BenchmarkDSL reports the cost of operators as a multiple of that of the same work by hand.
func BenchmarkDSL(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(catalogue)) {
		if app, paired := strings.CutPrefix(name, "hand-"); paired {
			b.Run(app, func(b *testing.B) {
				s := shape{records: 600_000, valueBytes: 10}
				hand, operators := cheapest(b, asFunction, name, s), cheapest(b, asFunction, app, s)
				b.ReportMetric(operators.perRecord(), "cpu-ns/record")
				b.ReportMetric(operators.perRecord()/hand.perRecord(), "x-hand")
			})
		}
	}
}
