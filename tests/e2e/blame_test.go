package e2e

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/streams"
)

// These child apps must be known before any init function runs.
var _ = func() bool {
	maps.Copy(childApps, map[string]func(*world) *wadi.App{
		"harmless": func(w *world) *wadi.App { return w.app(w.count, w.deadLetters()) },
		"greedy":   func(w *world) *wadi.App { return w.poisoned(exhaustMemory, w.deadLetters()) },
		"greedy and bloated": func(w *world) *wadi.App {
			ballast = bytes.Repeat([]byte{1}, 60<<20)
			return w.poisoned(exhaustMemory, w.deadLetters())
		},
		"error, then exit": func(w *world) *wadi.App {
			return w.app(func(ctx context.Context, r text) error {
				switch r.Value {
				case "error":
					return errors.New("unknown currency")
				case "exit":
					os.Exit(3)
				}
				return w.count(ctx, r)
			})
		},
		"an update merged by": func(w *world) *wadi.App { return w.holdingApp(merging, func() { os.Exit(3) }) },
		"a result of":         func(w *world) *wadi.App { return w.holdingApp(suppressing, func() { os.Exit(3) }) },
	})
	return true
}()

var ballast []byte

func exhaustMemory() {
	taken := bytes.Repeat([]byte{1}, 150<<20)
	time.Sleep(time.Second) // The emulator only looks now and then.
	runtime.KeepAlive(taken)
}

var smallestFunction = local.Env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128")

func (w *world) deadLetters() wadi.StagePart { return wadi.DeadLetters(w.name("dead")) }

func (w *world) letters() []text {
	return local.Read(w, wadi.NewTopic(w.name("dead"), codec.String(), codec.String()))
}

// alter changes a topic's setting.
func (w *world) alter(topic, setting, value string) {
	w.t.Helper()
	answers := must(w.admin.AlterTopicConfigs(w.t.Context(), []kadm.AlterConfig{{Name: setting, Value: &value}}, topic))(w.t)
	check(w.t, answers[0].Err)
}

// alterAsIn does what the kafka-configs.sh command in a halt would.
func (w *world) alterAsIn(halt string) {
	w.t.Helper()
	words := regexp.MustCompile(`--alter --topic (\S+) --add-config (\S+)=(\d+)$`).FindStringSubmatch(w.remedyIn(halt, "kafka-configs.sh"))
	w.alter(words[1], words[2], words[3])
}

// poisonedWrites matches the writes to a topic that hold the word "poison", after calling seen.
func (w *world) poisonedWrites(topic string, err *kerr.Error, seen func()) kfake.Fault {
	return kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: err, Count: -1, When: func(request kmsg.Request) bool {
		for _, written := range request.(*kmsg.ProduceRequest).Topics {
			if written.Topic == topic && bytes.Contains(written.Partitions[0].Records, []byte("poison")) {
				seen()
				return true
			}
		}
		return false
	}}
}

func needsFaults(t *testing.T) {
	if realBrokers != "" {
		t.Skip("needs the embedded broker's faults")
	}
}

func TestAnAppThatIsTooFarBehindForItsOutputDropsNothing(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count, w.deadLetters()), local.Partitions(1), local.Topic(w.out.Name(), 0))
	limit := "message.timestamp.before.max.ms"
	_, err := w.admin.CreateTopic(t.Context(), 1, -1, map[string]*string{limit: new("86400000")}, w.out.Name())
	if errors.Is(err, kerr.InvalidConfig) {
		limit = "message.timestamp.difference.max.ms" // Its name before Kafka 3.6.
		_, err = w.admin.CreateTopic(t.Context(), 1, -1, map[string]*string{limit: new("86400000")}, w.out.Name())
	}
	check(t, err)
	old := time.Now().Add(-25 * time.Hour)
	local.SendRecords(w, w.in, text{Key: "a"}, text{Key: "a", Time: old}, text{Key: "a", Time: old})
	halt := w.haltedBy("no timestamp as old as")
	contains(t, halt, "offset 1 of", "--topic "+w.out.Name()+" --add-config "+limit+"=")
	equal(t, w.committed(), 1)

	w.run(w.remedyIn(halt, "wadi skip") + w.aim())
	halt = w.haltedBy("offset 2 of")
	if realBrokers != "" { // The embedded broker cannot alter this setting.
		w.alterAsIn(halt)
		w.resumed()
		w.expect(map[string][]int64{"a": {1, 2}})
		equal(t, len(w.letters()), 0)
	}
}

