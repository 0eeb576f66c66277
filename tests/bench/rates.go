package main

import (
	"log"
	"slices"
	"time"
)

const (
	perCPU = "records_per_cpu_s"
	// warmUp is the share of the work that the steady rates leave out.
	warmUp = 0.4
)

// reading is the state of a run at one moment. All of it counts from the run's start.
type reading struct {
	usage
	progress
	elapsed   time.Duration
	brokerCPU time.Duration
	wireBytes uint64
}

// share is how much of a run's work was committed. A record between stages weighs as much as one of input.
func (p progress) share(end progress) float64 {
	return float64(p.input+p.between) / float64(end.input+end.between)
}

// summarize turns a run's readings into figures. The steady part begins at the first commit past
// the warm-up. A run too short to have one before its last has only the whole run's rates.
// What a JVM's compilers still take in the steady part is left out too, as a longer run would not have it.
//
// A side is staggered if its tasks commit apart and work on meanwhile. Some of its steady part's work is
// then done before that begins, which would flatter it, so it gets the whole run's rates where those are lower.
func summarize(readings []reading, staggered bool) figures {
	end := readings[len(readings)-1]
	first := readings[slices.IndexFunc(readings, func(r reading) bool { return r.input > 0 })]
	warm := readings[slices.IndexFunc(readings, func(r reading) bool { return r.share(end.progress) >= warmUp })]
	if warm.progress == end.progress || warm.cpu == end.cpu {
		log.Print("The run was too short to leave out its warm-up.")
		warm = reading{}
	}
	all := float64(end.input)
	steady := all * (1 - warm.share(end.progress))
	rate := func(atWarm, atEnd time.Duration) float64 {
		if staggered {
			return min(steady/(atEnd-atWarm).Seconds(), all/atEnd.Seconds())
		}
		return steady / (atEnd - atWarm).Seconds()
	}
	return figures{
		{perCPU, rate(warm.cpu-warm.jit, end.cpu-end.jit)},
		{"records_per_s", rate(warm.elapsed, end.elapsed)},
		{"whole_records_per_cpu_s", all / end.cpu.Seconds()},
		{"whole_records_per_s", all / end.elapsed.Seconds()},
		{"first_commit_ms", float64(first.elapsed.Milliseconds())},
		{"peak_rss_mib", float64(end.peakRSS) / (1 << 20)},
		{"broker_cpu_ns_per_record", float64(end.brokerCPU-warm.brokerCPU) / steady},
		{"wire_bytes_per_record", float64(end.wireBytes) / all},
		{"jit_share", float64(end.jit-warm.jit) / float64(end.cpu-warm.cpu)},
		{"records", all},
	}
}
