package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/status"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

type stream = streams.Stream[string, string]

// byValue is the world's input under its values.
func (w *world) byValue(b *streams.Builder) stream {
	return streams.SelectKey(streams.From(b, w.in), func(_, value string) string { return value }).Repartition("by-value", codec.String(), codec.String())
}

// rekeyedWindows counts by value and window.
func (w *world) rekeyedWindows(windows streams.Windows, parts ...wadi.StagePart) *wadi.App {
	app := wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		streams.Unwindow(w.byValue(b).Window(windows).Count("counts"), func(_ string, _ streams.Window, n int64) int64 { return n }).To(w.out)
	}, parts...)
	return app
}

func yesterday() time.Time { return time.Now().Add(-36 * time.Hour).Truncate(time.Hour) }

// sendTo writes one record to a partition of the input.
func (w *world) sendTo(partition int32, value string, at time.Time) {
	w.t.Helper()
	rec := &kgo.Record{Topic: w.in.Name(), Partition: partition, Key: []byte("k"), Value: []byte(value), Timestamp: at}
	check(w.t, w.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0)).ProduceSync(w.t.Context(), rec).FirstErr())
}

// task returns a task's status once it satisfies holds.
func (w *world) task(name string, holds func(status.Task) bool) (found status.Task) {
	w.t.Helper()
	w.eventually("the status of "+name+" is as expected", func() bool {
		time.Sleep(20 * time.Millisecond)
		tasks := must(status.Op.Call(w.t.Context(), w.Control(), control.None{}))(w.t).Tasks
		i := slices.IndexFunc(tasks, func(t status.Task) bool { return t.String() == name && holds(t) })
		if i >= 0 {
			found = tasks[i]
		}
		return i >= 0
	})
	return found
}

func waitsFor(cause string) func(status.Task) bool {
	return func(t status.Task) bool { return t.Phase == status.Waiting && strings.Contains(t.Cause, cause) }
}

func TestADayOfClicksIsCountedWholeAfterARekeying(t *testing.T) {
	w := newWorld(t)
	w.start(w.rekeyedWindows(streams.Tumbling(time.Minute).Grace(30 * time.Second).Final()))
	resume := w.pause()
	start, pages := yesterday(), []string{"a", "b", "c", "d", "e", "f"}
	clicks := make([]text, 86_400)
	for i := range clicks {
		clicks[i] = text{Key: fmt.Sprint("user", i%1001), Value: pages[i%len(pages)], Time: start.Add(time.Duration(i) * time.Second)}
	}
	want := map[string][]int64{}
	for _, page := range pages {
		clicks, want[page] = append(clicks, text{Key: page, Value: page, Time: start.Add(25 * time.Hour)}), slices.Repeat([]int64{10}, 1440)
	}
	local.SendRecords(w, w.in, clicks...)
	resume()
	w.expect(want)
	w.quiet()
	w.expectNoInvocations()
}

// rekeyedJoin sends the length of the row that each record meets under its value.
func (w *world) rekeyedJoin(rows *wadi.Topic[string, string]) *wadi.App {
	app := wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		streams.JoinTable(w.byValue(b), streams.TableFrom(b, rows, "rows"), func(_, _, row string) int64 {
			if row == "bad" {
				panic("no")
			}
			return int64(len(row))
		}).To(w.out)
	})
	return app
}

func TestARekeyedStreamMeetsTheRowsOfItsTime(t *testing.T) {
	w := newWorld(t)
	rows := w.textTopic("rows")
	w.start(w.rekeyedJoin(rows))
	resume := w.pause()
	start, want := yesterday(), map[string][]int64{}
	var table, orders []text
	for version := range 50 {
		for _, customer := range spread(20, 20) {
			at := start.Add(time.Duration(version) * 2 * time.Second)
			table = append(table, text{Key: customer, Value: strings.Repeat("x", version), Time: at})
			orders = append(orders, text{Key: fmt.Sprint("order", len(orders)), Value: customer, Time: at.Add(time.Second)})
			want[customer] = append(want[customer], int64(version))
		}
	}
	local.SendRecords(w, rows, table...)
	local.SendRecords(w, w.in, orders...)
	resume()
	w.expect(want)
}

