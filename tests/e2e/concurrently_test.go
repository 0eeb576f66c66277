package e2e

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

func TestAHandlerBesideAWindowRunsOnceForEachRecordAcrossLeases(t *testing.T) {
	w := newWorld(t)
	var calls atomic.Int64
	app := wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		records := streams.From(b, w.in)
		records.Handle(func(context.Context, text) error {
			calls.Add(1)
			time.Sleep(20 * time.Millisecond)
			return nil
		})
		counts := records.Window(streams.Tumbling(time.Minute)).Count("counts")
		streams.Unwindow(counts, func(_ string, _ streams.Window, count int64) int64 { return count }).To(w.out)
	}, wadi.Concurrently(16))
	w.start(app, local.Partitions(1), local.Env("WADI_LEASE_TIME=300ms"))

	start, want := yesterday().Truncate(time.Minute), map[string][]int64{}
	var records []text
	for i := range 300 {
		key := fmt.Sprint("key", i%30)
		records = append(records, text{Key: key, Time: start.Add(time.Duration(i) * time.Second)})
		want[key] = append(want[key], int64(i/30%2+1))
	}
	resume := w.pause()
	local.SendRecords(w, w.in, records...)
	resume()
	w.expect(want)
	equal(t, calls.Load(), 300)
}

func TestRerunsAreCountedInTheStatus(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(func(ctx context.Context, r text) error {
		r.Key = "shared"
		return w.count(ctx, r)
	}, wadi.Concurrently(4)), local.Partitions(1))
	resume := w.pause()
	w.send("a", "b", "c")
	resume()
	w.expect(map[string][]int64{"shared": {1, 2, 3}})
	w.quiet()
	equal(t, w.Status().Tasks[0].Reruns, 2)
}