func TestARefusalAtCommitThatIsNotForARecordsContentDropsNothing(t *testing.T) {
	needsFaults(t)
	cases := map[string]struct {
		topic  string
		err    *kerr.Error
		remedy string
	}{
		"a changelog's timestamp": {"counts-changelog", kerr.InvalidTimestamp, "message.timestamp.before.max.ms"},
		"a changelog's bytes":     {"counts-changelog", kerr.InvalidRecord, "turn off the broker's checks"},
		"a hidden limit on size":  {"out", kerr.MessageTooLarge, "max.message.bytes"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(w.app(w.count, w.deadLetters()), local.Partitions(1))
			refusals := w.Kafka.Fault(w.poisonedWrites(w.name(c.topic), c.err, func() {}))
			w.send("a", "poison", "z")
			contains(t, w.haltedBy("offset 1 of"), w.name(c.topic), c.remedy, "wadi skip")
			equal(t, w.committed(), 1)

			refusals.Remove()
			w.run("wadi pause" + w.aim())
			w.run("wadi resume" + w.aim()) // It ends the backoff.
			w.resumed()
			w.expectCounts([]string{"a", "poison", "z"})
			equal(t, len(w.letters()), 0)
		})
	}
}

func TestAnOutputThatTheBrokerFindsInvalidIsItsRecordsFault(t *testing.T) {
	needsFaults(t)
	w := newWorld(t)
	w.start(w.app(w.count, w.deadLetters()), local.Partitions(1))
	w.Kafka.Fault(w.poisonedWrites(w.out.Name(), kerr.InvalidRecord, func() {}))
	w.send("a", "poison", "z")
	w.expectCounts([]string{"a", "z"})
	equal(t, w.letters()[0].Key, "poison")
}

func TestALimitThatIsLoweredUnderAWarmSandboxIsReadAgain(t *testing.T) {
	w := newWorld(t)
	w.start(w.app(w.count, w.deadLetters()), local.Partitions(1))
	w.send("first")
	w.quiet()
	w.alter(w.out.Name(), "max.message.bytes", "500")
	keys := spread(300, 10)
	w.send(keys...)
	w.expectCounts(append(keys, "first"))
	for _, report := range w.reports() {
		if report.Outcome != "ok" && report.Outcome != "failed" {
			t.Errorf("the task was %s: %s", report.Outcome, report.Cause)
		}
	}
}

func TestADeadLetterThatIsTooLargeHaltsWithARemedy(t *testing.T) {
	w := newWorld(t)
	w.start(w.poisoned(func() { panic("oh no") }, w.deadLetters()), local.Partitions(1))
	w.alter(w.name("dead"), "max.message.bytes", "500")
	local.SendRecords(w, w.in, text{Key: "a", Value: "poison"}, text{Key: "a"})
	halt := w.haltedBy("its dead letter of")
	contains(t, halt, "oh no", "wadi skip")
	w.alterAsIn(halt)
	w.resumed()
	w.expectCounts([]string{"a"})
	equal(t, len(w.letters()), 1)
}

// sendExpanding writes one zstd batch that expands to 200 MB, and returns its keys.
func (w *world) sendExpanding(topic string) []string {
	producer := w.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(256<<20), kgo.BrokerMaxWriteBytes(512<<20), kgo.ManualFlushing())
	keys, value := spread(400, 400), bytes.Repeat([]byte("x"), 500_000)
	written := kgo.AbortingFirstErrPromise(producer)
	for _, key := range keys {
		producer.Produce(w.t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: value}, written.Promise())
	}
	check(w.t, errors.Join(producer.Flush(w.t.Context()), written.Err()))
	return keys
}

func TestTheSmallestFunctionReadsABatchThatExpandsPastItsMemory(t *testing.T) {
	w := newWorld(t)
	w.startChild("harmless", nil, local.Partitions(1), smallestFunction)
	w.expectCounts(w.sendExpanding(w.in.Name()))
	equal(t, w.deaths.Load(), 0)
}

func TestARecordIsBlamedForMemoryOnlyIfItsHandlerHadRoom(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	records := []text{{Key: "a"}, {Key: "a", Value: "poison"}, {Key: "a"}}
	t.Run("with room", func(t *testing.T) {
		w := newWorld(t)
		w.startChild("greedy", nil, local.Partitions(1), smallestFunction)
		local.SendRecords(w, w.in, records...)
		w.expectCounts([]string{"a", "a"})
		equal(t, len(w.letters()), 1)
	})
	t.Run("without", func(t *testing.T) {
		w := newWorld(t)
		w.startChild("greedy and bloated", nil, local.Partitions(1), smallestFunction)
		local.SendRecords(w, w.in, records...)
		contains(t, w.Halted(), "offset 1 of", "taken before the handler starts", "raise the function's memory")
		equal(t, w.committed(), 1)
	})
}