func TestATableOfTodayDoesNotLetYesterdaysBacklogThrough(t *testing.T) {
	w := newWorld(t)
	rows, app := w.textTopic("rows"), wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		joined := streams.LeftJoinTable(w.byValue(b), streams.TableFrom(b, rows, "rows"), func(_, value string, _ streams.Maybe[string]) string { return value })
		streams.Unwindow(joined.Window(tenSeconds.Final()).Count("counts"), func(_ string, _ streams.Window, n int64) int64 { return n }).To(w.out)
	})
	w.start(app, local.Partitions(2))
	local.Send(w, rows, "x", "today")
	w.quiet()
	w.run("wadi pause " + w.in.Name() + "/1" + w.aim())
	w.sendTo(1, "x", yesterday())
	w.sendTo(0, "x", yesterday().Add(time.Second))
	w.sendTo(0, "x", yesterday().Add(time.Minute))
	w.task("by-value-repartition/0", func(status.Task) bool { return w.committed() == 2 })
	time.Sleep(400 * time.Millisecond)
	w.run("wadi resume" + w.aim())
	w.expect(map[string][]int64{"x": {2}})
}

func TestATimerWaitsForPaymentsThatAreStillUpstream(t *testing.T) {
	w := newWorld(t)
	orders, paid, timers := w.textTopic("orders"), wadi.NewRepartition("paid", codec.String(), codec.String()), wadi.NewTimers("timers", codec.String())
	app := wadi.New(w.id)
	app.Stage("rekey", wadi.Uses(paid), wadi.Handle(w.in, func(ctx context.Context, r text) error { return paid.Send(ctx, r.Value, "") }))
	app.Stage("await", wadi.Uses(w.out),
		wadi.Handle(orders, func(ctx context.Context, r text) error { return timers.Set(ctx, r.Key, r.Time.Add(15*time.Minute)) }),
		wadi.Handle(paid, func(ctx context.Context, r text) error { return timers.Cancel(ctx, r.Key) }),
		wadi.OnTimer(timers, func(ctx context.Context, key string, _ time.Time) error { return w.out.Send(ctx, key, 1) }))
	w.start(app)
	resume := w.pause()
	placed, payments := []text{{Key: "unpaid", Time: yesterday()}}, []text{}
	for i, id := range spread(20_000, 20_000) {
		at := yesterday().Add(time.Duration(i) * time.Second)
		placed, payments = append(placed, text{Key: id, Time: at}), append(payments, text{Key: fmt.Sprint("payment", i), Value: id, Time: at.Add(time.Minute)})
	}
	local.SendRecords(w, orders, placed...)
	local.SendRecords(w, w.in, payments...)
	resume()
	must(w.WaitForTimers(t.Context()))(t)
	w.expect(map[string][]int64{"unpaid": {1}})
	w.quiet()
	w.expectNoInvocations()
}

func TestAPausedTaskKeepsWindowsOpenDownstreamAtNoCost(t *testing.T) {
	w := newWorld(t)
	w.start(w.rekeyedWindows(tenSeconds.CloseWhenIdle(time.Millisecond)), local.Topic(w.in.Name(), 2))
	upstream, at := w.in.Name()+"/1", windowStart().Add(10*time.Second-time.Millisecond)
	w.quiet()
	w.run("wadi pause " + upstream + w.aim())
	w.sendTo(1, "x", at)
	w.sendTo(0, "x", at)

	waiting := w.task("by-value-repartition/0", waitsFor("task "+upstream+", which is paused"))
	equal(t, waiting.HeldBy.String(), upstream)
	equal(t, w.task(w.in.Name()+"/0", func(status.Task) bool { return true }).EventTime.UnixMilli(), at.UnixMilli())
	contains(t, w.exits(0, "wadi status"), at.UTC().Format(time.RFC3339), " s behind", "its time is held back by task "+upstream)
	w.pause()()
	w.eventually("the new coordinator has looked", func() bool { return w.Status().Ready && w.Status().Leases == 0 })
	time.Sleep(500 * time.Millisecond)
	w.expectNoInvocations()

	w.run("wadi resume" + w.aim())
	equal(t, w.awaitOutput(), map[string][]int64{"x": {2}})
}

func TestABadRecordInTheBufferCanBeSkipped(t *testing.T) {
	w := newWorld(t)
	rows := w.textTopic("rows")
	w.start(w.rekeyedJoin(rows), local.Partitions(1))
	resume := w.pause()
	local.SendRecords(w, rows, text{Key: "a", Value: "bad", Time: yesterday()}, text{Key: "b", Value: "good", Time: yesterday()})
	local.SendRecords(w, w.in, text{Key: "1", Value: "b"}, text{Key: "2", Value: "a"}, text{Key: "3", Value: "b"})
	resume()
	contains(t, w.mend(w.remedyIn(w.haltedBy("is bad"), "wadi skip")), "in the task's buffer")
	w.expect(map[string][]int64{"b": {4, 4}})
}

