package tasks

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/streams"
)

type (
	textRecord  = wadi.Record[string, string]
	textStream  = streams.Stream[string, string]
	textHandler = func(context.Context, textRecord) error
)

var (
	textCodec = codec.String()
	topicIn   = wadi.NewTopic("in", textCodec, textCodec)
	topicSide = wadi.NewTopic("side", textCodec, textCodec)
	topicOut  = wadi.NewTopic("out", textCodec, textCodec)
)

// A shape is an app that reads the topics in and side. It calls effect once for each record, where a real one would wait on I/O.
type shape func(app *wadi.App, effect func(), parts ...wadi.StagePart)

// handling is a shape whose one handler takes both topics. It fails on a value that starts with "bad", after its writes.
func handling(handle textHandler, own ...wadi.StagePart) shape {
	return func(app *wadi.App, effect func(), parts ...wadi.StagePart) {
		both := func(ctx context.Context, r textRecord) error {
			effect()
			if err := handle(ctx, r); err != nil || !strings.HasPrefix(r.Value, "bad") {
				return err
			}
			return errors.New("bad")
		}
		nulls := wadi.AllowNullValues()
		app.Stage("stage", slices.Concat(own, parts, []wadi.StagePart{wadi.Handle(topicIn, both, nulls), wadi.Handle(topicSide, both, nulls), wadi.Uses(topicOut)})...)
	}
}

// operating is a shape whose operators come after the effect.
func operating(describe func(in, side textStream)) shape {
	return func(app *wadi.App, effect func(), parts ...wadi.StagePart) {
		streams.Build(app, func(b *streams.Builder) {
			from := func(topic *wadi.Topic[string, string]) textStream {
				return streams.From(b, topic, wadi.AllowNullValues()).Peek(func(_, _ string) { effect() })
			}
			describe(from(topicIn), from(topicSide))
		}, parts...)
	}
}

func report(ctx context.Context, r textRecord, err error, seen ...any) error {
	return errors.Join(err, topicOut.Send(ctx, r.Key, fmt.Sprint(seen...)))
}

// reportResult shows a result's id too. It fails on some, so that operators meet errors from further on.
func reportResult(ctx context.Context, r textRecord) error {
	if strings.HasSuffix(r.Value, "bad") {
		return errors.New("bad")
	}
	return report(ctx, r, nil, r.Value, wadi.RecordID(ctx))
}

func finish(s textStream) { s.Handle(reportResult, wadi.Uses(topicOut)) }

func concat(total, value string) string { return total[max(0, len(total)-12):] + value }

func windowed(windows streams.Windows, then ...func(streams.Windowed[string, string]) streams.Windowed[string, string]) shape {
	return operating(func(in, side textStream) {
		results := in.Merge(side).Window(windows).LateTo(topicOut).Reduce("windows", concat)
		for _, next := range then {
			results = next(results)
		}
		finish(streams.Unwindow(results, func(_ string, w streams.Window, total string) string { return fmt.Sprint(w.Start.UnixMilli(), total) }))
	})
}

// storeKey is the record's key, unless its value asks for one that all keys share.
func storeKey(r textRecord) string {
	if r.Value == "shared" {
		return "shared"
	}
	return r.Key
}

func appending(store *wadi.Store[string, string]) textHandler {
	return func(ctx context.Context, r textRecord) error {
		old, found, err := store.Get(ctx, storeKey(r))
		if r.NullValue {
			return report(ctx, r, errors.Join(err, store.Delete(ctx, r.Key)), old, found)
		}
		return report(ctx, r, errors.Join(err, store.Put(ctx, storeKey(r), concat(old, r.Value))), old, found)
	}
}

func scanning(store *wadi.Store[string, string]) textHandler {
	return func(ctx context.Context, r textRecord) (err error) {
		var seen []any
		prefix := storeKey(r) + "/"
		for entry, scanErr := range store.Prefix(ctx, prefix) {
			seen, err = append(seen, entry), errors.Join(err, scanErr)
			if len(seen)%2 == 0 {
				err = errors.Join(err, store.Delete(ctx, entry.Key), store.Put(ctx, prefix+"z", r.Value))
			}
			if len(seen) == 5 {
				break
			}
		}
		return report(ctx, r, errors.Join(err, store.Put(ctx, prefix+strconv.FormatInt(r.Offset%7, 10), r.Value)), seen...)
	}
}