func TestADeathWhileCommittingIsNotBlamedOnARecord(t *testing.T) {
	needsFaults(t)
	w := newWorld(t)
	w.startChild("harmless", nil, local.Partitions(1))
	crashes := w.Kafka.Fault(w.poisonedWrites(w.out.Name(), kerr.NotEnoughReplicas, func() {
		for _, sandbox := range w.Lambda.Sandboxes() {
			if sandbox.Busy && sandbox.PID > 0 {
				_ = syscall.Kill(sandbox.PID, syscall.SIGABRT) // It may be gone already.
			}
		}
	}))
	w.send("a", "poison", "z")
	const enoughToBlame = 7
	w.eventually("the task has died often", func() bool { return w.deaths.Load() >= enoughToBlame })
	crashes.Remove()
	w.expectCounts([]string{"a", "poison", "z"})
}

type countTable = streams.Table[string, int64]

func merging(counts countTable) countTable     { return counts.MergeUpdates("held") }
func suppressing(counts countTable) countTable { return counts.Suppress("held", time.Second) }

// holdingApp holds counts back, and calls poison as it gives out that of the key "poison".
func (w *world) holdingApp(hold func(countTable) countTable, poison func()) *wadi.App {
	app := wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		hold(streams.From(b, w.in).Count("counts")).ToStream().Peek(func(key string, _ int64) {
			if key == "poison" {
				poison()
			}
		}).To(w.out)
	}, w.deadLetters())
	return app
}

func TestAHeldResultIsBlamedAndNotTheRecordThatMakesItDue(t *testing.T) {
	for name, start := range map[string]func(*world){
		"a merged update exits": func(w *world) { w.startChild("an update merged by", nil, local.Partitions(1)) },
		"a result exits":        func(w *world) { w.startChild("a result of", nil, local.Partitions(1)) },
		"a result panics":       func(w *world) { w.start(w.holdingApp(suppressing, func() { panic("oh no") }), local.Partitions(1)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			start(w)
			at := time.Now().Add(-time.Hour)
			local.SendRecords(w, w.in, text{Key: "poison", Time: at}, text{Key: "good", Time: at.Add(time.Minute)}, text{Key: "last", Time: at.Add(2 * time.Minute)})
			w.quiet()
			letters := w.letters()
			offset, _ := letters[0].Header("__streams.errors.offset")
			equal(t, []any{len(letters), letters[0].Key, string(offset)}, []any{1, "poison", "-1"})
			equal(t, local.ReadByKey(w, w.out)["good"], []int64{1})
		})
	}
}

func TestAfterASkipTheStatusShowsWhatTheNextRecordDoes(t *testing.T) {
	w := newWorld(t)
	w.startChild("error, then exit", nil, local.Partitions(1))
	local.SendRecords(w, w.in, text{Key: "a", Value: "error"}, text{Key: "a", Value: "exit"}, text{Key: "a"})
	w.run(w.remedyIn(w.haltedBy("unknown currency"), "wadi skip") + w.aim())
	w.eventually("the next record has been fatal twice", func() bool { return w.deaths.Load() >= 2 })
	if halts := w.halts(); strings.Contains(halts, "--offset 0") {
		t.Fatalf("the old halt is still shown: %s", halts)
	}
	halt := w.haltedBy("offset 1 of")
	contains(t, halt, "exit status 3")
	w.mend(w.remedyIn(halt, "wadi skip"))
	w.expectCounts([]string{"a"})
}

func TestDeathsThatAreNoRecordsFaultReorderNoResult(t *testing.T) {
	w := newWorld(t)
	app := wadi.New(w.id)
	streams.Build(app, func(b *streams.Builder) {
		all := streams.From(b, w.in)
		counts := all.Window(streams.Tumbling(time.Second).Final()).Count("counts")
		streams.Unwindow(counts, func(_ string, _ streams.Window, n int64) int64 { return n }).To(w.out)
		streams.MapValues(all, func(string, string) int64 { return 0 }).To(w.out)
	})
	var commits atomic.Int32
	w.start(app, local.Partitions(1), tap(func(r *request) {
		if r.key == kmsg.Produce && commits.Add(1) <= 2 {
			r.held = true
			w.Lambda.Crash(r.sandbox)
		}
	}))
	w.quiet()
	at := time.Now().Add(-time.Hour)
	local.SendRecords(w, w.in, text{Key: "a", Time: at}, text{Key: "a", Time: at.Add(time.Minute)})
	w.expect(map[string][]int64{"a": {0, 1, 0}})

	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.ContainsFunc(w.events, func(e local.Event) bool { return e.Lease != nil && e.Lease.Tasks[0].Step > 0 }) {
		t.Error("the task never ran under suspicion")
	}
}
