package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSteadyRatesLeaveOutTheWarmUp(t *testing.T) {
	at := func(records, cpuSeconds, seconds int64) reading {
		return reading{progress: progress{input: records}, usage: usage{cpu: time.Duration(cpuSeconds) * time.Second}, elapsed: time.Duration(seconds) * time.Second}
	}
	got := summarize([]reading{at(0, 1, 1), at(100, 5, 6), at(400, 8, 17), at(400, 9, 18), at(1000, 10, 20)}, false)[:5]
	want := figures{
		{"records_per_cpu_s", 300}, {"records_per_s", 200},
		{"whole_records_per_cpu_s", 100}, {"whole_records_per_s", 50}, {"first_commit_ms", 6000},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWorkBetweenStagesCountsAndAStaggeredSideGetsItsLowerRate(t *testing.T) {
	at := func(input, between, cpuSeconds int64) reading {
		return reading{progress: progress{input, between}, usage: usage{cpu: time.Duration(cpuSeconds) * time.Second}}
	}
	run := []reading{at(500, 0, 3), at(1000, 0, 6), at(1000, 1000, 10)}
	if steady, staggered := summarize(run, false)[0].value, summarize(run, true)[0].value; steady != 125 || staggered != 100 {
		t.Errorf("got %v, and %v if staggered, want 125 and 100", steady, staggered)
	}
}

func TestThePeerIsNotChargedForCompiling(t *testing.T) {
	at := func(input int64, cpu, jit int) reading {
		return reading{progress: progress{input: input}, usage: usage{cpu: time.Duration(cpu) * time.Second, jit: time.Duration(jit) * time.Second}}
	}
	if got := summarize([]reading{at(400, 10, 5), at(1000, 14, 6)}, false)[0].value; got != 200 {
		t.Errorf("got %v, want 200", got)
	}
}

func TestEachMetricHasItsOwnMedian(t *testing.T) {
	got := medians([]figures{{{"a", 9}, {"b", 5}}, {{"a", 1}, {"b", 7}}, {{"a", 2}, {"b", 0}}})
	if want := (figures{{"a", 2}, {"b", 5}}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestChoose(t *testing.T) {
	all := []string{"shipped", "tuned", "bare"}
	if got, err := choose("SIDES", " Bare, tuned", all, strings.Clone); err != nil || !slices.Equal(got, []string{"bare", "tuned"}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := choose("SIDES", "bear", all, strings.Clone); err == nil || !strings.Contains(err.Error(), "shipped, tuned, bare") {
		t.Errorf("got %v, want the list of sides", err)
	}
}

func TestVerdicts(t *testing.T) {
	results := []result{
		{side: "wadi", figures: figures{{"pause_ms", 300}, {"small_ms", 100}, {"share", 0.04567}}},
		{side: "tuned", figures: figures{{"pause_ms", 6000}}},
	}
	for want, target := range map[string]target{
		"met      pause_ms at most 0.1x tuned: it is 0.05": atMost("pause_ms", 0.1, tuned),
		"MISSED   pause_ms at least 2x tuned: it is 0.05":  atLeast("pause_ms", 2, tuned),
		"MISSED   pause_ms at most 2x small_ms: it is 3":   atMostOwn("pause_ms", 2, "small_ms"),
		"not run  pause_ms at most 0.1x shipped":           atMost("pause_ms", 0.1, shipped),
		"met      share at most 0.1: it is 0.0457":         limit("share", 0.1),
		"not run  absent at most 1":                        limit("absent", 1),
	} {
		if got := target.verdict(results); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWaitCountsIfItOverlapsTheWindow(t *testing.T) {
	const ms = int64(time.Millisecond)
	all := arrivals{{0, 0, 90 * ms}, {0, 95 * ms, 105 * ms}, {1, 150 * ms, 170 * ms}, {1, 190 * ms, 490 * ms}, {0, 200 * ms, 900 * ms}}
	window := all.during(time.UnixMilli(100), time.UnixMilli(200))
	got := []float64{window.wait(0.5), window.wait(0.99), window.outside([]int32{1}).wait(1)}
	if want := []float64{20, 300, 10}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOneLumpIsNoRamp(t *testing.T) {
	var all arrivals
	for second, n := range []int{150, 0, 10, 100, 100, 100} {
		all = append(all, slices.Repeat(arrivals{{arrived: int64(second) * int64(time.Second)}}, n)...)
	}
	if at, reached := all.reaches(100); !reached || at.Unix() != 3 {
		t.Errorf("reached 100 a second: %v, at %d s", reached, at.Unix())
	}
	if _, reached := all.reaches(101); reached {
		t.Error("reached 101 a second")
	}
	if got := all.rate(); got != 62 {
		t.Errorf("the rate is %v, want 62", got)
	}
}