func shapes() map[string]shape {
	const ms = time.Millisecond
	var (
		plain     = wadi.NewStore("plain", textCodec, textCodec)
		expiring  = wadi.NewStore("expiring", textCodec, textCodec, wadi.TTL(150*ms))
		windows   = wadi.NewWindowStore("windows", textCodec, textCodec, 400*ms)
		sessions  = wadi.NewSessionStore("sessions", textCodec, textCodec, 400*ms)
		versioned = wadi.NewVersionedStore("versioned", textCodec, textCodec, 300*ms)
		timers    = wadi.NewEventTimers("timers", textCodec)
		tumbling  = streams.Tumbling(100 * ms).Grace(30 * ms)
		within    = streams.Within(150 * ms).Grace(30 * ms)
	)
	pair := func(_ string, l, r streams.Maybe[string]) string { return l.Value + "+" + r.Value }
	return map[string]shape{
		"store":       handling(appending(plain), wadi.Uses(plain)),
		"ttl":         handling(appending(expiring), wadi.Uses(expiring)),
		"scan":        handling(scanning(plain), wadi.Uses(plain)),
		"scan of ttl": handling(scanning(expiring), wadi.Uses(expiring)),
		"stream time": handling(func(ctx context.Context, r textRecord) error {
			return report(ctx, r, nil, wadi.StreamTime(ctx).UnixMilli())
		}),
		"window store": handling(func(ctx context.Context, r textRecord) error {
			start := r.Time.Truncate(50 * ms)
			old, _, getErr := windows.Get(ctx, storeKey(r), start)
			err := errors.Join(getErr, windows.Put(ctx, storeKey(r), start, concat(old, r.Value)), windows.Delete(ctx, r.Key, start.Add(-100*ms)))
			recent, fetchErr := windows.Fetch(ctx, storeKey(r), start.Add(-200*ms), r.Time)
			return report(ctx, r, errors.Join(err, fetchErr), recent)
		}, wadi.Uses(windows)),
		"session store": handling(func(ctx context.Context, r textRecord) error {
			near, err := sessions.Overlapping(ctx, storeKey(r), r.Time.Add(-200*ms), r.Time)
			return report(ctx, r, errors.Join(err, sessions.Put(ctx, storeKey(r), wadi.Session[string]{Start: r.Time.Add(-ms), End: r.Time, Value: r.Value})), near)
		}, wadi.Uses(sessions)),
		"versioned store": handling(func(ctx context.Context, r textRecord) error {
			old, found, err := versioned.GetAt(ctx, storeKey(r), r.Time.Add(-120*ms))
			if r.NullValue {
				return report(ctx, r, errors.Join(err, versioned.Delete(ctx, r.Key)), old, found)
			}
			return report(ctx, r, errors.Join(err, versioned.Put(ctx, storeKey(r), r.Value)), old, found)
		}, wadi.Uses(versioned)),
		"timers": handling(func(ctx context.Context, r textRecord) error {
			return errors.Join(appending(plain)(ctx, r), timers.Set(ctx, r.Key, r.Time.Add(25*ms)))
		}, wadi.Uses(plain), wadi.OnTimer(timers, func(ctx context.Context, key string, _ time.Time) error {
			return errors.Join(plain.Put(ctx, "shared", key), topicOut.Send(ctx, key, "rang"))
		}), wadi.EveryStreamTime("tick", 40*ms, func(ctx context.Context, _ time.Time) error { return topicOut.Send(ctx, "", "tick") })),
		"tumbling": windowed(tumbling),
		"hopping":  windowed(streams.Hopping(100*ms, 25*ms).Grace(30 * ms)),
		"sliding":  windowed(streams.Sliding(150 * ms).Grace(30 * ms)),
		"sessions": windowed(streams.Sessions(120 * ms).Grace(300 * ms)),
		"final":    windowed(tumbling.Final()),
		"idle":     windowed(tumbling.Final().CloseWhenIdle(time.Second)),
		"suppressed": windowed(tumbling, func(w streams.Windowed[string, string]) streams.Windowed[string, string] {
			return w.Suppress("held", 60*ms)
		}),
		"merged updates": operating(func(in, side textStream) {
			finish(in.Merge(side).Reduce("totals", concat).MergeUpdates("merged").ToStream())
		}),
		"join": operating(func(in, side textStream) {
			finish(streams.Join(in, side, "join", within, func(_, l, r string) string { return l + r }))
		}),
		"outer join": operating(func(in, side textStream) { finish(streams.OuterJoin(in, side, "join", within, pair)) }),
		"table join": operating(func(in, side textStream) {
			finish(streams.JoinTable(in, side.ToTable("rows"), func(_, l, r string) string { return l + r }))
		}),
		"grace": operating(func(in, side textStream) {
			finish(streams.JoinTable(in.Grace("grace", 50*ms), side.ToVersionedTable("rows", 300*ms), func(_, l, r string) string { return l + r }))
		}),
		"foreign key": operating(func(in, side textStream) {
			foreign := func(_, value string) (string, bool) { return "k" + value[len(value)-1:], true }
			finish(streams.JoinForeign(in.ToTable("left"), side.ToTable("right"), "fk", textCodec, foreign, func(_, l, r string) string { return l + r }).ToStream())
		}),
		"buffered": func(app *wadi.App, effect func(), parts ...wadi.StagePart) {
			between := wadi.NewRepartition("between", textCodec, textCodec)
			pass := func(ctx context.Context, r textRecord) error { return between.SendRecord(ctx, r) }
			take := func(ctx context.Context, r textRecord) error {
				effect()
				return appending(expiring)(ctx, r)
			}
			nulls := wadi.AllowNullValues()
			app.Stage("pass", wadi.Handle(topicIn, pass, nulls), wadi.Uses(between))
			app.Stage("take", append(parts, wadi.Handle(between, take, nulls), wadi.Handle(topicSide, take, nulls), wadi.Uses(expiring, topicOut))...)
		},
		"event time": func(app *wadi.App, effect func(), parts ...wadi.StagePart) {
			timeOf := func(_, value string) time.Time {
				at, _ := strconv.ParseInt(strings.TrimPrefix(value, "v"), 10, 64)
				return time.UnixMilli(rigNow - 86_400_000 + at)
			}
			take := func(ctx context.Context, r textRecord) error {
				effect()
				if strings.HasSuffix(r.Value, "3") || strings.HasSuffix(r.Value, "7") {
					return errors.New("bad") // A tombstone that follows was foreseen with this record's time.
				}
				return errors.Join(report(ctx, r, nil, r.Time.UnixMilli()), appending(expiring)(ctx, r))
			}
			app.Stage("stage", append(parts, wadi.Handle(topicIn.WithEventTime(timeOf), take, wadi.AllowNullValues()), wadi.Handle(topicSide, take), wadi.Uses(expiring, topicOut))...)
		},
	}
}

