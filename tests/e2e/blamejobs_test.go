package e2e

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/lease"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

func TestSkipGetsPastAJobThatAlwaysFails(t *testing.T) {
	fail := func(key string) {
		if key == "bad" {
			panic("oh no")
		}
	}
	start := time.Now().Add(-time.Hour).Truncate(time.Minute)
	timerApp := func(timers *wadi.Timers[string]) func(*world) *wadi.App {
		return func(w *world) *wadi.App {
			set := func(ctx context.Context, r text) error { return timers.Set(ctx, r.Key, start.Add(30*time.Second)) }
			return w.app(set, wadi.OnTimer(timers, func(ctx context.Context, key string, _ time.Time) error {
				fail(key)
				return w.out.Send(ctx, key, 1)
			}))
		}
	}
	dslApp := func(describe func(streams.Stream[string, string]) streams.Stream[string, int64]) func(*world) *wadi.App {
		return func(w *world) *wadi.App {
			app := wadi.New(w.id)
			streams.Build(app, func(b *streams.Builder) {
				describe(streams.From(b, w.in)).Peek(func(key string, _ int64) { fail(key) }).To(w.out)
			})
			return app
		}
	}
	cases := map[string]struct {
		app  func(*world) *wadi.App
		want []string
	}{
		"a timer of clock": {timerApp(wadi.NewTimers("clock", codec.String())), []string{"a", "c", "z"}},
		"a timer of event": {timerApp(wadi.NewEventTimers("event", codec.String())), []string{"a", "c", "z"}},
		"punctuation tick": {func(w *world) *wadi.App {
			return w.app(w.count, wadi.EveryStreamTime("tick", time.Minute, func(_ context.Context, now time.Time) error {
				if now.Equal(start) {
					return errors.New("oh no")
				}
				return nil
			}))
		}, []string{"a", "bad", "c", "z"}},
		"a result of": {dslApp(func(in streams.Stream[string, string]) streams.Stream[string, int64] {
			return in.Count("counts").Suppress("held", 30*time.Second).ToStream()
		}), []string{"a", "c"}},
		"an update merged by": {dslApp(func(in streams.Stream[string, string]) streams.Stream[string, int64] {
			return in.Count("counts").MergeUpdates("merged").ToStream()
		}), []string{"a", "c", "z"}},
	}
	for job, c := range cases {
		t.Run(job, func(t *testing.T) {
			w := newWorld(t)
			w.start(c.app(w), local.Partitions(1))
			local.SendRecords(w, w.in, text{Key: "a", Time: start}, text{Key: "bad", Time: start}, text{Key: "c", Time: start}, text{Key: "z", Time: start.Add(time.Minute)})
			halt := w.haltedBy(job)
			contains(t, halt, "oh no")
			w.run(w.remedyIn(halt, "wadi skip") + w.aim())
			if status, _ := w.command("wadi status" + w.aim()).CombinedOutput(); strings.Contains(string(status), "wadi skip") {
				t.Errorf("the command is still shown: %s", status)
			}
			var got []string
			w.eventually("the rest is done", func() bool {
				got = slices.AppendSeq(got, maps.Keys(local.ReadByKey(w, w.out)))
				return len(got) >= len(c.want)
			})
			equal(t, slices.Sorted(slices.Values(got)), c.want)
		})
	}
}

func TestSkipOfAnotherJobThanTheNextSkipsNothing(t *testing.T) {
	w := newWorld(t)
	w.start(w.timeoutApp(0, func(key string) {
		if key != "z" {
			panic("oh no: " + key)
		}
	}), local.Partitions(1))
	w.send("a", "b", "z")
	first := w.remedyIn(w.haltedBy("oh no: a"), "wadi skip")
	w.run(first + w.aim())
	second := w.remedyIn(w.haltedBy("oh no: b"), "wadi skip")

	w.run(first + w.aim())
	w.forgetEvents()
	w.eventually("the task has been tried again", func() bool {
		return slices.ContainsFunc(w.reports(), func(r lease.TaskReport) bool { return strings.Contains(r.Cause, second) })
	})
	w.run(second + w.aim())
	w.resumed()
	equal(t, w.awaitOutput(), map[string][]int64{"z": {1}})
}

var _ = func() bool {
	childApps["global"] = func(w *world) *wadi.App {
		table := wadi.NewGlobalTable(wadi.NewTopic(w.name("rows"), codec.String(), codec.String()))
		return w.app(func(ctx context.Context, r text) error {
			row, _, err := table.Get(ctx, r.Key)
			return errors.Join(err, w.out.Send(ctx, r.Key, int64(len(row))))
		}, wadi.Uses(table))
	}
	return true
}()

func TestTheSmallestFunctionReplaysABatchThatExpandsPastItsMemory(t *testing.T) {
	w := newWorld(t)
	w.startChild("global", nil, local.Partitions(1), smallestFunction)
	keys := w.sendExpanding(w.name("rows"))
	w.expectSizes([]string{keys[0], keys[len(keys)-1]}, 500_000)
	equal(t, w.deaths.Load(), 0)
}