func TestATaskFarAheadWaitsForTheSlowest(t *testing.T) {
	w := newWorld(t)
	app := wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		streams.Unwindow(streams.From(b, w.in).Repartition("all").Window(streams.Tumbling(time.Hour).Final()).Count("counts"),
			func(_ string, _ streams.Window, n int64) int64 { return n }).To(w.out)
	})
	w.start(app, local.Partitions(2), local.Env("WADI_DISK_MB=16", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128"))
	ahead, behind := w.in.Name()+"/0", w.in.Name()+"/1"
	w.quiet()
	w.run("wadi pause " + behind + w.aim())
	w.sendTo(1, "", yesterday())
	var backlog []*kgo.Record
	for i := range 2000 {
		backlog = append(backlog, &kgo.Record{Topic: w.in.Name(), Key: []byte("k"), Value: []byte(noise(5000)), Timestamp: yesterday().Add(time.Duration(i) * time.Second)})
	}
	backlog = append(backlog, &kgo.Record{Topic: w.in.Name(), Key: []byte("k"), Value: []byte{}})
	check(t, w.client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), backlog...).FirstErr())

	if lag := w.task(ahead, waitsFor("further ahead of task "+behind)).Lag; lag < 500 {
		t.Fatalf("it has only %d records left", lag)
	}
	time.Sleep(500 * time.Millisecond)
	w.expectNoInvocations()
	w.run("wadi resume" + w.aim())
	w.expect(map[string][]int64{"k": {2001}})
}

func TestAClosedWindowStaysClosedWhenTheOffsetsAreLost(t *testing.T) {
	for name, windows := range map[string]streams.Windows{"by a record": tenSeconds.Final(), "when idle": tenSeconds.CloseWhenIdle(time.Millisecond)} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			app, late := w.windowApp(windows)
			w.start(app, local.Partitions(1))
			at := windowStart().Add(10*time.Second - time.Millisecond)
			w.sendAt(at, 1)
			if name == "by a record" {
				w.sendAt(at.Add(time.Millisecond), 1)
			}
			equal(t, w.awaitOutput(), map[string][]int64{"a": {1}})
			w.goCold()

			resume := w.pause()
			must(w.admin.DeleteGroup(t.Context(), w.id))(t)
			resume()
			w.mend(w.remedyIn(w.haltedBy("has no offset"), "wadi accept-loss") + " --to-time now")
			w.sendAt(at, 1)
			equal(t, len(local.Read(w, late)), 1)
			w.expect(map[string][]int64{})
		})
	}
}

func TestTopicsThatHoldEventTimesMustKeepThem(t *testing.T) {
	const setting = "message.timestamp.type"
	w := newWorld(t)
	w.start(w.rekeyedWindows(tenSeconds.Final()), local.Partitions(1))
	w.quiet()
	own := []string{w.name("by-value-repartition"), w.changelog()}
	for _, topic := range must(w.admin.DescribeTopicConfigs(t.Context(), own...))(t) {
		// The cluster's default must not decide.
		i := slices.IndexFunc(topic.Configs, func(c kadm.Config) bool { return c.Key == setting })
		equal(t, [2]string{topic.Configs[i].MaybeValue(), topic.Configs[i].Source.String()}, [2]string{"CreateTime", "DYNAMIC_TOPIC_CONFIG"})
	}
	set := func(value string) {
		for _, answer := range must(w.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: setting, Value: &value}}, own...))(t) {
			check(t, answer.Err)
		}
	}
	set("LogAppendTime")
	contains(t, w.haltedBy(own[1]), setting+"=CreateTime --topic "+own[0], setting+"=CreateTime --topic "+own[1])
	set("CreateTime")
	w.resumed()
	w.sendAt(yesterday(), 2)
	w.sendAt(yesterday().Add(time.Minute), 1)
	w.expect(map[string][]int64{"x": {2}})
}