func (s shape) rig(t *testing.T, concurrency int, effect func()) *rig {
	t.Helper()
	app := wadi.New("app")
	s(app, effect, wadi.Concurrently(concurrency), wadi.DeadLetters("dead"))
	return newRig(t, app)
}

// sendCalmly sends records in order of time, whose keys share nothing.
func sendCalmly(r *rig, records int) {
	for i := range int64(records) {
		r.send([]string{"in", "in", "side"}[i%3], fmt.Sprint("k", i%20), fmt.Sprint("v", 5*i), 5*i)
	}
}

func TestWithoutAConflictEachHandlerRunsOnce(t *testing.T) {
	t.Parallel()
	for name, shape := range shapes() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The first call waits for a second, so that a task which never runs ahead does not pass.
			var calls atomic.Int64
			var overlapped atomic.Bool
			second := make(chan struct{})
			r := shape.rig(t, 16, func() {
				switch calls.Add(1) {
				case 1:
					select {
					case <-second:
						overlapped.Store(true)
					case <-time.After(10 * time.Second):
					}
				case 2:
					close(second)
				}
			})
			r.commitEvery = 50
			sendCalmly(r, 300)
			r.drain()
			if calls.Load() != 300 || r.tally.Reruns != 0 || !overlapped.Load() {
				t.Errorf("300 records made %d calls and %d reruns; ran at once: %t", calls.Load(), r.tally.Reruns, overlapped.Load())
			}
		})
	}
}

func TestALateRecordBesideAWindowRunsOnce(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	r := shapes()["final"].rig(t, 16, func() { calls.Add(1) })
	for i := range int64(300) {
		r.send("in", fmt.Sprint("k", i%23), "v", 1000+10*i-[]int64{0, 0, 0, 20, 200}[i%5])
	}
	r.drain()
	if calls.Load() != 300 || r.tally.Late == 0 {
		t.Errorf("300 records made %d calls, and %d were late", calls.Load(), r.tally.Late)
	}
}

