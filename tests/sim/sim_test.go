package sim

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 300, "how many seeds to run")
	replays   = flag.Uint64("replays", 30, "how many seeds to run twice")
	failures  = flag.Int64("failures", 1, "how many seeds may fail before the rest are given up")
	traced    = flag.Bool("events", false, "print every event")
)

// An outcome is what is left of a world.
type outcome struct {
	findings
	digest uint64
	steps  int
}

// simulate runs a world in a bubble of its own.
func simulate(t *testing.T, seed uint64, dir string, trace io.Writer, choose func(*rand.Rand) setting, play func(*world)) (o outcome) {
	abandoned := false
	defer func() {
		// A worker never closes a task that it has given up, so Pebble's goroutines may outlive the bubble.
		if abandoned {
			_ = recover()
		}
	}()
	pprof.Do(context.Background(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) {
		synctest.Test(t, func(*testing.T) {
			dice := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(dice, choose(dice), dir, trace)
			play(w)
			o.findings, o.digest, o.steps = w.findings, w.digest.Sum64(), w.steps
			w.close()
			abandoned = w.abandoned.Load()
		})
	})
	return o
}

// A run's memory is small and short-lived, so the collector would otherwise take a fifth of the time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}

func output() io.Writer {
	if *traced {
		return os.Stdout
	}
	return nil
}

func TestSeeds(t *testing.T) {
	var next, failed atomic.Int64
	var mu sync.Mutex
	var runners sync.WaitGroup
	seen, ran := map[string]int{}, 0
	for range runtime.GOMAXPROCS(0) {
		dir := t.TempDir()
		runners.Go(func() {
			for i := uint64(next.Add(1)) - 1; i < *seeds && failed.Load() < *failures; i = uint64(next.Add(1)) - 1 {
				seed := *firstSeed + i
				o := simulate(t, seed, dir, output(), chooseSetting, (*world).play)
				if o.complaint != nil {
					failed.Add(1)
					t.Errorf("seed %d: %v\nreplay it with: make sim SEED=%d SEEDS=1 EVENTS=1", seed, o.complaint, seed)
				}
				mu.Lock()
				ran++
				seen["steps"] += o.steps
				for what, n := range o.seen {
					seen[what] += n
				}
				mu.Unlock()
			}
		})
	}
	runners.Wait()
	// So many seeds meet even the rarest fault dozens of times.
	for _, h := range hazards() {
		if ran >= 10_000 && seen[string(h.kind)] == 0 {
			t.Errorf("no seed had the fault %s", h.kind)
		}
	}
	var tally strings.Builder
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(&tally, "\n%12d %s", seen[what], what)
	}
	t.Logf("%d seeds ran:%s", ran, &tally)
}

func TestASeedReplaysItsRun(t *testing.T) {
	dir := t.TempDir()
	for seed := *firstSeed; seed < *firstSeed+*replays; seed++ {
		var traces [2]strings.Builder
		var digests [2]uint64
		for i := range traces {
			digests[i] = simulate(t, seed, dir, eventsOnly{&traces[i]}, chooseSetting, (*world).play).digest
		}
		if digests[0] != digests[1] {
			t.Errorf("seed %d ran in two ways:\n%s", seed, parting(traces[0].String(), traces[1].String()))
		}
	}
}

// eventsOnly drops the workers' logs and causes, which hold random names.
type eventsOnly struct{ io.Writer }

func (e eventsOnly) Write(line []byte) (int, error) {
	if line[0] != ' ' {
		return len(line), nil
	}
	return e.Writer.Write(line)
}

// parting shows where two traces first differ.
func parting(a, b string) string {
	first, second := strings.Split(a, "\n"), strings.Split(b, "\n")
	at := 0
	for at < min(len(first), len(second)) && first[at] == second[at] {
		at++
	}
	lines := func(trace []string, from, to int) string {
		return strings.Join(trace[max(0, from):min(to, len(trace))], "\n")
	}
	return fmt.Sprintf("%s\nand then either\n%s\nor\n%s", lines(first, at-8, at), lines(first, at, at+4), lines(second, at, at+4))
}