func TestRecordsInTheBufferRunConcurrentlyAndInOrder(t *testing.T) {
	w := newWorld(t)
	var inside atomic.Int32
	var meeting sync.Once
	met, between := make(chan struct{}), wadi.NewRepartition("between", codec.String(), codec.String())
	app := wadi.New(w.id)
	app.Stage("pass", wadi.Handle(w.in, func(ctx context.Context, r text) error { return between.Send(ctx, "key"+r.Value[3:], r.Value) }), wadi.Uses(between))
	app.Stage("take", wadi.Handle(between, func(ctx context.Context, r text) error {
		defer inside.Add(-1)
		if inside.Add(1) == 4 {
			meeting.Do(func() { close(met) })
		}
		select {
		case <-met:
		case <-time.After(time.Millisecond):
		}
		return w.out.Send(ctx, r.Key, r.Time.UnixMilli())
	}), wadi.Uses(w.out), wadi.InOrder(), wadi.Concurrently(4))
	w.start(app)

	resume, start := w.pause(), yesterday()
	records, want := make([]text, 4000), map[string][]int64{}
	for i := range records {
		records[i] = text{Key: fmt.Sprint(i), Value: fmt.Sprintf("%04d", i), Time: start.Add(time.Duration(i) * time.Second)}
		key := fmt.Sprint("key", i%10)
		want[key] = append(want[key], records[i].Time.UnixMilli())
	}
	local.SendRecords(w, w.in, records...)
	resume()
	w.expect(want)
	select {
	case <-met:
	default:
		t.Error("no four handlers ran at once")
	}
}

func TestARecordFromAFastClockHoldsNoOthersUp(t *testing.T) {
	w := newWorld(t)
	rows := w.textTopic("rows")
	w.start(w.rekeyedJoin(rows), local.Partitions(2))
	soon := time.Now().Add(30 * time.Minute)
	local.SendRecords(w, rows, text{Key: "a", Value: "x", Time: soon}, text{Key: "a", Value: "xx"}, text{Key: "b", Value: "x"})
	w.sendTo(0, "b", soon)

	// No source is ever idle.
	reader := w.client(kgo.ConsumeTopics(w.out.Name()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	w.eventually("a record behind the one meets the row behind the other", func() bool {
		w.sendTo(0, "a", time.Now())
		w.sendTo(1, "b", time.Now())
		briefly, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		return slices.ContainsFunc(reader.PollFetches(briefly).Records(), func(r *kgo.Record) bool {
			return string(r.Key) == "a" && r.Value[7] == 2
		})
	})
}

func TestAWallClockTimerDoesNotWaitForAnOpenWindowUpstream(t *testing.T) {
	for _, between := range []int{0, 1} {
		t.Run(fmt.Sprint(between, " stages between"), func(t *testing.T) {
			w := newWorld(t)
			app, timers := wadi.New(w.id), wadi.NewTimers("timers", codec.String())
			streams.Build(app, func(b *streams.Builder) {
				// The closed windows' results are later than the start of the one that is still open.
				counts := streams.From(b, w.in).Window(streams.Hopping(10*time.Second, 5*time.Second).Final()).Count("counts")
				results := streams.Unwindow(counts, func(string, streams.Window, int64) string { return "" }).As(codec.String())
				for range between {
					results = results.Repartition("between").InOrder()
				}
				results.Repartition("last").Handle(func(ctx context.Context, r text) error { return timers.Cancel(ctx, r.Key) },
					wadi.OnTimer(timers, func(context.Context, string, time.Time) error { return nil }), wadi.Uses(w.out),
					wadi.EveryWallClock("tick", 100*time.Millisecond, func(ctx context.Context, now time.Time) error { return w.out.Send(ctx, "tick", now.UnixMilli()) }))
			})
			w.start(app, local.Partitions(1))
			w.sendTo(0, "", yesterday().Add(9*time.Second))
			w.sendTo(0, "", yesterday().Add(11*time.Second))
			sentAt := time.Now().UnixMilli()
			w.eventually("ticks go on", func() bool {
				return slices.ContainsFunc(w.awaitOutput()["tick"], func(at int64) bool { return at > sentAt+1000 })
			})
		})
	}
}

func TestADeployThatEndsAWaitLeavesNoTraceOfIt(t *testing.T) {
	w := newWorld(t)
	w.start(w.rekeyedWindows(tenSeconds.Final()), local.Partitions(2))
	w.quiet()
	w.run("wadi pause " + w.in.Name() + "/1" + w.aim())
	w.sendTo(1, "x", yesterday())
	w.sendTo(0, "x", yesterday())
	w.sendTo(0, "x", yesterday().Add(time.Minute))
	w.task("by-value-repartition/0", waitsFor("paused"))

	plain := wadi.New(w.id)
	streams.Build(plain, func(b *streams.Builder) { w.byValue(b).Count("totals").To(w.out) })
	w.deploy(plain)
	drop := w.remedyIn(w.haltedBy("counts"), "wadi drop store")
	w.run("wadi resume" + w.aim())
	w.mend(drop)
	w.expect(map[string][]int64{"x": {1}})
}