// sendWildly sends records that are out of order, late, bad, deletes, and for keys that others share.
func sendWildly(r *rig, random *rand.Rand, from int64) (until int64) {
	keys := 2 + random.IntN(10)
	for range 20 + random.IntN(60) {
		from += random.Int64N(20)
		at := from
		if random.IntN(4) == 0 {
			at = max(0, at-random.Int64N([]int64{40, 600}[random.IntN(2)]))
		}
		value := fmt.Sprint("v", at)
		if odd := random.IntN(16); odd < 4 {
			value = []string{"", "bad", "shared", "shared"}[odd]
		}
		r.send([]string{"in", "side"}[random.IntN(2)], fmt.Sprint("k", random.IntN(keys)), value, at)
	}
	return from
}

var seeds = flag.Int("concurrent-seeds", 6, "how many seeds each app is run with, in order and concurrently")

func TestResultsAreThoseOfRunningInOrder(t *testing.T) {
	t.Parallel()
	for name, shape := range shapes() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(*seeds) {
				play := func(concurrency int) (*rig, int64) {
					var calls atomic.Int64
					r, random := shape.rig(t, concurrency, func() { calls.Add(1) }), rand.New(rand.NewPCG(seed, 0))
					r.commitEvery = 1 + random.IntN(60)
					for at, burst := int64(0), 0; burst < 3; burst++ {
						at = sendWildly(r, random, at)
						r.drain()
					}
					return r, calls.Load()
				}
				inOrder, wantCalls := play(1)
				concurrent, calls := play(2 + int(seed%7))
				if diff := cmp.Diff(inOrder.results(), concurrent.results()); diff != "" {
					t.Fatalf("seed %d: %s", seed, diff)
				}
				if calls > wantCalls+concurrent.tally.Reruns {
					t.Fatalf("seed %d: %d calls in place of %d, with only %d reruns counted", seed, calls, wantCalls, concurrent.tally.Reruns)
				}
			}
		})
	}
}

// callCounts counts the calls for each value.
type callCounts struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *callCounts) add(value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[value]++
}

func (c *callCounts) expect(t *testing.T, want map[string]int) {
	t.Helper()
	if !maps.Equal(c.counts, want) {
		t.Errorf("the calls are %v, want %v", c.counts, want)
	}
}

// rigOf returns a rig that has been sent one record for each key.
func rigOf(t *testing.T, keys string, handle textHandler, parts ...wadi.StagePart) (*rig, *callCounts) {
	t.Helper()
	calls := &callCounts{}
	counted := func(ctx context.Context, r textRecord) error {
		calls.add(r.Key)
		return handle(ctx, r)
	}
	app := wadi.New("app")
	app.Stage("stage", append(parts, wadi.Handle(topicIn, counted), wadi.Concurrently(2))...)
	r := newRig(t, app)
	for i, key := range keys {
		r.send("in", string(key), "shared", 10*int64(i))
	}
	return r, calls
}

func doNothing(context.Context, textRecord) error { return nil }

func TestARealConflictIsRunAgainAndCounted(t *testing.T) {
	t.Parallel()
	store := wadi.NewStore("store", textCodec, textCodec)
	r, calls := rigOf(t, "abc", appending(store), wadi.Uses(store, topicOut))
	r.drain()
	calls.expect(t, map[string]int{"a": 1, "b": 2, "c": 2})
	if r.tally.Reruns != 2 {
		t.Errorf("%d reruns were counted", r.tally.Reruns)
	}
}

func TestASkippedRecordIsNotRunAhead(t *testing.T) {
	t.Parallel()
	r, calls := rigOf(t, "abcde", doNothing)
	r.tasks[0].inputs[0].Skip = 2
	r.drain()
	calls.expect(t, map[string]int{"a": 1, "b": 1, "d": 1, "e": 1})
}

func TestALargeRunIsRepeatedOnlyIfMemoryCannotHoldIt(t *testing.T) {
	t.Parallel()
	// A round may hold 8 MB.
	for megabytes, wantReruns := range map[int]bool{2: false, 6: true} {
		var both sync.WaitGroup
		both.Add(2)
		var started atomic.Int64
		r, _ := rigOf(t, "abcdefgh", func(ctx context.Context, r textRecord) (err error) {
			if started.Add(1) <= 2 {
				both.Done()
				both.Wait()
			}
			for i := 0; i < 2*megabytes && r.Offset < 2 && err == nil; i++ {
				err = topicOut.Send(ctx, r.Key, strings.Repeat("x", 1<<19))
			}
			return err
		}, wadi.Uses(topicOut))
		r.drain()
		if sent := len(r.logs["out"].records); sent != 4*megabytes || (r.tally.Reruns > 0) != wantReruns {
			t.Errorf("with %d MB, %d records were sent after %d reruns", megabytes, sent, r.tally.Reruns)
		}
	}
}

func TestJobsBetweenRecordsDoNotLetTheLeaseEndBeforeTheirTurns(t *testing.T) {
	t.Parallel()
	r, _ := rigOf(t, "abcd", doNothing, wadi.EveryStreamTime("tick", time.Millisecond, func(context.Context, time.Time) error { return nil }))
	p := r.tasks[0]
	for p.tally.Records < 4 {
		_, err := r.step(t.Context(), p)
		r.must(err)
		if p.ahead.waiting() != (p.tally.Records < 4) {
			t.Fatalf("after %+v, the task is waiting: %t", p.tally, p.ahead.waiting())
		}
	}
}

func TestEndlessJobsBetweenRecordsDoNotHoldTheLease(t *testing.T) {
	t.Parallel()
	timers := wadi.NewEventTimers("timers", textCodec)
	r, _ := rigOf(t, "abcd", func(ctx context.Context, r textRecord) error { return timers.Set(ctx, r.Key, r.Time) }, wadi.OnTimer(timers, timers.Set))
	for range 100 {
		_, err := r.step(t.Context(), r.tasks[0])
		r.must(err)
		if !r.tasks[0].ahead.waiting() {
			return
		}
	}
	t.Error("the task never paused")
}

func TestABacklogThatOvertakesARoundDoesNotHoldTheLease(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	r := shapes()["store"].rig(t, 2, func() { calls.Add(1) })
	for i := range int64(4) {
		r.send("in", fmt.Sprint("k", i), "v", 1000*i)
	}
	p := r.tasks[0]
	for steps := 0; steps == 0 || p.ahead.waiting(); steps++ {
		_, err := r.step(t.Context(), p)
		r.must(err)
		for i := 0; i < 100 && steps == 0; i++ {
			r.send("side", "other", "v", 1)
		}
	}
	if p.tally.Records > 10 {
		t.Errorf("the task took %d records without a pause", p.tally.Records)
	}
	r.drain()
	if calls.Load() != 104 {
		t.Errorf("104 records made %d calls", calls.Load())
	}
}

func TestRunsThatFinishedBeforeAnInterruptTakeEffect(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	// With b and c holding the two runners, a is known to have finished.
	slow := make(chan struct{})
	r, calls := rigOf(t, "abc", func(_ context.Context, r textRecord) error {
		switch r.Key {
		case "b":
			<-slow
		case "c":
			interrupt()
			close(slow)
		}
		return nil
	})
	p := r.tasks[0]
	_, err := r.step(ctx, p)
	r.must(err)
	_, err = r.step(ctx, p)
	if !errors.Is(err, errInterrupted) || p.tally != (Tally{Records: 1}) {
		t.Errorf("got %v after %+v", err, p.tally)
	}
	calls.expect(t, map[string]int{"a": 1, "b": 1, "c": 1})
}

func TestNoLaterRunStartsAfterAnOutage(t *testing.T) {
	t.Parallel()
	r, calls := rigOf(t, "abcdefgh", func(context.Context, textRecord) error { return wadi.Retry(errors.New("down")) })
	if _, err := r.step(t.Context(), r.tasks[0]); err == nil || len(calls.counts) > 2 {
		t.Errorf("got %v after the calls %v", err, calls.counts)
	}
}

func TestRecordsBeyondTheFrontierAreNotRunAhead(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	r := shapes()["buffered"].rig(t, 16, func() { calls.Add(1) })
	sendCalmly(r, 60)
	pass, take := r.tasks[0], r.tasks[1]
	for range 10 {
		_, err := r.step(t.Context(), pass)
		r.must(err)
	}
	r.commit(pass)
	for range 3 {
		r.work(take)
		_, _, err := take.Review(false)
		r.must(err)
		take.Apply(r.survey())
	}
	if taken := r.tally.Records - 10; taken == 0 || taken >= 30 || calls.Load() != taken {
		t.Errorf("%d calls were made for the %d records that could be taken", calls.Load(), taken)
	}
}
